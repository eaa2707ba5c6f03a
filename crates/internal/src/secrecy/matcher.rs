//! Knowing secrets, and finding them in messages and in other values.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use stepwright_model::{Map, Value};

use super::index::TextIndex;
use super::spelling::{for_each_decoding, percent_decoded};

/// A text with fewer characters turns up inside other words by chance.
const DISTINCTIVE_CHARACTERS: usize = 4;

/// A shorter line of a secret, such as `fi` or `},`, is likely to be in any message and tells nothing.
const DISTINCTIVE_LINE_BYTES: usize = 8;

/// A shorter secret, such as `true` or `admin`, is likely to be in other resources' values by chance.
const SHORTEST_PASSWORD_BYTES: usize = 6;

/// From this length on, a text that is added again is recognised by its address, without reading it.
const LONG_TEXT_BYTES: usize = 1024;

/// The secrets that a run has met, for finding them wherever they turn up.
///
/// A secret is found as it was written, and as JSON, Go, Python, Rust or a URL would quote it, also
/// several times over. White space around it is no part of it. Additions and searches may alternate
/// freely: the total cost stays about linear in their sizes.
#[derive(Clone, Default)]
pub struct SecretMatcher {
    /// Every string, number and byte string that was inside a secret.
    known: HashSet<Value>,
    /// Those of the strings that were a secret by themselves, and not only inside a secret map or list. Trimmed.
    alone: HashSet<Arc<str>>,
    /// The addresses of the long ones. `known` keeps them allocated, so no other text can get one.
    addresses: HashSet<usize>,
    /// Those that are not in `whole` yet. Most runs never search, so indexing waits until one does.
    unindexed: Vec<Value>,
    /// Labelled with the secret's text.
    whole: TextIndex<Arc<str>>,
    /// Texts of several lines whose lines are not in `lines` yet. Only messages are searched for those.
    unsplit: Vec<Arc<str>>,
    lines: TextIndex<()>,
    /// Secrets that are not hidden in messages, since they are shown in any case.
    exposed: HashSet<Arc<str>>,
}

impl SecretMatcher {
    /// Notes the secrets in a value.
    pub fn add(&mut self, value: &Value) {
        self.note_those_alone(value);
        for_each_secret_scalar(value, false, &mut |scalar| {
            let bytes = scalar.as_str().map(str::as_bytes).or(scalar.as_bytes()).unwrap_or_default();
            let address = (bytes.len() >= LONG_TEXT_BYTES).then(|| bytes.as_ptr().addr());
            if address.is_none_or(|address| !self.addresses.contains(&address)) && self.known.insert(scalar.clone()) {
                self.addresses.extend(address);
                self.unindexed.push(scalar.clone());
            }
        });
    }

    fn note_those_alone(&mut self, value: &Value) {
        match value.plain() {
            // A long one may be added once for each resource, and hashing it each time would take quadratic time.
            Value::String(text) if value.is_secret() && text.len() < LONG_TEXT_BYTES => {
                self.alone.insert(text.trim().into());
            }
            _ if !value.is_secret() => value.children().for_each(|child| self.note_those_alone(child)),
            _ => {}
        }
    }

    /// Whether a known secret was one by itself, and not only inside a secret map or list. A long text counts as one.
    pub fn stands_alone(&self, secret: &Value) -> bool {
        secret.as_str().is_some_and(|text| text.len() >= LONG_TEXT_BYTES || self.alone.contains(text.trim()))
    }

    /// Stops hiding these texts in messages.
    pub fn expose(&mut self, texts: HashSet<Arc<str>>) {
        self.exposed.extend(texts);
    }

    /// `message`, with `[secret]` in place of each secret and of each line of one, since a message
    /// may show only part of a key or a script.
    pub fn redact(&mut self, message: &str) -> String {
        if self.known.is_empty() {
            return message.into();
        }
        self.index_secrets();
        self.index_lines();
        let mut hidden = vec![];
        for_each_decoding(message, |decoded| {
            let mut hide = |range: Range<usize>| {
                if is_no_accident(decoded.text, &range) {
                    push_joined(&mut hidden, decoded.original_range(range));
                }
            };
            self.whole.find(decoded.text, |range, secret| {
                if !self.exposed.contains(secret) {
                    hide(range);
                }
            });
            self.lines.find(decoded.text, |range, ()| hide(range));
        });
        with_ranges_hidden(message, hidden)
    }

