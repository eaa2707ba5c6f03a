//! Reading the engine's values as the language's, by a schema or a stated type.

use stepwright::model::Segment;
use stepwright::{Map, Path};
use stepwright_hcl::{Marks, Value};
use stepwright_terraform::schema::{self, Block, Property};

use super::{EngineValue, converted, language_type, to_language_by_looks};

/// A value of the type in this `notation`; by its looks if it does not have that type.
pub(crate) fn to_language_as(value: &EngineValue, notation: &EngineValue) -> Value {
    let stated = notation.as_str().and_then(|it| schema::Type::parse(it.as_bytes()));
    stated
        .and_then(|it| Reader { types: &[] }.exactly(value, &it, &Path::default()))
        .unwrap_or_else(|| to_language_by_looks(value))
}

/// Reads a provider's values by their schema. What the schema calls sensitive is marked sensitive, and any other secret
/// is marked concealed.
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
        let path = path_if_dynamic(outer, &property.value_type, || Segment::Key(property.name.clone()));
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
            self.exactly(value, declared, &path_if_dynamic(path, declared, segment))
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
fn path_if_dynamic(outer: &Path, inner: &schema::Type, segment: impl FnOnce() -> Segment) -> Path {
    if inner.has_dynamic() { outer.join(segment()) } else { Path::default() }
}
