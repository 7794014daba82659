//! `examples/aws` with the real provider and moto: from a warm provider cache, against Jobs that go to the origin.

use kube::Client;
use serde_json::{Value, json};

use crate::api::Configuration;
use crate::bare;
use crate::scenarios::api::Objects;
use crate::scenarios::moto::Moto;
use crate::scenarios::servers::{self, HIDDEN_NAME};
use crate::scenarios::{Read, SECRETS, aws, names, registries, unpack};
use crate::support::*;

const ROUNDS: usize = 3;
const TRUST: &str = "printenv CERTIFICATE >ca.pem && export SSL_CERT_FILE=/tmp/ca.pem";

pub async fn measure() {
    let client = Client::try_default().await.unwrap();
    create_namespace(&client, NAMESPACE).await;
    let cache = json!({"enabled": true, "registries": [HIDDEN_NAME]});
    upgrade_chart(&json!({"providers": {"cache": cache}, "caBundle": servers::certificate()})).await;
    let archive = std::fs::read(aws::tools() + "/mirror/aws.zip").unwrap();
    let size = archive.len() as f64;
    let origin = registries::publish(vec![("aws", archive)]).await;
    let _names = names::serve().await;
    let moto = Moto::start().await;

    let ours = async |name: &str| {
        let spec = json!({"hcl": module(), "JobEnv": env(&moto, name)});
        until_ready(&client, &create(&client, name, spec).await).await
    };
    let by_hand = async |job: &str, name: &str, state: &str, command: &str| {
        let mut env = env(&moto, name);
        let files = json!({"MODULE": module(), "CERTIFICATE": servers::certificate(), "STATE": state});
        json_patch::merge(&mut env, &files);
        let steps =
            [bare::WRITE_MODULE, TRUST, "printf %s \"$STATE\" >terraform.tfstate", bare::INIT, command];
        settled(bare::run(&client, job, &[&steps.join(" && ")], &env)).await.0
    };
    let first = settled(ours("first")).await.1;
    let state = state_of(&client, &first).await;
    let mut bare_creates = Vec::new();
    let mut creates = Vec::new();
    let mut bare_plans = Vec::new();
    for round in 0..ROUNDS {
        let name = format!("bare-{round}");
        bare_creates.push(by_hand(&name, &name, "", bare::APPLY).await);
        creates.push(settled(ours(&format!("ours-{round}"))).await.0);
        let plan = "terraform plan -lock=false -detailed-exitcode";
        bare_plans.push(by_hand(&format!("plan-{round}"), "first", &state, plan).await);
    }
    let check = median(&checks(&client, &first, ROUNDS).await);
    assert_eq!(origin.requests_for("/aws.zip"), 1 + 2 * ROUNDS, "only the cache and the bare Jobs fetch it");

    heading("The AWS provider");
    row("its archive", size / 1024.0 / 1024.0, "MiB", None);
    row("a bare init and apply", median(&bare_creates), "s", None);
    row("create to Ready", median(&creates), "s", None);
    row("create to Ready, against that", median(&creates) / median(&bare_creates), "×", Some(0.9));
    row("a bare init and plan", median(&bare_plans), "s", None);
    row("a check that finds nothing", check, "s", None);
    row("a check, against that", check / median(&bare_plans), "×", Some(1.0));
}

/// The example's module, with the provider source that `registries::publish` uses.
fn module() -> String {
    let example: Value =
        serde_saphyr::from_str(&std::fs::read_to_string("examples/aws/shop.yaml").unwrap()).unwrap();
    let source = format!("{HIDDEN_NAME}/mirrored/aws");
    example["spec"]["hcl"].text().replace("hashicorp/aws", &source).replace("~> 6.0", "1.0.0")
}

fn env(moto: &Moto, name: &str) -> Value {
    let mut env = moto.env();
    let more = json!({
        "AWS_ACCESS_KEY_ID": "AKIAEXAMPLE", "AWS_SECRET_ACCESS_KEY": "not-a-secret", "AWS_REGION": "eu-west-1",
        "TF_VAR_name": name, "TF_VAR_zones": r#"["a", "b"]"#,
    });
    json_patch::merge(&mut env, &more);
    env
}

async fn state_of(client: &Client, configuration: &Configuration) -> String {
    let backend = json!(configuration.status)["backend"].take();
    let secrets = Objects::new(client, SECRETS, backend["namespace"].text());
    unpack(&secrets.get(backend["secretName"].text()).await).to_string()
}
