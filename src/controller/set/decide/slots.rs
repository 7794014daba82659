//! Which Configuration runs each entry of a catalog, and what has become of the members that run none.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{adoption, renames};
use crate::controller::set::observed::{Observed, Other};
use crate::model::set::catalog::{Catalog, Entry};
use crate::model::set::graph::Graph;
use crate::model::set::identity::Identity;
use crate::model::set::ledger::{Origin, SetLedger};
use crate::model::set::member::Member;
use crate::model::set::template::Template;

pub enum Slot<'a> {
    Member(&'a Arc<Member>),
    /// The member's directory has moved here.
    Renamed(&'a Arc<Member>),
    /// A Configuration that is no member may run it already.
    Other(&'a Other),
    /// A member of this name is to be created.
    Free(Origin),
    /// Creating or writing the member could make its infrastructure a second time. `why` is a sentence.
    Contested {
        name: String,
        why: String,
    },
}

pub struct Slots<'a> {
    pub catalog: &'a Catalog,
    pub by_identity: BTreeMap<&'a Identity, Slot<'a>>,
    by_name: HashMap<&'a str, &'a Member>,
    /// Replaces [`Entry::reads`], if members were renamed.
    reads: Option<Graph<Identity>>,
    /// Members that have run, and whose directory or variables file is gone.
    pub vanished: Vec<&'a Arc<Member>>,
    /// Members that have run, and whose module is still there, though the set no longer covers it.
    pub uncovered: Vec<&'a Arc<Member>>,
    /// Members that have made nothing, and that no entry needs.
    pub unneeded: Vec<&'a Arc<Member>>,
}

impl Slot<'_> {
    pub fn name(&self) -> &str {
        match self {
            Self::Member(member) | Self::Renamed(member) => &member.name,
            Self::Other(other) => &other.configuration.name,
            Self::Free(Origin { name, .. }) | Self::Contested { name, .. } => name,
        }
    }

    /// The directory that the member was made for, if that is known.
    pub fn first_path(&self) -> Option<&str> {
        match self {
            Self::Member(member) | Self::Renamed(member) => member.record.first_path.as_deref(),
            Self::Other(other) => other.configuration.record.first_path.as_deref(),
            Self::Free(origin) => Some(&origin.first_path),
            Self::Contested { .. } => None,
        }
    }
}

impl<'a> Slots<'a> {
    pub fn new(observed: &'a Observed, catalog: &'a Catalog) -> Self {
        Self::among(observed, catalog, |_| true)
    }

    /// For the catalog of a pull request, which also lacks the members that the branch has gained since.
    pub fn among(
        observed: &'a Observed,
        catalog: &'a Catalog,
        may_have_vanished: impl Fn(&Member) -> bool,
    ) -> Self {
        let (vanished, uncovered, unneeded) = Default::default();
        let by_name = observed.members.iter().map(|member| (member.name.as_str(), &**member)).collect();
        let mut slots = Self {
            catalog,
            by_identity: BTreeMap::new(),
            by_name,
            reads: None,
            vanished,
            uncovered,
            unneeded,
        };
        let mut members = Vec::from_iter(&observed.members);
        // Of two members for one entry, the first gets it.
        members.sort_by_key(|member| {
            (!member.progress.has_applied, member.has_edited_path(), !member.is_pinned(), &member.name)
        });
        members.into_iter().for_each(|member| slots.place(&observed.template, member));
        slots.vanished.retain(|member| may_have_vanished(member));
        slots.follow_renames(observed);
        slots.fill_the_rest(observed);
        let first_paths =
            slots.by_identity.iter().filter_map(|(identity, slot)| Some((*identity, slot.first_path()?)));
        let renamed = first_paths.filter(|(identity, first_path)| identity.path != *first_path);
        slots.reads = catalog.reads_after(&observed.template, renamed);
        slots
    }

