//! `logs`. The logs come from the report, which the controller keeps current during a run.

use std::time::Duration;

use serde_json::json;

use super::session::Session;
use super::terminal::{self, BAD, BOLD, GOOD, NOTABLE, PLAIN, Span};
use crate::api::{Configuration, Operation, Reason};
use crate::model::addresses::first_word;
use crate::model::run::history::Part;
use crate::model::run::report::{CHECK_LOG, LOG, Text};
use crate::store::configurations;
use crate::view::error::{Result, fail};
use crate::view::report::ReportSecret;

pub const POLL: Duration = Duration::from_millis(500);

/// For a run that is under way, or that has ended.
pub async fn show_run(session: &Session, name: &str, number: u32) -> Result {
    let configuration = session.configuration(name).await?;
    let log = ReportSecret::of(session, &configuration).await?.text(number, Part::Log, &[LOG, CHECK_LOG])?;
    session.print(&json!({"run": number, "log": log}), || {
        log.lines().try_for_each(|line| terminal::say(paint(line.into())))
    })
}

pub async fn show(session: &Session, name: &str, follow: bool, is_check: bool) -> Result {
    let mut configuration = session.configuration(name).await?;
    let key = if is_check { CHECK_LOG } else { LOG };
    let is_wanted = |operation: Operation| {
        if is_check { operation == Operation::Check } else { operation.writes_state() }
    };
    let newest = |configuration: &Configuration| {
        configuration.runs().iter().find(|run| is_wanted(run.operation)).cloned()
    };
    let is_coming = |configuration: &Configuration| {
        !is_check && matches!(configuration.reason(), None | Some(Reason::Queued))
    };
    let is_going = |configuration: &Configuration| {
        is_coming(configuration) || newest(configuration).is_some_and(|run| run.result.is_none())
    };

    if !follow || !is_going(&configuration) || session.output.is_some() {
        let Some(log) = ReportSecret::of(session, &configuration).await?.latest(key) else {
            return fail("no run has left a log yet");
        };
        return session.print(&json!({"run": log.run, "log": log.body}), || {
            terminal::note(&format!("Run {}:", log.run));
            Follower::from(0).new_lines(&log).into_iter().try_for_each(|line| terminal::say(paint(line)))
        });
    }
    let mut follower =
        Follower::from(newest(&configuration).map_or(0, |run| run.number + u32::from(run.result.is_some())));
    loop {
        // The report is complete before status says that the run has ended.
        let is_last = !is_going(&configuration);
        if let Some(log) = ReportSecret::of(session, &configuration).await?.latest(key) {
            follower.new_lines(&log).into_iter().try_for_each(|line| terminal::say(paint(line)))?;
        }
        tokio::time::sleep(if is_last { Duration::ZERO } else { POLL }).await;
        match configurations::get(&session.client, &session.name(name)).await? {
            Some(now) if !is_last => configuration = now,
            _ => return Ok(()),
        }
    }
}

/// Tracks which lines of a growing log have not been shown. Only the end of the log is kept.
pub struct Follower {
    run: u32,
    seen: usize,
}

impl Follower {
    /// Ignores runs before `run`.
    pub fn from(run: u32) -> Self {
        Self { run, seen: 0 }
    }

    pub fn new_lines(&mut self, log: &Text) -> Vec<String> {
        if log.run < self.run {
            return Vec::new();
        }
        let seen = if log.run == self.run { self.seen } else { 0 };
        let missed = log.lines_left_out.checked_sub(seen).filter(|count| *count > 0);
        let new = log.body.lines().skip(seen.saturating_sub(log.lines_left_out)).map(str::to_owned);
        (self.run, self.seen) = (log.run, seen.max(log.lines_left_out + log.body.lines().count()));
        missed.map(|count| format!("({count} lines are left out)")).into_iter().chain(new).collect()
    }
}

/// The last word of a line such as `aws_instance.a: create started`, which the runner writes for each step.
pub fn stage_of(line: &str) -> Option<&str> {
    let (address, words) = first_word(line);
    if !address.ends_with(':') {
        return None;
    }
    let (action, stage) = words.split_once(' ')?;
    let is_step = action.bytes().all(|byte| byte.is_ascii_lowercase());
    (is_step && ["planned", "started", "done", "failed"].contains(&stage)).then_some(stage)
}

pub fn paint(line: String) -> Span {
    let style = match stage_of(&line) {
        Some("done") => GOOD,
        Some("failed") => BAD,
        _ if line.starts_with("Error: ") => BAD,
        _ if line.starts_with("Warning: ") => NOTABLE,
        _ if line.starts_with("== ") => BOLD,
        _ => PLAIN,
    };
    Span(style, line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_is_shown_once_and_a_gap_is_counted() {
        let mut follower = Follower::from(2);
        let mut next = |run, lines_left_out, body: &str| {
            follower.new_lines(&Text { run, lines_left_out, body: body.into() }).join("|")
        };
        assert_eq!(
            [next(1, 0, "old\n"), next(2, 0, "a\nb\n"), next(2, 0, "a\nb\n"), next(2, 1, "b\nc\n")],
            ["", "a|b", "", "c"]
        );
        assert_eq!([next(2, 5, "f\n"), next(3, 0, "a\n")], ["(2 lines are left out)|f", "a"]);
    }
}
