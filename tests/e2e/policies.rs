//! A ConfigurationPolicy's rules, approvers and windows.

use jiff::{SignedDuration, Timestamp};

use crate::support::api::APPROVALS;
use crate::support::plugin::{Plugin, as_tenant, squeezed};
use crate::support::tenant::Tenant;
use crate::support::*;

const APPROVE: &str = "terraform-controller-approve";
const SIZED: &str = r#"
    variable "size" {
      type    = number
      default = 1
    }
    variable "generation" { default = 1 }
    resource "terraform_data" "db" {
      input            = { size = var.size, password = sensitive("canary-password") }
      triggers_replace = var.generation
    }
    output "v" { value = "${var.size}" }
"#;

fn needs_approval() -> Value {
    json!([{"name": "all", "effect": "RequireApproval"}])
}

#[tokio::test]
async fn the_strictest_rule_decides_and_a_denied_plan_waits_for_a_change() {
    let s = Scenario::new("rules").await;
    let tf = Plugin::new("-n rules");
    let keep = json!({"name": "keep", "match": {"types": ["terraform_*"], "actions": ["delete"]}, "effect": "Deny", "message": "Databases stay"});
    let size = |name: &str, when: &str, effect: &str| json!({"name": name, "when": when, "effect": effect});
    let rules = json!([
        keep,
        size("large", "after.input.size > 4", "RequireApproval"),
        size("small", "after.input.size == 1", "Warn")
    ]);
    assert_eq!(s.put_policy("a", json!({"rules": rules})).await.reason(), "Enforced");
    s.put_policy("trial", json!({"enforcement": "Audit", "rules": [{"name": "nothing", "effect": "Deny"}]}))
        .await;

    let applied = s.create_ready("c", json!({"hcl": SIZED})).await;
    assert_contains(applied.message(), "Warning from rules-a/small (terraform_data.db)");
    assert_contains(&s.event("Warning", "PolicyWarning").await, "Audited by rules-trial/nothing");
    assert_contains(&tf.ok("plan c").await, "Deny (audit): rules-trial/nothing");

    s.edit("c", json!({"variable": {"size": 8, "generation": 2}})).await;
    let denied =
        s.says("c", "PolicyDenied", "Denied by rules-a/keep (terraform_data.db): Databases stay.").await;
    assert_eq!((denied.condition("Stalled")["status"].text(), denied.output("v")), ("True", "1"));
    assert_eq!(s.after_a_reconcile("c").await.runs(), 2);
    assert_contains(&tf.ok("plan c --fresh").await, "Deny: rules-a/keep: Databases stay.");
    assert_contains(
        &squeezed(&tf.ok("policy explain c").await),
        "rules-a: selects its namespace; enforced Rules: keep (Deny)",
    );
    let ran = as_tenant(&s, "view").await.answering("policy explain c", "").await;
    assert!(ran.err.contains("configurationpolicies") && ran.out.contains("Databases stay"), "{ran:?}");

    // The policy in force when the apply would start counts, not the policy that the plan was approved under.
    s.edit("c", json!({"variable": {"generation": null}})).await;
    let waiting = s.says("c", "AwaitingApproval", "required by rules-a/large").await;
    s.edit("c", json!({"suspend": true})).await;
    s.annotate("c", "approve", waiting.plan()["id"].text()).await;
    s.put_policy("b", json!({"rules": [size("odd", "int(after.input.password) > 1", "Warn")]})).await;
    s.edit("c", json!({"suspend": false})).await;
    s.says(
        "c",
        "PolicyDenied",
        "rules-b/odd (terraform_data.db): Its expression cannot be evaluated: int has failed.",
    )
    .await;

    let broken = s.put_policy("b", json!({"rules": [size("odd", "after.", "Warn")]})).await;
    assert_eq!(broken.reason(), "InvalidSpec");
    s.says(
        "c",
        "PolicyDenied",
        "until ConfigurationPolicy rules-b is mended: spec.rules[0].when is not valid CEL",
    )
    .await;
    s.put_policy("b", json!({})).await;
    let runs = s.shows("c", "v", "8").await.runs();
    s.put_policy(
        "b",
        json!({"rules": [{"name": "nothing", "effect": "Deny", "match": {"actions": ["update"]}}]}),
    )
    .await;
    let unchanged = s.after_a_reconcile("c").await;
    assert_eq!((unchanged.reason(), unchanged.runs()), ("Applied", runs));

    s.delete("c").await;
    s.says("c", "PolicyDenied", "has destroyed nothing, and the state is kept").await;
    assert_eq!(s.state("c").await["resources"].items().len(), 1);
    s.edit("c", json!({"deleteResource": false})).await;
    s.gone("c").await;
    s.finish_keeping(1).await;
}

