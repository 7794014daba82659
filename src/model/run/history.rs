//! The past runs in a report Secret. Each run has a few keys, which begin with `run-` and the run's number.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};

use super::author::Author;
use super::cause::Cause;
use super::review::Review;
use crate::api::{Operation, Plan, RunResult, RunStatus};
use crate::model::data::{Data, MAX_SECRET};
use crate::model::gzip::gunzip;

/// The most that one Configuration's history takes up. The history gets less if the rest of the report
/// leaves less room.
pub const MAX_BYTES: usize = 512 * 1024;
const MAX_UNPACKED: u64 = 32 * 1024 * 1024;
pub const PREFIX: &str = "run-";

type ReportData = BTreeMap<String, ByteString>;

/// Stored as JSON, and printed unchanged by `kubectl tf runs -o json`. So fields may only be added.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PastRun {
    pub number: u32,
    pub operation: Operation,
    pub job: String,
    #[serde(default)]
    pub causes: Vec<Cause>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub authors: Vec<Author>,
    /// The first few addresses that the run was limited to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// The commit that the run used.
    pub revision: Option<String>,
    pub plan: Option<Plan>,
    /// The plan has something to apply, if only to outputs.
    #[serde(default)]
    pub has_changes: bool,
    pub started_at: Timestamp,
    /// `finished_at` and `result` are `None` while the run is under way.
    pub finished_at: Option<Timestamp>,
    pub result: Option<RunResult>,
    /// Why the run failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default)]
    pub reviews: Vec<Review>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Entry,
    /// A rejection comes after the run has ended.
    Rejection,
    Log,
    Plan,
    Diff,
    Progress,
}

/// A run's output, each part gzipped. An empty part is not kept.
#[derive(Default)]
pub struct Attachments {
    pub log: Vec<u8>,
    pub plan: Vec<u8>,
    pub diff: Vec<u8>,
    pub progress: Vec<u8>,
}

impl Part {
    const ALL: [Self; 6] = [Self::Entry, Self::Rejection, Self::Log, Self::Plan, Self::Diff, Self::Progress];

    fn key(self, number: u32) -> String {
        let ending = match self {
            Self::Entry => "json",
            Self::Rejection => "rejection.json",
            Self::Log => "log.gz",
            Self::Plan => "plan.gz",
            Self::Diff => "diff.gz",
            Self::Progress => "progress.gz",
        };
        format!("{PREFIX}{number}.{ending}")
    }
}

impl PastRun {
    /// The entries that add this run to a report. An empty value removes what a run with the same number left
    /// under an earlier ledger.
    pub fn entries(&self, Attachments { log, plan, diff, progress }: Attachments) -> Data {
        let values = [json(self), Vec::new(), log, plan, diff, progress];
        Part::ALL.map(|part| part.key(self.number)).into_iter().zip(values).collect()
    }

    fn is_quiet_check(&self) -> bool {
        self.operation == Operation::Check && !self.has_changes && self.message.is_none()
    }

    /// Whether `later` is a check that has found exactly what this check found.
    fn is_repeated_by(&self, later: &Self) -> bool {
        let finding = |run: &Self| {
            let plan = run.plan.clone().map(|plan| Plan { run: None, ..plan });
            (run.operation, plan, run.revision.clone(), run.result.clone())
        };
        self.operation == Operation::Check && finding(self) == finding(later)
    }
}

impl RunStatus {
    pub fn may_have_changed_something(&self) -> bool {
        self.operation.writes_state()
            && !self.result.as_ref().is_some_and(RunResult::proves_nothing_was_applied)
    }
}

pub fn rejection(number: u32, review: &Review) -> Data {
    [(Part::Rejection.key(number), json(review))].into()
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).unwrap_or_default()
}

/// Newest first. Numbers start anew when a ledger is lost, so the time decides.
pub fn read(report: &ReportData) -> Vec<PastRun> {
    let entry = |(key, json): (&String, &ByteString)| {
        let mut run = serde_json::from_slice::<PastRun>(&json.0)
            .ok()
            .filter(|parsed| Part::Entry.key(parsed.number) == *key)?;
        let rejection = report.get(&Part::Rejection.key(run.number));
        run.reviews.extend(rejection.and_then(|stored| serde_json::from_slice::<Review>(&stored.0).ok()));
        Some(run)
    };
    let mut runs: Vec<_> =
        report.iter().filter(|(key, _)| key.starts_with(PREFIX)).filter_map(entry).collect();
    runs.sort_by_key(|run| Reverse((run.started_at, run.number)));
    runs
}

