//! Reasons to doubt that a plan does what was meant. With any doubt, the plan waits for approval whatever
//! `requireApproval` says, and the status names the doubt.

use crate::api::{ApprovalPolicy, DirectoryChange, Plan, revision_noun};
use crate::controller::configuration::decide::approval;
use crate::controller::configuration::decide::candidate::RunSpec;
use crate::controller::configuration::decide::desired::commit_order;
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::observed::follower::Follower;
use crate::model::ledger::{Ledger, StateStore};
use crate::model::plan::approval_rule::ApprovalRule;
use crate::model::run::kind::RunKind;
use crate::text;

enum Doubt {
    /// The state already had resources when it was adopted, pushed or found.
    UnverifiedState,
    /// The resources were made elsewhere. The string says what differs.
    OtherAccount(String),
    /// An edit fetches whatever the branch or tag now points to, but nobody has asked for a revision beyond this
    /// one.
    UnrequestedRevision(String),
    /// The state has come from a Configuration that needed more approval than this one asks for.
    InheritedApproval(ApprovalPolicy),
    /// A commit has moved or removed a member's directory.
    Directory(DirectoryChange),
    /// The last run has found a Terragrunt unit where a plain module was applied. Each run checks that itself.
    NewToTerragrunt,
}

pub struct Doubts(Vec<Doubt>);

impl Doubts {
    pub fn about(facts: &Facts, ledger: &Ledger, spec: &RunSpec) -> Self {
        let doubts = [
            other_account(facts, ledger, spec),
            directory_change(facts, spec),
            (ledger.runs.found_unit && ledger.was_applied_without_terragrunt())
                .then_some(Doubt::NewToTerragrunt),
            ledger.state.is_unverified().then_some(Doubt::UnverifiedState),
            unrequested_revision(facts, ledger, spec),
            approval::inherited_requirement(facts, ledger).map(Doubt::InheritedApproval),
        ];
        Self(doubts.into_iter().flatten().collect())
    }

    /// The rule that the run must follow if the spec asks for `policy`. The rule has no key and no approval yet.
    pub fn rule(self, policy: ApprovalPolicy) -> ApprovalRule {
        let mut rule = ApprovalRule { policy, ..ApprovalRule::default() };
        for doubt in self.0 {
            match doubt {
                Doubt::UnverifiedState | Doubt::Directory(_) => rule.policy = ApprovalPolicy::Always,
                Doubt::OtherAccount(_) => {
                    (rule.policy, rule.is_other_account) = (ApprovalPolicy::Always, true)
                }
                Doubt::NewToTerragrunt => {}
                Doubt::UnrequestedRevision(revision) => rule.requested_revision = Some(revision),
                Doubt::InheritedApproval(policy) => rule.policy = rule.policy.max(policy),
            }
        }
        rule
    }

    /// Why `plan` waits, as a sentence with no full stop. `None` if no doubt applies to the plan.
    pub fn explain(&self, plan: &Plan) -> Option<String> {
        self.0.iter().find_map(|doubt| doubt.explain(plan))
    }
}

impl Doubt {
    fn explain(&self, plan: &Plan) -> Option<String> {
        Some(match self {
            Self::UnverifiedState => {
                "The state has resources that no run of this controller has vouched for, and the plan would change things".into()
            }
            Self::OtherAccount(differences) => {
                let left_behind = if plan.orphaned.is_empty() {
                    "Whatever is made anew may leave its original behind".into()
                } else {
                    format!("These are not found there, and would be orphaned: {}", text::list(&plan.orphaned, 10))
                };
                format!("This may be another account or region: {differences}. {left_behind}. Undo that edit, or approve the plan")
            }
            Self::UnrequestedRevision(applied) => {
                let fetched = plan.revision.as_ref().filter(|fetched| *fetched != applied)?;
                if plan.destroy + plan.forget == 0 {
                    return None;
                }
                format!(
                    "{} {fetched} has come along unasked, after {applied}, and the plan deletes or replaces something",
                    revision_noun(fetched)
                )
            }
            Self::Directory(DirectoryChange::Removed) => {
                "The module is gone from the repository. Approve the destroy, bring the module back, or set \
                 spec.deleteResource to false to keep the infrastructure. If it has only moved, set spec.path"
                    .into()
            }
            Self::Directory(DirectoryChange::Renamed) => {
                "The module's directory seems to have been renamed, and the plan would change things".into()
            }
            Self::Directory(DirectoryChange::PossiblyRenamed) => {
                "Another module has vanished as this one appeared. If it has only moved here, set spec.path on the \
                 Configuration that has its state, or this plan would make everything a second time"
                    .into()
            }
            Self::NewToTerragrunt => {
                "The module was applied without Terragrunt, and is now run through its terragrunt.hcl".into()
            }
            Self::InheritedApproval(policy) => format!(
                "The state comes from a Configuration with requireApproval {policy:?}, which holds until a plan is approved"
            ),
        })
    }
}

fn directory_change(facts: &Facts, spec: &RunSpec) -> Option<Doubt> {
    let change = facts.observed.configuration.as_ref()?.spec.directory_change()?;
    matches!(spec.kind, RunKind::Apply | RunKind::Destroy).then_some(Doubt::Directory(change))
}

fn other_account(facts: &Facts, ledger: &Ledger, spec: &RunSpec) -> Option<Doubt> {
    // A pull request may be planned with other credentials on purpose.
    if spec.kind.pull_request().is_some() || !may_have_resources(facts, ledger) {
        return None;
    }
    ledger.deployed.differences_in_account(&spec.work).map(Doubt::OtherAccount)
}

fn may_have_resources(facts: &Facts, ledger: &Ledger) -> bool {
    match &ledger.state.store {
        StateStore::Unknown => false,
        StateStore::Secrets(_) => {
            facts.state_content().is_some_and(|content| !content.summary.is_provably_empty())
        }
        StateStore::External(known) => known.resources != Some(0),
    }
}

fn unrequested_revision(facts: &Facts, ledger: &Ledger, spec: &RunSpec) -> Option<Doubt> {
    let configuration = facts.observed.configuration.as_ref()?;
    if configuration.spec.rollout().is_some() {
        return None;
    }
    let deployed = ledger.deployed.work.as_ref()?;
    let follower = Follower::of(&configuration.spec, ledger, facts.settings);
    let own_commit = follower.as_ref().and_then(|own| commit_order::own_commit(own, ledger));
    // There is no way to know whether a commit that only a dependency has seen is newer than the applied one.
    let is_borrowed = spec.commit.is_some() && spec.commit != own_commit;
    // A registry's versions and an artifact's tag are also followed through corrections.
    let is_correction = ledger.sync.applied.pending_correction().is_some();
    // A request for a replacement or a target is not a request for a new commit.
    let is_requested = ledger.request.is_pending && spec.options == Default::default();
    let is_edited = deployed.recipe.source != spec.work.recipe.source;
    let is_asked_for = follower.is_some() || is_correction || is_requested || is_edited;
    if spec.kind != RunKind::Apply || (is_asked_for && !is_borrowed) {
        return None;
    }
    ledger.deployed.last_whole_revision().cloned().map(Doubt::UnrequestedRevision)
}
