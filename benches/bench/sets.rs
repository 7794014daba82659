//! One ConfigurationSet of many root modules, in a real Gitea and with real runs.

use std::time::Duration;

use kube::{Api, Client};
use serde_json::json;

use crate::api::{Configuration, ConfigurationSet, SetReason};
use crate::processes::{controller, peak_memory};
use crate::pull_requests::{connect, polls};
use crate::scenarios::forge::{Forge, REPOSITORY};
use crate::scenarios::until_true;
use crate::store::objects;
use crate::support::*;

const MEMBERS: usize = 500;
const TOO_MANY: usize = 5_001;
const SETTLING: Duration = Duration::from_secs(6);
const POLL_INTERVAL: Duration = Duration::from_secs(10);

pub async fn measure() {
    let client = Client::try_default().await.unwrap();
    let forge = Forge::start(&[("README.md", "")]).await;
    push_modules(&forge, "main", MEMBERS).await;
    create_namespace(&client, NAMESPACE).await;
    connect(&forge).await;
    // Hundreds of finished pods would slow the one node down.
    upgrade_chart(&json!({"runner": {"jobTTL": "5s"}})).await;
    let idle = peak_memory(controller()).unwrap();

    let set = create_set(&client, &forge, "main").await;
    let members = Api::<Configuration>::namespaced(client.clone(), NAMESPACE);
    let all_exist = async || count(&members, Default::default()).await == MEMBERS;
    let (created, ()) = timed(until_true("all members", all_exist)).await;
    heading(&format!("A set of {MEMBERS}"));
    row("until all members exist", created, "s", Some(30.0));
    let (applied, set) = timed(until(&client, &set, |set| set.reason() == Some(SetReason::Applied))).await;
    let mut audit = Audit::from_now();
    audit.until_quiet(SETTLING).await;

    let commit = forge.push("main", &[(&file(MEMBERS - 1), &module(2))]).await;
    let has_rolled_out = |set: &ConfigurationSet| {
        set.reason() == Some(SetReason::Applied)
            && set.stages().iter().all(|stage| stage.commit.as_ref() == Some(&commit))
    };
    let (rolled_out, _) = timed(until(&client, &set, has_rolled_out)).await;
    let requests = audit.until_quiet(SETTLING).await;
    let pods =
        requests.iter().filter(|request| request.verb == "create" && request.about("resource") == "jobs");
    let writes = |requests: &[Request]| requests.iter().filter(|one| one.is_work() && one.is_write()).count();

    // From one poll to the next, so that the window has exactly one interval in it.
    let before = polls().await[1];
    until_true("a poll", async || polls().await[1] > before).await;
    let (before, mut audit) = (polls().await[1], Audit::from_now());
    tokio::time::sleep(POLL_INTERVAL * 3 / 2).await;
    let (polled, at_rest) = (polls().await[1] - before, audit.requests());
    let growth = peak_memory(controller()).unwrap() - idle;

    push_modules(&forge, "large", TOO_MANY).await;
    let large = create_set(&client, &forge, "large").await;
    let is_refused = |set: &ConfigurationSet| set.reason() == Some(SetReason::TooManyMembers);
    let (refused, _) = timed(until(&client, &large, is_refused)).await;

    row("until all are applied", created + applied, "s", None);
    row("a commit that touches one, until it is rolled out", rolled_out, "s", None);
    row("its pods", pods.count() as f64, "", Some(2.0));
    row("its writes by the controller", writes(&requests) as f64, "", None);
    row("at rest: polls in an interval", polled as f64, "", Some(1.0));
    row("at rest: writes", writes(&at_rest) as f64, "", Some(0.0));
    row("growth of the controller's peak memory", growth, "MiB", Some(20.0));
    row(&format!("until {TOO_MANY} root modules are refused"), refused, "s", None);
}

fn module(input: usize) -> String {
    format!("resource \"terraform_data\" \"a\" {{ input = {input} }}")
}

fn file(index: usize) -> String {
    format!("envs/{}/m{index}/main.tf", ["dev", "prod"][index % 2])
}

async fn push_modules(forge: &Forge, branch: &str, count: usize) {
    let (paths, text) = (Vec::from_iter((0..count).map(file)), module(1));
    forge.push(branch, &Vec::from_iter(paths.iter().map(|path| (path.as_str(), text.as_str())))).await;
}

/// The set is named after its branch.
pub async fn create_set(client: &Client, forge: &Forge, branch: &str) -> ConfigurationSet {
    let template = json!({
        "remote": forge.gitea.url(REPOSITORY), "gitRef": {"branch": branch}, "inlineCredentials": true,
        "gitCredentialsSecretReference": {"name": "git"}, "git": {"pollInterval": format!("{}s", POLL_INTERVAL.as_secs())},
    });
    let stages = json!([{"name": "dev", "match": ["envs/dev"]}, {"name": "prod", "match": ["envs/prod"]}]);
    let spec = json!({"template": {"spec": template}, "stages": stages});
    let set = from(json!({"metadata": {"namespace": NAMESPACE, "name": branch}, "spec": spec}));
    objects::create(client, &set).await.unwrap()
}
