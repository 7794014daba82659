//! What distinguishes the members of a set, and the name that follows from it.

use std::fmt;

use serde::Serialize;

use crate::api::names::letters;

/// Leaves room for the suffixes of the objects that are named after a member.
const MAX_NAME: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Identity {
    /// The module's directory. Empty for the repository's root.
    pub path: String,
    pub environment: Option<String>,
}

impl Identity {
    /// Such as `platform.envs.prod.network`, or `platform.network--prod` with an environment.
    ///
    /// A state is found by its Configuration's name. So the name depends on nothing else in the repository, and no
    /// two identities get the same: where a character had to be replaced, a hash follows.
    pub fn name(&self, set: &str) -> String {
        let directories = self.path.split_terminator('/');
        let is_exact = directories.clone().chain(self.environment.as_deref()).all(|part| slug(part) == part);
        let slugs = directories.map(slug).filter(|part| !part.is_empty());
        let mut name = [set.to_owned()].into_iter().chain(slugs).collect::<Vec<_>>().join(".");
        name.extend(self.environment.iter().map(|environment| format!("--{}", slug(environment))));
        if is_exact && name.len() <= MAX_NAME { name } else { with_hash(&name, self) }
    }

    /// For when a member whose directory was renamed still has the usual name.
    pub fn other_name(&self, set: &str, holder: &Self) -> String {
        with_hash(&self.name(set), &(self, holder))
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.path.is_empty() { "." } else { &self.path })?;
        self.environment.iter().try_for_each(|environment| write!(f, " ({environment})"))
    }
}

/// Lower-case words, joined by single hyphens.
pub fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

fn with_hash(name: &str, of: &impl Serialize) -> String {
    let start = name[..name.len().min(MAX_NAME - 9)].trim_end_matches(['-', '.']);
    format!("{start}---{:.6}", letters(&serde_json::to_string(of).unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::api::names::is_dns_subdomain;

    fn name(path: &str, environment: Option<&str>) -> String {
        Identity { path: path.into(), environment: environment.map(Into::into) }.name("platform")
    }

    #[test]
    fn names_are_readable_and_never_change() {
        assert_eq!(name("envs/prod/vpc-peering", None), "platform.envs.prod.vpc-peering");
        assert_eq!(name("", Some("prod")), "platform--prod");
        assert_eq!(name("Team_A/db", Some("dev")), "platform.team-a.db--dev---wsrqib");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2048))]

        #[test]
        fn different_members_have_different_valid_names(
            identities in proptest::array::uniform2(("([a_.é-]{1,3}(/[aA-]{1,3}){0,2}|a{250})?", proptest::option::of("a[aA_-]{0,2}a?")))
        ) {
            let [first, second] = identities.clone().map(|(path, environment)| name(&path, environment.as_deref()));
            prop_assert!(is_dns_subdomain(&first), "{first}");
            prop_assert_eq!(first == second, identities[0] == identities[1]);
        }
    }
}
