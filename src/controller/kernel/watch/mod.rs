//! Watches carry only metadata and only trigger reconciles: a reconcile reads what it needs from the API
//! server.

pub mod dispatcher;
pub mod event;
pub mod key;
pub mod name_index;
pub mod read_index;
pub mod retry;

use std::any::TypeId;
use std::fmt::Debug;

use futures::stream::{self, LocalBoxStream};
use futures::{Stream, StreamExt};
use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use kube::runtime::reflector::{self, Store};
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;

use self::retry::{has_expired, retrying};
use super::metrics::KernelMetrics;
use crate::api::ResourceKind;
use crate::store::meta::Meta;

type Events = LocalBoxStream<'static, Event<ObjectMeta>>;

/// A watch on one kind, in all namespaces.
pub struct Watch {
    id: WatchId,
    open: Box<dyn FnOnce(Client, Config, KernelMetrics) -> Events>,
}

/// Equal for two watches that can share a connection.
#[derive(Clone, PartialEq)]
struct WatchId {
    kind: ResourceKind,
    config: Config,
    /// What each object is decoded as, which decides what its metadata says.
    decoded_as: TypeId,
    fills_a_store: bool,
}

impl Watch {
    pub fn metadata<K: Resource<DynamicType = ()> + Clone + Debug + 'static>(kind: ResourceKind) -> Self {
        Self::decoded_as::<Meta<K>>(kind)
    }

    /// For a type that makes its metadata out of more than the object's own.
    pub fn decoded_as<K>(kind: ResourceKind) -> Self
    where
        K: Resource<DynamicType = ()> + Into<ObjectMeta> + DeserializeOwned + Clone + Debug + Send + 'static,
    {
        Self::new::<K>(kind, false, |client, config, metrics| {
            into_metadata(watch(Api::<K>::all(client), &K::plural(&()), config, metrics), K::into)
        })
    }

    /// For a kind whose CRD need not be installed.
    pub fn dynamic(kind: ResourceKind, resource: ApiResource) -> Self {
        Self::new::<DynamicObject>(kind, false, move |client, config, metrics| {
            let api = Api::<DynamicObject>::all_with(client, &resource);
            into_metadata(watch(api, &resource.plural, config, metrics), |object| object.metadata)
        })
    }

    /// Also keeps the whole objects in a store, which `on_open` is given. The store has each event before any reconciler does.
    pub fn reflected<K>(kind: ResourceKind, on_open: impl FnOnce(Store<K>) + 'static) -> Self
    where
        K: Resource<DynamicType = ()> + DeserializeOwned + Clone + Debug + Send + 'static,
    {
        Self::new::<K>(kind, true, |client, config, metrics| {
            let (store, mut writer) = reflector::store();
            on_open(store);
            let events = watch(Api::<K>::all(client), &K::plural(&()), config, metrics);
            into_metadata(events.inspect(move |event| writer.apply_watcher_event(event)), |object| {
                object.meta().clone()
            })
        })
    }

    pub fn labels(mut self, selector: &str) -> Self {
        self.id.config = self.id.config.labels(selector);
        self
    }

    pub fn fields(mut self, selector: &str) -> Self {
        self.id.config = self.id.config.fields(selector);
        self
    }

    pub fn page_size(mut self, size: u32) -> Self {
        self.id.config = self.id.config.page_size(size);
        self
    }

    fn new<K: 'static>(
        kind: ResourceKind,
        fills_a_store: bool,
        open: impl FnOnce(Client, Config, KernelMetrics) -> Events + 'static,
    ) -> Self {
        Self {
            id: WatchId { kind, config: Config::default(), decoded_as: TypeId::of::<K>(), fills_a_store },
            open: Box::new(open),
        }
    }

    fn open(self, client: Client, metrics: KernelMetrics) -> Events {
        (self.open)(client, self.id.config, metrics)
    }
}

fn watch<K>(
    api: Api<K>,
    plural: &str,
    config: Config,
    metrics: KernelMetrics,
) -> impl Stream<Item = Event<K>> + use<K>
where
    K: Resource + DeserializeOwned + Clone + Debug + Send + 'static,
{
    let without_errors = move |event: watcher::Result<Event<K>>| match event {
        Ok(event) => vec![event],
        Err(error) => {
            if !has_expired(&error) {
                metrics.count_watch_error();
            }
            // A kind whose CRD is gone has no objects, and must not block the other watches.
            let is_unserved = matches!(&error, watcher::Error::InitialListFailed(kube::Error::Api(status)) if status.code == 404);
            if is_unserved { vec![Event::Init, Event::InitDone] } else { Vec::new() }
        }
    };
    retrying(plural.into(), watcher::watcher(api, config)).map(without_errors).flat_map(stream::iter)
}

fn into_metadata<K: 'static>(
    events: impl Stream<Item = Event<K>> + 'static,
    metadata: fn(K) -> ObjectMeta,
) -> Events {
    let translate = move |event| match event {
        Event::Apply(object) => Event::Apply(metadata(object)),
        Event::Delete(object) => Event::Delete(metadata(object)),
        Event::InitApply(object) => Event::InitApply(metadata(object)),
        Event::Init => Event::Init,
        Event::InitDone => Event::InitDone,
    };
    events.map(translate).boxed_local()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Preview;
    use crate::store::meta::Addressed;

    #[test]
    fn watches_share_a_connection_only_if_they_decode_alike() {
        let plain = || Watch::metadata::<Preview>(ResourceKind::Preview).id;
        assert!(plain() == plain());
        assert!(plain() != Watch::decoded_as::<Addressed<Preview>>(ResourceKind::Preview).id);
    }
}
