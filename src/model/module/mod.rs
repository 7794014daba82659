//! What a module declares, and how values pass into and out of it. Everything here is pure.

pub mod backend;
mod declarations;
pub mod git;
mod lexer;
pub mod outputs;
pub mod providers;
mod source;
mod statements;
pub mod variables;

pub use self::declarations::Declarations;
pub use self::source::Source;
pub use self::statements::name_of_block_at;
