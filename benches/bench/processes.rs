//! The resource usage of a process, from `/proc`. Each figure is `None` once the process is gone.

use std::fs::read_to_string;

use crate::support::{NAMESPACE, setting};

/// The process ids of the runners of `NAMESPACE`.
pub fn runners() -> impl Iterator<Item = u32> {
    pids_containing("cmdline", format!("\0--configuration\0{NAMESPACE}/"))
}

/// The process id of the controller that the chart runs. Another cluster on the machine may have one too.
pub fn controller() -> u32 {
    let in_cluster =
        Vec::from_iter(pids_containing("cgroup", format!("/testbed-{}/", setting("CLUSTER_PORT"))));
    pids_containing("cmdline", "\0--enable-leader-election".into())
        .find(|pid| in_cluster.contains(pid))
        .unwrap()
}

/// The ids of the processes whose `/proc/<pid>/<file>` contains `text`.
fn pids_containing(file: &str, text: String) -> impl Iterator<Item = u32> {
    let pids = std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.filter(move |pid| {
        read_to_string(format!("/proc/{pid}/{file}")).is_ok_and(|content| content.contains(&text))
    })
}

/// The parts of [`cpu_of_the_cluster`].
pub const PARTS: [&str; 5] = [
    "the pods of the Jobs",
    "the controller",
    "the API server and etcd",
    "the kubelet, the container runtime and the rest",
    "all",
];

/// The CPU seconds that each of the [`PARTS`] uses during `work`. The machine must run one cluster and
/// nothing else.
pub async fn cpu_during<T>(work: impl Future<Output = T>) -> ([f64; 5], T) {
    let before = cpu_of_the_cluster();
    let result = work.await;
    let after = cpu_of_the_cluster();
    (std::array::from_fn(|part| after[part] - before[part]), result)
}

fn cpu_of_the_cluster() -> [f64; 5] {
    let named = |name: &str| pids_containing("stat", format!("({name})")).next().unwrap();
    let storage = ["kube-apiserver", "etcd"].map(|name| cpu_time(named(name)).unwrap()).iter().sum();
    let controller =
        pids_containing("cmdline", "\0--enable-leader-election".into()).filter_map(cpu_time).sum();
    // The cgroup also counts the pods that have ended.
    let usage = format!("/proc/{}/root/sys/fs/cgroup/cpuacct/kubepods/cpuacct.usage", named("kubelet"));
    let pods = read_to_string(usage).unwrap().trim().parse::<f64>().unwrap() / 1e9;
    let machine = read_to_string("/proc/stat").unwrap();
    let ticks: Vec<f64> =
        machine.split_whitespace().skip(1).take(7).map(|field| field.parse().unwrap()).collect();
    let [user, nice, system, _idle, _waiting, irq, soft_irq] = ticks[..] else { unreachable!() };
    let all = (user + nice + system + irq + soft_irq) / 100.0;
    [pods - controller, controller, storage, all - pods - storage, all]
}

/// The most anonymous memory, in MiB, that all processes of one run have had together during `work`.
pub async fn peak_memory_of_runs<T>(work: impl Future<Output = T>) -> (f64, T) {
    let of_container = |runner: u32| {
        let processes = pids_containing("cgroup", read_to_string(format!("/proc/{runner}/cgroup")).ok()?);
        Some(processes.filter_map(|pid| memory(pid, "RssAnon:")).sum())
    };
    let mut peak = 0.0;
    tokio::pin!(work);
    loop {
        peak = runners().filter_map(of_container).fold(peak, f64::max);
        if let Ok(result) = tokio::time::timeout(std::time::Duration::from_millis(20), &mut work).await {
            return (peak, result);
        }
    }
}

/// Resident, in MiB.
pub fn peak_memory(pid: u32) -> Option<f64> {
    memory(pid, "VmHWM:")
}

fn memory(pid: u32, field: &str) -> Option<f64> {
    let status = read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(field))?;
    Some(line.trim().trim_end_matches(" kB").parse::<f64>().ok()? / 1024.0)
}

/// In seconds, excluding child processes.
pub fn cpu_time(pid: u32) -> Option<f64> {
    let stat = read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let ticks = stat.rsplit(')').next()?.split_whitespace().skip(11).take(2);
    ticks.map(|field| Some(field.parse::<f64>().ok()? / 100.0)).sum()
}

/// The bytes that the process's pod has sent over the network.
pub fn bytes_sent(pid: u32) -> Option<f64> {
    let devices = read_to_string(format!("/proc/{pid}/net/dev")).ok()?;
    let counters = devices.lines().find_map(|line| line.trim().strip_prefix("eth0:"))?;
    counters.split_whitespace().nth(8)?.parse().ok()
}
