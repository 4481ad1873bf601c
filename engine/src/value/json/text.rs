//! The canonical JSON of a list or a map, and the reading of its items, one level at a time.

use std::ops::Range;
use std::sync::Arc;

use jiter::{Jiter, Peek};

use super::canonical::{Extent, Failure, read_scalar};
use crate::value::collection::Collection;
use crate::value::{List, Map, Value};

const IS_VALID: &str = "canonical JSON is valid";

pub struct JsonText {
    buffer: Arc<str>,
    range: Range<u32>,
}

impl JsonText {
    pub(super) fn new(text: &str) -> JsonText {
        JsonText { buffer: text.into(), range: 0..text.len() as u32 }
    }

    pub fn as_str(&self) -> &str {
        &self.buffer[self.range.start as usize..self.range.end as usize]
    }

    pub(super) fn into_value(self, Extent { depth, item_count }: Extent) -> Value {
        if self.as_str().starts_with('[') {
            Value::List(List(Collection::from_json(self, depth, item_count)))
        } else {
            Value::Map(Map(Collection::from_json(self, depth, item_count)))
        }
    }

    pub(in crate::value) fn parse_list(&self) -> Vec<Value> {
        let (mut parser, mut items) = (Jiter::new(self.as_str().as_bytes()), Vec::new());
        let mut next = parser.next_array().expect(IS_VALID);
        while let Some(peek) = next {
            items.push(self.read_item(&mut parser, peek).expect(IS_VALID));
            next = parser.array_step().expect(IS_VALID);
        }
        items
    }

    pub(in crate::value) fn parse_map(&self) -> Vec<(Arc<str>, Value)> {
        let (mut parser, mut entries) = (Jiter::new(self.as_str().as_bytes()), Vec::new());
        let mut next = parser.next_object().expect(IS_VALID).map(Arc::from);
        while let Some(key) = next {
            let peek = parser.peek().expect(IS_VALID);
            entries.push((key, self.read_item(&mut parser, peek).expect(IS_VALID)));
            next = parser.next_key().expect(IS_VALID).map(Arc::from);
        }
        entries
    }

    /// Reads one entry of a map, and builds nothing else.
    pub(in crate::value) fn find_entry(&self, key: &str) -> Option<Value> {
        let mut parser = Jiter::new(self.as_str().as_bytes());
        let mut order = parser.next_object_bytes().expect(IS_VALID)?.cmp(key.as_bytes());
        while order.is_lt() {
            parser.next_skip().expect(IS_VALID);
            order = parser.next_key_bytes().expect(IS_VALID)?.cmp(key.as_bytes());
        }
        let peek = parser.peek().expect(IS_VALID);
        order.is_eq().then(|| self.read_item(&mut parser, peek).expect(IS_VALID))
    }

    fn read_item(&self, parser: &mut Jiter, peek: Peek) -> Result<Value, Failure> {
        if !matches!(peek, Peek::Array | Peek::Object) {
            return read_scalar(parser, self.as_str(), peek);
        }
        let start = parser.current_index();
        let extent = skip_value(parser, peek)?;
        Ok(self.extract(start..parser.current_index()).into_value(extent))
    }

    /// A small part is copied, or it would keep the whole buffer alive beyond what the limits count.
    fn extract(&self, range: Range<usize>) -> JsonText {
        if range.len() < self.buffer.len() / 2 {
            return JsonText::new(&self.as_str()[range]);
        }
        let start = self.range.start;
        JsonText { buffer: self.buffer.clone(), range: start + range.start as u32..start + range.end as u32 }
    }
}

fn skip_value(parser: &mut Jiter, peek: Peek) -> Result<Extent, Failure> {
    let mut extent = Extent::EMPTY_COLLECTION;
    match peek {
        Peek::Array => {
            let mut next = parser.known_array()?;
            while let Some(peek) = next {
                extent.add_item(skip_value(parser, peek)?.depth);
                next = parser.array_step()?;
            }
        }
        Peek::Object => {
            let mut has_entry = parser.next_object_bytes()?.is_some();
            while has_entry {
                let peek = parser.peek()?;
                extent.add_item(skip_value(parser, peek)?.depth);
                has_entry = parser.next_key_bytes()?.is_some();
            }
        }
        _ => return Ok(parser.known_skip(peek).map(|()| Extent::default())?),
    }
    Ok(extent)
}
