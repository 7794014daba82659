//! Cancelling, targeting, and editing the state through runs.

use crate::support::plugin::{Plugin, as_tenant, squeezed};
use crate::support::s3::S3;
use crate::support::*;

#[tokio::test]
async fn a_cancelled_run_saves_its_state_and_a_targeted_one_claims_no_more_than_it_did() {
    let s = Scenario::new("cancel").await;
    let tf = as_tenant(&s, "edit").await;
    let later = s.cloud.mark("later").replacen('{', "{\ndepends_on = [terraform_data.slow]", 1);
    s.create("c", json!({"hcl": s.cloud.slow_module() + &later})).await;
    s.cloud.until_held(1).await;
    s.reason("c", "Applying").await;
    assert_contains(&tf.ok("cancel c --wait").await, "Run 1 has stopped.");
    let cancelled = s.says("c", "Cancelled", "Run 1 was cancelled").await;
    assert_eq!(
        (&cancelled.condition("Stalled")["status"], &cancelled["status"]["runs"][0]["result"]),
        (&json!("True"), &json!("Cancelled"))
    );
    assert_contains(&s.state("c").await.to_string(), "random_id");
    assert_eq!(s.after_a_reconcile("c").await.runs(), 1);
    tf.fails("cancel c", 1, "no run is under way").await;

    s.cloud.release();
    assert_contains(
        &tf.ok("run c --target terraform_data.slow --wait").await,
        "Run 2 applied only terraform_data.slow.",
    );
    let partial = s.after_a_reconcile("c").await;
    assert_eq!((partial.reason(), partial.runs(), s.cloud.life_of("later")), ("PartiallyApplied", 2, (0, 0)));
    tf.ok("run c --wait").await;
    assert_eq!((s.cloud.life_of("db"), s.cloud.life_of("later")), ((1, 0), (1, 0)));
    assert_contains(&squeezed(&tf.ok("runs c").await), "2 apply (targeted) Succeeded");
    s.finish().await;
}

async fn edit_the_state(s: &Scenario, more: Value) -> Plugin {
    let tf = as_tenant(s, "edit").await;
    let admin = Plugin::new(&format!("-n {}", s.namespace));
    let mut spec = more;
    spec["hcl"] = json!(
        r#"resource "random_password" "p" { length = 12 }
        output "digest" { value = nonsensitive(sha1(random_password.p.result)) }"#
    );
    let first = s.create_ready("c", spec).await;

    tf.fails("state rm c random_password.p", 1, "pass --yes").await;
    assert_contains(
        &tf.ok("state mv c random_password.p random_password.old").await,
        "Run 2 (state-mv) has succeeded.",
    );
    tf.ok("import c random_password.p 'my own words'").await;
    let readable_by_others =
        [s.api(CONFIGURATIONS).get("c").await.to_string(), tf.ok("plan c").await, tf.ok("logs c").await];
    assert!(readable_by_others.iter().all(|text| !text.contains("my own words")), "{readable_by_others:?}");
    let shown = tf.ok("state show c random_password.p").await;
    assert!(shown.contains("(sensitive value)") && !shown.contains("my own words"), "{shown}");
    tf.ok("state rm c random_password.old --yes").await;
    tf.fails("state rm c random_password.old --yes", 1, "has no resource instance random_password.old").await;

    let after = s.after_a_reconcile("c").await;
    assert_eq!((after.reason(), after.runs()), ("Applied", 6));
    assert_ne!(after.output("digest"), first.output("digest"));
    let runs = tf.json("runs c").await;
    let operations: Vec<_> = runs["items"].items().iter().map(|run| run["operation"].text()).collect();
    assert_eq!(operations, ["StateRemove", "StateRemove", "Show", "Import", "StateMove", "Apply"]);

    let copies = admin.json("state history c").await;
    let before_removal = copies["items"].items().iter().find(|copy| copy["resources"] == 2).unwrap();
    assert_contains(&admin.ok(&format!("state pull c --copy {}", before_removal["copy"])).await, r#""old""#);
    tf
}

#[tokio::test]
async fn a_state_in_secrets_is_edited_under_its_lock_with_a_copy_kept() {
    let s = Scenario::new("surgery").await;
    let tf = edit_the_state(&s, json!({})).await;
    let locks =
        s.audit.by_runners("lock-tfstate-default-surgery-c-").into_iter().filter(cluster::is_write).count();
    assert_eq!(locks, 2 * 5, "each run but `show` takes and releases it");

    tf.ok("run c --refresh-only --wait").await;
    s.edit("c", json!({"requireApproval": "Destructive"})).await;
    tf.fails("state rm c random_password.p --yes", 3, "kubectl tf approve c").await;
    let approver = as_tenant(&s, "admin").await;
    assert_contains(&approver.ok("approve c --yes --wait").await, "Would remove random_password.p");
    assert_eq!(s.state("c").await["resources"], json!([]));
    s.finish().await;
}

#[tokio::test]
async fn so_is_one_in_a_bucket() {
    let s = Scenario::new("surgery-s3").await;
    let s3 = S3::start().await;
    edit_the_state(&s, json!({"engine": "opentofu", "backend": {"inline": s3.block("c")}})).await;
    assert_eq!(s3.object("c").await["resources"].items().len(), 1);
    s.finish().await;
}

#[tokio::test]
async fn the_history_names_who_asked_and_only_a_restore_may_name_another() {
    let s = Scenario::new("who-asked").await;
    let tenant = tenant::Tenant::new(&s, "edit").await;
    let mut manifest = s.manifest("c", json!({"hcl": ID}));
    manifest["metadata"]["annotations"] = json!({"terraform.core.oam.dev/author": "someone"});
    assert_contains(&tenant.try_out(&manifest).await.unwrap_err(), "their own name");
    // Apply the manifest as a backup tool would, with all rights.
    cluster::apply(&manifest).await;
    s.ready("c").await;

    let tf = plugin::Plugin::new(&format!("-n who-asked --as {}", tenant.user));
    tf.ok("run c --replace random_id.id --wait").await;
    assert_contains(&tf.ok("runs c").await, "requested by who-asked-edit");
    for (key, value) in [("reconcile", "again"), ("requested-by", "someone again")] {
        manifest["metadata"]["annotations"][format!("terraform.core.oam.dev/{key}")] = json!(value);
    }
    assert_contains(&tenant.try_out(&manifest).await.unwrap_err(), "must have your own name");
    tf.fails("run c --target random_id.typo --wait", 1, "the address random_id.typo").await;
    s.finish().await;
}
