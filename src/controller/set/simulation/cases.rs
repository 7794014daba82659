//! Particular stories.

use std::time::Duration;

use serde_json::{Value, json};

use super::world::{Faults, REMOTE, World, hash};
use crate::api::{DirectoryChange, SetReason};
use crate::controller::set::decide::Report;

const DB: &str = "resource \"r\" \"db\" {}";
const APP: &str = "resource \"r\" \"app\" {}";

fn applied(spec: Value, files: &[(&str, &str)]) -> World {
    let mut world = World::new(spec, files);
    says(&world.settle(), SetReason::Applied, "");
    world
}

#[track_caller]
fn says(report: &Report, reason: SetReason, words: &str) {
    assert!(report.verdict.reason == reason && report.verdict.message.contains(words), "{report:#?}");
}

fn names(world: &World) -> Vec<&str> {
    world.objects.keys().map(String::as_str).collect()
}

#[test]
fn a_delay_restarts_only_for_a_commit_that_touches_its_stage_and_a_promotion_skips_it() {
    let stages =
        json!([{"name": "dev", "match": ["dev"]}, {"name": "prod", "match": ["prod"], "delay": "1h"}]);
    let mut world = World::new(json!({"stages": stages}), &[("dev/main.tf", DB), ("prod/main.tf", DB)]);
    says(&world.settle(), SetReason::Delayed, "until 1970-01-01T01:00:00Z");
    for (file, until) in [("dev/a.tf", "01:00"), ("prod/a.tf", "01:20")] {
        world.now += Duration::from_secs(600);
        world.write_files(&[(file, "")]);
        says(&world.settle(), SetReason::Delayed, until);
    }
    world.promote("prod", &hash(1));
    says(&world.settle(), SetReason::Delayed, "");
    world.promote("prod", &hash(2));
    says(&world.settle(), SetReason::Applied, "");
}

#[test]
fn a_stage_finishes_its_commit_before_it_takes_the_next() {
    let mut world = applied(
        json!({"stages": [{"name": "dev", "match": ["dev"]}]}),
        &[("dev/main.tf", DB), ("prod/main.tf", DB)],
    );
    for version in 1..=6 {
        let text = format!("# {version}");
        world.write_files(&[("dev/a.tf", &text), ("prod/a.tf", &text)]);
        world.reconcile(Faults::default(), |_| {});
        world.step_member("s.dev");
    }
    assert!(world.member("s.prod").rollout.commit > Some(hash(0)));
}

#[test]
fn renamed_directories_keep_their_members_and_the_places_of_their_states() {
    let template = json!({"spec": {"backend": {"fromModule": true, "config": {"values": {"key": "$(path)"}}}, "variable": {"at": "$(path)"}}});
    let mut world =
        applied(json!({"template": template}), &[("old/dev/main.tf", DB), ("old/prod/main.tf", DB)]);
    world.move_directory("old", Some("new"));
    world.write_files(&[("old/dev/main.tf", APP)]);
    world.move_directory("old", None);
    says(&world.settle(), SetReason::Applied, "");
    let spec = &world.objects["s.old.prod"]["spec"];
    assert_eq!(
        [&spec["path"], &spec["variable"]["at"], &spec["backend"]["config"]["values"]["key"]],
        ["new/prod", "new/prod", "old/prod"]
    );

    world.store("s.old.prod", Value::Null);
    world.settle();
    assert_eq!(world.objects["s.old.prod"]["spec"]["backend"]["config"]["values"]["key"], "old/prod");

    world.write_files(&[("old/dev/main.tf", APP)]);
    says(&world.settle(), SetReason::MemberBlocked, "share its state with s.old.dev");
    let own = json!({"match": ["old"], "spec": {"backend": {"fromModule": true, "config": {"values": {"key": "own"}}}}});
    world.edit_set(json!({"spec": {"overrides": [own]}}));
    world.settle();
    assert!(
        matches!(names(&world)[..], ["s.old.dev", other, "s.old.prod"] if other.starts_with("s.old.dev---"))
    );
}

