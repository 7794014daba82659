//! Maps the identity provider's claims to a user and groups for the API server.

use std::collections::BTreeSet;

use http::{HeaderMap, HeaderValue, Request};
use kube::Client;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const RESERVED: &str = "system:";

/// How claims become names.
#[derive(clap::Args, Clone, Debug)]
pub struct UserMapping {
    /// The claim with a person's name
    #[arg(long, default_value = "email")]
    pub username_claim: String,
    /// The claim with their groups
    #[arg(long, default_value = "groups")]
    pub groups_claim: String,
    /// Goes before each of those, so that none can be a name that the cluster knows otherwise
    #[arg(long, default_value = "oidc:", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub prefix: String,
    /// The only groups that count, without the prefix; with none, all do
    #[arg(long = "group")]
    pub groups: Vec<String>,
}

#[derive(Debug, PartialEq, Deserialize, Serialize)]
pub struct Person {
    pub name: String,
    pub groups: BTreeSet<String>,
}

impl UserMapping {
    /// `claims` have been verified. An error is a sentence for the person.
    pub fn person(&self, claims: &Value) -> Result<Person, String> {
        let name = claims[&self.username_claim].as_str().filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| {
            format!("The identity provider gives no claim {:?} for you.", self.username_claim)
        })?;
        if self.username_claim == "email" {
            check_email(claims)?;
        }
        let groups = &claims[&self.groups_claim];
        let has_overflowed =
            claims["_claim_names"].get(&self.groups_claim).is_some() || claims["hasgroups"] == true;
        if groups.is_null() && has_overflowed && !self.groups_claim.is_empty() {
            return Err(
                "You are in more groups than the identity provider puts into a token. Have it send only the \
                        groups that are assigned to this application."
                    .into(),
            );
        }
        let groups = groups
            .as_array()
            .map_or(std::slice::from_ref(groups), |array| array)
            .iter()
            .filter_map(Value::as_str);
        let groups = groups
            .filter(|group| self.groups.is_empty() || self.groups.iter().any(|allowed| allowed == group));
        Ok(Person {
            name: self.prefixed(name)?,
            groups: groups.map(|group| self.prefixed(group)).collect::<Result<_, _>>()?,
        })
    }

    /// Whether `claims` has every claim that [`Self::person`] looks for.
    pub fn finds_all_in(&self, claims: &Value) -> bool {
        let has_groups = self.groups_claim.is_empty() || !claims[&self.groups_claim].is_null();
        has_groups && self.person(claims).is_ok()
    }

    fn prefixed(&self, name: &str) -> Result<String, String> {
        let whole = format!("{}{name}", self.prefix);
        if name.starts_with(RESERVED) || whole.starts_with(RESERVED) {
            return Err(format!("The name {name:?} is reserved for Kubernetes."));
        }
        // HTTP drops the spaces around a header's value, which would turn the name into someone else's.
        if whole.trim() != whole || whole.contains(char::is_control) {
            return Err(format!("The name {name:?} has a character that cannot be passed on."));
        }
        Ok(whole)
    }
}

/// With many providers, people can write any address into their own profile.
fn check_email(claims: &Value) -> Result<(), String> {
    // Entra ID has no `email_verified`. Entra ID can send `xms_edov`, and its sign-in names are in a verified
    // domain.
    let verified =
        ["email_verified", "xms_edov"].into_iter().map(|name| &claims[name]).find(|claim| !claim.is_null());
    let is_email = |name| {
        claims[name].as_str().zip(claims["email"].as_str()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
    };
    let is_entra =
        claims["iss"].as_str().is_some_and(|issuer| issuer.starts_with("https://login.microsoftonline.com/"));
    match verified {
        Some(verified) if *verified == true || *verified == "true" => Ok(()),
        Some(_) => Err("The identity provider has not verified your email address.".into()),
        None if is_entra && (is_email("preferred_username") || is_email("upn")) => Ok(()),
        None => Err("The identity provider does not say that it has verified your email address. Have it send \
                     email_verified, or set the chart's console.oidc.usernameClaim to a claim that people cannot choose."
            .into()),
    }
}

impl Person {
    /// `own` has the console's own credentials, which may do nothing but impersonate.
    pub fn client(&self, own: &Client) -> Option<Client> {
        let mut headers = HeaderMap::new();
        headers.insert("impersonate-user", HeaderValue::from_bytes(self.name.as_bytes()).ok()?);
        for group in &self.groups {
            headers.append("impersonate-group", HeaderValue::from_bytes(group.as_bytes()).ok()?);
        }
        let own = own.clone();
        let send = move |mut request: Request<_>| {
            request.headers_mut().extend(headers.clone());
            let own = own.clone();
            async move { own.send(request).await }
        };
        Some(Client::new(tower::service_fn(send), "default"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_name_gets_the_prefix_and_none_may_be_the_systems() {
        let person = |prefix: &str, only: &[&str], mut claims: Value| {
            claims.as_object_mut().unwrap().entry("email_verified").or_insert(true.into());
            let groups = only.iter().map(|group| (*group).into()).collect();
            let naming = UserMapping {
                username_claim: "email".into(),
                groups_claim: "groups".into(),
                prefix: prefix.into(),
                groups,
            };
            naming
                .person(&claims)
                .map(|person| format!("{} {}", person.name, Vec::from_iter(person.groups).join(",")))
        };
        assert_eq!(
            person("oidc:", &[], json!({"email": "é@b", "groups": ["y", "x"]})).unwrap(),
            "oidc:é@b oidc:x,oidc:y"
        );
        assert_eq!(person("oidc:", &[], json!({"email": "a", "groups": "x"})).unwrap(), "oidc:a oidc:x");
        assert_eq!(
            person("oidc:", &["x"], json!({"email": "a", "groups": ["system:masters", "x"]})).unwrap(),
            "oidc:a oidc:x"
        );
        let issuer = "https://login.microsoftonline.com/tenant/v2.0";
        let from_entra =
            json!({"iss": issuer, "email": "a", "email_verified": null, "preferred_username": "A"});
        assert_eq!(person("oidc:", &[], from_entra).unwrap(), "oidc:a ");
        for (prefix, claims, words) in [
            ("oidc:", json!({"email": "system:admin"}), "reserved"),
            ("oidc:", json!({"email": "a", "groups": ["system:masters"]}), "reserved"),
            ("sys", json!({"email": "tem:admin"}), "reserved"),
            ("oidc:", json!({"email": "ann "}), "cannot be passed on"),
            ("oidc:", json!({"email": "a\r\nImpersonate-Group: x"}), "cannot be passed on"),
            ("oidc:", json!({"email": "a", "email_verified": false}), "not verified"),
            ("oidc:", json!({"email": "a", "email_verified": null}), "does not say"),
            ("oidc:", json!({"email": "a", "email_verified": null, "upn": "a", "tid": "t"}), "does not say"),
            ("oidc:", json!({"sub": "1"}), "no claim"),
        ] {
            assert!(person(prefix, &[], claims.clone()).unwrap_err().contains(words), "{claims}");
        }
    }
}
