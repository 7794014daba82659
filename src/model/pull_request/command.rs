//! The comment `/terraform plan [PATH]`.

use serde::{Deserialize, Serialize};

use crate::model::source::path;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct PlanCommand {
    /// A directory, or a Configuration's name. Empty for all.
    target: String,
}

impl PlanCommand {
    /// Only a comment's first line counts, so that quoting or explaining the command does nothing.
    pub fn parse(comment: &str) -> Option<Self> {
        let line = comment.trim_start().lines().next()?;
        let rest = line.strip_prefix("/terraform")?;
        let target =
            rest.trim_start().strip_prefix("plan").filter(|_| rest.starts_with(char::is_whitespace))?;
        if !target.is_empty() && !target.starts_with(char::is_whitespace) {
            return None;
        }
        let target = target.trim().trim_matches(['`', '"', '\'']);
        Some(Self { target: path::within("", target).ok().filter(|path| path.len() <= 512)? })
    }

    /// `directory` is the Configuration's module's.
    pub fn covers(&self, name: &str, directory: &str) -> bool {
        let rest = directory.strip_prefix(&self.target);
        self.target.is_empty()
            || self.target == name
            || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_is_a_first_line_and_covers_a_directory_or_a_name() {
        for (comment, expected) in [
            ("/terraform plan", Some(true)),
            ("  /terraform  plan ./envs/ \r\nbecause the lock is gone", Some(true)),
            ("/terraform\u{a0}plan `envs/prod`", Some(true)),
            ("/terraform plan app", Some(true)),
            ("/terraform plan envs/pro", Some(false)),
            ("/terraform planet", None),
            ("/terraformplan", None),
            ("> /terraform plan", None),
            ("Write\n/terraform plan", None),
            ("/terraform apply", None),
        ] {
            assert_eq!(
                PlanCommand::parse(comment).map(|command| command.covers("app", "envs/prod")),
                expected,
                "{comment:?}"
            );
        }
    }
}
