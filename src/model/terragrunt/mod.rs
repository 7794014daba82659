//! What a Terragrunt unit reads, runs and depends on, found without running Terragrunt.
//!
//! Terragrunt runs a unit's commands as it parses the unit. So a policy must see them by other means, and the
//! controller, which runs no repository's code, must list units by other means too. This module evaluates just enough
//! for that. Whatever only Terragrunt can compute is unknown, and counts as anything that it could be. No value from
//! here reaches an engine.
//!
//! ```text
//! Tree ─▶ Repository: parsed files, and the directories that stacks generate ─▶ Unit
//! ```

mod blocks;
mod commands;
mod config;
mod dependencies;
pub mod environment;
mod expression;
mod files;
mod filters;
mod functions;
mod loading;
mod paths;
pub mod repository;
mod scope;
mod stacks;
pub mod unit;
mod value;

#[cfg(test)]
mod tests;

pub use self::config::{CACHE, GENERATED, JSON_FILE, STACK_FILE, UNIT_FILE, is_own_file, with_replacements};
