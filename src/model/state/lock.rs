//! Who holds a state's lock, which is the Lease that Terraform's `kubernetes` backend takes.

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::api::names::ObjectName;

pub const INFO: &str = "app.terraform.io/lock-info";

/// Why the holder cannot store its state. The reason is written on the Lease because the cause may well be
/// that Secrets, and so the record, cannot be written.
pub const NOT_SAVED: &str = "terraform.core.oam.dev/state-not-saved";

#[derive(Clone, Debug, PartialEq)]
pub struct Lock {
    pub id: String,
    pub info: Info,
    pub not_saved: Option<String>,
}

/// Terraform's description of a lock's holder, shown to whoever fails to acquire the lock.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Info {
    #[serde(rename = "ID")]
    pub id: String,
    pub operation: String,
    pub who: String,
    pub created: String,
    /// Present if the holder is a runner. Terraform ignores this field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner: Option<Runner>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Runner {
    pub configuration: ObjectName,
    pub pod: String,
    pub node: String,
}

impl Lock {
    /// As for Terraform, an empty holder is still a holder.
    pub fn of(lease: &Lease) -> Option<Self> {
        let id = lease.spec.as_ref()?.holder_identity.clone()?;
        let info = lease.annotations().get(INFO).and_then(|json| serde_json::from_str::<Info>(json).ok());
        let info = info.filter(|info| info.id == id).unwrap_or_default();
        let not_saved =
            if info.runner.is_some() { lease.annotations().get(NOT_SAVED).cloned() } else { None };
        Some(Self { id, info, not_saved })
    }

    pub fn holder(&self) -> String {
        let Info { who, operation, created, .. } = &self.info;
        let known = if who.is_empty() {
            "an unknown holder".into()
        } else {
            format!("{who} ({operation}, since {created})")
        };
        crate::text::line(&format!("{known}, lock ID {}", self.id), 300)
    }
}
