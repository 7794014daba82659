//! Making sure that the API server serves our kinds, with every field that we write.

use std::collections::BTreeSet;
use std::future::ready;
use std::time::Duration;

use futures::{StreamExt, stream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::api::Patch;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher;
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tracing::{info, warn};

use super::health::{NotReady, Readiness};
use super::watch::retry::retrying;
use crate::api::crd;
use crate::store::{Result, objects};
use crate::text;

const RETRY: Duration = Duration::from_secs(5);
const MAX_CHANGES_AT_ONCE: usize = 64;

/// Keeps `readiness` current for as long as the future is polled.
pub async fn maintain(client: &Client, watch_client: &Client, is_managed: bool, readiness: &Readiness) {
    let watch = |crd: &Crd| {
        let config = watcher::Config::default().fields(&format!("metadata.name={}", crd.name_any()));
        retrying(
            "CRDs".into(),
            watcher::watcher(Api::<PartialObjectMeta<Crd>>::all(watch_client.clone()), config),
        )
        .boxed()
    };
    // Each look reads every CRD, so one look serves all the changes that are known by then.
    let mut changes = stream::select_all(crd::all().iter().map(watch))
        .filter(|event| ready(!matches!(event, Ok(watcher::Event::Init | watcher::Event::InitApply(_)))))
        .ready_chunks(MAX_CHANGES_AT_ONCE);
    // A CRD that disappears later was deleted on purpose, and is not put back until a restart.
    let mut may_create = is_managed;
    loop {
        let api = Api::<Crd>::all(client.clone());
        // The schemas take several megabytes, and are seldom needed.
        let result = ensure_crds(&api, &crd::all(), is_managed, may_create).await;
        let found = match &result {
            Ok(found) => found.clone(),
            // An outage changes nothing about the CRDs.
            Err(error) => {
                readiness.borrow().as_ref().map(|_| format!("the CRDs cannot be read or written: {error}"))
            }
        };
        may_create &= found.is_some();
        if *readiness.borrow() != found {
            found.iter().for_each(|obstacle| info!("waiting: {obstacle}"));
            readiness.send_replace(found);
        }
        if let Err(error) = result {
            warn!("cannot check the CRDs: {error}");
            tokio::time::sleep(RETRY).await;
        } else {
            changes.next().await;
        }
    }
}

async fn ensure_crds(api: &Api<Crd>, ours: &[Crd], may_upgrade: bool, may_create: bool) -> Result<NotReady> {
    // The CRD with finalizers cannot be deleted until the controller has removed the finalizers, and the
    // other CRDs may be gone by then.
    let with_finalizers = api.get_metadata_opt(crd::with_finalizers()).await?;
    if with_finalizers.is_some_and(|crd| crd.metadata.deletion_timestamp.is_some()) {
        return Ok(None);
    }
    let mut obstacles = Vec::new();
    for crd in ours {
        obstacles.extend(ensure_crd(api, crd, may_upgrade, may_create).await?);
    }
    Ok((!obstacles.is_empty()).then(|| obstacles.join("; ")))
}

async fn ensure_crd(api: &Api<Crd>, ours: &Crd, may_upgrade: bool, may_create: bool) -> Result<NotReady> {
    let name = ours.name_any();
    let served = match api.get_opt(&name).await? {
        None if may_create => {
            info!("installing CRD {name}");
            api.patch(&name, &objects::patch_params(), &Patch::Apply(ours)).await?
        }
        None => {
            return Ok(Some(format!(
                "CRD {name} is not installed; apply the output of `terraform-controller crds`"
            )));
        }
        Some(served) if may_upgrade && is_older(&served, ours) => {
            info!("upgrading CRD {name}");
            let spec = json!({"versions": ours.spec.versions, "names": ours.spec.names});
            let patch = json!({"metadata": {"annotations": ours.annotations()}, "spec": spec});
            api.patch(&name, &objects::patch_params(), &Patch::Merge(patch)).await?
        }
        Some(served) => served,
    };
    let mut conditions = served.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let missing_fields = missing_fields(&served, ours);
    Ok(if !missing_fields.is_empty() {
        Some(format!(
            "CRD {name} is too old, as it lacks {}; apply the output of `terraform-controller crds`",
            text::list(&missing_fields, 3)
        ))
    } else if !conditions.any(|condition| condition.type_ == "Established" && condition.status == "True") {
        Some(format!("CRD {name} is not established yet"))
    } else {
        None
    })
}

/// A CRD from a later release is left alone, so that rolling the controller back prunes nothing.
fn is_older(served: &Crd, ours: &Crd) -> bool {
    let release = |crd: &Crd| {
        let numbers = crd
            .annotations()
            .get(crd::VERSION)
            .map(|version| version.split(['.', '-']).map_while(|number| number.parse::<u64>().ok()));
        numbers.into_iter().flatten().collect::<Vec<_>>()
    };
    release(served) < release(ours)
        || (release(served) == release(ours) && !missing_fields(served, ours).is_empty())
}

/// The fields of `ours` that the served CRD would prune.
fn missing_fields(served: &Crd, ours: &Crd) -> Vec<String> {
    let fields = |crd: &Crd| {
        let mut fields = BTreeSet::new();
        for version in crd.spec.versions.iter().filter(|version| {
            version.served
                && version.subresources.as_ref().is_some_and(|subresources| subresources.status.is_some())
        }) {
            let paths = crd::schema(version).map(crd::fields).unwrap_or_default();
            fields.extend(
                paths
                    .into_iter()
                    .map(|(path, _)| (path.matches('.').count(), format!("{path} in {}", version.name))),
            );
        }
        fields
    };
    fields(ours).difference(&fields(served)).map(|(_, field)| field.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variant(release: Option<&str>, has_conditions: bool) -> Crd {
        let mut crd = json!(crd::providers());
        crd["metadata"]["annotations"] = release.map_or(json!({}), |release| json!({crd::VERSION: release}));
        let status = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"];
        status.as_object_mut().unwrap().retain(|field, _| has_conditions || field != "conditions");
        serde_json::from_value(crd).unwrap()
    }

    #[test]
    fn only_an_older_crd_is_replaced() {
        let ours = variant(Some("1.9.0"), true);
        for (release, has_conditions, expected) in [
            (None, true, true),
            (Some("1.8.3"), true, true),
            (Some("1.9.0"), false, true),
            (Some("1.9.0"), true, false),
            (Some("1.10.0"), true, false),
        ] {
            assert_eq!(is_older(&variant(release, has_conditions), &ours), expected, "{release:?}");
        }
    }

    #[test]
    fn a_field_that_would_be_pruned_is_named() {
        assert_eq!(
            missing_fields(&variant(None, false), &crd::providers())[0],
            "status.conditions in v1beta1"
        );
    }
}
