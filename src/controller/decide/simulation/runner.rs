//! The model's Job controller and runner. The runner can be killed between any two of its writes.

use serde_json::json;

use super::world::{World, content};
use crate::api::names::ObjectName;
use crate::api::{Operation, Reason};
use crate::controller::pod::{Life, PodView};
use crate::storage::document::gzip;
use crate::storage::inputs::Inputs;
use crate::storage::lock::{Info, Lock, Runner};
use crate::storage::record::{Outcome, Record};

#[derive(Clone)]
pub struct Pod {
    pub name: String,
    job: String,
    next: Stage,
    inputs: Option<Inputs>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Start,
    Claim,
    Check,
    Lock,
    Announce,
    Apply,
    Unlock,
    Report,
    Exit,
    Ended,
}

impl Pod {
    pub fn kill(&mut self) {
        self.next = Stage::Ended;
    }

    pub fn is_working(&self) -> bool {
        (Stage::Lock..=Stage::Report).contains(&self.next)
    }

    pub fn view(&self) -> PodView {
        let life = match self.next {
            Stage::Start => Life::Starting { trouble: None },
            Stage::Ended => Life::Ended { how: "ended".into(), witnessed: true },
            _ => Life::Running,
        };
        PodView {
            name: ObjectName::new("n", &self.name),
            run: self.job.clone(),
            life,
            has_running_sidecar: false,
            node: None,
            shortage: None,
            deleted_by: None,
        }
    }
}

impl World {
    pub fn progress(&mut self) {
        let mut pods = std::mem::take(&mut self.pods);
        pods.iter_mut().for_each(|pod| pod.next = self.step(pod));
        for (job, has_made_pod) in self.jobs.iter_mut().filter(|(_, has_made_pod)| !**has_made_pod) {
            *has_made_pod = true;
            pods.push(Pod {
                name: format!("{job}-{}", pods.len()),
                job: job.clone(),
                next: Stage::Start,
                inputs: None,
            });
        }
        self.pods = pods;
    }

    fn step(&mut self, pod: &mut Pod) -> Stage {
        let suffix = pod
            .inputs
            .as_ref()
            .and_then(|it| Some(it.state.as_ref()?.location.suffix.clone()))
            .unwrap_or_default();
        match pod.next {
            Stage::Start => Stage::Claim,
            Stage::Claim => {
                pod.inputs = self.inputs.clone().filter(|it| it.run == pod.job);
                let Some(record) =
                    self.record.as_mut().filter(|it| it.run != pod.job && pod.inputs.is_some())
                else {
                    return Stage::Ended;
                };
                *record = Record { run: pod.job.clone(), pod: Some(pod.name.clone()), ..Record::default() };
                let is_check = pod.inputs.as_ref().is_some_and(|it| it.operation == Operation::Check);
                if is_check { Stage::Check } else { Stage::Lock }
            }
            Stage::Check => {
                let record = self.record.iter_mut().filter(|it| it.run == pod.job && it.outcome.is_none());
                record.for_each(|it| it.outcome = Some(Outcome::Succeeded));
                Stage::Exit
            }
            Stage::Lock if self.locks.contains_key(&suffix) || !self.states.contains_key(&suffix) => {
                self.report(pod, |record| {
                    record.outcome = Some(Outcome::failed(Reason::Interrupted, "no state"))
                });
                Stage::Exit
            }
            Stage::Lock => {
                let runner = Some(Runner {
                    configuration: self.name.clone(),
                    pod: pod.name.clone(),
                    node: "node".into(),
                });
                self.locks.insert(
                    suffix,
                    Lock { id: pod.job.clone(), info: Info { runner, ..Info::default() }, not_saved: None },
                );
                Stage::Announce
            }
            Stage::Announce => {
                self.report(pod, |record| record.applying = true);
                Stage::Apply
            }
            Stage::Apply => {
                self.apply(pod.inputs.as_ref().unwrap());
                Stage::Unlock
            }
            Stage::Unlock => {
                assert_eq!(
                    self.locks.remove(&suffix).map(|lock| lock.id).as_ref(),
                    Some(&pod.job),
                    "a live lock was broken"
                );
                Stage::Report
            }
            Stage::Report => {
                self.report(pod, |record| record.outcome = Some(Outcome::Succeeded));
                Stage::Exit
            }
            Stage::Exit | Stage::Ended => Stage::Ended,
        }
    }

    fn report(&mut self, pod: &Pod, change: impl FnOnce(&mut Record)) {
        let record = self.record.as_mut().filter(|it| it.run == pod.job && it.outcome.is_none());
        change(record.expect("a run that had begun was given up"));
    }

    /// Like an engine, it knows only the resources that its state lists.
    fn apply(&mut self, inputs: &Inputs) {
        let suffix = &inputs.state.as_ref().unwrap().location.suffix;
        let before = self.states[suffix].summary.clone();
        self.cloud.truncate(self.cloud.len() - before.resources.unwrap());
        let mut state =
            json!({"lineage": before.version.lineage, "serial": before.version.serial + 1, "resources": []});
        if inputs.operation == Operation::Destroy {
            let is_asked =
                |it: &crate::api::Configuration| it.is_deleted() && it.spec.delete_resource != Some(false);
            assert!(self.configuration.as_ref().is_some_and(is_asked), "destroyed unasked");
        } else {
            let value = &inputs.work.recipe.variables["v"];
            self.cloud.push(value.text());
            state["resources"] = json!([{"mode": "managed", "type": "t", "name": "saved", "instances": [{"attributes": {"id": "saved"}}]}]);
            state["outputs"] = json!({"v": {"value": value}});
        }
        self.states.insert(suffix.clone(), content(gzip(state.to_string().as_bytes()).unwrap().into()));
    }
}
