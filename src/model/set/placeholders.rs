//! Placeholders in a template's values, such as `$(path[1])`. `$$(` stands for `$(`.
//!
//! Their values come from the repository, which must not choose a Provider, a ServiceAccount, a Secret or a
//! namespace. So only the fields that need no right may have one.

use serde_json::Value;

use super::fields;
use super::identity::Identity;
use crate::model::source::path;
use crate::text;

/// What the placeholders stand for, in one member.
pub struct Values<'a> {
    pub identity: &'a Identity,
    pub name: &'a str,
    /// The directory that the member was made for. A state stays where it is when a directory is renamed.
    pub first_path: &'a str,
    /// The name of the member with this identity, if the repository has that module.
    pub name_of: &'a dyn Fn(&Identity) -> Option<String>,
}

enum Part<'a> {
    Text(&'a str),
    Path,
    /// Negative numbers count from the end.
    Directory(isize),
    Environment,
    Name,
    /// A directory, from the member's own or with a leading `/` from the repository's root.
    Member(&'a str),
}

/// Returns why the field's placeholders cannot be used, as a sentence with no full stop.
pub fn check(pointer: &str, value: &Value) -> Result<(), String> {
    let mut value = value.clone();
    visit_strings(&mut value, pointer, &mut |place, text| {
        let parts = parse(text)?;
        let has_none = parts.iter().all(|part| matches!(part, Part::Text(_)));
        if has_none || is_allowed(pointer, place, text, &parts) {
            return Ok(());
        }
        Err(match place {
            "/spec/writeConnectionSecretToRef/name" => "with a placeholder it must end in $(name)-outputs",
            "/spec/dependsOn/name" | "/spec/variablesFrom/outputRef/name" => {
                "the only placeholder that it may have is $(member DIRECTORY), as its whole value"
            }
            _ => "it cannot have a placeholder, since the repository could then choose what a run may use",
        }
        .to_owned())
    })
    .map_err(|why| format!("{}: {why}", fields::display(pointer)))
}

/// `place` is the field's pointer and the keys within its value, without the indexes of lists.
fn is_allowed(pointer: &str, place: &str, text: &str, parts: &[Part]) -> bool {
    const ANY: [&str; 9] = [
        "/metadata/",
        "/spec/variable/",
        "/spec/varFiles",
        "/spec/git/watchPaths",
        "/spec/workspace",
        "/spec/customRegion",
        "/spec/region",
        "/spec/backend/s3/",
        "/spec/backend/config/values/",
    ];
    match place {
        "/spec/dependsOn/name" | "/spec/variablesFrom/outputRef/name" => matches!(parts, [Part::Member(_)]),
        "/spec/writeConnectionSecretToRef/name" => {
            matches!(
                parts,
                [Part::Name, Part::Text("-outputs")] | [Part::Text(_), Part::Name, Part::Text("-outputs")]
            )
        }
        // Such a backend names a Secret and its namespace.
        "/spec/backend/inline" => !text.contains("kubernetes"),
        // A value with more keys is a `valueFrom`.
        _ if pointer.starts_with("/spec/JobEnv/") => place == pointer,
        _ => ANY.iter().any(|allowed| place.starts_with(allowed)),
    }
}

/// The field must have passed [`check`].
pub fn fill(pointer: &str, value: &mut Value, values: &Values) -> Result<(), String> {
    let places_the_state = matches!(pointer, "/spec/backend" | "/spec/workspace");
    let path = if places_the_state { values.first_path } else { &values.identity.path };
    visit_strings(value, pointer, &mut |_, text| {
        let mut filled = String::new();
        for part in parse(text)? {
            let value = values.of(&part, path)?;
            let is_plain = || value.chars().all(|c| c.is_alphanumeric() || "-_./ ".contains(c));
            if places_the_state && !matches!(part, Part::Text(_)) && !is_plain() {
                return Err(format!("{:?} has a character that cannot go there", text::line(&value, 100)));
            }
            filled += &value;
        }
        *text = filled;
        Ok(())
    })
    .map_err(|why| format!("{}: {why}", fields::display(pointer)))
}

/// Makes the value's strings stay as they are.
pub fn escape(value: &mut Value) {
    let _ = visit_strings(value, "", &mut |_, text| {
        *text = text.replace("$(", "$$(");
        Ok(())
    });
}

impl Values<'_> {
    fn of(&self, part: &Part, path: &str) -> Result<String, String> {
        let own = self.identity;
        match part {
            Part::Text(text) => Ok((*text).into()),
            Part::Path => Ok(path.into()),
            Part::Name => Ok(self.name.into()),
            Part::Environment => own.environment.clone().ok_or("it has no $(environment)".into()),
            Part::Directory(index) => {
                let mut directories = path.split_terminator('/');
                let found = match usize::try_from(*index) {
                    Ok(index) => directories.nth(index),
                    Err(_) => directories.nth_back(index.unsigned_abs() - 1),
                };
                found.map(Into::into).ok_or(format!("its path has no $(path[{index}])"))
            }
            Part::Member(directory) => {
                let from = if directory.starts_with('/') { "" } else { &own.path };
                let path = path::within("$(member)", &format!("{from}/{directory}"))?;
                let in_environment = Identity { path, environment: own.environment.clone() };
                let alone = Identity { environment: None, ..in_environment.clone() };
                let name = (self.name_of)(&in_environment).or_else(|| (self.name_of)(&alone));
                name.ok_or(format!("$(member {directory}) would be {in_environment}, which is no member"))
            }
        }
    }
}

