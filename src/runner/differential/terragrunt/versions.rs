//! The versions of Terragrunt and of the engine that a unit asks for.

use axum::Router;
use axum::routing::get;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use super::unit;
use crate::api::Reason;
use crate::model::run::releases::Releases;
use crate::model::run::tool::Tool;
use crate::runner::differential::failures::{assert_failed, attempt};
use crate::runner::differential::machine::{Build, tools};
use crate::runner::engine::offers::arch;

/// Only one version is packaged, and it does not know its number. So the release is a script that gives it one.
async fn serve_release(version: &str) -> Releases {
    let real = tools().join("bin/terragrunt");
    let script = format!(
        "#!/bin/sh\n[ \"$1\" != --version ] || exec echo terragrunt version v{version}\nRELEASE={version} exec {} \"$@\"\n",
        real.display()
    );
    let name = format!("terragrunt_linux_{}", arch());
    let sums = format!("{}  {name}\n", hex::encode(Sha256::digest(&script)));
    let tags = json!(
        ["v0.99.1", &format!("v{version}"), "v1.3.0-rc1", "v2.0.0"]
            .map(|tag| json!({"ref": format!("refs/tags/{tag}")}))
    );
    let router = Router::new()
        .route(&format!("/v{version}/{name}"), get(script))
        .route(&format!("/v{version}/SHA256SUMS"), get(sums))
        .route("/tags.json", get(tags.to_string()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    Releases::new(Tool::Terragrunt, Some(&url))
}

#[tokio::test]
async fn terragrunt_is_downloaded_for_a_version_file_and_its_constraint() {
    let releases = serve_release("1.2.3").await;
    for (file, constraint, refusal) in [
        ("1.2.3\r\n", ">= 0.0.0", None),
        (">= 1", "< 2", None),
        ("1.2.3", "< 1.2", Some("from .terragrunt-version and terragrunt_version_constraint")),
        ("0.99.1", ">= 0.0.0", Some("No version before 1.0.0 is supported")),
    ] {
        let text = format!(
            "terragrunt_version_constraint = \"{constraint}\"\ninputs = {{ v = get_env(\"RELEASE\") }}"
        );
        let case = unit(&text).file(".terragrunt-version", file);
        let record = attempt(Build::TOFU, &case, |inputs| {
            inputs.setup.terragrunt.versions.releases = Some(releases.clone())
        })
        .await;
        match refusal {
            Some(words) => assert_failed(&record, Reason::InitFailed, &[words]),
            None => assert!(
                record.applying && record.log.contains("Downloaded terragrunt 1.2.3"),
                "{}",
                record.log
            ),
        }
        assert!(!record.engine_was_downloaded);
    }
}

#[tokio::test]
async fn the_units_constraint_on_the_engine_counts_for_either_engine() {
    for build in Build::CURRENT {
        let record = attempt(build, &unit("terraform_version_constraint = \"> 99\""), |_| {}).await;
        assert_failed(&record, Reason::InitFailed, &["fits \"> 99"]);
    }
}
