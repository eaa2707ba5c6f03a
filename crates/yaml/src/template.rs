//! Text with references in it: `Hello, ${pet.id}`.

// The fuzzer's feature exports these.
#![cfg_attr(not(feature = "unstable-internals"), allow(unreachable_pub))]

use std::ops::Range;
use std::sync::Arc;

use stepwright::Path;
use stepwright::model::Segment;

/// A part of a string.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// Text, with its escapes undone. Never empty, and never next to other text.
    Text(String),
    /// `${name.path}`.
    Reference {
        /// What it refers to.
        name: Arc<str>,
        /// The part of that.
        path: Path,
        /// The bytes that it takes up.
        place: Range<usize>,
    },
}

/// A `${` that starts no reference.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Malformed {
    /// The bytes at fault.
    pub place: Range<usize>,
    /// What is wrong, in words that quote none of the text.
    pub message: String,
}

/// Splits a string into text and references.
pub fn pieces(text: &str) -> Result<Vec<Piece>, Malformed> {
    let (mut pieces, mut plain, mut done) = (Vec::new(), String::new(), 0);
    while let Some(start) = text[done..].find("${").map(|at| done + at) {
        plain += &text[done..start];
        if text[done..start].ends_with('$') {
            plain.push('{');
            done = start + 2;
            continue;
        }
        let unclosed = || malformed(start..start + 2, "it is never closed with `}`");
        let inside = up_to_brace(&text[start + 2..]).ok_or_else(unclosed)?;
        done = start + inside.len() + 3;
        let (name, path) = reference(inside.trim()).map_err(|cause| malformed(start..done, &cause))?;
        if !plain.is_empty() {
            pieces.push(Piece::Text(std::mem::take(&mut plain)));
        }
        pieces.push(Piece::Reference { name, path, place: start..done });
    }
    plain += &text[done..];
    pieces.extend((!plain.is_empty()).then_some(Piece::Text(plain)));
    Ok(pieces)
}

/// The string that reads back as this text.
pub fn escape(text: &str) -> String {
    text.replace("${", "$${")
}

fn malformed(place: Range<usize>, cause: &str) -> Malformed {
    Malformed { place, message: format!("this is not a reference: {cause}; write `$${{` for a literal `${{`") }
}

/// The text before the first `}` outside double quotes.
fn up_to_brace(text: &str) -> Option<&str> {
    let (mut quoted, mut bytes) = (false, text.bytes().enumerate());
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'}' if !quoted => return Some(&text[..at]),
            b'"' => quoted = !quoted,
            b'\\' if quoted => _ = bytes.next(),
            _ => {}
        }
    }
    None
}

fn reference(inside: &str) -> Result<(Arc<str>, Path), String> {
    let path = inside.parse::<Path>().map_err(|error| error.to_string())?;
    match path.segments() {
        all if all.contains(&Segment::Any) => Err("it may not hold `*`".into()),
        [Segment::Key(name), rest @ ..] => Ok((name.clone(), rest.iter().cloned().collect())),
        _ => Err("it must start with a name".into()),
    }
}
