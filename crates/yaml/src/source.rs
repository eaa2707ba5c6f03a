//! A file's text, and places in it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::OnceLock;

use stepwright::Severity;

use crate::{LoadError, Problem, limits};

/// Longer lines are not shown.
const MAX_EXCERPT: usize = 2000;

/// A stretch of a file. Lines count from 1, and columns in characters from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub line: u32,
    pub column: u32,
    pub end_line: u32,
    pub end_column: u32,
}

impl Span {
    pub(crate) const START: Span = Span::on(1, 0, 0);

    pub(crate) const fn on(line: u32, column: u32, width: u32) -> Span {
        Span { line, column, end_line: line, end_column: column + width }
    }

    /// The character that follows `before`.
    fn after(before: &str) -> Span {
        let last_line = before.rsplit('\n').next().unwrap_or_default();
        Span::on(before.matches('\n').count() as u32 + 1, last_line.chars().count() as u32, 1)
    }
}

/// Text with `\n` between its lines and no byte order mark.
pub(crate) struct Source {
    name: String,
    text: String,
    /// `None` until the file is parsed.
    secret_lines: Option<BTreeSet<u32>>,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    pub(crate) fn new(text: &str, name: &str) -> Result<Source, LoadError> {
        if text.len() > limits::FILE_BYTES {
            return Err(Source::too_large(name));
        }
        let text = text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n").replace('\r', "\n");
        // The parser would take a NUL for the end of the file, and silently drop the rest.
        if let Some(at) = text.find('\0') {
            let message = "this is a NUL character, as in a file saved as UTF-16; save the file as UTF-8";
            return Err(Source::without_text(name).error(Span::after(&text[..at]), message));
        }
        Ok(Source { text, ..Source::without_text(name) })
    }

    /// A file's bytes, and its name for messages.
    pub(crate) fn read(path: &Path) -> Result<(Vec<u8>, String), LoadError> {
        let name = path.display().to_string();
        match read_at_most(path, limits::FILE_BYTES) {
            Ok(bytes) => Ok((bytes, name)),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Err(Source::too_large(&name)),
            Err(error) => {
                Err(Source::without_text(&name).error(Span::START, &format!("cannot read the file: {error}")))
            }
        }
    }

    pub(crate) fn decode(bytes: &[u8], name: &str) -> Result<Source, LoadError> {
        let error = match str::from_utf8(bytes) {
            Ok(text) => return Source::new(text, name),
            Err(error) => error,
        };
        let message = match bytes {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "the file is saved as UTF-16; save it as UTF-8",
            _ => "this is not UTF-8, as in a file saved as Latin-1 or Windows-1252; save the file as UTF-8",
        };
        let span = Span::after(&String::from_utf8_lossy(&bytes[..error.valid_up_to()]));
        Err(Source::without_text(name).error(span, message))
    }

    fn without_text(name: &str) -> Source {
        Source { name: name.into(), text: String::new(), secret_lines: None, line_starts: OnceLock::new() }
    }

    fn too_large(name: &str) -> LoadError {
        let message = format!("the file is larger than the limit of {}", limits::in_mib(limits::FILE_BYTES));
        Source::without_text(name).error(Span::START, &message)
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn hide(&mut self, secret_lines: BTreeSet<u32>) {
        self.secret_lines = Some(secret_lines);
    }

    pub(crate) fn error(&self, span: Span, message: &str) -> LoadError {
        Problem::new(self, span, Severity::Error, message).into()
    }

    pub(crate) fn line(&self, number: u32) -> Option<&str> {
        let later_starts = self.text.match_indices('\n').map(|(at, _)| at + 1);
        let starts = self.line_starts.get_or_init(|| [0].into_iter().chain(later_starts).collect());
        self.text[*starts.get((number as usize).checked_sub(1)?)?..].lines().next()
    }

    /// A line, if it may be shown. In a file that cannot be parsed, there is no telling where a secret ends.
    pub(crate) fn excerpt(&self, number: u32) -> Option<&str> {
        let hidden = match &self.secret_lines {
            Some(lines) => lines.contains(&number),
            None => self.text.to_ascii_lowercase().contains("secret"),
        };
        self.line(number).filter(|line| !hidden && line.len() <= MAX_EXCERPT)
    }
}

/// Reads a regular file of no more than `limit` bytes.
pub(crate) fn read_at_most(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let facts = path.metadata()?;
    if !facts.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if facts.len() > limit as u64 {
        let message = format!("it is larger than the limit of {}", limits::in_mib(limit));
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    let mut bytes = Vec::with_capacity(facts.len() as usize);
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
