//! The Configurations that this one comes after, and those that come after it.

use std::collections::{BTreeMap, VecDeque};

use kube::ResourceExt;
use kube::api::ListParams;
use kube::core::DeserializeGuard;

use super::Observer;
use crate::api::names::ObjectName;
use crate::api::{Configuration, ConfigurationSpec};
use crate::controller::interests::Subject;
use crate::controller::observed::Dependency;
use crate::module::outputs::Outputs;
use crate::storage::document::Document;
use crate::storage::ledger::Ledger;
use crate::storage::{Result, objects, state};

/// Bounds the reads of one pass. Those beyond it count as not ready.
const MAX_DEPENDENCIES: usize = 500;

impl Observer<'_> {
    pub(super) async fn dependencies(
        &self,
        spec: &ConfigurationSpec,
    ) -> Result<BTreeMap<String, Dependency>> {
        let wired = spec.variables_from.iter().flatten().filter_map(|it| it.output_ref.as_ref());
        let mut unread: VecDeque<_> = spec.dependencies().into_iter().map(str::to_owned).collect();
        let mut found = BTreeMap::<String, Option<Dependency>>::new();
        while let Some(name) = unread.pop_front() {
            if found.contains_key(&name) || name == self.name.name {
                continue;
            }
            let dependency = if found.len() < MAX_DEPENDENCIES {
                self.dependency(&self.name.beside(&name), wired.clone().any(|it| it.name == name)).await?
            } else {
                let problem = Some(format!("is beyond the limit of {MAX_DEPENDENCIES} dependencies"));
                Some(Dependency { problem, ..Dependency::default() })
            };
            unread.extend(dependency.iter().flat_map(|it| it.after.clone()));
            found.insert(name, dependency);
        }
        Ok(found.into_iter().filter_map(|(name, dependency)| Some((name, dependency?))).collect())
    }

    /// Status is written after the ledger, and so is read before it.
    async fn dependency(&self, name: &ObjectName, wants_outputs: bool) -> Result<Option<Dependency>> {
        self.interest.watch(Subject::Configuration(name.clone()));
        let Some(configuration) = objects::get::<Configuration>(self.client, name).await? else {
            return Ok(None);
        };
        let ledger = self.secret(&name.ledger(&self.settings.home)).await?;
        let ledger = ledger.and_then(|it| Ledger::from_secret(&it).ok()).unwrap_or_default();
        let changing = || Some("is being changed".to_owned());
        let mut problem = match configuration.readiness() {
            _ if configuration.is_deleted() => Some("is being deleted".to_owned()),
            Some(ready) if ready.status != "True" => Some(format!("is not ready ({})", ready.reason)),
            Some(_) if ledger.applied.is_some() && !ledger.is_changing() => None,
            _ => changing(),
        };
        let mut outputs = Outputs::new();
        if wants_outputs && problem.is_none() {
            outputs = self.outputs(name, &ledger).await?;
            problem = changing().filter(|_| ledger.stamp != Some(ledger.key.digest(&outputs)));
        }
        Ok(Some(Dependency {
            after: configuration.spec.dependencies().into_iter().map(str::to_owned).collect(),
            is_deleted: configuration.is_deleted(),
            problem,
            stamp: ledger.stamp,
            consumed: ledger.consumed.map(|it| it.stamps).unwrap_or_default(),
            outputs,
        }))
    }

    async fn outputs(&self, owner: &ObjectName, ledger: &Ledger) -> Result<Outputs> {
        if let Some(kept) = self.kept_outputs(owner, Some(ledger)).await? {
            return Ok(kept);
        }
        let Some(known) = &ledger.state else { return Ok(Outputs::new()) };
        let content = state::read(self.client, &known.location).await?.and_then(|stored| stored.content);
        Ok(content.map(|it| it.summary.outputs).unwrap_or_default())
    }

    pub(super) async fn dependants(&self) -> Result<Vec<String>> {
        let api = kube::Api::<DeserializeGuard<Configuration>>::namespaced(
            self.client.clone(),
            &self.name.namespace,
        );
        let (mut params, mut dependants) = (ListParams::default().limit(100), Vec::new());
        loop {
            let page = api.list(&params).await?;
            let neighbours = page.items.iter().filter_map(|it| it.0.as_ref().ok());
            let is_dependant = |it: &&Configuration| it.spec.dependencies().contains(self.name.name.as_str());
            dependants.extend(neighbours.filter(is_dependant).map(ResourceExt::name_any));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                break;
            }
        }
        // Each is read again once it is watched, so that its going cannot be missed.
        let mut remaining = Vec::new();
        for name in dependants.into_iter().filter(|name| *name != self.name.name) {
            self.interest.watch(Subject::Configuration(self.name.beside(&name)));
            let found = objects::get::<Configuration>(self.client, &self.name.beside(&name)).await?;
            remaining.extend(
                found.filter(|it| it.spec.dependencies().contains(self.name.name.as_str())).map(|_| name),
            );
        }
        Ok(remaining)
    }
}
