//! What an unquoted scalar means: YAML 1.2's core schema, except that a leading zero makes text (`01234`).

use super::NodeKind;
use crate::value::{Value, ValueError, excerpt};

pub fn resolve(text: &str) -> Result<NodeKind, ValueError> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Ok(NodeKind::Null),
        "true" | "True" | "TRUE" => Ok(NodeKind::Bool(true)),
        "false" | "False" | "FALSE" => Ok(NodeKind::Bool(false)),
        _ => number(text).unwrap_or_else(|| Ok(NodeKind::Text { text: text.into(), quoted: false })),
    }
}

fn number(text: &str) -> Option<Result<NodeKind, ValueError>> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (radix, digits, signed) = match (text.strip_prefix("0x"), text.strip_prefix("0o")) {
        (Some(digits), _) => (16, digits, digits),
        (_, Some(digits)) => (8, digits, digits),
        _ if matches!(unsigned.as_bytes(), [b'0', b'0'..=b'9', ..]) => return None,
        _ => (10, unsigned, text),
    };
    if !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix)) {
        let int =
            i64::from_str_radix(signed, radix).map_err(|_| ValueError::LongInteger(excerpt(text).into()));
        return Some(int.map(NodeKind::Int));
    }
    if matches!(unsigned, ".inf" | ".Inf" | ".INF" | ".nan" | ".NaN" | ".NAN") {
        return Some(Err(ValueError::NotFinite));
    }
    // Rust also reads the words `inf` and `nan`, which are text.
    let float: f64 = text.parse().ok().filter(|_| !unsigned.starts_with(char::is_alphabetic))?;
    Some(Value::parse_number(text).map(|number| match number {
        Value::Decimal(decimal) => NodeKind::Decimal(decimal),
        Value::Int(int) if Value::number(float).as_ref() != Ok(&number) => NodeKind::Int(int),
        _ => NodeKind::Float(float),
    }))
}
