//! Reading the forges' replies. Gitea's replies have the form of GitHub's.
//! Each function returns `None` for a reply that lacks a required field.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::Forge;
use crate::model::ledger::Merge;
use crate::model::pull_request::command::PlanCommand;
use crate::model::source::git::is_commit;
use crate::text;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct User {
    pub id: i64,
    pub name: String,
}

/// A pull request.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Request {
    pub number: u32,
    pub url: String,
    /// A commit. Empty while the forge knows of none.
    pub head: String,
    /// The name of the target branch.
    pub base: String,
    pub is_fork: bool,
    /// `None` if the author's account no longer exists.
    pub author: Option<User>,
    /// Changes when someone comments.
    pub activity: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum RequestState {
    Open,
    Closed,
    Merged(Merge),
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Comment {
    pub id: u64,
    pub author: Option<i64>,
    /// `None` unless the comment has the marker.
    pub body: Option<String>,
}

pub fn user(reply: &Value) -> Option<User> {
    Some(User { id: reply["id"].as_i64()?, name: name(reply)? })
}

fn name(user: &Value) -> Option<String> {
    Some(text::line(user["login"].as_str().or(user["username"].as_str())?, 100))
}

pub fn request(forge: Forge, reply: &Value) -> Option<Request> {
    let [number, url, head, base, from, to, author] = match forge {
        Forge::GitLab => [
            "/iid",
            "/web_url",
            "/sha",
            "/target_branch",
            "/source_project_id",
            "/target_project_id",
            "/author",
        ],
        Forge::GitHub | Forge::Gitea => {
            ["/number", "/html_url", "/head/sha", "/base/ref", "/head/repo/id", "/base/repo/id", "/user"]
        }
    }
    .map(|path| reply.pointer(path).unwrap_or(&Value::Null));
    Some(Request {
        number: number.as_u64()?.try_into().ok()?,
        url: url
            .as_str()
            .filter(|url| url.starts_with("https://") || url.starts_with("http://"))
            .map(|url| text::line(url, 500))?,
        head: head.as_str().filter(|sha| is_commit(sha)).unwrap_or_default().into(),
        base: base.as_str()?.into(),
        // A fork that has been deleted has no id. Gitea lets a reader push a request that has no branch at all.
        is_fork: from.as_u64() != Some(to.as_u64()?)
            || (forge == Forge::Gitea && reply["head"]["ref"].as_str()?.starts_with("refs/pull/")),
        author: user(author),
        // GitHub's list has no count of comments.
        activity: ["updated_at", "comments", "user_notes_count"]
            .map(|field| text::line(&reply[field].to_string(), 40))
            .join(" "),
    })
}

pub fn fate(reply: &Value) -> Option<RequestState> {
    let first =
        |fields: [&str; 2]| fields.map(|name| &reply[name]).into_iter().find(|value| !value.is_null());
    let state = reply["state"].as_str()?;
    let merged_at = reply["merged_at"].as_str();
    // GitLab records the time a moment after the merge, and for some merges never.
    let fallback_time = if state == "merged" { reply["updated_at"].as_str() } else { None };
    Some(match (state, merged_at.or(fallback_time)) {
        // GitLab locks a request during the merge.
        ("open" | "opened" | "locked", _) => RequestState::Open,
        (_, None) => RequestState::Closed,
        (_, Some(at)) => RequestState::Merged(Merge {
            by: first(["merge_user", "merged_by"]).and_then(name).unwrap_or("unknown".into()),
            at: at.parse().ok()?,
            is_time_unknown: merged_at.is_none(),
            commit: first(["merge_commit_sha", "squash_commit_sha"])
                .and_then(Value::as_str)
                .filter(|sha| is_commit(sha))
                .map(Into::into),
        }),
    })
}

pub fn comment(reply: &Value, marker: &str) -> Option<Comment> {
    Some(Comment {
        id: reply["id"].as_u64()?,
        author: reply["user"]["id"].as_i64().or(reply["author"]["id"].as_i64()),
        body: reply["body"].as_str().filter(|body| body.starts_with(marker)).map(Into::into),
    })
}

/// The comment's id, its author and its command, if it has one.
pub fn command(reply: &Value) -> Option<(u64, User, PlanCommand)> {
    let author = user(&reply["user"]).or_else(|| user(&reply["author"]))?;
    Some((reply["id"].as_u64()?, author, PlanCommand::parse(reply["body"].as_str()?)?))
}

#[derive(Clone, Debug)]
pub struct Repository {
    pub default_branch: String,
    /// Only the repository's members can read its comments.
    pub is_private: bool,
}

pub fn repository(forge: Forge, reply: &Value) -> Option<Repository> {
    let is_private = match forge {
        Forge::GitLab => reply["visibility"] == "private",
        Forge::GitHub | Forge::Gitea => reply["private"] == true,
    };
    Some(Repository { default_branch: reply["default_branch"].as_str()?.into(), is_private })
}

/// A commit status that the forge shows.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Status {
    pub name: String,
    pub state: String,
    pub description: String,
    pub creator: Option<i64>,
}

pub fn status(reply: &Value) -> Option<Status> {
    Some(Status {
        name: reply["context"].as_str()?.into(),
        state: reply["state"].as_str()?.into(),
        description: reply["description"].as_str().unwrap_or_default().into(),
        creator: reply["creator"]["id"].as_i64(),
    })
}

/// Where a commit status goes. In GitLab a status belongs to a pipeline, of which a commit may have several.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StatusTarget {
    pub commit: String,
    pub git_ref: Option<String>,
    pub pipeline: Option<u64>,
}

/// For a merge request in GitLab: the pipeline that the request shows, or else a pipeline for its branch.
pub fn status_target(request: &Value, commit: &str) -> Option<StatusTarget> {
    let pipeline = Some(&request["head_pipeline"]).filter(|pipeline| pipeline["sha"] == commit);
    let git_ref = pipeline.map_or(&request["source_branch"], |pipeline| &pipeline["ref"]).as_str()?;
    Some(StatusTarget {
        commit: commit.into(),
        git_ref: Some(git_ref.into()),
        pipeline: pipeline.and_then(|pipeline| pipeline["id"].as_u64()),
    })
}
