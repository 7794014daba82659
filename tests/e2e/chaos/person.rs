//! What a careful person does when status asks for one.

use super::stage::Stage;
use crate::support::*;

/// Whether status reflects the spec and the last request for a run.
pub fn is_current(it: &Value) -> bool {
    let request = &it["metadata"]["annotations"]["terraform.core.oam.dev/reconcile"];
    it["status"]["observedGeneration"] == it["metadata"]["generation"]
        && it["status"]["lastHandledReconcile"] == *request
}

impl Stage {
    /// Does nothing if the object has changed since it was read.
    pub async fn annotate(&self, it: &Value, key: &str, value: &str) -> Option<()> {
        let annotations = json!({format!("terraform.core.oam.dev/{key}"): value});
        let metadata =
            json!({"resourceVersion": it["metadata"]["resourceVersion"], "annotations": annotations});
        self.try_patch(it.name(), json!({"metadata": metadata})).await.map(drop)
    }

    pub async fn approve(&mut self, it: &Value) -> Option<()> {
        if it.reason() != "AwaitingApproval" || !is_current(it) {
            return None;
        }
        let id = it.plan()["id"].as_str()?;
        if it["metadata"]["annotations"]["terraform.core.oam.dev/approve"] == id {
            return None;
        }
        self.annotate(it, "approve", id).await?;
        let key = (it.name().to_owned(), it["spec"]["variable"]["round"].text().to_owned());
        self.approved.entry(key).or_default().insert(id.to_owned());
        Some(())
    }

    /// Asks for a run after a cancel, and after deleting what a killed run has left.
    pub async fn answer_what_is_blocked(&mut self) {
        for it in self.s.api(CONFIGURATIONS).list().await.iter().filter(|config| is_current(config)) {
            match it.reason() {
                "UnrecordedResources" => self.delete_what_is_named(it).await,
                "Cancelled" => {}
                _ => continue,
            }
            self.round += 1;
            self.annotate(it, "reconcile", &self.round.to_string()).await;
        }
    }

    /// Deletes only the resources that the message names by address and that the state does not list.
    async fn delete_what_is_named(&mut self, it: &Value) {
        let listed = self.listed(it).await;
        for file in self.cloud.files("resources").difference(&listed) {
            let Some(rest) = file.strip_prefix(&format!("{}_", it.name())) else { continue };
            let address = format!("local_file.r[{}]", rest.split('_').next().unwrap());
            if it.message().contains(&address) {
                self.cloud.remove_resource(file);
                self.deleted_by_hand += 1;
            }
        }
    }
}
