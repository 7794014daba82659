//! A real Chromium, used as a person would use it: by what the page shows.

use std::process::Stdio;

use fantoccini::elements::Element;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use super::*;

pub const DESK: (u32, u32) = (1280, 860);
pub const PHONE: (u32, u32) = (375, 740);
pub const ENTER: &str = "\u{e007}";
pub const TAB: &str = "\u{e004}";

pub struct Browser {
    pub client: Client,
    /// The address of the browser's session at the driver.
    session: String,
    _driver: Child,
    _profile: TempDir,
}

/// Starts a program, and returns the rest of the first line that it prints with `marker`.
pub async fn announced(command: &mut tokio::process::Command, marker: &str) -> (Child, String) {
    let mut child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    loop {
        let line = lines.next_line().await.unwrap().unwrap_or_else(|| panic!("{command:?} has ended"));
        if let Some((_, rest)) = line.split_once(marker) {
            tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
            return (child, rest.into());
        }
    }
}

pub fn http() -> reqwest::Client {
    // A scenario may get here before it has a Kubernetes client, which would have installed the crypto provider.
    #[expect(deprecated, reason = "a test needs no post-quantum key exchange")]
    let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

impl Browser {
    pub async fn start() -> Self {
        let profile = TempDir::new().unwrap();
        let mut command = servers::command("chromedriver --port=0");
        let command = command.env("TMPDIR", profile.path()).stderr(Stdio::null());
        let (driver, port) = announced(command, "started successfully on port ").await;
        let address = format!("http://127.0.0.1:{}", port.trim_end_matches('.'));
        // With a pipe, Chromium ends when its driver does. The scenarios run as root, for whom Chromium has no
        // sandbox.
        let args = "--headless --remote-debugging-pipe --no-sandbox --disable-gpu --disable-quic --no-first-run --no-proxy-server \
                    --disable-background-networking --disable-component-update --disable-sync --hide-scrollbars";
        let capabilities = json!({
            "goog:chromeOptions": {"args": Vec::from_iter(args.split_whitespace())},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        });
        let mut builder = ClientBuilder::new(HttpConnector::new());
        let client =
            builder.capabilities(capabilities.as_object().unwrap().clone()).connect(&address).await.unwrap();
        let session = format!("{address}/session/{}", client.session_id().await.unwrap().unwrap());
        let browser = Self { client, session, _driver: driver, _profile: profile };
        browser.resize(DESK).await;
        browser
    }

    /// For the commands that are Chromium's own.
    async fn post(&self, path: &str, body: Value) -> Value {
        let response =
            http().post(format!("{}/{path}", self.session)).body(body.to_string()).send().await.unwrap();
        serde_json::from_str::<Value>(&response.error_for_status().unwrap().text().await.unwrap()).unwrap()["value"].take()
    }

    pub async fn devtools(&self, command: &str, params: Value) {
        self.post("goog/cdp/execute", json!({"cmd": command, "params": params})).await;
    }

    pub async fn resize(&self, (width, height): (u32, u32)) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", metrics).await;
    }

    pub async fn open(&self, url: &str) {
        self.client.goto(url).await.unwrap();
    }

    pub async fn address(&self) -> String {
        self.client.current_url().await.unwrap().into()
    }

    /// Runs the body of a function, and waits if the function returns a promise.
    pub async fn script(&self, body: &str) -> Value {
        self.client.execute(body, Vec::new()).await.unwrap()
    }

    /// Waits until the page's text has all `words`, in this order, but none of the words that begin with `!`.
    /// Returns the page's text.
    pub async fn sees(&self, words: &[&str]) -> String {
        until(&format!("the page to show {words:?}"), async || {
            let text = self.client.execute("return document.body.innerText", Vec::new()).await;
            let text = plugin::squeezed(text.map_err(|error| error.to_string())?.text());
            let rest = words.iter().try_fold(text.as_str(), |rest, word| match word.strip_prefix('!') {
                Some(absent) => (!text.contains(absent)).then_some(rest),
                None => Some(rest.split_once(word)?.1),
            });
            if rest.is_some() { Ok(text) } else { Err(text) }
        })
        .await
    }

    async fn find(&self, xpath: &str) -> Result<Element, String> {
        self.client.find(Locator::XPath(xpath)).await.map_err(|error| error.to_string())
    }

    /// Clicks the first enabled button or link whose text has `label`. An open dialog is searched first.
    pub async fn press(&self, label: &str) {
        let control = format!(
            "//*[self::button or self::a or self::summary][not(@aria-disabled)][contains(., '{label}')]"
        );
        until(&format!("{label:?} to be pressed"), async || {
            let in_dialog = self.find(&format!("//dialog{control}")).await;
            in_dialog.or(self.find(&control).await)?.click().await.map_err(|error| error.to_string())
        })
        .await;
    }

    pub async fn type_in(&self, field: &str, text: &str) {
        let select_all = "\u{e009}a\u{e000}\u{e003}";
        until(&format!("the field {field}"), async || {
            let input = self.find(&format!("//*[@name='{field}']")).await?;
            input.send_keys(&format!("{select_all}{text}")).await.map_err(|error| error.to_string())
        })
        .await;
    }

    /// Types into whatever has the focus.
    pub async fn keys(&self, text: &str) {
        self.client.active_element().await.unwrap().send_keys(text).await.unwrap();
    }

    pub async fn disabled_buttons(&self) -> Value {
        self.script(
            "return [...document.querySelectorAll('button[aria-disabled]')].map(it => it.textContent)",
        )
        .await
    }

    /// Checks the screen in both themes: axe finds nothing, nothing overflows, and no script has failed or been
    /// refused. If `SCREENSHOTS` is set to a directory, screenshots are saved there.
    pub async fn inspect(&self, name: &str) {
        if self.script("return !window.axe").await == true {
            let axe =
                format!("{}/page/lib/node_modules/axe-core/axe.min.js", cluster::setting("CLUSTER_TOOLS"));
            self.script(&std::fs::read_to_string(axe).unwrap()).await;
        }
        for theme in ["dark", "light"] {
            self.script(&format!("document.documentElement.dataset.theme = '{theme}'")).await;
            let rules = if theme == "dark" { "runOnly: ['color-contrast']" } else { "" };
            let check = format!(
                "return axe.run({{preload: false, resultTypes: ['violations'], {rules}}}).then(it => it.violations.flatMap(
                   rule => rule.nodes.map(node => [rule.id, node.html, node.failureSummary])))"
            );
            let violations = self.script(&check).await;
            if let Ok(directory) = std::env::var("SCREENSHOTS") {
                std::fs::write(
                    format!("{directory}/{name}-{theme}.png"),
                    self.client.screenshot().await.unwrap(),
                )
                .unwrap();
            }
            assert_eq!(violations, json!([]), "{name}, {theme}");
        }
        assert_eq!(
            self.script("return document.documentElement.scrollWidth <= innerWidth").await,
            true,
            "{name} is too wide"
        );
        let log = self.post("se/log", json!({"type": "browser"})).await;
        let errors: Vec<_> = log.items().iter().filter(|entry| entry["source"] != "network").collect();
        assert!(errors.is_empty(), "{name}: {errors:?}");
    }

    /// Calls the console's server with the page's credentials, as a changed page could. Returns the status and the body.
    pub async fn fetch(&self, path: &str, body: Value) -> (u64, String) {
        let script = "const [path, body] = arguments;
            const headers = {'content-type': 'application/json', authorization: `Bearer ${localStorage.secret}`};
            return fetch(path, body ? {headers, method: 'POST', body: JSON.stringify(body)} : {headers})
              .then(async it => [it.status, await it.text()])";
        let answer = self.client.execute(script, vec![json!(path), body]).await.unwrap();
        (answer[0].as_u64().unwrap(), answer[1].text().into())
    }
}
