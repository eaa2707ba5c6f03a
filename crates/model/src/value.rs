//! The one value type that programs, providers and the state exchange.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::{Map, Number, Path, Segment};

/// A property's value. Cheap to clone; `Debug` and `Display` never show a secret.
///
/// `==` tells a secret from the same plain value; [`Value::equivalent`] does not. `Display` gives JSON,
/// so take text out with [`as_str`](Value::as_str).
///
/// ```
/// # use stepwright_model::Value;
/// let password = Value::secret("hunter2");
/// assert_eq!(password.as_str(), Some("hunter2"));
/// assert_eq!(Value::list(["admin".into(), password]).to_string(), r#"["admin","[secret]"]"#);
/// ```
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Value {
    /// No value.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// An exact number.
    Number(Number),
    /// Text.
    String(Arc<str>),
    /// Raw bytes.
    Bytes(Arc<[u8]>),
    /// Items in order.
    List(Arc<[Value]>),
    /// Items in no order. Made by [`Value::set`].
    Set(Set),
    /// Values by name.
    Map(Map),
    /// An asset, an archive or a reference to a resource.
    Tagged(Arc<Tagged>),
    /// A value that is sealed when stored and hidden when shown. Made by [`Value::secret`].
    Secret(Arc<Value>),
    /// A value that a preview cannot know yet.
    Unknown,
}

/// The items of a set: sorted, and distinct unless they hold unknowns.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Set(Arc<[Value]>);

impl Deref for Set {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0
    }
}

/// A map with a meaning of its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Tagged {
    /// What the fields describe.
    pub tag: Tag,
    /// The description.
    pub fields: Map,
}

/// The kinds of [`Tagged`] value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Tag {
    /// A file's content: `text`, `path` or `uri`, and `hash`.
    Asset,
    /// A tree of files: `assets`, `path` or `uri`, and `hash`.
    Archive,
    /// Another resource: `urn`, and `id` unless it is a component.
    Resource,
}

impl Value {
    /// Marks a value secret as a whole.
    pub fn secret(value: impl Into<Value>) -> Value {
        Value::Secret(Arc::new(value.into().revealed()))
    }

    /// A list of these items.
    pub fn list<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Value {
        Value::List(items.into_iter().map(Into::into).collect())
    }

    /// A set of these items. One secret item makes the whole set secret, since an item's place
    /// among the others says something about it.
    pub fn set<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Value {
        let mut secret = false;
        let reveal = |item: Value| {
            secret |= item.has_secret();
            item.revealed()
        };
        let mut items: Vec<Value> = items.into_iter().map(Into::into).map(reveal).collect();
        items.sort_unstable();
        items.dedup_by(|a, b| a == b && !a.has_unknown());
        Value::Set(Set(items.into())).secret_if(secret)
    }

    /// An asset, an archive or a reference to a resource.
    pub fn tagged(tag: Tag, fields: Map) -> Value {
        Value::Tagged(Arc::new(Tagged { tag, fields }))
    }

    /// Marks this value secret if `secret` is true.
    #[must_use]
    pub fn secret_if(self, secret: bool) -> Value {
        if secret && !self.is_secret() { Value::secret(self) } else { self }
    }

    /// Whether the value as a whole is marked secret.
    pub fn is_secret(&self) -> bool {
        matches!(self, Value::Secret(_))
    }

    /// Whether the value is null, secret or not.
    pub fn is_null(&self) -> bool {
        matches!(self.plain(), Value::Null)
    }

    /// Whether the value as a whole is unknown, secret or not.
    pub fn is_unknown(&self) -> bool {
        matches!(self.plain(), Value::Unknown)
    }

    /// Whether there is a secret at any depth.
    pub fn has_secret(&self) -> bool {
        self.is_secret() || self.children().any(Value::has_secret)
    }

    /// Whether there is an unknown at any depth.
    pub fn has_unknown(&self) -> bool {
        matches!(self, Value::Unknown) || self.children().any(Value::has_unknown)
    }

    /// Looks through the outermost secret mark.
    pub fn plain(&self) -> &Value {
        match self {
            Value::Secret(inner) => inner.plain(),
            other => other,
        }
    }

    /// The value with every secret mark removed.
    #[must_use]
    pub fn revealed(&self) -> Value {
        match self {
            Value::Secret(inner) => inner.revealed(),
            _ if self.has_secret() => self.map_children(Value::revealed),
            _ => self.clone(),
        }
    }

    /// Whether the two are certainly equal, secret marks aside. An unknown equals nothing.
    pub fn equivalent(&self, other: &Value) -> bool {
        !self.has_unknown() && (self == other || self.revealed() == other.revealed())
    }

