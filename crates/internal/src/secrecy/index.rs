//! Finding any of many texts in another, while more are still being added.
//!
//! A search has two stages. Aho-Corasick automata find where the first few bytes of some text
//! occur, and a fingerprint then tells whether the rest follows. So a huge text costs no more
//! memory than a short one, and texts that start alike, as keys and URLs do, are not tried one by one.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::fingerprint::{Fingerprint, Fingerprints, Window};

/// How many bytes of each text the automata hold.
const PREFIX_BYTES: usize = 16;

/// Up to this many prefixes are searched for one by one, which is cheaper than building an automaton.
const MAX_LOOSE_PREFIXES: usize = 32;

/// Building an automaton takes several times the memory that it keeps, so none is larger than this.
const MAX_AUTOMATON_PREFIXES: usize = 1 << 15;

/// A growing set of texts, each with a label that a search reports.
#[derive(Clone)]
pub(super) struct TextIndex<Label> {
    labels: HashMap<Fingerprint, Label>,
    prefixes: Vec<Prefix>,
    /// Where each one is in `prefixes`.
    places: HashMap<Arc<str>, usize>,
    /// Each with the range of `prefixes` that it finds, largest first. An automaton cannot grow, so
    /// new prefixes get their own, and those of like size are merged. That rebuilds each prefix a
    /// logarithmic number of times, where a single automaton would be rebuilt for every addition.
    automata: Vec<(Range<usize>, AhoCorasick)>,
}

#[derive(Clone)]
struct Prefix {
    text: Arc<str>,
    /// The lengths of the texts that start with it.
    windows: BTreeMap<usize, Window>,
}

impl<Label> Default for TextIndex<Label> {
    fn default() -> Self {
        TextIndex { labels: HashMap::new(), prefixes: Vec::new(), places: HashMap::new(), automata: Vec::new() }
    }
}

impl<Label> TextIndex<Label> {
    /// Adds a text, which must not be empty. One that is there already takes the new label.
    pub(super) fn insert(&mut self, text: &str, label: Label) {
        if self.labels.insert(Fingerprint::of(text), label).is_some() {
            return;
        }
        let prefix = &text[..text.floor_char_boundary(PREFIX_BYTES)];
        let place = *self.places.entry(prefix.into()).or_insert_with_key(|text| {
            self.prefixes.push(Prefix { text: text.clone(), windows: BTreeMap::new() });
            self.prefixes.len() - 1
        });
        self.prefixes[place].windows.entry(text.len()).or_insert_with(|| Window::new(text.len()));
    }

    pub(super) fn contains(&self, text: &str) -> bool {
        self.labels.contains_key(&Fingerprint::of(text))
    }

    /// Calls `found` for each occurrence of each text, in no order, overlapping ones included.
    pub(super) fn find(&mut self, haystack: &str, mut found: impl FnMut(Range<usize>, &Label)) {
        self.build_automata();
        let mut fingerprints = Fingerprints::new(haystack);
        let mut check = |prefix: &Prefix, start: usize| {
            for (length, window) in prefix.windows.iter().take_while(|(length, _)| start + **length <= haystack.len()) {
                if haystack.is_char_boundary(start + length)
                    && let Some(label) = self.labels.get(&fingerprints.at(start, window))
                {
                    found(start..start + length, label);
                }
            }
        };
        for (range, automaton) in &self.automata {
            for hit in automaton.find_overlapping_iter(haystack) {
                check(&self.prefixes[range.start + hit.pattern().as_usize()], hit.start());
            }
        }
        for prefix in &self.prefixes[self.first_loose()..] {
            // Unlike `match_indices`, this finds a text that overlaps itself.
            let mut from = 0;
            while let Some(offset) = haystack[from..].find(&*prefix.text) {
                check(prefix, from + offset);
                from = haystack.ceil_char_boundary(from + offset + 1);
            }
        }
    }

    /// The place of the first prefix that no automaton holds.
    fn first_loose(&self) -> usize {
        self.automata.last().map_or(0, |(range, _)| range.end)
    }

    fn build_automata(&mut self) {
        while self.prefixes.len() - self.first_loose() > MAX_LOOSE_PREFIXES {
            let start = self.first_loose();
            let mut range = start..self.prefixes.len().min(start + MAX_AUTOMATON_PREFIXES);
            while let Some((smallest, _)) = self.automata.last()
                && smallest.len() < 2 * range.len()
                && smallest.len() + range.len() <= MAX_AUTOMATON_PREFIXES
            {
                range.start = smallest.start;
                self.automata.pop();
            }
            // These settings favour a quick build over a quick search, since most searches are short.
            let automaton = AhoCorasick::builder()
                .kind(Some(AhoCorasickKind::ContiguousNFA))
                .dense_depth(1)
                .prefilter(false)
                .build(self.prefixes[range.clone()].iter().map(|prefix| prefix.text.as_bytes()))
                .expect("the number and length of the prefixes are far below the automaton's limits");
            self.automata.push((range, automaton));
        }
    }
}
