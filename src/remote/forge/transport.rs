//! HTTP as forges want it: conditional requests, pages, and no request while a rate limit lasts.

use std::collections::HashMap;
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE, ETAG, IF_NONE_MATCH, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::pace::{Urgency, Writes};
use crate::api::{Forge, ForgeReason};
use crate::model::ledger::ForgeHealth;
use crate::model::pull_request::Project;
use crate::remote::http::{self as web, explain};
use crate::text;

const TIMEOUT: Duration = Duration::from_secs(30);
/// A page of GitHub's pull requests takes some 2 MiB.
const MAX_BODY: usize = 8 << 20;
/// Gitea's largest page size.
const GITEA_PAGE: usize = 50;
const PAGE: usize = 100;
const MAX_PAGES: usize = 30;
/// For a rate limit that names no end. GitHub asks for at least this pause.
const USUAL_PAUSE: SignedDuration = SignedDuration::from_mins(1);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(1);

/// What is kept between polls, for one token.
#[derive(Default)]
pub struct Memory {
    /// By path: a page's ETag, and the few values that were read from the page.
    pages: HashMap<String, (HeaderValue, Value)>,
    not_before: Option<Timestamp>,
    writes: Writes,
    tally: Tally,
}

#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    pub succeeded: u64,
    pub not_modified: u64,
    pub failed: u64,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub health: ForgeHealth,
    status: Option<StatusCode>,
    /// The forge's own error text. The text is never shown, or a spec could be used to fetch it.
    words: String,
}

pub struct Transport<'a> {
    http: reqwest::Client,
    project: &'a Project,
    token: &'a str,
    memory: &'a mut Memory,
}

impl Memory {
    pub fn not_before(&self) -> Option<Timestamp> {
        self.not_before.filter(|time| *time > Timestamp::now())
    }

    pub fn take_tally(&mut self) -> Tally {
        std::mem::take(&mut self.tally)
    }
}

impl Failure {
    pub fn is_not_found(&self) -> bool {
        self.status == Some(StatusCode::NOT_FOUND)
    }

    pub fn is_forbidden(&self) -> bool {
        self.status == Some(StatusCode::FORBIDDEN) && self.health.reason == ForgeReason::Unauthorized
    }

    pub(super) fn is_about(&self, words: &str) -> bool {
        self.words.contains(words)
    }
}

impl From<ForgeHealth> for Failure {
    fn from(health: ForgeHealth) -> Self {
        Self { health, status: None, words: String::new() }
    }
}

type Result<T> = std::result::Result<T, Failure>;

impl<'a> Transport<'a> {
    pub fn new(http: reqwest::Client, project: &'a Project, token: &'a str, memory: &'a mut Memory) -> Self {
        Self { http, project, token, memory }
    }

    pub async fn get<T>(&mut self, path: &str, read: impl Fn(&Value) -> Option<T>) -> Result<T> {
        self.send(Method::GET, path, None, read).await
    }

