//! What a YAML scalar stands for. Which words are bools, numbers or dates is OpenTofu's own mix of YAML 1.1 and 1.2.

use super::scalars::Style;
use crate::functions::encoding::from_base64;
use crate::functions::timestamp::{Dialect, Timestamp};
use crate::number::Number;
use crate::problem::{Outcome, Problem};
use crate::types::Type;
use crate::value::Value;

pub(super) const STANDARD_TAG: &str = "tag:yaml.org,2002:";
pub(super) const UNSUPPORTED_TAG: &str = "a tag is not supported, or does not fit its value";

pub(super) fn scalar(tag: Option<&str>, text: &str, style: Style) -> Outcome<Value> {
    let is_known = |tag: &&str| ["str", "binary", "bool", "int", "float", "null", "timestamp"].contains(tag);
    let tag = tag.map(|tag| tag.strip_prefix(STANDARD_TAG).filter(is_known).ok_or(UNSUPPORTED_TAG)).transpose()?;
    // Quotes keep a text from being read as what it looks like, even under a tag, if it starts as a number, a bool or
    // null may.
    let may_be_special =
        text.is_empty() || text.starts_with(|c: char| c.is_ascii_digit() || "+-.yYnNtTfFoO~".contains(c));
    match tag {
        Some("binary") => return from_base64(text).map(|_| text.into()).map_err(|_| UNSUPPORTED_TAG.into()),
        Some("str") => return Ok(text.into()),
        _ if may_be_special && style == Style::Quoted => return Ok(text.into()),
        _ => {}
    }
    match (implied(text, tag)?, tag) {
        // A block that looks like a number or a bool is made one, and then a string again.
        (Some(value), None) if style != Style::Plain => value.convert(&Type::String),
        (Some(value), _) => Ok(value),
        (None, None) => Ok(text.into()),
        (None, Some("null")) => Ok(Value::null(Type::Any)),
        (None, Some("int" | "float")) => number(&text.replace('_', "")),
        (None, _) => Err(UNSUPPORTED_TAG.into()),
    }
}

/// What an unquoted text stands for, if not for itself.
fn implied(text: &str, tag: Option<&str>) -> Outcome<Option<Value>> {
    let lower = (text.len() <= "false".len()).then(|| text.to_lowercase());
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    // `true`, `TRUE` and `True`, but not `tRUE`.
    let is_spelt_as_usual = |word: &str| text == word || text == word.to_uppercase() || text.get(1..) == word.get(1..);
    Ok(Some(match lower.as_deref().filter(|word| is_spelt_as_usual(word)) {
        Some("y" | "yes" | "true" | "on") => true.into(),
        Some("n" | "no" | "false" | "off") => false.into(),
        Some("" | "~" | "null") => Value::null(Type::Any),
        _ if matches!(unsigned, ".inf" | ".Inf" | ".INF") => Number::infinity(text.starts_with('-')).into(),
        _ if matches!(text, ".nan" | ".NaN" | ".NAN") && tag.is_none() => return Err("NaN is not supported".into()),
        _ if looks_like_a_number(text, unsigned) => number(text)?,
        _ => match Timestamp::parse(text, Dialect::Yaml).filter(|_| matches!(tag, None | Some("timestamp"))) {
            Some(timestamp) => timestamp.to_string().into(),
            None => return Ok(None),
        },
    }))
}

fn looks_like_a_number(text: &str, unsigned: &str) -> bool {
    let has_digits = |prefix, radix| {
        text.strip_prefix(prefix).is_some_and(|it| !it.is_empty() && it.chars().all(|c| c.is_digit(radix)))
    };
    let is_decimal = unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') && text.parse::<f64>().is_ok();
    is_decimal || has_digits("0o", 8) || has_digits("0x", 16)
}

fn number(text: &str) -> Outcome<Value> {
    let radix = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((text.strip_prefix(prefix)?, radix)));
    let Some((digits, radix)) = radix else { return text.parse::<Number>().map(Value::from) };
    let integer = u64::from_str_radix(digits, radix).map_err(|_| Problem::from("a number does not fit in 64 bits"))?;
    Number::from_integer(integer.into()).map(Value::from)
}
