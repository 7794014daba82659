//! The limit on nesting, in YAML and in JSON.

use crate::cli::lint::finding::Finding;

/// The controller's decoder stops here too, long before kubectl's.
pub const MAX_DEPTH: usize = 127;

pub fn too_deep(line: u64) -> Finding {
    Finding::error(line, format!("The value contains itself, or is nested more than {MAX_DEPTH} deep."))
}
