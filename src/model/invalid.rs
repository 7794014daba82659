//! The error for a Configuration that only an edit can mend.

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
