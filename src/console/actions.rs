//! The actions that the page can request.

use axum::Json;
use serde::Deserialize;

use super::problem::Result;
use super::screens::Subject;
use crate::model::run::options::Options;
use crate::view::error::fail;
use crate::view::outputs::ConnectionSecret;
use crate::view::review::{self, Answer, Recorded};
use crate::view::steering;

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "camelCase")]
pub enum Action {
    /// `id` is the ID of the plan on the screen.
    Review {
        id: String,
        answer: Answer,
        comment: Option<String>,
    },
    Run,
    Cancel {
        run: u32,
    },
    Suspend,
    Resume,
    /// Revealing changes nothing, but is a POST so that no link or prefetch can ask for a sensitive value.
    Reveal {
        output: String,
    },
}

/// Answers with a sentence that says what was done, or with the output's value.
pub async fn perform(
    Subject { cluster, configuration }: Subject,
    Json(action): Json<Action>,
) -> Result<Json<String>> {
    let cluster = &cluster;
    let configuration = &configuration;
    Ok(Json(match action {
        Action::Review { id, answer, comment } => {
            let id = review::answerable_id(configuration, answer, Some(&id))?;
            let done = answer.past_tense();
            match review::give(
                cluster,
                configuration,
                id,
                answer,
                comment.filter(|text| !text.trim().is_empty()),
            )
            .await?
            {
                Recorded::As(who) => format!("{done} plan {id} as {who}."),
                Recorded::Anonymously(_) => {
                    format!("{done} plan {id}. It is recorded with no name and no comment.")
                }
            }
        }
        Action::Run => {
            let request = steering::request_run(cluster, configuration, &Options::default()).await?;
            steering::outcome_of(cluster, configuration, &request).await?
        }
        Action::Cancel { run } => {
            format!(
                "Asked to cancel run {}.",
                steering::cancel(cluster, configuration, Some(run)).await?.number
            )
        }
        Action::Suspend => {
            steering::suspend(cluster, configuration, true).await.map(|()| "Suspended.".into())?
        }
        Action::Resume => {
            steering::suspend(cluster, configuration, false).await.map(|()| "Resumed.".into())?
        }
        Action::Reveal { output } => {
            let is_an_output = configuration
                .status
                .as_ref()
                .and_then(|status| status.apply.as_ref())
                .is_some_and(|apply| apply.outputs.contains_key(&output));
            let secret = ConnectionSecret::of(cluster, configuration).await?;
            let value = if is_an_output { secret.value(&output) } else { None };
            value.map_or(fail("the connection Secret does not have it"), Ok)?
        }
    }))
}
