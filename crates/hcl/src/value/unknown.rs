//! Values that are not known yet, and what is known about them all the same.

use std::sync::Arc;

use super::{Data, Value, container};
use crate::limits;
use crate::number::Number;
use crate::text::{self, Text};
use crate::types::{Kind, Type};

/// What is known of a value that is not known yet. A fact that does not suit the type is dropped.
///
/// Turn it into a [`Value`] with `into`. If the facts leave only one value, that is the result.
#[derive(Clone, Debug, PartialEq)]
pub struct Unknown {
    ty: Type,
    may_be_null: bool,
    prefix: Option<Text>,
    least: Option<Number>,
    most: Option<Number>,
    length: (usize, usize),
}

impl Unknown {
    /// Only the type is known.
    pub fn new(ty: Type) -> Unknown {
        let length = match &ty {
            Type::Tuple(elements) => (elements.len(), elements.len()),
            Type::Object(attributes) => (attributes.len(), attributes.len()),
            _ => (0, usize::MAX),
        };
        Unknown { ty, may_be_null: true, prefix: None, least: None, most: None, length }
    }

    /// It will not be null. Nothing is recorded of an unknown of type `any`.
    pub fn not_null(self) -> Unknown {
        Unknown { may_be_null: self.ty == Type::Any, ..self }
    }

    pub(crate) fn not_null_if(self, is_sure: bool) -> Unknown {
        if is_sure { self.not_null() } else { self }
    }

    /// The string will begin with this. An accent that follows may change a letter, so leave out a last letter unless
    /// none can follow.
    pub fn starting_with(self, prefix: &str) -> Unknown {
        Unknown { prefix: (self.ty == Type::String && !prefix.is_empty()).then(|| text::normalised(prefix)), ..self }
    }

    /// The number will be within these bounds, or on one.
    pub fn between(self, least: Option<Number>, most: Option<Number>) -> Unknown {
        if self.ty == Type::Number { Unknown { least, most, ..self } } else { self }
    }

    /// The list, set or map will have at least and at most this many elements.
    pub fn with_length(self, least: usize, most: usize) -> Unknown {
        if self.ty.kind().is_collection() { Unknown { length: (least, most), ..self } } else { self }
    }

    /// The type that the value will have.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// Whether it could turn out to be null.
    pub fn may_be_null(&self) -> bool {
        self.may_be_null
    }

    /// What the string is sure to begin with.
    pub fn prefix(&self) -> &str {
        self.prefix.as_deref().unwrap_or_default()
    }

    /// The least and the most that the number can be.
    pub fn number_range(&self) -> (Option<&Number>, Option<&Number>) {
        (self.least.as_ref(), self.most.as_ref())
    }

    /// The least and the most elements that it can have.
    pub fn length_range(&self) -> (usize, usize) {
        self.length
    }

    /// Whether this could turn out to be the known value.
    pub(crate) fn admits(&self, value: &Value) -> bool {
        match value.data() {
            Data::Null(_) => self.may_be_null,
            _ if !value.ty().conforms_to(&self.ty) => false,
            Data::String(text) => text.starts_with(self.prefix()),
            Data::Number(number) if self.ty == Type::Number => {
                // OpenTofu takes a number of which it knows anything to be finite, unless a bound says otherwise.
                let has_facts = *self != Unknown::new(Type::Number);
                let is_open = |minus: bool| !(has_facts && number.is_infinite() && number.has_minus() == minus);
                self.least.as_ref().map_or(is_open(true), |least| least.is_below(number) || least == number)
                    && self.most.as_ref().map_or(is_open(false), |most| number.is_below(most) || most == number)
            }
            _ => {
                let (least, most) = value.length_range();
                !self.ty.kind().is_collection() || most >= self.length.0 && least <= self.length.1
            }
        }
    }

    /// The value, or at least its outermost level, if the facts leave no choice.
    fn settled(&self) -> Option<Data> {
        let (length, kind) = (self.length.0, self.ty.kind());
        match (&self.least, &self.most, self.ty.element()) {
            _ if self.may_be_null => None,
            (Some(least), Some(most), _) if least == most => Some(Data::Number(least.clone())),
            (_, _, Some(element)) if length == self.length.1 => {
                limits::check_size((length as u64).saturating_mul(limits::ELEMENT_BYTES)).ok()?;
                let ty = Some(self.ty.clone());
                match (kind, length) {
                    (Kind::Map, 0) => Some(Data::Mapping(container(kind, ty, Vec::new()))),
                    (Kind::List, _) | (Kind::Set, 0 | 1) => {
                        Some(Data::Sequence(container(kind, ty, vec![Value::unknown(element.clone()); length])))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

impl From<Unknown> for Value {
    fn from(unknown: Unknown) -> Value {
        unknown.settled().unwrap_or_else(|| Data::Unknown(Arc::new(unknown))).into()
    }
}
