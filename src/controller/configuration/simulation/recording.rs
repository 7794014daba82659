//! Records what `decide` does in fixed histories, to compare it before and after a change of structure.

use std::cell::RefCell;
use std::fmt::Write;

use kube::api::ObjectMeta;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use super::step;
use super::world::World;
use crate::controller::configuration::decide::{Decision, Effect, ReportEffect, RunnerEffect};
use crate::model::key::Key;
use crate::store::document::Document;
use crate::store::ledger;

thread_local!(static LINES: RefCell<Option<String>> = const { RefCell::new(None) });

pub fn record(world: &World, decision: &Decision) {
    LINES.with_borrow_mut(|lines| {
        let Some(lines) = lines else { return };
        let digest = |json: serde_json::Value| format!("{:.12}", Key::default().digest(&json));
        for effect in &decision.effects {
            let text = match effect {
                Effect::SaveLedger(it) => {
                    let secret = ledger::to_secret(*it.clone(), ObjectMeta::default()).unwrap();
                    format!("SaveLedger {}", digest(serde_json::json!(secret)))
                }
                Effect::Runner(RunnerEffect::WriteInputs(it)) => {
                    let secret = it.to_secret(ObjectMeta::default()).unwrap();
                    format!("WriteInputs {}", digest(serde_json::json!(secret)))
                }
                Effect::Runner(RunnerEffect::CloseRun(it)) => {
                    format!("CloseRun {}", digest(serde_json::json!(it)))
                }
                Effect::Report(ReportEffect::WriteReport { secret, entries }) => {
                    format!("WriteReport {secret} {}", digest(serde_json::json!(entries)))
                }
                Effect::Notify(it) => format!("Notify {}", digest(serde_json::json!(it))),
                other => format!("{other:?}"),
            };
            writeln!(lines, "  {text}").unwrap();
        }
        let status = digest(serde_json::json!(world.configuration));
        let Decision { verdict, requeue_at, demand, .. } = decision;
        writeln!(lines, "{status} {verdict:?} {requeue_at:?} {demand:?}").unwrap();
    });
}

#[test]
#[ignore = "writes the file that RECORDING names"]
fn write_the_recording() {
    LINES.set(Some(String::new()));
    let mut runner = TestRunner::deterministic();
    for _ in 0..200 {
        let usual = step::history().new_tree(&mut runner).unwrap().current();
        let disastrous = step::history_with_disasters().new_tree(&mut runner).unwrap().current();
        for history in [usual, disastrous] {
            let mut world = World::after(&history);
            world.remove_obstacles();
            world.settle();
        }
    }
    std::fs::write(std::env::var("RECORDING").unwrap(), LINES.take().unwrap()).unwrap();
}
