//! One reconcile of one Configuration: observe, decide, act, and show the result.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::act::{self, Actor};
use super::cache::CacheView;
use super::checkpoint::Checkpoint;
use super::decide::{
    Decision, Effect, RunnerEffect, Verdict, decide, decide_without_ledger, irrelevant_dependencies,
    of_status_change,
};
use super::leader::LeaderState;
use super::metrics::StatusSummary;
use super::observe::{Observer, Originals};
use super::observed::refusals::Refusals;
use super::slots::{Priority, SlotDemand, SlotGrant};
use super::status;
use crate::api::names::ObjectName;
use crate::api::{Configuration, ResourceKind};
use crate::controller::context::Context;
use crate::controller::kernel::clock;
use crate::controller::kernel::watch::key::ObjectKey;
use crate::controller::kernel::watch::read_index::ReadSet;
use crate::controller::reporting::event_message::EventMessage;
use crate::controller::reporting::{events, patches};
use crate::model::run::record::Fallback;
use crate::store::{Error, Result, configurations};

/// `failures` counts the reconciles that have failed in a row. Returns the delay after which to requeue.
pub async fn reconcile(
    context: &Context,
    leader: &LeaderState,
    name: &ObjectName,
    failures: u32,
) -> Result<Option<Duration>> {
    let reads = &leader.queue.reads.begin(name);
    let cache = &leader.cache.view(name);
    // What a deletion does is decided from the spec as it is now.
    let is_live =
        |configuration: Option<&Configuration>| configuration.is_some_and(|found| !found.is_deleted());
    let get = cache.get_or_read(name, is_live, configurations::get(&context.client, name));
    let configuration =
        reads.read(ResourceKind::Configuration, name, get).await.inspect_err(|_| cache.clear())?;
    let reconcile =
        Reconcile { context, leader, name, reads, cache, configuration: configuration.as_ref(), failures };
    let result = reconcile.run().await;
    if result.is_err() || !is_live(configuration.as_ref()) || leader.runs_beside(name).is_none() {
        cache.clear();
    }
    if !matches!(&result, Err(Failure::Unshown(error)) if error.is_transient()) {
        leader.others.pull_requests.mark_reconciled(name);
    }
    let (error, is_shown) = match result {
        Ok(requeue_at) => return Ok(requeue_at.map(clock::until)),
        Err(Failure::Shown(error)) => (error, true),
        Err(Failure::Unshown(error)) => (error, false),
    };
    if !error.is_transient() {
        leader.give_up_slot(name);
        // The status could not show the error. Repeats are rate-limited, so as not to bury other Events.
        if !is_shown && (failures + 1).is_power_of_two() {
            let event = EventMessage::warning(
                "ReconcileFailed",
                format!("The status cannot be brought up to date: {error}"),
            );
            reconcile.create_event(None, &event).await;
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

struct Decided {
    decision: Decision,
    originals: Originals,
    fallbacks: BTreeSet<Fallback>,
    dependency_ledgers: BTreeSet<ObjectKey>,
}

#[derive(Clone, Copy)]
struct Reconcile<'a> {
    context: &'a Context,
    leader: &'a LeaderState,
    name: &'a ObjectName,
    reads: &'a ReadSet<'a>,
    cache: &'a CacheView<'a>,
    configuration: Option<&'a Configuration>,
    failures: u32,
}

impl Reconcile<'_> {
    async fn run(self) -> Result<Option<Timestamp>, Failure> {
        let Self { context: Context { client, settings }, name, configuration, .. } = self;
        let mut refusals = Refusals::default();
        let (decision, actor, dependency_ledgers) = loop {
            let Decided { decision, originals, fallbacks, dependency_ledgers } =
                self.observe_and_decide(&refusals).await?;
            if self.cache.has_served_earlier_copies() && decision.effects.iter().any(Effect::starts_a_run) {
                self.cache.clear();
                return Ok(Some(clock::now()));
            }
            let mut actor = Actor {
                client,
                settings,
                context: self.context,
                leader: self.leader,
                name,
                cache: self.cache,
                configuration,
                originals,
                fallbacks,
            };
            self.watch_for_the_run(&decision);
            match actor.perform_all(&decision.effects).await {
                Ok(()) => break (decision, actor, dependency_ledgers),
                Err((_, error)) if error.is_transient() => return Err(error.into()),
                Err((index, error))
                    if decision.effects[index]
                        .optional_write()
                        .is_some_and(|write| refusals.note(write, error.to_string())) => {}
                Err((index, refusal)) => {
                    self.report_refusal(&actor, &decision, index, &refusal).await?;
                    return Err(Failure::Shown(refusal));
                }
            }
        };
        self.leader.set_slot_demand(name, decision.demand);
        self.leader.others.pull_requests.publish(name, &decision.ledger.pull_requests.entries);

        let has_changed = self.write_status(&decision, false).await?;
        let drifted = decision.verdict.as_ref().map(|_| decision.ledger.is_drifted());
        if let Some(ledger) = &actor.originals.ledger
            && !has_changed
            && decision.is_idle()
            && let Some(checkpoint) = Checkpoint::new(settings, self.reads, decision.requeue_at, drifted)
        {
            self.cache.clear();
            checkpoint.save(client, ledger, &self.leader.queue, self.reads, &dependency_ledgers).await?;
        }
        Ok(decision.requeue_at)
    }

    async fn observe_and_decide(self, refusals: &Refusals) -> Result<Decided> {
        let Self { context: Context { client, settings }, leader, name, reads, cache, configuration, .. } =
            self;
        let observer = Observer { client, settings, name, reads, cache, leader };
        let (mut observed, originals) = match observer.observe(configuration.cloned()).await {
            Err(error @ Error::Unusable(..)) => {
                let decision = decide_without_ledger(configuration, &error.to_string());
                return Ok(Decided {
                    decision,
                    originals: Originals::default(),
                    fallbacks: BTreeSet::new(),
                    dependency_ledgers: BTreeSet::new(),
                });
            }
            observation => observation?,
        };
        reads.finish(configuration.is_some() || observed.ledger.is_some());

        let now = clock::now();
        observed.controller.refusals = refusals.clone();
        observed.controller.slot = leader.slot_grant(name);
        let mut decision = decide(&observed, settings, now);
        if matches!(decision.demand, SlotDemand::Waiting(_)) {
            // With a slot free, the same reconcile starts the run.
            leader.set_slot_demand(name, decision.demand);
            observed.controller.slot = leader.slot_grant(name);
            if observed.controller.slot == SlotGrant::Granted {
                decision = decide(&observed, settings, now);
            }
        }
        self.limit_slot_of_pod(&mut decision, now);
        let ledger_key =
            |name: &ObjectName| ObjectKey::new(ResourceKind::Secret, &name.ledger(&settings.own_namespace));
        let irrelevant = irrelevant_dependencies(&observed, &decision);
        reads.remove(
            irrelevant
                .iter()
                .flat_map(|name| [ObjectKey::new(ResourceKind::Configuration, name), ledger_key(name)]),
        );
        let dependencies = observed.references.dependencies.keys();
        let dependency_ledgers =
            dependencies.map(|key| ledger_key(&key.parse().unwrap_or_else(|_| name.beside(key)))).collect();
        let fallbacks = observed
            .runner
            .current
            .and_then(|run| run.record)
            .map(|record| record.fallbacks)
            .unwrap_or_default();
        Ok(Decided { decision, originals, fallbacks, dependency_ledgers })
    }

    /// Only the ledger proves that there is a run. Without a run, the demand for a slot comes from some pod.
    fn limit_slot_of_pod(self, decision: &mut Decision, now: Timestamp) {
        if !matches!(decision.demand, SlotDemand::Running(_)) || decision.ledger.runs.current.is_some() {
            return;
        }
        match self.leader.keep_slot_for_pod(self.name, now) {
            Some(until) => decision.requeue_at = decision.requeue_at.into_iter().chain([until]).min(),
            None => decision.demand = SlotDemand::None,
        }
    }

    fn watch_for_the_run(self, decision: &Decision) {
        for effect in &decision.effects {
            if let Effect::Runner(RunnerEffect::CreateJob { job, .. }) = effect {
                self.reads.watch(ResourceKind::Job, job);
                self.reads
                    .watch(ResourceKind::Secret, &self.name.record(&self.context.settings.own_namespace));
            }
        }
    }

    /// `index` is the index of the refused effect.
    async fn report_refusal(
        self,
        actor: &Actor<'_>,
        decision: &Decision,
        index: usize,
        refusal: &Error,
    ) -> Result<()> {
        let effect = &decision.effects[index];
        let undone = &decision.effects[index..];
        // Unless the refusal keeps the run from starting, the decided slot demand still applies.
        if !undone.iter().any(Effect::starts_a_run) {
            self.leader.set_slot_demand(self.name, decision.demand);
        }
        let verdict = Verdict { failures: self.failures + 1, ..act::explain(effect, refusal) };
        if effect.starts_a_run() && decision.demand == SlotDemand::Running(Priority::ReadOnly) {
            // A check or a preview that cannot start says nothing about whether the Configuration is ready.
            self.create_event(
                decision.ledger.runs.last_number(),
                &EventMessage::warning("CheckFailed", verdict.message),
            )
            .await;
        } else {
            let ledger = actor.ledger();
            let outputs = decision.outputs.clone();
            self.write_status(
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
    async fn write_status(self, decision: &Decision, is_refusal: bool) -> Result<bool> {
        let shown = self.configuration.zip(decision.verdict.as_ref());
        self.leader.count_status(
            self.name,
            shown.map(|(_, verdict)| StatusSummary {
                reason: verdict.reason,
                is_drifted: decision.ledger.is_drifted(),
                attention: decision.attention().map(|(attention, _)| attention),
            }),
        );
        let Some((configuration, verdict)) = shown else { return Ok(false) };
        let status = status::render(configuration, decision, verdict, clock::now());
        if configuration.status.as_ref() == Some(&status) {
            return Ok(false);
        }
        // Notifications are sent first, since the new status is the only record that they were sent.
        for notification in of_status_change(
            configuration,
            &status,
            verdict,
            is_refusal,
            self.context.settings.console_url.as_deref(),
            clock::now(),
        ) {
            self.leader.others.notifiers.dispatch(Some(configuration), &notification).await?;
        }
        let stored = patches::write_status(&self.context.client, configuration, &status).await?;
        self.cache.update(self.name, configurations::decode(&stored));
        if let Some(event) = status::transition(configuration.status.as_ref(), &status, verdict.reason) {
            self.create_event(decision.ledger.runs.last_number(), &event).await;
        }
        Ok(true)
    }

    async fn create_event(self, run: Option<u32>, event: &EventMessage) {
        events::create(&self.context.client, self.name, self.configuration, run, event).await;
    }
}
