//! The engine's own words and the addresses of resources, which masking leaves whole.
//!
//! A user called `postgres` must not turn `postgresql_database` into `(hidden)ql_database`. Such masking
//! would make a plan unreadable, and reveal the hidden word.

pub mod dictionary;

use std::ops::Range;

use self::dictionary::Dictionary;
use super::creations::Instance;

const MAX_PHRASES: usize = 50_000;
/// How much text around a secret is read to decide whether the secret is part of one of the engine's words.
const CONTEXT: usize = 200;

/// Words of the engines' errors and plans that are long enough to contain a secret.
const VOCABULARY: &str = "argument arguments attribute attributes backend block change changes check \
    condition configuration create created creating cycle default delete destroy destroyed duplicate element \
    error expression failed function hidden import incorrect index input install instance invalid local \
    missing module object opentofu output outputs packages planned plugin postcondition precondition provider \
    providers provisioner reference refers replace replaced required resource resources sensitive state \
    string terraform undeclared unsupported update updated value values variable variables version warning";

#[derive(Default)]
pub struct Names(Dictionary);

impl Names {
    /// Notes the ways in which plans and logs write this resource and its provider.
    pub fn note(&mut self, Instance { addr, resource_type, resource_name, .. }: &Instance) {
        if self.0.count() < MAX_PHRASES && !addr.is_empty() {
            let provider = resource_type.split('_').next().unwrap_or_default();
            let header = format!("{resource_type:?} {resource_name:?}");
            [addr, resource_type, &header, &format!("/{provider}")]
                .into_iter()
                .for_each(|phrase| self.0.add(phrase));
        }
    }

    /// Sorts the `places` of secrets in `text`, and drops the places that are only part of a name.
    pub fn exposures(&self, text: &str, mut places: Vec<Range<usize>>) -> Vec<Range<usize>> {
        if places.is_empty() {
            return places;
        }
        places.sort_by_key(|place| place.start);
        // Of the names that begin no later than a place, the one that reaches furthest.
        let mut names = self.0.find(text.as_bytes()).peekable();
        let mut name = 0..0;
        places.retain(|place| {
            while let Some(next) = names.next_if(|next| next.start <= place.start) {
                if next.end > name.end {
                    name = next;
                }
            }
            let is_in_a_name = place.end <= name.end && place.len() < name.len();
            !is_in_a_name && !is_in_a_word_of_the_engine(text, place)
        });
        places
    }
}

fn is_in_a_word_of_the_engine(text: &str, place: &Range<usize>) -> bool {
    if !text[place.clone()].bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return false;
    }
    let start = text.floor_char_boundary(place.start.saturating_sub(CONTEXT));
    let text = &text[start..text.ceil_char_boundary(place.end + CONTEXT)];
    let place = place.start - start..place.end - start;
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let before = text[..place.start].trim_end_matches(is_word);
    let after = text[place.end..].trim_start_matches(is_word);
    let word = &text[before.len()..text.len() - after.len()];
    if before.ends_with('"') {
        return false;
    }
    // A plan indents the name of an attribute, and marks how the attribute changes.
    let indentation = before.trim_end_matches([' ', '+', '-', '~']);
    let is_indented = indentation.ends_with('\n') && before.len() - indentation.len() >= 6;
    let is_attribute =
        is_indented && after.starts_with(' ') && after.trim_start_matches(' ').starts_with(['=', '{']);
    (is_attribute && word.len() > place.len())
        || VOCABULARY.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}
