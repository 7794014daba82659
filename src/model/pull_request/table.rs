//! The table at the top of a comment.

use super::markdown::code;
use super::row::{Row, State};

/// With more rows, the table gets a summary, and those with nothing to say are folded away.
const MANY_ROWS: usize = 10;

/// `rows` are in the order of the roll-out. If they take more than `room` bytes, the least informative are replaced
/// by a count. Each of those Configurations still has its commit status.
pub fn render(rows: &[Row], link: &dyn Fn(&Row) -> Option<String>, room: usize) -> String {
    let is_merged = rows.iter().any(|row| row.entry.merge.is_some());
    let has_stages =
        rows.iter().any(|row| row.place.stage.as_ref().is_some_and(|(_, name)| name != "default"));
    let line = |cells: [String; 5]| {
        format!("| {} |\n", cells[usize::from(!has_stages)..4 + usize::from(is_merged)].join(" | "))
    };
    let header = line(["Stage", "Configuration", "Plan", "Policy", "After the merge"].map(Into::into))
        + &line(["---"; 5].map(Into::into));
    let render_row = |row: &Row| {
        let name = code(&row.configuration.to_string());
        let name = link(row).map(|url| format!("[{name}]({url})")).unwrap_or(name);
        let stage = row.place.stage.as_ref().map(|(_, name)| name.clone()).unwrap_or_default();
        line([stage, name, row.plan_cell(), row.policy_cell(), row.post_merge_cell()])
    };

    let mut by_importance = Vec::from_iter(rows.iter().enumerate());
    by_importance.sort_by_key(|(_, row)| Kind::of(row));
    let mut room = room.saturating_sub(2 * header.len() + 300);
    let rendered = by_importance.into_iter().map(|(index, row)| (index, Kind::of(row), render_row(row)));
    let mut kept = Vec::from_iter(
        rendered.take_while(|(.., text)| room.checked_sub(text.len()).map(|left| room = left).is_some()),
    );
    kept.sort();
    let is_large = rows.len() > MANY_ROWS;
    let (folded, shown): (Vec<_>, Vec<_>) =
        kept.iter().partition(|(_, kind, _)| is_large && *kind == Kind::Unchanged);
    let table =
        |rows: &[&(_, _, String)]| header.clone() + &String::from_iter(rows.iter().map(|row| row.2.as_str()));

    let mut text = if is_large { summary(rows) } else { String::new() };
    if !shown.is_empty() {
        text += &table(&shown);
    }
    if !folded.is_empty() {
        text += &format!(
            "\n<details><summary>{} with no changes</summary>\n\n{}\n</details>\n",
            folded.len(),
            table(&folded)
        );
    }
    if kept.len() < rows.len() {
        text += &format!("\nAnd {} more, each with its commit status.\n", rows.len() - kept.len());
    }
    text
}

/// In the order of importance.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Failed,
    Changed,
    Pending,
    Unchanged,
}

impl Kind {
    fn of(row: &Row) -> Self {
        match row.state() {
            State::Failure => Self::Failed,
            State::Pending => Self::Pending,
            State::Success if row.has_changes() || row.entry.fate.is_some() => Self::Changed,
            State::Success => Self::Unchanged,
        }
    }
}

fn summary(rows: &[Row]) -> String {
    let kinds = [
        (Kind::Failed, "failed"),
        (Kind::Changed, "with changes"),
        (Kind::Pending, "being planned"),
        (Kind::Unchanged, "with no changes"),
    ];
    let counts = kinds.map(|(kind, words)| (rows.iter().filter(|row| Kind::of(row) == kind).count(), words));
    let counts = Vec::from_iter(
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, words)| format!("{count} {words}")),
    );
    let plans = rows.iter().filter_map(|row| row.entry.preview.as_ref()?.plan.as_ref());
    let [add, change, destroy] = plans.fold([0_u64; 3], |[add, change, destroy], plan| {
        [add + u64::from(plan.add), change + u64::from(plan.change), destroy + u64::from(plan.destroy)]
    });
    format!(
        "**{} Configurations: {}.** In all, {add} to add, {change} to change, {destroy} to destroy.\n\n",
        rows.len(),
        counts.join(", ")
    )
}
