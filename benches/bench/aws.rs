//! The real AWS provider against moto: runs beside bare Jobs, for each way of getting the provider into a pod.

use futures::future::join_all;
use kube::{Client, ResourceExt};
use serde_json::{Value, json};

use crate::api::{Configuration, Operation};
use crate::bare;
use crate::processes::{cpu_during, peak_memory_of_runs};
use crate::scenarios::api::Objects;
use crate::scenarios::cluster::run;
use crate::scenarios::moto::Moto;
use crate::scenarios::servers::{self, HIDDEN_NAME};
use crate::scenarios::{Read, SECRETS, aws, names, registries, unpack};
use crate::support::*;

const ROUNDS: usize = 3;
const AT_ONCE: usize = 20;
pub const TRUST: &str = "printenv CERTIFICATE >ca.pem && export SSL_CERT_FILE=/tmp/ca.pem";
const PLAN: &str = "terraform plan -lock=false -detailed-exitcode";
/// The provider does not wait for any of these.
pub const RESOURCES: &str = r#"
variable "name" {}
resource "aws_sns_topic" "events" { name = var.name }
resource "aws_cloudwatch_log_group" "logs" { name = var.name }
resource "aws_ssm_parameter" "topic" {
  name  = "/${var.name}/topic"
  type  = "String"
  value = aws_sns_topic.events.arn
}
"#;

struct Setup<'a> {
    client: &'a Client,
    moto: &'a Moto,
    name: &'static str,
    /// A directory of the Node with the unpacked provider. Without one, a bare Job fetches from the origin.
    mirror: Option<&'a str>,
}

/// Seconds on the clock, and of CPU in the pods.
struct Cost {
    time: f64,
    cpu: f64,
}

pub async fn measure() {
    let client = &Client::try_default().await.unwrap();
    create_namespace(client, NAMESPACE).await;
    let archive = aws::tools() + "/mirror/aws.zip";
    let _origin = registries::publish(vec![("aws", std::fs::read(&archive).unwrap())]).await;
    let origin_name = names::start("", "").await;
    let moto = &Moto::start().await;

    heading("The AWS provider, with the chart's default values");
    upgrade_chart(&json!({"caBundle": servers::certificate()})).await;
    Setup { client, moto, name: "default", mirror: None }.creates(0.75).await;

    heading("The AWS provider, from the warm cache");
    upgrade_chart(&json!({"providers": {"cache": {"enabled": true, "registries": [HIDDEN_NAME]}}})).await;
    drop(origin_name);
    let _names = names::serve().await;
    Setup { client, moto, name: "cache", mirror: None }.all().await;

    heading("The AWS provider, from an unpacked mirror");
    let mirror = &(setting("CLUSTER_DIR") + "-mirror");
    let package = format!("{mirror}/{HIDDEN_NAME}/mirrored/aws/1.0.0/linux_amd64");
    std::fs::create_dir_all(&package).unwrap();
    run(&format!("unzip -qo {archive} -d {package}")).await;
    upgrade_chart(
        &json!({"providers": {"cache": {"enabled": false}, "mirrorVolume": {"hostPath": {"path": mirror}}}}),
    )
    .await;
    Setup { client, moto, name: "mirror", mirror: Some(mirror) }.all().await;
    std::fs::remove_dir_all(mirror).unwrap();
}

