//! Values by name.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Index, Range};
use std::sync::Arc;

use triomphe::ThinArc;

use crate::Value;

/// Values by name, sorted by name. Cheap to clone and small in memory; each change copies the
/// entries, so build a large map with `collect`.
///
/// ```
/// # use stepwright_model::{Map, Value};
/// let record = Map::new().with("name", "www").with("ttl", 300);
/// assert_eq!(record["name"].as_str(), Some("www"));
/// assert_eq!(record["absent"], Value::Null);
/// ```
#[derive(Clone, Default)]
// One word, and none on the heap if it is empty: an entry has five maps, and most of those are empty.
pub struct Map(Option<ThinArc<(), Pair>>);

type Pair = (Arc<str>, Value);

impl Map {
    fn of_sorted(pairs: impl ExactSizeIterator<Item = Pair>) -> Map {
        Map((pairs.len() > 0).then(|| ThinArc::from_header_and_iter((), pairs)))
    }

    fn pairs(&self) -> &[Pair] {
        self.0.as_ref().map_or(&[], |shared| &shared.slice)
    }

    /// An empty map.
    pub fn new() -> Map {
        Map::default()
    }

    /// The value of this name.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let place = self.pairs().binary_search_by(|(name, _)| (**name).cmp(key));
        place.ok().map(|place| &self.pairs()[place].1)
    }

    /// Whether this name has a value, even a null one.
    pub fn contains(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// This map with one value added or changed.
    #[must_use]
    pub fn with(&self, key: impl Into<Arc<str>>, value: impl Into<Value>) -> Map {
        self.pairs().iter().cloned().chain([(key.into(), value.into())]).collect()
    }

    /// This map without one name.
    #[must_use]
    pub fn without(&self, key: &str) -> Map {
        self.filtered(|name, _| name != key)
    }

    /// This map with the values of `other` laid over it.
    #[must_use]
    pub fn merged(&self, other: &Map) -> Map {
        if self.is_empty() || other.is_empty() {
            return if self.is_empty() { other } else { self }.clone();
        }
        self.pairs().iter().chain(other.pairs().iter()).cloned().collect()
    }

    /// The entries that `keep` accepts.
    #[must_use]
    pub fn filtered(&self, mut keep: impl FnMut(&str, &Value) -> bool) -> Map {
        let kept = Vec::from_iter(self.pairs().iter().filter(|(key, value)| keep(key, value)));
        if kept.len() == self.len() { self.clone() } else { Map::of_sorted(kept.into_iter().cloned()) }
    }

    /// The same names, with `change` applied to each value.
    #[must_use]
    pub fn map_values(&self, mut change: impl FnMut(&str, &Value) -> Value) -> Map {
        Map::of_sorted(self.pairs().iter().map(|(key, value)| (key.clone(), change(key, value))))
    }

    /// The entries, in order of name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Arc<str>, &Value)> + Clone {
        self.pairs().iter().map(|(key, value)| (key, value))
    }

    /// The names, in order.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &Arc<str>> + Clone {
        self.iter().map(|(key, _)| key)
    }

    /// The values, in order of name.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &Value> + Clone {
        self.iter().map(|(_, value)| value)
    }

    /// How many entries there are.
    pub fn len(&self) -> usize {
        self.pairs().len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.pairs().is_empty()
    }

    /// Whether there is a secret at any depth.
    pub fn has_secret(&self) -> bool {
        self.values().any(Value::has_secret)
    }

    /// Whether there is an unknown at any depth.
    pub fn has_unknown(&self) -> bool {
        self.values().any(Value::has_unknown)
    }

    /// The map with every secret mark removed.
    #[must_use]
    pub fn revealed(&self) -> Map {
        if self.has_secret() { self.map_values(|_, value| value.revealed()) } else { self.clone() }
    }

    /// Whether the two are certainly equal, secret marks aside, taking null for absent.
    pub fn equivalent(&self, other: &Map) -> bool {
        self.keys().chain(other.keys()).all(|key| self[key].equivalent(&other[key]))
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Map) -> bool {
        std::ptr::eq(self.pairs(), other.pairs()) || self.pairs() == other.pairs()
    }
}

impl Eq for Map {}

impl PartialOrd for Map {
    fn partial_cmp(&self, other: &Map) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Map {
    fn cmp(&self, other: &Map) -> Ordering {
        self.pairs().cmp(other.pairs())
    }
}

impl Hash for Map {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.pairs().hash(state);
    }
}

impl<K: AsRef<str> + ?Sized> Index<&K> for Map {
    type Output = Value;

    /// The value of this name, or null.
    fn index(&self, key: &K) -> &Value {
        self.get(key.as_ref()).unwrap_or(&Value::Null)
    }
}

impl<K: Into<Arc<str>>, V: Into<Value>> FromIterator<(K, V)> for Map {
    /// The last value of a repeated name wins.
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Map {
        let mut entries: Vec<(Arc<str>, Value)> =
            entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        if !entries.is_sorted_by(|a, b| a.0 < b.0) {
            entries.reverse();
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            entries.dedup_by(|a, b| a.0 == b.0);
        }
        Map::of_sorted(entries.into_iter())
    }
}

impl<K: Into<Arc<str>>, V: Into<Value>, const N: usize> From<[(K, V); N]> for Map {
    fn from(entries: [(K, V); N]) -> Map {
        entries.into_iter().collect()
    }
}

/// The entries of a [`Map`], in order of name. They are as cheap to clone as it is.
#[derive(Clone, Debug)]
pub struct MapEntries {
    map: Map,
    places: Range<usize>,
}

impl Iterator for MapEntries {
    type Item = (Arc<str>, Value);

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.map.pairs()[self.places.next()?].clone())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.places.size_hint()
    }
}

impl IntoIterator for Map {
    type Item = (Arc<str>, Value);
    type IntoIter = MapEntries;

    fn into_iter(self) -> MapEntries {
        MapEntries { places: 0..self.len(), map: self }
    }
}

impl IntoIterator for &Map {
    type Item = (Arc<str>, Value);
    type IntoIter = MapEntries;

    fn into_iter(self) -> MapEntries {
        self.clone().into_iter()
    }
}

impl fmt::Display for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&Value::Map(self.clone()), f)
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
