//! `format` and `formatlist`.

use num_bigint::Sign;

use super::{Call, Function, any, json, string};
use crate::number::{Notation, Number};
use crate::problem::{Outcome, Problem};
use crate::text::{certain_prefix, graphemes};
use crate::types::{Kind, Type};
use crate::value::{Data, Unknown, Value};

/// Of a width or a precision. Past this, OpenTofu prints an error message in place of a number.
const WIDEST: usize = 1_000_000;

pub(super) fn functions() -> Vec<Function> {
    let with_values = |name, returns, body| {
        Function::new(name, [string("format")], returns, body).and_any_number_of(any("values").or_null().or_unknown())
    };
    vec![with_values("format", Type::String, format), with_values("formatlist", Type::list(Type::String), format_list)]
}

fn format(call: &Call) -> Outcome<Value> {
    if call.iter().all(Value::is_wholly_known) {
        return formatted(call, &call[1..]);
    }
    let start = call.text(0).split_once('%').map_or("", |(start, _)| start);
    Ok(Unknown::new(Type::String).starting_with(&certain_prefix(start)).into())
}

/// Formats once for each element of the arguments that are lists. The others are the same each time.
fn format_list(call: &Call) -> Outcome<Value> {
    let (values, is_list) = (&call[1..], |value: &Value| value.kind().is_sequence() && !value.is_null());
    let has_length = |value: &&Value| is_list(value) && (value.kind() == Kind::Tuple || value.has_known_length());
    let mut lengths = values.iter().filter(has_length).map(|list| list.length_range().0);
    let length = lengths.next().unwrap_or(1);
    if lengths.any(|other| other != length) {
        return Err("the lists differ in length".into());
    } else if values
        .iter()
        .any(|it| if is_list(it) { !it.has_known_length() } else { !it.is_known() && it.kind() == Kind::Any })
    {
        return Ok(call.unknown());
    }
    let row = |at: usize| {
        let row: Vec<Value> = values.iter().map(|it| if is_list(it) { &it.items()[at] } else { it }).cloned().collect();
        call.outside.budget.spend(8 * row.len() as u64)?;
        if row.iter().all(Value::is_wholly_known) {
            formatted(call, &row)
        } else {
            Ok(Value::unknown(Type::String).not_null())
        }
    };
    Value::list((0..length).map(row).collect::<Outcome<_>>()?, &Type::String)
}

fn formatted(call: &Call, values: &[Value]) -> Outcome<Value> {
    let (mut rest, mut out) = (call.text(0), String::new());
    let (mut next, mut used) = (0, 0);
    call.will_build(rest.len() as u64)?;
    while let Some((plain, after)) = rest.split_once('%') {
        out += plain;
        if let Some(after) = after.strip_prefix('%') {
            out.push('%');
            rest = after;
            continue;
        }
        rest = after;
        let verb = Verb::read(&mut rest).map_err(|problem| problem.in_argument(0))?;
        let at = verb.position.unwrap_or(next);
        let shown = || call.shown(&format!("%{}", &after[..after.len() - rest.len()]));
        let value = values.get(at).ok_or_else(|| format!("there is no value for {}", shown()))?;
        let piece = verb.apply(value).map_err(|it| {
            let shown = shown();
            it.explained(move || format!("{shown} cannot show it")).in_argument(at + 1)
        })?;
        call.will_build(piece.len() as u64).and(crate::limits::check_size(out.len() as u64))?;
        out += &piece;
        (next, used) = (at + 1, used.max(at + 1));
    }
    if used < values.len() {
        return Err(Problem::from("the format does not use it").in_argument(used + 1));
    }
    Ok((out + rest).into())
}

/// What follows a `%`: flags, a width, a precision, a position in brackets, and a letter.
struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    position: Option<usize>,
    letter: char,
}

