//! Random scripts of commits, edits, crashes and late watches.

use std::time::Duration;

use proptest::prelude::*;
use serde_json::json;

use super::invariants::EDITED;
use super::members::BROKEN;
use super::world::{Faults, World};
use crate::api::SetReason;

const STAGES: [&str; 3] = ["dev", "staging", "prod"];
const MODULES: [&str; 4] = ["network", "app", "extra", "moved"];

#[derive(Clone, Debug)]
enum Action {
    /// Writes a module's file, in one stage or in all. Some versions are broken.
    Write {
        stage: Option<usize>,
        module: usize,
        version: u8,
    },
    WriteShared(u8),
    Remove {
        stage: usize,
        module: usize,
    },
    Rename {
        stage: usize,
        back: bool,
    },
    /// After each write, the member with this index takes a step.
    Reconcile(Faults, Option<usize>),
    Step(usize),
    StepAll,
    Approve(usize),
    Edit(usize),
    /// Someone applies the member's manifest with no rollout and no timeout.
    Replace(usize),
    EditTemplate(u8),
    Promote,
    Wait,
    LoseLedger,
}

fn action() -> impl Strategy<Value = Action> {
    use proptest::option::weighted;
    let faults =
        (prop_oneof![2 => Just(0), 1 => 1..12_usize], weighted(0.25, 0..5_usize), weighted(0.1, 0..4_usize));
    let faults = faults.prop_map(|(lag, crash_after, unlisted)| Faults { lag, crash_after, unlisted });
    let member = || 0..12_usize;
    prop_oneof![
        5 => (weighted(0.5, 0..3_usize), 0..3_usize, 0..5_u8).prop_map(|(stage, module, version)| Action::Write { stage, module, version }),
        2 => (0..3_u8).prop_map(Action::WriteShared),
        2 => (0..3_usize, 1..4_usize).prop_map(|(stage, module)| Action::Remove { stage, module }),
        2 => (0..3_usize, any::<bool>()).prop_map(|(stage, back)| Action::Rename { stage, back }),
        20 => (faults, weighted(0.5, member())).prop_map(|(faults, eager)| Action::Reconcile(faults, eager)),
        8 => member().prop_map(Action::Step),
        14 => Just(Action::StepAll),
        3 => member().prop_map(Action::Approve),
        1 => member().prop_map(Action::Edit),
        1 => member().prop_map(Action::Replace),
        1 => (1..4_u8).prop_map(Action::EditTemplate),
        3 => Just(Action::Promote),
        2 => Just(Action::Wait),
        1 => Just(Action::LoseLedger),
    ]
}

/// `app` reads the state of `network`, and both call a shared module.
fn file(stage: &str, module: &str, version: u8) -> (String, String) {
    let mut text = format!(
        "resource \"r\" \"{module}\" {{}}\n# {version}\n{}\n",
        if version == 4 { BROKEN } else { "" }
    );
    text += &format!("terraform {{\nbackend \"s3\" {{ key = \"{stage}/{module}\" }}\n}}\n");
    if module != "extra" {
        text += "module \"m\" { source = \"../../modules/shared\" }\n";
    }
    if module == "app" {
        text += &format!(
            "data \"terraform_remote_state\" \"n\" {{\nbackend = \"s3\"\nconfig = {{ key = \"{stage}/network\" }}\n}}\n"
        );
    }
    (format!("{stage}/{module}/main.tf"), text)
}

impl World {
    fn staged() -> Self {
        let stages = json!([
            {"name": "dev", "match": ["dev"]},
            {"name": "staging", "match": ["staging"], "delay": "1h"},
            {"name": "prod", "match": ["prod"], "requirePromotion": true},
        ]);
        let template = json!({"spec": {"backend": {"fromModule": true}, "timeout": "1h"}});
        let files = Vec::from_iter(
            STAGES.iter().flat_map(|stage| MODULES[..3].iter().map(|module| file(stage, module, 0))),
        );
        let files = files
            .iter()
            .map(|(path, text)| (path.as_str(), text.as_str()))
            .chain([("modules/shared/main.tf", "")]);
        Self::new(json!({"stages": stages, "template": template}), &Vec::from_iter(files))
    }

