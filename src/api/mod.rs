//! The public API: the custom resources, their conditions, and the names derived from them.
//!
//! This module imports no other. Doc comments on the resource types become the descriptions in
//! `kubectl explain` and in the API reference, so they are written for users.

mod configuration;
pub mod crd;
pub mod duration;
pub mod json;
pub mod names;
mod provider;
mod reason;
pub mod reference;
mod status;
mod wiring;

pub use self::configuration::*;
pub use self::json::Json;
pub use self::provider::*;
pub use self::reason::*;
pub use self::status::*;
pub use self::wiring::*;
