//! The `type` of a variable: a type, with defaults for its optional attributes.

use std::collections::BTreeMap;

use crate::convert::unified;
use crate::error::{Error, Errors};
use crate::expression::Expression;
use crate::limits::{self, with_stack};
use crate::problem::{Outcome, Problem};
use crate::text::{self, Text, quoted, suggestion};
use crate::types::{AttributeType, Kind, Type};
use crate::value::{Data, Value};

/// A type as a `variable` block writes it, with the defaults of its `optional()` attributes.
#[derive(Clone, Debug)]
pub struct Constraint {
    ty: Type,
    /// By the attribute's name.
    defaults: BTreeMap<Text, Value>,
    /// One for each of the type's parts.
    parts: Vec<Constraint>,
    has_defaults: bool,
}

impl Constraint {
    /// Reads an expression such as `list(object({port = optional(number, 80)}))`.
    pub fn of(expression: &Expression) -> Result<Constraint, Errors> {
        read(expression, 0)
    }

    /// The type, in which optional attributes are marked as such.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// Fills in the defaults, where an attribute is missing or null, and converts the value to the type.
    pub fn apply(&self, value: &Value) -> Result<Value, Problem> {
        self.fill_defaults(value)?.convert(&self.ty)
    }

    /// The first half of [`apply`](Constraint::apply): it converts nothing.
    #[doc(hidden)]
    pub fn fill_defaults(&self, value: &Value) -> Result<Value, Problem> {
        value.check_limits()?;
        let filled = with_stack(|| self.with_defaults(value))?;
        filled.check_limits().map(|()| filled)
    }

    fn new(ty: Type, parts: Vec<Constraint>, defaults: BTreeMap<Text, Value>) -> Constraint {
        let has_defaults = !defaults.is_empty() || parts.iter().any(|part| part.has_defaults);
        Constraint { ty, defaults, parts, has_defaults }
    }

    fn with_defaults(&self, value: &Value) -> Outcome<Value> {
        let filled = match value.data() {
            Data::Sequence(_) if self.has_defaults => self.sequence_with_defaults(value)?,
            Data::Mapping(_) if self.has_defaults => self.mapping_with_defaults(value)?,
            _ => value.clone(),
        };
        Ok(filled.marked(value.marks()))
    }

    fn sequence_with_defaults(&self, value: &Value) -> Outcome<Value> {
        let part = |at: usize| self.parts.get(if self.ty.kind() == Kind::Tuple { at } else { 0 });
        let fill = |(at, item): (usize, &Value)| part(at).map_or(Ok(item.clone()), |part| part.with_defaults(item));
        let items = value.items().iter().enumerate().map(fill).collect::<Outcome<Vec<Value>>>()?;
        let collection = match value.ty() {
            Type::List(element) => unified(items.clone()).and_then(|items| Value::list(items, element)).ok(),
            Type::Set(element) => unified(items.clone()).and_then(|items| Value::set(items, element)).ok(),
            _ => None,
        };
        Ok(collection.unwrap_or_else(|| Value::tuple(items)))
    }

    fn mapping_with_defaults(&self, value: &Value) -> Outcome<Value> {
        let mut given: BTreeMap<Text, Value> = value.entries().iter().cloned().collect();
        for (name, default) in &self.defaults {
            let own = given.remove(name).filter(|own| !own.is_null());
            let own = own.map(|own| if default.is_null() { own } else { own.not_null() });
            given.insert(name.clone(), own.unwrap_or_else(|| default.clone()));
        }
        let part = |name: &Text| match &self.ty {
            Type::Object(attributes) => {
                attributes.binary_search_by(|it| it.name.cmp(name)).ok().map(|at| &self.parts[at])
            }
            _ => self.parts.first(),
        };
        let fill = |(name, own): (&Text, &Value)| part(name).map_or(Ok(own.clone()), |part| part.with_defaults(own));
        let values = given.iter().map(fill).collect::<Outcome<Vec<Value>>>()?;
        let entries = |values: Vec<Value>| given.keys().cloned().zip(values).collect();
        let map =
            value.ty().element().and_then(|element| Value::map(entries(unified(values.clone()).ok()?), element).ok());
        Ok(map.unwrap_or_else(|| Value::object_of(entries(values))))
    }
}

