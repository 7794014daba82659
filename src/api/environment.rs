//! Entries of `JobEnv` whose value is in a Secret or a ConfigMap, written as in a pod's `env`.

use serde::Deserialize;

use super::json::Json;
use super::wiring::KeyReference;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EnvSource {
    SecretKeyRef(KeyReference),
    ConfigMapKeyRef(KeyReference),
}

impl EnvSource {
    /// The most entries with `valueFrom` that a spec may have. Each is read in every reconcile.
    pub const MAX: usize = 200;

    /// `None` for a literal value.
    pub fn of(value: &Json) -> Option<serde_json::Result<Self>> {
        // Most values are plain, and need not be decoded.
        if !value.text().contains("valueFrom") {
            return None;
        }
        Some(Self::deserialize(value.to_tree().get("valueFrom")?))
    }
}
