//! Types.

use std::fmt;
use std::sync::Arc;

use crate::limits::ELEMENT_BYTES;
use crate::text::{self, Text};

/// The type of a value, or one that a value is to be converted to. It prints as it is written in a `variable` block.
#[derive(Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// Not decided: the type of a bare `null`, and of an unknown about which nothing is known.
    Any,
    /// `true` or `false`.
    Bool,
    /// See [`Number`](crate::Number).
    Number,
    /// Unicode text.
    String,
    /// Elements of one type, in order.
    List(Arc<Type>),
    /// Distinct elements of one type.
    Set(Arc<Type>),
    /// Elements of one type, each under a key.
    Map(Arc<Type>),
    /// A fixed number of elements, each with a type of its own.
    Tuple(Members<Type>),
    /// Fixed attributes, each with a type of its own, in the order of their names.
    Object(Members<AttributeType>),
}

/// What a type is, apart from the types within it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Any,
    Bool,
    Number,
    String,
    List,
    Set,
    Map,
    Tuple,
    Object,
}

/// The elements of a tuple type or the attributes of an object type, as a slice that is cheap to clone.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Members<T>(Arc<(Outline, Box<[T]>)>);

impl<T: fmt::Debug> fmt::Debug for Members<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// One attribute of an object type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AttributeType {
    pub(crate) name: Text,
    pub(crate) ty: Type,
    pub(crate) is_optional: bool,
}

/// Facts about a whole type, kept so that none needs a walk through it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Outline {
    pub size: u64,
    pub depth: u32,
    pub has_any: bool,
    pub has_optional: bool,
}

impl Outline {
    const PRIMITIVE: Outline = Outline { size: ELEMENT_BYTES, depth: 0, has_any: false, has_optional: false };

    fn around(parts: impl IntoIterator<Item = Outline>) -> Outline {
        parts.into_iter().fold(Outline { depth: 1, ..Outline::PRIMITIVE }, |whole, part| Outline {
            size: whole.size.saturating_add(part.size),
            depth: whole.depth.max(part.depth + 1),
            has_any: whole.has_any || part.has_any,
            has_optional: whole.has_optional || part.has_optional,
        })
    }
}

impl Type {
    /// `list(element)`.
    pub fn list(element: Type) -> Type {
        Type::List(Arc::new(element))
    }

    /// `set(element)`.
    pub fn set(element: Type) -> Type {
        Type::Set(Arc::new(element))
    }

    /// `map(element)`.
    pub fn map(element: Type) -> Type {
        Type::Map(Arc::new(element))
    }

    /// `tuple([elements])`.
    pub fn tuple(elements: impl IntoIterator<Item = Type>) -> Type {
        let elements: Box<[Type]> = elements.into_iter().collect();
        Type::Tuple(Members(Arc::new((Outline::around(elements.iter().map(Type::outline)), elements))))
    }

    /// `object({attributes})`. Of two attributes with one name, the last counts.
    pub fn object(attributes: impl IntoIterator<Item = AttributeType>) -> Type {
        let attributes = last_of_each(attributes.into_iter().collect(), |it| &it.name).into_boxed_slice();
        let outline = |it: &AttributeType| {
            let outline = it.ty.outline();
            Outline { has_optional: outline.has_optional || it.is_optional, ..outline }
        };
        Type::Object(Members(Arc::new((Outline::around(attributes.iter().map(outline)), attributes))))
    }

