//! Handing a message to the Notifiers that subscribe to the message. Each Notifier delivers asynchronously.

use std::collections::BTreeSet;

use kube::ResourceExt;
use tracing::warn;

use super::NotifierReconciler;
use crate::api::names::ObjectName;
use crate::api::{Configuration, Notifier};
use crate::controller::kernel::watch::name_index::NameIndex;
use crate::model::notification::Notification;
use crate::store::{Result, objects, outbox};

impl NotifierReconciler {
    /// Whether any Notifier could want a message about a Configuration in `namespace`.
    pub fn has_any_for(&self, namespace: &str) -> bool {
        !self.candidates_for(namespace).is_empty()
    }

    /// If an outbox is full or refused, the message is dropped rather than blocking a run.
    pub async fn dispatch(
        &self,
        configuration: Option<&Configuration>,
        notification: &Notification,
    ) -> Result<()> {
        let client = &self.context.client;
        let namespace = &notification.configuration.namespace;
        let labels = configuration.map(|configuration| configuration.labels().clone()).unwrap_or_default();
        for name in self.candidates_for(namespace) {
            let covers_namespace = |notifier: &Notifier| {
                name.namespace == *namespace || notifier.spec.all_namespaces == Some(true)
            };
            let result = match objects::get::<Notifier>(client, &name).await {
                Ok(Some(notifier))
                    if covers_namespace(&notifier) && notifier.wants(notification.event, &labels) =>
                {
                    outbox::add(client, &name, &self.context.settings.own_namespace, notification).await
                }
                other => other.map(drop),
            };
            match result {
                Err(error) if !error.is_transient() => {
                    warn!("a message for Notifier {name} is dropped: {error}");
                    self.metrics.count_dropped(1);
                }
                result => result?,
            }
        }
        Ok(())
    }

    /// The Notifiers in `namespace` and in the controller's namespace.
    fn candidates_for(&self, namespace: &str) -> Vec<ObjectName> {
        let namespaces = BTreeSet::from([namespace, &self.context.settings.own_namespace]);
        let in_namespace =
            |key: ObjectName| self.notifiers.names(&key).into_iter().map(move |name| key.beside(name));
        namespaces.into_iter().map(NameIndex::namespace_key).flat_map(in_namespace).collect()
    }
}
