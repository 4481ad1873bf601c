//! A number is a number, however it was spelt: ints, doubles and decimals compare by their values.

use std::borrow::Cow;
use std::cmp::Ordering;

use bigdecimal::BigDecimal;

use super::json::format_float;
use super::{Decimal, Value, ValueError, excerpt};

/// Up to here a double holds every integer exactly.
const EXACT_DOUBLE: f64 = (1u64 << 53) as f64;
/// A double holds any number of this many digits.
const EXACT_DOUBLE_DIGITS: usize = 15;

impl Value {
    /// A whole double of up to 2^53 becomes an int.
    pub fn number(number: f64) -> Result<Value, ValueError> {
        if !number.is_finite() {
            Err(ValueError::NotFinite)
        } else if number.fract() == 0.0 && number.abs() <= EXACT_DOUBLE {
            Ok(Value::Int(number as i64))
        } else {
            Ok(Value::Float(number))
        }
    }

    /// Reads a number as JSON or YAML writes it. It is a decimal if a double would change its value.
    pub(crate) fn parse_number(token: &str) -> Result<Value, ValueError> {
        if !token.contains(['.', 'e', 'E']) {
            return token.parse().map(Value::Int).map_err(|_| ValueError::LongInteger(excerpt(token).into()));
        }
        let float: f64 =
            token.parse().map_err(|_| ValueError::Json(format!("`{}` is not a number", excerpt(token))))?;
        let rounded = Value::number(float)?;
        if token.len() <= EXACT_DOUBLE_DIGITS || !float.is_normal() || format_float(float) == token {
            return Ok(rounded);
        }
        Ok(match Decimal::parse(token) {
            Some(decimal) if rounded.to_big_decimal().as_deref() != Some(decimal.as_number()) => {
                decimal.to_int().map_or(Value::Decimal(decimal), Value::Int)
            }
            _ => rounded,
        })
    }

    /// Any number. A double joins by its shortest text, so `0.1` is exactly a tenth.
    pub(crate) fn to_big_decimal(&self) -> Option<Cow<'_, BigDecimal>> {
        match self {
            Value::Int(int) => Some(Cow::Owned((*int).into())),
            Value::Float(float) => format_float(*float).parse().ok().map(Cow::Owned),
            Value::Decimal(decimal) => Some(Cow::Borrowed(decimal.as_number())),
            _ => None,
        }
    }

    /// `None` unless both are numbers.
    pub(crate) fn compare_numbers(&self, other: &Value) -> Option<Ordering> {
        // Where rounding the int makes them look equal, the double is whole and they compare exactly as integers.
        let compare_mixed =
            |int: i64, float: f64| (int as f64).total_cmp(&float).then(i128::from(int).cmp(&(float as i128)));
        match (self, other) {
            (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
            (Value::Float(a), Value::Float(b)) => Some(a.total_cmp(b)),
            (Value::Int(a), Value::Float(b)) => Some(compare_mixed(*a, *b)),
            (Value::Float(a), Value::Int(b)) => Some(compare_mixed(*b, *a).reverse()),
            (Value::Decimal(_), _) | (_, Value::Decimal(_)) => {
                Some(self.to_big_decimal()?.cmp(&other.to_big_decimal()?))
            }
            _ => None,
        }
    }
}
