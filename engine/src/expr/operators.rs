//! Arithmetic, comparison and indexing. Numbers of all kinds mix, and ints overflow rather than round.

use std::cmp::Ordering;
use std::sync::Arc;

use bigdecimal::BigDecimal;
use cel::common::ast::operators as cel_name;

use super::failure::{Failure, Outcome};
use super::meter::Meter;
use crate::value::Value::{self, Bool, Decimal, Duration, Int, List, Map, Text, Timestamp};

/// Joining two lists copies at most one leaf, whatever their lengths.
const MAX_CONCAT_STEPS: usize = 128;
/// About what an operation on decimals costs.
const DECIMAL_STEPS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
}

const NAMES: [(Operator, &str); 12] = [
    (Operator::Add, cel_name::ADD),
    (Operator::Subtract, cel_name::SUBSTRACT),
    (Operator::Multiply, cel_name::MULTIPLY),
    (Operator::Divide, cel_name::DIVIDE),
    (Operator::Remainder, cel_name::MODULO),
    (Operator::Equal, cel_name::EQUALS),
    (Operator::NotEqual, cel_name::NOT_EQUALS),
    (Operator::Less, cel_name::LESS),
    (Operator::LessOrEqual, cel_name::LESS_EQUALS),
    (Operator::Greater, cel_name::GREATER),
    (Operator::GreaterOrEqual, cel_name::GREATER_EQUALS),
    (Operator::In, cel_name::IN),
];

impl Operator {
    /// From the name in the parser's tree, such as `_+_`.
    pub fn named(name: &str) -> Option<Operator> {
        NAMES.iter().find(|(_, known)| *known == name).map(|(operator, _)| *operator)
    }

    fn symbol(self) -> &'static str {
        NAMES
            .iter()
            .find(|(operator, _)| *operator == self)
            .map_or("", |(_, name)| name.trim_matches(['_', '@']))
    }

    pub fn apply(self, meter: &mut Meter, a: &Value, b: &Value) -> Outcome {
        if matches!(a, Decimal(_)) || matches!(b, Decimal(_)) {
            meter.steps(DECIMAL_STEPS)?;
        }
        let outcome = match self {
            Operator::Add => add(meter, a, b),
            Operator::Subtract => subtract(a, b),
            Operator::Multiply => arithmetic(a, b, i64::checked_mul, |a, b| a * b, |a, b| a * b),
            Operator::Divide => divide(a, b),
            Operator::Remainder => nonzero(b)
                .and_then(|()| arithmetic(a, b, |a, b| Some(a.wrapping_rem(b)), |a, b| a % b, |a, b| a % b)),
            Operator::Equal => equal(meter, a, b).map(Bool),
            Operator::NotEqual => equal(meter, a, b).map(|same| Bool(!same)),
            Operator::Less => compare(meter, a, b).map(|order| Bool(order.is_lt())),
            Operator::LessOrEqual => compare(meter, a, b).map(|order| Bool(order.is_le())),
            Operator::Greater => compare(meter, a, b).map(|order| Bool(order.is_gt())),
            Operator::GreaterOrEqual => compare(meter, a, b).map(|order| Bool(order.is_ge())),
            Operator::In => contains(meter, b, a).map(Bool),
        };
        outcome.map_err(|failure| failure.calling(self.symbol(), &[a.clone(), b.clone()]))
    }
}

pub fn arithmetic(
    a: &Value,
    b: &Value,
    ints: fn(i64, i64) -> Option<i64>,
    floats: fn(f64, f64) -> f64,
    decimals: fn(&BigDecimal, &BigDecimal) -> BigDecimal,
) -> Outcome {
    if let (Int(a), Int(b)) = (a, b) {
        return ints(*a, *b).map(Int).ok_or_else(Failure::overflow);
    }
    if matches!(a, Decimal(_)) || matches!(b, Decimal(_)) {
        let (a, b) = a.to_big_decimal().zip(b.to_big_decimal()).ok_or(Failure::Types)?;
        return Ok(Decimal(crate::Decimal::new(decimals(&a, &b))?));
    }
    let (a, b) = a.as_float().zip(b.as_float()).ok_or(Failure::Types)?;
    Ok(Value::number(floats(a, b))?)
}

pub fn nonzero(divisor: &Value) -> Outcome<()> {
    if divisor.as_float() == Some(0.0) { Err(Failure::invalid("division by zero")) } else { Ok(()) }
}

