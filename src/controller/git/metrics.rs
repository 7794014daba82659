//! The metrics of polls and webhooks.

use prometheus_client::registry::Registry;

use crate::controller::kernel::metrics::LabelledCounter;

#[derive(Clone)]
pub struct GitMetrics {
    polls: LabelledCounter,
    webhooks: LabelledCounter,
}

impl GitMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let mut by_result =
            |name, help, results| LabelledCounter::register(registry, name, help, "result", results);
        Self {
            polls: by_result("git_polls", "Polls of git repositories", &["failed", "succeeded"]),
            webhooks: by_result(
                "git_webhooks",
                "Requests to the receiver for pushes",
                &["refused", "accepted"],
            ),
        }
    }

    pub fn count_poll(&self, has_succeeded: bool) {
        self.polls.add(if has_succeeded { "succeeded" } else { "failed" }, 1);
    }

    pub fn count_webhook(&self, is_accepted: bool) {
        self.webhooks.add(if is_accepted { "accepted" } else { "refused" }, 1);
    }
}
