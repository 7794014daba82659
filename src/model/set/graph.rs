//! The order of things that depend on each other.

use std::collections::{BTreeMap, BTreeSet};

/// What each node depends on. A dependency that is no node counts for nothing.
pub type Graph<N> = BTreeMap<N, BTreeSet<N>>;

/// Each node is in a later wave than its dependencies. The second list has the nodes in a cycle or after one.
pub fn waves<N: Ord>(graph: &Graph<N>) -> (Vec<Vec<&N>>, Vec<&N>) {
    let mut dependants = BTreeMap::<&N, Vec<&N>>::new();
    let mut waiting = BTreeMap::<&N, usize>::new();
    for (node, dependencies) in graph {
        for dependency in dependencies.iter().filter(|dependency| graph.contains_key(dependency)) {
            dependants.entry(dependency).or_default().push(node);
            *waiting.entry(node).or_default() += 1;
        }
    }
    let mut waves = Vec::new();
    let mut wave = Vec::from_iter(graph.keys().filter(|node| !waiting.contains_key(node)));
    while !wave.is_empty() {
        let mut next = Vec::new();
        for dependant in wave.iter().filter_map(|node| dependants.get(node)).flatten() {
            if let Some(count) = waiting.get_mut(dependant) {
                *count -= 1;
                next.extend((*count == 0).then_some(*dependant));
            }
        }
        waves.push(std::mem::replace(&mut wave, next));
    }
    (waves, waiting.into_iter().filter(|(_, count)| *count > 0).map(|(node, _)| node).collect())
}

/// The nodes that depend on each other, or lie between such nodes.
pub fn in_cycles<N: Ord + Clone>(graph: &Graph<N>) -> BTreeSet<N> {
    let (_, stuck) = waves(graph);
    let mut reversed: Graph<N> = stuck.iter().map(|node| ((*node).clone(), BTreeSet::new())).collect();
    for node in stuck {
        for dependency in graph.get(node).into_iter().flatten() {
            reversed.entry(dependency.clone()).and_modify(|dependants| _ = dependants.insert(node.clone()));
        }
    }
    waves(&reversed).1.into_iter().cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_holds_up_its_dependants_but_has_only_its_own_nodes() {
        let edges = [('a', "z"), ('b', "a"), ('c', "ab"), ('d', "ae"), ('e', "d"), ('f', "e")];
        let graph: Graph<char> =
            edges.into_iter().map(|(node, before)| (node, before.chars().collect())).collect();
        assert_eq!(waves(&graph), (vec![vec![&'a'], vec![&'b'], vec![&'c']], vec![&'d', &'e', &'f']));
        assert_eq!(in_cycles(&graph), ['d', 'e'].into());
    }
}
