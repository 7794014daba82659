//! `kubectl tf`. It acts with its user's own rights, and reads only what the controller has stored.

mod args;
mod backup;
mod completion;
mod doctor;
mod error;
mod forecast;
mod installation;
mod level;
mod lint;
mod logs;
mod migrate;
mod outputs;
mod plan;
mod run;
mod session;
mod state;
mod status;
mod terminal;
mod tree;

use std::process::ExitCode;

use clap::Parser;

use self::args::{Args, Command, Migrate};
use self::error::{Error, Result};
#[cfg(test)]
pub use self::lint::check_text as lint_text;
use self::session::Session;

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
        Error::Failed(_) | Error::Io(_) => 1,
        Error::NeedsApproval(_) => 3,
        Error::Cluster(_) | Error::Forbidden(_) => 4,
    };
    terminal::note(&format!("error: {error}"));
    ExitCode::from(code)
}

async fn execute(Args { command, common }: Args) -> Result {
    let connect = || Session::connect(&common);
    match command {
        Command::Status { name: None, selection } => status::table(&connect().await?, &selection).await,
        Command::Status { name: Some(name), .. } => status::one(&connect().await?, &name).await,
        Command::Logs { name, follow, check } => logs::show(&connect().await?, &name, follow, check).await,
        Command::Plan { name } => plan::show(&connect().await?, &name).await,
        Command::Approve { name, id, wait } => {
            plan::approve(&connect().await?, &name, id.as_deref(), &wait).await
        }
        Command::Run { name, replace, upgrade_providers, wait } => {
            run::start(&connect().await?, &name, &replace, upgrade_providers, &wait).await
        }
        Command::Suspend(targets) => run::suspend(&connect().await?, &targets, true).await,
        Command::Resume(targets) => run::suspend(&connect().await?, &targets, false).await,
        Command::Outputs { name, key, show_sensitive } => {
            outputs::show(&connect().await?, &name, key.as_deref(), show_sensitive).await
        }
        Command::Tree { name, selection } => tree::show(&connect().await?, name.as_deref(), &selection).await,
        Command::State(command) => state::execute(&connect().await?, command).await,
        Command::Backup { file, force } => backup::save(&connect().await?, &file, force).await,
        Command::Restore { file } => backup::restore(&connect().await?, &file).await,
        Command::Lint { files } => lint::check(&files, common.output),
        Command::Doctor => doctor::examine(&connect().await?).await,
        Command::Migrate(Migrate::Finish) => migrate::finish(&connect().await?).await,
        Command::Completion { shell } => completion::script(shell),
    }
}
