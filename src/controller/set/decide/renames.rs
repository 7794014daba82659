//! Telling that a directory was renamed: a module has vanished, and a new one declares the same resources.
//!
//! A wrong guess gives a member another's module, and a missed one gives a second member. Either way the plan waits
//! for approval.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::model::set::catalog::Entry;
use crate::model::set::identity::Identity;
use crate::model::set::member::Member;
use crate::model::set::template::Template;

/// Comparing takes the product of two counts. Where it is larger, only paths that end alike are compared.
const MAX_PAIRS: usize = 10_000;

type Rename<'a> = (&'a Identity, &'a Arc<Member>);

/// By the member's name. `open` are the entries that no member has run yet.
pub fn find<'a>(
    template: &Template,
    vanished: &[&'a Arc<Member>],
    open: impl Iterator<Item = (&'a Identity, &'a Entry)>,
) -> BTreeMap<&'a str, Rename<'a>> {
    let mut groups = BTreeMap::<_, Group>::new();
    for member in vanished.iter().filter(|member| !member.is_deleted) {
        groups.entry((&member.record.shape, &member.identity.environment)).or_default().members.push(member);
    }
    for (identity, entry) in open {
        if let Some(group) = groups.get_mut(&(&entry.shape, &identity.environment)) {
            group.entries.push(identity);
        }
    }
    let groups = groups.into_values().flat_map(Group::split_if_large);
    let renames = groups.flat_map(|group| group.pairs(template));
    renames.map(|(identity, member)| (member.name.as_str(), (identity, member))).collect()
}

/// What is alike but for its path.
#[derive(Default)]
struct Group<'a> {
    members: Vec<&'a Arc<Member>>,
    entries: Vec<&'a Identity>,
}

impl<'a> Group<'a> {
    fn is_large(&self) -> bool {
        self.members.len() * self.entries.len() > MAX_PAIRS
    }

    fn split_if_large(self) -> Vec<Self> {
        if !self.is_large() {
            return vec![self];
        }
        let mut groups = BTreeMap::<_, Self>::new();
        let last = |identity: &'a Identity| identity.path.rsplit('/').next();
        self.members
            .into_iter()
            .for_each(|member| groups.entry(last(&member.identity)).or_default().members.push(member));
        self.entries.into_iter().for_each(|entry| groups.entry(last(entry)).or_default().entries.push(entry));
        groups.into_values().filter(|group| !group.is_large()).collect()
    }

    /// The pairs in which each is the other's only nearest.
    fn pairs(&self, template: &Template) -> Vec<Rename<'a>> {
        // A move must not change which Provider a state is used with, or which approvals it needs.
        let nearness = |from: &Identity, to: &Identity| {
            let shared = from.path.split('/').filter(|name| to.path.split('/').any(|other| other == *name));
            template.treats_alike(from, to).then(|| shared.count())
        };
        let sources: BTreeMap<_, _> = (self.entries.iter())
            .map(|to| {
                (*to, nearest(self.members.iter().map(|from| (nearness(&from.identity, to), &from.name))))
            })
            .collect();
        let pair = |member: &&'a Arc<Member>| {
            let to = nearest(self.entries.iter().map(|to| (nearness(&member.identity, to), *to)))?;
            (sources.get(to) == Some(&Some(&member.name))).then_some((to, *member))
        };
        self.members.iter().filter_map(pair).collect()
    }
}

/// `None` if none has a nearness, or several have the highest.
fn nearest<T>(candidates: impl Iterator<Item = (Option<usize>, T)>) -> Option<T> {
    let mut ranked = Vec::from_iter(candidates.filter(|(nearness, _)| nearness.is_some()));
    ranked.sort_by_key(|(nearness, _)| *nearness);
    let (best, candidate) = ranked.pop()?;
    ranked.last().is_none_or(|(second, _)| *second < best).then_some(candidate)
}
