//! When an apply may start: within a window of each schedule, and in no freeze.

use std::ops::Range;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use crate::api::{Day, Freeze, Window, non_empty};
use crate::text;

const DAY: SignedDuration = SignedDuration::from_hours(24);
/// Windows that have not overlapped after this many openings (years) are assumed never to overlap.
const MAX_STEPS: usize = 2000;
/// Windows that follow each other without a gap are joined this far ahead.
const MAX_OPEN: SignedDuration = SignedDuration::from_hours(14 * 24);

/// The windows and freezes of one policy, or the windows of one Configuration.
#[derive(Clone, Debug, Default)]
pub struct Schedule {
    /// Whose schedule this is, for messages.
    owner: String,
    windows: Vec<Weekly>,
    freezes: Vec<Frozen>,
}

#[derive(Clone, Debug)]
struct Frozen {
    span: Range<Timestamp>,
    reason: Option<String>,
}

#[derive(Clone, Debug)]
struct Weekly {
    days: Vec<Day>,
    /// Wall-clock time, from midnight of the day on which the window opens.
    from: SignedDuration,
    to: SignedDuration,
    zone: TimeZone,
}

impl Schedule {
    /// An error is a sentence that begins with the field.
    pub fn new(owner: &str, windows: &[Window], freezes: &[Freeze]) -> Result<Self, String> {
        let read =
            |(index, freeze)| Frozen::new(freeze).map_err(|why| format!("spec.freezes[{index}].{why}."));
        let freezes = freezes.iter().enumerate().map(read).collect::<Result<_, _>>()?;
        let read =
            |(index, window)| Weekly::new(window).map_err(|why| format!("spec.windows[{index}].{why}."));
        let windows = windows.iter().enumerate().map(read).collect::<Result<_, _>>()?;
        Ok(Self { owner: owner.into(), windows, freezes })
    }

    /// For a Configuration's own `spec.windows`.
    pub fn of_spec(windows: &[Window]) -> Result<Self, String> {
        Self::new("this Configuration", windows, &[])
    }

    pub fn is_empty(&self) -> bool {
        self.windows.is_empty() && self.freezes.is_empty()
    }

    /// `None` while the schedule is open.
    pub fn why_closed(&self, now: Timestamp) -> Option<String> {
        let Some(freeze) = self.freeze_at(now) else {
            return (self.earliest(now) != Some(now))
                .then(|| format!("No window of {} is open.", self.owner));
        };
        let reason = non_empty(&freeze.reason)
            .map(|reason| format!(": {}", text::line(reason, 200)))
            .unwrap_or_default();
        Some(text::sentence(&format!("{} has a freeze until {:.0}{reason}", self.owner, freeze.span.end)))
    }

    fn freeze_at(&self, time: Timestamp) -> Option<&Frozen> {
        self.freezes.iter().find(|freeze| freeze.span.contains(&time))
    }

    /// The schedule is closed from `time` until at least the returned time. Returns `time` if it is open.
    fn earliest(&self, time: Timestamp) -> Option<Timestamp> {
        match self.freeze_at(time) {
            Some(freeze) => Some(freeze.span.end),
            None if self.windows.is_empty() => Some(time),
            None => self
                .windows
                .iter()
                .filter_map(|window| window.next(time))
                .map(|opening| opening.start.max(time))
                .min(),
        }
    }

    /// When the schedule next closes, given a `time` at which the schedule is open.
    fn closes(&self, time: Timestamp) -> Timestamp {
        let mut end = if self.windows.is_empty() { Timestamp::MAX } else { time };
        while end.duration_since(time) < MAX_OPEN
            && let Some(open) =
                self.windows.iter().filter_map(|window| window.next(end)).find(|opening| opening.start <= end)
        {
            end = open.end;
        }
        self.freezes
            .iter()
            .map(|freeze| freeze.span.start)
            .filter(|from| *from > time)
            .fold(end, Timestamp::min)
    }
}

/// The first span in which all schedules are open. The span begins at `now` if all are open now.
pub fn next_opening(schedules: &[&Schedule], now: Timestamp) -> Option<Range<Timestamp>> {
    let mut start = now;
    for _ in 0..MAX_STEPS {
        let later = schedules
            .iter()
            .try_fold(start, |latest, schedule| Some(latest.max(schedule.earliest(start)?)))?;
        if later == start {
            return Some(
                start
                    ..schedules.iter().map(|schedule| schedule.closes(start)).min().unwrap_or(Timestamp::MAX),
            );
        }
        start = later;
    }
    None
}

