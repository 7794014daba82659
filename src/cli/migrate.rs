//! `migrate finish`.

use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding};
use kube::api::{DeleteParams, ListParams};
use kube::{Api, ResourceExt};

use super::session::Session;
use super::terminal;
use crate::api::names::ObjectName;
use crate::cli::ledgers;
use crate::store::objects;
use crate::text;
use crate::upstream::{self, Finder, names};
use crate::view::error::{Result, fail};
use crate::view::installation::Installation;

/// The ClusterRoleBindings that give the old Jobs' ServiceAccounts their permissions.
pub async fn bindings(session: &Session) -> Result<Vec<ClusterRoleBinding>> {
    let mut all =
        objects::list(&Api::<ClusterRoleBinding>::all(session.client.clone()), ListParams::default()).await?;
    all.retain(|binding| names::is_executor_binding(&binding.name_any()));
    Ok(all)
}

pub async fn finish(session: &Session) -> Result {
    let client = &session.client;
    let Some(installation) = Installation::find(session).await?.filter(Installation::is_ours) else {
        return fail("this controller is not installed; upgrade the release first");
    };
    let home = installation.home();
    let ledgers = ledgers::all(session, &home).await?;
    // Until a Configuration is adopted, only its old ConfigMap says where its state is.
    let everyone = session.everything().await?;
    let held = everyone
        .iter()
        .filter(|configuration| configuration.has_finalizer())
        .map(|configuration| ObjectName::of(&configuration.metadata));
    let waiting: Vec<_> = held
        .filter(|name| ledgers.iter().all(|(owner, _)| owner != name))
        .map(|name| name.to_string())
        .collect();
    if !waiting.is_empty() {
        return fail(format!(
            "these are not adopted yet: {}. See `kubectl tf status -A`",
            text::list(&waiting, 10)
        ));
    }

    let finder = Finder { client, central: None, backend_namespace: &home };
    let mut adopted = Vec::new();
    for prefixes in ledgers.into_iter().filter_map(|(_, ledger)| Some(ledger.upstream?.prefixes)) {
        if let Some(pod) = finder.leftovers(prefixes.clone()).await?.pods.iter().find(|pod| !pod.has_ended) {
            return fail(format!("pod {} of the old controller is still at work", pod.name));
        }
        adopted.push(prefixes);
    }
    let bindings = bindings(session).await?;
    session.confirm(&format!(
        "Remove {} cluster-wide bindings, and the old Jobs, ConfigMaps and Secrets of {} Configurations? After that, a rollback would apply them all again.",
        bindings.len(),
        adopted.len()
    ))?;

    for binding in bindings {
        let name = binding.name_any();
        let role = binding.role_ref.name;
        let roles = Api::<ClusterRole>::all(client.clone());
        if names::is_executor_role(&role) && roles.get_metadata_opt(&role).await?.is_some() {
            roles.delete(&role, &DeleteParams::default()).await?;
            terminal::say(format!("Removed ClusterRole {role}"))?;
        }
        Api::<ClusterRoleBinding>::all(client.clone()).delete(&name, &DeleteParams::default()).await?;
        terminal::say(format!("Removed ClusterRoleBinding {name}"))?;
    }
    for prefixes in adopted {
        upstream::remove(client, &prefixes)
            .await?
            .iter()
            .try_for_each(|object| terminal::say(format!("Removed {object}")))?;
    }
    terminal::say(format!(
        "The migration is finished. The ServiceAccounts {} stay, as a cloud may trust them.",
        names::ACCOUNT
    ))
}
