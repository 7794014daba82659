//! The files that hooks, `run_cmd`, inputs and `extra_arguments` name.

use std::collections::BTreeSet;

use hcl::edit::structure::Block;

use super::config::label;
use super::paths::{self, Located};
use super::scope::{Evaluation, Scope};
use super::unit::{Place, Source};
use super::value::Value;
use crate::model::module::variables::ENV_PREFIX;
use crate::model::tree;

impl Evaluation<'_> {
    /// Takes each absolute path in the value for a file that a command or the engine will read. So is each other word
    /// that names a file from one of `directories`.
    pub fn read_paths_in(&mut self, value: &Value, directories: &[&str]) {
        let mut pending = vec![value];
        while let Some(value) = pending.pop().filter(|value| self.spend(value.size())) {
            pending.extend(value.children());
            let Value::Text(text) = value else { continue };
            for word in text.split(|c: char| c.is_whitespace() || "\"'=;&|()<>".contains(c)) {
                if word.starts_with(paths::ROOT) {
                    self.read_unless_above(&paths::locate("", word));
                }
                for located in directories.iter().map(|directory| paths::locate(directory, word)) {
                    let is_a_file = matches!(&located, Located::At(path) if self.files.is_file(path));
                    if self.spend(10) && (is_a_file || word.starts_with("../")) {
                        self.read_unless_above(&located);
                    }
                }
            }
        }
    }

    /// A directory that holds the unit is more likely a place to work in than something to read.
    fn read_unless_above(&mut self, located: &Located) {
        if let Located::At(path) | Located::Below(path) = located
            && !tree::ancestors(self.directory).any(|directory| directory == path)
        {
            self.read(located);
        }
    }

    /// Call once the unit's file is loaded, and so its source is known.
    pub fn conclude_commands(&mut self) {
        let source = if let Source::Local(source) = &self.unit.source {
            source.clone()
        } else {
            self.directory.into()
        };
        for words in std::mem::take(&mut self.words_in_the_module) {
            self.read_paths_in(&words, &[&source, self.directory]);
        }
        let unplanned =
            self.values_for_apply.iter().filter(|(value, _)| !self.values_for_plan.contains(*value));
        for (_, place) in unplanned {
            let why = "These arguments give values to apply and not to plan. A run applies a saved plan, so add \"plan\" to commands.";
            self.unit.findings.errors.insert(place.clone(), why.into());
        }
    }
}

impl Scope<'_, '_> {
    pub fn take_hook(&mut self, block: &Block, attributes: &Value, place: Place) {
        self.evaluation.unit.findings.commands.insert(place, Some(label(block).into()));
        let command = attributes.get("execute");
        match block.body.has_attribute("working_dir").then(|| self.locate(&attributes.get("working_dir"))) {
            Some(Located::At(directory)) => {
                self.evaluation.read_paths_in(&command, &[&directory]);
                self.evaluation.read_unless_above(&Located::At(directory));
            }
            _ => self.evaluation.words_in_the_module.push(command),
        }
    }

    pub fn take_extra_arguments(&mut self, block: &Block, attributes: &Value, place: &Place) {
        let list = |name: &str| match block.body.has_attribute(name) {
            true => attributes.get(name).items().map_or(vec![Value::Unknown], <[_]>::to_vec),
            false => Vec::new(),
        };
        let files = [list("required_var_files"), list("optional_var_files")].concat();
        for file in &files {
            self.evaluation.read(&self.locate(file));
        }
        self.evaluation.words_in_the_module.push(attributes.get("arguments"));

        let flags =
            list("arguments").into_iter().map(|flag| flag.pattern()).filter(|flag| flag.starts_with("-var"));
        let variables = attributes.get("env_vars");
        let variables =
            variables.entries().into_iter().flatten().filter(|(name, _)| name.starts_with(ENV_PREFIX));
        let variables = variables.map(|(name, value)| format!("{name}={}", value.pattern()));
        let values = BTreeSet::from_iter(files.iter().map(Value::pattern).chain(flags).chain(variables));
        let commands = Vec::from_iter(list("commands").iter().map(Value::known_text));
        if commands.iter().any(|command| command.as_deref().is_none_or(|name| name == "plan")) {
            self.evaluation.values_for_plan.extend(values);
        } else if commands.contains(&Some("apply".into())) {
            self.evaluation.values_for_apply.extend(values.into_iter().map(|value| (value, place.clone())));
        }
    }
}
