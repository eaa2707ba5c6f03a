//! A stack's configuration file, edited so that the rest of it stays as its author wrote it.
//!
//! An edit replaces whole lines, and counts only if the result reads back as the values that were meant.

use std::fmt;
use std::ops::Range;

use stepwright::{Map, Value};

use crate::source::{Source, Span};
use crate::tree::{self, Node};
use crate::values::values_text;
use crate::{Keys, LoadError, Problem, Storage, storage};

const SECTION: &str = "config";
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The text of a stack's configuration: a map of values under `config:`, and perhaps its [`Storage`].
///
/// An edit keeps comments, order, indentation and line endings. Only a section that is written
/// between braces is laid out afresh, a key a line.
///
/// ```
/// # fn main() -> Result<(), stepwright_yaml::LoadError> {
/// let mut file = stepwright_yaml::StackFile::parse("config:\n  size: 1  # in GiB\n", "Stepwright.dev.yaml")?;
/// file.set("size", 2)?;
/// file.set("mode", "0644")?;
/// assert_eq!(file.text(), "config:\n  size: 2  # in GiB\n  mode: \"0644\"\n");
/// # Ok(()) }
/// ```
pub struct StackFile {
    source: Source,
    root: Node,
    values: Map,
    /// The sections other than that of the values.
    others: Map,
    has_byte_order_mark: bool,
    has_crlf: bool,
}

impl StackFile {
    /// Reads a file's text, which may be empty. Problems are said to be in `file_name`.
    pub fn parse(text: &str, file_name: &str) -> Result<StackFile, LoadError> {
        let mut source = Source::new(text, file_name)?;
        let (root, mut faults) = tree::parse_checking_typos(&mut source)?;
        let others: Vec<_> = root.map(&mut faults).iter().filter(|entry| &*entry.key != SECTION).collect();
        for stranger in others.iter().filter(|entry| !storage::SECTIONS.contains(&&*entry.key)) {
            faults.add(
                stranger.span,
                format!("expected only `{SECTION}:`, with the keys indented under it, `backend:` and `keys:`"),
            );
        }
        let others = others.iter().map(|entry| (entry.key.clone(), entry.value.literal().written)).collect();
        Storage::read(&root, &mut faults);
        let entries = root.get(SECTION).map_or(&[][..], |section| section.map(&mut faults));
        let values = entries.iter().map(|entry| (entry.key.clone(), entry.value.literal().written)).collect();
        faults.finish(&source)?;
        let (has_byte_order_mark, has_crlf) = (text.starts_with(BYTE_ORDER_MARK), text.contains("\r\n"));
        Ok(StackFile { source, root, values, others, has_byte_order_mark, has_crlf })
    }

    /// The values, for [`ProgramFile::program`](crate::ProgramFile::program).
    pub fn values(&self) -> &Map {
        &self.values
    }

    /// A problem of [`ProgramFile::program`](crate::ProgramFile::program), at the place of its
    /// [key](Problem::config_key) in this file; `None` if that is not here.
    pub fn locate(&self, problem: &Problem) -> Option<Problem> {
        Some(problem.moved(&self.source, self.root.get(SECTION)?.entry(problem.config_key()?)?.span))
    }

    /// The text to save.
    pub fn text(&self) -> String {
        let mark = if self.has_byte_order_mark { BYTE_ORDER_MARK } else { "" };
        mark.to_owned() + &self.source.text().replace('\n', if self.has_crlf { "\r\n" } else { "\n" })
    }

