//! Writes that the API server has refused, most often for a full quota, and that a pass can do without.
//!
//! A pass that meets such a refusal starts over, knowing of it. So a run is concluded and a
//! deletion ends all the same, and status says what is missing.

use std::time::Duration;

use super::effect::Effect;
use super::{Pass, after, history};
use crate::controller::reporting::notice::Notice;

/// Quotas are not watched.
const RETRY: Duration = Duration::from_secs(30);

/// Each holds the API server's words.
#[derive(Clone, Debug, Default)]
pub struct Refusals {
    pub report: Option<String>,
    pub history: Option<String>,
    pub pieces: Option<String>,
}

impl Refusals {
    /// Returns whether starting over can help.
    pub fn note(&mut self, effect: &Effect, words: String) -> bool {
        let slot = match effect {
            Effect::WriteReport { .. } => &mut self.report,
            Effect::SaveSnapshot { number, .. } if *number != history::BACKUP => &mut self.history,
            Effect::AddPieces { .. } => &mut self.pieces,
            _ => return false,
        };
        slot.replace(words).is_none()
    }
}

/// Says in status that a write is left out, with an Event if that `is_news`, and tries it again later.
pub fn put_off(pass: &mut Pass, event: &str, message: String, is_news: bool) {
    pass.last.extend(is_news.then(|| Effect::Announce(Notice::warning(event, message.clone()))));
    pass.notes.push(message);
    pass.wake_at(after(pass.now, RETRY));
}
