//! Between the language's values, which have types and marks, and the engine's, which only have secrets.

use serde_json::{Value as Json, json};
use stepwright::model::Segment;
use stepwright::{Map, Path};
use stepwright_hcl::{AttributeType, Marks, Type, Value};
use stepwright_terraform::schema::{self, Block, Property};

type EngineValue = stepwright::Value;

/// The type that a value of a provider's type has.
pub(crate) fn language_type(declared: &schema::Type) -> Type {
    type_with(declared, &|_| false)
}

/// The type that what is written for it is converted to: an object may leave out what is not required.
pub(crate) fn written_type(declared: &schema::Type) -> Type {
    type_with(declared, &|property| !property.required)
}

pub(crate) fn object_type(block: &Block) -> Type {
    Type::object(block.properties().iter().map(|it| AttributeType::required(&it.name, language_type(&it.value_type))))
}

fn type_with(declared: &schema::Type, is_optional: &dyn Fn(&Property) -> bool) -> Type {
    let inner = |it: &schema::Type| type_with(it, is_optional);
    match declared {
        schema::Type::Bool => Type::Bool,
        schema::Type::Number => Type::Number,
        schema::Type::String => Type::String,
        schema::Type::List(item) => Type::list(inner(item)),
        schema::Type::Set(item) => Type::set(inner(item)),
        schema::Type::Map(item) => Type::map(inner(item)),
        schema::Type::Tuple(items) => Type::tuple(items.iter().map(inner)),
        schema::Type::Object(block) => Type::object(block.properties().iter().map(|it| {
            let make = if is_optional(it) { AttributeType::optional } else { AttributeType::required };
            make(&it.name, inner(&it.value_type))
        })),
        _ => Type::Any,
    }
}

/// A type as state files and providers write it.
pub(crate) fn notation(ty: &Type) -> String {
    fn json_of(ty: &Type) -> Json {
        match ty {
            Type::Bool => json!("bool"),
            Type::Number => json!("number"),
            Type::String => json!("string"),
            Type::List(item) => json!(["list", json_of(item)]),
            Type::Set(item) => json!(["set", json_of(item)]),
            Type::Map(item) => json!(["map", json_of(item)]),
            Type::Tuple(items) => json!(["tuple", items.iter().map(json_of).collect::<Json>()]),
            Type::Object(attributes) => {
                json!(["object", attributes.iter().map(|it| (it.name(), json_of(it.ty()))).collect::<Json>()])
            }
            _ => json!("dynamic"),
        }
    }
    json_of(ty).to_string()
}

/// Whatever has a mark is secret.
pub(crate) fn to_engine(value: &Value) -> EngineValue {
    engine_value(value, Marks::NONE)
}

/// The same, with each ephemeral part unknown.
pub(crate) fn to_engine_storable(value: &Value) -> EngineValue {
    engine_value(value, Marks::EPHEMERAL)
}

fn engine_value(value: &Value, withheld: Marks) -> EngineValue {
    if !withheld.is_empty() && value.marks().contains(withheld) {
        return EngineValue::Unknown;
    }
    let items = || value.items().iter().map(|item| engine_value(item, withheld));
    let plain = match (value.as_str(), value.as_number(), value.as_bool()) {
        _ if !value.is_known() => EngineValue::Unknown,
        _ if value.is_null() => EngineValue::Null,
        (Some(text), ..) => text.into(),
        (_, Some(number), _) => match number.to_i64() {
            Some(integer) => integer.into(),
            None => number.to_string().parse().ok().or_else(|| stepwright::Number::from_f64(number.to_f64())).into(),
        },
        (_, _, Some(truth)) => truth.into(),
        _ if !value.entries().is_empty() || matches!(value.ty(), Type::Map(_) | Type::Object(_)) => {
            value.entries().iter().map(|(key, it)| (key.clone(), engine_value(it, withheld))).collect::<Map>().into()
        }
        _ if matches!(value.ty(), Type::Set(_)) => EngineValue::set(items()),
        _ => EngineValue::list(items()),
    };
    plain.secret_if(!value.marks().is_empty())
}

/// For a value with no type of its own: a list is a tuple, and a map is an object.
pub(crate) fn to_language_by_looks(value: &EngineValue) -> Value {
    let items = |items: &[EngineValue]| Value::tuple(items.iter().map(to_language_by_looks));
    match value {
        EngineValue::Secret(inner) => to_language_by_looks(inner).marked(Marks::CONCEALED),
        EngineValue::Null => Value::null(Type::Any),
        EngineValue::Bool(truth) => (*truth).into(),
        EngineValue::String(text) => (**text).into(),
        EngineValue::Number(number) => match number.as_i64() {
            Some(integer) => integer.into(),
            None => (number.to_string().parse().ok().or_else(|| stepwright_hcl::Number::from_f64(number.to_f64())))
                .map_or(Value::unknown(Type::Number), Value::from),
        },
        EngineValue::List(list) => items(list),
        EngineValue::Set(set) => converted(items(set), &Type::set(Type::Any)),
        EngineValue::Map(map) => Value::object(map.iter().map(|(key, it)| (key, to_language_by_looks(it)))),
        _ => Value::unknown(Type::Any),
    }
}

