//! Values. They are immutable and share their parts, so a clone or an index costs the same for any size.

mod equality;
mod marks;
mod print;
mod set;
mod unknown;

use std::sync::{Arc, OnceLock};

use crate::limits::{self, ELEMENT_BYTES};
use crate::number::Number;
use crate::problem::{Outcome, Problem};
use crate::text::{self, Text};
use crate::types::{AttributeType, Kind, Type, last_of_each};

pub(crate) use equality::{equal, identity};
pub use marks::Marks;
pub(crate) use set::identity_in_set;
pub use unknown::Unknown;

/// A value of the language: a type, perhaps null or not yet known, with [`Marks`] on it and on any part of it.
///
/// It prints as `tofu console` prints it, and so hides what is marked. `==` holds between values that are alike
/// in every way, marks and unknowns included; [`Value::equals`] is the language's own comparison.
#[derive(Clone)]
pub struct Value {
    data: Data,
    marks: Marks,
}

#[derive(Clone)]
pub(crate) enum Data {
    Null(Type),
    Unknown(Arc<Unknown>),
    Bool(bool),
    Number(Number),
    String(Text),
    /// A list, a tuple, or a set in its fixed order.
    Sequence(Arc<Container<Value>>),
    /// A map or an object, in the order of its keys.
    Mapping(Arc<Container<(Text, Value)>>),
}

pub(crate) struct Container<T> {
    kind: Kind,
    /// A tuple's or an object's follows from its parts, and is seldom asked for.
    ty: OnceLock<Type>,
    pub parts: Box<[T]>,
    summary: Summary,
}

/// Facts about a whole value, kept so that none needs a walk through it.
#[derive(Clone, Copy)]
struct Summary {
    size: u64,
    depth: u32,
    marks: Marks,
    is_known: bool,
}

trait Part {
    fn value(&self) -> &Value;
    fn value_mut(&mut self) -> &mut Value;
    fn key_size(&self) -> u64;
}

impl Part for Value {
    fn value(&self) -> &Value {
        self
    }

    fn value_mut(&mut self) -> &mut Value {
        self
    }

    fn key_size(&self) -> u64 {
        0
    }
}

impl Part for (Text, Value) {
    fn value(&self) -> &Value {
        &self.1
    }

    fn value_mut(&mut self) -> &mut Value {
        &mut self.1
    }

    fn key_size(&self) -> u64 {
        self.0.len() as u64
    }
}

/// `ty` is that of a list, a set or a map.
fn container<T: Part>(kind: Kind, ty: Option<Type>, parts: Vec<T>) -> Arc<Container<T>> {
    let (size, depth) = ty.as_ref().map(Type::outline).map_or((ELEMENT_BYTES, 1), |it| (it.size, it.depth));
    let empty = Summary { size, depth, marks: Marks::NONE, is_known: true };
    let summary = parts.iter().fold(empty, |whole, part| {
        let summary = part.value().summary();
        Summary {
            size: whole.size.saturating_add(summary.size).saturating_add(part.key_size()),
            depth: whole.depth.max(summary.depth + 1),
            marks: whole.marks | summary.marks,
            is_known: whole.is_known && summary.is_known,
        }
    });
    Arc::new(Container { kind, ty: ty.map(OnceLock::from).unwrap_or_default(), parts: parts.into(), summary })
}

/// The one type of a collection's elements, which a bare null or unknown among them then takes too.
fn element_type<T: Part>(parts: &mut [T], if_empty: &Type) -> Outcome<Type> {
    let Some(first) = parts.iter().map(|it| it.value().ty()).find(|ty| **ty != Type::Any).cloned() else {
        return Ok(if parts.is_empty() { if_empty.clone() } else { Type::Any });
    };
    for value in parts.iter_mut().map(Part::value_mut) {
        if value.kind() == Kind::Any {
            let typed = if value.is_null() { Value::null(first.clone()) } else { Value::unknown(first.clone()) };
            *value = typed.marked(value.marks);
        } else if *value.ty() != first {
            return Err(crate::convert::MIXED.into());
        }
    }
    Ok(first)
}

/// Making values.
impl Value {
    /// The null of a type. A bare `null` has [`Type::Any`].
    pub fn null(ty: Type) -> Value {
        Data::Null(ty).into()
    }

    /// A value of which only the type is known yet. [`Unknown`] can say more.
    pub fn unknown(ty: Type) -> Value {
        Unknown::new(ty).into()
    }

    /// A tuple. [`Value::convert`] makes a list or a set of it.
    pub fn tuple(items: impl IntoIterator<Item = Value>) -> Value {
        Data::Sequence(container(Kind::Tuple, None, items.into_iter().collect())).into()
    }

    /// An object. Of two attributes with one name, the last counts. [`Value::convert`] makes a map of it.
    pub fn object<K: AsRef<str>>(attributes: impl IntoIterator<Item = (K, Value)>) -> Value {
        Value::object_of(attributes.into_iter().map(|(name, value)| (text::normalised(name.as_ref()), value)).collect())
    }

