//! A member as a flat list of fields, and which of them its set may write.
//!
//! The set remembers a digest of each value that it has written. A field with any other value was edited by someone
//! else, and stays. Server-side apply cannot tell that, because a restore from a backup changes every field's owner.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// By JSON pointer, such as `/spec/variable/size`.
pub type Fields = BTreeMap<String, Value>;
/// The [`digest`] of each field's value, by pointer.
pub type Digests = BTreeMap<String, String>;

/// The objects whose entries are fields of their own, each after its parent. Any other value is replaced whole.
pub const CONTAINERS: [&str; 7] = [
    "/metadata/labels",
    "/metadata/annotations",
    "/spec",
    "/spec/variable",
    "/spec/JobEnv",
    "/spec/git",
    "/spec/runner",
];

pub fn digest(value: &impl Serialize) -> String {
    hex::encode(&Sha256::digest(serde_json::to_vec(value).unwrap_or_default())[..8])
}

pub fn pointer(container: &str, key: &str) -> String {
    format!("{container}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// The field as a user would name it, such as `spec.variable.size`.
pub fn display(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".").replace("~1", "/").replace("~0", "~")
}

/// A field that ends in a slash stands for all of its entries.
pub fn is_one_of(pointer: &str, fields: &[&str]) -> bool {
    fields
        .iter()
        .any(|field| if field.ends_with('/') { pointer.starts_with(field) } else { pointer == *field })
}

/// Whether a field has another value than the wanted one, or only one of the two has it.
pub fn differs(wanted: &Fields, live: &Digests, pointer: &str) -> bool {
    wanted.get(pointer).map(digest).as_ref() != live.get(pointer)
}

/// `object` has `metadata` and `spec`.
pub fn flatten(object: &Value) -> Fields {
    let entries = CONTAINERS.iter().flat_map(|container| {
        let entries = object.pointer(container).and_then(Value::as_object).into_iter().flatten();
        entries.map(|(key, value)| (pointer(container, key), value))
    });
    let fields = entries.filter(|(pointer, _)| !CONTAINERS.contains(&pointer.as_str()));
    fields.map(|(pointer, value)| (pointer, value.clone())).collect()
}

/// The reverse of [`flatten`].
pub fn to_object(fields: &Fields) -> Value {
    let mut object = json!({});
    for (pointer, value) in fields {
        let keys = pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"));
        *keys.fold(&mut object, |parent, key| &mut parent[key]) = value.clone();
    }
    object
}

#[derive(Debug, Default, PartialEq)]
pub struct Merge {
    /// `None` removes the field.
    pub changes: BTreeMap<String, Option<Value>>,
    /// What to remember as written, once the changes are made.
    pub written: Digests,
    /// The fields that keep someone else's value.
    pub edited: Vec<String>,
}

pub fn merge(wanted: &Fields, live: &Digests, written: &Digests) -> Merge {
    let mut merge = Merge::default();
    for (pointer, value) in wanted {
        let wanted = digest(value);
        match live.get(pointer) {
            Some(live) if *live == wanted => {}
            Some(live) if Some(live) != written.get(pointer) => {
                merge.edited.push(pointer.clone());
                continue;
            }
            _ => _ = merge.changes.insert(pointer.clone(), Some(value.clone())),
        }
        merge.written.insert(pointer.clone(), wanted);
    }
    for (pointer, digest) in written {
        if !wanted.contains_key(pointer) && live.get(pointer) == Some(digest) {
            merge.changes.insert(pointer.clone(), None);
        }
    }
    merge
}

/// The operations of a JSON patch. `live` has the containers that exist, as well as the fields.
pub fn patch(changes: &BTreeMap<String, Option<Value>>, live: &Digests) -> Vec<Value> {
    let is_needed = |container: &&&str| {
        let prefix = format!("{container}/");
        !live.contains_key(**container) && changes.keys().any(|pointer| pointer.starts_with(&prefix))
    };
    let containers = CONTAINERS.iter().filter(is_needed);
    let fields = changes.iter().map(|(pointer, value)| match value {
        Some(value) => json!({"op": "add", "path": pointer, "value": value}),
        None => json!({"op": "remove", "path": pointer}),
    });
    containers.map(|container| json!({"op": "add", "path": container, "value": {}})).chain(fields).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_value_that_the_set_has_written_or_a_missing_one_is_written() {
        const FIELD: &str = "/spec/timeout";
        for (wanted, live, written, expected) in [
            (Some(1), None, None, Some(Some(1))),
            (Some(1), None, Some(1), Some(Some(1))),
            (Some(2), Some(1), Some(1), Some(Some(2))),
            (None, Some(1), Some(1), Some(None)),
            (Some(1), Some(1), None, None),
            (Some(2), Some(3), Some(1), None),
            (Some(2), Some(3), None, None),
            (None, Some(3), Some(1), None),
            (None, Some(3), None, None),
        ] {
            let digests =
                |value: Option<u8>| Digests::from_iter(value.map(|value| (FIELD.into(), digest(&value))));
            let fields = Fields::from_iter(wanted.map(|value| (FIELD.into(), json!(value))));
            let merged = merge(&fields, &digests(live), &digests(written));
            let expected = expected.map(|value| value.map(Value::from));
            assert_eq!(merged.changes.get(FIELD), expected.as_ref(), "{wanted:?} {live:?} {written:?}");
            assert_eq!(!merged.edited.is_empty(), wanted == Some(2) && live == Some(3));
        }
    }

    #[test]
    fn fields_give_their_object_back() {
        let object = json!({
            "metadata": {"labels": {"example.com/a~b": "1"}},
            "spec": {"variable": {"0": {"a": 1}}, "git": {"lfs": true}, "backend": {"fromModule": true}},
        });
        assert_eq!(flatten(&object).len(), 4);
        assert_eq!(to_object(&flatten(&object)), object);
    }
}
