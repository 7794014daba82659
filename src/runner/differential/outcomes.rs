//! What a run reports for the modules, refs and paths that differ only in a value or a message.

use serde_json::{Value, json};

use super::case::{Case, module};
use super::failures::{assert_failed, attempt};
use super::machine::Build;
use super::ours::Ours;
use crate::api::{ApprovalPolicy, Operation, Reason};
use crate::model::run::inputs::{Inputs, PullRequestInputs};
use crate::model::run::record::{Outcome, Record};
use crate::model::source::{Source, git};
use crate::model::state::tfstate::Summary;

fn module_with_output(text: &str) -> String {
    format!("output \"v\" {{ value = {text:?} }}\n")
}

fn stored_output(ours: &Ours, name: &str) -> String {
    let (summary, _) = Summary::unpack(&ours.stored.state.lock().unwrap()).unwrap();
    summary.outputs.unwrap()[name].text.clone()
}

fn from_git(mut inputs: Inputs, path: &str, reference: Value) -> Inputs {
    let url = inputs.work.recipe.source.origin().unwrap();
    let module = git::Module::new(url, path.into(), &serde_json::from_value(reference).unwrap()).unwrap();
    inputs.work.recipe.source = Source::Git(module);
    inputs
}

#[tokio::test]
async fn each_step_names_the_engines_error_with_its_file_and_line() {
    let provisioner = |command: &str| {
        format!(
            "resource \"terraform_data\" \"fail\" {{\nprovisioner \"local-exec\" {{ command = {command:?} }}\n}}"
        )
    };
    let cases = [
        ("locals {\n  a = = 1\n}".to_owned(), Reason::InitFailed, "Invalid expression (main.tf:2)"),
        (
            "\n\noutput o { value = var.none }".to_owned(),
            Reason::PlanFailed,
            "undeclared input variable (main.tf:3)",
        ),
        (
            provisioner("echo the reason; exit 1"),
            Reason::ApplyFailed,
            "local-exec provisioner error (main.tf:2, terraform_data.fail)",
        ),
    ];
    for build in Build::CURRENT {
        let mut ours = Ours::new(build).await;
        let blank = ours.stored.state.lock().unwrap().clone();
        for (hcl, reason, words) in &cases {
            let record = ours.run(&ours.inputs(Operation::Apply, &module(hcl))).await;
            assert_failed(&record, *reason, &[words]);
            let has_applied = *reason == Reason::ApplyFailed;
            assert_eq!(record.log.contains("the reason"), has_applied);
            assert_eq!(*ours.stored.state.lock().unwrap() != blank, has_applied);
        }
        ours.succeed(&ours.inputs(Operation::Apply, &module(&provisioner("echo Error: not really")))).await;
    }
}

#[tokio::test]
async fn a_modules_own_backend_and_a_committed_state_are_overridden() {
    let backend =
        |type_: &str, settings: &str| format!("terraform {{\nbackend {type_:?} {{ {settings} }}\n}}\n");
    let stray = r#"{"version": 4, "serial": 9, "lineage": "stray", "outputs": {}, "resources": []}"#;
    let cases = [
        ("kubernetes", module(&(backend("kubernetes", "") + &module_with_output("ours")))),
        (
            "local",
            module(&(backend("local", "path = \"a\"") + &module_with_output("ours")))
                .file("zz_override.tf", &backend("local", "path = \"b\""))
                .file("zzz_override.tofu", &backend("local", "path = \"c\""))
                .file("terraform.tfstate", stray),
        ),
    ];
    for build in Build::CURRENT {
        for (type_, case) in &cases {
            let mut ours = Ours::new(build).await;
            let record = ours.succeed(&ours.inputs(Operation::Apply, case)).await;
            assert_eq!(
                (record.overridden_backend.as_deref(), &*stored_output(&ours, "v")),
                (Some(*type_), "ours")
            );
        }
    }
}

#[tokio::test]
async fn a_repositorys_lock_file_counts() {
    let lock = "provider \"registry.terraform.io/hashicorp/random\" {\nversion = \"0.0.7\"\n}\n";
    let case = module("resource \"random_id\" \"id\" { byte_length = 8 }").file(".terraform.lock.hcl", lock);
    let record = attempt(Build::TERRAFORM, &case, |_| {}).await;
    assert_failed(&record, Reason::InitFailed, &["hashicorp/random"]);
    assert!(record.log.contains("0.0.7"), "{}", record.log);
}

#[tokio::test]
async fn each_ref_and_path_gives_its_own_commit_and_module() {
    let mut ours = Ours::new(Build::TERRAFORM).await;
    let commit = |case: &Case| {
        (ours.inputs_from(ours.commit(case), Operation::Apply, case), ours.git("rev-parse HEAD"))
    };
    let (_, first) = commit(&module(&module_with_output("first")));
    let (_, tagged) = commit(&module(&module_with_output("tagged")));
    ours.git("tag -a -m release v1");
    let (_, branched) = commit(&module(&module_with_output("branched")));
    ours.git("branch v1");
    let (inputs, head) =
        commit(&module(&module_with_output("head")).file("sub dir/main.tf", &module_with_output("below")));

    for (path, reference, output, commit) in [
        ("", json!({}), "head", &head),
        ("", json!({"branch": "v1"}), "branched", &branched),
        ("", json!({"tag": "v1"}), "tagged", &tagged),
        ("", json!({"commit": first[..8]}), "first", &first),
        ("sub dir", json!({}), "below", &head),
    ] {
        let record = ours.succeed(&from_git(inputs.clone(), path, reference)).await;
        assert_eq!((&*stored_output(&ours, "v"), record.revision.as_ref()), (output, Some(commit)));
    }
}

