//! Applying after one's dependencies, and destroying before them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{Pass, Step, Verdict};
use crate::api::{ConfigurationSpec, Reason};
use crate::controller::configuration::observed::Dependency;
use crate::model::ledger::Consumed;
use crate::text;

pub fn rule_out_a_cycle(pass: &Pass, spec: &ConfigurationSpec) -> Step {
    let Some(cycle) = cycle(&pass.seen.name.name, spec.dependencies(), &pass.seen.dependencies) else {
        return Ok(());
    };
    let message = format!("The dependencies form a cycle: {}. Remove one of them.", cycle.join(" → "));
    Err(Verdict::new(Reason::DependencyCycle, message))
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
        let next = all.get(last).into_iter().flat_map(|it| &it.after).filter(|name| visited.insert(name));
        ways.extend(next.map(|name| [&way[..], &[name]].concat()));
    }
    None
}

/// Returns `Ok` if everything before this Configuration is ready, and has taken in the outputs of
/// what is before it in turn. So a change that arrives by two ways is applied once, not twice.
pub fn settled(pass: &Pass, spec: &ConfigurationSpec) -> Step {
    let all = &pass.seen.dependencies;
    let problem = |name: &str| {
        let Some(dependency) = all.get(name) else { return Some("does not exist".to_owned()) };
        let is_behind =
            |before: &String| dependency.consumed.get(before) != all.get(before).map(|it| &it.stamp);
        let behind =
            dependency.after.iter().any(is_behind).then(|| "has yet to take in new outputs".to_owned());
        dependency.problem.clone().or(behind)
    };
    let indirect = all.values().flat_map(|it| &it.after).map(String::as_str);
    let mut names = spec.dependencies().into_iter().chain(indirect);
    match names.find_map(|name| Some((name, problem(name)?))) {
        Some((name, problem)) => {
            Err(Verdict::new(Reason::DependencyNotReady, format!("Configuration {name} {problem}.")))
        }
        None => Ok(()),
    }
}

pub fn wiring(pass: &Pass, spec: &ConfigurationSpec) -> String {
    pass.ledger.key.digest(&(&spec.variables_from, &spec.depends_on))
}

/// Notes that what is applied agrees with the dependencies as they are now.
pub fn note_consumed(pass: &mut Pass, spec: &ConfigurationSpec) {
    let stamp =
        |name: &str| (name.to_owned(), pass.seen.dependencies.get(name).and_then(|it| it.stamp.clone()));
    let stamps: BTreeMap<_, _> = spec.dependencies().into_iter().map(stamp).collect();
    pass.ledger.consumed = (!stamps.is_empty()).then(|| Consumed { wiring: wiring(pass, spec), stamps });
}

pub fn wait_for_dependants(pass: &Pass) -> Step {
    // Those in a cycle with this one would wait for each other for ever.
    let is_in_a_cycle = |name: &&String| pass.seen.dependencies.get(*name).is_some_and(|it| it.is_deleted);
    let dependants: Vec<_> = pass.seen.dependants.iter().filter(|name| !is_in_a_cycle(name)).collect();
    if dependants.is_empty() {
        return Ok(());
    }
    let message = format!(
        "Nothing is destroyed while these Configurations depend on it: {}. Delete them, or remove their references.",
        text::list(&dependants, 10)
    );
    Err(Verdict::new(Reason::DependencyNotReady, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cycle_of_a(edges: &[(&str, &str)]) -> Option<String> {
        let mut all = BTreeMap::<String, Dependency>::new();
        edges.iter().for_each(|(from, to)| all.entry((*from).into()).or_default().after.push((*to).into()));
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
}
