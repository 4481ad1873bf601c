//! The request headers that affect a call.

use http::{HeaderMap, header};
use prost_reflect::{DynamicMessage, ReflectMessage, Value};

/// Accepts `application/json` and every type with RFC 6839's `+json` suffix, with any parameters.
pub(super) fn has_json_content_type(headers: &HeaderMap) -> bool {
    let value = headers.get(header::CONTENT_TYPE).map_or(&[][..], |value| value.as_bytes());
    let media_type = value.split(|byte| *byte == b';').next().unwrap_or_default();
    let media_type = media_type.trim_ascii().to_ascii_lowercase();
    media_type == b"application/json" || media_type.contains(&b'/') && media_type.ends_with(b"+json")
}

/// Uses `Idempotency-Key` as the id by which the method knows a repeated call, unless the message has that id.
pub(super) fn apply_idempotency_key(
    mut message: DynamicMessage,
    headers: &HeaderMap,
) -> Result<DynamicMessage, String> {
    let mut values = headers.get_all("idempotency-key").iter();
    let Some(value) = values.next() else { return Ok(message) };
    let descriptor = message.descriptor();
    let field_name = if descriptor.name() == "StartRequest" { "instance_id" } else { "request_id" };
    let Some(field) = descriptor.get_field_by_name(field_name).filter(|field| !message.has_field(field))
    else {
        return Ok(message);
    };
    if values.any(|other| other != value) {
        return Err("the header `Idempotency-Key` is given twice, with different values".to_owned());
    }
    let key = str::from_utf8(value.as_bytes()).map_err(|_| "the header `Idempotency-Key` is not UTF-8")?;
    // The IETF draft quotes the key, with escapes that JSON shares. Most senders leave it bare.
    let key = serde_json::from_str(key).unwrap_or_else(|_| key.to_owned());
    message.set_field(&field, Value::String(key));
    Ok(message)
}
