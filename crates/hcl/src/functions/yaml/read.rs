//! Reading one YAML document into a value.

use std::collections::HashMap;

use super::cursor::Cursor;
use super::meaning::{STANDARD_TAG, UNSUPPORTED_TAG, scalar};
use super::scalars::Style;
use super::tokens::{Token, Tokens, decoded_tag, is_in_name};
use crate::functions::Call;
use crate::limits::{self, ELEMENT_BYTES};
use crate::problem::{Outcome, Problem};
use crate::text::Text;
use crate::types::{Kind, Type};
use crate::value::Value;

const STEPS_PER_BYTE: u64 = 8;

pub(super) fn document(call: &Call) -> Outcome<Value> {
    call.outside.budget.spend(STEPS_PER_BYTE * call.text(0).len() as u64)?;
    let text = call.text(0).strip_prefix('\u{feff}').unwrap_or(call.text(0));
    if text.starts_with('\u{feff}') {
        return Err(Problem::refusal("the text starts with two byte order marks"));
    }
    let on_line =
        |problem: Problem, line: usize| problem.explained(move || format!("on line {} of the YAML", line + 1));
    let mut cursor = Cursor::new(text);
    cursor.take_while(is_allowed);
    if cursor.peek().is_some() {
        return Err(on_line("there is a control character".into(), cursor.line));
    }
    let (tokens, prefixes, anchors) = (Tokens::new(text), HashMap::new(), HashMap::new());
    let mut reader = Reader { call, tokens, prefixes, anchors, open: Vec::new() };
    // Some messages quote a character of the text.
    let hidden = |problem: Problem| if call.has_marks && !problem.is_refusal() { problem.concealed() } else { problem };
    reader.only_document().map_err(|problem| on_line(hidden(problem), reader.tokens.line))
}

fn is_allowed(c: char) -> bool {
    let is_control = c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\u{85}');
    !is_control && !matches!(c, '\u{fffe}' | '\u{ffff}')
}

struct Reader<'a> {
    call: &'a Call<'a>,
    tokens: Tokens<'a>,
    /// What the `%TAG` directives say that each handle stands for.
    prefixes: HashMap<&'a str, String>,
    anchors: HashMap<&'a str, Value>,
    /// For each value that is being read, from the outermost: its anchor.
    open: Vec<Option<&'a str>>,
}

/// What may be written before a value.
#[derive(Default)]
struct Properties<'a> {
    anchor: Option<&'a str>,
    tag: Option<String>,
}

type Entries = Vec<(Text, Value)>;

impl<'a> Reader<'a> {
    fn only_document(&mut self) -> Outcome<Value> {
        let has_directives = self.directives()?;
        let value = if self.tokens.skip(&Token::DocumentStart)? {
            self.value(Dash::Ends)?
        } else if has_directives {
            return Err("a directive must be followed by `---`".into());
        } else if self.tokens.peek()? == &Token::End {
            return Err("there is no document".into());
        } else {
            self.required_value()?
        };
        while self.tokens.skip(&Token::DocumentEnd)? {}
        match self.tokens.peek()? {
            Token::End => Ok(value),
            Token::DocumentStart => Err("there is more than one document".into()),
            _ => Err("something follows the end of the document".into()),
        }
    }

    /// Says whether there are any.
    fn directives(&mut self) -> Outcome<bool> {
        let is_handle = |word: &str| {
            word == "!" || word.strip_prefix('!').is_some_and(|it| it.trim_start_matches(is_in_name) == "!")
        };
        let is_one = |number: &str| matches!(number, "1" | "01");
        let mut has_version = false;
        while let Token::Directive(words) = self.tokens.peek()? {
            match words[..] {
                ["%YAML", version] if !has_version && version.split('.').map(is_one).eq([true, true]) => {
                    has_version = true;
                }
                ["%TAG", handle, prefix] if is_handle(handle) && !self.prefixes.contains_key(handle) => {
                    self.prefixes.insert(handle, decoded_tag(prefix)?);
                }
                _ => return Err("a directive must be `%YAML 1.1` or `%TAG !handle! prefix`, each given once".into()),
            }
            self.tokens.take()?;
        }
        Ok(has_version || !self.prefixes.is_empty())
    }