    pub(crate) fn object_of(attributes: Vec<(Text, Value)>) -> Value {
        Data::Mapping(container(Kind::Object, None, last_of_each(attributes, |it| &it.0))).into()
    }

    /// The element type is that of the items, or `if_empty`.
    pub(crate) fn list(mut items: Vec<Value>, if_empty: &Type) -> Outcome<Value> {
        let ty = Type::list(element_type(&mut items, if_empty)?);
        Ok(Data::Sequence(container(Kind::List, Some(ty), items)).into())
    }

    /// Marks within the items go onto the whole set, since its length and order give the items away.
    pub(crate) fn set(items: Vec<Value>, if_empty: &Type) -> Outcome<Value> {
        let marks = items.iter().map(Value::all_marks).collect();
        let mut items: Vec<Value> = items.iter().map(Value::without_any_marks).collect();
        let ty = Type::set(element_type(&mut items, if_empty)?);
        Ok(Value { data: Data::Sequence(container(Kind::Set, Some(ty), set::ordered(items))), marks })
    }

    pub(crate) fn map(entries: Vec<(Text, Value)>, if_empty: &Type) -> Outcome<Value> {
        let mut entries = last_of_each(entries, |it| &it.0);
        let ty = Type::map(element_type(&mut entries, if_empty)?);
        Ok(Data::Mapping(container(Kind::Map, Some(ty), entries)).into())
    }

    pub(crate) fn list_of_strings<T: Into<Value>>(strings: impl IntoIterator<Item = T>) -> Value {
        let items = strings.into_iter().map(Into::into).collect();
        Data::Sequence(container(Kind::List, Some(Type::list(Type::String)), items)).into()
    }

    pub(crate) fn from_text(text: Text) -> Value {
        Data::String(text).into()
    }

    pub(crate) fn from_count(count: usize) -> Value {
        (count as i64).into()
    }

    /// `true`, `false`, or an unknown bool that is not null.
    pub(crate) fn from_answer(answer: Option<bool>) -> Value {
        answer.map_or_else(|| Unknown::new(Type::Bool).not_null().into(), Value::from)
    }

    /// The same container with each part changed. The change must keep the part's type, and its place in a set.
    pub(crate) fn with_each_part(&self, change: impl Fn(&Value) -> Value) -> Value {
        let data = match &self.data {
            Data::Sequence(it) => {
                Data::Sequence(container(it.kind, it.ty.get().cloned(), it.parts.iter().map(change).collect()))
            }
            Data::Mapping(it) => {
                let entries = it.parts.iter().map(|(key, value)| (key.clone(), change(value))).collect();
                Data::Mapping(container(it.kind, it.ty.get().cloned(), entries))
            }
            other => other.clone(),
        };
        Value { data, marks: self.marks }
    }

    /// This value with more marks on it.
    pub fn marked(self, marks: Marks) -> Value {
        Value { marks: self.marks | marks, ..self }
    }

    /// This value without these marks on itself. Its parts keep theirs.
    pub fn unmarked(self, marks: Marks) -> Value {
        Value { marks: self.marks.without(marks), ..self }
    }

    /// This value with no mark on it or on any part of it.
    pub fn without_any_marks(&self) -> Value {
        let bare = Value::from(self.data.clone());
        if bare.all_marks().is_empty() { bare } else { bare.with_each_part(Value::without_any_marks) }
    }

    /// Records that this value, if it is unknown, will not turn out to be null.
    pub(crate) fn not_null(self) -> Value {
        match &self.data {
            Data::Unknown(unknown) if unknown.may_be_null() => {
                Value::from(Unknown::clone(unknown).not_null()).marked(self.marks)
            }
            _ => self,
        }
    }
}

/// Looking at values. Marks are ignored: an accessor gives a secret's content, and a part has only its own marks.
impl Value {
    /// The value's type.
    pub fn ty(&self) -> &Type {
        let attribute = |(name, value): &(Text, Value)| AttributeType {
            name: name.clone(),
            ty: value.ty().clone(),
            is_optional: false,
        };
        match &self.data {
            Data::Null(ty) => ty,
            Data::Unknown(unknown) => unknown.ty(),
            Data::Bool(_) => &Type::Bool,
            Data::Number(_) => &Type::Number,
            Data::String(_) => &Type::String,
            Data::Sequence(it) => it.ty.get_or_init(|| Type::tuple(it.parts.iter().map(|item| item.ty().clone()))),
            Data::Mapping(it) => it.ty.get_or_init(|| Type::object(it.parts.iter().map(attribute))),
        }
    }

    pub(crate) fn kind(&self) -> Kind {
        match &self.data {
            Data::Sequence(sequence) => sequence.kind,
            Data::Mapping(mapping) => mapping.kind,
            _ => self.ty().kind(),
        }
    }

    pub(crate) fn data(&self) -> &Data {
        &self.data
    }

