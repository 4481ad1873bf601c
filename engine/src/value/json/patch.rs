//! The JSON of a value as a change to the JSON of another. Parts that the two share in memory are not read.

use std::borrow::Cow;
use std::ops::Range;

use super::{Escapes, write_items, write_string};
use crate::value::collection::{Collection, Content, Item};
use crate::value::map::Entry;
use crate::value::{LARGE_VALUE_BYTES, Value};

/// The new JSON is the base's first `prefix_bytes`, then `replacement`, then the base's last `suffix_bytes`. Both
/// offsets are character boundaries.
#[derive(Debug, Default, PartialEq)]
pub struct JsonPatch {
    pub prefix_bytes: usize,
    pub replacement: String,
    pub suffix_bytes: usize,
}

impl JsonPatch {
    pub fn between_texts(base: &str, json: &str) -> JsonPatch {
        let (prefix_bytes, suffix_bytes) = count_common_affixes(base, json);
        JsonPatch {
            prefix_bytes,
            replacement: json[prefix_bytes..json.len() - suffix_bytes].to_owned(),
            suffix_bytes,
        }
    }
}

impl Value {
    pub fn diff_json(&self, base: &Value) -> JsonPatch {
        // Sizes are exact only without timestamps and durations.
        let (base, value) = (base.outgoing(), self.outgoing());
        let prefix_bytes = count_common_bytes([&base, &value], Side::Start);
        let max_suffix_bytes = base.size().min(value.size()) - prefix_bytes;
        let suffix_bytes = count_common_bytes([&base, &value], Side::End).min(max_suffix_bytes);
        let range = prefix_bytes..value.size() - suffix_bytes;
        let mut replacement = String::with_capacity(range.len() + 1);
        Part::Value(&value).write_range(range, &mut replacement);
        JsonPatch { prefix_bytes, replacement, suffix_bytes }
    }
}

#[derive(Clone, Copy)]
enum Side {
    Start,
    End,
}

