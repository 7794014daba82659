//! Requests to a provider's origin registry.

use std::path::Path;

use reqwest::Url;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::module::providers::MAX_PACKAGE_ARCHIVE;
use crate::remote::http;

const MAX_JSON: usize = 16 << 20;

pub struct Origin(pub reqwest::Client);

/// Each part is safe in a URL and in a file name.
#[derive(Clone, Debug)]
pub struct Provider {
    pub host: String,
    pub namespace: String,
    pub type_: String,
}

#[derive(Deserialize, Serialize)]
pub struct Versions {
    pub versions: Vec<Release>,
}

#[derive(Deserialize, Serialize)]
pub struct Release {
    pub version: String,
    #[serde(default)]
    pub platforms: Vec<Platform>,
}

#[derive(Deserialize, Serialize)]
pub struct Platform {
    pub os: String,
    pub arch: String,
}

#[derive(Deserialize)]
pub struct Package {
    download_url: String,
    pub shasum: String,
}

impl Origin {
    pub async fn versions(&self, provider: &Provider) -> Result<Versions, String> {
        self.json(self.url(provider, "versions").await?).await
    }

    /// The download URL may be signed and expire soon, so the package is requested again before each download.
    pub async fn package(&self, provider: &Provider, version: &str, arch: &str) -> Result<Package, String> {
        let url = self.url(provider, &format!("{version}/download/linux/{arch}")).await?;
        let package: Package = self.json(url.clone()).await?;
        Ok(Package { download_url: join(&url, &package.download_url)?.into(), ..package })
    }

    /// Fails unless the archive has the checksum that the registry gives for it.
    pub async fn download(&self, package: &Package, file: &Path) -> Result<(), String> {
        let response = self.0.get(&package.download_url).send().await.map_err(http::explain)?;
        http::save(response, file, &package.shasum, MAX_PACKAGE_ARCHIVE).await
    }

    async fn url(&self, Provider { host, namespace, type_ }: &Provider, rest: &str) -> Result<Url, String> {
        #[derive(Deserialize)]
        struct Services {
            #[serde(rename = "providers.v1")]
            providers: String,
        }
        let discovery = Url::parse(&format!("https://{host}/.well-known/terraform.json"))
            .map_err(|error| error.to_string())?;
        let services: Services = self.json(discovery.clone()).await?;
        join(&discovery, &format!("{}/{namespace}/{type_}/{rest}", services.providers.trim_end_matches('/')))
    }

    async fn json<T: DeserializeOwned>(&self, url: Url) -> Result<T, String> {
        let body = http::body(self.0.get(url).send().await.map_err(http::explain)?, MAX_JSON).await?;
        serde_json::from_slice(&body)
            .map_err(|error| format!("the registry's answer cannot be read: {error}"))
    }
}

fn join(base: &Url, reference: &str) -> Result<Url, String> {
    base.join(reference).map_err(|error| format!("the registry names no URL: {error}"))
}
