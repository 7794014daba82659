//! The error for a Configuration that only an edit can fix.

use crate::text;

#[derive(Clone, Debug, PartialEq)]
pub struct Invalid {
    /// A sentence for the user.
    pub message: String,
    /// The fields of the spec that are at fault, if that is known. `lint` points at their lines.
    pub fields: Vec<String>,
}

impl Invalid {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), fields: Vec::new() }
    }

    /// Blames these fields, unless others are blamed already.
    pub fn at(mut self, fields: &[&str]) -> Self {
        if self.fields.is_empty() {
            self.fields.extend(fields.iter().map(|field| (*field).to_owned()));
        }
        self
    }
}

pub type Checked<T = ()> = Result<T, Invalid>;

pub fn invalid<T>(message: impl Into<String>) -> Checked<T> {
    Err(Invalid::new(message))
}

/// `what` names the field or annotation that has this `text`.
pub fn parse<T>(
    what: &str,
    text: Option<&str>,
    parser: impl Fn(&str) -> Result<T, String>,
) -> Checked<Option<T>> {
    let Some(text) = text else { return Ok(None) };
    parser(text)
        .map(Some)
        .map_err(|why| Invalid::new(format!("{what} is {:?}: {why}.", text::line(text, 60))))
}
