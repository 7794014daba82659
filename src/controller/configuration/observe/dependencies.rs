//! This Configuration's dependencies and dependants.
//!
//! In a chain, each Configuration depends on all earlier ones. To keep the cost linear in the chain's length,
//! reconciles share what they read of an indirect dependency, and a Configuration watches only the indirect
//! dependency that blocks it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use k8s_openapi::api::core::v1::Secret;
use kube::api::ListParams;

use super::Observer;
use crate::api::names::{MOVED_FROM, ObjectName};
use crate::api::{Configuration, ConfigurationSpec};
use crate::controller::configuration::observed::dependency::{
    Dependency, Readiness, first_not_ready, on_the_branch_of,
};
use crate::controller::configuration::observed::follower::Follower;
use crate::model::ledger::Ledger;
use crate::model::module::outputs::{self, Output, Outputs};
use crate::model::spec::sharing;
use crate::model::spec::validation::{MAX_DEPENDENCIES, MAX_INPUTS};
use crate::store::{Result, configurations, ledger, objects, state};
use crate::text;

#[derive(Default)]
struct WantedOutputs<'a> {
    named: Vec<&'a String>,
    /// Only within a namespace.
    all: bool,
    even_if_not_ready: bool,
}

impl Observer<'_> {
    /// `None` if there are too many dependencies, or the referenced outputs are too large. `follower` is this
    /// Configuration.
    pub(super) async fn dependencies(
        &self,
        spec: &ConfigurationSpec,
        follower: Option<&Follower>,
    ) -> Result<Option<BTreeMap<String, Dependency>>> {
        let own = &self.name.namespace;
        let wired = spec.variables_from.iter().flatten().filter_map(|source| source.output_ref.as_ref());
        let direct = spec.dependencies(own);
        let mut named = direct.clone();
        // Each dependency is paired with the referring namespace, with which the dependency must be shared.
        let mut unread: VecDeque<_> = named.iter().map(|name| (name.clone(), own.clone())).collect();
        let mut found = BTreeMap::new();
        let mut unwatched = BTreeSet::new();
        let mut size = 0;
        while let Some((name, referrer)) = unread.pop_front() {
            let dependency = if name == *self.name {
                None
            } else if !direct.contains(&name) && name.namespace == *own && referrer == *own {
                unwatched.insert(name.name.clone());
                self.unwatched_dependency(&name).await?
            } else {
                let wanted: Vec<_> = wired
                    .clone()
                    .filter(|reference| reference.producer(own) == name)
                    .map(|reference| &reference.output)
                    .collect();
                let mut units = spec.depends_on.iter().flatten().filter(|reference| reference.unit.is_some());
                let all = name.namespace == *own && units.any(|reference| reference.object_name(own) == name);
                let wanted =
                    WantedOutputs { named: wanted, all, even_if_not_ready: spec.pull_requests().is_some() };
                self.dependency(&name, &referrer, &wanted).await?
            };
            let Some(dependency) = dependency else { continue };
            let texts = dependency.outputs.values().map(|output| &output.text).chain(&dependency.depends_on);
            size += texts.map(String::len).sum::<usize>();
            let further =
                dependency.depends_on.iter().map(|key| key.parse().unwrap_or_else(|_| self.name.beside(key)));
            unread.extend(
                further.filter(|next| named.insert(next.clone())).map(|next| (next, name.namespace.clone())),
            );
            if size > MAX_INPUTS || named.len() > MAX_DEPENDENCIES {
                return Ok(None);
            }
            found.insert(name.seen_from(own), dependency);
        }

        let direct = direct.iter().map(|name| name.seen_from(own)).collect();
        while let Some(name) =
            obstacles(&direct, &found, follower).into_iter().find(|name| unwatched.contains(name))
        {
            unwatched.remove(&name);
            found.remove(&name);
            found.extend(
                self.dependency(&self.name.beside(&name), own, &WantedOutputs::default())
                    .await?
                    .map(|dependency| (name, dependency)),
            );
        }
        Ok(Some(found))
    }

    async fn unwatched_dependency(&self, name: &ObjectName) -> Result<Option<Dependency>> {
        let ledger = name.ledger(&self.settings.own_namespace);
        let read = async {
            let Some(configuration) = configurations::get(self.client, name).await? else { return Ok(None) };
            let ledger = decode(objects::get(self.client, &ledger).await?);
            Ok(Some(self.summarize(name, &configuration, &ledger)))
        };
        self.leader.cache.dependency(name, &ledger, read).await
    }

    /// Whether `producer` accepts dependants in `namespace`, and shares all of `outputs` with that namespace.
    async fn is_shared(
        &self,
        producer: &ConfigurationSpec,
        namespace: &str,
        outputs: &[&String],
    ) -> Result<bool> {
        let labels =
            self.namespace(namespace).await?.and_then(|found| found.metadata.labels).unwrap_or_default();
        Ok(sharing::shared_with(producer, &labels)
            .is_some_and(|shared| outputs.iter().all(|output| shared.contains(output))))
    }

    /// Everything about a dependency except its outputs.
    fn summarize(&self, name: &ObjectName, configuration: &Configuration, ledger: &Ledger) -> Dependency {
        let own = &self.name.namespace;
        let rename = |(key, digest): (String, _)| {
            (key.parse().unwrap_or_else(|_| name.beside(key)).seen_from(own), digest)
        };
        Dependency {
            depends_on: configuration
                .dependencies()
                .iter()
                .map(|dependency| dependency.seen_from(own))
                .collect(),
            is_deleted: configuration.is_deleted(),
            readiness: match configuration.readiness() {
                None => Readiness::Unknown,
                Some(ready) if ready.status == "True" => Readiness::Ready,
                Some(ready) => Readiness::NotReady { reason: ready.reason.clone() },
            },
            is_applied: ledger.sync.applied.recipe().is_some(),
            is_running: ledger.runs.is_changing(),
            follower: Follower::of(&configuration.spec, ledger, self.settings),
            outputs_digest: ledger.outputs.digest.clone(),
            consumed: ledger
                .deployed
                .consumed
                .clone()
                .into_iter()
                .flat_map(|consumed| consumed.outputs)
                .map(rename)
                .collect(),
            ..Dependency::default()
        }
    }

    /// `None` if the dependency does not exist, or is not shared with the namespace `referrer`. The status is
    /// written after the ledger, and so is read before the ledger.
    async fn dependency(
        &self,
        name: &ObjectName,
        referrer: &str,
        WantedOutputs { named: wanted, all, even_if_not_ready }: &WantedOutputs<'_>,
    ) -> Result<Option<Dependency>> {
        let own = &self.name.namespace;
        let Some(configuration) = self.configuration(name).await? else { return Ok(None) };
        if name.namespace != referrer && !self.is_shared(&configuration.spec, referrer, wanted).await? {
            return Ok(None);
        }
        let ledger = name.ledger(&self.settings.own_namespace);

        let ledger = decode(self.secret(&ledger).await?);
        let mut dependency = self.summarize(name, &configuration, &ledger);
        let are_usable = dependency.has_usable_outputs() || (*even_if_not_ready && !dependency.is_running);
        // With no finalizer, the ledger may have been left by an earlier namespace of this name.
        if (*all || !wanted.is_empty()) && are_usable && configuration.has_finalizer() {
            let mut outputs = self.outputs_of(name, &ledger).await?;
            dependency.has_newer_outputs =
                ledger.outputs.digest != Some(outputs::digest(&ledger.key, &outputs));
            ledger.deployed.mark_secrets_of_units(&mut outputs);
            // The ledger's list of null outputs is valid only for the outputs that match the ledger's digest.
            if !dependency.has_newer_outputs || dependency.is_deleted {
                for name in &ledger.outputs.nulls {
                    outputs.entry(name.clone()).or_insert_with(Output::null);
                }
            }
            // Another namespace does not learn which other outputs exist.
            outputs.retain(|output, _| name.namespace == *own || wanted.contains(&output));
            dependency.output_names = text::line(&text::list(&outputs.keys().collect::<Vec<_>>(), 10), 500);
            outputs.retain(|name, _| *all || wanted.contains(&name));
            dependency.outputs = outputs;
        }
        Ok(Some(dependency))
    }

    async fn outputs_of(&self, owner: &ObjectName, ledger: &Ledger) -> Result<Outputs> {
        if let Some(kept) = self.kept_outputs(owner, Some(ledger)).await? {
            return Ok(kept);
        }
        let Some(known) = ledger.state.in_secrets() else { return Ok(Outputs::new()) };
        let content = state::read(self.client, &known.location).await?.and_then(|stored| stored.content);
        Ok(content.and_then(|content| content.summary.outputs).unwrap_or_default())
    }

    /// Dependants in another namespace count only while `spec` shares outputs with that namespace.
    pub(super) async fn dependants(&self, spec: &ConfigurationSpec) -> Result<Vec<String>> {
        let own = &self.name.namespace;
        let if_dependant = |other: Configuration| {
            let name = ObjectName::of(&other.metadata);
            // A rename in Git may delete the old Configuration before anyone has requested the move.
            let takes_over = other.is_arriving() && other.named_by(MOVED_FROM) == Some(Ok(self.name.clone()));
            let counts = (takes_over && name.namespace == *own) || other.dependencies().contains(self.name);
            (counts && name != *self.name).then_some(name)
        };
        let scope = spec.share_outputs.as_ref().is_none_or(Vec::is_empty).then_some(own.as_str());
        // Each dependant is read again once it is watched, so that its deletion cannot be missed.
        let mut remaining = Vec::new();
        for name in configurations::list(self.client, scope, ListParams::default(), if_dependant).await? {
            if name.namespace == *own || self.is_shared(spec, &name.namespace, &[]).await? {
                remaining.extend(
                    self.configuration(&name)
                        .await?
                        .and_then(if_dependant)
                        .map(|dependant| dependant.seen_from(own)),
                );
            }
        }
        Ok(remaining)
    }
}

