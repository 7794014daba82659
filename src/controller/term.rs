//! What a leader keeps in memory for as long as it leads, and how it finds that out at the start.

use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tracing::info;

use super::interests::Interests;
use super::metrics::{Shown, Tally};
use super::observe::Census;
use super::slots::{Class, Demand, Slots, Turn};
use super::{Context, lock};
use crate::api::names::{ID_LABEL, ObjectName};
use crate::predecessor;
use crate::storage::meta::Meta;
use crate::storage::{Result, objects};

const RETRY: Duration = Duration::from_secs(1);

pub struct Term {
    pub since: Timestamp,
    pub census: Census,
    pub configurations: Audience,
    pub providers: Audience,
    slots: Mutex<Slots>,
    tally: Mutex<Tally>,
}

/// The objects of one kind that get passes.
pub struct Audience {
    pub interests: Interests,
    triggers: UnboundedSender<(ObjectName, Duration)>,
}

impl Audience {
    pub fn new() -> (Self, UnboundedReceiver<(ObjectName, Duration)>) {
        let (triggers, triggered) = unbounded_channel();
        (Self { interests: Interests::default(), triggers }, triggered)
    }

    pub fn trigger(&self, names: impl IntoIterator<Item = ObjectName>) {
        self.trigger_within(Duration::ZERO, names);
    }

    /// An earlier pass makes this one needless.
    pub fn trigger_within(&self, delay: Duration, names: impl IntoIterator<Item = ObjectName>) {
        // Sending fails only when the queue is being shut down.
        names.into_iter().for_each(|name| drop(self.triggers.send((name, delay))));
    }
}

impl Term {
    pub async fn begin(context: &Context, configurations: Audience, providers: Audience) -> Self {
        let mut last_obstacle = String::new();
        let slots = loop {
            let obstacle = match (predecessor_pod(context).await, count_runs(context).await) {
                (Ok(Some(pod)), _) => format!("pod {pod} of kubevela/terraform-controller is not gone yet"),
                (Ok(None), Ok(slots)) => break slots,
                (Err(error), _) | (_, Err(error)) => error.to_string(),
            };
            if std::mem::replace(&mut last_obstacle, obstacle.clone()) != obstacle {
                info!("waiting: {obstacle}");
            }
            tokio::time::sleep(RETRY).await;
        };
        configurations.trigger(slots.holders().cloned());
        let tally = Tally::new(&context.metrics).into();
        Self {
            since: super::now(),
            census: Census::default(),
            configurations,
            providers,
            slots: slots.into(),
            tally,
        }
    }

    pub fn turn(&self, name: &ObjectName) -> Turn {
        lock(&self.slots).turn(name)
    }

    /// How many runs are under way, if one of them is this Configuration's.
    pub fn runs_beside(&self, name: &ObjectName) -> Option<usize> {
        let slots = lock(&self.slots);
        slots.holds(name).then(|| slots.holders().len())
    }

    /// `None` passes a turn up. Others whose turn has changed get a pass.
    pub fn demand(&self, name: &ObjectName, demand: Option<Demand>) {
        let mut slots = lock(&self.slots);
        let changed = match demand {
            Some(demand) => slots.update(name, demand),
            None => slots.pass_up(name),
        };
        self.configurations.trigger(changed.into_iter().filter(|other| other != name));
        lock(&self.tally).note_demand(name, demand.unwrap_or(Demand::None), &slots);
    }

    pub fn show(&self, name: &ObjectName, shown: Option<Shown>) {
        lock(&self.tally).note_shown(name, shown);
    }
}

/// It may take no lease, so only its absence shows that it has stopped acting. This replica counts
/// as ready meanwhile, or a rolling update would never remove the last of those pods.
async fn predecessor_pod(context: &Context) -> Result<Option<String>> {
    let theirs = ListParams::default()
        .labels(predecessor::names::PODS)
        .fields("status.phase!=Failed,status.phase!=Succeeded");
    let pods = objects::api::<Meta<Pod>>(&context.client, &context.settings.home).list(&theirs).await?;
    Ok(pods.items.first().map(ResourceExt::name_any))
}

async fn count_runs(context: &Context) -> Result<Slots> {
    let settings = &context.settings;
    let mut slots = Slots::new(settings.max_runs.into(), settings.max_runs_per_namespace.into());
    let unfinished = ListParams::default().labels(ID_LABEL).fields("status.successful=0");
    let jobs = objects::list(&Api::<Meta<Job>>::all(context.client.clone()), unfinished).await?;
    // Some have failed. Each gets a pass, and that corrects whatever is wrong here.
    for owner in jobs.iter().filter_map(|job| ObjectName::owner_of(&job.metadata)) {
        if settings.serves(&owner.namespace) {
            slots.update(&owner, Demand::Running(Class::Change));
        }
    }
    Ok(slots)
}
