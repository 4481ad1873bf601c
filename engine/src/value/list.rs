//! Lists, and the operations whose results share their operands' segments.

use std::ops::{Deref, Range};

use super::collection::{Collection, Item};
use super::json::JsonText;
use super::{Value, ValueError};

type Items = Collection<Value>;

/// It also reads as a slice, which for a large list is a copy. Its own methods make none.
#[derive(Clone, PartialEq)]
pub struct List(pub(super) Items);

impl Item for Value {
    const BRACKETS: [char; 2] = ['[', ']'];

    fn key(&self) -> Option<&str> {
        None
    }

    fn value(&self) -> &Value {
        self
    }

    fn parse_all(json: &JsonText) -> Vec<Value> {
        json.parse_list()
    }
}

impl List {
    pub(super) fn new(items: Vec<Value>) -> Result<List, ValueError> {
        Items::from_items(items).check_limits().map(List)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, index: usize) -> Option<&Value> {
        self.0.get(index)
    }

    pub fn first(&self) -> Option<&Value> {
        self.get(0)
    }

    pub fn last(&self) -> Option<&Value> {
        self.get(self.len().checked_sub(1)?)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Value> {
        self.0.iter()
    }

    /// It copies at most one leaf, and the path to it.
    pub fn concat(&self, other: &List) -> Result<List, ValueError> {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => Ok(other.clone()),
            (_, true) => Ok(self.clone()),
            _ => Items::build_root(join_trees(&self.0, &other.0)).check_limits().map(List),
        }
    }

    /// `None` if the range is not within the list.
    pub fn slice(&self, range: Range<usize>) -> Option<List> {
        if range.start > range.end || range.end > self.len() {
            return None;
        }
        // So few items are cheaper to store again than to refer to.
        const MAX_COPIED_ITEMS: usize = 16;
        Some(List(match range.len() {
            ..=MAX_COPIED_ITEMS => {
                Items::from_items(range.filter_map(|index| self.get(index)).cloned().collect())
            }
            _ => Items::build_root(slice_tree(&self.0, range)),
        }))
    }

    pub(super) fn outgoing(&self) -> List {
        List(self.0.map_times(Value::outgoing))
    }
}

/// Returns one or two nodes, about as high as the higher of `left` and `right`.
fn join_trees(left: &Items, right: &Items) -> Vec<Items> {
    let segments = match (left.segments(), right.segments()) {
        ([], []) if left.can_merge_leaves(right) => {
            return vec![Items::from_items([left.as_slice(), right.as_slice()].concat())];
        }
        ([], []) => return vec![left.clone(), right.clone()],
        ([others @ .., last], _) if left.shape().height > right.shape().height => {
            [others, &join_trees(last, right)].concat()
        }
        (_, [first, others @ ..]) if left.shape().height < right.shape().height => {
            [&join_trees(left, first), others].concat()
        }
        (left, right) => [left, right].concat(),
    };
    Items::build_parents(&segments)
}

/// `range` is not empty.
fn slice_tree(tree: &Items, range: Range<usize>) -> Vec<Items> {
    if range.len() == tree.len() {
        return vec![tree.clone()];
    }
    if tree.segments().is_empty() {
        return Items::build_leaves(tree.as_slice()[range].to_vec());
    }
    let (mut segments, mut offset) = (Vec::new(), 0);
    for segment in tree.segments() {
        let part = range.start.saturating_sub(offset)..range.end.saturating_sub(offset).min(segment.len());
        if !part.is_empty() {
            segments.extend(slice_tree(segment, part));
        }
        offset += segment.len();
    }
    Items::build_parents(&segments)
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.0.as_slice()
    }
}

impl std::fmt::Debug for List {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Value::List(self.clone()).fmt(formatter)
    }
}
