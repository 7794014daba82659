//! The console's page in a real Chromium, served by `kubectl tf ui`.

use tokio::process::{Child, Command};

use crate::scenarios::browser::{Browser, announced};
use crate::support::setting;

pub struct Page {
    pub server: Child,
    pub origin: String,
    pub browser: Browser,
}

impl Page {
    pub async fn sign_in() -> Self {
        let (server, link) =
            announced(Command::new(setting("PLUGIN")).args(["ui", "--no-browser"]), "http://").await;
        let origin = format!("http://{}", link.split('/').next().unwrap());
        let browser = Browser::start().await;
        browser.open(&format!("http://{link}")).await;
        browser.sees(&["Configuration"]).await;
        Self { server, origin, browser }
    }

    pub async fn open(&self, path: &str) {
        self.browser.open(&format!("{}{path}", self.origin)).await;
    }

    /// Milliseconds from the time that the script `start` returns (0 is the navigation) until the browser paints
    /// a frame in which `condition` holds.
    pub async fn painted(&self, start: &str, condition: &str) -> f64 {
        let script = format!(
            "const began = performance.now(), start = {start};
             return new Promise(done => {{
               const look = () => ({condition}) ? setTimeout(() => done(performance.now() - start)) : requestAnimationFrame(look);
               requestAnimationFrame(look);
             }})"
        );
        self.browser.script(&script).await.as_f64().unwrap()
    }
}
