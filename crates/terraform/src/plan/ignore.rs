//! `ignoreChanges` as Terraform has it: the values come from the prior state, not the prior inputs.

use stepwright::model::{Options, Segment};
use stepwright::{Map, Path, Value};
use stepwright_internal::wording::suggestion;

use crate::schema::{Block, Property, Type};

const INTO_A_SET: &str = "leads into a set, whose items have no place; ignore the whole set";

/// The places whose changes are ignored, spelt as the state is shaped.
#[derive(Default)]
pub(crate) struct Ignored {
    all: bool,
    paths: Vec<Vec<Segment>>,
}

impl Ignored {
    /// Reads a program's paths, and warns of each that can have no effect.
    pub(crate) fn new(block: &Block, paths: &[Path], mut warn: impl FnMut(String)) -> Ignored {
        let mut ignored = Ignored::default();
        for path in paths {
            let mut spelt = Vec::new();
            match spell_in_object(block, path.segments(), &mut spelt) {
                Ok(()) if spelt == [Segment::Any] => ignored.all = true,
                Ok(()) => ignored.paths.push(spelt),
                Err(reason) => warn(format!("ignoreChanges: {path} {reason}")),
            }
        }
        ignored
    }

    /// `config`, with the ignored values as they are in `prior`.
    pub(crate) fn in_config(&self, block: &Block, config: &Map, prior: &Map) -> Map {
        if !self.all {
            return self.in_state(block, config, prior);
        }
        block.rewrite(prior, &|property, value| Some(if property.is_settable() { value } else { Value::Null }))
    }

    /// `state`, with the ignored values as they are in `prior`.
    pub(crate) fn in_state(&self, block: &Block, state: &Map, prior: &Map) -> Map {
        let start = if self.all { prior } else { state };
        self.paths.iter().fold(start.clone(), |state, path| in_object(block, &state, prior, path))
    }
}

/// Warns of each entry of `replaceOnChanges` and `additionalSecretOutputs` that can have no effect.
/// The engine applies those, and knows no schema.
pub(crate) fn check_other_options(block: &Block, options: &Options, mut warn: impl FnMut(String)) {
    for path in options.replace_on_changes.iter().filter(|path| path.property() != Some("#initerror")) {
        let mut spelt = Vec::new();
        match spell_in_object(block, path.segments(), &mut spelt) {
            Err(reason) if reason != INTO_A_SET => warn(format!("replaceOnChanges: {path} {reason}")),
            Ok(()) if !path.segments().starts_with(&spelt) => {
                warn(format!("replaceOnChanges: {path} names no property; did you mean `{}`?", Path::from_iter(spelt)));
            }
            _ => {}
        }
    }
    for name in options.additional_secret_outputs.iter().filter(|name| *name != "id") {
        if let Err(reason) = property_named(block, name) {
            warn(format!("additionalSecretOutputs: {name} {reason}"));
        }
    }
}

fn property_named<'a>(block: &'a Block, name: &str) -> Result<&'a Property, String> {
    let hint = || suggestion(name, block.properties().iter().map(|it| &*it.name));
    block.property(name).ok_or_else(|| format!("names no property{}", hint()))
}

fn spell_in_object(block: &Block, path: &[Segment], spelt: &mut Vec<Segment>) -> Result<(), String> {
    match path {
        [Segment::Key(name), rest @ ..] => {
            let property = property_named(block, name)?;
            spelt.push(path[0].clone());
            spell_in_property(property, rest, spelt)
        }
        [Segment::Index(_), ..] => Err("names no property: it has an index where a name belongs".into()),
        _ => {
            spelt.extend_from_slice(path);
            Ok(())
        }
    }
}

fn spell_in_property(property: &Property, path: &[Segment], spelt: &mut Vec<Segment>) -> Result<(), String> {
    match (&property.value_type, path) {
        (Type::List(item) | Type::Set(item), [first, rest @ ..]) if property.is_single_block() => {
            let skips_index = matches!(first, Segment::Key(_));
            spelt.push(if skips_index { Segment::Index(0) } else { first.clone() });
            spell(item, if skips_index { path } else { rest }, spelt)
        }
        (whole, _) => spell(whole, path, spelt),
    }
}

fn spell(declared: &Type, path: &[Segment], spelt: &mut Vec<Segment>) -> Result<(), String> {
    let Some((first, rest)) = path.split_first() else { return Ok(()) };
    let inner = match (declared, first) {
        (Type::Object(block), _) => return spell_in_object(block, path, spelt),
        (Type::Set(_), Segment::Any) if rest.is_empty() => return Ok(()),
        (Type::Set(_), _) => return Err(INTO_A_SET.into()),
        (Type::List(_), Segment::Key(_)) => return Err("names no property: a list needs an index, or [*]".into()),
        (Type::List(item), _) | (Type::Map(item), Segment::Key(_) | Segment::Any) => item,
        (Type::Dynamic | Type::Tuple(_), _) => &Type::Dynamic,
        _ => return Err(format!("names no property: there is no such part in {}", declared.kind())),
    };
    spelt.push(first.clone());
    spell(inner, rest, spelt)
}

fn picks(segment: &Segment, key: &str) -> bool {
    matches!(segment, Segment::Key(name) if **name == *key) || *segment == Segment::Any
}

fn in_object(block: &Block, new: &Map, prior: &Map, path: &[Segment]) -> Map {
    new.map_values(|name, value| match (path.split_first(), block.property(name)) {
        (Some((first, rest)), Some(property)) if picks(first, name) => {
            restore(&property.value_type, value, &prior[name], rest)
        }
        _ => value.clone(),
    })
}

/// A final map key is added or removed to match `prior`. Any other path must exist on both sides.
fn restore(declared: &Type, new: &Value, prior: &Value, path: &[Segment]) -> Value {
    let Some((first, rest)) = path.split_first() else { return prior.clone() };
    let item = match declared {
        Type::List(item) | Type::Set(item) | Type::Map(item) => item,
        _ => &Type::Dynamic,
    };
    let in_items = |new: &[Value], prior: &[Value]| -> Vec<Value> {
        let restored = new.iter().enumerate().map(|(place, it)| match prior.get(place) {
            Some(prior) if [Segment::Index(place), Segment::Any].contains(first) => restore(item, it, prior, rest),
            _ => it.clone(),
        });
        restored.collect()
    };
    let restored = match (declared, new.plain(), prior.plain()) {
        (Type::Object(block), Value::Map(new), Value::Map(prior)) => in_object(block, new, prior, path).into(),
        (Type::Map(_), Value::Map(_) | Value::Null, Value::Map(_) | Value::Null)
        | (_, Value::Map(_), Value::Map(_))
            if rest.is_empty() =>
        {
            let part = |map: &Value, picked| {
                map.as_map().map(|map| map.filtered(|key, _| picks(first, key) == picked)).unwrap_or_default()
            };
            let map = part(new, false).merged(&part(prior, true));
            if map.is_empty() && new.is_null() { Value::Null } else { map.into() }
        }
        (_, Value::Map(new), Value::Map(prior)) => {
            let restored = new.map_values(|key, it| match prior.get(key) {
                Some(prior) if picks(first, key) => restore(item, it, prior, rest),
                _ => it.clone(),
            });
            restored.into()
        }
        (_, Value::List(new), Value::List(prior)) => Value::list(in_items(new, prior)),
        (_, Value::Set(new), Value::Set(prior)) if (new.len(), prior.len()) == (1, 1) => {
            Value::set(in_items(new, prior))
        }
        _ => return new.clone(),
    };
    restored.secret_if(new.is_secret() || prior.is_secret())
}
