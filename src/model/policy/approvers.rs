//! Whether the approvals of a plan satisfy the approvers that policies name.

use std::collections::BTreeSet;

use super::Policy;
use crate::api::Approvers;
use crate::api::names::AUTHOR;
use crate::text;

/// Someone whose name and groups are proven.
#[derive(Clone, Copy)]
pub struct Approver<'a> {
    pub name: &'a str,
    pub groups: &'a [String],
}

#[derive(Debug, Default, PartialEq)]
pub struct Quorum {
    /// The approvers who count for at least one policy.
    pub counted: BTreeSet<String>,
    /// A sentence for each policy that is not satisfied.
    pub missing: Vec<String>,
}

impl Quorum {
    /// `None` if no policy names approvers. `author` is who last changed the spec, if that is proven.
    pub fn of(policies: &[&Policy], approvals: &[Approver], author: Option<&str>) -> Option<Self> {
        let mut quorum = None::<Self>;
        for policy in policies.iter().filter(|policy| policy.is_enforced()) {
            let Some(wanted) = &policy.spec.approvers else { continue };
            let excludes_author = wanted.exclude_author == Some(true);
            let counts = |approver: &&Approver| {
                is_named(wanted, approver) && !(excludes_author && Some(approver.name) == author)
            };
            let counted: BTreeSet<_> =
                approvals.iter().filter(counts).map(|approver| approver.name.to_owned()).collect();
            // If the author is unknown, one extra approval ensures that enough approvers are not the author.
            let needed =
                wanted.count.unwrap_or(1) as usize + usize::from(excludes_author && author.is_none());
            let but = match author {
                _ if !excludes_author => String::new(),
                Some(author) => format!(", and not from the author, {}", text::line(author, 200)),
                None => format!(
                    ". That is one more than its count, since the annotation {AUTHOR} does not prove who the author is"
                ),
            };
            let quorum = quorum.get_or_insert_default();
            quorum.missing.extend((counted.len() < needed).then(|| {
                let name = &policy.name;
                let has = counted.len();
                format!(
                    "ConfigurationPolicy {name} has {has} of {needed} approvals from {}{but}.",
                    describe(wanted)
                )
            }));
            quorum.counted.extend(counted);
        }
        quorum
    }
}

fn is_named(Approvers { users, groups, .. }: &Approvers, approver: &Approver) -> bool {
    (users.is_empty() && groups.is_empty())
        || users.iter().any(|user| user == approver.name)
        || groups.iter().any(|group| approver.groups.contains(group))
}

/// Such as `ann, group dba`.
pub fn describe(Approvers { users, groups, .. }: &Approvers) -> String {
    let names: Vec<_> =
        users.iter().cloned().chain(groups.iter().map(|group| format!("group {group}"))).collect();
    if names.is_empty() { "anyone who may approve".into() } else { text::line(&text::list(&names, 5), 400) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn different_people_count_for_each_policy_that_names_them_and_the_author_for_none_that_excludes_them() {
        let dba = json!({"groups": ["dba"], "count": 2});
        let four_eyes = json!({"excludeAuthor": true});
        let groups = ["dba".to_owned()];
        for (wanted, names, author, is_met) in [
            (vec![&dba], &["ann", "bob"][..], None, true),
            (vec![&dba], &["ann", "ann"], None, false),
            (vec![&dba], &["ann", "outsider"], None, false),
            (vec![&dba, &json!({"users": ["outsider"]})], &["ann", "bob"], None, false),
            (vec![&dba, &json!({"users": ["ann"]})], &["ann", "bob"], Some("ann"), true),
            (vec![&four_eyes], &["ann"], Some("ann"), false),
            (vec![&four_eyes], &["outsider"], Some("ann"), true),
            (vec![&four_eyes], &["ann"], None, false),
            (vec![&four_eyes], &["ann", "bob"], None, true),
        ] {
            let policies: Vec<_> = wanted
                .iter()
                .map(|approvers| Policy::from_json("p", json!({"approvers": approvers})))
                .collect();
            let approver = |name: &&'static str| Approver {
                name,
                groups: if *name == "outsider" { &[] } else { &groups },
            };
            let quorum =
                Quorum::of(&Vec::from_iter(&policies), &Vec::from_iter(names.iter().map(approver)), author);
            assert_eq!(quorum.unwrap().missing.is_empty(), is_met, "{wanted:?} {names:?} {author:?}");
        }
        let audit = Policy::from_json("p", json!({"approvers": dba, "enforcement": "Audit"}));
        assert_eq!(Quorum::of(&[&audit], &[], None), None);
    }
}
