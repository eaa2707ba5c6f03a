//! Exact numbers.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use bigdecimal::{BigDecimal, ToPrimitive};

/// The most digits in a number, and the largest exponent. Far past any float, yet small enough
/// that `1e999999999` is refused instead of written out.
const MAX_DIGITS: usize = 4096;

/// An exact decimal number of any size, or an infinity.
///
/// Equal numbers have one text, with no exponent and no trailing zeros.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Number(Form);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Form {
    Small(i64),
    /// Normalized, and never a value that `Small` can hold.
    Big(Arc<BigDecimal>),
    Infinite {
        negative: bool,
    },
}

/// Text that is not a number, or is one with too many digits.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a decimal number of at most {MAX_DIGITS} digits")]
#[non_exhaustive]
pub struct NumberError;

impl Number {
    /// The shortest decimal that reads back as this float; `None` for NaN.
    pub fn from_f64(float: f64) -> Option<Number> {
        if float.is_infinite() {
            return Some(Number(Form::Infinite { negative: float < 0.0 }));
        }
        float.to_string().parse().ok()
    }

    /// The number, if it is an integer that fits.
    pub fn as_i64(&self) -> Option<i64> {
        match self.0 {
            Form::Small(integer) => Some(integer),
            _ => None,
        }
    }

    /// The nearest float.
    pub fn to_f64(&self) -> f64 {
        match &self.0 {
            Form::Small(integer) => *integer as f64,
            _ => self.to_string().parse().unwrap_or(f64::NAN),
        }
    }

    /// Whether the number is whole.
    pub fn is_integer(&self) -> bool {
        self.decimal().is_some_and(|decimal| decimal.is_integer())
    }

    /// Whether the number is not an infinity.
    pub fn is_finite(&self) -> bool {
        !matches!(self.0, Form::Infinite { .. })
    }

    fn from_decimal(decimal: BigDecimal) -> Number {
        let small = decimal.is_integer().then(|| decimal.to_i64()).flatten();
        Number(small.map_or_else(|| Form::Big(Arc::new(decimal.normalized())), Form::Small))
    }

    fn decimal(&self) -> Option<BigDecimal> {
        match &self.0 {
            Form::Small(integer) => Some((*integer).into()),
            Form::Big(decimal) => Some((**decimal).clone()),
            Form::Infinite { .. } => None,
        }
    }

    fn side(&self) -> i8 {
        match self.0 {
            Form::Infinite { negative: true } => -1,
            Form::Infinite { negative: false } => 1,
            _ => 0,
        }
    }
}

impl FromStr for Number {
    type Err = NumberError;

    /// Reads a decimal such as `-12`, `0.1` or `6.02e23`.
    fn from_str(text: &str) -> Result<Number, NumberError> {
        if let Ok(integer) = text.parse() {
            return Ok(Number(Form::Small(integer)));
        }
        // The float grammar is the one we want, less its words for infinity and NaN.
        let is_decimal = text.len() <= MAX_DIGITS + 2
            && text.bytes().any(|byte| byte.is_ascii_digit())
            && text.parse::<f64>().is_ok();
        let decimal = is_decimal.then(|| BigDecimal::from_str(text).ok()).flatten().ok_or(NumberError)?;
        let scale = decimal.fractional_digit_count();
        let written = match u64::try_from(scale) {
            Ok(fraction) => decimal.digits().max(fraction + 1),
            Err(_) => decimal.digits().saturating_add(scale.unsigned_abs()),
        };
        if written > MAX_DIGITS as u64 {
            return Err(NumberError);
        }
        Ok(Number::from_decimal(decimal))
    }
}

macro_rules! number_from {
    ($($source:ty),+) => {$(
        impl From<$source> for Number {
            fn from(integer: $source) -> Number {
                let wide = integer as i128;
                i64::try_from(wide).map_or_else(|_| Number::from_decimal(wide.into()), |small| Number(Form::Small(small)))
            }
        }
    )+};
}

number_from!(i32, i64, u16, u32, u64, usize);

impl Ord for Number {
    fn cmp(&self, other: &Number) -> Ordering {
        match (&self.0, &other.0) {
            (Form::Small(a), Form::Small(b)) => a.cmp(b),
            _ => (self.side(), self.decimal()).cmp(&(other.side(), other.decimal())),
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Number) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Form::Small(integer) => write!(f, "{integer}"),
            // `Display` of a `BigDecimal` varies with how that crate was built.
            Form::Big(decimal) => decimal.write_plain_string(f),
            Form::Infinite { negative: true } => f.write_str("-Infinity"),
            Form::Infinite { negative: false } => f.write_str("Infinity"),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
