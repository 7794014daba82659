//! Which pull request needs a plan, and what its run is given.

use std::borrow::Cow;

use crate::api::{Configuration, Reason};
use crate::controller::configuration::decide::candidate::{Candidate, RunSpec, valid_work};
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::halt::{Halt, Step, Waiting};
use crate::controller::configuration::decide::desired::DesiredState;
use crate::controller::configuration::decide::facts::{Facts, after};
use crate::controller::configuration::decide::provider;
use crate::controller::configuration::observed::Following;
use crate::model::ledger::{HeadPlan, Ledger, PullRequest};
use crate::model::pull_request::row::State;
use crate::model::run::kind::{Fate, PullRequestRef, RunKind};
use crate::model::spec::validation;
use crate::text;

/// The limit on attempts at a plan whose failure may not be caused by the branch.
const MAX_ATTEMPTS: u32 = 3;

/// Whether some open pull request has yet to get its first plan.
pub fn is_any_due(facts: &Facts, ledger: &Ledger) -> bool {
    let is_unplanned =
        |entry: &PullRequest| entry.merge.is_none() && entry.preview.is_none() && entry.obstacle.is_none();
    is_followed(facts) && ledger.pull_requests.entries.values().any(is_unplanned)
}

/// The numbers of the open pull requests that have no successful plan, oldest first. A user's Preview takes
/// priority over pull requests.
pub fn without_a_plan(facts: &Facts, ledger: &Ledger) -> Vec<u32> {
    if !ledger.runs.has_room_for_preview() || !is_followed(facts) || facts.observed.next_preview().is_some() {
        return Vec::new();
    }
    let entries = ledger.pull_requests.entries.iter();
    entries
        .filter(|(_, entry)| entry.merge.is_none() && State::of(entry) != State::Success)
        .map(|(number, _)| *number)
        .collect()
}

/// `None` if the pull request's last plan failed, and a retry would fail too or is not due yet.
pub fn candidate_if_due(
    facts: &Facts,
    draft: &mut Draft,
    configuration: &Configuration,
    number: u32,
) -> Option<Candidate> {
    let entry = draft.ledger.pull_requests.entries.get(&number)?.clone();
    let planned = PullRequestRef {
        number,
        head: entry.head,
        basis: String::new(),
        has_last_outputs: false,
        fate: entry.fate,
    };
    let spec = run_spec(facts, &draft.ledger, configuration, &planned);
    let basis = spec.as_ref().ok().and_then(|spec| Some(&spec.kind.pull_request()?.basis));
    if entry.preview.is_some_and(|last| !is_worth_repeating(facts, draft, &last, basis)) {
        return None;
    }
    Some(Candidate { kind: RunKind::PullRequest(planned), dependencies: Ok(()), spec })
}

/// Records what blocks the pull request's first plan, for the comment. `obstacle` is `None` once the plan
/// is starting.
pub fn record_obstacle(ledger: &mut Ledger, number: u32, obstacle: Option<&Halt>) {
    if let Some(entry) = ledger.pull_requests.entries.get_mut(&number)
        && entry.preview.is_none()
    {
        entry.obstacle = obstacle.map(|halt| text::line(halt.message(), 500));
    }
}

fn is_followed(facts: &Facts) -> bool {
    matches!(facts.observed.git.pull_requests, Following::Updated(_))
}

fn run_spec(
    facts: &Facts,
    ledger: &Ledger,
    configuration: &Configuration,
    planned: &PullRequestRef,
) -> Step<RunSpec> {
    let mut merged = Cow::Borrowed(configuration);
    if let Some(Fate::Moved { path, var_files }) = &planned.fate {
        let spec = &mut merged.to_mut().spec;
        (spec.path, spec.var_files) = (Some(path.clone()), Some(var_files.clone()));
    }
    let configuration = &*merged;
    let mut desired = DesiredState::of(facts, ledger, configuration)?;
    let named = facts.observed.git.pull_request_provider.as_ref();
    if let Some(view) = named {
        provider::unambiguous("spec.git.pullRequests.providerRef", view)?;
    }
    let other_provider = named.filter(|view| Some(&view.name) != desired.recipe.provider.as_ref());
    if let Some(view) = other_provider {
        desired.access = match provider::access(view, &facts.observed.name.namespace, facts.settings) {
            Ok(offered) => Ok(offered.access),
            Err(unavailable) => Err(Waiting::new(Reason::ProviderNotReady, unavailable.why + ".")),
        };
    }
    let kind = RunKind::PullRequest(planned.clone());
    let mut spec = RunSpec::new(facts, ledger, configuration, &kind, valid_work(facts, &desired)?)?;
    if let Some(view) = other_provider {
        // Any other ServiceAccount may be an identity that can write.
        spec.pod.service_account_name = spec.work.access.service_account.clone();
        validation::service_account(spec.pod.service_account_name.as_deref())?;
        spec.use_provider(facts, Some(view.name.clone()));
    }
    let branch = ledger.source.tracked.as_ref().map(|tracked| &tracked.commit);
    spec.kind = RunKind::PullRequest(PullRequestRef {
        basis: ledger.key.digest(&(&spec.attempt, &spec.rule_sets, branch, ledger.runs.applies)),
        has_last_outputs: desired.dependencies.is_err(),
        ..planned.clone()
    });
    Ok(spec)
}

/// A successful plan is kept until the next push, so that the plan cannot change between review and merge.
/// A failed or denied plan is made again when `basis` changes.
fn is_worth_repeating(facts: &Facts, draft: &mut Draft, last: &HeadPlan, basis: Option<&String>) -> bool {
    if basis != Some(&last.basis) {
        return basis.is_some();
    }
    let Some(failure) = &last.failure else { return false };
    let is_lasting = matches!(
        failure.reason,
        Reason::MergeConflict | Reason::PolicyDenied | Reason::PlanFailed | Reason::Cancelled
    );
    if is_lasting || failure.count >= MAX_ATTEMPTS {
        return false;
    }
    let due = after(failure.at, facts.settings.retry_delay(failure.count));
    if facts.now < due {
        draft.requeue_at(due);
    }
    facts.now >= due
}
