//! Following each planned change through the engine's events.

use std::collections::BTreeMap;

use crate::model::run::progress::{ResourceProgress, RunProgress, Stage};

/// By address.
#[derive(Default)]
pub struct Tracker(BTreeMap<String, Entry>);

struct Entry {
    action: String,
    stage: Stage,
    /// A replacement takes two steps, and each deposed object at the address adds one.
    steps_left: u32,
}

impl Tracker {
    pub fn plan(&mut self, address: &str, action: &str) {
        let new = Entry { action: action.into(), stage: Stage::Planned, steps_left: 0 };
        let entry = self.0.entry(address.into()).or_insert(new);
        entry.steps_left += if action == "replace" { 2 } else { 1 };
        if action != "delete" {
            entry.action = action.into();
        }
    }

    /// `event` is the type of an event. An event for an address that is not in the plan is ignored.
    pub fn note(&mut self, address: &str, event: &str) {
        let Some(entry) = self.0.get_mut(address).filter(|entry| entry.stage != Stage::Failed) else {
            return;
        };
        entry.steps_left = entry.steps_left.saturating_sub(u32::from(event == "apply_complete"));
        entry.stage = match event {
            "apply_errored" => Stage::Failed,
            "apply_start" => Stage::Started,
            _ if entry.steps_left == 0 => Stage::Done,
            _ => Stage::Halfway,
        };
    }

    /// Call after an apply has succeeded. Moves, imports and removals have no events of their own.
    pub fn finish(&mut self) {
        self.0.values_mut().for_each(|entry| entry.stage = Stage::Done);
    }

    pub fn report(&self) -> RunProgress {
        let mut entries: Vec<_> = self.0.iter().collect();
        if entries.len() > RunProgress::MAX_RESOURCES {
            entries.sort_by_key(|(_, entry)| entry.stage);
        }
        let resource = |(address, entry): (&String, &Entry)| ResourceProgress {
            address: address.clone(),
            action: entry.action.clone(),
            stage: entry.stage,
        };
        RunProgress {
            planned: self.0.len(),
            done: self.0.values().filter(|entry| entry.stage == Stage::Done).count(),
            resources: entries.into_iter().take(RunProgress::MAX_RESOURCES).map(resource).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_is_done_only_after_both_of_its_steps() {
        let mut tracker = Tracker::default();
        tracker.plan("a.b", "replace");
        let stages = ["apply_start", "apply_complete", "apply_start", "apply_complete"].map(|event| {
            tracker.note("a.b", event);
            tracker.note("data.not.planned", event);
            let report = tracker.report();
            (report.resources[0].stage, report.done, report.planned)
        });
        assert_eq!(
            stages,
            [(Stage::Started, 0, 1), (Stage::Halfway, 0, 1), (Stage::Started, 0, 1), (Stage::Done, 1, 1)]
        );
    }
}
