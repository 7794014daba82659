//! Choosing directories and members by patterns.

use globset::GlobSet;
use wildmatch::WildMatch;

use super::identity::Identity;
use crate::api::MemberSelector;
use crate::model::invalid::{Checked, Invalid};
use crate::model::source::path;
use crate::model::source::watched_paths::glob;

/// Each pattern matches directories and all that is below them. `.` matches the repository's root alone.
#[derive(Debug)]
pub struct Patterns {
    /// Such as `spec.include`.
    field: String,
    written: Vec<String>,
    /// Two for each pattern.
    globs: GlobSet,
}

impl Patterns {
    pub fn new(field: String, written: &[String]) -> Checked<Self> {
        let mut globs = Vec::new();
        for (index, pattern) in written.iter().enumerate() {
            let field = format!("{field}[{index}]");
            let clean = path::within(&field, pattern).map_err(|why| Invalid::new(why + "."))?;
            let directory = clean.strip_suffix("/**").unwrap_or(&clean);
            for pattern in
                [directory, &if clean.is_empty() { clean.clone() } else { format!("{directory}/**") }]
            {
                globs.push(
                    glob(pattern).map_err(|why| Invalid::new(format!("{field} is no valid glob: {why}.")))?,
                );
            }
        }
        let globs = GlobSet::new(globs).map_err(|_| Invalid::new(format!("{field} is too complex.")))?;
        Ok(Self { field, written: written.to_vec(), globs })
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    /// With no patterns, nothing matches.
    pub fn matches(&self, directory: &str) -> bool {
        self.globs.is_match(directory)
    }

    /// With no patterns, everything matches.
    pub fn allows(&self, directory: &str) -> bool {
        self.written.is_empty() || self.matches(directory)
    }

    /// Whether a pattern spells this name of a directory out.
    pub fn names(&self, directory: &str) -> bool {
        self.written.iter().any(|pattern| pattern.split(['/', '{', ',', '}']).any(|part| part == directory))
    }

    /// A sentence for each pattern that matches none of the directories.
    pub fn unused<'a>(&self, directories: impl Iterator<Item = &'a str>) -> Vec<String> {
        let mut is_used = vec![false; self.written.len()];
        directories
            .flat_map(|directory| self.globs.matches(directory))
            .for_each(|glob| is_used[glob / 2] = true);
        let unused = self.written.iter().zip(is_used).filter(|(_, is_used)| !is_used);
        unused.map(|(pattern, _)| format!("{pattern:?} in {} matches no root module.", self.field)).collect()
    }
}

#[derive(Debug)]
pub struct Selector {
    pub paths: Patterns,
    environments: Vec<WildMatch>,
}

impl Selector {
    /// `field` is the path of the stage or the override.
    pub fn new(field: &str, written: &MemberSelector) -> Checked<Self> {
        Ok(Self {
            paths: Patterns::new(format!("{field}.match"), &written.paths)?,
            environments: written.environments.iter().map(|pattern| WildMatch::new(pattern)).collect(),
        })
    }

    pub fn matches(&self, member: &Identity) -> bool {
        let is_named = |name: &String| self.environments.iter().any(|pattern| pattern.matches(name));
        self.paths.allows(&member.path)
            && (self.environments.is_empty() || member.environment.as_ref().is_some_and(is_named))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_a_directory_and_all_below_it() {
        let directories = ["", "envs/prod", "envs/prod/db", "envs/production"];
        for (pattern, expected) in [
            ("envs/prod", &["envs/prod", "envs/prod/db"][..]),
            ("./envs/prod/", &["envs/prod", "envs/prod/db"]),
            ("envs/prod/**", &["envs/prod", "envs/prod/db"]),
            ("**/db", &["envs/prod/db"]),
            (".", &[""]),
            ("**", &directories),
        ] {
            let patterns = Patterns::new("spec.include".into(), &[pattern.into()]).unwrap();
            let matched = Vec::from_iter(directories.into_iter().filter(|path| patterns.matches(path)));
            assert_eq!(matched, expected, "{pattern}");
        }
    }
}
