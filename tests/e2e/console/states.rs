//! What the console and the plugin say of a Configuration that fails, drifts or is deleted.

use super::open;
use crate::support::plugin::Plugin;
use crate::support::*;

fn attention(configuration: &Value) -> &str {
    configuration["status"]["attention"].text()
}

#[tokio::test]
async fn a_failure_shows_until_a_run_succeeds_and_a_deletion_until_it_is_gone() {
    let s = Scenario::new("console-failing").await;
    let tf = Plugin::new("-n console-failing");
    let (_server, browser, page) = open(&s, &tf).await;
    let module = |ending: &str| {
        s.cloud.mark("db")
            + &format!(
                "resource \"terraform_data\" \"step\" {{\ndepends_on = [terraform_data.db]\n\
                 provisioner \"local-exec\" {{ command = \"echo 'fake: started'; {ending}\" }}\n}}"
            )
    };
    s.create("c", json!({"hcl": module("false"), "requireApproval": "Always"})).await;
    s.create("blocked", json!({"hcl": ECHO, "dependsOn": [{"name": "absent"}]})).await;
    s.approve("c").await;

    // The retry's plan waits for approval.
    let is_retried = |config: &Value| config.reason() == "AwaitingApproval" && attention(config) == "Failed";
    let failed = s.until("c", "failed and planned again", is_retried).await["status"]["failedRun"].clone();
    browser.sees(&["1 Failed", "1 Missing a reference", "Needs a person", "!Everything else"]).await;
    assert_contains(&tf.ok("status --failed").await, " Failed");
    assert_contains(&tf.ok("status --needs-attention").await, "blocked");
    browser.press("/ c").await;
    browser
        .sees(&["A run failed, and the plan of the next is waiting", "local-exec provisioner error"])
        .await;
    browser.inspect("failed").await;
    browser.press("Read the output of run").await;
    let progress =
        ["1 of 2 resources done", "terraform_data.db create done", "terraform_data.step create failed"];
    browser.sees(&[&[&*format!("Run {failed}: apply")][..], &progress].concat()).await;
    assert_eq!(browser.script("return document.querySelectorAll('.steps li').length").await, 2);
    s.edit("c", json!({"suspend": true})).await;
    assert_eq!(attention(&s.after_a_reconcile("c").await), "Failed");

    browser.open(&format!("{page}/c/runs?run=99")).await;
    browser.sees(&["The history has no run 99"]).await;
    browser.open(&format!("{page}/c/plan?run=abc")).await;
    browser.sees(&["is not the number of a run"]).await;
    browser.open(&format!("{page}/blocked")).await;
    browser.press("Run now").await;
    browser.press("Run").await;
    browser.sees(&["!Asked for a run", "No run can start yet"]).await;

    s.edit("c", json!({"hcl": module("true"), "suspend": false})).await;
    s.approve("c").await;
    assert_eq!(attention(&s.ready("c").await), "");

    s.delete("c").await;
    browser.open(&format!("{page}/c/plan")).await;
    s.awaiting_approval("c").await;
    browser.client.refresh().await.unwrap();
    browser
        .sees(&["Deleted", "All of its infrastructure is to be destroyed", "destroys everything", "!Run now"])
        .await;
    assert_contains(&tf.ok("status c").await, "All of its infrastructure is to be destroyed");
    browser.press("Approve the destroy").await;
    browser.sees(&["Destroy all of c?"]).await;
    assert_eq!(s.cloud.life_of("db"), (1, 0));
    browser.press("Destroy it all").await;
    browser.sees(&["It was deleted, and is gone now"]).await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.finish().await;
}

#[tokio::test]
async fn drift_says_what_differs_and_what_to_do_and_a_failed_check_is_not_green() {
    let s = Scenario::new("console-drift").await;
    let (_server, browser, page) = open(&s, &Plugin::new("-n console-drift")).await;
    // The file is in the pod, so each later run finds the file gone.
    let hcl = "resource \"local_file\" \"note\" {\nfilename = \"/tmp/note\"\ncontent = \"a\"\n}";
    s.create("drifted", json!({"hcl": hcl, "checkInterval": "5s"})).await;
    let true_only_at_first = r#"
        resource "terraform_data" "t" {
          input = timestamp()
          lifecycle {
            ignore_changes = [input]
            postcondition {
              condition     = timecmp(self.output, plantimestamp()) >= 0
              error_message = "It is gone."
            }
          }
        }"#;
    s.create("unchecked", json!({"hcl": true_only_at_first, "checkInterval": "5s"})).await;

    s.drift("drifted", "DriftDetected").await;
    s.edit("drifted", json!({"checkInterval": "1h"})).await;
    browser.open(&format!("{page}/drifted")).await;
    browser
        .sees(&["no longer matches", "local_file.note", "Run now makes it match", "!is applied and"])
        .await;
    s.drift("unchecked", "CheckFailed").await;
    s.edit("unchecked", json!({"checkInterval": "1h"})).await;
    browser.open(&format!("{page}/unchecked")).await;
    browser
        .sees(&["The last drift check failed", "postcondition failed", "!The infrastructure matches"])
        .await;
    browser.press("Fleet").await;
    browser.type_in("q", "Drifted note").await;
    browser.sees(&["/ drifted", "!/ unchecked"]).await;
    s.finish().await;
}

#[tokio::test]
async fn a_held_plan_says_who_answered_and_what_comes_next_and_a_cancel_does_what_it_says() {
    let s = Scenario::new("console-held").await;
    let (_server, browser, page) = open(&s, &Plugin::new("-n console-held")).await;
    let freeze = json!({"from": "2020-01-01T00:00:00Z", "to": "2999-01-01T00:00:00Z", "reason": "Audit"});
    s.put_policy("freeze", json!({"freezes": [freeze]})).await;
    s.create("c", json!({"hcl": s.cloud.slow_module(), "requireApproval": "Always"})).await;
    s.awaiting_approval("c").await;
    browser.open(&format!("{page}/c/plan")).await;
    browser.type_in("comment", "After the audit.").await;
    browser.press("Approve").await;
    browser
        .sees(&[
            "waits for its change window",
            "The next opening is at",
            "Approved by admin",
            "After the audit.",
        ])
        .await;

    s.remove_policies().await;
    s.cloud.until_held(1).await;
    browser.open(&format!("{page}/c")).await;
    browser.press("Cancel run").await;
    browser
        .sees(&["interrupted at once", "ends its provisioners", "The state is saved, and nothing is undone"])
        .await;
    browser.press("Stop it").await;
    // The slow provisioner was never released.
    s.reason("c", "Cancelled").await;
    assert_contains(&s.state("c").await["resources"].to_string(), "\"db\"");
    assert_eq!(s.cloud.life_of("db"), (1, 0));
    s.edit("c", json!({"requireApproval": null})).await;
    s.finish().await;
}
