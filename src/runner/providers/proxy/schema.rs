//! Trimming a provider's schema to the types that a run uses.
//!
//! The schema is a protobuf message of maps by type name. Entries are dropped whole and every other byte is kept,
//! so nothing here depends on what an entry holds. A type that is dropped by mistake makes the engine fail, and
//! never changes a result.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// The engine suggests a type for an unknown one that is at most this many edits away.
const SUGGESTION_DISTANCE: usize = 2;
const VARINT: usize = 0;
const LENGTH_DELIMITED: usize = 2;

/// A provider's response that lists types. Both versions of the protocol number these fields alike.
pub struct Layout {
    /// The fields that are maps by type name.
    maps: &'static [usize],
    last_known_field: usize,
}

/// The maps are of resources, data sources, ephemeral resources, list resources and actions.
pub const SCHEMA: Layout = Layout { maps: &[2, 3, 8, 9, 11], last_known_field: 11 };
pub const IDENTITIES: Layout = Layout { maps: &[1], last_known_field: 2 };

/// A superset of the type names in a module and its state.
#[derive(Default, Deserialize, Serialize)]
pub struct UsedNames(BTreeSet<String>);

impl UsedNames {
    /// Takes every word, so that no syntax can hide a type.
    pub fn add_module_text(&mut self, text: &str) {
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
        words.for_each(|word| self.add(word));
    }

    pub fn add_state(&mut self, json: &[u8]) -> Result<(), regex::Error> {
        for found in regex::bytes::Regex::new(r#"(?-u)"type"\s*:\s*"([^"]+)""#)?.captures_iter(json) {
            self.add(&String::from_utf8_lossy(&found[1]));
        }
        Ok(())
    }

    fn add(&mut self, name: &str) {
        if !self.0.contains(name) {
            self.0.insert(name.into());
        }
    }

    /// Also true of a type that the engine would suggest for a misspelt one with the same prefix.
    fn may_need(&self, type_name: &str) -> bool {
        let prefix = type_name.split('_').next().unwrap_or_default();
        let from_prefix = (std::ops::Bound::Included(prefix), std::ops::Bound::Unbounded);
        self.0.range::<str, _>(from_prefix).take_while(|name| name.starts_with(prefix)).any(|name| {
            name.len().abs_diff(type_name.len()) <= SUGGESTION_DISTANCE
                && strsim::levenshtein(name, type_name) <= SUGGESTION_DISTANCE
        })
    }
}

/// `None` if the message is malformed, or has a field from a later protocol, which might refer to any type.
pub fn trim(message: &[u8], layout: &Layout, used: &UsedNames) -> Option<Vec<u8>> {
    let mut trimmed = Vec::new();
    for field in fields(message)? {
        if field.number > layout.last_known_field {
            return None;
        }
        if !layout.maps.contains(&field.number) || used.may_need(str::from_utf8(find(field.value, 1)?).ok()?)
        {
            trimmed.extend(field.encoded);
        }
    }
    Some(trimmed)
}

/// Whether the provider declares `get_provider_schema_optional`: it works without having been asked for its schema.
pub fn is_schema_call_optional(schema: &[u8]) -> bool {
    find(schema, 6).and_then(|capabilities| find(capabilities, 2)) == Some(&[1])
}

struct Field<'a> {
    number: usize,
    value: &'a [u8],
    /// The value with its tag and length.
    encoded: &'a [u8],
}

fn find(message: &[u8], number: usize) -> Option<&[u8]> {
    fields(message)?.into_iter().find(|field| field.number == number).map(|field| field.value)
}

fn fields(mut rest: &[u8]) -> Option<Vec<Field<'_>>> {
    let varint = |bytes: &mut &[u8]| prost::decode_length_delimiter(bytes).ok();
    let mut fields = Vec::new();
    while !rest.is_empty() {
        let start = rest;
        let tag = varint(&mut rest)?;
        let length = match tag & 7 {
            VARINT => rest.iter().position(|byte| *byte < 0x80)? + 1,
            LENGTH_DELIMITED => varint(&mut rest)?,
            _ => return None,
        };
        let value = rest.split_off(..length)?;
        fields.push(Field { number: tag >> 3, value, encoded: start.get(..start.len() - rest.len())? });
    }
    Some(fields)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn field(number: u8, value: &[u8]) -> Vec<u8> {
        let mut encoded = vec![(number << 3) | 2];
        prost::encode_length_delimiter(value.len(), &mut encoded).unwrap();
        [&encoded, value].concat()
    }

    fn entry(map: u8, name: &str) -> Vec<u8> {
        field(map, &[field(1, name.as_bytes()), field(2, &[7; 300])].concat())
    }

    #[test]
    fn only_types_that_are_named_or_nearly_named_stay_and_all_else_is_untouched() {
        let mut used = UsedNames::default();
        used.add_module_text(r#"resource aws_vpc "a" {} {"data": {"aws_subnt": {}}} data "external" "e" {}"#);
        used.add_state(br#"{"resources": [{"type": "aws_instance", "name": "aws_ami_copy"}]}"#).unwrap();
        let parts = [
            (field(1, b"provider"), true),
            (entry(2, "aws_vpc"), true),
            (entry(2, "aws_vpc_endpoint"), false),
            (entry(2, "aws_instance"), true),
            (entry(2, "aws_ami_copy"), false),
            (entry(3, "aws_subnet"), true),
            (entry(3, "external"), true),
            (entry(7, "arn_parse"), true),
            (entry(8, "aws_kms_secrets"), false),
            (entry(11, "aws_lambda_invoke"), false),
        ];
        let whole: Vec<u8> = parts.iter().flat_map(|(bytes, _)| bytes.clone()).collect();
        let kept = parts.iter().filter(|(_, is_kept)| *is_kept).flat_map(|(bytes, _)| bytes.clone());
        assert_eq!(trim(&whole, &SCHEMA, &used), Some(kept.collect()));
    }

    #[test]
    fn a_schema_with_an_unknown_field_or_a_cut_one_is_not_trimmed() {
        let known = entry(2, "aws_vpc");
        let used = UsedNames::default();
        assert_eq!(trim(&known, &SCHEMA, &used), Some(Vec::new()));
        assert_eq!(trim(&[&known[..], &entry(12, "new")].concat(), &SCHEMA, &used), None);
        assert_eq!(trim(&known[..100], &SCHEMA, &used), None);
    }

    #[test]
    fn the_schema_call_is_optional_only_if_the_provider_says_so() {
        assert!(is_schema_call_optional(&field(6, &[0x08, 1, 0x10, 1])));
        assert!(!is_schema_call_optional(&field(6, &[0x08, 1])));
        assert!(!is_schema_call_optional(&field(1, b"provider")));
    }

    proptest! {
        #[test]
        fn trimming_any_bytes_adds_nothing(message: Vec<u8>) {
            let trimmed = trim(&message, &SCHEMA, &UsedNames::default());
            prop_assert!(trimmed.is_none_or(|trimmed| trimmed.len() <= message.len()));
        }
    }
}
