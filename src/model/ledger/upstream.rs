//! What the ledger remembers of kubevela/terraform-controller's objects.

use serde::{Deserialize, Serialize};

use crate::api::names::ObjectName;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct UpstreamNames {
    /// Each entry is a namespace, and the prefix of the names of the Jobs, ConfigMap and Secret there. The
    /// first entry is the one that was in use last.
    #[serde(rename = "stems")]
    pub prefixes: Vec<ObjectName>,
    /// The ServiceAccount that the upstream controller's Jobs ran as, for as long as the account exists.
    pub account: Option<UpstreamServiceAccount>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct UpstreamServiceAccount {
    pub name: ObjectName,
    /// Most clouds tie an identity to a ServiceAccount with an annotation.
    pub is_annotated: bool,
}
