//! The directory that the engine works in.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fs, io};

use flate2::bufread::GzDecoder;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::module::providers::Pins;
use crate::module::{Declarations, variables};
use crate::storage::inputs::Inputs;

/// Override files are merged in the order of their names, and the last one wins.
const BACKEND_OVERRIDE: &str = "zzz_terraform_controller_override.tf.json";

pub struct Workspace {
    root: TempDir,
    pub declared: Option<Declarations>,
    /// The engine's environment, beyond that of the pod.
    pub env: BTreeMap<String, String>,
}

impl Workspace {
    pub fn create(inputs: &Inputs, packed_state: &[u8]) -> io::Result<Self> {
        let recipe = &inputs.work.recipe;
        let root = tempfile::Builder::new().prefix("run-").tempdir()?;
        let mut workspace =
            Self { root, declared: Declarations::read(&recipe.source), env: inputs.work.env() };

        let (name, text) = recipe.source.file();
        fs::create_dir(workspace.module())?;
        fs::write(workspace.module().join(name), text)?;
        let backend = json!({"terraform": {"backend": {"local": {"path": workspace.state_file()}}}});
        fs::write(workspace.module().join(BACKEND_OVERRIDE), backend.to_string())?;
        io::copy(&mut GzDecoder::new(packed_state), &mut fs::File::create(workspace.state_file())?)?;
        workspace.pin(&inputs.pins)?;

        let passed = variables::pass(&recipe.variables, workspace.declared.as_ref(), &workspace.env)?;
        fs::write(workspace.variables_file(), serde_json::to_vec(&passed.file)?)?;
        workspace.env.extend(passed.env);
        Ok(workspace)
    }

    pub fn module(&self) -> PathBuf {
        self.root.path().join("module")
    }

    pub fn state_file(&self) -> PathBuf {
        self.root.path().join("terraform.tfstate")
    }

    pub fn variables_file(&self) -> PathBuf {
        self.root.path().join("variables.tfvars.json")
    }

    pub fn plan_file(&self) -> PathBuf {
        self.root.path().join("plan")
    }

    pub fn pin(&self, pins: &Pins) -> io::Result<()> {
        fs::write(self.module().join(Pins::FILE), pins.to_lock_file().map_err(io::Error::other)?)
    }

    pub fn pins(&self) -> io::Result<Pins> {
        Pins::from_lock_file(&fs::read_to_string(self.module().join(Pins::FILE))?).map_err(io::Error::other)
    }

    /// Whether `init` really left the engine pointed at our state file. If something defeated the
    /// override, the engine would start from nothing and its state would die with the pod.
    pub fn uses_our_state(&self) -> bool {
        let settings = fs::read(self.module().join(".terraform/terraform.tfstate")).unwrap_or_default();
        let backend = &serde_json::from_slice::<Value>(&settings).unwrap_or_default()["backend"];
        backend["type"] == "local" && backend["config"]["path"] == json!(self.state_file())
    }
}
