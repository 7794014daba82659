//! Checkpoints let a new leader skip a Configuration without reading anything of it.
//!
//! A reconcile that finds nothing to do writes the version of every object that it read into the
//! ledger's annotation `at-rest`. The watches list those versions anyway. If all still agree, another
//! reconcile would find nothing to do either. A checkpoint that is missing or unreadable only costs
//! that reconcile.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::api::names::{AT_REST, ObjectName};
use crate::controller::runtime::interests::Interest;
use crate::controller::runtime::leader_state::LeaderState;
use crate::controller::runtime::settings::Settings;
use crate::controller::runtime::subject::{self, Kind, Subject, Version};
use crate::store::{Result, objects};

const FORMAT: u32 = 1;
const MAX_SUBJECTS: usize = 200;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Checkpoint {
    version: u32,
    /// A hash of the settings that it was written under.
    rules: u64,
    pub read: Vec<(Subject, Version)>,
    #[serde(rename = "wake")]
    pub requeue_at: Option<Timestamp>,
    /// `None` if the Configuration is gone.
    pub drifted: Option<bool>,
}

impl Checkpoint {
    /// `None` if the reconcile has read too much, or an object at two versions.
    pub fn new(
        settings: &Settings,
        interest: &Interest,
        requeue_at: Option<Timestamp>,
        drifted: Option<bool>,
    ) -> Option<Self> {
        let read = interest.versions().filter(|it| it.len() <= MAX_SUBJECTS)?;
        Some(Self { version: FORMAT, rules: rules(settings), read, requeue_at, drifted })
    }

    pub fn holds_under(&self, settings: &Settings) -> bool {
        self.version == FORMAT && self.rules == rules(settings)
    }

    pub fn stored_in(ledger: &ObjectMeta) -> Option<Self> {
        serde_json::from_str(ledger.annotations.as_ref()?.get(AT_REST)?).ok()
    }

    /// Writes nothing if the stored one will do.
    pub async fn save(
        mut self,
        client: &Client,
        ledger: &Secret,
        leader: &LeaderState,
        interest: &Interest<'_>,
    ) -> Result<()> {
        // This write changes the ledger's own version, so that is left out. Instead, whoever saves a
        // ledger removes its checkpoint.
        let own = Subject::new(Kind::Secret, &ObjectName::of(&ledger.metadata));
        self.read.retain(|(subject, _)| *subject != own);

        // An earlier time does no harm, and an overdue check gets a later one at every restart.
        // Nor does another ledger's earlier version, which costs one reconcile after a restart. Writing for that
        // would change this ledger's, and so make every Configuration further down a chain write too.
        let own_part = |read: &[(Subject, Version)]| {
            Vec::from_iter(read.iter().map(|&(subject, version)| {
                (subject, (!interest.is_others_ledger(subject)).then_some(version))
            }))
        };
        let will_do = |stored: Self| {
            stored.requeue_at.is_some() == self.requeue_at.is_some()
                && stored.requeue_at <= self.requeue_at
                && own_part(&stored.read) == own_part(&self.read)
                && (stored.version, stored.rules, stored.drifted) == (self.version, self.rules, self.drifted)
        };
        if !Self::stored_in(&ledger.metadata).is_some_and(will_do) {
            let patch = json!({"metadata": {"annotations": {AT_REST: json!(self).to_string()}}});
            let _held = leader.configurations.hold_news(own);
            let saved = objects::merge_unchanged(client, ledger, patch).await?;
            interest.publish(own, Some(Version::of(Kind::Secret, Some(&saved.metadata))));
        }
        Ok(())
    }
}

/// All that bears on an idle Configuration, and is not an object. The image tells builds of one version apart.
fn rules(settings: &Settings) -> u64 {
    let Settings {
        image, engine, default_backend, check_interval, drift, shared_provider_namespaces, ..
    } = settings;
    subject::hash(&(
        env!("CARGO_PKG_VERSION"),
        image,
        engine,
        default_backend,
        check_interval,
        drift,
        shared_provider_namespaces,
        settings.flux_hosts.is_empty(),
    ))
}
