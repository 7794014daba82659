//! The copies of a state that the controller keeps. An external state is copied before each edit.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde_json::json;

use crate::api::names::ObjectName;
use crate::cli::session::Session;
use crate::cli::{ledgers, terminal};
use crate::model::data;
use crate::model::gzip::gunzip;
use crate::model::ledger::StateStore;
use crate::model::state::tfstate::{MAX_UNPACKED, Summary};
use crate::store::state::{self, KEY};
use crate::view::error::{Result, fail};

/// Returns the Secrets that hold a copy, and the unpacked copy.
async fn fetch(
    session: &Session,
    home: &str,
    owner: &ObjectName,
    number: u32,
) -> Result<(Vec<Secret>, Vec<u8>)> {
    let pieces = state::read_pieces(&session.client, &owner.snapshot(home, number)).await?;
    let packed = pieces.iter().filter_map(|piece| data::bytes(piece, KEY)).collect::<Vec<_>>().concat();
    Ok((pieces, gunzip(&packed, MAX_UNPACKED)))
}

pub async fn read(session: &Session, home: &str, owner: &ObjectName, number: u32) -> Result<Vec<u8>> {
    let (_, json) = fetch(session, home, owner, number).await?;
    if json.is_empty() { fail(format!("there is no copy {number}; see `state history`")) } else { Ok(json) }
}

pub async fn list(session: &Session, home: &str, owner: &ObjectName) -> Result {
    let ledger = ledgers::of(session, home, owner).await?;
    let Some(ledger) = ledger.filter(|ledger| ledger.state.store != StateStore::Unknown) else {
        return fail(format!("the controller knows of no state for {owner}"));
    };
    let mut items = Vec::new();
    let mut rows = Vec::new();
    for number in ledger.history.numbers() {
        let (pieces, json) = fetch(session, home, owner, number).await?;
        let time = pieces.first().and_then(ResourceExt::creation_timestamp);
        let Some((Summary { version, resources, .. }, time)) = Summary::read(&json[..]).zip(time) else {
            continue;
        };
        items.push(json!({"copy": number, "serial": version.serial, "lineage": version.lineage, "resources": resources, "savedAt": time}));
        let remark = match number {
            _ if ledger.state.in_secrets().is_some_and(|known| known.version == version) => "the latest",
            0 => "as it was adopted",
            _ => "",
        };
        let resources = resources.map_or("?".into(), |count| count.to_string());
        let cells =
            [number.to_string(), version.serial.to_string(), resources, terminal::age(time.0), remark.into()];
        rows.push(cells.map(Into::into).into());
    }
    session.print(&json!({"items": items}), || terminal::table(&["COPY", "SERIAL", "RESOURCES", "AGE"], rows))
}
