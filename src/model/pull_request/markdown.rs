//! Putting text from modules and engines into a comment so that the forge does not interpret the text.

use crate::text;

/// A code block of at most `room` bytes, and whether the block has all of `text`.
///
/// No forge looks for mentions or markup in a code block. But GitLab treats a line that begins with a slash
/// as a command, and has its own rules for where a block ends. So every line begins with a sign or a space,
/// and no text contains a fence.
pub fn block(text: &str, room: usize) -> (String, bool) {
    const OPEN: &str = "```diff\n";
    const CLOSE: &str = "```\n";
    let mut block = String::from(OPEN);
    for line in text::escape_controls(text.trim_matches('\n')).lines() {
        let line = move_sign_to_margin(&line.replace("```", "`\u{200b}`\u{200b}`\u{200b}"));
        if block.len() + line.len() + CLOSE.len() > room {
            return (if block == OPEN { String::new() } else { block + CLOSE }, false);
        }
        block += &line;
    }
    (block + CLOSE, true)
}

/// Forges colour a line by its first character, and a plan indents its signs.
fn move_sign_to_margin(line: &str) -> String {
    let rest = line.trim_start_matches(' ');
    let indent = &line[..line.len() - rest.len()];
    match rest.split_once(' ') {
        Some((sign @ ("+" | "-" | "-/+" | "+/-"), rest)) => format!("{sign}{indent} {rest}\n"),
        Some(("~", rest)) => format!("!{indent} {rest}\n"),
        _ => format!(" {line}\n"),
    }
}

/// For a table cell or a summary. A name contains none of the removed characters, unless a run made it up.
pub fn code(name: &str) -> String {
    let plain: String =
        name.chars().filter(|c| c.is_ascii_alphanumeric() || "-_./+".contains(*c)).take(320).collect();
    format!("`{plain}`")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn no_text_ends_its_block_or_begins_a_line(text in r"(`|```|~~~|\n|\r|/merge|@all| |\+ |</details>|é){0,30}", room in 0..200_usize) {
            let (block, _) = block(&text, room);
            prop_assert!(block.len() <= room.max(12) && !block.contains('\r'));
            prop_assert!(block.is_empty() || (block.matches("```").count() == 2 && block.ends_with("\n```\n")), "{block:?}");
            prop_assert!(block.lines().all(|line| line.starts_with([' ', '+', '-', '!', '`'])), "{block:?}");
        }
    }

    #[test]
    fn signs_move_to_the_margin_and_nothing_else_does() {
        let (block, is_whole) = block("  # a.b\n  ~ resource {\n      + x = 1\n-/+ y\n", 1000);
        assert_eq!(
            (&*block, is_whole),
            ("```diff\n   # a.b\n!   resource {\n+       x = 1\n-/+ y\n```\n", true)
        );
    }
}
