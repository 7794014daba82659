//! From a checkout to the specs that its members would get.

use std::collections::BTreeMap;

use clap::Parser;

use super::*;
use crate::cli::args::{Args, Command};
use crate::remote::git_daemon::Repository;

const S3: &str = "terraform {\nbackend \"s3\" {}\n}";

/// Returns the draft, and each member's stage and spec.
async fn init(flags: &str, files: &[(&str, &str)]) -> (Draft, BTreeMap<String, (String, Value)>) {
    let repository = Repository::serve().await;
    for (path, text) in files {
        std::fs::create_dir_all(repository.path().join(tree::parent(path))).unwrap();
        repository.commit(path, text.as_bytes());
    }
    repository.git("remote add origin https://git.test/shop/platform.git");
    let line = format!("kubectl-tf init {} --name s {flags}", repository.path().display());
    let Command::Init(args) = Args::parse_from(line.split_whitespace()).command else { panic!("{line}") };
    let checkout = Checkout::open(&args.directory).unwrap();
    assert!(is_meant(&checkout).unwrap());
    let draft = draft(&checkout, &args, "infra").unwrap();
    let manifest = json!({"apiVersion": "terraform.core.oam.dev/v1beta2", "kind": "ConfigurationSet", "metadata": {"name": "s"}, "spec": draft.spec});
    let findings = crate::cli::lint_text(&manifest.to_string(), true).findings;
    assert!(findings.is_empty(), "{findings:?}");

    let (template, catalog) = members_of(&as_set(&draft).unwrap(), &checkout.tree().unwrap()).unwrap();
    let member = |(identity, entry): (&Identity, &catalog::Entry)| {
        let spec = catalog::trial_spec(&template, identity, entry).unwrap();
        (identity.to_string(), (template.stages[entry.stage].name.clone(), json!(spec)))
    };
    (draft, catalog.entries.iter().map(member).collect())
}

#[tokio::test]
async fn each_member_gets_its_own_engine_and_backend_and_the_flags_leave_no_blank() {
    let files = [
        ("global/dns/main.tf", ""),
        ("envs/dev/main.tf", &*S3.replace("{}", "{ key = \"dev\" }")),
        ("envs/dev/tool/main.tofu", ""),
        ("envs/prod/main.tf", &S3.replace("{}", "{ key = \"prod\" }")),
        ("envs/prod/.tool-versions", "terraform 1.9.8"),
        ("saas/main.tf", "terraform {\ncloud {}\n}"),
    ];
    let flags = "--provider aws --git-credentials git --forge github --forge-secret forge --pull-request-provider shared/reader";
    let (draft, members) = init(flags, &files).await;
    let shown = |(name, (stage, spec)): (&String, &(String, Value))| {
        format!(
            "{name} {stage} {} {} {}",
            spec["engine"], spec["engineVersion"], spec["backend"]["fromModule"]
        )
    };
    assert_eq!(
        Vec::from_iter(members.iter().map(shown)),
        [
            r#"envs/dev dev "terraform" null true"#,
            r#"envs/dev/tool dev "opentofu" null null"#,
            r#"envs/prod prod "terraform" "1.9.8" true"#,
            r#"global/dns shared "terraform" null null"#,
        ]
    );
    let spec = &members["envs/dev"].1;
    assert_eq!(spec["providerRef"], json!({"namespace": "infra", "name": "aws"}));
    assert_eq!(spec["git"]["pullRequests"]["providerRef"]["namespace"], "shared");
    assert!(
        draft.blanks.is_empty() && draft.notes[0].starts_with("saas has a cloud block"),
        "{:?}",
        draft.notes
    );
}

#[tokio::test]
async fn partial_backends_are_completed_by_values_and_files_with_placeholders() {
    let files = [
        ("app/main.tf", S3),
        ("app/dev.tfvars", ""),
        ("app/prod.tfvars", ""),
        ("app/prod.s3.tfbackend", "bucket = \"live-$(x)\""),
        ("dns/main.tf", S3),
        ("tool/main.tf", ""),
    ];
    let flags = "--inline-credentials --backend-config bucket=all --backend-config key=$(path)/$(name) \
                 --backend-config $(environment).s3.tfbackend";
    let (draft, members) = init(flags, &files).await;
    let settings = members.values().map(|(_, spec)| spec["backend"]["config"]["values"].clone());
    assert_eq!(
        Value::from_iter(settings),
        json!([
            {"bucket": "all", "key": "app/s.app--dev"},
            {"bucket": "live-$(x)", "key": "app/s.app--prod"},
            {"bucket": "all", "key": "dns/s.dns"},
            null,
        ])
    );
    assert!(!draft.notes.concat().contains("share its state"), "{:?}", draft.notes);

    let (draft, _) = init("--inline-credentials --backend-config secret_key=hunter2", &files).await;
    assert_eq!(
        draft.commands,
        ["kubectl create secret generic s-backend -n infra --from-literal=secret_key=VALUE"]
    );
}

