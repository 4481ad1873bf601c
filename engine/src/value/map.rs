//! Maps, and the merge whose result shares its operands' segments.

use std::sync::Arc;

use super::collection::{Collection, Item};
use super::json::JsonText;
use super::{LARGE_VALUE_BYTES, Value, ValueError};

pub(super) type Entry = (Arc<str>, Value);
type Entries = Collection<Entry>;

/// Entries in the order of their keys.
#[derive(Clone, PartialEq)]
pub struct Map(pub(super) Entries);

impl Item for Entry {
    const BRACKETS: [char; 2] = ['{', '}'];

    fn key(&self) -> Option<&str> {
        Some(&self.0)
    }

    fn value(&self) -> &Value {
        &self.1
    }

    fn parse_all(json: &JsonText) -> Vec<Entry> {
        json.parse_map()
    }
}

impl Map {
    pub(super) fn new(entries: Vec<Entry>) -> Result<Map, ValueError> {
        Entries::from_items(sort_entries(entries)).check_limits().map(Map)
    }

    /// `None` unless the keys of the stored segments are in order.
    pub(super) fn restore_segments(segments: &[Entries]) -> Option<Map> {
        let entries = Entries::restore_segments(segments)?;
        let get_last_key = |segment: &'_ Entries| segment.get(segment.len() - 1).map(|entry| entry.0.clone());
        segments
            .is_sorted_by(|a, b| get_last_key(a).as_deref() < Some(get_first_key(b)))
            .then_some(Map(entries))
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        let mut node = &self.0;
        while let [_, later @ ..] = node.segments() {
            node = &node.segments()[later.partition_point(|segment| get_first_key(segment) <= key)];
        }
        let entries = node.as_slice();
        Some(&entries[entries.binary_search_by(|(candidate, _)| (**candidate).cmp(key)).ok()?].1)
    }

    /// Like `get`, but a small map stays JSON text. So reading a field of each record in a list takes no memory.
    pub(crate) fn find(&self, key: &str) -> Option<Value> {
        // The search compares keys as they are written, which is their order only without escapes.
        match self
            .0
            .json()
            .filter(|json| json.as_str().len() < LARGE_VALUE_BYTES && !json.as_str().contains('\\'))
        {
            Some(json) => json.find_entry(key),
            None => self.get(key).cloned(),
        }
    }

    /// For a large map this is a copy, which `iter` avoids.
    pub fn entries(&self) -> &[(Arc<str>, Value)] {
        self.0.as_slice()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Arc<str>, &Value)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub(crate) fn key_bytes(&self) -> usize {
        self.iter().map(|(key, _)| key.len()).sum()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The entries of both, and for a key that both have, that of `changes`. It copies only the leaves of the larger
    /// map that the smaller one's keys fall into.
    pub fn merge(&self, changes: &Map) -> Result<Map, ValueError> {
        let is_overwriting = changes.len() <= self.len();
        let (larger, smaller) = if is_overwriting { (self, changes) } else { (changes, self) };
        Entries::build_root(insert_entries(&larger.0, smaller.entries(), is_overwriting))
            .check_limits()
            .map(Map)
    }

    pub(super) fn outgoing(&self) -> Map {
        Map(self.0.map_times(|(key, value)| (key.clone(), value.outgoing())))
    }
}

/// Of entries with the same key, the last counts.
fn sort_entries(mut entries: Vec<Entry>) -> Vec<Entry> {
    if !entries.is_sorted_by(|a, b| a.0 < b.0) {
        // The sort is stable and `dedup_by` keeps the first, so the last entry of a key must come first.
        entries.reverse();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
    }
    entries
}

fn get_first_key(segment: &Entries) -> &str {
    &segment.get(0).expect("a segment is not empty").0
}

/// Returns the nodes that replace `tree`. `entries` are in order.
fn insert_entries(tree: &Entries, mut entries: &[Entry], is_overwriting: bool) -> Vec<Entries> {
    if entries.is_empty() {
        return vec![tree.clone()];
    }
    let tree = tree.split_heavy_leaf().unwrap_or(tree);
    if tree.segments().is_empty() {
        let parts = if is_overwriting { [tree.as_slice(), entries] } else { [entries, tree.as_slice()] };
        return Entries::build_leaves(sort_entries(parts.concat()));
    }
    let mut segments = Vec::with_capacity(tree.segments().len() + 1);
    for (index, segment) in tree.segments().iter().enumerate() {
        let count = match tree.segments().get(index + 1).filter(|_| !entries.is_empty()).map(get_first_key) {
            Some(next_key) => entries.partition_point(|(key, _)| &**key < next_key),
            None => entries.len(),
        };
        let own_entries;
        (own_entries, entries) = entries.split_at(count);
        segments.extend(insert_entries(segment, own_entries, is_overwriting));
    }
    Entries::build_parents(&segments)
}

impl std::fmt::Debug for Map {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Value::Map(self.clone()).fmt(formatter)
    }
}
