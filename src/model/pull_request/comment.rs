//! The one comment on a pull request: a table of all its Configurations, and then each plan, folded.

use similar::TextDiff;

use super::markdown::{block, code};
use super::row::Row;
use super::table;
use crate::api::CommentStyle;
use crate::text;

/// A comment is the controller's if the controller wrote the comment and it begins with this marker.
pub const MARKER: &str = "<!-- terraform-controller -->";
/// GitHub accepts 65,536 characters, which is the lowest limit among the forges.
pub const MAX_BYTES: usize = 65_000;
/// A fold with less room than this would show next to nothing.
const MIN_FOLD: usize = 1200;

/// What goes below the table for one Configuration.
pub struct DetailsSection {
    title: String,
    text: String,
    /// The command that shows the whole text.
    command: String,
}

impl DetailsSection {
    /// `shown` is the plan of the pull request, and `later` is the plan of the run after the merge.
    pub fn all_of(row: &Row, number: u32, shown: Option<&str>, later: Option<&str>) -> Vec<Self> {
        if row.style != CommentStyle::Plan {
            return Vec::new();
        }
        let name = &row.configuration;
        let entry = &row.entry;
        let failure = entry.preview.as_ref().and_then(|preview| Some(&preview.failure.as_ref()?.message));
        let text = failure.or(entry.obstacle.as_ref()).map(String::as_str).or(shown);
        let fold = |what: &str, text: &str, verb: String| Self {
            title: format!("<code>{name}</code>: {what}"),
            // No more than `MAX_BYTES` of a longer text could ever be shown.
            text: text[..text.floor_char_boundary(MAX_BYTES)].into(),
            command: name.command(&verb),
        };
        let difference = entry.post_merge_apply.as_ref().filter(|apply| apply.differs).zip(later).map(
            |(post_merge_apply, later)| {
                let what = format!(
                    "how the plan of run {} differs from the one that was shown",
                    post_merge_apply.run
                );
                fold(
                    &what,
                    &difference(shown.unwrap_or_default(), later),
                    format!("plan --run {}", post_merge_apply.run),
                )
            },
        );
        let own = text.map(|text| fold(&row.result(), text, format!("plan --pr {number}")));
        difference.into_iter().chain(own).collect()
    }

    fn render(&self, room: usize) -> String {
        let open = format!("\n<details><summary>{}</summary>\n\n", self.title);
        let rest = format!("\nThis is cut short. For all of it, run `{}`.\n", self.command);
        let close = "\n</details>\n";
        let (block, is_whole) = block(&self.text, room.saturating_sub(open.len() + rest.len() + close.len()));
        [open.as_str(), &block, if is_whole { "" } else { &rest }, close].concat()
    }
}

/// Lines of the first plan begin with `-`, and those of the second with `+`.
fn difference(shown: &str, later: &str) -> String {
    let diff = TextDiff::configure().timeout(std::time::Duration::from_millis(200)).diff_lines(shown, later);
    let hunks: Vec<_> = diff
        .unified_diff()
        .iter_hunks()
        .map(|hunk| {
            let line = |change: similar::Change<&str>| match change.tag() {
                similar::ChangeTag::Equal => format!("| {}\n", change.value().trim_end()),
                sign => format!("{sign} | {}\n", change.value().trim_end()),
            };
            hunk.iter_changes().map(line).collect::<String>()
        })
        .collect();
    if hunks.is_empty() {
        "They differ only in what is hidden, such as a sensitive value.".into()
    } else {
        hunks.join("...\n")
    }
}

