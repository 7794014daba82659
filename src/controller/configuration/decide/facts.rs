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
use crate::model::spec::placement::{self, Wanted};
use crate::model::state::Content;
use crate::text;

pub struct Facts<'a> {
    pub seen: &'a Observed,
    pub settings: &'a Settings,
    pub now: Timestamp,
    /// What the Provider offers. `None` if the Configuration uses none.
    pub offer: Option<Result<Offer, Unavailable>>,
}

impl<'a> Facts<'a> {
    pub fn new(seen: &'a Observed, settings: &'a Settings, now: Timestamp) -> Self {
        let offer = seen.provider.as_ref().map(|view| provider::offer(view, &seen.name.namespace, settings));
        Self { seen, settings, now, offer }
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
        self.annotation(RECONCILE).map(|text| text::line(text, 256))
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

    pub fn default_backend(&self) -> Option<Backend> {
        self.settings.default_backend(&self.seen.name)
    }

    /// Where the spec asks for the state to be.
    pub fn wanted_place(&self, configuration: &Configuration) -> Checked<Wanted> {
        placement::wanted(&self.seen.name, &configuration.spec, self.settings.backend_namespace())
    }
}

pub fn after(time: Timestamp, delay: Duration) -> Timestamp {
    time.checked_add(delay).unwrap_or(Timestamp::MAX)
}
