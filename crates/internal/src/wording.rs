//! What the messages of all Stepwright's crates have in common.

use std::borrow::Cow;

/// Longer names get no suggestion, since comparing two takes time in the square of their length.
const LONGEST_COMPARED: usize = 256;

/// The known name that `typed` is most likely a typo of. Case, `_` and `-` make no difference.
pub fn closest<T: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = T>) -> Option<T> {
    let letters = |text: &str| text.replace(['_', '-'], "").to_lowercase();
    let typed = Some(letters(typed)).filter(|typed| typed.len() <= LONGEST_COMPARED)?;
    let most = (typed.chars().count() / 3).clamp(1, 3);
    let scored = known.into_iter().filter_map(|name| {
        let near = Some(letters(name.as_ref())).filter(|it| it.len().abs_diff(typed.len()) <= 2 * most)?;
        Some((strsim::osa_distance(&typed, &near), name))
    });
    let close = scored.filter(|(distance, _)| *distance <= most);
    close.min_by(|a, b| (a.0, a.1.as_ref()).cmp(&(b.0, b.1.as_ref()))).map(|(_, name)| name)
}

/// Whether `typed` is one keystroke away from `known`.
///
/// Use this to refuse a name. [`closest`] is too lenient for that: it takes `azuread` for a typo of `azurerm`.
pub fn is_typo_of(typed: &str, known: &str) -> bool {
    strsim::osa_distance(typed, known) == 1
}

/// `; did you mean …?` with the [`closest`] name, or nothing.
pub fn suggestion(typed: &str, known: impl IntoIterator<Item: AsRef<str>>) -> String {
    closest(typed, known).map(|name| format!("; did you mean `{}`?", name.as_ref())).unwrap_or_default()
}

/// Whether a terminal would take the character as a command, or reorder the text around it.
pub fn is_control(c: char) -> bool {
    (c.is_control() && c != '\t')
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line of someone else's text, with its [control characters](is_control) escaped.
pub fn harmless(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    text.chars().map(|c| if is_control(c) { c.escape_default().collect() } else { c.to_string() }).collect()
}

/// Text as one word of a shell command that the user is told to run.
pub fn shell_word(text: &str) -> String {
    let is_plain = !text.starts_with('-') && text.chars().all(|c| c.is_alphanumeric() || "_-./:".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// What an export says of a resource with values in doubt. No other tool's state has a place for those.
pub fn exported_in_doubt(name: &str) -> String {
    format!("{name} is exported with values that it may not have, since a change was cut off; run `up` first")
}
