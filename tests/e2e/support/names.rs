//! The cluster's only name server, which resolves the provider cache and `HIDDEN_NAME`.

use tempfile::TempDir;

use super::cluster::{HOME, service_address};
use super::servers::{self, Daemon, HIDDEN_NAME, NODE};

pub const CACHE: &str = "terraform-controller-provider-cache";

/// The name server runs until the result is dropped.
pub async fn serve() -> (Daemon, TempDir) {
    let cache = service_address(CACHE).await;
    start(&format!("{cache} {CACHE}.{HOME}.svc.cluster.local"), "").await
}

/// `host` is a further line of a hosts file, and `plugin` a further part of the Corefile.
pub async fn start(host: &str, plugin: &str) -> (Daemon, TempDir) {
    let directory = servers::directory();
    let file = directory.path().join("Corefile");
    let hosts = format!("{plugin}\nhosts /dev/null {{\n{host}\n{NODE} {HIDDEN_NAME}\nfallthrough\n}}");
    let daemon = Daemon::start(|port| {
        let others = format!("template ANY AAAA {{\nrcode NOERROR\n}}\n{hosts}\nhealth {NODE}:{port}");
        std::fs::write(&file, format!(". {{\nbind {NODE}\n{others}\n}}\n")).unwrap();
        servers::command(&format!("coredns -conf {}", file.display()))
    });
    (daemon.await, directory)
}
