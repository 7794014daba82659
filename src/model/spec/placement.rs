//! Where a spec asks for its state to be.

use super::validation;
use crate::api::names::{ObjectName, is_dns_label, is_dns_subdomain};
use crate::api::{BackendType, ConfigurationSpec, non_empty};
use crate::model::invalid::{Checked, Invalid, invalid, parse};
use crate::model::module::Declarations;
use crate::model::module::backend::Backend;
use crate::model::state::{Location, RequestedLocation};
use crate::text;

/// A state's location in Secrets, and the parts of the location that the spec itself sets.
pub type Place = (Location, RequestedLocation);

pub enum Wanted<S = Place> {
    Secret(S),
    External(Backend),
}

impl Wanted {
    pub fn secret(self) -> Option<Place> {
        if let Self::Secret(place) = self { Some(place) } else { None }
    }

    pub fn external(self) -> Option<Backend> {
        if let Self::External(backend) = self { Some(backend) } else { None }
    }
}

/// `usual` is the namespace for states whose spec names none.
pub fn wanted(owner: &ObjectName, spec: &ConfigurationSpec, usual: &str) -> Checked<Wanted> {
    let request = match (request(spec)?, workspace(spec)?) {
        (Wanted::Secret(request), None) => request,
        (Wanted::External(backend), workspace) => {
            return Ok(Wanted::External(Backend { workspace, ..backend }));
        }
        (Wanted::Secret(_), Some(_)) => {
            let message = "spec.workspace needs an external backend in spec.backend. A state in Secrets has no workspaces.";
            return Err(Invalid::new(message).at(&["workspace"]));
        }
    };
    let location = Location {
        namespace: request.namespace.clone().unwrap_or_else(|| usual.to_owned()),
        suffix: request.suffix.clone().unwrap_or_else(|| owner.id()),
    };
    let Location { namespace, suffix } = &location;
    if !is_dns_label(namespace) {
        return invalid(format!("The backend's namespace {namespace:?} is not a valid name."));
    }
    let is_a_piece = suffix.rsplit_once("-part-").is_some_and(|(_, index)| index.parse::<u64>().is_ok());
    if suffix.len() > 63 || !is_dns_subdomain(suffix) || is_a_piece {
        return invalid(format!(
            "The backend's suffix {suffix:?} must have at most 63 lower-case letters, digits, '-' and '.', \
             and may not end in -part-<number>."
        ));
    }
    Ok(Wanted::Secret((location, request)))
}

/// Whether the spec says where the state goes, if only by `fromModule: false`.
pub fn is_chosen(spec: &ConfigurationSpec) -> bool {
    let says_whose = spec.backend.as_ref().is_some_and(|backend| backend.from_module.is_some());
    says_whose
        || !matches!(request(spec), Ok(Wanted::Secret(request)) if request == RequestedLocation::default())
}

/// For a Configuration that has created nothing, and whose spec has not chosen a backend. A module with its
/// own backend most likely has a state there, and overriding the backend would create everything again.
pub fn refuse_module_backend(declared: Option<&Declarations>) -> Checked {
    let Some(type_) = declared.and_then(|declared| declared.backend.as_deref()) else { return Ok(()) };
    let block = if type_ == "cloud" {
        "a cloud block".into()
    } else {
        format!("a backend {:?}", text::line(type_, 40))
    };
    let way_to_keep_it = match type_ {
        "cloud" | "local" => "To bring that state along, use `kubectl tf state push`",
        _ => "To use that state, set spec.backend.fromModule to true",
    };
    let message = format!(
        "The module has {block}, where a state may exist already. {way_to_keep_it}. To start with an empty state and \
create everything, set spec.backend.fromModule to false, or name another backend."
    );
    Err(Invalid::new(message).at(&["hcl", "JSON"]))
}

fn workspace(spec: &ConfigurationSpec) -> Checked<Option<String>> {
    let name = |text: &str| {
        let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        is_plain.then(|| text.to_owned()).ok_or_else(|| "expected letters, digits, '-', '_' and '.'".into())
    };
    let written = non_empty(&spec.workspace).map(str::trim).filter(|name| *name != "default");
    parse("spec.workspace", written, name).map_err(|error| error.at(&["workspace"]))
}

fn request(spec: &ConfigurationSpec) -> Checked<Wanted<RequestedLocation>> {
    validation::readable(spec)?;
    let Some(backend) = &spec.backend else { return Ok(Wanted::Secret(RequestedLocation::default())) };
    let owned = |field| non_empty(field).map(str::to_owned);
    let inline = non_empty(&backend.inline).filter(|text| !text.trim().is_empty());
    match (backend.from_module == Some(true), &backend.config) {
        (true, _)
            if inline.is_some()
                || backend.backend_type.is_some()
                || non_empty(&backend.secret_suffix).is_some() =>
        {
            return invalid(
                "spec.backend.fromModule cannot be set together with inline, backendType or secretSuffix.",
            );
        }
        (true, config) => {
            let values = config.iter().flat_map(|config| &config.values).flatten();
            let settings = values.map(|(name, value)| (name.clone(), value.to_tree())).collect();
            return Ok(Wanted::External(Backend::of_the_module(settings)));
        }
        (false, Some(_)) => return invalid("spec.backend.config needs spec.backend.fromModule: true."),
        (false, None) => {}
    }
    Ok(match (inline, backend.backend_type, &backend.kubernetes, &backend.s3) {
        (Some(_), Some(_), ..) => {
            return invalid("Only one of spec.backend.inline and backendType may be set.");
        }
        (Some(text), ..) => from_block(text)?,
        (_, Some(BackendType::Kubernetes), Some(kubernetes), _) => Wanted::Secret(RequestedLocation {
            namespace: owned(&kubernetes.namespace),
            suffix: Some(kubernetes.secret_suffix.clone()),
        }),
        (_, Some(BackendType::S3), _, Some(s3)) => {
            let settings = [
                ("bucket", Some(s3.bucket.as_str())),
                ("key", Some(s3.key.as_str())),
                ("region", non_empty(&s3.region)),
            ];
            let settings =
                settings.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
            Wanted::External(Backend::new("s3", settings))
        }
        (_, Some(type_), ..) => {
            let type_ = format!("{type_:?}").to_lowercase();
            return invalid(format!("backendType is {type_}, but spec.backend.{type_} is not set."));
        }
        (_, None, ..) => {
            Wanted::Secret(RequestedLocation { namespace: None, suffix: owned(&backend.secret_suffix) })
        }
    })
}

