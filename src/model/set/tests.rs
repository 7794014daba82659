//! From a repository's files to its catalog.

use serde_json::{Value, json};

use super::catalog::{Catalog, TooManyMembers, trial_spec};
use super::template::Template;
use crate::api::ConfigurationSet;
use crate::model::tree::Tree;

fn try_template(spec: Value) -> Result<Template, String> {
    let mut whole = json!({"template": {"spec": {"remote": "https://git.test/a/b.git"}}});
    json_patch::merge(&mut whole, &spec);
    Template::new(&ConfigurationSet::new("s", serde_json::from_value(whole).unwrap()))
        .map_err(|invalid| invalid.message)
}

fn catalog(spec: Value, files: &[(&str, &str)]) -> Catalog {
    Catalog::new(&Tree::of(files.iter().copied()), &try_template(spec).unwrap()).unwrap()
}

fn members(catalog: &Catalog) -> Vec<String> {
    catalog.entries.keys().map(ToString::to_string).collect()
}

fn call(source: &str) -> String {
    format!("module \"m\" {{ source = \"{source}\" }}")
}

fn backend(key: &str) -> String {
    format!("terraform {{\nbackend \"s3\" {{ key = \"{key}\" }}\n}}\n")
}

fn reads(key: &str) -> String {
    format!(
        "data \"terraform_remote_state\" \"s\" {{\nbackend = \"s3\"\nconfig = {{ key = \"{key}\" }}\n}}\n"
    )
}

