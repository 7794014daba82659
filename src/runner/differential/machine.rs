//! The installed engines, and a directory that simulates a machine and its cloud.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use super::case::Case;
use crate::api::Engine;
use crate::runner::engine::version::{Version, minor};
use crate::runner::process::Env;

#[derive(Clone, Copy, Debug)]
pub struct Build {
    pub engine: Engine,
    /// The oldest version that is tested, rather than the version in the image.
    pub is_old: bool,
}

impl Build {
    pub const TERRAFORM: Self = Self { engine: Engine::Terraform, is_old: false };
    pub const TOFU: Self = Self { engine: Engine::OpenTofu, is_old: false };
    pub const CURRENT: [Self; 2] = [Self::TERRAFORM, Self::TOFU];
    pub const OLDEST: [Self; 2] =
        [Self { is_old: true, ..Self::TERRAFORM }, Self { is_old: true, ..Self::TOFU }];

    pub fn directory(self) -> PathBuf {
        tools().join(if self.is_old { "old/bin" } else { "bin" })
    }

    pub fn command(self) -> Command {
        let name = if self.engine == Engine::OpenTofu { "tofu" } else { "terraform" };
        let mut command = Command::new(self.directory().join(name));
        command.envs([("CHECKPOINT_DISABLE", "1"), ("TF_CLI_CONFIG_FILE", ""), ("TF_INPUT", "0")]);
        command
    }

    pub fn version(self) -> Version {
        static ASKED: Mutex<BTreeMap<PathBuf, Version>> = Mutex::new(BTreeMap::new());
        let mut command = self.command();
        *ASKED.lock().unwrap().entry(command.get_program().into()).or_insert_with(|| {
            let found: Value = serde_json::from_str(&run(command.args(["version", "-json"]))).unwrap();
            minor(Some(&found["terraform_version"].as_str().unwrap().parse().unwrap()))
        })
    }
}

pub fn tools() -> PathBuf {
    std::env::var_os("CLUSTER_TOOLS").expect("run this with `make unit`, which installs the engines").into()
}

/// Returns the standard output of a command that must succeed.
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{command:?} failed:\n{out}{errors}");
    out
}

/// Waits for a condition, and fails the test if it takes minutes.
pub async fn until(what: &str, mut is_so: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(180), poll)
        .await
        .unwrap_or_else(|_| panic!("waited for {what}"));
}

/// A program that serves HTTP on loopback until this is dropped.
pub struct Server {
    pub url: String,
    _process: tokio::process::Child,
}

impl Server {
    /// `command` is given the port. The server is ready once a `GET` of `path` succeeds.
    pub async fn start(path: &str, command: impl FnOnce(u16) -> Command) -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = tokio::process::Command::from(command(port));
        let process = command.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        let server = Self { url: format!("http://127.0.0.1:{port}"), _process: process };
        until("the server", async || server.request("GET", path)).await;
        server
    }

    /// Returns whether the request succeeded.
    pub fn request(&self, method: &str, path: &str) -> bool {
        let url = format!("{}{path}", self.url);
        Command::new("curl")
            .args(["-sf", "--noproxy", "*", "-X", method, &url])
            .output()
            .unwrap()
            .status
            .success()
    }
}

pub struct Machine(TempDir);

impl Machine {
    pub fn new() -> Self {
        let machine = Self(tempfile::tempdir().unwrap());
        machine.add_providers(&tools());
        machine
    }

    /// Adds the providers of a conda prefix to the mirror.
    pub fn add_providers(&self, prefix: &Path) {
        for registry in ["registry.terraform.io", "registry.opentofu.org"] {
            let providers = prefix.join("plugins/registry.terraform.io");
            run(Command::new("cp").arg("-RLsT").arg(providers).arg(self.directory("mirror").join(registry)));
        }
    }

    pub fn directory(&self, name: &str) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(&path).unwrap();
        path
    }

    /// With a mirror and no `direct`, the engine asks no registry.
    pub fn provider_installation(&self) -> String {
        format!(
            "provider_installation {{\nfilesystem_mirror {{\npath = {:?}\n}}\n}}\n",
            self.directory("mirror")
        )
    }

    pub fn env(&self, case: &Case) -> Env {
        let cloud = self.directory("cloud").display().to_string();
        // The last three only save time.
        let usual = [
            ("CLOUD", &*cloud),
            ("TF_VAR_cloud", &cloud),
            ("GOGC", "off"),
            ("GOMAXPROCS", "1"),
            ("TF_DISABLE_PLUGIN_TLS", "1"),
        ];
        usual.map(|(name, value)| (name.into(), value.into())).into_iter().chain(case.env.clone()).collect()
    }

    pub fn cloud(&self) -> BTreeMap<String, String> {
        let files = fs::read_dir(self.directory("cloud")).unwrap().map(Result::unwrap);
        files
            .map(|entry| {
                (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap())
            })
            .collect()
    }

    pub fn cause_drift(&self) {
        fs::remove_dir_all(self.directory("cloud")).unwrap();
    }
}

/// Returns whether any file has changed.
pub fn write_files(directory: &Path, case: &Case) -> bool {
    let mut has_changed = false;
    for (name, text) in &case.files {
        let path = directory.join(name);
        has_changed |= fs::read_to_string(&path).ok().as_ref() != Some(text);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    has_changed
}
