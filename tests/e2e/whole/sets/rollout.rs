//! A commit's way through the stages, and what becomes of a member whose directory moves or vanishes.

use super::*;
use crate::support::argocd::health;
use crate::support::cluster::{self, is_write};
use crate::support::plugin::{Plugin, squeezed};

const CALLER: &str = "module \"base\" { source = \"../../../modules/base\" }\noutput \"value\" { value = module.base.value }\n";

#[tokio::test]
async fn a_commit_goes_stage_by_stage_and_runs_only_what_it_touches() {
    let files = [
        ("modules/base/main.tf", module("one")),
        ("envs/dev/network/main.tf", CALLER.into()),
        ("envs/dev/app/main.tf", CALLER.into()),
        ("envs/prod/network/main.tf", CALLER.into()),
        ("envs/prod/app/main.tf", CALLER.into()),
    ];
    let forge = Forge::start(&borrowed(&files)).await;
    let s = forge.scenario("set-stages", json!({})).await;
    let tf = Plugin::new("-n set-stages");
    let [dev, prod] = ["platform.envs.dev.app", "platform.envs.prod.app"];
    let stages = json!([{"name": "dev", "match": ["envs/dev/**"]}, {"name": "prod", "match": ["envs/prod/**"], "requirePromotion": true}]);
    let overrides = json!([
        {"match": ["envs/*/app"], "spec": {"dependsOn": [{"name": "$(member ../network)"}]}, "metadata": {"labels": {"env": "$(path[1])"}}},
        {"match": ["envs/prod/network"], "spec": {"requireApproval": "Always"}},
    ]);
    create_set(&s, &forge, json!({"stages": stages, "overrides": overrides})).await;

    assert_eq!(health(&set_says(&s, "AwaitingPromotion", "Stage prod").await).await, "Suspended");
    s.shows(dev, "value", "one").await;
    let waiting = s.reason(prod, "AwaitingRollout").await;
    assert_eq!(
        (waiting["metadata"]["labels"]["env"].text(), &*health(&waiting).await),
        ("prod", "Suspended")
    );
    tf.ok("promote platform --yes").await;
    set_says(&s, "AwaitingApproval", "platform.envs.prod.network").await;
    assert_contains(
        &tf.ok("approve --set platform --stage prod --yes").await,
        "terraform_data.a will be created",
    );
    assert_eq!(health(&set_says(&s, "Applied", "").await).await, "Healthy");

    // The first commit passes, and the second fails in the first stage.
    let passed = forge.push("main", &[("modules/base/main.tf", &module("two"))]).await;
    set_says(&s, "AwaitingPromotion", &passed[..12]).await;
    let failed = forge.push("main", &[("modules/base/main.tf", "broken {")]).await;
    set_says(&s, "MemberFailed", "Stage dev: platform.envs.dev.network").await;
    let shown = squeezed(&tf.ok("status platform").await);
    assert_contains(&shown, &format!("dev {failed:.12} 0/2 - MemberFailed"));
    assert_contains(&shown, &format!("2/2 {passed:.12} AwaitingPromotion"));
    tf.fails(&format!("promote platform --commit {failed} --yes"), 1, "the commit that waits is").await;
    tf.ok("promote platform --stage prod --yes").await;
    assert_eq!(s.approve("platform.envs.prod.network").await.plan()["revision"], passed);
    assert_eq!(s.shows(prod, "value", "two").await["status"]["revision"], passed);

    // A commit that leaves a stage as it is waits for nobody there. An edit stays.
    s.edit(dev, json!({"git": {"pollInterval": "2h"}, "timeout": "7m"})).await;
    let mended = forge.push("main", &[("modules/base/main.tf", &module("two"))]).await;
    set_says(&s, "Applied", &mended).await;
    let mut expected = run_counts(&s).await;
    let commit = forge.push("main", &[("envs/dev/app/more.tf", "")]).await;
    let set = set_says(&s, "Applied", &commit).await;
    expected[0].1 += 1;
    assert_eq!(run_counts(&s).await, expected);
    assert_contains(
        set["status"]["notes"][0].text(),
        "spec.git.pollInterval keeps someone's own value on platform.envs.dev.app",
    );
    assert_eq!(s.ready(dev).await["spec"]["timeout"], "7m");

    // A new leader lists the repository again, and writes nothing.
    for (member, _) in &expected {
        s.at_rest(member).await;
    }
    let audit = cluster::Audit::from_now();
    kubectl(&format!("delete -n {HOME} pod -l app=terraform-controller")).await;
    crate::support::forge::receiver().await;
    s.api(SETS).patch(&format!("{SET}/status"), json!({"status": null})).await;
    set_says(&s, "Applied", &commit).await;
    let writes = Vec::from_iter(
        audit.about(&s.namespace).into_iter().filter(is_write).map(|entry| entry["objectRef"].clone()),
    );
    assert!(
        writes.iter().all(|object| ["configurationsets", "events"].contains(&object["resource"].text())),
        "{writes:#?}"
    );
    finish(s).await;
}

#[tokio::test]
async fn a_renamed_directory_keeps_its_state_and_a_vanished_one_waits_for_approval() {
    let with_id = |name: &str| {
        format!(
            "resource \"terraform_data\" \"{name}\" {{}}\noutput \"id\" {{ value = terraform_data.{name}.id }}\n"
        )
    };
    let forge =
        Forge::start(&borrowed(&[("db/main.tf", with_id("db")), ("cache/main.tf", with_id("cache"))])).await;
    let s = forge.scenario("set-moves", json!({})).await;
    create_set(&s, &forge, json!({"template": {"spec": {"requireApproval": "Never"}}})).await;
    set_says(&s, "Applied", "").await;
    let [db, cache] = [s.ready("platform.db").await, s.ready("platform.cache").await];

    let commit = push_with(&forge, "main", "mv db orders").await;
    set_says(&s, "Applied", &commit).await;
    let renamed = s.ready("platform.db").await;
    assert_eq!((renamed["spec"]["path"].text(), renamed.output("id")), ("orders", db.output("id")));

    push_with(&forge, "main", "rm -r cache").await;
    s.says("platform.cache", "AwaitingApproval", "The module is gone from the repository").await;
    set_says(&s, "AwaitingApproval", "platform.cache").await;
    let commit = forge.push("main", &[("cache/main.tf", &with_id("cache"))]).await;
    set_says(&s, "Applied", &commit).await;
    assert_eq!(s.ready("platform.cache").await.output("id"), cache.output("id"));

    // A commit with no module at all removes nothing. Neither does deleting the set.
    push_with(&forge, "main", "rm -r cache orders").await;
    set_says(&s, "NoModules", "is not rolled out").await;
    let before = run_counts(&s).await;
    s.api(SETS).delete(SET).await;
    s.api(SETS).until_gone(SET).await;
    forge.push("main", &[("orders/main.tf", &with_id("db"))]).await;
    assert_eq!(run_counts(&s).await, before);

    create_set(&s, &forge, json!({"template": {"spec": {"requireApproval": "Never"}}})).await;
    assert_eq!(s.approve("platform.cache").await.plan()["destroy"], 1);
    s.gone("platform.cache").await;
    set_says(&s, "Applied", "").await;
    assert_eq!(run_counts(&s).await, before[1..]);
    finish(s).await;
}
