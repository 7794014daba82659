//! The directory that the engine works in.

pub mod files;
pub mod home;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use flate2::bufread::GzDecoder;
use serde_json::{Value, json};

use self::files::remove;
use super::process::Env;
use crate::api::Engine;
use crate::model::module::backend::Backend;
use crate::model::module::providers::{LockFile, PLACEHOLDER_MIRROR, Pins};
use crate::model::module::{Declarations, variables};
use crate::model::run::inputs::Recipe;
use crate::module_directory;

/// Where `init` records the backend that it has set up.
const BACKEND_FILE: &str = ".terraform/terraform.tfstate";
const WORKSPACE_FILE: &str = ".terraform/environment";
pub const DEFAULT_WORKSPACE: &str = "default";

pub struct Workspace {
    /// For the files that are not the module's.
    root: PathBuf,
    module: PathBuf,
    pub engine: Engine,
    /// Override files are merged in the order of their names. Files with this prefix are merged last.
    last: String,
    /// The module's own lock file, which is left as it is.
    own_lock_file: String,
    /// The text of each file that the engine will load, by name.
    pub files: BTreeMap<String, String>,
    pub declared: Declarations,
    pub values: Values,
    /// The engine's environment, beyond that of the pod.
    pub env: Env,
    pub additions: RefCell<Additions>,
}

/// What Terragrunt has last asked the engine to be run with.
#[derive(Clone, Debug, Default)]
pub struct Additions {
    pub command: String,
    /// For that command alone.
    pub arguments: Vec<String>,
    /// The `-var` and `-var-file` flags, for every command that takes them.
    pub variables: Vec<String>,
    pub env: Env,
}

/// The values of the variables, in the two forms that the engine's commands take.
pub struct Values {
    pub flags: Vec<String>,
    pub env: Env,
}

impl Workspace {
    /// `None` if the directory holds no module. Applying an empty directory would destroy everything.
    pub fn open(
        root: &Path,
        module: PathBuf,
        var_files: &[PathBuf],
        recipe: &Recipe,
        env: Env,
    ) -> io::Result<Option<Self>> {
        let files = module_directory::read(&module, recipe.engine == Engine::OpenTofu)?;
        let Some(last) = files.keys().next_back() else { return Ok(None) };
        // If committed by mistake, these would make `init` try to migrate a state, or select another state.
        for stray in [".terraform", "terraform.tfstate", "terraform.tfstate.d", "errored.tfstate"] {
            remove(&module.join(stray))?;
        }
        let declared = Declarations::read_files(files.iter().map(|(name, text)| (&**name, &**text)));
        let passed = variables::pass(&recipe.variables, &recipe.typed, &declared, &env)?;
        // Not in the module's directory, which a module may well archive and upload.
        let variables_file = root.join("variables.tfvars.json");
        fs::write(&variables_file, serde_json::to_vec(&passed.file)?)?;
        let mut flags: Vec<_> = var_files
            .iter()
            .chain([&variables_file])
            .map(|path| format!("-var-file={}", path.display()))
            .collect();
        flags.extend(passed.flags.iter().map(|(name, value)| format!("-var={name}={value}")));

        let workspace = Self {
            root: root.into(),
            engine: recipe.engine,
            last: format!("{}~", last.chars().take(100).collect::<String>()),
            own_lock_file: fs::read_to_string(module.join(Pins::FILE)).unwrap_or_default(),
            values: Values { flags, env: passed.short_env().collect() },
            module,
            files,
            declared,
            env,
            additions: RefCell::default(),
        };
        let is_declared = |name: &&String| workspace.declared.variables.contains_key(*name);
        workspace.make_sensitive("variable", recipe.sensitive.iter().filter(is_declared))?;
        Ok(Some(workspace))
    }

    pub fn module(&self) -> &Path {
        &self.module
    }

    pub fn state_file(&self) -> PathBuf {
        self.root.join("terraform.tfstate")
    }

    /// Where an engine leaves a state that it could not store.
    pub fn errored_file(&self) -> PathBuf {
        self.module.join("errored.tfstate")
    }

    /// For a state that is about to be passed to `state push`.
    pub fn plain_state_file(&self) -> PathBuf {
        self.root.join("plain.tfstate")
    }

    /// For a copy of the state that the engine works on.
    pub fn scratch_directory(&self) -> PathBuf {
        self.root.join("scratch")
    }

    /// The name of the backend's workspace that the engine uses.
    pub fn selected(&self) -> String {
        let note = fs::read_to_string(self.module.join(WORKSPACE_FILE)).unwrap_or_default();
        Some(note.trim()).filter(|name| !name.is_empty()).unwrap_or(DEFAULT_WORKSPACE).into()
    }

    /// Unlike `workspace select`, this works before `init`, and does not ask whether the workspace exists.
    pub fn select(&self, name: &str) -> io::Result<()> {
        fs::create_dir_all(self.module.join(".terraform"))?;
        self.replace(WORKSPACE_FILE, name)
    }

    pub fn plan_file(&self) -> String {
        Self::plan_file_in(&self.root)
    }

    pub fn plan_file_in(root: &Path) -> String {
        root.join("plan").display().to_string()
    }

    pub fn unpack_state(packed: &[u8], file: &Path) -> io::Result<()> {
        io::copy(&mut GzDecoder::new(packed), &mut fs::File::create(file)?).map(drop)
    }

