//! Reading the native syntax a token at a time. The parser asks for the token that it expects, since what a
//! character means depends on where it stands.

use super::tree::Name;
use super::{Input, Origin};
use crate::error::Error;
use crate::limits::{EXPRESSIONS, SYNTAX_DEPTH, with_stack};
use crate::source::Span;
use crate::text::{self, continues_identifier, starts_identifier};

pub(super) type Parsed<T> = Result<T, Box<Error>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Newlines {
    /// In a body, and in an object.
    EndItems,
    /// In parentheses, in square brackets, and in a `for`.
    AreSpace,
}

pub(super) struct Cursor<'a> {
    input: Input<'a>,
    /// An offset in the input's text.
    pub at: usize,
    newlines: Newlines,
    depth: usize,
    expressions: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(input: Input<'a>, newlines: Newlines) -> Cursor<'a> {
        Cursor { input, at: 0, newlines, depth: 0, expressions: 0 }
    }

    pub(super) fn text(&self) -> &'a str {
        self.input.text
    }

    pub(super) fn rest(&self) -> &'a str {
        &self.input.text[self.at..]
    }

    pub(super) fn byte(&self, ahead: usize) -> Option<u8> {
        self.input.text.as_bytes().get(self.at + ahead).copied()
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.byte(0).is_none()
    }

    /// From `start` to here.
    pub(super) fn span_from(&self, start: usize) -> Span {
        self.span(start, self.at)
    }

    pub(super) fn span(&self, start: usize, end: usize) -> Span {
        match self.input.origin {
            Origin::At(offset) => Span::new(offset + start, offset + end),
            Origin::DecodedFrom(span) => span,
        }
    }

    pub(super) fn error(&self, span: Span, message: impl Into<String>) -> Box<Error> {
        Box::new(self.input.source.at(span).error(message))
    }

    pub(super) fn error_of(&self, span: Span, problem: &crate::Problem) -> Box<Error> {
        Box::new(Error::of(self.input.source.at(span), problem))
    }

    /// Says what should have come next, and what did.
    pub(super) fn expected(&self, what: &str) -> Box<Error> {
        let next = self.rest().chars().next();
        let found = match next {
            None => "the end of the text".to_owned(),
            Some(_) if self.newline_length() > 0 => "the end of the line".to_owned(),
            Some('\r') => "a carriage return with no line feed; save the file with LF or CRLF line endings".to_owned(),
            Some('\'') => "`'`; strings are written in double quotes".to_owned(),
            Some('“' | '”') => "a curly quote; strings are written in straight double quotes".to_owned(),
            Some(c) if starts_identifier(c) => "a name".to_owned(),
            Some(c) if c.is_ascii_graphic() => format!("`{c}`"),
            Some(c) => format!("the character U+{:04X}", u32::from(c)),
        };
        let length = self.word().len().max(next.map_or(0, char::len_utf8));
        let error = self.error(self.span(self.at, self.at + length), format!("expected {what}, and found {found}"));
        Box::new(error.unfinished_if(self.is_at_end()))
    }

    /// Parses something within something else.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == SYNTAX_DEPTH {
            let message = format!("this is nested deeper than the limit of {SYNTAX_DEPTH} levels");
            return Err(Box::new(self.error(self.span_from(self.at), message).refusing()));
        }
        self.depth += 1;
        let parsed = if self.depth.is_multiple_of(16) { with_stack(|| parse(self)) } else { parse(self) };
        self.depth -= 1;
        parsed
    }

    pub(super) fn count_expression(&mut self) -> Parsed<()> {
        self.expressions += 1;
        if self.expressions > EXPRESSIONS {
            let message = format!("there are more than the limit of {EXPRESSIONS} expressions in one text");
            return Err(Box::new(self.error(self.span_from(self.at), message).refusing()));
        }
        Ok(())
    }

    pub(super) fn with_newlines<T>(&mut self, newlines: Newlines, parse: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.newlines, newlines);
        let parsed = parse(self);
        self.newlines = outer;
        parsed
    }

    pub(super) fn newline_length(&self) -> usize {
        match (self.byte(0), self.byte(1)) {
            (Some(b'\n'), _) => 1,
            (Some(b'\r'), Some(b'\n')) => 2,
            _ => 0,
        }
    }

    /// Goes past spaces and comments, and gives the byte that comes next.
    pub(super) fn skip_space(&mut self) -> Parsed<Option<u8>> {
        loop {
            self.at += match self.byte(0) {
                Some(b' ' | b'\t') => 1,
                Some(b'\n' | b'\r') if self.newlines == Newlines::AreSpace && self.newline_length() > 0 => 1,
                Some(b'#') => self.rest_of_line(),
                Some(b'/') if self.byte(1) == Some(b'/') => self.rest_of_line(),
                Some(b'/') if self.byte(1) == Some(b'*') => match self.rest()[2..].find("*/") {
                    Some(length) => length + 4,
                    None => return Err(self.error(self.span(self.at, self.at + 2), "this comment is never closed")),
                },
                next => return Ok(next),
            };
        }
    }

    /// Goes past line endings too.
    pub(super) fn skip_lines(&mut self) -> Parsed<Option<u8>> {
        self.with_newlines(Newlines::AreSpace, Cursor::skip_space)
    }

    /// In a file whose lines end with CR alone, a comment would hide all that follows. It ends at the CR, which is an error.
    fn rest_of_line(&self) -> usize {
        let rest = self.rest();
        rest.find('\n').or_else(|| rest.trim_end().find('\r')).unwrap_or(rest.len())
    }

    pub(super) fn is_at(&mut self, symbol: &str) -> Parsed<bool> {
        self.skip_space()?;
        Ok(self.rest().starts_with(symbol))
    }

    pub(super) fn take(&mut self, symbol: &str) -> Parsed<bool> {
        let is_there = self.is_at(symbol)?;
        self.at += if is_there { symbol.len() } else { 0 };
        Ok(is_there)
    }

    pub(super) fn expect(&mut self, symbol: &str) -> Parsed<()> {
        if self.take(symbol)? { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    /// Takes the closing bracket of the one at `opened`. If the text ends first, that one is the better place to show.
    pub(super) fn close(&mut self, bracket: &str, opened: usize, expected: &str) -> Parsed<()> {
        if self.take(bracket)? { Ok(()) } else { Err(self.unclosed(opened, expected)) }
    }

    pub(super) fn unclosed(&self, opened: usize, expected: &str) -> Box<Error> {
        if !self.is_at_end() {
            return self.expected(expected);
        }
        let message = format!("this `{}` is never closed", &self.text()[opened..=opened]);
        Box::new(self.error(self.span(opened, opened + 1), message).unfinished_if(true))
    }

    /// The identifier that comes next, or an empty string.
    pub(super) fn word(&self) -> &'a str {
        let rest = self.rest();
        if !rest.starts_with(starts_identifier) {
            return "";
        }
        let plain = rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')).count();
        &rest[..rest[plain..].find(|c| !continues_identifier(c)).map_or(rest.len(), |more| plain + more)]
    }

    pub(super) fn take_word(&mut self, keyword: &str) -> Parsed<bool> {
        self.skip_space()?;
        let is_there = self.word() == keyword;
        self.at += if is_there { keyword.len() } else { 0 };
        Ok(is_there)
    }

    pub(super) fn name(&mut self, what: &str) -> Parsed<Name> {
        self.skip_space()?;
        let (start, word) = (self.at, self.word());
        if word.is_empty() {
            return Err(self.expected(what));
        }
        self.at += word.len();
        Ok(Name { text: text::normalised(word), span: self.span_from(start) })
    }

    /// Takes what looks like a number: digits, points and exponents, ending in a digit.
    pub(super) fn take_digits(&mut self) -> &'a str {
        let (rest, mut length) = (self.rest(), 0);
        let mut ahead = 0;
        loop {
            ahead += match rest.as_bytes()[ahead..] {
                [b'.', ..] => 1,
                [b'0'..=b'9', ..] => 1,
                [b'e' | b'E', b'0'..=b'9', ..] => 2,
                [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 3,
                _ => break,
            };
            if rest.as_bytes()[ahead - 1] != b'.' {
                length = ahead;
            }
        }
        self.at += length;
        &rest[..length]
    }
}
