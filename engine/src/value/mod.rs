//! The data that workflows hold: JSON, plus decimals, timestamps and durations. Values are immutable and share their parts.

mod binary;
mod collection;
mod decimal;
mod json;
mod keys;
mod list;
mod map;
#[cfg(test)]
mod model_tests;
mod number;
mod restore_types;
mod serde_impls;
#[cfg(test)]
pub(crate) mod tests;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use jiff::SignedDuration;

use crate::limits::{PAYLOAD_BYTES, VALUE_DEPTH};
use crate::time::{Timestamp, format_duration};
pub(crate) use binary::PartRole;
pub use decimal::Decimal;
pub(crate) use json::count_common_affixes;
pub use json::{Escapes, JsonPatch};
pub use list::List;
pub use map::Map;

/// From this size on, a value is stored once, apart from the values and the history entries that hold it.
pub(crate) const LARGE_VALUE_BYTES: usize = 512;

/// Cloning one costs a reference count.
#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    /// Finite, and not a whole number of up to 2^53. Make one with [`Value::number`].
    Float(f64),
    Decimal(Decimal),
    /// Make one with `into` or [`Value::text`].
    Text(Arc<str>, Escapes),
    List(List),
    Map(Map),
    Timestamp(Timestamp),
    Duration(SignedDuration),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ValueError {
    #[error("the value is larger than the limit of {} MiB", PAYLOAD_BYTES >> 20)]
    TooLarge,
    #[error("the value is nested deeper than the limit of {VALUE_DEPTH} levels")]
    TooDeep,
    #[error("the integer {0} does not fit in 64 bits; quote it to keep it as text")]
    LongInteger(String),
    #[error("the number is infinite or undefined, which JSON cannot hold")]
    NotFinite,
    #[error("invalid JSON: {0}")]
    Json(String),
    #[error("the stored value is corrupt")]
    Corrupt,
}

impl ValueError {
    /// Whether the value is well formed, but too large or too deep.
    pub fn is_limit(&self) -> bool {
        matches!(self, ValueError::TooLarge | ValueError::TooDeep)
    }
}

impl Value {
    /// Checks the size, which `From<&str>` does not.
    pub fn text(text: &str) -> Result<Value, ValueError> {
        let value = (text.len() <= PAYLOAD_BYTES).then(|| Value::from(text));
        value.filter(|value| value.size() <= PAYLOAD_BYTES).ok_or(ValueError::TooLarge)
    }

    /// Checks depth and size.
    pub fn list(items: Vec<Value>) -> Result<Value, ValueError> {
        List::new(items).map(Value::List)
    }

    /// Checks depth and size. Of entries with the same key, the last counts.
    pub fn map(entries: impl IntoIterator<Item = (Arc<str>, Value)>) -> Result<Value, ValueError> {
        Map::new(entries.into_iter().collect()).map(Value::Map)
    }

    /// The length of its JSON, in constant time.
    pub fn size(&self) -> usize {
        match self {
            Value::Null | Value::Bool(true) => 4,
            Value::Bool(false) => 5,
            Value::Int(int) => {
                int.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1 + usize::from(*int < 0)
            }
            Value::Float(float) => json::float_length(*float),
            Value::Decimal(decimal) => decimal.as_str().len(),
            Value::Text(text, escapes) => text.len() + escapes.bytes() + 2,
            Value::List(list) => list.0.shape().size as usize,
            Value::Map(map) => map.0.shape().size as usize,
            // The longest they get, so that `outgoing` never grows a value.
            Value::Timestamp(_) | Value::Duration(_) => 35,
        }
    }

    /// How many lists and maps lie inside each other, in constant time. It is 0 for anything else.
    pub fn depth(&self) -> usize {
        match self {
            Value::List(list) => list.0.shape().depth.into(),
            Value::Map(map) => map.0.shape().depth.into(),
            _ => 0,
        }
    }

