//! Whether an import yields the resource that was created, with nothing missing. Pure.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::plan::PlanJson;
use crate::model::run::creation::Obstacle;
use crate::runner::report::diagnostic::Diagnostic;

/// The wording of the engines, and of the two frameworks that providers are built with.
const UNSUPPORTED: [&str; 2] = ["doesn't support import", "Resource Import Not Implemented"];
/// How providers usually reject a malformed id. Providers have no common wording.
const MALFORMED: [&str; 7] = [
    "unexpected format",
    "wrong format",
    "invalid format",
    "expected format",
    "import identifier",
    "invalid import id",
    "doesn't match any of the accepted formats",
];

/// For an import that has failed with these errors.
pub fn of_failure<'a>(errors: impl Iterator<Item = &'a Diagnostic>) -> Obstacle {
    let text: Vec<_> = errors.map(|error| format!("{} {}", error.summary, error.detail)).collect();
    let text = crate::text::line(&text.join(" "), usize::MAX).to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(&phrase.to_lowercase()));
    if mentions(&UNSUPPORTED) {
        Obstacle::Unsupported
    } else if mentions(&MALFORMED) {
        Obstacle::NeedsOtherId
    } else if mentions(&["Cannot import non-existent remote object"]) {
        Obstacle::NotFound
    } else {
        Obstacle::Failed
    }
}

/// From `providers schema -json`. A large provider has thousands of types, and only a few are decoded.
#[derive(Deserialize)]
pub struct Schemas<'a> {
    #[serde(borrow, default)]
    provider_schemas: BTreeMap<String, Provider<'a>>,
}

#[derive(Deserialize)]
struct Provider<'a> {
    #[serde(borrow, default)]
    resource_schemas: BTreeMap<String, &'a RawValue>,
}

/// For a resource that was imported by `id`, and a `plan` that was made afterwards. An in-place update is no
/// obstacle: the update supplies the arguments that only the module knows.
pub fn of_plan(plan: &PlanJson, address: &str, id: &str, schemas: &Schemas) -> Option<Obstacle> {
    let found = plan
        .resource_changes
        .iter()
        .find(|resource| resource.address == address && resource.deposed.is_none());
    // The provider no longer finds the imported resource.
    let Some(resource) = found.filter(|resource| resource.change.before.is_some()) else {
        return Some(Obstacle::NotFound);
    };
    let decode = |json: Option<&RawValue>| {
        json.and_then(|json| serde_json::from_str::<Value>(json.get()).ok()).unwrap_or_default()
    };
    let change = &resource.change;
    let [before, after, after_unknown] = [change.before, change.after, change.after_unknown].map(decode);
    let schema = schemas.provider_schemas.get(&resource.provider_name);
    let schema = schema.and_then(|provider| provider.resource_schemas.get(&resource.type_));
    let schema = decode(schema.copied());
    if before["id"].as_str().or(before["name"].as_str()) != Some(id) {
        Some(Obstacle::NeedsOtherId)
    } else if change.actions.iter().any(|action| action == "delete") {
        Some(Obstacle::WouldBeReplaced)
    } else if lacks_a_secret(&schema["block"], &after, &after_unknown) {
        Some(Obstacle::LosesSecret)
    } else {
        None
    }
}

/// Whether a sensitive attribute that the provider computes is null, and would stay null. Many clouds return
/// such a value only once, when the resource is created.
fn lacks_a_secret(schema: &Value, object: &Value, unknown: &Value) -> bool {
    let members = |kind: &str| schema[kind].as_object().into_iter().flatten();
    let is_lacking = |(name, attribute): (&String, &Value)| {
        let is_a_secret = attribute["computed"] == true && attribute["sensitive"] == true;
        is_a_secret && object[name].is_null() && unknown[name] != true
    };
    let nested_attributes = members("attributes")
        .map(|(name, attribute)| (name, &attribute["nested_type"], &attribute["nested_type"]));
    let blocks = members("block_types").map(|(name, block)| (name, block, &block["block"]));
    let is_lacking_within = |(name, nesting, schema): (&String, &Value, &Value)| {
        let value = &object[name];
        let unknown = &unknown[name];
        match value {
            Value::Array(items) => {
                items.iter().enumerate().any(|(n, item)| lacks_a_secret(schema, item, &unknown[n]))
            }
            Value::Object(items) if nesting["nesting_mode"] == "map" => {
                items.iter().any(|(key, item)| lacks_a_secret(schema, item, &unknown[key]))
            }
            _ => lacks_a_secret(schema, value, unknown),
        }
    };
    object.is_object()
        && (members("attributes").any(is_lacking) || nested_attributes.chain(blocks).any(is_lacking_within))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_import_counts_if_it_has_the_same_id_and_every_secret_and_would_not_be_replaced() {
        let secret = json!({"computed": true, "sensitive": true});
        let block = json!({
            "attributes": {"secret": secret, "given": {"optional": true, "sensitive": true}},
            "block_types": {"keys": {"nesting_mode": "list", "block": {"attributes": {"key": secret}}}},
        });
        let schemas =
            json!({"provider_schemas": {"p": {"resource_schemas": {"t": {"block": block}}}}}).to_string();
        let schemas: Schemas = serde_json::from_str(&schemas).unwrap();
        let whole = json!({"id": "a", "secret": "s", "keys": [{"key": "k"}]});
        for (actions, object, unknown, expected) in [
            (&["no-op"][..], whole.clone(), json!({}), None),
            (&["update"], whole.clone(), json!({}), None),
            (&["update"], json!({"id": "a"}), json!({"secret": true}), None),
            (&["delete", "create"], whole, json!({}), Some(Obstacle::WouldBeReplaced)),
            (&["no-op"], json!({"id": "b", "secret": "s"}), json!({}), Some(Obstacle::NeedsOtherId)),
            (&["no-op"], json!({"id": "a"}), json!({}), Some(Obstacle::LosesSecret)),
            (
                &["no-op"],
                json!({"id": "a", "secret": "s", "keys": [{}]}),
                json!({}),
                Some(Obstacle::LosesSecret),
            ),
            (&["create"], Value::Null, json!({}), Some(Obstacle::NotFound)),
        ] {
            let change =
                json!({"actions": actions, "before": object, "after": object, "after_unknown": unknown});
            let resource = json!({"address": "t.n", "provider_name": "p", "type": "t", "change": change});
            let json = json!({"resource_changes": [resource]}).to_string();
            let plan = PlanJson::parse(json.as_bytes()).unwrap();
            assert_eq!(of_plan(&plan, "t.n", "a", &schemas), expected, "{change}");
        }
    }

    #[test]
    fn an_error_that_is_not_known_to_last_may_pass() {
        for (summary, expected) in [
            ("resource aws_x doesn't support import", Obstacle::Unsupported),
            ("unexpected format of ID (\"a-1\"), expected <user-name>/<policy_arn>", Obstacle::NeedsOtherId),
            ("Cannot import non-existent remote object", Obstacle::NotFound),
            ("reading IAM User (u): unexpected EOF", Obstacle::Failed),
        ] {
            assert_eq!(of_failure([&Diagnostic::plain(summary)].into_iter()), expected);
        }
    }
}
