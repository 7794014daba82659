//! One YAML document as a list of events.
//!
//! kubectl's parser and ours are both ports of libyaml, but of different releases. This file compensates
//! for the differences.

use std::collections::HashMap;

use libyaml_safer::{EventData, MappingStyle, Parser, ScalarStyle, SequenceStyle};

use super::depth::{MAX_DEPTH, too_deep};
use crate::cli::lint::finding::Finding;
use crate::text;

/// A private-use character that replaces a colon that is text to kubectl and an error to our parser.
const COLON: &str = "\u{e000}";
/// Stands for a byte order mark after the start, which is text to kubectl, and which our parser skips.
const MARK: &str = "\u{e001}";
/// Each repair costs another pass over the document.
const MAX_REPAIRS: usize = 200;

pub struct Event {
    pub line: u64,
    pub kind: EventKind,
}

pub enum EventKind {
    Scalar {
        text: String,
        tag: Option<String>,
        style: ScalarStyle,
    },
    List,
    Map,
    End,
    /// The index of the event that has the anchor.
    Alias(usize),
}

struct Document {
    events: Vec<Event>,
    /// The line from which there is more, after the document's end.
    surplus: Option<u64>,
}

enum Stop {
    Syntax(libyaml_safer::Error),
    Refused(Finding),
}

/// `text` ends with a line break, unless it is empty.
pub fn parse(text: &str, lines_before: u64, warnings: &mut Vec<Finding>) -> Result<Vec<Event>, Finding> {
    let mut text = text.strip_prefix('\u{feff}').unwrap_or(text).replace('\u{feff}', MARK);
    let marked = (lines_before + 1..).zip(text.lines()).filter(|(_, line)| line.starts_with(MARK));
    let message = "This line starts with a byte order mark, which kubectl takes for text. Remove it.";
    warnings.extend(marked.map(|(line, _)| Finding::warning(line, message)));
    let mut repairs = 0;
    loop {
        // Our parser panics at a tag that runs into a comma. With `@`, which is text wherever `!` is
        // and can start nothing, a first pass stops at such a tag instead.
        let probe = without_tags_before_commas(&text);
        let probed = if probe == text { None } else { Some(scan(&probe, lines_before)) };
        let result = match probed {
            Some(Err(stop)) => Err(stop),
            Some(Ok(document)) if document.surplus.is_some() => Ok(document),
            _ => scan(&text, lines_before),
        };
        let error = match result {
            Ok(Document { events, surplus }) => {
                let message =
                    "The document ends before this line, so kubectl ignores all up to the next ---.";
                warnings.extend(surplus.map(|line| Finding::warning(line, message)));
                return Ok(events);
            }
            Err(Stop::Refused(finding)) => return Err(finding),
            Err(Stop::Syntax(error)) => error,
        };
        let at = error.problem_mark().map_or(text.len(), |mark| mark.index as usize);
        let rest = text.get(at..).unwrap_or_default();
        let replacement = match error.problem() {
            "found unexpected ':'" if rest.starts_with(':') => Some(COLON),
            "found unknown escape character" if rest.starts_with("\\'") => Some(""),
            _ => None,
        };
        if repairs < MAX_REPAIRS
            && let Some(replacement) = replacement
        {
            text.replace_range(at..=at, replacement);
        } else {
            return Err(explain(&error, &text, rest, lines_before));
        }
        repairs += 1;
    }
}

fn without_tags_before_commas(text: &str) -> String {
    let disarm = |word: &str| match word.rsplit_once(',') {
        Some((before, after)) => format!("{},{after}", before.replace('!', "@")),
        None => word.to_owned(),
    };
    text.split_inclusive([' ', '\t', '\n']).map(disarm).collect()
}

