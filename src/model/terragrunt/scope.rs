//! The state of evaluating one file. `expression`, `functions` and `blocks` do the evaluating.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use hcl::edit::expr::Expression;

use super::config::Config;
use super::environment::Environment;
use super::files::{BYTES_PER_FINDING, Files};
use super::paths::{self, Located};
use super::unit::{Edit, Place, Unit};
use super::value::Value;
use crate::model::tree;

/// How many steps one unit or stack may take.
const MAX_STEPS: usize = 1_000_000;
/// How deeply expressions, locals and files may be nested together.
pub const MAX_DEPTH: usize = 120;

/// The evaluation of all files of one unit or stack.
pub struct Evaluation<'a> {
    pub files: &'a Files<'a>,
    pub environment: &'a Environment,
    /// The directory of the unit or stack.
    pub directory: &'a str,
    pub unit: Unit,
    /// By file and name, each `dependency` block so far.
    pub dependency_blocks: BTreeMap<(String, String), DependencyBlock>,
    pub features: BTreeMap<String, Value>,
    /// What `read_terragrunt_config` has returned for each file.
    pub read_configs: HashMap<String, Value>,
    /// Commands and arguments whose paths count from the module's directory.
    pub words_in_the_module: Vec<Value>,
    /// The variables and variables files of `extra_arguments`.
    pub values_for_plan: BTreeSet<String>,
    pub values_for_apply: BTreeMap<String, Place>,
    pub depth: usize,
    /// How many expressions have been unknown or wrong so far.
    pub unknowns: usize,
    steps_left: usize,
}

pub struct DependencyBlock {
    pub place: Place,
    pub directory: Option<Located>,
    pub is_enabled: bool,
    pub gives_outputs: bool,
    /// It has neither `enabled` nor `skip_outputs`.
    pub is_plain: bool,
    /// For each file that gives it mock outputs, the edit that empties them and the one that removes them.
    pub mocks: Vec<(String, [Edit; 2])>,
}

pub struct Scope<'s, 'a> {
    pub evaluation: &'s mut Evaluation<'a>,
    pub config: &'s Config,
    pub file: &'s str,
    /// The file that is being loaded: this one, or the one that includes it.
    pub loaded: &'s str,
    /// The directory of each included file, by the name of its block. For an included file, just its own.
    pub includes: BTreeMap<String, String>,
    pub locals: BTreeMap<&'s str, Local<'s>>,
    /// `include`, `values` and `feature`.
    pub globals: BTreeMap<&'static str, Value>,
    /// The variables of the loops around the expression, the innermost last.
    pub bindings: Vec<(String, Value)>,
}

/// What a file is loaded for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The unit's own file, or one that is merged into it.
    Unit,
    /// Another file only takes values from it.
    Data,
}

pub enum Local<'s> {
    Written(&'s Expression),
    Evaluated(Value),
}

impl<'a> Evaluation<'a> {
    pub fn new(files: &'a Files<'a>, environment: &'a Environment, directory: &'a str) -> Self {
        Self {
            files,
            environment,
            directory,
            unit: Unit::default(),
            dependency_blocks: BTreeMap::new(),
            features: BTreeMap::new(),
            read_configs: HashMap::new(),
            words_in_the_module: Vec::new(),
            values_for_plan: BTreeSet::new(),
            values_for_apply: BTreeMap::new(),
            depth: 0,
            unknowns: 0,
            steps_left: MAX_STEPS,
        }
    }

    /// Returns whether there were that many steps left.
    pub fn spend(&mut self, steps: usize) -> bool {
        if self.steps_left > 0 {
            self.files.spend(steps);
        }
        self.steps_left = self.steps_left.saturating_sub(steps).min(self.files.steps_left.get());
        self.steps_left > 0
    }

    pub fn read(&mut self, located: &Located) {
        if let Located::At(path) | Located::Below(path) = located {
            let is_new = self.files.original(path).is_some_and(|path| self.unit.findings.reads.insert(path));
            self.spend(if is_new { BYTES_PER_FINDING + path.len() } else { 1 });
        }
    }

    /// For a file that Terragrunt would parse, and that cannot be evaluated here.
    pub fn give_up(&mut self, place: Place) {
        self.unit.findings.reads.insert(String::new());
        self.unit.findings.unknown_path.get_or_insert_with(|| place.clone());
        self.unit.findings.unknown_configs.insert(place);
    }
}

impl Scope<'_, '_> {
    /// What `get_terragrunt_dir` gives, and most paths count from.
    pub fn directory(&self) -> &str {
        tree::parent(self.loaded)
    }

    pub fn locate(&self, path: &Value) -> Located {
        paths::locate(self.directory(), &path.pattern())
    }

    /// The place is in the repository, also for a file that a stack has copied.
    pub fn place(&self, span: Option<Range<usize>>) -> Place {
        let file = self.evaluation.files.original(self.file).unwrap_or_else(|| self.file.into());
        self.evaluation.files.spend(BYTES_PER_FINDING + file.len());
        Place { file, line: self.config.line(span) }
    }

    pub fn place_again(&self, place: &Place) -> Place {
        self.evaluation.files.spend(BYTES_PER_FINDING + place.file.len());
        place.clone()
    }

    /// Call after anything that may have read an unknown path.
    pub fn blame_unknown_path(&mut self, span: Option<Range<usize>>) {
        let findings = &self.evaluation.unit.findings;
        if findings.unknown_path.is_none()
            && findings.reads.contains("")
            && !self.evaluation.directory.is_empty()
        {
            self.evaluation.unit.findings.unknown_path = Some(self.place(span));
        }
    }
}
