//! Subscribing to a repository's commits and pull requests, and getting what the polls have found.

use kube::ResourceExt;

use super::Observer;
use crate::api::names::SET;
use crate::api::{Configuration, ConfigurationSpec, PullRequestOptions};
use crate::controller::configuration::observed::provider::ProviderView;
use crate::controller::configuration::observed::{Following, GitView, Polling, References};
use crate::model::data::data_of;
use crate::model::ledger::{ForgeHealth, Ledger, PullRequests};
use crate::model::poll::{CommitSubscription, Subscriber};
use crate::model::pull_request::PullRequestSubscription;
use crate::store::Result;

impl Observer<'_> {
    pub(super) async fn git(
        &self,
        configuration: Option<&Configuration>,
        references: &References,
        ledger: Option<&Ledger>,
    ) -> Result<GitView> {
        let spec = configuration.filter(|configuration| !configuration.is_deleted()).map(|live| &live.spec);
        let commits = spec
            .zip(references.files.as_ref().ok())
            .and_then(|(spec, files)| CommitSubscription::of(self.name, spec, files, ledger));
        // A member's set polls for it.
        let rollout = spec.and_then(ConfigurationSpec::rollout);
        let polled = if rollout.is_some() { None } else { commits.clone() };
        let unanswered = if polled.is_some() { Polling::Pending } else { Polling::Off };
        let subscriber = Subscriber::Configuration(self.name.clone());
        let polling = self
            .leader
            .others
            .git
            .subscribe(&subscriber, polled)
            .map_or(unanswered, |poll| Polling::Done(poll.into()));
        let pinned = ledger.and_then(|ledger| ledger.source.pinned.as_ref());
        let has_new_commit = matches!(&polling, Polling::Done(poll) if poll.new_commit.is_some())
            || rollout.is_some_and(|rollout| rollout.commit.is_some() && rollout.commit.as_ref() != pinned);

        let (subscription, pull_request_provider) =
            match spec.zip(spec.and_then(ConfigurationSpec::pull_requests)) {
                Some((spec, options)) => {
                    let (subscription, provider) =
                        self.pull_request_subscription(spec, options, references, commits).await?;
                    (Some(subscription), provider)
                }
                None => (None, None),
            };
        let set = configuration.and_then(|member| member.labels().get(SET)).map(|set| self.name.beside(set));
        let subscription =
            subscription.map(|wanted| wanted.map(|valid| PullRequestSubscription { set, ..valid }));
        let pull_requests = self.follow_pull_requests(subscription, ledger, has_new_commit);
        Ok(GitView { polling, pull_requests, pull_request_provider })
    }

    /// Also returns the Provider for pull requests.
    async fn pull_request_subscription(
        &self,
        spec: &ConfigurationSpec,
        options: &PullRequestOptions,
        references: &References,
        commits: Option<CommitSubscription>,
    ) -> Result<(Result<PullRequestSubscription, ForgeHealth>, Option<ProviderView>)> {
        let secret_name = self.name.beside(&options.secret_ref.name);
        let provider_namespace =
            options.provider_ref.as_ref().and_then(|reference| reference.namespace.as_deref());
        let (secret, provider) = tokio::try_join!(
            self.secret(&secret_name),
            self.provider(options.provider(), provider_namespace)
        )?;

        let spec_json = serde_json::to_vec(spec).unwrap_or_default();
        let files = references.files.iter().flatten().map(|(_, content)| &content.0[..]);
        let variables = references.secrets.values().chain(references.config_maps.values()).flatten();
        let credentials = references
            .provider
            .iter()
            .chain(&provider)
            .filter_map(|view| view.secret.as_ref()?.data.as_ref());
        let given_to_runs = files
            .chain(variables.map(|(_, value)| &value[..]))
            .chain(credentials.flatten().map(|(_, value)| &value.0[..]))
            .chain([&spec_json[..]]);
        let secret = secret.as_ref().map(data_of);
        let subscription =
            PullRequestSubscription::new(self.name, (spec, options), secret.as_ref(), given_to_runs, commits);
        Ok((subscription, provider))
    }

    fn follow_pull_requests(
        &self,
        subscription: Option<Result<PullRequestSubscription, ForgeHealth>>,
        ledger: Option<&Ledger>,
        has_new_commit: bool,
    ) -> Following {
        let forge = &self.leader.others.pull_requests;
        let none = PullRequests::default();
        let PullRequests { entries, account, .. } = ledger.map_or(&none, |ledger| &ledger.pull_requests);
        let valid = subscription.clone().and_then(Result::ok);
        let update = forge.subscribe(
            self.name,
            valid.map(|valid| PullRequestSubscription { last_account: *account, ..valid }),
            entries,
        );
        // The commit may be a merge, which can approve the commit's plan.
        if has_new_commit && entries.values().any(|entry| entry.merge.is_none()) {
            forge.poll_soon(self.name);
        }
        match (subscription, update) {
            (None, _) => Following::Off,
            (Some(Err(health)), _) => Following::Impossible(health),
            (Some(Ok(_)), None) => Following::Pending,
            (Some(Ok(_)), Some(update)) => Following::Updated(update),
        }
    }
}
