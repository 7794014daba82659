//! What all reconcilers share for as long as the process runs.

use kube::Client;

use super::settings::Settings;

pub struct Context {
    pub client: Client,
    pub settings: Settings,
}
