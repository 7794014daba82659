//! The value of the `replace` annotation.

const MAX_REPLACE_BYTES: usize = 16 * 1024;

/// Splits at the commas and spaces that are not within a quoted key.
pub fn addresses(text: &str) -> Result<Vec<String>, String> {
    let (mut in_quotes, mut is_escaped) = (false, false);
    let is_separator = |c: char| {
        in_quotes ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        !in_quotes && (c == ',' || c.is_whitespace())
    };
    let addresses: Vec<_> = text.split(is_separator).filter(|it| !it.is_empty()).map(str::to_owned).collect();
    let is_address = |it: &String| it.contains('.') && !it.contains(char::is_control);
    let is_sound = !in_quotes && text.len() <= MAX_REPLACE_BYTES && addresses.iter().all(is_address);
    is_sound.then_some(addresses).ok_or_else(|| "expected resource addresses with commas between them".into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn a_key_may_hold_any_separator(keys in prop::collection::vec("[a ,\"\\\\]*", 1..4), separator in ", ?| |\n") {
            let given: Vec<_> = keys.iter().map(|key| format!("a.b[{key:?}]")).collect();
            prop_assert_eq!(addresses(&given.join(&separator)), Ok(given));
        }
    }
}