    pub async fn send<T>(
        &mut self,
        method: Method,
        path: &str,
        body: Option<Value>,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<T> {
        let (_, json) = self.exchange(method, path, body, None).await?;
        read(&json.unwrap_or_default()).ok_or_else(|| self.unexpected(path))
    }

    pub fn may_write(&self, urgency: Urgency) -> bool {
        self.project.forge != Forge::GitHub || self.memory.writes.have_room(urgency, Timestamp::now())
    }

    /// Fetches one page of a list. `is_polled` means that the list is fetched in each poll, and so is worth a
    /// conditional request. Also returns whether the reply links to a further page.
    pub async fn page<T: Serialize + DeserializeOwned>(
        &mut self,
        path: &str,
        is_polled: bool,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<(Vec<T>, bool)> {
        let kept = self.memory.pages.get(path).cloned();
        let (headers, json) =
            self.exchange(Method::GET, path, None, kept.as_ref().map(|page| &page.0)).await?;
        let items = match json {
            Some(json) => json.as_array().and_then(|items| items.iter().map(read).collect()),
            None => kept.and_then(|page| serde_json::from_value(page.1).ok()),
        };
        let items: Vec<T> = items.ok_or_else(|| self.unexpected(path))?;
        if is_polled && let Some(tag) = headers.get(ETAG) {
            self.memory.pages.insert(path.into(), (tag.clone(), serde_json::json!(items)));
        }
        let has_next = headers
            .get("link")
            .is_some_and(|header| header.to_str().is_ok_and(|links| links.contains("rel=\"next\"")));
        Ok((items, has_next))
    }

    /// Pages are asked for by number. A link in a reply could lead anywhere.
    pub async fn list<T: Serialize + DeserializeOwned>(
        &mut self,
        path: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<Vec<T>> {
        let (name, size) =
            if self.project.forge == Forge::Gitea { ("limit", GITEA_PAGE) } else { ("per_page", PAGE) };
        let joint = if path.contains('?') { '&' } else { '?' };
        let mut all = Vec::new();
        for page in 1..=MAX_PAGES {
            let path = format!("{path}{joint}{name}={size}&page={page}");
            // Only the list of pull requests has a query of its own.
            let (items, has_next) = self.page(&path, joint == '&', &read).await?;
            let is_last = items.len() < size && !has_next;
            all.extend(items);
            if is_last {
                return Ok(all);
            }
        }
        Err(ForgeHealth::new(
            ForgeReason::RequestFailed,
            format!("The forge has over {} entries for {path}.", MAX_PAGES * size),
        )
        .into())
    }

    /// There is no JSON if the page still has this `tag`.
    async fn exchange(
        &mut self,
        method: Method,
        path: &str,
        body: Option<Value>,
        tag: Option<&HeaderValue>,
    ) -> Result<(HeaderMap, Option<Value>)> {
        if let Some(time) = self.memory.not_before() {
            return Err(rate_limited(time).into());
        }
        let mut request = self.http.request(method.clone(), format!("{}{path}", self.project.api_url));
        request = request.timeout(TIMEOUT).bearer_auth(self.token).header(ACCEPT, "application/json");
        if self.project.forge == Forge::GitHub {
            request = request.header("X-GitHub-Api-Version", "2022-11-28");
            if method != Method::GET {
                self.memory.writes.note(Timestamp::now());
            }
        }
        if let Some(tag) = tag {
            request = request.header(IF_NONE_MATCH, tag);
        }
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        }
        let result =
            self.receive(request, &format!("{method} {}", path.split('?').next().unwrap_or_default())).await;
        let tally = &mut self.memory.tally;
        *match &result {
            Ok((_, Some(_))) => &mut tally.succeeded,
            Ok((_, None)) => &mut tally.not_modified,
            Err(_) => &mut tally.failed,
        } += 1;
        result
    }

    async fn receive(
        &mut self,
        request: reqwest::RequestBuilder,
        what: &str,
    ) -> Result<(HeaderMap, Option<Value>)> {
        let no_answer = |why: String| {
            ForgeHealth::new(ForgeReason::RequestFailed, format!("The forge does not answer {what}: {why}."))
        };
        let response = request.send().await.map_err(|error| no_answer(explain(error)))?;
        let status = response.status();
        let headers = response.headers().clone();
        let bytes = web::any_body(response, MAX_BODY).await.map_err(no_answer)?;
        let words = if status.is_success() {
            String::new()
        } else {
            text::line(&String::from_utf8_lossy(&bytes), 1000)
        };
        // GitHub reports some rate limits only in the response body.
        let is_limited = status == StatusCode::TOO_MANY_REQUESTS
            || (status == StatusCode::FORBIDDEN && words.contains("rate limit"));
        let now = Timestamp::now();
        self.memory.not_before = pause(&headers, now)
            .or(is_limited.then_some(USUAL_PAUSE))
            .and_then(|delay| now.checked_add(delay.min(LONGEST_PAUSE)).ok());

        let refusal = |reason, advice: &str| {
            ForgeHealth::new(reason, format!("The forge answers {status} to {what}.{advice}"))
        };
        let health = match (status.as_u16(), self.memory.not_before) {
            (304, _) => return Ok((headers, None)),
            (200..=299, _) => return Ok((headers, Some(serde_json::from_slice(&bytes).unwrap_or_default()))),
            (403 | 429, Some(time)) => rate_limited(time),
            (401, _) => refusal(ForgeReason::Unauthorized, " The token is wrong, or has expired."),
            (403, _) => refusal(ForgeReason::Unauthorized, " The token lacks a right."),
            (404, _) => refusal(
                ForgeReason::RequestFailed,
                " Check apiUrl, and that the token may see the repository.",
            ),
            (300..=399, _) => {
                refusal(ForgeReason::RequestFailed, " Redirects are not followed. Has the repository moved?")
            }
            _ => refusal(ForgeReason::RequestFailed, ""),
        };
        Err(Failure { health, status: Some(status), words })
    }

    fn unexpected(&self, path: &str) -> Failure {
        let message =
            format!("The answer to {path} is not one of {:?}. Check forge and apiUrl.", self.project.forge);
        ForgeHealth::new(ForgeReason::RequestFailed, message).into()
    }
}

fn rate_limited(until: Timestamp) -> ForgeHealth {
    ForgeHealth::new(
        ForgeReason::RateLimited,
        format!("The forge has asked for no requests until {until:.0}."),
    )
}

/// How long the headers ask for no further request. GitHub's names begin with `x-`, and GitLab's do not.
fn pause(headers: &HeaderMap, now: Timestamp) -> Option<SignedDuration> {
    let header = |name: &str| headers.get(name).or(headers.get(format!("x-{name}")))?.to_str().ok();
    let retry_after = header(RETRY_AFTER.as_str()).and_then(|value| match value.parse() {
        Ok(seconds) => Some(SignedDuration::from_secs(seconds)),
        Err(_) => Some(jiff::fmt::rfc2822::parse(value).ok()?.timestamp().duration_since(now)),
    });
    let reset = if header("ratelimit-remaining") == Some("0") { header("ratelimit-reset") } else { None };
    let until_reset = reset
        .and_then(|seconds| Some(Timestamp::from_second(seconds.parse().ok()?).ok()?.duration_since(now)));
    retry_after.or(until_reset).map(|delay| delay.max(SignedDuration::from_secs(1)))
}
