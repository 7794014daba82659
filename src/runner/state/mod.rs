//! Keeping the state safe while the engine writes it, in Secrets or in an external backend.

pub mod encryption;
pub mod external;
pub mod keeper;
