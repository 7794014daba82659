//! A source that has been fetched, and what the module takes from it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::api::Reason;
use crate::model::terragrunt::{JSON_FILE, STACK_FILE, UNIT_FILE};
use crate::runner::error::Abort;
use crate::runner::workspace::files;

pub struct Tree {
    pub root: PathBuf,
    pub module: PathBuf,
    /// The directory of the Terragrunt unit that the spec names, from `root`. A stack may have yet to generate it.
    pub unit: Option<String>,
    /// The files and directories that the unit reads, from `root`. Some may not exist.
    pub unit_reads: BTreeSet<String>,
    /// The directory in which the source has `module`, which for a unit is a copy. `None` if that was downloaded.
    original: Option<PathBuf>,
    /// The directory that the spec's paths are relative to.
    base: PathBuf,
    /// Each symbolic link that stays within `root`, with its target.
    links: Vec<(PathBuf, PathBuf)>,
}

impl Tree {
    /// Ensures that nothing leads out of `root`. The module is in `base/path`. `what` names `root` in errors.
    pub fn confine(root: &Path, base: &Path, path: &str, what: &str) -> Result<Self, Abort> {
        let root = root.canonicalize()?;
        let path = base.join(path);
        let base = root.join(base);
        let module = root.join(&path).canonicalize().ok().filter(|directory| directory.is_dir());
        let stack = || {
            let mut above = path.ancestors().skip(1).map(|above| root.join(above));
            above.find(|directory| directory.join(STACK_FILE).is_file())?.canonicalize().ok()
        };
        let (module, unit) = match module {
            Some(module) if [UNIT_FILE, JSON_FILE].iter().any(|name| module.join(name).is_file()) => {
                (module.clone(), Some(module))
            }
            Some(module) => (module, None),
            None => (
                stack().ok_or_else(|| refuse(format!("The {what} has no directory {path:?}.")))?,
                Some(root.join(&path)),
            ),
        };
        if !module.starts_with(&root) {
            return Err(refuse(format!("The path {path:?} leads out of the {what}.")));
        }
        let mut links = Vec::new();
        for (link, _) in files::below(&root)?.into_iter().filter(|(_, metadata)| metadata.is_symlink()) {
            match link.canonicalize() {
                Ok(target) if target.starts_with(&root) => links.push((link, target)),
                Ok(_) if link.starts_with(&module) => {
                    let name = link.strip_prefix(&root).unwrap_or(&link);
                    return Err(refuse(format!("The symbolic link {name:?} leads out of the {what}.")));
                }
                // The link may be unrelated to the module. If the module reads the link, the read must fail.
                _ => {
                    fs::remove_file(&link)?;
                    std::os::unix::fs::symlink(root.join(".git/out-of-the-repository"), &link)?;
                }
            }
        }
        let unit = unit.and_then(|unit| Some(unit.strip_prefix(&root).ok()?.to_string_lossy().into_owned()));
        Ok(Self {
            root,
            original: Some(module.clone()),
            module,
            unit,
            unit_reads: BTreeSet::new(),
            base,
            links,
        })
    }

    /// From now on the module is Terragrunt's `copy` of the directory `original`.
    pub fn use_copy(&mut self, copy: PathBuf, original: Option<&str>, reads: BTreeSet<String>) {
        (self.module, self.original, self.unit_reads) =
            (copy, original.map(|path| self.root.join(path)), reads);
    }

    pub fn var_file(&self, path: &str) -> Result<PathBuf, Abort> {
        let existing =
            |directory: &Path| directory.join(path).canonicalize().ok().filter(|file| file.is_file());
        existing(&self.base).filter(|file| file.starts_with(&self.root)).ok_or_else(|| {
            let meant =
                existing(&self.module).and_then(|file| Some(file.strip_prefix(&self.base).ok()?.to_owned()));
            let hint = meant
                .map(|relative| format!(" Paths count from the root of the source: is it {relative:?}?"));
            refuse(format!(
                "The source has no file {path:?}, which spec.varFiles names.{}",
                hint.unwrap_or_default()
            ))
        })
    }

    /// The paths that make up the module after `init`: its directory, the local modules that it calls,
    /// `var_files`, the targets of links in those paths, and links to those paths. No path is inside another.
    pub fn paths(&self, var_files: &[String]) -> Vec<String> {
        let modules =
            self.called_modules().into_iter().map(|(_, directory)| directory).chain([self.module.clone()]);
        let modules = modules.filter_map(|directory| match directory.strip_prefix(&self.module) {
            Ok(relative) => Some(self.original.as_ref()?.join(relative)),
            Err(_) => Some(directory),
        });
        let named = modules.chain(var_files.iter().map(|file| self.root.join(file)));
        let mut paths: BTreeSet<_> = named.filter_map(|path| path.canonicalize().ok()).collect();
        let reads = self.unit_reads.iter().map(|path| self.root.join(path));
        paths.extend(reads.flat_map(|path| path.canonicalize().into_iter().chain([path])));
        let is_in = |paths: &BTreeSet<PathBuf>, path: &Path| {
            path.ancestors().any(|ancestor| paths.contains(ancestor))
        };
        while let Some((_, target)) =
            self.links.iter().find(|(link, to)| is_in(&paths, link) && !is_in(&paths, to))
        {
            paths.insert(target.clone());
        }
        // The module may have reached any of these paths through a link, and a commit can retarget the link.
        let ways_in =
            self.links.iter().filter(|(_, target)| paths.iter().any(|path| path.starts_with(target)));
        let ways_in: Vec<_> = ways_in.map(|(link, _)| link.clone()).collect();
        paths.extend(ways_in);
        let paths: BTreeSet<_> =
            paths.iter().map(|path| self.submodule_of(path).unwrap_or(path).to_owned()).collect();
        let outermost =
            paths.iter().filter(|path| !path.parent().is_some_and(|parent| is_in(&paths, parent)));
        outermost.filter_map(|path| self.relative(path)).collect()
    }

    /// To the repository a submodule is a single entry, whatever changes within it.
    fn submodule_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let below_root =
            path.ancestors().filter(|ancestor| ancestor.starts_with(&self.root) && *ancestor != self.root);
        below_root.filter(|ancestor| ancestor.join(".git").exists()).last()
    }

    /// The source and directory of each called module, from the list that `init` writes if there are any.
    pub fn called_modules(&self) -> Vec<(String, PathBuf)> {
        let json = fs::read(self.module.join(".terraform/modules/modules.json")).unwrap_or_default();
        let list: serde_json::Value = serde_json::from_slice(&json).unwrap_or_default();
        let modules = list["Modules"].as_array().into_iter().flatten();
        modules
            .filter_map(|module| {
                Some((module["Source"].as_str()?.into(), self.module.join(module["Dir"].as_str()?)))
            })
            .collect()
    }

    fn relative(&self, path: &Path) -> Option<String> {
        Some(path.strip_prefix(&self.root).ok()?.to_string_lossy().into_owned())
    }
}

fn refuse(why: String) -> Abort {
    Abort::failed(Reason::SourceFailed, why)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_lies_in_a_submodule_is_followed_by_the_submodule() {
        let root = tempfile::tempdir().unwrap();
        for file in
            [".git/HEAD", "infra/main.tf", "vendor/.git", "vendor/inner/.git", "vendor/inner/a.tfvars"]
        {
            fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
            fs::write(root.path().join(file), "").unwrap();
        }
        let tree = Tree::confine(root.path(), Path::new(""), "infra", "repository").ok().unwrap();
        assert_eq!(tree.paths(&["vendor/inner/a.tfvars".into()]), ["infra", "vendor"]);
    }
}
