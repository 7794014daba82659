//! Terragrunt units beside `terragrunt apply` in a bare Job, and the discovery of many units.

use kube::{Api, Client};
use serde_json::{Value, json};

use crate::api::Configuration;
use crate::pull_requests::connect;
use crate::scenarios::cluster::apply;
use crate::scenarios::forge::Forge;
use crate::scenarios::moto::Moto;
use crate::scenarios::servers::{self, HIDDEN_NAME};
use crate::scenarios::{names, registries, until_true};
use crate::support::*;
use crate::{aws, bare, latency, sets};

const UNITS: usize = 500;
const UNIT: &str = "generate \"more\" {\npath = \"more.tf\"\nif_exists = \"overwrite\"\ncontents = \"\"\n}\n\
                    inputs = { v = get_env(\"V\", \"0\") }\n";
const BY_HAND: &str =
    "printenv UNIT >terragrunt.hcl && HOME=/tmp terragrunt run --tf-path terraform -- apply -auto-approve";

pub async fn measure() {
    let client = &Client::try_default().await.unwrap();
    create_namespace(client, NAMESPACE).await;
    heading("A Terragrunt unit, against terragrunt apply in a bare Job");
    compare(client, "small", latency::MODULE, |_| json!({}), 7, 1.0).await;

    let archive = std::fs::read(crate::scenarios::aws::tools() + "/mirror/aws.zip").unwrap();
    let _origin = registries::publish(vec![("aws", archive)]).await;
    let cache = json!({"enabled": true, "registries": [HIDDEN_NAME]});
    upgrade_chart(&json!({"caBundle": servers::certificate(), "providers": {"cache": cache}})).await;
    let (_names, moto) = (names::serve().await, Moto::start().await);
    let env = |name: &str| {
        let mut env = aws::account(&moto);
        env["TF_VAR_name"] = json!(name);
        env
    };
    // AWS reserves parameter names that begin with "aws".
    compare(client, "real-provider", &aws::module(), env, 3, 0.6).await;
    discover(client).await;
}

async fn compare(
    client: &Client,
    what: &str,
    module: &str,
    env: impl Fn(&str) -> Value,
    rounds: usize,
    target: f64,
) {
    let data = json!({"main.tf": module, "terragrunt.hcl": UNIT});
    apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": NAMESPACE, "name": what}, "data": data})).await;
    let ours = async |name: String| {
        let spec = json!({"source": {"configMapRef": {"name": what}}, "JobEnv": env(&name)});
        until_ready(client, &create(client, &name, spec).await).await
    };
    let by_hand = async |name: String| {
        let mut env = env(&name);
        json_patch::merge(
            &mut env,
            &json!({"MODULE": module, "UNIT": UNIT, "CERTIFICATE": servers::certificate()}),
        );
        let steps = ["mkdir unit", aws::TRUST, "cd unit", bare::WRITE_MODULE, BY_HAND];
        bare::run(client, &name, &[&steps.join(" && ")], &env, None).await;
    };
    // This run fills the caches.
    settled(ours(format!("{what}-first"))).await;
    let mut times = [Vec::new(), Vec::new()];
    for round in 0..rounds {
        times[0].push(settled(by_hand(format!("{what}-bare-{round}"))).await.0);
        times[1].push(settled(ours(format!("{what}-{round}"))).await.0);
    }
    let [by_hand, ours] = times.map(|times| median(&times));
    row(&format!("{what}: {ours:.1} s against {by_hand:.1} s"), ours / by_hand, "×", Some(target));
}

/// Each unit includes a root file, reads its environment's file, and depends on the one before it in a group of ten.
async fn discover(client: &Client) {
    let root = "locals { env = read_terragrunt_config(find_in_parent_folders(\"env.hcl\")) }\ninputs = local.env.locals";
    let unit = |index: usize| {
        let dependency = (!index.is_multiple_of(10))
            .then(|| format!("dependency \"d\" {{ config_path = \"../u{}\" }}", index - 1));
        let text = format!(
            "include {{ path = find_in_parent_folders(\"root.hcl\") }}\nterraform {{ source = \"${{get_repo_root()}}/modules//a\" }}\n{}",
            dependency.unwrap_or_default()
        );
        (format!("envs/{}/u{index}/terragrunt.hcl", ["dev", "prod"][index / 10 % 2]), text)
    };
    let units = Vec::from_iter((0..UNITS).map(unit));
    let shared =
        [("root.hcl", root), ("envs/env.hcl", "locals { v = 1 }"), ("modules/a/main.tf", latency::MODULE)];
    let forge =
        Forge::start(&Vec::from_iter(units.iter().map(|(path, text)| (&**path, &**text)).chain(shared)))
            .await;
    connect(&forge).await;
    let members = Api::<Configuration>::namespaced(client.clone(), NAMESPACE);
    let before = count(&members, Default::default()).await;
    sets::create_set(client, &forge, "main").await;
    let all_exist = async || count(&members, Default::default()).await == before + UNITS;
    row(
        &format!("until {UNITS} units have their members"),
        timed(until_true("all members", all_exist)).await.0,
        "s",
        Some(60.0),
    );
}
