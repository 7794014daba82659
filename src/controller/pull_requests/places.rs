//! Where each Configuration stands among those that share a comment. Pure.

use std::collections::BTreeMap;

use super::projects::Followed;
use super::session::Subscribers;
use crate::api::names::ObjectName;
use crate::model::pull_request::row::Place;
use crate::model::set::graph::{self, Graph};

pub fn places(followed: &Followed, subscribers: &Subscribers) -> BTreeMap<ObjectName, Place> {
    let dependencies = subscribers
        .iter()
        .map(|(name, subscriber)| ((*name).clone(), subscriber.subscription.dependencies.clone()));
    let graph: Graph<ObjectName> = dependencies.collect();
    let (waves, in_cycles) = graph::waves(&graph);
    let numbered = waves.into_iter().chain([in_cycles]).enumerate();
    let mut places = BTreeMap::new();
    for (wave, names) in numbered {
        places.extend(names.into_iter().map(|name| (name.clone(), Place { wave, ..Place::default() })));
    }
    for (name, subscriber) in subscribers {
        let subscription = &subscriber.subscription;
        let stage = followed.view_for(subscription).member(&name.name).map(|member| member.stage.clone());
        places.entry((*name).clone()).and_modify(|place| place.stage = stage);
        for producer in subscription.producers.iter().filter(|producer| producer.namespace == name.namespace)
        {
            places.entry(producer.clone()).and_modify(|place| place.readers.push(name.name.clone()));
        }
    }
    places
}
