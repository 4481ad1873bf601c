//! A body and a query string as a message. Payloads pass as text, so that no number is rounded.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, ReflectMessage, Value};
use serde::de::value::MapDeserializer;
use serde_json::value::{RawValue, to_raw_value};

use super::PAYLOAD_SUFFIX;

/// The query parameter that names the field which the whole body is.
const BODY_PARAMETER: &str = "body";

type Result<T> = std::result::Result<T, String>;

pub(super) fn read(kind: MessageDescriptor, query: &str, body: &[u8]) -> Result<DynamicMessage> {
    let body = str::from_utf8(body).map_err(|error| format!("the body is not UTF-8: {error}"))?;
    let body = parse("the body", body.trim_start_matches('\u{feff}'))?;
    let mut parameters = parameters(query)?;
    let mut message = DynamicMessage::new(kind);
    match parameters.remove(BODY_PARAMETER) {
        Some(path) => {
            let (holder, field) = find(&mut message, &path)?;
            assign(holder, &field, &path, body)?;
        }
        None => fill(&mut message, "", body)?,
    }
    for (path, text) in parameters {
        let (holder, field) = find(&mut message, &path)?;
        let value = match (field.kind(), &*text) {
            _ if is_payload(&field) => parse(&format!("`{path}`"), &text).map(ToOwned::to_owned)?,
            (Kind::Bool, "true" | "false") => to_raw_value(&(text == "true")).expect("a boolean is JSON"),
            _ => to_raw_value(&text).expect("text is JSON"),
        };
        assign(holder, &field, &path, &value)?;
    }
    Ok(message)
}

/// No text at all is null.
fn parse<'a>(what: &str, text: &'a str) -> Result<&'a RawValue> {
    if text.trim_ascii().is_empty() {
        return Ok(RawValue::NULL);
    }
    let value = serde_json::from_str(text).map_err(|error| format!("{what} is not JSON: {error}"))?;
    if has_lone_surrogate(text) {
        return Err(format!(
            "{what} has a lone surrogate: an escape from \\ud800 to \\udfff without its partner"
        ));
    }
    Ok(value)
}

/// Takes valid JSON. serde_json does not look for these in a raw value.
fn has_lone_surrogate(mut json: &str) -> bool {
    let mut awaits_low = false;
    while let Some((before, escape)) = json.split_once('\\') {
        let unit = escape.strip_prefix('u').and_then(|digits| u16::from_str_radix(&digits[..4], 16).ok());
        if awaits_low != matches!(unit, Some(0xDC00..=0xDFFF)) || (awaits_low && !before.is_empty()) {
            return true;
        }
        awaits_low = matches!(unit, Some(0xD800..=0xDBFF));
        json = &escape[if unit.is_some() { 5 } else { 1 }..];
    }
    awaits_low
}

fn parameters(query: &str) -> Result<BTreeMap<String, String>> {
    let decode = |text: &str| match percent_decode_str(&text.replace('+', " ")).decode_utf8() {
        Ok(text) => Ok(text.into_owned()),
        Err(_) => Err(format!("`{text}` in the query is not UTF-8")),
    };
    let mut parameters = BTreeMap::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) =
            pair.split_once('=').ok_or_else(|| format!("`{pair}` in the query has no value"))?;
        if parameters.insert(decode(name)?, decode(value)?).is_some() {
            return Err(format!("`{name}` is given twice"));
        }
    }
    Ok(parameters)
}

/// Follows a path such as `start.workflow`.
fn find<'a>(
    mut message: &'a mut DynamicMessage,
    path: &str,
) -> Result<(&'a mut DynamicMessage, FieldDescriptor)> {
    let mut names = path.split('.');
    let mut field = field_named(message, names.next().unwrap_or_default(), path)?;
    for name in names {
        message = message
            .get_field_mut(&field)
            .as_message_mut()
            .ok_or_else(|| format!("unknown field `{path}`"))?;
        field = field_named(message, name, path)?;
    }
    Ok((message, field))
}

fn field_named(message: &DynamicMessage, name: &str, path: &str) -> Result<FieldDescriptor> {
    let kind = message.descriptor();
    let is_meant =
        |field: &FieldDescriptor| shown(field) == name || (!is_payload(field) && field.json_name() == name);
    kind.fields().find(is_meant).ok_or_else(|| {
        let known = Vec::from_iter(kind.fields().map(|field| shown(&field).to_owned())).join(", ");
        format!(
            "unknown field `{path}`: {} has {}",
            kind.name(),
            if known.is_empty() { "none" } else { &known }
        )
    })
}

fn shown(field: &FieldDescriptor) -> &str {
    field.name().strip_suffix(PAYLOAD_SUFFIX).unwrap_or(field.name())
}

fn is_payload(field: &FieldDescriptor) -> bool {
    field.name().ends_with(PAYLOAD_SUFFIX)
}

/// Sets the fields of an object. `path` is empty for the body itself.
fn fill(message: &mut DynamicMessage, path: &str, json: &RawValue) -> Result<()> {
    let fields: Option<BTreeMap<String, &RawValue>> =
        serde_json::from_str(json.get()).map_err(|_| match path {
            "" => "the body must be an object, unless the query names its field with `body=FIELD`".to_owned(),
            _ => format!("`{path}` must be an object"),
        })?;
    for (name, json) in fields.into_iter().flatten() {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        let field = field_named(message, &name, &path)?;
        assign(message, &field, &path, json)?;
    }
    Ok(())
}

