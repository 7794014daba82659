//! A case as a person would run it on a laptop.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::case::Case;
use super::machine::{Build, Machine, run, tools, write_files};
use super::{Counts, Result, values_of};
use crate::model::state::tfstate;
use crate::runner::workspace::files;

pub struct Direct {
    build: Build,
    pub machine: Machine,
}

fn terragrunt(engine: &Command, words: &[&str]) -> Command {
    let mut command = Command::new(tools().join("bin/terragrunt"));
    command.envs(engine.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.env("TG_TF_PATH", engine.get_program()).env("TG_NON_INTERACTIVE", "true").args(words);
    command
}

impl Direct {
    pub fn new(build: Build) -> Self {
        let machine = Machine::new();
        fs::write(machine.directory("home").join(".terraformrc"), machine.provider_installation()).unwrap();
        Self { build, machine }
    }

    /// The engine, or Terragrunt in front of it.
    fn program(&self, case: &Case) -> Command {
        let engine = self.build.command();
        let mut command = if case.is_unit() { terragrunt(&engine, &["run", "--"]) } else { engine };
        command.current_dir(self.machine.directory("module").join(case.path));
        command.env("HOME", self.machine.directory("home")).envs(self.machine.env(case));
        command
    }

    fn apply_unit(&self, case: &Case) {
        let root = self.machine.directory("module");
        run(Command::new("git").args(["init", "--quiet"]).arg(&root));
        if let Some((stack, _)) = case.path.split_once("/.terragrunt-stack") {
            run(terragrunt(&self.build.command(), &["stack", "generate"]).current_dir(root.join(stack)));
        }
        let plan = self.machine.directory("home").join("plan");
        run(self.command(case, "plan").arg("-out").arg(&plan));
        run(self.command(case, "apply").arg(&plan));
    }

    pub fn state(&self, case: &Case) -> String {
        match (case.is_unit(), case.is_encrypted()) {
            (true, _) => run(self.program(case).args(["state", "pull"])),
            (false, true) => run(&mut self.command(case, "state pull")),
            (false, false) => {
                fs::read_to_string(self.machine.directory("module").join("terraform.tfstate")).unwrap()
            }
        }
    }

    fn command(&self, case: &Case, words: &str) -> Command {
        let home = self.machine.directory("home");
        let mut command = self.program(case);
        fs::write(home.join("mine.tfvars.json"), case.values.to_string()).unwrap();
        command.args(words.split(' ')).args(case.var_files.iter().map(|path| format!("-var-file={path}")));
        command.arg(format!("-var-file={}", home.join("mine.tfvars.json").display())).args(&case.flags);
        command
    }

    pub fn apply(&self, case: &Case) -> Result {
        write_files(&self.machine.directory("module"), case);
        if case.is_unit() {
            self.apply_unit(case);
            return self.result(case);
        }
        // Starting the engine is most of this test's cost, so `init` runs only when the engine asks for `init`.
        let apply = || self.command(case, "apply -auto-approve");
        let attempt = apply().output().unwrap();
        if !attempt.status.success() {
            assert!(String::from_utf8_lossy(&attempt.stderr).contains(" init"), "{attempt:?}");
            run(&mut self.command(case, "init"));
            run(&mut apply());
        }
        self.result(case)
    }

    pub fn destroy(&self, case: &Case) -> Result {
        run(&mut self.command(case, "destroy -auto-approve"));
        self.result(case)
    }

    pub fn plan(&self, case: &Case) -> Counts {
        let stream = run(&mut self.command(case, "plan -json"));
        // Terragrunt's own `init` prints text.
        let messages: Vec<Value> = stream
            .lines()
            .filter(|line| line.starts_with('{'))
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        let of_type = |type_: &'static str| messages.iter().filter(move |message| message["type"] == type_);
        let summary = &of_type("change_summary").next().unwrap()["changes"];
        let counts = ["add", "change", "remove"].map(|name| summary[name].as_u64().unwrap() as u32);
        let mut outputs =
            of_type("outputs").flat_map(|message| message["outputs"].as_object().unwrap().values());
        (counts != [0; 3] || outputs.any(|output| output["action"] != "noop")).then_some(counts)
    }

    pub fn has_providers(&self) -> bool {
        let files = files::below(&self.machine.directory("module")).unwrap();
        files.iter().any(|(file, _)| file.to_string_lossy().contains(".terraform/providers"))
    }

    fn result(&self, case: &Case) -> Result {
        let state = self.state(case);
        let listed = tfstate::instances(state.as_bytes(), usize::MAX).filter(|instance| !instance.is_data);
        let addresses: Vec<_> = listed.map(|instance| instance.address()).collect();
        Result {
            outputs: values_of(&serde_json::from_str::<Value>(&state).unwrap()["outputs"]),
            resources: addresses.len(),
            addresses: if case.is_encrypted() { Vec::new() } else { addresses },
            cloud: self.machine.cloud(),
        }
    }
}
