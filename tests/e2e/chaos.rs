//! Random faults on the real cluster, with the resources counted outside the state. `make chaos`.
//!
//! The cloud is a directory of the Node's. A resource is a `local_file` in it whose name is new for
//! each creation, so one that is made twice, or never destroyed, leaves a file that no state lists.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::support::api::NAMESPACES;
use crate::support::cluster::{control, helm_install, setting, sigkill};
use crate::support::*;

const FAULTS: usize = 200;
const NAMES: [&str; 6] =
    ["terraform-a", "terraform-b", "terraform-c", "opentofu-a", "opentofu-b", "opentofu-c"];

/// `busy` holds a file lock for a while, and leaves a trace if another engine already holds it.
const MODULE: &str = r#"
variable "name" {}
variable "size" { type = number }
variable "round" {}

resource "local_file" "r" {
  count    = var.size
  filename = "/cloud/resources/${var.name}_${count.index}_${uuid()}"
  content  = var.round
  lifecycle { ignore_changes = [filename] }
}

resource "terraform_data" "busy" {
  input            = var.name
  triggers_replace = var.round
  depends_on       = [local_file.r]
  provisioner "local-exec" {
    command = "flock -n -E 9 /cloud/locks/${self.input} sleep 2; [ $? != 9 ] || mktemp -p /cloud/overlaps"
  }
}

output "round" { value = var.round }
"#;

#[tokio::test]
#[ignore = "`make chaos` runs it"]
async fn random_faults_leave_no_orphan_duplicate_overlap_or_stuck_object() {
    let seed: u64 = setting("SEED").parse().unwrap();
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
    let s = Scenario::alone("chaos").await;
    let cloud = Path::new(&setting("CLUSTER_DIR")).join("cloud");
    install_with(&s, &cloud).await;
    for name in NAMES {
        s.create(name, spec(name, 0, 2)).await;
    }

    let mut faults = BTreeMap::<&str, usize>::new();
    while faults.values().sum::<usize>() < FAULTS {
        let (name, round) = (NAMES[random.random_range(0..NAMES.len())], faults.values().sum::<usize>() + 1);
        let spec = spec(name, round, random.random_range(1..4));
        if let Some(fault) = inject(&s, name, spec, random.random_range(0..100)).await {
            *faults.entry(fault).or_default() += 1;
            // The pause is part of the schedule of faults; nothing is waited for.
            tokio::time::sleep(Duration::from_millis(random.random_range(0..2000))).await;
        }
    }

    let mut stuck = settle(&s, |it| {
        it.reason() == "Applied" && it["status"]["observedGeneration"] == it["metadata"]["generation"]
    })
    .await;
    let (mut listed, live) = (BTreeSet::new(), s.api(CONFIGURATIONS).list().await);
    for configuration in &live {
        assert_eq!(configuration.output("round"), configuration["spec"]["variable"]["round"].text());
        let state = s.state(configuration.name()).await;
        let files =
            state["resources"][0]["instances"].items().iter().map(|it| it["attributes"]["filename"].text());
        listed.extend(files.map(|file| file.trim_start_matches("/cloud/resources/").to_owned()));
    }
    let existing = files(&cloud, "resources");
    assert!(!listed.is_empty() && listed.is_subset(&existing));
    for configuration in &live {
        s.delete(configuration.name()).await;
    }
    stuck += settle(&s, |_| false).await;

    let (named, mut excuses) = (files(&cloud, "resources"), excuses(&s).await);
    let (mut orphans, mut duplicates) = (0, 0);
    for file in &named {
        let resource = file.rsplit_once('_').unwrap().0;
        match excuses.get_mut(resource).filter(|left| **left > 0) {
            Some(left) => *left -= 1,
            None if listed.iter().any(|it| it != file && it.starts_with(resource)) => duplicates += 1,
            None => orphans += 1,
        }
    }
    let overlaps = files(&cloud, "overlaps").len();
    let by_terraform = named.iter().filter(|it| it.starts_with("terraform")).count();
    println!("seed {seed}: {faults:?}");
    println!(
        "orphans {orphans}, duplicates {duplicates}, overlapping engines {overlaps}, stuck objects {stuck}"
    );
    println!(
        "cut off by SIGKILL and named in status: {} ({by_terraform} with Terraform)",
        named.len() - orphans - duplicates
    );
    assert_eq!((orphans, duplicates, overlaps, stuck), (0, 0, 0, 0));
    for report in s.api(SECRETS).list().await {
        s.api(SECRETS).delete(report.name()).await;
    }
    s.finish().await;
}

