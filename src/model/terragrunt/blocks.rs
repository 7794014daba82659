//! Loading a file with its includes, and taking from its blocks what they say of the unit.

use std::collections::BTreeMap;
use std::ops::Range;

use hcl::edit::Span;
use hcl::edit::structure::{Block, Body};

use super::config::{Config, UNIT_FILE, VALUES_FILE};
use super::paths::{self, Located};
use super::scope::{DependencyBlock, Evaluation, Local, MAX_DEPTH, Scope};
use super::unit::{Dependency, Exclusion, Place, RemoteState, Source};
use super::value::{GAP, Value};
use crate::api::Engine;
use crate::model::tree;

/// What a loaded file has besides `locals`, for `include` and `read_terragrunt_config` to show.
const SECTIONS: [&str; 10] = [
    "dependencies",
    "dependency",
    "exclude",
    "feature",
    "generate",
    "iam_role",
    "inputs",
    "remote_state",
    "terraform",
    "unit",
];

/// What a file is loaded for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The unit's own file, or one that is merged into it.
    Unit,
    /// Another file only takes values from it.
    Data,
}

impl Evaluation<'_> {
    /// Evaluates `file` for `loaded`, which is the same unless it includes `file`. `from` is what asks for the file.
    pub fn in_file(
        &mut self,
        file: &str,
        loaded: &str,
        from: Place,
        evaluate: impl FnOnce(&mut Scope) -> Value,
    ) -> Value {
        self.read(&Located::At(file.into()));
        self.unit.findings.configs.insert(file.into());
        let can_go_on = self.depth < MAX_DEPTH && self.spend(1);
        let config = match self.files.config(file).filter(|_| can_go_on) {
            Some(Ok(config)) => config,
            Some(Err(line)) => {
                let place = Place { file: self.files.original(file).unwrap_or_else(|| file.into()), line };
                self.unit.findings.errors.insert(place.clone(), "This is not valid HCL.".into());
                self.give_up(place);
                return Value::Unknown;
            }
            None if self.files.exists(file) == Some(false) => return Value::Error,
            None => {
                self.give_up(from);
                return Value::Unknown;
            }
        };
        // A file takes more of the stack than an expression does.
        self.depth += 4;
        let unknowns = self.unknowns;
        let values =
            if tree::file_name(file) == VALUES_FILE { None } else { self.values(tree::parent(loaded)) };
        let locals = config.body.get_blocks("locals").flat_map(|block| block.body.attributes());
        let value = evaluate(&mut Scope {
            evaluation: self,
            config: &config,
            file,
            loaded,
            includes: BTreeMap::from_iter(
                (file != loaded).then(|| (String::new(), tree::parent(file).into())),
            ),
            locals: locals.map(|local| (local.key.as_str(), Local::Written(&local.value))).collect(),
            globals: BTreeMap::from_iter(values.map(|values| ("values", values))),
            bindings: Vec::new(),
        });
        (self.depth, self.unknowns) = (self.depth - 4, unknowns);
        value
    }

    /// What a stack gives the unit or stack in this directory.
    fn values(&mut self, directory: &str) -> Option<Value> {
        if let Some(generated) = self.files.generated.get(directory) {
            return Some(generated.values.clone());
        }
        let file = tree::join(directory, VALUES_FILE);
        self.files.is_file(&file).then(|| {
            self.in_file(&file, &file, Place { file: file.clone(), line: 1 }, |scope| {
                scope.attributes(&scope.config.body)
            })
        })
    }

    /// Call once the unit's file is loaded.
    pub fn conclude_dependencies(&mut self) {
        for block in
            std::mem::take(&mut self.dependency_blocks).into_values().filter(|block| block.is_enabled)
        {
            let Some(Located::At(path)) = block.directory else {
                self.unit.findings.unknown_dependencies.insert(block.place);
                continue;
            };
            let directory = if tree::file_name(&path) == UNIT_FILE { tree::parent(&path) } else { &path };
            let found = Dependency { place: block.place, gives_outputs: false };
            self.unit.dependencies.entry(directory.into()).or_insert(found).gives_outputs |=
                block.gives_outputs;
        }
    }
}

impl Scope<'_, '_> {
    /// Returns the file as another file sees it.
    pub fn load(&mut self, role: Role) -> Value {
        let body = &self.config.body;
        // A unit's own default for a flag also holds in the files that it includes.
        self.add_features();
        let has_includes = self.include_all(role);
        let features = self.evaluation.features.iter();
        let features =
            Value::map(features.map(|(name, value)| (name, Value::map([("value", value.clone())]))));
        self.globals.insert("feature", features);

        let locals = self.all_locals();
        let attributes = self.attributes(body);
        if role == Role::Unit {
            self.take_attributes(&attributes);
        }
        body.blocks().for_each(|block| self.take_block(block, role));
        let inputs = body.has_attribute("inputs") && !has_includes;
        let known =
            [("locals", locals)].into_iter().chain(inputs.then(|| ("inputs", attributes.get("inputs"))));
        Value::map(SECTIONS.map(|name| (name, Value::Unknown)).into_iter().chain(known))
    }

