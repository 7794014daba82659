//! What a unit adds to an engine's command: its inputs, and its `extra_arguments`. Pure.

use super::call::Request;
use crate::model::module::variables::ENV_PREFIX;
use crate::model::spec::validation;
use crate::runner::workspace::Additions;

/// The run decides where the engine keeps its files, and where providers come from.
const IGNORED_VARIABLES: [&str; 4] =
    ["TF_CLI_CONFIG_FILE", "TF_DATA_DIR", "TF_PLUGIN_CACHE_DIR", "TF_WORKSPACE"];
/// The run gives these itself where they are needed.
const IGNORED_FLAGS: [&str; 6] =
    ["-auto-approve", "-destroy", "-detailed-exitcode", "-json", "-no-color", "-out"];
/// These may have their value in the next argument.
const FLAGS_WITH_VALUES: [&str; 11] = [
    "-backend-config",
    "-exclude",
    "-lock-timeout",
    "-lockfile",
    "-out",
    "-parallelism",
    "-plugin-dir",
    "-replace",
    "-target",
    "-var",
    "-var-file",
];
/// A variable or a setting with one of these in its name is masked.
const SECRET_WORDS: [&str; 7] =
    ["secret", "token", "password", "credential", "access_key", "private_key", "conn_str"];

/// `workspace` is the one that the spec names. An error is a sentence.
pub fn of(request: &Request, workspace: Option<&str>) -> Result<Additions, String> {
    let wanted = request.env.get("TF_WORKSPACE").filter(|name| !name.is_empty());
    if let Some(name) = wanted.filter(|name| *name != workspace.unwrap_or("default")) {
        let name = crate::text::line(name, 100);
        return Err(format!("The unit sets TF_WORKSPACE to {name:?}. Set spec.workspace to the same."));
    }
    let mut env = request.env.clone();
    env.retain(|name, _| !IGNORED_VARIABLES.contains(&name.as_str()));
    let (variables, arguments): (Vec<_>, Vec<_>) = flags(&request.arguments)
        .into_iter()
        .partition(|flag| ["-var", "-var-file"].contains(&name_of(flag)));
    if arguments.iter().any(|flag| name_of(flag).starts_with("-state"))
        || env.iter().any(|(name, value)| validation::moves_state(name, value))
    {
        return Err("The unit's extra_arguments have -state or -state-out, which would put the state where it cannot be saved.".into());
    }
    Ok(Additions { command: request.command().into(), arguments, variables, env })
}

/// For the command that applies a plan, which must get the values that the plan was made with.
pub fn for_saved_plan(mut own: Additions, of_plan: &Additions) -> Additions {
    own.env.retain(|name, _| !name.starts_with(ENV_PREFIX));
    own.env.extend(of_plan.env.clone().into_iter().filter(|(name, _)| name.starts_with(ENV_PREFIX)));
    Additions { command: "apply".into(), variables: of_plan.variables.clone(), ..own }
}

/// The inputs, by the names of their variables.
pub fn inputs(additions: &Additions) -> impl Iterator<Item = (&str, &str)> {
    let of_env =
        additions.env.iter().filter_map(|(name, value)| Some((name.strip_prefix(ENV_PREFIX)?, &**value)));
    of_env.chain(additions.variables.iter().filter_map(|flag| flag.strip_prefix("-var=")?.split_once('=')))
}

/// The values that their names show to be credentials, such as those of an assumed role.
pub fn credentials(additions: &Additions) -> impl Iterator<Item = &str> {
    let settings =
        additions.arguments.iter().filter_map(|flag| flag.strip_prefix("-backend-config=")?.split_once('='));
    let variables = additions.env.iter().filter(|(name, _)| !name.starts_with(ENV_PREFIX));
    let named = variables.map(|(name, value)| (&**name, &**value)).chain(settings);
    named
        .filter(|(name, _)| SECRET_WORDS.iter().any(|word| name.to_lowercase().contains(word)))
        .map(|(_, value)| value)
}

pub fn name_of(flag: &str) -> &str {
    flag.split_once('=').map_or(flag, |(name, _)| name)
}

/// Each as one argument. The command and the plan's file are no flags.
fn flags(arguments: &[String]) -> Vec<String> {
    let mut flags = Vec::new();
    let mut rest = arguments.iter();
    while let Some(argument) = rest.next() {
        if FLAGS_WITH_VALUES.contains(&argument.as_str()) {
            flags.extend(rest.next().map(|value| format!("{argument}={value}")));
        } else if argument.starts_with('-') {
            flags.push(argument.clone());
        }
    }
    flags.retain(|flag| !IGNORED_FLAGS.contains(&name_of(flag)));
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    fn additions(line: &str, env: &[(&str, &str)]) -> Result<Additions, String> {
        let env = env.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
        of(
            &Request { arguments: line.split(' ').map(Into::into).collect(), env, ..Request::default() },
            Some("blue"),
        )
    }

    #[test]
    fn values_are_told_from_other_flags_and_what_the_run_decides_is_left_out() {
        let line =
            "plan -var a=1 -out mine -parallelism 2 -var-file=b.tfvars -destroy -refresh=false /tmp/plan";
        let found =
            additions(line, &[("TF_PLUGIN_CACHE_DIR", "/c"), ("TF_WORKSPACE", "blue"), ("TF_VAR_c", "3")])
                .unwrap();
        assert_eq!(found.variables, ["-var=a=1", "-var-file=b.tfvars"]);
        assert_eq!(found.arguments, ["-parallelism=2", "-refresh=false"]);
        assert!(found.env.keys().eq(["TF_VAR_c"]) && inputs(&found).eq([("c", "3"), ("a", "1")]));
    }

    #[test]
    fn what_would_move_the_state_is_refused() {
        assert!(additions("plan", &[("TF_WORKSPACE", "green")]).unwrap_err().contains("spec.workspace"));
        assert!(additions("apply -state-out=x", &[]).is_err());
        assert!(additions("apply", &[("TF_CLI_ARGS_apply", "-state=x")]).is_err());
    }

    #[test]
    fn credentials_are_known_by_their_names() {
        let line = "init -backend-config=key=app -backend-config=secret_key=one";
        let found = additions(line, &[("AWS_SESSION_TOKEN", "two"), ("AWS_PROFILE", "prod")]).unwrap();
        assert!(credentials(&found).eq(["two", "one"]));
    }
}
