//! What the author of a ConfigurationSet must have the rights for.

use crate::support::api::SETS;
use crate::support::tenant::Tenant;
use crate::support::*;

fn manifest(s: &Scenario, mut spec: Value) -> Value {
    let template = json!({"remote": "https://git.invalid/a/b.git", "inlineCredentials": true});
    let written = std::mem::replace(&mut spec["template"]["spec"], template);
    json_patch::merge(&mut spec["template"]["spec"], &if written.is_null() { json!({}) } else { written });
    json!({"apiVersion": "terraform.core.oam.dev/v1beta2", "kind": "ConfigurationSet", "metadata": s.reference("all"), "spec": spec})
}

fn overrides(specs: impl IntoIterator<Item = Value>) -> Value {
    json!({"overrides": Value::from_iter(specs.into_iter().map(|spec| json!({"match": ["prod"], "spec": spec})))})
}

#[tokio::test]
async fn the_author_needs_every_right_that_a_member_would() {
    let s = Scenario::new("set-rights").await;
    let editor = Tenant::new(&s, "edit").await;
    let own = |index| json!({"providerRef": {"name": format!("p{index}"), "namespace": s.namespace}});
    let foreign = json!({"providerRef": {"name": "p", "namespace": "theirs"}});
    let secret = json!({"terraformCredentialsSecretReference": {"name": "s", "namespace": "theirs"}});
    editor.try_out(&manifest(&s, overrides((0..200).map(|index| own(index % 40))))).await.unwrap();
    for (spec, words) in [
        (
            json!({"template": {"spec": {"inlineCredentials": null}}}),
            "use providers/default in namespace default",
        ),
        (overrides([json!({"inlineCredentials": false})]), "use providers/default in namespace default"),
        (overrides((0..40).map(own).chain([foreign])), "use providers/p in namespace theirs"),
        (overrides([secret]), "get secrets/s in namespace theirs"),
        (overrides((0..50).map(own)), "more than can be checked"),
        (overrides([json!({"remote": "https://git.invalid/other"})]), "unknown field"),
    ] {
        assert_contains(&editor.try_out(&manifest(&s, spec)).await.unwrap_err(), words);
    }

    for member in [
        json!({"metadata": {"labels": {"terraform.core.oam.dev/set": "all"}}}),
        json!({"metadata": {"annotations": {"terraform.core.oam.dev/member": "{}"}}}),
        json!({"spec": {"git": {"rollout": {"directory": "Removed"}}}}),
    ] {
        let mut configuration = s.manifest("c", json!({"hcl": ECHO}));
        json_patch::merge(&mut configuration, &member);
        assert_contains(
            &editor.try_out(&configuration).await.unwrap_err(),
            "only a ConfigurationSet may write",
        );
    }
    s.finish().await;
}

#[tokio::test]
async fn only_an_approver_can_lower_what_members_need_approved() {
    let s = Scenario::new("set-approvals").await;
    let [editor, admin] = [Tenant::new(&s, "edit").await, Tenant::new(&s, "admin").await];
    let level = |pattern: &str, level: &str| json!({"match": [pattern], "spec": {"requireApproval": level}});
    let with = |overrides: Value| manifest(&s, json!({"overrides": overrides}));
    editor.apply(&with(json!([level("prod", "Always")]))).await.unwrap();
    let is_refused =
        |set: &Value| set.reason() == "ListingFailed" && set.message().contains("git.allowedHosts");
    s.api(SETS).until("all", "a host that is not allowed", is_refused).await;

    editor.try_out(&with(json!([level("dns", "Always"), level("prod", "Always")]))).await.unwrap();
    editor
        .try_out(&manifest(&s, json!({"template": {"spec": {"requireApproval": "Always"}}})))
        .await
        .unwrap();
    let merges = json!({"git": {"pullRequests": {"forge": "gitea", "secretRef": {"name": "s"}, "approveOnMerge": true}}});
    for lowered in [
        json!([]),
        json!([level("prod/db", "Always")]),
        json!([level("prod", "Destructive")]),
        json!([level("prod", "Always"), level("prod/db", "Destructive")]),
        json!([level("prod", "Always"), {"spec": merges}]),
    ] {
        let refusal = editor.try_out(&with(lowered.clone())).await.expect_err(&lowered.to_string());
        assert_contains(&refusal, "the right to approve configurations");
        admin.try_out(&with(lowered)).await.unwrap();
    }
    s.api(SETS).delete("all").await;
    s.finish().await;
}
