//! Functions of maps and objects.

use std::collections::BTreeMap;

use super::lists::LIST_OR_TUPLE;
use super::{Call, Function, Reach, any, list_of, parameter, string, wrong_type};
use crate::problem::{Outcome, Problem};
use crate::text::{Text, quoted};
use crate::types::{AttributeType, Kind, Type};
use crate::value::Value;

pub(super) const MAP_OR_OBJECT: &str = "a map or an object";

pub(super) fn functions() -> Vec<Function> {
    let (map, outer) = (|| any("map").with_marks(), Reach::OuterLevel);
    let lists_by_key = Type::map(Type::list(Type::String));
    let keys_and_values = [list_of(Type::String, "keys").with_marks(), any("values").with_marks()];
    vec![
        Function::generic("keys", [map().or_unknown()], |it| parts_type(&it[0], |_| Type::String), keys)
            .reaching(outer),
        Function::generic("values", [map()], |it| parts_type(&it[0], Type::clone), values).reaching(outer),
        Function::generic("lookup", [map(), string("key").with_marks()], lookup_type, lookup)
            .and_any_number_of(any("default").or_null().or_unknown().with_marks())
            .maybe_null()
            .reaching(Reach::OneElement),
        Function::generic("merge", [], merge_type, merge)
            .and_any_number_of(any("maps").or_null().with_marks())
            .reaching(outer),
        Function::generic("zipmap", keys_and_values, zipmap_type, zipmap).reaching(outer),
        Function::new("transpose", [parameter("map", lists_by_key.clone())], lists_by_key, transpose),
    ]
}

/// A list for a map, and a tuple for an object.
fn parts_type(map: &Value, of_part: fn(&Type) -> Type) -> Outcome<Type> {
    match map.ty() {
        Type::Map(element) => Ok(Type::list(of_part(element))),
        Type::Object(attributes) => Ok(Type::tuple(attributes.iter().map(|it| of_part(it.ty())))),
        _ => Err(wrong_type(0, map, MAP_OR_OBJECT)),
    }
}

fn keys(call: &Call) -> Outcome<Value> {
    let keys = match call[0].ty() {
        Type::Object(attributes) => Value::tuple(attributes.iter().map(|it| Value::from_text(it.name.clone()))),
        _ if !call[0].is_known() => call.unknown(),
        _ => Value::list_of_strings(call[0].entries().iter().map(|(key, _)| Value::from_text(key.clone()))),
    };
    Ok(keys.marked(call.marks()))
}

fn values(call: &Call) -> Outcome<Value> {
    let values = call[0].parts().cloned().collect();
    Ok(if call[0].kind() == Kind::Map { Value::list(values, call.element())? } else { Value::tuple(values) }
        .marked(call.marks()))
}

fn no_such_key(key: &Value) -> Problem {
    let key = key.clone();
    Problem::deferred(move || {
        let shown = key.as_str().filter(|_| key.marks().is_empty()).map_or_else(|| key.to_string(), quoted);
        format!("there is no key {shown}, and no default is given")
    })
}

fn lookup_type(arguments: &[Value]) -> Outcome<Type> {
    let (map, key, default) = (&arguments[0], &arguments[1], arguments.get(2));
    match (map.kind(), key.as_str()) {
        _ if arguments.len() > 3 => Err("it takes a map, a key and at most one default".into()),
        (Kind::Map, _) => {
            let element = map.ty().element().unwrap_or(&Type::Any);
            default.map(|it| it.convert(element)).transpose().map_err(|it| it.in_argument(2))?;
            Ok(element.clone())
        }
        (Kind::Object, None) => Ok(Type::Any),
        (Kind::Object, Some(name)) => {
            let own = if map.is_known() { map.get(name).map(Value::ty) } else { map.ty().attribute(name) };
            own.or(default.map(Value::ty)).cloned().ok_or_else(|| no_such_key(key))
        }
        _ => Err(wrong_type(0, map, MAP_OR_OBJECT)),
    }
}

fn lookup(call: &Call) -> Outcome<Value> {
    let found = match (call[0].get(call.text(1)), call.get(2)) {
        (Some(found), _) => found.clone(),
        (None, Some(default)) => default.convert(&call.returns)?,
        (None, None) => return Err(no_such_key(&call[1])),
    };
    Ok(found.marked(call[0].marks() | call[1].marks()))
}

