//! The error for a spec that only an edit can mend.

/// A sentence that names the field at fault.
#[derive(Debug, PartialEq)]
pub struct Invalid(pub String);

pub type Checked<T = ()> = Result<T, Invalid>;

pub fn invalid<T>(message: impl Into<String>) -> Checked<T> {
    Err(Invalid(message.into()))
}
