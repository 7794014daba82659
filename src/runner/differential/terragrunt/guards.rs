//! What holds for a unit as it does for any module, and what a unit may not do.

use serde_json::json;

use super::{SOURCE, UNIT, hook, unit, with_blocks};
use crate::api::{ApprovalPolicy, Operation, Reason};
use crate::model::run::options::Task;
use crate::model::run::record::Outcome;
use crate::runner::differential::failures::{assert_failed, attempt};
use crate::runner::differential::machine::{Build, until};
use crate::runner::differential::ours::Ours;
use crate::runner::differential::policies::with_rules;
use crate::runner::stop::StopCause;

const INPUT: &str = "inputs = { v = \"one\" }\n";

#[tokio::test]
async fn a_failure_names_its_file_and_line_and_no_value() {
    let workspace = hook("before", "other", r#"["plan"]"#, "$TG_CTX_TF_PATH workspace new other");
    for (case, reason, words) in [
        (unit("\ninputs = { v = }"), Reason::InitFailed, "live/app/terragrunt.hcl:3: This is not valid HCL."),
        (
            unit("include {\npath = \"../no.hcl\"\n}"),
            Reason::InitFailed,
            "terragrunt.hcl:2: The included file does not exist.",
        ),
        (
            unit("inputs = { v = tonumber(\"hunter2\") }"),
            Reason::InitFailed,
            "function argument (live/app/terragrunt.hcl:2).",
        ),
        (
            with_blocks(&hook("before", "lint", r#"["plan"]"#, "echo hunter2; exit 3")),
            Reason::PlanFailed,
            "The hook \"lint\" exited with non-zero exit code 3 (live/app/terragrunt.hcl:3).",
        ),
        (
            with_blocks(&hook("after", "scan", r#"["plan"]"#, "false")),
            Reason::PlanFailed,
            "The hook \"scan\"",
        ),
        (
            unit("").file("live/app/terragrunt.hcl.json", "{}"),
            Reason::InitFailed,
            "hcl.json:1: Terragrunt's JSON",
        ),
        (
            with_blocks("extra_arguments \"a\" {\ncommands = [\"apply\"]\narguments = [\"-var=v=2\"]\n}\n"),
            Reason::InitFailed,
            "terragrunt.hcl:3: These arguments give values to apply and not to plan",
        ),
        (with_blocks(&workspace), Reason::InitFailed, "another backend or workspace"),
        (
            unit("exclude {\nif = true\nactions = [\"all\"]\nno_run = true\n}"),
            Reason::InitFailed,
            "an exclude block",
        ),
        (
            unit("").file("live/terragrunt.stack.hcl", "").at("live"),
            Reason::SourceFailed,
            "is a Terragrunt stack",
        ),
        (
            unit("").file("live/terragrunt.stack.hcl", "").at("live/no"),
            Reason::SourceFailed,
            "No stack generates",
        ),
    ] {
        let record = attempt(Build::TOFU, &case, |_| {}).await;
        assert_failed(&record, reason, &[words]);
        assert!(
            !record.applying && !format!("{:?}", record.outcome).contains("hunter2"),
            "{:?}",
            record.outcome
        );
    }
}

#[tokio::test]
async fn a_hook_that_fails_after_the_apply_loses_no_state_and_passes_for_no_engine() {
    let forged =
        json!({"type": "planned_change", "change": {"action": "delete", "resource": {"addr": "forged.a"}}});
    let forger =
        hook("after", "forger", r#"["plan", "apply"]"#, &format!("echo '{forged}'; echo '== apply' >&2"));
    let case = with_blocks(&(forger + &hook("after", "smoke", r#"["apply"]"#, "false")));
    let mut ours = Ours::new(Build::TERRAFORM).await;
    let record = ours.run(&ours.inputs(Operation::Apply, &case)).await;
    assert_failed(&record, Reason::ApplyFailed, &["The hook \"smoke\""]);
    assert_eq!(
        (ours.result(&case, &record).resources, record.progress.planned, &*record.unrecorded),
        (1, 1, &[][..])
    );
    let headings = record.log.lines().filter(|line| *line == "== apply");
    assert!(headings.count() == 1 && record.log.contains("\n| == apply"), "{}", record.log);
}

#[tokio::test]
async fn the_engines_error_stays_the_result_and_reaches_the_error_hooks() {
    let on_error = "error_hook \"h\" {\ncommands = [\"apply\"]\non_errors = [\"provisioner error\"]\n\
                    execute = [\"sh\", \"-c\", \"touch $CLOUD/handled; false\"]\n}\n";
    let failing =
        "resource \"terraform_data\" \"a\" {\nprovisioner \"local-exec\" { command = \"false\" }\n}";
    let case = with_blocks(on_error).file("modules/app/more.tf", failing);
    let mut ours = Ours::new(Build::TOFU).await;
    assert_failed(
        &ours.run(&ours.inputs(Operation::Apply, &case)).await,
        Reason::ApplyFailed,
        &["more.tf:2"],
    );
    assert!(ours.machine.cloud().contains_key("handled"));
}

#[tokio::test]
async fn prevent_destroy_keeps_a_destroy_from_beginning_and_a_task_gets_the_inputs() {
    let case = unit(&format!("prevent_destroy = true\n{INPUT}"));
    let mut ours = Ours::new(Build::TERRAFORM).await;
    ours.apply(&case).await;
    let record = ours.run(&ours.inputs(Operation::Destroy, &case)).await;
    assert_failed(&record, Reason::DestroyFailed, &["prevent_destroy flag in live/app/terragrunt.hcl"]);
    assert!(!record.applying);

    let mut inputs = ours.inputs(Operation::StateRemove, &case);
    inputs.options.task = Some(Task::StateRemove { addresses: vec!["terraform_data.witness".into()] });
    let record = ours.succeed(&inputs).await;
    assert_eq!(ours.result(&case, &record).resources, 0);
}

#[tokio::test]
async fn a_stop_reaches_the_engine_at_once_and_ends_a_hook() {
    const WAIT: &str = "touch $CLOUD/waiting; exec sleep 600";
    let slow = format!(
        "resource \"terraform_data\" \"slow\" {{\ndepends_on = [terraform_data.witness]\nprovisioner \"local-exec\" {{ command = {WAIT:?} }}\n}}"
    );
    let in_the_engine = unit(INPUT).file("modules/app/slow.tf", &slow);
    for (case, resources) in
        [(in_the_engine, 2), (with_blocks(&hook("before", "h", r#"["apply"]"#, WAIT)), 0)]
    {
        let mut ours = Ours::new(Build::TOFU).await;
        let (inputs, stop) = (ours.inputs(Operation::Apply, &case), ours.stop.clone());
        let waiting = ours.machine.directory("cloud").join("waiting");
        let stop_then = async {
            until("the wait", async || waiting.exists()).await;
            stop.request(StopCause::Signal);
        };
        let (record, ()) = tokio::join!(ours.run(&inputs), stop_then);
        assert_failed(&record, Reason::Interrupted, &["evicted"]);
        assert_eq!((ours.result(&case, &record).resources, &*record.unrecorded), (resources, &[][..]));
    }
}

#[tokio::test]
async fn a_policy_sees_every_command_and_source_before_any_runs() {
    const TOUCH: &str = "run_cmd(\"sh\", \"-c\", \"touch $CLOUD/ran\")";
    let running = format!("locals {{ a = {TOUCH} }}");
    let stack = |more: &str| format!("unit \"a\" {{\nsource = \"app\"\npath = \"a\"\n{more}\n}}");
    let rules = json!([{"name": "r", "allowed": {"provisioners": ["none"], "sources": ["git://127.0.0.1*"]}, "effect": "Deny"}]);
    for (case, words) in [
        (
            with_blocks(&hook("after", "h", r#"["terragrunt-read-config"]"#, "touch $CLOUD/ran")),
            "live/app/terragrunt.hcl:3",
        ),
        (
            unit(&format!("inputs = {{ v = true ? 1 : \"%{{ if true }}${{{TOUCH}}}%{{ endif }}\" }}")),
            "live/app/terragrunt.hcl:2",
        ),
        (
            unit("locals { a = read_terragrunt_config(\"../a.hcl\") }").file("live/a.hcl", &running),
            "live/a.hcl:1",
        ),
        (
            unit("locals { a = read_terragrunt_config(base64decode(\"Li4vYS5oY2w=\")) }")
                .file("live/a.hcl", &running),
            "whatever live/app/terragrunt.hcl:2 reads",
        ),
        (
            unit("dependency \"d\" { config_path = \"../db\" }").file("live/db/terragrunt.hcl", &running),
            "live/db/terragrunt.hcl:1",
        ),
        (
            unit("dependency \"d\" { config_path = \"../db.hcl\" }").file("live/db.hcl", &running),
            "whatever live/app/terragrunt.hcl:2 reads",
        ),
        (
            unit("")
                .file("live/terragrunt.stack.hcl", &stack(&format!("values = {{ a = {TOUCH} }}")))
                .at("live/.terragrunt-stack/a"),
            "stack.hcl:4",
        ),
        (
            unit("").file(UNIT, "terraform { source = \"git::https://git.invalid/a.git//b?ref=v1\" }"),
            "source https://git.invalid/a",
        ),
        (
            unit(INPUT).env("TERRAGRUNT_SOURCE", "git::https://git.invalid/b.git"),
            "source https://git.invalid/b",
        ),
        (
            unit(INPUT).env("TG_SOURCE_MAP", "a?ref=1=git://127.0.0.1/a,b=https://git.invalid/c"),
            "source https://git.invalid/c",
        ),
        (unit(INPUT).env("TG_SOURCE", "https://git.invalid/d.zip"), "source https://git.invalid/d"),
        (unit(INPUT).env("TG_AUTH_PROVIDER_CMD", "false"), "TG_AUTH_PROVIDER_CMD"),
    ] {
        let mut ours = Ours::new(Build::TOFU).await;
        let record = ours.run(&with_rules(rules.clone(), ours.inputs(Operation::Apply, &case))).await;
        assert_failed(&record, Reason::PolicyDenied, &[words]);
        assert!(ours.machine.cloud().is_empty() && !record.log.contains("== terragrunt"), "{}", record.log);
    }
    let mut ours = Ours::new(Build::TOFU).await;
    let harmless = unit(INPUT).file("modules/app/witness.tf", "").file("live/other/terragrunt.hcl", &running);
    ours.succeed(&with_rules(rules, ours.inputs(Operation::Apply, &harmless))).await;
}

#[tokio::test]
async fn an_approval_covers_hooks_and_their_scripts_and_the_run_says_what_to_watch() {
    let root = |script: &str| {
        let execute = format!("[\"sh\", \"${{get_repo_root()}}/scripts/{script}\"]");
        format!("terraform {{\nbefore_hook \"h\" {{\ncommands = [\"apply\"]\nexecute = {execute}\n}}\n}}")
    };
    let mut case = unit("")
        .file(UNIT, &format!("{SOURCE}{INPUT}include {{\npath = find_in_parent_folders(\"root.hcl\")\n}}"))
        .file("root.hcl", &root("a.sh"))
        .file("modules/app/call.tf", "module \"m\" { source = \"../inner\" }")
        .file("modules/inner/main.tf", "");
    let mut ours = Ours::new(Build::TOFU).await;
    let mut before = None;
    for (file, text, is_code) in [
        ("scripts/a.sh", "touch $CLOUD/ran", true),
        ("live/db/terragrunt.hcl", "# another unit", false),
        ("scripts/b.sh", "touch $CLOUD/ran", false),
        ("scripts/a.sh", "touch $CLOUD/ran; true", true),
        ("root.hcl", &root("b.sh"), true),
        ("live/app/.terragrunt-setup.sh", "true", true),
    ] {
        case = case.file(file, text);
        let mut inputs = ours.inputs(Operation::Apply, &case);
        inputs.setup.terragrunt.was_not_used = true;
        let record = ours.run(&inputs).await;
        assert_eq!(record.outcome, Some(Outcome::AwaitingApproval), "{}", record.log);
        let id = record.plan.unwrap().id;
        assert_eq!(std::mem::replace(&mut before, id.clone()) != id, is_code, "{file}");
    }
    assert!(ours.machine.cloud().is_empty());

    let mut inputs = ours.inputs(Operation::Apply, &case);
    (inputs.review.approval.policy, inputs.review.approval.approved) = (ApprovalPolicy::Always, before);
    let paths = ours.succeed(&inputs).await.paths.unwrap();
    assert_eq!(
        paths,
        ["live/app", "live/root.hcl", "modules/app", "modules/inner", "root.hcl", "scripts/b.sh"]
    );
    assert!(ours.machine.cloud().contains_key("ran"));
}
