//! The Configurations that this one comes after, and those that come after it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use kube::ResourceExt;
use kube::api::ListParams;

use super::Observer;
use crate::api::names::ObjectName;
use crate::api::{Configuration, ConfigurationSpec};
use crate::controller::configuration::observed::dependency::{Dependency, Readiness};
use crate::model::ledger::Ledger;
use crate::model::module::outputs::{Output, Outputs};
use crate::model::spec::validation::{MAX_DEPENDENCIES, MAX_INPUTS};
use crate::store::{Result, configurations, ledger, state};
use crate::text;

impl Observer<'_> {
    /// `None` if there are too many, or the outputs that are referred to are too large.
    pub(super) async fn dependencies(
        &self,
        spec: &ConfigurationSpec,
    ) -> Result<Option<BTreeMap<String, Dependency>>> {
        let wired = spec.variables_from.iter().flatten().filter_map(|it| it.output_ref.as_ref());
        let mut unread: VecDeque<_> = spec.dependencies().into_iter().map(str::to_owned).collect();
        let mut named: BTreeSet<_> = unread.iter().cloned().collect();
        let (mut found, mut size) = (BTreeMap::new(), 0);
        while let Some(name) = unread.pop_front() {
            let wanted: Vec<_> = wired.clone().filter(|it| it.name == name).map(|it| &it.output).collect();
            let dependency = if name == self.name.name {
                None
            } else {
                self.dependency(&self.name.beside(&name), &wanted).await?
            };
            let Some(dependency) = dependency else { continue };
            let texts = dependency.outputs.values().map(|it| &it.text).chain(&dependency.depends_on);
            size += texts.map(String::len).sum::<usize>();
            unread.extend(dependency.depends_on.iter().filter(|it| named.insert((*it).clone())).cloned());
            if size > MAX_INPUTS || named.len() > MAX_DEPENDENCIES {
                return Ok(None);
            }
            found.insert(name, dependency);
        }
        Ok(Some(found))
    }

    /// Status is written after the ledger, and so is read before it.
    async fn dependency(&self, name: &ObjectName, wanted: &[&String]) -> Result<Option<Dependency>> {
        let Some(configuration) = self.configuration(name).await? else {
            return Ok(None);
        };
        let ledger = self.secret(&name.ledger(&self.settings.own_namespace)).await?;
        let ledger = ledger.and_then(|it| ledger::from_secret(&it).ok()).unwrap_or_default();
        let mut dependency = Dependency {
            depends_on: configuration.spec.dependencies().into_iter().map(str::to_owned).collect(),
            is_deleted: configuration.is_deleted(),
            readiness: match configuration.readiness() {
                None => Readiness::Unknown,
                Some(ready) if ready.status == "True" => Readiness::Ready,
                Some(ready) => Readiness::NotReady { reason: ready.reason.clone() },
            },
            is_applied: ledger.sync.applied.recipe().is_some(),
            is_running: ledger.runs.is_changing(),
            outputs_digest: ledger.outputs.digest.clone(),
            consumed: ledger.deployed.consumed.clone().map(|it| it.outputs).unwrap_or_default(),
            ..Dependency::default()
        };
        if !wanted.is_empty() && dependency.has_usable_outputs() {
            let mut outputs = self.outputs(name, &ledger).await?;
            dependency.has_newer_outputs = ledger.outputs.digest != Some(ledger.key.digest(&outputs));
            // The ledger's list of null outputs goes with its digest.
            for name in
                ledger.outputs.nulls.iter().filter(|_| !dependency.has_newer_outputs || dependency.is_deleted)
            {
                outputs.entry(name.clone()).or_insert_with(Output::null);
            }
            dependency.output_names = text::line(&text::list(&outputs.keys().collect::<Vec<_>>(), 10), 500);
            outputs.retain(|name, _| wanted.contains(&name));
            dependency.outputs = outputs;
        }
        Ok(Some(dependency))
    }

    async fn outputs(&self, owner: &ObjectName, ledger: &Ledger) -> Result<Outputs> {
        if let Some(kept) = self.kept_outputs(owner, Some(ledger)).await? {
            return Ok(kept);
        }
        let Some(known) = ledger.state.in_secrets() else { return Ok(Outputs::new()) };
        let content = state::read(self.client, &known.location).await?.and_then(|stored| stored.content);
        Ok(content.and_then(|it| it.summary.outputs).unwrap_or_default())
    }

    pub(super) async fn dependants(&self) -> Result<Vec<String>> {
        let own = self.name.name.as_str();
        let if_dependant = |it: Configuration| {
            Some(it.name_any()).filter(|name| name != own && it.spec.dependencies().contains(own))
        };
        let listed = configurations::list(
            self.client,
            Some(&self.name.namespace),
            ListParams::default(),
            if_dependant,
        );
        // Each is read again once it is watched, so that its going cannot be missed.
        let mut remaining = Vec::new();
        for name in listed.await? {
            remaining.extend(self.configuration(&self.name.beside(name)).await?.and_then(if_dependant));
        }
        Ok(remaining)
    }
}
