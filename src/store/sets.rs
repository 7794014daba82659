//! Reading a ConfigurationSet, and keeping its ledger.

use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, ObjectMeta};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::document::Document;
use super::{Result, meta, objects};
use crate::api::ConfigurationSet;
use crate::api::json::count_values;
use crate::api::names::{ObjectName, SET};
use crate::model::data::MAX_ENTRIES;
use crate::model::invalid::{Checked, Invalid};
use crate::model::set::ledger::SetLedger;

impl Document for SetLedger {
    const KEY: &'static str = "ledger";
    const TYPE: &'static str = "terraform.core.oam.dev/set-ledger";
    const VERSION: u32 = 1;
}

#[derive(Clone, Debug, Deserialize, Serialize, Resource)]
#[resource(inherit = ConfigurationSet)]
struct Undecoded {
    #[serde(deserialize_with = "meta::slim")]
    metadata: ObjectMeta,
    spec: Box<RawValue>,
    status: Option<Box<RawValue>>,
}

/// A set, and whether its spec could be read. If not, the spec is empty.
pub type Decoded = (ConfigurationSet, Checked);

impl Undecoded {
    fn decode(self) -> Decoded {
        fn read<T: DeserializeOwned>(json: &RawValue) -> Option<T> {
            (count_values(json.get(), usize::MAX) <= MAX_ENTRIES)
                .then(|| serde_json::from_str(json.get()).ok())?
        }
        let spec = read(&self.spec);
        let unreadable =
            || Invalid::new(format!("The spec has over {MAX_ENTRIES} values, or is nested too deeply."));
        let is_readable = spec.as_ref().map(drop).ok_or_else(unreadable);
        let status = self.status.as_deref().and_then(read);
        (ConfigurationSet { metadata: self.metadata, spec: spec.unwrap_or_default(), status }, is_readable)
    }
}

pub async fn get(client: &Client, name: &ObjectName) -> Result<Option<Decoded>> {
    Ok(objects::get(client, name).await?.map(Undecoded::decode))
}

/// `None` is all namespaces.
pub async fn list(client: &Client, namespace: Option<&str>, params: ListParams) -> Result<Vec<Decoded>> {
    let api = namespace.map_or_else(|| Api::all(client.clone()), |namespace| objects::api(client, namespace));
    Ok(objects::list(&api, params).await?.into_iter().map(Undecoded::decode).collect())
}

/// A ledger and the Secret that it was read from.
#[derive(Default)]
pub struct Stored {
    secret: Option<Secret>,
    /// `None` if there is none, or it is damaged.
    pub ledger: Option<SetLedger>,
}

pub async fn read_ledger(client: &Client, set: &ObjectName, home: &str) -> Result<Stored> {
    let secret: Option<Secret> = objects::get(client, &set.set_ledger(home)).await?;
    Ok(Stored { ledger: secret.as_ref().and_then(|secret| SetLedger::from_secret(secret).ok()), secret })
}

pub async fn save_ledger(
    client: &Client,
    set: &ObjectName,
    home: &str,
    seen: &mut Stored,
    ledger: &SetLedger,
) -> Result<()> {
    if seen.ledger.as_ref() == Some(ledger) {
        return Ok(());
    }
    let ObjectName { namespace, name } = set.set_ledger(home);
    let annotations = Some([(SET.into(), set.to_string())].into());
    let metadata =
        ObjectMeta { namespace: Some(namespace), name: Some(name), annotations, ..ObjectMeta::default() };
    let secret = objects::put(client, seen.secret.as_ref(), &ledger.to_secret(metadata)?).await?;
    *seen = Stored { secret: Some(secret), ledger: Some(ledger.clone()) };
    Ok(())
}

pub async fn remove_ledger(client: &Client, set: &ObjectName, home: &str) -> Result<()> {
    objects::remove::<Secret>(client, &set.set_ledger(home)).await
}