    fn name_at(&self, position: usize) -> Option<String> {
        self.objects.keys().nth(position % self.objects.len().max(1)).cloned()
    }

    fn promote_what_waits(&mut self) {
        let waiting = self.ledger.as_ref().and_then(|ledger| ledger.stages.get("prod")?.waiting.clone());
        waiting.into_iter().for_each(|waiting| self.promote("prod", &waiting.commits[0]));
    }

    fn act(&mut self, action: Action) {
        let with_member = |world: &mut Self, position, act: &dyn Fn(&mut Self, &str)| {
            world.name_at(position).into_iter().for_each(|name| act(world, &name));
        };
        match action {
            Action::Write { stage, module, version } => self.commit(|files| {
                let stages =
                    STAGES.iter().enumerate().filter(|(index, _)| stage.is_none_or(|only| only == *index));
                // Two directories with one backend would be refused.
                let stages = Vec::from_iter(stages.filter(|(_, name)| {
                    module != 2 || !files.contains_key(&format!("{name}/moved/main.tf"))
                }));
                files.extend(stages.into_iter().map(|(_, name)| file(name, MODULES[module], version)));
            }),
            Action::WriteShared(version) => {
                self.write_files(&[("modules/shared/main.tf", &format!("# {version}"))])
            }
            Action::Remove { stage, module } => {
                self.move_directory(&format!("{}/{}", STAGES[stage], MODULES[module]), None)
            }
            Action::Rename { stage, back } => {
                let [from, to] = if back { ["moved", "extra"] } else { ["extra", "moved"] }
                    .map(|name| format!("{}/{name}", STAGES[stage]));
                self.move_directory(&from, Some(&to));
            }
            Action::Reconcile(faults, eager) => {
                self.reconcile(faults, |world| {
                    eager.into_iter().for_each(|position| with_member(world, position, &Self::step_member))
                });
            }
            Action::Step(position) => with_member(self, position, &Self::step_member),
            Action::StepAll => self.members().iter().for_each(|member| self.step_member(&member.name)),
            Action::Approve(position) => with_member(self, position, &Self::approve),
            Action::Edit(position) => with_member(self, position, &|world, name| {
                world.patch(name, json!({"spec": {"timeout": EDITED}}))
            }),
            Action::Replace(position) => with_member(self, position, &|world, name| {
                world.patch(name, json!({"spec": {"timeout": null, "git": {"rollout": null}}}));
            }),
            Action::EditTemplate(hours) => {
                self.edit_set(json!({"spec": {"template": {"spec": {"timeout": format!("{hours}h")}}}}))
            }
            Action::Promote => self.promote_what_waits(),
            Action::Wait => self.now += Duration::from_secs(3600),
            Action::LoseLedger => self.ledger = None,
        }
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(150))]

    #[test]
    fn every_commit_arrives_in_order_and_nothing_is_lost(is_applied: bool, script in proptest::collection::vec(action(), 0..70)) {
        let mut world = World::staged();
        let finish = |world: &mut World| {
            for _ in 0..12 {
                if world.settle().verdict.reason == SetReason::Applied {
                    return world.check_at_rest();
                }
                world.members().iter().for_each(|member| world.approve(&member.name));
                world.act(Action::Wait);
                world.act(Action::Promote);
            }
            panic!("the set is never applied: {:#?}", world.settle());
        };
        if is_applied {
            finish(&mut world);
        }
        script.into_iter().for_each(|action| world.act(action));
        world.commit(|files| files.values_mut().for_each(|text| *text = text.replace(BROKEN, "")));
        finish(&mut world);
    }
}
