//! JSON shows timestamps and durations as text. This gives an edited value their types back.

use std::collections::{BTreeMap, BTreeSet};

use super::{Decimal, Value, ValueError};
use crate::time::parse_signed_duration;

/// The leaves of the original value by their text, to recognize those that an edit has moved.
#[derive(Default)]
struct OriginalLeaves<'a> {
    times: BTreeMap<String, &'a Value>,
    texts: BTreeSet<&'a str>,
}

impl Value {
    /// This value, which is an edited copy of `original`'s JSON, with timestamps and durations again. Text becomes one
    /// if it is one of `original`'s, or if it replaces one and parses as that type.
    pub(crate) fn restore_types(&self, original: &Value) -> Result<Value, ValueError> {
        if !original.holds_time() && !original.holds_decimal() {
            return Ok(self.clone());
        }
        let mut leaves = OriginalLeaves::default();
        leaves.collect(original);
        leaves.restore(self, Some(original), false)
    }
}

impl<'a> OriginalLeaves<'a> {
    fn collect(&mut self, value: &'a Value) {
        match value {
            Value::Timestamp(_) | Value::Duration(_) => _ = self.times.insert(value.to_text(), value),
            Value::Text(text, _) => _ = self.texts.insert(text),
            Value::List(items) => items.iter().for_each(|item| self.collect(item)),
            Value::Map(map) => map.iter().for_each(|(_, item)| self.collect(item)),
            _ => {}
        }
    }

    /// `replaced` is the part of the original at the same path. Inside a list, that path may have shifted.
    fn restore(
        &self,
        edited: &Value,
        replaced: Option<&Value>,
        is_in_list: bool,
    ) -> Result<Value, ValueError> {
        match edited {
            // JSON writes a decimal like any other number.
            Value::Int(_) | Value::Float(_) if matches!(replaced, Some(Value::Decimal(_))) => {
                match replaced {
                    Some(original) if original == edited => Ok(original.clone()),
                    _ => Decimal::new(edited.to_big_decimal().unwrap_or_default().into_owned())
                        .map(Value::Decimal),
                }
            }
            Value::Text(text, _) => {
                Ok(self.convert_text(text, replaced, is_in_list).unwrap_or_else(|| edited.clone()))
            }
            Value::List(items) => {
                let originals = replaced.and_then(Value::as_list).map_or(&[][..], |list| list);
                // An appended item takes the types of the last one.
                let restored = items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| self.restore(item, originals.get(index).or(originals.last()), true));
                Value::list(restored.collect::<Result<_, _>>()?)
            }
            Value::Map(map) => {
                let restored = map.iter().map(|(key, item)| {
                    Ok((key.clone(), self.restore(item, replaced.and_then(|it| it.get(key)), is_in_list)?))
                });
                Value::map(restored.collect::<Result<Vec<_>, _>>()?)
            }
            _ => Ok(edited.clone()),
        }
    }

    /// `None` if it stays text.
    fn convert_text(&self, text: &str, replaced: Option<&Value>, is_in_list: bool) -> Option<Value> {
        let (same_time, was_text) = (self.times.get(text).copied(), self.texts.contains(text));
        match replaced {
            Some(Value::Text(original, _)) if !is_in_list || **original == *text => None,
            Some(time) if same_time == Some(time) => Some(time.clone()),
            _ if was_text && (is_in_list || replaced.is_none()) => None,
            _ if same_time.is_some() => same_time.cloned(),
            Some(Value::Timestamp(_)) => text.parse().ok().map(Value::Timestamp),
            Some(Value::Duration(_)) => parse_signed_duration(text).ok().map(Value::Duration),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::tests::any_value;

    /// Reads JSON in which `"t:…"` is a timestamp and `"d:…"` is a duration.
    fn parse_typed(json: &str) -> Value {
        fn convert(value: &Value) -> Value {
            match value {
                Value::List(items) => Value::list(items.iter().map(convert).collect()).unwrap(),
                Value::Map(map) => {
                    Value::map(map.iter().map(|(key, item)| (key.clone(), convert(item)))).unwrap()
                }
                _ => match value.as_str().and_then(|text| text.split_once(':')) {
                    Some(("t", text)) => Value::Timestamp(text.parse().unwrap()),
                    Some(("d", text)) => Value::Duration(parse_signed_duration(text).unwrap()),
                    _ => value.clone(),
                },
            }
        }
        convert(&Value::from_json(json).unwrap())
    }

    #[test]
    fn edits_keep_the_types_of_changed_moved_and_appended_parts() {
        for (original, expected) in [
            (r#""t:2030-01-01T00:00:00Z""#, r#""t:2031-02-03T04:05:06Z""#),
            (r#""t:2030-01-01T00:00:00Z""#, r#""never""#),
            (r#""d:90s""#, r#""d:5s""#),
            (r#"{"ttl": "d:90s", "note": "a", "n": 1}"#, r#"{"ttl": "d:90s", "note": "90s", "n": 2}"#),
            (r#"{"ttl": "d:90s", "note": "5s"}"#, r#"{"ttl": "d:5s", "note": "5s"}"#),
            (r#"{"ttl": "d:90s"}"#, r#"{"renamed": "d:90s", "added": "5s"}"#),
            (r#"["a", "d:90s", "5s"]"#, r#"["d:90s", "5s"]"#),
            (
                r#"[{"ttl": "d:1s", "id": "a"}]"#,
                r#"[{"ttl": "d:1s", "id": "a"}, {"ttl": "d:2s", "id": "3s"}]"#,
            ),
        ] {
            let expected = parse_typed(expected);
            assert_eq!(expected.outgoing().restore_types(&parse_typed(original)), Ok(expected), "{original}");
        }
    }

    proptest! {
        #[test]
        fn an_unchanged_value_round_trips_through_json(value in any_value()) {
            let edited = Value::from_json(&value.to_json()).unwrap();
            prop_assert_eq!(edited.restore_types(&value), Ok(value));
        }
    }
}
