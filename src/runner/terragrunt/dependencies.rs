//! Answering the calls that Terragrunt makes before it gets to the unit: for the engine's version, and for the outputs
//! of each dependency.
//!
//! The outputs of a unit that the spec names come from the controller. For any other, the engine reads that unit's own
//! backend, as on a laptop.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::call::{Answer, Call, Request};
use crate::model::module::outputs::{self, Outputs};
use crate::model::terragrunt::CACHE;
use crate::runner::process::{Line, Program};
use crate::runner::report::mask::Mask;

/// Precedes the directory of such a dependency, in an error that Terragrunt repeats.
pub const NO_OUTPUTS: &str = "There are no outputs in ";

pub struct Dependencies<'a> {
    /// What `-version` prints.
    pub version: String,
    /// Otherwise a dependency with no outputs is an error.
    pub allows_mocks: bool,
    /// No directory has two dependencies, so what was read for a directory may be used again.
    pub remembers: bool,
    /// The image's.
    engine: Option<Program<'a>>,
    /// What `output -json` has printed, by the unit's directory.
    known: RefCell<HashMap<PathBuf, String>>,
}

impl<'a> Dependencies<'a> {
    /// `given` is by path from `root`, and has `None` for a unit that is not applied.
    pub fn new(root: &Path, given: &BTreeMap<String, Option<Outputs>>, engine: Option<Program<'a>>) -> Self {
        let printed = |outputs: &Option<Outputs>| match outputs {
            // Terragrunt would take this for a unit that is not applied.
            Some(outputs) if outputs.is_empty() => json!({"": {"type": "bool", "value": true}}).to_string(),
            Some(outputs) => outputs::as_printed(outputs),
            None => "{}".into(),
        };
        let known = given.iter().map(|(path, outputs)| (root.join(path), printed(outputs))).collect();
        Self {
            version: String::new(),
            allows_mocks: false,
            remembers: false,
            engine,
            known: RefCell::new(known),
        }
    }

    pub async fn serve(&self, call: Call, mask: &RefCell<Mask>) {
        let mut answer = self.answer(&call.request).await;
        if call.request.command() == "output" {
            if answer.stdout.trim() == "{}" && !self.allows_mocks {
                let unit = unit_of(&call.request).unwrap_or(&call.request.directory);
                answer = Answer::failure(format!("{NO_OUTPUTS}{}\n", unit.display()));
            }
            let outputs: BTreeMap<String, Value> = serde_json::from_str(&answer.stdout).unwrap_or_default();
            for output in outputs.into_values().filter(|output| output["sensitive"] == true) {
                mask.borrow_mut().hide_all(&output["value"]);
            }
        }
        call.answer(&answer).await;
    }

    async fn answer(&self, request: &Request) -> Answer {
        let unit = unit_of(request)
            .filter(|_| request.command() == "init" || request.arguments.contains(&"-json".into()));
        let known = unit.and_then(|unit| self.known.borrow().get(unit).cloned());
        match (request.command(), known) {
            _ if request.asks_for_the_version() => Answer::output(self.version.clone()),
            ("init", Some(_)) => Answer::default(),
            ("output", Some(outputs)) => Answer::output(outputs),
            ("init", None) => self.ask_engine(request).await,
            ("output", None) => {
                let answer = self.ask_engine(request).await;
                let unit = unit.filter(|_| answer.code == 0 && self.remembers);
                self.known.borrow_mut().extend(unit.map(|unit| (unit.into(), answer.stdout.clone())));
                answer
            }
            _ => Answer::failure("A run may only read the outputs of another unit.".into()),
        }
    }

    async fn ask_engine(&self, request: &Request) -> Answer {
        if request.env.get("TF_WORKSPACE").is_some_and(|name| !["", "default"].contains(&name.as_str())) {
            return Answer::failure(
                "A dependency that sets TF_WORKSPACE must be named in spec.dependsOn.".into(),
            );
        }
        let Some(engine) = &self.engine else { return Answer::failure("The image has no engine.".into()) };
        let mut answer = Answer::default();
        let on_line = |line| match line {
            Line::Out(bytes) => answer.stdout += &String::from_utf8_lossy(&bytes),
            Line::Err(bytes) => answer.stderr += &String::from_utf8_lossy(&bytes),
        };
        let arguments = Vec::from_iter(request.arguments.iter().map(String::as_str));
        match engine.in_directory(&request.directory).run(&arguments, Some(&request.env), on_line).await {
            Ok(status) => Answer { code: (!status.success()).into(), ..answer },
            Err(error) => Answer::failure(error.to_string()),
        }
    }
}

/// The directory of the unit that a call is made for.
fn unit_of(request: &Request) -> Option<&Path> {
    request.directory.ancestors().filter(|directory| directory.ends_with(CACHE)).last()?.parent()
}
