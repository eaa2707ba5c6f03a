//! A YAML text as tokens, in which indentation has become brackets, and each key is announced.

use std::collections::VecDeque;

use percent_encoding::percent_decode_str;

use super::cursor::{Cursor, ends_a_word, is_blank, is_line_break};
use super::scalars::{self, Style};
use crate::problem::Outcome;

/// A key with no `?` before it must have its `:` on the same line, within this many characters.
const LONGEST_KEY: usize = 1024;

#[derive(PartialEq)]
pub(super) enum Token<'a> {
    /// The words of a line that starts with `%`.
    Directive(Vec<&'a str>),
    DocumentStart,
    DocumentEnd,
    IndentedSequence,
    IndentedMapping,
    Outdent,
    /// One of `[]{},`, the `-` before an item, the `?` before a key or the `:` after it. The `?` may be implied.
    Sign(char),
    Anchor(&'a str),
    Alias(&'a str),
    /// The `handle` is `!`, `!!` or `!name!`, and stands for a prefix. It is empty if the tag is written in full.
    Tag {
        handle: &'a str,
        suffix: String,
    },
    Scalar(String, Style),
    End,
}

/// Where something began that is a key if a `:` follows.
struct PossibleKey<'a> {
    start: Cursor<'a>,
    /// How many tokens come before it.
    place: usize,
    /// It stands at the indentation of the present collection, where nothing else can.
    is_required: bool,
}

pub(super) struct Tokens<'a> {
    cursor: Cursor<'a>,
    /// Read and not taken, each with its line. None leaves while a key may still have to be announced before it.
    queue: VecDeque<(Token<'a>, usize)>,
    taken: usize,
    /// The column of each indented collection that is open.
    indents: Vec<usize>,
    /// One for the text outside brackets, and one for each open bracket.
    possible_keys: Vec<Option<PossibleKey<'a>>>,
    may_start_a_key: bool,
    /// That of the token last seen, or of the error.
    pub line: usize,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a str) -> Tokens<'a> {
        let (cursor, queue, possible_keys) = (Cursor::new(text), VecDeque::new(), vec![None]);
        Tokens { cursor, queue, taken: 0, indents: Vec::new(), possible_keys, may_start_a_key: true, line: 0 }
    }

    pub(super) fn peek(&mut self) -> Outcome<&Token<'a>> {
        while self.queue.is_empty() || self.possible_keys.iter().flatten().any(|key| key.place == self.taken) {
            self.read().inspect_err(|_| self.line = self.line_of_error())?;
        }
        self.line = self.queue[0].1;
        Ok(&self.queue[0].0)
    }

    pub(super) fn take(&mut self) -> Outcome<Token<'a>> {
        self.peek()?;
        self.taken += 1;
        Ok(self.queue.pop_front().map_or(Token::End, |(token, _)| token))
    }

    /// Takes the next token if it is this one.
    pub(super) fn skip(&mut self, token: &Token<'a>) -> Outcome<bool> {
        Ok(self.peek()? == token && self.take().is_ok())
    }

    /// A key that lacks its `:` is only found out on a later line.
    fn line_of_error(&self) -> usize {
        self.possible_keys[0].as_ref().filter(|key| key.is_required).map_or(self.cursor.line, |key| key.start.line)
    }

    fn is_in_brackets(&self) -> bool {
        self.possible_keys.len() > 1
    }

    /// The least column that is within the present collection.
    fn inner_column(&self) -> usize {
        self.indents.last().map_or(0, |indent| indent + 1)
    }

    fn push(&mut self, token: Token<'a>) {
        self.queue.push_back((token, self.cursor.line));
    }

    fn read(&mut self) -> Outcome<()> {
        self.skip_white_space();
        let (here, is_in_brackets) = (self.cursor, self.is_in_brackets());
        let is_too_far =
            |key: &PossibleKey<'_>| key.start.line < here.line || key.start.index + LONGEST_KEY < here.index;
        for key in self.possible_keys.iter_mut().filter(|key| key.as_ref().is_some_and(is_too_far)) {
            give_up(key)?;
        }
        self.outdent_to(here.column + 1);
        let stands_alone = ends_a_word(here.peek_at(1));
        let token = match here.peek() {
            None => self.outside_all_collections(|_| Ok(Token::End))?,
            Some('%') if here.column == 0 => self.outside_all_collections(directive)?,
            Some(_) if here.is_at_document_marker() => self.outside_all_collections(document_marker)?,
            Some(sign @ ('[' | '{' | ']' | '}' | ',')) => self.bracket_or_comma(sign)?,
            Some('-') if stands_alone => self.entry_sign('-')?,
            Some(sign @ ('?' | ':')) if stands_alone || is_in_brackets => self.entry_sign(sign)?,
            Some('|' | '>') if !is_in_brackets => {
                self.rule_out_key()?;
                let indent = self.inner_column();
                self.may_start_a_key = true;
                Token::Scalar(scalars::block(&mut self.cursor, indent)?, Style::Block)
            }
            Some('\t') => return Err("a tab is used to indent".into()),
            Some(c @ ('|' | '>' | '%' | '@' | '`')) => {
                return Err(format!("a text that starts with {c} needs quotes").into());
            }
            Some(first) => self.word(first)?,
        };
        self.queue.push_back((token, here.line));
        Ok(())
    }

    fn skip_white_space(&mut self) {
        loop {
            let allows_tabs = self.is_in_brackets() || !self.may_start_a_key;
            self.cursor.take_while(|c| c == ' ' || (c == '\t' && allows_tabs));
            self.cursor.skip_comment();
            if self.cursor.take_if(is_line_break).is_none() {
                return;
            }
            self.may_start_a_key |= !self.is_in_brackets();
        }
    }

    /// Closes the indented collections whose insides start after `column`.
    fn outdent_to(&mut self, column: usize) {
        while !self.is_in_brackets() && self.inner_column() > column {
            self.indents.pop();
            self.push(Token::Outdent);
        }
    }

    /// Opens a collection with `token`, at this `place` in the queue, unless one is open at the column of `start`.
    fn indent(&mut self, start: Cursor<'_>, token: Token<'a>, place: usize) {
        if !self.is_in_brackets() && start.column >= self.inner_column() {
            self.indents.push(start.column);
            self.queue.insert(place, (token, start.line));
        }
    }

    fn innermost_key(&mut self) -> &mut Option<PossibleKey<'a>> {
        self.possible_keys.last_mut().expect("the one for the text outside brackets is never removed")
    }

    fn note_possible_key(&mut self) -> Outcome<()> {
        if self.may_start_a_key {
            self.rule_out_key()?;
            let is_required = !self.is_in_brackets() && self.indents.last() == Some(&self.cursor.column);
            let key = PossibleKey { start: self.cursor, place: self.taken + self.queue.len(), is_required };
            *self.innermost_key() = Some(key);
        }
        Ok(())
    }

    fn rule_out_key(&mut self) -> Outcome<()> {
        give_up(self.innermost_key())
    }

    fn outside_all_collections(&mut self, read: fn(&mut Cursor<'a>) -> Outcome<Token<'a>>) -> Outcome<Token<'a>> {
        if self.is_in_brackets() {
            return Err("a bracket is not closed".into());
        }
        self.outdent_to(0);
        self.rule_out_key()?;
        self.may_start_a_key = false;
        read(&mut self.cursor)
    }

    fn bracket_or_comma(&mut self, sign: char) -> Outcome<Token<'a>> {
        if matches!(sign, '[' | '{') {
            self.note_possible_key()?;
            self.possible_keys.push(None);
        } else if !self.is_in_brackets() {
            return Err(format!("there is a `{sign}` outside brackets").into());
        } else if sign == ',' {
            self.rule_out_key()?;
        } else {
            self.possible_keys.pop();
        }
        self.may_start_a_key = !matches!(sign, ']' | '}');
        self.cursor.take();
        Ok(Token::Sign(sign))
    }

    /// A `-`, `?` or `:`.
    fn entry_sign(&mut self, sign: char) -> Outcome<Token<'a>> {
        if sign == ':'
            && let Some(key) = self.innermost_key().take()
        {
            // What came before turns out to be a key, so it gets the `?` that it was written without.
            let place = key.place - self.taken;
            self.queue.insert(place, (Token::Sign('?'), key.start.line));
            self.indent(key.start, Token::IndentedMapping, place);
            self.may_start_a_key = false;
        } else if !self.is_in_brackets() && !self.may_start_a_key {
            return Err(format!("a `{sign}` is out of place; a text that has one before a space needs quotes").into());
        } else {
            let collection = if sign == '-' { Token::IndentedSequence } else { Token::IndentedMapping };
            self.indent(self.cursor, collection, self.queue.len());
            self.rule_out_key()?;
            self.may_start_a_key = !self.is_in_brackets();
        }
        self.cursor.take();
        Ok(Token::Sign(sign))
    }

    /// An anchor, an alias, a tag, or a scalar that is no block.
    fn word(&mut self, first: char) -> Outcome<Token<'a>> {
        self.note_possible_key()?;
        self.may_start_a_key = false;
        Ok(match first {
            '&' => Token::Anchor(anchor_name(&mut self.cursor)?),
            '*' => Token::Alias(anchor_name(&mut self.cursor)?),
            '!' => tag(&mut self.cursor)?,
            '\'' | '"' => Token::Scalar(scalars::quoted(&mut self.cursor)?, Style::Quoted),
            _ => {
                let (indent, is_in_brackets) = (self.inner_column(), self.is_in_brackets());
                let (text, is_on_a_new_line) = scalars::plain(&mut self.cursor, indent, is_in_brackets)?;
                self.may_start_a_key = is_on_a_new_line;
                Token::Scalar(text, Style::Plain)
            }
        })
    }
}

