//! Resource addresses in annotations. The engine validates addresses; this module only splits them and keeps
//! them from being read as flags.

const MAX_BYTES: usize = 16 * 1024;

/// Splits at the commas and spaces that are not within a quoted key.
pub fn addresses(text: &str) -> Result<Vec<String>, String> {
    let mut is_quoted = quotes();
    let words = text.split(|c: char| !is_quoted(c) && (c == ',' || c.is_whitespace()));
    let addresses: Vec<_> = words.filter(|word| !word.is_empty()).map(str::to_owned).collect();
    let is_address =
        |word: &String| word.contains('.') && !word.starts_with('-') && !word.contains(char::is_control);
    let is_closed = !is_quoted(' ');
    let is_sound =
        is_closed && text.len() <= MAX_BYTES && !addresses.is_empty() && addresses.iter().all(is_address);
    is_sound.then_some(addresses).ok_or_else(|| "expected resource addresses with commas between them".into())
}

pub fn address(text: &str) -> Result<String, String> {
    match addresses(text).map(<[String; 1]>::try_from) {
        Ok(Ok([address])) => Ok(address),
        _ => Err("expected a resource address, such as aws_instance.web".into()),
    }
}

/// What comes before and after the first space that is not within a quoted key.
pub fn first_word(text: &str) -> (&str, &str) {
    let mut is_quoted = quotes();
    let (first, rest) = text.split_once(|c: char| !is_quoted(c) && c.is_whitespace()).unwrap_or((text, ""));
    (first, rest.trim())
}

/// Returns a closure that takes each character of a text in turn, and returns whether a quotation is open
/// after that character.
pub fn quotes() -> impl FnMut(char) -> bool {
    let mut is_open = false;
    let mut is_escaped = false;
    move |c| {
        is_open ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_open
    }
}

/// Whether the engines would read `resource` as an address and `id` as an id.
pub fn can_import(resource: &str, id: &str) -> bool {
    // The engines read `-version` and `-help` as their own flags in any position.
    let is_like_a_flag = id.starts_with('-') && id.trim_start_matches('-').starts_with(char::is_alphabetic);
    let is_an_id = !id.is_empty() && id.len() <= 4096 && !id.contains(char::is_control) && !is_like_a_flag;
    is_an_id && address(resource).is_ok_and(|parsed| parsed == resource)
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
