//! A message in the form that a receiver expects. Pure.
//!
//! Names and errors come from tenants, so they go only into fields that no receiver reads as markup.

use serde_json::{Value, json};

use crate::api::{NotifierEvent, NotifierFormat};
use crate::model::notification::Notification;
use crate::model::run::rules::Writes;
use crate::text;

const LINK: &str = "Open in the console";

/// The content type and the body.
pub fn render(format: NotifierFormat, it: &Notification) -> (&'static str, Value) {
    match format {
        NotifierFormat::CloudEvents => ("application/cloudevents+json; charset=utf-8", cloud_event(it)),
        NotifierFormat::Slack => ("application/json", slack(it)),
        NotifierFormat::Teams => ("application/json", teams(it)),
    }
}

/// The last part of a CloudEvent's type, and what people read.
fn words(event: NotifierEvent) -> (&'static str, &'static str) {
    match event {
        NotifierEvent::AwaitingApproval => ("awaiting-approval", "awaits approval"),
        NotifierEvent::Applied => ("applied", "is applied"),
        NotifierEvent::Failed => ("failed", "has failed"),
        NotifierEvent::Stalled => ("stalled", "is stalled"),
        NotifierEvent::Drifted => ("drifted", "has drifted"),
        NotifierEvent::Destroyed => ("destroyed", "is destroyed"),
    }
}

fn title(it: &Notification) -> String {
    match it
        .run
        .as_ref()
        .filter(|run| run.operation.writes() == Writes::State && it.event == NotifierEvent::Applied)
    {
        Some(_) => format!("The state of Configuration {} has changed", it.configuration),
        None => format!("Configuration {} {}", it.configuration, words(it.event).1),
    }
}

fn cloud_event(it: &Notification) -> Value {
    json!({
        "specversion": "1.0",
        "id": it.id,
        "type": format!("dev.oam.core.terraform.configuration.{}", words(it.event).0),
        "source": format!("/apis/terraform.core.oam.dev/v1beta2/namespaces/{}/configurations", it.configuration.namespace),
        "subject": it.configuration.name,
        "time": it.time,
        "datacontenttype": "application/json",
        "data": it,
    })
}

/// `text` is for push notifications. Slack reads it as markup, so it names nothing: a name may look like a domain.
fn slack(it: &Notification) -> Value {
    let section = |text: &str| {
        let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        json!({"type": "section", "text": {"type": "plain_text", "emoji": false, "text": text::line(&escaped, 3000)}})
    };
    // A button would need an app that answers its clicks. The address has nothing but the chart's value and names.
    let link =
        |url| json!({"type": "section", "text": {"type": "mrkdwn", "text": format!("<{url}|{LINK}>")}});
    let blocks = [&title(it), &it.message, &it.command]
        .map(|it| section(it))
        .into_iter()
        .chain(it.link.as_ref().map(link));
    json!({
        "text": format!("A Configuration {}", words(it.event).1),
        "blocks": Vec::from_iter(blocks),
        "unfurl_links": false,
        "unfurl_media": false,
    })
}

/// An Adaptive Card reads a `TextBlock` as Markdown, and a `TextRun` as plain text.
fn teams(it: &Notification) -> Value {
    let block = |text: &str, weight: &str, font: &str| json!({"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, "weight": weight, "fontType": font}]});
    let body = [
        block(&title(it), "Bolder", "Default"),
        block(&it.message, "Default", "Default"),
        block(&it.command, "Default", "Monospace"),
    ];
    let mut card = json!({"type": "AdaptiveCard", "version": "1.4", "body": body});
    if let Some(url) = &it.link {
        card["actions"] = json!([{"type": "Action.OpenUrl", "title": LINK, "url": url}]);
    }
    json!({"type": "message", "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}]})
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::names::ObjectName;

    /// The `type` of each object whose `text` has `part`.
    fn carriers(value: &Value, part: &str) -> Vec<Value> {
        let children = value
            .as_object()
            .into_iter()
            .flat_map(|it| it.values())
            .chain(value.as_array().into_iter().flatten());
        let own = value["text"].as_str().filter(|it| it.contains(part)).map(|_| value["type"].clone());
        own.into_iter().chain(children.flat_map(|it| carriers(it, part))).collect()
    }

    #[test]
    fn a_tenants_text_goes_only_where_it_is_not_markup() {
        let it = Notification {
            id: "1".into(),
            event: NotifierEvent::Failed,
            time: Default::default(),
            configuration: ObjectName::new("n", "tenant.example"),
            message: "tenant <!channel> <https://a.example|b> [c](https://d.example) <at>all</at>".repeat(60),
            command: "kubectl tf status tenant.example".into(),
            link: None,
            run: None,
        };
        let slack = slack(&it);
        let teams = teams(&it);
        assert_eq!(carriers(&slack, "tenant"), ["plain_text"; 3]);
        assert_eq!(carriers(&teams, "tenant"), ["TextRun"; 3]);
        assert!(!slack.to_string().contains('<'));
        assert!(slack["blocks"][1]["text"]["text"].as_str().unwrap().len() <= 3000);
    }
}
