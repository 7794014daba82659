//! `status` with no name.

use kube::ResourceExt;
use serde_json::json;

use super::args::{Filters, Selection};
use super::session::Session;
use super::status::{health, message, summary};
use super::terminal::{self, NOTABLE, PLAIN, Span};
use crate::api::{Attention, Configuration, Reason};
use crate::store::configurations;
use crate::text;
use crate::view::error::Result;
use crate::view::status::{attention, attention_message, is_drifted};

pub async fn show(session: &Session, selection: &Selection, filters: &Filters) -> Result {
    let (namespace, params) = session.scope(selection);
    let keep = |configuration| Some(configuration).filter(|configuration| filters.admit(configuration));
    let all = configurations::list_statuses(&session.client, namespace, params, keep).await?;
    if let Some(format) = session.output {
        return terminal::data(format, &json!({"items": all.iter().map(summary).collect::<Vec<_>>()}));
    }
    if all.is_empty() {
        terminal::note("No Configurations found.");
        return Ok(());
    }
    let skipped = usize::from(!selection.all_namespaces);
    let header = ["NAMESPACE", "NAME", "STATUS", "DRIFT", "LAST RUN", "ATTENTION", "MESSAGE"];
    terminal::table(
        &header[skipped..],
        all.iter().map(|configuration| row(configuration).into_iter().skip(skipped).collect()).collect(),
    )
}

impl Filters {
    /// A Configuration is shown if it matches any of the filters.
    fn admit(&self, configuration: &Configuration) -> bool {
        let filters = [
            (self.needs_attention, attention(configuration).is_some()),
            (self.failed, matches!(attention(configuration), Some(Attention::Failed | Attention::Stalled))),
            (self.drifted, is_drifted(configuration)),
            (self.awaiting_approval, configuration.reason() == Some(Reason::AwaitingApproval)),
        ];
        filters.iter().all(|(is_on, _)| !is_on) || filters.contains(&(true, true))
    }
}

fn row(configuration: &Configuration) -> [Span; 7] {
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