    pub fn local_backend(state: &Path) -> Backend {
        Backend::new("local", [("path".into(), json!(state))].into())
    }

    /// Configures the engine to use `backend`. Returns the flag that `init` needs, if any.
    pub fn point_at(&self, backend: &Backend) -> io::Result<Option<String>> {
        if !backend.from_module {
            return self
                .replace(&self.override_name("backend"), &backend.to_file(self.engine))
                .map(|()| None);
        }
        let file = self.root.join("backend.json");
        fs::write(&file, backend.to_config_file(self.engine))?;
        Ok(Some(format!("-backend-config={}", file.display())))
    }

    /// Removes the files that tie the engine to its backend and workspace. Returns a closure to restore them.
    pub fn detach_backend(&self) -> io::Result<impl FnOnce() -> io::Result<()>> {
        let files =
            [&self.override_name("backend"), BACKEND_FILE, WORKSPACE_FILE].map(|name| self.module.join(name));
        let contents = files.clone().map(|file| fs::read(file).ok());
        files.iter().try_for_each(|file| remove(file))?;
        let put_back = |(file, content): (PathBuf, Option<_>)| {
            content.map_or_else(|| remove(&file), |bytes| fs::write(&file, bytes))
        };
        Ok(move || files.into_iter().zip(contents).try_for_each(put_back))
    }

    /// The `type`, `config` and `workspace` of the backend that the engine is pointed at.
    pub fn attachment(&self) -> Value {
        let settings = fs::read(self.module.join(BACKEND_FILE)).unwrap_or_default();
        let found = &serde_json::from_slice::<Value>(&settings).unwrap_or_default()["backend"];
        json!({"type": found["type"], "config": found["config"], "workspace": self.selected()})
    }

    /// Whether `init` really left the engine pointed at `backend`. If something defeated the
    /// override, the engine would start from nothing and its state could die with the pod.
    pub fn uses(&self, backend: &Backend) -> bool {
        let found = self.attachment();
        let agrees = |(name, value): (&String, &Value)| {
            !value.is_string() || !found["config"][name].is_string() || found["config"][name] == *value
        };
        let has_path = backend.settings.get("path").is_none_or(|path| found["config"]["path"] == *path);
        found["type"] == backend.type_ && has_path && backend.settings.iter().all(agrees)
    }

    /// `kind` is `variable` or `output`.
    pub fn make_sensitive<'a>(&self, kind: &str, names: impl Iterator<Item = &'a String>) -> io::Result<()> {
        let blocks: BTreeMap<_, _> = names.map(|name| (name, json!({"sensitive": true}))).collect();
        if blocks.is_empty() {
            return Ok(());
        }
        self.replace(&self.override_name(kind), &json!({kind: blocks}).to_string())
    }

    fn override_name(&self, what: &str) -> String {
        format!("{}{what}_override.tf.json", self.last)
    }

    /// `pins` applies only to the providers that the module's own lock file does not lock.
    pub fn pin(&self, pins: &Pins) -> io::Result<()> {
        let own = Pins::from_lock_file(&self.own_lock_file).unwrap_or_default();
        let ours = pins.without(&own.for_engine(self.engine)).to_lock_file().map_err(io::Error::other)?;
        self.replace(Pins::FILE, &format!("{}\n{ours}", self.own_lock_file))
    }

    pub fn pins(&self) -> io::Result<Pins> {
        Pins::from_lock_file(&fs::read_to_string(self.module.join(Pins::FILE))?).map_err(io::Error::other)
    }

    pub fn lock_file(&self) -> io::Result<LockFile> {
        LockFile::parse(&fs::read_to_string(self.module.join(Pins::FILE))?).map_err(io::Error::other)
    }

    pub fn write_lock_file(&self, lock_file: &LockFile) -> io::Result<()> {
        self.replace(Pins::FILE, &lock_file.to_text().map_err(io::Error::other)?)
    }

    pub fn installed_providers(&self) -> PathBuf {
        self.module.join(".terraform/providers")
    }

    pub fn placeholder_directory(&self) -> PathBuf {
        self.root.join(PLACEHOLDER_MIRROR)
    }

    /// For the real packages of the providers, and what their proxies store.
    pub fn proxy_directory(&self) -> PathBuf {
        Self::proxy_directory_in(&self.root)
    }

    pub fn proxy_directory_in(root: &Path) -> PathBuf {
        root.join("providers")
    }

    /// The key and the directory of each module that `init` has installed. The key of `module.a.module.b` is `a.b`.
    pub fn called_modules(&self) -> Vec<(String, PathBuf)> {
        let json = fs::read(self.module.join(".terraform/modules/modules.json")).unwrap_or_default();
        let list: Value = serde_json::from_slice(&json).unwrap_or_default();
        let modules = list["Modules"].as_array().into_iter().flatten().filter(|module| module["Key"] != "");
        modules
            .filter_map(|module| {
                Some((module["Key"].as_str()?.into(), self.module.join(module["Dir"].as_str()?)))
            })
            .collect()
    }

    /// Never writes through a link.
    fn replace(&self, name: &str, text: &str) -> io::Result<()> {
        remove(&self.module.join(name))?;
        fs::write(self.module.join(name), text)
    }
}
