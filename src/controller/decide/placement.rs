//! Where a state belongs.

use super::Step;
use super::validation::invalid;
use crate::api::names::{ObjectName, is_dns_label, is_dns_subdomain};
use crate::api::{BackendType, Configuration, ConfigurationSpec, given};
use crate::controller::legacy::Rendered;
use crate::controller::settings::Settings;
use crate::module::backend::Backend;
use crate::storage::ledger::{Ledger, Request};
use crate::storage::state::Location;

/// A place in Secrets, and how much of that the spec itself says.
pub type Place = (Location, Request);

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

/// Where the state is, and where an edit of the spec asks for it to go.
pub fn sites(
    owner: &ObjectName,
    configuration: Option<&Configuration>,
    ledger: Option<&Ledger>,
    settings: &Settings,
) -> (Option<Place>, Option<Place>) {
    if ledger.is_some_and(|ledger| ledger.external.is_some()) {
        return (None, None);
    }
    let wanted = configuration.and_then(|it| wanted(owner, &it.spec, settings).ok()?.secret());
    let Some(known) = ledger.and_then(|ledger| ledger.state.as_ref()) else { return (wanted, None) };
    let is_live = configuration.is_some_and(|it| !it.is_deleted());
    (
        Some((known.location.clone(), known.request.clone())),
        wanted.filter(|(_, request)| is_live && *request != known.request),
    )
}

/// Where the spec would have it.
pub fn wanted(owner: &ObjectName, spec: &ConfigurationSpec, settings: &Settings) -> Step<Wanted> {
    let request = match request(spec)? {
        Wanted::Secret(request) => request,
        Wanted::External(backend) => return Ok(Wanted::External(backend)),
    };
    let location = Location {
        namespace: request.namespace.clone().unwrap_or_else(|| settings.backend_namespace().to_owned()),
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

fn request(spec: &ConfigurationSpec) -> Step<Wanted<Request>> {
    let Some(backend) = &spec.backend else { return Ok(Wanted::Secret(Request::default())) };
    let owned = |field| given(field).map(str::to_owned);
    let inline = given(&backend.inline).filter(|text| !text.trim().is_empty());
    Ok(match (inline, backend.backend_type, &backend.kubernetes, &backend.s3) {
        (Some(_), Some(_), ..) => {
            return invalid("Only one of spec.backend.inline and backendType may be set.");
        }
        (Some(text), ..) => {
            from_block(Backend::parse(text).or_else(|why| invalid(format!("spec.backend.inline {why}.")))?)?
        }
        (_, Some(BackendType::Kubernetes), Some(it), _) => Wanted::Secret(Request {
            namespace: owned(&it.namespace),
            suffix: Some(it.secret_suffix.clone()),
        }),
        (_, Some(BackendType::S3), _, Some(it)) => {
            let settings = [
                ("bucket", Some(it.bucket.as_str())),
                ("key", Some(it.key.as_str())),
                ("region", given(&it.region)),
            ];
            let settings =
                settings.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
            Wanted::External(Backend { type_: "s3".into(), settings })
        }
        (_, Some(type_), ..) => {
            let type_ = format!("{type_:?}").to_lowercase();
            return invalid(format!("backendType is {type_}, but spec.backend.{type_} is not set."));
        }
        (_, None, ..) => Wanted::Secret(Request { namespace: None, suffix: owned(&backend.secret_suffix) }),
    })
}

/// A `kubernetes` block is the runner's to store, unless it points at another cluster.
fn from_block(backend: Backend) -> Step<Wanted<Request>> {
    let is_own =
        |setting: &String| ["secret_suffix", "namespace", "in_cluster_config"].contains(&setting.as_str());
    match backend.type_.as_str() {
        "local" => invalid("spec.backend.inline is a local backend, whose state would go with the pod."),
        "kubernetes" if backend.settings.keys().all(is_own) => {
            let text = |setting| backend.text(setting).filter(|it| !it.is_empty()).map(str::to_owned);
            let Some(suffix) = text("secret_suffix") else {
                return invalid("spec.backend.inline has no secret_suffix.");
            };
            Ok(Wanted::Secret(Request { namespace: text("namespace"), suffix: Some(suffix) }))
        }
        _ => Ok(Wanted::External(backend)),
    }
}

/// Where kubevela/terraform-controller may have left a state, the likeliest place first.
pub fn inherited(
    owner: &ObjectName,
    configuration: &Configuration,
    rendered: &[Rendered],
    settings: &Settings,
) -> Vec<Location> {
    let mut places: Vec<_> = rendered.iter().filter_map(Rendered::location).collect();
    let is_external = rendered.first().is_some_and(|it| it.location().is_none());
    let wanted = wanted(owner, &configuration.spec, settings).ok().and_then(Wanted::secret);
    if let Some((location, request)) = wanted.filter(|_| !is_external) {
        let namespace = places.first().unwrap_or(&location).namespace.clone();
        let by_name = request.suffix.unwrap_or_else(|| owner.name.clone());
        let suffixes = configuration.metadata.uid.clone().into_iter().chain([by_name]);
        places.push(location);
        places.extend(suffixes.map(|suffix| Location { namespace: namespace.clone(), suffix }));
    }
    places.retain(|_| !is_external);
    places
}

/// Where a state goes when its Secret, or the namespace around it, is being deleted.
pub fn refuge(owner: &ObjectName, from: &Location, settings: &Settings) -> Location {
    let usual = Location { namespace: settings.home.clone(), suffix: owner.id() };
    if usual == *from { Location { suffix: owner.id() + "-saved", ..usual } } else { usual }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn place(backend: Value) -> String {
        let spec = serde_json::from_value(json!({"backend": backend})).unwrap();
        match wanted(&ObjectName::new("n", "c"), &spec, &Settings::for_tests()) {
            Ok(Wanted::Secret((location, _))) => location.to_string(),
            Ok(Wanted::External(backend)) => backend.to_file(),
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
            (json!({"backendType": "s3"}), "spec.backend.s3 is not set"),
            (json!({"backendType": "s3", "inline": "x"}), "Only one of"),
            (json!({"inline": "backend \"local\" {}"}), "would go with the pod"),
            (json!({"inline": "backend \"kubernetes\" {}"}), "no secret_suffix"),
        ] {
            assert!(place(backend.clone()).contains(expected), "{}", place(backend));
        }
    }
}
