//! A live Configuration: make the infrastructure match the spec.

use super::intent::{Intent, Wish};
use super::{Effect, Pass, Step, Verdict, launch, outputs, run, state};
use crate::api::{Configuration, Reason};
use crate::text;

pub fn converge(pass: &mut Pass, configuration: &Configuration) -> Step<Verdict> {
    take_on(pass, configuration)?;

    let wanted = Wish::of(pass, configuration).and_then(|wish| Intent::apply(pass, configuration, &wish));
    if let Err(under_way) = run::follow(pass, wanted.as_ref().ok()) {
        outputs::repair(pass, configuration);
        return Err(under_way);
    }
    let state = state::secure(pass)?;
    let published = outputs::publish(pass, configuration, state.content);

    // Concluding a run may have pinned the region, so the wish is formed anew.
    let wish = Wish::of(pass, configuration)?;
    if pass.ledger.applied != Some(pass.ledger.key.digest(&wish.recipe)) {
        let intent = Intent::apply(pass, configuration, &wish)?;
        return launch::start(pass, &intent, &state);
    }
    match wish.work() {
        // This is what is applied, even if the run's own inputs were lost before it was concluded.
        Ok(work) => pass.ledger.retained = Some(work),
        Err(not_ready) => pass.notes.push(format!("The next run would wait: {}", not_ready.message)),
    }
    published?;
    Ok(applied(pass))
}

/// The ledger comes before the finalizer, so that a finalizer with no ledger means a lost ledger.
fn take_on(pass: &mut Pass, configuration: &Configuration) -> Step {
    if pass.seen.ledger.is_none() {
        state::rule_out_a_lost_past(pass, configuration)?;
        pass.save();
    }
    (pass.ledger.retired, pass.ledger.doomed, pass.ledger.destroyed) = (false, None, false);
    if !configuration.has_finalizer() {
        pass.emit(Effect::AddFinalizer);
    }
    Ok(())
}

fn applied(pass: &mut Pass) -> Verdict {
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
