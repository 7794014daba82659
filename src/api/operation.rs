//! What a run does.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Operation {
    Apply,
    Destroy,
    Check,
    Refresh,
    Import,
    StateMove,
    StateRemove,
    Plan,
    Diff,
    Show,
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Apply => "apply",
            Self::Destroy => "destroy",
            Self::Check => "check",
            Self::Refresh => "refresh",
            Self::Import => "import",
            Self::StateMove => "state-mv",
            Self::StateRemove => "state-rm",
            Self::Plan => "plan",
            Self::Diff => "diff",
            Self::Show => "show",
        })
    }
}

impl Operation {
    /// Completes "Run 3 is".
    pub fn activity(self) -> &'static str {
        match self {
            Self::Apply => "applying",
            Self::Destroy => "destroying",
            Self::Check => "checking",
            Self::Refresh => "refreshing the state",
            Self::Import => "importing",
            Self::StateMove | Self::StateRemove => "editing the state",
            Self::Plan | Self::Diff => "planning",
            Self::Show => "reading the state",
        }
    }
}
