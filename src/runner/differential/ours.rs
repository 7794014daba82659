//! A case as the runner runs it. This module simulates the controller, which carries the state and
//! the provider versions from one run to the next.

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use tokio::net::TcpListener;

use super::case::Case;
use super::machine::{Build, Machine, run, write_files};
use super::{Counts, Result, values_of};
use crate::api::Operation;
use crate::model::gzip::{gunzip, gzip};
use crate::model::module::backend::Backend;
use crate::model::module::providers::Pins;
use crate::model::policy::checks::CheckResult;
use crate::model::run::creation::Creation;
use crate::model::run::inputs::{
    Access, Expected, External, Inputs, Recipe, SetupInputs, StateInputs, TimeLimits, Work,
};
use crate::model::run::options::Options;
use crate::model::run::record::{Outcome, Record};
use crate::model::source::{Source, git};
use crate::model::state::Content;
use crate::model::state::tfstate::{self, Summary, Version};
use crate::runner::steps::Steps;
use crate::runner::stop::Stop;
use crate::runner::store::reporter::Reporter;
use crate::runner::store::{Saving, Store};
use crate::runner::workspace::Workspace;
use crate::runner::workspace::home::Home;
use crate::store;

pub struct Ours {
    pub build: Build,
    pub machine: Machine,
    pub home: Home,
    pub stored: Arc<Stored>,
    pub stop: Stop,
    pins: Pins,
    url: String,
}

pub struct Stored {
    pub record: Mutex<Record>,
    pub state: Mutex<Arc<[u8]>>,
}

impl Store for Stored {
    async fn save_record(&self, record: &Record) -> store::Result<bool> {
        self.record.lock().unwrap().clone_from(record);
        Ok(true)
    }

    async fn append_to_record(&self, created: &[Creation]) -> store::Result<bool> {
        self.record.lock().unwrap().add_created(created.iter().cloned());
        Ok(true)
    }

    async fn artifact(&self, digest: &str) -> store::Result<Vec<u8>> {
        panic!("only a cluster has the artifact {digest}")
    }

    async fn save_state(&self, packed: Arc<[u8]>) -> store::Result<Saving> {
        *self.state.lock().unwrap() = packed;
        Ok(Saving::Done)
    }

    async fn hand_to_checks(&self, _: &[u8]) -> store::Result<()> {
        panic!("only a cluster runs outside checks")
    }

    async fn reports_of_checks(&self) -> store::Result<Option<Vec<CheckResult>>> {
        panic!("only a cluster runs outside checks")
    }

    async fn record_not_saved(&self, why: Option<&str>) -> store::Result<()> {
        panic!("the state is not saved: {why:?}")
    }
}

impl Ours {
    pub async fn new(build: Build) -> Self {
        let machine = Machine::new();
        let inherited = std::env::var_os("PATH").unwrap();
        let home = Home {
            directory: machine.directory("home"),
            scratch: machine.directory("scratch"),
            path: std::env::join_paths(
                [build.directory()].into_iter().chain(std::env::split_paths(&inherited)),
            )
            .unwrap(),
            provider_installation: machine.provider_installation(),
            provider_fast_path: true,
            program: Some(built_program()),
            ..Home::default()
        };
        let blank = gzip(&Version { lineage: "seeded".into(), serial: 0 }.empty_state()).unwrap();
        let stored = Arc::new(Stored { record: Mutex::default(), state: Mutex::new(blank.into()) });
        let url = serve_git(machine.directory("git")).await;
        Self { build, machine, home, stored, stop: Stop::default(), pins: Pins::default(), url }
    }

    pub fn git(&self, words: &str) -> String {
        let mut git = Command::new("git");
        git.current_dir(self.machine.directory("git/module")).env("HOME", self.machine.directory("git"));
        run(git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(words.split(' ')))
            .trim()
            .to_owned()
    }

    fn external_state(&self) -> PathBuf {
        self.machine.directory("backend").join("state")
    }

    /// Commits the case's files.
    pub fn commit(&self, case: &Case) -> Source {
        if write_files(&self.machine.directory("git/module"), case) {
            for words in ["init", "add --all", "commit --message=case"] {
                self.git(words);
            }
        }
        Source::Git(git::Module::new(&self.url, case.path.into(), &Default::default()).unwrap())
    }

    /// The inputs that the controller would give a run of the case: inline if possible, and else from git.
    pub fn inputs(&self, operation: Operation, case: &Case) -> Inputs {
        self.inputs_from(case.inline().map_or_else(|| self.commit(case), Source::Hcl), operation, case)
    }

