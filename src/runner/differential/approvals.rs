//! What a plan's id covers, and which plans wait, with the plans that the engines really make.

use super::case::{Case, module};
use super::failures::assert_failed;
use super::machine::Build;
use super::ours::Ours;
use super::tasks::text;
use crate::api::{ApprovalPolicy, Operation, Reason};
use crate::model::plan::approval_rule::ApprovalRule;
use crate::model::run::inputs::{Inputs, ReviewInputs, StateInputs};
use crate::model::run::record::{Outcome, Record};
use crate::model::source::{Source, git};

impl Ours {
    /// Commits the case's files, and plans its directory `root`.
    async fn id_of(&mut self, case: &Case) -> String {
        let Source::Git(module) = self.commit(case) else { panic!("it is no repository") };
        let mut inputs = self.inputs_from(
            Source::Git(git::Module { path: "root".into(), ..module }),
            Operation::Apply,
            case,
        );
        inputs.review.approval.policy = ApprovalPolicy::Always;
        self.waits(&inputs).await.plan.unwrap().id.unwrap()
    }

    async fn waits(&mut self, inputs: &Inputs) -> Record {
        let record = self.run(inputs).await;
        assert_eq!(record.outcome, Some(Outcome::AwaitingApproval), "{}", record.log);
        record
    }
}

#[tokio::test]
async fn an_id_covers_the_code_that_would_run_and_no_other_file() {
    let runs = |command: &str| {
        format!(
            "resource \"terraform_data\" \"t\" {{\nprovisioner \"local-exec\" {{ command = {command:?} }}\n}}"
        )
    };
    let mut case = module("")
        .file("root/main.tf", "module \"called\" { source = \"../called\" }")
        .file("called/main.tf", "resource \"terraform_data\" \"t\" {}");
    let mut ours = Ours::new(Build::TOFU).await;
    let mut id = ours.id_of(&case).await;
    let manifest = "apiVersion: terraform.core.oam.dev/v1beta2\nkind: Configuration";
    let commits: [(&[(&str, &str)], bool); 8] = [
        (&[("root/notes.txt", "nothing can read this"), ("other/main.tf", "# another module")], false),
        (&[("called/main.tf", &runs("sh own.sh; sh ../scripts/shared.sh"))], true),
        (&[("root/own.sh", "true")], true),
        (&[("scripts/shared.sh", "true")], true),
        (
            &[("root/README.md", "words"), ("root/manifest.yaml", manifest), ("scripts/unused.sh", "true")],
            false,
        ),
        (&[("called/main.tf", &runs("sh own.sh; sh ../scripts/shared.sh; false"))], true),
        (&[("called/main.tf", &runs("cd .. && sh deploy.sh"))], true),
        (&[("deploy.sh", "true")], true),
    ];
    for (files, is_code) in commits {
        case = files.iter().fold(case, |case, (name, text)| case.file(name, text));
        let before = std::mem::replace(&mut id, ours.id_of(&case).await);
        assert_eq!(id != before, is_code, "{files:?}");
    }
}

#[tokio::test]
async fn what_is_not_found_in_another_account_is_named_and_holds_up_a_destroy_too() {
    let case = module(
        "variable \"cloud\" {}\nresource \"local_file\" \"db\" {\nfilename = \"${var.cloud}/db\"\ncontent = \"\"\n}",
    );
    for build in Build::CURRENT {
        let mut ours = Ours::new(build).await;
        ours.apply(&case).await;
        let approval =
            ApprovalRule { policy: ApprovalPolicy::Always, is_other_account: true, ..Default::default() };
        let [apply, mut destroy] = [Operation::Apply, Operation::Destroy].map(|operation| Inputs {
            review: ReviewInputs { approval: approval.clone(), ..Default::default() },
            ..ours.inputs(operation, &case)
        });
        assert!(!ours.succeed(&apply).await.has_changes, "it is the same account after all");

        ours.machine.cause_drift();
        for inputs in [&apply, &destroy.clone()] {
            let record = ours.waits(inputs).await;
            assert!(
                text(&record).contains("nothing would manage them:\n\n  local_file.db"),
                "{}",
                text(&record)
            );
            let plan = record.plan.unwrap();
            assert_eq!(plan.orphaned, ["local_file.db"]);
            destroy.review.approval.approved = plan.id;
        }
        assert_eq!(ours.result(&case, &Record::default()).resources, 1);
        ours.succeed(&destroy).await;
    }
}

#[tokio::test]
async fn a_commit_that_nobody_has_asked_for_may_add_but_not_delete() {
    let resources = |names: &[&str]| {
        module(
            &names
                .iter()
                .map(|name| format!("resource \"terraform_data\" {name:?} {{}}\n"))
                .collect::<String>(),
        )
    };
    let mut ours = Ours::new(Build::TERRAFORM).await;
    let at = |ours: &Ours, case: &Case, requested_revision| {
        let mut inputs = ours.inputs_from(ours.commit(case), Operation::Apply, case);
        inputs.review.approval.requested_revision = requested_revision;
        inputs
    };
    let first = ours.succeed(&at(&ours, &resources(&["a"]), None)).await.revision;
    let second = ours.succeed(&at(&ours, &resources(&["a", "b"]), first)).await.revision;
    let third = ours.waits(&at(&ours, &resources(&["a"]), second)).await.revision;
    ours.succeed(&at(&ours, &resources(&["a"]), third)).await;
}

#[tokio::test]
async fn a_backend_or_a_cloud_block_in_any_file_stops_a_run_that_is_told_to_refuse_it() {
    for (file, text, words) in [
        ("backend.tf", "terraform {\nbackend \"s3\" {}\n}", "a backend \"s3\""),
        ("cloud.tf.json", r#"{"terraform": {"cloud": {"organization": "o"}}}"#, "a cloud block"),
    ] {
        let case = module("resource \"terraform_data\" \"t\" {}").file(file, text);
        let mut ours = Ours::new(Build::TERRAFORM).await;
        let inputs = ours.inputs_from(ours.commit(&case), Operation::Apply, &case);
        let record = ours
            .run(&Inputs {
                state: StateInputs { refuses_module_backend: true, ..Default::default() },
                ..inputs
            })
            .await;
        assert_failed(&record, Reason::InvalidSpec, &[words, "spec.backend.fromModule"]);
        assert!(record.plan.is_none());
    }
}
