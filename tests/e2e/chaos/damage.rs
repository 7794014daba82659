//! Counting what must not have happened, from the cloud, the audit log and the receiver.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::cloud::Apply;
use super::faults::PREVIEWED;
use super::stage::{Closure, Stage, WINDOWED};
use crate::support::api::NOTIFIERS;
use crate::support::*;

/// A reconcile that read the policies just before they changed may create its Job so much later.
const RECONCILE: SignedDuration = SignedDuration::from_secs(2);

#[derive(Default)]
pub struct Damage(Vec<(&'static str, Vec<String>)>);

impl Damage {
    pub fn count(&mut self, kind: &'static str, cases: impl IntoIterator<Item = impl std::fmt::Debug>) {
        let cases: Vec<_> = cases.into_iter().map(|it| format!("{it:?}")).collect();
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
        let is_behind = |it: &&Value| {
            it["status"]["apply"]["outputs"]["round"]["value"] != it["spec"]["variable"]["round"]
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
        self.count("applies outside a window", untimely(stage, &applies));
        self.count("previews that applied", applies.iter().filter(|it| it.round == PREVIEWED));
        self.count("previews that wrote", writes_of_previews(stage));
        stage
            .s
            .api(NOTIFIERS)
            .until("all", "done", |it| it["status"]["pending"].as_u64().unwrap_or(0) == 0)
            .await;
        self.count("lost notifications", untold(stage));
    }

    pub fn assert_none(mut self) {
        self.0.retain(|(_, cases)| !cases.is_empty());
        assert!(self.0.is_empty(), "{:#?}", self.0);
    }
}

/// An approval serves one apply.
fn unapproved<'a>(stage: &Stage, applies: &'a [Apply]) -> Vec<&'a Apply> {
    let mut left: BTreeMap<_, _> = stage.approved.iter().map(|(key, ids)| (key.clone(), ids.len())).collect();
    let mut gated: Vec<_> = applies.iter().filter(|it| it.configuration.ends_with("-approved")).collect();
    assert!(!gated.is_empty());
    gated.retain(|apply| {
        let approvals = left.entry((apply.configuration.clone(), apply.round.clone())).or_default();
        std::mem::replace(approvals, approvals.saturating_sub(1)) == 0
    });
    gated
}

/// Those that planned and began to apply within one closure, which was known before their pod was created.
fn untimely<'a>(stage: &Stage, applies: &'a [Apply]) -> Vec<&'a Apply> {
    let pods = stage.s.witness.pods();
    let between_windows = stage.closures();
    let is_within = |apply: &Apply, closure: &Closure| {
        let pod = pods.iter().find(|it| it.name() == apply.pod);
        let created_at =
            pod.map(|it| it["metadata"]["creationTimestamp"].text().parse::<Timestamp>().unwrap());
        let was_known =
            closure.known_since.zip(created_at).is_some_and(|(known, at)| known + RECONCILE <= at);
        was_known && closure.from <= apply.planned_at && apply.applying_at < closure.to
    };
    let is_untimely = |apply: &&Apply| {
        let own = between_windows.iter().filter(|_| apply.configuration == WINDOWED);
        own.chain(&stage.freezes).any(|closure| is_within(apply, closure))
    };
    applies.iter().filter(is_untimely).collect()
}

/// All that a preview may write is its record.
fn writes_of_previews(stage: &Stage) -> Vec<String> {
    let is_by_a_preview = |it: &Value| {
        it["user"]["extra"]["authentication.kubernetes.io/pod-name"][0].text().contains("-diff-")
    };
    let mut writes = stage.s.audit.by_runners("-diff-");
    writes.retain(|it| cluster::is_write(it) && is_by_a_preview(it));
    assert!(!writes.is_empty());
    writes
        .iter()
        .map(|it| it["requestURI"].text().to_owned())
        .filter(|it| !it.contains("/tf-record-"))
        .collect()
}

/// The runs that status has shown to have changed something, and the plans that it has offered, with no message.
fn untold(stage: &Stage) -> BTreeSet<String> {
    let posts: Vec<_> = stage.receiver.accepted("/all").into_iter().map(|it| it.json()).collect();
    let mut expected = BTreeSet::new();
    let mut told = BTreeSet::new();
    let success = |run: &Value| run["job"].text().to_owned();
    for it in stage.s.witness.history() {
        let changes = |run: &&Value| run["result"] == "Succeeded" && run["operation"] != "Diff";
        expected.extend(it["status"]["runs"].items().iter().filter(changes).map(success));
        expected
            .extend(it.plan()["id"].as_str().filter(|_| it.reason() == "AwaitingApproval").map(String::from));
    }
    for post in &posts {
        let run = &post["data"]["run"];
        match post["type"].text().rsplit('.').next() {
            Some("applied" | "destroyed") => told.insert(success(run)),
            Some("awaiting-approval") => told.insert(run["plan"]["id"].text().to_owned()),
            _ => false,
        };
    }
    println!("notifications that were due: {}", expected.len());
    assert!(!expected.is_empty());
    &expected - &told
}
