//! The texts in a report Secret. People read them as they are, and the CLI takes them apart.

use crate::api::names::ObjectName;

pub const LOG: &str = "log";
pub const CHECK_LOG: &str = "check-log";
pub const PLAN: &str = "plan";
/// Present if [`PLAN`] had to be cut. It has no heading.
pub const WHOLE_PLAN: &str = "plan.gz";
const LEFT_OUT: &str = " earlier lines are left out)";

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

    proptest::proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn what_is_written_is_read_back(run: u32, lines_left_out in 0..3_usize, body in awkward_text()) {
            let text = heading(run, &ObjectName::new("n", "j")) + &log(lines_left_out, &body);
            assert_eq!(Text::parse(&text), Some(Text { run, lines_left_out, body }));
        }
    }
}
