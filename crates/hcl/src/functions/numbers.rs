//! Functions of numbers.

use num_bigint::{BigInt, Sign};

use super::{Call, Function, any, number, wrong_type};
use crate::limits::NUMBER_DIGITS;
use crate::number::Number;
use crate::problem::{Outcome, Problem};
use crate::types::{Kind, Type};
use crate::value::Value;

/// OpenTofu's limit on what `range` makes.
const LONGEST_RANGE: usize = 1024;

pub(super) fn functions() -> Vec<Function> {
    let of_one = |name, body| Function::new(name, [number("number")], Type::Number, body);
    let of_many = |name, body| Function::new(name, [], Type::Number, body).and_any_number_of(number("numbers"));
    vec![
        Function::new("abs", [number("number").with_marks()], Type::Number, |call| {
            let number = call.number(0);
            Ok(Value::from(if number.has_minus() { number.negated() } else { number.clone() }).marked(call.marks()))
        }),
        of_one("ceil", |call| call.number(0).ceiling().map(Value::from)),
        of_one("floor", |call| call.number(0).floor().map(Value::from)),
        of_one("signum", |call| Ok(call.whole_number(0)?.signum().into())),
        of_many("min", |call| extreme(call, |a, b| a.is_below(b))),
        of_many("max", |call| extreme(call, |a, b| b.is_below(a))),
        Function::new("log", [number("number"), number("base")], Type::Number, |call| {
            with_floats(call, |number, base| libm::log(number) / libm::log(base))
        }),
        Function::new("pow", [number("number"), number("power")], Type::Number, |call| with_floats(call, power)),
        Function::generic("parseint", [any("text"), number("base")], parseint_type, parseint),
        Function::new("range", [], Type::list(Type::Number), range).and_any_number_of(number("numbers")),
        Function::new("sum", [any("list")], Type::Number, sum),
    ]
}

fn extreme(call: &Call, beats: fn(&Number, &Number) -> bool) -> Outcome<Value> {
    let best =
        (0..call.len()).map(|at| call.number(at)).reduce(|best, next| if beats(next, best) { next } else { best });
    Ok(best.ok_or("it needs at least one number")?.clone().into())
}

fn with_floats(call: &Call, compute: fn(f64, f64) -> f64) -> Outcome<Value> {
    let float = |at: usize| match call.number(at).to_f64() {
        float if float.is_finite() || call.number(at).is_infinite() => Ok(float),
        _ => Err(Problem::from("it is too large for a 64-bit float").in_argument(at)),
    };
    Ok(Number::from_f64(compute(float(0)?, float(1)?)).ok_or("the result is not a number")?.into())
}

/// Rounds as Go's `math.Pow` does, which differs from C's in the last digit: it multiplies by repeated squares for
/// the whole part of the exponent, and uses `exp` and `log` for the rest.
fn power(base: f64, exponent: f64) -> f64 {
    let is_special = |it: f64| it == 0.0 || it.is_infinite();
    if is_special(base) || is_special(exponent) || exponent.abs() >= 2f64.powi(63) || base == 1.0 {
        return libm::pow(base, exponent);
    } else if exponent.abs() == 0.5 {
        return if exponent > 0.0 { base.sqrt() } else { 1.0 / base.sqrt() };
    }
    let (mut whole, mut fraction) = (exponent.abs() as u64, exponent.abs().fract());
    if fraction > 0.5 {
        (whole, fraction) = (whole + 1, fraction - 1.0);
    }
    let (mut result, mut scale) = (if fraction == 0.0 { 1.0 } else { exp(fraction * libm::log(base)) }, 0);
    let (mut square, mut square_scale) = libm::frexp(base);
    while whole > 0 {
        if square_scale.abs() > 1 << 12 {
            scale += square_scale;
            break;
        } else if whole % 2 == 1 {
            (result, scale) = (result * square, scale + square_scale);
        }
        let (mantissa, shift) = libm::frexp(square * square);
        (square, square_scale, whole) = (mantissa, 2 * square_scale + shift, whole / 2);
    }
    if exponent < 0.0 { libm::ldexp(1.0 / result, -scale) } else { libm::ldexp(result, scale) }
}