fn spec(name: &str, round: usize, size: u8) -> Value {
    let variable = json!({"name": name, "round": round.to_string(), "size": size});
    json!({"engine": name.split('-').next(), "hcl": MODULE, "variable": variable})
}

async fn install_with(s: &Scenario, cloud: &Path) {
    for directory in ["resources", "locks", "overlaps"].map(|it| cloud.join(it)) {
        std::fs::create_dir_all(&directory).unwrap();
        std::fs::set_permissions(directory, std::fs::Permissions::from_mode(0o777)).unwrap();
    }
    let labels = json!({"pod-security.kubernetes.io/enforce": "privileged"});
    s.api_in(NAMESPACES, "").patch(&s.namespace, json!({"metadata": {"labels": labels}})).await;
    let runner = json!({"volumes": [{"name": "cloud", "hostPath": {"path": cloud}}], "volumeMounts": [{"name": "cloud", "mountPath": "/cloud"}]});
    helm_install(&format!("--wait --set replicaCount=2,retry.max=4s --set-json runner={runner}")).await;
}

/// Returns the fault's name, if there was anything for it to hit.
async fn inject(s: &Scenario, name: &str, spec: Value, draw: u8) -> Option<&'static str> {
    let configuration = s.api(CONFIGURATIONS).get(name).await;
    let is_running = |pod: &Value| pod["status"]["containerStatuses"][0]["state"]["running"].is_object();
    let pod =
        s.api(PODS).list().await.into_iter().find(|pod| pod.name().starts_with(name) && is_running(pod));
    match draw {
        _ if configuration.is_null() => {
            s.create(name, spec).await;
            Some("recreate")
        }
        0..20 => s
            .api(CONFIGURATIONS)
            .send("PATCH", &format!("/{name}"), &json!({"spec": spec}))
            .await
            .ok()
            .map(|_| "edit"),
        20..25 => s
            .api(CONFIGURATIONS)
            .send("DELETE", &format!("/{name}"), &Value::Null)
            .await
            .ok()
            .map(|_| "delete"),
        25..60 => {
            let pod = pod?;
            let eviction =
                json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name()}});
            s.api(PODS)
                .send("POST", &format!("/{}/eviction", pod.name()), &eviction)
                .await
                .ok()
                .map(|_| "evict")
        }
        60..97 => sigkill(&pod?).await.ok().map(|_| "SIGKILL"),
        97..99 => {
            let lease = s.api_in(LEASES, HOME).get("ce329a9c.core.oam.dev").await;
            let leader = lease["spec"]["holderIdentity"].as_str()?.split('_').next()?;
            sigkill(&s.api_in(PODS, HOME).get(leader).await).await.ok()?;
            // A new pod, so that the kubelet's back-off does not grow with each kill.
            s.api_in(PODS, HOME).delete(leader).await;
            Some("controller kill")
        }
        _ => {
            control("stop kube-apiserver").await;
            control("start kube-apiserver").await;
            Some("API server restart")
        }
    }
}

/// Returns how many Configurations are neither done nor gone after five minutes.
async fn settle(s: &Scenario, is_done: fn(&Value) -> bool) -> usize {
    let deadline = Instant::now() + Duration::from_secs(300);
    loop {
        let busy: Vec<_> = s.api(CONFIGURATIONS).list().await.into_iter().filter(|it| !is_done(it)).collect();
        if busy.is_empty() || Instant::now() > deadline {
            busy.iter().for_each(|it| println!("stuck: {}: {}", it.name(), it.message()));
            return busy.len();
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

/// For each resource, how many runs status has named it under. Each excuses one stray file.
async fn excuses(s: &Scenario) -> BTreeMap<String, usize> {
    let mut named = BTreeSet::new();
    for configuration in s.witness.history() {
        for run in configuration["status"]["runs"].items() {
            let addresses =
                run["unrecorded"].items().iter().filter_map(|it| it.text().strip_prefix("local_file.r["));
            named.extend(addresses.map(|index| {
                (format!("{}_{}", configuration.name(), index.trim_end_matches(']')), run["job"].to_string())
            }));
        }
    }
    let mut counts = BTreeMap::new();
    named.into_iter().for_each(|(resource, _)| *counts.entry(resource).or_default() += 1);
    counts
}

fn files(cloud: &Path, directory: &str) -> BTreeSet<String> {
    std::fs::read_dir(cloud.join(directory))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}
