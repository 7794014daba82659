//! Reading a Configuration's report: its latest plan and log, and its past runs.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use serde::de::DeserializeOwned;

use super::cluster::Cluster;
use super::error::{Error, Result, fail};
use super::installation;
use crate::api::Configuration;
use crate::api::names::ObjectName;
use crate::model::gzip::gunzip;
use crate::model::pull_request::texts;
use crate::model::run::history::{self, Part, PastRun};
use crate::model::run::progress::RunProgress;
use crate::model::run::report::{OUTPUTS, PLAN, PROGRESS, RESOURCES, Text, WHOLE_PLAN};
use crate::model::state::output_listing::OutputListing;
use crate::store::objects;
use crate::text;

const MAX_PLAN: u64 = 32 * 1024 * 1024;

/// Empty if no run has written a report.
pub struct ReportSecret(BTreeMap<String, ByteString>);

impl ReportSecret {
    pub async fn of(cluster: &Cluster, configuration: &Configuration) -> Result<Self> {
        let name = ObjectName::of(&configuration.metadata);
        let mut secret = objects::get::<Secret>(&cluster.client, &name.report()).await?;
        // While the Configuration's namespace is being deleted, the report is in the controller's namespace,
        // which few users may read.
        if secret.is_none()
            && configuration.is_deleted()
            && let Ok(home) = installation::home(cluster).await
        {
            secret = objects::get(&cluster.client, &name.report_in(&home)).await?;
        }
        Ok(Self(secret.and_then(|secret| secret.data).unwrap_or_default()))
    }

    /// The latest log or plan.
    pub fn latest(&self, key: &str) -> Option<Text> {
        let mut text = Text::parse(&String::from_utf8_lossy(&self.0.get(key)?.0))?;
        if key == PLAN
            && let Some(whole) = self.0.get(WHOLE_PLAN)
        {
            text.body = String::from_utf8_lossy(&gunzip(&whole.0, MAX_PLAN)).into_owned();
        }
        Some(text)
    }

    /// The addresses in the state, as the last run found or left the state.
    pub fn resources(&self) -> Option<Vec<String>> {
        let text = gunzip(&self.0.get(RESOURCES)?.0, MAX_PLAN);
        Some(String::from_utf8_lossy(&text).lines().map(str::to_owned).collect())
    }

    /// All outputs, if status has no room for that many.
    pub fn outputs(&self) -> Option<OutputListing> {
        self.unpack(OUTPUTS)
    }

    /// The progress of a run that is applying, or has applied.
    pub fn progress(&self, number: u32) -> Option<RunProgress> {
        let under_way = self.unpack::<(u32, RunProgress)>(PROGRESS).filter(|(run, _)| *run == number);
        self.attachment(number, Part::Progress).or(under_way.map(|(_, progress)| progress))
    }

    /// A part of a past run that is JSON.
    pub fn attachment<T: DeserializeOwned>(&self, number: u32, part: Part) -> Option<T> {
        serde_json::from_str(&history::text(&self.0, number, part)?).ok()
    }

    fn unpack<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_slice(&gunzip(&self.0.get(key)?.0, MAX_PLAN)).ok()
    }

    /// A pull request's plan or log, with the number of the run that produced the text.
    pub fn of_pull_request(&self, number: u32, part: texts::Part) -> Option<(u32, String)> {
        texts::run(&self.0, number).zip(texts::text(&self.0, number, part))
    }

    /// Newest first.
    pub fn runs(&self) -> Vec<PastRun> {
        history::read(&self.0)
    }

    pub fn run(&self, number: u32) -> Result<PastRun> {
        let runs = self.runs();
        let kept: Vec<_> = runs.iter().map(|run| run.number.to_string()).collect();
        let kept = if kept.is_empty() { "none".into() } else { text::list(&kept, 100) };
        let missing = || Error::Failed(format!("the history has no run {number}; it has {kept}"));
        runs.into_iter().find(|run| run.number == number).ok_or_else(missing)
    }

    /// A past run's log or plan. `latest` are the keys to fall back to if the history lacks the text.
    pub fn text(&self, number: u32, part: Part, latest: &[&str]) -> Result<String> {
        let as_latest = || latest.iter().filter_map(|key| self.latest(key)).find(|text| text.run == number);
        if let Some(text) = history::text(&self.0, number, part).or_else(|| Some(as_latest()?.body)) {
            return Ok(text);
        }
        match (self.run(number)?, part) {
            (PastRun { plan: Some(_), has_changes: false, .. }, Part::Plan) => Ok("No changes.\n".into()),
            (PastRun { plan: None, message: Some(why), .. }, Part::Plan) => {
                fail(format!("run {number} made no plan: {why}"))
            }
            _ => fail(format!(
                "the history does not have that of run {number}: it left none, or there was no room"
            )),
        }
    }
}

#[cfg(test)]
impl<const N: usize> From<[(&str, Vec<u8>); N]> for ReportSecret {
    fn from(entries: [(&str, Vec<u8>); N]) -> Self {
        Self(entries.map(|(key, value)| (key.into(), ByteString(value))).into())
    }
}