#[tokio::test]
async fn a_ref_or_a_path_that_leads_to_no_module_is_named() {
    let mut ours = Ours::new(Build::TERRAFORM).await;
    std::os::unix::fs::symlink("/etc", ours.machine.directory("git/module").join("out")).unwrap();
    std::os::unix::fs::symlink("/etc/passwd", ours.machine.directory("git/module/linked").join("users"))
        .unwrap();
    let case = module(&module_with_output("fine")).file("docs/README", "").file("linked/main.tf", "");
    let inputs = ours.inputs(Operation::Apply, &case);
    for (path, reference, words) in [
        ("", json!({"branch": "absent"}), "refs/heads/absent"),
        ("absent", json!({}), "no directory \"absent\""),
        ("docs", json!({}), "no .tf file"),
        ("out", json!({}), "leads out of the repository"),
        ("linked", json!({}), "\"linked/users\" leads out"),
    ] {
        assert_failed(
            &ours.run(&from_git(inputs.clone(), path, reference)).await,
            Reason::SourceFailed,
            &[words],
        );
    }
}

#[tokio::test]
async fn imports_moves_and_removals_show_in_the_plan_and_a_removal_is_destructive() {
    let data = |name| format!("resource \"terraform_data\" {name:?} {{}}\n");
    let id =
        "resource \"random_id\" \"id\" { byte_length = 8 }\noutput \"id\" { value = random_id.id.hex }\n";
    let import = "import {\nto = random_id.id\nid = \"AAAAAAAAAAE\"\n}\n";
    let moved = "moved {\nfrom = terraform_data.old\nto = terraform_data.new\n}\n";
    let removed = "removed {\nfrom = terraform_data.db\nlifecycle { destroy = false }\n}\n";
    let db = "resource \"terraform_data\" \"db\" {\nprovisioner \"local-exec\" {\nwhen = destroy\ncommand = \"touch $CLOUD/gone\"\n}\n}\n";
    let refactored = [&data("new"), id, import, moved, removed].concat();
    for build in Build::CURRENT {
        let mut ours = Ours::new(build).await;
        let mut run = async |hcl: &str, policy, approved, expected| -> Record {
            let mut inputs = ours.inputs(Operation::Apply, &module(hcl));
            (inputs.review.approval.policy, inputs.review.approval.approved) = (policy, approved);
            let record = ours.run(&inputs).await;
            assert_eq!(record.outcome, Some(expected), "{build:?}:\n{}", record.log);
            record
        };
        run(&(data("old") + db), ApprovalPolicy::Destructive, None, Outcome::Succeeded).await;
        let plan =
            run(&refactored, ApprovalPolicy::Always, None, Outcome::AwaitingApproval).await.plan.unwrap();
        assert_eq!(
            plan.to_string(),
            "0 to add, 0 to change, 0 to destroy, 1 to import, 1 to move, 1 to forget"
        );
        assert_eq!(plan.addresses.len(), 3);
        run(&refactored, ApprovalPolicy::Destructive, None, Outcome::AwaitingApproval).await;
        run(&refactored, ApprovalPolicy::Destructive, plan.id, Outcome::Succeeded).await;
        let deleting = run(id, ApprovalPolicy::Destructive, None, Outcome::AwaitingApproval).await;
        assert_eq!(deleting.plan.unwrap().addresses, ["terraform_data.new"]);
        assert_eq!((&*stored_output(&ours, "id"), ours.machine.cloud().len()), ("0000000000000001", 0));
    }
}

/// A later branch from before the fork makes an older commit look like the merge base in a shallow clone.
#[tokio::test]
async fn a_merge_is_right_however_far_behind_the_branch_is() {
    for behind in [1, 30] {
        let mut ours = Ours::new(Build::TERRAFORM).await;
        let commit = |file: &str, text: &str| ours.commit(&Case::default().file(file, text));
        commit("main.tf", &module_with_output("before the fork"));
        ours.git("branch older");
        commit("main.tf", &module_with_output("at the fork"));
        ours.git("checkout -b change");
        commit("added.tf", "output \"added\" { value = \"by the branch\" }");
        let head_to_merge = Some(ours.git("rev-parse HEAD"));
        ours.git("checkout -");
        let source = commit("main.tf", &module_with_output("since the fork"));
        (0..behind).for_each(|_| drop(ours.git("commit --allow-empty --message=more")));
        let side = ours.git("commit-tree -p older -m side older^{tree}");
        ours.git(&format!("merge --no-ff --no-edit {side}"));

        let inputs = ours.inputs_from(source, Operation::Apply, &module(""));
        ours.succeed(&Inputs {
            pull_request: PullRequestInputs { head_to_merge, ..Default::default() },
            ..inputs
        })
        .await;
        assert_eq!(stored_output(&ours, "v"), "since the fork", "{behind} behind");
        assert_eq!(stored_output(&ours, "added"), "by the branch", "{behind} behind");
    }
}
