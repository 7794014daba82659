//! Passing each watch's events to the reconcilers that asked for that watch.

use std::collections::HashSet;
use std::rc::Rc;

use futures::StreamExt;
use futures::stream::{LocalBoxStream, SelectAll};
use kube::Client;
use kube::api::ObjectMeta;
use kube::runtime::watcher::Event;

use super::event::{WatchEvent, WatchedObject};
use super::key::ListedVersions;
use super::{Watch, WatchId};
use crate::controller::kernel::metrics::KernelMetrics;

pub type Listener = Rc<dyn Fn(&WatchEvent)>;

pub struct Dispatcher {
    client: Client,
    metrics: KernelMetrics,
    listeners: Vec<Listener>,
    /// Each event comes with the index of its watch in `watches` and in `lists`.
    events: SelectAll<LocalBoxStream<'static, (usize, Event<ObjectMeta>)>>,
    watches: Vec<(WatchId, Vec<Listener>)>,
    /// The objects received so far by each list in progress.
    lists: Vec<ListedVersions>,
}

impl Dispatcher {
    pub fn new(client: Client, metrics: KernelMetrics) -> Self {
        Self {
            client,
            metrics,
            listeners: Vec::new(),
            events: SelectAll::new(),
            watches: Vec::new(),
            lists: Vec::new(),
        }
    }

    pub fn subscribe(&mut self, watches: Vec<Watch>, listener: Listener) {
        for watch in watches {
            if let Some((_, listeners)) = self.watches.iter_mut().find(|(id, _)| *id == watch.id) {
                listeners.push(listener.clone());
                continue;
            }
            let index = self.watches.len();
            self.watches.push((watch.id.clone(), vec![listener.clone()]));
            self.lists.push(ListedVersions::new());
            let events = watch.open(self.client.clone(), self.metrics.clone());
            self.events.push(events.map(move |event| (index, event)).boxed_local());
        }
        self.listeners.push(listener);
    }

    /// Returns once every watch has its first list. Until then a change counts as part of that list.
    pub async fn sync(&mut self) {
        let mut complete = HashSet::new();
        while complete.len() < self.watches.len()
            && let Some((index, event)) = self.events.next().await
        {
            match event {
                Event::Init => {
                    complete.remove(&index);
                    self.start_list(index);
                }
                Event::InitApply(metadata) | Event::Apply(metadata) => {
                    self.add_to_list(index, metadata, true)
                }
                Event::Delete(metadata) => self.add_to_list(index, metadata, false),
                Event::InitDone => _ = complete.insert(index),
            }
        }
        self.listeners.iter().for_each(|listener| listener(&WatchEvent::Synced(&self.lists)));
        (0..self.watches.len()).for_each(|index| self.end_list(index));
    }

    pub async fn run(mut self) {
        while let Some((index, event)) = self.events.next().await {
            match event {
                Event::Apply(metadata) => {
                    self.send(index, &WatchEvent::Changed(&self.object(index, metadata, true)))
                }
                Event::Delete(metadata) => {
                    self.send(index, &WatchEvent::Changed(&self.object(index, metadata, false)))
                }
                Event::Init => self.start_list(index),
                Event::InitApply(metadata) => self.add_to_list(index, metadata, true),
                Event::InitDone => self.end_list(index),
            }
        }
    }

    fn start_list(&mut self, index: usize) {
        self.lists[index].clear();
        self.send(index, &WatchEvent::ListStarted(self.watches[index].0.kind));
    }

    fn add_to_list(&mut self, index: usize, metadata: ObjectMeta, exists: bool) {
        let object = self.object(index, metadata, exists);
        self.lists[index].insert(object.key, object.version);
        self.send(index, &WatchEvent::Listed(&object));
    }

    fn end_list(&mut self, index: usize) {
        let listed = std::mem::take(&mut self.lists[index]);
        self.send(index, &WatchEvent::ListEnded(self.watches[index].0.kind, &listed));
    }

    fn object(&self, index: usize, metadata: ObjectMeta, exists: bool) -> WatchedObject {
        WatchedObject::new(self.watches[index].0.kind, metadata, exists)
    }

    fn send(&self, index: usize, event: &WatchEvent) {
        self.watches[index].1.iter().for_each(|listener| listener(event));
    }
}
