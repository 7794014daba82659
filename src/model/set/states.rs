//! Where the members of a catalog have their states, and which of them read another's.

use std::collections::{BTreeMap, BTreeSet};

use super::fields::digest;
use super::graph::{self, Graph};
use super::identity::Identity;
use super::remote_state::{self, Owners};
use crate::api::ConfigurationSpec;
use crate::model::module::outline::StateAddress;
use crate::model::tree::Module;

#[derive(Clone, Debug, Default)]
pub struct States {
    places: BTreeMap<Identity, Place>,
    /// The states that each member reads with `terraform_remote_state`, if it reads any.
    wanted: BTreeMap<Identity, BTreeSet<StateAddress>>,
}

/// A state in an external backend.
#[derive(Clone, Debug)]
struct Place {
    address: StateAddress,
    /// A digest of the account that it is in, unless the address may stand for several states.
    account: Option<String>,
    /// What the module's own block says.
    of_module: Option<StateAddress>,
}

pub struct Readers {
    /// The members whose states each reader reads.
    pub reads: Graph<Identity>,
    /// These read each other's states, and so get no order.
    pub circular: BTreeSet<Identity>,
}

impl States {
    pub fn add(&mut self, member: &Identity, spec: &ConfigurationSpec, modules: &BTreeMap<String, Module>) {
        self.place(member, spec, modules.get(&member.path).and_then(|module| module.outline.backend.clone()));
        let wanted = remote_states(&member.path, modules);
        self.wanted.extend((!wanted.is_empty()).then(|| (member.clone(), wanted)));
    }

    /// For a member whose spec is another than the one that it was added with.
    pub fn relocate(&mut self, member: &Identity, spec: &ConfigurationSpec) {
        let of_module = self.places.remove(member).and_then(|place| place.of_module);
        self.place(member, spec, of_module);
    }

    fn place(&mut self, member: &Identity, spec: &ConfigurationSpec, of_module: Option<StateAddress>) {
        let Some(address) = remote_state::address(spec, of_module.as_ref()) else { return };
        let account =
            remote_state::is_certain(&address, spec).then(|| digest(&(spec.provider(), &spec.job_env)));
        self.places.insert(member.clone(), Place { address, account, of_module });
    }

    pub fn has_readers(&self) -> bool {
        !self.wanted.is_empty()
    }

    /// Each member whose state would be in the same place as another's, with one of those others.
    pub fn shared(&self) -> BTreeMap<&Identity, &Identity> {
        let mut users = BTreeMap::<_, Vec<&Identity>>::new();
        for (member, place) in self.places.iter().filter(|(_, place)| place.account.is_some()) {
            users.entry((&place.address, &place.account)).or_default().push(member);
        }
        let pairs = users.values().flat_map(|sharing| {
            sharing
                .iter()
                .filter_map(|member| Some((*member, *sharing.iter().find(|other| *other != member)?)))
        });
        pairs.collect()
    }

    pub fn readers(&self) -> Readers {
        let mut owners = Owners::default();
        self.places.iter().for_each(|(member, place)| owners.insert(member, &place.address));
        let mut candidates = BTreeMap::new();
        let mut reads = Graph::new();
        for (reader, wanted) in &self.wanted {
            let nearest = |wanted| {
                remote_state::nearest(reader, candidates.entry(wanted).or_insert_with(|| owners.of(wanted)))
            };
            reads.insert(reader.clone(), wanted.iter().filter_map(nearest).cloned().collect());
        }
        let circular = graph::in_cycles(&reads);
        for (_, owners) in reads.iter_mut().filter(|(reader, _)| circular.contains(reader)) {
            owners.retain(|owner| !circular.contains(owner));
        }
        Readers { reads, circular }
    }
}

/// Those that the module reads, itself or in the local modules that it calls.
fn remote_states(directory: &str, modules: &BTreeMap<String, Module>) -> BTreeSet<StateAddress> {
    let mut visited = BTreeSet::from([directory]);
    let mut unread = vec![directory];
    let mut found = BTreeSet::new();
    while let Some(directory) = unread.pop() {
        let Some(module) = modules.get(directory) else { continue };
        found.extend(module.outline.remote_states.iter().cloned());
        unread.extend(module.calls.iter().map(String::as_str).filter(|called| visited.insert(called)));
    }
    found
}
