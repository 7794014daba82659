//! The projects of an `atlantis.yaml`, and which of its settings have no counterpart.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::api::Engine;
use crate::cli::terminal;
use crate::model::source::path;
use crate::text;
use crate::view::error::{Error, Result, fail};

pub const FILE_NAMES: [&str; 2] = ["atlantis.yaml", "atlantis.yml"];

#[derive(Debug, Default)]
pub struct Atlantis {
    pub projects: Vec<Project>,
    /// It also plans directories that it does not list.
    pub discovers: bool,
    pub ignored_paths: Vec<String>,
    /// The settings that are not carried over, each with the projects that have it.
    pub left_out: BTreeMap<String, BTreeSet<String>>,
}

#[derive(Debug, Default)]
pub struct Project {
    pub name: Option<String>,
    pub directory: String,
    pub workspace: Option<String>,
    pub engine: Option<Engine>,
    pub version: Option<String>,
    /// From the repository's root, as the next one is.
    pub watch_paths: Vec<String>,
    pub var_files: Vec<String>,
    /// As for `-backend-config`.
    pub backend_config: Vec<String>,
    /// The names of projects.
    pub depends_on: Vec<String>,
    pub order: i64,
}

#[derive(Deserialize)]
struct File {
    projects: Option<Vec<WrittenProject>>,
    workflows: Option<BTreeMap<String, Value>>,
    autodiscover: Option<Autodiscover>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
struct Autodiscover {
    mode: Option<String>,
    ignore_paths: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct WrittenProject {
    name: Option<String>,
    dir: String,
    workspace: Option<String>,
    terraform_distribution: Option<Engine>,
    terraform_version: Option<String>,
    autoplan: Option<Autoplan>,
    depends_on: Option<Vec<String>>,
    execution_order_group: Option<i64>,
    workflow: Option<String>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
struct Autoplan {
    enabled: Option<bool>,
    when_modified: Option<Vec<String>>,
}

impl Atlantis {
    /// `None` if the repository has no such file.
    pub fn read(root: &Path) -> Result<Option<Self>> {
        let Some(file) = FILE_NAMES.iter().map(|name| root.join(name)).find(|file| file.exists()) else {
            return Ok(None);
        };
        let unusable = |why: String| Error::Failed(format!("{} cannot be read: {why}", file.display()));
        // Going through a value resolves anchors and merge keys.
        let value: Value = serde_saphyr::from_str(&terminal::read_text(&file)?)
            .map_err(|error| unusable(error.to_string()))?;
        if value.is_null() {
            return fail(format!("{} is empty", file.display()));
        }
        let written = File::deserialize(&value).map_err(|error| unusable(error.to_string()))?;
        Self::of(written).map(Some).map_err(unusable)
    }

    fn of(file: File) -> std::result::Result<Self, String> {
        let projects = file.projects.unwrap_or_default();
        let workflows = file.workflows.unwrap_or_default();
        let Autodiscover { mode, ignore_paths } = file.autodiscover.unwrap_or_default();
        let mut atlantis = Self {
            discovers: projects.is_empty() || mode.as_deref() == Some("enabled"),
            ignored_paths: ignore_paths.unwrap_or_default(),
            ..Self::default()
        };
        for (setting, value) in file.others {
            // Runs are always parallel, and a failure always stops the stages after it.
            let is_covered = ["version", "parallel_plan", "parallel_apply", "abort_on_execution_order_fail"]
                .contains(&&*setting);
            if !is_covered && value != false {
                atlantis.left_out.entry(setting).or_default();
            }
        }
        for written in projects {
            let label = written.name.clone().unwrap_or(written.dir.clone());
            let (project, left_out) = Project::of(written, &workflows)?;
            left_out
                .into_iter()
                .for_each(|setting| _ = atlantis.left_out.entry(setting).or_default().insert(label.clone()));
            atlantis.projects.push(project);
        }
        Ok(atlantis)
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.left_out.iter().map(|(setting, projects)| {
            let whose = if projects.is_empty() {
                String::new()
            } else {
                format!(" ({})", text::list(&Vec::from_iter(projects), 5))
            };
            format!("Not carried over from atlantis.yaml: {}{whose}.", text::line(setting, 200))
        })
    }
}

impl Project {
    /// Also returns the settings that are left out.
    fn of(
        written: WrittenProject,
        workflows: &BTreeMap<String, Value>,
    ) -> std::result::Result<(Self, Vec<String>), String> {
        let mut left_out = Vec::from_iter(written.others.into_keys());
        let mut project = Self {
            name: written.name,
            directory: path::within("a project's dir", &written.dir)?,
            workspace: written.workspace.filter(|name| !matches!(name.as_str(), "" | "default")),
            engine: written.terraform_distribution,
            version: written.terraform_version.map(|version| version.trim_start_matches('v').into()),
            depends_on: written.depends_on.unwrap_or_default(),
            order: written.execution_order_group.unwrap_or_default(),
            ..Self::default()
        };
        let Autoplan { enabled, when_modified } = written.autoplan.unwrap_or_default();
        left_out.extend((enabled == Some(false)).then(|| "autoplan.enabled: false".into()));
        for pattern in when_modified.into_iter().flatten() {
            match project.path_of(&pattern) {
                _ if pattern.starts_with('!') => left_out.push(format!("when_modified: {pattern}")),
                // The module's own directory is always watched.
                Ok(_) if !pattern.contains("..") => {}
                outside => project.watch_paths.push(outside?),
            }
        }
        match written.workflow.map(|name| (workflows.get(&name), name)) {
            Some((Some(workflow), name)) => {
                left_out.extend(
                    project.follow(workflow)?.into_iter().map(|step| format!("{step} in workflow {name}")),
                );
            }
            Some((None, name)) if name != "default" => {
                left_out.push(format!("workflow {name}, which the server defines"))
            }
            _ => {}
        }
        Ok((project, left_out))
    }

    fn path_of(&self, written: &str) -> std::result::Result<String, String> {
        path::within("a project's path", &format!("{}/{written}", self.directory))
    }

    /// Takes the variables files and backend settings from a workflow, and returns what else it does.
    fn follow(&mut self, workflow: &Value) -> std::result::Result<BTreeSet<String>, String> {
        let mut left_out = BTreeSet::new();
        let stages = workflow.as_object().into_iter().flatten();
        for (stage, step) in stages.flat_map(|(stage, body)| {
            body["steps"].as_array().into_iter().flatten().map(move |step| (stage, step))
        }) {
            let with_options = step.as_object().and_then(|step| step.iter().next());
            let (name, options) = with_options
                .map_or((step.as_str().unwrap_or_default(), &Value::Null), |(name, options)| (name, options));
            if !matches!(name, "init" | "plan" | "show" | "apply" | "import" | "state_rm") {
                left_out.insert(format!("the step {name}"));
                continue;
            }
            let words = options["extra_args"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let mut words = words.flat_map(|word| {
                if word.starts_with('-') { word.splitn(2, ['=', ' ']).collect() } else { vec![word] }
            });
            while let Some(word) = words.next() {
                let flag = word.trim_start_matches('-');
                let value = if matches!(flag, "var-file" | "backend-config") { words.next() } else { None };
                match (flag, value.map(|value| value.trim_matches(['"', '\'']))) {
                    (_, Some(value)) if value.contains('$') => {
                        _ = left_out.insert(format!("-{flag} with a variable"))
                    }
                    (_, Some(_)) if stage != "plan" => {}
                    ("var-file", Some(file)) => self.var_files.push(self.path_of(file)?),
                    (_, Some(setting)) => self.backend_config.push(setting.into()),
                    // A flag's value may be a secret.
                    _ if word.starts_with('-') => _ = left_out.insert(format!("the argument {word}")),
                    _ => {}
                }
            }
        }
        Ok(left_out)
    }
}