#[tokio::test]
async fn a_policy_on_a_provider_denies_a_source_with_no_pod_and_stops_a_run_that_is_planning() {
    let s = Scenario::new("usage").await;
    s.put_credentials("cloud", "TOKEN: canary-token").await;
    s.create_provider("cloud", "custom").await;
    let providers = json!([s.reference("cloud")]);
    let rules =
        json!([{"name": "ours", "allowed": {"sources": ["https://git.test/platform/*"]}, "effect": "Deny"}]);
    s.put_policy("a", json!({"providerRefs": providers, "rules": rules})).await;
    s.create("guarded", json!({"hcl": ECHO, "providerRef": providers[0]})).await;
    assert_eq!(s.says("guarded", "PolicyDenied", "usage-a/ours (source inline)").await.runs(), 0);

    let slow_plan = format!("module \"m\" {{ source = \"git::{}/gate/slow\" }}", s.cloud.url);
    s.create("planning", json!({"hcl": slow_plan})).await;
    until_true("the run to wait for its module", async || s.cloud.count("gate/slow/info/refs") > 0).await;
    s.put_policy("b", json!({"rules": rules})).await;
    let denied = s.reason("planning", "PolicyDenied").await;
    assert_eq!((denied.runs(), denied["status"]["runs"][0]["result"].text()), (1, "Withdrawn"));
    assert_contains(&s.event("Normal", "PolicyChanged").await, "Run 1 is called off");
    s.finish().await;
}

#[tokio::test]
async fn named_approvers_are_different_proven_people_and_not_the_author() {
    let s = Scenario::new("approvers").await;
    let approvers = json!({"groups": ["dba"], "count": 2, "excludeAuthor": true});
    s.put_policy("a", json!({"rules": needs_approval(), "approvers": approvers})).await;
    let ann = s.plugin_of("ann", "dba", &[APPROVE, "edit"]).await;
    let [bob, cat] =
        [s.plugin_of("bob", "dba", &[APPROVE]).await, s.plugin_of("cat", "dba", &[APPROVE]).await];
    let outsider = s.plugin_of("dan", "web", &[APPROVE]).await;
    let editor = Tenant::new(&s, "edit").await;

    let mut manifest = s.manifest("c", json!({"hcl": SIZED}));
    Tenant { user: "ann".into() }.apply(&manifest).await.unwrap();
    s.says("c", "AwaitingApproval", "0 of 3 approvals from group dba. That is one more than its count").await;
    manifest["metadata"]["annotations"] = json!({"terraform.core.oam.dev/author": "ann"});
    assert_contains(&editor.try_out(&manifest).await.unwrap_err(), "set it to their own name");
    let author = Tenant { user: "ann".into() };
    assert_contains(&author.try_out(&manifest).await.unwrap_err(), "only together with a change of the spec");
    manifest["spec"]["suspend"] = json!(false);
    author.apply(&manifest).await.unwrap();
    manifest["spec"]["variable"]["size"] = json!(2);
    assert_contains(&editor.try_out(&manifest).await.unwrap_err(), "whoever changes the spec");

    s.approve("c").await;
    Plugin::new(&format!("-n approvers --as {}", editor.user)).fails("approve c --yes", 4, "approvals").await;
    for tf in [&ann, &outsider] {
        tf.ok("approve c --yes").await;
    }
    bob.fails("approve c --yes --wait", 3, "needs approval").await;
    bob.ok("approve c --yes").await;
    let waiting = s.after_a_reconcile("c").await;
    assert_eq!((waiting.runs(), &waiting["status"]["approval"]["approvedBy"]), (1, &json!(["bob"])));
    assert_contains(waiting.message(), "1 of 2 approvals from group dba, and not from the author, ann");

    cat.ok("approve c --yes --wait").await;
    let table = ann.ok("runs c").await;
    assert!(table.contains("bob") && table.contains("cat"), "{table}");
    assert_eq!(s.api(APPROVALS).list().await, [Value::Null; 0]);
    Plugin::new("-n approvers").ok("suspend c").await;
    assert_eq!(s.ready("c").await["metadata"]["annotations"]["terraform.core.oam.dev/author"], "admin");
    s.finish().await;
}

