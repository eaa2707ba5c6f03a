//! Converting a value to a type.

use crate::problem::{Outcome, Problem};
use crate::text::{self, Text};
use crate::types::{AttributeType, Kind, Type};
use crate::unify::{element_for, is_convertible, unify};
use crate::value::{Data, Unknown, Value};

impl Value {
    /// This value as one of type `to`, in which `any` stands for whatever fits. Attributes that an object type
    /// does not have are dropped.
    pub fn convert(&self, to: &Type) -> Result<Value, Problem> {
        if *to == Type::Any || self.ty() == to {
            Ok(self.clone())
        } else if is_convertible(self.ty(), to) {
            converted(self, to)
        } else {
            let (value, to) = (self.clone(), to.clone());
            Err(Problem::deferred(move || mismatch(&value, &to).to_string()))
        }
    }
}

/// The types are known to allow it.
fn converted(value: &Value, to: &Type) -> Outcome<Value> {
    if *to == Type::Any || value.ty() == to {
        return Ok(value.clone());
    }
    let result = match (value.data(), to) {
        (Data::Null(from), _) => Ok(Value::null(filled(from, &to.without_optional()))),
        (Data::Unknown(unknown), _) => Ok(converted_unknown(unknown, to)),
        (Data::Bool(truth), _) => Ok(truth.to_string().into()),
        (Data::Number(number), _) => Ok(number.to_string().into()),
        (Data::String(text), Type::Number) => text.parse::<crate::Number>().map(Value::from),
        (Data::String(text), _) => to_bool(text),
        (_, Type::Tuple(types)) => each_item(value, |at, item| converted(item, &types[at])).map(Value::tuple),
        (_, Type::Object(attributes)) => to_object(value, attributes),
        (Data::Sequence(_), _) => to_list_or_set(value, to),
        (Data::Mapping(_), _) => to_map(value, to),
    };
    let marks = value.marks();
    result.map(|it| it.marked(marks)).map_err(|it| if marks.is_empty() { it } else { it.without_path() })
}

fn to_bool(text: &str) -> Outcome<Value> {
    match text {
        "true" | "1" => Ok(true.into()),
        "false" | "0" => Ok(false.into()),
        _ => Err("a bool is required: `true` or `false`, in lower case".into()),
    }
}

fn to_list_or_set(value: &Value, to: &Type) -> Outcome<Value> {
    let element = wanted_element(value, to)?;
    let if_empty = empty_element(value, &element);
    if let (Type::Set(own), Type::List(_), false) = (value.ty(), to, value.has_known_length()) {
        return Ok(Value::unknown(Type::List(own.clone())));
    }
    let items = each_item(value, |_, item| converted(item, &element))?;
    match (value.kind(), to.kind()) {
        (Kind::Tuple, Kind::List) => Value::list(unified(items)?, &if_empty),
        (_, Kind::List) => Value::list(items.into_iter().map(plain_if_null).collect(), &if_empty),
        _ => Value::set(items.into_iter().map(plain_if_null).collect(), &if_empty),
    }
}

fn to_map(value: &Value, to: &Type) -> Outcome<Value> {
    let element = wanted_element(value, to)?;
    let convert = |(key, part): &(Text, Value)| converted(part, &element).map_err(|it| it.within(key_step(key)));
    let mut parts = value.entries().iter().map(convert).collect::<Outcome<Vec<Value>>>()?;
    if element.kind().is_collection() || element.kind() == Kind::Object {
        parts = unified(parts)?;
    }
    let keys = value.entries().iter().map(|(key, _)| key.clone());
    Value::map(keys.zip(parts).collect(), &empty_element(value, &element))
}

fn to_object(value: &Value, attributes: &[AttributeType]) -> Outcome<Value> {
    let convert = |wanted: &AttributeType| {
        let part = match value.get(&wanted.name) {
            Some(part) => part.convert(&wanted.ty).map_err(|it| it.within(key_step(&wanted.name)))?,
            None if wanted.is_optional => Value::null(wanted.ty.without_optional()),
            None => return Err(missing(wanted)),
        };
        Ok((wanted.name.clone(), plain_if_null(part)))
    };
    attributes.iter().map(convert).collect::<Outcome<_>>().map(Value::object_of)
}

fn each_item(value: &Value, convert: impl Fn(usize, &Value) -> Outcome<Value>) -> Outcome<Vec<Value>> {
    let items = value.items().iter().enumerate();
    items.map(|(at, item)| convert(at, item).map_err(|it| it.within(format!("[{at}]")))).collect()
}

