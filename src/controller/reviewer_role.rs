//! The Role that lets a reviewer read a namespace's plans and logs.
//!
//! Plans and logs are in Secrets, and RBAC can select Secrets only by name. So the Role lists every report.

use std::rc::Rc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::{PolicyRule, Role};
use kube::Resource;
use kube::api::ObjectMeta;
use serde_json::json;

use super::context::Context;
use super::kernel::queue::Queue;
use super::kernel::reconciler::Reconciler;
use super::kernel::watch::Watch;
use super::kernel::watch::event::WatchEvent;
use super::kernel::watch::name_index::NameIndex;
use crate::api::names::{ObjectName, REVIEWER_ROLE};
use crate::api::{Configuration, ResourceKind};
use crate::store::{Result, objects};

/// Many Configurations are often created at once, and their Role need not be written for each.
const DELAY: Duration = Duration::from_secs(1);

pub struct ReviewerRoleReconciler {
    context: Rc<Context>,
    queue: Queue,
    /// The report Secrets of each namespace.
    reports: NameIndex,
}

impl ReviewerRoleReconciler {
    pub fn new(context: &Rc<Context>) -> Self {
        Self {
            context: context.clone(),
            queue: Queue::default(),
            reports: NameIndex::new(ResourceKind::Secret),
        }
    }
}

impl Reconciler for ReviewerRoleReconciler {
    const NAME: &str = "Role";

    fn queue(&self) -> &Queue {
        &self.queue
    }

    fn watches(&self) -> Vec<Watch> {
        Vec::from_iter(
            self.context.settings.reviewer_roles.then(|| Watch::metadata::<Secret>(ResourceKind::Secret)),
        )
    }

    fn on_event(&self, event: &WatchEvent) {
        let changed = self.reports.update(event, |secret| {
            let namespace = &secret.name.namespace;
            let is_a_report = secret.owner()?.report() == secret.name;
            (is_a_report && self.context.settings.serves(namespace))
                .then(|| NameIndex::namespace_key(namespace))
        });
        self.queue.enqueue_within(DELAY, changed.iter().map(|namespace| namespace.beside(REVIEWER_ROLE)));
    }

    async fn reconcile(&self, name: &ObjectName, _failures: u32) -> Result<Option<Duration>> {
        let client = &self.context.client;
        let reports = self.reports.names(&NameIndex::namespace_key(&name.namespace));
        let is_needed = !reports.is_empty();
        let rules = Some(rules(reports));
        match objects::get::<Role>(client, name).await? {
            None if is_needed => {
                let metadata = ObjectMeta {
                    namespace: Some(name.namespace.clone()),
                    name: Some(name.name.clone()),
                    ..ObjectMeta::default()
                };
                objects::create(client, &Role { metadata, rules }).await?;
            }
            Some(found) if found.rules != rules => {
                drop(objects::merge::<Role>(client, name, &json!({"rules": rules})).await?)
            }
            None | Some(_) => {}
        }
        Ok(None)
    }
}

fn rules(reports: Vec<String>) -> Vec<PolicyRule> {
    let rule = |group: &str, resource: &str, verbs: &[&str], resource_names| PolicyRule {
        api_groups: Some(vec![group.into()]),
        resources: Some(vec![resource.into()]),
        resource_names,
        verbs: verbs.iter().map(|verb| (*verb).to_owned()).collect(),
        ..PolicyRule::default()
    };
    let mut rules = vec![rule(&Configuration::group(&()), "configurations", &["get", "list", "watch"], None)];
    // A rule with no names would cover every Secret.
    rules.extend((!reports.is_empty()).then(|| rule("", "secrets", &["get"], Some(reports))));
    rules
}
