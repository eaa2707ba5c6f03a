//! From a program's inputs to a configuration: the schema's shape, with no defaults.

use std::borrow::Cow;
use std::sync::Arc;

use stepwright::provider::{ProviderError, Result};
use stepwright::{Map, Number, Path, Value};
use stepwright_internal::wording::suggestion;

use crate::location::Location;
use crate::schema::{Block, Form, Property, Type};
use crate::wire::{composed, dynamic};

/// The configuration of a resource or data source, with its secret marks kept. The error lists
/// every problem, and quotes no value.
pub(crate) fn convert(block: &Block, inputs: &Map) -> Result<Map> {
    Converter { problems: Vec::new(), needs_required: true }.run(block, inputs)
}

/// The same for a provider's settings. Whether one of those is required can depend on the
/// environment in which the schema was fetched, so the provider is left to judge that.
pub(crate) fn convert_settings(block: &Block, settings: &Map) -> Result<Map> {
    Converter { problems: Vec::new(), needs_required: false }.run(block, settings)
}

struct Converter {
    problems: Vec<(Path, String)>,
    needs_required: bool,
}

impl Converter {
    fn run(mut self, block: &Block, inputs: &Map) -> Result<Map> {
        let config = self.object(block, inputs, &Location::ROOT);
        let errors = self.problems.into_iter().map(|(path, problem)| ProviderError::invalid(path, problem));
        errors.reduce(ProviderError::and).map_or(Ok(config), Err)
    }

    fn refuse(&mut self, location: &Location<'_>, problem: impl Into<String>) -> Value {
        self.problems.push((location.path(), problem.into()));
        Value::Null
    }

    fn object(&mut self, block: &Block, given: &Map, location: &Location<'_>) -> Map {
        for name in given.keys().filter(|name| block.property(name).is_none()) {
            let settable = block.properties().iter().filter(|it| it.is_settable()).map(|it| &*it.name);
            self.refuse(&location.key(name), format!("there is no such property{}", suggestion(name, settable)));
        }
        block.object(|property| self.property(property, &given[&property.name], &location.key(&property.name)))
    }

    fn property(&mut self, property: &Property, given: &Value, location: &Location<'_>) -> Value {
        if given.is_null() {
            if property.required && (self.needs_required || location.depth > 1) {
                self.refuse(location, "this property is required");
            }
            return property.absent();
        }
        if !property.is_settable() {
            return self.refuse(location, "the provider decides this property, so it cannot be set");
        }
        // Many providers state no limit on a block that they allow once, so any may be a lone map.
        let value = match (&property.value_type, given.plain()) {
            (Type::List(item), Value::Map(_)) if property.is_block() => {
                Value::list([self.value(item, given, location)])
            }
            (Type::Set(item), Value::Map(_)) if property.is_block() => Value::set([self.value(item, given, location)]),
            (whole, _) => self.value(whole, given, location),
        };
        if property.form == Form::Block && !matches!(property.value_type, Type::Object(_)) {
            self.count_blocks(property, &value, location);
        }
        value
    }

    fn count_blocks(&mut self, property: &Property, blocks: &Value, location: &Location<'_>) {
        if blocks.is_null() || blocks.is_unknown() {
            return;
        }
        let count = blocks.plain().children().count();
        // Items of a set that hold unknowns may turn out to be one.
        let may_shrink = matches!(blocks.plain(), Value::Set(_)) && blocks.has_unknown();
        if count < property.min_items {
            self.refuse(location, format!("at least {} must be given, and there are {count}", property.min_items));
        } else if let Some(limit) = property.max_items.filter(|limit| count > *limit && !may_shrink) {
            self.refuse(location, format!("at most {limit} may be given, and there are {count}"));
        }
    }

    fn value(&mut self, expected: &Type, given: &Value, location: &Location<'_>) -> Value {
        match (expected, given, given.as_items()) {
            (_, Value::Secret(inner), _) => {
                let before = self.problems.len();
                let value = self.value(expected, inner, location);
                // The keys inside a secret are secret too.
                self.problems[before..].iter_mut().for_each(|(path, _)| *path = location.path());
                Value::secret(value)
            }
            (_, Value::Null | Value::Unknown, _)
            | (Type::Bool | Type::Dynamic, Value::Bool(_), _)
            | (Type::Number | Type::Dynamic, Value::Number(_), _) => given.clone(),
            (Type::String | Type::Dynamic, Value::String(text), _) => composed_text(text).into(),
            (Type::String, Value::Number(number), _) => number.to_string().into(),
            (Type::String, Value::Bool(flag), _) => flag.to_string().into(),
            (Type::Number, Value::String(text), _) => match text.parse::<Number>() {
                Ok(number) => number.into(),
                Err(_) => self.refuse(location, "expected a number, found a string that is not one"),
            },
            (Type::Bool, Value::String(text), _) => match &**text {
                "true" | "1" => true.into(),
                "false" | "0" => false.into(),
                _ => self.refuse(location, "expected a boolean, found a string other than \"true\" and \"false\""),
            },
            (Type::List(item), _, Some(items)) => Value::list(self.items(|_| item, items, location)),
            (Type::Set(item), _, Some(items)) => Value::set(self.items(|_| item, items, location)),
            (Type::Tuple(types), _, Some(items)) if types.len() == items.len() => {
                Value::list(self.items(|place| &types[place], items, location))
            }
            (Type::Tuple(types), _, Some(items)) => {
                self.refuse(location, format!("expected {} items, found {}", types.len(), items.len()))
            }
            (Type::Dynamic, _, Some(items)) => {
                let items = self.items(|_| expected, items, location);
                let is_set =
                    matches!(given, Value::Set(_)) && matches!(dynamic::type_of(given, expected), Type::Set(_));
                if is_set { Value::set(items) } else { Value::list(items) }
            }
            (Type::Map(item), Value::Map(map), _) => self.entries(item, map, location),
            (Type::Dynamic, Value::Map(map), _) => self.entries(expected, map, location),
            (Type::Object(block), Value::Map(object), _) => self.object(block, object, location).into(),
            _ => self.refuse(location, format!("expected {}, found {}", expected.kind(), given.describe())),
        }
    }

    fn items<'t>(
        &mut self,
        type_at: impl Fn(usize) -> &'t Type,
        items: &[Value],
        location: &Location<'_>,
    ) -> Vec<Value> {
        items.iter().enumerate().map(|(place, item)| self.item(type_at(place), item, &location.index(place))).collect()
    }

    fn entries(&mut self, item: &Type, map: &Map, location: &Location<'_>) -> Value {
        let entries: Map =
            map.iter().map(|(key, it)| (composed_text(key), self.item(item, it, &location.key(key)))).collect();
        if entries.len() < map.len() {
            return self.refuse(location, "two keys are the same text in different Unicode forms");
        }
        entries.into()
    }

    fn item(&mut self, expected: &Type, given: &Value, location: &Location<'_>) -> Value {
        // Terraform's language cannot write a null block, and providers crash on one.
        if given.is_null() && matches!(expected, Type::Object(_)) {
            return self.refuse(location, "expected a map, found null");
        }
        self.value(expected, given, location)
    }
}

fn composed_text(text: &Arc<str>) -> Arc<str> {
    match composed(text) {
        Cow::Borrowed(_) => text.clone(),
        Cow::Owned(changed) => changed.into(),
    }
}
