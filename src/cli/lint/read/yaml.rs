//! Building a document from its events: aliases, merge keys and repeated keys, as in go-yaml.

use std::collections::{BTreeMap, HashMap};

use libyaml_safer::ScalarStyle;
use serde_json::Value;

use super::depth::{MAX_DEPTH, too_deep};
use super::scalar;
use super::syntax::{Event, EventKind};
use crate::cli::lint::finding::Finding;
use crate::cli::lint::node::{Content, Node};

/// go-yaml counts only values. This is ten times what the API server takes in a request.
const MAX_ALIASED_BYTES: usize = 30 << 20;

/// `None` if there is no document.
pub fn build(events: &[Event], warnings: &mut Vec<Finding>) -> Result<Option<Node>, Finding> {
    Builder { events, warnings, next: 0, alias_line: None, values: 0, aliased_values: 0, aliased_bytes: 0 }
        .node(0)
}

struct Builder<'a> {
    events: &'a [Event],
    warnings: &'a mut Vec<Finding>,
    next: usize,
    /// The line of the outermost alias that is being expanded.
    alias_line: Option<u64>,
    values: u32,
    aliased_values: u32,
    aliased_bytes: usize,
}

impl Builder<'_> {
    /// `None` at the end of a collection.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Finding> {
        let event = self.events.get(self.next);
        self.next += 1;
        let Some(Event { line, kind }) = event else { return Ok(None) };
        let mut block_line = None;
        self.count(kind)?;
        let content = match kind {
            EventKind::End => return Ok(None),
            EventKind::List | EventKind::Map if depth >= MAX_DEPTH => return Err(too_deep(*line)),
            EventKind::List => {
                let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                Content::List(items.collect::<Result<_, _>>()?)
            }
            EventKind::Map => Content::Map(self.fields(depth + 1)?),
            EventKind::Scalar { text, tag, style } => {
                block_line = (*style == ScalarStyle::Literal).then_some(*line);
                let value = scalar::resolve(text, tag.as_deref(), *style == ScalarStyle::Plain);
                Content::Scalar(value.map_err(|why| Finding::error(*line, why))?)
            }
            EventKind::Alias(anchor) => {
                let resume = (self.next, self.alias_line);
                (self.next, self.alias_line) = (*anchor, self.alias_line.or(Some(*line)));
                let node = self.node(depth)?;
                (self.next, self.alias_line) = resume;
                return Ok(node.map(|anchored| Node { line: *line, ..anchored }));
            }
        };
        Ok(Some(Node { line: *line, block_line, content }))
    }

    /// What comes later wins, even a merge over a key that is written out.
    fn fields(&mut self, depth: usize) -> Result<BTreeMap<String, Node>, Finding> {
        let mut fields = BTreeMap::new();
        let mut written = HashMap::new();
        loop {
            let is_merge = self.events.get(self.next).is_some_and(is_merge_key);
            let Some(key) = self.node(depth)? else { return Ok(fields) };
            let Some(value) = self.node(depth)? else { return Ok(fields) };
            let entries = if is_merge {
                merged(value)?
            } else {
                BTreeMap::from([(name(&key)?, Node { line: key.line, ..value })])
            };
            for (name, node) in entries {
                if let Some(line) = written.remove(&name)
                    && self.alias_line.is_none()
                {
                    let message = format!("{name:?} is set again at line {}, so this is ignored.", key.line);
                    self.warnings.push(Finding::warning(line, message));
                }
                written.extend((!is_merge).then(|| (name.clone(), key.line)));
                fields.insert(name, node);
            }
        }
    }

    /// go-yaml lets aliases make 99% of up to 400,000 values, and a share that falls to 10% of 4 million.
    fn count(&mut self, kind: &EventKind) -> Result<(), Finding> {
        let bytes = match kind {
            EventKind::End => return Ok(()),
            EventKind::Scalar { text, .. } => text.len(),
            _ => 0,
        };
        self.values = self.values.saturating_add(1);
        let Some(line) = self.alias_line else { return Ok(()) };
        self.aliased_values += 1;
        self.aliased_bytes += bytes;
        let values = f64::from(self.values);
        let share = 0.99 - 0.89 * ((values - 400e3) / 3600e3).clamp(0.0, 1.0);
        let is_too_many = self.values > 1000 && f64::from(self.aliased_values) > share * values;
        if is_too_many || self.aliased_bytes > MAX_ALIASED_BYTES {
            return Err(Finding::error(line, "The aliases make this document too large; use fewer."));
        }
        Ok(())
    }
}

fn is_merge_key(event: &Event) -> bool {
    let EventKind::Scalar { text, tag, style } = &event.kind else { return false };
    text == "<<" && tag.as_ref().map_or(*style == ScalarStyle::Plain, |tag| tag == "tag:yaml.org,2002:merge")
}

/// In a list of mappings, the first wins.
fn merged(value: Node) -> Result<BTreeMap<String, Node>, Finding> {
    let sources = if let Content::List(items) = value.content { items } else { vec![value] };
    let mut all = BTreeMap::new();
    for source in sources.into_iter().rev() {
        let Content::Map(fields) = source.content else {
            return Err(Finding::error(source.line, "<< takes a mapping, or a list of mappings."));
        };
        all.extend(fields);
    }
    Ok(all)
}

fn name(key: &Node) -> Result<String, Finding> {
    match &key.content {
        Content::Scalar(Value::String(text)) => Ok(text.clone()),
        Content::Scalar(value) if value.is_boolean() || value.is_i64() || value.is_f64() => {
            Ok(value.to_string())
        }
        Content::Scalar(_) => Err(Finding::error(key.line, "The key must be a string; quote it.")),
        _ => {
            Err(Finding::error(key.line, "A key cannot be a list or a mapping. Is a template not rendered?"))
        }
    }
}
