//! Reading one YAML document. Which words are bools, numbers or dates is OpenTofu's own mix of YAML 1.1 and 1.2.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use libyaml_safer::{EventData, Parser, ScalarStyle};

use crate::functions::Call;
use crate::functions::encoding::from_base64;
use crate::functions::timestamp::{Dialect, Timestamp};
use crate::limits::{self, ELEMENT_BYTES};
use crate::number::Number;
use crate::problem::{Outcome, Problem};
use crate::text::Text;
use crate::types::{Kind, Type};
use crate::value::Value;

const STANDARD_TAG: &str = "tag:yaml.org,2002:";

pub(super) fn document(call: &Call) -> Outcome<Value> {
    call.outside.budget.spend(8 * call.text(0).len() as u64)?;
    // The parser panics if a block scalar ends with no line break, so it is given one.
    let lacks_a_break = !call.text(0).trim_end_matches(' ').ends_with(['\n', '\r']);
    let text = call.text(0).to_owned() + if lacks_a_break { "\n" } else { "" };
    let added_break = lacks_a_break.then(|| text.trim_start_matches('\u{feff}').len() as u64);
    let (mut bytes, mut parser) = (text.as_bytes(), Parser::new());
    parser.set_input_string(&mut bytes);
    let mut reader = Reader { call, parser, anchors: HashMap::new(), line: 0, added_break };
    // It also panics on a few malformed texts, such as `[!tag,a]`.
    let read = catch_unwind(AssertUnwindSafe(|| reader.only_document()));
    let read = read.unwrap_or_else(|_| Err(Problem::refusal("the YAML parser cannot read this")));
    let line = reader.line + 1;
    read.map_err(|problem| problem.explained(move || format!("on line {line} of the YAML")))
}

struct Reader<'a, R> {
    call: &'a Call<'a>,
    parser: Parser<R>,
    /// Nothing, for an anchor whose value is still being read.
    anchors: HashMap<String, Option<Value>>,
    line: u64,
    /// Where the text ends, if its last line break is ours. That is no part of a block scalar.
    added_break: Option<u64>,
}

