//! Making text from outside fit for a status, an Event or a log line.

/// `text` on one line with no control characters, cut to at most `max` bytes.
pub fn line(text: &str, max: usize) -> String {
    const ELLIPSIS: &str = "…";
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut line = words.collect::<Vec<_>>().join(" ");
    if line.len() > max {
        line.truncate(line.floor_char_boundary(max.saturating_sub(ELLIPSIS.len())));
        line += ELLIPSIS;
    }
    line
}

/// The first `max` items, and how many more there are.
pub fn list<T: AsRef<str>>(items: &[T], max: usize) -> String {
    let shown = items.iter().take(max).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if items.len() > max { format!("{shown} and {} more", items.len() - max) } else { shown }
}

/// An error with its causes, leaving out those that it already quotes.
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
