//! Checkpoints let a new leader skip a Configuration without reading any of its objects.
//!
//! A reconcile that finds nothing to do writes the version of every object that it read into the
//! ledger's annotation `at-rest`. The watches list those versions anyway. If all still agree, another
//! reconcile would find nothing to do either. A checkpoint that is missing or unreadable only costs
//! that reconcile.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::api::ResourceKind;
use crate::api::names::{AT_REST, ObjectName};
use crate::controller::kernel::queue::Queue;
use crate::controller::kernel::watch::key::{ObjectKey, ObjectVersion, stable_hash};
use crate::controller::kernel::watch::read_index::ReadSet;
use crate::controller::settings::Settings;
use crate::store::{Result, objects};

const FORMAT: u32 = 1;
const MAX_OBJECTS: usize = 200;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Checkpoint {
    version: u32,
    /// A hash of the settings under which the checkpoint was written.
    rules: u64,
    pub read: Vec<(ObjectKey, ObjectVersion)>,
    #[serde(rename = "wake")]
    pub requeue_at: Option<Timestamp>,
    /// `None` if the Configuration is gone.
    pub drifted: Option<bool>,
}

impl Checkpoint {
    /// `None` if the reconcile has read too much, or an object at two versions.
    pub fn new(
        settings: &Settings,
        reads: &ReadSet,
        requeue_at: Option<Timestamp>,
        drifted: Option<bool>,
    ) -> Option<Self> {
        let read = reads.versions().filter(|versions| versions.len() <= MAX_OBJECTS)?;
        Some(Self { version: FORMAT, rules: rules(settings), read, requeue_at, drifted })
    }

    pub fn holds_under(&self, settings: &Settings) -> bool {
        self.version == FORMAT && self.rules == rules(settings)
    }

    pub fn stored_in(ledger: &ObjectMeta) -> Option<Self> {
        serde_json::from_str(ledger.annotations.as_ref()?.get(AT_REST)?).ok()
    }

    /// Writes nothing if the stored checkpoint is good enough.
    pub async fn save(
        mut self,
        client: &Client,
        ledger: &Secret,
        queue: &Queue,
        reads: &ReadSet<'_>,
        dependency_ledgers: &BTreeSet<ObjectKey>,
    ) -> Result<()> {
        // This write changes the ledger's own version, so that version is left out. Instead, whoever saves a
        // ledger removes its checkpoint.
        let own = ObjectKey::new(ResourceKind::Secret, &ObjectName::of(&ledger.metadata));
        self.read.retain(|(key, _)| *key != own);

        // An earlier stored requeue time does no harm, and an overdue check gets a later time at every restart.
        // An earlier version of another ledger does no harm either: it costs one reconcile after a restart.
        // Updating it would change this ledger's version, and make every Configuration down the chain write too.
        let own_part = |read: &[(ObjectKey, ObjectVersion)]| {
            Vec::from_iter(
                read.iter()
                    .map(|&(key, version)| (key, (!dependency_ledgers.contains(&key)).then_some(version))),
            )
        };
        let is_good_enough = |stored: Self| {
            stored.requeue_at.is_some() == self.requeue_at.is_some()
                && stored.requeue_at <= self.requeue_at
                && own_part(&stored.read) == own_part(&self.read)
                && (stored.version, stored.rules, stored.drifted) == (self.version, self.rules, self.drifted)
        };
        if !Self::stored_in(&ledger.metadata).is_some_and(is_good_enough) {
            let patch = json!({"metadata": {"annotations": {AT_REST: json!(self).to_string()}}});
            let _held = queue.hold_events(own);
            let saved = objects::merge_unchanged(client, ledger, patch).await?;
            reads.expect_version(own, Some(ObjectVersion::of(ResourceKind::Secret, Some(&saved.metadata))));
        }
        Ok(())
    }
}

/// Hashes everything but objects that affects an idle Configuration. The image distinguishes builds of one
/// version.
fn rules(settings: &Settings) -> u64 {
    let Settings {
        image, engine, default_backend, check_interval, drift, shared_provider_namespaces, ..
    } = settings;
    stable_hash(&(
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
