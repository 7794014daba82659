//! The steps for each [`phase`] of a Configuration's life. The steps call the feature modules beside this
//! folder, and start runs.

pub mod adoption;
pub mod converge;
pub mod deletion;
pub mod phase;
pub mod read_only;
pub mod transfer;
