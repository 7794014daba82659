//! `ui`.

use super::session::Session;
use super::terminal;
use crate::console::local;
use crate::view::error::Result;

pub async fn serve(session: Session, port: u16, opens_browser: bool) -> Result {
    // Invalid credentials are better reported here than in a browser.
    let user = session.user().await?.username.unwrap_or_default();
    let (link, server) = local::start(session.cluster, session.namespace, port)?;
    terminal::note(&format!("The console acts as {user}, until you press Ctrl-C. This link opens it, once:"));
    terminal::say(link.clone())?;
    if opens_browser && let Err(error) = open::that_detached(&link) {
        terminal::note(&format!("No browser could be started: {error}"));
    }
    Ok(server.await?)
}
