//! The controller: this file starts its parts, and runs them for as long as this replica leads.
//!
//! | Folder | Job |
//! |---|---|
//! | [`runtime`] | settings, leader election, CRDs, health, metrics, the work queue and the limits on runs |
//! | [`triggers`] | watches, and which change queues which object |
//! | [`configuration`] | reconciling a Configuration: observe, decide, act, status |
//! | [`provider`] | reconciling a Provider |
//! | [`policy`] | reconciling a ConfigurationPolicy: saying whether it is valid |
//! | [`notifier`] | reconciling a Notifier: delivering its messages |
//! | [`poller`] | polling a git repository, and receiving news of a push |
//! | [`forge`] | polling a repository's pull requests, and writing comments and statuses there |
//! | [`reviewer_role`] | keeping the Role that can read a namespace's reports |
//! | [`reporting`] | conditions, Events, notifications and status patches, for all of them |

mod configuration;
mod forge;
mod notifier;
mod policy;
mod poller;
mod provider;
mod reporting;
mod reviewer_role;
mod runtime;
mod triggers;

use std::time::Duration;

use kube::{Client, Config};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tracing::{info, warn};

use self::runtime::context::Context;
use self::runtime::crds::{self, Obstacle};
use self::runtime::election::{Candidate, ElectionThread};
use self::runtime::leader_state::{LeaderState, Subscribers};
use self::runtime::metrics::Metrics;
use self::runtime::outbound::{DOWNLOADS, LISTINGS, REQUESTS};
use self::runtime::queue::CONCURRENCY;
pub use self::runtime::settings::Settings;
use self::runtime::{health, queue};
use self::triggers::Triggers;
use crate::server;
use crate::store::client;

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

/// Runs until it is told to stop. It may stop at any point: no reconcile needs to be finished.
pub async fn run(settings: Settings) -> Result<(), Error> {
    settings.check().map_err(Error::Settings)?;
    settings.upstream.notes().iter().for_each(|note| info!("{note}"));
    let config = Config::infer().await?;
    let (client, watching) = (client::new(config.clone())?, Client::try_from(config.clone())?);
    let listener = server::listen(settings.health_addr)?;
    let metrics_listener = match settings.metrics_addr.0 {
        Some(address) => Some(server::listen(address)?),
        None => None,
    };
    let webhook_listener =
        settings.webhook_token.as_ref().map(|_| server::listen(settings.webhook_addr)).transpose()?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let candidate = match settings.enable_leader_election {
        true => Some(Candidate::new(&ElectionThread::start()?, config, &settings.own_namespace)?),
        false => None,
    };
    let context = Context { client, watching, settings, metrics: Metrics::new() };
    let (crds, watches) =
        (watch::Sender::new(Some("the CRDs are not checked yet".into())), watch::Sender::new(None));
    let serve_metrics = async { Some(axum::serve(metrics_listener?, context.metrics.router()).await) };
    let serve_webhook = async {
        let router = poller::webhook::router(&context, context.settings.webhook_token.as_ref()?);
        Some(axum::serve(webhook_listener?, router).await)
    };
    info!("starting version {}", env!("CARGO_PKG_VERSION"));

    tokio::select! {
        result = health::serve(listener, [crds.subscribe(), watches.subscribe()]) => result?,
        Some(result) = serve_metrics => result?,
        Some(result) = serve_webhook => result?,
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
        let leader = async {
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
            () = leader => {}
        }
        watches.send_replace(None);
    }
}

async fn work(context: &Context, watches: &watch::Sender<Obstacle>) {
    let ((configurations, configuration_triggers), (providers, provider_triggers)) =
        (Subscribers::new(), Subscribers::new());
    let ((notifiers, notifier_triggers), (roles, role_triggers)) = (Subscribers::new(), Subscribers::new());
    let ((polls, poll_triggers), (policies, policy_triggers)) = (Subscribers::new(), Subscribers::new());
    let ((forges, forge_triggers), (inquiries, inquiry_triggers)) = (Subscribers::new(), Subscribers::new());
    let memories = &forge::Memories::default();
    let subscribers = [configurations, providers, notifiers, roles, polls, forges, inquiries, policies];
    let leader = &LeaderState::begin(context, subscribers).await;
    watches.send_replace(Some("the watches are starting".into()));
    let triggers = Triggers::start(context, leader).await;
    watches.send_replace(None);
    info!("watching");
    let count = |error: &_| context.metrics.count_error(error);
    // A queue whose reconciles wait for other servers has a further place for each turn, so those cannot fill it.
    let (for_requests, for_git) =
        (CONCURRENCY + REQUESTS.total, CONCURRENCY + LISTINGS.total + DOWNLOADS.total);
    tokio::join!(
        triggers.follow(),
        queue::run("Configuration", CONCURRENCY, configuration_triggers, |name, failures| async move {
            configuration::reconcile(context, leader, &name, failures).await.inspect_err(count)
        }),
        queue::run("Provider", CONCURRENCY, provider_triggers, |name, _| async move {
            provider::reconcile(context, leader, &name).await.inspect_err(count)
        }),
        queue::run("Notifier", for_requests, notifier_triggers, |name, _| async move {
            notifier::reconcile(context, leader, &name).await.inspect_err(count)
        }),
        queue::run("ConfigurationPolicy", CONCURRENCY, policy_triggers, |name, _| async move {
            policy::reconcile(context, &name).await.inspect_err(count)
        }),
        queue::run("repository", for_git, poll_triggers, |name, _| async move {
            Ok(poller::reconcile(context, leader, &name).await)
        }),
        queue::run("forge", for_requests, forge_triggers, |key, _| async move {
            Ok(forge::reconcile(context, leader, memories, &key).await)
        }),
        queue::run("inquiry", for_git, inquiry_triggers, |key, _| async move {
            Ok(forge::inquiries::reconcile(context, leader, &memories.inquiries, &key).await)
        }),
        queue::run("Role", CONCURRENCY, role_triggers, |name, _| async move {
            reviewer_role::reconcile(context, leader, &name).await.inspect_err(count)
        }),
    );
}
