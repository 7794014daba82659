//! What the controller reads of the model.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::api::ObjectMeta;
use serde_json::json;

use super::step::{DependencyState, Fault, ProviderState};
use super::world::{Reading, World};
use crate::api::names::ObjectName;
use crate::api::{Configuration, ConfigurationSpec, Provider};
use crate::controller::configuration::observed::dependency::{Dependency, Readiness};
use crate::controller::configuration::observed::placement::Placement;
use crate::controller::configuration::observed::provider::ProviderView;
use crate::controller::configuration::observed::{
    self, ControllerView, FluxView, Following, GitView, JobView, LifecycleView, NamespaceView, Observed,
    OutputsView, References, RequestsView, RunView, RunnerView, StateView, StatesView,
};
use crate::model::key::Key;
use crate::model::ledger::Run;
use crate::model::module::outputs::Output;
use crate::model::run::record::Record;
use crate::model::state::claim::Claim;
use crate::model::state::{Location, RequestedLocation, Stored};
use crate::store::objects;

impl World {
    pub fn read(&self) -> Reading {
        Reading { observed: self.observe(), record: self.record.clone() }
    }

    pub fn observe(&self) -> Observed {
        let configuration = self.configuration.as_ref();
        let ledger = self.ledger.as_ref();
        let is_deleted = configuration.is_some_and(Configuration::is_deleted);
        let placement = Placement { owner: &self.name, configuration, ledger, settings: &self.settings };
        let current = placement.current(None);
        // The model's states are in the controller's namespace, so only the Secret itself can be deleted.
        let is_going =
            self.namespace_is_deleted && self.known_suffix().is_some_and(|suffix| suffix.starts_with('s'));
        let fallback = if is_going { placement.fallback() } else { None };
        let destination = fallback.or(placement.destination());
        let lineage = ledger.and_then(|ledger| ledger.state.external()?.lineage());
        let first = lineage.map(|lineage| ObjectName::claim(&self.settings.own_namespace, lineage));
        let claims = Vec::from_iter(first.and_then(|name| {
            if self.has_rival {
                Some(Claim { name, owner: ObjectName::new("n", "rival"), sample: Default::default() })
            } else {
                self.claims.get(&name).cloned()
            }
        }));
        let last_good = ledger.and_then(|ledger| self.snapshots.get(&ledger.outputs.last_good_copy()?));
        let reads_leftovers = match ledger {
            Some(ledger) => ledger.upstream.is_some(),
            None => configuration.is_some_and(Configuration::has_finalizer),
        };
        Observed {
            name: self.name.clone(),
            configuration: self.configuration.clone(),
            references: self.references(configuration.map(|configuration| &configuration.spec)),
            ledger: self.ledger.clone(),
            lifecycle: LifecycleView {
                leftovers: if reads_leftovers { self.upstream.clone() } else { None },
                successor: None,
                dependants: Vec::from_iter((self.has_dependant && is_deleted).then(|| "app".into())),
                ledger_restored_at: None,
                crd_is_deleted: self.crd_is_deleted && is_deleted,
            },
            namespace: NamespaceView {
                uid: Some("n".into()),
                labels: BTreeMap::new(),
                is_deleted: self.namespace_is_deleted,
                is_newer_than_state: false,
                state_bytes: 0,
            },
            git: GitView {
                polling: self.polling(),
                pull_requests: Following::Off,
                pull_request_provider: None,
            },
            requests: RequestsView {
                approvals: self.approvals.clone(),
                are_authors_proven: false,
                previews: self.previews.clone(),
                preview_references: observed::next_preview(&self.previews)
                    .and_then(|preview| preview.spec.configuration_spec.as_ref())
                    .map(|spec| self.references(Some(spec))),
                import: None,
            },
            runner: RunnerView {
                current: ledger.and_then(|ledger| Some(self.run(ledger.runs.current.as_ref()?))),
                pods: self.pods.iter().map(|pod| pod.view(self.has(Fault::ImageIsMissing))).collect(),
                has_record: self.record.is_some(),
                has_inputs: self.inputs.is_some(),
                last_inputs: self.inputs.clone(),
                unreported: ledger.and_then(|ledger| self.record_of(ledger.runs.unreported.as_ref()?)),
            },
            state: StatesView {
                current: current.map(|place| self.state_view(place)),
                destination: destination.map(|place| self.state_view(place)),
                claims,
            },
            outputs: OutputsView {
                kept: if ledger.is_some_and(|ledger| ledger.outputs.are_kept) {
                    self.kept_outputs.clone()
                } else {
                    None
                },
                last_good: last_good.and_then(|copy| copy.summary.outputs.clone()),
                connection: if configuration.is_some() { self.connection.clone() } else { None },
            },
            controller: ControllerView {
                since: Timestamp::UNIX_EPOCH,
                slot: self.turn,
                policies: self.policies.clone(),
                has_notifiers: self.serial.is_multiple_of(2),
                fresh_key: Key(self.serial.to_string()),
                refusals: Default::default(),
            },
        }
    }