#[test]
fn a_root_is_a_module_that_is_there_to_be_applied() {
    let files = [
        ("envs/test/main.tf", &*call("../../lib/db")),
        ("envs/test/provider.tf", "-> ../../shared/provider.tf"),
        ("envs/prod/main.tf.json", r#"{"module": {"m": {"source": "../../dns"}}}"#),
        ("envs/prod/test/main.tf", ""),
        ("envs/prod/.terraform/modules/m/main.tf", ""),
        ("dns/main.tofu", &backend("dns")),
        ("app/main.tf", ""),
        ("app/examples/simple/main.tf", &call("../..")),
        ("lib/db/main.tf", ""),
        ("modules/unused/main.tf", ""),
        ("shared/provider.tf", "# shared"),
        ("docs/README.md", ""),
    ];
    let found = catalog(json!({}), &files);
    assert_eq!(members(&found), ["app", "dns", "envs/prod", "envs/test"]);
    assert!(
        found.notes[0].contains("app/examples/simple") && !found.notes[0].contains("modules/unused"),
        "{:?}",
        found.notes
    );

    let chosen = catalog(
        json!({"include": ["envs/**", "app/examples/*", "missing"], "exclude": ["envs/prod"]}),
        &files,
    );
    assert_eq!(members(&chosen), ["app/examples/simple", "envs/test"]);
    assert_eq!(chosen.notes, ["\"missing\" in spec.include matches no root module."]);
}

#[test]
fn environments_come_from_a_rule_or_from_names_that_leave_no_doubt() {
    let rule = |rule: Value| json!({"environments": [rule]});
    let passed = json!({"template": {"spec": {"varFiles": ["$(path)/common.tfvars"]}}});
    for (spec, files, expected) in [
        (json!({}), &["terraform.tfvars", "a.auto.tfvars", "prod.example.tfvars"][..], Some(&["app"][..])),
        (json!({}), &["dev.tfvars", "vars/prod-eu.tfvars.json"], Some(&["app (dev)", "app (prod-eu)"])),
        (json!({}), &["envs/blue.tfvars"], Some(&["app (blue)"])),
        (json!({}), &["dev.tfvars", "common.tfvars"], None),
        (json!({}), &["blue.tfvars"], None),
        (passed, &["dev.tfvars", "common.tfvars"], Some(&["app (dev)"])),
        (rule(json!({})), &["dev.tfvars"], Some(&["app"])),
        (rule(json!({"varFile": "*.tfvars"})), &["blue.tfvars", "terraform.tfvars"], Some(&["app (blue)"])),
        (rule(json!({"varFile": "../app/*/in.tfvars"})), &["blue/in.tfvars"], Some(&["app (blue)"])),
        (
            rule(json!({"workspaces": ["b", "a"], "varFile": "*.tfvars"})),
            &["a.tfvars", "c.tfvars"],
            Some(&["app (a)", "app (b)"]),
        ),
    ] {
        let paths = Vec::from_iter(files.iter().chain(&["main.tf"]).map(|file| format!("app/{file}")));
        let found = catalog(spec, &Vec::from_iter(paths.iter().map(|path| (path.as_str(), ""))));
        let has_problem = found.entries.values().any(|entry| entry.problem.is_some());
        assert_eq!(
            (!has_problem).then(|| members(&found).join(", ")),
            expected.map(|names| names.join(", ")),
            "{files:?}"
        );
    }
}

#[test]
fn a_file_touches_just_the_members_that_depend_on_it() {
    let spec =
        json!({"overrides": [{"match": ["a/nested"], "spec": {"git": {"watchPaths": ["data/*.yaml"]}}}]});
    let (direct, indirect) = (call("../modules/outer"), call("../linked"));
    let files = [
        ("a/main.tf", &*direct),
        ("a/dev.tfvars", ""),
        ("a/prod.tfvars", ""),
        ("a/nested/main.tf", ""),
        ("a/nested/script", "-> ../../scripts/one"),
        ("modules/outer/main.tf", &indirect),
        ("modules/linked", "-> inner"),
        ("modules/inner/main.tf", ""),
        ("scripts/one", ""),
    ];
    let before = catalog(spec.clone(), &files);
    for (file, expected) in [
        ("a/templates/policy.json", "a (dev), a (prod)"),
        ("a/prod.tfvars", "a (prod)"),
        ("modules/inner/main.tf", "a (dev), a (prod)"),
        ("a/nested/main.tf", "a/nested"),
        ("scripts/one", "a/nested"),
        ("data/users.yaml", "a/nested"),
        ("scripts/two", ""),
        ("data/users.json", ""),
    ] {
        let mut after = catalog(spec.clone(), &[&files[..], &[(file, "# changed")]].concat());
        after.entries.retain(|member, entry| before.entries[member].content != entry.content);
        assert_eq!(members(&after).join(", "), expected, "{file}");
    }
}

#[test]
fn a_reader_depends_on_the_nearest_member_that_has_the_state() {
    let files = [
        ("dev/network/main.tf", backend("dev/network")),
        ("prod/network/main.tf", backend("prod/network")),
        ("dev/app/main.tf", backend("dev/app") + &call("../../modules/app")),
        ("modules/app/main.tf", reads("${var.env}/network")),
        (
            "audit/main.tf",
            backend("audit") + &reads("prod/network") + &reads("${var.any}") + &reads("${var.env}/network"),
        ),
        ("one/main.tf", backend("one") + &reads("other")),
        ("other/main.tf", backend("other") + &reads("one")),
        ("copy/main.tf", backend("dev/app")),
    ];
    let files = Vec::from_iter(files.iter().map(|(path, text)| (*path, text.as_str())));
    let found = catalog(json!({"template": {"spec": {"backend": {"fromModule": true}}}}), &files);
    let edges = found
        .entries
        .iter()
        .flat_map(|(reader, entry)| entry.reads.iter().map(move |owner| format!("{reader} → {owner}")));
    assert_eq!(Vec::from_iter(edges), ["audit → prod/network", "dev/app → dev/network"]);
    assert!(found.notes[0].ends_with("none waits for another: one, other."), "{:?}", found.notes);
    let sharing = found.entries.iter().filter(|(_, entry)| entry.shares_state_with.is_some());
    assert_eq!(Vec::from_iter(sharing.map(|(member, _)| member.to_string())), ["copy", "dev/app"]);
}

#[test]
fn units_are_ordered_by_their_dependencies_and_touched_by_what_they_read() {
    let unit = |source: &str, more: &str| {
        format!(
            "include {{ path = find_in_parent_folders(\"root.hcl\") }}\nterraform {{ source = \"../../modules//{source}\" }}\n{more}"
        )
    };
    let app = unit(
        "app",
        "dependency \"a\" { config_path = \"../db\" }\ndependencies { paths = [\"../dns\", \"../../prod/db\"] }",
    );
    let files = [
        (
            "root.hcl",
            "remote_state {\nbackend = \"s3\"\n}\ninputs = read_terragrunt_config(find_in_parent_folders(\"env.hcl\")).locals",
        ),
        ("env.hcl", ""),
        ("dev/env.hcl", ""),
        ("dev/app/terragrunt.hcl", &app),
        ("dev/db/terragrunt.hcl", &unit("db", "")),
        ("dev/db/dev.tfvars", ""),
        ("dev/dns/terragrunt.hcl", "inputs = { zone = file(\"../zone\") }"),
        ("dev/dns/main.tf", ""),
        ("dev/off/terragrunt.hcl", &unit("db", "exclude {\nif = true\nactions = [\"all\"]\n}")),
        ("prod/db/terragrunt.hcl", &unit("db", "")),
        ("modules/app/main.tf", &call("../inner")),
        ("modules/inner/main.tf", ""),
        ("modules/db/main.tf", &backend("")),
        ("catalog/unused/main.tf", &backend("")),
    ];
    let spec = json!({"stages": [{"name": "dev", "match": ["dev"]}]});
    let before = catalog(spec.clone(), &files);
    assert_eq!(members(&before), ["dev/app", "dev/db", "dev/dns", "prod/db"]);
    assert!(
        before.notes[0].contains("catalog/unused") && before.notes[1].ends_with("dev/off."),
        "{:?}",
        before.notes
    );
    let template = try_template(spec.clone()).unwrap();
    let specs = Vec::from_iter(
        before.entries.iter().map(|(member, entry)| json!(trial_spec(&template, member, entry).unwrap())),
    );
    assert_eq!(specs[0]["dependsOn"], json!([{"name": "s.dev.db", "unit": "dev/db"}, {"name": "s.dev.dns"}]));
    assert_eq!([&specs[0]["backend"]["fromModule"], &specs[2]["backend"]], [&json!(true), &Value::Null]);

    for (file, expected) in [
        ("root.hcl", "dev/app, dev/db, prod/db"),
        ("env.hcl", "prod/db"),
        ("prod/env.hcl", "prod/db"),
        ("dev/zone", "dev/dns"),
        ("modules/inner/main.tf", "dev/app"),
        ("modules/db/policy.json", "dev/db, prod/db"),
        ("README.md", ""),
    ] {
        let mut after = catalog(spec.clone(), &[&files[..], &[(file, "# changed")]].concat());
        after.entries.retain(|member, entry| before.entries[member].content != entry.content);
        assert_eq!(members(&after).join(", "), expected, "{file}");
    }
}

#[test]
fn a_unit_or_a_stack_that_cannot_be_read_has_not_vanished() {
    let found =
        catalog(json!({}), &[("a/terragrunt.hcl", "inputs = {"), ("b/terragrunt.stack.hcl", "unit {")]);
    assert!(
        found
            .entries
            .values()
            .map(|entry| entry.problem.as_deref())
            .eq([Some("a/terragrunt.hcl:1: This is not valid HCL.")])
    );
    assert!(found.may_have("b/.terragrunt-stack/db") && !found.may_have("c"));

    let found = catalog(
        json!({}),
        &[
            ("vpc/terragrunt.hcl", "generate \"g\" {}"),
            (
                "vpc/peering/terragrunt.hcl",
                "generate \"g\" {}\nlocals { a = read_terragrunt_config(\"..\") }",
            ),
            ("typo/terragrunt.hcl", "generate \"g\" {}\ninputs = values.a"),
            ("stack/terragrunt.stack.hcl", "locals { a = values.a }"),
        ],
    );
    assert_eq!(members(&found), ["vpc", "vpc/peering"]);
    assert!(found.may_have("typo") && found.may_have("stack/.terragrunt-stack/db"));
    assert!(found.notes[0].ends_with("no members: typo, stack."), "{:?}", found.notes);
}

#[test]
fn an_override_wins_field_by_field_and_its_provider_wins_over_inline_credentials() {
    let template = json!({"spec": {"inlineCredentials": true, "variable": {"a": 1, "b": {"x": 1}}}});
    let overrides = json!([{"environments": ["prod*"], "spec": {"providerRef": {"name": "p"}, "variable": {"b": {"y": "$(environment)"}}}}]);
    let template = try_template(json!({"template": template, "overrides": overrides})).unwrap();
    let found =
        Catalog::new(&Tree::of([("main.tf", ""), ("dev.tfvars", ""), ("prod.tfvars", "")]), &template)
            .unwrap();
    let specs = Vec::from_iter(
        found.entries.iter().map(|(member, entry)| trial_spec(&template, member, entry).unwrap()),
    );
    assert_eq!(Vec::from_iter(specs.iter().map(|spec| spec.provider().is_some())), [false, true]);
    assert_eq!(
        (json!(specs[1].variable), json!(specs[1].var_files)),
        (json!({"a": 1, "b": {"y": "prod"}}), json!(["prod.tfvars"]))
    );
}

#[test]
fn a_spec_that_cannot_work_is_refused_in_words_that_name_the_field() {
    let template = |spec: Value| json!({"template": {"spec": spec}});
    for (spec, words) in [
        (template(json!({"remote": null})), "Set spec.template.spec.remote"),
        (template(json!({"gitRef": {"commit": "a"}})), "cannot have gitRef.commit"),
        (template(json!({"git": {"pollInterval": "0s"}})), "pollInterval cannot be 0s"),
        (template(json!({"variable": {"v": "a".repeat(40_000)}})), "over the limit of 32 KiB"),
        (
            template(json!({"providerRef": {"name": "$(path)"}})),
            "spec.template.spec.providerRef: it cannot have a placeholder",
        ),
        (
            json!({"template": {"metadata": {"annotations": {"terraform.core.oam.dev/approve": "id"}}}}),
            "metadata cannot have",
        ),
        (
            json!({"overrides": [{"spec": {"remote": "https://other.test/a"}}]}),
            "spec.overrides[0].spec cannot have remote",
        ),
        (json!({"include": ["a/{b"]}), "spec.include[0] is no valid glob"),
        (json!({"exclude": ["../a"]}), "leads out of the repository"),
        (json!({"environments": [{"varFile": "prod.tfvars"}]}), "must have one *"),
        (
            json!({"stages": [{"name": "a", "delay": "1h", "requirePromotion": true}]}),
            "Only one of spec.stages[0].delay",
        ),
        (json!({"stages": [{"name": "default", "match": ["a"]}]}), "cannot have a selector"),
    ] {
        let error = try_template(spec).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn one_member_too_many_is_refused() {
    let paths = Vec::from_iter((0..=super::MAX_MEMBERS).map(|index| format!("m{index}/main.tf")));
    let tree = Tree::of(paths.iter().map(|path| (path.as_str(), "")));
    assert_eq!(Catalog::new(&tree, &try_template(json!({})).unwrap()).err(), Some(TooManyMembers));
}
