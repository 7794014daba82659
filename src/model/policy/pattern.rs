//! The patterns in rules, where `*` stands for any text and every other character for itself.

use wildmatch::WildMatchPattern;

/// Addresses and URLs may contain `?`, so the single-character wildcard is NUL, which they cannot contain.
type Pattern = WildMatchPattern<'*', '\0'>;

pub struct Patterns(Vec<Pattern>);

impl Patterns {
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(patterns.into_iter().map(|pattern| Pattern::new(pattern.as_ref().trim())).collect())
    }

    pub fn matches_any(&self, text: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(text))
    }
}
