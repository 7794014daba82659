//! One namespace takes all that it can of what is shared, and another goes on as usual.

use std::time::{Duration, Instant};

use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::wait::await_condition;
use sha2::{Digest, Sha256};
use tokio::time::timeout;

use crate::support::api::NOTIFIERS;
use crate::support::git::{Git, Silent};
use crate::support::receiver::Receiver;
use crate::support::*;

const PATIENCE: Duration = Duration::from_secs(150);

/// How much of everything the greedy namespace has.
struct Greed {
    /// Pods that look like those of runs.
    pods: usize,
    /// Without a scheduler the pods stay pending, which costs nothing.
    has_scheduler: bool,
    /// The number of runs of each kind: runs that sleep, and runs whose `git://` server never answers.
    runs: usize,
    /// Each repository is polled, and so are its pull requests.
    repositories: usize,
    notifiers: usize,
}

/// The servers of the greedy namespace.
struct SilentServers {
    runs: Silent,
    polls: Silent,
    forge: Silent,
    messages: Silent,
}

struct Neighbours {
    greedy: Scenario,
    modest: Scenario,
    silent: SilentServers,
    git: Git,
    receiver: Receiver,
}

impl Neighbours {
    async fn start(name: &str, queue: Value) -> Self {
        let git = Git::start().await;
        let receiver = Receiver::start().await;
        let silent = SilentServers {
            runs: Silent::start().await,
            polls: Silent::start().await,
            forge: Silent::start().await,
            messages: Silent::start().await,
        };
        let values = json!({
            "queue": queue,
            "caBundle": servers::certificate(),
            "git": {"allowedHosts": [git.hosts()[0], silent.polls.host, silent.forge.host, receiver.host()]},
            "notifications": {"allowedHosts": [receiver.host(), silent.messages.host]},
        });
        let modest = Scenario::alone_with_values(&format!("{name}-modest"), &values).await;
        let greedy = modest.beside(&format!("{name}-greedy")).await;

        git.commit("a", &[("app/main.tf", ECHO)]).await;
        let credentials = modest.put("Secret", "git", git.https_credentials()).await;
        let spec = json!({
            "remote": git.https_url("a"),
            "path": "app",
            "gitCredentialsSecretReference": credentials,
            "git": {"pollInterval": "5s"},
        });
        modest.put("Secret", "chat", json!({"url": format!("{}/chat", receiver.url)})).await;
        create_notifier(&modest, "chat").await;
        modest.create_ready("app", spec).await;
        Self { greedy, modest, silent, git, receiver }
    }

    /// Returns once the controller has seen all of the greedy namespace's objects.
    async fn take_everything(&self, greed: &Greed) {
        let Self { greedy, silent, .. } = self;
        for index in 0..greed.runs {
            let sleeping = json!({"hcl": greedy.cloud.slow(""), "timeout": "1h"});
            greedy.create(&format!("sleeping-{index}"), sleeping).await;
            let remote = format!("git://{}/{index}", silent.runs.host);
            greedy.create(&format!("fetching-{index}"), json!({"remote": remote})).await;
        }
        greedy.cloud.until_held(greed.runs).await;
        until_true("the runs to fetch", async || silent.runs.connections() >= greed.runs).await;

        for index in 0..greed.pods {
            greedy.api(PODS).create(pod_imitating_a_run(&greedy.namespace, index, greed.has_scheduler)).await;
        }
        greedy.put("Secret", "forge", json!({"token": "canary-forge"})).await;
        for index in 0..greed.repositories {
            let remote = format!("http://{}/greedy/{index}.git", silent.polls.host);
            let spec = with_pull_requests(&remote, &format!("http://{}", silent.forge.host));
            greedy.create(&format!("polled-{index}"), spec).await;
        }
        greedy.put("Secret", "chat", json!({"url": format!("http://{}/chat", silent.messages.host)})).await;
        for index in 0..greed.notifiers {
            create_notifier(greedy, &format!("chat-{index}")).await;
        }
        let notifiers = greedy.api(NOTIFIERS);
        notifiers
            .until(&format!("chat-{}", greed.notifiers - 1), "ready", |notifier| notifier.reason() == "Ready")
            .await;
        send_message(greedy, "invalid").await;
        greedy.reason("invalid", "InvalidSpec").await;
        until_true("a message to be under way", async || silent.messages.connections() > 0).await;
    }