/// One of a run's attachments.
pub fn text(report: &ReportData, number: u32, part: Part) -> Option<String> {
    Some(String::from_utf8_lossy(&gunzip(&report.get(&part.key(number))?.0, MAX_UNPACKED)).into_owned())
}

/// Keeps at most `limit` runs, within [`MAX_BYTES`]. The least informative runs are dropped first: checks
/// that found nothing, then old previews, and then the oldest. To save space, the plans and logs of old runs
/// are dropped before any entry.
pub fn trim(report: &mut ReportData, limit: usize) {
    let all = read(report);
    let is_superseded = |index: usize, run: &PastRun| {
        index > 0
            && (run.is_quiet_check() || all.get(index - 1).is_some_and(|later| run.is_repeated_by(later)))
    };
    let mut runs: Vec<_> =
        all.iter().enumerate().filter(|(index, run)| !is_superseded(*index, run)).collect();
    runs.sort_by_key(|(index, run)| (run.is_quiet_check(), run.operation.is_preview() && *index > 0));
    runs.truncate(limit);

    let mut history: ReportData = report.extract_if(.., |key, _| key.starts_with(PREFIX)).collect();
    let others: usize = report.values().map(|value| value.0.len()).sum();
    let mut room = MAX_BYTES.min(MAX_SECRET.saturating_sub(others));
    let keys = |parts: &'static [Part]| {
        runs.iter().flat_map(move |(_, run)| parts.iter().map(|part| part.key(run.number)))
    };
    for key in keys(&[Part::Entry, Part::Rejection]).chain(keys(&[
        Part::Plan,
        Part::Diff,
        Part::Log,
        Part::Progress,
    ])) {
        if let Some(value) = history.remove(&key).filter(|value| value.0.len() <= room) {
            room -= value.0.len();
            report.insert(key, value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `a` is an apply, `q` a check that found nothing, `d` one that found drift, and `p` a preview.
    fn add(report: &mut ReportData, number: u32, kind: char, plan: &[u8], limit: usize) {
        let operation = match kind {
            'a' => Operation::Apply,
            'p' => Operation::Plan,
            _ => Operation::Check,
        };
        let run = PastRun {
            number,
            operation,
            job: String::new(),
            causes: Vec::new(),
            authors: Vec::new(),
            targets: Vec::new(),
            revision: None,
            plan: Some(Plan { run: Some(number), change: u32::from(kind != 'q'), ..Plan::default() }),
            has_changes: kind != 'q',
            started_at: Timestamp::from_second(number.into()).unwrap(),
            finished_at: None,
            result: Some(RunResult::Succeeded),
            message: None,
            reviews: Vec::new(),
        };
        report.extend(
            run.entries(Attachments {
                log: crate::model::gzip::gzip(b"a log").unwrap(),
                plan: plan.into(),
                ..Attachments::default()
            })
            .into_iter()
            .map(|(key, bytes)| (key, ByteString(bytes))),
        );
        report.retain(|_, value| !value.0.is_empty());
        trim(report, limit);
    }

    #[test]
    fn what_says_the_least_goes_first() {
        for (kinds, kept) in [
            ("aaaaa", &[5, 4, 3][..]),
            ("aqqqq", &[5, 1]),
            ("aaaqqq", &[3, 2, 1]),
            ("aqaq", &[4, 3, 1]),
            ("aadddd", &[6, 2, 1]),
            ("adad", &[4, 3, 2]),
            ("aapppp", &[6, 2, 1]),
            ("apaa", &[4, 3, 1]),
        ] {
            let mut report = ReportData::new();
            (1..).zip(kinds.chars()).for_each(|(number, kind)| add(&mut report, number, kind, b"plan", 3));
            assert_eq!(read(&report).iter().map(|run| run.number).collect::<Vec<_>>(), kept, "{kinds}");
            assert_eq!(report.len(), 3 * kept.len(), "{kinds}");
        }
    }

    #[test]
    fn old_plans_give_way_to_the_limit_on_size_and_to_the_rest_of_the_report() {
        for (others, plans) in [(0, &[5, 4][..]), (700 * 1024, &[5]), (1000 * 1024, &[])] {
            let mut report = ReportData::from([("log".into(), ByteString(vec![0; others]))]);
            (1..=5).for_each(|number| add(&mut report, number, 'a', &[0; 200 * 1024], 10));
            let runs = read(&report);
            let with_plans = runs
                .iter()
                .map(|run| run.number)
                .filter(|number| report.contains_key(&Part::Plan.key(*number)));
            assert_eq!((runs.len(), &with_plans.collect::<Vec<_>>()[..]), (5, plans));
            assert_eq!(text(&report, 1, Part::Log).as_deref(), Some("a log"));
        }
    }
}