/// Sentences that say why no apply may start now, and when one may. `None` if an apply may start now.
pub fn why_closed(schedules: &[&Schedule], now: Timestamp) -> Option<String> {
    let why = schedules.iter().find_map(|schedule| schedule.why_closed(now))?;
    Some(match next_opening(schedules, now) {
        Some(opening) => format!("{why} The next opening is at {:.0}.", opening.start),
        None => {
            let owners: Vec<_> = schedules
                .iter()
                .filter(|schedule| !schedule.windows.is_empty())
                .map(|schedule| &schedule.owner)
                .collect();
            format!("{why} The windows of {} are never open at the same time.", text::list(&owners, 5))
        }
    })
}

impl Frozen {
    fn new(Freeze { from, to, reason }: &Freeze) -> Result<Self, String> {
        let time = |field, text: &str| {
            let error_message = "expected a time before the year 9999, such as 2027-12-20T00:00:00Z";
            text.parse().map_err(|_| format!("{field} is {text:?}: {error_message}"))
        };
        let span: Range<Timestamp> = time("from", from)?..time("to", to)?;
        if span.is_empty() {
            return Err("to is not after its from".into());
        }
        Ok(Self { span, reason: reason.clone() })
    }
}

impl Weekly {
    fn new(window: &Window) -> Result<Self, String> {
        let error_message =
            |field, text: &str| format!("{field} is {text:?}: expected a time of day such as \"09:00\"");
        let from = time_of_day(&window.from)
            .filter(|offset| *offset < DAY)
            .ok_or_else(|| error_message("from", &window.from))?;
        let to = time_of_day(&window.to).ok_or_else(|| error_message("to", &window.to))?;
        if from == to {
            return Err("to is the same as from: a whole day is from \"00:00\" to \"24:00\"".into());
        }
        let name = non_empty(&window.time_zone).map_or("UTC", str::trim);
        let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
        let zone =
            zone.ok_or_else(|| format!("timeZone is {name:?}: expected a zone such as Europe/Berlin"))?;
        Ok(Self { days: window.days.clone(), from, to: if to < from { to + DAY } else { to }, zone })
    }

    /// The window's first opening that has not ended by `time`.
    fn next(&self, time: Timestamp) -> Option<Range<Timestamp>> {
        let yesterday = self.zone.to_datetime(time).date().yesterday().ok()?;
        // A clock that is put forward may skip a whole opening, so the week after counts too.
        let dates = std::iter::successors(Some(yesterday), |date| date.tomorrow().ok()).take(16);
        let opens_on = |date: &Date| {
            self.days.is_empty()
                || self.days.iter().any(|day| *day as i8 == date.weekday().to_monday_zero_offset())
        };
        let opening = |date: Date| {
            let at =
                |offset| self.first_instant(date.to_datetime(Time::midnight()).checked_add(offset).ok()?);
            Some(at(self.from)?..at(self.to)?)
        };
        dates.filter(opens_on).filter_map(opening).find(|span| !span.is_empty() && span.end > time)
    }

    /// When the wall clock first shows this time, or jumps over it.
    fn first_instant(&self, wall: DateTime) -> Option<Timestamp> {
        let ambiguous = self.zone.to_ambiguous_timestamp(wall);
        let earlier = ambiguous.earlier().ok()?;
        match ambiguous.offset() {
            AmbiguousOffset::Gap { .. } => Some(self.zone.following(earlier).next()?.timestamp()),
            AmbiguousOffset::Unambiguous { .. } | AmbiguousOffset::Fold { .. } => Some(earlier),
        }
    }
}

