//! Text as the language sees it: normalised, and counted in characters as a reader would count them.

use std::fmt::Write;
use std::sync::Arc;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;

/// A string in Unicode's normal form C, so that equal text has equal bytes.
pub(crate) type Text = Arc<str>;

pub(crate) fn normalised(text: &str) -> Text {
    if text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        text.into()
    } else {
        text.nfc().collect::<String>().into()
    }
}

/// The grapheme clusters of Unicode 15.0, which OpenTofu counts by.
pub(crate) fn graphemes(text: &str) -> impl Iterator<Item = &str> {
    text.graphemes(true).flat_map(|mut cluster| {
        std::iter::from_fn(move || {
            let (first, rest) = cluster.split_at(end_of_first_consonant(cluster));
            cluster = rest;
            (!first.is_empty()).then_some(first)
        })
    })
}

/// Later versions of Unicode keep the joined consonants of Indic scripts in one cluster. This finds the join.
fn end_of_first_consonant(cluster: &str) -> usize {
    let joins = |c: char| c == '\u{200d}' || c.general_category_group() == GeneralCategoryGroup::Mark;
    let stands_alone =
        |c: char| c.general_category() == GeneralCategory::OtherLetter && format!("a{c}").graphemes(true).count() == 2;
    let mut pairs = cluster.chars().zip(cluster.char_indices().skip(1));
    pairs.find(|&(before, (_, c))| joins(before) && stands_alone(c)).map_or(cluster.len(), |(_, (at, _))| at)
}

/// As much of `start` as is sure to begin a longer text. An accent that follows could change its last character.
pub(crate) fn certain_prefix(start: &str) -> Text {
    const TAKE_NO_ACCENT: &str = "-_:;/\\,.(){}[]|?!~ \t@#$%^&*+\"'";
    let start = normalised(start);
    match graphemes(&start).last() {
        Some(last) if last.len() > 1 || !TAKE_NO_ACCENT.contains(last) => start[..start.len() - last.len()].into(),
        _ => start,
    }
}

/// Writes a string in quotes as Go's `%q` does. The console prints this, and sets of objects are ordered by it.
pub(crate) fn write_quoted(text: &str, out: &mut String) {
    use GeneralCategoryGroup::{Other, Separator};
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            ' '..='~' => out.push(c),
            '\u{7}'..='\r' => out.extend(['\\', char::from(b"abtnvfr"[c as usize - 7])]),
            _ if !matches!(c.general_category_group(), Other | Separator) => out.push(c),
            '\0'..='\u{7f}' => _ = write!(out, "\\x{:02x}", u32::from(c)),
            '\u{80}'..='\u{ffff}' => _ = write!(out, "\\u{:04x}", u32::from(c)),
            _ => _ = write!(out, "\\U{:08x}", u32::from(c)),
        }
    }
    out.push('"');
}

pub(crate) fn quoted(text: &str) -> String {
    let mut out = String::new();
    write_quoted(text, &mut out);
    out
}

pub(crate) fn starts_identifier(c: char) -> bool {
    c == '_' || unicode_ident::is_xid_start(c)
}

pub(crate) fn continues_identifier(c: char) -> bool {
    c == '-' || unicode_ident::is_xid_continue(c)
}

/// Whether this could be the name of a variable or an attribute.
pub fn is_identifier(text: &str) -> bool {
    text.starts_with(starts_identifier) && text.chars().all(continues_identifier)
}

/// `; did you mean "x"?` if one of `known` is a likely slip away from `given`, and otherwise nothing.
pub(crate) fn suggestion<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let similar = known.into_iter().filter(|name| given.len() < 64 && name.len().abs_diff(given.len()) < 3);
    match similar.map(|name| (strsim::osa_distance(given, name), name)).min() {
        Some((distance, name)) if distance <= 2 && distance < given.len() => {
            format!("; did you mean {}?", quoted(name))
        }
        _ => String::new(),
    }
}
