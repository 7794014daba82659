//! Where a state belongs.

use super::Step;
use super::validation::{invalid, unsupported};
use crate::api::names::{ObjectName, is_dns_label, is_dns_subdomain};
use crate::api::{BackendType, Configuration, ConfigurationSpec, given};
use crate::controller::settings::Settings;
use crate::storage::ledger::{Ledger, Request};
use crate::storage::state::Location;

pub type Place = (Location, Request);

/// Where the state is, and where an edit of the spec asks for it to go.
pub fn sites(
    owner: &ObjectName,
    configuration: Option<&Configuration>,
    ledger: Option<&Ledger>,
    settings: &Settings,
) -> (Option<Place>, Option<Place>) {
    let wanted = configuration.and_then(|it| wanted(owner, &it.spec, settings).ok());
    let Some(known) = ledger.and_then(|ledger| ledger.state.as_ref()) else { return (wanted, None) };
    let is_live = configuration.is_some_and(|it| !it.is_deleted());
    (
        Some((known.location.clone(), known.request.clone())),
        wanted.filter(|(_, request)| is_live && *request != known.request),
    )
}

/// Where the spec would have it, and how much of that the spec itself says.
pub fn wanted(owner: &ObjectName, spec: &ConfigurationSpec, settings: &Settings) -> Step<Place> {
    let request = request(spec)?;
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
    Ok((location, request))
}

fn request(spec: &ConfigurationSpec) -> Step<Request> {
    let Some(backend) = &spec.backend else { return Ok(Request::default()) };
    let owned = |field| given(field).map(str::to_owned);
    match (given(&backend.inline), backend.backend_type, &backend.kubernetes) {
        (Some(_), ..) => unsupported("backend.inline"),
        (_, Some(BackendType::S3), _) => unsupported("backend.s3"),
        (_, Some(BackendType::Kubernetes), None) => {
            invalid("backendType is kubernetes, but spec.backend.kubernetes is not set.")
        }
        (_, Some(BackendType::Kubernetes), Some(it)) => {
            Ok(Request { namespace: owned(&it.namespace), suffix: Some(it.secret_suffix.clone()) })
        }
        (_, None, _) => Ok(Request { namespace: None, suffix: owned(&backend.secret_suffix) }),
    }
}

/// Where a state goes when its Secret, or the namespace around it, is being deleted.
pub fn refuge(owner: &ObjectName, from: &Location, settings: &Settings) -> Location {
    let usual = Location { namespace: settings.home.clone(), suffix: owner.id() };
    if usual == *from { Location { suffix: owner.id() + "-saved", ..usual } } else { usual }
}