    /// The entry, with the members whose states it reads where those states really are.
    pub fn with_its_reads<'e>(&self, identity: &Identity, entry: &'e Entry) -> Cow<'e, Entry> {
        match self.reads.as_ref().and_then(|reads| reads.get(identity)) {
            Some(reads) if *reads != entry.reads => {
                Cow::Owned(Entry { reads: reads.clone(), ..entry.clone() })
            }
            _ => Cow::Borrowed(entry),
        }
    }

    pub fn name_of(&self, identity: &Identity) -> Option<String> {
        self.by_identity.get(identity).map(|slot| slot.name().to_owned())
    }

    pub fn member(&self, name: &str) -> Option<&'a Member> {
        self.by_name.get(name).copied()
    }

    /// For the slots of the newest commit.
    pub fn remember_origins(&self, observed: &Observed, ledger: &mut SetLedger) {
        let set = &observed.template.set.name;
        let origin = |(identity, slot): (&&Identity, &Slot)| {
            let origin = match slot {
                Slot::Member(member) | Slot::Renamed(member) => {
                    Origin { name: member.name.clone(), first_path: member.record.first_path.clone()? }
                }
                _ => ledger.origins.get(&identity.to_string())?.clone(),
            };
            let is_usual = origin.first_path == identity.path && origin.name == identity.name(set);
            (!is_usual).then(|| (identity.to_string(), origin))
        };
        ledger.origins = self.by_identity.iter().filter_map(origin).collect();
    }

    fn place(&mut self, template: &Template, member: &'a Arc<Member>) {
        // Whoever may edit one member must not get it what the set gives to another.
        let given = member.record.path.clone().map(|path| Identity { path, ..member.identity.clone() });
        if member.has_edited_path()
            && given.is_some_and(|given| !template.treats_alike(&given, &member.identity))
        {
            return self.uncovered.push(member);
        }
        let Some((identity, _)) = self.catalog.entries.get_key_value(&member.identity) else {
            let mut needed = [&member.identity.path].into_iter().chain(&member.record.var_file);
            let exists = needed.all(|path| self.catalog.may_have(path));
            // A mistake in an edit must not lead to a destroy.
            return match (member.has_run(), exists || member.has_edited_path()) {
                (false, _) => self.unneeded.push(member),
                (true, true) => self.uncovered.push(member),
                (true, false) => self.vanished.push(member),
            };
        };
        match self.by_identity.get(identity).map(|slot| slot.name().to_owned()) {
            None => _ = self.by_identity.insert(identity, Slot::Member(member)),
            Some(_) if !member.progress.has_applied && !member.has_edited_path() => {
                self.unneeded.push(member)
            }
            Some(name) => {
                let why = format!("{} runs {identity} too. Correct spec.path on one of them.", member.name);
                self.by_identity.insert(identity, Slot::Contested { name, why });
                self.uncovered.push(member);
            }
        }
    }

    fn follow_renames(&mut self, observed: &'a Observed) {
        let is_open = |identity: &Identity| match self.by_identity.get(identity) {
            Some(Slot::Member(member)) => !member.has_run(),
            other => other.is_none(),
        };
        let open = self.catalog.entries.iter().filter(|(identity, _)| is_open(identity));
        let renames = renames::find(&observed.template, &self.vanished, open);
        self.vanished.retain(|member| !renames.contains_key(member.name.as_str()));
        for (identity, member) in renames.into_values() {
            if let Some(Slot::Member(replaced)) = self.by_identity.insert(identity, Slot::Renamed(member)) {
                self.unneeded.push(replaced);
            }
        }
    }

    fn fill_the_rest(&mut self, observed: &'a Observed) {
        let everyone =
            observed.members.iter().chain(observed.others.iter().map(|other| &other.configuration));
        let by_name: HashMap<_, _> = everyone.map(|holder| (holder.name.as_str(), holder)).collect();
        let mut by_path = HashMap::<&str, Vec<&Other>>::new();
        for other in observed.others_in_the_repository() {
            by_path.entry(&other.configuration.identity.path).or_default().push(other);
        }
        let set = &observed.template.set.name;
        for (identity, entry) in &self.catalog.entries {
            if self.by_identity.contains_key(identity) {
                continue;
            }
            let usual = || Origin { name: identity.name(set), first_path: identity.path.clone() };
            let origin = observed.ledger.origins.get(&identity.to_string()).cloned().unwrap_or_else(usual);
            let name = origin.name.clone();
            let mut others = by_path.get(identity.path.as_str()).into_iter().flatten();
            let other =
                others.find(|other| adoption::may_run(observed, self.catalog, other, identity, entry));
            let slot = match (other, self.predecessor(identity), by_name.get(name.as_str())) {
                (Some(other), ..) => Slot::Other(other),
                (_, Some(member), _) => {
                    let why = format!(
                        "{} may have its state, and no longer fits it. Undo that change, or move the state and \
                         delete that member.",
                        member.name
                    );
                    Slot::Contested { name, why }
                }
                (.., None) => Slot::Free(origin),
                (.., Some(holder)) if holder.set.as_ref() == Some(set) => {
                    Slot::Free(Origin { name: identity.other_name(set, &holder.identity), ..usual() })
                }
                (.., Some(_)) => Slot::Contested { name, why: "Another Configuration has that name.".into() },
            };
            self.by_identity.insert(identity, slot);
        }
    }

    /// A member that was made for this module, before it had environments, had others, or had its path edited.
    fn predecessor(&self, identity: &Identity) -> Option<&Member> {
        let is_at_the_path = |member: &&&Arc<Member>| member.identity.path == identity.path;
        let has_other_environments =
            |member: &&&Arc<Member>| member.identity.environment.is_some() != identity.environment.is_some();
        let was_here = |member: &&&Arc<Member>| {
            member.was_written_for(&identity.path) && member.identity.environment == identity.environment
        };
        let regrouped =
            self.uncovered.iter().chain(&self.vanished).filter(is_at_the_path).find(has_other_environments);
        regrouped.or(self.uncovered.iter().find(was_here)).map(|member| &***member)
    }
}
