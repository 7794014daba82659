//! What Atlantis's projects become in a set.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::atlantis::{Atlantis, Project};
use super::layers::{self, pattern, push};
use crate::model::set::catalog::Catalog;
use crate::model::set::identity::{Identity, slug};
use crate::model::tree::{self, Tree};
use crate::text;

/// Adds the fields that decide which members there are. `discovered` has those that there would be without them.
pub fn select(set: &mut Value, atlantis: &Atlantis, discovered: &Catalog, tree: &Tree) {
    let mut by_directory = BTreeMap::<&str, Vec<&Project>>::new();
    atlantis
        .projects
        .iter()
        .for_each(|project| by_directory.entry(&project.directory).or_default().push(project));
    let found = BTreeSet::from_iter(discovered.entries.keys().map(|member| member.path.as_str()));
    // Where the two agree, a new directory needs no edit of the set.
    if !atlantis.discovers && !found.iter().eq(by_directory.keys()) {
        set["include"] = by_directory.keys().map(|directory| pattern(directory)).collect();
        let is_below =
            |path: &str, above: &str| path.strip_prefix(above).is_some_and(|rest| rest.starts_with('/'));
        for unlisted in found.iter().filter(|path| !by_directory.contains_key(*path)) {
            let mut listed = by_directory.keys();
            if listed.clone().any(|path| is_below(unlisted, path))
                && !listed.any(|path| is_below(path, unlisted))
            {
                push(&mut set["exclude"], json!(pattern(unlisted)));
            }
        }
    }
    if atlantis.discovers {
        atlantis.ignored_paths.iter().for_each(|ignored| push(&mut set["exclude"], json!(ignored)));
    }

    // The first rule that matches counts, and a rule matches the directories below its own too.
    let mut rules = BTreeMap::<_, (Value, Vec<String>)>::new();
    for (directory, projects) in &by_directory {
        let rule = environment_rule(directory, projects, tree);
        let is_plain = discovered
            .at(directory)
            .all(|(member, entry)| member.environment.is_none() && entry.problem.is_none());
        let is_nested = by_directory.keys().any(|above| directory.starts_with(&format!("{above}/")));
        if rule != json!({}) || !is_plain || is_nested {
            let deepest_first = usize::MAX - directory.split('/').count();
            rules
                .entry((deepest_first, rule.to_string()))
                .or_insert((rule, Vec::new()))
                .1
                .push(pattern(directory));
        }
    }
    for (mut rule, patterns) in rules.into_values() {
        rule["match"] = json!(patterns);
        push(&mut set["environments"], rule);
    }
}

fn environment_rule(directory: &str, projects: &[&Project], tree: &Tree) -> Value {
    if projects.iter().any(|project| project.workspace.is_some()) {
        let names = BTreeSet::from_iter(
            projects.iter().map(|project| project.workspace.as_deref().unwrap_or("default")),
        );
        // Atlantis passes these files by itself.
        let has_files = names
            .iter()
            .any(|name| tree.files.contains_key(&tree::join(directory, &format!("env/{name}.tfvars"))));
        return if has_files {
            json!({"workspaces": names, "varFile": "env/*.tfvars"})
        } else {
            json!({"workspaces": names})
        };
    }
    let Some(file) =
        projects.iter().find_map(|project| project.var_files.last()).filter(|_| projects.len() > 1)
    else {
        return json!({});
    };
    let extension = if file.ends_with(".json") { "*.tfvars.json" } else { "*.tfvars" };
    let glob = tree::join(tree::parent(file), extension);
    let to_the_root = "../".repeat(directory.split_terminator('/').count());
    json!({"varFile": glob.strip_prefix(&tree::join(directory, "")).map_or(format!("{to_the_root}{glob}"), Into::into)})
}

/// The member that each project has become, and a sentence about those that have become none.
pub fn pair<'a>(
    atlantis: &'a Atlantis,
    catalog: &Catalog,
) -> (BTreeMap<Identity, &'a Project>, Option<String>) {
    let mut paired = BTreeMap::new();
    let mut lost = Vec::new();
    for project in &atlantis.projects {
        let mut entries = catalog.at(&project.directory);
        let found =
            entries.find(|(_, entry)| match (&entry.environment.workspace, &entry.environment.var_file) {
                (Some(workspace), _) => workspace == project.workspace.as_deref().unwrap_or("default"),
                (None, Some(file)) => project.var_files.contains(file),
                (None, None) => true,
            });
        match found.filter(|(member, _)| !paired.contains_key(*member)) {
            Some((member, _)) => _ = paired.insert(member.clone(), project),
            None => lost.push(project.name.clone().unwrap_or(project.directory.clone())),
        }
    }
    let note =
        format!("These projects of atlantis.yaml give no member of their own: {}.", text::list(&lost, 10));
    (paired, (!lost.is_empty()).then_some(note))
}

/// Adds what the projects say about each member's files and order.
pub fn carry_over(
    set: &mut Value,
    set_name: &str,
    catalog: &Catalog,
    projects: &BTreeMap<Identity, &Project>,
) {
    let mut assign = |field: &[&str], of: &dyn Fn(&Identity, &Project) -> Value| {
        let value = |member: &Identity| projects.get(member).map_or(json!([]), |project| of(member, project));
        layers::assign(
            set,
            field,
            &catalog.entries.keys().map(|member| (member.clone(), value(member))).collect(),
            &json!([]),
        );
    };
    assign(&["git", "watchPaths"], &|_, project| json!(project.watch_paths));
    assign(&["varFiles"], &|member, project| {
        let own = catalog.entries.get(member).and_then(|entry| entry.environment.var_file.as_ref());
        let is_added_anyway = own.is_some() && project.var_files.last() == own;
        json!(project.var_files[..project.var_files.len() - usize::from(is_added_anyway)])
    });
    assign(&["dependsOn"], &|_, project| {
        let named = projects
            .iter()
            .filter(|(_, other)| other.name.as_ref().is_some_and(|name| project.depends_on.contains(name)));
        named.map(|(member, _)| json!({"name": member.name(set_name)})).collect()
    });
}

/// One for each `execution_order_group`, if there are several. A directory whose environments are in different groups
/// needs a stage for each environment.
pub fn stages(projects: &BTreeMap<Identity, &Project>) -> Vec<Value> {
    let orders = BTreeSet::from_iter(projects.values().map(|project| project.order));
    if orders.len() < 2 {
        return Vec::new();
    }
    let placed = BTreeSet::from_iter(projects.iter().map(|(member, project)| (&member.path, project.order)));
    let mut groups = BTreeMap::<_, BTreeSet<String>>::new();
    for (member, project) in projects {
        let is_split = placed.range((&member.path, i64::MIN)..=(&member.path, i64::MAX)).count() > 1;
        let number = orders.range(..=project.order).count();
        groups
            .entry((number, member.environment.as_ref().filter(|_| is_split)))
            .or_default()
            .insert(pattern(&member.path));
    }
    let stage = |((number, environment), patterns): ((usize, Option<&String>), _)| match environment {
        None => json!({"name": format!("group-{number}"), "match": patterns}),
        Some(name) => {
            json!({"name": format!("group-{number}-{}", slug(name)), "match": patterns, "environments": [name]})
        }
    };
    groups.into_iter().map(stage).collect()
}
