//! Reading the controller's ledgers.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::ListParams;

use super::session::Session;
use super::terminal;
use crate::api::names::ObjectName;
use crate::model::ledger::Ledger;
use crate::store::{self, objects};
use crate::view::error::Result;

pub async fn of(session: &Session, home: &str, owner: &ObjectName) -> Result<Option<Ledger>> {
    let secret = objects::get(&session.client, &owner.ledger(home)).await?;
    Ok(secret.as_ref().map(store::ledger::from_secret).transpose()?)
}

/// Every ledger, with the name of its Configuration.
pub async fn all(session: &Session, home: &str) -> Result<Vec<(ObjectName, Ledger)>> {
    let api = objects::api::<Secret>(&session.client, home);
    let mut ledgers = Vec::new();
    for secret in
        objects::list(&api, ListParams::default().fields(&format!("type={}", store::ledger::TYPE))).await?
    {
        if let Some(owner) = ObjectName::owner_of(&secret.metadata)
            .filter(|owner| owner.ledger(home).name == secret.name_any())
        {
            match store::ledger::from_secret(&secret) {
                Ok(ledger) => ledgers.push((owner, ledger)),
                Err(error) => terminal::note(&format!("warning: {error}")),
            }
        }
    }
    Ok(ledgers)
}
