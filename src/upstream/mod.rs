//! Everything about kubevela/terraform-controller, which this controller replaces in place.
//!
//! The rest of the program uses only what is exported here: [`Finder`] reads the objects that the upstream
//! controller left for a Configuration, [`Leftovers`] says what they prove, and [`remove`] deletes them. The
//! objects stay until a user asks for their removal, so that rolling back to upstream applies nothing.

mod finder;
mod flags;
mod index;
mod leftovers;
pub mod names;
mod objects;
mod removal;

pub use self::finder::{Finder, running_controller};
pub use self::flags::Flags;
pub use self::index::UpstreamIndex;
pub use self::leftovers::{Leftovers, Past};
#[cfg(test)]
pub use self::objects::{Rendered, UpstreamJob, UpstreamPod};
pub use self::removal::remove;
