//! Engines that a run downloads. The image has the current engines, and a mirror has the oldest as releases.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io::{Cursor, Write};
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect};
use semver::Version;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use crate::api::{Engine, Operation, Reason};
use crate::model::run::engines::{Engines, Offer, Origin};
use crate::model::run::record::{Outcome, Record};
use crate::model::run::releases::Releases;
use crate::runner::differential::case::{Case, module};
use crate::runner::differential::failures::{assert_failed, attempt};
use crate::runner::differential::machine::{Build, run};
use crate::runner::differential::ours::Ours;
use crate::runner::engine::offers::arch;

const OUTPUT: &str = "output \"a\" { value = 1 }";

#[derive(Clone)]
enum Answer {
    File(Bytes),
    Redirect(String),
    /// Announces a gibibyte, and sends nothing.
    Huge,
}

#[derive(Default)]
struct Served {
    answers: BTreeMap<String, Answer>,
    requests: Vec<String>,
}

/// A mirror of one engine's releases, on loopback.
struct Mirror {
    /// The engine in the image of the runs that use this mirror.
    build: Build,
    url: String,
    served: Arc<Mutex<Served>>,
}

impl Mirror {
    async fn start(build: Build) -> Self {
        let served = Arc::new(Mutex::new(Served::default()));
        let shared = served.clone();
        let answer = move |uri: Uri| {
            let mut served = shared.lock().unwrap();
            served.requests.push(uri.path().into());
            std::future::ready(match served.answers.get(uri.path()).cloned() {
                Some(Answer::File(bytes)) => bytes.into_response(),
                Some(Answer::Redirect(path)) => Redirect::temporary(&path).into_response(),
                Some(Answer::Huge) => {
                    let body = Body::from_stream(futures::stream::pending::<Result<Bytes, Infallible>>());
                    ([(header::CONTENT_LENGTH, (1 << 30).to_string())], body).into_response()
                }
                None => StatusCode::NOT_FOUND.into_response(),
            })
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Self { build, url, served }
    }

    fn put(&self, path: &str, answer: Answer) {
        self.served.lock().unwrap().answers.insert(path.into(), answer);
    }

    /// The paths of a version's checksums and archive.
    fn paths(&self, version: &str) -> [String; 2] {
        let (stem, extension) = match self.build.engine {
            Engine::Terraform => (format!("/{version}/terraform_{version}"), "zip"),
            Engine::OpenTofu => (format!("/v{version}/tofu_{version}"), "tar.gz"),
        };
        [format!("{stem}_SHA256SUMS"), format!("{stem}_linux_{}.{extension}", arch())]
    }

    /// Returns the archive's checksum.
    fn publish(&self, version: &str, content: Bytes) -> String {
        let [sums, archive] = self.paths(version);
        let sha256 = hex::encode(Sha256::digest(&content));
        let name = archive.rsplit('/').next().unwrap();
        self.put(&sums, Answer::File(format!("{}  other.zip\n{sha256}  {name}\n", "0".repeat(64)).into()));
        self.put(&archive, Answer::File(content));
        sha256
    }

    fn list(&self, versions: &[&str]) {
        let (path, versions): (_, Value) = match self.build.engine {
            Engine::Terraform => ("/index.json", versions.iter().map(|name| (*name, json!({}))).collect()),
            Engine::OpenTofu => ("/api.json", versions.iter().map(|name| json!({"id": name})).collect()),
        };
        self.put(path, Answer::File(json!({"versions": versions}).to_string().into()));
    }

    /// The paths that were requested since the last call.
    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.served.lock().unwrap().requests)
    }

    fn engines(&self) -> Engines {
        Engines {
            releases: Some(Releases::new(self.build.engine.into(), Some(&self.url))),
            ..Engines::default()
        }
    }

    async fn attempt(&self, case: &Case) -> Record {
        attempt(self.build, case, |inputs| inputs.setup.engines = self.engines()).await
    }

    async fn assert_refuses(&self, constraint: &str, words: &[&str]) {
        assert_failed(&self.attempt(&requiring(constraint)).await, Reason::InitFailed, words);
    }
}

