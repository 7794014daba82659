//! Plans that wait for a person.

use crate::support::git::Git;
use crate::support::plugin::Plugin;
use crate::support::*;

#[tokio::test]
async fn a_plan_waits_with_no_pod_and_no_lock_and_an_approval_is_spent_once() {
    let s = Scenario::new("approval").await;
    let secret =
        "variable \"key\" { sensitive = true }\nresource \"terraform_data\" \"key\" { input = var.key }\n";
    let hcl = [ID, secret, &s.cloud.mark("db")].concat();
    s.create("c", json!({"hcl": hcl, "requireApproval": "Always", "variable": {"key": "canary-key"}})).await;

    let first = s.awaiting_approval("c").await;
    assert_contains(first.message(), &format!("approve={}", first.plan()["id"].text()));
    assert_eq!(first.plan()["addresses"].items().len(), 3);
    let plan = s.report("c", "plan").await;
    assert!(
        plan.contains("random_id.id will be created")
            && plan.contains("(sensitive value)")
            && !plan.contains("canary"),
        "{plan}"
    );
    s.api(JOBS)
        .until(first["status"]["runs"][0]["job"].text(), "over", |job| job["status"]["succeeded"] == 1)
        .await;
    assert_eq!(s.made(LEASES).await[0]["spec"]["holderIdentity"], Value::Null);
    s.annotate("c", "approve", "another-plan").await;
    assert_eq!((s.after_a_reconcile("c").await.runs(), s.cloud.life_of("db")), (1, (0, 0)));
    s.approve("c").await;
    assert_eq!((s.ready("c").await.runs(), s.cloud.life_of("db")), (2, (1, 0)));

    // An edit whose plan is empty needs no approval.
    s.edit("c", json!({"hcl": hcl.clone() + "# edited"})).await;
    assert_eq!(s.ready("c").await.runs(), 3);
    assert_contains(&s.report("c", "plan").await, "No changes");

    // Plan the same changes twice. The first plan's approval still exists when the second plan is made.
    s.annotate("c", "replace", "terraform_data.db").await;
    s.reconcile("c").await;
    let replacing = s.approve("c").await;
    s.ready("c").await;
    Plugin::new("-n approval").ok("run c --replace terraform_data.db").await;
    let again = s.awaiting_approval("c").await;
    assert_eq!(again.plan()["addresses"], replacing.plan()["addresses"]);
    assert_eq!(s.cloud.life_of("db"), (2, 1));

    s.delete("c").await;
    assert_eq!(s.says("c", "AwaitingApproval", "The destroy needs approval").await.plan()["destroy"], 3);
    assert_eq!(s.cloud.life_of("db"), (2, 1));
    s.approve("c").await;
    s.gone("c").await;
    assert_eq!(s.cloud.life_of("db"), (2, 2));
    s.finish().await;
}

#[tokio::test]
async fn an_approval_outlasts_a_commit_but_not_a_change_of_the_plan() {
    let s = Scenario::new("approval-git").await;
    let git = Git::start().await;
    let module = |input| format!("resource \"terraform_data\" \"t\" {{ input = {input:?} }}\n");
    git.commit("a", &[("main.tf", &module("reviewed"))]).await;
    let credentials = s.put("Secret", "git", git.https_credentials()).await;
    let mut manifest = s.manifest("c", json!({"engine": "opentofu", "remote": git.https_url("a"), "gitCredentialsSecretReference": credentials, "requireApproval": "Never"}));
    manifest["metadata"]["annotations"] = json!({"terraform.core.oam.dev/require-approval": "Always"});
    cluster::apply(&manifest).await;
    let reviewed = s.awaiting_approval("c").await;

    git.commit("a", &[("main.tf", &module("slipped in"))]).await;
    s.approve("c").await;
    let second = s.awaiting_approval("c").await;
    assert_eq!(
        (&second.plan()["addresses"], s.state("c").await["serial"].as_u64()),
        (&reviewed.plan()["addresses"], Some(0))
    );

    let commit = git.commit("a", &[("manifest.yaml", second.plan()["id"].text())]).await;
    s.approve("c").await;
    assert_eq!(s.ready("c").await["status"]["revision"], commit);
    s.annotate("c", "require-approval", "Never").await;
    s.finish().await;
}

#[tokio::test]
async fn a_plan_that_waits_names_its_commit_and_is_replaced_or_cleared_by_later_ones() {
    let s = Scenario::new("outdated").await;
    let git = Git::start().await;
    let tf = Plugin::new("-n outdated");
    let commit = async |value| git.commit("a", &[("main.tf", &ECHO.replace("unset", value))]).await;
    let applied = commit("applied").await;
    let credentials = s.put("Secret", "git", git.https_credentials()).await;
    s.create_ready("c", json!({"remote": git.https_url("a"), "gitCredentialsSecretReference": credentials}))
        .await;
    s.edit("c", json!({"checkInterval": "5s", "drift": "Correct", "requireApproval": "Always"})).await;
    let awaiting = async |commit: &str| {
        s.until("c", "awaiting", |config| {
            config.reason() == "AwaitingApproval" && config.plan()["revision"] == commit
        })
        .await
    };

    let first = awaiting(&commit("first").await).await;
    let second_commit = commit("second").await;
    assert_ne!(awaiting(&second_commit).await.plan()["id"], first.plan()["id"]);
    let status = tf.ok("status c").await;
    assert_contains(&status, &format!("from commit {second_commit}"));
    assert_contains(&status, &format!("{applied} was last applied"));
    commit("applied").await;
    assert_eq!(s.ready("c").await.output("v"), "applied");
    assert_contains(&s.event("Normal", "PlanWithdrawn").await, "out of date");

    // A check that finds the same plan keeps the waiting plan, which can still be approved.
    let third = awaiting(&commit("third").await).await;
    let confirmed = s.until("c", "confirmed", |config| config.plan()["run"] != third.plan()["run"]).await;
    assert_eq!((confirmed.reason(), &confirmed.plan()["id"]), ("AwaitingApproval", &third.plan()["id"]));
    assert_contains(&tf.ok("approve c --yes").await, third.plan()["revision"].text());
    s.shows("c", "v", "third").await;
    s.edit("c", json!({"requireApproval": null})).await;
    s.finish().await;
}

#[tokio::test]
async fn nothing_of_a_plan_that_was_never_approved_stays() {
    let s = Scenario::new("unapproved").await;
    let tf = Plugin::new("-n unapproved");
    let id = s.create_ready("c", json!({"hcl": ID})).await.output("id").to_owned();
    let original = s.api(CONFIGURATIONS).get("c").await["spec"]["hcl"].clone();
    // This image also has a later version of the provider.
    let runner = json!({"image": cluster::setting("TEST_IMAGE") + "-next"});
    s.edit("c", json!({"hcl": ([ID, ECHO].concat()), "requireApproval": "Always", "runner": runner})).await;
    s.awaiting_approval("c").await;
    tf.fails("run c --replace random_id.id --upgrade-providers --wait", 3, "needs approval").await;
    let upgraded = s.report("c", "log").await;

    s.edit("c", json!({"hcl": original})).await;
    assert_eq!(s.ready("c").await.output("id"), id);
    assert_contains(&s.event("Warning", "OptionIgnored").await, "options are dropped");
    let version = |log: &str| {
        log.split("hashicorp/random v").nth(1).unwrap().split([' ', '\n']).next().unwrap().to_owned()
    };
    assert_ne!(version(&s.report("c", "log").await), version(&upgraded));
    s.edit("c", json!({"requireApproval": null})).await;
    s.finish().await;
}
