//! Numbers: binary floating point of any precision, rounded as OpenTofu rounds them.

mod decimal;
mod parse;

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use num_bigint::{BigInt, Sign};
use num_traits::{Signed, ToPrimitive, Zero};

use crate::limits;
use crate::problem::{Outcome, Problem};

pub(crate) use decimal::Notation;

/// The bits that a number has when it is read from text.
const PARSED_PRECISION: u32 = 512;
const INTEGER_PRECISION: u32 = 64;

/// A number of the language. It prints as the shortest decimal that reads back as the same number.
///
/// Each number carries its precision, and a result has that of its more precise operand. So
/// `1 / 3` has about 155 digits, and `length(a) / length(b)` about 20, exactly as under OpenTofu.
#[derive(Clone)]
pub struct Number {
    form: Form,
    precision: u32,
}

#[derive(Clone)]
enum Form {
    /// Every whole number that fits is kept so, which makes the commonest arithmetic cheap.
    Small(i64),
    NegativeZero,
    Infinite {
        negative: bool,
    },
    Binary(Arc<Binary>),
}

/// `mantissa` times two to the power of `exponent`.
#[derive(Clone)]
struct Binary {
    mantissa: BigInt,
    exponent: i64,
}

impl Binary {
    /// The nearest number with this many bits, and the even one of two that are equally near. Its mantissa is odd.
    fn rounded(self, precision: u32) -> Binary {
        let (sign, mut magnitude) = self.mantissa.into_parts();
        let dropped = magnitude.bits().saturating_sub(precision.into());
        if dropped > 0 {
            let is_tie = magnitude.trailing_zeros() == Some(dropped - 1);
            let goes_up = magnitude.bit(dropped - 1) && (!is_tie || magnitude.bit(dropped));
            magnitude = (magnitude >> dropped) + u32::from(goes_up);
        }
        let zeros = magnitude.trailing_zeros().unwrap_or(0);
        let exponent = self.exponent + (dropped + zeros) as i64;
        Binary { mantissa: BigInt::from_biguint(sign, magnitude >> zeros), exponent }
    }

    fn times(&self, other: &Binary) -> Binary {
        Binary { mantissa: &self.mantissa * &other.mantissa, exponent: self.exponent + other.exponent }
    }

    fn plus(&self, other: &Binary) -> Binary {
        let exponent = self.exponent.min(other.exponent);
        let aligned = |it: &Binary| &it.mantissa << (it.exponent - exponent);
        Binary { mantissa: aligned(self) + aligned(other), exponent }
    }

    /// The quotient, with enough bits to round it correctly to `precision`.
    fn over(&self, divisor: &Binary, precision: u32) -> Binary {
        let shift = u64::from(precision) + 2 + divisor.mantissa.bits();
        let dividend = &self.mantissa << shift;
        let quotient = &dividend / &divisor.mantissa;
        // One more bit records whether anything is left over, so that a near tie is not taken for a tie.
        let rest = if &quotient * &divisor.mantissa == dividend { BigInt::ZERO } else { quotient.signum() };
        Binary { mantissa: (quotient << 1) + rest, exponent: self.exponent - divisor.exponent - shift as i64 - 1 }
    }

    /// The position of the highest bit.
    fn magnitude(&self) -> i64 {
        self.exponent + self.mantissa.bits() as i64
    }
}

impl From<BigInt> for Binary {
    fn from(mantissa: BigInt) -> Binary {
        Binary { mantissa, exponent: 0 }
    }
}

fn out_of_range() -> Problem {
    Problem::refusal(format!("this number needs more than the limit of {} digits", limits::NUMBER_DIGITS))
}

impl Number {
    fn rounded(exact: Binary, precision: u32) -> Outcome<Number> {
        let binary = exact.rounded(precision);
        if binary.mantissa.is_zero() {
            return Ok(Number::zero(false, precision));
        }
        if binary.magnitude().abs() > limits::NUMBER_DIGITS * 10 / 3 {
            return Err(out_of_range());
        }
        let may_be_small = binary.exponent >= 0 && binary.magnitude() <= 64;
        let small = may_be_small.then(|| (&binary.mantissa << binary.exponent).to_i64()).flatten();
        Ok(Number { form: small.map_or_else(|| Form::Binary(Arc::new(binary)), Form::Small), precision })
    }

    fn zero(negative: bool, precision: u32) -> Number {
        Number { form: if negative { Form::NegativeZero } else { Form::Small(0) }, precision }
    }

    pub(crate) fn infinity(negative: bool) -> Number {
        Number { form: Form::Infinite { negative }, precision: 0 }
    }

    pub(crate) fn from_integer(integer: BigInt) -> Outcome<Number> {
        let precision = u32::try_from(integer.bits()).map_err(|_| out_of_range())?;
        Number::rounded(integer.into(), precision.max(INTEGER_PRECISION))
    }

