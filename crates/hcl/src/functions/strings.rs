//! Functions of strings.

use super::{Call, Function, list_of, number, string};
use crate::limits::ELEMENT_BYTES;
use crate::problem::{Outcome, Problem};
use crate::text::graphemes;
use crate::types::Type;
use crate::value::{Unknown, Value};

pub(super) fn functions() -> Vec<Function> {
    let of_one = |name, body| Function::new(name, [string("text")], Type::String, body);
    let of_two = |name, second, returns, body| Function::new(name, [string("text"), string(second)], returns, body);
    vec![
        of_one("upper", |call| Ok(call.text(0).chars().map(upper).collect::<String>().into())),
        of_one("lower", |call| Ok(call.text(0).chars().map(lower).collect::<String>().into())),
        of_one("title", |call| Ok(title(call.text(0)).into())),
        of_one("chomp", |call| Ok(call.text(0).trim_end_matches(['\r', '\n']).into())),
        of_one("trimspace", |call| Ok(call.text(0).trim().into())),
        of_one("strrev", |call| {
            Ok(graphemes(call.text(0)).collect::<Vec<_>>().into_iter().rev().collect::<String>().into())
        }),
        of_two("trim", "characters", Type::String, |call| {
            let unwanted: std::collections::HashSet<char> = call.text(1).chars().collect();
            Ok(call.text(0).trim_matches(|c| unwanted.contains(&c)).into())
        }),
        of_two("trimprefix", "prefix", Type::String, |call| {
            Ok(call.text(0).strip_prefix(call.text(1)).unwrap_or(call.text(0)).into())
        }),
        of_two("trimsuffix", "suffix", Type::String, |call| {
            Ok(call.text(0).strip_suffix(call.text(1)).unwrap_or(call.text(0)).into())
        }),
        of_two("endswith", "suffix", Type::Bool, |call| Ok(call.text(0).ends_with(call.text(1)).into())),
        of_two("strcontains", "part", Type::Bool, |call| Ok(call.text(0).contains(call.text(1)).into())).maybe_null(),
        Function::new("startswith", [string("text").or_unknown(), string("prefix")], Type::Bool, starts_with),
        Function::new("substr", [string("text"), number("offset"), number("length")], Type::String, substring),
        Function::new("indent", [number("spaces"), string("text")], Type::String, indent),
        Function::new("split", [string("separator"), string("text")], Type::list(Type::String), split),
        Function::new("join", [string("separator")], Type::String, join)
            .and_any_number_of(list_of(Type::String, "lists")),
        Function::new("sort", [list_of(Type::String, "list").or_unknown()], Type::list(Type::String), sort),
    ]
}

/// One character always maps to one, so `ß` stays as it is.
fn upper(c: char) -> char {
    let mut full = c.to_uppercase();
    let after = |distance: u32| char::from_u32(u32::from(c) + distance).unwrap_or(c);
    match c {
        '\u{1f80}'..='\u{1faf}' if u32::from(c) & 8 == 0 => after(8),
        '\u{1fb3}' | '\u{1fc3}' | '\u{1ff3}' => after(9),
        _ if full.len() == 1 => full.next().unwrap_or(c),
        _ => c,
    }
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

/// A word starts after a space, or after any ASCII character other than a letter, a digit or `_`.
fn title(text: &str) -> String {
    let ends_word = |c: char| c.is_whitespace() || c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_';
    let initial = |c: char| match c {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        // Georgian has capitals, but does not start words with them.
        '\u{10d0}'..='\u{10ff}' => c,
        _ => upper(c),
    };
    let before = [' '].into_iter().chain(text.chars());
    text.chars().zip(before).map(|(c, before)| if ends_word(before) { initial(c) } else { c }).collect()
}

fn starts_with(call: &Call) -> Outcome<Value> {
    let (prefix, start) = (call.text(1), call[0].as_unknown().map_or_else(|| call.text(0), Unknown::prefix));
    Ok(Value::from_answer((call[0].is_known() || start.len() >= prefix.len()).then(|| start.starts_with(prefix))))
}

fn substring(call: &Call) -> Outcome<Value> {
    let (text, offset, length) = (call.text(0), call.whole_number(1)?, call.whole_number(2)?);
    let skipped = if offset < 0 { offset + graphemes(text).count() as i64 } else { offset };
    // From a negative offset, OpenTofu takes a length of zero for no limit.
    let taken = if length < 0 || length == 0 && offset < 0 { usize::MAX } else { length as usize };
    Ok(graphemes(text).skip(skipped.max(0) as usize).take(taken).collect::<String>().into())
}

fn indent(call: &Call) -> Outcome<Value> {
    let spaces =
        u64::try_from(call.whole_number(0)?).map_err(|_| Problem::from("it cannot be negative").in_argument(0))?;
    call.will_build(spaces.saturating_mul(call.text(1).matches('\n').count().max(1) as u64))?;
    Ok(call.text(1).replace('\n', &format!("\n{}", " ".repeat(spaces as usize))).into())
}

fn split(call: &Call) -> Outcome<Value> {
    let (separator, text) = (call.text(0), call.text(1));
    call.will_build(text.matches(separator).count() as u64 * 2 * ELEMENT_BYTES)?;
    Ok(match separator {
        "" => Value::list_of_strings(text.split_inclusive(|_| true)),
        _ => Value::list_of_strings(text.split(separator)),
    })
}

fn strings_of(list: &Value, at: usize) -> impl Iterator<Item = Outcome<&str>> {
    let null = move |index| Problem::from(format!("its element {index} is null")).in_argument(at);
    list.items().iter().enumerate().map(move |(index, item)| item.as_str().ok_or_else(|| null(index)))
}

fn join(call: &Call) -> Outcome<Value> {
    if call.len() == 1 {
        return Err("it needs a list after the separator".into());
    } else if !call.iter().all(Value::is_wholly_known) {
        return Ok(call.unknown());
    }
    let parts = (1..call.len()).flat_map(|at| strings_of(&call[at], at)).collect::<Outcome<Vec<&str>>>()?;
    call.will_build(parts.iter().map(|part| (part.len() + call.text(0).len()) as u64).sum())?;
    Ok(parts.join(call.text(0)).into())
}

fn sort(call: &Call) -> Outcome<Value> {
    if !call[0].is_wholly_known() {
        let (least, most) = call[0].length_range();
        return Ok(Unknown::new(call.returns.clone()).with_length(least, most).into());
    }
    let mut strings = strings_of(&call[0], 0).collect::<Outcome<Vec<&str>>>()?;
    strings.sort_unstable();
    Ok(Value::list_of_strings(strings))
}