    /// Sets a key, at the end if it is new. It fails, and changes nothing, if the value is more than
    /// JSON can hold ([seal](stepwright::Stack::seal) a secret first) or if an alias shares the old one.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) -> Result<(), LoadError> {
        self.edit(key, self.values.with(key, value.into()))
    }

    /// Removes a key, if it is there, and leaves its comments. It fails if an alias shares its value.
    pub fn remove(&mut self, key: &str) -> Result<(), LoadError> {
        self.edit(key, self.values.without(key))
    }

    /// Names what protects the stack's secrets.
    pub fn set_keys(&mut self, keys: &Keys) -> Result<(), LoadError> {
        let others = self.others.with("keys", keys.to_value());
        if others == self.others {
            return Ok(());
        }
        let text = self.with_section("keys", &keys.to_value());
        self.accept(&text, (self.values.clone(), others), "keys", self.root.entry("keys").map(|entry| entry.span))
    }

    fn edit(&mut self, key: &str, wanted: Map) -> Result<(), LoadError> {
        if wanted == self.values {
            return Ok(());
        }
        let section = self.root.get(SECTION);
        let text = match section.filter(|section| !self.is_in_braces(section)) {
            Some(section) => self.with_entry(section, key, &wanted.filtered(|name, _| name == key)),
            None => self.with_section(SECTION, &wanted.clone().into()),
        };
        let span = section.and_then(|section| section.entry(key)).map(|entry| entry.span);
        self.accept(&text, (wanted, self.others.clone()), key, span)
    }

    /// Takes `text`, in which `key` is edited, if it reads back as the values and the other sections that are `meant`.
    fn accept(&mut self, text: &str, meant: (Map, Map), key: &str, span: Option<Span>) -> Result<(), LoadError> {
        let Some(edited) = self.reread(text).filter(|it| (&it.values, &it.others) == (&meant.0, &meant.1)) else {
            let message =
                format!("`{key}` cannot be written here without changing what the file says; edit it by hand");
            return Err(self.source.error(span.unwrap_or(Span::START), &message));
        };
        *self = StackFile { has_byte_order_mark: self.has_byte_order_mark, has_crlf: self.has_crlf, ..edited };
        Ok(())
    }

    fn reread(&self, text: &str) -> Option<StackFile> {
        StackFile::parse(text, self.source.name()).ok()
    }

    fn is_in_braces(&self, Node { span, .. }: &Node) -> bool {
        self.source.line(span.line).and_then(|line| line.chars().nth(span.column as usize)) == Some('{')
    }

    /// The text with the lines of `key`, or none at the section's end, replaced by `entry`.
    fn with_entry(&self, section: &Node, key: &str, entry: &Map) -> String {
        let starts = || section.entries().iter().map(|entry| index_of(entry.span));
        let all_starts = starts().chain(self.root.entries().iter().map(|entry| index_of(entry.span)));
        let lines_from =
            |start| self.content(start..all_starts.filter(|&other| other > start).min().unwrap_or(usize::MAX));
        let lines = match section.entry(key) {
            Some(old) => lines_from(index_of(old.span)),
            None => {
                let end = lines_from(starts().max().unwrap_or_default()).end;
                end..end
            }
        };
        self.replace(lines, section.span.column as usize, entry)
    }

    /// The text with one section written afresh.
    fn with_section(&self, name: &str, value: &Value) -> String {
        if !self.root.is_null() && !self.is_in_braces(&self.root) {
            return self.with_entry(&self.root, name, &Map::from([(name, value)]));
        }
        let start = if self.root.is_null() { self.lines().len() } else { index_of(self.root.span) };
        let all = self.others.with(SECTION, self.values.clone()).with(name, value);
        self.replace(self.content(start..usize::MAX), 0, &all)
    }

    fn lines(&self) -> Vec<&str> {
        self.source.text().lines().collect()
    }

    /// These lines, less the comments, blank lines and document markers at their end.
    fn content(&self, Range { start, end }: Range<usize>) -> Range<usize> {
        let lines = self.lines();
        let has_content = |&index: &usize| {
            let before_comment = &lines[index][..self.comment_on(index).unwrap_or(lines[index].len())];
            !matches!(before_comment.trim_end(), "" | "---" | "...")
        };
        start..(start..end.min(lines.len())).rev().find(has_content).map_or(start, |last| last + 1)
    }

    /// Where a line's comment starts, with the space before it: at the first `#` that no value needs.
    fn comment_on(&self, index: usize) -> Option<usize> {
        let mut lines = self.lines();
        let line = lines[index];
        let mut starts = line.match_indices('#').map(|(at, _)| line[..at].trim_end_matches([' ', '\t']).len());
        starts.find(|&start| {
            lines[index] = &line[..start];
            self.reread(&(lines.join("\n") + "\n"))
                .is_some_and(|cut| cut.values == self.values && cut.others == self.others)
        })
    }

    /// The text with `entries` in place of some lines. The first line's comment stays beside them, and
    /// any other goes above.
    fn replace(&self, old: Range<usize>, indentation: usize, entries: &Map) -> String {
        let (lines, indent) = (self.lines(), " ".repeat(indentation));
        let mut new: Vec<String> = values_text(entries).lines().map(|line| format!("{indent}{line}")).collect();
        let mut above = Vec::new();
        for (index, start) in old.clone().filter_map(|index| Some((index, self.comment_on(index)?))) {
            let comment = &lines[index][start..];
            match new.first_mut().filter(|_| index == old.start) {
                Some(first) => *first += comment,
                None => above.push(format!("{indent}{}", comment.trim_start())),
            }
        }
        let middle = above.iter().chain(&new).map(String::as_str);
        let all = lines[..old.start].iter().copied().chain(middle).chain(lines[old.end..].iter().copied());
        all.flat_map(|line| [line, "\n"]).collect()
    }
}

/// The line that a span starts on, from 0.
fn index_of(span: Span) -> usize {
    span.line as usize - 1
}

impl fmt::Debug for StackFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StackFile").field("file", &self.source.name()).finish_non_exhaustive()
    }
}
