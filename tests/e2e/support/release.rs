//! The last release, as `tests/cluster/build-release` has built it.

use std::path::PathBuf;

use super::cluster::{CHART, run, setting, values_for_any_release};
use super::plugin::Plugin;
use super::*;

pub struct Release {
    directory: PathBuf,
    pub image: String,
}

impl Release {
    pub fn last() -> Self {
        let directory = PathBuf::from(setting("LAST_RELEASE"));
        let image = std::fs::read_to_string(directory.join("image")).unwrap().trim().to_owned();
        Self { directory, image }
    }

    /// Installs the release with its own chart and CRDs. `more` are arguments for Helm.
    pub async fn install(&self, more: &str) {
        let chart = self.directory.join(CHART);
        let tag = self.image.rsplit(':').next().unwrap();
        run(&format!(
            "helm install terraform-controller {} -n {HOME} --wait {} --set image.tag={tag} {more}",
            chart.display(),
            values_for_any_release("")
        ))
        .await;
    }

    pub fn plugin(&self, common: &str) -> Plugin {
        let plugin = Plugin::new(common);
        std::fs::remove_file(plugin.file("kubectl-tf")).unwrap();
        std::os::unix::fs::symlink(self.directory.join("bin/kubectl-tf"), plugin.file("kubectl-tf")).unwrap();
        plugin
    }
}
