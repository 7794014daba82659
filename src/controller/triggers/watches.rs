//! Watches on metadata. They carry no data and fill no cache.

use std::fmt::Debug;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Event as CoreEvent, Namespace, Pod, Secret};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::ObjectMeta;
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, CustomResourceExt, Resource};

use crate::api::names::ID_LABEL;
use crate::api::{Configuration, Provider};
use crate::controller::runtime::context::Context;
use crate::controller::runtime::subject::Kind;
use crate::controller::runtime::watch::{has_expired, retrying};
use crate::store::meta::Meta;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Watched {
    Objects(Kind),
    /// Runner pods that have not ended.
    Pods,
    /// Events that say that a Job's pod was refused.
    Refusals,
}

pub type Watch<'a> = BoxStream<'a, (Watched, Event<ObjectMeta>)>;

pub fn all(context: &Context) -> Vec<Watch<'_>> {
    use Watched::{Objects, Pods, Refusals};
    let (any, ours) = (Config::default, || Config::default().labels(ID_LABEL));
    vec![
        watch::<Configuration>(context, Objects(Kind::Configuration), any()),
        watch::<Provider>(context, Objects(Kind::Provider), any()),
        watch::<Secret>(context, Objects(Kind::Secret), any()),
        watch::<ConfigMap>(context, Objects(Kind::ConfigMap), any()),
        watch::<Namespace>(context, Objects(Kind::Namespace), any()),
        watch::<Lease>(context, Objects(Kind::Lease), any().labels("tfstate=true")),
        watch::<CustomResourceDefinition>(
            context,
            Objects(Kind::Crd),
            any().fields(&format!("metadata.name={}", Configuration::crd_name())),
        ),
        watch::<Job>(context, Objects(Kind::Job), ours()),
        watch::<Pod>(context, Pods, ours().fields("status.phase!=Succeeded,status.phase!=Failed")),
        watch::<CoreEvent>(context, Refusals, any().fields("reason=FailedCreate,involvedObject.kind=Job")),
    ]
}

fn watch<K>(context: &Context, watched: Watched, config: Config) -> Watch<'_>
where
    K: Resource<DynamicType = ()> + Clone + Debug + 'static,
{
    let translate = move |event: watcher::Result<Event<Meta<K>>>| {
        match event {
            Ok(Event::Apply(object)) => vec![Event::Apply(object.metadata)],
            Ok(Event::Delete(object)) => vec![Event::Delete(object.metadata)],
            Ok(Event::InitApply(object)) => vec![Event::InitApply(object.metadata)],
            Ok(Event::Init) => vec![Event::Init],
            Ok(Event::InitDone) => vec![Event::InitDone],
            Err(error) => {
                if !has_expired(&error) {
                    context.metrics.count_watch_error();
                }
                // A kind whose CRD is gone has no objects, and must not hold the other watches up.
                let is_unserved = matches!(&error, watcher::Error::InitialListFailed(kube::Error::Api(status)) if status.code == 404);
                if is_unserved { vec![Event::Init, Event::InitDone] } else { Vec::new() }
            }
        }
    };
    let events =
        retrying(K::plural(&()).into(), watcher::watcher(Api::all(context.watching.clone()), config))
            .map(translate);
    events.flat_map(stream::iter).map(move |event| (watched, event)).boxed()
}