fn scan(source: &str, lines_before: u64) -> Result<Document, Stop> {
    let mut parser = Parser::new();
    parser.set_input(source.as_bytes());
    let mut events = Vec::new();
    let mut anchors = HashMap::new();
    // For each collection that is open, whether it is in brackets.
    let mut in_flow = Vec::new();
    let line_of = |mark: libyaml_safer::Mark| lines_before + mark.line + 1;
    loop {
        let event = parser.parse().map_err(Stop::Syntax)?;
        let line = line_of(event.start_mark);
        let refuse = |message: &str| Stop::Refused(Finding::error(line, message));
        let (anchor, kind) = match event.data {
            EventData::StreamStart { .. } | EventData::DocumentStart { .. } => continue,
            EventData::StreamEnd => return Ok(Document { events, surplus: None }),
            EventData::DocumentEnd { .. } => {
                let surplus = match parser.parse() {
                    Ok(next) => (next.data != EventData::StreamEnd).then(|| line_of(next.start_mark)),
                    Err(error) => Some(error.problem_mark().map_or(line, line_of)),
                };
                return Ok(Document { events, surplus });
            }
            EventData::Alias { anchor } => {
                let unknown = || refuse(&format!("There is no anchor &{anchor} earlier in this document."));
                (None, EventKind::Alias(*anchors.get(&anchor).ok_or_else(unknown)?))
            }
            EventData::Scalar { anchor, tag, mut value, style, .. } => {
                let written = source.get(event.start_mark.index as usize..event.end_mark.index as usize);
                match style {
                    ScalarStyle::Plain if in_flow.last() == Some(&true) && value.contains('?') => {
                        return Err(refuse("Within { } or [ ], a ? ends a value; quote it."));
                    }
                    ScalarStyle::Plain => value = value.replace(COLON, ":"),
                    ScalarStyle::DoubleQuoted
                        if written.is_some_and(|raw| raw.replace("\\\\", "").contains("\\/")) =>
                    {
                        return Err(refuse("kubectl does not know the escape \\/; write / alone."));
                    }
                    _ => {}
                }
                (anchor, EventKind::Scalar { text: value.replace(MARK, "\u{feff}"), tag, style })
            }
            EventData::SequenceStart { anchor, style, .. } => {
                in_flow.push(style == SequenceStyle::Flow);
                (anchor, EventKind::List)
            }
            EventData::MappingStart { anchor, style, .. } => {
                in_flow.push(style == MappingStyle::Flow);
                (anchor, EventKind::Map)
            }
            EventData::SequenceEnd | EventData::MappingEnd => {
                in_flow.pop();
                (None, EventKind::End)
            }
        };
        if in_flow.len() > MAX_DEPTH {
            return Err(Stop::Refused(too_deep(line)));
        }
        anchors.extend(anchor.map(|name| (name, events.len())));
        events.push(Event { line, kind });
    }
}

/// `rest` is the text from the error on.
fn explain(error: &libyaml_safer::Error, text: &str, rest: &str, lines_before: u64) -> Finding {
    let (line, why) = match error.problem_mark() {
        Some(mark) if rest.starts_with('!') => (mark.line + 1, "a tag must be followed by a space".into()),
        Some(mark) if rest.starts_with('\t') => (mark.line + 1, "a tab cannot indent; use spaces".into()),
        Some(mark) => {
            let context = error.context().zip(error.context_mark()).map(|(context, start)| {
                format!(" {context} that starts at line {}", lines_before + start.line + 1)
            });
            (mark.line + 1, format!("{}{}", error.problem(), context.unwrap_or_default()))
        }
        // The parser gives no place for a character that it refuses.
        None => {
            let is_refused = |c: &char| {
                (c.is_control() && !"\t\r\u{85}".contains(*c)) || matches!(c, '\u{fffe}' | '\u{ffff}')
            };
            let found =
                (1..).zip(text.lines()).find_map(|(at, line)| Some((at, line.chars().find(is_refused)?)));
            found.map_or((1, error.problem().into()), |(at, c)| {
                (at, format!("it has the control character U+{:04X}", u32::from(c)))
            })
        }
    };
    let in_place = "\n".repeat(lines_before as usize) + text;
    let odd =
        text::odd_space(&in_place, lines_before + line).map(|hint| format!("; {hint}")).unwrap_or_default();
    Finding::error(lines_before + line, format!("The file is not valid YAML: {why}{odd}."))
}
