//! The program inside the Job.
//!
//! ```text
//! claim ▶ lock ▶ pull ▶ init ▶ plan ▶ apply ▶ push ▶ unlock ▶ report
//! ```
//!
//! The engine works on a local state file and never talks to Kubernetes. The runner outlives it,
//! whatever ends it, and does not exit while it holds state that is not stored.

mod creations;
mod engine;
mod keeper;
mod mask;
mod reporter;
mod retry;
mod steps;
mod stop;
mod transcript;
mod workspace;

use std::path::PathBuf;

use jiff::Timestamp;
use kube::Client;
use tracing::{info, warn};

use self::keeper::Keeper;
use self::reporter::Reporter;
use self::stop::Stop;
use crate::api::Reason;
use crate::api::names::ObjectName;
use crate::storage::inputs::Inputs;
use crate::storage::record::Outcome;
use crate::storage::{self, lock, objects, state};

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

pub async fn run(args: Args) -> Result<(), Error> {
    let stop = Stop::on_signal()?;
    let mut config = kube::Config::incluster()?;
    if let Some(path) = &args.token_file {
        config.auth_info.token_file = Some(path.to_string_lossy().into_owned());
    }
    let client = objects::client(config)?;

    let (reporter, inputs) = tokio::select! {
        claimed = Reporter::claim(&client, &args) => claimed?,
        () = stop.requested() => return Err(Error::Fenced),
    };
    info!("starting the {} of {}", inputs.operation, args.configuration);
    stop.after(inputs.timeout);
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
    if let Some(other) = retry::patiently(|| lock::acquire(client, &inputs.state, &holder)).await? {
        return Ok(Outcome::failed(
            Reason::Interrupted,
            format!("The state was locked by {}.", other.holder()),
        ));
    }
    let outcome = run_engine(client, inputs, reporter, stop).await;
    // The controller recovers a lock that is left held, so the result need not wait for it.
    if let Err(error) = retry::patiently(|| lock::release(client, &inputs.state, &holder.id)).await {
        warn!("cannot release the lock: {error}");
    }
    outcome
}

async fn run_engine(
    client: &Client,
    inputs: &Inputs,
    reporter: &Reporter,
    stop: &Stop,
) -> Result<Outcome, Error> {
    let stored = retry::patiently(|| state::read(client, &inputs.state)).await?;
    let content = stored.and_then(|stored| stored.content);
    let Some(content) = content.filter(|content| content.summary.version.continues(&inputs.state_version))
    else {
        return Ok(Outcome::failed(
            Reason::Interrupted,
            "The state was removed or replaced as the run began.",
        ));
    };
    let workspace = workspace::Workspace::create(inputs, &content.packed)?;
    let keeper = Keeper::new(client, inputs, &content, &workspace, reporter, stop);
    steps::Steps::new(inputs, &workspace, reporter, stop)?.run(keeper).await
}
