//! The fields and annotations that hold runs back, stop them or ask for them.

use crate::support::*;

#[tokio::test]
async fn suspend_holds_back_applies_and_checks_but_no_deletion() {
    let s = Scenario::new("suspend").await;
    s.create_ready("c", json!({"hcl": ECHO.to_owned() + &s.cloud.mark("db")})).await;
    s.edit("c", json!({"suspend": true, "checkInterval": "5s"})).await;
    s.says("c", "Applied", "spec.suspend").await;
    s.edit("c", json!({"variable": {"v": "new"}})).await;
    s.reason("c", "Suspended").await;
    assert_eq!(s.after_a_pass("c").await.runs(), 1);

    s.edit("c", json!({"suspend": false, "checkInterval": null})).await;
    assert_eq!(s.shows("c", "v", "new").await.runs(), 2);
    s.edit("c", json!({"suspend": true})).await;
    s.delete_and_wait("c").await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.finish().await;
}

#[tokio::test]
async fn a_run_that_passes_its_timeout_is_stopped_with_its_state_saved() {
    let s = Scenario::new("timeout").await;
    s.create_ready("c", json!({"hcl": ([ID, &s.cloud.mark("db")].concat())})).await;
    s.edit("c", json!({"hcl": s.cloud.slow_module(), "timeout": "4s"})).await;
    s.says("c", "TimedOut", "stopped after 4s").await;
    s.cloud.release();
    s.edit("c", json!({"timeout": null})).await;
    s.ready("c").await;
    assert_eq!(s.cloud.life_of("db"), (1, 0));
    s.finish().await;
}

#[tokio::test]
async fn each_new_value_of_the_reconcile_annotation_gives_one_run() {
    let s = Scenario::new("reconcile").await;
    let id = s.create_ready("c", json!({"hcl": ([ID, ECHO].concat())})).await.output("id").to_owned();
    s.reconcile("c").await;
    let again = s.ready("c").await;
    assert_eq!((again.runs(), again.output("id")), (2, id.as_str()));

    s.annotate("c", "replace", "random_id.id").await;
    assert_eq!(s.after_a_pass("c").await.runs(), 2);
    s.reconcile("c").await;
    let replaced = s.ready("c").await.output("id").to_owned();
    assert_ne!(replaced, id);
    s.edit("c", json!({"variable": {"v": "new"}})).await;
    assert_eq!(s.ready("c").await.output("id"), replaced);

    s.annotate("c", "check-interval", "hourly").await;
    s.says("c", "InvalidSpec", "check-interval is \"hourly\"").await;
    s.annotate("c", "check-interval", "").await;
    assert_eq!(s.ready("c").await.runs(), 4);
    s.finish().await;
}

#[tokio::test]
async fn a_request_to_replace_serves_one_run_and_a_wrong_address_none() {
    let (s, tf) = (Scenario::new("replace").await, plugin::Plugin::new("-n replace"));
    s.create_ready("c", json!({"hcl": s.cloud.mark("db")})).await;
    for times in [2, 3] {
        tf.ok("run c --replace terraform_data.db --wait").await;
        assert_eq!(s.cloud.life_of("db"), (times, times - 1));
    }
    s.reconcile("c").await;
    assert_eq!((s.ready("c").await.runs(), s.cloud.life_of("db")), (4, (3, 2)));
    assert_contains(&s.event("Normal", "OptionIgnored").await, "has served its run");

    tf.fails("run c --replace terraform_data.db.typo.x --wait", 1, "terraform_data.db.typo.x").await;
    assert_eq!((s.ready("c").await.runs(), s.cloud.life_of("db")), (6, (3, 2)));
    s.finish().await;
}
