//! The stored form of a value: a tag byte, then its content. Unlike JSON it keeps timestamps and durations, and
//! unlike nested protobuf it meets no decoder's depth limit. Snapshots hold these tags, so they never change.

use jiff::SignedDuration;
use prost::encoding::{decode_varint, encode_varint};

use super::collection::{Collection, Item};
use super::keys::Keys;
use super::{Decimal, List, Map, Value, ValueError};
use crate::Timestamp;
use crate::limits::VALUE_DEPTH;

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INT: u8 = 3;
const FLOAT: u8 = 4;
const TEXT: u8 = 5;
const LIST: u8 = 6;
const MAP: u8 = 7;
const TIMESTAMP: u8 = 8;
const DURATION: u8 = 9;
const DECIMAL: u8 = 10;
/// A list or a map, as its canonical JSON.
const JSON: u8 = 11;
/// Followed by lists, or by maps, whose items make one.
const SEGMENTS: u8 = 12;
/// Followed by a number that stands for a value which is stored elsewhere.
const REFERENCE: u8 = 13;

/// Lists, maps and segments inside each other. Each level of a value can be a tree of segments.
const MAX_NESTING: usize = 8 * VALUE_DEPTH;

/// What a part is to the list or map that holds it.
#[derive(Clone, Copy)]
pub(crate) enum PartRole {
    /// One of this many.
    Item(usize),
    Segment,
    LastSegment,
}

/// Writes a part of a list or map, or a reference to it.
type PartEncoder<'a> = dyn FnMut(&Value, PartRole, &mut Vec<u8>) + 'a;

/// Gives the value that a reference stands for.
type Resolver<'a> = dyn FnMut(u64) -> Option<Value> + 'a;

impl Value {
    /// The stored form.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encode(&mut bytes);
        bytes
    }

    /// Appends the stored form to `out`.
    pub fn encode(&self, out: &mut Vec<u8>) {
        self.encode_with(out, &mut |part, _, out| part.encode(out));
    }

    pub(crate) fn encode_reference(reference: u64, out: &mut Vec<u8>) {
        out.push(REFERENCE);
        encode_varint(reference, out);
    }

    /// Leaves each item or segment to `encode_part`.
    pub(crate) fn encode_with(&self, out: &mut Vec<u8>, encode_part: &mut PartEncoder) {
        match self {
            Value::Null => out.push(NULL),
            Value::Bool(bool) => out.push(if *bool { TRUE } else { FALSE }),
            Value::Int(int) => {
                out.push(INT);
                put_int(*int, out);
            }
            Value::Float(float) => {
                out.push(FLOAT);
                out.extend(float.to_le_bytes());
            }
            Value::Text(text, _) => {
                out.push(TEXT);
                put_text(text, out);
            }
            Value::Decimal(decimal) => {
                out.push(DECIMAL);
                put_text(decimal.as_str(), out);
            }
            Value::List(list) => {
                put_collection(LIST, &list.0, |items| Value::List(List(items)), out, encode_part)
            }
            Value::Map(map) => {
                put_collection(MAP, &map.0, |entries| Value::Map(Map(entries)), out, encode_part)
            }
            Value::Timestamp(timestamp) => put_time(TIMESTAMP, timestamp.since_epoch(), out),
            Value::Duration(duration) => put_time(DURATION, *duration, out),
        }
    }

    /// Reads exactly what one call of [`Value::encode`] wrote.
    pub fn decode(bytes: &[u8]) -> Result<Value, ValueError> {
        Value::decode_with(bytes, &mut |_| None)
    }

    pub(crate) fn decode_with(mut bytes: &[u8], resolve: &mut Resolver) -> Result<Value, ValueError> {
        let mut decoder = Decoder { keys: Keys::for_input_of(bytes.len()), resolve };
        decoder.take_value(&mut bytes, MAX_NESTING).filter(|_| bytes.is_empty()).ok_or(ValueError::Corrupt)
    }

    /// Reads the first of several values that were encoded one after another, and moves past it.
    pub(crate) fn decode_next(bytes: &mut &[u8], resolve: &mut Resolver) -> Result<Value, ValueError> {
        Decoder { keys: Keys::default(), resolve }.take_value(bytes, MAX_NESTING).ok_or(ValueError::Corrupt)
    }
}

