//! A repository that a team has applied by hand, and Configurations that exist already.

use super::*;
use crate::support::cluster::{self, run};
use crate::support::plugin::Plugin;
use crate::support::tenant::Tenant;

#[tokio::test]
async fn one_manifest_and_one_command_move_a_repository_in_with_no_change() {
    let sized = "variable \"size\" {}\nresource \"terraform_data\" \"a\" { input = var.size }\n";
    let files = [
        (".gitignore", "*.tfstate*\n.terraform\n".into()),
        ("dns/main.tf", module("dns")),
        ("app/main.tf", sized.into()),
        ("app/envs/dev.tfvars", "size = 1".into()),
        ("app/envs/prod.tfvars", "size = 2".into()),
    ];
    let forge = Forge::start(&borrowed(&files)).await;
    let checkout = forge.git.path(REPOSITORY);
    run(&format!("terraform -chdir={checkout}/dns apply -auto-approve")).await;
    for environment in ["dev", "prod"] {
        run(&format!("terraform -chdir={checkout}/app workspace new {environment}")).await;
        run(&format!(
            "terraform -chdir={checkout}/app apply -auto-approve -var-file envs/{environment}.tfvars"
        ))
        .await;
    }
    let s = forge.scenario("set-moving-in", json!({})).await;
    let tf = Plugin::new("-n set-moving-in");

    let written = tf
        .answering(&format!("init {checkout} --name {SET} --inline-credentials --git-credentials git"), "")
        .await;
    assert_contains(&written.err, "kubectl tf state push -f MANIFEST");
    std::fs::write(tf.file("set.yaml"), &written.out).unwrap();
    tf.ok("lint set.yaml").await;
    let push = format!("state push -f set.yaml -C {checkout} --yes");
    assert_eq!(tf.ok(&push).await.matches("Stored the state").count(), 3);
    assert_eq!(tf.ok(&push).await.matches("has that state already").count(), 3);
    let mut manifest: Value = serde_saphyr::from_str(&written.out).unwrap();
    manifest["spec"]["stages"][2]["requirePromotion"] = json!(true);
    cluster::apply(&manifest).await;

    // The set must not take a member that has never run for one with nothing to lose.
    set_says(&s, "AwaitingPromotion", "Stage prod").await;
    let has_state = |member: &Value| member["status"]["member"]["hasState"] == true;
    assert_eq!(s.until("platform.app--prod", "a state", has_state).await.runs(), 0);
    tf.ok("promote platform --yes").await;

    // Every plan with a change would wait for approval.
    let set = set_says(&s, "Applied", "").await;
    let stages =
        Vec::from_iter(set["status"]["stages"].as_array().unwrap().iter().map(|stage| stage["name"].text()));
    assert_eq!(stages, ["shared", "dev", "prod"]);
    let before = run_counts(&s).await;
    assert_eq!(
        before,
        ["platform.app--dev", "platform.app--prod", "platform.dns"].map(|name| (name.into(), 1))
    );

    // Only all that makes a member can be removed, or it would skip the stages and still count for them.
    let editor = Tenant::new(&s, "edit").await;
    let mut member = s.api(CONFIGURATIONS).get("platform.dns").await;
    member["spec"]["git"]["rollout"] = Value::Null;
    assert_contains(&editor.try_out(&member).await.unwrap_err(), "only a ConfigurationSet may write");

    // A restored set finds its members as they were.
    tf.ok("backup backup.json").await;
    s.api(SETS).delete(SET).await;
    s.api(SETS).until_gone(SET).await;
    tf.ok("restore backup.json --yes").await;
    set_says(&s, "Applied", "").await;
    assert_eq!(run_counts(&s).await, before);
    finish(s).await;
}

#[tokio::test]
async fn a_configuration_is_adopted_with_no_run_and_a_reader_follows_the_state_that_it_reads() {
    let database = crate::support::postgres::Postgres::start().await;
    let backend =
        |schema: &str| format!("terraform {{\n  backend \"pg\" {{ schema_name = \"{schema}\" }}\n}}\n");
    let reader = "data \"terraform_remote_state\" \"network\" {\n  backend = \"pg\"\n  config = { schema_name = \"network\" }\n}\n\
                  output \"value\" { value = data.terraform_remote_state.network.outputs.value }\n";
    let files =
        [("network/main.tf", backend("network") + &module("one")), ("app/main.tf", backend("app") + reader)];
    let forge = Forge::start(&borrowed(&files)).await;
    let s = forge.scenario("set-adoption", json!({})).await;
    let shared = json!({"backend": {"fromModule": true}, "JobEnv": {"PG_CONN_STR": database.url()}});
    let mut existing = json!({"remote": forge.gitea.url(REPOSITORY), "path": "./network/", "gitCredentialsSecretReference": {"name": "git"}});
    json_patch::merge(&mut existing, &shared);
    s.create_ready("old", existing).await;
    forge.push("main", &[("README.md", "")]).await;

    create_set(&s, &forge, json!({"template": {"spec": shared}})).await;
    set_says(&s, "MemberBlocked", "old: It runs network already. Set spec.adoptExisting").await;
    s.api(SETS).patch(SET, json!({"spec": {"adoptExisting": true}})).await;
    set_says(&s, "Applied", "").await;
    assert_eq!(run_counts(&s).await, [("old".into(), 1), ("platform.app".into(), 1)]);
    assert_eq!(
        s.shows("platform.app", "value", "one").await["spec"]["dependsOn"],
        json!([{"name": "old", "watchOutputs": true}])
    );

    forge.push("main", &[("network/main.tf", &(backend("network") + &module("two")))]).await;
    s.shows("platform.app", "value", "two").await;
    assert_contains(&Plugin::new("-n set-adoption").ok("runs platform.app").await, "outputs of old");
    set_says(&s, "Applied", "").await;
    let series = "configuration_sets{reason=\"Applied\"}";
    assert_eq!(cluster::metric("terraform-controller-metrics", series).await, 1);
    finish(s).await;
}