    /// Uses a watch, since the pauses of polling would blur the measured times.
    async fn until_app(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(
            "terraform.core.oam.dev",
            "v1beta2",
            "Configuration",
        ));
        let api =
            Api::<DynamicObject>::namespaced_with(self.modest.client.clone(), &self.modest.namespace, &kind);
        let condition = |app: Option<&DynamicObject>| app.is_some_and(|app| holds(&json!(app)));
        json!(timeout(PATIENCE, await_condition(api, "app", condition)).await.expect(what).unwrap())
    }

    /// Returns once the edit is applied, or has to wait for a slot.
    async fn edit(&self, value: &str) -> Value {
        self.modest.edit("app", json!({"variable": {"v": value}})).await;
        let is_applied = |app: &Value| app.reason() == "Applied" && app.output("v") == value;
        self.until_app("the edit is applied", |app| {
            is_applied(app) || app.message().contains("Waiting for its turn")
        })
        .await
    }

    /// Returns once the controller has compared the commit with the previous one.
    async fn commit(&self, file: &str, text: &str) -> String {
        let commit = self.git.commit("a", &[(file, text)]).await;
        let has_seen = |app: &Value| app.condition("Polled")["message"].text().contains(&commit);
        self.until_app("the commit is seen", has_seen).await;
        commit
    }

    /// Returns once the message has arrived.
    async fn message(&self, name: &str) {
        send_message(&self.modest, name).await;
        timeout(PATIENCE, self.receiver.arrival_of(name)).await.expect("the message arrives");
    }

    /// The receiver is not a forge, but any answer shows that the controller has sent its request.
    async fn follow_pull_requests(&self) {
        self.modest.put("Secret", "forge", json!({"token": "canary-forge"})).await;
        let remote = format!("{}/modest/b.git", self.receiver.url);
        self.modest.create("reviewed", with_pull_requests(&remote, &self.receiver.url)).await;
        let was_answered = |config: &Value| config.condition("PullRequests")["reason"] == "RequestFailed";
        self.modest.until("reviewed", "the forge to answer", was_answered).await;
    }

    async fn finish(self) {
        let namespace = &self.greedy.namespace;
        kubectl(&format!(
            "delete --raw /apis/terraform.core.oam.dev/v1beta2/namespaces/{namespace}/notifiers"
        ))
        .await;
        kubectl(&format!("delete notifiers --all -n {}", self.modest.namespace)).await;
        kubectl(&format!("delete --raw /api/v1/namespaces/{namespace}/pods?labelSelector=imitation")).await;
        drop(self.silent);
        self.greedy.finish().await;
        self.modest.finish().await;
    }
}

async fn create_notifier(s: &Scenario, name: &str) {
    let spec = json!({"format": "slack", "secretRef": {"name": "chat"}, "events": ["Stalled"]});
    let notifier = json!({"apiVersion": "terraform.core.oam.dev/v1beta2", "kind": "Notifier", "metadata": s.reference(name), "spec": spec});
    s.api(NOTIFIERS).create(notifier).await;
}

/// A Configuration with no module is reported as stalled, with no run.
async fn send_message(s: &Scenario, name: &str) {
    s.create(name, json!({})).await;
}

fn with_pull_requests(remote: &str, forge: &str) -> Value {
    let options =
        json!({"forge": "gitea", "apiUrl": format!("{forge}/api/v1"), "secretRef": {"name": "forge"}});
    json!({"remote": remote, "suspend": true, "git": {"pollInterval": "1m", "pullRequests": options}})
}

/// The id that the controller derives from a short name.
fn configuration_id(namespace: &str, name: &str) -> String {
    let hash = Sha256::digest(format!("{namespace}/{name}"));
    let letters: String = hash.iter().take(16).map(|byte| char::from(b'a' + byte % 26)).collect();
    format!("{namespace}-{name}-{letters}")
}

