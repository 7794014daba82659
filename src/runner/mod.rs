//! The program inside the Job.
//!
//! ```text
//! claim ▶ lock ▶ pull ▶ fetch ▶ init ▶ plan ▶ apply ▶ push ▶ unlock ▶ report
//! ```
//!
//! The engine works on a local state file, or on an external backend, and never talks to
//! Kubernetes. The runner outlives the engine, however the engine ends, and does not exit while holding
//! state that is not stored.

mod args;
#[cfg(test)]
mod differential;
mod engine;
mod error;
mod process;
mod providers;
pub mod report;
mod source;
pub mod state;
mod steps;
mod stop;
mod store;
mod terragrunt;
mod workspace;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Client;
use tracing::{info, warn};

pub use self::args::Args;
pub use self::engine::offers::copy_out as copy_engine;
use self::error::{Abort, Error};
pub use self::providers::proxy::directory::SUBCOMMAND as PROXY_SUBCOMMAND;
pub use self::providers::proxy::serve as proxy_provider;
use self::report::failure;
use self::steps::Steps;
use self::stop::{Stop, StopCause};
use self::store::reporter::Reporter;
use self::store::{Secrets, retry};
pub use self::terragrunt::call::{SUBCOMMAND as CALL_SUBCOMMAND, forward as call_engine};
use crate::api::Reason;
use crate::model::run::inputs::Inputs;
use crate::model::run::record::Outcome;
use crate::model::state::lock::{Info, Runner};
use crate::store::{client, lock, objects};

impl<E: Into<Error>> From<E> for Abort {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

pub async fn run(mut args: Args) -> Result<(), Error> {
    let stop = Stop::on_signal()?;
    let mut config = kube::Config::incluster()?;
    if let Some(path) = &args.token_file {
        config.auth_info.token_file = Some(path.to_string_lossy().into_owned());
    }
    let client = client::new(config)?;

    let prepare = async {
        let certificates = certificates(&client, &args).await?;
        args.home_directory.ca_bundle += &certificates;
        Secrets::claim(&client, &args).await
    };
    let (mut store, claim, inputs) = tokio::select! {
        claimed = prepare => claimed?,
        () = stop.requested() => return Err(Error::Fenced),
    };
    let reporter = Reporter::new(claim);
    info!("starting the {} of {}", inputs.operation, args.configuration);
    stop.after(inputs.limits.timeout, StopCause::Timeout);
    let outcome = run_locked(&client, &mut store, &args, &inputs, &reporter, &stop).await;
    let outcome = outcome.unwrap_or_else(|error| failure::from_runner_error(&error));
    match &outcome {
        Outcome::Failed { reason, message } => warn!("{reason}: {message}"),
        other => info!("{other:?}"),
    }
    reporter.update(|record| record.outcome = Some(outcome.clone()));
    reporter.save(&store).await?;
    if matches!(outcome, Outcome::Failed { .. }) { Err(Error::Failed) } else { Ok(()) }
}

async fn certificates(client: &Client, args: &Args) -> Result<String, Error> {
    let Some(name) = &args.ca_bundle_config_map else { return Ok(String::new()) };
    let api = objects::api::<ConfigMap>(client, &args.home);
    let found = retry::with_retries(|| async { Ok(api.get(name).await?) }).await?;
    Ok(found.data.into_iter().flatten().map(|(_, pem)| format!("\n{pem}")).collect())
}

async fn run_locked(
    client: &Client,
    store: &mut Secrets,
    args: &Args,
    inputs: &Inputs,
    reporter: &Reporter,
    stop: &Stop,
) -> Result<Outcome, Error> {
    let state = match &inputs.state.in_secrets {
        Some(state) if inputs.operation.writes_state() => state,
        _ => return run_steps(store, args, inputs, reporter, stop).await,
    };
    let holder = Info {
        id: args.run.clone(),
        operation: "OperationTypeApply".into(),
        who: format!("terraform-controller for {}, in pod {}", args.configuration, args.pod),
        created: format!("{:.0}", Timestamp::now()),
        runner: Some(Runner {
            configuration: args.configuration.clone(),
            pod: args.pod.clone(),
            node: args.node.clone(),
        }),
    };
    if let Some(other) = retry::with_retries(|| lock::acquire(client, &state.location, &holder)).await? {
        return Ok(Outcome::failed(
            Reason::Interrupted,
            format!("The state was locked by {}.", other.holder()),
        ));
    }
    let outcome = run_steps(store, args, inputs, reporter, stop).await;
    // The controller recovers a lock that is left held, so the result need not wait for the release.
    if let Err(error) = retry::with_retries(|| lock::release(client, &state.location, &holder.id)).await {
        warn!("cannot release the lock: {error}");
    }
    outcome
}

async fn run_steps(
    store: &mut Secrets,
    args: &Args,
    inputs: &Inputs,
    reporter: &Reporter,
    stop: &Stop,
) -> Result<Outcome, Error> {
    let mut content = None;
    if let Some(state) = &inputs.state.in_secrets {
        content = store.open_state(state).await?;
        if content.is_none() {
            return Ok(Outcome::failed(
                Reason::Interrupted,
                "The state was removed or replaced as the run began.",
            ));
        }
    }
    Steps::new(&*store, inputs, &args.home_directory, content.as_ref(), reporter, stop).run().await
}
