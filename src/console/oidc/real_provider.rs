//! Signing in against npm's `oidc-provider`, which is certified, and keeps claims out of the ID token as the standard says.

use std::collections::BTreeMap;
use std::process::Stdio;

use cookie::Key;
use http::HeaderMap;
use http::header::{COOKIE, LOCATION, SET_COOKIE};
use openidconnect::{ClientId, ClientSecret, IssuerUrl};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::{ATTEMPT_LASTS, Oidc, SetCookie};
use crate::console::impersonation::{Person, UserMapping};
use crate::remote::http as web;

const ORIGIN: &str = "https://console.test";

/// `tests/oidc/provider.mjs` has the accounts. With `groups_scope`, only a client that asks for the `groups`
/// scope gets groups.
async fn start(groups_scope: bool) -> (Child, Oidc) {
    let mut node = Command::new("node");
    node.args(["tests/oidc/provider.mjs", &groups_scope.to_string()])
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut provider =
        node.kill_on_drop(true).spawn().expect("node is not on PATH: run the tests with `make unit`");
    let mut lines = BufReader::new(provider.stdout.as_mut().unwrap()).lines();
    let mut issuer = String::new();
    while !issuer.starts_with("http://") {
        issuer = lines.next_line().await.unwrap().expect("the provider has ended");
    }
    let oidc = Oidc {
        issuer: IssuerUrl::new(issuer).unwrap(),
        client_id: ClientId::new("console".into()),
        client_secret: ClientSecret::new("secret".into()),
        scopes: Vec::new(),
        naming: UserMapping {
            username_claim: "email".into(),
            groups_claim: "groups".into(),
            prefix: "oidc:".into(),
            groups: Vec::new(),
        },
        origin: ORIGIN.into(),
        key: Key::derive_from(&[1; 32]),
        session_lasts: ATTEMPT_LASTS,
        http: web::strict_builder("", None, "").unwrap().build().unwrap(),
    };
    (provider, oidc)
}

fn sent_back((_, cookie): SetCookie) -> HeaderMap {
    HeaderMap::from_iter([(COOKIE, cookie.split(';').next().unwrap().parse().unwrap())])
}

/// Follows the provider's redirects as a browser would.
async fn sign_in(oidc: &Oidc, account: &str) -> Result<Person, String> {
    let (attempt, url) = oidc.begin("/").await?;
    let mut url = reqwest::Url::parse(&format!("{url}&login_hint={account}")).unwrap();
    let mut cookies = BTreeMap::new();
    while !url.as_str().starts_with(ORIGIN) {
        let jar: Vec<_> = cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let response = oidc.http.get(url.clone()).header(COOKIE, jar.join("; ")).send().await.unwrap();
        for header in response.headers().get_all(SET_COOKIE) {
            let cookie = cookie::Cookie::parse(header.to_str().unwrap()).unwrap();
            cookies.insert(cookie.name().to_owned(), cookie.value().to_owned());
        }
        url = url.join(response.headers()[LOCATION].to_str().unwrap()).unwrap();
    }
    let callback = axum::extract::Query::try_from_uri(&url.as_str().parse().unwrap()).unwrap().0;
    let (session, _) = oidc.finish(&sent_back(attempt), callback).await?;
    Ok(oidc.person(&sent_back(session)).unwrap().0)
}

#[tokio::test]
async fn the_defaults_find_a_name_and_groups_that_are_only_in_user_info() {
    for groups_scope in [false, true] {
        let (_provider, oidc) = start(groups_scope).await;
        for account in ["plain", "two-audiences"] {
            let expected =
                Person { name: format!("oidc:{account}@example.com"), groups: ["oidc:dba".into()].into() };
            assert_eq!(sign_in(&oidc, account).await, Ok(expected));
        }
    }
}

#[tokio::test]
async fn each_refusal_names_its_cause() {
    let (_provider, mut oidc) = start(false).await;
    for (account, cause) in [
        ("unverified", "has not verified your email address"),
        ("silent-on-email", "does not say that it has verified"),
        ("like-entra", "does not say that it has verified"),
        ("overflowed", "more groups than the identity provider puts into a token"),
        ("many-groups", "console.oidc.groups"),
        ("denied", "answers \"access_denied\". Not assigned to this application."),
    ] {
        let refusal = sign_in(&oidc, account).await.unwrap_err();
        assert!(refusal.contains(cause), "{account}: {refusal}");
    }
    oidc.naming.groups = vec!["dba".into()];
    assert_eq!(sign_in(&oidc, "many-groups").await.unwrap().groups.len(), 1);
}
