//! Paths to a part of a value.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::MAX_DEPTH;

/// A way into a value, written `a.b[0]["odd key"]`. `*` stands for every key or index.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(Vec<Segment>);

/// One step of a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    /// A name in a map.
    Key(Arc<str>),
    /// A place in a list or a sorted set.
    Index(usize),
    /// Every name or place.
    Any,
}

/// Text that is not a path.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}, at character {}", .before + 1)]
pub struct PathError {
    problem: &'static str,
    before: usize,
}

impl Path {
    /// The path to a top-level property.
    pub fn key(name: impl Into<Arc<str>>) -> Path {
        Path(vec![Segment::Key(name.into())])
    }

    /// The steps, from the outside in.
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// This path, one step further.
    #[must_use]
    pub fn join(&self, segment: Segment) -> Path {
        self.0.iter().cloned().chain([segment]).collect()
    }

    /// The top-level property that the path starts with.
    pub fn property(&self) -> Option<&str> {
        match self.0.first() {
            Some(Segment::Key(key)) => Some(key),
            _ => None,
        }
    }

    /// Whether `other` is at or below this path.
    pub fn covers(&self, other: &Path) -> bool {
        let alike = |(a, b): (&Segment, &Segment)| a == b || *a == Segment::Any || *b == Segment::Any;
        self.0.len() <= other.0.len() && self.0.iter().zip(&other.0).all(alike)
    }
}

impl FromIterator<Segment> for Path {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Path {
        Path(segments.into_iter().collect())
    }
}

impl FromStr for Path {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Path, PathError> {
        let (mut segments, mut rest) = (Vec::new(), text);
        while segments.is_empty() || !rest.is_empty() {
            let step = match (rest.strip_prefix('['), rest.strip_prefix('.')) {
                _ if segments.len() == MAX_DEPTH => Err("the path is too deep"),
                (Some(inside), _) => bracketed(inside),
                _ if segments.is_empty() => bare(rest),
                (_, Some(name)) => bare(name),
                _ => Err("expected `.` or `[`"),
            };
            let error = |problem| PathError { problem, before: text[..text.len() - rest.len()].chars().count() };
            let (segment, after) = step.map_err(error)?;
            segments.push(segment);
            rest = after;
        }
        Ok(Path(segments))
    }
}

type Parsed<'a> = Result<(Segment, &'a str), &'static str>;

fn bare(text: &str) -> Parsed<'_> {
    match text.split_at(text.find(['.', '[', ']', '"']).unwrap_or(text.len())) {
        ("", _) => Err("expected a name"),
        ("*", rest) => Ok((Segment::Any, rest)),
        (name, rest) => Ok((Segment::Key(name.into()), rest)),
    }
}

fn bracketed(text: &str) -> Parsed<'_> {
    if text.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
        let key = strings.next().and_then(Result::ok).ok_or("the quoted key is malformed")?;
        let rest = text[strings.byte_offset()..].strip_prefix(']').ok_or("expected `]` after the key")?;
        return Ok((Segment::Key(key.into()), rest));
    }
    match text.split_once(']').ok_or("`[` is never closed")? {
        ("*", rest) => Ok((Segment::Any, rest)),
        (index, rest) => {
            let index = index.parse().map_err(|_| "expected an index, or a key in double quotes")?;
            Ok((Segment::Index(index), rest))
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_bare = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        for (place, segment) in self.0.iter().enumerate() {
            let dot = if place == 0 { "" } else { "." };
            match segment {
                Segment::Key(key) if is_bare(key) => write!(f, "{dot}{key}")?,
                Segment::Key(key) => write!(f, "[{}]", serde_json::Value::from(&**key))?,
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Any => write!(f, "{dot}*")?,
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
