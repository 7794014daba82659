//! The limits on how many runs go at once.

use crate::support::*;

#[tokio::test]
async fn namespaces_take_turns_within_limits_that_hold_across_a_restart() {
    let a = Scenario::alone_with("queue-a", "--set queue.maxRuns=3,queue.maxRunsPerNamespace=2").await;
    let b = a.beside("queue-b").await;
    let c = a.beside("queue-c").await;
    // A run that has ended needs no slot, even if the outputs cannot be published.
    a.create(
        "unpublished",
        json!({"hcl": ECHO, "writeConnectionSecretToRef": {"namespace": "absent", "name": "out"}}),
    )
    .await;
    a.reason("unpublished", "ReferenceNotFound").await;
    let start = async |s: &Scenario, name: &str, reason: &str| {
        s.create(name, json!({"hcl": s.cloud.slow(""), "deleteResource": false})).await;
        s.says(name, reason, if reason == "Queued" { "Waiting for its turn" } else { "" }).await;
    };
    for (s, name, reason) in [
        (&a, "first", "Applying"),
        (&a, "second", "Applying"),
        (&a, "third", "Queued"),
        (&b, "first", "Applying"),
        (&b, "second", "Queued"),
        (&c, "first", "Queued"),
    ] {
        start(s, name, reason).await;
    }
    a.cloud.until_held(2).await;
    b.cloud.until_held(1).await;

    kubectl(&format!("delete pod -n {HOME} -l app=terraform-controller")).await;
    for (s, name) in [(&b, "second"), (&c, "first"), (&a, "third")] {
        assert_eq!(s.after_a_reconcile(name).await.reason(), "Queued");
    }
    start(&b, "third", "Queued").await;

    // One slot is free from now on. Namespace `c` gets the slot before namespace `b` has had it twice more.
    b.cloud.release();
    c.cloud.until_held(1).await;
    assert_eq!(
        (b.after_a_reconcile("third").await.reason(), a.after_a_reconcile("third").await.reason()),
        ("Queued", "Queued")
    );
    c.cloud.release();
    b.ready("third").await;
    a.cloud.release();
    for name in ["first", "second", "third"] {
        a.ready(name).await;
    }
    assert_eq!((a.witness.most_runs_at_once(), b.witness.most_runs_at_once()), (2, 1));
    c.finish_keeping(1).await;
    b.finish_keeping(3).await;
    a.finish_keeping(3).await;
}
