//! Taking a Configuration over from kubevela/terraform-controller, with no change to what it made.
//!
//! That controller's objects stay, so that going back to it applies nothing.

use std::time::Duration;

use super::effect::Effect;
use super::intent::Wish;
use super::{Pass, Step, Verdict, after, external, history, placement, state};
use crate::api::names::ABANDON_STATE;
use crate::api::{Configuration, Reason};
use crate::controller::configuration::observed::StateView;
use crate::controller::reporting::notice::Notice;
use crate::model::ledger::{KnownState, Published};
use crate::text;
use crate::upstream::Leftovers;

/// Its Jobs and pods carry no label to watch them by.
const RECHECK: Duration = Duration::from_secs(2);

/// For a Configuration with no ledger. Nothing is written until its past is accounted for.
pub fn account_for_past(pass: &mut Pass, configuration: &Configuration) -> Step {
    let Some(leftovers) = &pass.seen.leftovers else {
        return state::rule_out_a_lost_past(pass, configuration);
    };
    let uid = configuration.metadata.uid.as_deref().unwrap_or_default();
    if pass.annotation(ABANDON_STATE) == Some(uid) {
        wait_for_jobs(pass)?;
        pass.ledger.predecessor = Some(leftovers.names.clone());
        return Err(pass.look_again("Starting afresh."));
    }
    let site = pass.seen.state.as_ref().filter(|site| site.stored.is_some());
    let was_applied = was_applied(pass, configuration, leftovers);
    let has_run = was_applied || leftovers.pods.iter().any(|pod| pod.has_run);
    let backend = external_backend(pass, configuration, leftovers);
    match site {
        // Their Jobs, too, must stop writing to it.
        Some(site) => rule_out_rivals(site, leftovers, uid).inspect_err(|_| drop(wait_for_jobs(pass)))?,
        None if has_run && backend.is_none() => {
            // Their next attempt would make everything again. A Job that is the only proof stays.
            if was_applied {
                drop(wait_for_jobs(pass));
            }
            return Err(missing(pass, leftovers, uid));
        }
        None => {}
    }
    wait_for_jobs(pass)?;

    match (site, backend) {
        (Some(site), _) => adopt(pass, configuration, leftovers, site, was_applied)?,
        (None, Some(backend)) if has_run => external::expect_a_state(pass, backend),
        (None, _) => {}
    }
    pass.ledger.predecessor = Some(leftovers.names.clone());
    // Its Jobs set only `AWS_DEFAULT_REGION`, so what they made may be in the cluster's region.
    pass.ledger.aws_region.take_if(|_| has_run || site.is_some());
    take_connection(pass, configuration, was_applied);
    let message = "Took this Configuration over from kubevela/terraform-controller.";
    pass.last.push(Effect::Announce(Notice::normal("Adopted", message.into())));
    Ok(())
}

fn was_applied(pass: &Pass, configuration: &Configuration, leftovers: &Leftovers) -> bool {
    leftovers.shows_an_apply(configuration)
        || pass.seen.connection.as_ref().is_some_and(|it| it.is_ours)
        // This replaced whatever the status showed at first.
        || configuration.condition("Ready").is_some_and(|it| it.reason == Reason::StateMissing.to_string())
}

fn external_backend(
    pass: &Pass,
    configuration: &Configuration,
    leftovers: &Leftovers,
) -> Option<crate::model::module::backend::Backend> {
    let named = placement::wanted(&pass.seen.name, &configuration.spec, pass.settings)
        .ok()
        .and_then(|it| it.external());
    named.or(leftovers
        .module
        .as_ref()
        .filter(|it| it.backend.type_ != "kubernetes")
        .map(|it| it.backend.clone()))
}

fn missing(pass: &Pass, leftovers: &Leftovers, uid: &str) -> Verdict {
    let expected = leftovers.module.as_ref().and_then(|it| it.location()).or(pass
        .seen
        .state
        .as_ref()
        .map(|it| it.location.clone()));
    let place = expected.map(|location| format!(" in Secret {location}")).unwrap_or_default();
    let message = format!(
        "kubevela/terraform-controller has applied this Configuration, but there is no state{place}. Restore it, or \
         name its place in spec.backend. To start afresh instead, set the annotation {ABANDON_STATE}={uid}."
    );
    Verdict::new(Reason::StateMissing, message)
}