fn parse(mut text: &str) -> Result<Vec<Part<'_>>, String> {
    let mut parts = Vec::new();
    while let Some((before, rest)) = text.split_once("$(") {
        if let Some(before) = before.strip_suffix('$') {
            parts.extend([Part::Text(before), Part::Text("$(")]);
            text = rest;
            continue;
        }
        let (name, after) = rest.split_once(')').unwrap_or((rest, ""));
        let placeholder = if rest.contains(')') { placeholder(name) } else { None };
        let unknown = || {
            format!(
                "$({}) is none of $(path), $(path[N]), $(environment), $(name) and $(member DIRECTORY). For the \
                 text itself, write $$(",
                text::line(name, 40)
            )
        };
        parts.extend((!before.is_empty()).then_some(Part::Text(before)));
        parts.push(placeholder.ok_or_else(unknown)?);
        text = after;
    }
    parts.extend((!text.is_empty()).then_some(Part::Text(text)));
    Ok(parts)
}

fn placeholder(name: &str) -> Option<Part<'_>> {
    match name {
        "path" => Some(Part::Path),
        "environment" => Some(Part::Environment),
        "name" => Some(Part::Name),
        _ if let Some(directory) = name.strip_prefix("member ") => Some(Part::Member(directory.trim())),
        _ => name.strip_prefix("path[")?.strip_suffix(']')?.parse().ok().map(Part::Directory),
    }
}

type Visit<'a> = dyn FnMut(&str, &mut String) -> Result<(), String> + 'a;

/// Visits each string that may have a placeholder.
fn visit_strings(value: &mut Value, place: &str, visit: &mut Visit) -> Result<(), String> {
    match value {
        Value::String(text) if text.contains("$(") => visit(place, text),
        Value::Array(items) => items.iter_mut().try_for_each(|item| visit_strings(item, place, visit)),
        Value::Object(entries) => entries
            .iter_mut()
            .try_for_each(|(key, value)| visit_strings(value, &fields::pointer(place, key), visit)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn filled(pointer: &str, path: &str, mut value: Value) -> Result<Value, String> {
        let identity = Identity { path: path.into(), environment: Some("dev".into()) };
        let name_of = |other: &Identity| other.environment.is_none().then(|| other.name("set"));
        check(pointer, &value)?;
        let values =
            Values { identity: &identity, name: "own", first_path: "first/place", name_of: &name_of };
        fill(pointer, &mut value, &values).map(|()| value)
    }

    #[test]
    fn placeholders_are_filled_once() {
        for (text, expected) in [
            ("$(path) $(path[0]) $(path[-1])", "apps/$(name) apps $(name)"),
            ("$(name)-$(environment)", "own-dev"),
            ("$$(date) ${var} $", "$(date) ${var} $"),
            ("$(member ../db) $(member /dns)", "set.apps.db set.dns"),
        ] {
            assert_eq!(filled("/spec/variable/v", "apps/$(name)", json!([text])), Ok(json!([expected])));
        }
        assert_eq!(filled("/spec/workspace", "moved", json!("$(path[1])")), Ok(json!("place")));
    }

    #[test]
    fn a_placeholder_that_is_unknown_or_has_no_value_is_named() {
        for (text, words) in
            [("$(env)", "$(env) is none"), ("$(path", "is none"), ("$(path[2])", "no $(path[2])")]
        {
            let error = filled("/spec/variable/v", "a/b", json!(text)).unwrap_err();
            assert!(error.starts_with("spec.variable.v: ") && error.contains(words), "{error}");
        }
    }

    #[test]
    fn the_repository_cannot_choose_what_needs_a_right() {
        for (pointer, value) in [
            ("/spec/providerRef", json!({"name": "$(path[0])"})),
            ("/spec/runner/serviceAccountName", json!("$(environment)")),
            ("/spec/runner/image", json!("$(path)")),
            ("/spec/JobEnv/A", json!({"valueFrom": {"secretKeyRef": {"name": "$(path)", "key": "k"}}})),
            ("/spec/variablesFrom", json!([{"secretRef": {"name": "$(path)"}}])),
            ("/spec/variablesFrom", json!([{"outputRef": {"name": "$(path)"}}])),
            ("/spec/dependsOn", json!([{"name": "a", "namespace": "$(path)"}])),
            ("/spec/backend", json!({"secretSuffix": "$(path)"})),
            ("/spec/backend", json!({"config": {"secretRef": {"name": "$(path)"}}})),
            ("/spec/backend", json!({"inline": "backend \"kubernetes\" { secret_suffix = \"$(path)\" }"})),
            ("/spec/writeConnectionSecretToRef", json!({"name": "$(path)"})),
            ("/spec/writeConnectionSecretToRef", json!({"name": "a", "namespace": "$(name)"})),
            ("/spec/requireApproval", json!("$(path)")),
        ] {
            assert!(check(pointer, &value).is_err(), "{pointer} {value}");
        }
    }

    #[test]
    fn a_directory_cannot_add_settings_to_a_backend() {
        let identity = Identity { path: "a\" endpoint = \"b".into(), environment: None };
        let values = Values { identity: &identity, name: "", first_path: &identity.path, name_of: &|_| None };
        assert!(fill("/spec/backend", &mut json!({"inline": "key = \"$(path)\""}), &values).is_err());
    }
}
