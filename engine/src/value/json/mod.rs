//! Values to and from JSON.
//!
//! A list or map that arrives as JSON keeps that text, in canonical form: compact, with sorted and distinct keys, and
//! one spelling of each string and number. Printing it is a copy, and its items are parsed only when they are read.

mod canonical;
mod patch;
mod text;

use std::fmt::Write;

use super::collection::{Collection, Content, Item};
use super::{Value, ValueError};
use crate::limits::PAYLOAD_BYTES;
pub use patch::JsonPatch;
pub(crate) use patch::count_common_affixes;
pub use text::JsonText;

impl Value {
    /// Reads one JSON value, within the limits on size, depth and integers.
    pub fn from_json(text: &str) -> Result<Value, ValueError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        if text.trim_ascii().len() > PAYLOAD_BYTES {
            return Err(ValueError::TooLarge);
        }
        canonical::read_value(text)
    }

    /// Compact, with sorted keys.
    pub fn to_json(&self) -> String {
        let mut json = String::with_capacity(self.size());
        self.write_json(&mut json);
        json
    }

    pub(super) fn write_json(&self, json: &mut String) {
        match self {
            Value::Null => json.push_str("null"),
            Value::Bool(bool) => json.push_str(if *bool { "true" } else { "false" }),
            Value::Int(int) => _ = write!(json, "{int}"),
            Value::Float(float) => json.push_str(&format_float(*float)),
            Value::Decimal(decimal) => json.push_str(decimal.as_str()),
            Value::Text(text, escapes) => write_string(text, *escapes, json),
            Value::List(list) => write_collection(&list.0, json),
            Value::Map(map) => write_collection(&map.0, json),
            Value::Timestamp(_) | Value::Duration(_) => write_string(&self.to_text(), Escapes(0), json),
        }
    }
}

fn write_collection<T: Item>(collection: &Collection<T>, json: &mut String) {
    json.push(T::BRACKETS[0]);
    write_items(collection, json);
    json.push(T::BRACKETS[1]);
}

fn write_items<T: Item>(collection: &Collection<T>, json: &mut String) {
    match collection.content() {
        Content::Json(text) => return json.push_str(&text.as_str()[1..text.as_str().len() - 1]),
        Content::Items if collection.is_empty() => return,
        Content::Items => {
            for item in collection.as_slice() {
                if let Some(key) = item.key() {
                    write_string(key, Escapes::of(key), json);
                    json.push(':');
                }
                item.value().write_json(json);
                json.push(',');
            }
        }
        Content::Segments(segments) => {
            for segment in segments {
                write_items(segment, json);
                json.push(',');
            }
        }
    }
    json.pop();
}

fn write_string(text: &str, escapes: Escapes, json: &mut String) {
    if escapes.bytes() == 0 {
        json.extend(["\"", text, "\""]);
    } else {
        json.push_str(&serde_json::to_string(text).expect("writing to memory cannot fail"));
    }
}

/// The shortest text that reads as this double.
pub(super) fn format_float(float: f64) -> String {
    serde_json::to_string(&float).expect("writing to memory cannot fail")
}

/// How many bytes JSON's escapes add to a text.
#[derive(Clone, Copy, PartialEq)]
pub struct Escapes(u32);

impl Escapes {
    pub(super) fn of(text: &str) -> Escapes {
        let added = |byte: &u8| match byte {
            b'"' | b'\\' | b'\x08' | b'\t' | b'\n' | b'\x0c' | b'\r' => 1,
            ..0x20 => 5,
            _ => 0_usize,
        };
        // With no branch this compiles to vector instructions, and most text has nothing to count.
        let has_any = |block: &&[u8]| {
            block.iter().fold(false, |any, &byte| any | (byte < 0x20) | (byte == b'"') | (byte == b'\\'))
        };
        let bytes: usize = text.as_bytes().chunks(256).filter(has_any).flatten().map(added).sum();
        Escapes(bytes.try_into().unwrap_or(u32::MAX))
    }

    pub(super) fn bytes(self) -> usize {
        self.0 as usize
    }
}

pub(super) fn float_length(float: f64) -> usize {
    let mut buffer = std::io::Cursor::new([0u8; 32]);
    serde_json::to_writer(&mut buffer, &float).map_or(32, |()| buffer.position() as usize)
}