    /// The known secrets that the secret texts in `inputs` were composed from: those that occur
    /// inside one, in any spelling or in base64, without being all of it. They are sorted, distinct,
    /// marked secret, and at least four characters long.
    ///
    /// A provider that is given `Bearer TOKEN` may return or quote `TOKEN` alone, and a later command
    /// can recognise that only if the part was stored.
    pub fn parts_of(&mut self, inputs: &Map) -> Vec<Value> {
        let mut parts = BTreeSet::new();
        for value in inputs.values() {
            for_each_secret_scalar(value, false, &mut |scalar| parts.extend(self.parts_of_scalar(scalar)));
        }
        parts.into_iter().collect()
    }

    /// As [`parts_of`](Self::parts_of), with each secret text of at least four characters too.
    pub fn texts_and_parts_of(&mut self, values: &Map) -> Vec<Value> {
        let mut found = BTreeSet::from_iter(self.parts_of(values));
        for_each_secret_scalar(&values.clone().into(), false, &mut |scalar| {
            found.extend(scalar.as_str().filter(|text| is_distinctive(text)).map(Value::secret));
        });
        found.into_iter().collect()
    }

    fn parts_of_scalar(&mut self, scalar: &Value) -> Vec<Value> {
        self.index_secrets();
        let texts = texts_of(scalar);
        // By address, since comparing a long secret at each of its occurrences could take quadratic time.
        let (mut parts, mut seen) = (Vec::new(), HashSet::new());
        let mut search = |text: &str| {
            self.whole.find(text, |_, secret| {
                if seen.insert(secret.as_ptr()) {
                    parts.push(secret.clone());
                }
            });
        };
        for text in &texts {
            for_each_decoding(text, |decoded| search(decoded.text));
            for inner in texts_in_base64(text) {
                for_each_decoding(&inner, |decoded| search(decoded.text));
            }
        }
        let is_part = |part: &&str| is_distinctive(part) && texts.iter().all(|text| text.trim() != *part);
        parts.iter().map(|part| part.trim()).filter(is_part).map(Value::secret).collect()
    }

    /// `value`, with each part that contains a secret marked secret.
    ///
    /// A single line of a secret does not count: a public certificate shares its first line with a secret one.
    pub(super) fn mark(&mut self, value: &Value) -> Value {
        if self.known.is_empty() || value.is_secret() {
            return value.clone();
        }
        self.index_secrets();
        match value {
            Value::String(text) => value.clone().secret_if(self.occurs_in(text)),
            Value::Number(number) => value.clone().secret_if(self.whole.contains(&number.to_string())),
            Value::Bytes(bytes) => value.clone().secret_if(self.occurs_in(&String::from_utf8_lossy(bytes))),
            Value::Map(map) if map.keys().any(|key| self.occurs_in(key)) => Value::secret(value),
            _ => value.map_children(|child| self.mark(child)),
        }
    }

    /// Adds to `found` each known secret that stands, in any spelling, in a part of `value` that is not secret.
    pub(super) fn find_in_plain(&mut self, value: &Value, found: &mut HashSet<Arc<str>>) {
        self.index_secrets();
        match value {
            Value::Secret(_) => {}
            Value::String(text) => for_each_decoding(text, |decoded| {
                self.whole.find(decoded.text, |range, secret| {
                    found.extend(is_no_accident(decoded.text, &range).then(|| secret.clone()));
                });
            }),
            _ => value.children().for_each(|child| self.find_in_plain(child, found)),
        }
    }

    /// The known secrets that `after` has and `before` has not, in plain or as part of a longer secret. Short ones turn up by
    /// chance, and are left out.
    pub fn newly_in(&mut self, before: &Map, after: &Map) -> Vec<Value> {
        if self.known.is_empty() {
            return Vec::new();
        }
        let [old, new] = [before, after].map(|values| self.all_in(values));
        let is_telling = |text: &&Arc<str>| text.len() >= DISTINCTIVE_LINE_BYTES && !self.exposed.contains(*text);
        new.difference(&old).filter(is_telling).cloned().map(Value::secret).collect()
    }

    /// The known secrets in `values`, in plain or as part of a longer secret, that [stand alone](Self::stands_alone).
    pub fn alone_in(&mut self, values: &Map) -> Vec<Value> {
        if self.known.is_empty() {
            return Vec::new();
        }
        let found = self.all_in(values).into_iter();
        let telling = found.filter(|text| text.len() >= SHORTEST_PASSWORD_BYTES && !self.exposed.contains(text));
        telling.map(Value::secret).filter(|secret| self.stands_alone(secret)).collect()
    }

