//! `count`, `for_each` and `enabled`: which instances a block has, and the one value that they make.

use stepwright_hcl::{Marks, Type, Value};
use stepwright_internal::address::InstanceKey;

use super::{Evaluation, Instance, Members};
use crate::config::RepetitionKind;
use crate::graph::NodeId;

const MOST_INSTANCES: usize = 1_000_000;

/// A number, a bool, or a map or object by the instances' keys; unknown unless those are known.
pub(super) fn checked(kind: RepetitionKind, value: &Value) -> Result<Value, String> {
    let name = kind.name();
    if value.marks().contains(Marks::EPHEMERAL) {
        return Err(format!("`{name}` cannot be ephemeral, since the instances are stored"));
    }
    if value.marks().contains(Marks::SENSITIVE) && kind != RepetitionKind::Count {
        return Err(format!("`{name}` cannot be sensitive, since the instances are shown"));
    }
    if value.is_null() {
        return Err(format!("`{name}` cannot be null"));
    }
    match kind {
        RepetitionKind::Enabled => value.convert(&Type::Bool).map_err(|_| "`enabled` must be true or false".into()),
        RepetitionKind::ForEach => by_keys(value),
        RepetitionKind::Count => {
            let is_in_range = |it: &Value| !it.is_known() || count_of(it).is_some_and(|count| count <= MOST_INSTANCES);
            let count = value.convert(&Type::Number).ok().filter(is_in_range);
            count.ok_or_else(|| format!("`count` must be a whole number from 0 to {MOST_INSTANCES}"))
        }
    }
}

fn count_of(value: &Value) -> Option<usize> {
    usize::try_from(value.as_number()?.to_i64()?).ok()
}

fn by_keys(value: &Value) -> Result<Value, String> {
    if value.entries().len() + value.items().len() > MOST_INSTANCES {
        return Err(format!("`for_each` is past the limit of {MOST_INSTANCES} instances"));
    }
    // An object's type costs as much as the object, and this is asked of large ones.
    if !value.entries().is_empty() {
        return Ok(value.clone());
    }
    match value.ty() {
        Type::Map(_) | Type::Object(_) | Type::Any => Ok(value.clone()),
        Type::Set(element)
            if matches!(**element, Type::String | Type::Any) || (value.is_known() && value.items().is_empty()) =>
        {
            if !value.is_wholly_known() {
                return Ok(Value::unknown(Type::Any));
            }
            let entries = value.items().iter().map(|item| Some((item.as_str()?, item.clone())));
            let entries = entries.collect::<Option<Vec<_>>>().ok_or("a set for `for_each` cannot have a null in it")?;
            Ok(Value::object(entries).marked(value.marks()))
        }
        Type::List(_) | Type::Tuple(_) => {
            Err("`for_each` takes a map or a set of strings; `toset` makes a set of a list".into())
        }
        _ => Err("`for_each` takes a map or a set of strings".into()),
    }
}

/// The keys of the instances that a [`checked`] value gives, in order. An unknown gives one with no key, to stand for all.
pub(crate) fn keys_of(kind: RepetitionKind, value: &Value) -> Vec<InstanceKey> {
    match kind {
        _ if !value.is_known() => vec![InstanceKey::None],
        RepetitionKind::Count => (0..count_of(value).unwrap_or_default()).map(InstanceKey::Index).collect(),
        RepetitionKind::ForEach => value.entries().iter().map(|(name, _)| InstanceKey::Name(name.clone())).collect(),
        RepetitionKind::Enabled => Vec::from_iter((value.as_bool() == Some(true)).then_some(InstanceKey::None)),
    }
}

/// What a reference to the whole block `id` gives, from the value of each instance. Those have the type `ty`.
pub(super) fn gathered(
    evaluation: &Evaluation,
    instance: &Instance,
    id: NodeId,
    values: Vec<(InstanceKey, Value)>,
    ty: &Type,
) -> Value {
    let repetition = evaluation.graph.repetition(id);
    let decided = repetition.and_then(|(repeat, ..)| instance.cell(&evaluation.graph, repeat).members.get());
    let mut values = values.into_iter();
    match repetition.map(|(_, kind, _)| kind) {
        _ if matches!(decided, Some(Members::Decided(value)) if !value.is_known()) => Value::unknown(Type::Any),
        Some(RepetitionKind::Count) => Value::tuple(values.map(|(_, value)| value)),
        Some(RepetitionKind::ForEach) => Value::object(
            values
                .filter_map(|(key, value)| if let InstanceKey::Name(name) = key { Some((name, value)) } else { None }),
        ),
        _ => values.next().map_or(Value::null(ty.clone()), |(_, value)| value),
    }
}