fn put_collection<T: Item>(
    tag: u8,
    collection: &Collection<T>,
    to_value: fn(Collection<T>) -> Value,
    out: &mut Vec<u8>,
    encode_part: &mut PartEncoder,
) {
    if let Some(json) = collection.json() {
        out.push(JSON);
        put_text(json.as_str(), out);
    } else if let [others @ .., last] = collection.segments() {
        out.push(SEGMENTS);
        encode_varint(collection.segments().len() as u64, out);
        others.iter().for_each(|segment| encode_part(&to_value(segment.clone()), PartRole::Segment, out));
        encode_part(&to_value(last.clone()), PartRole::LastSegment, out);
    } else {
        out.push(tag);
        encode_varint(collection.len() as u64, out);
        for item in collection.as_slice() {
            if let Some(key) = item.key() {
                put_text(key, out);
            }
            encode_part(item.value(), PartRole::Item(collection.len()), out);
        }
    }
}

/// Zigzag, so that small negative numbers stay short.
fn put_int(int: i64, out: &mut Vec<u8>) {
    encode_varint(((int << 1) ^ (int >> 63)).cast_unsigned(), out);
}

fn put_text(text: &str, out: &mut Vec<u8>) {
    encode_varint(text.len() as u64, out);
    out.extend_from_slice(text.as_bytes());
}

fn put_time(tag: u8, time: SignedDuration, out: &mut Vec<u8>) {
    out.push(tag);
    put_int(time.as_secs(), out);
    put_int(time.subsec_nanos().into(), out);
}

struct Decoder<'a, 'r> {
    keys: Keys,
    resolve: &'a mut Resolver<'r>,
}

impl Decoder<'_, '_> {
    fn take_value(&mut self, bytes: &mut &[u8], levels: usize) -> Option<Value> {
        match *bytes.split_off_first()? {
            LIST => Value::list(self.take_values(bytes, levels.checked_sub(1)?)?).ok(),
            MAP => self.take_map(bytes, levels.checked_sub(1)?),
            SEGMENTS => join_segments(&self.take_values(bytes, levels.checked_sub(1)?)?),
            REFERENCE => (self.resolve)(decode_varint(bytes).ok()?),
            tag => take_leaf(tag, bytes),
        }
    }

    fn take_values(&mut self, bytes: &mut &[u8], levels: usize) -> Option<Vec<Value>> {
        let mut values = Vec::new();
        for _ in 0..take_length(bytes)? {
            values.push(self.take_value(bytes, levels)?);
        }
        Some(values)
    }

    fn take_map(&mut self, bytes: &mut &[u8], levels: usize) -> Option<Value> {
        let mut entries = Vec::new();
        for _ in 0..take_length(bytes)? {
            entries.push((self.keys.share(take_text(bytes)?), self.take_value(bytes, levels)?));
        }
        Value::map(entries).ok()
    }
}

fn take_leaf(tag: u8, bytes: &mut &[u8]) -> Option<Value> {
    match tag {
        NULL => Some(Value::Null),
        FALSE => Some(Value::Bool(false)),
        TRUE => Some(Value::Bool(true)),
        INT => take_int(bytes).map(Value::Int),
        FLOAT => Value::number(f64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?)).ok(),
        DECIMAL => Decimal::parse(take_text(bytes)?).map(Value::Decimal),
        TEXT => take_text(bytes).map(Value::from),
        JSON => Value::from_json(take_text(bytes)?).ok(),
        TIMESTAMP => Timestamp::from_epoch(take_time(bytes)?).map(Value::Timestamp),
        DURATION => take_time(bytes).map(Value::Duration),
        _ => None,
    }
}

fn join_segments(segments: &[Value]) -> Option<Value> {
    if let Value::List(_) = segments.first()? {
        let lists: Option<Vec<_>> =
            segments.iter().map(|segment| Some(segment.as_list()?.0.clone())).collect();
        Collection::restore_segments(&lists?).map(List).map(Value::List)
    } else {
        let maps: Option<Vec<_>> = segments.iter().map(|segment| Some(segment.as_map()?.0.clone())).collect();
        Map::restore_segments(&maps?).map(Value::Map)
    }
}

fn take_length(bytes: &mut &[u8]) -> Option<usize> {
    decode_varint(bytes).ok()?.try_into().ok()
}

fn take_int(bytes: &mut &[u8]) -> Option<i64> {
    let zigzag = decode_varint(bytes).ok()?;
    Some((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
}

fn take_text<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    let length = take_length(bytes)?;
    str::from_utf8(bytes.split_off(..length)?).ok()
}

fn take_time(bytes: &mut &[u8]) -> Option<SignedDuration> {
    SignedDuration::from_secs(take_int(bytes)?).checked_add(SignedDuration::from_nanos(take_int(bytes)?))
}