#[test]
fn a_reader_keeps_following_a_state_whose_directory_is_renamed() {
    let backend = json!({"inline": "backend \"s3\" { key = \"$(path)\" }"});
    let reader = "data \"terraform_remote_state\" \"db\" {\nbackend = \"s3\"\nconfig = { key = \"db\" }\n}";
    let mut world = applied(
        json!({"template": {"spec": {"backend": backend}}}),
        &[("db/main.tf", DB), ("app/main.tf", reader)],
    );
    let following = json!([{"name": "s.db", "watchOutputs": true}]);
    assert_eq!(world.objects["s.app"]["spec"]["dependsOn"], following);
    world.move_directory("db", Some("orders"));
    says(&world.settle(), SetReason::Applied, "");
    assert_eq!(world.objects["s.db"]["spec"]["path"], "orders");
    assert_eq!(world.objects["s.app"]["spec"]["dependsOn"], following);
}

#[test]
fn a_move_that_is_in_doubt_makes_and_destroys_nothing_until_a_person_says_where_the_state_belongs() {
    let mut world = applied(json!({}), &[("db/main.tf", DB), ("app/main.tf", APP)]);
    world.move_directory("db", Some("orders"));
    world.write_files(&[("orders/more.tf", "resource \"r\" \"more\" {}")]);
    says(&world.settle(), SetReason::AwaitingApproval, "Likewise");
    let changes = ["s.db", "s.orders"].map(|name| world.member(name).rollout.directory);
    assert_eq!(changes, [Some(DirectoryChange::Removed), Some(DirectoryChange::PossiblyRenamed)]);

    world.patch("s.db", json!({"spec": {"path": "orders"}}));
    says(&world.settle(), SetReason::Applied, "");
    assert_eq!((names(&world), &*world.member("s.db").identity.path), (vec!["s.app", "s.db"], "orders"));
}

#[test]
fn neither_a_commit_nor_an_edit_moves_a_state_to_other_overrides() {
    let overrides =
        json!([{"match": ["prod"], "spec": {"requireApproval": "Always", "providerRef": {"name": "prod"}}}]);
    let mut world =
        applied(json!({"overrides": overrides}), &[("prod/db/main.tf", DB), ("dev/app/main.tf", APP)]);
    world.move_directory("prod/db", Some("dev/db"));
    world.settle();
    assert_eq!(world.member("s.prod.db").rollout.directory, Some(DirectoryChange::Removed));

    world.write_files(&[("prod/app/main.tf", APP)]);
    world.patch("s.dev.app", json!({"spec": {"path": "prod/app"}}));
    says(&world.settle(), SetReason::MemberBlocked, "s.dev.app may have its state");
    assert_eq!(world.objects["s.dev.app"]["spec"]["providerRef"], Value::Null);
}

#[test]
fn another_set_of_the_same_name_lowers_no_approval() {
    let always = json!({"template": {"spec": {"requireApproval": "Always"}}});
    for (uid, expected) in [("first", Value::Null), ("second", json!("Always"))] {
        let mut world = applied(always.clone(), &[("db/main.tf", DB)]);
        world.edit_set(
            json!({"metadata": {"uid": uid}, "spec": {"template": {"spec": {"requireApproval": null}}}}),
        );
        world.settle();
        assert_eq!(world.objects["s.db"]["spec"]["requireApproval"], expected);
    }
}

#[test]
fn a_member_that_the_set_no_longer_covers_stays_and_is_not_made_again_per_environment() {
    let mut world = applied(json!({}), &[("db/main.tf", DB), ("app/main.tf", APP)]);
    world.edit_set(json!({"spec": {"exclude": ["db"]}}));
    let report = world.settle();
    says(&report, SetReason::Applied, "");
    assert!(report.notes[0].ends_with("until you delete them: s.db."), "{report:#?}");

    world.write_files(&[("app/dev.tfvars", ""), ("app/prod.tfvars", "")]);
    says(&world.settle(), SetReason::MemberBlocked, "s.app may have its state");
    assert!(
        names(&world) == ["s.app", "s.db"]
            && world.members().iter().all(|member| member.rollout.directory.is_none())
    );
}

