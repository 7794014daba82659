//! A digest of all the files that a member depends on. A commit touches the member if it changes the digest.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::fields::digest;
use crate::model::source::watched_paths::WatchedPaths;
use crate::model::tree::{self, Module, Tree};

pub struct Contents<'a> {
    tree: &'a Tree,
    modules: &'a BTreeMap<String, Module>,
    /// What belongs to no directory above it: root modules, units, stacks, and the variables files of environments.
    separate: BTreeSet<&'a str>,
    /// Many members call the same modules, and watch the same files.
    by_path: HashMap<String, Rc<Part>>,
    by_globs: HashMap<Vec<String>, String>,
}

struct Part {
    digest: String,
    /// The modules that it calls, and the targets of its links.
    leads_to: Vec<String>,
}

impl<'a> Contents<'a> {
    pub fn new(tree: &'a Tree, modules: &'a BTreeMap<String, Module>, separate: BTreeSet<&'a str>) -> Self {
        Self { tree, modules, separate, by_path: HashMap::new(), by_globs: HashMap::new() }
    }

    /// `paths` are the module's directory and its variables files.
    pub fn digest(&mut self, mut paths: Vec<String>, watch_paths: Vec<String>) -> String {
        let mut parts = BTreeMap::new();
        while let Some(path) = paths.pop() {
            parts.entry(path).or_insert_with_key(|path| {
                let part = self.part(path);
                paths.extend(part.leads_to.iter().cloned());
                part.digest.clone()
            });
        }
        digest(&(parts, self.watched(watch_paths)))
    }

    fn part(&mut self, path: &str) -> Rc<Part> {
        if let Some(known) = self.by_path.get(path) {
            return known.clone();
        }
        let part = match self.tree.file_on_the_way(path) {
            Some((_, file, _)) => {
                Part { digest: file.id.clone(), leads_to: Vec::from_iter(self.tree.follow_link(path)) }
            }
            None => {
                let files =
                    Vec::from_iter(self.tree.below(path).filter(|(file, _)| !self.is_separate(file, path)));
                let links = files.iter().filter(|(_, file)| file.is_link);
                let calls =
                    self.modules.get(path).into_iter().flat_map(|module| module.calls.iter().cloned());
                Part {
                    digest: digest(&Vec::from_iter(files.iter().map(|(path, file)| (path, &file.id)))),
                    leads_to: links
                        .filter_map(|(link, _)| self.tree.follow_link(link))
                        .chain(calls)
                        .collect(),
                }
            }
        };
        self.by_path.entry(path.into()).or_insert(part.into()).clone()
    }

    fn is_separate(&self, file: &str, directory: &str) -> bool {
        tree::ancestors(file)
            .take_while(|path| path.len() > directory.len())
            .any(|path| self.separate.contains(path))
    }

    fn watched(&mut self, globs: Vec<String>) -> &str {
        self.by_globs.entry(globs).or_insert_with_key(|globs| {
            // Only files below the part of a glob that has no wildcard can match.
            let files = globs.iter().flat_map(|glob| {
                let paths = WatchedPaths { literals: vec![glob.clone()], globs: vec![glob.clone()] };
                let matters = paths.matcher();
                let start = tree::parent(glob.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default());
                Vec::from_iter(self.tree.below(start).filter(|(path, _)| matters(path)))
            });
            digest(&Vec::from_iter(files.map(|(path, file)| (path, &file.id))))
        })
    }
}
