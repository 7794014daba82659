//! `tree`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::args::Selection;
use super::session::Session;
use super::status;
use super::terminal::{self, BAD, Span};
use crate::api::Configuration;
use crate::api::names::ObjectName;
use crate::view::error::Result;

struct Tree<'a> {
    all: BTreeMap<ObjectName, &'a Configuration>,
    /// A Configuration's dependencies are shown once, however many paths lead to the Configuration.
    shown: BTreeSet<ObjectName>,
    rows: Vec<(String, ObjectName, &'static str)>,
}

pub async fn show(session: &Session, name: Option<&str>, selection: &Selection) -> Result {
    let everyone = session.select(&Selection { selector: None, ..*selection }).await?;
    let chosen = match (name, &selection.selector) {
        (Some(name), _) => vec![session.configuration(name).await?],
        (None, Some(_)) => session.select(selection).await?,
        (None, None) => everyone.clone(),
    };
    let all = everyone
        .iter()
        .map(|configuration| (ObjectName::of(&configuration.metadata), configuration))
        .collect();
    let mut tree = Tree { all, shown: BTreeSet::new(), rows: Vec::new() };

    // Start with the Configurations that nothing depends on. Any that remain afterwards are in a cycle.
    let needed: BTreeSet<_> = chosen.iter().flat_map(Configuration::dependencies).collect();
    let mut roots: Vec<_> =
        chosen.iter().map(|configuration| ObjectName::of(&configuration.metadata)).collect();
    roots.sort_by_key(|name| needed.contains(name));
    for root in roots {
        if !tree.shown.contains(&root) {
            tree.add(root, String::new(), "");
        }
    }

    let is_listed =
        |name: &ObjectName| session.scope(selection).0.is_none_or(|namespace| namespace == name.namespace);
    let health = |name: &ObjectName| match tree.all.get(name) {
        Some(configuration) => status::health(configuration),
        None if is_listed(name) => Span(BAD, "Missing".into()),
        None => "InAnotherNamespace".into(),
    };
    let entry = |name: &ObjectName| {
        let after = tree.all.get(name).map(|configuration| configuration.dependencies()).unwrap_or_default();
        let after: Vec<_> = after.iter().map(|dependency| dependency.seen_from(&name.namespace)).collect();
        json!({"namespace": name.namespace, "name": name.name, "reason": health(name).1, "dependsOn": after})
    };
    session.print(&json!({"items": tree.shown.iter().map(entry).collect::<Vec<_>>()}), || {
        let skipped = usize::from(!selection.all_namespaces);
        let rows = tree.rows.iter().map(|(branch, name, remark)| {
            let cells = [
                name.namespace.as_str().into(),
                format!(
                    "{branch}{}{remark}",
                    if is_listed(name) { name.name.clone() } else { name.to_string() }
                )
                .into(),
                health(name),
            ];
            cells.into_iter().skip(skipped).collect()
        });
        terminal::table(&["NAMESPACE", "NAME", "STATUS"][skipped..], rows.collect())
    })
}

impl Tree<'_> {
    fn add(&mut self, name: ObjectName, indent: String, branch: &str) {
        let below = self.all.get(&name).map(|configuration| configuration.dependencies()).unwrap_or_default();
        let is_repeated = !self.shown.insert(name.clone()) && !below.is_empty();
        self.rows.push((format!("{indent}{branch}"), name, if is_repeated { " (see above)" } else { "" }));
        let indent = indent + &branch.replace("├─", "│ ").replace("└─", "  ");
        let count = if is_repeated { 0 } else { below.len() };
        for (index, dependency) in below.into_iter().enumerate().take(count) {
            self.add(dependency, indent.clone(), if index + 1 == count { "└─ " } else { "├─ " });
        }
    }
}