/// The version of the oldest engine of this kind, and that engine in an archive like those of its releases.
fn oldest_release(build: Build) -> (String, Bytes) {
    let old = Build { is_old: true, ..build };
    let about: Value = serde_json::from_str(&run(old.command().args(["version", "-json"]))).unwrap();
    let name = build.engine.program();
    let program = old.directory().join(name);
    let archive = match build.engine {
        Engine::Terraform => {
            let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
            let stored =
                zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
            zip.start_file(name, stored).unwrap();
            zip.write_all(&std::fs::read(program).unwrap()).unwrap();
            zip.finish().unwrap().into_inner()
        }
        Engine::OpenTofu => {
            let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
            let mut tar = tar::Builder::new(gzip);
            tar.append_path_with_name(program, name).unwrap();
            tar.into_inner().unwrap().finish().unwrap()
        }
    };
    (about["terraform_version"].as_str().unwrap().into(), archive.into())
}

fn requiring(constraint: &str) -> Case {
    module(&format!("terraform {{ required_version = \"{constraint}\" }}\n{OUTPUT}"))
}

#[track_caller]
fn assert_ran_with(record: &Record, version: &str, was_downloaded: bool) {
    assert_eq!(record.outcome, Some(Outcome::Succeeded), "{}", record.log);
    assert_eq!(
        (record.engine_version.as_deref(), record.engine_was_downloaded),
        (Some(version), was_downloaded)
    );
}

#[tokio::test]
async fn a_pinned_version_is_downloaded_for_the_apply_and_the_destroy_with_no_index() {
    for build in Build::CURRENT {
        let mirror = Mirror::start(build).await;
        let (version, content) = oldest_release(build);
        mirror.publish(&version, content.clone());
        // GitHub redirects every download.
        let [sums, archive] = mirror.paths(&version);
        mirror.put(&archive, Answer::Redirect("/asset".into()));
        mirror.put("/asset", Answer::File(content));

        let case = module(OUTPUT).file(build.engine.version_file(), &version);
        let mut ours = Ours::new(build).await;
        let mut inputs = ours.inputs(Operation::Apply, &case);
        inputs.setup.engines = mirror.engines();
        let record = ours.run(&inputs).await;
        assert_ran_with(&record, &version, true);
        assert!(record.log.contains(&format!("Downloaded {} {version}", build.engine.program())));
        assert_eq!(mirror.take_requests(), [sums, archive, "/asset".into()]);
        let state = crate::model::gzip::gunzip(&ours.stored.state.lock().unwrap(), u64::MAX);
        assert_eq!(serde_json::from_slice::<Value>(&state).unwrap()["terraform_version"], version);

        inputs.operation = Operation::Destroy;
        inputs.setup.engines = Engines {
            kept: version.parse().ok(),
            is_applied: true,
            was_downloaded: true,
            ..mirror.engines()
        };
        assert_ran_with(&ours.run(&inputs).await, &version, true);
    }
}

#[tokio::test]
async fn a_range_takes_the_newest_stable_release_and_later_runs_stay_with_it() {
    for build in Build::CURRENT {
        let mirror = Mirror::start(build).await;
        let (version, content) = oldest_release(build);
        let Version { major, minor, .. } = version.parse().unwrap();
        let [first, later] = [0, 99].map(|patch| format!("{major}.{minor}.{patch}"));
        mirror.publish(&version, content);
        mirror.list(&[&first, &version, &format!("{later}-rc1"), "1.99.0"]);
        let case = requiring(&format!("~> {first}"));
        assert_ran_with(&mirror.attempt(&case).await, &version, true);

        mirror.list(&[&version, &later]);
        mirror.take_requests();
        let engines = Engines { kept: version.parse().ok(), ..mirror.engines() };
        assert_ran_with(
            &attempt(build, &case, |inputs| inputs.setup.engines = engines).await,
            &version,
            true,
        );
        assert_eq!(mirror.take_requests(), mirror.paths(&version));
    }
}

