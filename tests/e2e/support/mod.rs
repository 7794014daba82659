//! Helpers for writing scenarios.

pub mod api;
pub mod argocd;
pub mod aws;
pub mod browser;
pub mod cloud;
pub mod cluster;
mod finish;
pub mod forge;
pub mod gauge;
pub mod git;
pub mod gitea;
pub mod github;
pub mod laptop;
pub mod mirror;
pub mod moto;
pub mod names;
pub mod plugin;
pub mod policy;
pub mod postgres;
pub mod receiver;
pub mod registries;
pub mod release;
pub mod s3;
mod scenario;
pub mod servers;
pub mod tenant;
pub mod upstream;
pub mod webhook;
pub mod witness;

use std::time::{Duration, Instant};

pub use api::{CONFIG_MAPS, CONFIGURATIONS, JOBS, LEASES, PODS, PROVIDERS, SECRETS};
pub use cluster::{HOME, kubectl};
pub use scenario::Scenario;
pub use serde_json::{Value, json};

pub const ENGINES: [&str; 2] = ["terraform", "opentofu"];

/// A resource whose output changes if it is ever created again.
pub const ID: &str = r#"
resource "random_id" "id" { byte_length = 8 }
output "id" { value = random_id.id.hex }
output "planted_with_id" {
  value     = "canary-in-output"
  sensitive = true
}
"#;

/// Returns the variable `v` as the output `v`.
pub const ECHO: &str = r#"
variable "v" { default = "unset" }
output "v" { value = var.v }
output "planted_with_v" {
  value     = "canary-in-output"
  sensitive = true
}
"#;

const PATIENCE: Duration = Duration::from_secs(150);

/// Waits until `probe` returns `Ok`. An `Err` says what was seen instead.
pub async fn until<T>(what: &str, mut probe: impl AsyncFnMut() -> Result<T, String>) -> T {
    let began = Instant::now();
    loop {
        match probe().await {
            Ok(value) => return value,
            Err(seen) => assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}; last seen: {seen}"),
        }
        // Each probe takes CPU from the work that is waited for.
        let pause = (began.elapsed() / 4).clamp(Duration::from_millis(150), Duration::from_millis(600));
        tokio::time::sleep(pause).await;
    }
}

pub async fn until_true(what: &str, mut probe: impl AsyncFnMut() -> bool) {
    until(what, async || probe().await.then_some(()).ok_or_else(String::new)).await;
}

/// Reading the JSON of objects.
pub trait Read {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    fn name(&self) -> &str;
    fn condition(&self, type_: &str) -> &Value;
    fn reason(&self) -> &str;
    fn message(&self) -> &str;
    fn output(&self, name: &str) -> &str;
    fn plan(&self) -> &Value;
    /// How many runs a Configuration has had.
    fn runs(&self) -> u64;
    /// A Secret's value.
    fn data(&self, key: &str) -> String;
}

impl Read for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn name(&self) -> &str {
        self["metadata"]["name"].text()
    }

    fn condition(&self, type_: &str) -> &Value {
        self["status"]["conditions"]
            .items()
            .iter()
            .find(|condition| condition["type"] == type_)
            .unwrap_or(&Value::Null)
    }

    fn reason(&self) -> &str {
        self.condition("Ready")["reason"].text()
    }

    fn message(&self) -> &str {
        self.condition("Ready")["message"].text()
    }

    fn output(&self, name: &str) -> &str {
        let value = self["status"]["apply"]["outputs"][name]["value"].as_str();
        value.unwrap_or_else(|| panic!("no output {name} in {}", self["status"]))
    }

    fn plan(&self) -> &Value {
        &self["status"]["plan"]
    }

    fn runs(&self) -> u64 {
        self["status"]["runs"][0]["number"].as_u64().unwrap_or(0)
    }

    fn data(&self, key: &str) -> String {
        String::from_utf8(decode(&self["data"][key])).unwrap()
    }
}

pub fn decode(base64: &Value) -> Vec<u8> {
    base64::Engine::decode(&base64::prelude::BASE64_STANDARD, base64.as_str().expect("no such key")).unwrap()
}

/// The state in a Secret, if the state is not split across Secrets.
pub fn unpack(secret: &Value) -> Value {
    serde_json::from_reader(flate2::read::GzDecoder::new(&decode(&secret["data"]["tfstate"])[..])).unwrap()
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
