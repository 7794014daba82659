//! Which attributes differ between two values, and how.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use similar::{Algorithm, DiffTag};

/// Anything nested deeper is shown as one value.
const MAX_DEPTH: usize = 32;
/// Aligning two lists takes up to the product of their lengths. Longer ones are compared index by index.
const MAX_ALIGNED: usize = 1000;

/// Hides the secrets in a text.
pub type Mask<'m> = &'m dyn Fn(&str) -> String;

#[derive(Debug, PartialEq, Deserialize, Serialize)]
pub struct Attribute {
    /// Such as `tags.Name` or `rule[0].port`. Empty for the value as a whole.
    pub path: String,
    pub before: Side,
    pub after: Side,
    /// The change of this attribute forces the replacement of the resource.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forces: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Side {
    /// Null, or not there.
    Absent,
    Unknown,
    Sensitive,
    String(String),
    /// Any other value.
    Json(String),
}

/// A value, with the trees that have `true` wherever the value is not known yet, or is sensitive.
#[derive(Clone, Copy, Default)]
pub struct Node<'a> {
    value: Option<&'a RawValue>,
    unknown: Option<&'a RawValue>,
    sensitive: Option<&'a RawValue>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Key(String),
    Index(usize),
}

/// `forcing` has the paths that force a replacement.
pub fn between(before: Node, after: Node, forcing: &[Vec<Value>], mask: Mask) -> Vec<Attribute> {
    let mut walk = Walk { forcing, mask, path: Vec::new(), found: Vec::new() };
    walk.compare(before, after);
    walk.found
}

pub fn sensitive_values(root: Node<'_>) -> Vec<&RawValue> {
    let mut pending = vec![root];
    let mut found = Vec::new();
    while let Some(node) = pending.pop() {
        if is_true(node.sensitive) {
            found.extend(node.value);
        } else if has_true(node.sensitive) {
            pending.extend(node.children().into_values());
        }
    }
    found
}

fn is_true(marks: Option<&RawValue>) -> bool {
    marks.is_some_and(|marks| marks.get() == "true")
}

/// A key that contains `true` gives a false positive, which at worst shows or hides a little more.
fn has_true(marks: Option<&RawValue>) -> bool {
    marks.is_some_and(|marks| [":true", "[true", ",true"].iter().any(|pattern| marks.get().contains(pattern)))
        || is_true(marks)
}

fn members(json: Option<&RawValue>) -> BTreeMap<Step, &RawValue> {
    let text = json.map_or("", RawValue::get);
    if text.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(text).unwrap_or_default();
        items.into_iter().enumerate().map(|(index, item)| (Step::Index(index), item)).collect()
    } else if text.starts_with('{') {
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).unwrap_or_default();
        fields.into_iter().map(|(key, field)| (Step::Key(key), field)).collect()
    } else {
        BTreeMap::new()
    }
}

impl<'a> Node<'a> {
    pub fn new(
        value: Option<&'a RawValue>,
        unknown: Option<&'a RawValue>,
        sensitive: Option<&'a RawValue>,
    ) -> Self {
        Self { value: value.filter(|value| value.get() != "null"), unknown, sensitive }
    }

    fn text(self) -> Option<&'a str> {
        self.value.map(RawValue::get)
    }

    /// An object leaves out its unknown fields, so their names have to come from the `unknown` marks.
    fn children(self) -> BTreeMap<Step, Self> {
        let [values, unknown, sensitive] = [self.value, self.unknown, self.sensitive].map(members);
        let steps = values
            .keys()
            .chain(unknown.iter().filter(|(_, marks)| has_true(Some(marks))).map(|(step, _)| step));
        let child = |step: &Step| {
            let [value, unknown, sensitive] =
                [&values, &unknown, &sensitive].map(|by_step| by_step.get(step).copied());
            (step.clone(), Self::new(value, unknown, sensitive))
        };
        steps.map(child).collect()
    }
}

struct Walk<'w> {
    forcing: &'w [Vec<Value>],
    mask: Mask<'w>,
    path: Vec<Step>,
    found: Vec<Attribute>,
}

