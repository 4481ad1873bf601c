//! What lists and maps have in common: an immutable sequence of items that knows its size and depth.
//!
//! It is a slice of items, JSON text that is parsed on demand, or a tree of segments. Versions of a large list or map
//! share the segments that they have in common, so a small change costs little memory, time and storage. No result
//! depends on which form a value has.

use std::sync::{Arc, OnceLock};

use super::json::JsonText;
use super::{Escapes, LARGE_VALUE_BYTES, Value, ValueError};
use crate::limits::{PAYLOAD_BYTES, VALUE_DEPTH};

/// The most segments that one node of a tree has.
const FANOUT: usize = 32;
/// About how many bytes a leaf of a tree takes to store.
const LEAF_WEIGHT: usize = 2048;
/// A large item is stored apart, and its leaf holds only a reference.
const LARGE_ITEM_WEIGHT: usize = LEAF_WEIGHT / FANOUT;
/// A balanced tree within the size limit is lower. One that joins and slices have made taller is rebuilt.
const MAX_HEIGHT: u8 = 6;

/// A list's item, or a map's entry.
pub trait Item: Clone + PartialEq {
    const BRACKETS: [char; 2];

    fn key(&self) -> Option<&str>;
    fn value(&self) -> &Value;
    fn parse_all(json: &JsonText) -> Vec<Self>;

    /// The length of its key as JSON, with the colon.
    fn get_key_size(&self) -> usize {
        self.key().map_or(0, |key| key.len() + Escapes::of(key).bytes() + 3)
    }

    fn get_weight(&self) -> usize {
        let size = self.value().size();
        self.key().map_or(0, str::len) + if size < LARGE_VALUE_BYTES { size + 1 } else { LARGE_ITEM_WEIGHT }
    }
}

/// Narrow, since a value may hold millions of lists and maps.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub size: u32,
    pub item_count: u32,
    pub depth: u8,
    /// Of its tree of segments. A leaf's is 0.
    pub height: u8,
    pub holds_time: bool,
    /// JSON text does not count, since its decimals stay decimals when it is printed and read again.
    pub holds_decimal: bool,
}

impl Shape {
    const EMPTY: Shape =
        Shape { size: 2, item_count: 0, depth: 1, height: 0, holds_time: false, holds_decimal: false };

    fn of_item(item: &impl Item) -> Shape {
        let value = item.value();
        // What does not fit is far past the limits.
        let size = (item.get_key_size() + value.size() + 2).try_into().unwrap_or(u32::MAX);
        Shape {
            size,
            item_count: 1,
            depth: value.depth() as u8 + 1,
            height: 0,
            holds_time: value.holds_time(),
            holds_decimal: value.holds_decimal(),
        }
    }

    /// `next` is not empty.
    fn append(self, next: Shape) -> Shape {
        Shape {
            size: if self.item_count == 0 { next.size } else { self.size.saturating_add(next.size - 1) },
            item_count: self.item_count.saturating_add(next.item_count),
            depth: self.depth.max(next.depth),
            height: self.height.max(next.height),
            holds_time: self.holds_time || next.holds_time,
            holds_decimal: self.holds_decimal || next.holds_decimal,
        }
    }
}

pub(crate) enum Content<T> {
    Items,
    Json(JsonText),
    /// At least one, and none is empty.
    Segments(Box<[Collection<T>]>),
}

struct Node<T> {
    shape: Shape,
    content: Content<T>,
    /// Set from the start for `Content::Items`, and otherwise when a caller needs them all.
    items: OnceLock<Box<[T]>>,
    /// A heavy leaf as a tree, once a change has had to split it.
    tree: OnceLock<Collection<T>>,
    /// With text for its timestamps and durations. Keeping it lets successive versions share that too.
    outgoing: OnceLock<Collection<T>>,
}

pub(crate) struct Collection<T>(Arc<Node<T>>);