impl Setup<'_> {
    async fn all(&self) {
        // This run also fills the cache.
        let (memory, (_, first, _)) = peak_memory_of_runs(settled(self.create("first"))).await;
        row("the pod's peak memory in a create", memory, "MiB", Some(300.0));
        self.creates(0.5).await;
        self.checks(&first).await;
        self.many_checks().await;
    }

    async fn creates(&self, target: f64) {
        let mut by_hand = Vec::new();
        let mut ours = Vec::new();
        for round in 0..ROUNDS {
            let name = format!("bare-{round}");
            by_hand.push(cost(self.by_hand(&name, &name, "", bare::APPLY)).await);
            ours.push(cost(self.create(&format!("ours-{round}"))).await);
        }
        compare("a create", &by_hand, &ours, target);
    }

    async fn checks(&self, first: &Configuration) {
        let state = self.state_of(first).await;
        let mut by_hand = Vec::new();
        let mut ours = Vec::new();
        for round in 0..ROUNDS {
            by_hand.push(cost(self.by_hand(&format!("plan-{round}"), "first", &state, PLAN)).await);
            let (cpu, (_, times, _)) = cpu_during(settled(checks(self.client, first, 1))).await;
            ours.push(Cost { time: times[0], cpu: cpu[0] });
        }
        compare("a check", &by_hand, &ours, 0.4);
    }

    async fn many_checks(&self) {
        let names: Vec<_> = (0..AT_ONCE).map(|index| format!("many-{index}")).collect();
        let all = settled(join_all(names.iter().map(|name| self.create(name)))).await.1;
        let states = join_all(all.iter().map(|configuration| self.state_of(configuration))).await;
        // This starts each one's interval.
        join_all(
            all.iter().map(|configuration| edit(self.client, configuration, json!({"checkInterval": "24h"}))),
        )
        .await;
        let plans = names.iter().zip(&states).map(|(name, state)| self.by_hand(name, name, state, PLAN));
        let by_hand = cost(join_all(plans)).await;
        // With the shorter interval, each is overdue by now.
        let check = async |configuration| {
            let edited = edit(self.client, configuration, json!({"checkInterval": "10s"})).await;
            let is_checked = |now: &Configuration| {
                now.runs().iter().any(|run| run.operation == Operation::Check && run.result.is_some())
            };
            let checked = until(self.client, &edited, is_checked).await;
            assert_eq!(checked.condition("Drifted").unwrap().reason, "NoDrift", "{}", checked.name_any());
            edit(self.client, &checked, json!({"checkInterval": null})).await;
        };
        compare("twenty checks at once", &[by_hand], &[cost(join_all(all.iter().map(check))).await], 0.4);
    }

    async fn create(&self, name: &str) -> Configuration {
        let spec = json!({"hcl": module(), "JobEnv": self.env(name)});
        until_ready(self.client, &create(self.client, &format!("{}-{name}", self.name), spec).await).await
    }

    /// `name` is that of the resources.
    async fn by_hand(&self, job: &str, name: &str, state: &str, command: &str) {
        let mut env = self.env(name);
        json_patch::merge(
            &mut env,
            &json!({"MODULE": module(), "CERTIFICATE": servers::certificate(), "STATE": state}),
        );
        let init = self.mirror.map_or(bare::INIT.into(), |path| format!("{} -plugin-dir={path}", bare::INIT));
        let steps = [bare::WRITE_MODULE, TRUST, "printf %s \"$STATE\" >terraform.tfstate", &init, command];
        bare::run(self.client, &format!("{}-{job}", self.name), &[&steps.join(" && ")], &env, self.mirror)
            .await;
    }

    fn env(&self, name: &str) -> Value {
        let mut env = account(self.moto);
        env["TF_VAR_name"] = json!(format!("{}-{name}", self.name));
        env
    }

    async fn state_of(&self, configuration: &Configuration) -> String {
        let backend = json!(configuration.status)["backend"].take();
        let secrets = Objects::new(self.client, SECRETS, backend["namespace"].text());
        unpack(&secrets.get(backend["secretName"].text()).await).to_string()
    }
}

/// The environment that points the provider at moto.
pub fn account(moto: &Moto) -> Value {
    let mut env = moto.env();
    json_patch::merge(
        &mut env,
        &json!({"AWS_ACCESS_KEY_ID": "AKIAEXAMPLE", "AWS_SECRET_ACCESS_KEY": "not-a-secret", "AWS_REGION": "eu-west-1"}),
    );
    env
}

/// Requires the provider under the name that `registries::publish` gives it, and has no lock file.
pub fn module() -> String {
    format!(
        "terraform {{\nrequired_providers {{\naws = {{ source = \"{HIDDEN_NAME}/mirrored/aws\" }}\n}}\n}}\n{RESOURCES}"
    )
}

async fn cost(work: impl Future) -> Cost {
    let (cpu, (time, ..)) = cpu_during(settled(work)).await;
    Cost { time, cpu: cpu[0] }
}

fn compare(what: &str, by_hand: &[Cost], ours: &[Cost], target: f64) {
    let compare_by = |name: &str, measure: fn(&Cost) -> f64| {
        let [by_hand, ours] = [by_hand, ours].map(|costs| median(&Vec::from_iter(costs.iter().map(measure))));
        row(
            &format!("{what}, {name}: {ours:.1} s against {by_hand:.1} s"),
            ours / by_hand,
            "×",
            Some(target),
        );
    };
    compare_by("time", |cost| cost.time);
    compare_by("CPU", |cost| cost.cpu);
}
