//! Which member has the state that a `terraform_remote_state` reads.
//!
//! Nothing is evaluated. A part of a setting that the engine would compute matches anything, and of several members
//! that match, the one nearest to the reader counts.

use std::collections::BTreeMap;

use wildmatch::WildMatch;

use super::identity::Identity;
use crate::api::ConfigurationSpec;
use crate::api::names::ObjectName;
use crate::model::module::outline::{COMPUTED, StateAddress};
use crate::model::spec::placement;

/// The settings that tell the states in one place apart, each for some types of backend.
const NAMES: [&str; 6] = ["key", "prefix", "path", "address", "schema_name", "secret_suffix"];
/// The settings that say which place it is.
const PLACES: [&str; 4] = ["bucket", "storage_account_name", "container_name", "namespace"];

/// Where a member with this spec has its state. `None` if that is in Secrets, or in the chart's default backend.
pub fn address(spec: &ConfigurationSpec, of_module: Option<&StateAddress>) -> Option<StateAddress> {
    let backend = placement::wanted(&ObjectName::new("any", "any"), spec, "any").ok()?.external()?;
    let mut address = if backend.from_module {
        of_module?.clone()
    } else {
        StateAddress { type_: backend.type_, ..Default::default() }
    };
    for (name, value) in backend.settings {
        address.settings.insert(name, value.as_str().unwrap_or(COMPUTED).into());
    }
    address.settings.retain(|name, _| NAMES.contains(&name.as_str()) || PLACES.contains(&name.as_str()));
    Some(StateAddress { workspace: backend.workspace, ..address })
}

/// Whether two members with this address would surely share one state.
pub fn is_certain(address: &StateAddress, spec: &ConfigurationSpec) -> bool {
    spec.backend_secret().is_none() && !address.settings.values().any(|value| value.contains("${"))
}

/// The members that have an address, by its type and the name of the state.
#[derive(Default)]
pub struct Owners<'a>(BTreeMap<(&'a str, &'a str), Vec<(&'a Identity, &'a StateAddress)>>);

impl<'a> Owners<'a> {
    pub fn insert(&mut self, member: &'a Identity, address: &'a StateAddress) {
        if let Some(name) = name_of(address) {
            self.0.entry((&address.type_, name)).or_default().push((member, address));
        }
    }

    /// The members that may have this state.
    pub fn of(&self, wanted: &StateAddress) -> Vec<&'a Identity> {
        // A name that is wholly computed says nothing.
        let Some(name) = name_of(wanted).map(pattern).filter(|name| name.contains(char::is_alphanumeric))
        else {
            return Vec::new();
        };
        let start = name.split('*').next().unwrap_or_default();
        let near = self.0.range((wanted.type_.as_str(), start)..);
        let near = near.take_while(|((type_, name), _)| *type_ == wanted.type_ && name.starts_with(start));
        let name = WildMatch::new(&name);
        let named = near.filter(|((_, known), _)| name.matches(known)).flat_map(|(_, owners)| owners);
        named.filter(|(_, address)| is_in_the_place(wanted, address)).map(|(owner, _)| *owner).collect()
    }
}

/// `None` if there is no owner, or several are equally near.
pub fn nearest<'a>(reader: &Identity, owners: &[&'a Identity]) -> Option<&'a Identity> {
    let others = owners.iter().filter(|owner| **owner != reader);
    let mut ranked = Vec::from_iter(others.map(|owner| (nearness(reader, owner), *owner)));
    ranked.sort();
    let (best, owner) = ranked.pop()?;
    ranked.last().is_none_or(|(second, _)| *second < best).then_some(owner)
}

fn name_of(address: &StateAddress) -> Option<&str> {
    NAMES.iter().find_map(|name| address.settings.get(*name)).map(String::as_str)
}

fn is_in_the_place(wanted: &StateAddress, known: &StateAddress) -> bool {
    let fits =
        |wanted: &str, known: &str| known.contains("${") || WildMatch::new(&pattern(wanted)).matches(known);
    let places = PLACES.iter().filter_map(|name| wanted.settings.get(*name).zip(known.settings.get(*name)));
    let workspace = |address: &StateAddress| address.workspace.clone().unwrap_or("default".into());
    places.into_iter().all(|(wanted, known)| fits(wanted, known))
        && fits(&workspace(wanted), &workspace(known))
}

/// Whether the environment is the same, and then how many directories the paths have in common.
fn nearness(reader: &Identity, owner: &Identity) -> (bool, usize) {
    let shared = owner.path.split('/').filter(|name| reader.path.split('/').any(|own| own == *name));
    (reader.environment == owner.environment, shared.count())
}

/// Replaces each `${…}` with `*`.
fn pattern(written: &str) -> String {
    let mut parts = written.split("${");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |pattern, part| pattern + "*" + part.split_once('}').map_or("", |(_, rest)| rest))
}
