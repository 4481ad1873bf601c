//! Values in serde's data model, for custom activities. Payloads use [`Value::from_json`] and [`Value::to_json`].

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;

use super::Value;

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(bool) => serializer.serialize_bool(*bool),
            Value::Int(int) => serializer.serialize_i64(*int),
            Value::Float(float) => serializer.serialize_f64(*float),
            // serde has no type for it, and serde_json writes a raw value as it is.
            Value::Decimal(_) => {
                RawValue::from_string(self.to_json()).map_err(ser::Error::custom)?.serialize(serializer)
            }
            Value::Text(text, _) => serializer.serialize_str(text),
            Value::List(list) => serializer.collect_seq(list.iter()),
            Value::Map(map) => serializer.collect_map(map.iter()),
            Value::Timestamp(_) | Value::Duration(_) => serializer.serialize_str(&self.to_text()),
        }
    }
}

/// A decimal, or an integer past 2^64, arrives here already rounded to a double.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
        Value::from_json(&serde_json::Value::deserialize(deserializer)?.to_string())
            .map_err(de::Error::custom)
    }
}
