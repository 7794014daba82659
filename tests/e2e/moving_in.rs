//! Bringing a repository in as it is: `kubectl tf init`, its own backend and workspace, submodules and large files.

use crate::support::cluster::{attempt, try_run};
use crate::support::git::Git;
use crate::support::gitea::Gitea;
use crate::support::plugin::Plugin;
use crate::support::postgres::Postgres;
use crate::support::s3::S3;
use crate::support::*;

const VARIABLES: &str = r#"
variable "size" {}
variable "owner" {}
variable "password" { sensitive = true }
resource "terraform_data" "settings" { input = "${var.size} ${var.owner} ${terraform.workspace}" }
output "settings" { value = terraform_data.settings.output }
"#;

/// Runs the engine in the repository's directory `infra`, as the repository's team has done so far.
async fn run_engine_by_hand(git: &Git, engine: &str, commands: &[&str]) {
    let values = "TF_VAR_owner=team TF_VAR_password=canary-password CHECKPOINT_DISABLE=1 AWS_EC2_METADATA_DISABLED=true";
    let lines: Vec<_> = commands.iter().map(|command| format!("{engine} {command}")).collect();
    attempt(
        "sh",
        &["-c", &format!("cd {} && export {values} && {}", git.path("a/infra"), lines.join(" && "))],
        "",
    )
    .await
    .unwrap();
}

async fn repository(s: &Scenario, git: &Git, backend: &str) {
    let main = format!(
        "terraform {{\nrequired_version = \">= 1.6\"\n{backend}\n}}\n{VARIABLES}{}",
        s.cloud.mark("db")
    );
    let files = [
        ("infra/main.tf", &*main),
        ("infra/envs/prod.tfvars", "size = \"large\""),
        ("infra/envs/test.tfvars", "size = \"small\""),
    ];
    git.commit("a", &files).await;
    git.run("a", &format!("remote add origin {}", git.ssh_url("a"))).await;
}

/// Fills in the blanks as the manifest's comments say, and applies the manifest.
async fn fill_in_and_apply(s: &Scenario, git: &Git, manifest: &str) {
    s.put("Secret", "secret", git.ssh_credentials()).await;
    s.put("Secret", "secret", json!({"password": "canary-password"})).await;
    let lines = manifest
        .lines()
        .map(|line| if line.contains("providerRef") { "  inlineCredentials: true" } else { line });
    let filled = lines
        .collect::<Vec<_>>()
        .join("\n")
        .replace("  # ", "  ")
        .replace("SECRET", "secret")
        .replace("VALUE", "team");
    Plugin::new("").answering("lint -", &filled).await.assert_succeeded();
    try_run("kubectl apply -f -", &filled).await.unwrap();
}

fn assert_nothing_changed(s: &Scenario, ready: &Value, settings: &str) {
    let counts = ["add", "change", "destroy"].map(|action| ready.plan()[action].as_u64().unwrap());
    assert_eq!(
        (counts, ready.runs(), ready.output("settings"), s.cloud.life_of("db")),
        ([0; 3], 1, settings, (1, 0))
    );
}

#[tokio::test]
async fn a_workspace_in_the_modules_own_partial_backend_is_taken_over_and_guarded() {
    let s = Scenario::new("move-in-pg").await;
    let git = Git::start().await;
    let postgres = Postgres::start().await;
    repository(&s, &git, "backend \"pg\" {}").await;
    let setting = format!("'conn_str={}'", postgres.url());
    let apply = "apply -auto-approve -var-file=envs/prod.tfvars";
    run_engine_by_hand(
        &git,
        "terraform",
        &[&format!("init -backend-config={setting}"), "workspace new prod", apply],
    )
    .await;

    let init = Plugin::new("-n move-in-pg")
        .answering(&format!("init {} --backend-config {setting}", git.path("a/infra")), "")
        .await;
    assert_contains(&init.err, "still need a value: owner, password");
    assert_contains(
        &init.err,
        "kubectl create secret generic infra-prod-backend -n move-in-pg --from-literal=conn_str=VALUE",
    );
    assert!(
        !(init.out.clone() + &init.err).contains("canary") && init.out.contains("requireApproval: Always"),
        "{init:?}"
    );
    s.put("Secret", "infra-prod-backend", json!({"conn_str": postgres.url() + "\n"})).await;
    fill_in_and_apply(&s, &git, &init.out).await;
    let ready = s.ready("infra-prod").await;
    assert_nothing_changed(&s, &ready, "large team prod");
    assert_eq!(ready["status"]["backend"]["type"], "pg");
    assert!(
        !ready.message().contains("overridden") && ready["status"]["engineVersion"].text().starts_with("1.")
    );

    s.create("twin", ready["spec"].clone()).await;
    s.says("twin", "StateConflict", "belongs to Configuration move-in-pg/infra-prod").await;
    s.delete_and_wait("twin").await;
    s.edit("infra-prod", json!({"workspace": "prdo"})).await;
    s.says("infra-prod", "StateMissing", "has no workspace \"prdo\"").await;
    assert_eq!(
        postgres.query("select count(*) from terraform_remote_state.states where name = 'prdo'").await,
        "0"
    );
    s.edit("infra-prod", json!({"workspace": "prod", "varFiles": ["envs/prod.tfvars"]})).await;
    s.says("infra-prod", "SourceFailed", "is it \"infra/envs/prod.tfvars\"?").await;

    let mut fresh = ready["spec"].clone();
    json_patch::merge(
        &mut fresh,
        &json!({"workspace": "test", "varFiles": ["infra/envs/test.tfvars"], "requireApproval": null, "engine": "opentofu"}),
    );
    assert_eq!(s.create_ready("fresh", fresh).await.output("settings"), "small team test");
    s.edit("infra-prod", json!({"requireApproval": null})).await;
    s.api(SECRETS).delete("infra-prod-backend").await;
    for name in ["fresh", "infra-prod"] {
        s.delete_and_wait(name).await;
    }
    assert_eq!(s.cloud.life_of("db"), (2, 2));
    s.finish().await;
}

