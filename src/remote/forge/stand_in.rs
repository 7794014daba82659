//! A local GitHub or GitLab. `tests/forges` has the published description of each operation. A request that
//! differs from the description is refused, and a reply has only the described fields, with their types.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, Method, Response, Uri};
use serde_json::{Value, json};

use super::{Client, Memory};
use crate::api::Forge;
use crate::model::key::Key;
use crate::model::pull_request::Project;
use crate::model::pull_request::comment::MARKER;

pub const TOKEN: &str = "t0ken";
/// The token of a GitHub App's installation.
pub const APP_TOKEN: &str = "ghs_t0ken";
/// The merge request from a protected branch, which has no pipeline of its own.
pub const PROTECTED: u32 = 3;
pub const HEAD: &str = "0123456789012345678901234567890123456789";

type Headers = Vec<(String, String)>;

pub struct FakeForge {
    pub project: Project,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    operations: BTreeMap<String, Value>,
    used: BTreeSet<String>,
    requests: usize,
    /// The author and the body of each comment, by its id.
    comments: BTreeMap<u64, (u64, String)>,
    /// The body of each request that has set a status.
    statuses: Vec<Value>,
    next_answer: Option<(u16, Headers)>,
}

impl FakeForge {
    pub async fn start(forge: Forge) -> Self {
        let file = std::fs::read_to_string(format!("tests/forges/{forge:?}.json").to_lowercase()).unwrap();
        let operations =
            serde_json::from_value(serde_json::from_str::<Value>(&file).unwrap()["operations"].take())
                .unwrap();
        let comments = (1..=150).map(|id| (id, (10, MARKER.into()))).collect();
        let state = Arc::new(Mutex::new(State { operations, comments, ..State::default() }));
        let served = state.clone();
        let answer = move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            let (status, headers, body) = served.lock().unwrap().answer(&method, &uri, &headers, &body);
            let response = headers
                .into_iter()
                .fold(Response::builder(), |builder, (name, value)| builder.header(name, value));
            std::future::ready(response.status(status).body(body).unwrap())
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let api_url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async { axum::serve(listener, Router::new().fallback(answer)).await });
        Self { project: Project { forge, api_url, path: "shop/platform".into() }, state }
    }

    pub fn client<'a>(&'a self, token: &'a str, memory: &'a mut Memory) -> Client<'a> {
        let http = crate::remote::http::builder("").unwrap().no_proxy().build().unwrap();
        Client::new(http, &self.project, token, memory)
    }

    pub fn statuses(&self) -> Vec<Value> {
        self.state.lock().unwrap().statuses.clone()
    }

    pub fn answer_next_with(&self, status: u16, headers: Headers) {
        self.state.lock().unwrap().next_answer = Some((status, headers));
    }

    pub fn requests(&self) -> usize {
        self.state.lock().unwrap().requests
    }

    pub fn assert_all_were_used(&self) {
        let state = self.state.lock().unwrap();
        assert_eq!(state.used, state.operations.keys().cloned().collect());
    }
}

