//! `status` with no name.

use kube::ResourceExt;
use serde_json::json;

use super::args::{Filters, Selection};
use super::session::Session;
use super::status::{health, message, set_health, summary};
use super::terminal::{self, NOTABLE, PLAIN, Span};
use crate::api::{Attention, Configuration, ConfigurationSet, Reason};
use crate::store::configurations;
use crate::text;
use crate::view::error::Result;
use crate::view::sets;
use crate::view::status::{attention, attention_message, is_drifted};

pub const HEADER: [&str; 7] = ["NAMESPACE", "NAME", "STATUS", "DRIFT", "LAST RUN", "ATTENTION", "MESSAGE"];

pub async fn show(session: &Session, selection: &Selection, filters: &Filters) -> Result {
    let (namespace, params) = session.scope(selection);
    let sets =
        if filters.are_off() { sets::visible(session, namespace, params.clone()).await? } else { Vec::new() };
    let keep = |configuration| Some(configuration).filter(|configuration| filters.admit(configuration));
    let all = configurations::list_statuses(&session.client, namespace, params, keep).await?;
    if let Some(format) = session.output {
        let mut data = json!({"items": Vec::from_iter(all.iter().map(summary))});
        if !sets.is_empty() {
            data["sets"] = sets.iter().map(sets::summary).collect();
        }
        return terminal::data(format, &data);
    }
    if !sets.is_empty() {
        print_sets(&sets, selection.all_namespaces)?;
        terminal::say("")?;
    }
    if all.is_empty() {
        terminal::note("No Configurations found.");
        return Ok(());
    }
    let skipped = usize::from(!selection.all_namespaces);
    terminal::table(
        &HEADER[skipped..],
        all.iter().map(|configuration| row(configuration).into_iter().skip(skipped).collect()).collect(),
    )
}

impl Filters {
    fn are_off(&self) -> bool {
        !(self.needs_attention || self.failed || self.drifted || self.awaiting_approval)
    }

    /// A Configuration is shown if it matches any of the filters.
    fn admit(&self, configuration: &Configuration) -> bool {
        let filters = [
            (self.needs_attention, attention(configuration).is_some()),
            (self.failed, matches!(attention(configuration), Some(Attention::Failed | Attention::Stalled))),
            (self.drifted, is_drifted(configuration)),
            (self.awaiting_approval, configuration.reason() == Some(Reason::AwaitingApproval)),
        ];
        self.are_off() || filters.contains(&(true, true))
    }
}

pub fn row(configuration: &Configuration) -> [Span; 7] {
    let last_run = configuration.runs().first().map(|run| terminal::age(run.started_at.0) + " ago");
    let unless_applied =
        if configuration.reason() == Some(Reason::Applied) { None } else { message(configuration) };
    let message = attention_message(configuration).or(unless_applied);
    let drift = configuration.condition("Drifted").map(|condition| {
        Span(if condition.status == "False" { PLAIN } else { NOTABLE }, condition.reason.clone())
    });
    [
        configuration.namespace().unwrap_or_default().into(),
        configuration.name_any().into(),
        health(configuration),
        drift.unwrap_or("-".into()),
        last_run.unwrap_or("-".into()).into(),
        attention(configuration).map_or("-".into(), super::status::attention_span),
        text::line(message.unwrap_or_default(), 80).into(),
    ]
}

fn print_sets(sets: &[ConfigurationSet], has_namespaces: bool) -> Result {
    let skipped = usize::from(!has_namespaces);
    let row = |set: &ConfigurationSet| {
        let stages = set
            .stages()
            .iter()
            .map(|stage| format!("{}@{:.7}", stage.name, stage.commit.as_deref().unwrap_or("-")));
        let not_ready = set.readiness().filter(|ready| ready.status != "True");
        let cells = [
            set.namespace().unwrap_or_default().into(),
            set.name_any().into(),
            set_health(set),
            stages.collect::<Vec<_>>().join(" ").into(),
            not_ready.map(|ready| text::line(&ready.message, 80)).unwrap_or_default().into(),
        ];
        cells.into_iter().skip(skipped).collect()
    };
    terminal::table(
        &["NAMESPACE", "SET", "STATUS", "STAGES", "MESSAGE"][skipped..],
        sets.iter().map(row).collect(),
    )
}
