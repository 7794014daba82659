//! What the ledger remembers of kubevela/terraform-controller's objects.

use serde::{Deserialize, Serialize};

use crate::api::names::ObjectName;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct UpstreamNames {
    /// Each is a namespace, and what the Jobs, ConfigMap and Secret in it are named after. The
    /// first is the one that was in use last.
    #[serde(rename = "stems")]
    pub prefixes: Vec<ObjectName>,
    /// The ServiceAccount that its Jobs ran as, for as long as that exists.
    pub account: Option<UpstreamServiceAccount>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct UpstreamServiceAccount {
    pub name: ObjectName,
    /// Most clouds tie an identity to a ServiceAccount with an annotation.
    pub is_annotated: bool,
}
