//! Finding the files that match a pattern with `*`, `**`, `?`, `[…]` and `{…,…}`.

use std::path::{Path, PathBuf};

use regex::Regex;

use super::pattern::{literal, range};
use crate::files::{FileKind, Files};
use crate::limits::Budget;
use crate::problem::{Outcome, Problem};

/// What looking at one folder or file costs.
const STEPS_PER_VISIT: u64 = 200;

/// The regular files that match. `pattern` has no empty or `.` part, and `..` only at its start. A relative one
/// starts from the folder of `files`.
pub(super) fn find(files: &dyn Files, budget: &Budget, pattern: &str) -> Outcome<Vec<PathBuf>> {
    let (folders, rest) = split_at_first_wildcard(pattern);
    let mut start = if folders.starts_with('/') { Path::new("/") } else { files.folder() }.to_owned();
    for name in folders.split_terminator('/').filter(|name| !name.is_empty()) {
        if name == ".." { _ = start.pop() } else { start.push(name) }
    }

    let mut found = Vec::new();
    for pattern in alternatives(rest, budget)?.iter().filter(|_| !matches!(rest, "" | "." | "..")) {
        let mut places = vec![start.clone()];
        for name in pattern.split('/') {
            places = step(files, budget, places, name)?;
        }
        // OpenTofu passes over a link that leads nowhere only if it goes straight to it, by its name.
        let is_a_choice = last_part(rest).contains('}');
        let is_matched_among_names =
            if is_a_choice { has_wildcard(last_part(pattern)) } else { has_wildcard(rest) || rest.contains('{') };
        for place in places {
            match files.kind(&place) {
                Ok(FileKind::File) if place.strip_prefix(&start).is_ok_and(|it| it.to_str().is_none()) => {
                    return Err(Problem::refusal("it matches a name that is not UTF-8, and a string must be"));
                }
                Ok(FileKind::File) => found.push(place),
                Err(_) if is_matched_among_names && is_listed(files, &place) => {
                    return Err("it matches a link that leads nowhere".into());
                }
                _ => {}
            }
        }
    }
    Ok(found)
}

/// The folders before the first part with a wildcard or a brace, without their escapes, and the rest.
fn split_at_first_wildcard(pattern: &str) -> (String, &str) {
    let (mut plain, mut folders, mut rest) = (String::new(), (0, pattern), pattern.chars());
    while let Some(c) = rest.next().filter(|c| !"*?[{".contains(*c)) {
        match c {
            '\\' if rest.as_str().starts_with(['*', '?', '[', ']', '{', '}']) => plain.extend(rest.next()),
            '\\' => plain.extend([c].into_iter().chain(rest.next())),
            _ => plain.push(c),
        }
        if c == '/' {
            folders = (plain.len(), rest.as_str());
        }
    }
    plain.truncate(folders.0);
    (plain, folders.1)
}

fn last_part(pattern: &str) -> &str {
    pattern.rsplit('/').next().unwrap_or(pattern)
}

fn has_wildcard(pattern: &str) -> bool {
    pattern.contains(['*', '?', '[', '\\'])
}

fn is_listed(files: &dyn Files, place: &Path) -> bool {
    let names = place.parent().and_then(|folder| files.list(folder).ok()).unwrap_or_default();
    names.iter().any(|name| place.ends_with(name))
}

