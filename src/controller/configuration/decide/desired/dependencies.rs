//! Applying a Configuration after its dependencies, and destroying it before them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use crate::api::{ConfigurationSpec, Reason};
use crate::controller::configuration::decide::decision::halt::{Blocked, Waiting};
use crate::controller::configuration::decide::facts::{Facts, after};
use crate::controller::configuration::observed::Observed;
use crate::controller::configuration::observed::dependency::{
    Dependency, first_not_ready, is_foreign, problem,
};
use crate::model::key::Key;
use crate::model::ledger::{Consumed, Ledger};
use crate::text;

/// How long another namespace can keep a deleted Configuration from being destroyed.
const FOREIGN_HOLD: Duration = Duration::from_secs(24 * 3600);

pub fn no_cycle(observed: &Observed, spec: &ConfigurationSpec) -> Result<(), Blocked> {
    let direct = observed.dependencies_of(spec);
    let Some(cycle) = cycle(
        &observed.name.name,
        direct.iter().map(String::as_str).collect(),
        &observed.references.dependencies,
    ) else {
        return Ok(());
    };
    let message = format!("The dependencies form a cycle: {}. Remove one of them.", cycle.join(" → "));
    Err(Blocked::new(Reason::DependencyCycle, message))
}

/// The shortest path from `own` back to `own`.
fn cycle<'a>(
    own: &'a str,
    direct: BTreeSet<&'a str>,
    all: &'a BTreeMap<String, Dependency>,
) -> Option<Vec<&'a str>> {
    let mut paths: VecDeque<_> = direct.iter().map(|name| vec![own, name]).collect();
    let mut visited = direct;
    while let Some(path) = paths.pop_front() {
        let last = *path.last()?;
        if last == own {
            return Some(path);
        }
        let next = all
            .get(last)
            .into_iter()
            .flat_map(|dependency| &dependency.depends_on)
            .filter(|name| visited.insert(name));
        paths.extend(next.map(|name| [&path[..], &[name]].concat()));
    }
    None
}

/// Returns `Ok` if every dependency, however indirect, is ready and has seen the current outputs of its own
/// dependencies. If `app` depends on `db` and `cache`, and both depend on `network`, a change to `network`
/// therefore runs `app` once, after both.
pub fn ready(observed: &Observed, spec: &ConfigurationSpec) -> Result<(), Waiting> {
    match first_not_ready(&observed.dependencies_of(spec), &observed.references.dependencies) {
        Some((name, problem)) => {
            let waiting =
                Waiting::new(Reason::DependencyNotReady, format!("Configuration {name} {problem}."));
            Err(Waiting { is_missing: !observed.references.dependencies.contains_key(name), ..waiting })
        }
        None => Ok(()),
    }
}

/// Whether the dependencies that the spec itself names are ready.
pub fn are_direct_ones_ready(observed: &Observed, spec: &ConfigurationSpec) -> bool {
    observed
        .dependencies_of(spec)
        .iter()
        .all(|name| problem(name, &observed.references.dependencies).is_none())
}

/// The digest of the spec's references to other Configurations.
pub fn wiring(key: &Key, spec: &ConfigurationSpec) -> String {
    key.digest(&(&spec.variables_from, &spec.depends_on))
}

/// What to remember when the applied recipe agrees with the dependencies as they are now.
pub fn consumed(observed: &Observed, key: &Key, spec: &ConfigurationSpec) -> Option<Consumed> {
    let digest = |name: String| {
        (
            name.clone(),
            observed
                .references
                .dependencies
                .get(&name)
                .and_then(|dependency| dependency.outputs_digest.clone()),
        )
    };
    let outputs: BTreeMap<_, _> = observed.dependencies_of(spec).into_iter().map(digest).collect();
    (!outputs.is_empty()).then(|| Consumed { wiring: wiring(key, spec), outputs })
}

/// The digest of the outputs of each dependency that has `watchOutputs`.
pub fn watched_outputs(observed: &Observed, spec: &ConfigurationSpec) -> BTreeMap<String, Option<String>> {
    let own = &observed.name.namespace;
    let watched = spec.depends_on.iter().flatten().filter(|reference| reference.watch_outputs == Some(true));
    let digests = watched.filter_map(|reference| {
        let name = reference.object_name(own).seen_from(own);
        let digest = observed.references.dependencies.get(&name)?.outputs_digest.clone();
        Some((name, digest))
    });
    digests.collect()
}

