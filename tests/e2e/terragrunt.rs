//! Terragrunt units that are Configurations of their own.

use crate::support::cluster::sigkill;
use crate::support::git::Git;
use crate::support::plugin::Plugin;
use crate::support::s3::S3;
use crate::support::tenant::Tenant;
use crate::support::*;

const READER: &str = "dependency \"db\" {\nconfig_path = \"../db\"\nmock_outputs = { v = \"mock\" }\n}\n\
                      inputs = { v = dependency.db.outputs.v, password = dependency.db.outputs.planted_with_v }\n";
const URL: &str = "variable \"password\" {}\noutput \"url\" { value = \"db://me:${var.password}@host\" }\n";

async fn spec(s: &Scenario, git: &Git, path: &str) -> Value {
    let credentials = s.put("Secret", "git", git.https_credentials()).await;
    json!({"remote": git.https_url("live"), "path": path, "gitCredentialsSecretReference": credentials})
}

#[tokio::test]
async fn a_unit_with_no_backend_gets_ours_and_its_outputs_reach_the_units_that_name_it() {
    let s = Scenario::new("units").await;
    let git = Git::start().await;
    let files = [
        ("db/terragrunt.hcl", "inputs = { v = \"from inputs\" }"),
        ("db/main.tf", ECHO),
        ("app/terragrunt.hcl", READER),
        ("app/main.tf", &[ECHO, URL, &s.cloud.mark("app")].concat()),
    ];
    git.commit("live", &files).await;
    let db = s.create_ready("db", spec(&s, &git, "db").await).await;
    assert_eq!((db.runs(), db.output("v")), (1, "from inputs"));

    s.create("app", spec(&s, &git, "app").await).await;
    s.says("app", "InitFailed", "The dependency db has no outputs (app/terragrunt.hcl:1)").await;
    s.edit("app", json!({"dependsOn": [{"name": "db", "unit": "./db"}]})).await;
    let app = s.shows("app", "v", "from inputs").await;
    assert_eq!(app["status"]["apply"]["outputs"]["url"], json!({"sensitive": true}));
    s.edit("db", json!({"variable": {"v": "from the spec"}})).await;
    s.shows("app", "v", "from the spec").await;
    assert_contains(&Plugin::new("-n units").ok("runs app").await, "outputs of db");

    // Whoever may only create Configurations must not get another's outputs.
    let author = Tenant::new(&s, "view").await;
    kubectl("create role author -n units --verb=create,get --resource=configurations").await;
    kubectl(&format!("create rolebinding author -n units --role=author --user={}", author.user)).await;
    let depending = |on: Value| s.manifest("other", json!({"hcl": ECHO, "dependsOn": [on]}));
    until("the role to count", async || author.try_out(&depending(json!({"name": "db"}))).await).await;
    for (on, words) in [
        (json!({"name": "db", "unit": "db"}), "unit in dependsOn, needs the right"),
        (json!({"name": "db", "unit": "db", "namespace": "other"}), "of the same namespace"),
    ] {
        assert_contains(&author.try_out(&depending(on)).await.unwrap_err(), words);
    }

    // The destroy needs the outputs, and waits for no dependency.
    s.finish().await;
}

#[tokio::test]
async fn a_unit_keeps_its_state_in_its_own_backend_with_the_usual_guards() {
    let s = Scenario::new("unit-backend").await;
    let (git, s3) = (Git::start().await, S3::start().await);
    let unit = |key: &str| s3.remote_state(&format!("{key:?}")) + "inputs = { v = \"one\" }";
    git.commit(
        "live",
        &[("terragrunt.hcl", &unit("db")), ("main.tf", &[ECHO, &s.cloud.mark("db")].concat())],
    )
    .await;
    let ready = s.create_ready("db", spec(&s, &git, "").await).await;
    assert_eq!(ready.message(), "The module is applied and its outputs are current.");
    assert_eq!(
        (&ready["status"]["backend"]["type"], s.secrets_named("tfstate-").await.len()),
        (&json!("s3"), 0)
    );
    assert_eq!(s3.object("db").await["outputs"]["v"]["value"], "one");

    git.commit("live", &[("terragrunt.hcl", &unit("elsewhere"))]).await;
    s.reconcile("db").await;
    s.says("db", "StateMissing", "own backend has no state").await;
    s.delete_and_wait("db").await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.finish().await;
}

#[tokio::test]
async fn a_module_that_becomes_a_unit_keeps_its_state_and_its_first_change_needs_approval() {
    let s = Scenario::new("unit-later").await;
    let (git, s3) = (Git::start().await, S3::start().await);
    git.commit("live", &[("main.tf", &[ECHO, &s.cloud.mark("db")].concat())]).await;
    s.create_ready("db", spec(&s, &git, "").await).await;
    git.commit("live", &[("terragrunt.hcl", &(s3.remote_state("\"db\"") + "inputs = { v = \"input\" }"))])
        .await;
    s.reconcile("db").await;
    s.says("db", "AwaitingApproval", "was applied without Terragrunt").await;
    s.approve("db").await;
    assert_contains(s.shows("db", "v", "input").await.message(), "own backend \"s3\" is overridden");
    assert_eq!((s.cloud.life_of("db"), s3.object("db").await), ((1, 0), Value::Null));
    s.finish().await;
}

#[tokio::test]
async fn a_kill_loses_no_more_of_a_unit_than_of_a_module() {
    let s = Scenario::new("unit-killed").await;
    let git = Git::start().await;
    git.commit("live", &[("terragrunt.hcl", ""), ("main.tf", &s.cloud.slow_module())]).await;
    s.create("c", spec(&s, &git, "").await).await;
    s.cloud.until_held(1).await;
    until_true("the first resources to be stored", async || {
        s.state("c").await["resources"].items().len() == 2
    })
    .await;
    sigkill(&s.running_pod().await).await.unwrap();
    let waiting = s.reason("c", "UnrecordedResources").await;
    assert_eq!(waiting["status"]["runs"][0]["unrecorded"], json!(["terraform_data.slow"]));
    s.cloud.release();
    s.reconcile("c").await;
    s.ready("c").await;
    assert_eq!(s.cloud.life_of("db"), (1, 0));
    s.finish().await;
}
