//! Staying within GitHub's limits on writes, which are 80 in a minute and 500 in an hour. Pure.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};

const HOUR: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    /// A comment, or the status that a branch requires.
    High,
    /// The status of one Configuration. These writes leave room for the urgent ones.
    Low,
}

/// The times of the last hour's writes, oldest first.
#[derive(Default)]
pub struct Writes(VecDeque<Timestamp>);

impl Writes {
    pub fn note(&mut self, now: Timestamp) {
        self.0.retain(|at| now.duration_since(*at) < HOUR);
        self.0.push_back(now);
    }

    pub fn have_room(&self, urgency: Urgency, now: Timestamp) -> bool {
        let within = |span| self.0.iter().filter(|at| now.duration_since(**at) < span).count();
        let (per_minute, per_hour) = if urgency == Urgency::High { (60, 450) } else { (45, 300) };
        within(SignedDuration::from_mins(1)) < per_minute && within(HOUR) < per_hour
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_writer_that_never_rests_stays_within_both_limits_and_leaves_room_for_what_is_urgent() {
        for (urgency, per_minute, per_hour) in [(Urgency::High, 60, 450), (Urgency::Low, 45, 300)] {
            let mut writes = Writes::default();
            let mut times = Vec::new();
            for now in (0..36_000).map(|tenth| Timestamp::from_millisecond(tenth * 100).unwrap()) {
                if writes.have_room(urgency, now) {
                    writes.note(now);
                    times.push(now.as_second());
                }
            }
            assert_eq!(
                (times.iter().filter(|second| **second < 60).count(), times.len()),
                (per_minute, per_hour)
            );
        }
    }
}
