//! Stages from the names of a repository's environments and directories.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::layers::pattern;
use crate::model::set::environments::{STAGES, stage_of};
use crate::model::set::identity::Identity;

#[derive(Default)]
struct Selectors<'a> {
    environments: BTreeSet<&'a str>,
    directories: BTreeSet<&'a str>,
}

/// None if the members are not in several kinds of environment.
pub fn guess<'a>(members: impl Iterator<Item = &'a Identity>) -> Vec<Value> {
    let mut by_stage = BTreeMap::<usize, Selectors>::new();
    let (mut staged, mut shared) = (BTreeSet::new(), BTreeSet::new());
    for member in members {
        let of_environment = member.environment.as_deref().and_then(|name| Some((stage_of(name)?, name)));
        let directories = member.path.split('/').filter_map(|name| Some((stage_of(name)?, name)));
        match (of_environment, directories.max()) {
            (Some((stage, name)), _) => _ = by_stage.entry(stage).or_default().environments.insert(name),
            (None, Some((stage, name))) => _ = by_stage.entry(stage).or_default().directories.insert(name),
            (None, None) => {
                shared.insert(member.path.as_str());
                continue;
            }
        }
        staged.insert(member.path.as_str());
    }
    if by_stage.len() < 2 {
        return Vec::new();
    }
    // Environments read what they share, so that comes first.
    let shared =
        BTreeSet::from_iter(shared.into_iter().filter_map(|path| widest(path, &staged)).map(pattern));
    let mut stages = Vec::from_iter((!shared.is_empty()).then(|| json!({"name": "shared", "match": shared})));
    for (stage, Selectors { environments, directories }) in by_stage {
        let mut name = STAGES[stage].0.to_owned();
        if !environments.is_empty() {
            stages.push(json!({"name": name, "environments": environments}));
            name += "-directories";
        }
        if !directories.is_empty() {
            let patterns = Vec::from_iter(directories.iter().map(|name| format!("**/{}", pattern(name))));
            stages.push(json!({"name": name, "match": patterns}));
        }
    }
    stages
}

/// The highest directory on the way to `path` that has none of `staged` in it.
fn widest<'a>(path: &'a str, staged: &BTreeSet<&str>) -> Option<&'a str> {
    let has_none = |directory: &&str| {
        !staged.iter().any(|other| {
            other.strip_prefix(directory).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        })
    };
    path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]).find(has_none)
}
