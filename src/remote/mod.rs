//! Talking to servers other than Kubernetes. The controller, the runner and the provider cache share this.

pub mod forge;
pub mod git;
#[cfg(test)]
pub mod git_daemon;
pub mod git_relay;
pub mod github;
pub mod http;
