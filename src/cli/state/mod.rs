//! `state`: looking at a state. [`change`] replaces and unlocks one.

mod change;
mod copies;
mod members;
mod subject;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::ListParams;
use serde_json::json;

use self::subject::Subject;
use super::args::StoredState;
use super::session::Session;
use super::{ledgers, terminal};
use crate::api::names::{ID_LABEL, ObjectName};
use crate::store::meta::Meta;
use crate::store::objects;
use crate::view::error::Result;
use crate::view::installation;

pub async fn execute(session: &Session, command: StoredState) -> Result {
    let home = &installation::home(session).await?;
    let open = |name| Subject::open(session, home, name);
    match command {
        StoredState::List { name } => open(name).await?.list().await,
        StoredState::Pull { name, copy: None } => terminal::raw(&open(name).await?.pull().await?),
        StoredState::Pull { name, copy: Some(number) } => {
            terminal::raw(&copies::read(session, home, &session.name(&name), number).await?)
        }
        StoredState::Push { set: Some(manifest), checkout, force, .. } => {
            members::push(session, home, &manifest, &checkout.unwrap_or(".".into()), force).await
        }
        StoredState::Push { name, file, force, .. } => {
            let subject = Subject::open_or_place(session, home, name.unwrap_or_default()).await?;
            subject.push(&terminal::read_json(&file.unwrap_or_default())?, force).await
        }
        StoredState::History { name } => copies::list(session, home, &session.name(&name)).await,
        StoredState::Restore { name, copy } => open(name).await?.restore(copy).await,
        StoredState::Unlock { name, force } => open(name).await?.unlock(force).await,
        StoredState::Kept => kept(session, home).await,
    }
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
