//! Hiding known values in text that the engine produced.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde_json::Value;

/// Hiding shorter values would hide common words, and tell what the values are.
const SHORTEST: usize = 5;

/// Longest first, so that a value that contains another is hidden whole.
#[derive(Clone, Default)]
pub struct Mask(BTreeSet<(Reverse<usize>, String)>);

impl Mask {
    pub fn hide(&mut self, secret: &str) {
        let quoted = Value::from(secret).to_string();
        let forms = secret.lines().map(str::trim).chain([secret, quoted.trim_matches('"')]);
        self.0.extend(
            forms.filter(|form| form.len() >= SHORTEST).map(|form| (Reverse(form.len()), form.to_owned())),
        );
    }

    pub fn hide_all(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.hide(text),
            Value::Number(number) => self.hide(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.hide_all(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.hide_all(field)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Hides the outputs and attributes that a state marks as sensitive.
    pub fn hide_sensitive_in(&mut self, state: &Value) {
        let outputs = state["outputs"].as_object().into_iter().flat_map(|outputs| outputs.values());
        outputs
            .filter(|output| output["sensitive"] == true)
            .for_each(|output| self.hide_all(&output["value"]));
        for instance in items(&state["resources"]).flat_map(|resource| items(&resource["instances"])) {
            // Hiding the whole attribute that a path leads into errs on the safe side.
            let names = items(&instance["sensitive_attributes"]).filter_map(|path| path[0]["value"].as_str());
            for attribute in names.map(|name| &instance["attributes"][name]) {
                let is_typed = attribute.get("type").is_some();
                self.hide_all(attribute.get("value").filter(|_| is_typed).unwrap_or(attribute));
            }
        }
    }

    pub fn apply(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (_, secret)| {
            if text.contains(secret) { text.replace(secret, "(hidden)") } else { text }
        })
    }
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_hidden_whole_quoted_or_line_by_line() {
        let mut mask = Mask::default();
        mask.hide_all(&json!({"a": ["token", "token-and-more"], "b": "first\"line\nsecond line", "c": "on"}));
        assert_eq!(mask.apply("on token-and-more, token"), "on (hidden), (hidden)");
        assert_eq!(mask.apply(r#"got "first\"line\nsecond line""#), r#"got "(hidden)""#);
        assert_eq!(mask.apply("near second line"), "near (hidden)");
    }

    #[test]
    fn what_a_state_calls_sensitive_is_hidden() {
        let instance = json!({"attributes": {"result": "hunter2", "id": "visible"},
                              "sensitive_attributes": [[{"type": "get_attr", "value": "result"}]]});
        let outputs = json!({"a": {"value": "swordfish", "sensitive": true}, "b": {"value": "public"}});
        let mut mask = Mask::default();
        mask.hide_sensitive_in(&json!({"outputs": outputs, "resources": [{"instances": [instance]}]}));
        assert_eq!(mask.apply("hunter2 visible swordfish public"), "(hidden) visible (hidden) public");
    }
}
