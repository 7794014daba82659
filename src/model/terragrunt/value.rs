//! A value that may be known only in part.

use std::collections::BTreeMap;
use std::rc::Rc;

/// Stands in a text for a part that is unknown.
pub const GAP: char = '\0';
const MAX_TEXT: usize = 16 * 1024;
/// Dropping a value recurses.
const MAX_NESTING: u8 = 32;

#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Unknown,
    /// Terragrunt is sure to fail here, unless `try` or `can` catches that.
    Error,
    Null,
    Bool(bool),
    Integer(i64),
    Text(Rc<str>),
    /// With how deeply it is nested, as is a map.
    List(Rc<[Value]>, u8),
    Map(Rc<BTreeMap<String, Value>>, u8),
}

impl Value {
    pub fn text(text: impl AsRef<str>) -> Self {
        if text.as_ref().len() > MAX_TEXT { Self::Unknown } else { Self::Text(text.as_ref().into()) }
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let items: Rc<[Self]> = items.into_iter().collect();
        nesting_around(items.iter()).map_or(Self::Unknown, |nesting| Self::List(items, nesting))
    }

    pub fn map<K: Into<String>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        let entries = BTreeMap::from_iter(entries.into_iter().map(|(key, value)| (key.into(), value)));
        nesting_around(entries.values()).map_or(Self::Unknown, |nesting| Self::Map(entries.into(), nesting))
    }

    /// Takes no more parts than a text has room for.
    pub fn concatenation(parts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut text = String::new();
        let mut parts = parts.into_iter();
        while let Some(part) = parts.next().filter(|_| text.len() <= MAX_TEXT) {
            text += part.as_ref();
        }
        Self::text(text)
    }

    /// The value as a template would show it, with a [`GAP`] for what is unknown.
    pub fn pattern(&self) -> String {
        match self {
            Self::Text(text) => text.to_string(),
            Self::Bool(value) => value.to_string(),
            Self::Integer(number) => number.to_string(),
            _ => GAP.into(),
        }
    }

    pub fn known_text(&self) -> Option<String> {
        Some(self.pattern()).filter(|text| !text.contains(GAP))
    }

    pub fn known_bool(&self) -> Option<bool> {
        self.known_text()?.parse().ok()
    }

    pub fn known_integer(&self) -> Option<i64> {
        self.known_text()?.parse().ok()
    }

    pub fn items(&self) -> Option<&[Self]> {
        if let Self::List(items, _) = self { Some(items) } else { None }
    }

    pub fn entries(&self) -> Option<&BTreeMap<String, Self>> {
        if let Self::Map(entries, _) = self { Some(entries) } else { None }
    }

    /// The values that a list or a map holds.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.items().into_iter().flatten().chain(self.entries().into_iter().flat_map(BTreeMap::values))
    }

    pub fn get(&self, key: &str) -> Self {
        let found = match self {
            Self::Map(entries, _) => entries.get(key),
            Self::List(items, _) => key.parse().ok().and_then(|index: usize| items.get(index)),
            Self::Error | Self::Null => None,
            _ => return Self::Unknown,
        };
        found.cloned().unwrap_or(Self::Error)
    }

    /// `None` if that cannot be told.
    pub fn equals(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::Null, Self::Null) => Some(true),
            (Self::Bool(_), Self::Bool(_))
            | (Self::Integer(_), Self::Integer(_))
            | (Self::Text(_), Self::Text(_)) => Some(self.known_text()? == other.known_text()?),
            (Self::Null, Self::Unknown | Self::Error) | (Self::Unknown | Self::Error, Self::Null) => None,
            (Self::Null, _) | (_, Self::Null) => Some(false),
            _ => None,
        }
    }

    /// Roughly what it costs to copy.
    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) => 1 + text.len() / 32,
            Self::List(items, _) => 1 + items.len(),
            Self::Map(entries, _) => entries.keys().map(|key| 1 + key.len() / 32).sum::<usize>() + 1,
            _ => 1,
        }
    }
}

fn nesting_around<'a>(children: impl Iterator<Item = &'a Value>) -> Option<u8> {
    let nesting = |child: &Value| {
        if let Value::List(_, nesting) | Value::Map(_, nesting) = child { *nesting } else { 0 }
    };
    Some(1 + children.map(nesting).max().unwrap_or(0)).filter(|nesting| *nesting <= MAX_NESTING)
}