/// Rounds as Go's `math.Exp` does on x86-64: a Taylor series for a sixteenth of the reduced argument, squared four times.
fn exp(x: f64) -> f64 {
    const LN_2_HIGH: f64 = 0.693_147_180_559_663;
    const LN_2_LOW: f64 = 2.823_529_056_303_157_7e-13;
    let twos = (x * std::f64::consts::LOG2_E).round_ties_even();
    let small = (-twos).mul_add(LN_2_LOW, (-twos).mul_add(LN_2_HIGH, x)) / 16.0;
    let factorials = [5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0];
    let series = factorials.iter().fold(1.0 / 40320.0, |sum: f64, factorial| sum.mul_add(small, 1.0 / factorial));
    let less_one = (0..3).fold(series * small, |it, _| it * (it + 2.0));
    libm::ldexp(less_one.mul_add(less_one + 2.0, 1.0), twos as i32)
}

fn parseint_type(arguments: &[Value]) -> Outcome<Type> {
    if arguments[0].kind() == Kind::String { Ok(Type::Number) } else { Err(wrong_type(0, &arguments[0], "a string")) }
}

fn parseint(call: &Call) -> Outcome<Value> {
    let (text, base) = (call.text(0), call.whole_number(1)?);
    if !(2..=62).contains(&base) {
        return Err(Problem::from("it must be from 2 to 62").in_argument(1));
    }
    let value_of = |digit: char| {
        let is_beyond_z = base > 36 && digit.is_ascii_uppercase();
        digit.to_digit(36).map(|it| it as u8 + if is_beyond_z { 26 } else { 0 }).filter(|it| i64::from(*it) < base)
    };
    let digits: Option<Vec<u8>> = text.strip_prefix(['+', '-']).unwrap_or(text).chars().map(value_of).collect();
    let not_a_number =
        || Problem::from(format!("{} is not a whole number in that base", call.shown(text))).in_argument(0);
    let digits = digits.filter(|it| !it.is_empty()).ok_or_else(not_a_number)?;
    if digits.len() as i64 > 4 * NUMBER_DIGITS {
        return Err(Problem::refusal(format!("it has more than the limit of {NUMBER_DIGITS} digits")));
    }
    let sign = if text.starts_with('-') { Sign::Minus } else { Sign::Plus };
    Number::from_integer(BigInt::from_radix_be(sign, &digits, base as u32).ok_or_else(not_a_number)?).map(Value::from)
}

fn range(call: &Call) -> Outcome<Value> {
    // OpenTofu's zero has a float's precision, which the first element of `range(n)` keeps.
    let zero = Number::from_f64(0.0).expect("zero is a number");
    let (mut next, limit) = match call.len() {
        1 => (zero.clone(), call.number(0)),
        2 | 3 => (call.number(0).clone(), call.number(1)),
        _ => return Err("it takes one, two or three numbers".into()),
    };
    let step =
        if call.len() == 3 { call.number(2).clone() } else { Number::from(if limit.is_below(&next) { -1 } else { 1 }) };
    let is_before = |a: &Number, b: &Number| if step.is_below(&zero) { b.is_below(a) } else { a.is_below(b) };
    if is_before(limit, &next) {
        return Err("the step leads away from the limit".into());
    }
    let mut numbers = Vec::new();
    while is_before(&next, limit) && next != *limit {
        if numbers.len() == LONGEST_RANGE {
            return Err(format!("it would make more than {LONGEST_RANGE} numbers").into());
        }
        numbers.push(next.clone().into());
        next = next.plus(&step)?;
    }
    Value::list(numbers, &Type::Number)
}

fn sum(call: &Call) -> Outcome<Value> {
    if !call[0].kind().is_sequence() {
        return Err(wrong_type(0, &call[0], "a list of numbers"));
    } else if !call[0].is_wholly_known() {
        return Ok(call.unknown());
    }
    let as_number = |item: &Value| Ok(item.convert(&Type::Number)?.as_number().ok_or("an element is null")?.clone());
    let total = call[0].items().iter().map(as_number).reduce(|sum: Outcome<Number>, next| sum?.plus(&next?));
    total.unwrap_or(Err("it is empty".into())).map(Value::from).map_err(|problem| problem.in_argument(0))
}