/// A value of the type in this `notation`; by its looks if it does not have that type.
pub(crate) fn to_language_as(value: &EngineValue, notation: &EngineValue) -> Value {
    let stated = notation.as_str().and_then(|it| schema::Type::parse(it.as_bytes()));
    stated
        .and_then(|it| Reader { types: &[] }.exactly(value, &it, &Path::default()))
        .unwrap_or_else(|| to_language_by_looks(value))
}

fn converted(value: Value, ty: &Type) -> Value {
    value.convert(ty).unwrap_or(value)
}

/// Reads a provider's values by their schema. What that calls sensitive is, and any other secret is concealed.
pub(crate) struct Reader<'a> {
    /// The types of dynamic values by their paths. The first that fits counts.
    pub types: &'a [&'a Map],
}

impl Reader<'_> {
    /// With `is_complete`, a property that `object` lacks is null, and otherwise unknown.
    pub(crate) fn object(&self, block: &Block, object: &Map, is_complete: bool) -> Value {
        let missing = if is_complete { &EngineValue::Null } else { &EngineValue::Unknown };
        let property = |it: &Property| self.property(it, object.get(&it.name).unwrap_or(missing), &Path::default());
        Value::object(block.properties().iter().map(|it| (&it.name, property(it))))
    }

    /// What does not fit is from an older schema, and unknown until its provider has upgraded it.
    pub(crate) fn value(&self, value: &EngineValue, declared: &schema::Type, path: &Path) -> Value {
        self.exactly(value, declared, path).unwrap_or_else(|| Value::unknown(language_type(declared)))
    }

    fn property(&self, property: &Property, value: &EngineValue, outer: &Path) -> Value {
        let path = step(outer, &property.value_type, || Segment::Key(property.name.clone()));
        let read = match property.is_dynamic_block() {
            true => self.dynamic(value, &path),
            false => self.value(value, &property.value_type, &path),
        };
        read.marked(if property.sensitive { Marks::SENSITIVE } else { Marks::NONE })
    }

    fn dynamic(&self, value: &EngineValue, path: &Path) -> Value {
        let key = path.to_string();
        let stated = self.types.iter().filter_map(|types| schema::Type::parse(types[&key].as_str()?.as_bytes()));
        let mut typed = stated.filter_map(|it| Reader { types: &[] }.exactly(value, &it, path));
        typed.next().unwrap_or_else(|| to_language_by_looks(value))
    }

    fn exactly(&self, value: &EngineValue, declared: &schema::Type, path: &Path) -> Option<Value> {
        use schema::Type as Declared;
        let part = |value, declared, segment: &dyn Fn() -> Segment| {
            self.exactly(value, declared, &step(path, declared, segment))
        };
        let parts = match (declared, value) {
            (_, EngineValue::Secret(inner)) => {
                return Some(self.exactly(inner, declared, path)?.marked(Marks::CONCEALED));
            }
            (Declared::Dynamic, _) => return Some(self.dynamic(value, path)),
            (_, EngineValue::Null) => return Some(Value::null(language_type(declared))),
            (_, EngineValue::Unknown) => return Some(Value::unknown(language_type(declared))),
            (Declared::Bool, EngineValue::Bool(_))
            | (Declared::Number, EngineValue::Number(_))
            | (Declared::String, EngineValue::String(_)) => return Some(to_language_by_looks(value)),
            (Declared::Object(block), EngineValue::Map(object))
                if object.keys().all(|it| block.property(it).is_some()) =>
            {
                let properties =
                    block.properties().iter().map(|it| (&it.name, self.property(it, &object[&it.name], path)));
                return Some(Value::object(properties));
            }
            (Declared::Tuple(types), EngineValue::List(items)) if types.len() == items.len() => {
                let items =
                    items.iter().zip(types).enumerate().map(|(at, (item, ty))| part(item, ty, &|| Segment::Index(at)));
                return Some(Value::tuple(items.collect::<Option<Vec<_>>>()?));
            }
            (Declared::List(ty), EngineValue::List(items)) => {
                let items = items.iter().enumerate().map(|(at, item)| part(item, ty, &|| Segment::Index(at)));
                Value::tuple(items.collect::<Option<Vec<_>>>()?)
            }
            (Declared::Set(ty), _) => Value::tuple(
                value.as_items()?.iter().map(|item| part(item, ty, &|| Segment::Any)).collect::<Option<Vec<_>>>()?,
            ),
            (Declared::Map(ty), EngineValue::Map(map)) => {
                let entries = map.iter().map(|(key, it)| Some((key, part(it, ty, &|| Segment::Key(key.clone()))?)));
                Value::object(entries.collect::<Option<Vec<_>>>()?)
            }
            _ => return None,
        };
        Some(converted(parts, &language_type(declared)))
    }
}

