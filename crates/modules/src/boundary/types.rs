//! A provider's types as the language's, and the language's as state files write them.

use serde_json::{Value as Json, json};
use stepwright::Path;
use stepwright::model::Segment;
use stepwright_hcl::{AttributeType, Type, Value};
use stepwright_terraform::schema::{self, Block, Property};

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
