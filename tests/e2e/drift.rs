//! Checks for drift and for new commits.

use crate::support::git::Git;
use crate::support::postgres::Postgres;
use crate::support::*;

#[tokio::test]
async fn drift_in_postgres_is_named_and_is_corrected_only_if_asked_and_approved() {
    let s = Scenario::new("drift").await;
    let postgres = Postgres::start().await;
    let resources = r#"
        resource "postgresql_role" "app" {
          name             = "app"
          connection_limit = 5
        }
        resource "postgresql_database" "shop" { name = "shop" }"#;
    s.create_ready("c", json!({"hcl": postgres.provider() + resources, "checkInterval": "5s"})).await;
    let checked = s
        .until("c", "checked", |config| {
            config["status"]["runs"][0]["operation"] == "Check"
                && config["status"]["runs"][0]["result"] == "Succeeded"
        })
        .await;
    assert_eq!(checked.condition("Drifted")["status"], "False");

    postgres.query("alter role app connection limit 99").await;
    postgres.query("drop database shop").await;
    let names_both = |config: &Value| {
        ["postgresql_role.app", "postgresql_database.shop"]
            .iter()
            .all(|name| config.condition("Drifted")["message"].text().contains(name))
    };
    let drifted = s.until("c", "drifted", names_both).await;
    assert_eq!(
        [&drifted.condition("Drifted")["status"], &drifted.condition("Drifted")["reason"]],
        ["True", "DriftDetected"]
    );
    assert_contains(&s.event("Warning", "DriftDetected").await, "postgresql_role.app");
    assert_contains(&s.report("c", "plan").await, "99 -> 5");
    let limit = async || postgres.query("select rolconnlimit from pg_roles where rolname = 'app'").await;
    assert_eq!(limit().await, "99");
    assert!(s.witness.since_ready("c").iter().all(|version| version.reason() == "Applied"));

    s.edit("c", json!({"drift": "Correct", "requireApproval": "Always"})).await;
    s.awaiting_approval("c").await;
    s.edit("c", json!({"drift": "Report"})).await;
    s.ready("c").await;
    assert_eq!(limit().await, "99");
    s.edit("c", json!({"drift": "Correct"})).await;
    s.approve("c").await;
    s.drift("c", "NoDrift").await;
    assert_eq!(limit().await, "5");

    s.edit("c", json!({"requireApproval": null})).await;
    postgres.query("alter role app connection limit 7").await;
    until_true("the drift to be corrected", async || limit().await == "5").await;
    s.edit("c", json!({"checkInterval": null})).await;
    assert_eq!(s.ready("c").await.condition("Drifted"), &Value::Null);
    s.finish().await;
    assert_eq!(limit().await, "");
}

#[tokio::test]
async fn a_new_commit_is_reported_and_a_failing_check_leaves_ready_alone() {
    let s = Scenario::new("new-commit").await;
    let git = Git::start().await;
    let first = git.commit("a", &[("main.tf", ECHO)]).await;
    let credentials = s.put("Secret", "git", git.https_credentials()).await;
    s.create_ready("c", json!({"remote": git.https_url("a"), "gitCredentialsSecretReference": credentials}))
        .await;
    s.annotate("c", "check-interval", "5s").await;

    git.commit("a", &[("main.tf", "broken {")]).await;
    assert_eq!(s.drift("c", "CheckFailed").await.condition("Drifted")["status"], "Unknown");
    let second = git.commit("a", &[("main.tf", &ECHO.replace("unset", "new"))]).await;
    let noticed = s.drift("c", "NewCommit").await;
    assert_contains(noticed.condition("Drifted")["message"].text(), &second);
    assert_eq!((noticed.output("v"), noticed["status"]["revision"].text()), ("unset", &*first));
    assert!(s.witness.since_ready("c").iter().all(|version| version.reason() == "Applied"));

    s.edit("c", json!({"drift": "Correct"})).await;
    assert_eq!(s.shows("c", "v", "new").await["status"]["revision"], second);
    s.finish().await;
}

#[tokio::test]
async fn an_edit_does_not_wait_for_a_check() {
    let s = Scenario::new("slow-check").await;
    let git = Git::start().await;
    git.commit("a", &[("main.tf", ECHO), ("other/main.tf", &ECHO.replace("unset", "other"))]).await;
    let credentials = s.put("Secret", "git", git.https_credentials()).await;
    s.create_ready("c", json!({"remote": git.https_url("a"), "gitCredentialsSecretReference": credentials}))
        .await;

    git.commit("a", &[("slow.tf", &format!("module \"m\" {{ source = \"{}/gate/slow\" }}", s.cloud.url))])
        .await;
    s.edit("c", json!({"checkInterval": "5s"})).await;
    s.cloud.until_held(1).await;
    s.edit("c", json!({"path": "other"})).await;
    s.shows("c", "v", "other").await;
    s.finish().await;
}
