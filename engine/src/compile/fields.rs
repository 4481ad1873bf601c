//! Maps with known keys.

use std::ops::Index;

use super::Check;
use crate::limits::BRANCHES;
use crate::source::Entry;
use crate::value::excerpt;
use crate::{Node, NodeKind, Span};

static MISSING: Node = Node { span: Span { start: 0, end: 0 }, kind: NodeKind::Null };

/// The fields of a step. For a custom activity they are the entries of `with`, and `steps`.
pub struct Fields<'a> {
    pub(super) what: String,
    pub(super) span: Span,
    pub(super) entries: Vec<&'a Entry>,
    pub(super) is_custom: bool,
}

impl<'a> Fields<'a> {
    pub fn get(&self, key: &str) -> Option<&'a Node> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// Where the step is written.
    pub fn span(&self) -> Span {
        self.span
    }

    /// Where `key` is written, or else the step.
    pub fn span_of(&self, key: &str) -> Span {
        self.entry(key).map_or(self.span, |entry| entry.key_span)
    }

    /// Whether plain text under `key` could be a forgotten `${}`.
    pub(super) fn is_data(&self, key: &str) -> bool {
        self.is_custom || ["key", "to", "instance"].contains(&key)
    }

    fn entry(&self, key: &str) -> Option<&'a Entry> {
        self.entries.iter().find(|entry| entry.key == key).copied()
    }
}

/// A missing field reads as null, which as a list of steps is an empty one.
impl Index<&str> for Fields<'_> {
    type Output = Node;

    fn index(&self, key: &str) -> &Node {
        self.get(key).unwrap_or(&MISSING)
    }
}

impl Check<'_> {
    /// Reads a map that may have only the `known` keys. `what` reads like "a `switch` case". Null is an empty map.
    pub fn fields<'n>(&mut self, node: &'n Node, what: &str, known: &[&str]) -> Fields<'n> {
        let mut entries = Vec::new();
        for entry in self.entries(node, what) {
            if known.contains(&entry.key.as_str()) {
                entries.push(entry);
            } else {
                self.unknown_key(entry, what, known);
            }
        }
        Fields { what: what.into(), span: node.span, entries, is_custom: false }
    }

    pub(super) fn unknown_key(&mut self, entry: &Entry, what: &str, known: &[&str]) {
        let help = self.suggest(&entry.key, known).unwrap_or_else(|| match known {
            [] => "it takes no keys".into(),
            _ => format!("the keys here are `{}`", known.join("`, `")),
        });
        self.error_with_help(
            entry.key_span,
            format!("unknown key `{}` in {what}", excerpt(&entry.key)),
            help,
        );
    }

    /// The field under `key`, or an error that says it is missing.
    pub fn require<'n>(&mut self, fields: &Fields<'n>, key: &str) -> Option<&'n Node> {
        let node = fields.get(key);
        if node.is_none() {
            self.error(fields.span, format!("{} needs `{key}`", fields.what));
        }
        node
    }

    pub(crate) fn entries<'n>(&mut self, node: &'n Node, what: &str) -> &'n [Entry] {
        if node.as_map().is_none() && !node.is_null() {
            self.error(node.span, format!("{what} must be a map, not {}", node.describe()));
        }
        node.as_map().unwrap_or_default()
    }

    /// Like [`Check::items`], for a list whose every item is looked at again and again.
    pub(crate) fn few_items<'n>(&mut self, fields: &Fields<'n>, key: &str) -> &'n [Node] {
        let items = self.items(fields, key);
        if items.len() > BRANCHES {
            self.error(fields.span_of(key), format!("`{key}` has more than the limit of {BRANCHES} entries"));
        }
        items
    }

    /// The items of the list under `key`. A single map counts as a list of one.
    pub(crate) fn items<'n>(&mut self, fields: &Fields<'n>, key: &str) -> &'n [Node] {
        let Some(node) = fields.get(key) else { return &[] };
        match &node.kind {
            NodeKind::List(items) => items,
            NodeKind::Map(_) => std::slice::from_ref(node),
            _ => {
                self.error(fields.span_of(key), format!("`{key}` must be a list, not {}", node.describe()));
                &[]
            }
        }
    }
}
