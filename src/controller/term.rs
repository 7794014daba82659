//! What a leader keeps in memory for as long as it leads, and how it finds that out at the start.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use tokio::sync::mpsc::UnboundedSender;
use tracing::info;

use super::Context;
use super::observe::Census;
use super::slots::{Class, Demand, Slots, Turn};
use crate::api::names::{ID_LABEL, ObjectName};
use crate::api::predecessor;
use crate::storage::{Result, objects};

const RETRY: Duration = Duration::from_secs(1);

pub struct Term {
    pub since: Timestamp,
    pub census: Census,
    slots: Mutex<Slots>,
    triggers: UnboundedSender<ObjectName>,
}

impl Term {
    pub async fn begin(context: &Context, triggers: UnboundedSender<ObjectName>) -> Self {
        let mut last_obstacle = String::new();
        loop {
            let obstacle = match (predecessor_pod(context).await, count_runs(context).await) {
                (Ok(Some(pod)), _) => format!("pod {pod} of kubevela/terraform-controller is not gone yet"),
                (Ok(None), Ok(slots)) => {
                    return Self {
                        since: super::now(),
                        census: Census::default(),
                        slots: slots.into(),
                        triggers,
                    };
                }
                (Err(error), _) | (_, Err(error)) => error.to_string(),
            };
            if std::mem::replace(&mut last_obstacle, obstacle.clone()) != obstacle {
                info!("waiting: {obstacle}");
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Returns the turn that `name` has now. Others whose turn has changed get a pass.
    pub fn with_slots(&self, name: &ObjectName, change: impl FnOnce(&mut Slots) -> Vec<ObjectName>) -> Turn {
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut slots).into_iter().for_each(|name| drop(self.triggers.send(name)));
        slots.turn(name)
    }
}

/// It may take no lease, so only its absence shows that it has stopped acting. This replica counts
/// as ready meanwhile, or a rolling update would never remove the last of those pods.
async fn predecessor_pod(context: &Context) -> Result<Option<String>> {
    let theirs = ListParams::default()
        .labels(predecessor::PODS)
        .fields("status.phase!=Failed,status.phase!=Succeeded");
    let pods = objects::api::<Pod>(&context.client, &context.settings.home).list_metadata(&theirs).await?;
    Ok(pods.items.first().map(ResourceExt::name_any))
}

async fn count_runs(context: &Context) -> Result<Slots> {
    let settings = &context.settings;
    let mut slots = Slots::new(settings.max_runs.into(), settings.max_runs_per_namespace.into());
    let mut params = ListParams::default().labels(ID_LABEL).fields("status.successful=0").limit(200);
    loop {
        let page = Api::<Job>::all(context.client.clone()).list(&params).await?;
        let is_live = |job: &&Job| job.status.as_ref().is_none_or(|it| it.failed.unwrap_or_default() == 0);
        let owners = page.iter().filter(is_live).filter_map(|job| ObjectName::owner_of(&job.metadata));
        // Each gets a pass for its Job, and that corrects whatever is wrong here.
        for owner in owners.filter(|owner| settings.serves(&owner.namespace)) {
            slots.update(&owner, Demand::Running(Class::Change));
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(slots);
        }
    }
}