    fn all_in(&mut self, values: &Map) -> HashSet<Arc<str>> {
        let mut found: HashSet<Arc<str>> =
            self.parts_of(values).iter().filter_map(Value::as_str).map(Arc::from).collect();
        values.values().for_each(|value| self.find_in_plain(value, &mut found));
        found
    }

    fn occurs_in(&mut self, text: &str) -> bool {
        let mut occurs = false;
        for_each_decoding(text, |decoded| {
            if !occurs {
                self.whole.find(decoded.text, |range, _| occurs |= is_no_accident(decoded.text, &range));
            }
        });
        occurs
    }

    fn index_secrets(&mut self) {
        for secret in std::mem::take(&mut self.unindexed).iter().flat_map(texts_of) {
            let text = secret.trim();
            self.whole.insert(text, secret.clone());
            // Some URL encoders leave `%` as it is. Decoding their output turns a secret's own `%41` into `A`.
            if let Some(decoded) = percent_decoded(text).filter(|it| is_distinctive(it) && !self.whole.contains(it)) {
                self.whole.insert(&decoded, secret.clone());
            }
            if text.contains('\n') {
                self.unsplit.push(secret);
            }
        }
    }

    fn index_lines(&mut self) {
        for secret in std::mem::take(&mut self.unsplit) {
            for line in secret.lines().map(str::trim).filter(|line| line.len() >= DISTINCTIVE_LINE_BYTES) {
                self.lines.insert(line, ());
            }
        }
    }
}

impl fmt::Debug for SecretMatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretMatcher").finish_non_exhaustive()
    }
}

/// Visits the strings, numbers and byte strings that are inside a secret.
fn for_each_secret_scalar(value: &Value, in_secret: bool, visit: &mut impl FnMut(&Value)) {
    match value {
        Value::String(_) | Value::Number(_) | Value::Bytes(_) if in_secret => visit(value),
        _ => value.children().for_each(|child| for_each_secret_scalar(child, in_secret || value.is_secret(), visit)),
    }
}

/// The texts that a scalar may be printed as. None is blank, but they may have white space around them.
fn texts_of(scalar: &Value) -> Vec<Arc<str>> {
    let mut texts: Vec<Arc<str>> = match scalar {
        Value::String(text) => vec![text.clone()],
        Value::Number(number) => vec![number.to_string().into()],
        Value::Bytes(bytes) => {
            [STANDARD.encode(bytes).into()].into_iter().chain(str::from_utf8(bytes).map(Arc::from)).collect()
        }
        _ => Vec::new(),
    };
    texts.retain(|text| !text.trim().is_empty());
    texts
}

/// The texts that are in `text` as base64, such as the credentials in a `Basic` header.
fn texts_in_base64(text: &str) -> impl Iterator<Item = String> {
    let runs = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '+' && c != '/');
    runs.filter(|run| run.len() > DISTINCTIVE_CHARACTERS)
        .filter_map(|run| String::from_utf8(STANDARD_NO_PAD.decode(run).ok()?).ok())
}

fn is_distinctive(text: &str) -> bool {
    text.chars().nth(DISTINCTIVE_CHARACTERS - 1).is_some()
}

/// A very short secret counts only as a whole word: the rest of a word that it happens to be in would give it away.
fn is_no_accident(text: &str, found: &Range<usize>) -> bool {
    is_distinctive(&text[found.clone()]) || !(splits_word(text, found.start) || splits_word(text, found.end))
}

/// Only ASCII counts, since other scripts may have no spaces between their words.
fn splits_word(text: &str, at: usize) -> bool {
    let in_word = |character: char| character.is_ascii_alphanumeric();
    text[..at].ends_with(in_word) && text[at..].starts_with(in_word)
}

/// Adds `range`, as part of the last range if they touch.
fn push_joined(ranges: &mut Vec<Range<usize>>, range: Range<usize>) {
    match ranges.last_mut() {
        Some(last) if range.start <= last.end && last.start <= range.end => {
            *last = last.start.min(range.start)..last.end.max(range.end);
        }
        _ => ranges.push(range),
    }
}

/// `message`, with one `[secret]` for each stretch that the ranges cover.
fn with_ranges_hidden(message: &str, mut ranges: Vec<Range<usize>>) -> String {
    ranges.sort_unstable_by_key(|range| range.start);
    let mut stretches = Vec::new();
    ranges.into_iter().for_each(|range| push_joined(&mut stretches, range));
    let (mut redacted, mut copied) = (String::new(), 0);
    for stretch in stretches {
        redacted.extend([&message[copied..stretch.start], "[secret]"]);
        copied = stretch.end;
    }
    redacted + &message[copied..]
}
