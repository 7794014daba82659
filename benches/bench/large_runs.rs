//! What a run costs, as the number of resources grows.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::routing::get;
use kube::Client;
use serde_json::json;

use crate::bare;
use crate::processes::{bytes_sent, cpu_time, runners};
use crate::scenarios::servers;
use crate::support::*;

const SIZES: [usize; 2] = [500, 5000];
const SAMPLE_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Default)]
struct Share {
    seconds_of_cpu: f64,
    bytes: f64,
}

pub async fn measure() {
    let client = Client::try_default().await.unwrap();
    create_namespace(&client, NAMESPACE).await;
    for engine in ["terraform", "opentofu"] {
        heading(&format!("The runner's share, with {engine}"));
        let (_, small) = run(&client, engine, SIZES[0]).await;
        let (seconds, large) = run(&client, engine, SIZES[1]).await;
        row("CPU, large against small", large.seconds_of_cpu / small.seconds_of_cpu, "×", Some(12.0));
        row("bytes, large against small", large.bytes / small.bytes, "×", Some(12.0));
        if engine == "terraform" {
            compare_with_the_engine(&client, seconds).await;
        }
    }
}

/// `in_secrets` is the time of the large run with the default backend.
async fn compare_with_the_engine(client: &Client, in_secrets: f64) {
    let hcl = module(SIZES[1]);
    let script = [bare::WRITE_MODULE, bare::INIT, bare::APPLY].join(" && ");
    let env = json!({"MODULE": format!("terraform {{\n{}\n}}\n{hcl}", remote_backend().await)});
    let (alone, ..) = settled(bare::run(client, "alone", &[&script], &env, None)).await;
    let spec = json!({"hcl": hcl, "backend": {"inline": remote_backend().await}});
    let (external, ..) = settled(until_ready(client, &create(client, "external", spec).await)).await;
    row("a bare Job with a remote backend", alone, "s", None);
    row("a run with its state in Secrets, against that", in_secrets / alone, "×", Some(1.3));
    row("a run with the same remote backend, against that", external / alone, "×", Some(1.3));
}

/// Starts a server that keeps one state in memory, and returns the block for it.
async fn remote_backend() -> String {
    type Stored = State<Arc<Mutex<Bytes>>>;
    let read = async |stored: Stored| stored.lock().unwrap().clone();
    let write = async |stored: Stored, state: Bytes| *stored.lock().unwrap() = state;
    let router = Router::new().route("/", get(read).post(write)).layer(DefaultBodyLimit::disable());
    format!(
        "backend \"http\" {{ address = \"{}/\" }}",
        servers::serve(router.with_state(Arc::default())).await
    )
}

fn module(size: usize) -> String {
    format!("resource \"terraform_data\" \"r\" {{\ncount = {size}\ninput = count.index\n}}")
}

/// Also returns the seconds until Ready.
async fn run(client: &Client, engine: &str, size: usize) -> (f64, Share) {
    let configuration =
        create(client, &format!("{engine}-{size}"), json!({"engine": engine, "hcl": module(size)})).await;
    let ((seconds, ready, _), share) =
        tokio::join!(settled(until_ready(client, &configuration)), share_of_the_runner());
    assert_eq!(ready.runs().len(), 1);
    row(&format!("{size} resources: to Ready"), seconds, "s", None);
    row(&format!("{size} resources: CPU"), share.seconds_of_cpu, "s", None);
    row(&format!("{size} resources: sent"), share.bytes / 1024.0, "KiB", None);
    (seconds, share)
}

/// The last sample of the next runner process before that process exits.
async fn share_of_the_runner() -> Share {
    let pid = loop {
        match runners().next() {
            Some(pid) => break pid,
            None => tokio::time::sleep(SAMPLE_INTERVAL).await,
        }
    };
    let mut share = Share::default();
    while let Some((seconds_of_cpu, bytes)) = cpu_time(pid).zip(bytes_sent(pid)) {
        share = Share { seconds_of_cpu, bytes };
        tokio::time::sleep(SAMPLE_INTERVAL).await;
    }
    share
}
