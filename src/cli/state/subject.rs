//! Finding and reading the state that a command is about.

use serde_json::json;

use crate::api::names::ObjectName;
use crate::cli::session::Session;
use crate::cli::{ledgers, terminal};
use crate::model::gzip::gunzip;
use crate::model::ledger::{KnownState, Ledger, StateStore};
use crate::model::spec::ignored;
use crate::model::spec::placement::{self, Wanted};
use crate::model::state::tfstate::{self, MAX_UNPACKED, Summary};
use crate::store::{configurations, state};
use crate::view::error::{Result, fail};
use crate::view::installation::Installation;

/// The state of a Configuration, which need not exist any more.
pub struct Subject<'a> {
    pub session: &'a Session,
    pub home: &'a str,
    pub owner: ObjectName,
    pub ledger: Ledger,
    pub known: KnownState,
}

impl<'a> Subject<'a> {
    pub async fn open(session: &'a Session, home: &'a str, name: String) -> Result<Self> {
        let owner = session.name(&name);
        let ledger = ledgers::of(session, home, &owner).await?.unwrap_or_default();
        match (ledger.state.in_secrets().cloned(), ledger.state.external()) {
            (Some(known), _) => Ok(Self { session, home, owner, ledger, known }),
            (None, Some(external)) => refuse_external(&external.backend.type_),
            (None, None) => fail(format!("the controller knows of no state for {owner}")),
        }
    }

    /// Like `open`, but if the controller knows of no state yet, uses the location where it will look for one.
    pub async fn open_or_place(session: &'a Session, home: &'a str, name: String) -> Result<Self> {
        let owner = session.name(&name);
        let ledger = ledgers::of(session, home, &owner).await?.unwrap_or_default();
        if ledger.state.store != StateStore::Unknown {
            return Self::open(session, home, name).await;
        }
        let spec = configurations::get(&session.client, &owner)
            .await?
            .map(|configuration| configuration.spec)
            .unwrap_or_default();
        if let Some(sentence) = ignored::unselected_backend(&spec) {
            return fail(sentence);
        }
        let usual =
            Installation::find(session).await?.and_then(|installation| installation.backend_namespace());
        let (location, request) = match placement::wanted(&owner, &spec, usual.as_deref().unwrap_or(home)) {
            Ok(Wanted::Secret(place)) => place,
            Ok(Wanted::External(backend)) => return refuse_external(&backend.type_),
            Err(invalid) => return fail(invalid.message),
        };
        let stored = state::read(&session.client, &location).await?.and_then(|stored| stored.content);
        let in_use = stored.as_ref().is_some_and(|content| !content.summary.is_blank());
        let version = stored.map(|content| content.summary.version).unwrap_or_default();
        let known = KnownState { location, request, version, in_use, unverified: true, behind: false };
        Ok(Self { session, home, owner, ledger, known })
    }

    pub async fn pull(&self) -> Result<Vec<u8>> {
        match state::read(&self.session.client, &self.known.location).await?.and_then(|stored| stored.content)
        {
            Some(content) => Ok(gunzip(&content.packed, MAX_UNPACKED)),
            None => {
                fail(format!("Secret {} holds no readable state; see `state history`", self.known.location))
            }
        }
    }

    pub async fn list(&self) -> Result {
        let json = self.pull().await?;
        if Summary::read(&json[..]).is_some_and(|summary| summary.resources.is_none()) {
            return fail("the state is encrypted");
        }
        let addresses: Vec<_> =
            tfstate::instances(&json[..], usize::MAX).map(|instance| instance.address()).collect();
        self.session.print(&json!({"items": addresses}), || addresses.iter().try_for_each(terminal::say))
    }
}

fn refuse_external<T>(backend: &str) -> Result<T> {
    fail(format!("the state is in the {backend} backend; use the engine's own commands on it"))
}
