//! What the rules may look at. The facts do not change during a decision.

use std::time::Duration;

use jiff::Timestamp;

use super::provider::{self, ProviderAccess, Unavailable};
use crate::api::Configuration;
use crate::api::names::{ObjectName, RECONCILE};
use crate::controller::configuration::observed::Observed;
use crate::controller::settings::Settings;
use crate::model::invalid::Checked;
use crate::model::module::backend::Backend;
use crate::model::policy::selected::SelectedPolicies;
use crate::model::spec::connection;
use crate::model::spec::placement::{self, Wanted};
use crate::model::state::Content;
use crate::text;

pub struct Facts<'a> {
    pub observed: &'a Observed,
    pub settings: &'a Settings,
    pub now: Timestamp,
    /// What the Provider offers. `None` if the Configuration uses none.
    pub provider: Option<Result<ProviderAccess, Unavailable>>,
    pub policies: SelectedPolicies<'a>,
}

impl<'a> Facts<'a> {
    pub fn new(observed: &'a Observed, settings: &'a Settings, now: Timestamp) -> Self {
        let provider = observed
            .references
            .provider
            .as_ref()
            .map(|view| provider::access(view, &observed.name.namespace, settings));
        Self { observed, settings, now, provider, policies: selected_policies(observed, None) }
    }

    /// The policies for a run that is given `provider` instead of the Configuration's own Provider.
    pub fn policies_with(&self, provider: Option<&ObjectName>) -> SelectedPolicies<'a> {
        selected_policies(self.observed, provider)
    }

    /// The Configuration is being deleted, or is gone.
    pub fn is_deleted(&self) -> bool {
        self.observed.configuration.as_ref().is_none_or(Configuration::is_deleted)
    }

    pub fn annotation(&self, key: &str) -> Option<&'a str> {
        self.observed.configuration.as_ref()?.annotation(key)
    }

    /// The value of the `reconcile` annotation.
    pub fn requested_run(&self) -> Option<String> {
        requested_run(self.observed.configuration.as_ref()?)
    }

    /// What the state's Secrets hold, if they can be read.
    pub fn state_content(&self) -> Option<&'a Content> {
        self.observed.state.current.as_ref()?.content()
    }

    /// A namespace that is being deleted admits no new Secret, so the report then goes to the controller's
    /// namespace.
    pub fn report_secret(&self) -> ObjectName {
        let name = &self.observed.name;
        if self.observed.namespace.is_deleted {
            name.report_in(&self.settings.own_namespace)
        } else {
            name.report()
        }
    }

    pub fn connection_secret(&self) -> Option<ObjectName> {
        connection::secret_of(
            self.observed.configuration.as_ref()?,
            &self.observed.name.namespace,
            self.observed.ledger.as_ref(),
        )
    }

    pub fn default_backend(&self) -> Option<Backend> {
        self.settings.default_backend(&self.observed.name)
    }

    /// Where the spec asks for the state to be.
    pub fn wanted_place(&self, configuration: &Configuration) -> Checked<Wanted> {
        placement::wanted(&self.observed.name, &configuration.spec, self.settings.backend_namespace())
    }
}

fn selected_policies<'a>(
    observed: &'a Observed,
    other_provider: Option<&ObjectName>,
) -> SelectedPolicies<'a> {
    let spec = observed.configuration.as_ref().map(|configuration| &configuration.spec);
    // Resources created under one Provider's policies stay under those policies when the spec names another.
    let deployed =
        observed.ledger.as_ref().and_then(|ledger| ledger.deployed.work.as_ref()?.recipe.provider.clone());
    let providers: Vec<_> = [spec.and_then(|spec| spec.provider()), deployed, other_provider.cloned()]
        .into_iter()
        .flatten()
        .collect();
    let windows = spec.and_then(|spec| spec.windows.as_deref()).unwrap_or_default();
    SelectedPolicies::new(
        observed.controller.policies.iter().map(|policy| &**policy),
        &observed.namespace.labels,
        &providers,
        windows,
    )
}

pub fn after(time: Timestamp, delay: Duration) -> Timestamp {
    time.checked_add(delay).unwrap_or(Timestamp::MAX)
}

pub fn requested_run(configuration: &Configuration) -> Option<String> {
    configuration.annotation(RECONCILE).map(|text| text::line(text, 256))
}
