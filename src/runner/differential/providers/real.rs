//! The proxy, with the providers that people use, against servers on loopback. `make test-long` runs these.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use super::BothPaths;
use crate::api::Operation;
use crate::model::run::record::Outcome;
use crate::runner::differential::case::{Case, module};
use crate::runner::differential::machine::{Build, Server, run, tools, until};
use crate::runner::stop::StopCause;

fn prefix(name: &str) -> PathBuf {
    format!("{}-{name}", tools().display()).into()
}

async fn with_real_providers(build: Build) -> BothPaths {
    let paths = BothPaths::new(build).await;
    paths.0.machine.add_providers(&prefix("aws"));
    paths.0.machine.add_providers(&prefix("providers"));
    paths
}

async fn moto() -> Server {
    Server::start("/moto-api/", |port| {
        let mut command = Command::new(prefix("aws").join("bin/moto_server"));
        command.args(["--host", "127.0.0.1", "--port", &port.to_string()]);
        command
    })
    .await
}

fn aws_module(moto: &Server, text: &str) -> Case {
    module(&format!(
        "terraform {{\nrequired_providers {{\naws = {{ source = \"hashicorp/aws\" }}\n}}\n}}\n{text}"
    ))
    .env("AWS_ENDPOINT_URL", &moto.url)
    .env("AWS_EC2_METADATA_DISABLED", "true")
    .env("AWS_ACCESS_KEY_ID", "AKIAEXAMPLE")
    .env("AWS_SECRET_ACCESS_KEY", "not-a-secret")
    .env("AWS_REGION", "eu-west-1")
    .env("GOGC", "100")
}

