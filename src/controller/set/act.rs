//! Making a decision's writes to the members.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use kube::Client;

use super::decide::{Schedule, Write};
use crate::api::names::ObjectName;
use crate::store::{Error, Result, members};

const WRITES_AT_ONCE: usize = 8;

#[derive(Default)]
pub struct Failures {
    /// What the API server has said, by the member's name.
    pub refusals: BTreeMap<String, String>,
    /// A member has changed since it was read.
    pub has_lost_a_race: bool,
}

pub async fn write_all(client: &Client, namespace: &str, mut schedule: Schedule) -> Result<Failures> {
    let mut failures = Failures::default();
    while let Some(wave) = schedule.next_wave() {
        let requests = wave.iter().map(async |write| (write, write_one(client, namespace, write).await));
        let mut results = stream::iter(requests).buffer_unordered(WRITES_AT_ONCE);
        while let Some((write, result)) = results.next().await {
            match result {
                Ok(()) => continue,
                Err(Error::LostRace) => failures.has_lost_a_race = true,
                Err(Error::Refused { message, .. }) => {
                    _ = failures.refusals.insert(write.name().into(), message)
                }
                Err(error) => return Err(error),
            }
            schedule.record_failure(write);
        }
    }
    Ok(failures)
}

async fn write_one(client: &Client, namespace: &str, write: &Write) -> Result<()> {
    match write {
        Write::Create { name, object } => {
            members::create(client, &ObjectName::new(namespace, name), object.to_tree()).await
        }
        Write::Update { member, operations } => members::patch(client, namespace, member, operations).await,
        Write::Delete(member) => members::delete(client, namespace, member).await,
    }
}
