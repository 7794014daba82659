//! One pass over one Configuration: observe, decide, act, and show the result.

use std::time::Duration;

use jiff::Timestamp;

use super::act::{self, Actor};
use super::decide::{Decision, Notice, Verdict, decide, decide_blind};
use super::observe::{Observer, Originals};
use super::slots::{Class, Demand, Slots, Turn};
use super::term::Term;
use super::{Context, events, patches, status};
use crate::api::Configuration;
use crate::api::names::ObjectName;
use crate::storage::{Error, Result, objects};

/// `failures` counts the passes that have failed in a row. Returns when to look again unasked.
pub async fn reconcile(
    context: &Context,
    term: &Term,
    name: &ObjectName,
    failures: u32,
) -> Result<Option<Duration>> {
    let configuration = objects::get::<Configuration>(&context.client, name).await?;
    let result = pass(context, term, name, configuration.as_ref(), failures).await;
    if let Err(Failure::Shown(error) | Failure::Unshown(error)) = &result
        && !error.is_passing()
    {
        term.with_slots(name, |slots| slots.pass_up(name));
    }
    match result {
        // Status could not say it. Repeats are thinned out, so as not to bury other Events.
        Err(Failure::Unshown(error @ (Error::Refused { .. } | Error::Unusable(..)))) => {
            if (failures + 1).is_power_of_two() {
                let notice = Notice::warning(
                    "ReconcileFailed",
                    format!("The status cannot be brought up to date: {error}"),
                );
                events::announce(&context.client, name, configuration.as_ref(), &notice).await;
            }
            Err(error)
        }
        Err(Failure::Shown(error) | Failure::Unshown(error)) => Err(error),
        Ok(wake) => Ok(wake.map(|wake| Timestamp::now().duration_until(wake).try_into().unwrap_or_default())),
    }
}

enum Failure {
    Shown(Error),
    Unshown(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Unshown(error)
    }
}

async fn pass(
    context: &Context,
    term: &Term,
    name: &ObjectName,
    configuration: Option<&Configuration>,
    failures: u32,
) -> Result<Option<Timestamp>, Failure> {
    let Context { client, settings, configurations, .. } = context;
    let interest = configurations.renew(name);
    let observer =
        Observer { client, settings, name, interest: &interest, census: &term.census, since: term.since };
    let observation = observer.observe(configuration.cloned()).await;

    let now = super::now();
    let (decision, originals) = match observation {
        Ok((mut observed, originals)) => {
            interest
                .settle(configuration.is_some() || observed.ledger.as_ref().is_some_and(|it| !it.retired));
            observed.turn = term.with_slots(name, |_| Vec::new());
            let mut decision = decide(&observed, settings, now);
            if matches!(decision.demand, Demand::Waiting(_)) {
                // With a slot free, the same pass starts the run.
                let others = |slots: &mut Slots| {
                    slots.update(name, decision.demand).into_iter().filter(|it| it != name).collect()
                };
                observed.turn = term.with_slots(name, others);
                if observed.turn == Turn::Granted {
                    decision = decide(&observed, settings, now);
                }
            }
            (decision, originals)
        }
        Err(error @ Error::Unusable(..)) => {
            (decide_blind(configuration, &error.to_string()), Originals::default())
        }
        Err(error) => return Err(error.into()),
    };

    let mut actor = Actor { client, settings, name, configuration, originals };
    for effect in &decision.effects {
        match actor.perform(effect).await {
            Ok(()) => {}
            Err(error) if error.is_passing() => return Err(error.into()),
            // A check that cannot start says nothing about whether the Configuration is ready.
            Err(refusal) if effect.starts_a_run() && decision.demand == Demand::Running(Class::Check) => {
                let notice = Notice::warning("CheckFailed", act::explain(effect, &refusal).message);
                events::announce(client, name, configuration, &notice).await;
                return Err(Failure::Shown(refusal));
            }
            Err(refusal) => {
                let verdict = Verdict { failures: failures + 1, ..act::explain(effect, &refusal) };
                let so_far = Decision { ledger: actor.ledger(), ..decision };
                show(context, name, configuration, &so_far, &verdict, now).await?;
                return Err(Failure::Shown(refusal));
            }
        }
    }
    term.with_slots(name, |slots| slots.update(name, decision.demand));
    if let Some(verdict) = &decision.verdict {
        show(context, name, configuration, &decision, verdict, now).await?;
    }
    Ok(decision.wake)
}

async fn show(
    context: &Context,
    name: &ObjectName,
    configuration: Option<&Configuration>,
    decision: &Decision,
    verdict: &Verdict,
    now: Timestamp,
) -> Result<()> {
    let Some(configuration) = configuration else { return Ok(()) };
    let status = status::render(configuration, decision, verdict, now);
    if configuration.status.as_ref() == Some(&status) {
        return Ok(());
    }
    let stored = patches::write_status(&context.client, configuration, &status).await?;
    // Just after the CRD is upgraded, an API server may still prune by the old schema.
    if stored.status.is_none_or(|stored| stored.conditions.is_empty()) {
        return Err(Error::LostRace);
    }
    if let Some(notice) = status::transition(configuration.status.as_ref(), &status, verdict.reason) {
        events::announce(&context.client, name, Some(configuration), &notice).await;
    }
    Ok(())
}
