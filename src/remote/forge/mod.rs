//! The few requests that plans on pull requests make of GitHub, GitLab and Gitea.

mod pace;
#[cfg(test)]
pub mod stand_in;
mod transport;
mod wire;

use std::collections::BTreeMap;

use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use self::pace::Urgency;
use self::transport::Transport;
pub use self::transport::{Failure, Memory, Tally};
pub use self::wire::{Comment, Repository, Request, RequestState, Status, StatusTarget, User};
use crate::api::Forge;
use crate::model::pull_request::Project;
use crate::model::pull_request::command::PlanCommand;
use crate::model::pull_request::comment::MARKER;
use crate::model::pull_request::row::State;
use crate::model::source::git::is_commit;
use crate::text;

type Result<T> = std::result::Result<T, Failure>;

/// The lowest access level that may push in GitLab.
const DEVELOPER: u64 = 30;

pub struct Client<'a> {
    transport: Transport<'a>,
    forge: Forge,
    /// The repository's path within the API.
    root: String,
    /// The path of GitHub's GraphQL endpoint, relative to the root of the REST API.
    graphql: &'static str,
}

impl<'a> Client<'a> {
    pub fn new(http: reqwest::Client, project: &'a Project, token: &'a str, memory: &'a mut Memory) -> Self {
        let root = match project.forge {
            Forge::GitLab => format!("/projects/{}", project.path.replace('/', "%2F")),
            Forge::GitHub | Forge::Gitea => format!("/repos/{}", project.path),
        };
        let graphql = if project.api_url.ends_with("/api/v3") { "/../graphql" } else { "/graphql" };
        Self { transport: Transport::new(http, project, token, memory), forge: project.forge, root, graphql }
    }

    /// The user who owns the token.
    pub async fn user(&mut self) -> Result<User> {
        match self.transport.get("/user", wire::user).await {
            // An App's installation is not a user in the REST API, but GraphQL returns the App's bot.
            Err(failure) if failure.is_forbidden() && self.forge == Forge::GitHub => {
                let query = json!({"query": "{ viewer { id: databaseId login } }"});
                self.transport
                    .send(Method::POST, self.graphql, Some(query), |reply| {
                        wire::user(&reply["data"]["viewer"])
                    })
                    .await
            }
            result => result,
        }
    }

    pub fn forge(&self) -> Forge {
        self.forge
    }

    pub fn may_write(&self, urgency: Urgency) -> bool {
        self.transport.may_write(urgency)
    }

    /// The commits that GitHub's merge queue waits for statuses on.
    pub async fn queued_commits(&mut self) -> Result<Vec<String>> {
        let path = format!("{}/git/matching-refs/heads/gh-readonly-queue/", self.root);
        let commit =
            |reply: &Value| reply["object"]["sha"].as_str().filter(|sha| is_commit(sha)).map(str::to_owned);
        Ok(self.transport.page(&path, true, commit).await?.0)
    }

    /// The latest status of each name that `author` has set. Only GitHub is asked: no other forge limits writes.
    pub async fn own_statuses(&mut self, commit: &str, author: &User) -> Result<BTreeMap<String, Status>> {
        if self.forge != Forge::GitHub {
            return Ok(BTreeMap::new());
        }
        let newest_first =
            self.transport.list(&format!("{}/commits/{commit}/statuses", self.root), wire::status).await?;
        let own = newest_first.into_iter().rev().filter(|status| status.creator == Some(author.id));
        Ok(own.map(|status| (status.name.clone(), status)).collect())
    }

    /// A status as this forge would show it.
    pub fn status(&self, name: &str, state: State, description: &str, author: &User) -> Status {
        let state = match (state, self.forge) {
            (State::Pending, _) => "pending",
            (State::Success, _) => "success",
            (State::Failure, Forge::GitLab) => "failed",
            (State::Failure, _) => "failure",
        };
        Status {
            name: text::line(name, 255),
            state: state.into(),
            description: text::line(description, 140),
            creator: Some(author.id),
        }
    }

