//! A message as JSON.

use prost_reflect::{DynamicMessage, SerializeOptions};
use serde::ser::{Error, SerializeMap};
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::PAYLOAD_SUFFIX;

const OPTIONS: SerializeOptions =
    SerializeOptions::new().use_proto_field_name(true).skip_default_fields(false);

pub(super) fn write(message: &DynamicMessage) -> serde_json::Result<String> {
    let standard = message.serialize_with_options(serde_json::value::Serializer, &OPTIONS)?;
    serde_json::to_string(&WithPayloads(&standard))
}

/// Puts each payload's text in its place as it is, so that no number is rounded.
struct WithPayloads<'a>(&'a Value);

impl Serialize for WithPayloads<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = match self.0 {
            Value::Object(fields) => fields,
            Value::Array(items) => return serializer.collect_seq(items.iter().map(WithPayloads)),
            scalar => return scalar.serialize(serializer),
        };
        let mut object = serializer.serialize_map(Some(fields.len()))?;
        for (key, value) in fields {
            match key.strip_suffix(PAYLOAD_SUFFIX).zip(value.as_str()) {
                Some((key, "")) => object.serialize_entry(key, &())?,
                Some((key, text)) => {
                    object.serialize_entry(
                        key,
                        serde_json::from_str::<&RawValue>(text).map_err(Error::custom)?,
                    )?;
                }
                None => object.serialize_entry(key, &WithPayloads(value))?,
            }
        }
        object.end()
    }
}