impl State {
    fn answer(
        &mut self,
        method: &Method,
        uri: &Uri,
        headers: &HeaderMap,
        body: &str,
    ) -> (u16, Headers, String) {
        self.requests += 1;
        if headers["authorization"] == format!("Bearer {APP_TOKEN}") {
            let (status, reply) = match uri.path() {
                "/graphql" if body.contains("id: databaseId") => {
                    (200, json!({"data": {"viewer": {"id": 2, "login": "app[bot]"}}}))
                }
                _ => (403, json!({"message": "Resource not accessible by integration"})),
            };
            return (status, Vec::new(), reply.to_string());
        }
        if headers["authorization"] != format!("Bearer {TOKEN}") {
            return (401, Vec::new(), String::new());
        }
        let line = format!("{method} {}", uri.path());
        let (name, operation) = self.operations.iter().find(|(name, _)| fits(name, &line)).expect(&line);
        let name = name.clone();
        let operation = operation.clone();
        self.used.insert(name.clone());
        let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let query: Value = query
            .map(|(name, value)| (name, value.parse::<u64>().map_or(json!(value), Value::from)))
            .collect();
        let body = serde_json::from_str(body).unwrap_or(json!({}));
        check_parameters(&operation, &query, &body);

        let mut reply = match self.perform(&name, &line, &body) {
            Ok(reply) => reply,
            Err((status, words)) => return (status, Vec::new(), json!({"message": words}).to_string()),
        };
        if operation["list"] == true {
            let size = query["per_page"].as_u64().unwrap_or(30).min(100) as usize;
            let page = query["page"].as_u64().unwrap_or(1) as usize;
            reply = reply
                .as_array()
                .unwrap()
                .iter()
                .skip(size * (page - 1))
                .take(size)
                .map(|item| described(&operation, item))
                .collect();
        } else {
            reply = described(&operation, &reply);
        }
        let tag = format!("W/\"{}\"", Key::default().digest(&reply));
        let usual = if headers.get("if-none-match").is_some_and(|header| *header == tag) {
            304
        } else {
            operation["status"].as_u64().unwrap() as u16
        };
        let (status, mut headers) = self.next_answer.take().unwrap_or((usual, Vec::new()));
        headers.push(("etag".into(), tag));
        (status, headers, if [204, 304].contains(&status) { String::new() } else { reply.to_string() })
    }

    /// A reply has the fields of both forges, until [`described`] selects those of one forge.
    fn perform(&mut self, operation: &str, line: &str, body: &Value) -> Result<Value, (u16, &'static str)> {
        let number = line.rsplit('/').next().unwrap().parse::<u64>().ok();
        let text = body["body"].as_str().unwrap_or_default().to_owned();
        let (method, path) = operation.split_once(' ').unwrap();
        let is_gitlab = path.starts_with("/projects");
        let is_comment = path.contains("/comments") || path.contains("/notes");
        Ok(match (method, number) {
            _ if path == "/user" => json!({"id": 1, "login": "bot", "username": "bot"}),
            _ if path.contains("/matching-refs/") => json!([{"object": {"sha": HEAD}}]),
            _ if path.ends_with("/statuses") => {
                let with_creator = |status: &Value| {
                    let mut status = status.clone();
                    status["creator"] = json!({"id": 1});
                    status
                };
                self.statuses.iter().rev().map(with_creator).collect()
            }
            _ if path.contains("/statuses/") => {
                if body["ref"] == "protected" {
                    return Err((403, "403 Forbidden"));
                }
                let was_pending = self.statuses.last().is_some_and(|status| status["state"] == "pending");
                if is_gitlab && body["state"] == "pending" && was_pending {
                    return Err((400, "Cannot transition status via :enqueue from :pending"));
                }
                self.statuses.push(body.clone());
                assert!(body["description"].as_str().unwrap().chars().count() <= 140);
                json!({"id": 1})
            }
            _ if line.ends_with("/writer/permission") || line.ends_with("/all/10") => {
                json!({"permission": "write", "access_level": 30, "state": "active"})
            }
            _ if line.ends_with("/reader/permission") || line.ends_with("/all/11") => {
                json!({"permission": "read", "access_level": 20, "state": "active"})
            }
            _ if path.contains("/collaborators/") || path.contains("/members/") => {
                return Err((404, "Not found"));
            }
            ("GET", None) if is_comment => {
                let comment = |(id, (author, body))| json!({"id": id, "body": body, "user": {"id": author, "login": "bot"}, "author": {"id": author, "username": "bot"}, "system": false});
                self.comments.iter().map(|(id, entry)| comment((*id, entry.clone()))).collect()
            }
            ("POST", None) => {
                let id = self.comments.keys().last().unwrap() + 1;
                self.comments.insert(id, (1, text));
                json!({"id": id})
            }
            (_, Some(id)) if is_comment => {
                self.comments.remove(&id).ok_or((404, "Not found"))?;
                self.comments.extend((method != "DELETE").then_some((id, (1, text))));
                json!({"id": id})
            }
            (_, Some(number)) => request(number, is_gitlab),
            _ if path.ends_with("/pulls") || path.ends_with("/merge_requests") => {
                let count = self.comments.len();
                let activity = if is_gitlab {
                    json!({"user_notes_count": count})
                } else {
                    json!({"updated_at": format!("2027-01-01T00:{:02}:00Z", count % 60)})
                };
                let with_activity = |mut request| {
                    json_patch::merge(&mut request, &activity);
                    request
                };
                (1..=130).map(|number| with_activity(request(number, is_gitlab))).collect()
            }
            _ if is_gitlab => json!({"default_branch": "main", "visibility": "private"}),
            _ => json!({"default_branch": "main", "private": true}),
        })
    }
}