    /// Whether this is known to be null.
    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null(_))
    }

    /// Whether this value itself is known. A part of it may still not be.
    pub fn is_known(&self) -> bool {
        self.as_unknown().is_none()
    }

    /// Whether this value and every part of it is known.
    pub fn is_wholly_known(&self) -> bool {
        self.summary().is_known
    }

    /// Whether this is null, or is unknown and could turn out to be.
    pub fn may_be_null(&self) -> bool {
        self.is_null() || self.as_unknown().is_some_and(Unknown::may_be_null)
    }

    /// The marks on this value itself.
    pub fn marks(&self) -> Marks {
        self.marks
    }

    /// The marks on this value and on any part of it.
    pub fn all_marks(&self) -> Marks {
        self.summary().marks
    }

    /// What is known of an unknown.
    pub fn as_unknown(&self) -> Option<&Unknown> {
        if let Data::Unknown(unknown) = &self.data { Some(unknown) } else { None }
    }

    /// A known bool.
    pub fn as_bool(&self) -> Option<bool> {
        if let Data::Bool(truth) = self.data { Some(truth) } else { None }
    }

    /// A known number.
    pub fn as_number(&self) -> Option<&Number> {
        if let Data::Number(number) = &self.data { Some(number) } else { None }
    }

    /// A known string.
    pub fn as_str(&self) -> Option<&str> {
        self.as_text().map(|text| &**text)
    }

    pub(crate) fn as_text(&self) -> Option<&Text> {
        if let Data::String(text) = &self.data { Some(text) } else { None }
    }

    /// The elements of a known list, set or tuple. Any other value has none.
    pub fn items(&self) -> &[Value] {
        if let Data::Sequence(sequence) = &self.data { &sequence.parts } else { &[] }
    }

    /// The keys and elements of a known map or object, in the order of the keys. Any other value has none.
    pub fn entries(&self) -> &[(Arc<str>, Value)] {
        if let Data::Mapping(mapping) = &self.data { &mapping.parts } else { &[] }
    }

    /// The element of a known map or object under this key. Keys are kept in Unicode's normal form C, and `key` must be
    /// in it too, as every string of a value is.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let entries = self.entries();
        entries.binary_search_by(|(it, _)| (**it).cmp(key)).ok().map(|at| &entries[at].1)
    }

    /// The values directly within this one.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Value> {
        self.items().iter().chain(self.entries().iter().map(|(_, value)| value))
    }

    /// What a `for` sees. The key of a set's element is the element.
    pub(crate) fn keyed_parts(&self) -> impl Iterator<Item = (Value, &Value)> {
        let is_set = self.kind() == Kind::Set;
        let items = self.items().iter().enumerate();
        let items = items.map(move |(at, item)| (if is_set { item.clone() } else { Value::from_count(at) }, item));
        items.chain(self.entries().iter().map(|(key, value)| (Value::from_text(key.clone()), value)))
    }

    /// The least and the most elements that this container may turn out to have.
    pub(crate) fn length_range(&self) -> (usize, usize) {
        let stored = self.items().len() + self.entries().len();
        match self.as_unknown() {
            Some(unknown) => unknown.length_range(),
            // Unknown elements may turn out to be equal to others.
            None if self.kind() == Kind::Set && !self.is_wholly_known() => (1, stored),
            None => (stored, stored),
        }
    }

    /// Whether this container and the number of its elements are known.
    pub(crate) fn has_known_length(&self) -> bool {
        let (least, most) = self.length_range();
        self.is_known() && least == most
    }

    /// The result of the language's `==`, or nothing if that is not known yet.
    pub fn equals(&self, other: &Value) -> Option<bool> {
        equal(self, other)
    }

    /// The bytes that this value counts for against a limit: about its text, and 32 for each element.
    #[doc(hidden)]
    pub fn size(&self) -> u64 {
        self.summary().size
    }

    /// The bytes that making this value took, if its parts were there before.
    pub(crate) fn own_size(&self) -> u64 {
        match (self.items().len() + self.entries().len()) as u64 {
            0 => self.size(),
            parts => parts * ELEMENT_BYTES,
        }
    }

    pub(crate) fn check_limits(&self) -> Result<(), Problem> {
        let Summary { size, depth, .. } = self.summary();
        limits::check_size(size).and_then(|()| limits::check_depth(depth))
    }

    fn summary(&self) -> Summary {
        let leaf = |size, depth| Summary { size, depth, marks: Marks::NONE, is_known: self.is_known() };
        let summary = match &self.data {
            Data::Sequence(sequence) => sequence.summary,
            Data::Mapping(mapping) => mapping.summary,
            Data::String(text) => leaf(ELEMENT_BYTES + text.len() as u64, 0),
            Data::Number(number) => leaf(ELEMENT_BYTES + number.size(), 0),
            _ => {
                let outline = self.ty().outline();
                leaf(outline.size, outline.depth)
            }
        };
        Summary { marks: summary.marks | self.marks, ..summary }
    }
}

impl From<Data> for Value {
    fn from(data: Data) -> Value {
        Value { data, marks: Marks::NONE }
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Value {
        Data::Bool(truth).into()
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Value {
        Data::Number(number).into()
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Value {
        Number::from(integer).into()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::from_text(text::normalised(text))
    }
}

impl From<String> for Value {
    fn from(text: String) -> Value {
        text.as_str().into()
    }
}
