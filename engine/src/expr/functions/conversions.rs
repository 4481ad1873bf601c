//! From one type to another.

use bigdecimal::ToPrimitive;
use jiff::SignedDuration;

use super::Function;
use crate::expr::failure::{Failure, Outcome};
use crate::expr::meter::Meter;
use crate::time::parse_signed_duration;
use crate::value::Value::{self, Bool, Decimal, Duration, Float, Int, Text, Timestamp};
use crate::value::excerpt;

pub static ALL: &[Function] = &[
    Function::new("bool", "bool(text)", 1..=1, to_bool),
    Function::new("decimal", "decimal('19.99')", 1..=1, to_decimal),
    Function::new("double", "double(value)", 1..=1, to_double),
    Function::new("duration", "duration('90s')", 1..=1, to_duration),
    Function::new("dyn", "dyn(value)", 1..=1, |_, arguments| Ok(arguments[0].clone())),
    Function::new("int", "int(value)", 1..=1, to_int),
    Function::new("string", "string(value)", 1..=1, to_string),
    Function::new("timestamp", "timestamp('2030-01-01T00:00:00Z')", 1..=1, to_timestamp),
    Function::new("type", "type(value)", 1..=1, type_name),
    Function::new("uint", "uint(value)", 1..=1, to_uint),
];

/// The types that CEL writes as one bare word.
pub const TYPE_NAMES: [&str; 8] = ["bool", "decimal", "double", "int", "list", "map", "null_type", "string"];

fn type_name(_: &mut Meter, arguments: &[Value]) -> Outcome {
    Ok(Value::from(match arguments[0] {
        Value::Null => "null_type",
        Bool(_) => "bool",
        Int(_) => "int",
        Float(_) => "double",
        Decimal(_) => "decimal",
        Text(_, _) => "string",
        Value::List(_) => "list",
        Value::Map(_) => "map",
        Timestamp(_) => "timestamp",
        Duration(_) => "duration",
    }))
}

fn parse<T: std::str::FromStr>(meter: &mut Meter, text: &str, what: &str) -> Outcome<T> {
    meter.bytes(64 + text.len())?;
    text.parse().map_err(|_| Failure::invalid(format!("`{}` is not {what}", excerpt(text))))
}

fn to_bool(_: &mut Meter, arguments: &[Value]) -> Outcome {
    match arguments {
        [Bool(bool)] => Ok(Bool(*bool)),
        [Text(text, _)] => match &**text {
            "true" | "True" | "TRUE" | "t" | "1" => Ok(Bool(true)),
            "false" | "False" | "FALSE" | "f" | "0" => Ok(Bool(false)),
            _ => Err(Failure::invalid(format!("`{}` is not a boolean", excerpt(text)))),
        },
        _ => Err(Failure::Types),
    }
}

fn to_decimal(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    meter.steps(32)?;
    if let [Text(text, _)] = arguments {
        meter.bytes(text.len())?;
        let invalid = || Failure::invalid(format!("`{}` is not a decimal number below 1e308", excerpt(text)));
        return crate::Decimal::parse(text).map(Decimal).ok_or_else(invalid);
    }
    Ok(Decimal(crate::Decimal::new(arguments[0].to_big_decimal().ok_or(Failure::Types)?.into_owned())?))
}

fn to_double(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    match arguments {
        [Text(text, _)] => Ok(Value::number(parse(meter, text, "a number")?)?),
        _ => Ok(Value::number(arguments[0].as_float().ok_or(Failure::Types)?)?),
    }
}

fn to_int(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    match arguments {
        [Int(int)] => Ok(Int(*int)),
        [Float(float)] => i64::try_from(*float as i128).map(Int).map_err(|_| Failure::overflow()),
        [Decimal(decimal)] => {
            decimal.as_number().with_scale(0).to_i64().map(Int).ok_or_else(Failure::overflow)
        }
        [Text(text, _)] => parse(meter, text, "a 64-bit integer").map(Int),
        [Timestamp(time)] => {
            let since_epoch = time.since_epoch();
            Ok(Int(since_epoch.as_secs() - i64::from(since_epoch.subsec_nanos() < 0)))
        }
        [Duration(duration)] => Ok(Int(duration.as_secs())),
        _ => Err(Failure::Types),
    }
}

fn to_uint(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    match to_int(meter, arguments)? {
        Int(..0) => Err(Failure::overflow()),
        int => Ok(int),
    }
}

fn to_string(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    let mut text = String::new();
    meter.append(&mut text, &arguments[0])?;
    Ok(Value::text(&text)?)
}

fn to_duration(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    match arguments {
        [Duration(duration)] => Ok(Duration(*duration)),
        [Text(text, _)] => {
            meter.bytes(128 + text.len())?;
            parse_signed_duration(text).map(Duration).map_err(Failure::Invalid)
        }
        _ => Err(Failure::Types),
    }
}

fn to_timestamp(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    match arguments {
        [Timestamp(time)] => Ok(Timestamp(*time)),
        [Int(seconds)] => crate::Timestamp::from_epoch(SignedDuration::from_secs(*seconds))
            .map(Timestamp)
            .ok_or_else(Failure::overflow),
        [Text(text, _)] => {
            meter.bytes(64 + text.len())?;
            text.parse().map(Timestamp).map_err(Failure::Invalid)
        }
        _ => Err(Failure::Types),
    }
}
