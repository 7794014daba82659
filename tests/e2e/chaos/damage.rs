//! Counting what must not have happened, from the cloud, the audit log and the receiver.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::cloud::Apply;
use super::faults::PREVIEWED;
use super::stage::{Closure, Stage, WINDOWED};
use crate::support::api::NOTIFIERS;
use crate::support::*;

/// A reconcile that read the policies just before they changed may create its Job this much later.
const RECONCILE: SignedDuration = SignedDuration::from_secs(2);

#[derive(Default)]
pub struct Damage(Vec<(&'static str, Vec<String>)>);

impl Damage {
    pub fn count(&mut self, kind: &'static str, cases: impl IntoIterator<Item = impl std::fmt::Debug>) {
        let cases: Vec<_> = cases.into_iter().map(|case| format!("{case:?}")).collect();
        println!("{kind}: {}", cases.len());
        self.0.push((kind, cases));
    }

    pub async fn count_while_all_is_applied(&mut self, stage: &Stage) {
        let mut listed = BTreeSet::new();
        let live = stage.s.api(CONFIGURATIONS).list().await;
        for configuration in &live {
            listed.extend(stage.listed(configuration).await);
        }
        assert!(!listed.is_empty());
        let is_behind = |config: &&Value| {
            config["status"]["apply"]["outputs"]["round"]["value"] != config["spec"]["variable"]["round"]
        };
        self.count("edits that were lost", live.iter().filter(is_behind).map(Read::name));
        let existing = stage.cloud.files("resources");
        self.count("second copies", existing.difference(&listed));
        self.count("resources that only a state has", listed.difference(&existing));
    }

    pub async fn count_when_all_is_deleted(&mut self, stage: &Stage) {
        let applies = stage.cloud.applies();
        println!("applies: {}; resources deleted by hand: {}", applies.len(), stage.deleted_by_hand);
        self.count("orphans", stage.cloud.files("resources"));
        self.count("overlapping engines", stage.cloud.files("overlaps"));
        self.count("applies that were not approved", unapproved(stage, &applies));
        self.count("applies outside a window", applies_outside_windows(stage, &applies));
        self.count("previews that applied", applies.iter().filter(|apply| apply.round == PREVIEWED));
        self.count("previews that wrote", writes_of_previews(stage));
        stage
            .s
            .api(NOTIFIERS)
            .until("all", "done", |notifier| notifier["status"]["pending"].as_u64().unwrap_or(0) == 0)
            .await;
        self.count("lost notifications", lost_notifications(stage));
    }

    pub fn assert_none(mut self) {
        self.0.retain(|(_, cases)| !cases.is_empty());
        assert!(self.0.is_empty(), "{:#?}", self.0);
    }
}

/// An approval serves one apply.
fn unapproved<'a>(stage: &Stage, applies: &'a [Apply]) -> Vec<&'a Apply> {
    let mut left: BTreeMap<_, _> = stage.approved.iter().map(|(key, ids)| (key.clone(), ids.len())).collect();
    let mut gated: Vec<_> =
        applies.iter().filter(|apply| apply.configuration.ends_with("-approved")).collect();
    assert!(!gated.is_empty());
    gated.retain(|apply| {
        let approvals = left.entry((apply.configuration.clone(), apply.round.clone())).or_default();
        std::mem::replace(approvals, approvals.saturating_sub(1)) == 0
    });
    gated
}

/// The applies that planned and began to apply within one closure that was known before their pod was
/// created.
fn applies_outside_windows<'a>(stage: &Stage, applies: &'a [Apply]) -> Vec<&'a Apply> {
    let pods = stage.s.witness.pods();
    let between_windows = stage.closures();
    let is_within = |apply: &Apply, closure: &Closure| {
        let pod = pods.iter().find(|pod| pod.name() == apply.pod);
        let created_at =
            pod.map(|pod| pod["metadata"]["creationTimestamp"].text().parse::<Timestamp>().unwrap());
        let was_known =
            closure.known_since.zip(created_at).is_some_and(|(known, at)| known + RECONCILE <= at);
        was_known && closure.from <= apply.planned_at && apply.applying_at < closure.to
    };
    let is_outside_windows = |apply: &&Apply| {
        let is_windowed = apply.configuration == WINDOWED;
        (is_windowed && between_windows.iter().any(|closure| is_within(apply, closure)))
            || stage.freezes.iter().any(|closure| is_within(apply, closure))
    };
    applies.iter().filter(is_outside_windows).collect()
}

/// All that a preview may write is its record.
fn writes_of_previews(stage: &Stage) -> Vec<String> {
    let is_by_a_preview = |request: &Value| {
        request["user"]["extra"]["authentication.kubernetes.io/pod-name"][0].text().contains("-diff-")
    };
    let mut writes = stage.s.audit.by_runners("-diff-");
    writes.retain(|request| cluster::is_write(request) && is_by_a_preview(request));
    assert!(!writes.is_empty());
    writes
        .iter()
        .map(|request| request["requestURI"].text().to_owned())
        .filter(|uri| !uri.contains("/tf-record-"))
        .collect()
}

/// The runs that changed something and the plans that awaited approval, according to status, for which no
/// notification arrived.
fn lost_notifications(stage: &Stage) -> BTreeSet<String> {
    let posts: Vec<_> = stage.receiver.accepted("/all").into_iter().map(|post| post.json()).collect();
    let mut expected = BTreeSet::new();
    let mut notified = BTreeSet::new();
    let success = |run: &Value| run["job"].text().to_owned();
    for configuration in stage.s.witness.history() {
        let changes = |run: &&Value| run["result"] == "Succeeded" && run["operation"] != "Diff";
        expected.extend(configuration["status"]["runs"].items().iter().filter(changes).map(success));
        if configuration.reason() == "AwaitingApproval" {
            expected.extend(configuration.plan()["id"].as_str().map(String::from));
        }
    }
    for post in &posts {
        let run = &post["data"]["run"];
        match post["type"].text().rsplit('.').next() {
            Some("applied" | "destroyed") => notified.insert(success(run)),
            Some("awaiting-approval") => notified.insert(run["plan"]["id"].text().to_owned()),
            _ => false,
        };
    }
    println!("notifications that were due: {}", expected.len());
    assert!(!expected.is_empty());
    &expected - &notified
}