    /// The same number with a float's precision, or nothing for NaN.
    pub fn from_f64(float: f64) -> Option<Number> {
        let precision = f64::MANTISSA_DIGITS;
        if float.is_infinite() {
            Some(Number { precision, ..Number::infinity(float < 0.0) })
        } else if float == 0.0 {
            Some(Number::zero(float.is_sign_negative(), precision))
        } else if float.is_nan() {
            None
        } else {
            let (mantissa, exponent, sign) = num_traits::Float::integer_decode(float);
            Number::rounded(Binary { mantissa: BigInt::from(mantissa) * sign, exponent: exponent.into() }, precision)
                .ok()
        }
    }

    /// The nearest float, which is infinite if the number is too large for one.
    pub fn to_f64(&self) -> f64 {
        match &self.form {
            Form::Small(small) => *small as f64,
            Form::NegativeZero => -0.0,
            Form::Infinite { negative } => f64::INFINITY.copysign(if *negative { -1.0 } else { 1.0 }),
            Form::Binary(binary) => {
                let short = Binary::clone(binary).rounded(f64::MANTISSA_DIGITS);
                libm::ldexp(short.mantissa.to_f64().unwrap_or_default(), short.exponent as i32)
            }
        }
    }

    /// The number, if it is whole and fits.
    pub fn to_i64(&self) -> Option<i64> {
        match self.form {
            Form::Small(small) => Some(small),
            Form::NegativeZero => Some(0),
            _ => None,
        }
    }

    /// The number, if it is whole.
    pub(crate) fn to_integer(&self) -> Option<BigInt> {
        self.binary().filter(|it| it.exponent >= 0).map(|it| it.mantissa << it.exponent)
    }

    /// Nothing for an infinity.
    fn binary(&self) -> Option<Binary> {
        match &self.form {
            Form::Binary(binary) => Some(Binary::clone(binary)),
            _ => self.to_i64().map(|small| BigInt::from(small).into()),
        }
    }

    pub(crate) fn is_infinite(&self) -> bool {
        matches!(self.form, Form::Infinite { .. })
    }

    fn is_zero(&self) -> bool {
        self.to_i64() == Some(0)
    }

    /// Whether it prints with a minus, as negative zero does.
    pub(crate) fn has_minus(&self) -> bool {
        match &self.form {
            Form::Small(small) => *small < 0,
            Form::NegativeZero => true,
            Form::Infinite { negative } => *negative,
            Form::Binary(binary) => binary.mantissa.is_negative(),
        }
    }

    /// What it counts for towards a value's size. Printing is slow for a number far from one.
    pub(crate) fn size(&self) -> u64 {
        match &self.form {
            Form::Binary(binary) => (binary.mantissa.bits() + binary.exponent.unsigned_abs()).pow(2) / 1024,
            _ => 0,
        }
    }

    pub(crate) fn negated(&self) -> Number {
        let form = match &self.form {
            Form::Small(0) => Form::NegativeZero,
            Form::NegativeZero => Form::Small(0),
            Form::Infinite { negative } => Form::Infinite { negative: !negative },
            Form::Small(i64::MIN) => Form::Binary(Arc::new(Binary { mantissa: 1.into(), exponent: 63 })),
            Form::Small(small) => Form::Small(-small),
            Form::Binary(it) if it.exponent == 63 && it.mantissa == 1.into() => Form::Small(i64::MIN),
            Form::Binary(it) => Form::Binary(Arc::new(Binary { mantissa: -&it.mantissa, exponent: it.exponent })),
        };
        Number { form, precision: self.precision }
    }

    pub(crate) fn plus(&self, other: &Number) -> Outcome<Number> {
        self.sum(other, self.precision.max(other.precision))
    }

    fn sum(&self, other: &Number, precision: u32) -> Outcome<Number> {
        if let (Form::Small(a), Form::Small(b), INTEGER_PRECISION..) = (&self.form, &other.form, precision)
            && let Some(sum) = a.checked_add(*b)
        {
            return Ok(Number { form: Form::Small(sum), precision });
        }
        match (self.binary(), other.binary()) {
            _ if self.is_zero() && other.is_zero() => {
                Ok(Number::zero(self.has_minus() && other.has_minus(), precision))
            }
            (Some(a), Some(b)) => Number::rounded(a.plus(&b), precision),
            (None, None) if self.has_minus() != other.has_minus() => Err("opposite infinities have no sum".into()),
            (None, _) => Ok(Number { precision, ..self.clone() }),
            (_, None) => Ok(Number { precision, ..other.clone() }),
        }
    }

    /// A product keeps more bits than its factors had, if it needs them.
    pub(crate) fn times(&self, other: &Number) -> Outcome<Number> {
        let product = self.product(other, PARSED_PRECISION)?;
        let needed = match &product.form {
            Form::Small(small) if *small != 0 => (small.unsigned_abs() >> small.trailing_zeros()).ilog2() + 1,
            Form::Binary(binary) => binary.mantissa.bits() as u32,
            _ => 0,
        };
        Ok(Number { precision: needed.max(self.precision).max(other.precision), ..product })
    }

