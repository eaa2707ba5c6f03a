//! The proposed new state: the configuration, with computed values carried over from the prior state.

use stepwright::{Map, Value};

use crate::schema::{Block, Property, Type};

/// Both objects are free of secret marks. For a create, `prior` is empty.
pub(crate) fn proposed(block: &Block, prior: &Map, config: &Map) -> Map {
    block.object(|property| {
        let (prior, config) = (&prior[&property.name], &config[&property.name]);
        match property.nested() {
            _ if property.write_only => Value::Null,
            _ if property.computed && config.is_null() && !was_configured(property, prior) => prior.clone(),
            Some(_) => nested(&property.value_type, prior, config),
            None => config.clone(),
        }
    })
}

fn nested(declared: &Type, prior: &Value, config: &Value) -> Value {
    let (no_object, prior_items) = (Map::new(), prior.as_items().unwrap_or_default());
    let prior_map = prior.as_map().unwrap_or(&no_object);
    match (declared, config) {
        (Type::Object(block), Value::Map(config)) => proposed(block, prior_map, config).into(),
        (Type::Map(item), Value::Map(config)) => config.map_values(|key, it| nested(item, &prior_map[key], it)).into(),
        (Type::List(item), Value::List(config)) => {
            let priors = prior_items.iter().chain(std::iter::repeat(&Value::Null));
            Value::list(config.iter().zip(priors).map(|(config, prior)| nested(item, prior, config)))
        }
        (Type::Set(item), Value::Set(config)) => {
            let mut unused: Vec<&Value> = prior_items.iter().collect();
            Value::set(config.iter().map(|config| {
                let place = unused.iter().position(|prior| could_come_from(item, prior, config));
                nested(item, place.map_or(&Value::Null, |place| unused.remove(place)), config)
            }))
        }
        _ => config.clone(),
    }
}

/// Whether the value of an optional nested attribute holds anything that only a program can set.
fn was_configured(property: &Property, prior: &Value) -> bool {
    fn holds_input(declared: &Type, value: &Value) -> bool {
        match (declared, value) {
            (Type::Object(block), Value::Map(object)) => block.properties().iter().any(|it| {
                let value = &object[&it.name];
                !value.is_null() && (!it.computed || it.nested().is_some() && holds_input(&it.value_type, value))
            }),
            (Type::List(item) | Type::Set(item) | Type::Map(item), _) => {
                value.children().any(|it| holds_input(item, it))
            }
            _ => false,
        }
    }
    property.optional && property.nested().is_some() && holds_input(&property.value_type, prior)
}

/// Whether the two differ only in computed attributes that `config` leaves null.
fn could_come_from(declared: &Type, prior: &Value, config: &Value) -> bool {
    match (declared, prior, config) {
        _ if prior == config => true,
        (Type::Object(block), Value::Map(prior), Value::Map(config)) => block.properties().iter().all(|property| {
            let (prior, config) = (&prior[&property.name], &config[&property.name]);
            prior == config
                || property.computed && config.is_null()
                || property.nested().is_some() && could_come_from(&property.value_type, prior, config)
        }),
        (Type::List(item), Value::List(prior), Value::List(config)) => {
            prior.len() == config.len() && prior.iter().zip(config.iter()).all(|(a, b)| could_come_from(item, a, b))
        }
        (Type::Map(item), Value::Map(prior), Value::Map(config)) => {
            prior.keys().eq(config.keys()) && prior.iter().all(|(key, it)| could_come_from(item, it, &config[key]))
        }
        // The items of an inner set cannot be paired, so it must be equal.
        _ => false,
    }
}
