//! A repository in Gitea with pull requests, where the controller has the account `bot` and `ann` may write.

use super::cluster::{self, HOME};
use super::git::Git;
use super::gitea::{Gitea, USER};
use super::{Scenario, Value, json, until};

pub const REPOSITORY: &str = "infra";
const WEBHOOK_TOKEN: &str = "canary-hook";

pub struct Forge {
    pub git: Git,
    pub gitea: Gitea,
    pub token: String,
}

/// Returns the URL for webhooks, once the URL answers. A pod can be the leader before its Service routes to
/// it, and Gitea sends a webhook only once.
pub async fn receiver() -> String {
    let url = format!("http://{}/", cluster::service_address("terraform-controller-webhook").await);
    let probe = format!("curl -sS --max-time 2 {url}");
    until("the webhook's receiver", async || cluster::try_run(&probe, "").await).await;
    url
}

impl Forge {
    pub async fn start(files: &[(&str, &str)]) -> Self {
        let git = Git::start().await;
        let gitea = Gitea::start().await;
        git.commit(REPOSITORY, files).await;
        git.run(REPOSITORY, &format!("remote add origin {}", gitea.push_url(REPOSITORY))).await;
        git.run(REPOSITORY, "push origin main").await;
        for user in ["bot", "ann"] {
            gitea.add_collaborator(REPOSITORY, user, "write").await;
        }
        Self { token: gitea.token("bot", "first").await, git, gitea }
    }

    /// Creates the webhook's Secret, and returns the chart's values that go with it.
    pub async fn values(&self) -> Value {
        let metadata = json!({"namespace": HOME, "name": "hook"});
        cluster::apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"token": WEBHOOK_TOKEN}})).await;
        json!({"git": {"allowedHosts": [self.gitea.host()], "webhook": {"secretName": "hook"}}})
    }

    pub async fn add_webhook(&self) {
        self.gitea.add_webhook(REPOSITORY, &receiver().await, WEBHOOK_TOKEN).await;
    }

    /// A scenario alone on the cluster, which may poll this forge and has the Secrets `git` and `forge`.
    pub async fn scenario(&self, namespace: &str, mut values: Value) -> Scenario {
        let s = Scenario::alone(namespace).await;
        json_patch::merge(&mut values, &self.values().await);
        cluster::helm_install_with(&values).await;
        self.add_webhook().await;
        s.put("Secret", "git", self.gitea.credentials()).await;
        s.put("Secret", "forge", json!({"token": self.token})).await;
        s
    }

    /// The spec refers to the Secrets `git` and `forge`.
    pub fn spec(&self, path: &str, poll_interval: &str) -> Value {
        let git = json!({"pollInterval": poll_interval, "pullRequests": {"forge": "gitea", "secretRef": {"name": "forge"}}});
        json!({"remote": self.gitea.url(REPOSITORY), "path": path, "gitCredentialsSecretReference": {"name": "git"}, "git": git})
    }

    /// Commits to a branch. A new branch begins at the newest `main`. Returns the commit.
    pub async fn push(&self, branch: &str, files: &[(&str, &str)]) -> String {
        let commit = self.commit(branch, files).await;
        self.git.run(REPOSITORY, &format!("push origin {branch}")).await;
        commit
    }

    pub async fn commit(&self, branch: &str, files: &[(&str, &str)]) -> String {
        self.git.run(REPOSITORY, "fetch origin").await;
        let is_pushed = self
            .git
            .run(REPOSITORY, "branch --remotes")
            .await
            .lines()
            .any(|line| line.trim() == format!("origin/{branch}"));
        self.git
            .run(
                REPOSITORY,
                &format!("checkout -B {branch} origin/{}", if is_pushed { branch } else { "main" }),
            )
            .await;
        self.git.commit(REPOSITORY, files).await
    }

    pub async fn api(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        self.gitea.api(user, method, &format!("/repos/{USER}/{REPOSITORY}{path}"), body).await
    }

    /// Opens a pull request and returns its number. Gitea learns of a pushed branch a moment after the push.
    pub async fn open(&self, user: &str, branch: &str) -> u64 {
        let path = format!("/repos/{USER}/{REPOSITORY}/pulls");
        let request = json!({"title": branch, "head": branch, "base": "main"});
        let opened =
            until("a pull request", async || self.gitea.try_api(user, "POST", &path, request.clone()).await)
                .await;
        opened["number"].as_u64().unwrap()
    }

    /// Gitea refuses a merge while it checks for conflicts.
    pub async fn merge(&self, number: u64) {
        let path = format!("/repos/{USER}/{REPOSITORY}/pulls/{number}/merge");
        until("a merge", async || self.gitea.try_api("ann", "POST", &path, json!({"Do": "squash"})).await)
            .await;
    }

    /// The controller's comments on a pull request.
    pub async fn comments(&self, number: u64) -> Vec<Value> {
        let all = self.api(USER, "GET", &format!("/issues/{number}/comments"), Value::Null).await;
        all.as_array().unwrap().iter().filter(|comment| comment["user"]["login"] == "bot").cloned().collect()
    }

    /// Waits for the one comment to have all these words, and returns its text.
    pub async fn says(&self, number: u64, words: &[&str]) -> String {
        until(&format!("a comment on {number} with {words:?}"), async || {
            let comments = self.comments(number).await;
            assert!(comments.len() <= 1, "{comments:#?}");
            let text =
                comments.first().and_then(|comment| comment["body"].as_str()).unwrap_or_default().to_owned();
            assert!(!text.contains("canary"), "{text}");
            if words.iter().all(|word| text.contains(word)) { Ok(text) } else { Err(text) }
        })
        .await
    }

    /// Waits for the commit to have just these statuses, each as its name and its state.
    pub async fn has_statuses(&self, commit: &str, expected: &[&str]) {
        until(&format!("the statuses {expected:?}"), async || {
            let all = self.api(USER, "GET", &format!("/commits/{commit}/status"), Value::Null).await;
            let show = |status: &Value| {
                format!("{} {}", status["context"].as_str().unwrap(), status["status"].as_str().unwrap())
            };
            let mut found: Vec<_> = all["statuses"].as_array().into_iter().flatten().map(show).collect();
            found.sort();
            if found == expected { Ok(()) } else { Err(format!("{found:?}")) }
        })
        .await;
    }
}
