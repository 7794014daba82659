//! The controller's requests to servers that a tenant names. The caller checks the host first, and asks a
//! [`limiter::Limiter`] for a permit.

pub mod limiter;

use k8s_openapi::api::core::v1::ConfigMap;

use self::limiter::Limits;
use super::context::Context;
use crate::api::names::ObjectName;
use crate::api::non_empty;
use crate::remote::http;
use crate::store::objects;

/// Each listing is a few small processes.
pub const LISTINGS: Limits = Limits { per_lane: 3, per_namespace: 4, per_server: 12, total: 36 };
/// Each download may take a quarter of the memory that the chart gives the controller.
pub const DOWNLOADS: Limits = Limits { per_lane: 1, per_namespace: 1, per_server: 2, total: 3 };
/// Each request is one connection.
pub const REQUESTS: Limits = Limits { per_lane: 4, per_namespace: 8, per_server: 16, total: 64 };

/// The chart's `caBundle`, as PEM.
pub async fn certificates(Context { client, settings }: &Context) -> Result<String, String> {
    let Some(name) = &settings.ca_bundle_config_map else { return Ok(String::new()) };
    let name = ObjectName::new(&settings.own_namespace, name);
    let bundle = objects::get::<ConfigMap>(client, &name).await.map_err(|error| error.to_string())?;
    Ok(bundle
        .and_then(|bundle| bundle.data)
        .unwrap_or_default()
        .into_values()
        .map(|pem| pem + "\n")
        .collect())
}

/// The client follows no redirect, because a redirect could lead to a host that is not allowed.
pub fn client(Context { settings, .. }: &Context, certificates: &str) -> Result<reqwest::Client, String> {
    http::strict_builder(certificates, non_empty(&settings.proxy), &settings.no_proxy)?
        .build()
        .map_err(http::explain)
}
