//! What a module declares, and how values pass into and out of it. Everything here is pure.

pub mod backend;
mod declarations;
mod lexer;
pub mod outline;
pub mod outputs;
pub mod providers;
mod statements;
pub mod variables;

pub use self::declarations::Declarations;
pub use self::statements::{assigned_names, name_of_block_at, provisioners, resources_with_side_effects};
