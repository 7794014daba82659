//! The kinds that a Configuration's reconcile reads or waits for.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Event, Namespace, Pod, Secret};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

use crate::api::names::ID_LABEL;
use crate::api::{Approval, Configuration, FluxKind, Preview, Provider, ResourceKind};
use crate::controller::kernel::watch::Watch;
use crate::controller::settings::Settings;
use crate::store::flux;
use crate::store::meta::Addressed;

pub fn all(settings: &Settings) -> Vec<Watch> {
    let own_crd = format!("metadata.name={}", Configuration::crd_name());
    let mut watches = vec![
        Watch::metadata::<Configuration>(ResourceKind::Configuration),
        Watch::metadata::<Provider>(ResourceKind::Provider),
        Watch::decoded_as::<Addressed<Approval>>(ResourceKind::Approval),
        Watch::decoded_as::<Addressed<Preview>>(ResourceKind::Preview),
        Watch::metadata::<Secret>(ResourceKind::Secret),
        Watch::metadata::<ConfigMap>(ResourceKind::ConfigMap),
        Watch::metadata::<Namespace>(ResourceKind::Namespace),
        Watch::metadata::<Lease>(ResourceKind::Lease).labels("tfstate=true"),
        Watch::metadata::<CustomResourceDefinition>(ResourceKind::Crd).fields(&own_crd),
        Watch::metadata::<Job>(ResourceKind::Job).labels(ID_LABEL),
        Watch::metadata::<Pod>(ResourceKind::Pod)
            .labels(ID_LABEL)
            .fields("status.phase!=Succeeded,status.phase!=Failed"),
        // A pod that is refused leaves no other trace.
        Watch::metadata::<Event>(ResourceKind::Event).fields("reason=FailedCreate,involvedObject.kind=Job"),
    ];
    if !settings.flux_hosts.is_empty() {
        watches.extend(FluxKind::ALL.map(|kind| Watch::dynamic(kind.into(), flux::resource(kind))));
    }
    watches
}