    /// The text, secret or not.
    pub fn as_str(&self) -> Option<&str> {
        match self.plain() {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// The boolean, secret or not.
    pub fn as_bool(&self) -> Option<bool> {
        match self.plain() {
            Value::Bool(flag) => Some(*flag),
            _ => None,
        }
    }

    /// The number, secret or not.
    pub fn as_number(&self) -> Option<&Number> {
        match self.plain() {
            Value::Number(number) => Some(number),
            _ => None,
        }
    }

    /// The number, secret or not, if it is an integer that fits.
    pub fn as_i64(&self) -> Option<i64> {
        self.as_number()?.as_i64()
    }

    /// The bytes, secret or not.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self.plain() {
            Value::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// The items of a list or a set, secret or not.
    pub fn as_items(&self) -> Option<&[Value]> {
        match self.plain() {
            Value::List(items) => Some(items),
            Value::Set(items) => Some(items),
            _ => None,
        }
    }

    /// The map, secret or not.
    pub fn as_map(&self) -> Option<&Map> {
        match self.plain() {
            Value::Map(map) => Some(map),
            _ => None,
        }
    }

    /// The part at `path`. A part of a secret is secret, and a part of an unknown is unknown.
    pub fn at(&self, path: &Path) -> Option<Value> {
        let (mut here, mut secret) = (self, false);
        for segment in path.segments() {
            secret |= here.is_secret();
            here = match (here.plain(), segment) {
                (Value::Unknown, _) => break,
                (Value::Map(map), Segment::Key(key)) => map.get(key)?,
                (Value::Tagged(tagged), Segment::Key(key)) => tagged.fields.get(key)?,
                (other, Segment::Index(index)) => other.as_items()?.get(*index)?,
                _ => return None,
            };
        }
        Some(here.clone().secret_if(secret))
    }

    /// What kind of value this is, for messages: "a string", "a list".
    pub fn describe(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Number(_) => "a number",
            Value::String(_) => "a string",
            Value::Bytes(_) => "bytes",
            Value::List(_) => "a list",
            Value::Set(_) => "a set",
            Value::Map(_) => "a map",
            Value::Tagged(tagged) => match tagged.tag {
                Tag::Asset => "an asset",
                Tag::Archive => "an archive",
                Tag::Resource => "a resource",
            },
            Value::Secret(inner) => inner.describe(),
            Value::Unknown => "an unknown value",
        }
    }

    /// The values directly inside this one.
    pub fn children(&self) -> impl Iterator<Item = &Value> {
        let (items, map): (&[Value], _) = match self {
            Value::List(items) => (items, None),
            Value::Set(items) => (items, None),
            Value::Secret(inner) => (std::slice::from_ref(inner), None),
            Value::Map(map) => (&[], Some(map)),
            Value::Tagged(tagged) => (&[], Some(&tagged.fields)),
            _ => (&[], None),
        };
        items.iter().chain(map.into_iter().flat_map(Map::values))
    }

    /// The same kind of value, with `change` applied to each value directly inside.
    #[must_use]
    pub fn map_children(&self, mut change: impl FnMut(&Value) -> Value) -> Value {
        match self {
            Value::List(items) => Value::list(items.iter().map(change)),
            Value::Set(items) => Value::set(items.iter().map(change)),
            Value::Secret(inner) => Value::secret(change(inner)),
            Value::Map(map) => Value::Map(map.map_values(|_, value| change(value))),
            Value::Tagged(tagged) => Value::tagged(tagged.tag, tagged.fields.map_values(|_, value| change(value))),
            leaf => leaf.clone(),
        }
    }

    /// As [`map_children`](Self::map_children), for a change that can fail. It stops at the first error.
    pub fn try_map_children<E>(&self, mut change: impl FnMut(&Value) -> Result<Value, E>) -> Result<Value, E> {
        let mut failure = None;
        let changed = self.map_children(|child| match failure {
            Some(_) => Value::Null,
            None => change(child).map_err(|error| failure = Some(error)).unwrap_or_default(),
        });
        failure.map_or(Ok(changed), Err)
    }

    /// Null, `""`, `[]` and `{}`, which many providers cannot tell apart.
    #[doc(hidden)]
    pub fn is_blank(&self) -> bool {
        match self.plain() {
            Value::Null => true,
            Value::String(text) => text.is_empty(),
            Value::Map(map) => map.values().all(Value::is_blank),
            other => other.as_items().is_some_and(<[Value]>::is_empty),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