#[tokio::test]
async fn a_plan_waits_for_its_window_unless_someone_who_may_overrides_that() {
    let s = Scenario::new("windows").await;
    let at = |offset: i64| Timestamp::from_second(Timestamp::now().as_second() + offset).unwrap();
    let freeze = |until: Timestamp| json!({"freezes": [{"from": at(-60), "to": until, "reason": "Audit"}]});
    let end = at(3600);
    s.put_policy("a", freeze(end)).await;
    s.create("c", json!({"hcl": SIZED})).await;
    let waiting = s.says("c", "WaitingForWindow", &format!("Audit. The next opening is at {end}.")).await;
    assert_eq!((waiting.runs(), &waiting.plan()["add"]), (1, &json!(1)));
    assert_eq!(Plugin::new("-n windows").json("policy explain c").await["window"]["nextOpening"], json!(end));

    s.plugin_of("ann", "ops", &[APPROVE])
        .await
        .fails("approve c --emergency --yes", 4, "the right to override")
        .await;
    let on_call = s.plugin_of("bob", "ops", &["terraform-controller-override", APPROVE]).await;
    on_call.ok("approve c --emergency --yes --wait -m Outage").await;
    assert_contains(&s.event("Warning", "WindowOverridden").await, "as an emergency by bob: \"Outage\"");
    assert_eq!(Plugin::new("-n windows").json("runs c").await["items"][0]["reviews"][0]["emergency"], true);

    s.edit("c", json!({"variable": {"size": 2}})).await;
    s.reason("c", "WaitingForWindow").await;
    // Nothing is written until the freeze ends, so only the controller's own timer can trigger a reconcile.
    let end = at(8);
    s.put_policy("a", freeze(end)).await;
    let applied = s.shows("c", "v", "2").await;
    assert!(applied["status"]["runs"][0]["startedAt"].text().parse::<Timestamp>().unwrap() >= end);

    let later = Timestamp::now().in_tz("Asia/Kolkata").unwrap() + SignedDuration::from_hours(2);
    let [from, to] =
        [&later, &(&later + SignedDuration::from_hours(1))].map(|time| time.strftime("%H:%M").to_string());
    s.edit("c", json!({"windows": [{"from": from, "to": to, "timeZone": "Asia/Kolkata"}]})).await;
    s.delete("c").await;
    let opening = later.timestamp().strftime("%FT%H:%M:00Z");
    s.says(
        "c",
        "WaitingForWindow",
        &format!("No window of this Configuration is open. The next opening is at {opening}"),
    )
    .await;
    s.edit("c", json!({"windows": null})).await;
    s.gone("c").await;
    s.finish().await;
}