/// Maps of one type merge into a map. Anything else merges into an object.
fn merge_type(maps: &[Value]) -> Outcome<Type> {
    for (at, map) in maps.iter().enumerate() {
        match map.kind() {
            Kind::Any => return Ok(Type::Any),
            Kind::Map | Kind::Object => {}
            _ => return Err(wrong_type(at, map, MAP_OR_OBJECT)),
        }
    }
    let is_known = maps.iter().all(Value::is_known);
    if is_known && maps.iter().any(|map| map.kind() == Kind::Object && !map.is_null()) {
        // The body does not need it, and it would cost as much as the merge.
        return Ok(Type::Any);
    } else if let Some(first) = maps.first().filter(|first| maps.iter().all(|map| map.ty() == first.ty())) {
        return Ok(first.ty().clone());
    }
    let mut attributes = Vec::new();
    for map in maps.iter().filter(|map| !map.is_null()) {
        match map.ty() {
            Type::Object(own) => attributes.extend_from_slice(own),
            _ if !map.is_known() => return Ok(Type::Any),
            _ => attributes.extend(map.entries().iter().map(|(key, it)| AttributeType::required(key, it.ty().clone()))),
        }
    }
    Ok(Type::object(attributes))
}

fn merge(call: &Call) -> Outcome<Value> {
    let given = || call.iter().enumerate().filter(|(_, map)| !map.is_null());
    if given().next().is_none() && matches!(&call.returns, Type::Object(attributes) if !attributes.is_empty()) {
        return Err("every argument is null, so the result cannot have the attributes of their type".into());
    }
    call.will_build(given().map(|(_, map)| map.own_size()).sum())?;
    let mut entries = Vec::new();
    for (at, map) in given() {
        entries.extend_from_slice(map.entries());
        // After a bare null, OpenTofu checks no more types, and takes whatever has strings for keys.
        let entry = |(key, item): (Value, &Value)| key.as_text().map(|key| (key.clone(), item.clone()));
        let as_entries = map.keyed_parts().take(map.items().len()).map(entry).collect::<Option<Vec<_>>>();
        entries.extend(
            as_entries.filter(|_| !map.kind().is_primitive()).ok_or_else(|| wrong_type(at, map, MAP_OR_OBJECT))?,
        );
    }
    let merged =
        if call.returns.kind() == Kind::Map { Value::map(entries, call.element())? } else { Value::object_of(entries) };
    Ok(merged.marked(given().map(|(_, map)| map.marks()).collect()))
}

fn zipped<T: Clone>(keys: &Value, values: &[T]) -> Outcome<Vec<(Text, T)>> {
    if keys.items().len() != values.len() {
        return Err("there must be as many keys as values".into());
    }
    let entry = |(key, value): (&Value, &T)| key.as_text().map(|key| (key.clone(), value.clone()));
    keys.items()
        .iter()
        .zip(values)
        .map(entry)
        .collect::<Option<_>>()
        .ok_or_else(|| Problem::from("one is null").in_argument(0))
}

fn zipmap_type(arguments: &[Value]) -> Outcome<Type> {
    match arguments[1].ty() {
        Type::List(element) => Ok(Type::Map(element.clone())),
        Type::Tuple(_) if !arguments[0].is_wholly_known() => Ok(Type::Any),
        Type::Tuple(types) => Ok(Type::object(
            zipped(&arguments[0], types)?.into_iter().map(|(key, ty)| AttributeType::required(&key, ty)),
        )),
        _ => Err(wrong_type(1, &arguments[1], LIST_OR_TUPLE)),
    }
}

fn zipmap(call: &Call) -> Outcome<Value> {
    if !call[0].is_wholly_known() {
        return Ok(call.unknown().marked(call.marks()));
    }
    let entries = zipped(&call[0], call[1].items())?;
    let result =
        if call[1].kind() == Kind::List { Value::map(entries, call.element())? } else { Value::object_of(entries) };
    Ok(result.marked(call[0].all_marks() | call[1].marks()))
}

fn transpose(call: &Call) -> Outcome<Value> {
    if !call[0].is_wholly_known() {
        return Ok(call.unknown());
    }
    let mut keys_by_item = BTreeMap::<Text, Vec<Value>>::new();
    for (key, list) in call[0].entries() {
        if list.is_null() || list.items().iter().any(Value::is_null) {
            return Err(Problem::from(format!("there is a null under the key {}", call.shown(key))).in_argument(0));
        }
        for item in list.items().iter().filter_map(Value::as_text) {
            keys_by_item.entry(item.clone()).or_default().push(Value::from_text(key.clone()));
        }
    }
    Value::map(
        keys_by_item.into_iter().map(|(item, keys)| (item, Value::list_of_strings(keys))).collect(),
        call.element(),
    )
}