fn time_of_day(text: &str) -> Option<SignedDuration> {
    match text.trim() {
        "24:00" => Some(DAY),
        text => Some(Time::strptime("%H:%M", text).ok()?.duration_since(Time::midnight())),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::model::policy::Policy;
    use crate::testing::seeded;

    fn schedule(spec: Value) -> Schedule {
        let policy = Policy::from_json("p", spec);
        assert_eq!(policy.problem, None);
        policy.schedule
    }

    fn window(days: &[&str], from: &str, to: &str) -> Value {
        json!({"days": days, "from": from, "to": to, "timeZone": "Europe/Berlin"})
    }

    /// Times are in 2027 and in UTC.
    fn opening(schedules: &[&Schedule], now: &str) -> String {
        let found = next_opening(schedules, format!("2027-{now}Z").parse().unwrap());
        found.map_or("never".into(), |span| {
            [span.start, span.end].map(|time| time.strftime("%m-%d %H:%M").to_string()).join(" to ")
        })
    }

    #[test]
    fn windows_follow_the_wall_clock_over_midnight_and_daylight_saving() {
        // 4 January is a Monday. Berlin's clocks jump at 01:00 UTC on 28 March and on 31 October, both Sundays.
        for (windows, now, expected) in [
            (vec![window(&["Mon"], "09:00", "16:00")], "01-04 07:59", "01-04 08:00 to 01-04 15:00"),
            (vec![window(&["Mon"], "9:00", "16:00")], "01-04 14:59", "01-04 14:59 to 01-04 15:00"),
            (vec![window(&["Mon"], "09:00", "16:00")], "01-04 15:00", "01-11 08:00 to 01-11 15:00"),
            (vec![window(&["Mon"], "09:00", "16:00")], "03-23 00:00", "03-29 07:00 to 03-29 14:00"),
            (vec![window(&["Mon"], "22:00", "02:00")], "01-05 00:30", "01-05 00:30 to 01-05 01:00"),
            (vec![window(&["Mon"], "22:00", "02:00")], "01-04 00:30", "01-04 21:00 to 01-05 01:00"),
            (vec![window(&["Mon"], "22:00", "00:00")], "01-04 00:30", "01-04 21:00 to 01-04 23:00"),
            (vec![window(&["Mon", "Tue"], "00:00", "24:00")], "01-03 12:00", "01-03 23:00 to 01-05 23:00"),
            (
                vec![window(&[], "12:00", "14:00"), window(&[], "09:00", "13:00")],
                "01-04 00:00",
                "01-04 08:00 to 01-04 13:00",
            ),
            (vec![window(&["Sun"], "02:30", "03:15")], "03-27 00:00", "03-28 01:00 to 03-28 01:15"),
            (vec![window(&["Sun"], "02:10", "02:50")], "03-27 00:00", "04-04 00:10 to 04-04 00:50"),
            (vec![window(&["Sun"], "02:10", "02:50")], "10-30 00:00", "10-31 00:10 to 10-31 00:50"),
            (vec![window(&["Sat"], "23:00", "04:00")], "10-30 00:00", "10-30 21:00 to 10-31 03:00"),
        ] {
            assert_eq!(
                opening(&[&schedule(json!({"windows": windows}))], now),
                expected,
                "{windows:?} at {now}"
            );
        }
    }

    #[test]
    fn all_schedules_must_be_open_and_a_freeze_closes_them() {
        let office = schedule(json!({"windows": [window(&["Mon", "Tue"], "09:00", "16:00")]}));
        let late = schedule(json!({"windows": [{"days": ["Tue"], "from": "14:00", "to": "23:00"}]}));
        let night = schedule(json!({"windows": [window(&[], "22:00", "02:00")]}));
        let frozen = schedule(
            json!({"freezes": [{"from": "2027-01-04T12:00:00Z", "to": "2027-01-12T09:30:00Z", "reason": "Audit"}]}),
        );
        assert_eq!(opening(&[&office, &late], "01-04 10:00"), "01-05 14:00 to 01-05 15:00");
        assert_eq!(opening(&[&office, &frozen], "01-04 10:00"), "01-04 10:00 to 01-04 12:00");
        assert_eq!(opening(&[&office, &frozen], "01-04 12:00"), "01-12 09:30 to 01-12 15:00");
        assert_eq!(opening(&[&office, &night], "01-04 10:00"), "never");

        let why = |schedules: &[&Schedule]| why_closed(schedules, "2027-01-04T13:00Z".parse().unwrap());
        assert_eq!(why(&[&office]), None);
        assert_eq!(
            why(&[&office, &frozen]).unwrap(),
            "ConfigurationPolicy p has a freeze until 2027-01-12T09:30:00Z: Audit. The next opening is at 2027-01-12T09:30:00Z."
        );
        assert!(why(&[&office, &night]).unwrap().ends_with("are never open at the same time."));
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn it_is_open_just_when_the_wall_clock_is_within_the_window(
            zone in prop::sample::select(&["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Pacific/Kiritimati"][..]),
            (from, to) in (0..24_i8, 0..24_i8).prop_filter("no window", |(from, to)| from != to),
            minutes in 0..365 * 24 * 60_i64,
        ) {
            let now = "2027-01-01T00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_mins(minutes);
            let wall = now.in_tz(zone).unwrap();
            // In the hour that is repeated, the first pass counts.
            prop_assume!(wall.time_zone().to_timestamp(wall.datetime()).unwrap() == now);
            let schedule = schedule(json!({"windows": [{"from": format!("{from}:00"), "to": format!("{to}:00"), "timeZone": zone}]}));
            let is_within = (wall.hour() - from).rem_euclid(24) < (to - from).rem_euclid(24);
            prop_assert_eq!(schedule.why_closed(now).is_none(), is_within);
        }
    }
}