#[tokio::test]
async fn policy_test_judges_a_real_plan_offline_and_survives_any_expression() {
    let tf = Plugin::new("--kubeconfig /nonexistent");
    let module = format!(
        "{SIZED}\nresource \"terraform_data\" \"app\" {{\ninput = terraform_data.db.id\nprovisioner \"local-exec\" {{ command = \"true\" }}\n}}"
    );
    std::fs::write(tf.file("main.tf"), module).unwrap();
    tf.in_shell("tofu plan -out plan && tofu show -json plan >plan.json", "").await.assert_succeeded();
    let judge = async |rules: Value, more: &str| {
        let spec = json!({"namespaceSelector": {}, "rules": rules});
        let policy = json!({"apiVersion": "terraform.core.oam.dev/v1beta2", "kind": "ConfigurationPolicy", "metadata": {"name": "p"}, "spec": spec});
        tf.answering(&format!("policy test -f - --plan plan.json {more}"), &policy.to_string()).await
    };
    let deny = |when: &str| json!({"name": "r", "when": when, "effect": "Deny"});
    let of_plan = |when: &str| json!({"name": "r", "scope": "Plan", "when": when, "effect": "Deny"});
    for (rule, more, code, words) in [
        (deny("resource.name == 'db' && after.input.size > 1"), "", 0, "all rules and checks pass"),
        (deny("after.input == 'x'"), "", 3, "not known before the apply.\n      terraform_data.app"),
        (of_plan("changes.filter(it, 'create' in it.resource.actions).size() == 2"), "", 1, "Deny: p/r"),
        (of_plan("monthlyCostChange > 100"), "", 3, "not known"),
        (of_plan("monthlyCostChange > 100"), "--monthly-cost-change -5", 0, "pass"),
        (
            json!({"name": "r", "allowed": {"provisioners": []}, "effect": "Deny"}),
            "",
            1,
            "provisioner local-exec",
        ),
    ] {
        let ran = judge(json!([rule]), more).await;
        assert!(ran.code == code && ran.out.contains(words), "{rule}: {ran:?}");
    }

    let endless = format!("{}true{}", "lists.range(1000).all(i, ".repeat(4), ")".repeat(4));
    let huge = format!(
        "cel.bind(s, 'aaaaaaaa', {}s == ''{})",
        "cel.bind(s, s + s + s + s, ".repeat(16),
        ")".repeat(16)
    );
    let mut rules = [deny(&endless), deny(&huge), deny("resource.name == 'db'")];
    rules.iter_mut().zip(["endless", "huge", "plain"]).for_each(|(rule, name)| rule["name"] = json!(name));
    let report: Value = serde_json::from_str(&judge(json!(rules), "-o json").await.out).unwrap();
    let messages: Vec<_> = report["items"]
        .items()
        .iter()
        .map(|item| item["message"].text().rsplit(": ").next().unwrap())
        .collect();
    assert_eq!(
        messages,
        ["it takes longer than 10s.", "it ran out of memory, or crashed.", "The rule matches."]
    );

    assert_contains(&judge(json!([deny("afte.size > 1")]), "").await.err, "spec.rules[0].when uses afte");
    let production = format!("-f {}/examples/policies/production.yaml", env!("CARGO_MANIFEST_DIR"));
    tf.fails(&format!("policy test {production} --plan plan"), 1, "Make it with `terraform show -json").await;
}

#[tokio::test]
async fn the_starter_policies_find_what_they_say() {
    let tf = Plugin::new("--kubeconfig /nonexistent");
    let change = |type_: &str, action: &str, after: Value| json!({"address": format!("{type_}.a"), "type": type_, "change": {"actions": [action], "after": after}});
    let changes = [
        change("aws_db_instance", "delete", Value::Null),
        change("aws_instance", "delete", Value::Null),
        change("aws_instance", "create", json!({"instance_type": "m5.large", "tags": {"owner": "a"}})),
        change(
            "aws_vpc_security_group_ingress_rule",
            "create",
            json!({"cidr_ipv4": "0.0.0.0/0", "from_port": 22, "tags": null}),
        ),
    ];
    let configuration =
        json!({"provider_config": {"http": {"full_name": "registry.terraform.io/hashicorp/http"}}});
    let plan = json!({"planned_values": {}, "resource_changes": changes, "configuration": configuration});
    let files = ["production", "trusted-code", "hygiene"]
        .map(|name| format!("-f {}/examples/policies/{name}.yaml", env!("CARGO_MANIFEST_DIR")));
    let ran =
        tf.answering(&format!("policy test {} --plan - -o json", files.join(" ")), &plan.to_string()).await;
    let report: Value = serde_json::from_str(&ran.out).unwrap();
    let found: Vec<_> = report["items"]
        .items()
        .iter()
        .map(|item| format!("{} {}", item["rule"].text(), item["count"]))
        .collect();
    assert_eq!(
        found,
        ["platform-modules 1", "keep-databases 1", "small-instances 1", "no-open-ingress 1", "owner-tag 1"]
    );
}
