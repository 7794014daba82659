//! Addresses of the console's screens, for messages that are read elsewhere.

use crate::api::names::ObjectName;

pub enum Screen<'a> {
    Overview,
    /// With the plan's id, so that the screen can say if another plan is waiting when the link is opened.
    WaitingPlan(&'a str),
    PlanOfRun(u32),
    PlanOfPullRequest(u32),
    Run(u32),
}

/// `console` is the console's URL, if there is one.
pub fn link(console: Option<&str>, name: &ObjectName, screen: Screen) -> Option<String> {
    let rest = match screen {
        Screen::Overview => String::new(),
        Screen::WaitingPlan(id) => {
            format!("/plan?id={}", id.replace(|c: char| !c.is_ascii_alphanumeric(), ""))
        }
        Screen::PlanOfRun(number) => format!("/plan?run={number}"),
        Screen::PlanOfPullRequest(number) => format!("/plan?pr={number}"),
        Screen::Run(number) => format!("/runs?run={number}"),
    };
    Some(format!("{}/configurations/{name}{rest}", console?.trim_end_matches('/')))
}
