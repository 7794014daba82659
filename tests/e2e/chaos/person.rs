//! What a careful person does when status asks for one.

use super::stage::Stage;
use crate::support::*;

/// Whether status reflects the spec and the last request for a run.
pub fn is_current(configuration: &Value) -> bool {
    let request = &configuration["metadata"]["annotations"]["terraform.core.oam.dev/reconcile"];
    configuration["status"]["observedGeneration"] == configuration["metadata"]["generation"]
        && configuration["status"]["lastHandledReconcile"] == *request
}

impl Stage {
    /// Does nothing if the object has changed since it was read.
    pub async fn annotate(&self, configuration: &Value, key: &str, value: &str) -> Option<()> {
        let annotations = json!({format!("terraform.core.oam.dev/{key}"): value});
        let metadata = json!({"resourceVersion": configuration["metadata"]["resourceVersion"], "annotations": annotations});
        self.try_patch(configuration.name(), json!({"metadata": metadata})).await.map(drop)
    }

    pub async fn approve(&mut self, configuration: &Value) -> Option<()> {
        if configuration.reason() != "AwaitingApproval" || !is_current(configuration) {
            return None;
        }
        let id = configuration.plan()["id"].as_str()?;
        if configuration["metadata"]["annotations"]["terraform.core.oam.dev/approve"] == id {
            return None;
        }
        self.annotate(configuration, "approve", id).await?;
        let key =
            (configuration.name().to_owned(), configuration["spec"]["variable"]["round"].text().to_owned());
        self.approved.entry(key).or_default().insert(id.to_owned());
        Some(())
    }

    /// Asks for a run after a cancel, and after deleting what a killed run has left.
    pub async fn answer_what_is_blocked(&mut self) {
        for configuration in
            self.s.api(CONFIGURATIONS).list().await.iter().filter(|config| is_current(config))
        {
            match configuration.reason() {
                "UnrecordedResources" => self.delete_what_is_named(configuration).await,
                "Cancelled" => {}
                _ => continue,
            }
            self.round += 1;
            self.annotate(configuration, "reconcile", &self.round.to_string()).await;
        }
    }

    /// Deletes only the resources that the message names by address and that the state does not list.
    async fn delete_what_is_named(&mut self, configuration: &Value) {
        let listed = self.listed(configuration).await;
        for file in self.cloud.files("resources").difference(&listed) {
            let Some(rest) = file.strip_prefix(&format!("{}_", configuration.name())) else { continue };
            let address = format!("local_file.r[{}]", rest.split('_').next().unwrap());
            if configuration.message().contains(&address) {
                self.cloud.remove_resource(file);
                self.deleted_by_hand += 1;
            }
        }
    }
}