/// Whether the Configuration has consumed the current outputs of its direct dependencies.
pub fn has_consumed_all(observed: &Observed, ledger: &Ledger, spec: &ConfigurationSpec) -> bool {
    ledger.deployed.consumed == consumed(observed, &ledger.key, spec)
}

pub fn no_dependants(Facts { observed, now, .. }: &Facts) -> Result<(), Waiting> {
    // Configurations in a cycle with this one would wait for each other forever.
    let is_in_a_cycle = |name: &&String| {
        observed.references.dependencies.get(*name).is_some_and(|dependency| dependency.is_deleted)
    };
    let deleted_at = observed
        .configuration
        .as_ref()
        .and_then(|configuration| configuration.metadata.deletion_timestamp.as_ref());
    let deadline = after(deleted_at.map_or(*now, |time| time.0), FOREIGN_HOLD);
    let holds = |name: &&String| !is_in_a_cycle(name) && (!is_foreign(name) || *now < deadline);
    let dependants: Vec<_> = observed.lifecycle.dependants.iter().filter(holds).collect();
    if dependants.is_empty() {
        return Ok(());
    }
    let message = format!(
        "Nothing is destroyed while these Configurations depend on it: {}. Delete them, or remove their references.",
        text::list(&dependants, 10)
    );
    if !dependants.iter().any(|name| is_foreign(name)) {
        return Err(Waiting::new(Reason::DependencyNotReady, message));
    }
    if deleted_at.is_none() {
        let message = format!(
            "{message} Those of other namespaces count until spec.shareOutputs leaves them out, or for a day once \
             this Configuration is deleted."
        );
        return Err(Waiting::new(Reason::DependencyNotReady, message));
    }
    let message = format!(
        "{message} Those of other namespaces count until {deadline:.0}, or until spec.shareOutputs leaves them out."
    );
    Err(Waiting::new(Reason::DependencyNotReady, message).recheck_at(deadline))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controller::configuration::observed::dependency::Readiness;

    fn cycle_of_a(edges: &[(&str, &str)]) -> Option<String> {
        let mut all = BTreeMap::<String, Dependency>::new();
        edges
            .iter()
            .for_each(|(from, to)| all.entry((*from).into()).or_default().depends_on.push((*to).into()));
        let direct = edges.iter().filter(|(from, _)| *from == "a").map(|(_, to)| *to).collect();
        cycle("a", direct, &all).map(|names| names.concat())
    }

    #[test]
    fn only_a_way_back_to_oneself_is_ones_own_cycle() {
        assert_eq!(cycle_of_a(&[("a", "a")]).unwrap(), "aa");
        assert_eq!(cycle_of_a(&[("a", "b"), ("a", "x"), ("b", "c"), ("c", "a")]).unwrap(), "abca");
        assert_eq!(cycle_of_a(&[("a", "b"), ("a", "c"), ("b", "d"), ("c", "d")]), None);
        assert_eq!(cycle_of_a(&[("a", "b"), ("b", "c"), ("c", "b")]), None);
    }

    #[test]
    fn a_dependency_counts_once_it_is_ready_and_has_seen_the_outputs_of_its_own() {
        let cases: [(fn(&mut Dependency), _); 9] = [
            (|_| {}, None),
            (|db| db.is_deleted = true, Some("is being deleted")),
            (
                |db| db.readiness = Readiness::NotReady { reason: "Queued".into() },
                Some("is not ready (Queued)"),
            ),
            (|db| db.readiness = Readiness::Unknown, Some("has yet to be reconciled")),
            (|db| (db.readiness, db.is_running) = (Readiness::Unknown, true), Some("is being changed")),
            (|db| db.is_running = true, Some("is being changed")),
            (|db| db.is_applied = false, Some("is being changed")),
            (|db| db.has_newer_outputs = true, Some("is being changed")),
            (|db| db.consumed.clear(), Some("has yet to take in new outputs")),
        ];
        for (change, expected) in cases {
            let ready = Dependency { readiness: Readiness::Ready, is_applied: true, ..Dependency::default() };
            let network = Dependency { outputs_digest: Some("new".into()), ..ready.clone() };
            let consumed = [("network".into(), Some("new".into()))].into();
            let mut db = Dependency { depends_on: vec!["network".into()], consumed, ..ready };
            change(&mut db);
            let all = [("db".into(), db), ("network".into(), network)].into();
            assert_eq!(problem("db", &all).as_deref(), expected);
            assert_eq!(problem("cache", &all).unwrap(), "does not exist");
        }
    }
}
