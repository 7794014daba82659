//! The data of [`crate::model`] as Kubernetes objects: formats, reads and writes.
//!
//! The controller and the runner never talk to each other. They share these objects:
//!
//! | Object | Written by | Read by |
//! |---|---|---|
//! | [`ledger`] | the controller | the controller |
//! | inputs | the controller | the runner |
//! | [`record`] | the runner; the controller, to close a run | both |
//! | [`state`], [`lock`] | the runner; the controller, between runs | both, and Terraform itself |

pub mod artifact;
pub mod checks;
pub mod client;
pub mod configurations;
pub mod document;
pub mod flux;
pub mod import;
mod inputs;
pub mod ledger;
pub mod listing;
pub mod lock;
pub mod members;
pub mod meta;
pub mod objects;
pub mod outbox;
pub mod previews;
pub mod record;
mod retry;
mod run;
pub mod sets;
pub mod state;
pub mod state_writer;

use crate::api::names::ObjectName;
use crate::text;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Someone else wrote first. Read again and retry.
    #[error("lost a race with another writer")]
    LostRace,
    /// The API server understood the request and rejected it with this message.
    #[error("{message}")]
    Refused { code: u16, message: String },
    /// No response, or a response that says to retry later.
    #[error("the API server is unavailable: {0}")]
    Unavailable(String),
    #[error("Secret {0} {1}")]
    Unusable(ObjectName, String),
    /// Another server has failed an effect.
    #[error("{0}")]
    Remote(String),
}

impl Error {
    /// Whether the error is transient, so that a retry is enough.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::LostRace | Self::Unavailable(_))
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { code: 404, .. })
    }
}

/// etcd's errors during a leader election or under load. The API server returns them with code 500.
const ETCD_OUTAGES: [&str; 5] = [
    "etcdserver: leader changed",
    "etcdserver: no leader",
    "etcdserver: request timed out",
    "etcdserver: server stopped",
    "etcdserver: too many requests",
];

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        let status = match error {
            kube::Error::Api(status) => status,
            // The decoder's message may quote the object.
            kube::Error::SerdeError(error) => {
                let message = format!("the object cannot be decoded ({:?} error)", error.classify());
                return Self::Refused { code: 400, message };
            }
            // These wrappers only name their own types.
            kube::Error::Service(inner) => match inner.downcast::<kube::Error>() {
                Ok(nested) => return Self::from(*nested),
                Err(inner) => return Self::Unavailable(text::causes(&*inner)),
            },
            other => return Self::Unavailable(text::causes(&other)),
        };
        // A JSON patch whose `test` fails is answered with a 422 that names no cause.
        let names_a_cause = status.details.as_ref().is_some_and(|details| !details.causes.is_empty());
        let is_generic = status.message.starts_with("the server rejected our request");
        let message = text::line(&status.message, 600);
        match status.code {
            409 => Self::LostRace,
            422 if is_generic && !names_a_cause => Self::LostRace,
            429 | 502..=504 => Self::Unavailable(message),
            500 if ETCD_OUTAGES.iter().any(|words| message.contains(words)) => Self::Unavailable(message),
            code => Self::Refused { code, message },
        }
    }
}

#[cfg(test)]
mod tests {
    use kube::core::Status;

    use super::*;

    #[test]
    fn an_outage_of_etcd_passes_and_any_other_internal_error_is_a_refusal() {
        for (message, is_transient) in [
            ("etcdserver: leader changed", true),
            ("etcdserver: request timed out, possibly due to previous leader failure", true),
            ("etcdserver: request is too large", false),
            ("etcdserver: mvcc: database space exceeded", false),
            ("Internal error occurred: failed calling webhook \"policy.example.com\"", false),
        ] {
            let status = Status { code: 500, message: message.into(), ..Status::default() };
            assert_eq!(
                Error::from(kube::Error::Api(status.into())).is_transient(),
                is_transient,
                "{message}"
            );
        }
    }
}
