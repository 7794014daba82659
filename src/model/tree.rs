//! The files of one commit, and the modules among them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::model::module::outline::{Outline, is_module_file};
use crate::model::source::path;

/// A chain of more links than this is taken for a loop.
const MAX_LINKS: usize = 16;
/// These leave units out of `terragrunt run --all`.
pub const EXCLUDES_FILE: &str = ".terragrunt-excludes";
pub const FILTERS_FILE: &str = ".terragrunt-filters";

#[derive(Clone, Debug, PartialEq)]
pub struct File {
    /// Changes with the content and the mode.
    pub id: String,
    pub is_link: bool,
}

/// What is read of a file's content.
#[derive(Clone, Debug)]
pub enum Content {
    Module(Outline),
    /// The text of a file that Terragrunt may parse.
    Terragrunt(String),
    /// The target, as it is written.
    Link(String),
}

/// Every path is from the repository's root, which is itself the empty path. A submodule is a file.
#[derive(Debug, Default)]
pub struct Tree {
    pub files: BTreeMap<String, File>,
    /// By [`File::id`], for the files of [`Tree::files_to_read`].
    pub contents: HashMap<String, Content>,
}

#[derive(Debug, Default)]
pub struct Module {
    pub outline: Outline,
    /// The directories of the local modules that it calls.
    pub calls: BTreeSet<String>,
    /// Each of its files is the target of a link in another module.
    pub is_only_linked: bool,
    /// A run would leave it to Terragrunt.
    pub has_terragrunt_file: bool,
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The path, and each directory above it up to the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| (!path.is_empty()).then(|| parent(path)))
}

pub fn is_terragrunt_file(name: &str) -> bool {
    (name.ends_with(".hcl") && name != ".terraform.lock.hcl") || [EXCLUDES_FILE, FILTERS_FILE].contains(&name)
}

pub fn join(directory: &str, name: &str) -> String {
    if directory.is_empty() { name.into() } else { format!("{directory}/{name}") }
}

impl File {
    /// `content` must change with the content and the mode. One text is read otherwise in a file of another kind.
    pub fn new(path: &str, content: &str, is_link: bool) -> Self {
        let kind = if is_terragrunt_file(file_name(path)) { "hcl " } else { "" };
        Self { id: format!("{kind}{content}"), is_link }
    }

    pub fn read(&self, path: &str, bytes: &[u8]) -> Content {
        let text = String::from_utf8_lossy(bytes);
        if self.is_link {
            Content::Link(text.into_owned())
        } else if is_terragrunt_file(file_name(path)) {
            Content::Terragrunt(text.trim_start_matches('\u{feff}').into())
        } else {
            Content::Module(Outline::read(path, &text))
        }
    }
}

impl Tree {
    /// Those whose content says something about modules or units.
    pub fn files_to_read(&self) -> impl Iterator<Item = (&String, &File)> {
        let has_terragrunt = self.files.keys().any(|path| file_name(path).starts_with("terragrunt."));
        self.files.iter().filter(move |(path, file)| {
            let name = file_name(path);
            file.is_link || is_module_file(name) || (has_terragrunt && is_terragrunt_file(name))
        })
    }

    pub fn terragrunt_text(&self, path: &str) -> Option<&str> {
        match self.contents.get(&self.files.get(&self.resolve(path))?.id)? {
            Content::Terragrunt(text) => Some(text),
            Content::Module(_) | Content::Link(_) => None,
        }
    }

    /// The files in this directory and in all below it.
    pub fn below(&self, directory: &str) -> impl Iterator<Item = (&String, &File)> {
        let prefix = join(directory, "");
        self.files.range(prefix.clone()..).take_while(move |(path, _)| path.starts_with(&prefix))
    }

    /// The file that is on the way to `path` or is `path`, and the rest of the path.
    pub fn file_on_the_way<'a>(&self, path: &'a str) -> Option<(&'a str, &File, &'a str)> {
        let mut ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
        ends.find_map(|end| Some((&path[..end], self.files.get(&path[..end])?, &path[end..])))
    }

    /// Where `path` leads after the first link on the way. `None` if there is none, or it leaves the repository.
    pub fn follow_link(&self, path: &str) -> Option<String> {
        let (link, file, rest) = self.file_on_the_way(path)?;
        match self.contents.get(&file.id)? {
            Content::Link(target) if !target.starts_with('/') => {
                path::within("", &format!("{}/{target}{rest}", parent(link))).ok()
            }
            _ => None,
        }
    }

    /// Where `path` leads after all links.
    pub fn resolve(&self, path: &str) -> String {
        let steps = std::iter::successors(Some(path.to_owned()), |path| self.follow_link(path));
        steps.take(MAX_LINKS).last().unwrap_or_default()
    }

    /// That of the module in this directory.
    pub fn backend_type(&self, directory: &str) -> Option<String> {
        let own = self.below(directory).filter(|(path, _)| parent(path) == directory);
        own.filter_map(|(_, file)| self.contents.get(&file.id)).find_map(|content| match content {
            Content::Module(outline) => Some(outline.backend.as_ref()?.type_.clone()),
            Content::Terragrunt(_) | Content::Link(_) => None,
        })
    }

    /// By directory.
    pub fn modules(&self) -> BTreeMap<String, Module> {
        let files = || self.files.iter().filter(|(path, _)| is_module_file(file_name(path)));
        let targets = files().filter(|(_, file)| file.is_link).map(|(link, _)| self.resolve(link));
        let targets = BTreeSet::from_iter(targets);
        let mut modules = BTreeMap::new();
        for (path, _) in files() {
            let new = || Module { is_only_linked: true, ..Module::default() };
            let module = modules.entry(parent(path).to_owned()).or_insert_with(new);
            module.is_only_linked &= targets.contains(path);
            let content = self.files.get(&self.resolve(path)).and_then(|file| self.contents.get(&file.id));
            if let Some(Content::Module(outline)) = content {
                module.outline.extend(outline);
            }
        }
        for (directory, module) in &mut modules {
            let sources = module.outline.local_modules.iter();
            let called = sources.filter_map(|source| path::within("", &format!("{directory}/{source}")).ok());
            module.has_terragrunt_file = self.files.contains_key(&join(directory, "terragrunt.hcl"));
            // A link on the way is a dependency too.
            module.calls = called.flat_map(|path| [self.resolve(&path), path]).collect();
        }
        modules
    }

    /// For tests. A content that starts with `-> ` makes a link.
    #[cfg(test)]
    pub fn of<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut tree = Self::default();
        for (path, text) in files {
            let target = text.strip_prefix("-> ");
            let file = File::new(path, text, target.is_some());
            tree.contents.insert(file.id.clone(), file.read(path, target.unwrap_or(text).as_bytes()));
            tree.files.insert(path.into(), file);
        }
        tree
    }
}
