//! Pulumi's reading of what looks like a number, for a stack that has come from there.
//!
//! Pulumi takes `1.10` for 1.1 and `0400` for 256, and gives a config entry the type that its value looks like. To read
//! them otherwise would change inputs that the program has not, and so replace objects.

use stepwright::{Number, Snapshot, Value};

use crate::tree::{Entry, Node, Shape, Style};

/// Whether a stack's stored inputs were read so.
pub(crate) fn are_used_in(stored: &Snapshot) -> bool {
    stored.origin["pulumi"].as_map().is_some_and(|kept| kept["pulumiNumbers"].as_bool() == Some(true))
}

/// A program, with each number among its values written in the shortest way.
pub(crate) fn in_program(root: &Node) -> Node {
    let of_entry = |entry: &Entry, value| Entry { value, ..entry.clone() };
    let shape = match &root.shape {
        Shape::Scalar(word, Style::Plain) => match of_word(word) {
            Some(number) => Shape::Scalar(number.to_string().into(), Style::Number),
            None => return root.clone(),
        },
        Shape::Scalar(..) => return root.clone(),
        Shape::List(items) => Shape::List(items.iter().map(in_program).collect()),
        Shape::Map(entries) => Shape::Map(entries.iter().map(|it| of_entry(it, in_program(&it.value))).collect()),
    };
    Node { shape, ..*root }
}

pub(crate) fn of_word(word: &str) -> Option<Number> {
    let plain = word.strip_prefix('_').is_none().then(|| word.replace('_', ""))?;
    let (sign, digits) =
        plain.strip_prefix('-').map_or((1.0, plain.strip_prefix('+').unwrap_or(&plain)), |it| (-1.0, it));
    let in_base = |prefix, base| u64::from_str_radix(digits.strip_prefix(prefix)?, base).ok();
    let whole = in_base("0x", 16).or(in_base("0b", 2)).or(in_base("0o", 8)).or(in_base("0", 8));
    Number::from_f64(whole.map(|it| sign * it as f64).or_else(|| plain.parse().ok()).filter(|it: &f64| it.is_finite())?)
}

/// The value of a config entry, whatever type is declared for it.
pub(crate) fn in_config(value: &Value) -> Value {
    let Some(text) = value.as_str() else { return value.clone() };
    let number = || text.parse().ok().filter(|it: &f64| it.is_finite()).and_then(Number::from_f64).map(Value::from);
    let read = match text {
        _ if text.len() > 1 && text.starts_with('0') && !text.starts_with("0.") => None,
        "t" | "T" | "true" | "True" | "TRUE" => Some(true.into()),
        "f" | "F" | "false" | "False" | "FALSE" => Some(false.into()),
        _ => number().or_else(|| Value::from_json(text).ok()),
    };
    read.map_or_else(|| value.clone(), |read| read.secret_if(value.is_secret()))
}

/// A part of a text, where Pulumi writes a very large or very small number with an exponent.
pub(crate) fn in_text(part: &Value) -> Value {
    let Some(number) =
        part.as_number().map(|it| it.to_f64()).filter(|it| *it != 0.0 && !(1e-4..1e6).contains(&it.abs()))
    else {
        return part.clone();
    };
    let written = format!("{number:e}");
    let (digits, exponent) = written.split_once('e').expect("it is written with one");
    let (sign, exponent) = exponent.strip_prefix('-').map_or(('+', exponent), |it| ('-', it));
    Value::from(format!("{digits}e{sign}{exponent:0>2}")).secret_if(part.is_secret())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_the_numbers_that_pulumi_makes_of_them() {
        for (word, number) in [
            ("1.10", "1.1"),
            ("1.0", "1"),
            ("0400", "256"),
            ("089", "89"),
            ("-0x10", "-16"),
            ("1_000", "1000"),
            ("1e3", "1000"),
        ] {
            assert_eq!(of_word(word), number.parse().ok(), "{word}");
        }
        assert_eq!(["inf", "nan", "1.2.3", "2024-01-31", "_1", ""].map(of_word), [const { None }; 6]);
    }

    #[test]
    fn a_number_in_a_text_has_an_exponent_from_a_million_on() {
        for (number, text) in [("1048576", "1.048576e+06"), ("-1000000", "-1e+06"), ("0.00002", "2e-05")] {
            assert_eq!(in_text(&Value::from_json(number).unwrap()), text.into());
        }
        for same in ["999999", "0", "0.0001", r#""1048576""#].map(|it| Value::from_json(it).unwrap()) {
            assert_eq!(in_text(&same), same);
        }
    }

    #[test]
    fn a_config_text_has_the_type_that_it_looks_like() {
        for (text, json) in [
            ("1", "1"),
            ("0", "0"),
            ("0.50", "0.5"),
            ("012", r#""012""#),
            ("T", "true"),
            ("[1]", "[1]"),
            ("a", r#""a""#),
        ] {
            assert_eq!(in_config(&Value::secret(text)), Value::secret(Value::from_json(json).unwrap()), "{text}");
        }
    }
}
