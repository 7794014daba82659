//! The plan and the log of each pull request, in a report Secret. The keys begin with `pr-` and the pull
//! request's number.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use k8s_openapi::ByteString;

use crate::model::data::{Data, MAX_SECRET};
use crate::model::gzip::gunzip;
use crate::model::run::history::{self, Attachments};

/// The limit for all of one Configuration's pull requests together.
pub const MAX_BYTES: usize = 384 * 1024;
const MAX_UNPACKED: u64 = 32 * 1024 * 1024;
pub const PREFIX: &str = "pr-";

type ReportData = BTreeMap<String, ByteString>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    /// The number of the run that the other parts belong to.
    Run,
    Plan,
    Diff,
    Log,
}

impl Part {
    const ALL: [Self; 4] = [Self::Run, Self::Plan, Self::Diff, Self::Log];

    fn key(self, number: u32) -> String {
        let ending = match self {
            Self::Run => "run",
            Self::Plan => "plan.gz",
            Self::Diff => "diff.gz",
            Self::Log => "log.gz",
        };
        format!("{PREFIX}{number}.{ending}")
    }
}

/// The entries that add a pull request's parts to a report.
pub fn entries(number: u32, run: u32, Attachments { log, plan, diff, .. }: Attachments) -> Data {
    let values = [run.to_string().into(), plan, diff, log];
    Part::ALL.map(|part| part.key(number)).into_iter().zip(values).collect()
}

/// The entries that remove a pull request's parts from a report.
pub fn removal(number: u32) -> Data {
    Part::ALL.map(|part| (part.key(number), Vec::new())).into()
}

pub fn run(report: &ReportData, number: u32) -> Option<u32> {
    str::from_utf8(&report.get(&Part::Run.key(number))?.0).ok()?.parse().ok()
}

pub fn text(report: &ReportData, number: u32, part: Part) -> Option<String> {
    Some(String::from_utf8_lossy(&gunzip(&report.get(&part.key(number))?.0, MAX_UNPACKED)).into_owned())
}

/// Keeps the pull requests' parts within [`MAX_BYTES`], and within the room that the latest run leaves. Logs
/// are dropped before plans, and the oldest first.
pub fn trim(report: &mut ReportData) {
    let mut all: ReportData = report.extract_if(.., |key, _| key.starts_with(PREFIX)).collect();
    let mut numbers: Vec<u32> =
        all.keys().filter_map(|key| key.strip_prefix(PREFIX)?.strip_suffix(".run")?.parse().ok()).collect();
    numbers.sort_by_key(|number| Reverse(run(&all, *number)));
    let latest =
        report.iter().filter(|(key, _)| !key.starts_with(history::PREFIX)).map(|(_, value)| value.0.len());
    let mut room = MAX_BYTES.min(MAX_SECRET.saturating_sub(latest.sum()));
    for key in Part::ALL.into_iter().flat_map(|part| numbers.iter().map(move |number| part.key(*number))) {
        if let Some(value) = all.remove(&key).filter(|value| value.0.len() <= room) {
            room -= value.0.len();
            report.insert(key, value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_plans_are_kept_when_not_all_fit() {
        let plan = vec![0; MAX_BYTES / 2 - 100];
        let all = [(7, 3), (8, 1), (9, 2)].into_iter().flat_map(|(number, run)| {
            entries(
                number,
                run,
                Attachments {
                    log: crate::model::gzip::gzip(b"log").unwrap(),
                    plan: plan.clone(),
                    ..Attachments::default()
                },
            )
        });
        let mut report: ReportData = all.map(|(key, bytes)| (key, ByteString(bytes))).collect();
        trim(&mut report);
        assert_eq!([7, 8, 9].map(|number| report.contains_key(&Part::Plan.key(number))), [true, false, true]);
        assert_eq!((run(&report, 8), text(&report, 8, Part::Log).as_deref()), (Some(1), Some("log")));
    }
}