fn assign(message: &mut DynamicMessage, field: &FieldDescriptor, path: &str, json: &RawValue) -> Result<()> {
    if json.get() == "null" {
        return Ok(());
    }
    if message.has_field(field) {
        return Err(format!("`{path}` is given twice"));
    }
    if let Some(rival) =
        field.containing_oneof().and_then(|oneof| oneof.fields().find(|it| message.has_field(it)))
    {
        return Err(format!("`{path}` cannot be given with `{}`", shown(&rival)));
    }
    let value = match field.kind() {
        Kind::String if is_payload(field) => Value::String(json.get().to_owned()),
        Kind::Message(kind) if kind.package_name() != "google.protobuf" && !field.is_map() => {
            let inner = |json| {
                let mut message = DynamicMessage::new(kind.clone());
                fill(&mut message, path, json).map(|()| Value::Message(message))
            };
            if field.is_list() {
                let items: Vec<&RawValue> =
                    serde_json::from_str(json.get()).map_err(|_| format!("`{path}` must be a list"))?;
                Value::List(items.into_iter().map(inner).collect::<Result<_>>()?)
            } else {
                inner(json)?
            }
        }
        _ => standard(field, json).map_err(|why| format!("`{path}`: {why}"))?,
    };
    message.set_field(field, value);
    Ok(())
}

/// Reads a field that holds no payload, by the rules of proto3 JSON.
fn standard(field: &FieldDescriptor, json: &RawValue) -> Result<Value> {
    let alone = MapDeserializer::<_, serde_json::Error>::new(std::iter::once((field.name(), json)));
    match DynamicMessage::deserialize(field.parent_message().clone(), alone) {
        Ok(message) => Ok(message.get_field(field).into_owned()),
        // The position would count from the field's start, not the body's.
        Err(error) => Err(error
            .to_string()
            .replace(&format!(" at line {} column {}", error.line(), error.column()), "")),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use prost_reflect::DescriptorPool;
    use tassel_proto::v1::*;

    use super::*;

    fn request(name: &str, query: &str, body: &str) -> Result<DynamicMessage> {
        let pool = DescriptorPool::decode(tassel_proto::DESCRIPTORS).unwrap();
        read(pool.get_message_by_name(&format!("tassel.v1.{name}Request")).unwrap(), query, body.as_bytes())
    }

    #[test]
    fn a_webhook_posts_its_own_json() {
        let query =
            "instance_id=a%2Fb+%F0%9F%A7%B5&queue=paid&wait=true&start.workflow=w&start.input=[1]&body=data";
        let sent = request("Send", query, "\u{feff}{\"n\": 9007199254740993}\r\n").unwrap();
        let expected = SendRequest {
            instance_id: "a/b 🧵".into(),
            queue: "paid".into(),
            data_json: "{\"n\": 9007199254740993}".into(),
            wait: true,
            start: Some(send_request::Start { workflow: "w".into(), input_json: "[1]".into() }),
            ..Default::default()
        };
        assert_eq!(sent.transcode_to::<SendRequest>().unwrap(), expected);
    }

    #[test]
    fn scalars_follow_proto3_json() {
        let publish = request("Publish", "ttl=1.5s", r#"{"requestId": "r", "data": null}"#).unwrap();
        let publish: PublishRequest = publish.transcode_to().unwrap();
        assert_eq!(
            (publish.ttl.unwrap().nanos, &*publish.request_id, &*publish.data_json),
            (500_000_000, "r", "")
        );
        for (query, body, id) in
            [("incident_id=0", "", 0), ("", r#"{"incident_id": 18446744073709551615}"#, u64::MAX)]
        {
            let retry: RetryRequest = request("Retry", query, body).unwrap().transcode_to().unwrap();
            assert_eq!(retry.incident_id, Some(id));
        }
    }

    #[test]
    fn a_mistake_names_its_field() {
        for (name, query, body, expected) in [
            ("Start", "", "{", "the body is not JSON"),
            ("Start", "", "[]", "must be an object"),
            ("Start", "", r#"{"input_json": "1"}"#, "unknown field `input_json`: StartRequest has workflow"),
            ("Start", "", r#"{"input": {"\udc00": 1}}"#, "lone surrogate"),
            ("Start", "", r#"{"version": -1}"#, "`version`: "),
            ("Start", "wait=yes", "", "`wait`: "),
            ("Start", "wait", "", "has no value"),
            ("Start", "workflow=a", r#"{"workflow": "b"}"#, "`workflow` is given twice"),
            ("Start", "workflow=%FF", "", "not UTF-8"),
            ("Start", "workflow.x=1", "", "unknown field `workflow.x`"),
            ("Start", "input=yes", "", "`input` is not JSON"),
            ("Start", "body=data", "1", "unknown field `data`"),
            ("Send", "", r#"{"start": {"flow": "w"}}"#, "unknown field `start.flow`"),
            ("ListInstances", "", r#"{"filter": {"statuses": ["RUNNING"]}}"#, "`filter.statuses`: "),
            ("ReportResults", "", r#"{"results": {}}"#, "`results` must be a list"),
            ("ReportResults", "", r#"{"results": [{"output": 1, "failure": {}}]}"#, "cannot be given with"),
        ] {
            let error = request(name, query, body).unwrap_err();
            assert!(error.contains(expected), "{query} {body}: {error}");
        }
    }

    proptest! {
        #[test]
        fn surrogates_are_judged_as_a_full_parser_does(text in r#""(\\ud83e|\\uDDF5|\\u0041|\\\\|\\n|ud83e|é){0,5}""#) {
            prop_assert_eq!(has_lone_surrogate(&text), serde_json::from_str::<String>(&text).is_err());
        }
    }
}
