//! The fields that describe the pod of a run.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Affinity, LocalObjectReference, ResourceRequirements, Toleration};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// Each field replaces the chart's default of the same name; labels and annotations are merged.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunnerSpec {
    /// An image of your own, with the engine on its `PATH`. The runner is copied into it.
    pub image: Option<String>,
    /// The ServiceAccount to run as, for workload identity. It wins over the Provider's.
    pub service_account_name: Option<String>,
    /// Compute resources of the container that runs the engine.
    #[serde(default, deserialize_with = "resources")]
    #[schemars(with = "Option<ResourceRequirements>")]
    pub resources: Option<ResourceRequirements>,
    /// The pod's node selector.
    pub node_selector: Option<BTreeMap<String, String>>,
    /// The pod's tolerations.
    pub tolerations: Option<Vec<Toleration>>,
    /// The pod's affinity rules.
    pub affinity: Option<Affinity>,
    /// The pod's priority class.
    pub priority_class_name: Option<String>,
    /// Secrets for pulling the image, in the namespace where the pod runs.
    pub image_pull_secrets: Option<Vec<LocalObjectReference>>,
    /// Extra labels for the pod.
    pub labels: Option<BTreeMap<String, String>>,
    /// Extra annotations for the pod.
    pub annotations: Option<BTreeMap<String, String>>,
}

/// `Quantity` decodes from text and whole numbers, but not from `0.5`.
fn resources<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<ResourceRequirements>, D::Error> {
    let mut resources = Value::deserialize(deserializer)?;
    let groups = resources.as_object_mut().into_iter().flat_map(|fields| fields.values_mut());
    let quantities = groups.filter_map(Value::as_object_mut).flat_map(|group| group.values_mut());
    quantities
        .filter(|quantity| quantity.is_f64())
        .for_each(|quantity| *quantity = quantity.to_string().into());
    serde_json::from_value(resources).map_err(serde::de::Error::custom)
}
