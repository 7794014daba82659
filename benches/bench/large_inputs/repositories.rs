//! Many files, and many pull requests, in a real Gitea that sends webhooks.

use futures::future::join_all;
use serde_json::json;

use super::Trial;
use crate::api::{Configuration, Reason};
use crate::pull_requests::{connect, module};
use crate::scenarios::forge::{Forge, REPOSITORY};
use crate::support::*;

const PULL_REQUESTS_FOR_EACH: usize = 10;

pub async fn files(trial: &mut Trial<'_>) {
    let Trial { client, size, .. } = *trial;
    let name = &format!("files-{size}");
    let file = |index: usize| {
        let lines =
            (0..40).map(|line| format!("setting_{line} = {}\n", (index * 40 + line).pow(2) % 999_983));
        (format!("services/{}/{}/{index}.conf", index / 1000, index / 20), String::from_iter(lines))
    };
    let forge = start(Vec::from_iter((0..size).map(file).chain([("app/main.tf".into(), module(1))]))).await;

    let create = async { until_ready(client, &create(client, name, forge.spec("app", "24h")).await).await };
    let created = trial.time("create to Ready", create).await;
    forge.commit("main", &[("app/main.tf", &module(2))]).await;
    let push = async {
        forge.git.run(REPOSITORY, "push origin main").await;
        until(client, &created, |now| now.reason() == Some(Reason::Applied) && now.runs().len() == 2).await
    };
    trial.time("push to Ready", push).await;
    forge.push("change", &[("app/main.tf", &module(3))]).await;
    let open = async { forge.says(forge.open("ann", "change").await, &["1 to add"]).await };
    trial.time("a new pull request, until its comment", open).await;
    let directory = forge.git.path("infra/app");
    trial.time_plugin("init", &directory, "kind: Configuration").await;
    edit(client, &created, json!({"git": null})).await;
}

/// Each pull request touches one Configuration.
pub async fn pull_requests(trial: &mut Trial<'_>) {
    let Trial { client, size, .. } = *trial;
    let names = Vec::from_iter((0..size / PULL_REQUESTS_FOR_EACH).map(|index| format!("app-{size}-{index}")));
    let path = |request: usize| format!("{}/main.tf", names[request % names.len()]);
    let forge = start(Vec::from_iter((0..names.len()).map(|index| (path(index), module(1))))).await;
    let mut numbers = Vec::new();
    for request in 0..size {
        let branch = format!("change-{request}");
        forge.push(&branch, &[(&path(request), &module(request + 2))]).await;
        numbers.push(forge.open("ann", &branch).await);
    }

    let create_all = async {
        let all = join_all(names.iter().map(|name| create(client, name, forge.spec(name, "24h")))).await;
        let are_planned = async |configuration| {
            until(client, configuration, |now: &Configuration| {
                let requests = json!(now.status)["pullRequests"].to_string();
                requests.matches("\"add\":1").count() == PULL_REQUESTS_FOR_EACH
            })
            .await
        };
        let planned = join_all(all.iter().map(are_planned)).await;
        for number in &numbers {
            forge.says(*number, &["1 to add"]).await;
        }
        planned
    };
    let all = trial.time("from the first poll until each has its comment", create_all).await;
    let head = forge.commit("change-0", &[(&path(0), &module(size + 2))]).await;
    let push = async {
        forge.git.run(REPOSITORY, "push origin change-0").await;
        forge.says(numbers[0], &[&head[..12], "1 to add"]).await
    };
    trial.time("one push, until its comment", push).await;
    trial.time_plugin("previews", &names[0], &head[..7]).await;
    join_all(all.iter().map(|configuration| edit(client, configuration, json!({"git": null})))).await;
}

async fn start(files: Vec<(String, String)>) -> Forge {
    let forge = Forge::start(&Vec::from_iter(files.iter().map(|(path, text)| (&**path, &**text)))).await;
    connect(&forge).await;
    forge
}
