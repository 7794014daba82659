//! Subscribing to a repository's commits and pull requests, and hearing what the polls have found.

use jiff::Timestamp;

use super::Observer;
use crate::api::Configuration;
use crate::controller::configuration::observed::provider::ProviderView;
use crate::controller::configuration::observed::{Following, Polling, References};
use crate::model::data::data_of;
use crate::model::ledger::{Ledger, PullRequests};
use crate::model::{poll, pull_request};
use crate::store::Result;

impl Observer<'_> {
    /// Also returns the Provider for pull requests.
    pub(super) async fn polling(
        &self,
        configuration: Option<&Configuration>,
        references: &References,
        ledger: Option<&Ledger>,
    ) -> Result<(Polling, Following, Option<ProviderView>)> {
        let spec = configuration.filter(|it| !it.is_deleted()).map(|it| &it.spec);
        let files = references.files.as_ref().ok();
        let commits =
            spec.zip(files).and_then(|(spec, files)| poll::Subscription::of(self.name, spec, files, ledger));
        let unanswered = if commits.is_some() { Polling::Pending } else { Polling::Off };
        let polling = self.leader.follow(self.name, commits.clone()).map_or(unanswered, Polling::Done);

        let (mut wanted, mut provider) = (None, None);
        if let Some((spec, options)) = spec.and_then(|it| Some((it, it.pull_requests()?))) {
            let name = self.name.beside(&options.secret_ref.name);
            let (secret, found) = tokio::try_join!(
                self.secret(&name),
                self.provider(
                    options.provider(),
                    options.provider_ref.as_ref().and_then(|reference| reference.namespace.as_deref())
                )
            )?;
            let text = serde_json::to_vec(spec).unwrap_or_default();
            let in_files = files.into_iter().flatten().map(|(_, it)| &it.0[..]);
            let in_variables = references.secrets.values().chain(references.config_maps.values()).flatten();
            let providers =
                references.provider.iter().chain(&found).filter_map(|it| it.secret.as_ref()?.data.as_ref());
            let given_to_runs = in_files
                .chain(in_variables.map(|(_, it)| &it[..]))
                .chain(providers.flatten().map(|(_, it)| &it.0[..]))
                .chain([&text[..]]);
            let secret = secret.as_ref().map(data_of);
            wanted = Some(pull_request::Subscription::new(
                self.name,
                (spec, options),
                secret.as_ref(),
                given_to_runs,
                commits,
            ));
            provider = found;
        }
        let none = PullRequests::default();
        let PullRequests { entries, account, .. } = ledger.map_or(&none, |it| &it.pull_requests);
        let subscription = wanted
            .clone()
            .and_then(|it| it.ok())
            .map(|it| pull_request::Subscription { last_account: *account, ..it });
        let mut projects = self.leader.projects();
        let (news, changed) = projects.subscribe(self.name, subscription, entries);
        self.leader.forges.trigger(changed);
        // The commit may be a merge, which can approve its plan.
        let has_new_commit = matches!(&polling, Polling::Done(it) if it.new_commit.is_some());
        if has_new_commit && entries.values().any(|it| it.merge.is_none()) {
            self.leader.forges.trigger(projects.hurry(self.name, Timestamp::now()));
        }
        let following = match (wanted, news) {
            (None, _) => Following::Off,
            (Some(Err(health)), _) => Following::Impossible(health),
            (Some(Ok(_)), None) => Following::Pending,
            (Some(Ok(_)), Some(news)) => Following::Told(news),
        };
        Ok((polling, following, provider))
    }
}
