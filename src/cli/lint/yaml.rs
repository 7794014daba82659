//! YAML that remembers its lines.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::Finding;
use crate::text;

pub struct Node {
    /// For a field, that of its key.
    pub line: u64,
    pub content: Content,
}

pub enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

pub fn parse(text: &str) -> Result<Vec<Node>, Finding> {
    let options = serde_saphyr::options! { with_snippet: false };
    let documents =
        serde_saphyr::from_multiple_with_options::<Spanned<Content>>(text, options).map_err(|error| {
            let line = error.location().map_or(1, |at| at.line().max(1));
            let mut why = text::line(&error.to_string(), 200);
            if let Some(odd) = text::odd_space(text, line) {
                why += &format!("; {odd}");
            }
            Finding::error(line, format!("The file is not valid YAML: {why}."))
        })?;
    Ok(documents.into_iter().map(Node::from).collect())
}

impl From<Spanned<Content>> for Node {
    fn from(spanned: Spanned<Content>) -> Self {
        Self { line: spanned.referenced.line(), content: spanned.value }
    }
}

impl Node {
    pub fn fields(&self) -> &[(String, Node)] {
        if let Content::Map(fields) = &self.content { fields } else { &[] }
    }

    pub fn items(&self) -> &[Node] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let found = self.fields().iter().find(|(name, _)| name == key);
        found.map(|(_, node)| node).filter(|it| !matches!(it.content, Content::Scalar(Value::Null)))
    }

    pub fn text_of(&self, key: &str) -> Option<&str> {
        if let Content::Scalar(value) = &self.get(key)?.content { value.as_str() } else { None }
    }

    pub fn value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::value).collect(),
            Content::Map(fields) => fields.iter().map(|(name, node)| (name.clone(), node.value())).collect(),
        }
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyContent)
    }
}

struct AnyContent;

macro_rules! scalars {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E>(self, value: $type) -> Result<Content, E> {
            Ok(Content::Scalar(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyContent {
    type Value = Content;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Content, E> {
        Ok(Content::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Content, A::Error> {
        let items = std::iter::from_fn(|| list.next_element::<Spanned<Content>>().transpose());
        Ok(Content::List(items.map(|item| item.map(Node::from)).collect::<Result<_, _>>()?))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Content, A::Error> {
        let mut fields = Vec::new();
        while let Some((key, content)) = map.next_entry::<Spanned<String>, Content>()? {
            fields.push((key.value, Node { line: key.referenced.line(), content }));
        }
        Ok(Content::Map(fields))
    }
}
