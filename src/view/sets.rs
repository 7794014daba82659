//! What a user is shown of a ConfigurationSet, and promoting a commit.

use kube::ResourceExt;
use kube::api::{ListParams, Patch, PatchParams};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::error::{Error, Result, fail};
use crate::api::names::{ObjectName, PLUGIN, PROMOTE, SET, STAGE};
use crate::api::{Configuration, ConfigurationSet, StageStatus};
use crate::store::meta::Meta;
use crate::store::{self, configurations, objects, sets};
use crate::text;

pub async fn get(cluster: &Cluster, name: &ObjectName) -> Result<ConfigurationSet> {
    let missing = || {
        Error::NotFound(format!(
            "there is no ConfigurationSet {:?} in namespace {}",
            name.name, name.namespace
        ))
    };
    sets::get(&cluster.client, name).await?.map(|(set, _)| set).ok_or_else(missing)
}

/// For a view of Configurations, which someone may have the right to without having it to sets. `None` is all
/// namespaces.
pub async fn visible(
    cluster: &Cluster,
    namespace: Option<&str>,
    params: ListParams,
) -> Result<Vec<ConfigurationSet>> {
    match sets::list(&cluster.client, namespace, params).await {
        Err(store::Error::Refused { code: 403 | 404, .. }) => Ok(Vec::new()),
        listed => Ok(listed?.into_iter().map(|(set, _)| set).collect()),
    }
}

/// The summary leaves out the spec, which may hold secrets.
pub fn summary(set: &ConfigurationSet) -> Value {
    let is_ready = set.readiness().is_some_and(|ready| ready.status == "True");
    json!({
        "namespace": set.namespace(), "name": set.name_any(), "ready": is_ready, "reason": reason(set),
        "message": set.readiness().map(|ready| &ready.message), "status": set.status,
    })
}

/// `Pending` until the controller has seen the current spec.
pub fn reason(set: &ConfigurationSet) -> &str {
    set.readiness().map_or("Pending", |ready| &ready.reason)
}

pub fn stage<'a>(set: &'a ConfigurationSet, name: &str) -> Result<&'a StageStatus> {
    set.stages().iter().find(|stage| stage.name == name).ok_or_else(|| {
        let names = Vec::from_iter(set.stages().iter().map(|stage| &stage.name));
        Error::NotFound(format!("there is no stage {name:?}; the set has {}", text::list(&names, 20)))
    })
}

/// With no `stage`, those of all stages.
pub async fn members(
    cluster: &Cluster,
    set: &ConfigurationSet,
    stage: Option<&str>,
) -> Result<Vec<Configuration>> {
    let mut selector = format!("{SET}={}", set.name_any());
    if let Some(name) = stage {
        selector += &format!(",{STAGE}={}", self::stage(set, name)?.name);
    }
    let params = ListParams::default().labels(&selector);
    Ok(configurations::list(&cluster.client, set.namespace().as_deref(), params, Some).await?)
}

/// The stage at which a commit waits for a promotion or a delay, and that commit.
pub fn promotable<'a>(set: &'a ConfigurationSet, name: Option<&str>) -> Result<(&'a StageStatus, &'a str)> {
    let waiting = |stage: &'a StageStatus| Some((stage, waiting_commit(set, stage)?));
    if let Some(name) = name {
        let stage = stage(set, name)?;
        return waiting(stage)
            .ok_or_else(|| Error::Failed(format!("no commit waits for stage {name}: {}", stage.message)));
    }
    match Vec::from_iter(set.stages().iter().filter_map(waiting))[..] {
        [only] => Ok(only),
        [] => fail(format!("no commit waits for a promotion; the set is {}", reason(set))),
        _ => fail("commits wait at several stages; pass --stage"),
    }
}

/// The commit that a promotion would let into the stage.
pub fn waiting_commit<'a>(set: &ConfigurationSet, stage: &'a StageStatus) -> Option<&'a str> {
    let written = set.spec.stages.iter().find(|written| written.name == stage.name)?;
    stage.next_commit.as_deref().filter(|_| written.require_promotion || written.delay.is_some())
}

/// It lets only this commit in, or a later one that leaves the stage's files as they are in this one.
pub async fn promote(cluster: &Cluster, set: &ConfigurationSet, stage: &str, commit: &str) -> Result {
    let metadata = json!({"uid": set.metadata.uid, "annotations": {PROMOTE: format!("{stage} {commit}")}});
    let params = PatchParams { field_manager: Some(PLUGIN.into()), ..PatchParams::default() };
    objects::api::<Meta<ConfigurationSet>>(&cluster.client, &set.namespace().unwrap_or_default())
        .patch(&set.name_any(), &params, &Patch::Merge(json!({"metadata": metadata})))
        .await?;
    Ok(())
}
