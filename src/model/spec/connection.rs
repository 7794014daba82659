//! What a spec asks of the connection Secret.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::names::ObjectName;
use crate::api::{Configuration, ConnectionKey, ConnectionSecretReference, non_empty};
use crate::model::data::{Data, MAX_SECRET};
use crate::model::invalid::{Checked, Invalid, invalid};
use crate::model::ledger::Ledger;
use crate::model::module::outputs::{Outputs, secret_key};
use crate::text;

const FIELD: &str = "writeConnectionSecretToRef";
const OUR_PREFIX: &str = "terraform.core.oam.dev/";
/// Kubernetes would put a token into a Secret of the first type, and treat one of the second type as a token.
const TOKEN_TYPES: [&str; 2] = ["kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token"];

/// A connection Secret without its name and the labels that identify its owner.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Content {
    /// `None` keeps the type of an existing Secret.
    pub type_: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub data: Data,
}

impl Content {
    /// `nulls` are the outputs that are null, and so get no key.
    pub fn of(reference: &ConnectionSecretReference, outputs: &Outputs, nulls: &[String]) -> Checked<Self> {
        check(reference)?;
        let value = |name: &String| Some(outputs.get(name)?.text.clone().into_bytes());
        let data: Data = match &reference.keys {
            None => outputs.keys().filter_map(|name| Some((secret_key(name), value(name)?))).collect(),
            Some(keys) => {
                if let Some(unknown) = keys
                    .iter()
                    .find(|entry| !outputs.contains_key(&entry.output) && !nulls.contains(&entry.output))
                {
                    let names = text::line(&text::list(&outputs.keys().collect::<Vec<_>>(), 10), 500);
                    return invalid(format!(
                        "spec.{FIELD}.keys names the output {:?}, which the module does not have. Its outputs are: {names}.",
                        unknown.output
                    ));
                }
                keys.iter().filter_map(|entry| Some((key(entry), value(&entry.output)?))).collect()
            }
        };
        let size: usize = data.values().map(Vec::len).sum();
        if size > MAX_SECRET {
            return invalid(format!(
                "The outputs have {size} bytes, and a Secret holds {MAX_SECRET}. Make them smaller."
            ));
        }
        Ok(Self {
            type_: non_empty(&reference.type_).map(Into::into),
            labels: reference.labels.clone().unwrap_or_default(),
            annotations: reference.annotations.clone().unwrap_or_default(),
            data,
        })
    }

    /// Whether the existing content has all that is `wanted`. Others may have added labels and annotations.
    pub fn has(&self, wanted: &Self) -> bool {
        let contains = |found: &BTreeMap<_, _>, wanted: &BTreeMap<String, String>| {
            wanted.iter().all(|(name, value)| found.get(name) == Some(value))
        };
        self.data == wanted.data
            && (wanted.type_.is_none() || wanted.type_ == self.type_)
            && contains(&self.labels, &wanted.labels)
            && contains(&self.annotations, &wanted.annotations)
    }
}

/// A reference with no namespace means `own`, the Configuration's namespace. But a Secret that is in
/// `default`, where kubevela/terraform-controller puts it, stays there, since workloads use the Secret.
pub fn secret_of(configuration: &Configuration, own: &str, ledger: Option<&Ledger>) -> Option<ObjectName> {
    let in_default = configuration.spec.connection_secret("default")?;
    let is_there = match ledger {
        Some(ledger) => {
            ledger.outputs.published.as_ref().is_some_and(|published| published.secret == in_default)
        }
        None => configuration.has_finalizer(),
    };
    if is_there { Some(in_default) } else { configuration.spec.connection_secret(own) }
}

/// Checks what can be checked without the outputs. The API server validates the rest.
pub fn check(reference: &ConnectionSecretReference) -> Checked {
    let refuse = |why: String| Err(Invalid::new(format!("spec.{FIELD}.{why}.")).at(&[FIELD]));
    let mut keys = BTreeSet::new();
    if let Some(key) = reference.keys.iter().flatten().map(key).find(|key| !keys.insert(key.clone())) {
        return refuse(format!("keys has the key {key:?} twice"));
    }
    // Terraform finds a state by the labels that begin with `tfstate`.
    let is_reserved = |name: &&String| name.starts_with(OUR_PREFIX) || name.starts_with("tfstate");
    for (field, entries) in [("labels", &reference.labels), ("annotations", &reference.annotations)] {
        if let Some(name) = entries.iter().flat_map(BTreeMap::keys).find(is_reserved) {
            return refuse(format!("{field} has {name:?}, which is the controller's or Terraform's to set"));
        }
    }
    match non_empty(&reference.type_)
        .filter(|type_| type_.starts_with(OUR_PREFIX) || TOKEN_TYPES.contains(type_))
    {
        Some(type_) => refuse(format!("type cannot be {type_}")),
        None => Ok(()),
    }
}

/// The key of `output` in the Secret, unless `keys` omits the output.
pub fn key_of(reference: &ConnectionSecretReference, output: &str) -> Option<String> {
    match &reference.keys {
        Some(keys) => keys.iter().find(|entry| entry.output == output).map(key),
        None => Some(secret_key(output)),
    }
}

fn key(entry: &ConnectionKey) -> String {
    non_empty(&entry.key).map_or_else(|| secret_key(&entry.output), str::to_owned)
}