impl<'a> Verb<'a> {
    fn read(rest: &mut &'a str) -> Outcome<Verb<'a>> {
        const MALFORMED: &str = "a `%` is not followed by a verb such as `s` or `d`; write `%%` for a percent sign";
        fn take<'a>(rest: &mut &'a str, fits: fn(char) -> bool) -> &'a str {
            let (taken, after) = rest.split_at(rest.find(|c| !fits(c)).unwrap_or(rest.len()));
            *rest = after;
            taken
        }
        let skip = |rest: &mut &'a str, symbol: char| rest.strip_prefix(symbol).map(|after| *rest = after).is_some();
        let count = |rest: &mut &'a str| match take(rest, |c| c.is_ascii_digit()) {
            "" => Ok(0),
            digits => digits
                .parse()
                .ok()
                .filter(|it| *it <= WIDEST)
                .ok_or_else(|| Problem::refusal(format!("a width or a precision is above the limit of {WIDEST}"))),
        };
        let (flags, width) = (take(rest, |c| "0#-+ ".contains(c)), count(rest)?);
        let precision = skip(rest, '.').then(|| count(rest)).transpose()?;
        let mut position = None;
        if skip(rest, '[') {
            let is_sound = !rest.starts_with('0');
            position = Some(count(rest)?.checked_sub(1).filter(|_| is_sound && skip(rest, ']')).ok_or(MALFORMED)?);
        }
        let letter = rest.chars().next().filter(|it| "vtbdoxXeEfgGsq".contains(*it)).ok_or(MALFORMED)?;
        *rest = &rest[1..];
        Ok(Verb { flags, width, precision, position, letter })
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn apply(&self, value: &Value) -> Outcome<String> {
        let wanted = match self.letter {
            'v' => return self.as_it_is(value).map(|text| self.padded_text(&text)),
            't' => Type::Bool,
            's' | 'q' => Type::String,
            _ => Type::Number,
        };
        match value.convert(&wanted)?.data() {
            Data::Bool(truth) => Ok(truth.to_string()),
            Data::String(text) => {
                let cut: String =
                    graphemes(text).take(self.precision.filter(|it| *it > 0).unwrap_or(usize::MAX)).collect();
                Ok(self.padded_text(&if self.letter == 'q' { json::encoded(&cut.into())? } else { cut }))
            }
            Data::Number(number) if "bdoxX".contains(self.letter) => self.integer(number),
            Data::Number(number) => Ok(self.float(number)),
            _ => Err("it is null".into()),
        }
    }

    fn as_it_is(&self, value: &Value) -> Outcome<String> {
        match value.data() {
            Data::String(text) if !self.has('#') => Ok(text.to_string()),
            Data::Number(number) if !self.has('#') => Ok(number.written(Notation::General, None)),
            _ => json::encoded(value),
        }
    }

    fn padded_text(&self, text: &str) -> String {
        let missing = if self.width == 0 { 0 } else { self.width.saturating_sub(graphemes(text).count()) };
        let padding = if self.has('0') { "0" } else { " " }.repeat(missing);
        if self.has('-') { text.to_owned() + &padding } else { padding + text }
    }

    fn sign(&self, has_minus: bool) -> &'static str {
        [(has_minus, "-"), (self.has('+'), "+"), (self.has(' '), " ")].iter().find(|it| it.0).map_or("", |it| it.1)
    }

    fn padded_number(&self, lead: &str, digits: &str, with_zeros: bool) -> String {
        let padding = if with_zeros { "0" } else { " " }.repeat(self.width.saturating_sub(lead.len() + digits.len()));
        match (with_zeros, self.has('-')) {
            (true, _) => [lead, &padding, digits].concat(),
            (_, true) => [lead, digits, &padding].concat(),
            _ => [&padding, lead, digits].concat(),
        }
    }

    fn integer(&self, number: &Number) -> Outcome<String> {
        let integer = number.to_integer().ok_or("a whole number is required")?;
        let (radix, prefix) = match self.letter {
            'b' => (2, "0b"),
            'o' => (8, "0"),
            'd' => (10, ""),
            _ => (16, "0x"),
        };
        let digits = integer.magnitude().to_str_radix(radix);
        if self.precision == Some(0) && digits == "0" {
            return Ok(String::new());
        }
        let digits = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len())) + &digits;
        let lead = [self.sign(integer.sign() == Sign::Minus), if self.has('#') { prefix } else { "" }].concat();
        let padded = self.padded_number(&lead, &digits, self.has('0') && !self.has('-') && self.precision.is_none());
        Ok(if self.letter == 'X' { padded.to_uppercase() } else { padded })
    }

    fn float(&self, number: &Number) -> String {
        let written = match self.letter {
            'e' | 'E' => number.written(Notation::Scientific, self.precision.or(Some(6))),
            'f' => number.written(Notation::Plain, self.precision.or(Some(6))),
            _ => number.written(Notation::General, self.precision),
        };
        let written = if self.letter.is_uppercase() { written.replace('e', "E") } else { written };
        let sign = match written.starts_with('+') {
            true if self.has(' ') => " ",
            true => "+",
            false => self.sign(number.has_minus()),
        };
        self.padded_number(sign, written.trim_start_matches(['+', '-']), self.has('0') && !number.is_infinite())
    }
}
