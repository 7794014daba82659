//! The public API: the custom resources, their conditions, and the names derived from them.
//!
//! This module imports no other but `text`. Doc comments on the resource types become the descriptions in
//! `kubectl explain` and in the API reference, so they are written for users.

mod approval;
mod backend;
mod configuration;
pub mod crd;
pub mod duration;
mod environment;
pub mod json;
pub mod names;
mod notifier;
mod operation;
mod policy;
mod preview;
mod provider;
mod pull_request;
mod reason;
pub mod reference;
mod resource_kind;
mod rule;
mod run_result;
mod runner;
mod set;
mod source;
mod status;
mod window;
mod wiring;

pub use self::approval::*;
pub use self::backend::*;
pub use self::configuration::*;
pub use self::environment::*;
pub use self::json::Json;
pub use self::notifier::*;
pub use self::operation::*;
pub use self::policy::*;
pub use self::preview::*;
pub use self::provider::*;
pub use self::pull_request::*;
pub use self::reason::*;
pub use self::resource_kind::*;
pub use self::rule::*;
pub use self::run_result::*;
pub use self::runner::*;
pub use self::set::*;
pub use self::source::*;
pub use self::status::*;
pub use self::window::*;
pub use self::wiring::*;