    fn references(&self, spec: Option<&ConfigurationSpec>) -> References {
        References {
            provider: spec.and_then(ConfigurationSpec::provider).map(|_| self.provider_view()),
            has_too_much_input: false,
            files: Ok(Default::default()),
            secrets: BTreeMap::new(),
            config_maps: BTreeMap::new(),
            dependencies: self.dependencies(spec.is_some_and(|spec| !spec.dependencies("").is_empty())),
            flux: FluxView::Off,
        }
    }

    fn provider_view(&self) -> ProviderView {
        let reference = json!({"name": "s", "namespace": "default", "key": "k"});
        let mut spec = json!({"provider": "custom", "region": "north", "credentials": {"source": "Secret", "secretRef": reference}});
        let mut secret = None;
        match self.provider {
            ProviderState::Ready { token } => {
                secret = Some(objects::secret(
                    ObjectMeta::default(),
                    "Opaque",
                    "k",
                    format!("TOKEN: \"{token}\"").into(),
                ))
            }
            ProviderState::Withheld => spec["allowedNamespaces"] = json!({"matchLabels": {"team": "other"}}),
            ProviderState::Missing => spec = json!(null),
        }
        let provider =
            serde_json::from_value::<Option<_>>(spec).unwrap().map(|spec| Provider::new("default", spec));
        ProviderView {
            name: ObjectName::new("default", "default"),
            provider,
            namesake: None,
            secret,
            namespace_labels: BTreeMap::new(),
        }
    }

    fn dependencies(&self, is_wired: bool) -> BTreeMap<String, Dependency> {
        let dependency = match self.dependency {
            DependencyState::Ready { output } => Dependency {
                readiness: Readiness::Ready,
                is_applied: true,
                outputs_digest: Some(output.to_string()),
                outputs: [(
                    "o".into(),
                    Output { text: output.to_string(), is_string: true, sensitive: false, type_: None },
                )]
                .into(),
                output_names: "o".into(),
                follower: Some(self.dependency_as_follower()),
                ..Dependency::default()
            },
            DependencyState::Failing => Dependency {
                readiness: Readiness::NotReady { reason: "ApplyFailed".into() },
                ..Dependency::default()
            },
            DependencyState::Missing => return BTreeMap::new(),
        };
        is_wired.then(|| ("network".into(), dependency)).into_iter().collect()
    }

    fn record_of(&self, run: &Run) -> Option<Record> {
        self.record.clone().filter(|record| record.run == run.job.name)
    }

    fn run(&self, run: &Run) -> RunView {
        let job = &run.job.name;
        let refusal = self.has(Fault::PodsAreRefused).then(|| "exceeded quota: count/pods".to_owned());
        let holds_no_lease = run.backend.is_some() || !run.operation().writes_state();
        let inputs = self.inputs.as_ref().filter(|inputs| inputs.run == *job);
        RunView {
            checks: BTreeMap::new(),
            record: self.record_of(run),
            work: inputs.map(|inputs| inputs.work.clone()),
            time_limit: inputs.map(|inputs| inputs.time_limit()),
            job: self.jobs.get(job).map(|has_made_pod| JobView { is_over: *has_made_pod, refusal }),
            is_unreachable: holds_no_lease && self.has(Fault::NodeIsUnreachable),
        }
    }

    fn state_view(&self, (location, request): (Location, RequestedLocation)) -> StateView {
        let base =
            if self.is_state_unmarked { ObjectMeta::default() } else { location.metadata(&self.name, 0) };
        let lock = self.locks.get(&location.suffix).cloned();
        StateView {
            stored: self.states.get(&location.suffix).map(|content| Stored {
                pieces: vec![base],
                content: Some(content.clone()),
                staged: 0,
            }),
            holder_is_unreachable: self.has(Fault::NodeIsUnreachable)
                && lock.as_ref().is_some_and(|lock| lock.info.runner.is_some()),
            has_lease: true,
            lock,
            location,
            request,
        }
    }
}
