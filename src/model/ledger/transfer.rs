//! The progress of a move to another name or namespace, as the old Configuration sees it.

use serde::{Deserialize, Serialize};

use crate::api::names::ObjectName;

/// Each variant names the Configuration that takes over.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Transfer {
    /// The move can no longer be cancelled, since the new Configuration may have the state already.
    Begun(ObjectName),
    Done(ObjectName),
}
