//! Naming the cause of the usual typos: those that break the syntax, and those that YAML would read
//! as text where none was meant. No message quotes the file, whose lines may be secret.

use saphyr_parser::ScanError;

use super::{Node, Shape, Style};
use crate::limits;
use crate::problem::Faults;
use crate::source::{Source, Span};

/// What web pages, word processors and input methods put in place of a space, or of nothing.
const ODD_SPACES: [char; 6] = ['\u{a0}', '\u{2009}', '\u{200b}', '\u{202f}', '\u{3000}', '\u{feff}'];
const OPENING_QUOTES: [char; 3] = ['“', '‘', '„'];
const CLOSING_QUOTES: [char; 3] = ['”', '’', '“'];

const ODD_SPACE: &str = "this is a no-break or other special space, which YAML reads as text; \
    type an ordinary space, or put the text in quotes if it is meant";
const CURLY_QUOTE: &str = "this is a curly quote, which YAML reads as text; \
    type straight quotes, around the curly ones if they are meant";
const ODD_DASH: &str = "a list's item starts with a hyphen, `-`; put the text in quotes if this mark is meant";
const TAB: &str = "this line is indented with a tab; YAML allows only spaces";

/// A typo in some text: its offset in bytes, and its message.
type Typo = Option<(usize, &'static str)>;

/// Notes the unquoted words that are valid YAML, and unlikely to be what they look like. It is for
/// files that people write: a tool may well leave such text unquoted.
pub(super) fn check(node: &Node, faults: &mut Faults) {
    match &node.shape {
        Shape::Scalar(text, Style::Plain) if !text.is_ascii() => {
            if let Some((at, message)) = in_word(text) {
                faults.add(node.place_of(at..text.ceil_char_boundary(at + 1)), message);
            }
        }
        Shape::Scalar(..) => {}
        Shape::List(items) => items.iter().for_each(|item| check(item, faults)),
        Shape::Map(entries) => {
            for entry in entries.iter() {
                check(&Node { span: entry.span, shape: Shape::Scalar(entry.key.clone(), entry.style) }, faults);
                check(&entry.value, faults);
            }
        }
    }
}

fn in_word(word: &str) -> Typo {
    let is_quoted = word.strip_prefix(OPENING_QUOTES).is_some_and(|rest| rest.ends_with(CLOSING_QUOTES));
    let is_item = word.strip_prefix(['–', '—', '•']).is_some_and(|rest| rest.starts_with(' '));
    odd_space(word).or(is_quoted.then_some((0, CURLY_QUOTE))).or(is_item.then_some((0, ODD_DASH)))
}

/// One that stands where YAML looks for an ordinary space, and not between words.
fn odd_space(text: &str) -> Typo {
    let is_misplaced = |&(at, space): &(usize, &str)| {
        let (before, after) = (&text[..at], &text[at + space.len()..]);
        before.ends_with(':') || matches!(before.trim_end(), "" | "-") || after.trim_start().is_empty()
    };
    text.match_indices(ODD_SPACES).find(is_misplaced).map(|(at, _)| (at, ODD_SPACE))
}

/// Where a syntax error began, and its cause.
pub(super) fn explain(source: &Source, error: &ScanError) -> (Span, String) {
    let (line, column) = (error.marker().line() as u32, error.marker().col() as u32);
    let text_of = |line| source.line(line).unwrap_or_default();
    // The parser notices a line that is no key only at the next, and a tab at the word before it.
    let has_content = |line: &u32| !matches!(text_of(*line).trim_start_matches(' ').chars().next(), None | Some('#'));
    let last_suspect = if error.info().contains("tab") { source.text().lines().count() as u32 } else { line };
    let is_tabbed = |line: &u32| text_of(*line).trim_start_matches(' ').starts_with('\t');
    if let Some(line) = (line..=last_suspect).find(is_tabbed) {
        return (Span::on(line, 0, 1), TAB.into());
    }
    let is_stray_key = error.info().starts_with("mapping values are not") || error.info().starts_with("simple key");
    let before = (1..line).rev().find(has_content).filter(|_| is_stray_key);
    for line in before.into_iter().chain([line]) {
        if let Some((at, message)) = in_line(text_of(line), is_stray_key) {
            return (Span::on(line, text_of(line)[..at].chars().count() as u32, 1), message.into());
        }
    }
    let from = |column: u32| text_of(line).chars().skip(column as usize).take(2).collect::<String>();
    if column > 0 && from(column - 1) == "${" {
        let message = "inside `{...}` or `[...]`, a string with a reference needs quotes, as in \"${name}\"";
        return (Span::on(line, column - 1, 2), message.into());
    }
    (Span::on(line, column, 1), with_advice(error.info(), &from(column)))
}

/// What a line that the parser tripped on has wrong.
fn in_line(line: &str, is_stray_key: bool) -> Typo {
    let start = line.len() - line.trim_start_matches(' ').len();
    let word_end = line[start..].find(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).map(|at| start + at);
    let lacks_key = is_stray_key && !line.contains(": ") && !line.ends_with(':');
    let after_word = word_end.filter(|_| lacks_key).and_then(|at| match line[at..].chars().next()? {
        ':' => Some((at, "a key needs a space after its colon")),
        '：' => Some((at, "this is a full-width colon; a key ends with `:` and a space")),
        _ => None,
    });
    if line[start..].starts_with("```") {
        return Some((start, "this is a Markdown fence, which is no part of the YAML; delete the line"));
    }
    if ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|mark| line.starts_with(mark)) {
        return Some((0, "this line marks a merge conflict; resolve it"));
    }
    odd_space(line).or_else(|| curly_quote(line)).or(after_word)
}

/// One that opens a value, or that closes what a straight quote opened.
fn curly_quote(line: &str) -> Typo {
    let opens = |&(at, _): &(usize, &str)| {
        let before = line[..at].trim_end();
        !before.contains(['"', '\'']) && (before.is_empty() || before.ends_with([':', '-', '[', '{', ',']))
    };
    let is_left_open = ['"', '\''].iter().any(|quote| line.matches(*quote).count() % 2 == 1);
    let closing = line.rfind(CLOSING_QUOTES).filter(|_| is_left_open);
    line.match_indices(OPENING_QUOTES).find(opens).map(|(at, _)| at).or(closing).map(|at| (at, CURLY_QUOTE))
}

/// The parser's complaint, with what to do. `ahead` is the start of the text that it points at.
fn with_advice(complaint: &str, ahead: &str) -> String {
    let cause = match complaint {
        "recursion limit exceeded" => {
            return format!("this is nested deeper than the limit of {} levels", limits::NESTING);
        }
        _ if complaint.starts_with("mapping values are not allowed") => {
            "a key cannot start here; check the indentation, or quote text that holds `: `"
        }
        _ if complaint.contains("hexadecimal number") || complaint.contains("escape") => {
            "between double quotes, `\\` starts an escape; write `\\\\`, or use single quotes"
        }
        _ if complaint.contains("unknown anchor") => "no anchor has this name; quote text that starts with `*`",
        _ if ahead.starts_with(['@', '`', '%']) => "text that starts with this character needs quotes",
        _ => complaint,
    };
    format!("this is not valid YAML: {cause}")
}
