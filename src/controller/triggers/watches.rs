//! Watches on metadata. Only that on ConfigurationPolicies carries data and fills a cache.

use std::fmt::Debug;

use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Event as CoreEvent, Namespace, Pod, Secret};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{DynamicObject, ObjectMeta};
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, CustomResourceExt, Resource};
use serde::de::DeserializeOwned;

use crate::api::names::ID_LABEL;
use crate::api::{Approval, Configuration, ConfigurationPolicy, FluxKind, Notifier, Preview, Provider};
use crate::controller::runtime::context::Context;
use crate::controller::runtime::leader_state::LeaderState;
use crate::controller::runtime::subject::Kind;
use crate::controller::runtime::watch::{has_expired, retrying};
use crate::store::flux;
use crate::store::meta::{Addressed, Meta};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Watched {
    Objects(Kind),
    /// Runner pods that have not ended.
    Pods,
    /// Events that say that a Job's pod was refused.
    Refusals,
}

impl Watched {
    /// Whether a checkpoint accounts for the Configurations that its objects stand for.
    pub fn has_checkpoints(self) -> bool {
        matches!(self, Self::Objects(Kind::Configuration | Kind::Secret))
    }
}

pub type Watch<'a> = BoxStream<'a, (Watched, Event<ObjectMeta>)>;

pub fn all<'a>(context: &'a Context, leader: &'a LeaderState) -> Vec<Watch<'a>> {
    use Watched::{Objects, Pods, Refusals};
    let (any, ours) = (Config::default, || Config::default().labels(ID_LABEL));
    let flux = FluxKind::ALL.into_iter().filter(|_| !context.settings.flux_hosts.is_empty()).map(|kind| {
        let resource = flux::resource(kind);
        let api = Api::<DynamicObject>::all_with(context.watching.clone(), &resource);
        events(
            context,
            Objects(kind.into()),
            resource.plural,
            watcher::watcher(api, any()),
            |it| it.metadata,
            |_| {},
        )
    });
    let mut all = vec![
        watch::<Meta<Configuration>>(context, Objects(Kind::Configuration), any()),
        watch::<Meta<Provider>>(context, Objects(Kind::Provider), any()),
        watch::<Meta<Notifier>>(context, Objects(Kind::Notifier), any()),
        watch::<Addressed<Approval>>(context, Objects(Kind::Approval), any()),
        watch::<Addressed<Preview>>(context, Objects(Kind::Preview), any()),
        watch::<Meta<Secret>>(context, Objects(Kind::Secret), any()),
        watch::<Meta<ConfigMap>>(context, Objects(Kind::ConfigMap), any()),
        watch::<Meta<Namespace>>(context, Objects(Kind::Namespace), any()),
        watch::<Meta<Lease>>(context, Objects(Kind::Lease), any().labels("tfstate=true")),
        watch::<Meta<CustomResourceDefinition>>(
            context,
            Objects(Kind::Crd),
            any().fields(&format!("metadata.name={}", Configuration::crd_name())),
        ),
        watch::<Meta<Job>>(context, Objects(Kind::Job), ours()),
        watch::<Meta<Pod>>(context, Pods, ours().fields("status.phase!=Succeeded,status.phase!=Failed")),
        watch::<Meta<CoreEvent>>(
            context,
            Refusals,
            any().fields("reason=FailedCreate,involvedObject.kind=Job"),
        ),
    ];
    let policies = watcher::watcher(Api::<ConfigurationPolicy>::all(context.watching.clone()), any());
    let plural = ConfigurationPolicy::plural(&()).into();
    all.push(events(
        context,
        Objects(Kind::Policy),
        plural,
        policies,
        |it| it.metadata,
        |it| leader.note_policy(it),
    ));
    all.extend(flux);
    all
}

fn watch<K>(context: &Context, watched: Watched, config: Config) -> Watch<'_>
where
    K: Resource<DynamicType = ()> + Into<ObjectMeta> + DeserializeOwned + Clone + Debug + Send + 'static,
{
    let watcher = watcher::watcher(Api::<K>::all(context.watching.clone()), config);
    events(context, watched, K::plural(&()).into(), watcher, K::into, |_| {})
}

/// `inspect` sees each event before its object is cut down to `metadata`.
fn events<'a, K: Send + 'a>(
    context: &'a Context,
    watched: Watched,
    plural: String,
    watcher: impl Stream<Item = watcher::Result<Event<K>>> + Send + 'a,
    metadata: fn(K) -> ObjectMeta,
    inspect: impl Fn(&Event<K>) + Send + 'a,
) -> Watch<'a> {
    let without_errors = move |event: watcher::Result<Event<K>>| match event {
        Ok(event) => vec![event],
        Err(error) => {
            if !has_expired(&error) {
                context.metrics.count_watch_error();
            }
            // A kind whose CRD is gone has no objects, and must not hold the other watches up.
            let is_unserved = matches!(&error, watcher::Error::InitialListFailed(kube::Error::Api(status)) if status.code == 404);
            if is_unserved { vec![Event::Init, Event::InitDone] } else { Vec::new() }
        }
    };
    let translate = move |event| match event {
        Event::Apply(object) => Event::Apply(metadata(object)),
        Event::Delete(object) => Event::Delete(metadata(object)),
        Event::InitApply(object) => Event::InitApply(metadata(object)),
        Event::Init => Event::Init,
        Event::InitDone => Event::InitDone,
    };
    let events = retrying(plural, watcher).map(without_errors).flat_map(stream::iter).inspect(inspect);
    events.map(move |event| (watched, translate(event))).boxed()
}
