//! Writes that the API server has refused, most often for a full quota, and that a reconcile can do without.
//!
//! After such a refusal, the reconcile starts over with the refusal recorded. So a run is still concluded, a
//! deletion still ends, and the status says what is missing.

use std::collections::BTreeMap;

#[derive(Clone, Debug)]
pub enum OptionalWrite {
    Report,
    History,
    Pieces,
    /// With the Job's name.
    Check(String),
}

/// Each field holds the API server's message.
#[derive(Clone, Debug, Default)]
pub struct Refusals {
    pub report: Option<String>,
    pub history: Option<String>,
    pub pieces: Option<String>,
    pub checks: BTreeMap<String, String>,
}

impl Refusals {
    /// Returns whether the refusal is new, so that starting over can help.
    pub fn note(&mut self, write: OptionalWrite, words: String) -> bool {
        let slot = match write {
            OptionalWrite::Report => &mut self.report,
            OptionalWrite::History => &mut self.history,
            OptionalWrite::Pieces => &mut self.pieces,
            OptionalWrite::Check(job) => return self.checks.insert(job, words).is_none(),
        };
        slot.replace(words).is_none()
    }
}
