//! A Configuration's dependencies and dependents.

use std::collections::{BTreeMap, BTreeSet};

use kube::api::ListParams;
use serde::Serialize;

use super::cluster::Cluster;
use super::error::{Error, Result};
use super::status;
use crate::api::names::ObjectName;
use crate::api::{Attention, Configuration, Reason, ReasonKind};
use crate::store::configurations;

/// The limit in each direction.
const MAX_NODES: usize = 30;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    namespace: String,
    name: String,
    /// The reason of the `Ready` condition, or `Missing` or `Forbidden`.
    reason: String,
    kind: Option<ReasonKind>,
    attention: Option<Attention>,
    /// Each as `namespace/name`.
    depends_on: Vec<String>,
    #[serde(skip)]
    dependencies: BTreeSet<ObjectName>,
}

impl Node {
    fn of(configuration: &Configuration) -> Self {
        let dependencies = configuration.dependencies();
        let depends_on = dependencies.iter().map(ToString::to_string).collect();
        let unseen = Self::unseen(ObjectName::of(&configuration.metadata), status::reason(configuration));
        Self {
            kind: configuration.reason().map(Reason::kind),
            attention: status::attention(configuration),
            depends_on,
            dependencies,
            ..unseen
        }
    }

    fn unseen(ObjectName { namespace, name }: ObjectName, reason: &str) -> Self {
        Self {
            namespace,
            name,
            reason: reason.into(),
            kind: None,
            attention: None,
            depends_on: Vec::new(),
            dependencies: BTreeSet::new(),
        }
    }
}

/// Dependents are searched only in the Configuration's namespace, and only if the user may list there.
pub async fn around(cluster: &Cluster, configuration: &Configuration) -> Result<Vec<Node>> {
    let own = ObjectName::of(&configuration.metadata);
    let mut nodes = BTreeMap::from([(own.clone(), Node::of(configuration))]);
    while let Some(name) = nodes
        .values()
        .flat_map(|node| &node.dependencies)
        .find(|dependency| !nodes.contains_key(dependency))
        .cloned()
        && nodes.len() < MAX_NODES
    {
        let node = match cluster.configuration_named(&name).await {
            Err(Error::NotFound(_)) => Node::unseen(name.clone(), "Missing"),
            Err(Error::Forbidden(_)) => Node::unseen(name.clone(), "Forbidden"),
            found => Node::of(&found?),
        };
        nodes.insert(name, node);
    }
    let keep = |neighbour: Configuration| {
        Some((ObjectName::of(&neighbour.metadata), Node::of(&neighbour)))
            .filter(|entry| !entry.1.dependencies.is_empty())
    };
    let neighbours =
        match configurations::list(&cluster.client, Some(&own.namespace), ListParams::default(), keep)
            .await
            .map_err(Error::from)
        {
            Err(Error::Forbidden(_)) => Vec::new(),
            listed => listed?,
        };
    let mut later = BTreeSet::from([own]);
    while let Some((name, node)) =
        neighbours.iter().find(|(name, node)| !later.contains(name) && !node.dependencies.is_disjoint(&later))
        && later.len() < MAX_NODES
    {
        later.insert(name.clone());
        nodes.insert(name.clone(), node.clone());
    }
    Ok(nodes.into_values().collect())
}
