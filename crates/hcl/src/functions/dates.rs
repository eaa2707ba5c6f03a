//! Functions of dates and times.

use std::time::SystemTime;

use super::timestamp::{Dialect, Timestamp};
use super::{Call, Function, string};
use crate::problem::{Outcome, Problem};
use crate::types::Type;
use crate::value::Value;

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::new("timestamp", [], Type::String, |call| {
            Ok(written(call, call.outside.context.is_applying.then(SystemTime::now)))
        })
        .maybe_null(),
        Function::new("plantimestamp", [], Type::String, |call| Ok(written(call, call.outside.context.planned_at)))
            .maybe_null(),
        Function::new("formatdate", [string("format"), string("timestamp")], Type::String, format_date),
        Function::new("timeadd", [string("timestamp"), string("duration")], Type::String, |call| {
            let malformed =
                || Problem::from("a duration such as `-1h30m` is required, of under 292 years").in_argument(1);
            Ok(timestamp(call, 0, Dialect::Strict)?
                .plus(nanoseconds(call.text(1)).ok_or_else(malformed)?)
                .to_string()
                .into())
        })
        .maybe_null(),
        Function::new("timecmp", [string("first"), string("second")], Type::Number, |call| {
            let [first, second] = [0, 1].map(|at| timestamp(call, at, Dialect::Lenient).map(|it| it.since_year_zero()));
            Ok((first?.cmp(&second?) as i64).into())
        }),
    ]
}

fn written(call: &Call, time: Option<SystemTime>) -> Value {
    time.and_then(Timestamp::in_utc).map_or_else(|| call.unknown(), |it| it.to_string().into())
}

fn timestamp(call: &Call, at: usize, dialect: Dialect) -> Outcome<Timestamp> {
    let malformed = || format!("{} is not a valid timestamp such as 2030-01-31T23:59:00Z", call.shown(call.text(at)));
    Timestamp::parse(call.text(at), dialect).ok_or_else(|| Problem::from(malformed()).in_argument(at))
}

/// Reads a sign, and then decimals that each have a unit from `ns` to `h`.
fn nanoseconds(duration: &str) -> Option<i64> {
    let mut rest = duration.strip_prefix(['+', '-']).unwrap_or(duration);
    if rest.is_empty() || rest == "0" {
        return (rest == "0").then_some(0);
    }
    let (mut total, is_numeric) = (0i128, |c: char| c.is_ascii_digit() || c == '.');
    while !rest.is_empty() {
        let (decimal, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit: i64 = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, ""));
        if whole.is_empty() && fraction.is_empty() || fraction.contains('.') {
            return None;
        }
        let (digits, fraction) =
            (|text: &str| format!("0{text}").parse::<u64>().ok(), &fraction[..fraction.len().min(18)]);
        let part = digits(fraction)? as f64 * (unit as f64 / 10f64.powi(fraction.len() as i32));
        total = total.checked_add(i128::from(digits(whole)?) * i128::from(unit) + part as i128)?;
        rest = after;
    }
    (if duration.starts_with('-') { -total } else { total }).try_into().ok()
}

fn format_date(call: &Call) -> Outcome<Value> {
    let (time, mut rest, mut out) = (timestamp(call, 1, Dialect::Strict)?, call.text(0), String::new());
    let malformed = |message: String| Problem::from(message).in_argument(0);
    call.will_build(rest.len() as u64 * 4)?;
    while let Some(first) = rest.chars().next() {
        if first == '\'' {
            out += &quoted_text(&mut rest).ok_or_else(|| malformed("a `'` is never closed".to_owned()))?;
        } else if first.is_ascii_alphabetic() {
            let (run, after) = rest.split_at(rest.find(|c| c != first).unwrap_or(rest.len()));
            let unknown = || malformed(format!("{} stands for nothing; put plain letters in `'`", call.shown(run)));
            out += &field(&time, run).ok_or_else(unknown)?;
            rest = after;
        } else {
            out.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    Ok(out.into())
}

/// Text in single quotes. Two in a row stand for one, inside quotes or outside.
fn quoted_text(rest: &mut &str) -> Option<String> {
    if let Some(after) = rest.strip_prefix("''") {
        *rest = after;
        return Some("'".to_owned());
    }
    let mut pieces = Vec::new();
    while let Some(inside) = rest.strip_prefix('\'') {
        // OpenTofu takes a doubled quote at the very end for the closing one as well.
        let (piece, after) =
            inside.split_once('\'').or((inside.is_empty() && !pieces.is_empty()).then_some(("", "")))?;
        pieces.push(piece);
        *rest = after;
    }
    Some(pieces.join("'"))
}

fn field(time: &Timestamp, run: &str) -> Option<String> {
    let directive = match run {
        "YYYY" => return Some(format!("{:04}", time.year())),
        "Z" if time.offset_minutes == 0 => "Z",
        "ZZZ" if time.offset_minutes == 0 => "UTC",
        "Z" | "ZZZZZ" => return Some(time.offset(":")),
        "ZZZ" | "ZZZZ" => return Some(time.offset("")),
        "YY" => "%y",
        "MMMM" => "%B",
        "MMM" => "%b",
        "MM" => "%m",
        "M" => "%-m",
        "DD" => "%d",
        "D" => "%-d",
        "EEEE" => "%A",
        "EEE" => "%a",
        "hh" => "%H",
        "h" => "%-H",
        "HH" => "%I",
        "H" => "%-I",
        "AA" => "%p",
        "aa" => "%P",
        "mm" => "%M",
        "m" => "%-M",
        "ss" => "%S",
        "s" => "%-S",
        _ => return None,
    };
    Some(time.clock.strftime(directive).to_string())
}
