//! A live Configuration: make the infrastructure match the spec.

use super::intent::{Intent, Wish};
use super::policy::{self, Policy};
use super::{Effect, Pass, Step, Verdict, adoption, check, launch, order, outputs, run, state};
use crate::api::{Configuration, Reason};
use crate::storage::inputs::Work;
use crate::text;

pub fn converge(pass: &mut Pass, configuration: &Configuration) -> Step<Verdict> {
    take_on(pass, configuration)?;
    let policy = Policy::of(pass, configuration);
    let is_suspended = configuration.spec.suspend == Some(true);
    if pass.ledger.is_changing() || pass.ledger.run.is_none() {
        let wanted = Wish::of(pass, configuration).and_then(|wish| Intent::apply(pass, configuration, &wish));
        if let Err(under_way) = run::follow(pass, wanted.as_ref().ok().filter(|_| !is_suspended)) {
            outputs::repair(pass, configuration);
            return Err(under_way);
        }
    }
    let is_checked = policy.as_ref().is_ok_and(|it| it.check_interval.is_some());
    check::follow(pass, is_checked && pass.seen.destination.is_none());
    pass.ledger.checked.take_if(|_| !is_checked);
    policy::take_request(pass, configuration)?;
    let state = state::secure(pass)?;
    let published = outputs::publish(pass, configuration, state.content);

    // Concluding a run may have pinned the region, so the wish is formed anew.
    let (wish, policy) = (Wish::of(pass, configuration)?, policy?);
    let wants_correction = check::wants_correction(pass, &policy) && !is_suspended && wish.work().is_ok();
    check::track_correction(pass, wants_correction);
    let is_applied = pass.ledger.applied == Some(pass.ledger.key.digest(&wish.recipe));
    if !is_applied || wants_correction {
        run::call_off(pass);
        if is_suspended {
            return Err(Verdict::new(Reason::Suspended, "A run is due, but spec.suspend is set."));
        }
        let intent = Intent::apply(pass, configuration, &wish)?;
        return launch::start(pass, &intent, &state);
    }
    match wish.work() {
        // This is what is applied, even if the run's own inputs were lost before it was concluded.
        Ok(work) => {
            let commit = pass.ledger.retained.take().and_then(|it| it.commit);
            pass.ledger.retained = Some(Work { commit, ..work });
        }
        Err(not_ready) => pass.notes.push(format!("The next run would wait: {}", not_ready.message)),
    }
    if wish.order.is_ok() {
        order::note_consumed(pass, &configuration.spec);
    }
    published?;
    check::start_if_due(pass, configuration, &wish, &policy, &state);
    Ok(applied(pass, is_suspended))
}

/// The ledger comes before the finalizer, so that a finalizer with no ledger means a lost ledger.
fn take_on(pass: &mut Pass, configuration: &Configuration) -> Step {
    if pass.seen.ledger.is_none() {
        adoption::account_for_past(pass, configuration)?;
        pass.save();
    }
    (pass.ledger.retired, pass.ledger.doomed, pass.ledger.destroyed) = (false, None, false);
    if !configuration.has_finalizer() {
        pass.emit(Effect::AddFinalizer);
    }
    Ok(())
}

fn applied(pass: &mut Pass, is_suspended: bool) -> Verdict {
    pass.notes.extend(is_suspended.then(|| "No run starts while spec.suspend is set.".to_owned()));
    if let Some(backend) = &pass.ledger.overridden_backend {
        let backend = text::line(backend, 40);
        pass.notes.push(format!(
            "The module's own backend {backend:?} is overridden; status.backend says where the state is."
        ));
    }
    if let Some(run) = pass.ledger.runs.iter().find(|run| !run.unrecorded.is_empty()) {
        let resources = text::list(&run.unrecorded, 5);
        pass.notes
            .push(format!("Run {} was killed, and may have left a second copy of {resources}.", run.number));
    }
    Verdict::new(Reason::Applied, "The module is applied and its outputs are current.")
}
