//! What must hold whatever happens, and in whatever order.

use serde_json::Value;

use super::world::{World, index};
use crate::model::set::catalog::Entry;
use crate::model::set::identity::Identity;
use crate::model::set::member::Member;

/// The value that a person gives `spec.timeout`.
pub const EDITED: &str = "7m";

impl World {
    /// For a write by the set. Null is no object.
    pub fn check_write(&self, before: &Value, after: &Value) {
        if after.is_null() {
            return assert!(before["metadata"]["finalizers"].is_null(), "a deletion could destroy {before}");
        }
        assert!(
            before["spec"]["timeout"] != EDITED || after["spec"]["timeout"] == EDITED,
            "an edit is lost: {after}"
        );
        let [old, new] = [before, after].map(|object| &object["spec"]["git"]["rollout"]);
        let path = after["spec"]["path"].as_str().unwrap();
        let identity = Identity { path: path.into(), environment: None };
        if new["directory"] == "Removed"
            && old["directory"] != "Removed"
            && !before["status"]["revision"].is_null()
        {
            let since = old["commit"].as_str().map_or(0, index);
            assert!(
                self.commits[since..].iter().any(|(_, catalog)| !catalog.may_have(path)),
                "{path} has not vanished"
            );
        }
        let is_adopted = !before.is_null() && before["metadata"]["labels"].is_null();
        let Some(commit) =
            new["commit"].as_str().map(index).filter(|_| new["commit"] != old["commit"] && !is_adopted)
        else {
            return;
        };
        assert!(
            old["commit"].as_str().is_none_or(|old| index(old) < commit),
            "{path} goes back to commit {commit}"
        );
        let earlier = self.commits[commit]
            .1
            .entries
            .iter()
            .filter(|(_, entry)| entry.stage < self.template.stage_of(&identity));
        for (other, entry) in earlier {
            assert!(
                self.was_applied(other, entry, usize::MAX),
                "commit {commit} reaches {path} before {other} has applied it"
            );
        }
    }

    /// For a member whose apply begins.
    pub fn check_order(&self, member: &Member, commit: usize) {
        let catalog = &self.commits[commit].1;
        for producer in catalog.entries.get(&member.identity).iter().flat_map(|entry| &entry.reads) {
            assert!(
                self.was_applied(producer, &catalog.entries[producer], commit),
                "{} runs before {producer}",
                member.name
            );
        }
    }

    /// Whether the entry's files have been applied, or some of a commit after `superseded_after`.
    fn was_applied(&self, identity: &Identity, entry: &Entry, superseded_after: usize) -> bool {
        let of_the_module = self.applies.iter().filter(|(applied, _)| applied == identity);
        of_the_module.map(|(_, commit)| *commit).any(|commit| {
            let applied = self.commits[commit].1.entries.get(identity);
            commit > superseded_after || applied.is_some_and(|applied| applied.content == entry.content)
        })
    }

    /// For a set that has come to rest with every approval and promotion given.
    pub fn check_at_rest(&self) {
        let catalog = &self.commits[self.head()].1;
        let mut members = self.members();
        members.sort_by_key(|member| member.identity.clone());
        assert!(members.iter().map(|member| &member.identity).eq(catalog.entries.keys()), "{members:#?}");
        for (member, entry) in members.iter().zip(catalog.entries.values()) {
            let applied = &self.commits[index(member.progress.applied_commit.as_ref().unwrap())].1;
            assert_eq!(applied.entries[&member.identity].content, entry.content, "{}", member.name);
            assert_eq!(member.rollout.directory, None);
        }
    }
}
