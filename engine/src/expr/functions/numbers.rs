//! Functions of numbers.

use std::cmp::Ordering;

use bigdecimal::{BigDecimal, RoundingMode, Signed};

use super::Function;
use crate::expr::failure::{Failure, Outcome};
use crate::expr::meter::Meter;
use crate::expr::operators::{arithmetic, compare, nonzero};
use crate::value::Value::{self, Bool, Decimal, Duration, Float, Int, List, Text};
use crate::value::excerpt;

pub static ALL: &[Function] = &[
    Function::new("div", "div(a, b)", 2..=2, div),
    Function::new("round", "decimal.round(places, 'half_even')", 2..=3, round),
    Function::new("math.abs", "math.abs(n)", 1..=1, |_, n| {
        unary(n, i64::checked_abs, f64::abs, BigDecimal::abs)
    }),
    Function::new("math.ceil", "math.ceil(n)", 1..=1, |_, n| {
        unary(n, Some, f64::ceil, |n| n.with_scale_round(0, RoundingMode::Ceiling))
    }),
    Function::new("math.floor", "math.floor(n)", 1..=1, |_, n| {
        unary(n, Some, f64::floor, |n| n.with_scale_round(0, RoundingMode::Floor))
    }),
    Function::new("math.round", "math.round(n)", 1..=1, |_, n| {
        unary(n, Some, f64::round, |n| n.with_scale_round(0, RoundingMode::HalfUp))
    }),
    Function::new("math.trunc", "math.trunc(n)", 1..=1, |_, n| {
        unary(n, Some, f64::trunc, |n| n.with_scale_round(0, RoundingMode::Down))
    }),
    Function::new("math.sign", "math.sign(n)", 1..=1, |_, n| {
        unary(n, |n| Some(n.signum()), f64::signum, Signed::signum)
    }),
    Function::new("math.sqrt", "math.sqrt(n)", 1..=1, |_, n| Ok(Value::number(float(n)?.sqrt())?)),
    Function::new("math.isFinite", "math.isFinite(n)", 1..=1, |_, n| Ok(Bool(float(n)?.is_finite()))),
    Function::new("math.isInf", "math.isInf(n)", 1..=1, |_, n| Ok(Bool(float(n)?.is_infinite()))),
    Function::new("math.isNaN", "math.isNaN(n)", 1..=1, |_, n| Ok(Bool(float(n)?.is_nan()))),
    Function::new("math.greatest", "math.greatest(a, b)", 1..=usize::MAX, |m, n| {
        extreme(m, n, Ordering::Greater)
    }),
    Function::new("math.least", "math.least(a, b)", 1..=usize::MAX, |m, n| extreme(m, n, Ordering::Less)),
];

pub static NEGATE: Function = Function::new("-", "-n", 1..=1, |_, arguments| match arguments {
    [Duration(duration)] => duration.checked_neg().map(Duration).ok_or_else(Failure::overflow),
    _ => unary(arguments, i64::checked_neg, |float| -float, |decimal| -decimal),
});

fn float(arguments: &[Value]) -> Outcome<f64> {
    arguments[0].as_float().ok_or(Failure::Types)
}

fn unary(
    arguments: &[Value],
    ints: fn(i64) -> Option<i64>,
    floats: fn(f64) -> f64,
    decimals: fn(&BigDecimal) -> BigDecimal,
) -> Outcome {
    match arguments {
        [Int(int)] => ints(*int).map(Int).ok_or_else(Failure::overflow),
        [Float(float)] => Ok(Value::number(floats(*float))?),
        [Decimal(decimal)] => Ok(Decimal(crate::Decimal::new(decimals(decimal.as_number()))?)),
        _ => Err(Failure::Types),
    }
}

const ROUNDING_MODES: [(&str, RoundingMode); 7] = [
    ("half_even", RoundingMode::HalfEven),
    ("half_up", RoundingMode::HalfUp),
    ("half_down", RoundingMode::HalfDown),
    ("up", RoundingMode::Up),
    ("down", RoundingMode::Down),
    ("ceiling", RoundingMode::Ceiling),
    ("floor", RoundingMode::Floor),
];
const MAX_ROUNDING_PLACES: i64 = 300;

/// Gives a decimal with exactly that many places. Negative places round to tens, hundreds and so on.
fn round(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    let (number, places, mode_name) = match arguments {
        [number, Int(places)] => (number, *places, "half_even"),
        [number, Int(places), Text(mode_name, _)] => (number, *places, &**mode_name),
        _ => return Err(Failure::Types),
    };
    if !(-MAX_ROUNDING_PLACES..=MAX_ROUNDING_PLACES).contains(&places) {
        return Err(Failure::invalid(format!(
            "`round` takes at most {MAX_ROUNDING_PLACES} places, not {places}"
        )));
    }
    let Some((_, mode)) = ROUNDING_MODES.iter().find(|(name, _)| *name == mode_name) else {
        let names = ROUNDING_MODES.map(|(name, _)| name).join(", ");
        return Err(Failure::invalid(format!(
            "the rounding mode `{}` is not one of {names}",
            excerpt(mode_name)
        )));
    };
    meter.steps(64)?;
    let rounded = number.to_big_decimal().ok_or(Failure::Types)?.with_scale_round(places, *mode);
    Ok(Decimal(crate::Decimal::new(rounded)?))
}

/// Rounds toward zero, to match `%`.
fn div(_: &mut Meter, arguments: &[Value]) -> Outcome {
    nonzero(&arguments[1])?;
    arithmetic(
        &arguments[0],
        &arguments[1],
        i64::checked_div,
        |a, b| (a / b).trunc(),
        |a, b| ((a - a % b) / b).with_scale_round(0, RoundingMode::HalfEven),
    )
}

fn extreme(meter: &mut Meter, arguments: &[Value], wanted: Ordering) -> Outcome {
    let candidates = if let [List(items)] = arguments { items } else { arguments };
    let mut best =
        candidates.first().ok_or_else(|| Failure::invalid("an empty list has no greatest or least item"))?;
    for candidate in candidates {
        if compare(meter, candidate, best)? == wanted {
            best = candidate;
        }
    }
    Ok(best.clone())
}
