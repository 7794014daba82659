//! Renaming a Configuration, and moving it to another namespace.

use crate::support::plugin::{Plugin, as_tenant};
use crate::support::s3::S3;
use crate::support::*;

#[tokio::test]
async fn a_move_takes_state_history_and_secret_along_and_can_be_run_again() {
    let s = Scenario::new("move").await;
    let s3 = S3::start().await;
    let there = s.beside("move-there").await;
    let admin = Plugin::new("-n move");
    let tenant = as_tenant(&s, "edit").await;
    let spec = |name| json!({"hcl": ID.to_owned() + &s.cloud.mark(name), "writeConnectionSecretToRef": s.reference(name), "deletionProtection": true});
    let mut external = spec("external");
    external["backend"] = json!({"inline": s3.block("c")});
    s.create("external", external).await;
    s.create("old", spec("old")).await;
    s.create("taken", json!({"hcl": ECHO, "suspend": true})).await;
    let before = s.ready("old").await;
    let secret = s.api(SECRETS).get("old").await;
    s.ready("external").await;

    tenant.fails("move old taken --yes", 1, "exists already").await;
    tenant.fails("move old move-there/new --yes", 4, "move-there").await;
    assert!(s.api(CONFIGURATIONS).get("old").await["metadata"]["annotations"].is_null());

    // As if the command had been interrupted after its first step.
    let mut successor = there.manifest("new", spec("old"));
    successor["metadata"]["annotations"] = json!({"terraform.core.oam.dev/moved-from": "move/old"});
    there.api(CONFIGURATIONS).create(successor).await;
    there.says("new", "Moving", "Waiting for Configuration move/old").await;
    assert_contains(&admin.ok("move old move-there/new").await, "Moved move/old to move-there/new.");
    assert_contains(&admin.ok("move old move-there/new").await, "Nothing is left to do");
    tenant.ok("move external renamed --yes").await;

    let after = there
        .until("new", "at its own place", |config| {
            config.reason() == "Applied" && there.state_of(config).1.contains("move-there-new")
        })
        .await;
    assert_eq!((after.output("id"), after.runs()), (before.output("id"), 1));
    assert_eq!(s.ready("renamed").await.runs(), 1);
    let kept = s.api(SECRETS).get("old").await;
    assert_eq!((&kept["metadata"]["uid"], &kept["data"]), (&secret["metadata"]["uid"], &secret["data"]));
    let moved = Plugin::new("-n move-there");
    assert_contains(&moved.ok("plan new --run 1").await, "will be created");
    assert_eq!(moved.json("state history new").await["items"].items().len(), 1);
    let is_old = |name: &String| {
        name.contains("move-old-") || name.contains("move-external-") || name.contains("/old-")
    };
    until_true("the old objects to go", async || !s.leftovers().await.iter().any(is_old)).await;

    for (scenario, name) in [(&there, "new"), (&s, "renamed")] {
        scenario.edit(name, json!({"deletionProtection": false})).await;
    }
    assert_eq!((s.cloud.life_of("old"), s.cloud.life_of("external")), ((1, 0), (1, 0)));
    there.finish().await;
    s.delete_and_wait("renamed").await;
    assert_eq!((s.cloud.life_of("old"), s.cloud.life_of("external")), ((1, 1), (1, 1)));
    assert!(s.api(SECRETS).get("old").await.is_null());
    s.finish().await;
}

#[tokio::test]
async fn a_rename_in_git_that_deletes_the_old_name_too_early_destroys_nothing() {
    let s = Scenario::new("rename").await;
    let spec = json!({"hcl": s.cloud.mark("db")});
    s.create_ready("old", spec.clone()).await;
    let mut successor = s.manifest("new", spec);
    successor["metadata"]["annotations"] = json!({"terraform.core.oam.dev/moved-from": "old"});
    s.api(CONFIGURATIONS).create(successor).await;
    s.delete("old").await;
    s.says("old", "DependencyNotReady", "new").await;

    s.annotate("old", "move-to", "new").await;
    s.gone("old").await;
    assert_eq!((s.ready("new").await.runs(), s.cloud.life_of("db")), (1, (1, 0)));
    s.finish().await;
}
