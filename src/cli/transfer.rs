//! `move`. The controller does the work. The command creates the new Configuration, annotates the old one,
//! and deletes the old one once it is empty. Finished steps are skipped, so the command can be run again.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use super::session::Session;
use super::{logs, status, terminal};
use crate::api::names::{
    APPROVE, AUTHOR, CANCEL, DELETION_PROTECTION, MOVE_TO, MOVED_FROM, ObjectName, RECONCILE, REQUESTED_BY,
};
use crate::api::{Configuration, FluxReference, Reason, non_empty};
use crate::model::run::options;
use crate::store::{configurations, flux, objects};
use crate::text;
use crate::view::error::{Error, Result, fail};

/// Labels and annotations of tools that would put the old Configuration back, with no state.
const MANAGED: [&str; 4] = [
    "argocd.argoproj.io/tracking-id",
    "kustomize.toolkit.fluxcd.io/name",
    "meta.helm.sh/release-name",
    "app.oam.dev/name",
];

pub async fn move_to(session: &Session, name: &str, new: &str, timeout: Option<Duration>) -> Result {
    let from = session.name(name);
    let to: ObjectName = if new.contains('/') { new.into() } else { from.beside(new).to_string() }
        .parse()
        .map_err(Error::Failed)?;
    if from == to {
        return fail("the new name is the old one");
    }
    let old = configurations::get(&session.client, &from).await?;
    let new = configurations::get(&session.client, &to).await?;
    let is_successor =
        |configuration: &Configuration| configuration.named_by(MOVED_FROM) == Some(Ok(from.clone()));
    match (&old, &new) {
        (Some(old), _) if old.named_by(MOVE_TO).is_some_and(|target| target != Ok(to.clone())) => {
            return fail(format!("its annotation {MOVE_TO} already names another Configuration"));
        }
        (Some(old), None) if old.reason() != Some(Reason::Moved) => {
            create_successor(session, old, &to).await?
        }
        (_, Some(new)) if is_successor(new) => {}
        (None, Some(_)) => {
            return terminal::say(format!("Nothing is left to do: {from} is gone, and {to} exists."));
        }
        (Some(_), Some(_)) => return fail(format!("Configuration {to} exists already")),
        (_, None) => return fail(format!("there is no Configuration {from} to move")),
    }
    let finish = async {
        if let Some(old) = &old {
            session.patch(old, json!({"metadata": {"annotations": {MOVE_TO: to.to_string()}}})).await?;
            wait_until(session, &from, |found| {
                found.is_none_or(|configuration| configuration.reason() == Some(Reason::Moved))
            })
            .await?;
        }
        // Until the new Configuration has its finalizer, only the annotation keeps it from starting afresh.
        let new =
            wait_until(session, &to, |found| found.is_none_or(|configuration| configuration.has_finalizer()))
                .await?;
        let new = new.ok_or_else(|| Error::Failed(format!("someone has deleted Configuration {to}")))?;
        if let Some(old) = &old {
            delete(session, old).await?;
        }
        session.patch(&new, json!({"metadata": {"annotations": {MOVED_FROM: null}}})).await
    };
    let result = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), finish).await;
    result.unwrap_or_else(|_| fail("the time is up; run the same command again to go on"))?;
    terminal::say(format!("Moved {from} to {to}."))
}

async fn create_successor(session: &Session, old: &Configuration, to: &ObjectName) -> Result {
    let from = ObjectName::of(&old.metadata);
    let is_managed =
        MANAGED.iter().any(|key| old.labels().contains_key(*key) || old.annotations().contains_key(*key));
    if is_managed {
        return fail(format!(
            "a deployment tool manages it, and would create it again. Add the new Configuration there, with the annotation \
             {MOVED_FROM}, and give this one {MOVE_TO}"
        ));
    }
    if !old.has_finalizer() || !old.spec.unreadable.is_empty() {
        return fail(format!("the controller has not taken it on: {}", status::command(old, "status")));
    }
    let differing = differing_references(session, old, to).await?;
    if !differing.is_empty() {
        return fail(format!(
            "namespace {} lacks what the spec refers to, or has other values in it: {}",
            to.namespace,
            text::list(&differing, 10)
        ));
    }
    let manifest = successor(old, to);
    session.create::<Configuration>(&to.namespace, &manifest, true).await?;
    let dependant = |configuration: Configuration| {
        configuration.dependencies().contains(&from).then(|| configuration.name_any())
    };
    let dependants =
        configurations::list(&session.client, Some(&from.namespace), Default::default(), dependant).await?;
    if !dependants.is_empty() {
        terminal::note(&format!(
            "warning: these name it, and start no run until you edit them: {}",
            text::list(&dependants, 10)
        ));
    }
    session.confirm(&format!("Move {from} to {to}?"))?;
    session.create::<Configuration>(&to.namespace, &manifest, false).await.map(drop)
}

