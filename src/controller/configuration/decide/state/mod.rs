//! Maintains the state between runs: in Secrets ([`verify`]), in an external backend ([`external`]),
//! and the state's copies ([`history`]).

pub mod external;
pub mod history;
pub mod lock;
pub mod ownership;
pub mod relocation;
pub mod rollback;
pub mod verify;