    pub fn all_locals(&mut self) -> Value {
        Value::map(
            Vec::from_iter(self.locals.keys().copied()).into_iter().map(|name| (name, self.local(name))),
        )
    }

    pub fn attributes(&mut self, body: &Body) -> Value {
        Value::map(
            body.attributes().map(|attribute| (attribute.key.as_str(), self.evaluate(&attribute.value))),
        )
    }

    pub fn read_config(
        &mut self,
        path: &Value,
        default: Option<&Value>,
        span: Option<Range<usize>>,
    ) -> Value {
        if matches!(path, Value::Error) {
            return Value::Error;
        }
        let place = self.place(span);
        let Some(file) = self.config_at(path, &place) else { return Value::Unknown };
        let value = match self.evaluation.read_configs.get(&file) {
            Some(value) => value.clone(),
            None => {
                // A file that reads itself finds itself unknown.
                self.evaluation.read_configs.insert(file.clone(), Value::Unknown);
                let value = self.evaluation.in_file(&file, &file, place, |scope| {
                    if tree::file_name(&file) == VALUES_FILE {
                        scope.attributes(&scope.config.body)
                    } else {
                        scope.load(Role::Data)
                    }
                });
                self.evaluation.read_configs.insert(file, value.clone());
                value
            }
        };
        default.filter(|_| matches!(value, Value::Error)).cloned().unwrap_or(value)
    }

    /// `None` if the path is unknown, or leads out of the repository.
    fn config_at(&mut self, path: &Value, place: &Place) -> Option<String> {
        match self.locate(path) {
            Located::At(path) if self.evaluation.files.is_directory(&path) => {
                Some(tree::join(&path, UNIT_FILE))
            }
            Located::At(path) => Some(path),
            Located::Below(_) | Located::Outside => {
                self.evaluation.give_up(place.clone());
                None
            }
        }
    }

    fn add_features(&mut self) {
        for block in self.config.body.get_blocks("feature") {
            let default = self.attributes(&block.body).get("default");
            let value = self.evaluation.environment.feature(label(block), default);
            self.evaluation.features.entry(label(block).into()).or_insert(value);
        }
    }

    /// Returns whether there are any.
    fn include_all(&mut self, role: Role) -> bool {
        let mut exposed = BTreeMap::new();
        for block in self.config.body.get_blocks("include") {
            let (place, attributes) = (self.place(block.span()), self.attributes(&block.body));
            let path = attributes.get("path");
            let file = if matches!(path, Value::Error) { None } else { self.config_at(&path, &place) };
            let is_merged = attributes.get("merge_strategy").known_text().as_deref() != Some("no_merge");
            let role = if is_merged { role } else { Role::Data };
            let value = match &file {
                Some(file) => {
                    self.evaluation.in_file(file, self.loaded, place.clone(), |scope| scope.load(role))
                }
                None if matches!(path, Value::Error) => Value::Error,
                None => Value::Unknown,
            };
            if matches!(value, Value::Error) {
                self.evaluation
                    .unit
                    .findings
                    .errors
                    .insert(place, "The included file does not exist.".into());
            }
            let directory = file.as_deref().map_or(GAP.into(), |file| tree::parent(file).to_owned());
            self.includes.insert(label(block).into(), directory);
            exposed.insert(label(block), value);
        }
        let has_includes = !exposed.is_empty();
        // The one include that may have no name is shown without one.
        let only = exposed.remove("").filter(|_| exposed.is_empty());
        self.globals.insert("include", only.unwrap_or_else(|| Value::map(exposed)));
        has_includes
    }

    fn take_attributes(&mut self, attributes: &Value) {
        self.read_paths_in(&attributes.get("inputs"), false);
        let text = |name: &str| attributes.get(name).known_text();
        let unit = &mut self.evaluation.unit;
        unit.engine_constraint = text("terraform_version_constraint").or(unit.engine_constraint.take());
        unit.terragrunt_constraint =
            text("terragrunt_version_constraint").or(unit.terragrunt_constraint.take());
        let engine =
            |program: String| if program.contains("tofu") { Engine::OpenTofu } else { Engine::Terraform };
        unit.engine = text("terraform_binary").map(engine).or(unit.engine);
        unit.generates_files |= self.config.body.has_attribute("generate");
        if let Some(span) = self.config.body.get_attribute("download_dir").and_then(Span::span) {
            unit.findings.download_directories.entry(self.file.into()).or_default().push(span);
        }
        if self.config.body.has_attribute("remote_state") {
            self.take_remote_state(&attributes.get("remote_state"));
        }
    }

