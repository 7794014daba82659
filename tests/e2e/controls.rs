//! The fields and annotations that hold runs back, stop them or ask for them.

use crate::support::*;

#[tokio::test]
async fn a_run_that_passes_its_timeout_is_stopped_with_its_state_saved() {
    let s = Scenario::new("timeout").await;
    s.create_ready("c", json!({"hcl": ([ID, &s.cloud.mark("db")].concat())})).await;
    // The engine waits for a provisioner that begins in the very moment of the signal.
    let hcl = s.cloud.slow_module().replace("exec curl", "exec curl --max-time 30");
    s.edit("c", json!({"hcl": hcl, "timeout": "4s"})).await;
    s.says("c", "TimedOut", "stopped after 4s").await;
    s.cloud.release();
    s.edit("c", json!({"timeout": null})).await;
    s.ready("c").await;
    assert_eq!(s.cloud.life_of("db"), (1, 0));
    s.finish().await;
}

#[tokio::test]
async fn a_request_to_replace_serves_one_run_and_a_wrong_address_none() {
    let s = Scenario::new("replace").await;
    let tf = plugin::Plugin::new("-n replace");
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
