//! A fake cloud: something outside the state that counts resources, and can be slow.

use std::collections::BTreeMap;

use axum::Router;
use axum::extract::{Path, State};
use axum::routing::get;
use tokio::sync::watch;

use super::until_true;

/// How often each path has been called.
type Calls = watch::Sender<BTreeMap<String, usize>>;

pub struct Cloud {
    pub url: String,
    calls: Calls,
}

impl Cloud {
    pub async fn start() -> Self {
        let calls = Calls::default();
        let router = Router::new().route("/{*path}", get(call)).with_state(calls.clone());
        Self { url: super::servers::serve(router).await, calls }
    }

    /// A resource that calls `create/NAME` and `destroy/NAME`.
    pub fn mark(&self, name: &str) -> String {
        let url = &self.url;
        format!(
            r#"resource "terraform_data" "{name}" {{
                 provisioner "local-exec" {{ command = "curl -sf {url}/create/{name}" }}
                 provisioner "local-exec" {{
                   when    = destroy
                   command = "curl -sf {url}/destroy/{name}"
                 }}
               }}
            "#
        )
    }

    /// A resource, after those in `after`, whose creation calls `gate/slow` and so waits for `release`.
    pub fn slow(&self, after: &str) -> String {
        format!(
            r#"resource "terraform_data" "slow" {{
                 depends_on = [{after}]
                 provisioner "local-exec" {{ command = "exec curl -sf {}/gate/slow" }}
               }}
            "#,
            self.url
        )
    }

    /// An id and the resource `db`, and then a slow one.
    pub fn slow_module(&self) -> String {
        [super::ID, &self.mark("db"), &self.slow("random_id.id, terraform_data.db")].concat()
    }

    pub fn release(&self) {
        self.calls.send_modify(|calls| *calls.entry("released".into()).or_default() += 1);
    }

    pub async fn until_held(&self, times: usize) {
        until_true("a run to reach the slow resource", async || self.count("gate/slow") >= times).await;
    }

    pub fn count(&self, path: &str) -> usize {
        self.calls.borrow().get(path).copied().unwrap_or(0)
    }

    /// How often a mark was created, and how often destroyed.
    pub fn life_of(&self, name: &str) -> (usize, usize) {
        (self.count(&format!("create/{name}")), self.count(&format!("destroy/{name}")))
    }
}

async fn call(State(calls): State<Calls>, Path(path): Path<String>) {
    calls.send_modify(|calls| *calls.entry(path.clone()).or_default() += 1);
    if path.starts_with("gate/") {
        calls.subscribe().wait_for(|calls| calls.contains_key("released")).await.unwrap();
    }
}