    fn holds_time(&self) -> bool {
        match self {
            Value::Timestamp(_) | Value::Duration(_) => true,
            Value::List(list) => list.0.shape().holds_time,
            Value::Map(map) => map.0.shape().holds_time,
            _ => false,
        }
    }

    fn holds_decimal(&self) -> bool {
        match self {
            Value::Decimal(_) => true,
            Value::List(list) => list.0.shape().holds_decimal,
            Value::Map(map) => map.0.shape().holds_decimal,
            _ => false,
        }
    }

    /// The value as it leaves an instance: timestamps and durations become text. Parts without any stay shared.
    pub fn outgoing(&self) -> Value {
        match self {
            Value::Timestamp(_) | Value::Duration(_) => self.to_text().into(),
            Value::List(list) if self.holds_time() => Value::List(list.outgoing()),
            Value::Map(map) if self.holds_time() => Value::Map(map.outgoing()),
            _ => self.clone(),
        }
    }

    /// Text as it is, a timestamp or duration as the text it leaves as, anything else as JSON.
    pub fn to_text(&self) -> String {
        match self {
            Value::Text(text, _) => String::from(&**text),
            Value::Timestamp(timestamp) => timestamp.to_string(),
            Value::Duration(duration) => format_duration(*duration),
            _ => self.to_json(),
        }
    }

    /// The address of the shared allocation. While both are alive, values with the same identity are the same.
    pub fn identity(&self) -> Option<usize> {
        match self {
            Value::Text(text, _) => Some(Arc::as_ptr(text).addr()),
            Value::List(list) => Some(list.0.address()),
            Value::Map(map) => Some(map.0.address()),
            _ => None,
        }
    }

    /// The canonical JSON of a list or map that is held in that form.
    pub(crate) fn as_json_text(&self) -> Option<&str> {
        match self {
            Value::List(list) => Some(list.0.json()?.as_str()),
            Value::Map(map) => Some(map.0.json()?.as_str()),
            _ => None,
        }
    }

    /// The type, as it reads in a sentence: "a list".
    pub fn kind(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Int(_) | Value::Float(_) | Value::Decimal(_) => "a number",
            Value::Text(_, _) => "text",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
            Value::Timestamp(_) => "a timestamp",
            Value::Duration(_) => "a duration",
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Value::Bool(bool) = self { Some(*bool) } else { None }
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Value::Int(int) = self { Some(*int) } else { None }
    }

    /// Any number. An int beyond 2^53 or a decimal is rounded.
    pub fn as_float(&self) -> Option<f64> {
        match self {
            Value::Int(int) => Some(*int as f64),
            Value::Float(float) => Some(*float),
            Value::Decimal(decimal) => Some(decimal.to_float()),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Value::Text(text, _) = self { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&List> {
        if let Value::List(list) = self { Some(list) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Value::Map(map) = self { Some(map) } else { None }
    }

    /// The entry under `key`, if this is a map that has one.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }
}

/// The start of a text, for a message that must stay short.
pub fn excerpt(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Null, Value::Null) => true,
            (Value::Bool(a), Value::Bool(b)) => a == b,
            (Value::Text(a, _), Value::Text(b, _)) => a == b,
            (Value::List(a), Value::List(b)) => a == b,
            (Value::Map(a), Value::Map(b)) => a == b,
            (Value::Timestamp(a), Value::Timestamp(b)) => a == b,
            (Value::Duration(a), Value::Duration(b)) => a == b,
            _ => self.compare_numbers(other).is_some_and(std::cmp::Ordering::is_eq),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_json())
    }
}

impl From<bool> for Value {
    fn from(bool: bool) -> Value {
        Value::Bool(bool)
    }
}

impl From<i64> for Value {
    fn from(int: i64) -> Value {
        Value::Int(int)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Arc::<str>::from(text).into()
    }
}

impl From<String> for Value {
    fn from(text: String) -> Value {
        Arc::<str>::from(text).into()
    }
}

impl From<Arc<str>> for Value {
    fn from(text: Arc<str>) -> Value {
        let escapes = Escapes::of(&text);
        Value::Text(text, escapes)
    }
}
