//! Loading a file with its includes, for a unit or for `read_terragrunt_config`.

use std::collections::BTreeMap;
use std::ops::Range;

use hcl::edit::Span;
use hcl::edit::structure::Body;

use super::config::{JSON_FILE, UNIT_FILE, VALUES_FILE, label};
use super::paths::Located;
use super::scope::{Evaluation, Local, MAX_DEPTH, Role, Scope};
use super::unit::Place;
use super::value::{GAP, Value};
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
        if tree::file_name(file) == UNIT_FILE && self.files.is_file(&format!("{file}.json")) {
            let place = Place { file: tree::join(tree::parent(file), JSON_FILE), line: 1 };
            self.unit
                .findings
                .errors
                .insert(place.clone(), "Terragrunt's JSON syntax is not supported.".into());
            self.give_up(place);
            return Value::Unknown;
        }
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
            self.evaluation.unit.includes.extend(file.clone());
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
}
