//! Whatever goes wrong is shown, and retried.

use jiff::Timestamp;

use crate::support::*;

const FAIL: &str = r#"resource "terraform_data" "fail" {
  provisioner "local-exec" { command = "echo the reason; exit 1" }
}"#;

#[tokio::test]
async fn retries_slow_down_and_a_change_retries_at_once() {
    let s = Scenario::new("retries").await;
    s.create("c", json!({"hcl": FAIL})).await;
    let stalled = s
        .until("c", "failed four times", |config| config.reason() == "ApplyFailed" && config.runs() >= 4)
        .await;
    assert_eq!(
        [&stalled.condition("Stalled")["status"], &stalled["status"]["apply"]["state"]],
        ["True", "ApplyFailed"]
    );
    let diagnostic = "local-exec provisioner error (main.tf:2, terraform_data.fail)";
    assert_contains(stalled.message(), diagnostic);
    assert_contains(&s.event("Warning", "ApplyFailed").await, diagnostic);
    let time = |run: &Value, field: &str| run[field].text().parse::<Timestamp>().unwrap().as_second();
    let runs: Vec<_> = stalled["status"]["runs"].items().iter().rev().collect();
    for (pair, least) in runs.windows(2).zip([2, 4, 8]) {
        assert!(time(pair[1], "startedAt") - time(pair[0], "finishedAt") >= least, "{runs:?}");
    }
    let failures = s.witness.history().into_iter().filter(|version| version.reason() == "ApplyFailed");
    assert!(
        failures
            .into_iter()
            .all(|version| (version.condition("Stalled")["status"] == "True") == (version.runs() >= 3))
    );

    assert_contains(&s.report("c", "log").await, "the reason");

    // No status for the new generation waits out the old delay.
    s.edit("c", json!({"hcl": ID})).await;
    s.ready("c").await;
    assert!(
        !s.witness
            .history()
            .iter()
            .any(|version| version["status"]["observedGeneration"] == 2 && version.reason() == "ApplyFailed")
    );
    s.finish().await;
}

#[tokio::test]
async fn a_pod_that_cannot_start_says_why_and_is_replaced_when_that_is_mended() {
    let s = Scenario::new("not-starting").await;
    s.create("c", json!({"hcl": ID, "runner": {"nodeSelector": {"disk": "none"}}})).await;
    assert_contains(s.reason("c", "PodNotStarting").await.message(), "Unschedulable");

    s.edit("c", json!({"runner": {"nodeSelector": null, "image": "localhost/no-such-image:1"}})).await;
    assert_contains(s.reason("c", "PodNotStarting").await.message(), "no-such-image");

    s.edit("c", json!({"runner": {"image": null, "serviceAccountName": "absent"}})).await;
    assert_contains(s.reason("c", "JobRejected").await.message(), r#"serviceaccount "absent" not found"#);

    s.edit(
        "c",
        json!({"runner": {"serviceAccountName": null, "image": cluster::setting("TEST_IMAGE") + "-next"}}),
    )
    .await;
    let ready = s.ready("c").await;
    let results: Vec<_> = ready["status"]["runs"].items().iter().map(|run| run["result"].text()).collect();
    assert_eq!(results, ["Succeeded", "Withdrawn", "Withdrawn", "Withdrawn"]);
    s.finish().await;
}

#[tokio::test]
async fn running_out_of_memory_is_shown_and_recovered_from() {
    let s = Scenario::new("memory").await;
    // Doubles a string until the engine runs out of memory.
    let locals: String =
        (0..28).map(|n| format!("t{} = \"${{local.t{n}}}${{local.t{n}}}\"\n", n + 1)).collect();
    let hcl = format!("locals {{\nt0 = \"text\"\n{locals}}}\noutput o {{ value = length(local.t28) }}");
    s.create("c", json!({"hcl": hcl, "runner": {"resources": {"limits": {"memory": "200Mi"}, "requests": {"memory": "16Mi"}}}})).await;
    let killed = s.reason("c", "Interrupted").await;
    assert!(
        ["out of memory", "OOMKilled"].iter().any(|words| killed.message().contains(words)),
        "{}",
        killed.message()
    );
    s.edit("c", json!({"hcl": ID})).await;
    s.ready("c").await;
    s.finish().await;
}