fn give_up(key: &mut Option<PossibleKey<'_>>) -> Outcome<()> {
    if key.as_ref().is_some_and(|key| key.is_required) {
        return Err("a key has no `:` after it".into());
    }
    *key = None;
    Ok(())
}

fn document_marker<'a>(cursor: &mut Cursor<'a>) -> Outcome<Token<'a>> {
    let marker = cursor.take_while(|c| matches!(c, '-' | '.'));
    Ok(if marker == "---" { Token::DocumentStart } else { Token::DocumentEnd })
}

fn directive<'a>(cursor: &mut Cursor<'a>) -> Outcome<Token<'a>> {
    let line = cursor.take_line();
    cursor.take();
    // Only after a version may a comment begin with no space before it.
    let line = line.split_once('#').filter(|_| line.starts_with("%YAML")).map_or(line, |(before, _)| before);
    let words = line.split(is_blank).filter(|word| !word.is_empty());
    Ok(Token::Directive(words.take_while(|word| !word.starts_with('#')).collect()))
}

pub(super) fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// A tag or its prefix, with its `%` escapes decoded.
pub(super) fn decoded_tag(text: &str) -> Outcome<String> {
    let is_allowed = |c| is_in_name(c) || ";/?:@&=+$,.!~*'()[]%".contains(c);
    let starts_with_a_byte = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let is_valid = !text.is_empty() && text.chars().all(is_allowed) && text.split('%').skip(1).all(starts_with_a_byte);
    let decoded = percent_decode_str(text).decode_utf8().ok().filter(|_| is_valid);
    Ok(decoded.ok_or("a tag is not valid")?.into())
}

fn anchor_name<'a>(cursor: &mut Cursor<'a>) -> Outcome<&'a str> {
    cursor.take();
    let name = cursor.take_while(is_in_name);
    let has_ended = ends_a_word(cursor.peek()) || cursor.peek().is_some_and(|c| "?:,]}%@`".contains(c));
    if has_ended && !name.is_empty() {
        return Ok(name);
    }
    Err("`&` and `*` must be followed by a name of letters, digits, `_` and `-`".into())
}

fn tag<'a>(cursor: &mut Cursor<'a>) -> Outcome<Token<'a>> {
    let written = cursor.take_while(|c| !ends_a_word(Some(c)));
    let (handle, suffix) = match written.strip_prefix("!<").and_then(|it| it.strip_suffix('>')) {
        Some(in_full) => ("", in_full),
        None => {
            let after_name = written[1..].trim_start_matches(is_in_name);
            written.split_at(after_name.strip_prefix('!').map_or(1, |suffix| written.len() - suffix.len()))
        }
    };
    Ok(Token::Tag { handle, suffix: decoded_tag(suffix)? })
}
