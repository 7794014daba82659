//! How serious a finding of `doctor` is.

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    #[serde(rename = "ok")]
    Fine,
    Warning,
    Problem,
}