fn add(meter: &mut Meter, a: &Value, b: &Value) -> Outcome {
    match (a, b) {
        (Text(a, _), Text(b, _)) => {
            meter.reserve(a.len() + b.len())?;
            Ok(Value::text(&[&**a, &**b].concat())?)
        }
        (List(a), List(b)) => {
            meter.steps((a.len() + b.len()).min(MAX_CONCAT_STEPS))?;
            Ok(List(a.concat(b)?))
        }
        (Timestamp(time), Duration(duration)) | (Duration(duration), Timestamp(time)) => {
            time.checked_add(*duration).map(Timestamp).ok_or_else(Failure::overflow)
        }
        (Duration(a), Duration(b)) => a.checked_add(*b).map(Duration).ok_or_else(Failure::overflow),
        _ => arithmetic(a, b, i64::checked_add, |a, b| a + b, |a, b| a + b),
    }
}

fn subtract(a: &Value, b: &Value) -> Outcome {
    match (a, b) {
        (Timestamp(a), Timestamp(b)) => Ok(Duration(a.since_epoch() - b.since_epoch())),
        (Timestamp(a), Duration(b)) => {
            b.checked_neg().and_then(|b| a.checked_add(b)).map(Timestamp).ok_or_else(Failure::overflow)
        }
        (Duration(a), Duration(b)) => a.checked_sub(*b).map(Duration).ok_or_else(Failure::overflow),
        _ => arithmetic(a, b, i64::checked_sub, |a, b| a - b, |a, b| a - b),
    }
}

fn divide(a: &Value, b: &Value) -> Outcome {
    nonzero(b)?;
    match (a, b) {
        (Int(a), Int(b)) if a.wrapping_rem(*b) != 0 => Ok(Value::number(*a as f64 / *b as f64)?),
        _ => arithmetic(a, b, i64::checked_div, |a, b| a / b, |a, b| a / b),
    }
}

/// The order of two values of one type that has an order.
pub fn order(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        (Text(a, _), Text(b, _)) => Some(a.cmp(b)),
        (Bool(a), Bool(b)) => Some(a.cmp(b)),
        (Timestamp(a), Timestamp(b)) => Some(a.cmp(b)),
        (Duration(a), Duration(b)) => Some(a.cmp(b)),
        _ => a.compare_numbers(b),
    }
}

pub fn compare(meter: &mut Meter, a: &Value, b: &Value) -> Outcome<Ordering> {
    meter.comparison(a, b)?;
    order(a, b).ok_or(Failure::Types)
}

pub fn equal(meter: &mut Meter, a: &Value, b: &Value) -> Outcome<bool> {
    meter.comparison(a, b).map(|()| a == b)
}

fn contains(meter: &mut Meter, collection: &Value, wanted: &Value) -> Outcome<bool> {
    match collection {
        List(items) => {
            for item in items.iter() {
                if equal(meter, item, wanted)? {
                    return Ok(true);
                }
            }
            Ok(false)
        }
        Map(_) => Ok(find(meter, collection, wanted)?.is_some()),
        _ => Err(Failure::Types),
    }
}

/// Maps are JSON's, so an int or a boolean stands for its text.
pub fn key(meter: &mut Meter, value: &Value) -> Outcome<Arc<str>> {
    match value {
        Text(text, _) => meter.bytes(text.len()).map(|()| text.clone()),
        Int(_) | Bool(_) => Ok(value.to_text().into()),
        _ => Err(Failure::invalid(format!("the key of a map cannot be {}", value.kind()))),
    }
}

/// `container[?index]`. Null has no entries, so that `has(input.x)` works without an input.
pub fn find(meter: &mut Meter, container: &Value, index: &Value) -> Outcome<Option<Value>> {
    match (container, index) {
        (Map(map), Text(key, _)) => meter.bytes(key.len()).map(|()| map.find(key)),
        (Map(map), _) => Ok(map.find(&key(meter, index)?)),
        (List(items), Int(position)) => {
            Ok(usize::try_from(*position).ok().and_then(|position| items.get(position)).cloned())
        }
        (Value::Null, _) => Ok(None),
        _ => Err(no_entry(container, index)),
    }
}

/// `container[index]`.
pub fn index(meter: &mut Meter, container: &Value, index: &Value) -> Outcome {
    find(meter, container, index)?.ok_or_else(|| no_entry(container, index))
}

fn no_entry(container: &Value, index: &Value) -> Failure {
    Failure::Invalid(match (container, index) {
        (Map(map), _) => return Failure::NoKey(map.clone(), index.clone()),
        (List(items), Int(position)) => {
            format!("index {position} is out of range for a list of {}", items.len())
        }
        (_, Text(field, _)) => {
            format!("{} has no field `{}`", container.kind(), crate::value::excerpt(field))
        }
        _ => format!("{} cannot be indexed by {}", container.kind(), index.kind()),
    })
}