    pub async fn status_target(&mut self, number: u32, commit: &str) -> Result<StatusTarget> {
        if self.forge != Forge::GitLab {
            return Ok(StatusTarget { commit: commit.into(), ..StatusTarget::default() });
        }
        self.transport
            .get(&format!("{}/{number}", self.requests()), |reply| wire::status_target(reply, commit))
            .await
    }

    pub async fn repository(&mut self) -> Result<Repository> {
        let forge = self.forge;
        self.transport.get(&self.root, |reply| wire::repository(forge, reply)).await
    }

    pub async fn open_requests(&mut self) -> Result<Vec<Request>> {
        let forge = self.forge;
        let state = if self.forge == Forge::GitLab { "opened" } else { "open" };
        let path = format!("{}?state={state}", self.requests());
        self.transport.list(&path, |reply| wire::request(forge, reply)).await
    }

    pub async fn request(&mut self, number: u32) -> Result<(Request, RequestState)> {
        let forge = self.forge;
        let path = format!("{}/{number}", self.requests());
        self.transport.get(&path, |reply| wire::request(forge, reply).zip(wire::fate(reply))).await
    }

    pub async fn can_write(&mut self, user: &User) -> Result<bool> {
        let root = &self.root;
        let transport = &mut self.transport;
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
        let permission =
            format!("{root}/collaborators/{}/permission", utf8_percent_encode(&user.name, ESCAPED));
        let answer = match self.forge {
            Forge::GitHub => {
                transport
                    .get(&permission, |reply| {
                        Some(["admin", "write"].contains(&reply["permission"].as_str()?))
                    })
                    .await
            }
            Forge::GitLab => {
                let is_developer = |member: &Value| {
                    Some(member["access_level"].as_u64()? >= DEVELOPER && member["state"] == "active")
                };
                transport.get(&format!("{root}/members/all/{}", user.id), is_developer).await
            }
            Forge::Gitea => {
                let is_writer = |reply: &Value| {
                    Some(["owner", "admin", "write"].contains(&reply["permission"].as_str()?))
                };
                let is_listed =
                    |all: &Value| Some(all.as_array()?.iter().any(|assignee| assignee["id"] == user.id));
                match transport.get(&permission, is_writer).await {
                    // Only the repository's administrators may read a permission. Whoever can write can be assigned.
                    Err(failure) if failure.is_forbidden() => {
                        transport.get(&format!("{root}/assignees"), is_listed).await
                    }
                    answer => answer,
                }
            }
        };
        answer.or_else(|failure| if failure.is_not_found() { Ok(false) } else { Err(failure) })
    }

    /// The comments by `author` that have our marker, oldest first.
    pub async fn own_comments(&mut self, number: u32, author: &User) -> Result<Vec<Comment>> {
        let all = self.read_comments(number, |reply| wire::comment(reply, MARKER)).await?;
        let mut own: Vec<_> = all
            .into_iter()
            .filter(|comment| comment.author == Some(author.id) && comment.body.is_some())
            .collect();
        own.sort_by_key(|comment| comment.id);
        Ok(own)
    }

    /// Each command among the comments, oldest first, with its comment's id and its author.
    pub async fn commands(&mut self, number: u32) -> Result<Vec<(u64, User, PlanCommand)>> {
        let mut all = Vec::from_iter(
            self.read_comments(number, |reply| Some(wire::command(reply))).await?.into_iter().flatten(),
        );
        all.sort_by_key(|(id, ..)| *id);
        Ok(all)
    }

