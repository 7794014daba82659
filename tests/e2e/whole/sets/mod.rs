//! ConfigurationSets, on the repositories of a real Gitea.

mod console;
mod moving_in;
mod pull_requests;
mod rollout;
mod terragrunt;

use crate::support::api::SETS;
use crate::support::forge::{Forge, REPOSITORY};
use crate::support::*;

const SET: &str = "platform";

fn module(input: &str) -> String {
    format!(
        "resource \"terraform_data\" \"a\" {{ input = \"{input}\" }}\noutput \"value\" {{ value = terraform_data.a.input }}\n"
    )
}

fn borrowed<'a>(files: &'a [(&'a str, String)]) -> Vec<(&'a str, &'a str)> {
    files.iter().map(|(path, text)| (*path, text.as_str())).collect()
}

/// Only the webhook makes a poll.
async fn create_set(s: &Scenario, forge: &Forge, spec: Value) {
    let template = json!({
        "remote": forge.gitea.url(REPOSITORY), "gitCredentialsSecretReference": {"name": "git"}, "git": {"pollInterval": "24h"},
    });
    let mut whole = json!({"template": {"spec": s.manifest("", template)["spec"]}});
    json_patch::merge(&mut whole, &spec);
    let kind = "ConfigurationSet";
    s.api(SETS).create(json!({"apiVersion": "terraform.core.oam.dev/v1beta2", "kind": kind, "metadata": s.reference(SET), "spec": whole})).await;
}

async fn set_says(s: &Scenario, reason: &str, words: &str) -> Value {
    let holds = |set: &Value| {
        set["status"]["observedGeneration"] == set["metadata"]["generation"]
            && set.reason() == reason
            && set.message().contains(words)
    };
    s.api(SETS).until(SET, &format!("{reason}: {words}"), holds).await
}

/// Pushes what this git command does to a branch, and returns the commit.
async fn push_with(forge: &Forge, branch: &str, command: &str) -> String {
    forge.commit(branch, &[]).await;
    forge.git.run(REPOSITORY, command).await;
    let commit = forge.git.commit(REPOSITORY, &[]).await;
    forge.git.run(REPOSITORY, &format!("push origin {branch}")).await;
    commit
}

async fn run_counts(s: &Scenario) -> Vec<(String, u64)> {
    let count = |member: &Value| {
        (member.name().to_owned(), member["status"]["runs"][0]["number"].as_u64().unwrap_or(0))
    };
    s.api(CONFIGURATIONS).list().await.iter().map(count).collect()
}

/// Deleting the set takes its members and its ledger along.
async fn finish(s: Scenario) {
    let unguarded =
        json!({"deleteMembers": true, "overrides": null, "template": {"spec": {"requireApproval": "Never"}}});
    s.api(SETS).patch(SET, json!({"spec": unguarded})).await;
    until("no member to need an approval", async || {
        let members = s.api(CONFIGURATIONS).labelled("terraform.core.oam.dev/set").await;
        let guarded = members.iter().find(|member| member["spec"]["requireApproval"] != "Never");
        guarded.map_or(Ok(()), |member| Err(member.name().to_owned()))
    })
    .await;
    s.api(SETS).until(SET, "a finalizer", |set| set["metadata"]["finalizers"].is_array()).await;
    s.api(SETS).delete(SET).await;
    s.api(SETS).until_gone(SET).await;
    assert_eq!(s.api(CONFIGURATIONS).labelled("terraform.core.oam.dev/set").await, [Value::Null; 0]);
    let prefix = format!("tf-set-{}-", s.namespace);
    let ledgers = s.api_in(SECRETS, HOME);
    until_true("the ledger to go", async || {
        !ledgers.list().await.iter().any(|secret| secret.name().starts_with(&prefix))
    })
    .await;
    s.finish().await;
}
