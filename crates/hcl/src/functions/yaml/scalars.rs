//! The text of a YAML scalar, in each of its styles. An `indent` is the least column that its lines may start at.

use super::cursor::{Cursor, ends_a_word, is_blank, is_line_break};
use crate::problem::Outcome;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Plain,
    Quoted,
    Block,
}

/// Each character that has a short escape, and its letter.
#[rustfmt::skip]
pub(super) const ESCAPES: [(char, char); 15] = [
    ('\0', '0'), ('\x07', 'a'), ('\x08', 'b'), ('\t', 't'), ('\n', 'n'), ('\x0b', 'v'), ('\x0c', 'f'), ('\r', 'r'),
    ('\x1b', 'e'), ('"', '"'), ('\\', '\\'), ('\u{85}', 'N'), ('\u{a0}', '_'), ('\u{2028}', 'L'), ('\u{2029}', 'P'),
];

/// The white space between two words.
struct Gap<'a> {
    /// Those before the first line break.
    blanks: &'a str,
    breaks: String,
}

impl<'a> Gap<'a> {
    fn take(cursor: &mut Cursor<'a>, indent: usize) -> Outcome<Gap<'a>> {
        let mut gap = Gap { blanks: cursor.take_while(is_blank), breaks: String::new() };
        while let Some(line_break) = cursor.take_if(is_line_break) {
            gap.breaks.push(line_break);
            cursor.take_while(|c| c == ' ');
            refuse_tab_before(indent, cursor)?;
            cursor.take_while(is_blank);
        }
        Ok(gap)
    }

    /// One line break stands for a space, and several for one fewer.
    fn folded(&self) -> &str {
        match &*self.breaks {
            "" => self.blanks,
            "\n" => " ",
            breaks => breaks.strip_prefix('\n').unwrap_or(breaks),
        }
    }
}

fn refuse_tab_before(indent: usize, cursor: &Cursor<'_>) -> Outcome<()> {
    if cursor.column < indent && cursor.peek() == Some('\t') { Err("a tab is used to indent".into()) } else { Ok(()) }
}

/// Also says whether it has gone on to a new line since its last word.
pub(super) fn plain(cursor: &mut Cursor<'_>, indent: usize, is_in_brackets: bool) -> Outcome<(String, bool)> {
    let is_in_word = |cursor: &Cursor<'_>| match cursor.peek() {
        Some(':') => !ends_a_word(cursor.peek_at(1)),
        Some(',' | '?' | '[' | ']' | '{' | '}') => !is_in_brackets,
        other => !ends_a_word(other),
    };
    let mut text = String::new();
    loop {
        while is_in_word(cursor) {
            text.extend(cursor.take());
        }
        let gap = Gap::take(cursor, indent)?;
        let is_outdented = !is_in_brackets && cursor.column < indent;
        if is_outdented || cursor.is_at_document_marker() || cursor.peek() == Some('#') || !is_in_word(cursor) {
            return Ok((text, !gap.breaks.is_empty()));
        }
        text += gap.folded();
    }
}

pub(super) fn quoted(cursor: &mut Cursor<'_>) -> Outcome<String> {
    let (quote, mut text) = (cursor.take(), String::new());
    loop {
        text += Gap::take(cursor, 0)?.folded();
        let next = if cursor.is_at_document_marker() { None } else { cursor.take() };
        match next.ok_or("a quoted text is not closed")? {
            '\'' if quote == Some('\'') && cursor.peek() == quote => text.extend(cursor.take()),
            next if Some(next) == quote => return Ok(text),
            '\\' if quote == Some('"') && cursor.peek().is_some_and(is_line_break) => {
                text.extend(Gap::take(cursor, 0)?.breaks.chars().skip(1));
            }
            '\\' if quote == Some('"') => text.push(escaped(cursor).ok_or("an escape is not valid")?),
            next => text.push(next),
        }
    }
}

fn escaped(cursor: &mut Cursor<'_>) -> Option<char> {
    let letter = cursor.take()?;
    let mut by_code = |digits| {
        (0..digits).try_fold(0, |code, _| Some(code << 4 | cursor.take()?.to_digit(16)?)).and_then(char::from_u32)
    };
    match letter {
        ' ' | '\t' | '\'' => Some(letter),
        'x' => by_code(2),
        'u' => by_code(4),
        'U' => by_code(8),
        _ => ESCAPES.iter().find(|(_, own)| *own == letter).map(|(meant, _)| *meant),
    }
}

/// One that starts with `|`, and keeps its lines, or with `>`, and joins them.
pub(super) fn block(cursor: &mut Cursor<'_>, least_indent: usize) -> Outcome<String> {
    let joins_lines = cursor.take() == Some('>');
    let take_chomping = |cursor: &mut Cursor<'_>| cursor.take_if(|c| matches!(c, '+' | '-'));
    let (chomping, depth) = (take_chomping(cursor), cursor.take_if(|c| matches!(c, '1'..='9')));
    let chomping = chomping.or_else(|| take_chomping(cursor));
    if !cursor.finish_line() {
        return Err("a block's text must start on the line after its `|` or `>`".into());
    }
    let stated =
        depth.and_then(|digit| digit.to_digit(10)).map(|depth| least_indent.saturating_sub(1) + depth as usize);
    let (mut text, deepest) = skip_empty_lines(cursor, stated.unwrap_or(usize::MAX))?;
    let indent = stated.unwrap_or(deepest.max(least_indent).max(1));

    let is_within = |cursor: &Cursor<'_>| cursor.column == indent && cursor.peek().is_some();
    if !is_within(cursor) {
        return Ok(if chomping == Some('+') { text } else { String::new() });
    }
    loop {
        let line = cursor.take_line();
        let (line_break, (empty_lines, _)) = (cursor.take(), skip_empty_lines(cursor, indent)?);
        text += line;
        if !is_within(cursor) {
            text.extend(line_break.filter(|_| chomping != Some('-')));
            return Ok(if chomping == Some('+') { text + &empty_lines } else { text });
        }
        // A line that is indented further is never joined to its neighbours.
        let has_more_indent = line.starts_with(is_blank) || cursor.peek().is_some_and(is_blank);
        if !joins_lines || has_more_indent || line_break != Some('\n') {
            text.extend(line_break);
        } else if empty_lines.is_empty() {
            text.push(' ');
        }
        text += &empty_lines;
    }
}

/// Skips empty lines, and the next line's spaces up to `indent`. Gives their line breaks, and the deepest column reached.
fn skip_empty_lines(cursor: &mut Cursor<'_>, indent: usize) -> Outcome<(String, usize)> {
    let (mut breaks, mut deepest) = (String::new(), 0);
    loop {
        while cursor.column < indent && cursor.take_if(|c| c == ' ').is_some() {}
        refuse_tab_before(indent, cursor)?;
        deepest = deepest.max(cursor.column);
        match cursor.take_if(is_line_break) {
            Some(line_break) => breaks.push(line_break),
            None => return Ok((breaks, deepest)),
        }
    }
}