#[tokio::test]
async fn units_keep_their_engines_and_backends_and_a_local_state_is_found() {
    let root = "remote_state {\nbackend = \"s3\"\n}\nterraform_binary = \"terraform\"";
    let local =
        "remote_state {\nbackend = \"local\"\nconfig = { path = \"${get_repo_root()}/tool.tfstate\" }\n}";
    let state =
        json!({"version": 4, "lineage": "l", "serial": 1, "outputs": {"a": {"value": 1}}}).to_string();
    let files = [
        ("terragrunt.hcl", root),
        (
            "dev/app/terragrunt.hcl",
            "include { path = find_in_parent_folders() }\nterraform { source = \"tfr:///a/b/c\" }",
        ),
        ("tool/terragrunt.hcl", local),
        ("tool/main.tf", ""),
        ("tool.tfstate", &state),
    ];
    let (draft, members) = init("--inline-credentials", &files).await;
    let shown = members
        .iter()
        .map(|(name, (_, spec))| format!("{name} {} {}", spec["engine"], spec["backend"]["fromModule"]));
    assert_eq!(Vec::from_iter(shown), [r#"dev/app "terraform" true"#, r#"tool "terraform" false"#]);
    assert!(draft.commands[0].starts_with("kubectl tf state push -f"), "{:?}", draft.notes);
}

#[tokio::test]
async fn atlantis_projects_become_members_and_what_is_left_out_is_named() {
    let atlantis = "\u{feff}version: 3\r
automerge: true
projects:
- &base
  name: network
  dir: ./network/
  terraform_version: v1.5.7
  autoplan: {when_modified: ['*.tf', '../data/**', '!README.md']}
  apply_requirements: [approved]
- {<<: *base, name: dev, dir: app, workspace: dev, depends_on: [network], autoplan: null}
- {name: prod, dir: app, workspace: prod, execution_order_group: 1, workflow: prod}
workflows:
  prod:
    plan:
      steps:
      - init: {extra_args: ['-backend-config=bucket=live', '-backend-config', 'secret_key=hunter2']}
      - run: tflint
      - plan: {extra_args: ['-var-file', 'big.tfvars', '-var', 'password=hunter2']}
";
    let files = [
        ("atlantis.yaml", atlantis),
        ("network/main.tf", ""),
        ("app/main.tf", S3),
        ("app/big.tfvars", ""),
        ("app/env/dev.tfvars", ""),
        ("unlisted/main.tf", ""),
    ];
    let (draft, members) = init("--inline-credentials", &files).await;
    assert!(members.keys().eq(["app (dev)", "app (prod)", "network"]), "{members:#?}");
    let [(dev_stage, dev), (prod_stage, prod), (_, network)] =
        ["app (dev)", "app (prod)", "network"].map(|name| &members[name]);
    assert_eq!([dev_stage, prod_stage], ["group-1-dev", "group-2-prod"]);
    assert_eq!([&network["engineVersion"], &network["git"]["watchPaths"][0]], ["1.5.7", "data/**"]);
    assert_eq!(
        [&dev["workspace"], &dev["varFiles"][0], &dev["dependsOn"][0]["name"]],
        ["dev", "app/env/dev.tfvars", "s.network"]
    );
    assert_eq!(
        [&prod["varFiles"][0], &prod["backend"]["config"]["values"]["bucket"], &prod["engineVersion"]],
        ["app/big.tfvars", "live", ""]
    );

    let notes = draft.notes.join("\n");
    for words in [
        "automerge",
        "apply_requirements (dev, network)",
        "!README.md",
        "the step run in workflow prod",
        "the argument -var in",
    ] {
        assert!(notes.contains(words), "{words}: {notes}");
    }
    assert!(!format!("{notes}{}{:?}", draft.spec, draft.commands).contains("hunter2"));
}
