//! One reconcile of one Configuration: observe, decide, act, and show the result.

use std::time::Duration;

use jiff::Timestamp;

use super::act::{self, Actor};
use super::decide::{Decision, Effect, Verdict, decide, decide_without_ledger, dependencies_of_no_concern};
use super::observe::{Observer, Originals};
use super::observed::refusals::Refusals;
use super::status;
use crate::api::Configuration;
use crate::api::names::ObjectName;
use crate::controller::reporting::notice::Notice;
use crate::controller::reporting::{events, notifications, patches};
use crate::controller::runtime::clock;
use crate::controller::runtime::context::Context;
use crate::controller::runtime::interests::Interest;
use crate::controller::runtime::leader_state::LeaderState;
use crate::controller::runtime::metrics::Shown;
use crate::controller::runtime::slots::{Class, Demand, Turn};
use crate::controller::runtime::subject::{Kind, Subject};
use crate::controller::triggers::checkpoint::Checkpoint;
use crate::store::{Error, Result, configurations};

/// `failures` counts the reconciles that have failed in a row. Returns when to look again unasked.
pub async fn reconcile(
    context: &Context,
    leader: &LeaderState,
    name: &ObjectName,
    failures: u32,
) -> Result<Option<Duration>> {
    let interest = &leader.configurations.interests.renew(name);
    // What a deletion does is decided from the spec as it is now.
    let is_live = |it: Option<&Configuration>| it.is_some_and(|it| !it.is_deleted());
    let get = configurations::get(&context.client, name);
    let configuration = interest
        .read_or_copy(Kind::Configuration, name, is_live, get)
        .await
        .inspect_err(|_| interest.forget_copies())?;
    let reconcile =
        Reconcile { context, leader, name, interest, configuration: configuration.as_ref(), failures };
    let result = reconcile.run().await;
    if result.is_err() || !is_live(configuration.as_ref()) || leader.runs_beside(name).is_none() {
        interest.forget_copies();
    }
    if !matches!(&result, Err(Failure::Unshown(error)) if error.is_passing()) {
        leader.forges.trigger(leader.projects().note_met(name));
    }
    let (error, is_shown) = match result {
        Ok(requeue_at) => return Ok(requeue_at.map(clock::until)),
        Err(Failure::Shown(error)) => (error, true),
        Err(Failure::Unshown(error)) => (error, false),
    };
    if !error.is_passing() {
        leader.demand(name, None);
        // Status could not say it. Repeats are thinned out, so as not to bury other Events.
        if !is_shown && (failures + 1).is_power_of_two() {
            let notice = Notice::warning(
                "ReconcileFailed",
                format!("The status cannot be brought up to date: {error}"),
            );
            reconcile.announce(None, &notice).await;
        }
    }
    Err(error)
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

#[derive(Clone, Copy)]
struct Reconcile<'a> {
    context: &'a Context,
    leader: &'a LeaderState,
    name: &'a ObjectName,
    interest: &'a Interest<'a>,
    configuration: Option<&'a Configuration>,
    failures: u32,
}

