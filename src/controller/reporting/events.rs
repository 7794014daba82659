//! Reporting a transition with one log line and one Event.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Client;
use kube::api::ObjectMeta;
use tracing::{debug, info};

use super::event_message::EventMessage;
use crate::api::names::{self, ObjectName};
use crate::store::objects::{self, Object};
use crate::text;

const MAX_MESSAGE: usize = 1024;

/// Events are best effort, so a failure to create one does not fail the reconcile. kube's `Recorder`
/// is not used, because it folds Events with different messages into the first.
pub async fn create<K: Object>(
    client: &Client,
    name: &ObjectName,
    object: Option<&K>,
    run: Option<u32>,
    message: &EventMessage,
) {
    let text = text::line(&message.message, MAX_MESSAGE);
    info!(reason = %message.reason, run, "{text}");
    let Some(object) = object else { return };
    let now = Timestamp::now();
    let event = Event {
        metadata: ObjectMeta {
            namespace: Some(name.namespace.clone()),
            // Events of one second are listed in the order of their names.
            name: Some(format!("{}.{:x}", names::fit(&name.name, 200), now.as_nanosecond())),
            ..ObjectMeta::default()
        },
        involved_object: object.object_ref(&()),
        type_: Some(if message.is_warning { "Warning" } else { "Normal" }.into()),
        reason: Some(message.reason.clone()),
        message: Some(text),
        source: Some(EventSource { component: Some(names::CONTROLLER.into()), host: None }),
        first_timestamp: Some(Time(now)),
        last_timestamp: Some(Time(now)),
        count: Some(1),
        ..Event::default()
    };
    if let Err(error) = objects::create(client, &event).await {
        debug!("the Event is not created: {error}");
    }
}
