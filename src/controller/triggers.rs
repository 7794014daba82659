//! Watches, which say when to look at an object again. They carry no data and fill no cache.

use std::fmt::Debug;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Event as CoreEvent, Namespace, Pod, Secret};
use kube::core::PartialObjectMeta as Meta;
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::UnboundedSender;
use tracing::{debug, warn};

use super::Context;
use super::interests::Subject;
use crate::api::names::{ID_LABEL, ObjectName};
use crate::api::{Configuration, Provider};
use crate::text;

const RETRY: Duration = Duration::from_secs(2);

enum Trigger {
    Configuration(ObjectName),
    Provider(ObjectName),
    /// Goes to whoever has an interest in it.
    Changed(Subject),
    /// A watch has listed everything anew, and cannot tell what was deleted while it was down.
    Listed,
}

pub struct Triggers {
    /// Each has yet to list its objects for the first time.
    watches: Vec<BoxStream<'static, Trigger>>,
}

impl Triggers {
    pub fn new(client: &Client) -> Self {
        let (all, ours) = (Config::default(), Config::default().labels(ID_LABEL));
        let refusals = Config::default().fields("reason=FailedCreate,involvedObject.kind=Job");
        let watches = vec![
            watch(client, all.clone(), |it: &Meta<Configuration>| {
                vec![Trigger::Configuration(name(it)), Trigger::Changed(Subject::Configuration(name(it)))]
            }),
            watch(client, all.clone(), |it: &Meta<ConfigMap>| {
                vec![Trigger::Changed(Subject::ConfigMap(name(it)))]
            }),
            watch(client, all.clone(), |it: &Meta<Provider>| {
                vec![Trigger::Provider(name(it)), Trigger::Changed(Subject::Provider(name(it)))]
            }),
            watch(client, all.clone(), |it: &Meta<Secret>| {
                owner(it).into_iter().chain([Trigger::Changed(Subject::Secret(name(it)))]).collect()
            }),
            watch(client, ours.clone(), owner::<Meta<Job>>),
            watch(client, ours, owner::<Meta<Pod>>),
            watch(client, Config::default().labels("tfstate=true"), |it: &Meta<Lease>| {
                vec![Trigger::Changed(Subject::Lease(name(it)))]
            }),
            watch(client, all, |it: &Meta<Namespace>| {
                vec![Trigger::Changed(Subject::Namespace(it.name_any()))]
            }),
            watch(client, refusals, |it: &CoreEvent| {
                let job = ObjectName::new(
                    it.namespace().unwrap_or_default(),
                    it.involved_object.name.clone().unwrap_or_default(),
                );
                vec![Trigger::Changed(Subject::Job(job))]
            }),
        ];
        Self { watches }
    }

    /// Calls `on_synced` once every watch is running. No pass may start before that, or a change
    /// could fall between its read and the start of the watch.
    pub async fn route(
        self,
        context: &Context,
        configurations: UnboundedSender<ObjectName>,
        providers: UnboundedSender<ObjectName>,
        on_synced: impl FnOnce(),
    ) {
        // Sending fails only when the queue is being shut down.
        let send = |queue: &UnboundedSender<_>, names: Vec<ObjectName>| {
            names
                .into_iter()
                .filter(|name| context.settings.serves(&name.namespace))
                .for_each(|name| drop(queue.send(name)))
        };
        let deliver = |trigger| match trigger {
            Trigger::Configuration(name) => send(&configurations, vec![name]),
            Trigger::Provider(name) => send(&providers, vec![name]),
            Trigger::Changed(subject) => {
                send(&configurations, context.configurations.dependants(&subject));
                send(&providers, context.providers.dependants(&subject));
            }
            Trigger::Listed => {
                send(&configurations, context.configurations.everyone());
                send(&providers, context.providers.everyone());
            }
        };
        let mut watches = self.watches;
        for watch in &mut watches {
            while let Some(trigger) = watch.next().await.filter(|it| !matches!(it, Trigger::Listed)) {
                deliver(trigger);
            }
        }
        on_synced();
        stream::select_all(watches).map(deliver).collect::<()>().await;
    }
}

fn name(object: &impl Resource) -> ObjectName {
    ObjectName::of(object.meta())
}

fn owner<K: Resource>(object: &K) -> Vec<Trigger> {
    ObjectName::owner_of(object.meta()).map(Trigger::Configuration).into_iter().collect()
}

fn watch<K>(client: &Client, config: Config, triggers: fn(&K) -> Vec<Trigger>) -> BoxStream<'static, Trigger>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let translate = move |event| async move {
        match event {
            Ok(Event::Apply(object) | Event::Delete(object) | Event::InitApply(object)) => triggers(&object),
            Ok(Event::InitDone) => vec![Trigger::Listed],
            Ok(Event::Init) => Vec::new(),
            Err(error) => {
                pause_after(&K::plural(&()), &error).await;
                // A kind whose CRD is gone has no objects, and must not hold the other watches up.
                let is_unserved = matches!(&error, watcher::Error::InitialListFailed(kube::Error::Api(status)) if status.code == 404);
                is_unserved.then_some(Trigger::Listed).into_iter().collect()
            }
        }
    };
    watcher::watcher(Api::<K>::all(client.clone()), config).then(translate).flat_map(stream::iter).boxed()
}

pub async fn pause_after(what: &str, error: &watcher::Error) {
    match error {
        watcher::Error::WatchError(status) if status.code == 410 => return debug!("listing {what} anew"),
        error => warn!("cannot watch {what}: {}", text::line(&text::causes(error), 500)),
    }
    tokio::time::sleep(RETRY).await;
}
