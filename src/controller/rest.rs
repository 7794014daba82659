//! What lets a new leader leave a Configuration alone without reading anything of it.
//!
//! A pass that finds nothing to do notes, in an annotation of the ledger, the version of every
//! object that it read. The watches list those versions anyway. If all still agree, another pass
//! would find the same. The note is only a shortcut: one that is missing or unreadable costs a pass.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::decide::Decision;
use super::interests::Interest;
use super::settings::Settings;
use super::slots::Demand;
use super::subject::{self, Kind, Subject, Version};
use crate::api::Reason;
use crate::api::names::{AT_REST, ObjectName};
use crate::storage::{Result, objects};

const FORMAT: u32 = 1;
const MAX_SUBJECTS: usize = 200;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Rest {
    version: u32,
    rules: u64,
    pub read: Vec<(Subject, Version)>,
    pub wake: Option<Timestamp>,
    /// `None` if the Configuration is gone.
    pub drifted: Option<bool>,
}

impl Rest {
    pub fn of(ledger: &ObjectMeta, settings: &Settings) -> Option<Self> {
        let rest: Self = serde_json::from_str(ledger.annotations.as_ref()?.get(AT_REST)?).ok()?;
        (rest.version == FORMAT && rest.rules == rules(settings)).then_some(rest)
    }
}

/// All that bears on a Configuration at rest, and is not an object.
fn rules(settings: &Settings) -> u64 {
    let Settings { engine, default_backend, check_interval, drift, shared_provider_namespaces, .. } =
        settings;
    subject::hash(&(
        env!("CARGO_PKG_VERSION"),
        engine,
        default_backend,
        check_interval,
        drift,
        shared_provider_namespaces,
    ))
}

/// For a pass whose status was already as it should be.
pub async fn note(
    client: &Client,
    settings: &Settings,
    ledger: &Secret,
    decision: &Decision,
    interest: &Interest<'_>,
) -> Result<()> {
    let is_at_rest = decision.effects.is_empty()
        && decision.demand == Demand::None
        && decision.verdict.as_ref().is_none_or(|it| it.reason == Reason::Applied);
    let Some(mut read) = interest.versions().filter(|it| is_at_rest && it.len() <= MAX_SUBJECTS) else {
        return Ok(());
    };
    // The note changes the ledger's version. In its place, saving a ledger removes the note.
    let own = Subject::new(Kind::Secret, &ObjectName::of(&ledger.metadata));
    read.retain(|(subject, _)| *subject != own);
    let drifted = decision.verdict.as_ref().map(|_| decision.is_drifted());
    let rest = Rest { version: FORMAT, rules: rules(settings), read, wake: decision.wake, drifted };

    // Waking too early does no harm, and a check that is overdue is put off at every restart.
    let will_do = |noted: Rest| {
        noted.wake.is_some() == rest.wake.is_some()
            && noted.wake <= rest.wake
            && rest == Rest { wake: rest.wake, ..noted }
    };
    if !Rest::of(&ledger.metadata, settings).is_some_and(will_do) {
        let patch = json!({"metadata": {"annotations": {AT_REST: json!(rest).to_string()}}});
        let noted = objects::merge_unchanged(client, ledger, patch).await?;
        interest.publish(own, Some(Version::of(Kind::Secret, Some(&noted.metadata))));
    }
    Ok(())
}