impl Reconcile<'_> {
    async fn run(self) -> Result<Option<Timestamp>, Failure> {
        let Self { context: Context { client, settings, .. }, name, configuration, .. } = self;
        let mut refusals = Refusals::default();
        let (decision, actor) = loop {
            let (decision, originals) = self.observe_and_decide(&refusals).await?;
            if self.interest.has_used_copies() && decision.effects.iter().any(Effect::starts_a_run) {
                self.interest.forget_copies();
                return Ok(Some(clock::now()));
            }
            let mut actor = Actor {
                client,
                settings,
                context: self.context,
                leader: self.leader,
                name,
                interest: self.interest,
                configuration,
                originals,
            };
            self.watch_for_the_run(&decision);
            match actor.perform_all(&decision.effects).await {
                Ok(()) => break (decision, actor),
                Err((_, error)) if error.is_passing() => return Err(error.into()),
                Err((index, error))
                    if decision.effects[index]
                        .optional_write()
                        .is_some_and(|it| refusals.note(it, error.to_string())) => {}
                Err((index, refusal)) => {
                    self.show_refusal(&actor, &decision, index, &refusal).await?;
                    return Err(Failure::Shown(refusal));
                }
            }
        };
        self.leader.demand(name, Some(decision.demand));
        self.leader
            .forges
            .trigger(self.leader.projects().note_entries(name, &decision.ledger.pull_requests.entries));

        let has_changed = self.show(&decision, false).await?;
        let drifted = decision.verdict.as_ref().map(|_| decision.ledger.is_drifted());
        if let Some(ledger) = actor.originals.ledger.as_ref().filter(|_| !has_changed && decision.is_idle())
            && let Some(checkpoint) = Checkpoint::new(settings, self.interest, decision.requeue_at, drifted)
        {
            self.interest.forget_copies();
            checkpoint.save(client, ledger, self.leader, self.interest).await?;
        }
        Ok(decision.requeue_at)
    }

    async fn observe_and_decide(self, refusals: &Refusals) -> Result<(Decision, Originals)> {
        let Self { context: Context { client, settings, .. }, leader, name, interest, configuration, .. } =
            self;
        let observer = Observer { client, settings, name, interest, leader };
        let (mut observed, originals) = match observer.observe(configuration.cloned()).await {
            Err(error @ Error::Unusable(..)) => {
                return Ok((decide_without_ledger(configuration, &error.to_string()), Originals::default()));
            }
            observation => observation?,
        };
        interest.settle(configuration.is_some() || observed.ledger.is_some());

        let now = clock::now();
        observed.refusals = refusals.clone();
        observed.turn = leader.turn(name);
        let mut decision = decide(&observed, settings, now);
        if matches!(decision.demand, Demand::Waiting(_)) {
            // With a slot free, the same reconcile starts the run.
            leader.demand(name, Some(decision.demand));
            observed.turn = leader.turn(name);
            if observed.turn == Turn::Granted {
                decision = decide(&observed, settings, now);
            }
        }
        self.limit_slot_of_pod(&mut decision, now);
        interest.disregard(dependencies_of_no_concern(&observed, &decision).iter().flat_map(|name| {
            [
                Subject::new(Kind::Configuration, name),
                Subject::new(Kind::Secret, &name.ledger(&settings.own_namespace)),
            ]
        }));
        Ok((decision, originals))
    }

    /// Only the ledger proves that there is a run. Without one, a slot is asked for because of some pod.
    fn limit_slot_of_pod(self, decision: &mut Decision, now: Timestamp) {
        if !matches!(decision.demand, Demand::Running(_)) || decision.ledger.runs.current.is_some() {
            return;
        }
        match self.leader.keep_slot_for_pod(self.name, now) {
            Some(until) => decision.requeue_at = decision.requeue_at.into_iter().chain([until]).min(),
            None => decision.demand = Demand::None,
        }
    }

    fn watch_for_the_run(self, decision: &Decision) {
        for effect in &decision.effects {
            if let Effect::CreateJob { job, .. } = effect {
                self.interest.watch(Kind::Job, job);
                self.interest.watch(Kind::Secret, &self.name.record(&self.context.settings.own_namespace));
            }
        }
    }

    /// `index` is that of the effect which was refused.
    async fn show_refusal(
        self,
        actor: &Actor<'_>,
        decision: &Decision,
        index: usize,
        refusal: &Error,
    ) -> Result<()> {
        let (effect, undone) = (&decision.effects[index], &decision.effects[index..]);
        // Unless it is the run that is kept from starting, the slot is needed as was decided.
        if !undone.iter().any(Effect::starts_a_run) {
            self.leader.demand(self.name, Some(decision.demand));
        }
        let verdict = Verdict { failures: self.failures + 1, ..act::explain(effect, refusal) };
        if effect.starts_a_run() && decision.demand == Demand::Running(Class::Check) {
            // A check or a preview that cannot start says nothing about whether the Configuration is ready.
            self.announce(
                decision.ledger.runs.last_number(),
                &Notice::warning("CheckFailed", verdict.message),
            )
            .await;
        } else {
            let (ledger, outputs) = (actor.ledger(), decision.outputs.clone());
            self.show(
                &Decision {
                    effects: Vec::new(),
                    verdict: Some(verdict),
                    ledger,
                    approval: None,
                    outputs,
                    ..*decision
                },
                true,
            )
            .await?;
        }
        Ok(())
    }

    /// Returns whether the status has changed.
    async fn show(self, decision: &Decision, is_refusal: bool) -> Result<bool> {
        let story = self.configuration.zip(decision.verdict.as_ref());
        self.leader.show(
            self.name,
            story.map(|(_, verdict)| Shown {
                reason: verdict.reason,
                is_drifted: decision.ledger.is_drifted(),
                attention: decision.attention().map(|(attention, _)| attention),
            }),
        );
        let Some((configuration, verdict)) = story else { return Ok(false) };
        let status = status::render(configuration, decision, verdict, clock::now());
        if configuration.status.as_ref() == Some(&status) {
            return Ok(false);
        }
        // They go first, since the new status is all that says that they were sent.
        for notification in status::notifications(
            configuration,
            &status,
            verdict,
            is_refusal,
            self.context.settings.console_url.as_deref(),
            clock::now(),
        ) {
            notifications::enqueue(self.context, self.leader, Some(configuration), &notification).await?;
        }
        let stored = patches::write_status(&self.context.client, configuration, &status).await?;
        self.interest.keep_copy(Kind::Configuration, self.name, configurations::decode(&stored));
        if let Some(notice) = status::transition(configuration.status.as_ref(), &status, verdict.reason) {
            self.announce(decision.ledger.runs.last_number(), &notice).await;
        }
        Ok(true)
    }

    async fn announce(self, run: Option<u32>, notice: &Notice) {
        events::announce(&self.context.client, self.name, self.configuration, run, notice).await;
    }
}
