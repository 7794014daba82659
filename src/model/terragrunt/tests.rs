//! From a repository's files to its units. Terragrunt's own `find` says what the dependencies and reads must include.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::environment::Environment;
use super::repository::Repository;
use super::unit::{Exclusion, Source, Unit};
use crate::model::tree::Tree;

fn units_with(variables: &[(&str, Option<&str>)], files: &[(&str, &str)]) -> BTreeMap<String, Unit> {
    let variables = variables.iter().map(|(name, value)| ((*name).into(), value.map(Into::into))).collect();
    let environment = Environment { variables, is_complete: false };
    Repository::new(&Tree::of(files.iter().copied()), &|_| environment.clone()).units()
}

/// The unit `a/b`, which has this text.
fn unit(text: &str) -> Unit {
    let text = format!("{text}\ngenerate \"g\" {{}}\n");
    let files =
        [("a/b/terragrunt.hcl", &*text), ("a/env.hcl", "locals { name = \"dev\" }"), ("submodule", "")];
    units_with(&[("SET", Some("set")), ("SECRET", None)], &files).remove("a/b").unwrap()
}

const LIVE: [(&str, &str); 11] = [
    (
        "terragrunt.hcl",
        "locals { env = read_terragrunt_config(find_in_parent_folders(\"env.hcl\")) }\n\
                        remote_state {\nbackend = \"s3\"\nconfig = { key = path_relative_to_include() }\n}",
    ),
    (
        "common/app.hcl",
        "locals { base = \"${get_parent_terragrunt_dir()}/../modules\" }\n\
                        dependency \"db\" { config_path = \"${get_terragrunt_dir()}/../db\" }\n\
                        inputs = { policy = file(\"policy.json\") }",
    ),
    ("common/policy.json", "{}"),
    ("live/dev/env.hcl", "locals { regions = [\"eu\"] }"),
    (
        "live/dev/app/terragrunt.hcl",
        "include \"root\" { path = find_in_parent_folders() }\n\
        include \"app\" {\npath = \"${dirname(find_in_parent_folders())}/common/app.hcl\"\nexpose = true\n}\n\
        locals { env = read_terragrunt_config(\"../env.hcl\").locals }\n\
        terraform { source = \"${include.app.locals.base}//app\" }\n\
        dependencies { paths = [for region in local.env.regions : format(\"../dns-%s\", region)] }",
    ),
    (
        "live/dev/db/terragrunt.hcl",
        "include { path = find_in_parent_folders() }\n\
                                    terraform { source = \"tfr:///acme/db/aws?version=1.0.0\" }",
    ),
    ("live/dev/dns-eu/terragrunt.hcl", "locals { zones = read_tfvars_file(\"../zones.tfvars\") }"),
    ("live/dev/dns-eu/main.tf", ""),
    ("live/dev/zones.tfvars", "a = 1"),
    ("live/only-settings/terragrunt.hcl", "locals { a = 1 }"),
    ("modules/app/main.tf", ""),
];

#[test]
fn a_unit_has_all_the_dependencies_and_reads_that_terragrunt_finds_and_those_that_it_misses() {
    let units = units_with(&[], &LIVE);
    assert!(units.keys().eq(["live/dev/app", "live/dev/db", "live/dev/dns-eu"]), "{:?}", units.keys());
    let app = &units["live/dev/app"];
    assert_eq!((&app.source, app.has_remote_backend()), (&Source::Local("modules/app".into()), true));
    assert!(app.dependencies.values().map(|dependency| dependency.gives_outputs).eq([true, false]));
    assert!(
        app.findings.reads.contains("common/policy.json") && !app.findings.reads.contains(""),
        "{app:#?}"
    );

    let directory = tempfile::tempdir().unwrap();
    for (file, text) in LIVE {
        std::fs::create_dir_all(directory.path().join(file).parent().unwrap()).unwrap();
        std::fs::write(directory.path().join(file), text).unwrap();
    }
    let program = Path::new(&std::env::var_os("CLUSTER_TOOLS").unwrap()).join("bin/terragrunt");
    let mut find = Command::new(program);
    let found =
        find.args(["find", "--json", "--dependencies", "--reading"]).current_dir(directory.path()).output();
    let found: Vec<Value> = serde_json::from_slice(&found.unwrap().stdout).unwrap();
    for (path, unit) in &units {
        let theirs = found.iter().find(|theirs| theirs["path"] == *path).unwrap();
        let list = |name: &str| {
            BTreeSet::from_iter(
                theirs[name].as_array().into_iter().flatten().map(|item| item.as_str().unwrap().to_owned()),
            )
        };
        assert_eq!(BTreeSet::from_iter(unit.dependencies.keys().cloned()), list("dependencies"));
        assert!(!list("reading").is_empty() && list("reading").is_subset(&unit.findings.reads), "{theirs}");
    }
}

