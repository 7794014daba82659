//! Running the registered reconcilers: first their watches, and then their queues, each in a task of its own.

use std::rc::Rc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use kube::Client;
use tokio::task::{JoinSet, LocalSet};
use tracing::info;

use super::health::Readiness;
use super::metrics::KernelMetrics;
use super::queue::worker;
use super::reconciler::Reconciler;
use super::watch::dispatcher::Dispatcher;

pub struct Manager {
    metrics: KernelMetrics,
    dispatcher: Dispatcher,
    workers: Vec<LocalBoxFuture<'static, ()>>,
}

impl Manager {
    /// `watch_client` must let a connection be silent for minutes.
    pub fn new(watch_client: Client, metrics: KernelMetrics) -> Self {
        Self { dispatcher: Dispatcher::new(watch_client, metrics.clone()), metrics, workers: Vec::new() }
    }

    /// Returns the reconciler, for use by dependent reconcilers.
    pub fn register<R: Reconciler>(&mut self, reconciler: R) -> Rc<R> {
        let reconciler = Rc::new(reconciler);
        let listener = reconciler.clone();
        self.dispatcher.subscribe(reconciler.watches(), Rc::new(move |event| listener.on_event(event)));
        self.workers.push(run_queue(reconciler.clone(), self.metrics.clone()).boxed_local());
        reconciler
    }

    /// Never returns. Dropping the future stops every watch and every reconcile at once.
    pub async fn run(mut self, readiness: &Readiness) {
        let _leading = self.metrics.mark_as_leader();
        readiness.send_replace(Some("the watches are starting".into()));
        // A reconcile that began earlier could miss a change between its read and the start of the watch.
        self.dispatcher.sync().await;
        readiness.send_replace(None);
        info!("watching");

        let thread = LocalSet::new();
        let mut tasks = JoinSet::new();
        tasks.spawn_local_on(self.dispatcher.run(), &thread);
        for worker in self.workers {
            tasks.spawn_local_on(worker, &thread);
        }
        thread.run_until(tasks.join_all()).await;
    }
}

async fn run_queue<R: Reconciler>(reconciler: Rc<R>, metrics: KernelMetrics) {
    let reconciler = &*reconciler;
    let metrics = &metrics;
    let Some(requests) = reconciler.queue().take_requests() else { return };
    let reconcile = |name, failures| async move {
        reconciler.reconcile(&name, failures).await.inspect_err(|error| metrics.count_error(error))
    };
    worker::run(R::NAME, R::CONCURRENCY, requests, reconcile).await;
}
