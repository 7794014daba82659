//! Cutting a state down before it is decoded.
//!
//! Module code can write its own state, and a few kilobytes of gzip can hold anything. What is
//! decoded is therefore only an outline, whose size has a limit.

use std::io::BufRead;

/// The longest string that an outline keeps. A longer one becomes empty.
const MAX_STRING: usize = 1024;
/// For the top-level `outputs`, which are kept whole or not at all.
pub const MAX_OUTPUTS: usize = 2 * 1024 * 1024;

#[derive(Default)]
pub struct Outline {
    /// The JSON with no white space, with its deep objects and arrays empty, and `outputs` as 0.
    pub json: Vec<u8>,
    outputs: Vec<u8>,
    depth: usize,
    is_in_outputs: bool,
    /// Where in `json` the string that is being read begins.
    string: Option<usize>,
    is_escaped: bool,
}

impl Outline {
    /// `None` if `json` cannot be read to its end, or the outline has more than `limit` bytes.
    pub fn of(mut json: impl BufRead, max_depth: usize, limit: usize) -> Option<Self> {
        let mut outline = Self::default();
        loop {
            let chunk = json.fill_buf().ok()?;
            let length = chunk.len();
            if length == 0 {
                return Some(outline);
            }
            chunk.iter().for_each(|byte| outline.take(*byte, max_depth));
            json.consume(length);
            (outline.json.len() <= limit).then_some(())?;
        }
    }

    /// The JSON of `outputs`, which is empty if there are none. `None` if the outputs are too large.
    pub fn outputs(&self) -> Option<&[u8]> {
        Some(&self.outputs[..]).filter(|outputs| outputs.len() <= MAX_OUTPUTS)
    }

    fn take(&mut self, byte: u8, max_depth: usize) {
        if let Some(start) = self.string {
            let is_too_long = self.json.len() - start > MAX_STRING;
            let is_end = byte == b'"' && !self.is_escaped;
            self.is_escaped = byte == b'\\' && !self.is_escaped;
            if is_end {
                self.string = None;
                self.json.truncate(if is_too_long { start + 1 } else { usize::MAX });
            }
            if is_end || !is_too_long {
                self.keep(byte, max_depth);
            }
            return;
        }
        self.is_in_outputs &= self.depth > 1 || !matches!(byte, b',' | b'}');
        match byte {
            b' ' | b'\n' | b'\r' | b'\t' => return,
            b'"' => self.string = Some(self.json.len()),
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            b':' if self.depth == 1 && self.json.ends_with(b"\"outputs\"") => {
                self.is_in_outputs = true;
                return self.json.extend(b":0");
            }
            _ => {}
        }
        self.keep(byte, max_depth);
        self.depth += usize::from(matches!(byte, b'{' | b'['));
    }

    fn keep(&mut self, byte: u8, max_depth: usize) {
        if self.is_in_outputs && self.outputs.len() <= MAX_OUTPUTS {
            self.outputs.push(byte);
        } else if !self.is_in_outputs && self.depth <= max_depth {
            self.json.push(byte);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{any_json, seeded};

    fn cut(value: &Value, levels: usize) -> Value {
        match value {
            Value::Array(_) if levels == 0 => json!([]),
            Value::Object(_) if levels == 0 => json!({}),
            Value::Array(items) => items.iter().map(|item| cut(item, levels - 1)).collect(),
            Value::Object(fields) => Value::Object(
                fields.iter().map(|(key, field)| (key.clone(), cut(field, levels - 1))).collect(),
            ),
            other => other.clone(),
        }
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn outputs_come_through_whole_and_the_rest_down_to_its_depth(outputs in any_json(), rest in any_json(), depth in 1..4_usize) {
            let state = format!("{:#}", json!({"a": rest, "outputs": outputs, "z": {"outputs": rest}}));
            let outline = Outline::of(state.as_bytes(), depth, usize::MAX).unwrap();
            prop_assert_eq!(serde_json::from_slice::<Value>(outline.outputs().unwrap()).unwrap(), outputs);
            let expected = cut(&json!({"a": rest, "outputs": 0, "z": {"outputs": rest}}), depth);
            prop_assert_eq!(serde_json::from_slice::<Value>(&outline.json).unwrap(), expected);
        }
    }

    #[test]
    fn no_string_output_or_depth_makes_it_large() {
        let long = "\\\"".repeat(MAX_OUTPUTS);
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        let state = format!(r#"{{"a": "{long}", "outputs": "{long}", "z": {deep}}}"#);
        let outline = Outline::of(state.as_bytes(), 2, 100).unwrap();
        assert_eq!((&outline.json[..], outline.outputs()), (&br#"{"a":"","outputs":0,"z":[[]]}"#[..], None));
    }
}
