//! The engine's own words and the addresses of resources, which masking leaves whole.
//!
//! A user called `postgres` must not turn `postgresql_database` into `(hidden)ql_database`. That
//! would make a plan unreadable, and tell everyone what the hidden word is.

use std::collections::BTreeSet;
use std::ops::Range;

use super::creations::Instance;

const MAX_PHRASES: usize = 50_000;

/// Words of the engines' errors and plans that are long enough to contain a secret.
const VOCABULARY: &str = "argument arguments attribute attributes backend block change changes check \
    condition configuration create created creating cycle default delete destroy destroyed duplicate element \
    error expression failed function hidden import incorrect index input install instance invalid local \
    missing module object opentofu output outputs packages planned plugin postcondition precondition provider \
    providers provisioner reference refers replace replaced required resource resources sensitive state \
    string terraform undeclared unsupported update updated value values variable variables version warning";

#[derive(Default)]
pub struct Names(BTreeSet<String>);

impl Names {
    /// Notes the ways in which plans and logs write this resource and its provider.
    pub fn note(&mut self, Instance { addr, resource_type, resource_name, .. }: &Instance) {
        if self.0.len() < MAX_PHRASES && !addr.is_empty() {
            let provider = resource_type.split('_').next().unwrap_or_default();
            let header = format!("{resource_type:?} {resource_name:?}");
            self.0.extend([addr.clone(), resource_type.clone(), header, format!("/{provider}")]);
        }
    }

    /// Where `secret` stands in `text`, but for the places where it is only a part of a name.
    pub fn exposures(&self, text: &str, secret: &str) -> Vec<Range<usize>> {
        let mut found: Vec<_> = text.match_indices(secret).map(|(at, _)| at..at + secret.len()).collect();
        if found.is_empty() {
            return found;
        }
        let longer = self.0.iter().filter(|phrase| phrase.len() > secret.len());
        let mut phrases: Vec<_> =
            longer.flat_map(|it| it.match_indices(secret).map(move |(offset, _)| (it, offset))).collect();
        // The short ones, such as a type, account for most places.
        phrases.sort_by_key(|(phrase, _)| phrase.len());
        found.retain(|place| {
            let is_in = |(phrase, offset): &(&String, usize)| {
                let from_its_start = place.start.checked_sub(*offset).and_then(|start| text.get(start..));
                from_its_start.is_some_and(|rest| rest.starts_with(*phrase))
            };
            !phrases.iter().any(is_in) && !is_in_a_word_of_the_engine(text, place)
        });
        found
    }
}

fn is_in_a_word_of_the_engine(text: &str, place: &Range<usize>) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let before = text[..place.start].trim_end_matches(is_word);
    let after = text[place.end..].trim_start_matches(is_word);
    let word = &text[before.len()..text.len() - after.len()];
    if !text[place.clone()].bytes().all(|byte| byte.is_ascii_alphabetic()) || before.ends_with('"') {
        return false;
    }
    // A plan indents the name of an attribute, and marks what happens to it.
    let indentation = before.trim_end_matches([' ', '+', '-', '~']);
    let is_indented = indentation.ends_with('\n') && before.len() - indentation.len() >= 6;
    let is_attribute =
        is_indented && after.starts_with(' ') && after.trim_start_matches(' ').starts_with(['=', '{']);
    (is_attribute && word.len() > place.len())
        || VOCABULARY.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}
