//! A digest of the code that a run would execute. A plan's id covers the digest, since the plan itself shows
//! neither a provisioner's command nor a provider's configuration.
//!
//! A commit that does not change the module must keep the id. So files other than the engine's own count only
//! for a module that can read or run a file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::Tree;
use crate::api::Engine;
use crate::model::key::Key;
use crate::model::run::inputs::Recipe;
use crate::model::terragrunt;
use crate::module_directory;
use crate::runner::error::Abort;
use crate::runner::workspace::{Workspace, files};

/// Functions, data sources and blocks that read a file or start a program.
const USES_FILES: &str = r#"file\w*\s*\(|path\.(module|root|cwd)|\b(provisioner|external|exec|action|local_file|local_sensitive_file)\b"#;
/// The literal part of a path that leads out of a module's directory.
const OUTSIDE_PATH: &str = r#"(\.\./)+[\w./-]*|[\s"'/]\.\.[\s"';&)]"#;

#[derive(Default)]
pub struct Code {
    pub digest: String,
    pub uses_plantimestamp: bool,
}

impl Code {
    /// Call after `init` and before the plan, which may write files of its own.
    pub fn read(tree: &Tree, workspace: &Workspace, recipe: &Recipe) -> Result<Self, Abort> {
        let mut modules = BTreeMap::from([(tree.module.clone(), workspace.files.clone())]);
        for (_, directory) in tree.called_modules() {
            let directory = directory.canonicalize()?;
            if directory != tree.module {
                let files = module_directory::read(&directory, recipe.engine == Engine::OpenTofu)?;
                modules.insert(directory, files);
            }
        }

        let mut files = Files { root: &tree.root, visited: BTreeSet::new(), digests: BTreeMap::new() };
        for path in &recipe.var_files {
            files.add(&tree.var_file(path)?)?;
        }
        for path in tree.unit.iter().chain(&tree.unit_reads) {
            files.add(&tree.root.join(path))?;
        }
        for entry in fs::read_dir(&tree.module)? {
            let entry = entry?;
            if is_auto_loaded_var_file(&entry.file_name().to_string_lossy()) {
                files.add(&entry.path())?;
            }
        }
        for path in usable_paths(&modules, &tree.module).map_err(io::Error::other)? {
            files.add(&path)?;
        }
        let uses_plantimestamp =
            modules.values().flat_map(BTreeMap::values).any(|text| text.contains("plantimestamp("));
        let modules: Vec<_> =
            modules.iter().map(|(directory, texts)| (files.name_of(directory), texts)).collect();
        Ok(Self {
            digest: Key::default().digest(&(modules, &files.digests, workspace.pins()?)),
            uses_plantimestamp,
        })
    }
}

fn is_auto_loaded_var_file(name: &str) -> bool {
    let name = name.trim_end_matches(".json");
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}

/// Where the files are that the modules may read or run. Commands start in `root_module`.
fn usable_paths(
    modules: &BTreeMap<PathBuf, BTreeMap<String, String>>,
    root_module: &Path,
) -> Result<Vec<PathBuf>, regex::Error> {
    let uses_files = Regex::new(USES_FILES)?;
    let outside_path = Regex::new(OUTSIDE_PATH)?;
    if !modules.values().flat_map(BTreeMap::values).any(|text| uses_files.is_match(text)) {
        return Ok(Vec::new());
    }
    let mut paths = Vec::new();
    for (directory, texts) in modules {
        paths.push(directory.clone());
        for written in texts.values().flat_map(|text| outside_path.find_iter(text)) {
            let written = if written.as_str().starts_with("../") { written.as_str() } else { ".." };
            for path in [directory, root_module].map(|base| base.join(written)) {
                // Of `../scripts/deploy-${name}.sh`, only the directory is known.
                let is_cut = !path.exists() && written.ends_with(['-', '_', '.']);
                paths.extend(if is_cut { path.parent().map(Path::to_owned) } else { Some(path) });
            }
        }
    }
    Ok(paths)
}

struct Files<'a> {
    root: &'a Path,
    visited: BTreeSet<PathBuf>,
    /// By path within the source.
    digests: BTreeMap<String, String>,
}

impl Files<'_> {
    /// Adds a file, or all files below a directory. Skips paths that do not exist or are outside the source.
    fn add(&mut self, path: &Path) -> io::Result<()> {
        let mut pending = vec![path.to_owned()];
        while let Some(path) = pending.pop() {
            let Some(real) = path.canonicalize().ok().filter(|real| real.starts_with(self.root)) else {
                continue;
            };
            if path.is_symlink() {
                self.digests.insert(self.name_of(&path), self.name_of(&real));
            }
            if !self.visited.insert(real.clone()) {
                continue;
            }
            if real.is_dir() {
                for entry in fs::read_dir(&real)? {
                    let entry = entry?;
                    if !is_excluded_from_digest(&entry.path()) {
                        pending.push(entry.path());
                    }
                }
            } else {
                self.digests.insert(self.name_of(&real), files::sha256(&real)?);
            }
        }
        Ok(())
    }

    fn name_of(&self, path: &Path) -> String {
        path.strip_prefix(self.root).unwrap_or(path).to_string_lossy().into_owned()
    }
}

/// Files written by git, Terragrunt, the engine or the runner, documentation, and manifests that can hold an approval.
fn is_excluded_from_digest(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_generated = [".git", ".terraform", ".terraform.lock.hcl"].contains(&&*name)
        || terragrunt::is_own_file(&name)
        || name.ends_with("_override.tf.json");
    let is_manifest = || fs::read_to_string(path).is_ok_and(|text| text.contains("terraform.core.oam.dev/"));
    let is_yaml = name.ends_with(".yaml") || name.ends_with(".yml");
    is_generated || name.ends_with(".md") || (is_yaml && is_manifest())
}