#[tokio::test]
async fn a_state_in_the_modules_own_bucket_is_taken_over_by_opentofu() {
    let s = Scenario::new("move-in-s3").await;
    let git = Git::start().await;
    let s3 = S3::start().await;
    let block = s3.block("unused");
    repository(
        &s,
        &git,
        &block.lines().filter(|line| !line.contains("unused")).collect::<Vec<_>>().join("\n"),
    )
    .await;
    git.commit(
        "a",
        &[(".opentofu-version", "latest\n"), ("infra/prod.s3.tfbackend", "\u{feff}key = \"prod\"\r\n")],
    )
    .await;
    run_engine_by_hand(
        &git,
        "tofu",
        &["init -backend-config=key=prod", "apply -auto-approve -var-file=envs/prod.tfvars"],
    )
    .await;

    let tf = Plugin::new("-n move-in-s3");
    let directory = git.path("a/infra");
    tf.fails(
        &format!("init {directory}"),
        1,
        "envs/prod.tfvars, envs/test.tfvars. Name those to use with --var-file",
    )
    .await;
    let manifest = tf
        .ok(&format!("init {directory} --var-file envs/prod.tfvars --backend-config prod.s3.tfbackend"))
        .await;
    fill_in_and_apply(&s, &git, &manifest).await;
    let ready = s.ready("infra-prod").await;
    assert_nothing_changed(&s, &ready, "large team default");
    assert_eq!(
        (ready["spec"]["engine"].text(), ready["spec"]["engineVersion"].text()),
        ("opentofu", ">= 1.6")
    );

    // A commit can point the module's backend elsewhere without any edit to the spec.
    let main = std::fs::read_to_string(git.path("a/infra/main.tf")).unwrap();
    git.commit("a", &[("infra/main.tf", &main.replace("backend \"s3\"", "backend \"local\""))]).await;
    s.reconcile("infra-prod").await;
    s.says("infra-prod", "InitFailed", "the module's backend is local").await;
    s.edit("infra-prod", json!({"requireApproval": null})).await;
    s.finish().await;
}

#[tokio::test]
async fn a_local_state_comes_in_by_the_command_that_init_gives() {
    let s = Scenario::new("move-in-local").await;
    let git = Git::start().await;
    repository(&s, &git, "backend \"local\" { path = \"kept.tfstate\" }").await;
    run_engine_by_hand(&git, "terraform", &["init", "apply -auto-approve -var-file=envs/prod.tfvars"]).await;
    let tf = Plugin::new("-n move-in-local");
    let init = tf.answering(&format!("init {} --var-file envs/prod.tfvars", git.path("a/infra")), "").await;
    tf.in_shell(&format!("{} --yes", init.err.lines().last().unwrap()), "").await.assert_succeeded();
    fill_in_and_apply(&s, &git, &init.out).await;
    assert_nothing_changed(&s, &s.ready("infra-prod").await, "large team default");
    s.edit("infra-prod", json!({"requireApproval": null})).await;
    s.finish().await;
}