    fn properties(&mut self) -> Outcome<Properties<'a>> {
        let mut properties = Properties::default();
        loop {
            match self.tokens.peek()? {
                Token::Anchor(name) if properties.anchor.is_none() => properties.anchor = Some(name),
                Token::Tag { handle, suffix } if properties.tag.is_none() => {
                    let prefix = match (self.prefixes.get(handle), *handle) {
                        (Some(prefix), _) => prefix,
                        (None, "!!") => STANDARD_TAG,
                        (None, "") => "",
                        (None, _) => return Err(UNSUPPORTED_TAG.into()),
                    };
                    properties.tag = Some(format!("{prefix}{suffix}"));
                }
                _ => return Ok(properties),
            }
            self.tokens.take()?;
        }
    }

    fn required_value(&mut self) -> Outcome<Value> {
        match self.tokens.peek()? {
            Token::Sign(',' | ':' | '-' | ']' | '}') | Token::DocumentEnd => Err("a value is missing".into()),
            _ => self.value(Dash::Ends),
        }
    }

    /// Where nothing is written, the value is that of an empty scalar.
    fn value(&mut self, dash: Dash) -> Outcome<Value> {
        limits::check_depth(self.open.len() as u32)?;
        if let Token::Alias(name) = *self.tokens.peek()? {
            self.tokens.take()?;
            let value = self.anchors.get(name).filter(|_| !self.open.contains(&Some(name)));
            return Ok(value.ok_or("an alias has no finished anchor before it")?.clone());
        }
        let Properties { anchor, tag } = self.properties()?;
        let is_tagged = |kind| tag.as_ref().is_none_or(|tag| tag.strip_prefix(STANDARD_TAG) == Some(kind));
        self.open.push(anchor);
        let (value, fits_its_tag) = match self.tokens.peek()? {
            Token::Sign('-') if dash == Dash::StartsASequence => (self.items_after_dashes()?, is_tagged("seq")),
            Token::IndentedSequence => (self.indented(Self::items_after_dashes)?, is_tagged("seq")),
            Token::IndentedMapping => (self.indented(Self::entries_on_lines)?, is_tagged("map")),
            Token::Sign('[') => (self.items_in_brackets()?, is_tagged("seq")),
            Token::Sign('{') => (self.entries_in_braces()?, is_tagged("map")),
            _ => {
                let (text, style) = self.scalar_or_nothing()?;
                (scalar(tag.as_deref(), &text, style)?, true)
            }
        };
        self.open.pop();
        if !fits_its_tag {
            return Err(UNSUPPORTED_TAG.into());
        }
        value.check_limits()?;
        self.anchors.extend(anchor.map(|anchor| (anchor, value.clone())));
        Ok(value)
    }

    fn scalar_or_nothing(&mut self) -> Outcome<(String, Style)> {
        if matches!(self.tokens.peek()?, Token::Scalar(..))
            && let Token::Scalar(text, style) = self.tokens.take()?
        {
            return Ok((text, style));
        }
        Ok((String::new(), Style::Plain))
    }

    fn indented(&mut self, contents: fn(&mut Self) -> Outcome<Value>) -> Outcome<Value> {
        self.tokens.take()?;
        let value = contents(self)?;
        if self.tokens.skip(&Token::Outdent)? {
            return Ok(value);
        }
        Err("this does not fit the lines before it; check its indentation and its quotes".into())
    }

    fn items_after_dashes(&mut self) -> Outcome<Value> {
        let mut items = Vec::new();
        while self.tokens.skip(&Token::Sign('-'))? {
            items.push(self.value(Dash::Ends)?);
        }
        Ok(Value::tuple(items))
    }

    fn entries_on_lines(&mut self) -> Outcome<Value> {
        let mut entries = Entries::new();
        while self.tokens.peek()? == &Token::Sign('?') {
            self.entry(&mut entries, Dash::StartsASequence)?;
        }
        Ok(Value::object_of(entries))
    }

    fn items_in_brackets(&mut self) -> Outcome<Value> {
        let mut items = Vec::new();
        self.between_commas(']', |reader| {
            let item = if reader.tokens.peek()? == &Token::Sign('?') {
                let mut only_entry = Entries::new();
                reader.entry(&mut only_entry, Dash::Ends)?;
                Value::object_of(only_entry)
            } else {
                reader.required_value()?
            };
            items.push(item);
            Ok(())
        })?;
        Ok(Value::tuple(items))
    }

    fn entries_in_braces(&mut self) -> Outcome<Value> {
        let mut entries = Entries::new();
        self.between_commas('}', |reader| reader.entry(&mut entries, Dash::Ends))?;
        Ok(Value::object_of(entries))
    }

    /// Takes an opening bracket, and all that follows up to `close`.
    fn between_commas(&mut self, close: char, mut read: impl FnMut(&mut Self) -> Outcome<()>) -> Outcome<()> {
        self.tokens.take()?;
        while !self.tokens.skip(&Token::Sign(close))? {
            read(self)?;
            if !self.tokens.skip(&Token::Sign(','))? && self.tokens.peek()? != &Token::Sign(close) {
                return Err(format!("a `,` or a `{close}` is missing, or a text before this needs quotes").into());
            }
        }
        Ok(())
    }

    /// The key `<<` merges another mapping in, over the keys that came before it.
    fn entry(&mut self, entries: &mut Entries, dash: Dash) -> Outcome<()> {
        let is_announced = self.tokens.skip(&Token::Sign('?'))?;
        let tag = self.properties()?.tag;
        if matches!(self.tokens.peek()?, Token::Alias(_) | Token::Sign('[' | '{' | '-')) {
            return Err("a key is not a string".into());
        }
        let (text, style) = self.scalar_or_nothing()?;
        let key = scalar(tag.as_deref(), &text, style)?.convert(&Type::String)?;
        let key = key.as_text().ok_or("a key is null or missing")?.clone();
        let has_a_value = is_announced && self.tokens.skip(&Token::Sign(':'))?;
        let value = if has_a_value { self.value(dash)? } else { Value::null(Type::Any) };
        if tag.is_some() || text != "<<" {
            entries.push((key, value));
        } else if value.kind() == Kind::Object {
            self.call.will_build(value.entries().len() as u64 * 2 * ELEMENT_BYTES)?;
            entries.extend_from_slice(value.entries());
        } else {
            return Err("`<<` can only merge one mapping".into());
        }
        Ok(())
    }
}

/// What a `-` means where a value is due. The sequence that is a key's value need not be indented.
#[derive(Clone, Copy, PartialEq)]
enum Dash {
    StartsASequence,
    Ends,
}
