//! All output goes through here, so that no text from a cluster can steer the terminal.

use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::IgnoredAny;

use super::args::Format;
use crate::text;
use crate::view::error::{Error, Result, fail};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Text with a style.
pub struct Span(pub Style, pub String);

impl<T: Into<String>> From<T> for Span {
    fn from(text: T) -> Self {
        Self(PLAIN, text.into())
    }
}

pub fn line(spans: impl IntoIterator<Item = Span>) -> Result {
    let paint = |Span(style, text)| format!("{style}{}{style:#}", text::escape_controls(&text));
    Ok(writeln!(anstream::stdout(), "{}", spans.into_iter().map(paint).collect::<String>())?)
}

pub fn say(text: impl Into<Span>) -> Result {
    line([text.into()])
}

/// Prints to stderr. For text that is not the command's result.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", text::escape_controls(text));
}

/// Writes the bytes unchanged, unless stdout is a terminal.
pub fn raw(bytes: &[u8]) -> Result {
    if io::stdout().is_terminal() {
        return say(String::from_utf8_lossy(bytes).trim_end_matches('\n'));
    }
    Ok(io::stdout().write_all(bytes)?)
}

pub fn data(format: Format, value: &impl Serialize) -> Result {
    let text = match format {
        Format::Json => {
            serde_json::to_string_pretty(value).map(|json| json + "\n").map_err(io::Error::other)?
        }
        Format::Yaml => serde_saphyr::to_string(value).map_err(io::Error::other)?,
    };
    raw(text.as_bytes())
}

/// Prints a table in kubectl's layout.
pub fn table(header: &[&str], rows: Vec<Vec<Span>>) -> Result {
    let header = header.iter().map(|title| Span::from(*title)).collect();
    let rows: Vec<Vec<Span>> = [header].into_iter().chain(rows).collect();
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.1.chars().count()).max()
    };
    let widths: Vec<_> = (0..).map_while(width).collect();
    for mut row in rows {
        let last = row.iter().rposition(|cell| !cell.1.is_empty()).unwrap_or(0);
        row.truncate(last + 1);
        for (Span(_, text), width) in row.iter_mut().zip(&widths).take(last) {
            *text = format!("{text:width$}   ");
        }
        line(row)?;
    }
    Ok(())
}

pub fn confirm(question: &str) -> Result {
    write!(io::stderr(), "{} Only 'yes' goes on: ", text::escape_controls(question))?;
    let mut answer = String::new();
    match (io::stdin().read_line(&mut answer)?, answer.trim()) {
        (_, "yes") => Ok(()),
        (0, _) => fail("there is nobody to ask; pass --yes"),
        _ => fail("nothing was changed"),
    }
}

/// Formats a duration in the largest unit that gives a count of at least two.
pub fn span_of(from: Timestamp, to: Timestamp) -> String {
    let seconds = to.duration_since(from).as_secs().max(0);
    let (size, unit) = [(86400, 'd'), (3600, 'h'), (60, 'm')]
        .into_iter()
        .find(|unit| seconds >= 2 * unit.0)
        .unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}

pub fn age(time: Timestamp) -> String {
    span_of(time, Timestamp::now())
}

/// The text of a file that must be JSON. Syntax errors do not quote the file, so the file may hold secrets.
pub fn read_json(path: &Path) -> Result<String> {
    let text = read_text(path)?;
    match serde_json::from_str::<IgnoredAny>(&text) {
        Ok(_) => Ok(text),
        Err(_) if text.trim().is_empty() => fail(format!("{} is empty", path.display())),
        Err(error) if error.is_eof() => fail(format!("{} is cut short: {error}", path.display())),
        Err(error) => fail(format!("{} is not JSON: {error}", path.display())),
    }
}

/// `-` is standard input.
pub fn read_text(path: &Path) -> Result<String> {
    match read_lossy(path)? {
        (text, None) => Ok(text.trim_start_matches('\u{feff}').into()),
        (_, Some(line)) => fail(format!("line {line} of {} is not UTF-8 text", path.display())),
    }
}

/// Decodes as kubectl does: UTF-8, or what a byte order mark says. Also returns the first line in which
/// bytes had to be replaced.
pub fn read_lossy(path: &Path) -> Result<(String, Option<u64>)> {
    let mut bytes = Vec::new();
    let read = if path == "-" {
        io::stdin().read_to_end(&mut bytes)
    } else {
        std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    read.map_err(|error| Error::Failed(format!("cannot read {}: {error}", path.display())))?;
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    let line =
        (1..).zip(text.lines()).find(|(_, line)| is_damaged && line.contains(char::REPLACEMENT_CHARACTER));
    let line = line.map(|(number, _)| number);
    Ok((text.into_owned(), line))
}

/// Writes a file for secrets: only the owner can read the file, and an existing file is never overwritten.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result {
    let file = std::fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
    let written = file.and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all()));
    written.map_err(|error| Error::Failed(format!("cannot write {}: {error}", path.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read_json(file.path())
    }

    #[test]
    fn json_is_read_as_windows_saves_it() {
        let json = "[\"café\"]\r\n";
        let marked = "\u{feff}[\"café\"]\r\n";
        let wide = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect();
        for bytes in [Vec::from(marked), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
            assert_eq!(read(&bytes).unwrap(), json);
        }
    }

    #[test]
    fn a_refusal_names_the_cause_and_the_line_but_no_content() {
        for (bytes, words) in [
            (&b"\n"[..], "is empty"),
            (b"[\n\"secret", "is cut short: EOF while parsing a string at line 2"),
            (b"[\nsecret]", "is not JSON: expected value at line 2"),
            (b"[\n\"secret\xe9\"]", "line 2 of"),
        ] {
            let message = read(bytes).unwrap_err().to_string();
            assert!(message.contains(words) && !message.contains("secret"), "{message}");
        }
    }
}
