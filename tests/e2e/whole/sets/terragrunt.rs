//! A Terragrunt repository, from a laptop to a set, and a pull request through its stages.

use super::*;
use crate::support::cluster::run;
use crate::support::plugin::Plugin;
use crate::support::s3::S3;

const ENVIRONMENTS: [&str; 3] = ["dev", "staging", "prod"];

fn unit(module: &str, reads: Option<&str>) -> String {
    let dependency = reads.map(|other| {
        format!(
            "dependency \"other\" {{\nconfig_path = \"../{other}\"\nmock_outputs = {{ value = \"mock\" }}\n}}\n\
             inputs = {{ v = dependency.other.outputs.value }}\n"
        )
    });
    format!(
        "include \"root\" {{\npath = find_in_parent_folders(\"root.hcl\")\n}}\n\
         terraform {{\nsource = \"../../modules//{module}\"\n}}\n{}",
        dependency.unwrap_or_default()
    )
}

fn taking(input: &str) -> String {
    format!("variable \"v\" {{}}\n{}", module(input))
}

#[tokio::test]
async fn a_repository_that_terragrunt_has_applied_moves_in_and_takes_a_pull_request_to_production() {
    let s3 = S3::start().await;
    let root = s3.remote_state("path_relative_to_include()")
        + "terraform_binary = \"terraform\"\ninputs = { v = dirname(path_relative_to_include()) }\n";
    let paths =
        ENVIRONMENTS.map(|name| ["network", "app"].map(|unit| format!("{name}/{unit}/terragrunt.hcl")));
    let mut files = vec![
        (".gitignore", ".terragrunt-cache\n".into()),
        ("root.hcl", root),
        ("modules/network/main.tf", taking("${var.v}-1")),
        ("modules/app/main.tf", taking("in ${var.v}")),
    ];
    for [network, app] in &paths {
        files.extend([(&**network, unit("network", None)), (app, unit("app", Some("network")))]);
    }
    let forge = Forge::start(&borrowed(&files)).await;
    let checkout = forge.git.path(REPOSITORY);
    run(&format!(
        "env CHECKPOINT_DISABLE=1 AWS_EC2_METADATA_DISABLED=true terragrunt run --all --non-interactive \
         --working-dir {checkout} -- apply"
    ))
    .await;
    let s = forge.scenario("set-units", json!({})).await;
    let tf = Plugin::new("-n set-units");

    let flags = "--inline-credentials --git-credentials git --forge gitea --forge-secret forge";
    std::fs::write(tf.file("set.yaml"), tf.ok(&format!("init {checkout} --name {SET} {flags}")).await)
        .unwrap();
    assert_contains(&tf.ok(&format!("lint set.yaml {checkout}")).await, "Terragrunt units checked: 6");
    kubectl(&format!("apply -f {}", tf.file("set.yaml").display())).await;
    // Every plan with a change would wait for approval.
    set_says(&s, "Applied", "").await;
    let counts = run_counts(&s).await;
    assert!(counts.len() == 6 && counts.iter().all(|(_, runs)| *runs == 1), "{counts:?}");
    s.shows("platform.prod.app", "value", "in prod-1").await;

    let merges = json!({"git": {"pullRequests": {"approveOnMerge": true}}});
    s.api(SETS).patch(SET, json!({"spec": {"template": {"spec": merges}}})).await;
    set_says(&s, "Applied", "").await;
    let change = [
        ("modules/network/main.tf", taking("${var.v}-2")),
        ("dev/queue/terragrunt.hcl", unit("network", None)),
        ("dev/worker/terragrunt.hcl", unit("app", Some("queue"))),
    ];
    forge.push("change", &borrowed(&change)).await;
    let number = forge.open("ann", "change").await;
    let rows = [
        "`set-units/platform.dev.queue` | 1 to add, 0 to change, 0 to destroy",
        "`set-units/platform.dev.worker` | 1 to add, 0 to change, 0 to destroy, with mock outputs, so a merge does not",
        "`set-units/platform.staging.network` | 0 to add, 1 to change",
        "`set-units/platform.prod.network` | 0 to add, 1 to change, 0 to destroy. Its changed outputs are read by `platform.prod.app`",
    ];
    assert!(!forge.says(number, &rows).await.contains("set-units/platform.prod.app"));

    // The merge approves what its comment has shown with real values.
    forge.merge(number).await;
    s.approve("platform.dev.worker").await;
    for environment in ENVIRONMENTS {
        let app = format!("platform.{environment}.app");
        s.awaiting_approval(&app).await;
        let production = s3.object("prod/network").await["outputs"]["value"]["value"].take();
        assert_eq!(production, if environment == "prod" { "prod-2" } else { "prod-1" });
        s.approve(&app).await;
    }
    set_says(&s, "Applied", "").await;
    s.shows("platform.dev.worker", "value", "in dev-2").await;
    assert_eq!(s3.object("prod/app").await["outputs"]["value"]["value"], "in prod-2");
    finish(s).await;
}
