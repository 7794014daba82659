//! Where a state belongs.

use super::Step;
use crate::api::names::ObjectName;
use crate::api::{Configuration, ConfigurationSpec};
use crate::controller::runtime::settings::Settings;
use crate::model::ledger::Ledger;
use crate::model::spec::placement::{self, Place, Wanted};
use crate::model::state::Location;

pub fn wanted(owner: &ObjectName, spec: &ConfigurationSpec, settings: &Settings) -> Step<Wanted> {
    Ok(placement::wanted(owner, spec, settings.backend_namespace())?)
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

/// Where a state goes when its Secret, or the namespace around it, is being deleted.
pub fn refuge(owner: &ObjectName, from: &Location, settings: &Settings) -> Location {
    let usual = Location { namespace: settings.own_namespace.clone(), suffix: owner.id() };
    if usual == *from { Location { suffix: owner.id() + "-saved", ..usual } } else { usual }
}
