//! JSON documents. Some JSON is not valid YAML, so kubectl tries JSON first.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::depth::{MAX_DEPTH, too_deep};
use super::scalar;
use crate::cli::lint::finding::Finding;
use crate::cli::lint::node::{Content, Node};

/// Returns the offset from which the text is to be read as YAML, if there is one.
pub fn read(text: &str, each: &mut impl FnMut(Node)) -> Result<Option<usize>, Finding> {
    if !text.trim_start().starts_with('{') {
        return Ok(Some(0));
    }
    let file = File { text, line_ends: text.match_indices('\n').map(|(at, _)| at).collect() };
    let mut stream = Deserializer::from_str(text).into_iter::<&RawValue>();
    let mut count = 0;
    loop {
        let end_of_last = stream.byte_offset();
        match stream.next() {
            None => return Ok(None),
            Some(Ok(raw)) => each(file.node(raw, 0)?),
            // kubectl treats the file as JSON only once two documents have parsed.
            Some(Err(_)) if count < 2 => return Ok(Some(end_of_last)),
            Some(Err(error)) => {
                let message = format!("The file is not valid JSON: {error}.");
                return Err(Finding::error(error.line().max(1) as u64, message));
            }
        }
        count += 1;
    }
}

struct File<'a> {
    text: &'a str,
    line_ends: Vec<usize>,
}

impl File<'_> {
    /// `raw` is a slice of the file, so its address gives its line.
    fn node(&self, raw: &RawValue, depth: usize) -> Result<Node, Finding> {
        let json = raw.get();
        let offset = json.as_ptr().addr().saturating_sub(self.text.as_ptr().addr());
        let line = self.line_ends.partition_point(|end| *end < offset) as u64 + 1;
        let unreadable = |_| Finding::error(line, "The value has a number or a key that is out of range.");
        let content = match json.chars().next() {
            Some('{' | '[') if depth >= MAX_DEPTH => return Err(too_deep(line)),
            Some('{') => {
                let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).map_err(unreadable)?;
                let nodes = fields.into_iter().map(|(name, field)| Ok((name, self.node(field, depth + 1)?)));
                Content::Map(nodes.collect::<Result<_, _>>()?)
            }
            Some('[') => {
                let items: Vec<&RawValue> = serde_json::from_str(json).map_err(unreadable)?;
                Content::List(
                    items.into_iter().map(|item| self.node(item, depth + 1)).collect::<Result<_, _>>()?,
                )
            }
            // Go accepts half of a surrogate pair, which no Rust string can hold.
            Some('"') => {
                Content::Scalar(serde_json::from_str(json).unwrap_or_else(|_| json.trim_matches('"').into()))
            }
            _ => {
                let value: Value = serde_json::from_str(json).map_err(unreadable)?;
                let float = if value.is_f64() { value.as_f64() } else { None };
                Content::Scalar(float.map_or(value, scalar::from_float))
            }
        };
        Ok(Node::new(line, content))
    }
}