fn decode(ledger: Option<Secret>) -> Ledger {
    ledger.and_then(|secret| ledger::from_secret(&secret).ok()).unwrap_or_default()
}

/// The dependencies whose change could unblock a run: the first dependency that blocks the run, and the
/// dependencies that it is compared with.
fn obstacles(
    direct: &BTreeSet<String>,
    all: &BTreeMap<String, Dependency>,
    own: Option<&Follower>,
) -> Vec<String> {
    if let Some((name, _)) = first_not_ready(direct, all) {
        let before = all.get(name).into_iter().flat_map(|dependency| &dependency.depends_on);
        return [name].into_iter().chain(before).cloned().collect();
    }
    let Some(own) = own else { return Vec::new() };
    // All dependencies must be at the wanted commit, whichever that is. So if two differ, one of the two must
    // move, and otherwise all must move.
    let mut followers = on_the_branch_of(own, all);
    let Some((first, reference)) = followers.next() else { return Vec::new() };
    let differing = followers.find(|(_, follower)| follower.commit != reference.commit).map(|(name, _)| name);
    differing.into_iter().chain([first]).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dependency_on_the_same_branch_is_watched_whichever_commit_is_wanted() {
        let at = |commit: &str| Follower {
            repository: "host/repository".into(),
            refspecs: vec!["main".into()],
            is_polled: false,
            commit: Some(commit.into()),
        };
        let watched = |commits: [&str; 3]| {
            let dependency = |commit| Dependency { follower: Some(at(commit)), ..Dependency::default() };
            let all = ["a", "b", "c"].map(String::from).into_iter().zip(commits.map(dependency)).collect();
            obstacles(&BTreeSet::new(), &all, Some(&at("old")))
        };
        // A check may have found a newer commit than the one that all have applied.
        assert_eq!(watched(["old", "old", "old"]), ["a"]);
        assert_eq!(watched(["new", "new", "old"]), ["c", "a"]);
    }
}