impl<T> Clone for Collection<T> {
    fn clone(&self) -> Self {
        Collection(self.0.clone())
    }
}

impl<T: Item> Collection<T> {
    fn new(shape: Shape, content: Content<T>, items: OnceLock<Box<[T]>>) -> Self {
        Collection(Arc::new(Node { shape, content, items, tree: OnceLock::new(), outgoing: OnceLock::new() }))
    }

    pub(super) fn from_items(items: Vec<T>) -> Self {
        let shape = items.iter().map(Shape::of_item).fold(Shape::EMPTY, Shape::append);
        Self::new(shape, Content::Items, items.into_boxed_slice().into())
    }

    pub(super) fn from_json(json: JsonText, depth: u8, item_count: u32) -> Self {
        let shape = Shape { size: json.as_str().len() as u32, item_count, depth, ..Shape::EMPTY };
        Self::new(shape, Content::Json(json), OnceLock::new())
    }

    fn from_segments(segments: &[Self]) -> Self {
        let shape = segments.iter().map(Self::shape).fold(Shape::EMPTY, Shape::append);
        Self::new(
            Shape { height: shape.height + 1, ..shape },
            Content::Segments(segments.into()),
            OnceLock::new(),
        )
    }

    /// For stored segments, which keep their grouping so that each keeps its identity.
    pub(super) fn restore_segments(segments: &[Self]) -> Option<Self> {
        let is_valid = |segment: &Self| !segment.is_empty() && segment.shape().height < MAX_HEIGHT;
        let is_tree = !segments.is_empty() && segments.iter().all(is_valid);
        is_tree.then(|| Self::from_segments(segments))?.check_limits().ok()
    }

    /// Divides items evenly among as few light leaves as hold them.
    pub(super) fn build_leaves(items: Vec<T>) -> Vec<Self> {
        let total_weight: usize = items.iter().map(T::get_weight).sum();
        if total_weight <= LEAF_WEIGHT {
            return vec![Self::from_items(items)];
        }
        let leaf_weight = total_weight.div_ceil(total_weight.div_ceil(LEAF_WEIGHT));
        let (mut leaves, mut leaf, mut weight) = (Vec::new(), Vec::new(), 0);
        for item in items {
            if weight >= leaf_weight {
                leaves.push(Self::from_items(std::mem::take(&mut leaf)));
                weight = 0;
            }
            weight += item.get_weight();
            leaf.push(item);
        }
        leaves.push(Self::from_items(leaf));
        leaves
    }

    /// Divides segments evenly among as few parents as hold them.
    pub(super) fn build_parents(segments: &[Self]) -> Vec<Self> {
        segments
            .chunks(segments.len().div_ceil(segments.len().div_ceil(FANOUT)))
            .map(Self::from_segments)
            .collect()
    }

    /// One collection of all the segments, of which there is at least one.
    pub(super) fn build_root(mut segments: Vec<Self>) -> Self {
        while segments.len() > 1 {
            segments = Self::build_parents(&segments);
        }
        let mut root = segments.remove(0);
        while let [only] = root.segments() {
            root = only.clone();
        }
        // A root that is past the limits is refused next, and must not be copied first.
        if root.shape().height > MAX_HEIGHT && root.shape().size as usize <= PAYLOAD_BYTES {
            return Self::build_root(Self::build_leaves(root.iter().cloned().collect()));
        }
        root
    }

    /// The same items in light leaves, if this is a heavy leaf. It is computed once.
    pub(super) fn split_heavy_leaf(&self) -> Option<&Self> {
        let split = || Self::build_root(Self::build_leaves(self.as_slice().to_vec()));
        self.0.tree.get().or_else(|| {
            let is_heavy =
                self.shape().height == 0 && self.len() > 1 && self.get_leaf_weight() > 2 * LEAF_WEIGHT;
            is_heavy.then(|| self.0.tree.get_or_init(split))
        })
    }

