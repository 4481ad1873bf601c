//! Users' values as parameters. They go as text, which the server converts to the type that it needs.

use std::error::Error;

use bytes::BytesMut;
use tassel_engine::Value;
use tokio_postgres::types::{Format, IsNull, Kind, ToSql, Type, to_sql_checked};

#[derive(Debug)]
pub struct UserParam<'a>(pub &'a Value);

impl ToSql for UserParam<'_> {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Send + Sync>> {
        let Some(text) = text(self.0, kind) else { return Ok(IsNull::Yes) };
        out.extend_from_slice(text.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

/// None is SQL's null.
fn text(value: &Value, kind: &Type) -> Option<String> {
    Some(match (value, kind.kind()) {
        (Value::Null, _) => return None,
        (_, Kind::Domain(base)) => return text(value, base),
        (Value::List(items), Kind::Array(element)) => {
            let items: Vec<_> = items.iter().map(|item| array_item(item, kind, element)).collect();
            format!("{{{}}}", items.join(","))
        }
        _ if is_json(kind) => value.to_json(),
        // As plain text, its backslashes would be read as escapes.
        _ if *kind == Type::BYTEA => format!("\\x{}", hex::encode(value.outgoing().to_text())),
        // Without a fraction or an exponent, if it is whole.
        (Value::Float(number), _) if matches!(*kind, Type::INT2 | Type::INT4 | Type::INT8) => {
            number.to_string()
        }
        (Value::Decimal(decimal), _) if matches!(*kind, Type::INT2 | Type::INT4 | Type::INT8) => {
            decimal.to_int().map_or_else(|| value.to_text(), |int| int.to_string())
        }
        _ => value.outgoing().to_text(),
    })
}

fn array_item(item: &Value, array: &Type, element: &Type) -> String {
    if matches!(item, Value::List(_)) && !is_json(element) {
        return text(item, array).unwrap_or_default();
    }
    text(item, element)
        .map_or("NULL".into(), |text| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"")))
}

fn is_json(kind: &Type) -> bool {
    matches!(*kind, Type::JSON | Type::JSONB)
}
