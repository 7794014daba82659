//! The program inside the Job.
//!
//! ```text
//! claim ▶ lock ▶ pull ▶ fetch ▶ init ▶ plan ▶ apply ▶ push ▶ unlock ▶ report
//! ```
//!
//! The engine works on a local state file, or on an external backend, and never talks to
//! Kubernetes. The runner outlives it, whatever ends it, and does not exit while it holds state
//! that is not stored.

mod creations;
mod diagnostic;
mod engine;
mod external;
mod git;
mod home;
mod keeper;
mod mask;
mod plan;
mod process;
mod reporter;
mod retry;
mod steps;
mod stop;
mod transcript;
mod workspace;

use std::path::PathBuf;
use std::process::ExitStatus;

use jiff::Timestamp;
use kube::Client;
use tracing::{info, warn};

use self::mask::Mask;
use self::reporter::Reporter;
use self::steps::Steps;
use self::stop::{Cause, Stop};
use crate::api::names::ObjectName;
use crate::api::{Operation, Reason};
use crate::storage::inputs::Inputs;
use crate::storage::record::Outcome;
use crate::storage::{self, client, lock, state};

#[derive(clap::Args, Debug)]
pub struct Args {
    /// The Configuration, as namespace/name
    #[arg(long)]
    configuration: ObjectName,
    /// The namespace of its inputs and record
    #[arg(long)]
    home: String,
    /// The name of this Job
    #[arg(long)]
    run: String,
    /// A token for the runner's own ServiceAccount, if the pod runs as another
    #[arg(long)]
    token_file: Option<PathBuf>,
    #[arg(long, env = "POD_NAME")]
    pod: String,
    #[arg(long, env = "NODE_NAME")]
    node: String,
    #[command(flatten)]
    home_directory: home::Home,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot find the API server: {0}")]
    Config(#[from] kube::config::InClusterError),
    #[error("cannot set up a client: {0}")]
    Client(#[from] kube::Error),
    #[error(transparent)]
    Storage(#[from] storage::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("this run was called off, or another pod has it")]
    Fenced,
    #[error("the run failed")]
    Failed,
}

/// Why a run ends before its last step has succeeded.
enum Halt {
    Exited(Reason, ExitStatus),
    With(Outcome),
    Error(Error),
}

impl Halt {
    fn failed(reason: Reason, message: impl Into<String>) -> Self {
        Self::With(Outcome::failed(reason, message))
    }
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

pub async fn run(args: Args) -> Result<(), Error> {
    let stop = Stop::on_signal()?;
    let mut config = kube::Config::incluster()?;
    if let Some(path) = &args.token_file {
        config.auth_info.token_file = Some(path.to_string_lossy().into_owned());
    }
    let client = client::new(config)?;

    let (reporter, inputs) = tokio::select! {
        claimed = Reporter::claim(&client, &args) => claimed?,
        () = stop.requested() => return Err(Error::Fenced),
    };
    info!("starting the {} of {}", inputs.operation, args.configuration);
    stop.after(inputs.timeout, Cause::Timeout);
    let outcome = run_locked(&client, &args, &inputs, &reporter, &stop).await.unwrap_or_else(|error| {
        Outcome::failed(Reason::Interrupted, format!("The runner could not go on: {error}."))
    });
    match &outcome {
        Outcome::Failed { reason, message } => warn!("{reason}: {message}"),
        other => info!("{other:?}"),
    }
    reporter.update(|record| record.outcome = Some(outcome.clone()));
    reporter.store().await?;
    if matches!(outcome, Outcome::Failed { .. }) { Err(Error::Failed) } else { Ok(()) }
}

async fn run_locked(
    client: &Client,
    args: &Args,
    inputs: &Inputs,
    reporter: &Reporter,
    stop: &Stop,
) -> Result<Outcome, Error> {
    let Some(state) = inputs.state.as_ref().filter(|_| inputs.operation != Operation::Check) else {
        return run_steps(client, args, inputs, reporter, stop).await;
    };
    let holder = lock::Info {
        id: args.run.clone(),
        operation: "OperationTypeApply".into(),
        who: format!("terraform-controller for {}, in pod {}", args.configuration, args.pod),
        created: format!("{:.0}", Timestamp::now()),
        runner: Some(lock::Runner {
            configuration: args.configuration.clone(),
            pod: args.pod.clone(),
            node: args.node.clone(),
        }),
    };
    if let Some(other) = retry::patiently(|| lock::acquire(client, &state.location, &holder)).await? {
        return Ok(Outcome::failed(
            Reason::Interrupted,
            format!("The state was locked by {}.", other.holder()),
        ));
    }
    let outcome = run_steps(client, args, inputs, reporter, stop).await;
    // The controller recovers a lock that is left held, so the result need not wait for it.
    if let Err(error) = retry::patiently(|| lock::release(client, &state.location, &holder.id)).await {
        warn!("cannot release the lock: {error}");
    }
    outcome
}

async fn run_steps(
    client: &Client,
    args: &Args,
    inputs: &Inputs,
    reporter: &Reporter,
    stop: &Stop,
) -> Result<Outcome, Error> {
    let mut content = None;
    if let Some(state) = &inputs.state {
        let stored = retry::patiently(|| state::read(client, &state.location)).await?;
        content = stored.and_then(|it| it.content).filter(|it| it.summary.version.continues(&state.version));
        if content.is_none() {
            return Ok(Outcome::failed(
                Reason::Interrupted,
                "The state was removed or replaced as the run began.",
            ));
        }
    }
    let (home, content, mask) = (&args.home_directory, content.as_ref(), Mask::for_run(inputs).into());
    Steps { client, inputs, home, content, reporter, stop, transcript: Default::default(), mask }.run().await
}