/// The places that one more part of a pattern leads to.
fn step(files: &dyn Files, budget: &Budget, mut places: Vec<PathBuf>, name: &str) -> Outcome<Vec<PathBuf>> {
    let names_in = |folder: &Path| {
        let names = files.list(folder).unwrap_or_default();
        budget.spend(STEPS_PER_VISIT * (1 + names.len() as u64)).map(|()| names)
    };
    places.retain(|place| files.kind(place).is_ok_and(|it| it == FileKind::Folder));
    if matches!(name, "" | "." | "..") {
        return Err(Problem::refusal("a choice in braces leaves a part of the path empty, or makes it `.` or `..`"));
    } else if name == "**" {
        let mut next = 0;
        while let Some(folder) = places.get(next).cloned() {
            places.extend(names_in(&folder)?.iter().map(|name| folder.join(name)));
            next += 1;
        }
    } else if has_wildcard(name) {
        budget.spend(50 * STEPS_PER_VISIT)?;
        let matcher = matcher(name).ok_or_else(malformed)?;
        for folder in std::mem::take(&mut places) {
            places.extend(
                names_in(&folder)?
                    .iter()
                    .filter(|it| matcher.is_match(&it.to_string_lossy()))
                    .map(|it| folder.join(it)),
            );
        }
    } else {
        places.iter_mut().for_each(|place| place.push(name));
    }
    Ok(places)
}

fn malformed() -> Problem {
    "a bracket or a brace has no partner, or a backslash has nothing after it".into()
}

/// One pattern for each choice from the braces.
fn alternatives(pattern: &str, budget: &Budget) -> Outcome<Vec<String>> {
    let (mut open, mut done) = (vec![pattern.to_owned()], Vec::new());
    while let Some(pattern) = open.pop() {
        budget.spend(STEPS_PER_VISIT + pattern.len() as u64)?;
        let cuts = last_braces(&pattern).ok_or_else(malformed)?;
        let Some((first, last)) = cuts.first().zip(cuts.last()) else {
            done.push(pattern);
            continue;
        };
        budget.build((cuts.len() * pattern.len()) as u64)?;
        // OpenTofu leaves out a last choice that is empty, as in `y{a,}ml`.
        let choices = cuts.windows(2).filter(|it| it[0] + 1 != *last).map(|it| &pattern[it[0] + 1..it[1]]);
        open.extend(choices.map(|choice| [&pattern[..*first], choice, &pattern[last + 1..]].concat()));
    }
    Ok(done)
}

/// The places of the last outermost `{`, of its commas and of its `}`. Nothing if the pattern is malformed.
fn last_braces(pattern: &str) -> Option<Vec<usize>> {
    let (mut cuts, mut depth, mut rest) = (Vec::new(), 0, pattern.chars());
    while let Some(c) = rest.next() {
        let at = pattern.len() - rest.as_str().len() - 1;
        match (c, depth) {
            ('\\', _) => _ = rest.next()?,
            ('[', _) => _ = class(&mut rest)?,
            ('{', 0) => cuts = vec![at],
            (',' | '}', 1) => cuts.push(at),
            ('}', 0) => return None,
            _ => {}
        }
        depth += i64::from(c == '{') - i64::from(c == '}');
    }
    (depth == 0).then_some(cuts)
}

fn matcher(name: &str) -> Option<Regex> {
    let (mut pattern, mut rest) = ("(?s)^".to_owned(), name.chars());
    while let Some(c) = rest.next() {
        pattern += &match c {
            '\\' => literal(rest.next()?.into()),
            '*' => ".*".to_owned(),
            '?' => ".".to_owned(),
            '[' => class(&mut rest)?,
            _ => literal(c.into()),
        };
    }
    Regex::new(&(pattern + "$")).ok()
}

/// Takes what follows a `[`, and gives it as a class of a regular expression.
fn class(rest: &mut std::str::Chars) -> Option<String> {
    let negation = if rest.as_str().starts_with(['!', '^']) { rest.next().map(|_| "^")? } else { "" };
    let unescaped = |c: char, rest: &mut std::str::Chars| if c == '\\' { rest.next() } else { Some(c) };
    let (mut members, mut low) = (String::new(), None::<char>);
    loop {
        match (rest.next()?, low.take()) {
            (']', _) => return (!members.is_empty()).then(|| format!("[{negation}{members}]")),
            ('-', Some(low)) if !rest.as_str().starts_with(']') => {
                members += &range(low.into(), unescaped(rest.next()?, rest)?.into());
            }
            (c, _) => members += &literal((*low.insert(unescaped(c, rest)?)).into()),
        }
    }
}
