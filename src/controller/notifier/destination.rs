//! Where a Notifier's messages go, if the controller may send there. Pure.

use k8s_openapi::api::core::v1::Secret;
use reqwest::Url;

use crate::api::{Notifier, NotifierFormat};
use crate::controller::settings::Settings;
use crate::model::{data, hosts};
use crate::remote::http::host_of;

pub struct Destination {
    /// The URL is as secret as a password, so messages quote only the host.
    pub url: Url,
    pub signing_key: Option<Vec<u8>>,
    pub format: NotifierFormat,
}

/// Why a Notifier is not ready.
#[derive(Debug)]
pub struct Problem {
    pub reason: &'static str,
    pub message: String,
}

impl Problem {
    pub const DELIVERY: &str = "DeliveryFailed";

    pub fn delivery(message: String) -> Self {
        Self { reason: Self::DELIVERY, message }
    }

    /// Any other problem is fixed by an edit, which a watch reports.
    pub fn is_retried(&self) -> bool {
        self.reason == Self::DELIVERY
    }
}

impl Destination {
    pub fn of(notifier: &Notifier, secret: Option<&Secret>, settings: &Settings) -> Result<Self, Problem> {
        let name = notifier.secret();
        let invalid = |message| Problem { reason: "InvalidSpec", message };
        notifier.selector().map_err(invalid)?;
        if notifier.spec.all_namespaces == Some(true) && name.namespace != settings.own_namespace {
            return Err(invalid(format!(
                "Only a Notifier in namespace {} may set spec.allNamespaces.",
                settings.own_namespace
            )));
        }
        let missing =
            |what: &str| Problem { reason: "ReferenceNotFound", message: format!("Secret {name} {what}.") };
        let secret = secret.ok_or_else(|| missing("does not exist"))?;
        let text =
            String::from_utf8_lossy(data::bytes(secret, "url").ok_or_else(|| missing("has no key \"url\""))?);
        let url = Url::parse(text.trim_start_matches('\u{feff}'))
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| {
            invalid(format!("The key \"url\" of Secret {name} is not an http or https URL."))
        })?;
        let host = host_of(&url);
        if !hosts::allows(&settings.notification_hosts, &host) {
            let message = format!("The chart's notifications.allowedHosts does not list {host}.");
            return Err(Problem { reason: "HostNotAllowed", message });
        }
        let signing_key = data::bytes(secret, "signingKey")
            .map(|key| key.trim_ascii().to_vec())
            .filter(|key| !key.is_empty());
        Ok(Self { url, signing_key, format: notifier.spec.format })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::objects;

    #[test]
    fn only_a_listed_host_and_port_is_allowed_and_no_message_quotes_the_rest_of_the_url() {
        let settings =
            Settings::parse(&["--notification-hosts=hooks.example.com,*.Chat.example,audit.example:8443,*"]);
        let spec = serde_json::json!({"format": "slack", "secretRef": {"name": "s"}});
        let notifier = Notifier::new("n", serde_json::from_value(spec).unwrap());
        for (url, expected) in [
            ("https://hooks.example.com/token", None),
            ("\u{feff}https://HOOKS.example.com:443/token\r\n", None),
            ("https://a.b.chat.example/token", None),
            ("https://audit.example:8443/token", None),
            ("https://audit.example/token", Some("HostNotAllowed")),
            ("https://hooks.example.com:6443/token", Some("HostNotAllowed")),
            ("https://chat.example/token", Some("HostNotAllowed")),
            ("https://notchat.example/token", Some("HostNotAllowed")),
            ("https://hooks.example.com.other.example/token", Some("HostNotAllowed")),
            ("https://hooks.example.com:token@other.example/", Some("HostNotAllowed")),
            ("https://other.example\\@hooks.example.com/token", Some("HostNotAllowed")),
            ("hooks.example.com/token", Some("InvalidSpec")),
            ("file://hooks.example.com/token", Some("InvalidSpec")),
        ] {
            let secret = objects::secret(Default::default(), "Opaque", "url", url.into());
            let problem = Destination::of(&notifier, Some(&secret), &settings).err();
            assert_eq!(problem.as_ref().map(|problem| problem.reason), expected, "{url}");
            assert!(problem.is_none_or(|problem| !problem.message.contains("token")), "{url}");
        }
    }
}
