//! YAML as OpenTofu lays it out: in block style, with every string in double quotes or as a literal block.

use super::cursor::is_line_break;
use super::scalars::ESCAPES;
use crate::limits;
use crate::problem::Outcome;
use crate::value::{Data, Value};

/// A quoted string is folded at the first space beyond this column.
const WIDTH: usize = 80;
/// A longer key, or one with a line break, is written after a `?`.
const LONGEST_SIMPLE_KEY: usize = 128;

pub(super) fn document(value: &Value) -> Outcome<String> {
    let mut writer = Writer { out: String::new(), column: 0, is_in_margin: true };
    writer.value(value, None)?;
    writer.new_line(0);
    // A document that is one bare word is closed with a marker.
    let is_bare = matches!(value.data(), Data::Null(_) | Data::Bool(_) | Data::Number(_));
    Ok(writer.out + if is_bare { "...\n" } else { "" })
}

struct Writer {
    out: String,
    column: usize,
    /// The line so far has only indentation, dashes, and the `?` or `:` of a long key.
    is_in_margin: bool,
}

fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

impl Writer {
    fn text(&mut self, text: &str) {
        self.out += text;
        self.column += text.chars().count();
        self.is_in_margin = false;
    }

    /// Writes a word, with a space before it unless it starts the line's content.
    fn word(&mut self, word: &str) {
        if self.column > 0 && !self.out.ends_with(' ') {
            self.text(" ");
        }
        self.text(word);
    }

    /// `-`, `?` or `:` at the start of an item. What it introduces may begin on the same line.
    fn marker(&mut self, marker: &str, indent: usize) {
        self.new_line(indent);
        self.text(marker);
        self.is_in_margin = true;
    }

    fn line_break(&mut self, c: char) {
        self.out.push(c);
        (self.column, self.is_in_margin) = (0, true);
    }

    /// Goes to this column: on this line if it is still in the margin, and otherwise on the next.
    fn new_line(&mut self, indent: usize) {
        if !self.is_in_margin || self.column > indent {
            self.line_break('\n');
        }
        self.out.extend(std::iter::repeat_n(' ', indent - self.column));
        self.column = indent;
    }

    /// `outer` is the indentation of the collection that holds it.
    fn value(&mut self, value: &Value, outer: Option<usize>) -> Outcome<()> {
        let inner = outer.map_or(0, |it| it + 2);
        match value.data() {
            Data::Null(_) | Data::Unknown(_) => self.word("null"),
            Data::Bool(truth) => self.word(&truth.to_string()),
            Data::Number(number) => self.word(&number.to_string()),
            Data::String(text) => self.string(text, inner.max(2))?,
            _ if value.parts().next().is_none() => self.word(if value.kind().is_mapping() { "{}" } else { "[]" }),
            Data::Sequence(_) => {
                // A list under a key is not indented beyond the key.
                let indent = if self.is_in_margin { inner } else { outer.unwrap_or(0) };
                for item in value.items() {
                    self.marker("-", indent);
                    self.value(item, Some(indent))?;
                }
            }
            Data::Mapping(_) => value.entries().iter().try_for_each(|(key, value)| self.entry(key, value, inner))?,
        }
        limits::check_size(self.out.len() as u64)
    }

    fn entry(&mut self, key: &str, value: &Value, indent: usize) -> Outcome<()> {
        if key.len() <= LONGEST_SIMPLE_KEY && !key.contains(is_line_break) {
            self.new_line(indent);
            self.quoted(key, None)?;
            self.text(":");
        } else {
            self.marker("?", indent);
            self.string(key, indent + 2)?;
            self.marker(":", indent);
        }
        self.value(value, Some(indent))
    }

    fn string(&mut self, text: &str, indent: usize) -> Outcome<()> {
        let has_space_at_a_line_end = text.split(is_line_break).any(|line| line.ends_with(' '));
        if text.contains('\n') && text.chars().all(is_printable) && !has_space_at_a_line_end {
            self.block(text, indent)
        } else {
            self.quoted(text, Some(indent))
        }
    }

    fn block(&mut self, text: &str, indent: usize) -> Outcome<()> {
        let indentation = if text.starts_with(|c| c == ' ' || is_line_break(c)) { "2" } else { "" };
        let ending = match text.strip_suffix(is_line_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_line_break) => "+",
            Some(_) => "",
        };
        self.word(&format!("|{indentation}{ending}"));
        self.line_break('\n');
        for c in text.chars() {
            if is_line_break(c) {
                limits::check_size(self.out.len() as u64)?;
                self.line_break(c);
                continue;
            } else if self.is_in_margin {
                self.new_line(indent);
            }
            self.text(c.encode_utf8(&mut [0; 4]));
        }
        Ok(())
    }

    /// With `indent`, a long string is folded onto lines that start there.
    fn quoted(&mut self, text: &str, indent: Option<usize>) -> Outcome<()> {
        self.word("\"");
        // After a byte order mark at the start, OpenTofu escapes every character.
        let escapes_all = text.starts_with('\u{feff}');
        for (at, c) in text.char_indices() {
            let may_fold =
                c == ' ' && self.column > WIDTH && at > 0 && at + 1 < text.len() && !text[..at].ends_with(' ');
            if let Some(indent) = indent.filter(|_| may_fold && !escapes_all) {
                limits::check_size(self.out.len() as u64)?;
                self.new_line(indent);
                // Folding stands for one space, and would swallow a second.
                self.text(if text[at + 1..].starts_with(' ') { "\\" } else { "" });
            } else if escapes_all || !is_printable(c) || is_line_break(c) || matches!(c, '"' | '\\') {
                self.text(&escaped(c));
            } else {
                self.text(c.encode_utf8(&mut [0; 4]));
            }
        }
        self.text("\"");
        Ok(())
    }
}

fn escaped(c: char) -> String {
    match (ESCAPES.iter().find(|(special, _)| *special == c), u32::from(c)) {
        (Some((_, letter)), _) => format!("\\{letter}"),
        (_, code @ ..=0xff) => format!("\\x{code:02X}"),
        (_, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (_, code) => format!("\\U{code:08X}"),
    }
}
