//! What the page asks to be done.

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
    /// `id` is that of the plan on the screen.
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
    /// It changes nothing, but is posted so that no link or prefetch can ask for a sensitive value.
    Reveal {
        output: String,
    },
}

/// Answers with a sentence that says what was done, or with the output's value.
pub async fn perform(Subject { cluster, it }: Subject, Json(action): Json<Action>) -> Result<Json<String>> {
    let cluster = &cluster;
    let it = &it;
    Ok(Json(match action {
        Action::Review { id, answer, comment } => {
            let id = review::answerable_id(it, answer, Some(&id))?;
            let done = answer.past_tense();
            match review::give(cluster, it, id, answer, comment.filter(|it| !it.trim().is_empty())).await? {
                Recorded::As(who) => format!("{done} plan {id} as {who}."),
                Recorded::Anonymously(_) => {
                    format!("{done} plan {id}. It is recorded with no name and no comment.")
                }
            }
        }
        Action::Run => {
            let request = steering::request_run(cluster, it, &Options::default()).await?;
            steering::outcome_of(cluster, it, &request).await?
        }
        Action::Cancel { run } => {
            format!("Asked to cancel run {}.", steering::cancel(cluster, it, Some(run)).await?.number)
        }
        Action::Suspend => steering::suspend(cluster, it, true).await.map(|()| "Suspended.".into())?,
        Action::Resume => steering::suspend(cluster, it, false).await.map(|()| "Resumed.".into())?,
        Action::Reveal { output } => {
            let is_an_output = it
                .status
                .as_ref()
                .and_then(|it| it.apply.as_ref())
                .is_some_and(|it| it.outputs.contains_key(&output));
            let value = ConnectionSecret::of(cluster, it).await?.value(&output).filter(|_| is_an_output);
            value.map_or(fail("the connection Secret does not have it"), Ok)?
        }
    }))
}
