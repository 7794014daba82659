//! The list of reconcilers, and of their metrics.

use std::rc::Rc;

use prometheus_client::registry::Registry;

use super::configuration::{Collaborators, ConfigurationMetrics, ConfigurationReconciler};
use super::context::Context;
use super::git::GitReconciler;
use super::git::metrics::GitMetrics;
use super::kernel::manager::Manager;
use super::kernel::queue::Queue;
use super::notifier::NotifierReconciler;
use super::notifier::metrics::NotifierMetrics;
use super::policy::PolicyReconciler;
use super::policy::cache::{PolicyCache, PolicyMetrics};
use super::provider::ProviderReconciler;
use super::pull_requests::inquiries::InquiryReconciler;
use super::pull_requests::{PullRequestMetrics, PullRequestReconciler};
use super::reviewer_role::ReviewerRoleReconciler;
use super::set::{SetMetrics, SetReconciler};

/// The metrics last as long as the process, so that counters outlive a change of leader.
pub struct Metrics {
    configuration: ConfigurationMetrics,
    pub git: GitMetrics,
    notifier: NotifierMetrics,
    policy: PolicyMetrics,
    pull_requests: PullRequestMetrics,
    set: SetMetrics,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        Self {
            configuration: ConfigurationMetrics::register(registry),
            git: GitMetrics::register(registry),
            notifier: NotifierMetrics::register(registry),
            policy: PolicyMetrics::register(registry),
            pull_requests: PullRequestMetrics::register(registry),
            set: SetMetrics::register(registry),
        }
    }
}

pub async fn register_all(manager: &mut Manager, context: &Rc<Context>, metrics: &Metrics) {
    // The pollers wake Configurations and sets, which in turn subscribe to the pollers.
    let configurations = Queue::default();
    let sets = Queue::default();
    let git = manager.register(GitReconciler::new(context, &metrics.git, &configurations, &sets));
    let inquiries = manager.register(InquiryReconciler::new(&git));
    let pull_requests = manager.register(PullRequestReconciler::new(
        context,
        &metrics.pull_requests,
        (&configurations, &sets),
        inquiries,
    ));
    let notifiers = manager.register(NotifierReconciler::new(context, &metrics.notifier));
    let policies = Rc::new(PolicyCache::new(&metrics.policy));
    manager.register(PolicyReconciler::new(context, &policies));
    manager.register(ProviderReconciler::new(context));
    manager.register(ReviewerRoleReconciler::new(context));
    manager.register(SetReconciler::new(context, &metrics.set, sets, &git, &pull_requests));

    let collaborators = Collaborators { git, pull_requests, notifiers, policies };
    manager.register(
        ConfigurationReconciler::start(context, &metrics.configuration, configurations, collaborators).await,
    );
}
