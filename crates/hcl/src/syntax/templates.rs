//! Strings in quotes, heredocs and template files.
//!
//! A template is first read as a flat list of pieces, with a piece of text for each line. Strip markers and a
//! heredoc's indentation work on those lines. Then the directives are paired up.

use super::cursor::{Cursor, Newlines, Parsed};
use super::expressions::{expression, for_clause};
use super::tree::{For, Name, Node, NodeKind};
use crate::source::Span;
use crate::text::{self, Text};

#[derive(Clone, Copy)]
enum Form<'a> {
    Quoted { opened: usize },
    Heredoc { marker: &'a str, opening: Span },
    Bare,
}

enum Piece {
    Text(String),
    Interpolation(Node),
    If(Node),
    For(Option<Text>, Text, Node),
    /// `else`, `endif` or `endfor`.
    Closing(&'static str),
}

type Pieces = Vec<(Span, Piece)>;

pub(super) fn quoted(cursor: &mut Cursor) -> Parsed<Node> {
    let opened = cursor.at;
    cursor.at += 1;
    let plain =
        cursor.rest().bytes().take_while(|byte| !matches!(byte, b'"' | b'\\' | b'$' | b'%' | b'\n' | b'\r')).count();
    if cursor.byte(plain) == Some(b'"') {
        let kind = NodeKind::Literal(cursor.rest()[..plain].into());
        cursor.at += plain + 1;
        return Ok(Node { span: cursor.span_from(opened), kind });
    }
    let pieces = pieces(cursor, Form::Quoted { opened })?;
    assemble(cursor, pieces, opened)
}

/// A block's label in quotes.
pub(super) fn label(cursor: &mut Cursor) -> Parsed<Name> {
    let node = quoted(cursor)?;
    match &node.kind {
        NodeKind::Literal(value) if let Some(text) = value.as_text() => {
            Ok(Name { text: text.clone(), span: node.span })
        }
        _ => Err(cursor.error(node.span, "a block's label cannot be a template; write `$${` for a plain `${`")),
    }
}

pub(super) fn heredoc(cursor: &mut Cursor) -> Parsed<Node> {
    let start = cursor.at;
    let is_indented = cursor.byte(2) == Some(b'-');
    cursor.at += 2 + usize::from(is_indented);
    let marker = cursor.word();
    cursor.at += marker.len();
    if marker.is_empty() || cursor.newline_length() == 0 {
        return Err(cursor.expected("a heredoc's marker and then a new line, as in `<<EOT`"));
    }
    let opening = cursor.span_from(start);
    cursor.at += cursor.newline_length();
    let mut pieces = pieces(cursor, Form::Heredoc { marker, opening })?;
    if is_indented {
        remove_indentation(&mut pieces);
    }
    assemble(cursor, pieces, start)
}

pub(super) fn bare(cursor: &mut Cursor) -> Parsed<Node> {
    let pieces = pieces(cursor, Form::Bare)?;
    assemble(cursor, pieces, 0)
}

fn pieces(cursor: &mut Cursor, form: Form) -> Parsed<Pieces> {
    let mut pieces = Pieces::new();
    let (mut strips_next, mut is_at_line_start) = (false, true);
    while !take_end(cursor, form, is_at_line_start)? {
        let start = cursor.at;
        let piece = if matches!((cursor.byte(0), cursor.byte(1)), (Some(b'$' | b'%'), Some(b'{'))) {
            if let (Some(b'~'), Some((_, Piece::Text(before)))) = (cursor.byte(2), pieces.last_mut()) {
                before.truncate(before.trim_end().len());
            }
            let piece = cursor.with_newlines(Newlines::AreSpace, sequence)?;
            strips_next = cursor.text()[..cursor.at].ends_with("~}");
            piece
        } else {
            let text = line_of_text(cursor, form)?;
            Piece::Text(if std::mem::take(&mut strips_next) { text.trim_start().to_owned() } else { text })
        };
        is_at_line_start = cursor.text()[..cursor.at].ends_with('\n');
        pieces.push((cursor.span_from(start), piece));
    }
    Ok(pieces)
}

fn take_end(cursor: &mut Cursor, form: Form, is_at_line_start: bool) -> Parsed<bool> {
    match (form, cursor.byte(0)) {
        (Form::Bare, next) => Ok(next.is_none()),
        (Form::Quoted { .. }, Some(b'"')) => cursor.take("\""),
        (Form::Quoted { opened }, None | Some(b'\n' | b'\r')) => {
            let message = "this string is not closed on its line; for several lines, use `\\n` or a heredoc";
            Err(cursor.error(cursor.span_from(opened), message))
        }
        (Form::Heredoc { marker, opening }, None) => {
            Err(cursor.error(opening, format!("this heredoc is never closed by a line with only `{marker}` on it")))
        }
        (Form::Heredoc { marker, .. }, _) if is_at_line_start => {
            let line = cursor.rest().lines().next().unwrap_or_default();
            let is_end = line.trim() == marker;
            cursor.at += if is_end { line.len() } else { 0 };
            Ok(is_end)
        }
        _ => Ok(false),
    }
}

/// Text up to the next `${` or `%{`, or to the end of the line or the string.
fn line_of_text(cursor: &mut Cursor, form: Form) -> Parsed<String> {
    let is_quoted = matches!(form, Form::Quoted { .. });
    let is_special =
        |byte: &u8| matches!(byte, b'$' | b'%' | b'\n' | b'\r') || is_quoted && matches!(byte, b'"' | b'\\');
    let mut text = String::new();
    loop {
        let rest = cursor.rest();
        let (taken, means) = match rest.as_bytes() {
            [] | [b'$' | b'%', b'{', ..] => return Ok(text),
            [b'"' | b'\n' | b'\r', ..] if is_quoted => return Ok(text),
            [b'\\', ..] if is_quoted => {
                text.push(escape(cursor)?);
                continue;
            }
            [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => (3, &rest[1..3]),
            // A `$` or `%` with one more character before the line's end. OpenTofu ends the piece after those two, and
            // makes the line's end a piece of its own. A `${~` on the next line then strips only that.
            [b'$' | b'%', _, b'\n' | b'\r', ..] if !is_quoted => {
                cursor.at += 2;
                return Ok(text + &rest[..2]);
            }
            [b'\r', b'\n', ..] | [b'$' | b'%' | b'\n', ..] => (1, &rest[..1]),
            [b'\r', ..] => return text_from_lone_return(cursor, form, text),
            bytes => {
                let length = bytes.iter().position(is_special).unwrap_or(bytes.len());
                (length, &rest[..length])
            }
        };
        text.push_str(means);
        cursor.at += taken;
        if means == "\n" {
            return Ok(text);
        }
    }
}

/// OpenTofu takes all that follows a carriage return with no line feed for one piece of plain text.
fn text_from_lone_return(cursor: &mut Cursor, form: Form, before: String) -> Parsed<String> {
    if matches!(form, Form::Heredoc { .. }) {
        return Err(cursor.expected("text"));
    } else if !before.is_empty() {
        return Ok(before);
    }
    let (mut rest, mut text) = (cursor.rest(), String::new());
    cursor.at += rest.len();
    // In such text OpenTofu pairs `$` and `%` signs from the left, so `$$${` is `$$` and `${`, with no escape in it.
    while let Some(first) = rest.chars().next() {
        let (taken, means) = match rest.as_bytes() {
            [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => (3, &rest[1..3]),
            [b'$', b'$', ..] | [b'%', b'%', ..] => (2, &rest[..2]),
            _ => (first.len_utf8(), &rest[..first.len_utf8()]),
        };
        text.push_str(means);
        rest = &rest[taken..];
    }
    Ok(text)
}

fn escape(cursor: &mut Cursor) -> Parsed<char> {
    let code = |digits: usize| {
        let hex = cursor.rest().get(2..2 + digits).filter(|hex| hex.bytes().all(|digit| digit.is_ascii_hexdigit()))?;
        Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, 2 + digits))
    };
    let escaped = match cursor.byte(1) {
        Some(b'n') => Some(('\n', 2)),
        Some(b'r') => Some(('\r', 2)),
        Some(b't') => Some(('\t', 2)),
        Some(plain @ (b'"' | b'\\')) => Some((char::from(plain), 2)),
        Some(b'u') => code(4),
        Some(b'U') => code(8),
        _ => None,
    };
    let message = r#"a backslash must begin \n, \r, \t, \", \\, or a character's code as \uNNNN or \UNNNNNNNN"#;
    let (c, length) = escaped.ok_or_else(|| cursor.error(cursor.span(cursor.at, cursor.at + 1), message))?;
    cursor.at += length;
    Ok(c)
}

/// `${…}` or `%{…}`.
fn sequence(cursor: &mut Cursor) -> Parsed<Piece> {
    let (is_directive, opened) = (cursor.byte(0) == Some(b'%'), cursor.at + 1);
    cursor.at += if cursor.byte(2) == Some(b'~') { 3 } else { 2 };
    let piece = if is_directive { directive(cursor)? } else { Piece::Interpolation(expression(cursor)?) };
    if !cursor.take("~}")? {
        cursor.close("}", opened, "`}`")?;
    }
    Ok(piece)
}

fn directive(cursor: &mut Cursor) -> Parsed<Piece> {
    if cursor.take_word("if")? {
        return Ok(Piece::If(expression(cursor)?));
    } else if cursor.take_word("for")? {
        return for_clause(cursor)
            .map(|(key_name, value_name, collection)| Piece::For(key_name, value_name, collection));
    }
    for keyword in ["else", "endif", "endfor"] {
        if cursor.take_word(keyword)? {
            return Ok(Piece::Closing(keyword));
        }
    }
    Err(cursor.expected("`if`, `else`, `endif`, `for` or `endfor` (write `%%{` for a plain `%{`)"))
}

/// Takes from each line as much space as the least indented one has. Blank lines neither count nor change.
fn remove_indentation(pieces: &mut Pieces) {
    let (mut lines, mut least, mut is_at_line_start) = (Vec::new(), usize::MAX, true);
    for (_, piece) in pieces {
        let ends_line = matches!(piece, Piece::Text(text) if text.ends_with('\n'));
        match piece {
            _ if !is_at_line_start => {}
            Piece::Text(text) if ends_line && text.trim_start().is_empty() => {}
            Piece::Text(text) => {
                least = least.min(text::graphemes(&text[..text.len() - text.trim_start().len()]).count());
                lines.push(text);
            }
            _ => least = 0,
        }
        is_at_line_start = ends_line;
    }
    for line in lines {
        line.drain(..text::graphemes(line).take(least).map(str::len).sum::<usize>());
    }
}

type Rest = std::iter::Peekable<std::vec::IntoIter<(Span, Piece)>>;

fn assemble(cursor: &mut Cursor, pieces: Pieces, start: usize) -> Parsed<Node> {
    let span = cursor.span_from(start);
    let is_one_interpolation = matches!(pieces[..], [(_, Piece::Interpolation(_))]);
    let is_plain = pieces.iter().all(|(_, piece)| matches!(piece, Piece::Text(_)));
    let rest = &mut pieces.into_iter().peekable();
    let mut parts = parts(cursor, rest)?;
    if let Some((span, Piece::Closing(keyword))) = rest.next() {
        return Err(cursor.error(span, format!("this `{keyword}` has no directive to belong to")));
    }
    let kind = match parts.pop() {
        None => NodeKind::Literal("".into()),
        Some(only) if is_plain => only.kind,
        Some(only) if is_one_interpolation => NodeKind::Enclosed(Box::new(only)),
        Some(last) => NodeKind::Template(parts.into_iter().chain([last]).collect()),
    };
    Ok(Node { span, kind })
}

/// The parts up to the next `else`, `endif` or `endfor` that closes nothing among them.
fn parts(cursor: &mut Cursor, rest: &mut Rest) -> Parsed<Vec<Node>> {
    let mut parts = Vec::new();
    while let Some((mut span, piece)) = rest.next_if(|(_, piece)| !matches!(piece, Piece::Closing(_))) {
        let body = |cursor: &mut Cursor, rest: &mut Rest| {
            cursor
                .nested(|cursor| self::parts(cursor, rest))
                .map(|parts| Node { span, kind: NodeKind::Template(parts) })
        };
        let kind = match piece {
            Piece::Text(mut text) => {
                while let Some((more, Piece::Text(line))) = rest.next_if(|(_, piece)| matches!(piece, Piece::Text(_))) {
                    text += &line;
                    span = span.to(more);
                }
                NodeKind::Literal(crate::Value::from_text(text::normalised(&text)))
            }
            Piece::If(condition) => {
                let if_true = body(cursor, rest)?;
                rest.next_if(|(_, piece)| matches!(piece, Piece::Closing("else")));
                let if_false = body(cursor, rest)?;
                close(cursor, rest, span, "endif")?;
                NodeKind::Conditional(Box::new([condition, if_true, if_false]))
            }
            Piece::For(key_name, value_name, collection) => {
                let value = body(cursor, rest)?;
                close(cursor, rest, span, "endfor")?;
                let repeat = For { key_name, value_name, collection, key: None, value, condition: None, groups: false };
                NodeKind::Repeat(Box::new(repeat))
            }
            Piece::Interpolation(node) => {
                span = node.span;
                node.kind
            }
            Piece::Closing(_) => break,
        };
        parts.push(Node { span, kind });
    }
    Ok(parts)
}

fn close(cursor: &Cursor, rest: &mut Rest, opening: Span, wanted: &str) -> Parsed<()> {
    match rest.next() {
        Some((_, Piece::Closing(found))) if found == wanted => Ok(()),
        Some((span, Piece::Closing(found))) => {
            Err(cursor.error(span, format!("expected `{wanted}`, and found `{found}`")))
        }
        _ => Err(cursor.error(opening, format!("this directive is never closed by `%{{ {wanted} }}`"))),
    }
}