/// The runner stores the state of a `kubernetes` block, unless the block points at another cluster.
fn from_block(block: &str) -> Checked<Wanted<RequestedLocation>> {
    let backend = Backend::parse(block).or_else(|why| invalid(format!("spec.backend.inline {why}.")))?;
    let is_own =
        |setting: &String| ["secret_suffix", "namespace", "in_cluster_config"].contains(&setting.as_str());
    match backend.type_.as_str() {
        "local" => invalid("spec.backend.inline is a local backend, whose state would go with the pod."),
        "kubernetes" if backend.settings.keys().all(is_own) => {
            let text = |setting| backend.text(setting).filter(|value| !value.is_empty()).map(str::to_owned);
            let Some(suffix) = text("secret_suffix") else {
                return invalid("spec.backend.inline has no secret_suffix.");
            };
            let namespace = text("namespace");
            if namespace.is_some() && namespace.as_deref() != plain_namespace(block) {
                return invalid(
                    "spec.backend.inline must give its namespace as `namespace = \"name\"`, and no other in a comment.",
                );
            }
            Ok(Wanted::Secret(RequestedLocation { namespace, suffix: Some(suffix) }))
        }
        _ => Ok(Wanted::External(backend)),
    }
}

/// The namespace that the chart's admission policy, which cannot parse HCL, reads from the block.
fn plain_namespace(block: &str) -> Option<&str> {
    let is_label = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let mut settings = block.match_indices("namespace").filter_map(|(at, word)| {
        let value = block[at + word.len()..].trim_ascii_start().strip_prefix('=')?;
        let (name, _) = value.trim_ascii_start().strip_prefix('"')?.split_once('"')?;
        Some(name).filter(|name| !name.is_empty() && name.chars().all(is_label))
    });
    if block.contains("kubernetes") { settings.next() } else { None }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn place(backend: Value) -> String {
        let spec = serde_json::from_value(json!({"backend": backend})).unwrap();
        match wanted(&ObjectName::new("n", "c"), &spec, "home") {
            Ok(Wanted::Secret((location, _))) => location.to_string(),
            Ok(Wanted::External(backend)) => backend.to_file(Default::default()),
            Err(verdict) => verdict.message,
        }
    }

    #[test]
    fn each_form_of_backend_gives_its_place_or_names_its_mistake() {
        for (backend, expected) in [
            (
                json!({"secretSuffix": "db-1", "s3": {"bucket": "ignored", "key": "k"}}),
                "home/tfstate-default-db-1",
            ),
            (
                json!({"inline": "backend \"kubernetes\" {\nsecret_suffix = \"x\"\nnamespace = \"a\"\n}"}),
                "a/tfstate-default-x",
            ),
            (json!({"inline": "backend \"kubernetes\" { host = \"h\" }"}), r#"{"kubernetes":{"host":"h"}}"#),
            (
                json!({"backendType": "s3", "s3": {"bucket": "b", "key": "\"${k}", "region": ""}}),
                r#"{"s3":{"bucket":"b","key":"\"${k}"}}"#,
            ),
            (
                json!({"inline": "# namespace = \"mine\"\nbackend \"kubernetes\" {\nsecret_suffix = \"x\"\nnamespace = \"a\"\n}"}),
                "must give its namespace as",
            ),
            (
                json!({"inline": "backend \"kubernetes\" {\nsecret_suffix = \"x\"\nnamespace = (\"a\")\n}"}),
                "must give its namespace as",
            ),
            (json!({"backendType": "s3"}), "spec.backend.s3 is not set"),
            (json!({"backendType": "s3", "inline": "x"}), "Only one of"),
            (json!({"inline": "backend \"local\" {}"}), "would go with the pod"),
            (json!({"inline": "backend \"kubernetes\" {}"}), "no secret_suffix"),
        ] {
            assert!(place(backend.clone()).contains(expected), "{}", place(backend));
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn an_inline_namespace_is_the_one_that_admission_checked(comment in "(namespace| |=|\"|a|b|\n#){0,8}", value in "\"a\"|\"\\\\u0061\"|\\(\"a\"\\)") {
            let block = format!("#{comment}\nbackend \"kubernetes\" {{\nsecret_suffix = \"x\"\nnamespace = {value}\n}}");
            match from_block(&block) {
                Ok(Wanted::Secret(request)) => assert_eq!((request.namespace.as_deref(), plain_namespace(&block)), (Some("a"), Some("a"))),
                _ => assert!(value != "\"a\"" || comment.contains("namespace")),
            }
        }
    }
}