fn rule_out_rivals(site: &StateView, leftovers: &Leftovers, uid: &str) -> Step {
    if leftovers.rivals.is_empty() {
        return Ok(());
    }
    let rivals: Vec<_> = leftovers.rivals.iter().map(ToString::to_string).collect();
    let message = format!(
        "The state in Secret {} is shared with Configuration {}, so none of them runs. If it is not this one's, make sure \
         that spec.backend does not name it, and start afresh with the annotation {ABANDON_STATE}={uid}.",
        site.location,
        text::list(&rivals, 5)
    );
    Err(Verdict::new(Reason::StateConflict, message))
}

/// They take no lock. One that is between attempts is stopped, as it might go on for ever.
pub fn wait_for_jobs(pass: &mut Pass) -> Step {
    let Some(leftovers) = &pass.seen.leftovers else { return Ok(()) };
    let live = || leftovers.pods.iter().filter(|pod| !pod.has_ended);
    let open = || leftovers.jobs.iter().filter(|job| !job.is_over);
    let has_finished =
        |name: &str| leftovers.pods.iter().any(|pod| pod.job == name) && live().all(|pod| pod.job != name);
    let is_idle = |name: &str| {
        live().filter(|pod| pod.job == name).all(|pod| pod.idle_until.is_some_and(|it| it > pass.now))
    };
    // One whose pod has only just ended is about to say so, or to make another.
    let stoppable: Vec<_> =
        open().filter(|job| is_idle(&job.name.name) && !has_finished(&job.name.name)).collect();
    let waited_for =
        live().map(|pod| pod.name.beside(&pod.job)).chain(open().map(|job| job.name.clone())).next();
    let Some(waited_for) = waited_for else { return Ok(()) };
    for job in stoppable {
        pass.emit(Effect::DeleteJob(job.name.clone()));
        let message =
            format!("Stopped Job {} of kubevela/terraform-controller between two attempts.", job.name);
        pass.emit(Effect::Announce(Notice::normal("JobStopped", message)));
    }
    pass.wake_at(after(pass.now, RECHECK));
    let message = format!(
        "Waiting for Job {waited_for} of kubevela/terraform-controller to end. If it never will, delete it."
    );
    Err(Verdict::new(Reason::Queued, message))
}

fn adopt(
    pass: &mut Pass,
    configuration: &Configuration,
    leftovers: &Leftovers,
    site: &StateView,
    was_applied: bool,
) -> Step {
    let Some(stored) = &site.stored else { return Ok(()) };
    let content = state::readable(pass, site, stored)?;
    let in_use = was_applied || !content.summary.is_provably_empty();
    let is_plausible = leftovers.accounts_for(&site.location, &content.summary);
    let work = Wish::of(pass, configuration).and_then(|wish| wish.work()).ok();
    let applied = work.filter(|work| is_plausible && leftovers.has_applied(work));
    pass.ledger.state = Some(KnownState {
        in_use,
        unverified: in_use && applied.is_none(),
        ..state::fresh(site, &content.summary.version)
    });
    if let Some(work) = applied {
        let ledger = &mut pass.ledger;
        (ledger.applied, ledger.has_outputs, ledger.retained) =
            (Some(ledger.key.digest(&work.recipe)), true, Some(work));
    }
    if in_use {
        history::back_up(pass, content.packed.clone());
    }
    Ok(())
}

/// Early releases set no labels. Only after an apply is such a Secret known to be the right one.
fn take_connection(pass: &mut Pass, configuration: &Configuration, was_applied: bool) {
    let (Some(secret), Some(found)) = (configuration.spec.connection_secret(), &pass.seen.connection) else {
        return;
    };
    if was_applied && found.is_claimable {
        pass.effects.extend((!found.is_ours).then_some(Effect::ClaimConnection));
        pass.owns_connection = true;
        let digest = crate::controller::configuration::decide::outputs::digest(pass, &found.data);
        pass.ledger.published = Some(Published { secret, digest, retain: false });
    }
}

/// A namespace that is being deleted takes the account with it; that is no choice of the user's.
pub fn refresh_account(pass: &mut Pass) {
    if let (Some(known), Some(leftovers), false) =
        (&mut pass.ledger.predecessor, &pass.seen.leftovers, pass.seen.namespace_is_deleted)
    {
        known.account.clone_from(&leftovers.names.account);
    }
}
