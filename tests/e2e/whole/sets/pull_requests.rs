//! One comment for a set, also on directories that a pull request adds, moves or removes.

use super::*;
use crate::support::plugin::Plugin;

async fn planning_run(s: &Scenario, member: &str) -> u64 {
    let has_run = |config: &Value| config["status"]["pullRequests"][0]["run"].is_u64();
    s.until(member, "a plan", has_run).await["status"]["pullRequests"][0]["run"].as_u64().unwrap()
}

#[tokio::test]
async fn a_pull_request_shows_what_each_stage_would_add_move_change_and_destroy() {
    let only = |name: &str| format!("resource \"terraform_data\" \"{name}\" {{}}\n");
    let files = [
        ("dev/network/main.tf", module("one")),
        ("dev/app/main.tf", ECHO.into()),
        ("a-prod/cache/main.tf", only("cache")),
        ("a-prod/db/main.tf", only("db")),
    ];
    let forge = Forge::start(&borrowed(&files)).await;
    let s = forge.scenario("set-pulls", json!({})).await;
    let tf = Plugin::new("-n set-pulls");
    let wiring = json!([{"name": "v", "outputRef": {"name": "$(member ../network)", "output": "value"}}]);
    let spec = json!({
        "template": {"spec": {"git": {"pullRequests": {"forge": "gitea", "secretRef": {"name": "forge"}}}}},
        "overrides": [{"match": ["dev/app"], "spec": {"variablesFrom": wiring}}],
        "stages": [{"name": "dev", "match": ["dev"]}, {"name": "prod", "match": ["a-prod"], "requirePromotion": true}],
    });
    create_set(&s, &forge, spec).await;
    set_says(&s, "AwaitingPromotion", "").await;
    tf.ok("promote platform --yes").await;
    set_says(&s, "Applied", "").await;

    // The member for a directory that is never merged goes with its pull request.
    forge.push("idea", &[("dev/idea/main.tf", &only("idea"))]).await;
    let idea = forge.open("ann", "idea").await;
    forge.says(idea, &["`set-pulls/platform.dev.idea` | 1 to add"]).await;
    forge.api("ann", "PATCH", &format!("/pulls/{idea}"), json!({"state": "closed"})).await;
    s.gone("platform.dev.idea").await;

    push_with(&forge, "change", "rm -r a-prod/cache").await;
    push_with(&forge, "change", "mv a-prod/db a-prod/orders").await;
    let head = forge
        .push("change", &[("dev/network/main.tf", &module("two")), ("dev/queue/main.tf", &only("queue"))])
        .await;
    let number = forge.open("ann", "change").await;
    let rows = [
        "| dev | `set-pulls/platform.dev.network` | 0 to add, 1 to change, 0 to destroy. Its changed outputs are read by `platform.dev.app`",
        "| dev | `set-pulls/platform.dev.queue` | 1 to add",
        "| prod | `set-pulls/platform.a-prod.cache` | **Removed.** 0 to add, 0 to change, 1 to destroy",
        "| prod | `set-pulls/platform.a-prod.db` | Moves to `a-prod/orders`. No changes",
    ];
    let comment = forge.says(number, &rows).await;
    assert!(
        rows.map(|row| comment.find(row)).is_sorted()
            && comment.contains("terraform_data.cache will be destroyed"),
        "{comment}"
    );
    let each = ["a-prod.cache", "a-prod.db", "dev.network", "dev.queue"]
        .map(|name| format!("terraform/set-pulls/platform.{name} success"));
    forge
        .has_statuses(
            &head,
            &Vec::from_iter(["terraform (bot) success"].into_iter().chain(each.iter().map(String::as_str))),
        )
        .await;

    // Only someone who may write can ask for a new plan, and only what the path covers gets one.
    let [network, queue] = ["platform.dev.network", "platform.dev.queue"];
    let before = [planning_run(&s, network).await, planning_run(&s, queue).await];
    forge.gitea.add_collaborator(REPOSITORY, "eve", "read").await;
    for (user, command) in [("eve", "/terraform plan"), ("ann", "/terraform plan dev/queue")] {
        forge.api(user, "POST", &format!("/issues/{number}/comments"), json!({"body": command})).await;
    }
    s.until(queue, "a new plan", |config| config["status"]["pullRequests"][0]["run"] == before[1] + 1).await;
    assert_eq!(planning_run(&s, network).await, before[0]);
    assert_contains(
        &tf.ok(&format!("plan {network} --pr {number} --fresh")).await,
        "terraform_data.a will be updated",
    );
    assert_eq!(tf.ok(&format!("plan --pr {number} --fresh")).await.matches("Planned").count(), 4);
    assert_eq!(planning_run(&s, network).await, before[0] + 2);

    // The new directory may be the removed one under another name.
    forge.merge(number).await;
    set_says(&s, "AwaitingApproval", "Another module has vanished").await;
    s.approve(queue).await;
    set_says(&s, "AwaitingPromotion", "").await;
    forge
        .says(
            number,
            &[
                "1 to add, 0 to change, 0 to destroy |  | Applied by run",
                "No changes |  | Waits for its stage",
            ],
        )
        .await;
    tf.ok("promote platform --yes").await;
    s.approve("platform.a-prod.cache").await;
    set_says(&s, "Applied", "").await;
    forge.says(number, &["No changes |  | Applied by run"]).await;
    finish(s).await;
}
