//! The cloud, which is a directory of the Node's, and the module that works on it.
//!
//! A resource is a `local_file` whose name is new for each creation, so one that is made twice, or never
//! destroyed, leaves a file that no state lists.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use jiff::Timestamp;

use crate::support::cluster::setting;

/// The module needs a local value `commit`. `trace` records each apply before anything is created. `busy`
/// holds a file lock for a while, and leaves a file in `overlaps` if another engine already holds the lock.
/// A `local_file` cannot be imported.
pub const MODULE: &str = r#"
variable "name" {}
variable "size" { type = number }
variable "round" {}

locals { version = "${var.round}${local.commit}" }

resource "terraform_data" "trace" {
  triggers_replace = local.version
  provisioner "local-exec" {
    command = "touch /cloud/applies/${var.name}_${var.round}_${plantimestamp()}_$(date -u +%FT%TZ)_$(uname -n)"
  }
}

resource "local_file" "r" {
  count      = var.size
  filename   = "/cloud/resources/${var.name}_${count.index}_${uuid()}"
  content    = local.version
  depends_on = [terraform_data.trace]
  lifecycle { ignore_changes = [filename] }
}

resource "terraform_data" "busy" {
  input            = var.name
  triggers_replace = local.version
  depends_on       = [local_file.r]
  provisioner "local-exec" {
    command = "flock -n -E 9 /cloud/locks/${self.input} sleep 2; [ $? != 9 ] || mktemp -p /cloud/overlaps"
  }
}

output "round" { value = var.round }
"#;

pub struct Cloud {
    pub directory: PathBuf,
}

/// The file that an apply has left in `applies`. The times are rounded down to seconds.
#[derive(Debug)]
pub struct Apply {
    pub configuration: String,
    pub round: String,
    pub planned_at: Timestamp,
    pub applying_at: Timestamp,
    pub pod: String,
}

impl Cloud {
    pub fn create() -> Self {
        let directory = PathBuf::from(setting("CLUSTER_DIR")).join("cloud");
        for path in ["applies", "resources", "locks", "overlaps"].map(|kind| directory.join(kind)) {
            std::fs::create_dir_all(&path).unwrap();
            std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o777)).unwrap();
        }
        Self { directory }
    }

    pub fn files(&self, kind: &str) -> BTreeSet<String> {
        let entries = std::fs::read_dir(self.directory.join(kind)).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    pub fn remove_resource(&self, file: &str) {
        std::fs::remove_file(self.directory.join("resources").join(file)).unwrap();
    }

    pub fn applies(&self) -> Vec<Apply> {
        let read = |file: &String| {
            let [configuration, round, planned_at, applying_at, pod] =
                Vec::from_iter(file.split('_').map(String::from)).try_into().unwrap();
            let planned_at = planned_at.parse().unwrap();
            let applying_at = applying_at.parse().unwrap();
            Apply { configuration, round, planned_at, applying_at, pod }
        };
        self.files("applies").iter().map(read).collect()
    }
}
