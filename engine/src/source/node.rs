//! The tree of a document.

use super::{Diagnostic, Span};
use crate::limits::VALUE_DEPTH;
use crate::value::{Decimal, Value, ValueError};

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub span: Span,
    pub kind: NodeKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum NodeKind {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// A fraction that a double would change.
    Decimal(Decimal),
    /// `quoted` is false only for YAML's plain style.
    Text {
        text: String,
        quoted: bool,
    },
    List(Vec<Node>),
    /// In the order written. No key comes twice.
    Map(Vec<Entry>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub key: String,
    pub key_span: Span,
    pub value: Node,
}

impl Node {
    pub fn is_null(&self) -> bool {
        matches!(self.kind, NodeKind::Null)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let NodeKind::Text { text, .. } = &self.kind { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        if let NodeKind::List(items) = &self.kind { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&[Entry]> {
        if let NodeKind::Map(entries) = &self.kind { Some(entries) } else { None }
    }

    /// The value under `key`, if this is a map that has one.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    /// The type, as it reads in a sentence: "a list".
    pub fn describe(&self) -> &'static str {
        match self.kind {
            NodeKind::Null => "null",
            NodeKind::Bool(_) => "a boolean",
            NodeKind::Int(_) | NodeKind::Float(_) | NodeKind::Decimal(_) => "a number",
            NodeKind::Text { .. } => "text",
            NodeKind::List(_) => "a list",
            NodeKind::Map(_) => "a map",
        }
    }

    /// The value as written: `${}` is not evaluated.
    pub fn to_value(&self) -> Result<Value, Diagnostic> {
        self.literal(VALUE_DEPTH).map_err(|error| Diagnostic::new(self.span, error.to_string()))
    }

    fn literal(&self, levels: usize) -> Result<Value, ValueError> {
        let inner = |node: &Node| node.literal(levels.checked_sub(1).ok_or(ValueError::TooDeep)?);
        match &self.kind {
            NodeKind::Null => Ok(Value::Null),
            NodeKind::Bool(bool) => Ok(Value::Bool(*bool)),
            NodeKind::Int(int) => Ok(Value::Int(*int)),
            NodeKind::Float(float) => Value::number(*float),
            NodeKind::Decimal(decimal) => Ok(Value::Decimal(decimal.clone())),
            NodeKind::Text { text, .. } => Value::text(text),
            NodeKind::List(items) => Value::list(items.iter().map(inner).collect::<Result<_, _>>()?),
            NodeKind::Map(entries) => {
                let entries =
                    entries.iter().map(|entry| Ok((entry.key.as_str().into(), inner(&entry.value)?)));
                Value::map(entries.collect::<Result<Vec<_>, _>>()?)
            }
        }
    }
}
