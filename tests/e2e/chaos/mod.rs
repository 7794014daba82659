//! Random faults on the real cluster, with the damage counted outside the state. `make chaos`.

mod cloud;
mod damage;
mod faults;
mod person;
mod stage;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use self::damage::Damage;
use self::stage::Stage;
use crate::support::cluster::{setting, try_run};
use crate::support::*;

const WAVES: usize = 20;
const FAULTS_PER_WAVE: usize = 25;
const MAX_PAUSE_MILLIS: u64 = 1200;
/// An object that is neither done nor gone after this long is stuck. Five minutes more than the chart's
/// `retry.max`.
const PATIENCE: Duration = Duration::from_mins(20);

#[tokio::test]
#[ignore = "`make chaos` runs it"]
async fn random_faults_do_no_damage() {
    let seed: u64 = setting("SEED").parse().unwrap();
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
    let mut stage = Stage::set().await;

    let mut faults = BTreeMap::<&str, usize>::new();
    let mut damage = Damage::default();
    for _ in 0..WAVES {
        let wave = inject_a_wave(&mut stage, &mut random).await;
        wave.iter().for_each(|fault| *faults.entry(fault).or_default() += 1);
        // A later fault could free an object that is stuck, and so hide it.
        let commit = stage.commit.clone();
        let is_calm =
            |config: &Value| config.reason() == "WaitingForWindow" || is_up_to_date(config, &commit);
        let stuck = wait_until_done(&mut stage, is_calm).await;
        assert!(stuck.is_empty(), "{stuck:#?} are stuck after {wave:?}");
    }
    println!("seed {seed}: {faults:?}");
    stage.end_outages(Instant::now() + PATIENCE).await;
    stage.remove_windows().await;

    let commit = stage.commit.clone();
    damage.count("stuck objects", wait_until_done(&mut stage, |config| is_up_to_date(config, &commit)).await);
    damage.count_while_all_is_applied(&stage).await;
    for configuration in stage.s.api(CONFIGURATIONS).list().await {
        stage.s.delete(configuration.name()).await;
    }
    damage.count("stuck deletions", wait_until_done(&mut stage, |_| false).await);
    damage.count_when_all_is_deleted(&stage).await;
    damage.assert_none();

    let s = stage.s;
    for report in s.api(SECRETS).list().await.iter().filter(|secret| secret.name().ends_with("-tf-report")) {
        s.api(SECRETS).delete(report.name()).await;
    }
    s.finish().await;
}

async fn inject_a_wave(stage: &mut Stage, random: &mut TestRng) -> Vec<&'static str> {
    let mut faults = Vec::new();
    while faults.len() < FAULTS_PER_WAVE {
        stage.end_outages(Instant::now()).await;
        stage.answer_what_is_blocked().await;
        if let Some(fault) = stage.inject(random).await {
            faults.push(fault);
            // The pause is part of the schedule of faults; nothing is waited for.
            tokio::time::sleep(Duration::from_millis(random.random_range(0..MAX_PAUSE_MILLIS))).await;
        }
    }
    faults
}

fn is_up_to_date(configuration: &Value, commit: &str) -> bool {
    let has_commit =
        configuration["spec"]["remote"].is_null() || configuration["status"]["revision"] == commit;
    configuration.reason() == "Applied" && person::is_current(configuration) && has_commit
}

/// Answers every Configuration that waits for a person. Returns the Configurations that are still stuck.
async fn wait_until_done(stage: &mut Stage, is_done: impl Fn(&Value) -> bool) -> Vec<String> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        stage.end_outages(Instant::now()).await;
        stage.answer_what_is_blocked().await;
        let mut busy = stage.s.api(CONFIGURATIONS).list().await;
        busy.retain(|config| !is_done(config));
        if busy.is_empty() || Instant::now() > deadline {
            for configuration in &busy {
                print_evidence(stage, configuration.name()).await;
            }
            return busy
                .iter()
                .map(|config| format!("{}: {}: {}", config.name(), config.reason(), config.message()))
                .collect();
        }
        for configuration in &busy {
            stage.approve(configuration).await;
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

/// The timing of a run cannot be repeated, so this output may be the only evidence.
async fn print_evidence(stage: &Stage, name: &str) {
    let namespace = &stage.s.namespace;
    let mut commands = vec![
        format!("kubectl get -n {namespace} configuration {name} -o yaml"),
        format!("kubectl events -n {namespace} --for configuration/{name}"),
        format!("kubectl logs -n {HOME} -l app=terraform-controller --tail=100 --prefix"),
        "tests/cluster/cluster ctr tasks list".into(),
        "ps -e --forest -o pid,stat,etime,time,wchan,args --width 200".into(),
    ];
    let has_ended = |pod: &Value| ["Succeeded", "Failed"].contains(&pod["status"]["phase"].text());
    let pods = stage.s.api(PODS).list().await;
    for pod in pods.iter().filter(|pod| pod.name().starts_with(name) && !has_ended(pod)).map(Read::name) {
        commands.extend(["describe pod", "logs"].map(|verb| format!("kubectl {verb} -n {namespace} {pod}")));
    }
    for command in commands {
        println!("$ {command}\n{}", try_run(&command, "").await.unwrap_or_else(|error| error));
    }
}