impl Walk<'_> {
    fn compare(&mut self, before: Node, after: Node) {
        if before.text() == after.text() && !has_true(after.unknown) {
            return;
        }
        let is_deepest = self.path.len() >= MAX_DEPTH;
        let is_hidden = |node: Node| is_true(node.sensitive) || (is_deepest && has_true(node.sensitive));
        if is_hidden(before) || is_hidden(after) {
            let side = |node: Node| {
                if node.value.is_some() || has_true(node.unknown) { Side::Sensitive } else { Side::Absent }
            };
            return self.record_attribute(side(before), side(after));
        }
        let [old, new] =
            [before, after].map(|node| if is_deepest { BTreeMap::new() } else { node.children() });
        // A list or a map that has members is shown through its members.
        let sides = [(before, &old), (after, &new)]
            .map(|(node, members)| if members.is_empty() { self.side(node) } else { Side::Absent });
        if sides != [Side::Absent, Side::Absent] {
            let [before, after] = sides;
            self.record_attribute(before, after);
        }
        // A value that becomes unknown as a whole does not necessarily lose its members.
        let vacancy = if is_true(after.unknown) {
            Node { unknown: after.unknown, ..Node::default() }
        } else {
            Node::default()
        };
        let (old_kept, new_kept) = unchanged_items(&old, &new);
        for step in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let before = if old_kept.contains(step) { None } else { old.get(step) };
            let after = if new_kept.contains(step) { None } else { new.get(step) };
            self.path.push(step.clone());
            self.compare(before.copied().unwrap_or_default(), after.copied().unwrap_or(vacancy));
            self.path.pop();
        }
    }

    fn side(&self, node: Node) -> Side {
        match node.text() {
            _ if is_true(node.unknown) => Side::Unknown,
            None => Side::Absent,
            Some(json) if let Ok(string) = serde_json::from_str::<String>(json) => {
                Side::String((self.mask)(&string))
            }
            Some(json) => Side::Json((self.mask)(json)),
        }
    }

    fn record_attribute(&mut self, before: Side, after: Side) {
        let is_same = |(own, forcing): (&Step, &Value)| match own {
            Step::Key(key) => forcing == key,
            Step::Index(index) => forcing == index,
        };
        let forces = self.forcing.iter().any(|forcing| self.path.iter().zip(forcing).all(is_same));
        self.found.push(Attribute { path: self.path_as_text(), before, after, forces });
    }

    fn path_as_text(&self) -> String {
        let is_name =
            |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        let write = |step: &Step| match step {
            Step::Index(index) => format!("[{index}]"),
            Step::Key(key) if is_name(key) => format!(".{}", (self.mask)(key)),
            Step::Key(key) => format!("[{}]", Value::from((self.mask)(key))),
        };
        self.path.iter().map(write).collect::<String>().trim_start_matches('.').into()
    }
}

