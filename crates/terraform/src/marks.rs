//! Which parts of a value are secret, and which may not be kept at all.

use stepwright::model::Segment;
use stepwright::{Map, Path, Value};
use stepwright_internal::mirror_secrecy;

use crate::schema::{Block, Type};

/// `object`, with what its schema calls sensitive or write-only marked secret.
pub(crate) fn by_schema(block: &Block, object: &Map) -> Map {
    if !block.has_sensitive && !block.has_write_only {
        return object.clone();
    }
    block.rewrite(object, &|property, value| {
        let secret = (property.sensitive || property.write_only) && !value.is_null();
        Some(value.secret_if(secret))
    })
}

/// A provider's answer, marked by its schema and wherever `model` is.
pub(crate) fn restore(block: &Block, answer: &Map, model: &Map) -> Map {
    let marked = by_schema(block, answer);
    if model.has_secret() { marked.map_values(|name, value| mirror_secrecy(value, &model[name])) } else { marked }
}

/// `object`, with null for each write-only property.
pub(crate) fn null_write_only(block: &Block, object: &Map) -> Map {
    match block.has_write_only {
        true => block.rewrite(object, &|property, value| Some(if property.write_only { Value::Null } else { value })),
        false => object.clone(),
    }
}

/// A program's inputs as they may be stored, and the paths of those that may not.
pub(crate) fn storable(block: &Block, inputs: &Map) -> (Map, Vec<Path>) {
    fn missing(whole: &Value, kept: &Value, path: &Path, found: &mut Vec<Path>) {
        if let (Some(whole), Some(kept)) = (whole.as_map(), kept.as_map()) {
            for (key, value) in whole.iter() {
                let path = path.join(Segment::Key(key.clone()));
                match kept.get(key) {
                    Some(kept) => missing(value, kept, &path, found),
                    None => found.push(path),
                }
            }
        }
        let items = whole.as_items().unwrap_or_default().iter().zip(kept.as_items().unwrap_or_default());
        for (place, (whole, kept)) in items.enumerate() {
            missing(whole, kept, &path.join(Segment::Index(place)), found);
        }
    }
    if !block.has_write_only {
        return (by_schema(block, inputs), Vec::new());
    }
    let kept = block.rewrite(inputs, &|property, value| (!property.write_only).then_some(value));
    let mut write_only = Vec::new();
    missing(&inputs.clone().into(), &kept.clone().into(), &Path::default(), &mut write_only);
    (by_schema(block, &kept), write_only)
}

/// The secret places in `object`, as a Terraform state file lists them: each a list of steps. That
/// includes a sensitive attribute that is null, and names a whole set for anything inside one.
pub(crate) fn sensitive_paths(block: &Block, object: &Map) -> Vec<Value> {
    let mut found = Vec::new();
    if block.has_sensitive || object.has_secret() {
        paths_in_object(block, object, &[], &mut found);
    }
    found
}

/// Those of [`sensitive_paths`] and `others`, in order, each once.
pub(crate) fn sensitive_paths_and(block: &Block, object: &Map, others: &[Value]) -> Vec<Value> {
    let mut paths = sensitive_paths(block, object);
    paths.extend_from_slice(others);
    paths.sort();
    paths.dedup();
    paths
}

fn paths_in_object(block: &Block, object: &Map, steps: &[Value], found: &mut Vec<Value>) {
    for property in block.properties() {
        let steps = then(steps, "get_attr", property.name.clone().into());
        let value = object[&property.name].clone().secret_if(property.sensitive);
        paths_in(&property.value_type, &value, &steps, found);
    }
}

fn paths_in(declared: &Type, value: &Value, steps: &[Value], found: &mut Vec<Value>) {
    let index =
        |kind: &str, key: Value| then(steps, "index", Map::from([("type", kind.into()), ("value", key)]).into());
    match (declared, value) {
        _ if !value.has_secret() && !declared.block().is_some_and(|block| block.has_sensitive) => {}
        (_, Value::Null) => {}
        (Type::Object(block), Value::Map(object)) => paths_in_object(block, object, steps, found),
        (Type::Map(item), Value::Map(map)) => {
            map.iter().for_each(|(key, it)| paths_in(item, it, &index("string", key.clone().into()), found));
        }
        (Type::List(item), Value::List(items)) => {
            items.iter().enumerate().for_each(|(place, it)| paths_in(item, it, &index("number", place.into()), found));
        }
        (Type::Set(item), Value::Set(items)) => {
            let mut inside = Vec::new();
            items.iter().for_each(|it| paths_in(item, it, steps, &mut inside));
            found.extend(inside.first().map(|_| Value::list(steps)));
        }
        _ => found.push(Value::list(steps)),
    }
}

/// The path of a whole attribute, as a state file lists it.
pub(crate) fn attribute_path(name: &str) -> Value {
    then(&[], "get_attr", name.into()).into()
}

fn then(steps: &[Value], kind: &str, value: Value) -> Vec<Value> {
    steps.iter().cloned().chain([Map::from([("type", kind.into()), ("value", value)]).into()]).collect()
}

/// `object`, marked secret at each of a state file's sensitive paths. A path that cannot be followed
/// to its end marks the last value that it reaches.
pub(crate) fn at_sensitive_paths(object: &Map, paths: &[Value]) -> Map {
    fn mark(value: &Value, steps: &[Value]) -> Value {
        let Some((step, rest)) = steps.split_first() else { return value.clone().secret_if(!value.is_null()) };
        let (key, place) = (key_of(step), key_of(step).as_i64());
        match (value, key.as_str(), place) {
            (Value::Map(map), Some(key), _) if map.contains(key) => map.with(key, mark(&map[key], rest)).into(),
            (Value::List(items), _, Some(place)) => {
                Value::list(items.iter().zip(0..).map(|(it, at)| if at == place { mark(it, rest) } else { it.clone() }))
            }
            _ => mark(value, &[]),
        }
    }
    fn key_of(step: &Value) -> &Value {
        let inner = step.as_map().map_or(step, |step| &step["value"]);
        inner.as_map().map_or(inner, |index| &index["value"])
    }
    paths.iter().filter_map(Value::as_items).fold(object.clone(), |object, steps| {
        let (first, rest) = steps.split_first().unzip();
        let first = first.and_then(|step| key_of(step).as_str());
        object.map_values(|name, value| match first {
            Some(first) if first != name => value.clone(),
            _ => mark(value, rest.unwrap_or_default()),
        })
    })
}
