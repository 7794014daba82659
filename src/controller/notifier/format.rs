//! A message in the form that a receiver expects. Pure.
//!
//! Names and errors come from tenants, so both go only into fields that no receiver reads as markup.

use serde_json::{Value, json};

use crate::api::{NotifierEvent, NotifierFormat};
use crate::model::notification::Notification;
use crate::model::run::rules::Writes;
use crate::text;

const LINK: &str = "Open in the console";

/// The content type and the body.
pub fn render(format: NotifierFormat, notification: &Notification) -> (&'static str, Value) {
    match format {
        NotifierFormat::CloudEvents => {
            ("application/cloudevents+json; charset=utf-8", cloud_event(notification))
        }
        NotifierFormat::Slack => ("application/json", slack(notification)),
        NotifierFormat::Teams => ("application/json", teams(notification)),
    }
}

/// The last part of a CloudEvent's type, and what people read.
fn event_labels(event: NotifierEvent) -> (&'static str, &'static str) {
    match event {
        NotifierEvent::AwaitingApproval => ("awaiting-approval", "awaits approval"),
        NotifierEvent::Applied => ("applied", "is applied"),
        NotifierEvent::Failed => ("failed", "has failed"),
        NotifierEvent::Stalled => ("stalled", "is stalled"),
        NotifierEvent::Drifted => ("drifted", "has drifted"),
        NotifierEvent::Destroyed => ("destroyed", "is destroyed"),
    }
}

fn title(notification: &Notification) -> String {
    match notification
        .run
        .as_ref()
        .filter(|run| run.operation.writes() == Writes::State && notification.event == NotifierEvent::Applied)
    {
        Some(_) => format!("The state of Configuration {} has changed", notification.configuration),
        None => {
            format!("Configuration {} {}", notification.configuration, event_labels(notification.event).1)
        }
    }
}

fn cloud_event(notification: &Notification) -> Value {
    json!({
        "specversion": "1.0",
        "id": notification.id,
        "type": format!("dev.oam.core.terraform.configuration.{}", event_labels(notification.event).0),
        "source": format!("/apis/terraform.core.oam.dev/v1beta2/namespaces/{}/configurations", notification.configuration.namespace),
        "subject": notification.configuration.name,
        "time": notification.time,
        "datacontenttype": "application/json",
        "data": notification,
    })
}

/// `text` is for push notifications. Slack reads `text` as markup, so `text` has no names: a name may look
/// like a domain.
fn slack(notification: &Notification) -> Value {
    let section = |text: &str| {
        let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        json!({"type": "section", "text": {"type": "plain_text", "emoji": false, "text": text::line(&escaped, 3000)}})
    };
    // A button would need an app to handle clicks. The URL has only the chart's value and names.
    let link =
        |url| json!({"type": "section", "text": {"type": "mrkdwn", "text": format!("<{url}|{LINK}>")}});
    let blocks = [&title(notification), &notification.message, &notification.command]
        .map(|text| section(text))
        .into_iter()
        .chain(notification.link.as_ref().map(link));
    json!({
        "text": format!("A Configuration {}", event_labels(notification.event).1),
        "blocks": Vec::from_iter(blocks),
        "unfurl_links": false,
        "unfurl_media": false,
    })
}

/// An Adaptive Card reads a `TextBlock` as Markdown, and a `TextRun` as plain text.
fn teams(notification: &Notification) -> Value {
    let block = |text: &str, weight: &str, font: &str| json!({"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, "weight": weight, "fontType": font}]});
    let body = [
        block(&title(notification), "Bolder", "Default"),
        block(&notification.message, "Default", "Default"),
        block(&notification.command, "Default", "Monospace"),
    ];
    let mut card = json!({"type": "AdaptiveCard", "version": "1.4", "body": body});
    if let Some(url) = &notification.link {
        card["actions"] = json!([{"type": "Action.OpenUrl", "title": LINK, "url": url}]);
    }
    json!({"type": "message", "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}]})
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::names::ObjectName;

    /// The `type` of each object whose `text` has `part`.
    fn types_containing(value: &Value, part: &str) -> Vec<Value> {
        let children = value
            .as_object()
            .into_iter()
            .flat_map(|object| object.values())
            .chain(value.as_array().into_iter().flatten());
        let own = value["text"].as_str().filter(|text| text.contains(part)).map(|_| value["type"].clone());
        own.into_iter().chain(children.flat_map(|child| types_containing(child, part))).collect()
    }

    #[test]
    fn a_tenants_text_goes_only_where_it_is_not_markup() {
        let notification = Notification {
            id: "1".into(),
            event: NotifierEvent::Failed,
            time: Default::default(),
            configuration: ObjectName::new("n", "tenant.example"),
            message: "tenant <!channel> <https://a.example|b> [c](https://d.example) <at>all</at>".repeat(60),
            command: "kubectl tf status tenant.example".into(),
            link: None,
            run: None,
        };
        let slack = slack(&notification);
        let teams = teams(&notification);
        assert_eq!(types_containing(&slack, "tenant"), ["plain_text"; 3]);
        assert_eq!(types_containing(&teams, "tenant"), ["TextRun"; 3]);
        assert!(!slack.to_string().contains('<'));
        assert!(slack["blocks"][1]["text"]["text"].as_str().unwrap().len() <= 3000);
    }
}