/// A path is only needed on the way to a dynamic value, so no other is built.
fn step(outer: &Path, inner: &schema::Type, segment: impl FnOnce() -> Segment) -> Path {
    if inner.has_dynamic() { outer.join(segment()) } else { Path::default() }
}

/// Adds the type of each part of `value` that `declared` leaves open, by its path.
pub(crate) fn collect_dynamic_types(
    value: &Value,
    declared: &schema::Type,
    path: &Path,
    found: &mut Vec<(String, String)>,
) {
    let mut part = |value, declared, segment| collect_dynamic_types(value, declared, &path.join(segment), found);
    match declared {
        _ if !declared.has_dynamic() => {}
        schema::Type::Object(block) => collect_dynamic_properties(value, block, path, found),
        schema::Type::List(ty) => {
            value.items().iter().enumerate().for_each(|(at, it)| part(it, ty, Segment::Index(at)))
        }
        schema::Type::Set(ty) => value.items().iter().for_each(|it| part(it, ty, Segment::Any)),
        schema::Type::Map(ty) => value.entries().iter().for_each(|(key, it)| part(it, ty, Segment::Key(key.clone()))),
        schema::Type::Tuple(types) => {
            value.items().iter().zip(types).enumerate().for_each(|(at, (it, ty))| part(it, ty, Segment::Index(at)));
        }
        _ => found.push((path.to_string(), notation(value.ty()))),
    }
}

/// As [`collect_dynamic_types`], for an object that may leave properties out.
pub(crate) fn collect_dynamic_properties(
    object: &Value,
    block: &Block,
    path: &Path,
    found: &mut Vec<(String, String)>,
) {
    let untyped_null = Value::null(Type::Any);
    for property in block.properties().iter().filter(|it| it.value_type.has_dynamic()) {
        let value = object.get(&property.name).unwrap_or(&untyped_null);
        let declared = if property.is_dynamic_block() { &schema::Type::Dynamic } else { &property.value_type };
        // What the provider fills in keeps the type that it gave it.
        if !(value.is_null() && property.computed) {
            collect_dynamic_types(value, declared, &path.join(Segment::Key(property.name.clone())), found);
        }
    }
}

/// The sensitive places in a value, as a state file lists them.
pub(crate) fn sensitive_paths(value: &Value) -> Vec<EngineValue> {
    fn collect(value: &Value, steps: &mut Vec<EngineValue>, found: &mut Vec<EngineValue>) {
        if !value.all_marks().contains(Marks::SENSITIVE) {
            return;
        }
        found.extend(value.marks().contains(Marks::SENSITIVE).then(|| EngineValue::list(steps.clone())));
        let typed =
            |kind: &str, value: EngineValue| EngineValue::from(Map::from([("type", kind.into()), ("value", value)]));
        let items =
            value.items().iter().enumerate().map(|(at, item)| (typed("index", typed("number", at.into())), item));
        let entries = value.entries().iter().map(|(key, part)| match value.ty() {
            Type::Map(_) => (typed("index", typed("string", key.clone().into())), part),
            _ => (typed("get_attr", key.clone().into()), part),
        });
        for (step, part) in items.chain(entries) {
            steps.push(step);
            collect(part, steps, found);
            steps.pop();
        }
    }
    let mut found = Vec::new();
    collect(value, &mut Vec::new(), &mut found);
    found
}

/// `value`, sensitive wherever `model` is.
pub(crate) fn sensitive_like(value: &Value, model: &Value) -> Value {
    if !model.all_marks().contains(Marks::SENSITIVE) {
        return value.clone();
    }
    let part =
        |part: &Value, model: Option<&Value>| model.map_or_else(|| part.clone(), |model| sensitive_like(part, model));
    let parts = match value.ty() {
        _ if model.marks().contains(Marks::SENSITIVE) || !value.is_known() => {
            return value.clone().marked(Marks::SENSITIVE);
        }
        _ if value.is_null() => return value.clone(),
        Type::Object(_) | Type::Map(_) => {
            Value::object(value.entries().iter().map(|(key, it)| (key, part(it, model.get(key)))))
        }
        Type::List(_) | Type::Tuple(_) => {
            Value::tuple(value.items().iter().enumerate().map(|(at, it)| part(it, model.items().get(at))))
        }
        _ => return value.clone().marked(Marks::SENSITIVE),
    };
    converted(parts, value.ty()).marked(value.marks())
}
