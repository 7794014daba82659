//! A runner's identity, and the few objects that the runner may access, each by name.
//!
//! A runner may create nothing: whoever can create a Secret can mint any ServiceAccount's token.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject};

use crate::api::names::ObjectName;
use crate::controller::configuration::decide::RunnerNeeds;
use crate::controller::settings::Settings;
use crate::model::state::{MAX_PIECES, piece_of};

pub fn account(owner: &ObjectName, account: &ObjectName) -> ServiceAccount {
    ServiceAccount { metadata: owner.mark(account), ..ServiceAccount::default() }
}

/// For a pod that runs as a workload identity. Many Configurations may share that ServiceAccount, so the run's
/// Role is never bound to it. Kubernetes fills this Secret with a token for the run's own ServiceAccount.
pub fn token(owner: &ObjectName, account: &ObjectName) -> Secret {
    let mut metadata = owner.mark(account);
    metadata
        .annotations
        .get_or_insert_default()
        .insert("kubernetes.io/service-account.name".into(), account.name.clone());
    Secret { metadata, type_: Some("kubernetes.io/service-account-token".into()), ..Secret::default() }
}

/// One Role for each namespace that holds an object that the run uses.
pub fn roles(owner: &ObjectName, settings: &Settings, needs: &RunnerNeeds) -> Vec<Role> {
    let own_namespace = &settings.own_namespace;
    let mut rules = BTreeMap::<&str, Vec<PolicyRule>>::new();
    rules.entry(own_namespace).or_default().extend([
        rule("", "secrets", vec![owner.inputs(needs.kind, own_namespace)], &["get"]),
        rule("", "secrets", vec![owner.record(own_namespace)], &["get", "patch"]),
    ]);
    if let Some(name) = &settings.ca_bundle_config_map {
        rules.entry(own_namespace).or_default().push(rule(
            "",
            "configmaps",
            vec![ObjectName::new(own_namespace, name)],
            &["get"],
        ));
    }
    if needs.has_checks {
        let checks = vec![owner.checks(own_namespace)];
        rules.entry(own_namespace).or_default().push(rule("", "secrets", checks, &["get", "patch"]));
    }
    if let Some(base) = needs.artifact.as_ref().map(|digest| owner.artifact(own_namespace, digest)) {
        let pieces = (0..MAX_PIECES).map(|index| piece_of(&base, index)).collect();
        rules.entry(own_namespace).or_default().push(rule("", "secrets", pieces, &["get"]));
    }
    if let Some(state) = &needs.state {
        let pieces = (0..MAX_PIECES).flat_map(|index| [state.piece(index), state.staged(index)]).collect();
        let verbs: &[_] = if needs.writes_state { &["get", "patch"] } else { &["get"] };
        rules.entry(&state.namespace).or_default().extend([
            rule("", "secrets", pieces, verbs),
            rule("coordination.k8s.io", "leases", vec![state.lease()], verbs),
        ]);
    }
    let role = |(namespace, rules)| Role {
        metadata: owner.mark(&owner.runner(needs.kind, namespace)),
        rules: Some(rules),
    };
    rules.into_iter().map(role).collect()
}

pub fn binding(owner: &ObjectName, role: &ObjectName, account: &ObjectName) -> RoleBinding {
    RoleBinding {
        metadata: owner.mark(role),
        role_ref: RoleRef {
            api_group: "rbac.authorization.k8s.io".into(),
            kind: "Role".into(),
            name: role.name.clone(),
        },
        subjects: Some(vec![Subject {
            kind: "ServiceAccount".into(),
            namespace: Some(account.namespace.clone()),
            name: account.name.clone(),
            api_group: None,
        }]),
    }
}

fn rule(group: &str, resource: &str, objects: Vec<ObjectName>, verbs: &[&str]) -> PolicyRule {
    PolicyRule {
        api_groups: Some(vec![group.into()]),
        resources: Some(vec![resource.into()]),
        resource_names: Some(objects.into_iter().map(|object| object.name).collect()),
        verbs: verbs.iter().map(|verb| (*verb).to_owned()).collect(),
        ..PolicyRule::default()
    }
}