/// OpenTofu drops the marks of a null here, so whatever is computed from it is not marked either.
fn plain_if_null(value: Value) -> Value {
    if value.is_null() { value.without_any_marks() } else { value }
}

fn wanted_element(value: &Value, to: &Type) -> Outcome<Type> {
    let element = to.element().unwrap_or(&Type::Any);
    if value.kind().is_collection() { Ok(element.clone()) } else { Ok(element_for(value.ty(), element).ok_or(MIXED)?) }
}

fn empty_element(value: &Value, wanted: &Type) -> Type {
    value.ty().element().filter(|_| *wanted == Type::Any).unwrap_or(wanted).without_optional()
}

pub(crate) const MIXED: &str = "all elements must have the same type";

/// Values that were converted to a type with `any` in it can still differ there.
pub(crate) fn unified(values: Vec<Value>) -> Outcome<Vec<Value>> {
    if values.is_empty() {
        return Ok(values);
    }
    let ty = unify(values.iter().map(Value::ty)).ok_or(MIXED)?;
    values.iter().map(|value| value.convert(&ty)).collect()
}

fn converted_unknown(from: &Unknown, to: &Type) -> Value {
    let result = Unknown::new(filled(from.ty(), &to.without_optional())).not_null_if(!from.may_be_null());
    let (least, most) = from.length_range();
    result.with_length(if to.kind() == Kind::Set { least.min(1) } else { least }, most).into()
}

/// `to`, with each `any` replaced by what `from` has in that place.
fn filled(from: &Type, to: &Type) -> Type {
    match (from, to, to.element()) {
        (Type::Any, ..) => to.clone(),
        (_, Type::Any, _) => from.clone(),
        (_, _, Some(element)) => {
            unify(from.parts()).map_or_else(|| to.clone(), |it| to.with_element(filled(&it, element)))
        }
        (Type::Tuple(from), Type::Tuple(to), _) => {
            Type::tuple(from.iter().zip(&**to).map(|(from, to)| filled(from, to)))
        }
        (_, Type::Object(attributes), _) => Type::object(
            attributes
                .iter()
                .map(|it| it.with(filled(from.element().or(from.attribute(&it.name)).unwrap_or(&Type::Any), &it.ty))),
        ),
        _ => to.clone(),
    }
}

/// Points at the first part of a value whose type rules the conversion out.
fn mismatch(value: &Value, to: &Type) -> Problem {
    let wanted_at = |at: usize| match to {
        Type::Tuple(types) if types.len() == value.items().len() => types.get(at),
        _ => to.element().filter(|_| to.kind().is_sequence()),
    };
    let wanted_under = |key: &str| to.attribute(key).or(to.element().filter(|_| to.kind().is_mapping()));
    let items = value.items().iter().enumerate().map(|(at, item)| (format!("[{at}]"), item, wanted_at(at)));
    let entries = value.entries().iter().map(|(key, part)| (key_step(key), part, wanted_under(key)));
    for (step, part, wanted) in items.chain(entries) {
        if let Some(wanted) = wanted.filter(|wanted| !is_convertible(part.ty(), wanted)) {
            let problem = mismatch(part, wanted);
            return if value.marks().is_empty() { problem.within(step) } else { problem.without_path() };
        }
    }
    match (value.ty(), to) {
        (from @ Type::Object(_), Type::Object(wanted))
            if let Some(lacking) = wanted.iter().find(|it| !it.is_optional && from.attribute(&it.name).is_none()) =>
        {
            missing(lacking)
        }
        (Type::Tuple(from), Type::Tuple(to)) if from.len() != to.len() => {
            format!("a tuple of {} elements is required, and this has {}", to.len(), from.len()).into()
        }
        (Type::Tuple(_), Type::List(it) | Type::Set(it)) | (Type::Object(_), Type::Map(it)) if **it == Type::Any => {
            MIXED.into()
        }
        (from, _) => format!("{} is required, and this is {}", with_article(to), with_article(from)).into(),
    }
}

pub(crate) fn with_article(ty: &Type) -> String {
    match ty {
        Type::Any => "null".to_owned(),
        Type::Object(_) => "an object".to_owned(),
        _ => format!("a {}", ty.in_words().trim_end_matches(" of dynamic")),
    }
}

fn missing(attribute: &AttributeType) -> Problem {
    format!("the attribute {} is required", text::quoted(&attribute.name)).into()
}

fn key_step(key: &str) -> String {
    if text::is_identifier(key) { format!(".{key}") } else { format!("[{}]", text::quoted(key)) }
}