#[test]
fn a_configuration_is_adopted_only_when_that_starts_no_run() {
    let files = [("db/main.tf", DB), ("db/dev.tfvars", ""), ("db/prod.tfvars", "")];
    let template = json!({"spec": {"variable": {"size": 1}, "requireApproval": "Destructive"}});
    let mut world = World::new(json!({"template": template}), &files);
    let spec = json!({"remote": REMOTE, "path": "db/", "varFiles": ["db/prod.tfvars"], "deleteResource": false, "requireApproval": "Always"});
    world.patch("old", json!({"spec": spec, "status": {"appliedCommit": hash(0), "revision": hash(0)}}));
    world.write_files(&[("db/prod.tfvars", "# changed")]);

    says(&world.settle(), SetReason::MemberBlocked, "old: It runs db (prod) already. Set spec.adoptExisting");
    world.edit_set(json!({"spec": {"adoptExisting": true}}));
    says(&world.settle(), SetReason::MemberBlocked, "in spec.variable.size");
    world.patch("old", json!({"spec": {"variable": {"size": 1}, "providerRef": {"name": "prod"}}}));
    says(&world.settle(), SetReason::MemberBlocked, "in spec.providerRef");
    world.patch("old", json!({"spec": {"providerRef": null}}));
    says(&world.settle(), SetReason::MemberBlocked, "once it has applied the newest commit");
    world.patch("old", json!({"status": {"appliedCommit": hash(1)}}));
    world.write_files(&[("db/dev.tfvars", "# changed")]);
    says(&world.settle(), SetReason::Applied, "");

    assert_eq!(names(&world), ["old", "s.db--dev"]);
    assert!(world.applies.iter().all(|(module, _)| module.environment.as_deref() == Some("dev")));
    let spec = &world.objects["old"]["spec"];
    assert_eq!((&spec["deleteResource"], &spec["requireApproval"]), (&json!(false), &json!("Always")));
}

#[test]
fn two_sets_may_run_one_directory_only_for_different_targets() {
    for (provider, reason) in [("a", SetReason::MemberBlocked), ("b", SetReason::Applied)] {
        let mut world = World::new(
            json!({"adoptExisting": true, "template": {"spec": {"providerRef": {"name": "a"}}}}),
            &[("db/main.tf", DB)],
        );
        let labels = json!({"terraform.core.oam.dev/set": "other"});
        world.patch("other.db", json!({"metadata": {"labels": labels}, "spec": {"remote": REMOTE, "path": "db", "providerRef": {"name": provider}}}));
        says(&world.settle(), reason, "");
    }
}

#[test]
fn a_member_with_rights_of_its_own_gets_no_other_code_from_the_set() {
    let merges =
        json!({"pullRequests": {"forge": "gitea", "secretRef": {"name": "f"}, "approveOnMerge": true}});
    for own in [json!({"providerRef": {"name": "prod"}}), json!({"git": merges})] {
        for edit in [json!({"gitRef": {"branch": "mine"}}), json!({"runner": {"image": "mine"}})] {
            let mut world = applied(json!({}), &[("db/main.tf", DB)]);
            world.patch("s.db", json!({"spec": own}));
            says(&world.settle(), SetReason::Applied, "");
            let before = world.objects["s.db"]["spec"].clone();
            world.edit_set(json!({"spec": {"template": {"spec": edit}}}));
            world.write_files(&[("db/a.tf", "")]);
            says(&world.settle(), SetReason::MemberBlocked, "It has its own spec.");
            assert_eq!(world.objects["s.db"]["spec"], before);
            world.patch("s.db", json!({"spec": edit}));
            says(&world.settle(), SetReason::Applied, "");
        }
    }
}

