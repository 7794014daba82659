//! What the rules may look at. None of it changes during a decision.

use std::time::Duration;

use jiff::Timestamp;

use super::provider::{self, Offer, Unavailable};
use crate::api::Configuration;
use crate::api::names::{ObjectName, RECONCILE};
use crate::controller::configuration::observed::Observed;
use crate::controller::runtime::settings::Settings;
use crate::model::invalid::Checked;
use crate::model::module::backend::Backend;
use crate::model::policy::guardrails::Guardrails;
use crate::model::spec::connection;
use crate::model::spec::placement::{self, Wanted};
use crate::model::state::Content;
use crate::text;

pub struct Facts<'a> {
    pub seen: &'a Observed,
    pub settings: &'a Settings,
    pub now: Timestamp,
    /// What the Provider offers. `None` if the Configuration uses none.
    pub offer: Option<Result<Offer, Unavailable>>,
    pub guardrails: Guardrails<'a>,
}

impl<'a> Facts<'a> {
    pub fn new(seen: &'a Observed, settings: &'a Settings, now: Timestamp) -> Self {
        let offer = seen
            .references
            .provider
            .as_ref()
            .map(|view| provider::offer(view, &seen.name.namespace, settings));
        Self { seen, settings, now, offer, guardrails: guardrails(seen, None) }
    }

    /// What holds for a run that is given `provider` in the place of the Configuration's own.
    pub fn guardrails_with(&self, provider: Option<&ObjectName>) -> Guardrails<'a> {
        guardrails(self.seen, provider)
    }

    /// The Configuration is being deleted, or is gone.
    pub fn is_deleted(&self) -> bool {
        self.seen.configuration.as_ref().is_none_or(Configuration::is_deleted)
    }

    pub fn annotation(&self, key: &str) -> Option<&'a str> {
        self.seen.configuration.as_ref()?.annotation(key)
    }

    /// The value of the `reconcile` annotation.
    pub fn requested_run(&self) -> Option<String> {
        requested_run(self.seen.configuration.as_ref()?)
    }

    /// What the state's Secrets hold, if they can be read.
    pub fn state_content(&self) -> Option<&'a Content> {
        self.seen.state.as_ref()?.content()
    }

    /// A namespace that is being deleted admits no new Secret, so the report then goes to the controller's.
    pub fn report_secret(&self) -> ObjectName {
        let name = &self.seen.name;
        if self.seen.namespace_is_deleted {
            name.report_in(&self.settings.own_namespace)
        } else {
            name.report()
        }
    }

    pub fn connection_secret(&self) -> Option<ObjectName> {
        connection::secret_of(
            self.seen.configuration.as_ref()?,
            &self.seen.name.namespace,
            self.seen.ledger.as_ref(),
        )
    }

    pub fn default_backend(&self) -> Option<Backend> {
        self.settings.default_backend(&self.seen.name)
    }

    /// Where the spec asks for the state to be.
    pub fn wanted_place(&self, configuration: &Configuration) -> Checked<Wanted> {
        placement::wanted(&self.seen.name, &configuration.spec, self.settings.backend_namespace())
    }
}

fn guardrails<'a>(seen: &'a Observed, other_provider: Option<&ObjectName>) -> Guardrails<'a> {
    let spec = seen.configuration.as_ref().map(|it| &it.spec);
    // What was made under one Provider's policies does not escape them when the spec names another.
    let deployed = seen.ledger.as_ref().and_then(|it| it.deployed.work.as_ref()?.recipe.provider.clone());
    let providers: Vec<_> = [spec.and_then(|it| it.provider()), deployed, other_provider.cloned()]
        .into_iter()
        .flatten()
        .collect();
    let windows = spec.and_then(|it| it.windows.as_deref()).unwrap_or_default();
    Guardrails::new(seen.policies.iter().map(|it| &**it), &seen.namespace_labels, &providers, windows)
}

pub fn after(time: Timestamp, delay: Duration) -> Timestamp {
    time.checked_add(delay).unwrap_or(Timestamp::MAX)
}

pub fn requested_run(configuration: &Configuration) -> Option<String> {
    configuration.annotation(RECONCILE).map(|text| text::line(text, 256))
}
