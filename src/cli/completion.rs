//! Shell completion: scripts for `kubectl-tf`, and kubectl's own protocol for `kubectl tf`.

use clap::CommandFactory;
use kube::ResourceExt;

use super::args::{Args, Common, Selection};
use super::session::Session;
use super::terminal;
use crate::view::error::Result;

pub fn script(shell: clap_complete::Shell) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "kubectl-tf", &mut script);
    terminal::raw(&script)
}

/// kubectl runs a program of this name with the words so far, of which the last is unfinished.
pub fn asked_by_kubectl() -> Option<Vec<String>> {
    let mut words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    words.next()?.ends_with("kubectl_complete-tf").then(|| words.collect())
}

pub async fn answer(words: &[String]) -> Result {
    let (unfinished, before) =
        words.split_last().map_or(("", words), |(last, before)| (last.as_str(), before));
    let mut root = Args::command();
    root.build();
    let command = before.iter().fold(&root, |command, word| command.find_subcommand(word).unwrap_or(command));
    let mut candidates: Vec<String> =
        command.get_subcommands().map(|subcommand| subcommand.get_name().into()).collect();
    let first = command.get_positionals().next().map(|argument| argument.get_id().as_str());
    if unfinished.starts_with('-') {
        candidates = command
            .get_arguments()
            .filter_map(|argument| Some(format!("--{}", argument.get_long()?)))
            .collect();
    } else if matches!(first, Some("name" | "names")) {
        candidates = names(before).await.unwrap_or_default();
    }
    candidates.iter().filter(|candidate| candidate.starts_with(unfinished)).try_for_each(terminal::say)?;
    // 4 tells the shell not to fall back on file names.
    terminal::say(if matches!(first, Some("file" | "files")) { ":0" } else { ":4" })
}

async fn names(words: &[String]) -> Result<Vec<String>> {
    let option = |names: &[&str]| {
        words
            .iter()
            .flat_map(|word| word.splitn(2, '='))
            .skip_while(|word| !names.contains(word))
            .nth(1)
            .map(str::to_owned)
    };
    let common = Common {
        namespace: option(&["-n", "--namespace"]),
        context: option(&["--context"]),
        kubeconfig: option(&["--kubeconfig"]).map(Into::into),
        ..Common::default()
    };
    Ok(Session::connect(&common)
        .await?
        .select(&Selection::default())
        .await?
        .iter()
        .map(ResourceExt::name_any)
        .collect())
}