fn staged(mut prod: Value) -> Value {
    json_patch::merge(&mut prod, &json!({"name": "prod", "match": ["prod"]}));
    json!({"stages": [{"name": "dev", "match": ["dev"]}, prod]})
}

#[test]
fn a_member_that_keeps_its_resources_outlasts_its_directory_and_casts_doubt_on_a_later_one() {
    let template = json!({"spec": {"deleteResource": false}});
    let mut world = applied(json!({"template": template}), &[("db/main.tf", DB), ("app/main.tf", APP)]);
    world.move_directory("db", None);
    let report = world.settle();
    assert!(report.notes[0].ends_with("until you delete them: s.db."), "{report:#?}");
    world.write_files(&[("orders/main.tf", "resource \"r\" \"orders\" {}")]);
    world.settle();
    assert_eq!(world.member("s.orders").rollout.directory, Some(DirectoryChange::PossiblyRenamed));
}

#[test]
fn a_removed_member_does_not_hold_back_the_commit_that_removes_its_dependant() {
    let mut spec = staged(json!({}));
    spec["overrides"] = json!([{"match": ["prod"], "spec": {"dependsOn": [{"name": "s.dev.db"}]}}]);
    let mut world =
        applied(spec, &[("dev/db/main.tf", DB), ("dev/other/main.tf", ""), ("prod/main.tf", APP)]);
    world.commit(|files| files.retain(|path, _| path.starts_with("dev/other")));
    for name in ["s.prod", "s.dev.db"] {
        world.settle();
        world.approve(name);
    }
    says(&world.settle(), SetReason::Applied, "");
    assert_eq!(names(&world), ["s.dev.other"]);
}

#[test]
fn no_commit_skips_a_promotion_for_a_member_that_is_being_deleted_or_has_files_of_its_own() {
    let deleted = json!({"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}});
    for (change, file) in
        [(deleted, "prod/a.tf"), (json!({"spec": {"varFiles": ["own.tfvars"]}}), "own.tfvars")]
    {
        let files = [("dev/main.tf", DB), ("prod/main.tf", DB)];
        let mut world = World::new(staged(json!({"requirePromotion": true})), &files);
        world.promote("prod", &hash(0));
        world.settle();
        world.patch("s.prod", change);
        world.write_files(&[(file, "")]);
        let prod = &world.settle().stages[1];
        assert_eq!((&prod.commit, &prod.next_commit), (&Some(hash(0)), &Some(hash(1))));
    }
}

#[test]
fn a_commit_passes_only_once_readers_have_taken_in_the_outputs_that_it_changed() {
    let mut spec = staged(json!({}));
    spec["overrides"] = json!([{"match": ["dev/app"], "spec": {"dependsOn": [{"name": "s.dev.db"}]}}]);
    let mut world = applied(spec, &[("dev/db/main.tf", DB), ("dev/app/main.tf", APP), ("prod/main.tf", DB)]);
    world.write_files(&[("dev/db/a.tf", ""), ("prod/a.tf", "")]);
    world.patch("s.dev.db", json!({"status": {"member": {"outputsDigest": "new"}}}));
    assert_eq!(world.settle().stages[1].commit, Some(hash(0)));
    world.patch("s.dev.app", json!({"status": {"member": {"dependencies": {"s.dev.db": "new"}}}}));
    assert_eq!(world.settle().stages[1].commit, Some(hash(1)));
}

#[test]
fn a_member_that_was_given_a_state_stays_although_no_commit_has_reached_it() {
    let files = [("dev/main.tf", DB), ("prod/main.tf", DB)];
    let mut world = World::new(staged(json!({"requirePromotion": true})), &files);
    world.settle();
    world.patch("s.prod", json!({"status": {"member": {"hasState": true}}}));
    world.edit_set(json!({"spec": {"exclude": ["prod"]}}));
    world.settle();
    assert_eq!(world.member("s.prod").rollout.directory, None);
}
