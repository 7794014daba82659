//! Terragrunt units. Terragrunt itself, planning into a file and applying that, says what the result must be.

mod dependencies;
mod guards;
mod versions;

use serde_json::json;

use super::case::{Case, witnessed};

const V: &str = r#"variable "v" {}"#;
const SOURCE: &str = "terraform { source = \"../../modules//app\" }\n";
const UNIT: &str = "live/app/terragrunt.hcl";

/// The unit `live/app`, whose module has `var.v` and shows it. The spec gives no value.
fn unit(text: &str) -> Case {
    let module = witnessed(V).files.into_iter();
    let case =
        module.fold(Case::default(), |case, (name, text)| case.file(&format!("modules/app/{name}"), &text));
    case.at("live/app").file(UNIT, &format!("{SOURCE}{text}")).values(json!({}), json!({}))
}

/// A unit in which the edit replaces "one" with "two", in every file.
fn changing(case: Case) -> Case {
    let edits = case.files.clone().into_iter().filter(|(name, _)| !name.ends_with("witness.tf"));
    edits.fold(case, |case, (name, text)| case.then_file(&name, &text.replace("\"one\"", "\"two\"")))
}

fn hook(kind: &str, name: &str, commands: &str, script: &str) -> String {
    format!("{kind}_hook \"{name}\" {{\ncommands = {commands}\nexecute = [\"sh\", \"-c\", {script:?}]\n}}\n")
}

/// A unit with these blocks in its `terraform` block, and `v` as its input.
fn with_blocks(blocks: &str) -> Case {
    let terraform = SOURCE.replace("{ ", "{\n").replace(" }", &format!("\n{blocks}}}"));
    unit("").file(UNIT, &format!("{terraform}inputs = {{ v = \"one\" }}\n"))
}

table! {
    a_unit_may_have_its_module_in_its_own_directory: witnessed(V).file("terragrunt.hcl", "");

    inputs_keep_their_types_and_a_null_overrides_a_default: changing(
        unit(r#"inputs = { v = "one", n = 1.5, list = [1, 2], object = { a = { b = "$${c}" } }, nothing = null }"#).file(
            "modules/app/more.tf",
            r#"
            variable "n" { type = number }
            variable "list" { type = list(string) }
            variable "object" { type = any }
            variable "nothing" { default = "default" }
            output "all" { value = [var.n, var.list, var.object, var.nothing] }
            "#,
        ),
    );

    the_specs_variables_win_over_inputs_and_files: with_blocks(
        "extra_arguments \"files\" {\ncommands = get_terraform_commands_that_need_vars()\n\
         required_var_files = [\"${get_terragrunt_dir()}/../common.tfvars\"]\narguments = [\"-var=w=flag\"]\n}\n",
    )
    .file("live/common.tfvars", "v = \"file\"\nx = \"file\"")
    .file("modules/app/more.tf", "variable \"w\" {}\nvariable \"x\" {}\noutput \"more\" { value = [var.w, var.x] }")
    .values(json!({"v": "spec"}), json!({"v": "edited"}));

    includes_are_merged_and_other_files_are_read: changing(
        unit("include \"root\" {\npath = find_in_parent_folders(\"root.hcl\")\nexpose = true\n}\n\
              inputs = { v = \"${include.root.locals.env.locals.name}-${file(\"../suffix\")}\" }")
        .file("root.hcl", "locals { env = read_terragrunt_config(find_in_parent_folders(\"env.hcl\")) }\n\
                           inputs = { v = \"root\", key = path_relative_to_include() }")
        .file("live/env.hcl", "locals { name = \"one\" }")
        .file("live/suffix", "text")
        .file("modules/app/more.tf", "variable \"key\" {}\noutput \"key\" { value = var.key }"),
    );

    a_source_brings_the_modules_that_it_calls_and_their_providers: changing(
        unit("inputs = { v = \"one\" }")
        .file("modules/app/more.tf", "variable \"cloud\" {}\nmodule \"m\" {\nsource = \"../file\"\npath = \"${var.cloud}/file\"\n}")
        .file("modules/file/main.tf", "variable \"path\" {}\nresource \"local_file\" \"f\" {\nfilename = var.path\ncontent = \"x\"\n}"),
    );

    generated_files_are_part_of_the_module: changing(unit(
        "generate \"more\" {\npath = \"more.tf\"\nif_exists = \"overwrite\"\n\
         contents = <<-END\noutput \"generated\" { value = \"one\" }\nEND\n}\ninputs = { v = 1 }",
    ));

    hooks_and_commands_run_around_each_command_with_the_units_inputs: changing(with_blocks(
        &[
            hook("after", "a", r#"["init"]"#, "echo $TF_VAR_v >$CLOUD/after-init"),
            hook("before", "b", r#"["plan"]"#, "echo $TG_CTX_COMMAND $TF_VAR_v >$CLOUD/before-plan"),
            hook("before", "c", r#"["apply"]"#, "ls $CLOUD | grep -c created >$CLOUD/before-apply; true"),
            hook("after", "d", r#"["apply"]"#, "$TG_CTX_TF_PATH output -raw v >$CLOUD/after-apply"),
            hook("after", "e", r#"["destroy"]"#, "cp $CLOUD/destroyed $CLOUD/after-destroy"),
        ]
        .concat(),
    ));

    run_cmd_gives_a_value: changing(unit(r#"inputs = { v = run_cmd("--terragrunt-quiet", "echo", "one") }"#));

    a_feature_flag_is_set_in_the_environment: changing(unit(
        "feature \"size\" { default = \"small\" }\nfeature \"name\" { default = \"one\" }\n\
         inputs = { v = \"${feature.size.value}-${feature.name.value}\" }",
    ))
    .env("TG_FEATURE", "size=large");

    an_exclude_block_for_all_units_at_once_does_not_hold_back_one: changing(unit(
        "exclude {\nif = true\nactions = [\"all\"]\n}\ninputs = { v = \"one\" }",
    ));

    a_unit_of_a_nested_stack_gets_its_values: changing(
        unit("")
        .file("units/app/terragrunt.hcl", "terraform { source = \"${get_repo_root()}/modules//app\" }\ninputs = { v = values.v }")
        .file("stacks/env/terragrunt.stack.hcl", "unit \"app\" {\nsource = \"${get_repo_root()}/units/app\"\npath = \"app\"\nvalues = { v = values.name }\n}")
        .file("live/terragrunt.stack.hcl", "stack \"dev\" {\nsource = \"../stacks/env\"\npath = \"dev\"\nvalues = { name = \"one\" }\n}")
        .at("live/.terragrunt-stack/dev/.terragrunt-stack/app"),
    );

    a_dependency_that_is_not_enabled_gives_its_constants: changing(unit(
        "dependency \"db\" {\nconfig_path = \"../db\"\nenabled = false\nmock_outputs = { id = \"one\" }\n}\n\
         inputs = { v = dependency.db.outputs.id }",
    ));

    files_saved_on_windows_and_a_download_directory_make_no_difference: changing(unit("").file(
        UNIT,
        &format!("\u{feff}{SOURCE}download_dir = \"${{get_env(\"HOME\")}}/cache\"\ninputs = {{ v = \"one\" }}\n").replace('\n', "\r\n"),
    ));
}
