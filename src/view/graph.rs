//! The Configurations that one comes after, and those that come after it.

use std::collections::{BTreeMap, BTreeSet};

use kube::api::ListParams;
use serde::Serialize;

use super::cluster::Cluster;
use super::error::{Error, Result};
use super::status;
use crate::api::names::ObjectName;
use crate::api::{Attention, Configuration, Reason, ReasonKind};
use crate::store::configurations;

/// In each direction.
const MAX_NODES: usize = 30;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    namespace: String,
    name: String,
    /// That of `Ready`, or `Missing` or `Forbidden`.
    reason: String,
    kind: Option<ReasonKind>,
    attention: Option<Attention>,
    /// Each as `namespace/name`.
    depends_on: Vec<String>,
    #[serde(skip)]
    dependencies: BTreeSet<ObjectName>,
}

impl Node {
    fn of(it: &Configuration) -> Self {
        let dependencies = it.dependencies();
        let depends_on = dependencies.iter().map(ToString::to_string).collect();
        let unseen = Self::unseen(ObjectName::of(&it.metadata), status::reason(it));
        Self {
            kind: it.reason().map(Reason::kind),
            attention: status::attention(it),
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

/// Those that come after it are looked for in its own namespace, if the person may list that.
pub async fn around(cluster: &Cluster, it: &Configuration) -> Result<Vec<Node>> {
    let own = ObjectName::of(&it.metadata);
    let mut nodes = BTreeMap::from([(own.clone(), Node::of(it))]);
    while let Some(name) =
        nodes.values().flat_map(|it| &it.dependencies).find(|it| !nodes.contains_key(it)).cloned()
        && nodes.len() < MAX_NODES
    {
        let node = match cluster.configuration_named(&name).await {
            Err(Error::NotFound(_)) => Node::unseen(name.clone(), "Missing"),
            Err(Error::Forbidden(_)) => Node::unseen(name.clone(), "Forbidden"),
            found => Node::of(&found?),
        };
        nodes.insert(name, node);
    }
    let keep = |it: Configuration| {
        Some((ObjectName::of(&it.metadata), Node::of(&it))).filter(|it| !it.1.dependencies.is_empty())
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
        neighbours.iter().find(|(name, it)| !later.contains(name) && !it.dependencies.is_disjoint(&later))
        && later.len() < MAX_NODES
    {
        later.insert(name.clone());
        nodes.insert(name.clone(), node.clone());
    }
    Ok(nodes.into_values().collect())
}
