//! Making external text safe for a status, an Event or a log line.

/// One word for a shell.
pub fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// `text` on one line with no control characters, cut to at most `max` bytes.
pub fn line(text: &str, max: usize) -> String {
    const ELLIPSIS: &str = "…";
    let words =
        text.split(|c: char| c.is_whitespace() || is_control_or_bidi(c)).filter(|word| !word.is_empty());
    let mut line = words.collect::<Vec<_>>().join(" ");
    if line.len() > max {
        line.truncate(line.floor_char_boundary(max.saturating_sub(ELLIPSIS.len())));
        line += ELLIPSIS;
    }
    line
}

/// `text` with terminal control characters escaped. Line breaks and tabs stay.
pub fn escape_controls(text: &str) -> String {
    let escape = |c: char| {
        if is_control_or_bidi(c) && !matches!(c, '\n' | '\t') {
            c.escape_default().collect()
        } else {
            String::from(c)
        }
    };
    text.replace("\r\n", "\n").chars().map(escape).collect()
}

/// `text` with a full stop, unless it has an ending of its own.
pub fn sentence(text: &str) -> String {
    if text.ends_with(['.', '!', '?']) { text.into() } else { format!("{text}.") }
}

/// Control characters, and those that reverse the direction of writing.
fn is_control_or_bidi(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Reports a character, up to `line`, that looks like a plain space but is not a space to a parser.
pub fn odd_space(text: &str, line: u64) -> Option<String> {
    let is_odd = |c: &char| !c.is_ascii() && (c.is_whitespace() || *c == '\u{200b}');
    let found =
        (1..=line).zip(text.lines()).filter_map(|(at, content)| Some((at, content.chars().find(is_odd)?)));
    found.last().map(|(at, c)| format!("line {at} has U+{:04X}, which is not a plain space", u32::from(c)))
}

/// The candidate that `name` is most likely a misspelling of.
pub fn closest_match<'a>(name: &str, candidates: impl Iterator<Item = &'a String>) -> Option<&'a str> {
    // Comparing two names takes the product of their lengths.
    let comparable = candidates.take(1000).filter(|candidate| candidate.len().max(name.len()) <= 64);
    let distances = comparable
        .map(|candidate| (strsim::osa_distance(&candidate.to_lowercase(), &name.to_lowercase()), candidate));
    distances
        .min()
        .filter(|(distance, _)| *distance <= name.len().div_ceil(4))
        .map(|(_, candidate)| candidate.as_str())
}

/// The first `max` items, and how many more there are.
pub fn list<T: AsRef<str>>(items: &[T], max: usize) -> String {
    let shown = items.iter().take(max).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if items.len() > max { format!("{shown} and {} more", items.len() - max) } else { shown }
}

/// Such as `1 member` and `2 members`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// An error with its causes, omitting causes that the message already quotes.
pub fn causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string);
    chain.fold(
        error.to_string(),
        |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") },
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_long_list_is_counted_rather_than_shown() {
        assert_eq!(list(&["a", "b"], 2), "a, b");
        assert_eq!(list(&["a", "b", "c", "d"], 2), "a, b and 2 more");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn a_line_is_short_and_cannot_steer_a_terminal(text in any::<Vec<char>>(), max in 3..64_usize) {
            let line = line(&String::from_iter(text), max);
            prop_assert!(line.len() <= max && !line.contains(char::is_control));
        }
    }
}