    fn take_block(&mut self, block: &Block, role: Role) {
        let kind = block.ident.as_str();
        if ["locals", "include", "feature"].contains(&kind) {
            return;
        }
        let (place, attributes) = (self.place(block.span()), self.attributes(&block.body));
        match (kind, role) {
            ("dependency", _) => self.take_dependency(block, &attributes, place),
            (_, Role::Data) => {}
            ("dependencies", _) => {
                let paths = attributes.get("paths");
                for (index, path) in paths.items().unwrap_or(&[Value::Unknown]).iter().enumerate() {
                    let (directory, place) = (Some(self.locate(path)), place.clone());
                    let block = DependencyBlock { place, directory, is_enabled: true, gives_outputs: false };
                    self.evaluation.dependency_blocks.insert((self.file.into(), format!("[{index}]")), block);
                }
            }
            ("terraform", _) if block.body.has_attribute("source") => {
                self.take_source(&attributes.get("source"))
            }
            ("before_hook" | "after_hook" | "error_hook" | "engine", _) => {
                self.evaluation.unit.findings.commands.insert(place, Some(label(block).into()));
                self.read_paths_in(&attributes.get("execute"), true);
            }
            ("extra_arguments", _) => {
                self.read_paths_in(&attributes.get("arguments"), true);
                for name in ["required_var_files", "optional_var_files"]
                    .into_iter()
                    .filter(|name| block.body.has_attribute(name))
                {
                    for file in attributes.get(name).items().unwrap_or(&[Value::Unknown]) {
                        self.evaluation.read(&self.locate(file));
                    }
                }
            }
            ("generate", _) => {
                self.evaluation.unit.generates_files = true;
                self.read_paths_in(&attributes.get("contents"), false);
            }
            ("remote_state", _) => self.take_remote_state(&attributes),
            ("exclude", _) => self.evaluation.unit.exclusion = exclusion(&attributes, place),
            _ => {}
        }
        block.body.blocks().for_each(|inner| self.take_block(inner, role));
    }

    /// A block replaces or completes the block of the same name in an included file.
    fn take_dependency(&mut self, block: &Block, attributes: &Value, place: Place) {
        let given = |name: &str| block.body.has_attribute(name).then(|| attributes.get(name));
        let key = (self.loaded.to_owned(), label(block).to_owned());
        let earlier = self.evaluation.dependency_blocks.remove(&key).and_then(|earlier| earlier.directory);
        let is_enabled = given("enabled").is_none_or(|enabled| enabled.known_bool() != Some(false));
        let found = DependencyBlock {
            place,
            directory: given("config_path").map(|path| self.locate(&path)).or(earlier),
            is_enabled,
            gives_outputs: given("skip_outputs").is_none_or(|skips| skips.known_bool() != Some(true)),
        };
        self.evaluation.dependency_blocks.insert(key, found);
        if let Some(span) = block
            .body
            .get_attribute("mock_outputs")
            .and_then(|mocks| mocks.value.span())
            .filter(|_| is_enabled)
        {
            self.evaluation.unit.findings.mocks.entry(self.file.into()).or_default().push(span);
        }
    }

    fn take_source(&mut self, source: &Value) {
        self.evaluation.unit.source = match self.source_directory(source) {
            Some(directory) => Source::Local(directory),
            None => Source::Elsewhere,
        };
    }

    /// `None` unless the source is a known directory of the repository.
    pub fn source_directory(&mut self, source: &Value) -> Option<String> {
        let written = source.pattern();
        let address = written.trim_start_matches("file://").split('?').next().unwrap_or_default();
        let located = paths::locate(self.directory(), address);
        let is_here = matches!(&located, Located::At(path) if self.evaluation.files.is_directory(path));
        if !is_here && (paths::is_remote(address) || address.starts_with(GAP)) {
            // Only the address says who serves the code, so a part of the query may be unknown.
            self.evaluation.unit.findings.downloads.insert((!address.contains(GAP)).then(|| address.into()));
        }
        if is_here || !paths::is_remote(address) {
            self.evaluation.read(&located);
        }
        match located {
            Located::At(path) if is_here || !paths::is_remote(address) => {
                self.evaluation.files.original(&path)
            }
            _ => None,
        }
    }

    fn take_remote_state(&mut self, attributes: &Value) {
        let path = attributes.get("config").get("path");
        let file = match self.locate(&path) {
            Located::At(file) if path.pattern().starts_with('/') => Some(file),
            _ => None,
        };
        self.evaluation.unit.remote_state =
            Some(RemoteState { backend: attributes.get("backend").known_text(), file });
    }
}

fn label(block: &Block) -> &str {
    block.labels.first().map_or("", |label| label.as_str())
}

fn exclusion(attributes: &Value, place: Place) -> Exclusion {
    let actions = attributes.get("actions");
    let actions =
        actions.items().and_then(|actions| actions.iter().map(Value::known_text).collect::<Option<Vec<_>>>());
    let covers_a_run =
        |action: &String| ["all", "all_except_output", "plan", "apply"].contains(&&*action.to_lowercase());
    match (attributes.get("if").known_bool(), actions.map(|actions| actions.iter().any(covers_a_run))) {
        (Some(false), _) | (_, Some(false)) => Exclusion::No,
        (Some(true), Some(true)) => Exclusion::Yes,
        _ if attributes.get("no_run").known_bool() == Some(true) => Exclusion::No,
        _ => Exclusion::Unknown(place),
    }
}

/// Where the value of every `mock_outputs` of a file is.
pub fn mocks_in(config: &Config) -> Vec<Range<usize>> {
    let blocks = config.body.get_blocks("dependency");
    blocks.filter_map(|block| block.body.get_attribute("mock_outputs")?.value.span()).collect()
}