    fn product(&self, other: &Number, precision: u32) -> Outcome<Number> {
        let (negative, has_zero) = (self.has_minus() != other.has_minus(), self.is_zero() || other.is_zero());
        if let (Form::Small(a), Form::Small(b), INTEGER_PRECISION.., false) =
            (&self.form, &other.form, precision, has_zero)
            && let Some(product) = a.checked_mul(*b)
        {
            return Ok(Number { form: Form::Small(product), precision });
        }
        match (self.binary(), other.binary()) {
            (Some(_), Some(_)) if has_zero => Ok(Number::zero(negative, precision)),
            (Some(a), Some(b)) => Number::rounded(a.times(&b), precision),
            _ if has_zero => Err("zero times infinity is not a number".into()),
            _ => Ok(Number { precision, ..Number::infinity(negative) }),
        }
    }

    pub(crate) fn over(&self, divisor: &Number) -> Outcome<Number> {
        let (negative, precision) = (self.has_minus() != divisor.has_minus(), self.precision.max(divisor.precision));
        match (self.binary(), divisor.binary()) {
            (None, None) => Err("infinity over infinity is not a number".into()),
            _ if self.is_zero() && divisor.is_zero() => Err("zero over zero is not a number".into()),
            (Some(a), Some(b)) if !self.is_zero() && !divisor.is_zero() => {
                Number::rounded(a.over(&b, precision), precision)
            }
            _ if self.is_zero() || divisor.is_infinite() => Ok(Number::zero(negative, precision)),
            _ => Ok(Number { precision, ..Number::infinity(negative) }),
        }
    }

    /// What is left after taking out `divisor` a whole number of times. It has this number's sign and precision.
    pub(crate) fn remainder(&self, divisor: &Number) -> Outcome<Number> {
        if divisor.is_zero() {
            return Ok(self.clone());
        }
        let quotient = self.over(divisor)?.binary().ok_or("infinity has no remainder")?;
        let whole = if quotient.exponent < 0 {
            let (sign, magnitude) = quotient.mantissa.into_parts();
            BigInt::from_biguint(sign, magnitude >> -quotient.exponent).into()
        } else {
            quotient
        };
        let taken = divisor.product(&Number::rounded(whole, self.precision)?, self.precision)?;
        self.sum(&taken.negated(), self.precision)
    }

    pub(crate) fn floor(&self) -> Outcome<Number> {
        self.whole(0)
    }

    pub(crate) fn ceiling(&self) -> Outcome<Number> {
        self.whole(1)
    }

    /// A fraction rounded down, plus `step`: 0 gives its floor and 1 its ceiling. Any other number is given back as it is.
    fn whole(&self, step: i32) -> Outcome<Number> {
        match self.binary() {
            None => Ok(self.clone()),
            Some(whole) if whole.exponent >= 0 => Number::rounded(whole, self.precision),
            Some(it) => Number::rounded(((it.mantissa >> -it.exponent) + step).into(), self.precision),
        }
    }

    pub(crate) fn compare(&self, other: &Number) -> Ordering {
        if let (Some(a), Some(b)) = (self.to_i64(), other.to_i64()) {
            return a.cmp(&b);
        }
        match (self.binary(), other.negated().binary()) {
            (Some(a), Some(b)) => a.plus(&b).mantissa.sign().cmp(&Sign::NoSign),
            _ => {
                let end = |it: &Number| i8::from(it.is_infinite()) * if it.has_minus() { -1 } else { 1 };
                end(self).cmp(&end(other))
            }
        }
    }

    pub(crate) fn is_below(&self, other: &Number) -> bool {
        self.compare(other).is_lt()
    }

    /// With `digits` of precision, or else with as few as tell it from its neighbours.
    pub(crate) fn written(&self, notation: Notation, digits: Option<usize>) -> String {
        let sign = if self.has_minus() { "-" } else { "" };
        match self.binary() {
            Some(binary) => {
                sign.to_owned() + &decimal::written(&binary.rounded(self.precision), self.precision, notation, digits)
            }
            None => if self.has_minus() { "-Inf" } else { "+Inf" }.to_owned(),
        }
    }
}

impl From<i64> for Number {
    fn from(integer: i64) -> Number {
        Number { form: Form::Small(integer), precision: INTEGER_PRECISION }
    }
}

/// Fractions of different precisions are equal if they print the same.
impl PartialEq for Number {
    fn eq(&self, other: &Number) -> bool {
        let is_fraction = |it: &Number| matches!(&it.form, Form::Binary(binary) if binary.exponent < 0);
        if self.precision != other.precision && is_fraction(self) && is_fraction(other) {
            return self.to_string() == other.to_string();
        }
        self.compare(other).is_eq()
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.form {
            Form::Small(small) if self.precision >= INTEGER_PRECISION => small.fmt(f),
            _ => f.write_str(&self.written(Notation::Plain, None)),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