fn successor(old: &Configuration, to: &ObjectName) -> Value {
    let from = ObjectName::of(&old.metadata);
    let mut spec = old.spec.clone();
    let mut annotations = old.annotations().clone();
    let not_copied = [
        APPROVE,
        AUTHOR,
        CANCEL,
        RECONCILE,
        REQUESTED_BY,
        MOVE_TO,
        "kubectl.kubernetes.io/last-applied-configuration",
    ];
    annotations.retain(|key, _| {
        !not_copied.contains(&key.as_str()) && !options::ANNOTATIONS.contains(&key.as_str())
    });
    annotations.insert(MOVED_FROM.into(), from.to_string());
    // Without a namespace, these references mean the Configuration's own namespace.
    let references = [
        &mut spec.git_credentials_secret_reference,
        &mut spec.terraform_credentials_secret_reference,
        &mut spec.terraform_rc_config_map_reference,
        &mut spec.terraform_credentials_helper_config_map_reference,
    ];
    for reference in references
        .into_iter()
        .flatten()
        .filter(|reference| non_empty(&reference.namespace).is_none() && from.namespace != to.namespace)
    {
        reference.namespace = Some(from.namespace.clone());
    }
    // Workloads keep using the connection Secret in its current namespace.
    if let (Some(reference), Some(secret)) =
        (&mut spec.write_connection_secret_to_ref, old.connection_secret())
        && secret.namespace != to.namespace
    {
        reference.namespace = Some(secret.namespace);
    }
    let metadata = json!({"name": to.name, "labels": old.labels(), "annotations": annotations});
    json!({"apiVersion": Configuration::api_version(&()), "kind": "Configuration", "metadata": metadata, "spec": spec})
}

/// The objects that the spec can only refer to within its own namespace, and that are missing or have other
/// values in the new namespace.
async fn differing_references(
    session: &Session,
    old: &Configuration,
    to: &ObjectName,
) -> Result<Vec<String>> {
    let client = &session.client;
    let from = ObjectName::of(&old.metadata);
    let mut differing = BTreeSet::new();
    if from.namespace == to.namespace {
        return Ok(Vec::new());
    }
    let secret = async |name: ObjectName| {
        Ok::<_, Error>(objects::get::<Secret>(client, &name).await?.map(|secret| secret.data))
    };
    let config_map = async |name: ObjectName| {
        Ok::<_, Error>(
            objects::get::<ConfigMap>(client, &name)
                .await?
                .map(|config_map| (config_map.data, config_map.binary_data)),
        )
    };
    let outputs = async |name: ObjectName| {
        Ok::<_, Error>(configurations::get(client, &name).await?.map(|configuration| {
            configuration.status.and_then(|status| status.apply).map(|apply| apply.outputs)
        }))
    };
    for name in old.spec.input_secrets() {
        if secret(from.beside(&name)).await? != secret(to.beside(&name)).await? {
            differing.insert(format!("Secret {name}"));
        }
    }
    for name in old.spec.input_config_maps() {
        if config_map(from.beside(&name)).await? != config_map(to.beside(&name)).await? {
            differing.insert(format!("ConfigMap {name}"));
        }
    }
    if let Some(FluxReference { kind, name }) =
        old.spec.source.as_ref().and_then(|source| source.flux_ref.as_ref())
    {
        let digest = async |name| {
            Ok::<_, Error>(
                flux::get(client, *kind, &name)
                    .await?
                    .and_then(|source| Some(flux::artifact(&source)?.artifact.digest)),
            )
        };
        if digest(from.beside(name)).await? != digest(to.beside(name)).await? {
            differing.insert(format!("{} {name}", kind.name()));
        }
    }
    // Dependencies that are named with a namespace are the same from any namespace.
    for ObjectName { name, .. } in old.dependencies().difference(&old.spec.dependencies(&to.namespace)) {
        // A dependency that was already moved to the new namespace is no longer in the old one.
        let here = outputs(from.beside(name)).await?;
        let there = outputs(to.beside(name)).await?;
        if there.is_none() || (here.is_some() && here != there) {
            differing.insert(format!("Configuration {name}"));
        }
    }
    Ok(differing.into_iter().collect())
}

/// Polls until `holds` is true, printing status messages meanwhile. Fails if a person has to intervene.
async fn wait_until(
    session: &Session,
    name: &ObjectName,
    holds: impl Fn(Option<&Configuration>) -> bool,
) -> Result<Option<Configuration>> {
    let mut shown = None;
    loop {
        tokio::time::sleep(logs::POLL).await;
        let found = match configurations::get(&session.client, name).await {
            Err(error) if error.is_transient() => continue,
            found => found?,
        };
        if holds(found.as_ref()) {
            return Ok(found);
        }
        let message = found.as_ref().and_then(status::message).map(str::to_owned);
        if matches!(
            found.as_ref().and_then(Configuration::reason),
            Some(Reason::StateMissing | Reason::StateConflict)
        ) {
            return fail(format!(
                "{} Mend that and run this again; or delete the new Configuration, and remove the annotation {MOVE_TO} from {name}",
                message.unwrap_or_default()
            ));
        }
        if found.as_ref().and_then(Configuration::reason) == Some(Reason::JobRejected) {
            return fail(format!("{}. Mend that, and run this again", message.unwrap_or_default()));
        }
        if std::mem::replace(&mut shown, message.clone()) != message {
            terminal::note(&format!("{name}: {}", message.as_deref().unwrap_or_default()));
        }
    }
}

/// Deletes the old Configuration. From here on, the new Configuration has the deletion protection.
async fn delete(session: &Session, old: &Configuration) -> Result {
    let name = ObjectName::of(&old.metadata);
    if old.is_protected() {
        session.patch(old, json!({"metadata": {"annotations": {DELETION_PROTECTION: null}}, "spec": {"deletionProtection": null}})).await?;
    }
    objects::remove_same(&session.client, old).await?;
    wait_until(session, &name, |found| found.is_none_or(|configuration| !configuration.has_finalizer()))
        .await
        .map(drop)
}
