//! Which resources a run may change.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::Urn;

use crate::Selected;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Selection {
    pub targets: Vec<String>,
    pub dependents: bool,
    pub excludes: Vec<String>,
    pub replaces: Vec<String>,
    /// What the program's own [`Selector`](crate::Selector) has made of the above, which are then no patterns.
    pub selected: Option<Arc<Selected>>,
    pub left_alone: Arc<LeftAlone>,
}

/// What a plan [leaves as it is](crate::planner::rebase), since other runs have changed it.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct LeftAlone {
    pub urns: HashSet<Urn>,
    /// Anything but these is left alone too, if it needs one of `urns` that is gone.
    pub changed_by_plan: HashSet<Urn>,
}

impl LeftAlone {
    pub(crate) fn is_empty(&self) -> bool {
        self.urns.is_empty()
    }

    pub(crate) fn contains(&self, urn: &Urn) -> bool {
        self.urns.contains(urn)
    }
}

impl Selection {
    pub(crate) fn is_everything(&self) -> bool {
        self.targets.is_empty() && self.excludes.is_empty() && self.left_alone.is_empty()
    }

    /// Whether the user has asked for any of it.
    pub(crate) fn is_given(&self) -> bool {
        self.dependents || [&self.targets, &self.excludes, &self.replaces].iter().any(|it| !it.is_empty())
    }

    /// Whether a target names it. To ask for its replacement is to name it.
    pub(crate) fn names(&self, urn: &Urn) -> bool {
        self.targets.is_empty()
            || match &self.selected {
                Some(selected) => selected.included.contains(urn),
                None => any_matches(&self.targets, urn) || self.replaces(urn),
            }
    }

    /// Whether a selector has included it only because a target needs it.
    pub(crate) fn is_needed_by_targets(&self, urn: &Urn) -> bool {
        self.selected.as_ref().is_some_and(|selected| selected.needed_by_targets.contains(urn))
    }

    pub(crate) fn excludes(&self, urn: &Urn) -> bool {
        self.left_alone.contains(urn)
            || match &self.selected {
                Some(selected) => !self.excludes.is_empty() && !selected.included.contains(urn),
                None => any_matches(&self.excludes, urn),
            }
    }

    pub(crate) fn replaces(&self, urn: &Urn) -> bool {
        self.selected.as_ref().map_or_else(|| any_matches(&self.replaces, urn), |it| it.replaced.contains(urn))
    }
}

/// What a program names stored resources by.
#[derive(Debug)]
pub(crate) enum Pattern {
    /// A name or a URN, in which `*` is a wildcard.
    Glob(String),
    Exact(Urn),
}

/// Patterns of names or URNs, each with a value. Those with no wildcard are found by lookup.
#[derive(Clone, Debug, Default)]
pub(crate) struct Patterns<T> {
    literal: HashMap<String, Vec<T>>,
    with_wildcards: Vec<(String, T)>,
}

impl<T> Patterns<T> {
    pub(crate) fn add(&mut self, pattern: &Pattern, value: T) {
        match pattern {
            Pattern::Glob(text) if text.contains('*') => self.with_wildcards.push((text.clone(), value)),
            Pattern::Glob(text) => self.literal.entry(text.clone()).or_default().push(value),
            Pattern::Exact(urn) => self.literal.entry(urn.to_string()).or_default().push(value),
        }
    }

    pub(crate) fn find(&self, urn: &Urn) -> Option<&T> {
        self.find_all(urn).next()
    }

    /// The value of every pattern that matches.
    pub(crate) fn find_all(&self, urn: &Urn) -> impl Iterator<Item = &T> {
        let by_lookup = [urn.as_str(), urn.name()].into_iter().filter_map(|text| self.literal.get(text)).flatten();
        let by_wildcard = self.with_wildcards.iter().filter(|(pattern, _)| matches(pattern, urn));
        by_lookup.chain(by_wildcard.map(|(_, value)| value))
    }
}

/// The first of `patterns` that has no wildcard and names none of `urns`: probably a typo.
pub(crate) fn first_unmatched<'a>(patterns: &[String], urns: impl Iterator<Item = &'a Urn> + Clone) -> Option<&str> {
    let mut literal = patterns.iter().filter(|pattern| !pattern.contains('*'));
    literal.find(|pattern| !urns.clone().any(|urn| matches(pattern, urn))).map(String::as_str)
}

fn any_matches(patterns: &[String], urn: &Urn) -> bool {
    patterns.iter().any(|pattern| matches(pattern, urn))
}

fn matches(pattern: &str, urn: &Urn) -> bool {
    glob(pattern, urn.as_str()) || glob(pattern, urn.name())
}

/// `*` matches any text without `::`, and `**` any text.
fn glob(pattern: &str, text: &str) -> bool {
    if !pattern.contains('*') {
        return pattern == text;
    }
    let text = text.as_bytes();
    let in_separator =
        |place: usize| text[place] == b':' && (text.get(place + 1) == Some(&b':') || text[..place].ends_with(b":"));
    // Whether the pattern so far can match the text up to each place.
    let mut reached = vec![false; text.len() + 1];
    reached[0] = true;
    let mut bytes = pattern.bytes().peekable();
    while let Some(byte) = bytes.next() {
        if byte == b'*' {
            let crosses = bytes.next_if_eq(&b'*').is_some();
            (0..text.len()).for_each(|place| reached[place + 1] |= reached[place] && (crosses || !in_separator(place)));
        } else {
            (0..text.len()).rev().for_each(|place| reached[place + 1] = reached[place] && text[place] == byte);
            reached[0] = false;
        }
    }
    reached[text.len()]
}