fn pod_imitating_a_run(namespace: &str, index: usize, has_scheduler: bool) -> Value {
    let name = format!("imitated-{index}");
    let labels = json!({
        "imitation": "true",
        "terraform.core.oam.dev/configuration-id": configuration_id(namespace, &name),
        "terraform.core.oam.dev/run": name,
    });
    let annotations = json!({"terraform.core.oam.dev/configuration": format!("{namespace}/{name}")});
    let security = json!({
        "runAsNonRoot": true,
        "runAsUser": 65532,
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    let image = cluster::setting("TEST_IMAGE");
    json!({
        "metadata": {"generateName": format!("{name}-"), "labels": labels, "annotations": annotations},
        "spec": {
            "schedulerName": if has_scheduler { "default-scheduler" } else { "none" },
            "terminationGracePeriodSeconds": 0,
            "containers": [{"name": "runner", "image": image, "command": ["sleep", "3600"], "securityContext": security}],
        },
    })
}

#[tokio::test]
async fn a_namespace_that_takes_all_it_can_holds_up_no_edit_commit_or_message_of_another() {
    let both = Neighbours::start("neighbours", json!({"maxRuns": 3, "maxRunsPerNamespace": 2})).await;
    let greed = Greed { pods: 3, has_scheduler: false, runs: 1, repositories: 20, notifiers: 36 };
    both.take_everything(&greed).await;

    // Work that had to queue behind a silent server's clients ends only after all, or nearly all, of those
    // clients have connected.
    let SilentServers { polls, forge, messages, .. } = &both.silent;
    let (edit, commit, pull_requests, message) = tokio::join!(
        async { both.edit("edited").await.reason() == "Applied" },
        async {
            both.commit("README.md", "").await;
            polls.connections() < greed.repositories
        },
        async {
            both.follow_pull_requests().await;
            forge.connections() < greed.repositories
        },
        async {
            both.message("invalid").await;
            messages.connections() < greed.notifiers * 2 / 3
        },
    );
    assert!(
        edit && commit && pull_requests && message,
        "went first: edit {edit}, commit {commit}, pull requests {pull_requests}, message {message}"
    );
    both.finish().await;
}

/// The median times until an edit is applied, until a commit is applied, and until a message arrives.
async fn usual_times(both: &Neighbours, label: &str) -> [Duration; 3] {
    const ROUNDS: usize = 7;
    let mut times = [const { Vec::new() }; 3];
    for round in 0..ROUNDS {
        let value = format!("{label}-{round}");
        let began = Instant::now();
        assert_eq!(both.edit(&value).await.reason(), "Applied");
        times[0].push(began.elapsed());

        // Right after a poll, so that each commit waits for a whole interval.
        both.commit("README.md", &value).await;
        let began = Instant::now();
        let commit = both.commit("app/note.tf", &format!("# {value}")).await;
        let is_applied = |app: &Value| app.reason() == "Applied" && app["status"]["revision"] == commit;
        both.until_app("the commit is applied", is_applied).await;
        times[1].push(began.elapsed());

        let began = Instant::now();
        both.message(&value).await;
        times[2].push(began.elapsed());
    }
    times.map(|mut all| *all.select_nth_unstable(ROUNDS / 2).1)
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn times_beside_a_greedy_namespace_are_printed_and_its_own_late_polls_are_not_called_fine() {
    let both = Neighbours::start("crowded", json!({})).await;
    let alone = usual_times(&both, "alone").await;
    let greed = Greed { pods: 20, has_scheduler: true, runs: 5, repositories: 72, notifiers: 100 };
    both.take_everything(&greed).await;
    let beside = usual_times(&both, "beside").await;
    for (what, (alone, beside)) in ["an edit", "a commit", "a message"].iter().zip(alone.iter().zip(beside)) {
        let ratio = beside.div_duration_f64(*alone);
        println!("{what}: {alone:.2?} alone, {beside:.2?} beside a greedy namespace: {ratio:.2} times");
    }

    for condition in ["Polled", "PullRequests"] {
        let is_late = |config: &Value| {
            let found = config.condition(condition);
            found["status"] == "False" && found["message"].text().contains("for its turn")
        };
        both.greedy.until(&format!("polled-{}", greed.repositories - 1), "late", is_late).await;
    }
    both.finish().await;
}
