//! A ConfigurationSet, from its spec and a commit to the members that there should be. Pure, and shared by the
//! controller and the CLI.
//!
//! ```text
//! spec ───▶ Template ─┐
//!                     ├─▶ Catalog: an Entry for each member ─▶ Fields of its Configuration
//! commit ─▶ Tree ─────┘
//! ```

pub mod catalog;
mod contents;
pub mod environments;
pub mod fields;
pub mod graph;
pub mod identity;
pub mod ledger;
pub mod member;
pub mod placeholders;
mod remote_state;
pub mod roots;
mod selector;
mod states;
pub mod template;
pub mod units;

#[cfg(test)]
mod tests;

pub const MAX_MEMBERS: usize = 5000;
