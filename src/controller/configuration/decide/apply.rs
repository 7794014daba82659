//! A live Configuration: make the infrastructure match the spec.

use super::effect::Effect;
use super::intent::{Intent, Wish};
use super::policy::Policy;
use super::{Pass, Step, Verdict, adoption, check, invalid, launch, order, outputs, request, run, state};
use crate::api::{Configuration, Reason};
use crate::model::inputs::Work;
use crate::model::ledger::Ledger;
use crate::model::record::AwsRegion;
use crate::model::spec::ignored;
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
    request::take(pass, configuration)?;
    point_out_ignored_fields(pass, configuration)?;
    let state = state::secure(pass)?;
    let published = outputs::publish(pass, configuration, state.content);

    // Concluding a run may have pinned the region, so the wish is formed anew.
    let (wish, policy) = (Wish::of(pass, configuration)?, policy?);
    request::tie_options_to(pass, &wish.recipe);
    let wants_correction = check::wants_correction(pass, &policy) && !is_suspended && wish.work().is_ok();
    check::track_correction(pass, wants_correction);
    let is_applied = pass.ledger.applied == Some(pass.ledger.key.digest(&wish.recipe));
    if !is_applied || wants_correction {
        let intent = match is_suspended {
            true => Err(Verdict::new(Reason::Suspended, "A run is due, but spec.suspend is set.")),
            false => Intent::apply(pass, configuration, &wish),
        };
        // Checks go on while a plan waits, since a new commit or drift may outdate it.
        if let Some(waiting) = intent.as_ref().ok().and_then(|it| launch::wait_for_approval(pass, it).err()) {
            check::start_if_due(pass, configuration, &wish, &policy, &state);
            return Err(waiting);
        }
        run::call_off(pass);
        return launch::start(pass, &intent?, &state);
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

/// With no state yet, ignoring a backend would start a new one and create everything again. A
/// Configuration that has a state must keep it, and so only gets a note.
fn point_out_ignored_fields(pass: &mut Pass, configuration: &Configuration) -> Step {
    let Ledger { state, external, predecessor, .. } = &pass.ledger;
    let is_stored = pass.seen.state.as_ref().is_some_and(|site| site.stored.is_some());
    let is_new = state.is_none() && external.is_none() && predecessor.is_none() && !is_stored;
    if let Some(sentence) = ignored::unselected_backend(&configuration.spec).filter(|_| is_new) {
        return invalid(sentence + " Add that, or remove the field.");
    }
    pass.notes.extend(ignored::fields(&configuration.spec).into_iter().map(|(_, sentence)| sentence));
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
    if let Some(AwsRegion::OfThePod(region)) = &pass.ledger.aws_region {
        pass.notes.push(format!(
            "The cluster sets AWS_REGION={region}, which earlier runs preferred to the specified region, so runs \
             go on using it. Set AWS_REGION in spec.JobEnv to settle which is meant."
        ));
    }
    if let Some(run) = pass.ledger.runs.iter().find(|run| !run.unrecorded.is_empty()) {
        let resources = text::list(&run.unrecorded, 5);
        pass.notes
            .push(format!("Run {} was killed, and may have left a second copy of {resources}.", run.number));
    }
    Verdict::new(Reason::Applied, "The module is applied and its outputs are current.")
}
