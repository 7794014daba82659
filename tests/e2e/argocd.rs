//! The health script for Argo CD, on objects as they really are.

use std::collections::BTreeSet;

use crate::support::argocd::health;
use crate::support::*;

#[tokio::test]
async fn every_version_of_an_object_gets_the_health_that_its_status_stands_for() {
    let s = Scenario::new("argocd").await;
    s.create_provider("p", "custom").await;
    let provider = async |state| {
        health(&s.api(PROVIDERS).until("p", state, |provider| provider["status"]["state"] == state).await)
            .await
    };
    assert_eq!(provider("ProviderNotReady").await, "Progressing");
    s.put_credentials("p", "not a mapping").await;
    let broken = s.api(PROVIDERS).until("p", "broken", |provider| provider.message().contains("YAML")).await;
    assert_eq!(health(&broken).await, "Degraded");
    s.put_credentials("p", "A: b").await;
    assert_eq!(provider("ready").await, "Healthy");

    s.create("c", json!({"hcl": ECHO, "requireApproval": "Always"})).await;
    s.approve("c").await;
    s.ready("c").await;
    for (edit, reason) in [
        (json!({"hcl": "{"}), "InitFailed"),
        (json!({"suspend": true}), "Suspended"),
        (json!({"hcl": ""}), "InvalidSpec"),
    ] {
        s.edit("c", edit).await;
        s.reason("c", reason).await;
    }
    until_true("the last version", async || {
        s.witness.history().iter().any(|version| version.reason() == "InvalidSpec")
    })
    .await;
    let mut seen = BTreeSet::new();
    for configuration in s.witness.history() {
        let is_current =
            configuration["status"]["observedGeneration"] == configuration["metadata"]["generation"];
        seen.insert(format!(
            "{}={}",
            if is_current { configuration.reason() } else { "unseen" },
            health(&configuration).await
        ));
    }
    seen.remove("Queued=Progressing");
    seen.remove("InitFailed=Degraded");
    assert_eq!(
        Vec::from_iter(seen).join(" "),
        "Applied=Healthy Applying=Progressing AwaitingApproval=Suspended InitFailed=Progressing InvalidSpec=Degraded \
         Suspended=Suspended unseen=Progressing"
    );
    s.finish().await;
}
