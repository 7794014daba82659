//! The controller: a small kernel, and a folder for each reconciler. This file starts the process, and runs the
//! reconcilers for as long as this replica leads.
//!
//! | Module | Job |
//! |---|---|
//! | [`kernel`] | leader election, queues, watches, health and metrics |
//! | [`reconcilers`] | lists the reconcilers below |
//! | [`configuration`] | reconciles a Configuration: observe, decide, act, report |
//! | [`set`] | reconciles a ConfigurationSet: finds its members, and rolls commits out to them |
//! | [`provider`] | reconciles a Provider |
//! | [`policy`] | says whether a ConfigurationPolicy is valid |
//! | [`notifier`] | delivers a Notifier's messages |
//! | [`git`] | polls a git repository, and receives its webhooks |
//! | [`pull_requests`] | polls a repository's pull requests, and writes comments and commit statuses |
//! | [`reviewer_role`] | keeps the Role that can read a namespace's reports |
//! | [`reporting`] | conditions, Events and status patches, for any kind |
//! | [`outbound`] | requests to servers that a tenant names |

mod configuration;
mod context;
mod git;
mod kernel;
mod notifier;
mod outbound;
mod policy;
mod provider;
mod pull_requests;
mod reconcilers;
mod reporting;
mod reviewer_role;
mod set;
mod settings;

use std::rc::Rc;
use std::time::Duration;

use kube::{Client, Config};
use prometheus_client::registry::Registry;
use tokio::signal::unix::{SignalKind, signal};
use tracing::{info, warn};

use self::context::Context;
use self::kernel::election::{ElectionThread, Elector};
use self::kernel::health::Readiness;
use self::kernel::manager::Manager;
use self::kernel::metrics::KernelMetrics;
use self::kernel::{crds, health};
pub use self::settings::Settings;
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

/// Runs until a signal stops the controller. Stopping is safe at any point: no reconcile needs to finish.
pub async fn run(settings: Settings) -> Result<(), Error> {
    settings.check().map_err(Error::Settings)?;
    settings.upstream.notes().iter().for_each(|note| info!("{note}"));
    let config = Config::infer().await?;
    let client = client::new(config.clone())?;
    let watch_client = Client::try_from(config.clone())?;
    let health_listener = server::listen(settings.health_addr)?;
    let metrics_listener = settings.metrics_addr.0.map(server::listen).transpose()?;
    let webhook_listener =
        settings.webhook_token.as_ref().map(|_| server::listen(settings.webhook_addr)).transpose()?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let elector = if settings.enable_leader_election {
        Some(Elector::new(&ElectionThread::start()?, config, &settings.own_namespace)?)
    } else {
        None
    };

    let context = Rc::new(Context { client, settings });
    let mut registry = Registry::with_prefix("terraform_controller");
    let kernel_metrics = KernelMetrics::register(&mut registry);
    let metrics = reconcilers::Metrics::register(&mut registry);
    let crds_ready = Readiness::new(Some("the CRDs are not checked yet".into()));
    let watches_ready = Readiness::new(None);

    let serve_metrics =
        async { Some(axum::serve(metrics_listener?, server::metrics(registry.into())).await) };
    let serve_webhook = async {
        let router = git::webhook::router(&context, &metrics.git, context.settings.webhook_token.as_ref()?);
        Some(axum::serve(webhook_listener?, router).await)
    };
    let run_reconcilers = async || {
        let mut manager = Manager::new(watch_client.clone(), kernel_metrics.clone());
        reconcilers::register_all(&mut manager, &context, &metrics).await;
        manager.run(&watches_ready).await;
    };
    info!("starting version {}", env!("CARGO_PKG_VERSION"));
    tokio::select! {
        result = health::serve(health_listener, [crds_ready.subscribe(), watches_ready.subscribe()]) => result?,
        Some(result) = serve_metrics => result?,
        Some(result) = serve_webhook => result?,
        () = crds::maintain(&context.client, &watch_client, context.settings.manage_crds, &crds_ready) => {}
        () = run_while_leading(elector.as_ref(), &crds_ready, &watches_ready, run_reconcilers) => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    if let Some(elector) = elector {
        let _ = tokio::time::timeout(Duration::from_secs(5), elector.resign()).await;
    }
    Ok(())
}

/// Runs `work` whenever the CRDs are ready and this replica leads, and drops `work` as soon as either stops
/// being true.
async fn run_while_leading(
    elector: Option<&Elector>,
    crds_ready: &Readiness,
    watches_ready: &Readiness,
    work: impl AsyncFn(),
) {
    let mut crds = crds_ready.subscribe();
    while crds.wait_for(Option::is_none).await.is_ok() {
        let lead = async {
            let Some(elector) = elector else { return work().await };
            let began = elector.win().await;
            info!("leading");
            tokio::select! {
                biased;
                () = elector.hold(began) => warn!("no longer leading"),
                () = work() => {}
            }
        };
        tokio::select! {
            biased;
            _ = crds.wait_for(Option::is_some) => {}
            () = lead => {}
        }
        watches_ready.send_replace(None);
    }
}
