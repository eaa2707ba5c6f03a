//! Undoing the escapes that programs put in a text when they quote it.
//!
//! A secret has too many spellings to list: each encoder escapes its own set of characters, and
//! quoted text is often quoted again. So the text to be searched is decoded instead, a layer at a
//! time, and each layer is searched for the secret as it was written.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::ops::Range;

/// Enough for a JSON input, echoed in a JSON body, quoted in an error, and logged as JSON.
const MAX_LAYERS: usize = 4;

/// A way of escaping characters.
#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    /// The string literals of JSON, Go, Python and Rust.
    Backslash,
    /// A URL's path, where `+` is itself.
    Percent,
    /// A URL's query or a form, where `+` is a space.
    Form,
}

/// A text with some layers of escapes undone, or none.
pub(super) struct Decoded<'a> {
    pub(super) text: &'a str,
    /// What this was decoded from, and the escapes that were undone, in order.
    source: Option<(&'a Decoded<'a>, &'a [Escape])>,
}

/// Where an escape ends, before and after decoding.
struct Escape {
    source_end: usize,
    decoded_end: usize,
}

impl Decoded<'_> {
    /// The part of the original text that `range` of this one was decoded from.
    pub(super) fn original_range(&self, range: Range<usize>) -> Range<usize> {
        let Some((source, escapes)) = self.source else { return range };
        let in_source = |offset: usize| match escapes.partition_point(|escape| escape.decoded_end <= offset) {
            0 => offset,
            count => escapes[count - 1].source_end + (offset - escapes[count - 1].decoded_end),
        };
        source.original_range(in_source(range.start)..in_source(range.end))
    }
}

/// Calls `visit` with `text` itself, and with each text that undoing its escapes leads to.
pub(super) fn for_each_decoding(text: &str, mut visit: impl FnMut(&Decoded<'_>)) {
    descend(&Decoded { text, source: None }, 0, &mut HashMap::new(), &mut visit);
}

/// Different orders of decoding often lead to the same text, so `seen` holds the hash of each one
/// and the fewest layers that reached it.
fn descend(current: &Decoded<'_>, layers: usize, seen: &mut HashMap<u64, usize>, visit: &mut dyn FnMut(&Decoded<'_>)) {
    visit(current);
    if layers == MAX_LAYERS {
        return;
    }
    for encoding in [Encoding::Backslash, Encoding::Percent, Encoding::Form] {
        let Some((text, escapes)) = decode(current.text, encoding) else { continue };
        let hash = seen.hasher().hash_one(&text);
        if seen.get(&hash).is_none_or(|&fewest| layers < fewest) {
            seen.insert(hash, layers);
            descend(&Decoded { text: &text, source: Some((current, &escapes)) }, layers + 1, seen, visit);
        }
    }
}

/// `text` with its `%XX` escapes undone, if it has any.
pub(super) fn percent_decoded(text: &str) -> Option<String> {
    decode(text, Encoding::Percent).map(|(decoded, _)| decoded)
}

/// Undoes one layer. What only looks like the start of an escape stays. `None` if nothing changes.
fn decode(text: &str, encoding: Encoding) -> Option<(String, Vec<Escape>)> {
    let (marker, starts): (char, &[char]) = match encoding {
        Encoding::Backslash => ('\\', &['\\']),
        Encoding::Percent => ('%', &['%']),
        Encoding::Form => ('+', &['%', '+']),
    };
    if !text.contains(marker) {
        return None;
    }
    let (mut decoded, mut escapes, mut copied) = (String::new(), Vec::new(), 0);
    for (start, found) in text.match_indices(starts) {
        // It is inside the escape before it, as the second half of `\\` is.
        if start < copied {
            continue;
        }
        let escape = match found {
            "\\" => backslash_escape(&text[start..]),
            "%" => byte_escapes(&text[start..], "%"),
            _ => Some((' ', 1)),
        };
        if let Some((character, length)) = escape {
            decoded.push_str(&text[copied..start]);
            decoded.push(character);
            copied = start + length;
            escapes.push(Escape { source_end: copied, decoded_end: decoded.len() });
        }
    }
    (!escapes.is_empty()).then(|| (decoded + &text[copied..], escapes))
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
fn backslash_escape(text: &str) -> Option<(char, usize)> {
    let character = match *text.as_bytes().get(1)? {
        b'x' => return byte_escapes(text, "\\x"),
        b'u' if text.starts_with("\\u{") => {
            let digits = text[3..].bytes().take(7).position(|byte| byte == b'}')?;
            return Some((char::from_u32(hex_after(text, "\\u{", digits)?)?, digits + 4));
        }
        b'u' => return utf16_escapes(text),
        b'U' => return Some((char::from_u32(hex_after(text, "\\U", 8)?)?, 10)),
        b'0' => '\0',
        b'a' => '\x07',
        b'b' => '\x08',
        b'f' => '\x0c',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'v' => '\x0b',
        itself @ (b'\\' | b'"' | b'\'' | b'/') => itself.into(),
        _ => return None,
    };
    Some((character, 2))
}

/// `\uXXXX`, or two of them, which is how JSON writes a character above U+FFFF.
fn utf16_escapes(text: &str) -> Option<(char, usize)> {
    let units = (0..2).map_while(|place| u16::try_from(hex_after(text.get(6 * place..)?, "\\u", 4)?).ok());
    let character = char::decode_utf16(units).next()?.ok()?;
    Some((character, 6 * character.len_utf16()))
}

/// One character written as its UTF-8 bytes, each as `prefix` and two digits. A byte that starts no
/// character is read as a code point, since Python writes U+00A0 as `\xa0`.
fn byte_escapes(text: &str, prefix: &str) -> Option<(char, usize)> {
    let width = prefix.len() + 2;
    let byte_at = |place: usize| u8::try_from(hex_after(text.get(width * place..)?, prefix, 2)?).ok();
    let first = byte_at(0)?;
    let length = first.leading_ones() as usize;
    if (2..=4).contains(&length)
        && let Some(bytes) = (0..length).map(byte_at).collect::<Option<Vec<u8>>>()
        && let Ok(character) = str::from_utf8(&bytes)
    {
        return Some((character.chars().next()?, width * length));
    }
    Some((first.into(), width))
}

/// The number that `digits` hexadecimal digits spell, if `text` starts with `prefix` and those.
fn hex_after(text: &str, prefix: &str, digits: usize) -> Option<u32> {
    let digits = text.strip_prefix(prefix)?.get(..digits).filter(|digits| !digits.is_empty())?;
    digits.chars().try_fold(0, |number, digit| Some(number * 16 + digit.to_digit(16)?))
}