    pub(super) fn can_merge_leaves(&self, other: &Self) -> bool {
        self.get_leaf_weight() + other.get_leaf_weight() <= LEAF_WEIGHT
    }

    /// It is exact up to a few times `LEAF_WEIGHT`, and takes bounded time.
    fn get_leaf_weight(&self) -> usize {
        match self.content() {
            Content::Items if self.len() <= LEAF_WEIGHT => self.as_slice().iter().map(T::get_weight).sum(),
            _ => self.shape().size as usize,
        }
    }

    pub(super) fn check_limits(self) -> Result<Self, ValueError> {
        if usize::from(self.shape().depth) > VALUE_DEPTH {
            Err(ValueError::TooDeep)
        } else if self.shape().size as usize > PAYLOAD_BYTES {
            Err(ValueError::TooLarge)
        } else {
            Ok(self)
        }
    }

    pub(super) fn shape(&self) -> Shape {
        self.0.shape
    }

    pub(super) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(super) fn content(&self) -> &Content<T> {
        &self.0.content
    }

    pub(super) fn json(&self) -> Option<&JsonText> {
        if let Content::Json(json) = self.content() { Some(json) } else { None }
    }

    /// A leaf has none.
    pub(super) fn segments(&self) -> &[Self] {
        if let Content::Segments(segments) = self.content() { segments } else { &[] }
    }

    pub(super) fn len(&self) -> usize {
        self.shape().item_count as usize
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The first call parses JSON text, or copies the items of all segments.
    pub(super) fn as_slice(&self) -> &[T] {
        self.0.items.get_or_init(|| match self.json() {
            Some(json) => T::parse_all(json).into(),
            None => self.iter().cloned().collect(),
        })
    }

    pub(super) fn get(&self, mut index: usize) -> Option<&T> {
        for segment in self.segments() {
            if index < segment.len() {
                return segment.get(index);
            }
            index -= segment.len();
        }
        if self.shape().height == 0 { self.as_slice().get(index) } else { None }
    }

    pub(super) fn iter(&self) -> Iter<'_, T> {
        let (leaf, unvisited) = match self.segments() {
            [] => (self.as_slice(), Vec::new()),
            _ => (&[][..], vec![self]),
        };
        Iter { leaf: leaf.iter(), unvisited, remaining_count: self.len() }
    }

    /// Replaces the items that hold a timestamp or a duration. Segments without any stay shared.
    pub(super) fn map_times(&self, convert: fn(&T) -> T) -> Self {
        let build = || match self.segments() {
            [] => Self::from_items(self.iter().map(convert).collect()),
            segments => Self::from_segments(&Vec::from_iter(
                segments.iter().map(|segment| segment.map_times(convert)),
            )),
        };
        if self.shape().holds_time { self.0.outgoing.get_or_init(build) } else { self }.clone()
    }
}

impl<T: Item> PartialEq for Collection<T> {
    fn eq(&self, other: &Self) -> bool {
        let has_same_text = || self.json().zip(other.json()).is_some_and(|(a, b)| a.as_str() == b.as_str());
        Arc::ptr_eq(&self.0, &other.0)
            || self.len() == other.len() && (has_same_text() || self.iter().eq(other.iter()))
    }
}

pub(super) struct Iter<'a, T> {
    leaf: std::slice::Iter<'a, T>,
    /// The next one is last.
    unvisited: Vec<&'a Collection<T>>,
    remaining_count: usize,
}

impl<'a, T: Item> Iterator for Iter<'a, T> {
    type Item = &'a T;

    fn next(&mut self) -> Option<&'a T> {
        while self.leaf.len() == 0 {
            let next = self.unvisited.pop()?;
            match next.segments() {
                [] => self.leaf = next.as_slice().iter(),
                segments => self.unvisited.extend(segments.iter().rev()),
            }
        }
        self.remaining_count -= 1;
        self.leaf.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining_count, Some(self.remaining_count))
    }
}

impl<T: Item> ExactSizeIterator for Iter<'_, T> {}
