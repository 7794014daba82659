//! What a module declares, and how values pass into and out of it. Everything here is pure.

pub mod backend;
mod declarations;
pub mod flux;
pub mod git;
pub mod git_credentials;
mod lexer;
pub mod oci;
pub mod outputs;
pub mod path;
pub mod providers;
pub mod registry;
mod source;
mod statements;
pub mod variables;

pub use self::declarations::Declarations;
pub use self::source::{Object, Source};
pub use self::statements::{assigned_names, name_of_block_at, provisioners, resources_with_side_effects};