/// 2 is from a fork, 200 is merged and 201 closed. 202 is merged, at a time that GitLab has not recorded.
fn request(number: u64, is_gitlab: bool) -> Value {
    let state = match (number, is_gitlab) {
        (200 | 202, true) => "merged",
        (200 | 201, _) => "closed",
        (_, true) => "opened",
        (_, false) => "open",
    };
    let user = |name: &str| json!({"id": 10, "login": name, "username": name});
    let url = "https://forge.test/1";
    let source = if number == 2 { 8 } else { 7 };
    let if_merged = |value: Value| (number == 200).then_some(value);
    let is_protected = number == u64::from(PROTECTED);
    let pipeline = json!({"id": 77, "sha": HEAD, "ref": format!("refs/merge-requests/{number}/head")});
    json!({
        "source_branch": if is_protected { "protected" } else { "topic" }, "head_pipeline": (!is_protected).then_some(pipeline),
        "updated_at": "2027-01-01T00:00:01Z",
        "number": number, "iid": number, "state": state, "html_url": url, "web_url": url, "user": user("writer"), "author": user("writer"),
        "head": {"sha": HEAD, "repo": {"id": source}}, "base": {"ref": "main", "repo": {"id": 7}},
        "sha": HEAD, "target_branch": "main", "source_project_id": source, "target_project_id": 7,
        "merged_at": if_merged(json!("2027-01-01T00:00:00Z")), "merge_commit_sha": if_merged(json!(HEAD)),
        "merged_by": if_merged(user("ann")), "merge_user": if_merged(user("ann")),
    })
}

/// Whether a request line fits one with `{parameters}`.
fn fits(template: &str, line: &str) -> bool {
    // A `{ref}` at the end may have slashes.
    if let Some((start, _)) = template.split_once("matching-refs/") {
        return line.split_once("matching-refs/").is_some_and(|(found, _)| fits(start, found));
    }
    let [wanted, found] = [template, line].map(|text| text.split('/').collect::<Vec<_>>());
    wanted.len() == found.len()
        && wanted.iter().zip(found).all(|(wanted, found)| wanted.starts_with('{') || *wanted == found)
}

fn check_parameters(operation: &Value, query: &Value, body: &Value) {
    for (place, given) in [("query", query), ("body", body)] {
        for (name, value) in given.as_object().unwrap() {
            assert!(
                has_type(value, &operation[place][name]),
                "{name} is {value}, where {operation} is described"
            );
        }
    }
    for name in operation["required"].as_array().unwrap().iter().filter_map(Value::as_str) {
        assert!(!body[name].is_null() || !query[name].is_null(), "{name} is required");
    }
}

fn described(operation: &Value, whole: &Value) -> Value {
    let mut reply = json!({});
    for (path, type_) in operation["reply"].as_object().unwrap() {
        let value = path.split('.').fold(whole, |parent, name| &parent[name]);
        assert!(has_type(value, type_), "{path} is {value}, and not {type_}");
        *path.split('.').fold(&mut reply, |parent, name| &mut parent[name]) = value.clone();
    }
    reply
}

fn has_type(value: &Value, described: &Value) -> bool {
    let own = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "integer",
        _ => "string",
    };
    match described {
        Value::Array(allowed) => allowed.contains(value),
        other => other.as_str().is_some_and(|types| types.split('|').any(|type_| type_ == own)),
    }
}
