//! Finding the files that match a pattern with `*`, `**`, `?`, `[…]` and `{…,…}`.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::files::{FileKind, Files};
use crate::limits::Budget;
use crate::problem::{Outcome, Problem};

/// What looking at one folder or file costs.
const STEPS_PER_VISIT: u64 = 200;

/// The regular files that match. A relative pattern starts from the folder of `files`.
pub(super) fn find(files: &dyn Files, budget: &Budget, pattern: &str) -> Outcome<Vec<PathBuf>> {
    let mut found = Vec::new();
    for pattern in alternatives(pattern, budget)? {
        let mut places = vec![if pattern.starts_with('/') { Path::new("/") } else { files.folder() }.to_owned()];
        for name in pattern.split('/').filter(|name| !matches!(*name, "" | ".")) {
            places = step(files, budget, places, name)?;
        }
        found.extend(places.into_iter().filter(|place| files.kind(place).is_ok_and(|it| it == FileKind::File)));
    }
    Ok(found)
}

/// The places that one more part of a pattern leads to.
fn step(files: &dyn Files, budget: &Budget, mut places: Vec<PathBuf>, name: &str) -> Outcome<Vec<PathBuf>> {
    let names_in = |folder: &Path| {
        let names = files.list(folder).unwrap_or_default();
        budget.spend(STEPS_PER_VISIT * (1 + names.len() as u64)).map(|()| names)
    };
    if name == ".." {
        places.iter_mut().for_each(|place| _ = place.pop());
    } else if name == "**" {
        let mut next = 0;
        while let Some(folder) = places.get(next).cloned() {
            places.extend(names_in(&folder)?.iter().map(|name| folder.join(name)));
            next += 1;
        }
    } else if name.contains(['*', '?', '[', '\\']) {
        budget.spend(50 * STEPS_PER_VISIT)?;
        let matcher = matcher(name).ok_or_else(malformed)?;
        for folder in std::mem::take(&mut places) {
            places.extend(names_in(&folder)?.iter().filter(|it| matcher.is_match(it)).map(|it| folder.join(it)));
        }
    } else {
        places.iter_mut().for_each(|place| place.push(name));
    }
    Ok(places)
}

fn malformed() -> Problem {
    "a bracket or a brace is not closed, or a backslash has nothing after it".into()
}

/// One pattern for each choice from the braces.
fn alternatives(pattern: &str, budget: &Budget) -> Outcome<Vec<String>> {
    let (mut open, mut done) = (vec![pattern.to_owned()], Vec::new());
    while let Some(pattern) = open.pop() {
        budget.spend(STEPS_PER_VISIT + pattern.len() as u64)?;
        let cuts = first_braces(&pattern)?;
        let Some((first, last)) = cuts.first().zip(cuts.last()) else {
            done.push(pattern);
            continue;
        };
        budget.build((cuts.len() * pattern.len()) as u64)?;
        open.extend(
            cuts.windows(2).map(|it| [&pattern[..*first], &pattern[it[0] + 1..it[1]], &pattern[last + 1..]].concat()),
        );
    }
    Ok(done)
}

/// The places of the first `{`, of its commas and of its `}`.
fn first_braces(pattern: &str) -> Outcome<Vec<usize>> {
    let (mut cuts, mut depth, mut bytes) = (Vec::new(), 0, pattern.bytes().enumerate());
    while let Some((at, byte)) = bytes.next() {
        depth += usize::from(byte == b'{');
        match (byte, depth) {
            (b'\\', _) => _ = bytes.next(),
            (b'{' | b',', 1) => cuts.push(at),
            (b'}', 1) => return Ok([cuts, vec![at]].concat()),
            (b'}', 2..) => depth -= 1,
            _ => {}
        }
    }
    if cuts.is_empty() { Ok(cuts) } else { Err(malformed()) }
}

fn matcher(name: &str) -> Option<Regex> {
    let literal = |c: char| format!("\\x{{{:x}}}", u32::from(c));
    let (mut pattern, mut rest, mut is_in_class) = ("(?s)^".to_owned(), name.chars().peekable(), false);
    while let Some(c) = rest.next() {
        pattern += &match (c, is_in_class) {
            ('\\', _) => literal(rest.next()?),
            ('*', false) => ".*".to_owned(),
            ('?', false) => ".".to_owned(),
            ('[', false) if rest.next_if(|c| matches!(c, '!' | '^')).is_some() => "[^".to_owned(),
            ('[', false) | (']' | '-', true) => c.to_string(),
            _ => literal(c),
        };
        is_in_class = if is_in_class { c != ']' } else { c == '[' };
    }
    Regex::new(&(pattern + "$")).ok()
}
