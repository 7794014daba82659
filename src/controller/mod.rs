//! The controller.
//!
//! ```text
//! watches ▶ triggers ▶ queue ▶ reconcile: observe ▶ decide ▶ act ▶ status
//! ```
//!
//! [`decide`] holds all the rules and does no I/O. The rest reads for it and writes for it.

mod act;
mod crds;
mod decide;
mod events;
mod health;
mod inherited;
mod interests;
mod leader;
mod metrics;
mod observe;
mod observed;
mod patches;
mod pod;
mod provider;
mod queue;
mod reconcile;
mod rest;
mod settings;
mod slots;
mod status;
mod subject;
mod term;
mod triggers;
mod urgency;
mod watches;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::{Client, Config, ResourceExt};
pub use settings::Settings;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tracing::{info, warn};

use self::crds::Obstacle;
use self::leader::Candidate;
use self::metrics::Metrics;
use self::term::{Audience, Term};
use self::triggers::Triggers;
use crate::api::names::ObjectName;
use crate::storage::client;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot find a cluster: {0}")]
    Config(#[from] kube::config::InferConfigError),
    #[error("cannot set up a client: {0}")]
    Client(#[from] kube::Error),
    #[error("{0}")]
    Settings(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

struct Context {
    client: Client,
    /// For watches, which may be silent for minutes.
    watching: Client,
    settings: Settings,
    metrics: Metrics,
}

/// Runs until it is told to stop. It may stop at any point: no pass needs to be finished.
pub async fn run(settings: Settings) -> Result<(), Error> {
    settings.check().map_err(Error::Settings)?;
    settings.inherited.notes().iter().for_each(|note| info!("{note}"));
    let config = Config::infer().await?;
    let (client, watching) = (client::new(config.clone())?, Client::try_from(config)?);
    let listener = health::listen(settings.health_addr)?;
    let metrics_listener = match settings.metrics_addr.0 {
        Some(address) => Some(health::listen(address)?),
        None => None,
    };
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let candidate = settings.enable_leader_election.then(|| Candidate::new(client.clone(), &settings.home));
    let context = Context { client, watching, settings, metrics: Metrics::new() };
    let (crds, watches) =
        (watch::Sender::new(Some("the CRDs are not checked yet".into())), watch::Sender::new(None));
    let serve_metrics = async { Some(axum::serve(metrics_listener?, context.metrics.router()).await) };
    info!("starting version {}", env!("CARGO_PKG_VERSION"));

    tokio::select! {
        result = health::serve(listener, [crds.subscribe(), watches.subscribe()]) => result?,
        Some(result) = serve_metrics => result?,
        () = crds::maintain(&context.client, &context.watching, context.settings.manage_crds, &crds) => {}
        () = work_while_able(&context, candidate.as_ref(), crds.subscribe(), &watches) => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    if let Some(candidate) = candidate {
        let _ = tokio::time::timeout(Duration::from_secs(5), candidate.resign()).await;
    }
    Ok(())
}

/// Works while the CRDs are in order and this replica leads.
async fn work_while_able(
    context: &Context,
    candidate: Option<&Candidate>,
    mut crds: watch::Receiver<Obstacle>,
    watches: &watch::Sender<Obstacle>,
) {
    while crds.wait_for(Option::is_none).await.is_ok() {
        let term = async {
            let Some(candidate) = candidate else { return work(context, watches).await };
            let began = candidate.win().await;
            info!("leading");
            tokio::select! {
                biased;
                () = candidate.hold(began) => warn!("no longer leading"),
                () = work(context, watches) => {}
            }
        };
        tokio::select! {
            biased;
            _ = crds.wait_for(Option::is_some) => {}
            () = term => {}
        }
        watches.send_replace(None);
    }
}

async fn work(context: &Context, watches: &watch::Sender<Obstacle>) {
    let ((configurations, configuration_triggers), (providers, provider_triggers)) =
        (Audience::new(), Audience::new());
    let term = &Term::begin(context, configurations, providers).await;
    watches.send_replace(Some("the watches are starting".into()));
    let triggers = Triggers::start(context, term).await;
    watches.send_replace(None);
    info!("watching");
    let count = |error: &_| context.metrics.count_error(error);
    tokio::join!(
        triggers.follow(),
        queue::run("Configuration", configuration_triggers, |name, failures| async move {
            reconcile::reconcile(context, term, &name, failures).await.inspect_err(count)
        }),
        queue::run("Provider", provider_triggers, |name, _| async move {
            provider::reconcile(context, term, &name).await.inspect_err(count)
        }),
    );
}

fn until(time: Timestamp) -> Duration {
    Timestamp::now().duration_until(time).try_into().unwrap_or_default()
}

/// A pass that panics must not take the others with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whole seconds, as the API server stores them, so that an unchanged status compares equal.
fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}

fn is_connection_of(secret: &Secret, owner: &ObjectName) -> bool {
    owner.connection_labels().iter().all(|(key, value)| secret.labels().get(key) == Some(value))
}
