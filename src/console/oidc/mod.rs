//! Signing in with OpenID Connect. All session data is in the browser's cookies, encrypted.

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderName};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use cookie::{Cookie, CookieJar, Key, SameSite};
use jiff::{SignedDuration, Timestamp};
use openidconnect::core::{CoreAuthenticationFlow, CoreClient, CoreProviderMetadata};
use openidconnect::{
    AccessToken, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, Scope, TokenResponse,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::impersonation::{Person, UserMapping};
use crate::remote::http as web;
use crate::text;

pub const CALLBACK: &str = "/auth/callback";
const SESSION: &str = "tf-session";
const ATTEMPT: &str = "tf-sign-in";
const REFUSAL: &str = "tf-refusal";
const ATTEMPT_LASTS: SignedDuration = SignedDuration::from_mins(10);
const REFUSAL_LASTS: SignedDuration = SignedDuration::from_secs(30);
/// Browsers silently drop a larger cookie.
const MAX_COOKIE: usize = 4000;
const MAX_ANSWER: usize = 1 << 20;

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;
pub type SetCookie = (HeaderName, String);

pub struct Oidc {
    pub issuer: IssuerUrl,
    pub client_id: ClientId,
    pub client_secret: ClientSecret,
    /// If empty, the scopes are chosen from those that the provider offers.
    pub scopes: Vec<String>,
    pub naming: UserMapping,
    /// The console's own origin.
    pub origin: String,
    pub key: Key,
    pub session_lasts: SignedDuration,
    pub http: reqwest::Client,
}

/// What the browser must bring back from the identity provider.
#[derive(Deserialize, Serialize)]
struct Attempt {
    state: String,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
    next: String,
}

#[derive(Deserialize)]
pub struct Callback {
    state: Option<String>,
    code: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

impl Oidc {
    /// Returns where to send the browser. `next` is the path that the browser returns to.
    pub async fn begin(&self, next: &str) -> Result<(SetCookie, String), String> {
        let (client, provider) = self.discover().await?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state, nonce) = client
            .authorize_url(
                CoreAuthenticationFlow::AuthorizationCode,
                CsrfToken::new_random,
                Nonce::new_random,
            )
            .add_scopes(self.scopes_for(&provider))
            .set_pkce_challenge(challenge)
            .url();
        let is_a_path =
            next.starts_with('/') && next.len() <= 1000 && next.bytes().all(|byte| byte.is_ascii_graphic());
        let attempt = Attempt {
            state: state.into_secret(),
            nonce,
            verifier,
            next: if is_a_path { next } else { "/" }.into(),
        };
        Ok((self.seal(ATTEMPT, &attempt, ATTEMPT_LASTS), url.into()))
    }

    /// Returns the session's cookie, and where to send the browser. An error is a sentence for the person.
    pub async fn finish(
        &self,
        headers: &HeaderMap,
        callback: Callback,
    ) -> Result<(SetCookie, String), String> {
        let attempt = self
            .open::<Attempt>(ATTEMPT, headers)
            .map(|opened| opened.0)
            .filter(|attempt| Some(&attempt.state) == callback.state.as_ref());
        let attempt = attempt.ok_or("Signing in took too long, or was begun in another tab.")?;
        let Some(code) = callback.code else {
            let error = text::line(&callback.error.unwrap_or_default(), 100);
            let why =
                callback.error_description.map(|why| format!(" {}", text::sentence(&text::line(&why, 500))));
            return Err(format!("The identity provider answers {error:?}.{}", why.unwrap_or_default()));
        };
        let (client, provider) = self.discover().await?;

        let refused = |error: &dyn std::error::Error| {
            format!("The identity provider's answer is refused: {}.", text::line(&text::causes(error), 300))
        };
        let request = client.exchange_code(AuthorizationCode::new(code)).map_err(|error| refused(&error))?;
        let send = |request| send(self.http.clone(), request);
        let tokens = request
            .set_pkce_verifier(attempt.verifier)
            .request_async(&send)
            .await
            .map_err(|error| refused(&error))?;
        let token = tokens.id_token().ok_or("The identity provider has sent no ID token.")?;
        let verifier = client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
        let verified = token.claims(&verifier, &attempt.nonce).map_err(|error| refused(&error))?;
        // The token came straight from the provider, for this client's code, so a further audience is harmless.
        if verified.authorized_party().is_some_and(|party| *party != self.client_id) {
            return Err("The identity provider's token was issued to another client.".into());
        }

        // The crate has verified the claims, but has types only for the standard claims.
        let payload = token
            .to_string()
            .split('.')
            .nth(1)
            .and_then(|encoded| BASE64_URL_SAFE_NO_PAD.decode(encoded).ok());
        let mut claims: Value =
            payload.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        if let Some(url) = provider.userinfo_endpoint()
            && !self.naming.finds_all_in(&claims)
        {
            match self.with_user_info(claims.clone(), url.as_str(), tokens.access_token()).await {
                Ok(more) => claims = more,
                // Only the groups are missing, and a person may well have none.
                Err(why) if self.naming.person(&claims).is_ok() => {
                    tracing::warn!("Signing in without groups. {why}")
                }
                Err(why) => return Err(why),
            }
        }
        let cookie = self.seal(SESSION, &self.naming.person(&claims)?, self.session_lasts);
        if cookie.1.len() > MAX_COOKIE {
            return Err("You are in more groups than a cookie holds. Have the chart's console.oidc.groups name those that count.".into());
        }
        Ok((cookie, format!("{}{}", self.origin, attempt.next)))
    }

    /// Returns the signed-in person and the time at which the session ends.
    pub fn person(&self, headers: &HeaderMap) -> Option<(Person, Timestamp)> {
        self.open(SESSION, headers)
    }

    pub fn sign_out(&self) -> SetCookie {
        self.seal(SESSION, &(), SignedDuration::ZERO)
    }

    /// The reason travels in a cookie, not in the URL, since anyone could write a link with their own text.
    pub fn record_refusal(&self, why: &str) -> SetCookie {
        self.seal(REFUSAL, &why, REFUSAL_LASTS)
    }

    pub fn refusal(&self, headers: &HeaderMap) -> Option<String> {
        Some(self.open(REFUSAL, headers)?.0)
    }

    /// `groups` is not a standard scope, and most providers refuse an unknown scope.
    fn scopes_for(&self, provider: &CoreProviderMetadata) -> Vec<Scope> {
        if !self.scopes.is_empty() {
            return self.scopes.iter().cloned().map(Scope::new).collect();
        }
        let groups =
            provider.scopes_supported().into_iter().flatten().find(|scope| scope.as_str() == "groups");
        ["email", "profile"].map(|name| Scope::new(name.into())).into_iter().chain(groups.cloned()).collect()
    }

    /// The standard lets a provider keep claims out of the ID token. Claims in the ID token take precedence.
    async fn with_user_info(
        &self,
        mut claims: Value,
        url: &str,
        token: &AccessToken,
    ) -> Result<Value, String> {
        let ask = async {
            let response =
                self.http.get(url).bearer_auth(token.secret()).send().await.map_err(web::explain)?;
            serde_json::from_slice::<Value>(&web::body(response, MAX_ANSWER).await?)
                .map_err(|_| "it is not JSON".to_owned())
        };
        let mut info = ask.await.map_err(|why| {
            format!("The ID token lacks your name or your groups, and the provider's UserInfo cannot be read: {why}.")
        })?;
        if info["sub"] != claims["sub"] {
            return Err("The identity provider's UserInfo is about someone else.".into());
        }
        // `email_verified` only applies to the address that it came with.
        if claims["email"].is_null() {
            claims["email_verified"] = info["email_verified"].clone();
        } else if info["email"] != claims["email"] {
            info["email_verified"] = Value::Null;
        }
        json_patch::merge(&mut info, &claims);
        Ok(info)
    }

    /// Discovery runs every time, to keep up with changes to the provider's keys.
    async fn discover(&self) -> Result<(Client, CoreProviderMetadata), String> {
        let send = |request| send(self.http.clone(), request);
        let unreached = |error: &dyn std::error::Error| {
            format!("The identity provider cannot be asked: {}.", text::line(&text::causes(error), 300))
        };
        let provider = CoreProviderMetadata::discover_async(self.issuer.clone(), &send)
            .await
            .map_err(|error| unreached(&error))?;
        let back =
            RedirectUrl::new(format!("{}{CALLBACK}", self.origin)).map_err(|error| unreached(&error))?;
        let client = CoreClient::from_provider_metadata(
            provider.clone(),
            self.client_id.clone(),
            Some(self.client_secret.clone()),
        );
        Ok((client.set_redirect_uri(back), provider))
    }

    /// With the `__Host-` prefix, a browser accepts the cookie from no other host of the domain.
    fn cookie_name(&self, name: &str) -> String {
        if self.is_secure() { format!("__Host-{name}") } else { name.into() }
    }

    fn is_secure(&self) -> bool {
        self.origin.starts_with("https://")
    }

    fn seal(&self, name: &str, value: &impl Serialize, lasts: SignedDuration) -> SetCookie {
        let content = serde_json::json!([value, Timestamp::now().checked_add(lasts).ok()]).to_string();
        let cookie = Cookie::build((self.cookie_name(name), content))
            .path("/")
            .http_only(true)
            .secure(self.is_secure());
        let mut jar = CookieJar::new();
        jar.private_mut(&self.key)
            .add(cookie.same_site(SameSite::Lax).max_age(cookie::time::Duration::seconds(lasts.as_secs())));
        (SET_COOKIE, jar.delta().map(ToString::to_string).collect())
    }

    fn open<T: DeserializeOwned>(&self, name: &str, headers: &HeaderMap) -> Option<(T, Timestamp)> {
        let name = self.cookie_name(name);
        let jar = CookieJar::new();
        let sent = headers
            .get_all(COOKIE)
            .iter()
            .flat_map(|header| Cookie::split_parse(String::from_utf8_lossy(header.as_bytes())));
        let cookie = sent
            .flatten()
            .filter(|cookie| cookie.name() == name)
            .find_map(|cookie| jar.private(&self.key).decrypt(cookie.into_owned()))?;
        serde_json::from_str(cookie.value()).ok().filter(|(_, until)| Timestamp::now() < *until)
    }
}

async fn send(client: reqwest::Client, request: HttpRequest) -> std::io::Result<HttpResponse> {
    let failed = |error| std::io::Error::other(web::explain(error));
    let response = client.execute(request.try_into().map_err(failed)?).await.map_err(failed)?;
    let status = response.status();
    let headers = response.headers().clone();
    let mut whole =
        HttpResponse::new(web::any_body(response, MAX_ANSWER).await.map_err(std::io::Error::other)?);
    (*whole.status_mut(), *whole.headers_mut()) = (status, headers);
    Ok(whole)
}

#[cfg(test)]
mod real_provider;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_opens_only_in_time_under_its_own_name_and_with_its_own_key() {
        let oidc = |key| Oidc {
            issuer: IssuerUrl::new("https://id.test".into()).unwrap(),
            client_id: ClientId::new(String::new()),
            client_secret: ClientSecret::new(String::new()),
            scopes: Vec::new(),
            naming: UserMapping {
                username_claim: String::new(),
                groups_claim: String::new(),
                prefix: String::new(),
                groups: Vec::new(),
            },
            origin: "https://console.test".into(),
            key: Key::derive_from(&[key; 32]),
            session_lasts: ATTEMPT_LASTS,
            http: web::builder("").unwrap().build().unwrap(),
        };
        let ours = oidc(1);
        let person = Person { name: "ann".into(), groups: Default::default() };
        let opens = |(_, cookie): SetCookie| {
            assert!(
                ["__Host-", "HttpOnly", "Secure", "SameSite=Lax"].iter().all(|part| cookie.contains(part)),
                "{cookie}"
            );
            let value = cookie.split(';').next().unwrap().split_once('=').unwrap().1;
            let headers = HeaderMap::from_iter([(
                COOKIE,
                format!("other=é; __Host-{SESSION}={value}").into_bytes().try_into().unwrap(),
            )]);
            ours.person(&headers).is_some()
        };
        assert!(opens(ours.seal(SESSION, &person, ATTEMPT_LASTS)));
        assert!(!opens(ours.seal(SESSION, &person, SignedDuration::ZERO)));
        assert!(!opens(ours.seal(REFUSAL, &person, ATTEMPT_LASTS)));
        assert!(!opens(oidc(2).seal(SESSION, &person, ATTEMPT_LASTS)));
    }
}
