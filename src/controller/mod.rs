//! The controller.
//!
//! ```text
//! triggers ▶ queue ▶ reconcile: observe ▶ decide ▶ act ▶ status
//! ```
//!
//! [`decide`] holds all the rules and does no I/O. The rest reads for it and writes for it.

mod act;
mod crds;
mod credentials;
mod decide;
mod events;
mod files;
mod health;
mod inherited;
mod interests;
mod leader;
mod legacy;
mod observe;
mod observed;
mod patches;
mod pod;
mod provider;
mod queue;
mod reconcile;
mod settings;
mod slots;
mod status;
mod term;
mod triggers;

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::{Client, Config, ResourceExt};
pub use settings::Settings;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot, watch};
use tracing::{info, warn};

use self::crds::Obstacle;
use self::interests::Interests;
use self::leader::Candidate;
use self::term::Term;
use crate::api::names::ObjectName;
use crate::storage::objects;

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
    configurations: Interests,
    providers: Interests,
}

/// Runs until it is told to stop. It may stop at any point: no pass needs to be finished.
pub async fn run(settings: Settings) -> Result<(), Error> {
    settings.check().map_err(Error::Settings)?;
    settings.inherited.notes().iter().for_each(|note| info!("{note}"));
    let config = Config::infer().await?;
    let (client, watching) = (objects::client(config.clone())?, Client::try_from(config)?);
    let listener = TcpListener::bind(settings.health_addr).await?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let candidate = settings.enable_leader_election.then(|| Candidate::new(client.clone(), &settings.home));
    let context = Context {
        client,
        watching,
        settings,
        configurations: Interests::default(),
        providers: Interests::default(),
    };
    let (crds, watches) =
        (watch::Sender::new(Some("the CRDs are not checked yet".into())), watch::Sender::new(None));
    info!("starting version {}", env!("CARGO_PKG_VERSION"));

    tokio::select! {
        result = health::serve(listener, [crds.subscribe(), watches.subscribe()]) => result?,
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
    let (configurations, configuration_triggers) = mpsc::unbounded_channel();
    let term = &Term::begin(context, configurations.clone()).await;
    watches.send_replace(Some("the watches are starting".into()));
    let (providers, provider_triggers) = mpsc::unbounded_channel();
    let (synced, is_synced) = oneshot::channel();
    let route = triggers::Triggers::new(&context.watching).route(context, configurations, providers, || {
        let _ = synced.send(());
    });
    let queues = async {
        let _ = is_synced.await;
        watches.send_replace(None);
        info!("watching");
        tokio::join!(
            queue::run("Configuration", configuration_triggers, |name, failures| async move {
                reconcile::reconcile(context, term, &name, failures).await
            }),
            queue::run("Provider", provider_triggers, |name, _| async move {
                provider::reconcile(context, &name).await
            }),
        )
    };
    tokio::join!(route, queues);
}

/// Whole seconds, as the API server stores them, so that an unchanged status compares equal.
fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}

fn is_connection_of(secret: &Secret, owner: &ObjectName) -> bool {
    owner.connection_labels().iter().all(|(key, value)| secret.labels().get(key) == Some(value))
}
