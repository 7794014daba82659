//! What is kept of a set from one reconcile to the next, to save requests. Losing it changes no decision.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::observed::{Hold, Observed, Other, Proposal};
use crate::api::{ConfigurationSet, SetReason};
use crate::model::invalid::Checked;
use crate::model::set::catalog::Catalog;
use crate::model::set::template::Template;

/// How long a failed listing or a refused write is not tried again.
const RETRY: Duration = Duration::from_secs(30);

pub struct Memory {
    /// The UID and the generation of the set that all of this is for.
    version: (Option<String>, Option<i64>),
    pub template: Arc<Template>,
    pub catalogs: BTreeMap<String, Result<Arc<Catalog>, Hold>>,
    pub proposals: BTreeMap<String, Result<Arc<Proposal>, String>>,
    pub others: Vec<Other>,
    pub refusals: BTreeMap<String, String>,
    pub retry_at: Option<Timestamp>,
}

impl Memory {
    /// What still holds of `kept`.
    pub fn for_set(set: &ConfigurationSet, kept: Option<Self>, now: Timestamp) -> Checked<Self> {
        let version = (set.metadata.uid.clone(), set.metadata.generation);
        let Some(mut memory) = kept.filter(|kept| kept.version == version) else {
            let (catalogs, proposals, others, refusals) = Default::default();
            return Ok(Self {
                version,
                template: Template::new(set)?.into(),
                catalogs,
                proposals,
                others,
                refusals,
                retry_at: None,
            });
        };
        if memory.retry_at.take_if(|time| *time <= now).is_some() {
            memory.catalogs.retain(|_, catalog| !is_worth_retrying(catalog));
            memory.proposals.retain(|_, proposal| proposal.is_ok());
            memory.refusals.clear();
        }
        Ok(memory)
    }

    pub fn keep(&mut self, observed: Observed, now: Timestamp) {
        let needed = observed.commits();
        (self.catalogs, self.others, self.refusals) = (observed.catalogs, observed.others, observed.refusals);
        self.proposals = observed.proposals.unwrap_or_default();
        self.catalogs.retain(|commit, _| needed.contains(commit));
        let has_failures = !self.refusals.is_empty()
            || self.catalogs.values().any(is_worth_retrying)
            || self.proposals.values().any(Result::is_err);
        self.retry_at = if has_failures { self.retry_at.or(now.checked_add(RETRY).ok()) } else { None };
    }
}

fn is_worth_retrying(catalog: &Result<Arc<Catalog>, Hold>) -> bool {
    catalog.as_ref().is_err_and(|hold| hold.reason == SetReason::ListingFailed)
}
