//! Values by name.

use std::fmt;
use std::ops::{Index, Range};
use std::sync::Arc;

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
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Map(Arc<[(Arc<str>, Value)]>);

impl Map {
    /// An empty map.
    pub fn new() -> Map {
        Map::default()
    }

    /// The value of this name.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let place = self.0.binary_search_by(|(name, _)| (**name).cmp(key));
        place.ok().map(|place| &self.0[place].1)
    }

    /// Whether this name has a value, even a null one.
    pub fn contains(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// This map with one value added or changed.
    #[must_use]
    pub fn with(&self, key: impl Into<Arc<str>>, value: impl Into<Value>) -> Map {
        self.0.iter().cloned().chain([(key.into(), value.into())]).collect()
    }

    /// This map without one name.
    #[must_use]
    pub fn without(&self, key: &str) -> Map {
        self.filtered(|name, _| name != key)
    }

    /// This map with the values of `other` laid over it.
    #[must_use]
    pub fn merged(&self, other: &Map) -> Map {
        self.0.iter().chain(other.0.iter()).cloned().collect()
    }

    /// The entries that `keep` accepts.
    #[must_use]
    pub fn filtered(&self, mut keep: impl FnMut(&str, &Value) -> bool) -> Map {
        Map(self.0.iter().filter(|(key, value)| keep(key, value)).cloned().collect())
    }

    /// The same names, with `change` applied to each value.
    #[must_use]
    pub fn map_values(&self, mut change: impl FnMut(&str, &Value) -> Value) -> Map {
        Map(self.0.iter().map(|(key, value)| (key.clone(), change(key, value))).collect())
    }

    /// The entries, in order of name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Arc<str>, &Value)> + Clone {
        self.0.iter().map(|(key, value)| (key, value))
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
        self.0.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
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
        if entries.is_empty() {
            return Map::new();
        }
        if !entries.is_sorted_by(|a, b| a.0 < b.0) {
            entries.reverse();
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            entries.dedup_by(|a, b| a.0 == b.0);
        }
        Map(entries.into())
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
        Some(self.map.0[self.places.next()?].clone())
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