#[tokio::test]
async fn submodules_and_large_files_are_fetched_when_the_spec_asks() {
    let s = Scenario::new("move-in-lfs").await;
    let git = Git::start().await;
    let gitea = Gitea::start().await;
    let output =
        |name: &str| format!("output \"{name}\" {{ value = file(\"${{path.module}}/large.bin\") }}\n");
    let root = output("own")
        + "module \"inner\" { source = \"./vendor\" }\noutput \"inner\" { value = module.inner.inner }";
    for (name, main) in [("inner", output("inner")), ("outer", root)] {
        git.commit(name, &[(".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text")]).await;
        git.run(name, "lfs install --local").await;
        if name == "outer" {
            git.run(name, &format!("submodule add {} vendor", gitea.push_url("inner"))).await;
            git.run(
                name,
                &format!("config -f .gitmodules submodule.vendor.url git@{}:team/inner.git", servers::NODE),
            )
            .await;
        }
        git.commit(name, &[("main.tf", &main), ("large.bin", name)]).await;
        git.run(name, &format!("remote add origin {}", gitea.push_url(name))).await;
        git.run(name, "-c core.hooksPath=/dev/null push origin main").await;
        git.run(name, "lfs push --all origin").await;
    }
    let mut spec = Plugin::new("").json(&format!("init {}", git.path("outer"))).await["spec"].clone();
    assert_eq!(
        (&spec["git"], spec["remote"].text()),
        (&json!({"submodules": true, "lfs": true}), &*gitea.url("outer"))
    );
    let credentials = s.put("Secret", "gitea", gitea.credentials()).await;
    json_patch::merge(
        &mut spec,
        &json!({"gitCredentialsSecretReference": credentials, "requireApproval": null, "git": {"lfs": false}}),
    );
    s.create("c", spec).await;
    s.says("c", "PlanFailed", "set spec.git.lfs").await;
    s.edit("c", json!({"git": {"lfs": true}})).await;
    assert_eq!(s.shows("c", "own", "outer").await.output("inner"), "inner");
    s.finish().await;
}

#[tokio::test]
async fn init_names_the_files_that_it_cannot_read() {
    let git = Git::start().await;
    let tf = Plugin::new("");
    git.commit("a", &[("main.tf", VARIABLES), ("prod.tfvars.json", r#"{"size": 1,}"#)]).await;
    git.run("a", &format!("remote add origin {}", git.ssh_url("a"))).await;
    let init = format!("init {} --var-file prod.tfvars.json", git.path("a"));
    let state = git.path("a/terraform.tfstate");

    std::fs::write(&state, "").unwrap();
    let notes = tf.answering(&init, "").await.err;
    assert!(notes.contains("prod.tfvars.json seems to have a syntax error"), "{notes}");
    assert!(notes.contains("There is no state"), "{notes}");

    std::fs::write(&state, "<<<<<<< HEAD\n{\"version\": 4, \"lineage\": \"a\", \"serial\": 1}").unwrap();
    tf.fails(&init, 1, "terraform.tfstate is not a valid state").await;
}

#[tokio::test]
async fn init_guesses_at_nothing_and_lint_refuses_two_objects_of_one_name() {
    let git = Git::start().await;
    let tf = Plugin::new("");
    let s3 = "terraform {\nbackend \"s3\" {}\n}\nmodule \"m\" { source = \"./ignored\" }";
    let files = [
        ("db/envs/prod/main.tf", "variable \"size\" { default = 1 }"),
        ("db/envs/prod/terraform.example.tfvars", "size = 2"),
        ("net/envs/prod/main.tf", s3),
        ("net/envs/prod/ignored/main.tf", ""),
        ("db/envs/prod/vars/blue/eu.tfvars", "size = 3"),
        (".gitignore", "ignored"),
        (".tool-versions", "nodejs 22.1.0\nopentofu 1.11.5\n"),
    ];
    git.commit("a", &files).await;
    git.run("a", &format!("remote add origin {}", git.ssh_url("a"))).await;
    let [db, net] =
        ["db", "net"].map(|directory| format!("init {}", git.path(&format!("a/{directory}/envs/prod"))));

    for more in ["", "--workspace prod"] {
        tf.fails(&format!("{db} {more}"), 1, "terraform.example.tfvars, vars/blue/eu.tfvars. Name those")
            .await;
    }
    assert_eq!(tf.json(&format!("{db} --var-file vars/blue/eu.tfvars")).await.name(), "db-envs-prod-blue-eu");
    let db = tf.json(&format!("{db} --no-var-file")).await;
    assert_eq!((db.name(), &db["spec"]["varFiles"]), ("db-envs-prod", &Value::Null));
    assert_eq!(db["spec"]["engine"], "opentofu");
    assert_contains(db["spec"]["engineVersion"].text(), "1.11.5");

    let ran = tf
        .answering(&format!("{net} --backend-config 'endpoints={{s3=\"http://s3.test\"}}' -o json"), "")
        .await;
    assert_contains(&ran.err, "net/envs/prod/ignored, which is not in git");
    let net: Value = serde_json::from_str(&ran.out).unwrap();
    assert_eq!(net.name(), "net-envs-prod");
    assert_contains(&net["spec"]["backend"].to_string(), r#""endpoints":{"s3":"http://s3.test"}"#);

    let twice = tf.answering("lint -", &format!("{db}\n---\n{db}\n")).await;
    assert!(twice.code != 0 && twice.out.contains("db-envs-prod is also at"), "{twice:?}");
}
