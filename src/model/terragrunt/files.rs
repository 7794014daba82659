//! A repository's files as Terragrunt sees them once its stacks are generated.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::config::Config;
use super::unit::{Findings, Place};
use super::value::Value;
use crate::model::tree::{self, Tree};

/// How many steps of evaluation a whole repository may take. That is a few seconds. A byte that is kept counts as a
/// step too, so this also bounds the memory.
const MAX_STEPS: usize = 100_000_000;
/// What a path or a place takes besides its text.
pub const BYTES_PER_FINDING: usize = 100;
/// A syntax tree takes some thirty times the room of its text.
const MAX_CONFIG: usize = 1 << 20;
const MAX_KEPT: usize = 1 << 20;

pub struct Files<'a> {
    pub tree: &'a Tree,
    /// By the directory that is generated.
    pub generated: BTreeMap<String, Generated>,
    pub steps_left: Cell<usize>,
    /// The files that were parsed last, by path, and their size together.
    parsed: RefCell<(HashMap<String, Parsed>, usize)>,
}

/// A unit or a stack that a stack generates.
pub struct Generated {
    /// The directory that it is a copy of. `None` if it is downloaded.
    pub source: Option<String>,
    pub values: Value,
    pub is_stack: bool,
    /// The directory of the outermost stack.
    pub origin: String,
    /// The block that asks for it.
    pub place: Place,
    /// Those of the stacks that generate it.
    pub findings: Findings,
}

/// An error is the line at which the file stops being HCL.
pub type Parsed = Result<Rc<Config>, usize>;

impl<'a> Files<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Self { tree, generated: BTreeMap::new(), steps_left: MAX_STEPS.into(), parsed: RefCell::default() }
    }

    pub fn spend(&self, steps: usize) {
        self.steps_left.set(self.steps_left.get().saturating_sub(steps));
    }

    /// The path of which `path` is a copy, or else `path`. `None` for what is downloaded.
    pub fn original(&self, path: &str) -> Option<String> {
        match tree::ancestors(path).find_map(|directory| Some((directory, self.generated.get(directory)?))) {
            Some((directory, generated)) => {
                let below = &path[directory.len()..];
                Some(format!("{}{below}", generated.source.as_ref()?).trim_start_matches('/').into())
            }
            None => Some(path.into()),
        }
    }

    /// Where the file is, or will come from.
    fn find(&self, path: &str) -> impl Iterator<Item = String> {
        [Some(path.to_owned()), self.original(path)]
            .into_iter()
            .flatten()
            .map(|path| self.tree.resolve(&path))
    }

    pub fn is_file(&self, path: &str) -> bool {
        self.find(path).any(|path| self.tree.files.contains_key(&path))
    }

    pub fn is_directory(&self, path: &str) -> bool {
        self.generated.contains_key(path)
            || self.find(path).any(|path| self.tree.below(&path).next().is_some())
    }

    /// `None` if the path is in a submodule, or in something that is yet to be downloaded.
    pub fn exists(&self, path: &str) -> Option<bool> {
        if self.is_file(path) || self.is_directory(path) {
            return Some(true);
        }
        let is_listed = match self.original(path) {
            Some(original) => self.tree.file_on_the_way(&self.tree.resolve(&original)).is_none(),
            None => self.tree.below(tree::parent(path)).next().is_some(),
        };
        is_listed.then_some(false)
    }

    /// `None` if the file's text is not known.
    pub fn config(&self, path: &str) -> Option<Parsed> {
        let found = self.find(path).find_map(|path| Some((self.tree.terragrunt_text(&path)?, path)));
        let (text, path) = found.filter(|(text, _)| text.len() <= MAX_CONFIG)?;
        let (kept, size) = &mut *self.parsed.borrow_mut();
        if *size > MAX_KEPT && !kept.contains_key(&path) {
            (*kept, *size) = Default::default();
        }
        let parse = || {
            *size += text.len();
            self.spend(text.len());
            Config::parse(text).map(Rc::new)
        };
        Some(kept.entry(path).or_insert_with(parse).clone())
    }
}