impl From<Type> for Constraint {
    fn from(ty: Type) -> Constraint {
        Constraint::new(ty, Vec::new(), BTreeMap::new())
    }
}

const KEYWORDS: [&str; 9] = ["string", "number", "bool", "any", "list", "set", "map", "tuple", "object"];

fn read(expression: &Expression, depth: u32) -> Result<Constraint, Errors> {
    let fail = |message: String| Err(expression.place().error(message).into());
    limits::check_depth(depth).map_err(|problem| Error::of(expression.place(), &problem))?;
    let (name, arguments) = match (expression.as_keyword(), expression.as_call()) {
        (Some(keyword), _) => (keyword, None),
        (_, Some((name, arguments))) => (name, Some(arguments)),
        _ => return fail("a type is required here, such as `string` or `list(number)`, without quotes".to_owned()),
    };
    let collection = |element: &Expression, make: fn(Type) -> Type| {
        with_stack(|| read(element, depth + 1))
            .map(|part| Constraint::new(make(part.ty.clone()), vec![part], BTreeMap::new()))
    };
    match (&*name, arguments.as_deref()) {
        ("string", None) => Ok(Type::String.into()),
        ("number", None) => Ok(Type::Number.into()),
        ("bool", None) => Ok(Type::Bool.into()),
        ("any", None) => Ok(Type::Any.into()),
        ("list", Some([element])) => collection(element, Type::list),
        ("set", Some([element])) => collection(element, Type::set),
        ("map", Some([element])) => collection(element, Type::map),
        ("tuple", Some([elements])) if let Some(elements) = elements.as_items() => {
            let parts = elements.iter().map(|it| with_stack(|| read(it, depth + 1))).collect::<Result<Vec<_>, _>>()?;
            Ok(Constraint::new(Type::tuple(parts.iter().map(|part| part.ty.clone())), parts, BTreeMap::new()))
        }
        ("object", Some([attributes])) if let Some(attributes) = attributes.as_entries() => {
            with_stack(|| read_object(&attributes, depth))
        }
        ("string" | "number" | "bool" | "any", _) => fail(format!("`{name}` takes no arguments")),
        ("list" | "set" | "map", _) => fail(format!("`{name}` takes the type of its elements, as in `{name}(string)`")),
        ("tuple", _) => fail("`tuple` takes a list of types, as in `tuple([string, number])`".to_owned()),
        ("object", _) => fail("`object` takes the types of its attributes, as in `object({name = string})`".to_owned()),
        ("optional", _) => fail("`optional` can only wrap the type of an object's attribute".to_owned()),
        _ => fail(format!("there is no type {}{}", quoted(&name), suggestion(&name, KEYWORDS))),
    }
}

fn read_object(entries: &[(Expression, Expression)], depth: u32) -> Result<Constraint, Errors> {
    let (mut attributes, mut defaults) = (BTreeMap::new(), BTreeMap::new());
    for (key, value) in entries {
        let name = key
            .as_keyword()
            .ok_or_else(|| key.place().error("an attribute's name is required here, without quotes"))?;
        let name = text::normalised(&name);
        let optional = value.as_call().filter(|(function, _)| function == "optional").map(|(_, arguments)| arguments);
        let part = match optional.as_deref() {
            None => read(value, depth + 1)?,
            Some([ty]) => read(ty, depth + 1)?,
            Some([ty, default]) => {
                let part = read(ty, depth + 1)?;
                let unfit = |problem| default.place().error(format!("this default does not fit its type: {problem}"));
                defaults.insert(name.clone(), default.constant()?.convert(&part.ty).map_err(unfit)?);
                part
            }
            Some(_) => return Err(value.place().error("`optional` takes a type, and perhaps a default").into()),
        };
        let attribute = AttributeType { name: name.clone(), ty: part.ty.clone(), is_optional: optional.is_some() };
        if attributes.insert(name, (attribute, part)).is_some() {
            return Err(key.place().error("this attribute is already in the type").into());
        }
    }
    let (attributes, parts): (Vec<_>, Vec<_>) = attributes.into_values().unzip();
    Ok(Constraint::new(Type::object(attributes), parts, defaults))
}
