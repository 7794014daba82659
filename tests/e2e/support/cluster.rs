//! The programs that a user would run, and the cluster's own controls.

use std::io::{Seek, SeekFrom};
use std::process::Stdio;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::{Read, Value};

pub const HOME: &str = "terraform-system";
pub const CHART: &str = "charts/terraform-controller";
pub const CONTROLLER: &str = "system:serviceaccount:terraform-system:tf-controller-service-account";

pub fn setting(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set: run the scenarios with `make scenarios`"))
}

/// Returns the output if the program succeeds, and the error output if not.
pub async fn attempt(program: &str, args: &[&str], input: &str) -> Result<String, String> {
    let mut command = Command::new(program);
    command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
    let output = child.wait_with_output().await.unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() { Ok(out) } else { Err(format!("{program} {args:?}: {err}{out}")) }
}

/// Runs a command line that has no quoting.
pub async fn try_run(line: &str, input: &str) -> Result<String, String> {
    let words: Vec<_> = line.split_whitespace().collect();
    attempt(words[0], &words[1..], input).await
}

pub async fn run(line: &str) -> String {
    try_run(line, "").await.unwrap()
}

pub async fn kubectl(args: &str) -> String {
    run(&format!("kubectl {args}")).await
}

pub async fn apply(manifest: &Value) {
    try_run("kubectl apply -f -", &manifest.to_string()).await.unwrap();
}

pub async fn control(args: &str) -> String {
    run(&format!("tests/cluster/cluster {args}")).await
}

pub fn image_tag() -> String {
    setting("TEST_IMAGE").rsplit(':').next().unwrap().into()
}

/// The values that all scenarios use, as arguments for Helm. `prefix` is for a subchart.
pub fn values(prefix: &str) -> String {
    format!("{} --set {prefix}engineDownloads.enabled=false", values_for_any_release(prefix))
}

/// Those of [`values`] that the last release's chart takes too.
pub fn values_for_any_release(prefix: &str) -> String {
    let tag = format!("image.tag={}", image_tag());
    let values = [&tag, "retry.initial=2s", "resources.requests.cpu=1m", "resources.requests.memory=16Mi"];
    values.map(|value| format!("--set {prefix}{value}")).join(" ")
}

/// The API server validates each object anyway, and Helm would first download and parse the schemas of all kinds.
pub async fn helm_install(more: &str) {
    run(&format!(
        "helm upgrade --install terraform-controller {CHART} -n {HOME} --reset-values --disable-openapi-validation {} {more}",
        values("")
    ))
    .await;
}

/// Installs the chart with a values file, and waits for the release to be ready.
pub async fn helm_install_with(file: &Value) {
    install_from(file, &values("")).await;
}

/// Like `helm_install_with`, but without the values that all other scenarios use.
pub async fn helm_install_with_only(file: &Value) {
    install_from(file, "").await;
}

async fn install_from(file: &Value, arguments: &str) {
    let install = format!(
        "helm upgrade --install terraform-controller {CHART} -n {HOME} --reset-values --wait {arguments} -f -"
    );
    try_run(&install, &file.to_string()).await.unwrap();
}

/// The chart's `console` values from the example, but with no pod: enough for links to the console.
pub fn idle_console() -> Value {
    let mut values: Value =
        serde_saphyr::from_str(&std::fs::read_to_string("examples/console/values.yaml").unwrap()).unwrap();
    values["console"]["replicaCount"] = 0.into();
    values["console"].take()
}

pub async fn service_address(name: &str) -> String {
    kubectl(&format!("get service -n {HOME} {name} -o jsonpath={{.spec.clusterIP}}")).await
}

/// The value of a series, as the Service of this name exposes it.
pub async fn metric(service: &str, series: &str) -> u64 {
    let page = run(&format!(
        "curl -sSf --retry 5 --retry-connrefused http://{}:38080/metrics",
        service_address(service).await
    ))
    .await;
    page.lines()
        .find_map(|line| line.strip_prefix(&format!("terraform_controller_{series} "))?.parse().ok())
        .unwrap()
}

pub async fn controller_log() -> String {
    kubectl(&format!("logs -n {HOME} -l app=terraform-controller --tail=-1 --ignore-errors")).await
}

/// Ends every process of the runner's container at once, as the kernel or a power cut would.
pub async fn sigkill(pod: &Value) -> Result<String, String> {
    let id = pod["status"]["containerStatuses"][0]["containerID"].text().trim_start_matches("containerd://");
    try_run(&format!("tests/cluster/cluster ctr tasks kill --all --signal SIGKILL {id}"), "").await
}

/// A point in the audit log.
pub struct Audit(u64);

impl Audit {
    pub fn from_now() -> Self {
        Self(Self::open().metadata().unwrap().len())
    }

    /// The controller's requests since this point that have `text` anywhere in their entry.
    pub fn about(&self, text: &str) -> Vec<Value> {
        self.entries(text, |user| user == CONTROLLER)
    }

    pub fn by_runners(&self, text: &str) -> Vec<Value> {
        self.entries(text, |user| user.contains(":tf-runner-"))
    }

    pub fn by_the_console(&self) -> Vec<Value> {
        self.entries("", |user| user.ends_with(":terraform-controller-console"))
    }

    fn entries(&self, text: &str, is_by: fn(&str) -> bool) -> Vec<Value> {
        let mut file = Self::open();
        let mut log = Vec::new();
        file.seek(SeekFrom::Start(self.0)).unwrap();
        std::io::copy(&mut file, &mut log).unwrap();
        let log = String::from_utf8_lossy(&log);
        // The first and last lines may be cut.
        let entries =
            log.lines().filter(|line| line.contains(text)).filter_map(|line| serde_json::from_str(line).ok());
        entries.filter(|entry: &Value| is_by(entry["user"]["username"].text())).collect()
    }

    fn open() -> std::fs::File {
        std::fs::File::open(setting("CLUSTER_DIR") + "/audit.log").unwrap()
    }
}

pub fn is_write(entry: &Value) -> bool {
    !matches!(entry["verb"].text(), "get" | "list" | "watch")
}
