//! Samples, from the Node, how much memory and disk the latest run in a namespace uses.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, fs};

use super::cluster::setting;
use super::witness::Witness;
use super::{Read, Value};

const INTERVAL: Duration = Duration::from_millis(100);

/// The most that any one run has used, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Peaks {
    /// The memory that the kernel cannot reclaim, and for which it kills a process.
    anonymous: u64,
    /// The anonymous memory, plus the pages of the programs that are in use.
    resident: u64,
    disk: u64,
}

pub struct Gauge(Arc<Mutex<Peaks>>);

impl Gauge {
    /// Samples until the gauge is dropped. Sampling has its own thread, so that no peak is missed while a
    /// scenario is busy.
    pub fn start(witness: &Witness) -> Self {
        let gauge = Self(Arc::default());
        let peaks = Arc::downgrade(&gauge.0);
        let witness = witness.clone();
        std::thread::spawn(move || {
            while let Some(peaks) = peaks.upgrade() {
                let pods = witness.pods().into_iter();
                if let Some(pod) =
                    pods.max_by_key(|pod| pod["metadata"]["creationTimestamp"].text().to_owned())
                {
                    peaks.lock().unwrap().sample(&pod);
                }
                std::thread::sleep(INTERVAL);
            }
        });
        gauge
    }

    pub fn peaks(&self) -> Peaks {
        *self.0.lock().unwrap()
    }
}

impl Peaks {
    fn sample(&mut self, pod: &Value) {
        let cluster = setting("CLUSTER_DIR");
        let uid = pod["metadata"]["uid"].text();
        let scratch = format!("{cluster}/kubelet/pods/{uid}/volumes/kubernetes.io~empty-dir");
        self.disk = self.disk.max(size(scratch.as_ref()));

        let container = pod["status"]["containerStatuses"][0]["containerID"].text();
        let below = format!("kubepods/burstable/pod{uid}/{}", container.trim_start_matches("containerd://"));
        let hierarchies = fs::read_to_string(format!("{cluster}/cgroups")).unwrap();
        let mut files = hierarchies.lines().map(|root| PathBuf::from(root).join(&below).join("memory.stat"));
        // There is no `memory.stat` before the container starts, or after it ends.
        let Some(stat) = files.find_map(|file| fs::read_to_string(file).ok()) else { return };
        // Each figure has one name in cgroup v1, and another in v2.
        let figure = |names: [&str; 2]| -> u64 {
            let mut lines = stat.lines().filter_map(|line| line.split_once(' '));
            lines.find(|(name, _)| names.contains(name)).unwrap().1.parse().unwrap()
        };
        let anonymous = figure(["rss", "anon"]);
        self.anonymous = self.anonymous.max(anonymous);
        self.resident = self.resident.max(anonymous + figure(["mapped_file", "file_mapped"]));
    }
}

impl fmt::Display for Peaks {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [anonymous, resident, disk] = [self.anonymous, self.resident, self.disk].map(|bytes| bytes >> 20);
        write!(f, "{anonymous} MiB anonymous, {resident} MiB resident, {disk} MiB of disk")
    }
}

/// Files are created and deleted during the count. A deleted file counts as empty.
fn size(path: &Path) -> u64 {
    use std::os::unix::fs::MetadataExt;
    let Ok(metadata) = fs::symlink_metadata(path) else { return 0 };
    let entries = metadata.is_dir().then(|| fs::read_dir(path).ok()).flatten().into_iter().flatten();
    metadata.blocks() * 512 + entries.flatten().map(|entry| size(&entry.path())).sum::<u64>()
}
