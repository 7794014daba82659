//! What a spec asks for, and what is wrong with it. Pure, and shared by the controller and the CLI.

pub mod credentials;
pub mod files;
pub mod placement;
pub mod validation;

/// A sentence that names the field at fault.
#[derive(Debug, PartialEq)]
pub struct Invalid(pub String);

pub type Checked<T = ()> = Result<T, Invalid>;

fn invalid<T>(message: impl Into<String>) -> Checked<T> {
    Err(Invalid(message.into()))
}
