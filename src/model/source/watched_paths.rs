//! The files of a repository whose change matters to a Configuration.

use globset::{Glob, GlobBuilder, GlobSet};

/// Each path is relative to the repository's root. With no `literals`, all files matter.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct WatchedPaths {
    /// Files and directories.
    pub literals: Vec<String>,
    pub globs: Vec<String>,
}

/// `*` and `?` stay within one name, `**` spans directories, and there are `[a-z]` and `{json,yaml}`.
pub fn glob(pattern: &str) -> Result<Glob, String> {
    let builder = GlobBuilder::new(pattern)
        .literal_separator(true)
        .backslash_escape(true)
        .empty_alternates(true)
        .build();
    builder.map_err(|error| error.kind().to_string())
}

impl WatchedPaths {
    /// Returns the test for one changed file.
    pub fn matcher(&self) -> impl Fn(&str) -> bool {
        let patterns = self.globs.iter().flat_map(|pattern| [glob(pattern), glob(&format!("{pattern}/**"))]);
        // Globs that are too large to be compiled might match anything.
        let globs = GlobSet::new(patterns.flatten()).ok();
        let lies_in = |path: &str, directory: &str| {
            path.strip_prefix(directory).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        move |file| {
            // To git, a link or a submodule on the way to a path is a file.
            self.literals.is_empty()
                || self.literals.iter().any(|path| lies_in(file, path) || lies_in(path, file))
                || globs.as_ref().is_none_or(|globs| globs.is_match(file))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_matters_by_its_directory_by_a_glob_or_as_the_way_to_a_path() {
        let paths = WatchedPaths {
            literals: vec!["envs/current/db".into()],
            globs: vec!["data/**/*.{json,yaml}".into(), "teams/*".into()],
        };
        let matters = paths.matcher();
        for file in ["envs/current/db/main.tf", "envs/current", "data/a.json", "data/x/y/a.yaml", "teams/a/b"]
        {
            assert!(matters(file), "{file}");
        }
        for file in ["envs/current/dbx/main.tf", "envs/cur", "data/a.txt", "other/data/a.json"] {
            assert!(!matters(file), "{file}");
        }
        assert!(glob("data/{json").is_err() && WatchedPaths::default().matcher()("anything"));
    }
}