    pub fn inputs_from(&self, source: Source, operation: Operation, case: &Case) -> Inputs {
        let recipe = Recipe {
            engine: self.build.engine,
            source,
            variables: serde_json::from_value(case.values.clone()).unwrap(),
            env: self.machine.env(case),
            provider: None,
            region: None,
            backend: None,
            typed: Default::default(),
            units: Default::default(),
            var_files: case.var_files.iter().map(|path| (*path).to_owned()).collect(),
            engine_version: None,
            sensitive: case.secret.iter().map(|name| (*name).to_owned()).collect(),
        };
        Inputs {
            run: "run".into(),
            operation,
            work: Work {
                recipe,
                access: Access::default(),
                files: Default::default(),
                image: None,
                revision: None,
            },
            options: Options::default(),
            setup: SetupInputs { pins: self.pins.clone(), binds_region: true, ..SetupInputs::default() },
            state: StateInputs {
                external: case
                    .is_external
                    .then(|| external(Workspace::local_backend(&self.external_state()))),
                ..StateInputs::default()
            },
            review: Default::default(),
            pull_request: Default::default(),
            limits: TimeLimits { timeout: Duration::MAX, grace: Duration::MAX },
        }
    }

    /// Returns the run's last record.
    pub async fn run(&mut self, inputs: &Inputs) -> Record {
        let packed = self.stored.state.lock().unwrap().clone();
        let content = Content { summary: Summary::unpack(&packed).unwrap().0, packed, torn: false };
        // A state that has held something moves to an external backend.
        let content = Some(&content)
            .filter(|content| inputs.state.external.is_none() || content.summary.version.serial > 0);
        let reporter = Reporter::new(Record::default());
        let outcome =
            Steps::new(&*self.stored, inputs, &self.home, content, &reporter, &self.stop).run().await;
        reporter.update(|record| record.outcome = Some(outcome.unwrap()));
        reporter.save(&*self.stored).await.unwrap();
        let record = self.stored.record.lock().unwrap().clone();
        self.pins = record.pins.clone().unwrap_or_default();
        record
    }

    pub async fn succeed(&mut self, inputs: &Inputs) -> Record {
        let record = self.run(inputs).await;
        assert_eq!(record.outcome, Some(Outcome::Succeeded), "{:?}:\n{}", self.build, record.log);
        record
    }

    pub async fn apply(&mut self, case: &Case) -> Result {
        let record = self.succeed(&self.inputs(Operation::Apply, case)).await;
        self.result(case, &record)
    }

    pub async fn destroy(&mut self, case: &Case) -> Result {
        let record = self.succeed(&self.inputs(Operation::Destroy, case)).await;
        self.result(case, &record)
    }

    pub async fn plan(&mut self, operation: Operation, case: &Case) -> Counts {
        let record = self.succeed(&self.inputs(operation, case)).await;
        if record.has_changes { record.plan.map(|plan| [plan.add, plan.change, plan.destroy]) } else { None }
    }

    pub fn result(&self, case: &Case, record: &Record) -> Result {
        let state = if case.is_external {
            std::fs::read(self.external_state()).unwrap()
        } else {
            gunzip(&self.stored.state.lock().unwrap(), u64::MAX)
        };
        let summary = Summary::read(&state[..]).unwrap();
        let outputs = record.state.as_ref().map_or(&summary.outputs, |reported| &reported.outputs);
        let is_encrypted = summary.resources.is_none();
        assert_eq!(is_encrypted, case.is_encrypted(), "whether the stored state is encrypted");
        let listed = tfstate::instances(&state[..], usize::MAX)
            .filter(|instance| !instance.is_data)
            .map(|instance| instance.address());
        let addresses: Vec<_> = listed.collect();
        Result {
            outputs: values_of(&json!(outputs)),
            resources: record.state.as_ref().map_or(addresses.len(), |reported| reported.resources),
            addresses,
            cloud: self.machine.cloud(),
        }
    }
}

/// The program that `cargo build` has left beside the directory of this test program.
fn built_program() -> PathBuf {
    let program = std::env::current_exe().unwrap().with_file_name("../terraform-controller");
    program.canonicalize().expect("run this with `make unit`, which builds the program")
}

pub fn external(backend: Backend) -> External {
    External { backend, expected: Expected::Anything, dead_pod: None, wants_backup: false }
}

/// Serves the repository `module` in `directory` until the test ends. Returns the repository's URL.
async fn serve_git(directory: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("git://{}/module", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            let socket = listener.accept().await.unwrap().0.into_std().unwrap();
            socket.set_nonblocking(false).unwrap();
            let mut daemon = tokio::process::Command::new("git");
            daemon.args(["daemon", "--inetd", "--export-all", "--log-destination=none"]);
            daemon.arg(format!("--base-path={}", directory.display())).stderr(Stdio::null());
            daemon
                .stdin(OwnedFd::from(socket.try_clone().unwrap()))
                .stdout(OwnedFd::from(socket))
                .spawn()
                .unwrap();
        }
    });
    url
}
