//! The texts in a report Secret. People read the texts directly, and the CLI parses them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use k8s_openapi::ByteString;

use crate::api::names::ObjectName;
use crate::model::data::MAX_SECRET;
use crate::model::gzip::gzip;
use crate::text;

pub const LOG: &str = "log";
pub const CHECK_LOG: &str = "check-log";
pub const PLAN: &str = "plan";
/// The whole plan, with no heading. Present if [`PLAN`] had to be cut.
pub const WHOLE_PLAN: &str = "plan.gz";
/// The addresses in the state, gzipped, one to a line. Absent if there is no room for them.
pub const RESOURCES: &str = "resources.gz";
/// All outputs without their sensitive values, as gzipped JSON. Present only if status has no room for them.
pub const OUTPUTS: &str = "outputs.gz";
/// While a run is under way, its number and its progress as gzipped JSON.
pub const PROGRESS: &str = "progress.gz";
pub const MAX_RESOURCES_BYTES: usize = 24 * 1024;
/// Ends a plan that the record had no room for.
pub const CUT: &str = "\n\n(The plan is too long, and is cut here.)\n";
const LEFT_OUT: &str = " earlier lines are left out)";

/// A key prefix, followed by a run's number: the resources that the run may have created and no state lists.
pub const UNRECORDED: &str = "unrecorded-";
/// The space that the other texts leave free in a Secret.
const MAX_UNRECORDED_BYTES: usize = 256 * 1024;
const MAX_UNRECORDED_RUNS: usize = 20;

/// Drops the lists of unrecorded resources that are over the limits. Lists that name a resource
/// which surely exists are kept first, and then the newest.
pub fn trim(report: &mut BTreeMap<String, ByteString>) {
    let mut lists: Vec<_> = report.extract_if(.., |key, _| key.starts_with(UNRECORDED)).collect();
    lists.sort_by_cached_key(|(key, rows)| {
        let is_sure = String::from_utf8_lossy(&rows.0).contains("\tCreated\t");
        Reverse((is_sure, key.len(), key.clone()))
    });
    let mut room = MAX_UNRECORDED_BYTES;
    let fits = |(_, rows): &(String, ByteString)| {
        room.checked_sub(rows.0.len()).inspect(|left| room = *left).is_some()
    };
    report.extend(lists.into_iter().filter(fits).take(MAX_UNRECORDED_RUNS));

    // The texts and the lists can fill a Secret by themselves. The keys of past runs and pull requests make room anyway.
    let is_fixed = |key: &String| !key.starts_with("run-") && !key.starts_with("pr-");
    if report.iter().filter(|(key, _)| is_fixed(key)).map(|(_, value)| value.0.len()).sum::<usize>()
        > MAX_SECRET
    {
        report.retain(|key, _| key != OUTPUTS && key != PROGRESS);
    }
}

/// The value of [`RESOURCES`].
pub fn resources(addresses: impl Iterator<Item = String>) -> Vec<u8> {
    let lines: String = addresses.map(|address| text::line(&address, 1000) + "\n").collect();
    gzip(lines.as_bytes()).ok().filter(|packed| packed.len() <= MAX_RESOURCES_BYTES).unwrap_or_default()
}

pub fn heading(run: u32, job: &ObjectName) -> String {
    format!("Run {run}, Job {job}\n\n")
}

pub fn log(lines_left_out: usize, rest: &str) -> String {
    if lines_left_out == 0 { rest.into() } else { format!("({lines_left_out}{LEFT_OUT}\n{rest}") }
}

#[derive(Debug, PartialEq)]
pub struct Text {
    pub run: u32,
    pub lines_left_out: usize,
    pub body: String,
}

impl Text {
    pub fn parse(text: &str) -> Option<Self> {
        let (heading, body) = text.split_once("\n\n")?;
        let cut = body.split_once('\n').and_then(|(first, rest)| {
            Some((first.strip_prefix('(')?.strip_suffix(LEFT_OUT)?.parse().ok()?, rest))
        });
        let (lines_left_out, body) = cut.unwrap_or((0, body));
        Some(Self {
            run: heading.strip_prefix("Run ")?.split(',').next()?.parse().ok()?,
            lines_left_out,
            body: body.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{awkward_text, seeded};

    #[test]
    fn the_lists_of_any_number_of_killed_runs_fit() {
        for (rows, kept) in [(1, MAX_UNRECORDED_RUNS), (10_000, 2)] {
            let list =
                |run| (format!("{UNRECORDED}{run}"), ByteString("a.b\tPlanned\t-\n".repeat(rows).into()));
            let mut report: BTreeMap<_, _> = (2..=200).map(list).collect();
            report.insert(format!("{UNRECORDED}1"), ByteString("a.b\tCreated\tid\n".into()));
            report.insert(LOG.into(), ByteString::default());
            trim(&mut report);
            assert_eq!(report.len(), kept + 1);
            assert!([LOG, "unrecorded-1", "unrecorded-200"].iter().all(|key| report.contains_key(*key)));
        }
    }

    proptest::proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn what_is_written_is_read_back(run: u32, lines_left_out in 0..3_usize, body in awkward_text()) {
            let text = heading(run, &ObjectName::new("n", "j")) + &log(lines_left_out, &body);
            assert_eq!(Text::parse(&text), Some(Text { run, lines_left_out, body }));
        }
    }
}
