//! What an unquoted word means.

use std::sync::Arc;

use stepwright::{Number, Value};

/// A constant. `1.10` may be a version or a quantity, so it has two readings: providers get the
/// text, which they convert where their schema wants a number, and `fn::toJSON` gets the number.
#[derive(Clone, Default)]
pub(crate) struct Literal {
    pub written: Value,
    /// The other reading, if there is one.
    pub numeric: Option<Value>,
}

impl Literal {
    pub(crate) fn of(value: impl Into<Value>) -> Literal {
        Literal { written: value.into(), numeric: None }
    }

    /// YAML 1.2's core schema, except that nothing written in decimal loses its spelling.
    pub(crate) fn plain(text: &Arc<str>) -> Literal {
        match &**text {
            word if is_null(word) => Literal::default(),
            "true" | "True" | "TRUE" => Literal::of(true),
            "false" | "False" | "FALSE" => Literal::of(false),
            word => match (in_other_base(word), decimal(word)) {
                (Some(integer), _) => Literal::of(integer),
                (_, Some(number)) if number.to_string() == word => Literal::of(number),
                (_, number) => Literal { written: text.clone().into(), numeric: number.map(Value::from) },
            },
        }
    }
}

pub(crate) fn is_null(word: &str) -> bool {
    matches!(word, "" | "~" | "null" | "Null" | "NULL")
}

/// The number that a word tagged `!!int` or `!!float` stands for.
pub(crate) fn number(word: &str) -> Option<Number> {
    in_other_base(word).map(Number::from).or_else(|| decimal(word))
}

fn in_other_base(word: &str) -> Option<u64> {
    let (digits, base) = word.strip_prefix("0o").zip(Some(8)).or(word.strip_prefix("0x").zip(Some(16)))?;
    u64::from_str_radix(digits, base).ok().filter(|_| !digits.starts_with('+'))
}

/// Leading zeros mark a mode or an account's number, which is no quantity.
fn decimal(word: &str) -> Option<Number> {
    match word.trim_start_matches(['+', '-']).as_bytes() {
        [b'0', b'0'..=b'9', ..] => None,
        [b'0'..=b'9' | b'.', ..] => word.parse().ok(),
        _ => None,
    }
}

/// Where only a boolean will do, YAML 1.1's words for one are understood too.
pub(crate) fn flag(value: &Value) -> Result<bool, String> {
    match (value.as_bool(), value.as_str().map(str::to_ascii_lowercase).as_deref()) {
        (Some(flag), _) => Ok(flag),
        (_, Some("true" | "yes" | "on")) => Ok(true),
        (_, Some("false" | "no" | "off")) => Ok(false),
        _ => Err(format!("expected true or false, found {}", value.describe())),
    }
}

/// A string, or a number or a boolean as one. Secret marks are the caller's to pass on.
pub(crate) fn text(value: &Value) -> Result<Arc<str>, String> {
    match value.plain() {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string().into()),
        Value::Bool(flag) => Ok(flag.to_string().into()),
        other => Err(format!("expected a string, found {}", other.describe())),
    }
}
