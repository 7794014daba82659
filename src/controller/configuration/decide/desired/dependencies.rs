//! Applying after one's dependencies, and destroying before them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::api::{ConfigurationSpec, Reason};
use crate::controller::configuration::decide::halt::{Blocked, Waiting};
use crate::controller::configuration::observed::Observed;
use crate::controller::configuration::observed::dependency::{Dependency, Readiness};
use crate::model::inputs::Key;
use crate::model::ledger::Consumed;
use crate::text;

pub fn no_cycle(seen: &Observed, spec: &ConfigurationSpec) -> Result<(), Blocked> {
    let Some(cycle) = cycle(&seen.name.name, spec.dependencies(), &seen.dependencies) else { return Ok(()) };
    let message = format!("The dependencies form a cycle: {}. Remove one of them.", cycle.join(" → "));
    Err(Blocked::new(Reason::DependencyCycle, message))
}

/// The shortest way from `own` back to itself.
fn cycle<'a>(
    own: &'a str,
    direct: BTreeSet<&'a str>,
    all: &'a BTreeMap<String, Dependency>,
) -> Option<Vec<&'a str>> {
    let mut ways: VecDeque<_> = direct.iter().map(|name| vec![own, name]).collect();
    let mut visited = direct;
    while let Some(way) = ways.pop_front() {
        let last = *way.last()?;
        if last == own {
            return Some(way);
        }
        let next =
            all.get(last).into_iter().flat_map(|it| &it.depends_on).filter(|name| visited.insert(name));
        ways.extend(next.map(|name| [&way[..], &[name]].concat()));
    }
    None
}

/// Returns `Ok` if every dependency, however indirect, is ready and has seen the current outputs of its
/// own. If `app` depends on `db` and `cache`, and both depend on `network`, a change to `network`
/// therefore runs `app` once, after both.
pub fn ready(seen: &Observed, spec: &ConfigurationSpec) -> Result<(), Waiting> {
    let all = &seen.dependencies;
    let indirect = all.values().flat_map(|it| &it.depends_on).map(String::as_str);
    let mut names = spec.dependencies().into_iter().chain(indirect);
    match names.find_map(|name| Some((name, problem(name, all)?))) {
        Some((name, problem)) => {
            Err(Waiting::new(Reason::DependencyNotReady, format!("Configuration {name} {problem}.")))
        }
        None => Ok(()),
    }
}

fn problem(name: &str, all: &BTreeMap<String, Dependency>) -> Option<String> {
    let Some(it) = all.get(name) else { return Some("does not exist".into()) };
    let is_behind = |before: &String| it.consumed.get(before) != all.get(before).map(|it| &it.outputs_digest);
    Some(match &it.readiness {
        _ if it.is_deleted => "is being deleted".into(),
        Readiness::NotReady { reason } => format!("is not ready ({reason})"),
        Readiness::Unknown if !it.is_running => "has yet to be reconciled".into(),
        _ if it.is_running || !it.is_applied || it.has_newer_outputs => "is being changed".into(),
        _ if it.depends_on.iter().any(is_behind) => "has yet to take in new outputs".into(),
        _ => return None,
    })
}

/// The digest of the spec's references to other Configurations.
pub fn wiring(key: &Key, spec: &ConfigurationSpec) -> String {
    key.digest(&(&spec.variables_from, &spec.depends_on))
}

/// What to remember when the applied recipe agrees with the dependencies as they are now.
pub fn consumed(seen: &Observed, key: &Key, spec: &ConfigurationSpec) -> Option<Consumed> {
    let digest =
        |name: &str| (name.to_owned(), seen.dependencies.get(name).and_then(|it| it.outputs_digest.clone()));
    let outputs: BTreeMap<_, _> = spec.dependencies().into_iter().map(digest).collect();
    (!outputs.is_empty()).then(|| Consumed { wiring: wiring(key, spec), outputs })
}

pub fn no_dependants(seen: &Observed) -> Result<(), Waiting> {
    // Those in a cycle with this one would wait for each other for ever.
    let is_in_a_cycle = |name: &&String| seen.dependencies.get(*name).is_some_and(|it| it.is_deleted);
    let dependants: Vec<_> = seen.dependants.iter().filter(|name| !is_in_a_cycle(name)).collect();
    if dependants.is_empty() {
        return Ok(());
    }
    let message = format!(
        "Nothing is destroyed while these Configurations depend on it: {}. Delete them, or remove their references.",
        text::list(&dependants, 10)
    );
    Err(Waiting::new(Reason::DependencyNotReady, message))
}

#[cfg(test)]
mod tests {
    use super::*;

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
            (|it| it.is_deleted = true, Some("is being deleted")),
            (
                |it| it.readiness = Readiness::NotReady { reason: "Queued".into() },
                Some("is not ready (Queued)"),
            ),
            (|it| it.readiness = Readiness::Unknown, Some("has yet to be reconciled")),
            (|it| (it.readiness, it.is_running) = (Readiness::Unknown, true), Some("is being changed")),
            (|it| it.is_running = true, Some("is being changed")),
            (|it| it.is_applied = false, Some("is being changed")),
            (|it| it.has_newer_outputs = true, Some("is being changed")),
            (|it| it.consumed.clear(), Some("has yet to take in new outputs")),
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
