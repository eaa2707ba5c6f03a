//! Breaking long lines between words, where a terminal would break them anywhere.

use console::{measure_text_width, strip_ansi_codes};

/// How much further in than its first line the rest of a line starts.
const HANGING: usize = 4;

/// `text`, with no line wider than `columns` unless one word is. Something in backticks is one word, so that a command
/// can be copied whole.
pub(crate) fn wrapped(text: &str, columns: Option<usize>) -> String {
    let Some(columns) = columns else { return text.into() };
    text.split('\n').map(|line| wrapped_line(line, columns)).collect::<Vec<_>>().join("\n")
}

fn wrapped_line(line: &str, columns: usize) -> String {
    if line.len() <= columns {
        return line.into();
    }
    let indent = (strip_ansi_codes(line).chars().take_while(|it| *it == ' ').count() + HANGING).min(columns / 2);
    let (mut text, mut width) = (String::new(), 0);
    for word in words(line) {
        if width > indent && width + measure_text_width(word.trim_end()) > columns {
            text.truncate(text.trim_end_matches(' ').len());
            text += &format!("\n{:indent$}", "");
            width = indent;
        }
        text += word;
        width += measure_text_width(word);
    }
    text
}

/// Each with the space after it.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let (has_pairs, mut is_quoted) = (line.matches('`').count().is_multiple_of(2), false);
    line.split_inclusive(move |letter| {
        is_quoted ^= has_pairs && letter == '`';
        letter == ' ' && !is_quoted
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_breaks_between_words_and_never_inside_a_command() {
        let text = "  help: if it exists, run `stepwright state resolve db --id ID` now\nshort\n";
        let expected =
            "  help: if it\n      exists, run\n      `stepwright state resolve db --id ID`\n      now\nshort\n";
        assert_eq!(wrapped(text, Some(20)), expected);
        assert_eq!(wrapped(text, None), text);
    }

    #[test]
    fn colours_take_no_room_and_wide_letters_take_two() {
        assert_eq!(wrapped("\x1b[1mabcd\x1b[0m efgh ijkl", Some(14)), "\x1b[1mabcd\x1b[0m efgh ijkl");
        assert_eq!(wrapped("日本語 日本語 日本語", Some(14)), "日本語 日本語\n    日本語");
    }
}
