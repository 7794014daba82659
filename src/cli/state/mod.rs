//! `state`: looking at a state. [`change`] replaces and unlocks one.

mod change;
mod copies;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::ListParams;
use serde_json::json;

use super::args::StoredState;
use super::session::Session;
use super::{ledgers, terminal};
use crate::api::names::{ID_LABEL, ObjectName};
use crate::model::gzip::gunzip;
use crate::model::ledger::{KnownState, Ledger, StateStore};
use crate::model::spec::ignored;
use crate::model::spec::placement::{self, Wanted};
use crate::model::state::tfstate::{self, MAX_UNPACKED, Summary};
use crate::store::meta::Meta;
use crate::store::{configurations, objects, state};
use crate::view::error::{Result, fail};
use crate::view::installation::{self, Installation};

pub async fn execute(session: &Session, command: StoredState) -> Result {
    let home = &installation::home(session).await?;
    let open = |name| Subject::open(session, home, name);
    match command {
        StoredState::List { name } => open(name).await?.list().await,
        StoredState::Pull { name, copy: None } => terminal::raw(&open(name).await?.pull().await?),
        StoredState::Pull { name, copy: Some(number) } => {
            terminal::raw(&copies::read(session, home, &session.name(&name), number).await?)
        }
        StoredState::Push { name, file, force } => {
            Subject::open_or_place(session, home, name).await?.push(&terminal::read_json(&file)?, force).await
        }
        StoredState::History { name } => copies::list(session, home, &session.name(&name)).await,
        StoredState::Restore { name, copy } => open(name).await?.restore(copy).await,
        StoredState::Unlock { name, force } => open(name).await?.unlock(force).await,
        StoredState::Kept => kept(session, home).await,
    }
}

/// The state of a Configuration, which need not exist any more.
struct Subject<'a> {
    session: &'a Session,
    home: &'a str,
    owner: ObjectName,
    ledger: Ledger,
    known: KnownState,
}

impl<'a> Subject<'a> {
    async fn open(session: &'a Session, home: &'a str, name: String) -> Result<Self> {
        let owner = session.name(&name);
        let ledger = ledgers::of(session, home, &owner).await?.unwrap_or_default();
        match (ledger.state.in_secrets().cloned(), ledger.state.external()) {
            (Some(known), _) => Ok(Self { session, home, owner, ledger, known }),
            (None, Some(external)) => refuse_external(&external.backend.type_),
            (None, None) => fail(format!("the controller knows of no state for {owner}")),
        }
    }

    /// Like `open`, but if the controller knows of no state yet, uses the location where it will look for one.
    async fn open_or_place(session: &'a Session, home: &'a str, name: String) -> Result<Self> {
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

    async fn pull(&self) -> Result<Vec<u8>> {
        match state::read(&self.session.client, &self.known.location).await?.and_then(|stored| stored.content)
        {
            Some(content) => Ok(gunzip(&content.packed, MAX_UNPACKED)),
            None => {
                fail(format!("Secret {} holds no readable state; see `state history`", self.known.location))
            }
        }
    }

    async fn list(&self) -> Result {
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

/// Reads both sources: a ledger records an external state, and a Secret's annotation outlasts a lost ledger.
async fn kept(session: &Session, home: &str) -> Result {
    let mut places = BTreeMap::new();
    let secrets = Api::<Meta<Secret>>::all(session.client.clone());
    for piece in objects::list(&secrets, ListParams::default().labels(&format!("tfstate=true,{ID_LABEL}")))
        .await?
        .iter()
        .rev()
    {
        places.extend(
            ObjectName::owner_of(&piece.metadata)
                .map(|owner| (owner, format!("Secret {}", ObjectName::of(&piece.metadata)))),
        );
    }
    for (owner, ledger) in ledgers::all(session, home).await? {
        places.extend(
            ledger
                .state
                .external()
                .map(|external| (owner, format!("the {} backend", external.backend.type_))),
        );
    }
    for live in session.everything().await? {
        places.remove(&ObjectName::of(&live.metadata));
    }
    let item = |(owner, place): (&ObjectName, _)| json!({"namespace": owner.namespace, "name": owner.name, "state": place});
    session.print(&json!({"items": places.iter().map(item).collect::<Vec<_>>()}), || {
        let rows =
            places.iter().map(|(owner, place)| [&owner.namespace, &owner.name, place].map(Into::into).into());
        terminal::table(&["NAMESPACE", "NAME", "STATE"], rows.collect())
    })
}
