//! Every decision of some fixed histories, as text. A refactoring must leave it as it is.

use std::fmt::Write;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::step;
use super::world::World;
use crate::controller::configuration::decide::{Decision, Effect};
use crate::controller::configuration::observed::Observed;
use crate::controller::configuration::status;
use crate::store::ledger::LedgerV1;

impl World {
    pub fn record_decision(&mut self, seen: &Observed, decision: &Decision) {
        let Some(trace) = &mut self.trace else { return };
        writeln!(trace, "at {}: wake {:?}, {:?}", self.serial, decision.requeue_at, decision.demand).unwrap();
        for effect in &decision.effects {
            let text = match effect {
                Effect::SaveLedger(it) => {
                    format!("SaveLedger {}", serde_json::to_string(&LedgerV1::from(*it.clone())).unwrap())
                }
                Effect::WriteInputs(it) => format!("WriteInputs {}", serde_json::to_string(it).unwrap()),
                Effect::CloseRun(it) => format!("CloseRun {}", serde_json::to_string(it).unwrap()),
                Effect::CreateState { at, packed } => {
                    format!("CreateState {at} {}", hex::encode(Sha256::digest(packed)))
                }
                Effect::SaveSnapshot { number, packed } => {
                    format!("SaveSnapshot {number} {}", hex::encode(Sha256::digest(packed)))
                }
                Effect::WriteReport { secret, entries } => {
                    let texts: Vec<_> =
                        entries.iter().map(|(key, it)| (key, String::from_utf8_lossy(it))).collect();
                    format!("WriteReport {secret} {texts:?}")
                }
                other => format!("{other:?}")
                    .replace("PrepareRunner {", "PrepareRunner {")
                    .replace("CreateJob {", "CreateJob {")
                    .replace("RemoveUpstreamObjects", "RemoveUpstreamObjects"),
            };
            writeln!(trace, "  {text}").unwrap();
        }
        if let (Some(configuration), Some(verdict)) = (&seen.configuration, &decision.verdict) {
            let status = status::render(configuration, decision, verdict, self.now);
            if configuration.status.as_ref() != Some(&status) {
                writeln!(trace, "  status {}", json!(status)).unwrap();
            }
        }
    }
}

#[test]
#[ignore = "it writes the file that RECORDING names"]
fn record() {
    let mut runner = TestRunner::deterministic();
    let mut file =
        std::io::BufWriter::new(std::fs::File::create(std::env::var("RECORDING").unwrap()).unwrap());
    for number in 0..3000 {
        let strategy =
            if number % 2 == 0 { step::history().boxed() } else { step::history_with_disasters().boxed() };
        let history = strategy.new_tree(&mut runner).unwrap().current();
        let mut world = World::new();
        world.trace = Some(format!("history {number}\n"));
        history.iter().for_each(|step| world.take(step));
        world.remove_obstacles();
        world.settle();
        std::io::Write::write_all(&mut file, world.trace.unwrap().as_bytes()).unwrap();
    }
}
