//! A value that remembers its line.

use std::collections::BTreeMap;

use serde_json::Value;

pub struct Node {
    /// For a field, the line of its key.
    pub line: u64,
    /// For a literal block, the line of its `|`. Only there is each line of a text a line of the file.
    pub block_line: Option<u64>,
    pub content: Content,
}

pub enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Map(BTreeMap<String, Node>),
}

impl Node {
    pub fn new(line: u64, content: Content) -> Self {
        Self { line, block_line: None, content }
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, &Self)> {
        let fields = if let Content::Map(fields) = &self.content { Some(fields) } else { None };
        fields.into_iter().flatten().map(|(name, node)| (name.as_str(), node))
    }

    pub fn items(&self) -> &[Self] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Scalar(Value::Null))
    }

    pub fn text(&self) -> Option<&str> {
        if let Content::Scalar(value) = &self.content { value.as_str() } else { None }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let Content::Map(fields) = &self.content else { return None };
        fields.get(key).filter(|node| !node.is_null())
    }

    pub fn text_of(&self, key: &str) -> Option<&str> {
        self.get(key)?.text()
    }

    pub fn items_of(&self, key: &str) -> &[Self] {
        self.get(key).map_or(&[], Self::items)
    }

    pub fn fields_of(&self, key: &str) -> impl Iterator<Item = (&str, &Self)> {
        self.get(key).into_iter().flat_map(Self::fields)
    }

    /// The value as `kubectl apply` sends it: without the fields that are null.
    pub fn value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::value).collect(),
            Content::Map(_) => self
                .fields()
                .filter(|(_, node)| !node.is_null())
                .map(|(name, node)| (name, node.value()))
                .collect(),
        }
    }
}