#[tokio::test]
async fn no_release_is_requested_while_the_image_or_the_chart_has_a_version_that_fits() {
    let mirror = Mirror::start(Build::TERRAFORM).await;
    let (version, content) = oldest_release(mirror.build);
    let engines = Engines { kept: version.parse().ok(), ..mirror.engines() };
    let record = attempt(mirror.build, &requiring(">= 1"), |inputs| inputs.setup.engines = engines).await;
    assert_eq!((record.outcome, record.engine_was_downloaded), (Some(Outcome::Succeeded), false));
    assert_eq!(mirror.take_requests(), [""; 0]);

    let sha256 = hex::encode(Sha256::digest(&content));
    mirror.put("/listed.zip", Answer::File(content));
    let origin = Origin::Download { url: format!("{}/listed.zip", mirror.url), sha256 };
    let offer =
        Offer { engine: Engine::Terraform.into(), version: version.parse().unwrap(), arch: None, origin };
    let engines = Engines { offered: vec![offer], ..mirror.engines() };
    let record = attempt(mirror.build, &requiring("< 1.5"), |inputs| inputs.setup.engines = engines).await;
    assert_ran_with(&record, &version, false);
    assert_eq!(mirror.take_requests(), ["/listed.zip"]);
}

#[tokio::test]
async fn a_download_that_is_not_the_published_release_is_refused() {
    let mirror = Mirror::start(Build::TERRAFORM).await;
    let (version, content) = oldest_release(mirror.build);
    let [sums, archive] = mirror.paths(&version);

    let published = mirror.publish(&version, "what was published".into());
    mirror.put(&archive, Answer::File(content.clone()));
    mirror
        .assert_refuses(&version, &[&archive, &format!("and not {published}"), "Nothing of it was run"])
        .await;
    mirror.put(&archive, Answer::Huge);
    mirror.assert_refuses(&version, &[&archive, "over the limit of 500 MiB", "check the mirror"]).await;

    mirror.put(&sums, Answer::File("<html>Sign in</html>".into()));
    mirror.take_requests();
    mirror.assert_refuses(&version, &[&sums, "no checksum for linux_"]).await;
    assert_eq!(mirror.take_requests(), [sums]);

    mirror.publish("1.4.0", content);
    mirror.assert_refuses("1.4.0", &[&format!("downloaded as terraform 1.4.0 is version {version}")]).await;
}

#[tokio::test]
async fn a_version_that_cannot_be_had_says_why_and_what_to_do() {
    let mirror = Mirror::start(Build::TERRAFORM).await;
    mirror.assert_refuses("1.2.9", &["from required_version", "No version before 1.3.0 is supported"]).await;
    mirror.assert_refuses("1.5.7, >= 1.6", &["contradict each other"]).await;
    assert_eq!(mirror.take_requests(), [""; 0]);

    mirror.assert_refuses("1.4.99", &["terraform 1.4.99", "404", "has been released"]).await;
    mirror.assert_refuses("~> 1.4.0", &["/index.json", "404", "ask for an exact version"]).await;
    mirror.put("/index.json", Answer::File("<html>Sign in</html>".into()));
    mirror.assert_refuses("~> 1.4.0", &["not a list of versions"]).await;
    mirror.list(&["1.4.1-rc1", "1.5.7"]);
    mirror.assert_refuses("~> 1.4.0", &["fits \"~> 1.4.0\"", "lists no stable release"]).await;

    let forbidden = attempt(mirror.build, &requiring("1.5.7"), |_| {}).await;
    assert_failed(&forbidden, Reason::InitFailed, &["The chart forbids", "engineDownloads.enabled"]);

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let hanging_up = Mirror { url: format!("http://{}", listener.local_addr().unwrap()), ..mirror };
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    hanging_up.assert_refuses("1.5.7", &[&hanging_up.url, "Let runs reach that host"]).await;
}
