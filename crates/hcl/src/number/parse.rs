//! Reading a number from text.

use std::num::IntErrorKind;
use std::str::FromStr;

use num_bigint::BigInt;

use super::{Binary, Form, Number, PARSED_PRECISION, out_of_range};
use crate::limits::NUMBER_DIGITS;
use crate::problem::Problem;

const NOT_A_NUMBER: &str = "a number is required";

/// Reads a decimal with an optional exponent: `e` for a power of ten, or `p` for a power of two.
impl FromStr for Number {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Number, Problem> {
        let (negative, precision) = (text.starts_with('-'), PARSED_PRECISION);
        match text.parse() {
            Ok(0) => return Ok(Number::zero(negative, precision)),
            Ok(small) => return Ok(Number { form: Form::Small(small), precision }),
            Err(error) if *error.kind() == IntErrorKind::Empty => return Err(NOT_A_NUMBER.into()),
            Err(_) => {}
        }
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        if matches!(unsigned, "Inf" | "inf") {
            return Ok(Number { precision, ..Number::infinity(negative) });
        }
        let (decimal, exponent) = unsigned.split_once(['e', 'E', 'p', 'P']).unwrap_or((unsigned, "0"));
        let exponent: i64 = exponent.parse().map_err(|_| NOT_A_NUMBER)?;
        let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, ""));
        let digits = [whole, fraction].concat();
        if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
            return Err(NOT_A_NUMBER.into());
        }
        let digits = digits.trim_start_matches('0');
        if digits.is_empty() {
            return Ok(Number::zero(negative, precision));
        }
        let exponent = i64::from(i32::try_from(exponent).map_err(|_| NOT_A_NUMBER)?);
        let twos = exponent - fraction.len() as i64;
        let fives = if unsigned.contains(['p', 'P']) { twos - exponent } else { twos };
        if digits.len() as i64 > 2 * NUMBER_DIGITS || fives.abs() > 3 * NUMBER_DIGITS {
            return Err(out_of_range());
        }
        let magnitude: BigInt = digits.parse().map_err(|_| NOT_A_NUMBER)?;
        let scaled = Binary { mantissa: if negative { -magnitude } else { magnitude }, exponent: twos };
        let power = power_of_five(fives.unsigned_abs());
        Number::rounded(if fives < 0 { scaled.over(&power, precision) } else { scaled.times(&power) }, precision)
    }
}

/// Kept to 64 bits more than a result has, as OpenTofu keeps it.
fn power_of_five(exponent: u64) -> Binary {
    Binary::from(BigInt::from(5).pow(exponent as u32)).rounded(PARSED_PRECISION + 64)
}
