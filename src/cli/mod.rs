//! `kubectl tf`. It acts with its user's own rights, and reads only what the controller has stored.

mod args;
mod backup;
mod completion;
mod doctor;
mod forecast;
mod installation;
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
use self::session::Session;
use crate::store;

type Result<T = ()> = std::result::Result<T, Error>;

/// Each has an exit code of its own. 2 is for a wrong command line.
#[derive(Debug, thiserror::Error)]
enum Error {
    /// The answer is no: a run failed, a check found something, or an action was refused.
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    NeedsApproval(String),
    /// There is no answer.
    #[error("{0}")]
    Cluster(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::Refused { code: 403, message } if message.contains(" cannot ") => {
                Self::Cluster(format!("a right is missing: {message}"))
            }
            store::Error::LostRace => Self::Failed("someone else changed it meanwhile; try again".into()),
            other => Self::Cluster(other.to_string()),
        }
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        store::Error::from(error).into()
    }
}

fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Failed(message.into()))
}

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
        Error::Cluster(_) => 4,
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
