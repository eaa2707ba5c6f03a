//! Whether a provider's plan respects the configuration.

use stepwright::{Map, Path, Value};

use crate::location::Location;
use crate::schema::{Block, Property, Type};

/// Where a plan breaks the rules, and how.
pub(crate) type Violation = (Path, &'static str);

/// A configured value must be planned as configured or as it was, only computed attributes may be
/// filled in, and nested objects must stay as many, except in a set of blocks. All three objects are free of secret marks.
pub(crate) fn check(block: &Block, prior: &Map, config: &Map, planned: &Map) -> Result<(), Violation> {
    object(block, [prior, config, planned], &Location::ROOT)
}

fn object(block: &Block, objects: [&Map; 3], location: &Location<'_>) -> Result<(), Violation> {
    block
        .properties()
        .iter()
        .try_for_each(|it| property(it, objects.map(|object| &object[&it.name]), &location.key(&it.name)))
}

fn property(
    property: &Property,
    values @ [prior, config, planned]: [&Value; 3],
    location: &Location<'_>,
) -> Result<(), Violation> {
    let unchanged = planned == prior && !prior.is_null() && !config.is_null() && !property.is_block();
    if planned == config || unchanged || property.write_only || property.computed && config.is_null() {
        return Ok(());
    }
    match property.nested() {
        _ if config.is_null() => Err((location.path(), "a value for a property that is neither set nor computed")),
        // Terraform takes a set of blocks on trust, and providers rely on that to add and drop items.
        Some(_) if property.is_block() && matches!((config, planned), (Value::Set(_), Value::Set(_))) => Ok(()),
        Some(_) => nested(&property.value_type, values, location),
        None if !property.is_settable() => Ok(()),
        None => Err((location.path(), "a value that is neither the configured one nor the prior one")),
    }
}

fn nested(declared: &Type, [prior, config, planned]: [&Value; 3], location: &Location<'_>) -> Result<(), Violation> {
    let no_object = Map::new();
    let prior_map = prior.as_map().unwrap_or(&no_object);
    match (declared, config, planned) {
        _ if config == planned => Ok(()),
        (Type::Object(block), Value::Map(config), Value::Map(planned)) => {
            object(block, [prior_map, config, planned], location)
        }
        (Type::Map(item), Value::Map(config), Value::Map(planned)) if config.keys().eq(planned.keys()) => config
            .iter()
            .try_for_each(|(key, it)| nested(item, [&prior_map[key], it, &planned[key]], &location.key(key))),
        (Type::List(item), Value::List(config), Value::List(planned)) if config.len() == planned.len() => {
            (0..config.len()).try_for_each(|place| {
                let prior = prior.as_items().and_then(|items| items.get(place)).unwrap_or(&Value::Null);
                nested(item, [prior, &config[place], &planned[place]], &location.index(place))
            })
        }
        // The items of sets cannot be paired, and those that hold unknowns may merge.
        (Type::Set(_), Value::Set(given), Value::Set(items)) if given.len() == items.len() || config.has_unknown() => {
            Ok(())
        }
        _ => Err((location.path(), "other nested objects than those configured")),
    }
}