impl<R: std::io::BufRead> Reader<'_, R> {
    fn next(&mut self) -> Outcome<EventData> {
        match self.parser.parse() {
            Ok(mut event) => {
                self.line = event.start_mark.line;
                if let EventData::Scalar { value, style: ScalarStyle::Literal | ScalarStyle::Folded, .. } =
                    &mut event.data
                    && self.added_break.is_some_and(|end| event.end_mark.index >= end)
                    && value.ends_with('\n')
                {
                    value.pop();
                }
                Ok(event.data)
            }
            Err(error) => {
                self.line = error.problem_mark().map_or(self.line, |mark| mark.line);
                Err(error.problem().into())
            }
        }
    }

    fn only_document(&mut self) -> Outcome<Value> {
        let (_stream_start, EventData::DocumentStart { .. }) = (self.next()?, self.next()?) else {
            return Err("there is no document".into());
        };
        let first = self.next()?;
        let value = self.value(first, 0)?;
        match (self.next()?, self.next()?) {
            (_document_end, EventData::StreamEnd) => Ok(value),
            _ => Err("there is more than one document".into()),
        }
    }

    fn value(&mut self, event: EventData, depth: u32) -> Outcome<Value> {
        limits::check_depth(depth)?;
        let (anchor, value) = match event {
            EventData::Alias { anchor } => {
                return Ok(self
                    .anchors
                    .get(&anchor)
                    .cloned()
                    .flatten()
                    .ok_or("an alias has no finished anchor before it")?);
            }
            EventData::Scalar { anchor, tag, value, style, .. } => (anchor, scalar(tag.as_deref(), &value, style)?),
            EventData::SequenceStart { anchor, tag, .. } => {
                self.begin(anchor.as_ref(), tag, "seq")?;
                (anchor, self.sequence(depth)?)
            }
            EventData::MappingStart { anchor, tag, .. } => {
                self.begin(anchor.as_ref(), tag, "map")?;
                (anchor, self.mapping(depth)?)
            }
            _ => return Err("a value is missing".into()),
        };
        value.check_limits()?;
        self.anchors.extend(anchor.map(|anchor| (anchor, Some(value.clone()))));
        Ok(value)
    }

    fn begin(&mut self, anchor: Option<&String>, tag: Option<String>, allowed: &str) -> Outcome<()> {
        self.anchors.extend(anchor.map(|anchor| (anchor.clone(), None)));
        if tag.is_none_or(|tag| tag.strip_prefix(STANDARD_TAG) == Some(allowed)) {
            Ok(())
        } else {
            Err(UNSUPPORTED_TAG.into())
        }
    }

    fn sequence(&mut self, depth: u32) -> Outcome<Value> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                EventData::SequenceEnd => return Ok(Value::tuple(items)),
                event => items.push(self.value(event, depth + 1)?),
            }
        }
    }

    /// `<<` merges another mapping in, over the keys that came before it.
    fn mapping(&mut self, depth: u32) -> Outcome<Value> {
        let mut entries: Vec<(Text, Value)> = Vec::new();
        loop {
            let key = match self.next()? {
                EventData::MappingEnd => return Ok(Value::object_of(entries)),
                EventData::Scalar { tag: None, value, .. } if value == "<<" => None,
                EventData::Scalar { tag, value, style, .. } => Some(
                    scalar(tag.as_deref(), &value, style)?
                        .convert(&Type::String)?
                        .as_text()
                        .ok_or("a key is null")?
                        .clone(),
                ),
                _ => return Err("a key is not a string".into()),
            };
            let event = self.next()?;
            match (key, self.value(event, depth + 1)?) {
                (Some(key), value) => entries.push((key, value)),
                (None, merged) if merged.kind() == Kind::Object => {
                    self.call.will_build(merged.entries().len() as u64 * 2 * ELEMENT_BYTES)?;
                    entries.extend_from_slice(merged.entries());
                }
                (None, _) => return Err("`<<` can only merge one mapping".into()),
            }
        }
    }
}

const UNSUPPORTED_TAG: &str = "a tag is not supported, or does not fit its value";

fn scalar(tag: Option<&str>, text: &str, style: ScalarStyle) -> Outcome<Value> {
    let is_known = |tag: &&str| ["str", "binary", "bool", "int", "float", "null", "timestamp"].contains(tag);
    let tag = tag.map(|tag| tag.strip_prefix(STANDARD_TAG).filter(is_known).ok_or(UNSUPPORTED_TAG)).transpose()?;
    let may_be_special =
        text.is_empty() || text.starts_with(|c: char| c.is_ascii_digit() || "+-.yYnNtTfFoO~".contains(c));
    let is_quoted = matches!(style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted);
    match tag {
        Some("binary") => return from_base64(text).map(|_| text.into()).map_err(|_| UNSUPPORTED_TAG.into()),
        Some("str") => return Ok(text.into()),
        _ if may_be_special && is_quoted => return Ok(text.into()),
        _ => {}
    }
    match (implied(text, tag)?, tag) {
        // A block that looks like a number or a bool is made one, and then a string again.
        (Some(value), None) if style != ScalarStyle::Plain => value.convert(&Type::String),
        (Some(value), _) => Ok(value),
        (None, None) => Ok(text.into()),
        (None, Some("null")) => Ok(Value::null(Type::Any)),
        (None, Some("int" | "float")) => number(&text.replace('_', "")),
        (None, _) => Err(UNSUPPORTED_TAG.into()),
    }
}

/// What an unquoted text stands for, if not for itself.
fn implied(text: &str, tag: Option<&str>) -> Outcome<Option<Value>> {
    let (lower, unsigned) =
        (text.get(..6).is_none().then(|| text.to_lowercase()), text.strip_prefix(['+', '-']).unwrap_or(text));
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