    /// The type of a list's, set's or map's elements.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Type::List(element) | Type::Set(element) | Type::Map(element) => Some(element),
            _ => None,
        }
    }

    /// The type of an object's attribute. `name` must be in Unicode's normal form C, as for [`Value::get`](crate::Value::get).
    pub fn attribute(&self, name: &str) -> Option<&Type> {
        let Type::Object(attributes) = self else { return None };
        attributes.binary_search_by(|it| (*it.name).cmp(name)).ok().map(|at| &attributes[at].ty)
    }

    /// The types directly within this one.
    pub(crate) fn parts(&self) -> Vec<&Type> {
        match self {
            Type::Tuple(elements) => elements.iter().collect(),
            Type::Object(attributes) => attributes.iter().map(|it| &it.ty).collect(),
            _ => self.element().into_iter().collect(),
        }
    }

    pub(crate) fn kind(&self) -> Kind {
        match self {
            Type::Any => Kind::Any,
            Type::Bool => Kind::Bool,
            Type::Number => Kind::Number,
            Type::String => Kind::String,
            Type::List(_) => Kind::List,
            Type::Set(_) => Kind::Set,
            Type::Map(_) => Kind::Map,
            Type::Tuple(_) => Kind::Tuple,
            Type::Object(_) => Kind::Object,
        }
    }

    pub(crate) fn outline(&self) -> Outline {
        match self {
            Type::List(element) | Type::Set(element) | Type::Map(element) => Outline::around([element.outline()]),
            Type::Tuple(elements) => elements.0.0,
            Type::Object(attributes) => attributes.0.0,
            _ => Outline { has_any: *self == Type::Any, ..Outline::PRIMITIVE },
        }
    }

    /// The same list, set or map, of another element type.
    pub(crate) fn with_element(&self, element: Type) -> Type {
        match self {
            Type::Set(_) => Type::set(element),
            Type::Map(_) => Type::map(element),
            _ => Type::list(element),
        }
    }

    /// The type that a value has once it is converted to this one: no value has optional attributes.
    pub(crate) fn without_optional(&self) -> Type {
        match self {
            _ if !self.outline().has_optional => self.clone(),
            Type::Tuple(elements) => Type::tuple(elements.iter().map(Type::without_optional)),
            Type::Object(attributes) => Type::object(attributes.iter().map(|it| it.with(it.ty.without_optional()))),
            _ => self.with_element(self.element().map_or(Type::Any, Type::without_optional)),
        }
    }

    /// Whether this is `wanted`, with some type in the place of each `any`.
    pub(crate) fn conforms_to(&self, wanted: &Type) -> bool {
        match (self, wanted) {
            (_, Type::Any) => true,
            (Type::Tuple(a), Type::Tuple(b)) => a.len() == b.len() && a.iter().zip(&**b).all(|(a, b)| a.conforms_to(b)),
            (Type::Object(a), Type::Object(b)) => {
                a.len() == b.len() && a.iter().zip(&**b).all(|(a, b)| a.name == b.name && a.ty.conforms_to(&b.ty))
            }
            _ => {
                self.kind() == wanted.kind()
                    && self.element().zip(wanted.element()).is_none_or(|(a, b)| a.conforms_to(b))
            }
        }
    }

    /// A few words for a message, such as `list of string`. They name no attribute, so they give no secret away.
    pub(crate) fn in_words(&self) -> String {
        match self.element() {
            Some(element) => format!("{} of {}", self.kind().name(), element.in_words()),
            None => self.kind().name().to_owned(),
        }
    }
}

/// Sorts by name, and keeps the last of those that share one.
pub(crate) fn last_of_each<T>(mut named: Vec<T>, name: impl Fn(&T) -> &Text) -> Vec<T> {
    named.sort_by(|a, b| name(a).cmp(name(b)));
    named.dedup_by(|later, kept| {
        let is_repeat = name(later) == name(kept);
        if is_repeat {
            std::mem::swap(later, kept);
        }
        is_repeat
    });
    named
}

impl Kind {
    pub(crate) fn is_primitive(self) -> bool {
        matches!(self, Kind::Bool | Kind::Number | Kind::String)
    }

    pub(crate) fn is_sequence(self) -> bool {
        matches!(self, Kind::List | Kind::Set | Kind::Tuple)
    }

    pub(crate) fn is_mapping(self) -> bool {
        matches!(self, Kind::Map | Kind::Object)
    }

    /// Whether all elements have one type.
    pub(crate) fn is_collection(self) -> bool {
        matches!(self, Kind::List | Kind::Set | Kind::Map)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Kind::Any => "dynamic",
            Kind::Bool => "bool",
            Kind::Number => "number",
            Kind::String => "string",
            Kind::List => "list",
            Kind::Set => "set",
            Kind::Map => "map",
            Kind::Tuple => "tuple",
            Kind::Object => "object",
        }
    }
}

impl<T> std::ops::Deref for Members<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0.1
    }
}

impl AttributeType {
    /// An attribute that a value must have.
    pub fn required(name: &str, ty: Type) -> AttributeType {
        AttributeType { name: text::normalised(name), ty, is_optional: false }
    }

    /// An attribute that conversion sets to null where a value lacks it.
    pub fn optional(name: &str, ty: Type) -> AttributeType {
        AttributeType { is_optional: true, ..AttributeType::required(name, ty) }
    }

    /// The attribute's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The attribute's type.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// Whether a value may lack it.
    pub fn is_optional(&self) -> bool {
        self.is_optional
    }

    /// A required attribute of the same name.
    pub(crate) fn with(&self, ty: Type) -> AttributeType {
        AttributeType { name: self.name.clone(), ty, is_optional: false }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let attribute = |it: &AttributeType| {
            let name = if text::is_identifier(&it.name) { it.name.to_string() } else { text::quoted(&it.name) };
            if it.is_optional { format!("{name} = optional({})", it.ty) } else { format!("{name} = {}", it.ty) }
        };
        match self {
            Type::Any => f.write_str("any"),
            Type::List(element) | Type::Set(element) | Type::Map(element) => {
                write!(f, "{}({element})", self.kind().name())
            }
            Type::Tuple(it) => write!(f, "tuple([{}])", it.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")),
            Type::Object(it) => write!(f, "object({{{}}})", it.iter().map(attribute).collect::<Vec<_>>().join(", ")),
            _ => f.write_str(self.kind().name()),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
