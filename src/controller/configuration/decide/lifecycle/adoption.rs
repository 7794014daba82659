//! A Configuration with no ledger may have a past: kubevela/terraform-controller has managed it, or its
//! ledger is lost. Nothing is written until that past is accounted for, so nothing is made twice and a
//! backup can be restored in any order.

use crate::api::names::ABANDON_STATE;
use crate::api::{Configuration, Reason};
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::OutputsEffect;
use crate::controller::configuration::decide::decision::halt::{Blocked, Halt, Step};
use crate::controller::configuration::decide::desired::DesiredState;
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::outputs;
use crate::controller::configuration::decide::run::pods;
use crate::controller::configuration::decide::state::{external, history, ownership};
use crate::controller::configuration::observed::StateView;
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::{KnownState, Ledger, Published, StateStore};
use crate::model::spec::placement::Wanted;
use crate::upstream::{Leftovers, Past};

/// The ledger is saved before the finalizer is added, so that a finalizer with no ledger means a past.
pub fn begin(facts: &Facts, draft: &mut Draft) -> Step {
    account_for_past(facts, draft)?;
    draft.save();
    Ok(())
}

/// Does nothing for a Configuration that has a ledger.
pub fn account_for_past(facts: &Facts, draft: &mut Draft) -> Step {
    let (None, Some(configuration)) = (&facts.observed.ledger, &facts.observed.configuration) else {
        return Ok(());
    };
    // No lineage is known. The UID is used instead, so that the annotation does not outlive a restore.
    let uid = configuration.metadata.uid.as_deref().unwrap_or_default();
    let starts_afresh = facts.annotation(ABANDON_STATE) == Some(uid);
    match &facts.observed.lifecycle.leftovers {
        None if starts_afresh => {}
        None => draft.ledger.state.store = lost_state(facts, &draft.ledger, configuration, uid)?,
        Some(leftovers) if starts_afresh => {
            pods::no_upstream_job(facts)?;
            draft.ledger.upstream = Some(leftovers.names.clone());
            return Err(Halt::LookAgain("Starting afresh.".into()));
        }
        Some(leftovers) => take_over(facts, draft, configuration, leftovers, uid)?,
    }
    Ok(())
}

/// A Configuration that this controller has managed before must at least find its state.
fn lost_state(facts: &Facts, ledger: &Ledger, configuration: &Configuration, uid: &str) -> Step<StateStore> {
    let shown = configuration.status.as_ref().and_then(|status| status.backend.as_ref());
    if !configuration.has_finalizer() && shown.is_none() {
        return Ok(StateStore::Unknown);
    }
    let was_in_secrets = shown.is_some_and(|backend| backend.secret_name.is_some());
    let default = if was_in_secrets { None } else { external::backend(facts, ledger, None) };
    let location = match (facts.wanted_place(configuration)?, default) {
        (Wanted::External(backend), _) | (_, Some(backend)) => return Ok(external::presume(facts, backend)),
        (Wanted::Secret((location, _)), None) => location,
    };
    let Some(view) = facts.observed.state.current.as_ref().filter(|view| view.stored.is_some()) else {
        let message = format!(
            "This Configuration has been managed before, but there is no state in Secret {location}. Restore it. \
             To start afresh instead, set the annotation {ABANDON_STATE}={uid}."
        );
        return Err(Blocked::new(Reason::StateMissing, message).into());
    };
    ownership::readable(facts, ledger, view)?;
    // The state is recorded when it is verified, like any state that is seen for the first time.
    Ok(StateStore::Unknown)
}

