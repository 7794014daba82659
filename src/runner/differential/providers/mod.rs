//! The providers' fast path gives the results of the engine by itself.
//!
//! Each step runs twice from the same state, with the fast path and without, and both must report the same.

mod installation;
mod real;
mod small;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use super::case::Case;
use super::machine::Build;
use super::ours::Ours;
use crate::api::{Engine, Operation};
use crate::model::gzip::gunzip;
use crate::model::run::record::{Outcome, Record};

/// Keeps the plan's JSON. With `VALIDATE_ONLY`, it keeps the result of `validate` instead, and no provider is configured.
const ENGINE_WRAPPER: &str = r#"#!/bin/sh
case "$*" in
  plan*) [ -z "$VALIDATE_ONLY" ] || { ENGINE validate -json >"$HOME/engine.json"; exit 1; } ;;
  show*-json*) ENGINE "$@" >"$HOME/engine.json" && exec cat "$HOME/engine.json"; exit 1 ;;
esac
exec ENGINE "$@"
"#;

struct BothPaths(Ours);

#[derive(Debug, PartialEq)]
struct Reported {
    outcome: Option<Outcome>,
    plan_text: String,
    engine_json: Value,
    /// The resources of the state that the run has left.
    resources: Value,
}

impl BothPaths {
    async fn new(build: Build) -> Self {
        let mut ours = Ours::new(build).await;
        let engine = build.command().get_program().to_owned();
        let directory = ours.machine.directory("wrapper");
        let wrapper = directory.join(build.engine.program());
        let script = ENGINE_WRAPPER
            .replace("ENGINE", engine.to_str().unwrap())
            .replace("$HOME", ours.home.directory.to_str().unwrap());
        fs::write(&wrapper, script).unwrap();
        fs::set_permissions(wrapper, PermissionsExt::from_mode(0o755)).unwrap();
        let inherited = std::env::split_paths(&ours.home.path);
        ours.home.path = std::env::join_paths([directory].into_iter().chain(inherited)).unwrap();
        Self(ours)
    }

    async fn run(&mut self, is_fast: bool, operation: Operation, case: &Case) -> (Reported, Record) {
        let ours = &mut self.0;
        ours.home.provider_fast_path = is_fast;
        let file = ours.home.directory.join("engine.json");
        fs::write(&file, "{}").unwrap();
        let record = ours.run(&ours.inputs(operation, case)).await;
        let mut engine_json: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        let fields = engine_json.as_object_mut().unwrap();
        fields.remove("timestamp");
        // The engine writes these in no fixed order.
        for name in ["relevant_attributes", "diagnostics"] {
            fields
                .get_mut(name)
                .and_then(Value::as_array_mut)
                .into_iter()
                .for_each(|list| list.sort_by_key(Value::to_string));
        }
        let text =
            record.readable_plan.as_ref().map(|packed| gunzip(&packed.0, u64::MAX)).unwrap_or_default();
        let mut state: Value =
            serde_json::from_slice(&gunzip(&ours.stored.state.lock().unwrap(), u64::MAX)).unwrap();
        let reported = Reported {
            outcome: record.outcome.clone(),
            plan_text: String::from_utf8(text).unwrap(),
            engine_json,
            resources: state["resources"].take(),
        };
        (reported, record)
    }

    /// Returns the record of the fast path, whose state is the one that is kept.
    async fn compare_despite_fallbacks(&mut self, operation: Operation, case: &Case) -> (Reported, Record) {
        let before = self.0.stored.state.lock().unwrap().clone();
        let (plain, _) = self.run(false, operation, case).await;
        *self.0.stored.state.lock().unwrap() = before;
        let (fast, record) = self.run(true, operation, case).await;
        assert_eq!(fast, plain, "{:?}, {operation}:\n{}", self.0.build, record.log);
        (fast, record)
    }

    async fn compare(&mut self, operation: Operation, case: &Case) -> Reported {
        let (reported, record) = self.compare_despite_fallbacks(operation, case).await;
        assert_eq!(record.fallbacks, [].into());
        reported
    }

    /// Compares the plans, applies on the fast path, and compares what a refresh then stores. Returns the outputs.
    async fn apply(&mut self, case: &Case) -> Value {
        let planned = self.compare(Operation::Plan, case).await;
        assert!(
            planned.engine_json["planned_values"].is_object() && !planned.plan_text.is_empty(),
            "{planned:?}"
        );
        let outputs = self.0.apply(case).await.outputs;
        let refreshed = self.compare(Operation::Refresh, case).await;
        // OpenTofu 1.11 refuses its own refresh-only plan if the module has an ephemeral resource.
        let can_refresh =
            self.0.build.engine == Engine::Terraform || !case.files["main.tf"].contains("ephemeral");
        assert_eq!(refreshed.outcome == Some(Outcome::Succeeded), can_refresh, "{refreshed:?}");
        serde_json::json!(outputs)
    }

    /// Returns the message with which both paths fail.
    async fn failure(&mut self, operation: Operation, case: &Case) -> String {
        message(self.compare(operation, case).await)
    }
}

fn message(reported: Reported) -> String {
    match reported.outcome {
        Some(Outcome::Failed { message, .. }) => message,
        other => panic!("expected a failure, not {other:?}"),
    }
}
