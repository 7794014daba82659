//! Showing the admission policy which Providers anyone may reference.
//!
//! Referencing a Provider of another namespace needs the verb `use`, unless the Provider is in a shared
//! namespace and has `allowedNamespaces`, which the controller then enforces. An admission policy cannot read
//! a Provider, but can check what an account may do. So such a Provider gets a Role that grants `use` to one
//! fixed account.

use k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject};
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};

use crate::api::Provider;
use crate::api::names::{ObjectName, SHARED_PROVIDERS_ACCOUNT};
use crate::controller::context::Context;
use crate::store::{Result, objects};

pub async fn offer_to_allowed_namespaces(
    Context { client, settings }: &Context,
    provider: &Provider,
) -> Result<()> {
    let own = ObjectName::of(&provider.metadata);
    if !settings.shared_provider_namespaces.contains(&own.namespace) {
        return Ok(());
    }
    // The Role and RoleBinding are deleted with the Provider. A recreated Provider gets its own pair,
    // regardless of when the old pair is garbage collected.
    let name = own.beside(format!("terraform-controller-use-{}", provider.uid().unwrap_or_default()));
    let is_bound = objects::get::<RoleBinding>(client, &name).await?.is_some();
    match (provider.spec.allowed_namespaces.is_some(), is_bound) {
        (true, false) => {
            let metadata = ObjectMeta {
                namespace: Some(name.namespace.clone()),
                name: Some(name.name.clone()),
                owner_references: Some(Vec::from_iter(provider.owner_ref(&()))),
                ..ObjectMeta::default()
            };
            objects::create_or_get(client, &role(metadata.clone(), own.name)).await?;
            objects::create_or_get(client, &binding(metadata, &settings.own_namespace)).await.map(drop)
        }
        (false, true) => {
            objects::remove::<Role>(client, &name).await?;
            objects::remove::<RoleBinding>(client, &name).await
        }
        (true, true) | (false, false) => Ok(()),
    }
}

fn role(metadata: ObjectMeta, provider: String) -> Role {
    let rule = PolicyRule {
        api_groups: Some(vec![Provider::group(&()).into()]),
        resources: Some(vec![Provider::plural(&()).into()]),
        resource_names: Some(vec![provider]),
        verbs: vec!["use".into()],
        ..PolicyRule::default()
    };
    Role { metadata, rules: Some(vec![rule]) }
}

fn binding(metadata: ObjectMeta, controller_namespace: &str) -> RoleBinding {
    let role_ref = RoleRef {
        api_group: "rbac.authorization.k8s.io".into(),
        kind: "Role".into(),
        name: metadata.name.clone().unwrap_or_default(),
    };
    let account = Subject {
        kind: "ServiceAccount".into(),
        namespace: Some(controller_namespace.into()),
        name: SHARED_PROVIDERS_ACCOUNT.into(),
        api_group: None,
    };
    RoleBinding { metadata, role_ref, subjects: Some(vec![account]) }
}
