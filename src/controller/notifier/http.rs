//! Posting one message.

use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use reqwest::header::CONTENT_TYPE;
use sha2::Sha256;

use super::destination::Destination;
use super::format;
use crate::controller::context::Context;
use crate::controller::outbound;
use crate::model::notification::Notification;
use crate::remote::http::{explain, host_of};

const TIMEOUT: Duration = Duration::from_secs(10);
const SIGNATURE: &str = "X-Signature-256";

pub struct Sender {
    client: reqwest::Client,
    destination: Destination,
}

pub struct Failure {
    pub why: String,
    /// The receiver rejects this specific message, which must not block later messages.
    pub is_final: bool,
}

impl Sender {
    pub async fn new(context: &Context, destination: Destination) -> Result<Self, String> {
        let client = outbound::certificates(context)
            .await
            .and_then(|certificates| outbound::client(context, &certificates));
        client
            .map(|client| Self { client, destination })
            .map_err(|why| format!("No connection can be set up: {why}."))
    }

    /// The answer's body is never read, so a Notifier cannot be used to fetch anything.
    pub async fn send(&self, notification: &Notification) -> Result<(), Failure> {
        let Destination { url, signing_key, format } = &self.destination;
        let (content_type, body) = format::render(*format, notification);
        let host = host_of(url);
        let body = body.to_string();
        let mut request = self.client.post(url.clone()).timeout(TIMEOUT).header(CONTENT_TYPE, content_type);
        if let Some(mac) = signing_key.as_ref().and_then(|key| Hmac::<Sha256>::new_from_slice(key).ok()) {
            let signature = hex::encode(mac.chain_update(&body).finalize().into_bytes());
            request = request.header(SIGNATURE, format!("sha256={signature}"));
        }
        let (why, is_final) = match request.body(body).send().await.map(|response| response.status()) {
            Ok(status) if status.is_success() => return Ok(()),
            Ok(status) if status.is_redirection() => {
                (format!("{host} answers {status}, and redirects are not followed."), false)
            }
            Ok(status) if [400, 413, 422].contains(&status.as_u16()) => {
                (format!("{host} answers {status}, so a message was dropped. Is spec.format right?"), true)
            }
            Ok(status) => (format!("{host} answers {status}."), false),
            Err(error) => (format!("{host} does not answer: {}.", explain(error)), false),
        };
        Err(Failure { why, is_final })
    }
}