fn take_over(
    facts: &Facts,
    draft: &mut Draft,
    configuration: &Configuration,
    leftovers: &Leftovers,
    uid: &str,
) -> Step {
    let owns_connection =
        facts.observed.outputs.connection.as_ref().is_some_and(|connection| connection.is_ours);
    let past = leftovers.past(configuration, owns_connection);
    let view = facts.observed.state.current.as_ref().filter(|view| view.stored.is_some());
    let backend =
        facts.wanted_place(configuration).ok().and_then(Wanted::external).or(leftovers.external_backend());

    let obstacle = match view {
        Some(view) => {
            leftovers.shared_state(&view.location, uid).map(|why| Blocked::new(Reason::StateConflict, why))
        }
        None if past != Past::NeverRan && backend.is_none() => {
            let usual = facts.observed.state.current.as_ref().map(|view| &view.location);
            Some(Blocked::new(Reason::StateMissing, leftovers.missing_state(usual, uid)))
        }
        None => None,
    };
    if let Some(blocked) = obstacle {
        // The Jobs of kubevela/terraform-controller must neither write to a shared state nor create everything
        // again. But a Job that is the only proof of an attempt is kept.
        if let (true, Err(waiting)) = (view.is_some() || past == Past::Applied, pods::no_upstream_job(facts))
        {
            draft.halt_quietly(waiting);
        }
        return Err(blocked.into());
    }
    pods::no_upstream_job(facts)?;

    match (view, backend) {
        (Some(view), _) => adopt_state(facts, draft, configuration, leftovers, view, past)?,
        (None, Some(backend)) if past != Past::NeverRan => {
            draft.ledger.state.store = external::presume(facts, backend)
        }
        (None, _) => {}
    }
    draft.ledger.upstream = Some(leftovers.names.clone());
    // The Jobs of kubevela/terraform-controller set only `AWS_DEFAULT_REGION`, so the resources that they
    // created may be in the cluster's region.
    if past != Past::NeverRan || view.is_some() {
        draft.ledger.deployed.aws_region = None;
    }
    if past == Past::Applied {
        adopt_connection(facts, draft);
    }
    draft.emit_event(EventMessage::normal(
        "Adopted",
        "Took this Configuration over from kubevela/terraform-controller.".into(),
    ));
    Ok(())
}

fn adopt_state(
    facts: &Facts,
    draft: &mut Draft,
    configuration: &Configuration,
    leftovers: &Leftovers,
    view: &StateView,
    past: Past,
) -> Result<(), Blocked> {
    let content = ownership::readable(facts, &draft.ledger, view)?;
    let in_use = past == Past::Applied || !content.summary.is_provably_empty();
    let desired = DesiredState::of(facts, &draft.ledger, configuration).ok();
    let applied = desired.and_then(|desired| desired.runnable_work().ok()).filter(|work| {
        leftovers.accounts_for(&view.location, &content.summary) && leftovers.has_applied(work)
    });
    let unverified = in_use && applied.is_none();
    draft.ledger.state.store =
        StateStore::Secrets(KnownState { in_use, unverified, ..view.known_as(&content.summary.version) });
    if let Some(work) = applied {
        draft.ledger.record_applied(draft.ledger.key.digest(&work.recipe));
        draft.ledger.deployed.work = Some(work);
    }
    if in_use {
        history::back_up(draft, content.packed.clone());
    }
    Ok(())
}

/// Early releases of kubevela/terraform-controller set no labels, so a connection Secret is known to be the
/// right one only after an apply.
fn adopt_connection(facts: &Facts, draft: &mut Draft) {
    let found = facts.observed.outputs.connection.as_ref().filter(|connection| connection.is_claimable);
    if let Some((secret, found)) = facts.connection_secret().zip(found) {
        draft.emit_all((!found.is_ours).then_some(OutputsEffect::ClaimConnection));
        draft.owns_connection = true;
        let digest = outputs::digest(&draft.ledger.key, &found.content.data);
        draft.ledger.outputs.published = Some(Published {
            secret,
            digest,
            retain: false,
            labels: Default::default(),
            annotations: Default::default(),
        });
    }
}

/// Runs use the ServiceAccount of kubevela/terraform-controller until a user deletes it. A ServiceAccount that
/// is deleted with its namespace is still remembered.
pub fn refresh_account(facts: &Facts, ledger: &mut Ledger) {
    if let Some((known, leftovers)) =
        ledger.upstream.as_mut().zip(facts.observed.lifecycle.leftovers.as_ref())
        && !facts.observed.namespace.is_deleted
    {
        known.account.clone_from(&leftovers.names.account);
    }
}
