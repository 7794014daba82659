//! Targeted runs, and work on the state alone. Each engine has the state in Secrets once and in a backend once.

use serde_json::json;

use super::case::{Case, module};
use super::failures::assert_failed;
use super::machine::Build;
use super::ours::Ours;
use crate::api::{ApprovalPolicy, Operation, Reason};
use crate::model::gzip::gunzip;
use crate::model::run::options::{Options, Task};
use crate::model::run::record::{Outcome, Record};
use crate::model::state::tfstate::Summary;

const MODULE: &str = r#"
    variable "v" {}
    resource "terraform_data" "a" { input = var.v }
    resource "terraform_data" "b" { count = 2 }
    resource "random_password" "p" { length = 12 }
    output "v" { value = var.v }"#;

async fn run(
    ours: &mut Ours,
    case: &Case,
    options: Options,
    approval: Option<(ApprovalPolicy, Option<String>)>,
) -> Record {
    let mut inputs = ours.inputs(options.task.as_ref().map_or(Operation::Apply, Task::operation), case);
    inputs
        .state
        .external
        .iter_mut()
        .for_each(|external| external.wants_backup = inputs.operation.edits_state());
    inputs.options = options;
    (inputs.review.approval.policy, inputs.review.approval.approved) = approval.unwrap_or_default();
    ours.run(&inputs).await
}

pub fn task(task: Task) -> Options {
    Options { task: Some(task), ..Options::default() }
}

pub fn text(record: &Record) -> String {
    String::from_utf8(gunzip(&record.readable_plan.as_ref().expect(&record.log).0, u64::MAX)).unwrap()
}

async fn edit_the_state(build: Build, case: &Case) {
    let mut ours = Ours::new(build).await;
    let target = Options { target: vec!["terraform_data.b".into()], ..Options::default() };
    let record = run(&mut ours, case, target, None).await;
    assert_eq!(ours.result(case, &record).addresses, ["terraform_data.b[0]", "terraform_data.b[1]"]);

    let import = Task::Import { address: "random_password.p".into(), id: "top secret 1".into() };
    let record = run(&mut ours, case, task(import), Some((ApprovalPolicy::Destructive, None))).await;
    assert_eq!(
        (record.outcome, record.plan.unwrap().import),
        (Some(Outcome::Succeeded), 1),
        "{}",
        record.log
    );
    let backup = record.backup.map(|packed| Summary::unpack(&packed.0).unwrap().0.resources);
    assert_eq!(backup, case.is_external.then_some(Some(2)));

    let shown = run(&mut ours, case, task(Task::Show { address: "random_password.p".into() }), None).await;
    assert!(
        text(&shown).contains("(sensitive value)") && text(&shown).contains("length"),
        "{}",
        text(&shown)
    );
    assert!(!(text(&shown) + &shown.log).contains("top secret"), "{}", text(&shown));

    let rename = Task::StateMove { from: "terraform_data.b[1]".into(), to: "terraform_data.a".into() };
    assert_eq!(run(&mut ours, case, task(rename), None).await.plan.unwrap().move_, 1);

    let remove = || task(Task::StateRemove { addresses: vec!["terraform_data.b".into()] });
    let waiting = run(&mut ours, case, remove(), Some((ApprovalPolicy::Destructive, None))).await;
    assert_eq!((&waiting.outcome, waiting.applying), (&Some(Outcome::AwaitingApproval), false));
    assert!(text(&waiting).contains("terraform_data.b[0]"));
    let record =
        run(&mut ours, case, remove(), Some((ApprovalPolicy::Destructive, waiting.plan.unwrap().id))).await;
    assert!(record.was_approved);
    assert_eq!(ours.result(case, &record).addresses, ["random_password.p", "terraform_data.a"]);
}

#[tokio::test]
async fn a_state_is_edited_with_terraform_in_secrets_and_with_opentofu_in_a_backend() {
    edit_the_state(Build::TERRAFORM, &module(MODULE)).await;
    edit_the_state(Build::TOFU, &module(MODULE).external()).await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn and_the_other_way_round_and_with_the_oldest_opentofu() {
    edit_the_state(Build::TERRAFORM, &module(MODULE).external()).await;
    edit_the_state(Build::TOFU, &module(MODULE)).await;
    edit_the_state(Build::OLDEST[1], &module(MODULE)).await;
}

#[tokio::test]
async fn a_task_that_fits_nothing_says_so_and_changes_nothing() {
    for build in Build::CURRENT {
        let mut ours = Ours::new(build).await;
        let case = module("variable \"v\" {}\nresource \"terraform_data\" \"a\" {}");
        ours.apply(&case).await;
        let before = ours.stored.state.lock().unwrap().clone();
        let absent = || "terraform_data.absent".to_owned();
        for (given, reason, words) in [
            (
                Task::Show { address: absent() },
                Reason::PlanFailed,
                "has no resource instance terraform_data.absent",
            ),
            (Task::StateRemove { addresses: vec![absent()] }, Reason::PlanFailed, "has no resource instance"),
            (
                Task::StateMove { from: absent(), to: "terraform_data.b".into() },
                Reason::PlanFailed,
                "Invalid source address",
            ),
            (
                Task::Import { address: absent(), id: "id".into() },
                Reason::ApplyFailed,
                "does not exist in the configuration",
            ),
        ] {
            assert_failed(&run(&mut ours, &case, task(given), None).await, reason, &[words]);
        }
        assert_eq!(Summary::unpack(&ours.stored.state.lock().unwrap()), Summary::unpack(&before));
    }
}

#[tokio::test]
async fn a_refresh_takes_drift_into_the_state_and_creates_nothing() {
    let files = r#"
        variable "cloud" {}
        resource "local_file" "a" {
          filename = "${var.cloud}/a"
          content  = "a"
        }"#;
    for build in Build::CURRENT {
        let mut ours = Ours::new(build).await;
        let case = module(files).values(json!({}), json!({}));
        ours.apply(&case).await;
        ours.machine.cause_drift();
        let waiting = run(&mut ours, &case, task(Task::Refresh), Some((ApprovalPolicy::Always, None))).await;
        let plan = waiting.plan.unwrap();
        assert_eq!((plan.add, plan.forget, &plan.addresses[..]), (0, 1, &["local_file.a".to_owned()][..]));
        let record =
            run(&mut ours, &case, task(Task::Refresh), Some((ApprovalPolicy::Always, plan.id))).await;
        let result = ours.result(&case, &record);
        assert_eq!((record.was_approved, result.resources, result.cloud.len()), (true, 0, 0));
    }
}