/// The items of two lists that are the same, though an insertion or a removal may have shifted them.
fn unchanged_items(
    old: &BTreeMap<Step, Node>,
    new: &BTreeMap<Step, Node>,
) -> (BTreeSet<Step>, BTreeSet<Step>) {
    fn items<'a>(members: &BTreeMap<Step, Node<'a>>) -> Vec<(Option<&'a str>, bool)> {
        let listed = members.iter().filter(|(step, _)| matches!(step, Step::Index(_)));
        listed.map(|(_, node)| (node.text(), has_true(node.unknown))).collect()
    }
    let old = items(old);
    let new = items(new);
    let mut kept = (BTreeSet::new(), BTreeSet::new());
    if old.len().max(new.len()) <= MAX_ALIGNED {
        for run in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
            if run.tag() == DiffTag::Equal {
                kept.0.extend(run.old_range().map(Step::Index));
                kept.1.extend(run.new_range().map(Step::Index));
            }
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;
    use serde_json::value::to_raw_value;

    use super::*;
    use crate::testing::{any_json, seeded};

    /// `marks` say what is unknown after, sensitive before, and sensitive after.
    fn compare(before: &Value, after: &Value, marks: [&Value; 3]) -> Vec<Attribute> {
        let [before, after, unknown, was_sensitive, is_sensitive] =
            [before, after, marks[0], marks[1], marks[2]].map(|value| to_raw_value(value).unwrap());
        let before = Node::new(Some(&before), None, Some(&was_sensitive));
        between(before, Node::new(Some(&after), Some(&unknown), Some(&is_sensitive)), &[], &str::to_owned)
    }

    /// Collects the leaves by path. Null counts as absent.
    fn leaves(value: &Value, path: String, found: &mut BTreeMap<String, Side>) {
        match value {
            Value::Null => {}
            Value::String(text) => drop(found.insert(path, Side::String(text.clone()))),
            Value::Array(items) if !items.is_empty() => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, item)| leaves(item, format!("{path}[{index}]"), found));
            }
            Value::Object(fields) if !fields.is_empty() => {
                for (key, field) in fields {
                    let is_name = !key.is_empty() && key.chars().all(|c| "aid0é-".contains(c));
                    let step = if is_name { format!(".{key}") } else { format!("[{}]", json!(key)) };
                    leaves(field, format!("{path}{step}").trim_start_matches('.').into(), found);
                }
            }
            other => drop(found.insert(path, Side::Json(other.to_string()))),
        }
    }

    /// Removes the leaves that the attributes show, each of which must exist. Returns the rest, without list
    /// indices.
    fn unshown<'a>(value: &Value, shown: impl Iterator<Item = (&'a String, &'a Side)>) -> Vec<String> {
        let mut all = BTreeMap::new();
        leaves(value, String::new(), &mut all);
        for (path, side) in shown.filter(|(_, side)| **side != Side::Absent) {
            assert_eq!(all.remove(path).as_ref(), Some(side), "at {path}");
        }
        let index = regex::Regex::new(r"\[\d+\]").unwrap();
        let mut rest: Vec<_> =
            all.iter().map(|(path, side)| format!("{} {side:?}", index.replace_all(path, "[]"))).collect();
        rest.sort();
        rest
    }

    /// A value, and another in which some parts are replaced, inserted or removed.
    fn related_values() -> impl Strategy<Value = (Value, Value)> {
        let parts = prop::collection::vec((any_json(), any_json(), 0..4_u8), 0..5);
        (parts, any::<bool>()).prop_map(|(parts, is_list)| {
            let side = |is_after: bool| {
                let kept =
                    parts.iter().enumerate().filter_map(|(index, (old, new, fate))| match (fate, is_after) {
                        (1, true) => Some((index, new.clone())),
                        (2, true) | (3, false) => None,
                        _ => Some((index, old.clone())),
                    });
                if is_list {
                    kept.map(|(_, value)| value).collect::<Value>()
                } else {
                    kept.map(|(index, value)| ("a".repeat(index + 1), value)).collect()
                }
            };
            (side(false), side(true))
        })
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn each_side_is_what_the_plan_has_and_all_that_is_not_shown_stays((before, after) in related_values()) {
            let shown = compare(&before, &after, [&Value::Null; 3]);
            prop_assert_eq!(
                unshown(&before, shown.iter().map(|attribute| (&attribute.path, &attribute.before))),
                unshown(&after, shown.iter().map(|attribute| (&attribute.path, &attribute.after)))
            );
        }

        #[test]
        fn a_value_that_becomes_unknown_or_null_is_never_shown_as_staying(value in any_json()) {
            for (unknown, expected) in [(json!({"a": true}), Side::Unknown), (json!({}), Side::Absent)] {
                let before = json!({"a": value, "id": 1});
                let shown = compare(&before, &json!({"id": 1}), [&unknown, &Value::Null, &Value::Null]);
                prop_assert!(shown.iter().all(|attribute| attribute.after == expected));
                prop_assert_eq!(unshown(&before, shown.iter().map(|attribute| (&attribute.path, &attribute.before))), [r#"id Json("1")"#]);
            }
        }

        #[test]
        fn what_either_side_marks_as_sensitive_shows_on_neither((before, after) in related_values(), is_marked_before: bool) {
            let (marks, none) = (json!({"a": [true]}), Value::Null);
            let marks = if is_marked_before { [&none, &marks, &none] } else { [&none, &none, &marks] };
            let shown = compare(&json!({"a": [before]}), &json!({"a": [after]}), marks);
            prop_assert_eq!(shown.len(), usize::from(before != after));
            prop_assert!(shown.iter().all(|attribute| [&attribute.before, &attribute.after] == [&Side::Sensitive; 2] && attribute.path == "a[0]"));
        }
    }

    #[test]
    fn an_insertion_shifts_no_other_item_and_a_long_number_keeps_its_digits() {
        let shown = compare(&json!([1, 2]), &json!([0, 1, 2]), [&Value::Null; 3]);
        assert_eq!(json!(shown), json!([{"path": "[0]", "before": "absent", "after": {"json": "0"}}]));
        let [old, new] =
            ["1", "2"].map(|end| RawValue::from_string(format!("1.00000000000000000000{end}")).unwrap());
        let shown = between(
            Node::new(Some(&old), None, None),
            Node::new(Some(&new), None, None),
            &[],
            &str::to_owned,
        );
        assert_eq!(shown[0].after, Side::Json(new.get().into()));
    }
}
