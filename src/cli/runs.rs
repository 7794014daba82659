//! `runs`.

use serde_json::json;

use super::session::Session;
use super::status;
use super::terminal::{self, Span};
use crate::api::Plan;
use crate::model::run::history::PastRun;
use crate::view::error::Result;
use crate::view::report::ReportSecret;
use crate::view::runs::{all, causes, explain_gaps, reviewer};

pub async fn list(session: &Session, name: &str) -> Result {
    let configuration = session.configuration(name).await?;
    let runs = all(&configuration, ReportSecret::of(session, &configuration).await?.runs());
    session.print(&json!({"items": runs}), || {
        let header =
            ["RUN", "OPERATION", "RESULT", "STARTED", "TOOK", "CHANGES", "COMMIT", "APPROVER", "CAUSE"];
        terminal::table(&header, runs.iter().map(row).collect())?;
        explain_gaps(&runs).iter().for_each(|sentence| terminal::note(sentence));
        Ok(())
    })
}

fn row(run: &PastRun) -> Vec<Span> {
    let or_dash = |text: String| Span::from(if text.is_empty() { "-".into() } else { text });
    let targeted = if run.targets.is_empty() { "" } else { " (targeted)" };
    vec![
        run.number.to_string().into(),
        format!("{}{targeted}", run.operation).into(),
        status::result(run.result.as_ref()),
        format!("{} ago", terminal::age(run.started_at)).into(),
        or_dash(run.finished_at.map(|end| terminal::span_of(run.started_at, end)).unwrap_or_default()),
        or_dash(run.plan.as_ref().map(counts).unwrap_or_default()),
        or_dash(short_revision(run.revision.as_deref().unwrap_or_default())),
        or_dash(run.reviews.iter().map(reviewer).collect::<Vec<_>>().join("; ")),
        or_dash(causes(run).join("; ")),
    ]
}

/// Flux and OCI registries put the name of the algorithm before a hash.
fn short_revision(revision: &str) -> String {
    revision.rsplit_once(':').map_or(revision, |(_, hash)| hash).chars().take(8).collect()
}

fn counts(plan: &Plan) -> String {
    let rare = [(plan.import, "imported"), (plan.move_, "moved"), (plan.forget, "forgotten")];
    let rare = rare.iter().filter(|(count, _)| *count > 0).map(|(count, verb)| format!(", {count} {verb}"));
    format!("+{} ~{} -{}{}", plan.add, plan.change, plan.destroy, rare.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revision_is_cut_to_the_start_of_its_hash() {
        for revision in ["ae0ff15ce6a2", "main@sha1:ae0ff15ce6a2", "sha256:ae0ff15ce6a2"] {
            assert_eq!(short_revision(revision), "ae0ff15c");
        }
    }
}
