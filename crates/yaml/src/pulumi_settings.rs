//! Reading `Pulumi.yaml` and `Pulumi.STACK.yaml` as data.

use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use stepwright::{Map, Value};

use crate::source::Source;
use crate::tree::{self, Entry, Node, Shape, Style};
use crate::{LoadError, pulumi_numbers};

/// As [`parse_values`](crate::parse_values), but each unquoted word under `config` is what Pulumi makes of it, which is
/// what a program that was written for Pulumi expects. `1.10` is then the number 1.1, and `0400` is 256.
pub fn parse_pulumi_settings(text: &str, file_name: &str) -> Result<Map, LoadError> {
    let mut source = Source::new(text, file_name)?;
    let (root, mut faults) = tree::parse(&mut source)?;
    let value_of = |entry: &Entry| match &*entry.key {
        "config" => config_value(&entry.value),
        _ => entry.value.literal().written,
    };
    let values = root.map(&mut faults).iter().map(|entry| (entry.key.clone(), value_of(entry))).collect();
    faults.finish(&source).map(|()| values)
}

fn config_value(node: &Node) -> Value {
    match &node.shape {
        Shape::List(items) => Value::list(items.iter().map(config_value)),
        Shape::Map(entries) => {
            Map::from_iter(entries.iter().map(|it| (it.key.clone(), config_value(&it.value)))).into()
        }
        Shape::Scalar(word, Style::Plain) => match node.literal().written {
            Value::String(text) => {
                pulumi_numbers::of_word(word).map(Value::from).or_else(|| time(word)).unwrap_or(text.into())
            }
            other => other,
        },
        Shape::Scalar(..) => node.literal().written,
    }
}

/// A date or a time, as Go prints it. Go's YAML takes a time after `T` only with an offset, and after a space only without.
fn time(word: &str) -> Option<Value> {
    let pieces = Pieces::parse(word).ok().filter(|it| it.time_zone_annotation().is_none())?;
    let (offset, has_a_space) = (pieces.to_numeric_offset(), word.contains(' '));
    let is_whole = pieces.time().is_none() || (word.matches(':').count() >= 2 && has_a_space == offset.is_none());
    if !is_whole || word.get(4..5) != Some("-") {
        return None;
    }
    let local = DateTime::from_parts(pieces.date(), pieces.time().unwrap_or_default());
    let zone = match offset.map_or(0, Offset::seconds) / 60 {
        0 => "+0000 UTC".to_owned(),
        minutes => format!("{0:+05} {0:+05}", minutes / 60 * 100 + minutes % 60),
    };
    Some(format!("{} {zone}", local.to_string().replace('T', " ")).into())
}

#[test]
fn a_word_of_the_configuration_is_what_pulumi_makes_of_it() {
    for (word, json) in [
        ("1.0", "1"),
        ("1e-05", "0.00001"),
        ("0400", "256"),
        ("'0400'", r#""0400""#),
        ("12345678901234567", "12345678901234567"),
        ("yes", r#""yes""#),
        ("1.2.3", r#""1.2.3""#),
        ("2024-01-31", r#""2024-01-31 00:00:00 +0000 UTC""#),
        ("2024-01-31T10:20:30.50+01:00", r#""2024-01-31 10:20:30.5 +0100 +0100""#),
        ("2024-01-31T10:20:30", r#""2024-01-31T10:20:30""#),
    ] {
        let read =
            parse_pulumi_settings(&format!("version: 1.10\nconfig:\n  a:\n  - {word}"), "Pulumi.dev.yaml").unwrap();
        assert_eq!(read.to_string(), format!(r#"{{"config":{{"a":[{json}]}},"version":"1.10"}}"#), "{word}");
    }
}
