//! Which locations have to be read to find a Configuration's state.

use crate::api::Configuration;
use crate::api::names::ObjectName;
use crate::controller::settings::Settings;
use crate::model::ledger::{KnownState, Ledger, StateStore};
use crate::model::spec::placement::{self, Place};
use crate::model::state::Location;

pub struct Placement<'a> {
    pub owner: &'a ObjectName,
    pub configuration: Option<&'a Configuration>,
    pub ledger: Option<&'a Ledger>,
    pub settings: &'a Settings,
}

impl Placement<'_> {
    /// Where the state is, or will be created. `None` if the state is not in Secrets. `inherited` is where
    /// kubevela/terraform-controller has left the state.
    pub fn current(&self, inherited: Option<Location>) -> Option<Place> {
        match (self.ledger.map(|ledger| &ledger.state.store), inherited) {
            (Some(StateStore::External(_)), _) => None,
            (Some(StateStore::Secrets(known)), _) => Some((known.location.clone(), known.request.clone())),
            (_, Some(location)) => {
                Some((location, self.wanted().map(|(_, request)| request).unwrap_or_default()))
            }
            (_, None) => self.wanted(),
        }
    }

    /// Where an edit of the spec asks for the state to go.
    pub fn destination(&self) -> Option<Place> {
        if self.is_deleted() {
            return None;
        }
        let known = self.known()?;
        self.wanted().filter(|(_, request)| *request != known.request)
    }

    /// Where the state of a deleted Configuration goes if the state's Secret, or the Secret's namespace, is
    /// being deleted too.
    pub fn fallback(&self) -> Option<Place> {
        if !self.is_deleted() {
            return None;
        }
        let known = self.known()?;
        let usual = Location { namespace: self.settings.own_namespace.clone(), suffix: self.owner.id() };
        let fallback = if usual == known.location {
            Location { suffix: self.owner.id() + "-saved", ..usual }
        } else {
            usual
        };
        Some((fallback, known.request.clone()))
    }

    fn known(&self) -> Option<&KnownState> {
        self.ledger?.state.in_secrets()
    }

    fn wanted(&self) -> Option<Place> {
        placement::wanted(self.owner, &self.configuration?.spec, self.settings.backend_namespace())
            .ok()?
            .secret()
    }

    fn is_deleted(&self) -> bool {
        self.configuration.is_none_or(Configuration::is_deleted)
    }
}