/// A non-empty range of a value's JSON.
enum Part<'a> {
    Text(Cow<'a, str>, Range<usize>),
    Value(&'a Value),
    /// Without the brackets.
    ListItems(&'a Collection<Value>),
    MapEntries(&'a Collection<Entry>),
}

impl<'a> Part<'a> {
    fn from_text(text: impl Into<Cow<'a, str>>) -> Self {
        let text = text.into();
        let range = 0..text.len();
        Part::Text(text, range)
    }

    fn get_size(&self) -> usize {
        match self {
            Part::Text(_, range) => range.len(),
            Part::Value(value) => value.size(),
            Part::ListItems(items) => items.shape().size as usize - 2,
            Part::MapEntries(entries) => entries.shape().size as usize - 2,
        }
    }

    fn is_identical(&self, other: &Part) -> bool {
        match (self, other) {
            (Part::Value(a), Part::Value(b)) => a.identity().is_some_and(|it| Some(it) == b.identity()),
            (Part::ListItems(a), Part::ListItems(b)) => a.address() == b.address(),
            (Part::MapEntries(a), Part::MapEntries(b)) => a.address() == b.address(),
            _ => false,
        }
    }

    /// Splits it one level further, in order.
    fn split(self) -> Vec<Part<'a>> {
        let enclose = |start, part, end| vec![Part::from_text(start), part, Part::from_text(end)];
        match self {
            Part::Text(..) => vec![self],
            Part::ListItems(items) => split_items(items, Part::ListItems),
            Part::MapEntries(entries) => split_items(entries, Part::MapEntries),
            Part::Value(value) => match (value, value.size() >= LARGE_VALUE_BYTES) {
                (Value::List(list), true) => enclose("[", Part::ListItems(&list.0), "]"),
                (Value::Map(map), true) => enclose("{", Part::MapEntries(&map.0), "}"),
                (Value::Text(text, Escapes(0)), true) => enclose("\"", Part::from_text(&**text), "\""),
                _ => vec![Part::from_text(value.to_json())],
            },
        }
    }

    fn write_range(self, range: Range<usize>, json: &mut String) {
        let is_whole = range.len() == self.get_size();
        match self {
            _ if range.is_empty() => {}
            Part::Text(text, own_range) => json.push_str(&text[own_range][range]),
            Part::Value(value) if is_whole => value.write_json(json),
            Part::ListItems(items) if is_whole => write_items(items, json),
            Part::MapEntries(entries) if is_whole => write_items(entries, json),
            _ => {
                let mut offset = 0;
                for part in self.split() {
                    let size = part.get_size();
                    let clamp = |position: usize| position.saturating_sub(offset).min(size);
                    part.write_range(clamp(range.start)..clamp(range.end), json);
                    offset += size;
                }
            }
        }
    }
}

fn split_items<'a, T: Item>(
    collection: &'a Collection<T>,
    create_part: fn(&'a Collection<T>) -> Part<'a>,
) -> Vec<Part<'a>> {
    let mut parts = Vec::new();
    match collection.content() {
        Content::Json(text) => return vec![Part::from_text(&text.as_str()[1..text.as_str().len() - 1])],
        Content::Segments(segments) => {
            parts.extend(segments.iter().flat_map(|segment| [create_part(segment), Part::from_text(",")]));
        }
        Content::Items => {
            for item in collection.as_slice() {
                parts.extend(item.key().map(|key| {
                    let mut json = String::new();
                    write_string(key, Escapes::of(key), &mut json);
                    Part::from_text(json + ":")
                }));
                parts.extend([Part::Value(item.value()), Part::from_text(",")]);
            }
        }
    }
    parts.pop();
    parts
}

fn count_common_bytes(values: [&Value; 2], side: Side) -> usize {
    // The next part of each value is last.
    let [mut first, mut second] = values.map(|value| vec![Part::Value(value)]);
    let mut byte_count = 0;
    loop {
        let stack = match (first.last_mut(), second.last_mut()) {
            (None, _) | (_, None) => return byte_count,
            (Some(Part::Text(_, range)), _) if range.start == range.end => &mut first,
            (_, Some(Part::Text(_, range))) if range.start == range.end => &mut second,
            (Some(Part::Text(a, a_range)), Some(Part::Text(b, b_range))) => {
                let count = count_common_text(&a[a_range.clone()], &b[b_range.clone()], side);
                byte_count += count;
                if count < a_range.len().min(b_range.len()) {
                    return byte_count;
                }
                for range in [a_range, b_range] {
                    match side {
                        Side::Start => range.start += count,
                        Side::End => range.end -= count,
                    }
                }
                continue;
            }
            (Some(a), Some(b)) if a.is_identical(b) => {
                byte_count += a.get_size();
                first.pop();
                second.pop();
                continue;
            }
            (Some(Part::Text(..)), _) => &mut second,
            (_, Some(Part::Text(..))) => &mut first,
            // The larger part may contain the other.
            (Some(a), Some(b)) if a.get_size() >= b.get_size() => &mut first,
            _ => &mut second,
        };
        let parts = stack.pop().filter(|part| part.get_size() > 0).map_or_else(Vec::new, Part::split);
        match side {
            Side::Start => stack.extend(parts.into_iter().rev()),
            Side::End => stack.extend(parts),
        }
    }
}

/// The lengths of the longest common prefix, and of the longest common suffix of the rest.
pub(crate) fn count_common_affixes(a: &str, b: &str) -> (usize, usize) {
    let prefix_bytes = count_common_text(a, b, Side::Start);
    (prefix_bytes, count_common_text(&a[prefix_bytes..], &b[prefix_bytes..], Side::End))
}

/// Counts whole characters only.
fn count_common_text(a: &str, b: &str, side: Side) -> usize {
    /// Comparing blocks first lets `memcmp` do most of the work.
    const BLOCK_BYTES: usize = 256;
    let (a_bytes, b_bytes) = (a.as_bytes(), b.as_bytes());
    let is_equal = |(a, b): &(&[u8], &[u8])| a == b;
    let count_bytes = |size, skipped: usize| -> usize {
        let get_length = |(block, _): (&[u8], &[u8])| block.len();
        match side {
            Side::Start => {
                let [a, b] = [a_bytes, b_bytes].map(|bytes| bytes[skipped..].chunks(size));
                a.zip(b).take_while(is_equal).map(get_length).sum()
            }
            Side::End => {
                let [a, b] = [a_bytes, b_bytes].map(|bytes| bytes[..bytes.len() - skipped].rchunks(size));
                a.zip(b).take_while(is_equal).map(get_length).sum()
            }
        }
    };
    let block_bytes = count_bytes(BLOCK_BYTES, 0);
    let count = block_bytes + count_bytes(1, block_bytes);
    match side {
        Side::Start => a.floor_char_boundary(count),
        Side::End => a.len() - a.ceil_char_boundary(a.len() - count),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_append_inside_a_wrapper_is_only_the_new_item() {
        let create_list = |index| Value::list(vec![format!("{index:01000}").into()]).unwrap();
        let wrap = |list: &Value| Value::map([("a".into(), list.clone()), ("z".into(), 1.into())]).unwrap();
        let mut list = create_list(0);
        for index in 1..100 {
            let item = create_list(index);
            let longer = Value::List(list.as_list().unwrap().concat(item.as_list().unwrap()).unwrap());
            let replacement = format!(",\"{index:01000}\"");
            let expected = JsonPatch { prefix_bytes: 4 + list.size(), replacement, suffix_bytes: 8 };
            assert_eq!(wrap(&longer).diff_json(&wrap(&list)), expected);
            list = longer;
        }
    }

    #[test]
    fn characters_that_share_bytes_are_replaced_whole() {
        for (base, text) in [("é", "è"), ("é", "ĩ")] {
            let expected = JsonPatch { prefix_bytes: 1, replacement: text.to_owned(), suffix_bytes: 1 };
            assert_eq!(Value::from(text).diff_json(&base.into()), expected);
        }
    }
}
