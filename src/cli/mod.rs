//! `kubectl tf`. The plugin acts with its user's permissions, and reads only what the controller has stored.

mod args;
mod backup;
mod completion;
mod doctor;
mod fleet;
mod forecast;
mod init;
mod ledgers;
mod level;
mod lint;
mod logs;
mod migrate;
mod outputs;
mod plan;
mod policy;
mod preview;
mod pull_requests;
mod review;
mod run;
mod runs;
mod session;
mod sets;
mod state;
mod status;
mod terminal;
mod transfer;
mod tree;
mod ui;
mod upgrade;
mod wait;

use std::process::ExitCode;

use clap::Parser;

use self::args::{Args, Command, Migrate, Policy, State};
#[cfg(test)]
pub use self::lint::check_text as lint_text;
use self::session::Session;
use crate::model::pull_request::texts::Part;
use crate::model::run::options::{Options, Task};
use crate::view::error::{Error, Result};

#[tokio::main(flavor = "current_thread")]
pub async fn main() -> ExitCode {
    let result = match completion::asked_by_kubectl() {
        Some(words) => completion::answer(&words).await,
        None => execute(Args::parse()).await,
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    let code = match &error {
        // As if by SIGPIPE: the command may not have been carried out.
        Error::Io(error) if error.kind() == std::io::ErrorKind::BrokenPipe => return ExitCode::from(141),
        Error::Failed(_) | Error::NotFound(_) | Error::Io(_) => 1,
        Error::NeedsApproval(_) => 3,
        Error::Cluster(_) | Error::Forbidden(_) => 4,
    };
    terminal::note(&format!("error: {error}"));
    ExitCode::from(code)
}

#[cfg(test)]
pub fn command() -> clap::Command {
    <Args as clap::CommandFactory>::command()
}

async fn execute(Args { command, common }: Args) -> Result {
    let connect = || Session::connect(&common);
    match command {
        Command::Status { set: Some(name), .. } => sets::show(&connect().await?, &name).await,
        Command::Status { name: None, selection, filters, .. } => {
            fleet::show(&connect().await?, &selection, &filters).await
        }
        Command::Status { name: Some(name), .. } => sets::show_either(&connect().await?, &name).await,
        Command::Ui { port, no_browser } => ui::serve(connect().await?, port.unwrap_or(0), !no_browser).await,
        Command::Runs { name } => runs::list(&connect().await?, &name).await,
        Command::Previews { name } => pull_requests::list(&connect().await?, &name).await,
        Command::Logs { name, pr: Some(number), .. } => {
            pull_requests::show(&connect().await?, &name, number, Part::Log).await
        }
        Command::Plan { name, pr: Some(number), fresh: true, limit, .. } => {
            pull_requests::plan_again(&connect().await?, name.as_deref(), number, limit.timeout).await
        }
        Command::Plan { name, pr: Some(number), .. } => {
            pull_requests::show(&connect().await?, &name.unwrap_or_default(), number, Part::Plan).await
        }
        Command::Logs { name, run: Some(number), .. } => {
            logs::show_run(&connect().await?, &name, number).await
        }
        Command::Logs { name, follow, check, .. } => {
            logs::show(&connect().await?, &name, follow, check).await
        }
        Command::Plan { name, fresh: true, limit, .. } => {
            preview::plan(&connect().await?, &name.unwrap_or_default(), limit.timeout).await
        }
        Command::Plan { name, run, .. } => {
            plan::show(&connect().await?, &name.unwrap_or_default(), run).await
        }
        Command::Diff { file, limit } => preview::diff(&connect().await?, &file, limit.timeout).await,
        Command::Approve { verdict, emergency, wait } => {
            review::approve(&connect().await?, &verdict, emergency, &wait).await
        }
        Command::Reject(verdict) => review::reject(&connect().await?, &verdict).await,
        Command::Promote { name, stage, commit } => {
            sets::promote(&connect().await?, &name, stage.as_deref(), commit.as_deref()).await
        }
        Command::Run { name, replace, upgrade_providers, target, refresh_only, wait } => {
            let options =
                Options { replace, upgrade_providers, target, task: refresh_only.then_some(Task::Refresh) };
            run::start(&connect().await?, &name, options, &wait).await
        }
        Command::Cancel { name, wait } => run::cancel(&connect().await?, &name, &wait).await,
        Command::Import { name, address, id, limit } => {
            run::edit_state(&connect().await?, &name, Task::Import { address, id }, limit.timeout).await
        }
        Command::Move { name, new, limit } => {
            transfer::move_to(&connect().await?, &name, &new, limit.timeout).await
        }
        Command::Suspend(targets) => run::suspend(&connect().await?, &targets, true).await,
        Command::Resume(targets) => run::suspend(&connect().await?, &targets, false).await,
        Command::Outputs { name, key, show_sensitive } => {
            outputs::show(&connect().await?, &name, key.as_deref(), show_sensitive).await
        }
        Command::Tree { name, selection } => tree::show(&connect().await?, name.as_deref(), &selection).await,
        Command::State(State::Show { name, address, limit }) => {
            preview::show(&connect().await?, &name, &address, limit.timeout).await
        }
        Command::State(State::Mv { name, from, to, limit }) => {
            run::edit_state(&connect().await?, &name, Task::StateMove { from, to }, limit.timeout).await
        }
        Command::State(State::Rm { name, addresses, limit }) => {
            run::edit_state(&connect().await?, &name, Task::StateRemove { addresses }, limit.timeout).await
        }
        Command::State(State::Stored(command)) => state::execute(&connect().await?, command).await,
        Command::Policy(Policy::Test(trial)) => policy::test(&trial, common.output).await,
        Command::Policy(Policy::Explain { name }) => policy::explain(&connect().await?, &name).await,
        Command::EvaluateRules => Ok(crate::evaluator::serve()?),
        Command::Backup { file, force } => backup::save(&connect().await?, &file, force).await,
        Command::Restore { file } => backup::restore(&connect().await?, &file).await,
        Command::Init(module) => init::write(&module, &common),
        Command::Lint { files } => lint::check(&files, common.output),
        Command::Doctor => doctor::run(&connect().await?).await,
        Command::Migrate(Migrate::Finish) => migrate::finish(&connect().await?).await,
        Command::Completion { shell } => completion::script(shell),
    }
}
