//! Reading a file into documents as kubectl does, which is not quite as any YAML specification says.

mod depth;
mod json;
mod scalar;
mod syntax;
mod yaml;

use super::finding::Finding;
use super::node::Node;

/// Passes on each document that is not empty, one at a time, since aliases can make each one large.
/// Like kubectl, stops at the first document that cannot be read.
pub fn documents(
    text: &str,
    warnings: &mut Vec<Finding>,
    mut each: impl FnMut(&Node),
) -> Result<(), Finding> {
    let mut each = |node: Node| {
        if !node.is_null() {
            each(&node);
        }
    };
    let Some(yaml_start) = json::read(text, &mut each)? else { return Ok(()) };
    let (before, rest) = text.split_at_checked(yaml_start).unwrap_or_default();
    let mut lines_before = before.matches('\n').count() as u64;
    let mut document = String::new();
    // kubectl splits at separators before parsing. The separator added here ends the last document.
    for (number, line) in (lines_before + 1..).zip(rest.lines().chain(["---"])) {
        let Some(after) = line.strip_prefix("---").map(str::trim) else {
            document.extend([line, "\n"]);
            continue;
        };
        if !after.is_empty() && !after.starts_with('#') {
            return Err(Finding::error(number, "Only a comment may follow --- on its line."));
        }
        // kubectl leaves in a separator that has nothing before it.
        if document.is_empty() {
            document.extend([line, "\n"]);
            continue;
        }
        let events = syntax::parse(&std::mem::take(&mut document), lines_before, warnings)?;
        yaml::build(&events, warnings)?.into_iter().for_each(&mut each);
        lines_before = number;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::seeded;

    fn read(text: &str) -> Result<Vec<Value>, Finding> {
        let mut all = Vec::new();
        documents(text, &mut Vec::new(), |document| all.push(document.value())).map(|()| all)
    }

    #[test]
    fn values_are_those_that_kubectl_sends() {
        for (text, expected) in [
            ("[y, Off, yEs, ~, '1', !!str 1, !!int '1']", json!([true, false, "yEs", null, "1", "1", 1])),
            ("[017, 0o17, 089, 1_000, -0x1F, 0b11, 1e3, .5]", json!([15, 15, 89, 1000, -31, 3, 1000, 0.5])),
            ("[12e4567, 1:30, 2001-12-14, +inf, _1]", json!(["12e4567", "1:30", "2001-12-14", "+inf", "_1"])),
            ("[a:, \"b\\'\", 'c !', d !e, f]", json!(["a:", "b'", "c !", "d !e", "f"])),
            ("on: 1\n010: 2", json!({"true": 1, "8": 2})),
            ("a: 1\n<<: [{a: 2, b: 2, c: 2}, {b: 3}]\nc: 4", json!({"a": 2, "b": 2, "c": 4})),
            ("- &a 1\n- *a\n- &a 2\n- *a", json!([1, 1, 2, 2])),
            (r#"{"a": "\ud83d\ude00\/", "b": 1.0}"#, json!({"a": "😀/", "b": 1})),
        ] {
            assert_eq!(read(text).unwrap(), [expected], "{text}");
        }
    }

    #[test]
    fn what_would_fill_the_memory_or_the_stack_is_refused() {
        let level = |n: u32| format!("a{}: &a{0} [{}]\n", n + 1, format!("*a{n},").repeat(9));
        for (text, words) in [
            (format!("a0: &a0 x\n{}", (0..30).map(level).collect::<String>()), "aliases"),
            (format!("- &a {}\n{}", "x".repeat(100_000), "- *a\n".repeat(10_000)), "aliases"),
            ("&a {<<: *a}".into(), "contains itself"),
            ("[".repeat(100_000), "nested"),
            (format!("{{\"a\": {}{}}}", "[".repeat(10_000), "]".repeat(10_000)), "nested"),
        ] {
            let message = read(&text).unwrap_err().message;
            assert!(message.contains(words), "{message}");
        }
    }

    #[test]
    fn a_refusal_is_at_its_line_of_the_file() {
        for (text, line, words) in [
            ("a: 1\n---\nb: 1\nc: \u{1b}", 4, "U+001B"),
            ("a: 1\n---\nb: *c", 3, "no anchor"),
            ("a: 1\nb: {url: https://host/?ref=a}", 2, "quote it"),
            ("a: 1\nb: [!c, d]", 2, "tag"),
            ("{\"a\": 1}\n---\nb: 1\n--- c", 4, "Only a comment"),
            ("{}\n{}\n{\"a\" 1}", 3, "not valid JSON"),
        ] {
            let finding = read(text).unwrap_err();
            assert!(finding.line == line && finding.message.contains(words), "{text}: {finding:?}");
        }
    }

    proptest::proptest! {
        #![proptest_config(seeded(5000))]

        #[test]
        fn any_text_is_read_or_refused_at_one_of_its_lines(
            text in r#"([\[\]{},:?!&*|>%@"'\\#<ax0é \t\r\n.+-]|: |- |\n  |\.\.\.|---|!!|%C3|%TAG |\x{feff}){0,16}"#
        ) {
            let last = text.split(['\r', '\n']).count() as u64 + 1;
            assert!(read(&text).err().is_none_or(|finding| (1..=last).contains(&finding.line)));
        }
    }
}
