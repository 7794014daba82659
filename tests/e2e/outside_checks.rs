//! Containers that judge a plan.

use crate::support::cluster::setting;
use crate::support::plugin::Plugin;
use crate::support::policy::example;
use crate::support::*;

const PASSWORD: &str = r#"
    variable "length" {}
    variable "planted" { sensitive = true }
    resource "random_password" "p" { length = var.length }
    resource "terraform_data" "copy" { input = [var.planted, "https://x/canary-in-credentials"] }
    output "v" { value = "${var.length}" }
"#;

fn shell(name: &str, effect: &str, script: &str) -> Value {
    json!({"name": name, "effect": effect, "image": setting("TEST_IMAGE"), "command": ["sh", "-c", script]})
}

#[tokio::test]
async fn conftest_denies_a_plan_and_a_check_gets_no_token_no_credential_and_no_sensitive_value() {
    let s = Scenario::new("conftest").await;
    let tf = Plugin::new("-n conftest");
    cluster::apply(&example("conftest", "ConfigMap")).await;
    let mut conftest = example("conftest", "ConfigurationPolicy")["spec"]["checks"][0].clone();
    conftest["image"] = json!(setting("TEST_IMAGE") + "-conftest");
    let spy = "test ! -e /var/run/secrets && grep -q random_password /plan/plan.json && ! { env; cat /plan/*; } | grep canar[y]";
    s.put_policy("a", json!({"checks": [conftest, shell("spy", "Deny", spy)]})).await;

    s.create("c", json!({"hcl": PASSWORD, "variable": {"length": 8, "planted": "canary-sensitive"}})).await;
    let denied =
        s.says("c", "PolicyDenied", "conftest-a/conftest: The check has failed, with exit code 1.").await;
    assert_eq!(denied.plan()["policyResults"].items().len(), 1, "{}", tf.ok("plan c").await);
    let plan = tf.ok("plan c").await;
    assert!(
        plan.contains("    | FAIL - /plan/plan.json - main - random_password.p is shorter than 16"),
        "{plan}"
    );

    s.edit("c", json!({"variable": {"length": 20}})).await;
    assert_eq!(s.shows("c", "v", "20").await.runs(), 2);
    let is_clean = async || !s.leftovers().await.iter().any(|name| name.contains("tf-check"));
    until_true("the checks' objects to be removed", is_clean).await;
    s.finish().await;
}

#[tokio::test]
async fn a_cost_reaches_a_rule_and_a_check_that_hangs_or_cannot_start_has_its_effect() {
    let s = Scenario::new("costs").await;
    let tf = Plugin::new("-n costs");
    let mut budget = example("cost", "ConfigurationPolicy")["spec"].clone();
    budget["checks"][0]["image"] = json!(setting("TEST_IMAGE"));
    budget["checks"][0]["env"][0]["value"] = json!(r#"{"random_password": 120.5}"#);
    s.put_policy("budget", budget).await;
    s.create("c", json!({"hcl": PASSWORD, "variable": {"length": 8, "planted": "canary-sensitive"}})).await;
    let waiting =
        s.says("c", "AwaitingApproval", "costs-budget/over-budget: It adds more than 100 a month.").await;
    assert_eq!(waiting.plan()["monthlyCostChange"], "+120.50");
    assert_contains(&tf.ok("plan c").await, "Monthly cost change: +120.50");

    let mut checks = [
        shell("hangs", "Warn", "exec sleep 3600"),
        shell("absent", "Deny", "true"),
        shell("refused", "Warn", "true"),
    ];
    checks[2]["resources"] = json!({"requests": {"cpu": 2}, "limits": {"cpu": 1}});
    checks[1]["image"] = json!("localhost/absent");
    checks.iter_mut().for_each(|check| check["timeout"] = json!("15s"));
    s.put_policy("budget", json!({"checks": checks})).await;
    let denied =
        s.says("c", "PolicyDenied", "costs-budget/absent: The check has not started within 15s").await;
    let warning = &denied.plan()["policyResults"][1];
    assert_eq!([&warning["rule"], &warning["effect"]], ["hangs", "Warn"]);
    assert_contains(warning["message"].text(), "15s");
    assert_contains(denied.plan()["policyResults"][2]["message"].text(), "The check's Job is refused");

    kubectl("create clusterrole costs --verb=create,get --resource=configurationpolicies").await;
    kubectl("create clusterrolebinding costs --clusterrole costs --user costs").await;
    let spec = json!({"namespaceSelector": {"matchLabels": {"none": "none"}}, "checks": checks});
    let policy = json!({"apiVersion": "terraform.core.oam.dev/v1beta2", "kind": "ConfigurationPolicy", "metadata": {"name": "costs-b"}, "spec": spec});
    let author = tenant::Tenant { user: "costs".into() };
    let is_refused =
        async || author.try_out(&policy).await.is_err_and(|error| error.contains("the right to create pods"));
    until_true("a check to need the right to create pods", is_refused).await;
    s.finish().await;
}
