//! Exact decimal numbers.

use std::num::NonZeroU64;
use std::sync::Arc;

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};

use super::ValueError;

/// Significant digits. More are rounded, half to even.
const PRECISION: u64 = 38;
/// The power of ten of the first digit is below this, so every decimal is within the range of a double.
const MAX_EXPONENT: i64 = 308;
const MAX_SCALE: i64 = MAX_EXPONENT + PRECISION as i64;
/// Outside these powers of ten, the text has an exponent.
const PLAIN_EXPONENTS: std::ops::Range<i64> = -40..60;

/// It keeps its scale, so `1.10` equals `1.1` and prints differently.
#[derive(Clone, Debug)]
pub struct Decimal(Arc<(BigDecimal, Box<str>)>);

impl Decimal {
    pub(crate) fn new(mut number: BigDecimal) -> Result<Decimal, ValueError> {
        if number.digits() > PRECISION {
            // Rounding up can add a digit, which the second pass takes off again.
            let precision = NonZeroU64::new(PRECISION).expect("it is not 0");
            return Decimal::new(number.with_precision_round(precision, RoundingMode::HalfEven));
        }
        if number.fractional_digit_count() > MAX_SCALE {
            number = number.with_scale_round(MAX_SCALE, RoundingMode::HalfEven);
        }
        if number.is_zero() {
            number = number.with_scale(number.fractional_digit_count().clamp(0, PRECISION as i64));
        }
        let scale = number.fractional_digit_count();
        let text = match number.digits() as i64 - 1 - scale {
            MAX_EXPONENT.. => return Err(ValueError::NotFinite),
            exponent if !PLAIN_EXPONENTS.contains(&exponent) => number.to_scientific_notation(),
            // Without a point, it would be refused as an integer past 64 bits when it is read again.
            _ if scale <= 0 && number.to_i64().is_none() => number.to_plain_string() + ".0",
            _ => number.to_plain_string(),
        };
        // The scale follows the text, which is all that is stored.
        let number = if scale <= 0 { text.parse().expect("it has just been printed") } else { number };
        Ok(Decimal(Arc::new((number, text.into()))))
    }

    /// Takes digits with an optional sign, point and exponent. The time is linear in their count.
    pub fn parse(text: &str) -> Option<Decimal> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = [whole, fraction].concat();
        if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
            return None;
        }
        // Past the digit that decides the rounding, it only matters whether any is not 0.
        let digits = digits.trim_start_matches('0');
        let (kept, dropped) = digits.split_at(digits.len().min(PRECISION as usize + 1));
        let sticky_digit = if dropped.is_empty() {
            ""
        } else if dropped.bytes().all(|digit| digit == b'0') {
            "0"
        } else {
            "1"
        };
        let scale = fraction.len() as i64
            - (dropped.len() - sticky_digit.len()) as i64
            - i64::from(exponent.parse::<i32>().ok()?);
        let sign = if mantissa.starts_with('-') { "-" } else { "" };
        let unscaled = format!("{sign}0{kept}{sticky_digit}").parse().ok()?;
        Decimal::new(BigDecimal::new(unscaled, scale.clamp(-2 * MAX_SCALE, 2 * MAX_SCALE))).ok()
    }

    /// As a JSON number, with all its digits.
    pub fn as_str(&self) -> &str {
        &self.0.1
    }

    /// The nearest double.
    pub fn to_float(&self) -> f64 {
        self.as_str().parse().expect("it is a number")
    }

    /// If it is whole, and fits.
    pub fn to_int(&self) -> Option<i64> {
        self.as_number().to_i64().filter(|_| self.as_number().is_integer())
    }

    pub(crate) fn as_number(&self) -> &BigDecimal {
        &self.0.0
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Decimal) -> bool {
        self.as_number() == other.as_number()
    }
}
