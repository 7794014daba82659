//! What the runner itself spends on a run, as the number of resources grows.

use std::time::Duration;

use kube::Client;
use serde_json::json;

use crate::processes::{bytes_sent, cpu_time, runners};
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
        let small = run(&client, engine, SIZES[0]).await;
        let large = run(&client, engine, SIZES[1]).await;
        row("CPU, large against small", large.seconds_of_cpu / small.seconds_of_cpu, "×", Some(12.0));
        row("bytes, large against small", large.bytes / small.bytes, "×", Some(12.0));
    }
}

async fn run(client: &Client, engine: &str, size: usize) -> Share {
    let hcl = format!("resource \"terraform_data\" \"r\" {{\ncount = {size}\ninput = count.index\n}}");
    let configuration =
        create(client, &format!("{engine}-{size}"), json!({"engine": engine, "hcl": hcl})).await;
    let ((seconds, ready, _), share) =
        tokio::join!(settled(until_ready(client, &configuration)), share_of_the_runner());
    assert_eq!(ready.runs().len(), 1);
    row(&format!("{size} resources: to Ready"), seconds, "s", None);
    row(&format!("{size} resources: CPU"), share.seconds_of_cpu, "s", None);
    row(&format!("{size} resources: sent"), share.bytes / 1024.0, "KiB", None);
    share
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