#[test]
fn a_path_is_known_or_else_counts_as_all_that_it_could_be() {
    for (path, expected) in [
        (r#""../${read_terragrunt_config("../env.hcl").locals.name}.yaml""#, "a/dev.yaml"),
        (
            r#"join("/", concat([get_repo_root()], slice(split("/", get_path_from_repo_root()), 0, 1), ["x"]))"#,
            "a/x",
        ),
        (r#""${get_path_to_repo_root()}/${basename(get_terragrunt_dir())}""#, "b"),
        (r#""../${lookup(merge({ a = "1" }, { a = "2" }), "a", "3")}""#, "a/2"),
        (r#"fileexists("../none") ? "../yes" : "../no""#, "a/no"),
        (
            r#""../${try(read_terragrunt_config("../env.hcl").locals.missing, values.a, "default")}""#,
            "a/default",
        ),
        (r#""../${get_env("SET", "x")}-${get_env("UNSET", "default")}""#, "a/set-default"),
        (r#"[for local in [{ p = "../inner" }] : local.p][0]"#, "a/inner"),
        (r#""../../data/${get_env("SECRET", "x")}.yaml""#, "data"),
        (r#""../../data/${get_env("AWS_REGION", "x")}/../../a""#, ""),
        (r#"try({ p = "../first", q = tonumber("x") }, { p = "../second" }).p"#, ""),
        (r#"fileexists("../../submodule/a") ? "../yes" : "../no""#, ""),
        (r#"run_cmd("echo")"#, ""),
    ] {
        let found =
            unit(&format!("locals {{ p = \"../outer\" }}\ninputs = {{ a = file({path}) }}")).findings.reads;
        assert!(found.contains(expected) && found.contains("") == expected.is_empty(), "{path}: {found:?}");
    }
}

#[test]
fn a_backend_may_come_from_a_generated_file_and_an_unknown_source_is_named() {
    let generating = |more: &str| {
        let contents = "<<END\nterraform {\nbackend \"s3\" { bucket = \"${get_aws_account_id()}\" }\n}\nEND";
        unit(&format!("generate \"b\" {{\npath = \"b.tf\"\ncontents = {contents}\n{more}}}"))
            .has_remote_backend()
    };
    assert_eq!([generating(""), generating("disable = get_env(\"SECRET\") == \"\"\n")], [true, false]);
    let findings = unit("\nterraform { source = get_env(\"SECRET\") }").findings;
    assert_eq!((findings.unknown_path.unwrap().line, findings.downloads), (2, [None].into()));
}

#[test]
fn an_exclusion_follows_feature_flags_and_is_not_guessed() {
    let text = |condition: &str| {
        format!(
            "feature \"off\" {{ default = true }}\nexclude {{\nactions = [\"all\"]\n{condition}\n}}\ngenerate \"g\" {{}}"
        )
    };
    for (condition, flags, expected) in [
        ("if = feature.off.value", None, Some(Exclusion::Yes)),
        ("if = feature.off.value", Some(Some("a=b,off=false")), Some(Exclusion::No)),
        ("if = feature.off.value", Some(None), None),
        ("if = timestamp() > 1\nno_run = true", None, Some(Exclusion::No)),
    ] {
        let variables = Vec::from_iter(flags.map(|flags| ("TG_FEATURE", flags)));
        let found =
            units_with(&variables, &[("terragrunt.hcl", &text(condition))]).remove("").unwrap().exclusion;
        assert_eq!(
            Some(found).filter(|found| !matches!(found, Exclusion::Unknown(_))),
            expected,
            "{condition}"
        );
    }
}

#[test]
fn what_run_all_leaves_out_is_excluded() {
    const MODULE: &str = "generate \"g\" {}\n";
    let excluding = |more: &str| {
        format!("{MODULE}dependencies {{ paths = [\"../b\"] }}\nexclude {{\nif = true\n{more}\n}}")
    };
    let [with_its_dependency, from_plans] =
        ["actions = [\"all\"]\nexclude_dependencies = true", "actions = [\"plan\"]"].map(excluding);
    for (file, text, expected) in [
        ("a/terragrunt.hcl", &*with_its_dependency, "live/c"),
        ("a/terragrunt.hcl", &from_plans, "a b live/c"),
        (".terragrunt-excludes", "\u{feff}# old\r\n./live/**\r\n", "b"),
        (".terragrunt-filters", "!c", "b"),
        (".terragrunt-filters", "./live/*\n", "live/c"),
        ("live/.terragrunt-filters", "!./c", "b"),
        ("live/.terragrunt-filters", "!...c", "b live/c?"),
    ] {
        let units =
            units_with(&[], &[("b/terragrunt.hcl", MODULE), ("live/c/terragrunt.hcl", MODULE), (file, text)]);
        let kept = units.iter().filter(|(_, unit)| unit.exclusion != Exclusion::Yes);
        let kept = kept
            .map(|(path, unit)| format!("{path}{}", if unit.exclusion == Exclusion::No { "" } else { "?" }));
        assert_eq!(Vec::from_iter(kept).join(" "), expected, "{text}");
    }
}

#[test]
fn a_script_counts_from_where_its_command_runs() {
    let hook = |more: &str| {
        format!("terraform {{\nsource = \"../../modules//app\"\nbefore_hook \"h\" {{\n{more}\n}}\n}}")
    };
    for (text, script) in [
        (
            hook("execute = [\"sh\", \"-c\", \"cd . && scripts/a.sh\"]\nworking_dir = get_repo_root()"),
            "scripts/a.sh",
        ),
        (hook("execute = [\"../a.sh\"]"), "modules/a.sh"),
        (hook("") + "\nlocals { a = read_terragrunt_config(\"../env.hcl\") }", "live/a.sh"),
    ] {
        let files = [
            ("live/app/terragrunt.hcl", &*text),
            ("live/env.hcl", "locals { a = run_cmd(\"./a.sh\") }"),
            (script, ""),
        ];
        let reads = units_with(&[], &files).remove("live/app").unwrap().findings.reads;
        assert!(reads.contains(script) && !reads.contains(""), "{reads:?}");
    }
}

#[test]
fn stacks_give_units_and_what_they_copy_gives_none() {
    let part = |kind: &str, source: &str, path: &str, values: &str| {
        format!("{kind} \"{path}\" {{\nsource = \"{source}\"\npath = \"{path}\"\nvalues = {values}\n}}\n")
    };
    let inner = part("unit", "${get_repo_root()}/units/db", "db", "{}")
        + &part("unit", "${get_repo_root()}/units/app", "app", "{ db = values.db }")
        + &part("unit", "git::https://git.test/catalog.git//dns?ref=v1", "dns", "{ app_path = \"../app\" }");
    let files = [
        ("live/terragrunt.stack.hcl", &*part("stack", "../stacks/env", "dev", "{ db = \"../db\" }")),
        ("stacks/env/terragrunt.stack.hcl", &inner),
        ("units/db/terragrunt.hcl", "generate \"g\" {}"),
        ("units/app/terragrunt.hcl", "generate \"g\" {}\ndependency \"db\" { config_path = values.db }"),
        ("units/unused/terragrunt.hcl", "generate \"g\" {}\ninputs = values"),
    ];
    let units = units_with(&[], &files);
    let path = |name: &str| format!("live/.terragrunt-stack/dev/.terragrunt-stack/{name}");
    let deployed = units.iter().filter(|(_, unit)| !unit.is_template).map(|(path, _)| path);
    assert!(deployed.eq(&["app", "db", "dns"].map(path)), "{:?}", units.keys());
    assert!(units[&path("app")].dependencies.keys().eq([&path("db")]));
    assert!(units[&path("dns")].dependencies.keys().eq([&path("app")]));
    assert!(units[&path("dns")].findings.reads.contains(""));
    let reads = &units[&path("db")].findings.reads;
    assert!(
        ["units/db", files[0].0, files[1].0].iter().all(|path| reads.contains(*path))
            && !reads.contains("units/app")
    );
}

#[test]
fn no_file_exhausts_the_stack_the_memory_or_the_time() {
    let chain = |link: &dyn Fn(usize) -> String| {
        format!(
            "locals {{\nz999 = \"ab\"\n{}}}",
            String::from_iter((0..999).map(|index| format!("z{index} = {}\n", link(index + 1))))
        )
    };
    let loops = (0..20)
        .fold("run_cmd(\"a\")".to_owned(), |inner, _| format!("[for a in [1, 2, 3, 4, 5, 6] : {inner}]"));
    for text in [
        chain(&|next| format!("local.z{next}")),
        chain(&|next| format!("\"${{local.z{next}}}${{local.z{next}}}\"")),
        chain(&|next| format!("[local.z{next}, local.z{next}]")) + "\ninputs = local.z0",
        format!("inputs = {loops}"),
        format!("inputs = {}1{}", "(".repeat(50_000), ")".repeat(50_000)),
        format!("inputs = 1{}", " + 1".repeat(50_000)),
        "include { path = \"terragrunt.hcl\" }\ninclude \"again\" { path = \"terragrunt.hcl\" }".into(),
    ] {
        assert!(!unit(&text).findings.unknown_configs.is_empty(), "{text:.100}");
    }
    let deep = String::from_iter(
        (1..8000).map(|index| format!("a{index:04} = [[[[[[[[local.a{:04}]]]]]]]]\n", index - 1)),
    );
    assert!(unit(&format!("locals {{\na0000 = 1\n{deep}}}")).findings.errors.is_empty());
    let nested = [("terragrunt.stack.hcl", "stack \"a\" {\nsource = get_repo_root()\npath = \"a\"\n}")];
    assert!(units_with(&[], &nested).is_empty());
}
