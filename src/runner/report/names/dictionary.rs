//! Finding any of many words in a text, at a cost that hardly depends on the number of words.

use std::collections::BTreeSet;
use std::ops::{Bound, Range};

/// Hiding shorter values would hide common words, and so reveal the values.
pub const SHORTEST: usize = 5;
/// A longer word is kept in pieces that overlap, which bounds the work at each place in a text.
const LONGEST: usize = 256;
const FILTER_BITS: u32 = 20;

#[derive(Clone, Default)]
pub struct Dictionary {
    words: BTreeSet<Box<[u8]>>,
    /// Whether any word may begin with given bytes, indexed by their hash. Rules out most places in a text.
    filter: Vec<bool>,
}

impl Dictionary {
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn count(&self) -> usize {
        self.words.len()
    }

    pub fn add(&mut self, word: &str) {
        let word = word.as_bytes();
        if word.len() < SHORTEST {
            return;
        }
        if self.filter.is_empty() {
            self.filter = vec![false; 1 << FILTER_BITS];
        }
        let last = word.len().saturating_sub(LONGEST);
        for start in (0..last).step_by(LONGEST - 1).chain([last]) {
            let piece = &word[start..word.len().min(start + LONGEST)];
            self.filter[hash(piece)] = true;
            self.words.insert(piece.into());
        }
    }

    /// The longest word at each place where one begins, in the order of the text.
    pub fn find<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        let starts = if self.is_empty() { 0 } else { (text.len() + 1).saturating_sub(SHORTEST) };
        (0..starts).filter_map(|start| {
            let rest = &text[start..];
            if self.filter[hash(rest)] { Some(start..start + self.longest_prefix_of(rest)?) } else { None }
        })
    }

    /// Any word that begins the text also begins the last word that sorts before the text.
    fn longest_prefix_of(&self, mut text: &[u8]) -> Option<usize> {
        while text.len() >= SHORTEST {
            let before =
                self.words.range::<[u8], _>((Bound::Unbounded, Bound::Included(text))).next_back()?;
            if text.starts_with(before) {
                return Some(before.len());
            }
            text = &text[..before.iter().zip(text).take_while(|(a, b)| a == b).count()];
        }
        None
    }
}

/// Hashes the first [`SHORTEST`] bytes.
fn hash(bytes: &[u8]) -> usize {
    let &[a, b, c, d, e, ..] = bytes else { return 0 };
    let mixed = u64::from_le_bytes([a, b, c, d, e, 0, 0, 0]).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed >> (64 - FILTER_BITS)) as usize
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        #[test]
        fn it_finds_what_trying_every_word_at_every_place_finds(words in prop::collection::vec("[ab]{5,9}", 0..30), text in "[ab]{0,60}") {
            let mut dictionary = Dictionary::default();
            words.iter().for_each(|word| dictionary.add(word));
            let longest_at = |start: usize| {
                let fitting = words.iter().filter(|word| text[start..].starts_with(*word));
                Some(start..start + fitting.map(String::len).max()?)
            };
            let expected: Vec<_> = (0..text.len()).filter_map(longest_at).collect();
            prop_assert_eq!(dictionary.find(text.as_bytes()).collect::<Vec<_>>(), expected);
        }
    }
}
