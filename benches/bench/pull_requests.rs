//! From a push to its comment, against a drift check of the same module, with a real Gitea.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use kube::Client;
use serde_json::json;

use crate::api::names::PUSHES;
use crate::scenarios::cluster::{apply, metric};
use crate::scenarios::forge::{Forge, REPOSITORY};
use crate::scenarios::until_true;
use crate::support::*;

const ROUNDS: usize = 9;
const FOLLOWERS: usize = 200;
const SETTLING: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const TIMEOUT: Duration = Duration::from_secs(60);

pub fn module(size: usize) -> String {
    format!("resource \"random_id\" \"id\" {{ byte_length = {size} }}")
}

pub async fn measure() {
    let client = Client::try_default().await.unwrap();
    let forge = Forge::start(&[("app/main.tf", &module(1))]).await;
    create_namespace(&client, NAMESPACE).await;
    connect(&forge).await;
    let create = async |name: &str, is_suspended: bool| {
        let mut spec = forge.spec(name, "24h");
        spec["suspend"] = json!(is_suspended);
        create(&client, name, spec).await
    };
    let app = until_ready(&client, &create("app", false).await).await;
    let (_, check, requests) = settled(checks(&client, &app, ROUNDS)).await;
    let check = median(&check);
    let runs = requests.chunk_by(|_, next| !is_a_launch(next));
    let checks: Vec<_> = runs.filter(|run| is_a_launch(&run[0])).map(milestones).collect();
    let pushes = pushes(&forge).await;
    let from_push = between(&pushes, 0, 5);

    for index in 1..FOLLOWERS {
        create(&format!("c{index}"), true).await;
    }
    let mut audit = Audit::from_now();
    audit.until_quiet(SETTLING).await;
    let before = polls().await;
    forge.push("main", &[("README.md", "")]).await;
    until_true("a poll", async || polls().await.iter().zip(before).all(|(now, then)| *now > then)).await;
    audit.until_quiet(SETTLING).await;
    let after = polls().await;

    heading("Pull requests");
    row("a check, from its Job to its result", check, "s", None);
    row("push to comment", from_push, "s", None);
    row("push to comment, against a check", from_push / check, "×", Some(1.3));
    row(
        &format!("requests to the forge in a poll for {FOLLOWERS}"),
        (after[0] - before[0]) as f64,
        "",
        Some(1.0),
    );
    row("polls with git for the same push", (after[1] - before[1]) as f64, "", Some(1.0));

    heading("Where the time goes");
    let stages = ["to the webhook", "to the Job", "to the runner's start", "to its result", "to the comment"];
    for (index, stage) in stages.iter().enumerate() {
        row(&format!("a push: {stage}"), between(&pushes, index, index + 1), "s", None);
    }
    for (index, stage) in stages[2..4].iter().enumerate() {
        row(&format!("a check: {stage}"), between(&checks, index, index + 1), "s", None);
    }
}

/// Lets the controller poll the forge and get its webhooks, and creates the Secrets that [`Forge::spec`] names.
pub async fn connect(forge: &Forge) {
    upgrade_chart(&forge.values().await).await;
    forge.add_webhook().await;
    for (name, data) in [("git", forge.gitea.credentials()), ("forge", json!({"token": forge.token}))] {
        let metadata = json!({"namespace": NAMESPACE, "name": name});
        apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})).await;
    }
}

fn is_a_launch(request: &Request) -> bool {
    request.is_by_the_controller() && request.verb == "create" && request.about("resource") == "jobs"
}

fn is_concluded(requests: &[Request]) -> bool {
    let mut since_the_launch = requests.iter().skip_while(|request| !is_a_launch(request));
    since_the_launch.any(|request| request.is_write() && request.about("name").ends_with("-tf-report"))
}

/// When the Job was created, when the runner started, and when the runner reported its result.
fn milestones(requests: &[Request]) -> Vec<Timestamp> {
    let by_the_runner = || requests.iter().filter(|request| request.is_by_a_runner());
    let launch = requests.iter().find(|request| is_a_launch(request));
    [launch, by_the_runner().next(), by_the_runner().next_back()]
        .map(|request| request.unwrap().stage_timestamp)
        .into()
}

/// The median of the seconds between two of each round's milestones.
fn between(rounds: &[Vec<Timestamp>], from: usize, to: usize) -> f64 {
    median(&Vec::from_iter(rounds.iter().map(|round| round[to].duration_since(round[from]).as_secs_f64())))
}

/// For each round: the end of `git push`, the webhook, the run's [`milestones`], and the comment.
/// The pull request is closed at the end.
async fn pushes(forge: &Forge) -> Vec<Vec<Timestamp>> {
    forge.push("change", &[("app/main.tf", &module(2))]).await;
    let number = forge.open("ann", "change").await;
    forge.says(number, &["1 to add"]).await;
    let mut rounds = Vec::new();
    for round in 0..ROUNDS {
        let head = forge.commit("change", &[("app/main.tf", &module(round + 3))]).await;
        let mut audit = Audit::from_now();
        audit.until_quiet(SETTLING).await;
        forge.git.run(REPOSITORY, "push origin change").await;
        let pushed_at = Timestamp::now();
        let deadline = Instant::now() + TIMEOUT;
        // Polling Gitea during the run would take CPU from the run.
        let mut requests = Vec::new();
        while !is_concluded(&requests) {
            assert!(Instant::now() < deadline, "the plan of {head} did not end");
            tokio::time::sleep(POLL_INTERVAL).await;
            requests.extend(audit.requests());
        }
        let is_shown = |body: &str| body.contains(&head[..12]) && body.contains("1 to add");
        while !is_shown(forge.comments(number).await[0]["body"].as_str().unwrap()) {
            assert!(Instant::now() < deadline, "the comment does not show {head}");
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        let shown_at = Timestamp::now();
        let webhook =
            requests.iter().find(|request| request.is_write() && request.about("name") == PUSHES).unwrap();
        rounds
            .push([vec![pushed_at, webhook.stage_timestamp], milestones(&requests), vec![shown_at]].concat());
    }
    forge.api("ann", "PATCH", &format!("/pulls/{number}"), json!({"state": "closed"})).await;
    rounds
}

/// The requests to the forge so far, and the polls with git.
pub async fn polls() -> [u64; 2] {
    let count = async |name: &str, result: &str| {
        metric("terraform-controller-metrics", &format!("{name}_total{{result=\"{result}\"}}")).await
    };
    let to_the_forge =
        count("forge_requests", "succeeded").await + count("forge_requests", "not_modified").await;
    [to_the_forge, count("git_polls", "succeeded").await]
}
