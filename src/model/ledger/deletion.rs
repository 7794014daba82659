//! How far the deletion of a Configuration has come.

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deletion {
    pub destroy: Destroy,
    /// The Configuration is gone and its state was kept. Only a Configuration of the same name needs this
    /// ledger.
    pub is_released: bool,
}

/// `spec` is the digest of the spec when destroying began. Any other spec is an edit made since, which
/// is how a user fixes a destroy that fails.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Destroy {
    #[default]
    NotBegun,
    Begun {
        spec: String,
    },
    /// There is no `spec` if the Configuration was recreated while the destroy ran.
    Succeeded {
        spec: Option<String>,
    },
}

impl Destroy {
    pub fn spec(&self) -> Option<&str> {
        match self {
            Self::NotBegun => None,
            Self::Begun { spec } => Some(spec),
            Self::Succeeded { spec } => spec.as_deref(),
        }
    }

    pub fn has_succeeded(&self) -> bool {
        matches!(self, Self::Succeeded { .. })
    }

    /// Only the first spec counts.
    pub fn begin(&mut self, spec: String) {
        match self {
            Self::NotBegun => *self = Self::Begun { spec },
            Self::Begun { .. } => {}
            Self::Succeeded { spec: first } => *first = first.take().or(Some(spec)),
        }
    }

    pub(super) fn succeed(&mut self) {
        *self = Self::Succeeded { spec: self.spec().map(str::to_owned) };
    }

    /// Another run starts, so an earlier success no longer proves that nothing exists.
    pub(super) fn retry(&mut self) {
        *self = self.spec().map_or(Self::NotBegun, |spec| Self::Begun { spec: spec.to_owned() });
    }
}
