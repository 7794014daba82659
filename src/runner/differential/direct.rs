//! A case as a person would run it on a laptop.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::case::Case;
use super::machine::{Build, Machine, run, write_files};
use super::{Counts, Result, values_of};
use crate::model::state::tfstate;

pub struct Direct {
    build: Build,
    pub machine: Machine,
}

impl Direct {
    pub fn new(build: Build) -> Self {
        let machine = Machine::new();
        fs::write(machine.directory("home").join(".terraformrc"), machine.provider_installation()).unwrap();
        Self { build, machine }
    }

    fn command(&self, case: &Case, words: &str) -> Command {
        let home = self.machine.directory("home");
        let mut command = self.build.command();
        command.current_dir(self.machine.directory("module")).env("HOME", &home).envs(self.machine.env(case));
        fs::write(home.join("mine.tfvars.json"), case.values.to_string()).unwrap();
        command.args(words.split(' ')).args(case.var_files.iter().map(|path| format!("-var-file={path}")));
        command.arg("-var-file").arg(home.join("mine.tfvars.json")).args(&case.flags);
        command
    }

    pub fn apply(&self, case: &Case) -> Result {
        write_files(&self.machine.directory("module"), case);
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
        let messages: Vec<Value> = stream.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let of_type = |type_: &'static str| messages.iter().filter(move |message| message["type"] == type_);
        let summary = &of_type("change_summary").next().unwrap()["changes"];
        let counts = ["add", "change", "remove"].map(|name| summary[name].as_u64().unwrap() as u32);
        let mut outputs =
            of_type("outputs").flat_map(|message| message["outputs"].as_object().unwrap().values());
        (counts != [0; 3] || outputs.any(|output| output["action"] != "noop")).then_some(counts)
    }

    pub fn has_providers(&self) -> bool {
        self.machine.directory("module").join(".terraform/providers").exists()
    }

    fn result(&self, case: &Case) -> Result {
        let state = if case.is_encrypted() {
            run(&mut self.command(case, "state pull"))
        } else {
            fs::read_to_string(self.machine.directory("module").join("terraform.tfstate")).unwrap()
        };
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
