//! Every route of the console, and the checks and headers that all routes share.

use std::sync::Arc;

use axum::extract::{Path, Query, Request, State};
use axum::http::header::{CONTENT_TYPE, HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tracing::info;

use super::oidc::{CALLBACK, Callback, Oidc, SetCookie};
use super::problem::{Problem, Result};
use super::viewer::{Console, SignIn, Viewer};
use super::{actions, fleet, screens, sets};

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
         form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

macro_rules! embed {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embed![
    "api.js",
    "app.js",
    "attributes.js",
    "boot.js",
    "changes.js",
    "configuration.js",
    "controls.css",
    "connections.js",
    "dom.js",
    "fleet.js",
    "graph.js",
    "icon.svg",
    "inventory.js",
    "overview.js",
    "plan.js",
    "review.js",
    "runs.js",
    "screens.css",
    "selector.js",
    "set.js",
    "stage.js",
    "style.css",
    "subject.js",
    "theme.js",
    "widgets.js"
];

type Shared = State<Arc<Console>>;

pub fn router(console: Arc<Console>) -> Router {
    let page = get(Html(include_str!("page/index.html")));
    let configuration = Router::new()
        .route("/", get(screens::overview))
        .route("/rights", get(screens::rights))
        .route("/policies", get(screens::policies))
        .route("/graph", get(screens::graph))
        .route("/resources", get(screens::resources))
        .route("/runs", get(screens::runs))
        .route("/answers", get(screens::answers))
        .route("/log", get(screens::log))
        .route("/plan", get(screens::plan))
        .route("/actions", post(actions::perform));
    Router::new()
        .route("/", page.clone())
        .route("/configurations/{*screen}", page.clone())
        .route("/sets/{*screen}", page)
        .route("/page/{file}", get(file))
        .route("/auth/method", get(method))
        .route("/auth/token", post(trade_token))
        .route("/auth/sign-in", get(sign_in))
        .route(CALLBACK, get(callback))
        .route("/auth/sign-out", post(sign_out))
        .route("/api/user", get(user))
        .route("/api/fleet", get(fleet::follow))
        .route("/api/sets", get(sets::list))
        .route("/api/sets/{namespace}/{name}", get(sets::overview))
        .route("/api/sets/{namespace}/{name}/waiting", get(sets::waiting))
        .route("/api/sets/{namespace}/{name}/promotions", post(sets::promote))
        .nest("/api/configurations/{namespace}/{name}", configuration)
        .layer(middleware::from_fn_with_state(console.clone(), guard))
        .with_state(console)
}

async fn guard(State(console): Shared, request: Request, next: Next) -> Response {
    let mut response = match why_foreign(&console, &request) {
        Some(why) => Problem(StatusCode::FORBIDDEN, why).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    console.metrics.count_request(response.status());
    response
}

/// Another site can make a browser send a request here, even under a host name of that site that resolves to
/// loopback.
fn why_foreign(console: &Console, request: &Request) -> Option<String> {
    let header = |name| request.headers().get(name).map(HeaderValue::as_bytes);
    let is_local = matches!(console.sign_in, SignIn::Token(_));
    let has_our_host = !is_local || header(HOST) == console.origin.strip_prefix("http://").map(str::as_bytes);
    let has_our_origin =
        header(ORIGIN).map_or(request.method() == Method::GET, |origin| origin == console.origin.as_bytes());
    (!has_our_host || !has_our_origin).then(|| format!("The console answers only at {}", console.origin))
}

async fn file(Path(name): Path<String>) -> Response {
    let type_ = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let found = FILES.iter().find(|file| file.0 == name);
    found.map_or(StatusCode::NOT_FOUND.into_response(), |file| {
        ([(CONTENT_TYPE, type_)], file.1).into_response()
    })
}

async fn method(State(console): Shared) -> Json<Value> {
    Json(json!({"oidc": matches!(console.sign_in, SignIn::Oidc(_))}))
}

async fn user(viewer: Viewer) -> Result<Json<Value>> {
    Ok(Json(json!({"name": viewer.cluster.user().await?.username})))
}

async fn trade_token(State(console): Shared, Json(token): Json<String>) -> Result<Json<Value>> {
    let secret = if let SignIn::Token(ours) = &console.sign_in { ours.trade(&token) } else { None };
    secret
        .map(|secret| Json(json!(secret)))
        .ok_or(Problem(StatusCode::UNAUTHORIZED, "The link is wrong, or has been used.".into()))
}

fn oidc(console: &Console) -> Result<&Oidc> {
    match &console.sign_in {
        SignIn::Oidc(oidc) => Ok(oidc),
        SignIn::Token(_) => {
            Err(Problem(StatusCode::NOT_FOUND, "This console has no identity provider.".into()))
        }
    }
}

#[derive(Deserialize)]
struct Destination {
    next: Option<String>,
}

async fn sign_in(State(console): Shared, Query(to): Query<Destination>) -> Result<impl IntoResponse> {
    let oidc = oidc(&console)?;
    Ok(redirect(&console, oidc, oidc.begin(to.next.as_deref().unwrap_or("/")).await))
}

async fn callback(
    State(console): Shared,
    headers: HeaderMap,
    Query(callback): Query<Callback>,
) -> Result<impl IntoResponse> {
    let oidc = oidc(&console)?;
    let result = oidc.finish(&headers, callback).await.inspect(|_| console.metrics.count_sign_in(true));
    Ok(redirect(&console, oidc, result))
}

fn redirect(
    console: &Console,
    oidc: &Oidc,
    step: std::result::Result<(SetCookie, String), String>,
) -> ([SetCookie; 1], Redirect) {
    let (cookie, url) = step.unwrap_or_else(|why| {
        info!("someone cannot sign in: {why}");
        console.metrics.count_sign_in(false);
        (oidc.record_refusal(&why), "/".into())
    });
    ([cookie], Redirect::to(&url))
}

async fn sign_out(State(console): Shared) -> Result<impl IntoResponse> {
    Ok(([oidc(&console)?.sign_out()], Json(())))
}
