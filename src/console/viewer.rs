//! Identifying the viewer.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use jiff::Timestamp;

use super::metrics::Metrics;
use super::oidc::Oidc;
use super::problem::Problem;
use super::token::Token;
use crate::view::cluster::Cluster;

pub struct Console {
    /// With [`SignIn::Oidc`], these credentials are used only to impersonate.
    pub cluster: Cluster,
    pub sign_in: SignIn,
    /// The origin at which browsers reach the console.
    pub origin: String,
    /// Where to look for someone who may not list Configurations everywhere.
    pub namespaces: Vec<String>,
    pub metrics: Metrics,
}

pub enum SignIn {
    Token(Token),
    Oidc(Box<Oidc>),
}

/// A handler reaches the cluster only through a `Viewer`.
pub struct Viewer {
    pub cluster: Cluster,
    pub signed_in_until: Timestamp,
}

impl FromRequestParts<Arc<Console>> for Viewer {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, console: &Arc<Console>) -> Result<Self, Problem> {
        let signed_out = |why: String| Problem(StatusCode::UNAUTHORIZED, why);
        match &console.sign_in {
            SignIn::Token(token) if token.admits(&request.headers) => {
                Ok(Self { cluster: console.cluster.clone(), signed_in_until: Timestamp::MAX })
            }
            SignIn::Token(_) => Err(signed_out(
                "Run `kubectl tf ui`, and open the link that it prints. Each link works once.".into(),
            )),
            SignIn::Oidc(oidc) => {
                let viewer = oidc.person(&request.headers).and_then(|(person, signed_in_until)| {
                    let client = person.client(&console.cluster.client)?;
                    Some(Self {
                        cluster: Cluster { client, home: console.cluster.home.clone() },
                        signed_in_until,
                    })
                });
                let usual = "You see and do just what your rights in the cluster allow.";
                viewer.ok_or_else(|| signed_out(oidc.refusal(&request.headers).unwrap_or(usual.into())))
            }
        }
    }
}
