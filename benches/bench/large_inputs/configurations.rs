//! Many outputs, a large state, and a long chain of dependencies.

use kube::{Client, ResourceExt};
use serde_json::{Value, json};

use super::Trial;
use crate::api::{Configuration, Reason};
use crate::support::*;

/// Has the variable `v`, and the output `a` with that value.
const RELAY: &str = r#"
variable "v" { default = "first" }
resource "terraform_data" "relay" { input = var.v }
output "a" { value = terraform_data.relay.output }
"#;

pub async fn outputs(trial: &mut Trial<'_>) {
    let name = &format!("outputs-{}", trial.size);
    let output = |index| {
        let is_sensitive = index % 10 == 9;
        format!(
            "output \"service_{index}\" {{\nvalue = \"https://${{uuidv5(\"dns\", \"{index}${{terraform_data.relay.id}}\")}}.example.com\"\n\
             sensitive = {is_sensitive}\n}}\n"
        )
    };
    let hcl = RELAY.to_owned() + &String::from_iter((1..trial.size).map(output));
    let secret = json!({"namespace": NAMESPACE, "name": name});
    create_edit_and_check(trial, name, json!({"hcl": hcl, "writeConnectionSecretToRef": secret})).await;
    trial.time_plugin("status", name, "Applied").await;
    trial.time_plugin("outputs", name, &format!("service_{}", trial.size - 1)).await;
    trial.time_console(name, "service_1").await;
}

/// `random_bytes` stores its bytes twice, as base64 and as hex. With gzip, that takes 2.2 times their length.
pub async fn state(trial: &mut Trial<'_>) {
    const KIB_FOR_EACH: usize = 26;
    let name = &format!("state-{}", trial.size);
    let count = trial.size / KIB_FOR_EACH;
    let length = KIB_FOR_EACH * 1024 * 10 / 22;
    let hcl = format!("{RELAY}resource \"random_bytes\" \"key\" {{\ncount = {count}\nlength = {length}\n}}");
    create_edit_and_check(trial, name, json!({"hcl": hcl})).await;
    trial.time_plugin("state list", name, &format!("random_bytes.key[{}]", count - 1)).await;
    trial.time_plugin("state pull", name, "lineage").await;
    trial.time_console(name, "random_bytes").await;
}

pub async fn chain(trial: &mut Trial<'_>) {
    let Trial { client, size, .. } = *trial;
    let name = |link: usize| format!("chain-{size}-{link}");
    let create_all = async {
        let first = create(client, &name(0), json!({"hcl": RELAY})).await;
        let mut last = first.clone();
        for link in 1..size {
            let source = json!({"name": "v", "outputRef": {"name": name(link - 1), "output": "a"}});
            last = create(client, &name(link), json!({"hcl": RELAY, "variablesFrom": [source]})).await;
        }
        (first, until_ready(client, &last).await)
    };
    let (first, last) = trial.time("create to Ready", create_all).await;
    trial.time("an edit of the first, until the last has its value", pass_on(client, &first, &last)).await;
    trial.time_plugin("tree", &name(size - 1), &name(0)).await;
    trial.time_console(&name(size - 1), &name(size - 2)).await;
}

async fn create_edit_and_check(trial: &mut Trial<'_>, name: &str, spec: Value) {
    let client = trial.client;
    let create = async { until_ready(client, &create(client, name, spec).await).await };
    let created = trial.time("create to Ready", create).await;
    let edited = trial.time("edit to Ready", pass_on(client, &created, &created)).await;
    let (_, seconds, _) = settled(checks(client, &edited, 1)).await;
    trial.seconds.push(("a drift check".into(), seconds[0]));
}

/// Edits the variable of `first`, and waits for `last` to have that value as its output.
async fn pass_on(client: &Client, first: &Configuration, last: &Configuration) -> Configuration {
    let value = format!("from {}", first.name_any());
    edit(client, first, json!({"variable": {"v": value}})).await;
    until(client, last, |now| {
        now.reason() == Some(Reason::Applied) && json!(now.status)["apply"]["outputs"]["a"]["value"] == value
    })
    .await
}
