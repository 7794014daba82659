//! The outputs that status leaves out, since they are sensitive or large.

use k8s_openapi::api::core::v1::Secret;

use super::cluster::Cluster;
use super::error::{Error, Result, fail};
use super::report::ReportSecret;
use crate::api::{Configuration, ConnectionSecretReference};
use crate::model::data;
use crate::model::spec::connection::key_of;
use crate::model::state::output_listing::OutputListing;
use crate::store::objects;

pub struct ConnectionSecret<'a> {
    reference: &'a ConnectionSecretReference,
    secret: Secret,
}

impl<'a> ConnectionSecret<'a> {
    pub async fn of(cluster: &Cluster, configuration: &'a Configuration) -> Result<Self> {
        let Some((name, reference)) =
            configuration.connection_secret().zip(configuration.spec.write_connection_secret_to_ref.as_ref())
        else {
            return fail(
                "such values are only in the connection Secret; set spec.writeConnectionSecretToRef",
            );
        };
        match objects::get(&cluster.client, &name).await? {
            Some(secret) => Ok(Self { reference, secret }),
            None => fail(format!("Secret {name} does not exist")),
        }
    }

    pub fn value(&self, output: &str) -> Option<String> {
        Some(
            String::from_utf8_lossy(data::bytes(&self.secret, &key_of(self.reference, output)?)?)
                .into_owned(),
        )
    }
}

/// The outputs in status, or the outputs in the report if status omits some and the user may read the report.
pub async fn all(cluster: &Cluster, configuration: &Configuration) -> Result<OutputListing> {
    let apply = configuration.status.clone().and_then(|status| status.apply).unwrap_or_default();
    let in_status = OutputListing { outputs: apply.outputs, left_out: apply.outputs_left_out };
    if in_status.left_out.is_none() {
        return Ok(in_status);
    }
    match ReportSecret::of(cluster, configuration).await {
        Err(Error::Forbidden(_)) => Ok(in_status),
        report => Ok(report?.outputs().unwrap_or(in_status)),
    }
}