const AWS_ALIASES: &str = r#"
provider "aws" {
  alias  = "us"
  region = "us-east-2"
}
resource "aws_sns_topic" "eu" {
  count = 6
  name  = "eu-${count.index}"
}
resource "aws_sns_topic" "us" {
  provider = aws.us
  count    = 6
  name     = "us-${count.index}"
}
resource "aws_security_group" "g" { name = "g" }
ephemeral "aws_secretsmanager_random_password" "p" {}
output "regions" {
  value = [for topics in [aws_sns_topic.eu, aws_sns_topic.us] : distinct([for t in topics : provider::aws::arn_parse(t.arn).region])]
}
"#;
const AWS_RULE: &str = r#"
resource "aws_security_group_rule" "old" {
  type              = "ingress"
  security_group_id = aws_security_group.g.id
  protocol          = "tcp"
  from_port         = 80
  to_port           = 80
  cidr_blocks       = ["10.0.0.0/8"]
}
resource "aws_ssm_parameter" "dropped" {
  name  = "dropped"
  type  = "String"
  value = "only in the state later"
}
"#;
/// The engine asks the provider to convert the state, and the provider refuses.
const AWS_MOVED: &str = r#"
moved {
  from = aws_security_group_rule.old
  to   = aws_vpc_security_group_ingress_rule.new
}
resource "aws_vpc_security_group_ingress_rule" "new" {
  security_group_id = aws_security_group.g.id
  ip_protocol       = "tcp"
  from_port         = 80
  to_port           = 80
  cidr_ipv4         = "10.0.0.0/8"
}
"#;
const AWS_IMPORTED: &str = r#"
data "aws_sns_topic" "first" { name = "eu-0" }
import {
  to = aws_sns_topic.imported
  id = data.aws_sns_topic.first.arn
}
resource "aws_sns_topic" "imported" { name = "eu-0" }
"#;

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn aws_with_aliases_functions_a_move_an_import_and_an_unknown_type() {
    for build in Build::CURRENT {
        let moto = moto().await;
        let mut paths = with_real_providers(build).await;
        let regions = json!({"regions": [["eu-west-1"], ["us-east-2"]]});
        assert_eq!(paths.apply(&aws_module(&moto, &[AWS_ALIASES, AWS_RULE].concat())).await, regions);
        let moved = aws_module(&moto, &[AWS_ALIASES, AWS_MOVED].concat());
        assert!(paths.failure(Operation::Plan, &moved).await.contains("Unable to Move Resource State"));
        assert_eq!(paths.apply(&aws_module(&moto, &[AWS_ALIASES, AWS_IMPORTED].concat())).await, regions);
        let unknown = aws_module(&moto, &[AWS_ALIASES, r#"resource "aws_sqs_queu" "q" {}"#].concat());
        assert!(paths.failure(Operation::Plan, &unknown).await.contains("Invalid resource type"));
        assert_eq!(paths.0.destroy(&aws_module(&moto, AWS_ALIASES)).await.resources, 0);
    }
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn aws_with_for_each_on_the_provider() {
    let moto = moto().await;
    let text = r#"
      locals { regions = toset(["eu-north-1", "us-east-2", "us-west-2"]) }
      provider "aws" {
        alias    = "each"
        for_each = local.regions
        region   = each.key
      }
      resource "aws_sns_topic" "t" {
        for_each = setsubtract(local.regions, [])
        provider = aws.each[each.key]
        name     = "t"
      }
      output "misplaced" { value = [for region, t in aws_sns_topic.t : region if split(":", t.arn)[3] != region] }
    "#;
    let outputs = with_real_providers(Build::TOFU).await.apply(&aws_module(&moto, text)).await;
    assert_eq!(outputs, json!({"misplaced": []}));
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn tls_and_vault_with_ephemeral_resources_and_write_only_values() {
    let text = r#"
      resource "tls_private_key" "k" { algorithm = "ED25519" }
      ephemeral "tls_private_key" "e" { algorithm = "ED25519" }
      resource "vault_kv_secret_v2" "s" {
        mount                = "secret"
        name                 = "key"
        data_json_wo         = jsonencode({ key = ephemeral.tls_private_key.e.public_key_pem })
        data_json_wo_version = 1
      }
      resource "vault_policy" "p" {
        name   = "p"
        policy = "// ${tls_private_key.k.public_key_fingerprint_md5}"
      }
      output "path" { value = vault_kv_secret_v2.s.path }
    "#;
    for build in Build::CURRENT {
        let vault = Server::start("/v1/sys/health", |port| {
            let mut command = Command::new(prefix("providers").join("bin/vault"));
            command.args(["server", "-dev", "-dev-no-store-token", "-dev-root-token-id=root-token"]);
            command.arg(format!("-dev-listen-address=127.0.0.1:{port}"));
            command
        })
        .await;
        let case = module(text).env("VAULT_ADDR", &vault.url).env("VAULT_TOKEN", "root-token");
        assert_eq!(with_real_providers(build).await.apply(&case).await, json!({"path": "secret/data/key"}));
    }
}

/// An API server with no node.
struct Cluster(tempfile::TempDir);

impl Cluster {
    fn control(&self, arguments: &[&str]) {
        run(Command::new("tests/cluster/cluster")
            .args(arguments)
            .env("CLUSTER_DIR", self.0.path())
            .env("CLUSTER_PORT", "16448"));
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.control(&["down"]);
    }
}

/// The Helm provider speaks version 6 of the protocol.
#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn kubernetes_and_helm() {
    let cluster = Cluster(tempfile::tempdir().unwrap());
    cluster.control(&["up", "--no-node"]);
    let text = r#"
      terraform {
        required_providers {
          kubernetes = { source = "hashicorp/kubernetes" }
        }
      }
      resource "kubernetes_config_map_v1" "typed" {
        metadata { name = "typed-${var.v}" }
        data = { a = "b" }
      }
      resource "kubernetes_manifest" "dynamic" {
        manifest = provider::kubernetes::manifest_decode("{apiVersion: v1, kind: ConfigMap, metadata: {name: ${var.v}, namespace: default}, data: {c: d}}")
      }
      resource "helm_release" "r" {
        name  = var.v
        chart = "./chart"
      }
      variable "v" {}
      output "seen" { value = [kubernetes_manifest.dynamic.object.data.c, helm_release.r.status] }
    "#;
    for build in Build::CURRENT {
        let case = module(text)
            .file("chart/Chart.yaml", "{apiVersion: v2, name: empty, version: 1.0.0}")
            .values(json!({"v": build.engine.program()}), json!({}))
            .env("KUBE_CONFIG_PATH", cluster.0.path().join("admin.kubeconfig").to_str().unwrap());
        assert_eq!(with_real_providers(build).await.apply(&case).await, json!({"seen": ["d", "deployed"]}));
    }
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn azurerm_and_google_validate_alike() {
    let valid = r#"
      resource "azurerm_resource_group" "g" {
        name     = "g"
        location = "westeurope"
      }
      resource "google_pubsub_topic" "t" { name = "topic" }
    "#;
    let invalid = r#"
      resource "azurerm_resource_grup" "typo" {}
      resource "azurerm_resource_group" "incomplete" { name = "g" }
      resource "google_client_config" "a_data_source" {}
    "#;
    for build in Build::CURRENT {
        let mut paths = with_real_providers(build).await;
        for (text, errors) in [(valid, 0), (invalid, 3)] {
            let reported = paths.compare(Operation::Plan, &module(text).env("VALIDATE_ONLY", "1")).await;
            assert_eq!(reported.engine_json["error_count"], errors, "{reported:?}");
        }
    }
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn a_cancelled_run_stops_a_call_that_is_in_the_provider() {
    let case = module(r#"resource "time_sleep" "s" { create_duration = "10m" }"#);
    for build in Build::CURRENT {
        let mut outcomes = Vec::new();
        for is_fast in [false, true] {
            let mut paths = with_real_providers(build).await;
            let stored = paths.0.stored.clone();
            let stop = paths.0.stop.clone();
            let cancel = async {
                until("the resource to be begun", async || {
                    stored.record.lock().unwrap().log.contains("Still creating")
                })
                .await;
                stop.request(StopCause::Signal);
                Instant::now()
            };
            let ((reported, _), cancelled_at) =
                tokio::join!(paths.run(is_fast, Operation::Apply, &case), cancel);
            assert!(cancelled_at.elapsed() < Duration::from_secs(300), "the provider was not stopped");
            outcomes.push((reported.outcome, reported.resources));
        }
        assert_eq!(outcomes[0], outcomes[1]);
        assert_ne!(outcomes[0].0, Some(Outcome::Succeeded));
    }
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn the_oldest_engines_use_the_proxy_too() {
    let case = module(
        "resource \"time_static\" \"t\" { rfc3339 = \"2020-02-03T04:05:06Z\" }\noutput \"day\" { value = time_static.t.day }",
    );
    for build in Build::OLDEST {
        assert_eq!(with_real_providers(build).await.apply(&case).await, json!({"day": 3}));
    }
}
