//! Writing a number's digits.

use num_bigint::BigUint;

use super::Binary;

/// How a number is laid out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Notation {
    /// `1500`. The precision counts digits after the point.
    Plain,
    /// `1.5e+03`. The precision counts digits after the point.
    Scientific,
    /// Scientific for a very large or small number, and otherwise plain. The precision counts all digits.
    General,
}

/// The magnitude of a number that has `bits` of precision.
pub(super) fn written(number: &Binary, bits: u32, notation: Notation, precision: Option<usize>) -> String {
    let exact = Decimal::of(number.mantissa.magnitude(), number.exponent);
    let Some(precision) = precision.map(|it| it as i64) else {
        let short = exact.shortest(number, bits);
        return match notation {
            Notation::Plain => short.plain(short.length() - short.point),
            Notation::Scientific => short.scientific(short.length() - 1),
            Notation::General => short.general(6),
        };
    };
    match notation {
        Notation::Plain => exact.nearest(exact.point + precision).plain(precision),
        Notation::Scientific => exact.nearest(1 + precision).scientific(precision),
        Notation::General => {
            let (rounded, precision) = (exact.nearest(precision.max(1)), precision.max(1));
            let has_no_padding = rounded.length() >= rounded.point;
            rounded.general(if has_no_padding { precision.min(rounded.length()) } else { precision })
        }
    }
}

/// `0.DIGITS` times ten to the power of `point`. The last digit is not zero, and zero has no digits.
#[derive(Clone)]
struct Decimal {
    digits: Vec<u8>,
    point: i64,
}

impl Decimal {
    fn new(mut digits: Vec<u8>, point: i64) -> Decimal {
        digits.truncate(digits.iter().rposition(|digit| *digit != 0).map_or(0, |last| last + 1));
        Decimal { point: if digits.is_empty() { 0 } else { point }, digits }
    }

    /// The exact digits of `mantissa` times two to the power of `exponent`.
    fn of(mantissa: &BigUint, exponent: i64) -> Decimal {
        // Halving is multiplying by five and moving the point.
        let whole =
            if exponent < 0 { mantissa * BigUint::from(5u8).pow(-exponent as u32) } else { mantissa << exponent };
        let digits = whole.to_radix_be(10);
        let point = digits.len() as i64 + exponent.min(0);
        Decimal::new(digits, point)
    }

    fn length(&self) -> i64 {
        self.digits.len() as i64
    }

    fn digit(&self, position: i64) -> u8 {
        usize::try_from(position).ok().and_then(|it| self.digits.get(it)).copied().unwrap_or(0)
    }

    /// Rounded to this many digits, and to an even digit from halfway.
    fn nearest(&self, length: i64) -> Decimal {
        if length < 0 || length >= self.length() {
            return self.clone();
        }
        let is_halfway = self.digit(length) == 5 && length + 1 == self.length();
        self.cut(length, if is_halfway { self.digit(length - 1) % 2 == 1 } else { self.digit(length) >= 5 })
    }

    fn cut(&self, length: i64, rounds_up: bool) -> Decimal {
        let mut digits = self.digits[..length as usize].to_vec();
        if rounds_up && length < self.length() {
            let Some(last) = digits.iter().rposition(|digit| *digit != 9) else {
                return Decimal::new(vec![1], self.point + 1);
            };
            digits.truncate(last + 1);
            digits[last] += 1;
        }
        Decimal::new(digits, self.point)
    }

    /// The fewest digits that stay between the points halfway to the neighbouring numbers of this precision.
    fn shortest(&self, number: &Binary, bits: u32) -> Decimal {
        if self.digits.is_empty() {
            return self.clone();
        }
        let shift = (u64::from(bits) + 1).saturating_sub(number.mantissa.bits());
        let (halves, exponent) = (number.mantissa.magnitude() << shift, number.exponent - shift as i64);
        let (low, high) = (Decimal::of(&(&halves - 1u8), exponent), Decimal::of(&(&halves + 1u8), exponent));
        // A halfway point is read as the even neighbour.
        let owns_halfway = !halves.bit(1);
        for length in 1..=self.length() {
            let [below, own, above] = [&low, self, &high].map(|it| it.digit(length - 1));
            let may_go_down = below != own || owns_halfway && length == low.length();
            let may_go_up = own != above && (owns_halfway || own + 1 < above || length < high.length());
            if may_go_down && may_go_up {
                return self.nearest(length);
            } else if may_go_down || may_go_up {
                return self.cut(length, may_go_up);
            }
        }
        self.clone()
    }

    fn text(&self, positions: std::ops::Range<i64>) -> String {
        positions.map(|position| char::from(b'0' + self.digit(position))).collect()
    }

    /// The digits before `point`, at least one, and `places` digits after it.
    fn around(&self, point: i64, places: i64) -> String {
        let whole = if point > 0 { self.text(0..point) } else { "0".to_owned() };
        if places > 0 { format!("{whole}.{}", self.text(point..point + places)) } else { whole }
    }

    fn plain(&self, places: i64) -> String {
        self.around(self.point, places)
    }

    fn scientific(&self, places: i64) -> String {
        let exponent = if self.digits.is_empty() { 0 } else { self.point - 1 };
        format!("{}e{exponent:+03}", self.around(1, places))
    }

    fn general(&self, most_whole_digits: i64) -> String {
        if self.point < -3 || self.point > most_whole_digits {
            self.scientific(self.length() - 1)
        } else {
            self.plain(self.length() - self.point)
        }
    }
}
