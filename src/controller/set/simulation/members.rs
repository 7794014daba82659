//! What a Configuration's reconciler does, as far as its set can tell.

use serde_json::{Value, json};

use super::world::{World, hash, index};
use crate::api::names::{APPROVE, FINALIZER};
use crate::api::{DirectoryChange, Reason};

/// A module with this in one of its files fails.
pub const BROKEN: &str = "# broken";

impl World {
    /// One reconcile of one member. An apply takes two.
    pub fn step_member(&mut self, name: &str) {
        let Some(object) = self.objects.get(name).cloned() else { return };
        let member = self.member(name).clone();
        let is_approved =
            object["metadata"]["annotations"][APPROVE] == json!(json!(member.rollout).to_string());
        if member.rollout.directory == Some(DirectoryChange::Removed) {
            if self
                .members()
                .iter()
                .any(|other| other.has_finalizer && other.depends_on.contains(&member.name))
            {
                return self.report(name, Reason::DependencyNotReady, json!({}));
            }
            if member.progress.has_applied && !is_approved {
                return self.report(name, Reason::AwaitingApproval, json!({"attention": "AwaitingApproval"}));
            }
            if member.has_finalizer {
                self.patch(name, json!({"metadata": {"finalizers": null}, "status": null}));
            }
            return self.report(name, Reason::Destroyed, json!({}));
        }
        self.patch(name, json!({"metadata": {"finalizers": [FINALIZER]}}));
        let Some(commit) = member.rollout.commit.as_deref().map(index) else {
            return self.report(
                name,
                if member.set.is_some() { Reason::AwaitingRollout } else { Reason::Applied },
                json!({}),
            );
        };
        if member.has_applied_its_commit() {
            return self.report(name, Reason::Applied, json!({"attention": null}));
        }
        let due = json!({"appliedCommit": null, "attention": null});
        let mut dependencies = object["spec"]["dependsOn"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|written| written["name"].as_str().unwrap());
        let is_ready = |name| {
            self.objects.contains_key(name) && self.member(name).progress.reason == Some(Reason::Applied)
        };
        let is_broken = self.commits[commit].0.iter().any(|(path, text)| {
            path.starts_with(&format!("{}/", member.identity.path)) && text.contains(BROKEN)
        });
        if member.progress.reason == Some(Reason::Applying) {
            self.applies.push((member.identity.clone(), commit));
            self.report(
                name,
                Reason::Applied,
                json!({"appliedCommit": hash(commit), "revision": hash(commit)}),
            );
        } else if !dependencies.all(is_ready) {
            self.report(name, Reason::DependencyNotReady, due);
        } else if is_broken {
            self.report(name, Reason::PlanFailed, json!({"appliedCommit": null, "attention": "Failed"}));
        } else if member.rollout.directory == Some(DirectoryChange::PossiblyRenamed) && !is_approved {
            self.report(
                name,
                Reason::AwaitingApproval,
                json!({"appliedCommit": null, "attention": "AwaitingApproval"}),
            );
        } else {
            self.check_order(&member, commit);
            self.report(name, Reason::Applying, due);
        }
    }

    fn report(&mut self, name: &str, reason: Reason, mut status: Value) {
        let generation = &self.objects[name]["metadata"]["generation"];
        status["conditions"] = json!([{
            "type": "Ready", "status": if reason == Reason::Applied { "True" } else { "False" }, "reason": reason, "message": "",
            "observedGeneration": generation, "lastTransitionTime": "2027-01-01T00:00:00Z",
        }]);
        self.patch(name, json!({"status": status}));
    }

    pub fn approve(&mut self, name: &str) {
        let rollout = json!(self.member(name).rollout).to_string();
        self.patch(name, json!({"metadata": {"annotations": {APPROVE: rollout}}}));
    }
}