/// `unplannable` are the new modules that have no row. `link` gives the address of a row's plan in the console.
pub fn render(
    head: &str,
    rows: &[Row],
    unplannable: &[String],
    folds: &[DetailsSection],
    link: &dyn Fn(&Row) -> Option<String>,
) -> String {
    let mut heading = format!("{MARKER}\n### Terraform plans for {}\n\n", code(&format!("{head:.12}")));
    if !unplannable.is_empty() {
        let modules = text::list(&Vec::from_iter(unplannable.iter().map(|module| code(module))), 10);
        heading += &format!(
            "**These new modules cannot be planned:** {modules}. The ConfigurationSet's status says why.\n\n"
        );
    }
    if rows.is_empty() && !unplannable.is_empty() {
        return heading;
    }
    if rows.is_empty() {
        return heading + "This pull request changes no module. Edits of manifests are not planned here.\n";
    }
    let table = table::render(rows, link, MAX_BYTES - heading.len() - 200);
    let mut comment = heading + &table;
    let more = "\nThere is no room for the other plans. See them with `kubectl tf plan NAME --pr NUMBER`.\n";
    let mut room = MAX_BYTES.saturating_sub(comment.len() + more.len());
    let kept = &folds[..folds.len().min(room / MIN_FOLD)];
    // The shortest folds are rendered first, and leave their unused room to the others.
    let mut by_size: Vec<_> = kept.iter().enumerate().collect();
    by_size.sort_by_key(|(_, fold)| fold.text.len());
    let mut rendered = vec![String::new(); kept.len()];
    for (done, (index, fold)) in by_size.into_iter().enumerate() {
        rendered[index] = fold.render(room / (kept.len() - done));
        room = room.saturating_sub(rendered[index].len());
    }
    comment.extend(rendered);
    comment + if kept.len() < folds.len() { more } else { "" }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::Plan;
    use crate::api::names::ObjectName;

    fn row(name: &str, style: CommentStyle) -> Row {
        let result = json!({"policy": "p", "rule": "r|@all\n/close", "effect": "Deny", "message": "m", "addresses": ["a.secret"]});
        let plan = json!({"add": 1, "change": 0, "destroy": 2, "policyResults": [result]});
        let preview = json!({"run": 1, "plan": plan, "hasChanges": true, "basis": ""});
        let entry = serde_json::from_value(json!({"url": "", "head": "", "preview": preview})).unwrap();
        Row { configuration: ObjectName::new("shop", name), style, entry, place: Default::default() }
    }

    fn comment(rows: &[Row], plan: impl Fn(usize) -> String) -> String {
        let folds = rows
            .iter()
            .enumerate()
            .flat_map(|(index, row)| DetailsSection::all_of(row, 7, Some(&plan(index)), Some("a\nc\n")));
        render("0123456789abcdef", rows, &[], &Vec::from_iter(folds), &|_| None)
    }

    #[test]
    fn long_plans_are_cut_and_short_ones_and_the_table_are_not() {
        for (count, is_table_whole) in [(1, true), (3, true), (200, true), (2000, false)] {
            let rows: Vec<_> =
                (0..count).map(|index| row(&format!("c{index}"), CommentStyle::Plan)).collect();
            let text =
                comment(
                    &rows,
                    |index| if index == 1 { "  + short\n".into() } else { "  + é\n".repeat(50_000) },
                );
            assert!(text.len() <= MAX_BYTES && text.len() > MAX_BYTES - 2000, "{count}: {}", text.len());
            assert_eq!(
                text.matches("| 1 to add, 0 to change, 2 to destroy | Deny `p/rall/close` |").count()
                    == count,
                is_table_whole
            );
            assert_eq!(text.contains("run `kubectl tf plan --pr 7 c0 -n shop`"), is_table_whole);
            assert_eq!(text.contains("+   short\n```\n\n</details>"), count > 1 && is_table_whole);
            assert_eq!(text.matches("<details>").count(), text.matches("</details>").count());
        }
    }

    #[test]
    fn two_hundred_members_get_a_summary_and_those_with_no_changes_are_folded_away() {
        let mut rows = Vec::from_iter((0..200).map(|index| row(&format!("c{index}"), CommentStyle::Summary)));
        for (index, row) in rows.iter_mut().enumerate() {
            row.place.stage = Some((index / 100, ["dev", "prod"][index / 100].into()));
            row.place.readers = vec!["app".into()];
            let preview = row.entry.preview.as_mut().unwrap();
            preview.has_changes = index % 100 == 50;
            preview.plan =
                preview.has_changes.then(|| Plan { add: 2, changed_outputs: 1, ..Plan::default() });
        }
        let text = comment(&rows, |_| String::new());
        let (open, folded) = text.split_once("<details><summary>198 with no changes").unwrap();
        assert!(
            open.contains("**200 Configurations: 2 with changes, 198 with no changes.** In all, 4 to add"),
            "{open}"
        );
        let shown = Vec::from_iter(open.lines().filter(|line| line.contains("`shop/")));
        assert_eq!(
            shown[1],
            "| prod | `shop/c150` | 2 to add, 0 to change, 0 to destroy. Its changed outputs are read by `app` |  |"
        );
        assert_eq!((shown.len(), folded.matches("No changes").count()), (2, 198));
    }

    #[test]
    fn a_summary_has_nothing_of_the_plan_and_another_plan_after_the_merge_shows_as_a_difference() {
        let mut rows = [row("public", CommentStyle::Summary), row("private", CommentStyle::Plan)];
        let post_merge_apply =
            json!({"run": 9, "result": "AwaitingApproval", "differs": true, "isSpent": false});
        for row in &mut rows {
            row.entry.merge =
                serde_json::from_value(json!({"by": "ann", "at": "2027-01-01T00:00:00Z"})).unwrap();
            row.entry.post_merge_apply = serde_json::from_value(post_merge_apply.clone()).unwrap();
        }
        let text = comment(&rows, |_| "a\nb\n".into());
        assert!(
            text.contains("```diff\n | a\n- | b\n+ | c\n```") && text.contains("Run 9 has another plan"),
            "{text}"
        );
        assert!(!text.contains("<code>shop/public") && !text.contains("a.secret"), "{text}");
    }
}