    async fn read_comments<T: Serialize + DeserializeOwned>(
        &mut self,
        number: u32,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<Vec<T>> {
        let path = self.comments(number);
        match self.forge {
            // Gitea does not paginate comments.
            Forge::Gitea => {
                self.transport.get(&path, |all| all.as_array()?.iter().map(&read).collect()).await
            }
            Forge::GitHub | Forge::GitLab => self.transport.list(&path, read).await,
        }
    }

    /// Edits the comment `id`, or creates a comment if `id` is `None`. Returns the comment's id.
    pub async fn put_comment(&mut self, number: u32, id: Option<u64>, body: &str) -> Result<u64> {
        let (method, path) = match id {
            None => (Method::POST, self.comments(number)),
            Some(id) if self.forge == Forge::GitLab => (Method::PUT, self.comment(number, id)),
            Some(id) => (Method::PATCH, self.comment(number, id)),
        };
        self.transport.send(method, &path, Some(json!({"body": body})), |reply| reply["id"].as_u64()).await
    }

    pub async fn delete_comment(&mut self, number: u32, id: u64) -> Result<()> {
        self.transport.send(Method::DELETE, &self.comment(number, id), None, |_| Some(())).await
    }

    pub async fn set_status(&mut self, target: &StatusTarget, status: &Status) -> Result<()> {
        let state = &status.state;
        let key = if self.forge == Forge::GitLab { "name" } else { "context" };
        let mut body = json!({"state": state, key: status.name, "description": status.description});
        if let Some(git_ref) = &target.git_ref {
            body["ref"] = json!(git_ref);
        }
        if let Some(pipeline) = target.pipeline {
            body["pipeline_id"] = json!(pipeline);
        }
        let path = format!("{}/statuses/{}", self.root, target.commit);
        match self.transport.send(Method::POST, &path, Some(body), |_| Some(())).await {
            // GitLab refuses to set a status to pending if the status is already pending.
            Err(failure) if state == "pending" && failure.is_about("Cannot transition status") => Ok(()),
            result => result,
        }
    }

    fn requests(&self) -> String {
        format!("{}/{}", self.root, if self.forge == Forge::GitLab { "merge_requests" } else { "pulls" })
    }

    fn comments(&self, number: u32) -> String {
        match self.forge {
            Forge::GitLab => format!("{}/{number}/notes", self.requests()),
            Forge::GitHub | Forge::Gitea => format!("{}/issues/{number}/comments", self.root),
        }
    }

    fn comment(&self, number: u32, id: u64) -> String {
        match self.forge {
            Forge::GitLab => format!("{}/{id}", self.comments(number)),
            Forge::GitHub | Forge::Gitea => format!("{}/issues/comments/{id}", self.root),
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::{SignedDuration, Timestamp};

    use super::stand_in::{APP_TOKEN, FakeForge, HEAD, TOKEN};
    use super::*;
    use crate::api::ForgeReason;

    #[tokio::test]
    async fn every_request_and_reply_is_as_the_forge_describes_it() {
        for forge in [Forge::GitHub, Forge::GitLab] {
            let server = FakeForge::start(forge).await;
            let mut memory = Memory::default();
            let mut client = server.client(TOKEN, &mut memory);
            let me = client.user().await.unwrap();
            assert_eq!((me.id, &*me.name), (1, "bot"));
            let repository = client.repository().await.unwrap();
            assert_eq!((&*repository.default_branch, repository.is_private), ("main", true));

            let open = client.open_requests().await.unwrap();
            let forks: Vec<_> =
                open.iter().filter(|request| request.is_fork).map(|request| request.number).collect();
            assert_eq!((open.len(), &*open[0].head, &*open[0].base, forks), (130, HEAD, "main", vec![2]));
            for (id, name, expected) in
                [(10, "writer", true), (11, "reader", false), (12, "dependabot[bot]", false)]
            {
                assert_eq!(
                    client.can_write(&User { id, name: name.into() }).await.unwrap(),
                    expected,
                    "{name}"
                );
            }
            assert_eq!(
                [client.request(1).await.unwrap().1, client.request(201).await.unwrap().1],
                [RequestState::Open, RequestState::Closed]
            );
            let RequestState::Merged(merge) = client.request(200).await.unwrap().1 else {
                panic!("200 is merged")
            };
            assert_eq!((&*merge.by, merge.commit.as_deref()), ("ann", Some(HEAD)));

            // Others' comments fill two pages, and have our marker.
            assert_eq!(client.own_comments(1, &me).await.unwrap(), []);
            let id = client.put_comment(1, None, MARKER).await.unwrap();
            client.put_comment(1, None, "With no marker").await.unwrap();
            client.put_comment(1, Some(id), &format!("{MARKER} edited")).await.unwrap();
            let own = client.own_comments(1, &me).await.unwrap();
            assert_eq!(own, [Comment { id, author: Some(1), body: Some(format!("{MARKER} edited")) }]);
            let asking = client.put_comment(1, None, "/terraform plan app").await.unwrap();
            let [(found, author, _)] = &client.commands(1).await.unwrap()[..] else {
                panic!("one comment is a command")
            };
            assert_eq!((*found, author), (asking, &me));
            assert_ne!(client.open_requests().await.unwrap()[0].activity, open[0].activity);
            client.delete_comment(1, id).await.unwrap();
            assert!(client.put_comment(1, Some(id), "").await.unwrap_err().is_not_found());
            for state in [State::Pending, State::Pending, State::Failure, State::Success] {
                let target = client.status_target(1, HEAD).await.unwrap();
                let status = client.status("terraform/n/c", state, &"long ".repeat(100), &me);
                client.set_status(&target, &status).await.unwrap();
            }
            if forge == Forge::GitHub {
                assert_eq!(client.own_statuses(HEAD, &me).await.unwrap()["terraform/n/c"].state, "success");
                assert_eq!(client.queued_commits().await.unwrap(), [HEAD]);
                let mut memory = Memory::default();
                assert_eq!(server.client(APP_TOKEN, &mut memory).user().await.unwrap().name, "app[bot]");
            } else {
                let RequestState::Merged(merge) = client.request(202).await.unwrap().1 else {
                    panic!("202 is merged")
                };
                assert!(merge.is_time_unknown);
            }
            server.assert_all_were_used();
        }
    }

    #[tokio::test]
    async fn an_unchanged_page_is_not_fetched_again_and_a_limit_is_waited_out() {
        for forge in [Forge::GitHub, Forge::GitLab] {
            let server = FakeForge::start(forge).await;
            let mut memory = Memory::default();
            let first = server.client(TOKEN, &mut memory).open_requests().await.unwrap();
            assert_eq!(server.client(TOKEN, &mut memory).open_requests().await.unwrap(), first);
            assert_eq!(memory.take_tally(), Tally { succeeded: 2, not_modified: 2, ..Tally::default() });
            let refused = server.client("expired", &mut memory).user().await.unwrap_err();
            assert_eq!(refused.health.reason, ForgeReason::Unauthorized);

            let reset = (Timestamp::now() + SignedDuration::from_mins(10)).as_second().to_string();
            let prefix = if forge == Forge::GitHub { "x-" } else { "" };
            let used_up = vec![
                (format!("{prefix}ratelimit-remaining"), "0".into()),
                (format!("{prefix}ratelimit-reset"), reset),
            ];
            for (status, headers) in
                [(403, used_up.clone()), (200, used_up), (429, vec![("retry-after".into(), "600".into())])]
            {
                let mut memory = Memory::default();
                server.answer_next_with(status, headers);
                assert_eq!(server.client(TOKEN, &mut memory).user().await.is_ok(), status == 200);
                let before = server.requests();
                let failure = server.client(TOKEN, &mut memory).user().await.unwrap_err();
                let wait = memory.not_before().unwrap().duration_since(Timestamp::now()).as_mins();
                assert_eq!(
                    (failure.health.reason, server.requests(), wait),
                    (ForgeReason::RateLimited, before, 9)
                );
            }
        }
    }
}
