//! Copying a Flux artifact into Secrets. Only the controller downloads from Flux, so no module needs access
//! to Flux.

use std::time::Duration;

use super::Actor;
use crate::controller::outbound;
use crate::model::hosts;
use crate::model::source::digest;
use crate::model::source::flux::MAX_ARTIFACT;
use crate::remote::http;
use crate::store::{Error, Result, artifact};

const TIMEOUT: Duration = Duration::from_secs(30);

impl Actor<'_> {
    pub(super) async fn store_artifact(&self, digest: &str, url: Option<&str>) -> Result<()> {
        let base = self.name.artifact(&self.settings.own_namespace, digest);
        if digest::matches(digest, &artifact::read(self.client, &base).await?) {
            return Ok(());
        }
        let gone = || {
            let command = self.name.command("run");
            format!(
                "its copy, Secret {base}, is gone, and Flux no longer has it. To use Flux's current one, run `{command}`"
            )
        };
        let packed = self
            .download(digest, url.ok_or_else(gone).map_err(Error::Remote)?)
            .await
            .map_err(Error::Remote)?;
        for piece in artifact::pieces(self.name, &base, &packed) {
            self.overwrite(&piece).await?;
        }
        Ok(())
    }

    pub(super) async fn remove_artifact(&self, digest: &str) -> Result<()> {
        self.remove_pieces(&self.name.artifact(&self.settings.own_namespace, digest), 0).await
    }

    /// A tenant may be able to write the URL, so no message reveals anything about the response.
    async fn download(&self, digest: &str, url: &str) -> Result<Vec<u8>, String> {
        let url = url.parse().map_err(|_| "its URL is none")?;
        let host = http::host_of(&url);
        if !hosts::allows(&self.settings.flux_hosts, &host) {
            return Err(format!("the chart's flux.artifactHosts does not list {host}"));
        }
        let client = outbound::client(self.context, &outbound::certificates(self.context).await?)?;
        let response = client.get(url).timeout(TIMEOUT).send().await.map_err(|error| {
            format!(
                "{host} does not answer: {}. Does a NetworkPolicy keep the controller out?",
                http::explain(error)
            )
        })?;
        let packed = http::body(response, MAX_ARTIFACT).await?;
        if digest::matches(digest, &packed) {
            Ok(packed)
        } else {
            Err(format!("it does not have the digest {digest}"))
        }
    }
}
