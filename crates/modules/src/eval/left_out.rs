//! What outputs see of the instances that a run's targets or excludes leave out.
//!
//! A target on `web[0]` leaves `web[1]` out, and so `web` has no value for other resources to rest on. An output such as
//! `web[0].ip` must still follow the change, so it sees the instances that are left out as they are stored.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use stepwright::model::Entry;
use stepwright_hcl::{Type, Value};
use stepwright_internal::address::{Address, InstanceKey, Mode};

use super::{BlockInstance, Evaluation, Instance, Outcome, View, repeat};
use crate::config::RepetitionKind;
use crate::estate::{Estate, Stored};
use crate::graph::{Graph, NodeId, ResourceNode};
use crate::targets::Targets;

pub(crate) struct LeftOut {
    /// By the address of their block in its instance of the module.
    objects: HashMap<Address, Vec<(InstanceKey, Arc<Entry>)>>,
    /// The root outputs that rest on no block which is wholly left out, each with its stored value.
    pub(super) outputs: HashMap<NodeId, Value>,
}

impl LeftOut {
    pub(crate) fn new(
        graph: &Graph,
        targets: &Targets,
        estate: &Estate,
        stored_output: impl Fn(&str) -> Value,
    ) -> LeftOut {
        let mut objects = HashMap::<_, Vec<_>>::new();
        for Stored { entry, address } in &estate.objects {
            if entry.is_current() && entry.exists() && !targets.includes(graph.find_resource(address), address) {
                let block = address.clone().with_key(InstanceKey::None);
                objects.entry(block).or_default().push((address.key().clone(), entry.clone()));
            }
        }
        let out_of_reach = targets.out_of_reach(graph);
        let outputs = graph.root_outputs().filter(|(_, id)| !out_of_reach[*id]);
        LeftOut { objects, outputs: outputs.map(|(name, id)| (id, stored_output(name))).collect() }
    }

    /// The value of the block `id`, of the instances that the run takes in and those that are stored.
    pub(super) fn value_of(
        &self,
        evaluation: &Evaluation,
        instance: &Arc<Instance>,
        id: NodeId,
        resource: &ResourceNode,
    ) -> Outcome {
        let block = |key: &InstanceKey| BlockInstance::new(instance, id, key.clone());
        let stored = self.objects.get(&block(&InstanceKey::None).address(&evaluation.graph)).into_iter().flatten();
        let read = |(key, entry): &(InstanceKey, Arc<Entry>)| {
            (key.clone(), block(key).read(resource, &entry.object.outputs, &entry.object.private, true))
        };
        let mut values: BTreeMap<InstanceKey, Value> = stored.map(read).collect();
        for block in instance.blocks(&evaluation.graph, id).iter().filter(|it| it.handle().is_some()) {
            values.insert(block.key.clone(), block.value(evaluation, View::Real)?);
        }
        let unknown = || Value::unknown(resource.shape.ty.clone());
        let values = match evaluation.graph.repetition(id).map(|(_, kind, _)| kind) {
            // Only managed resources are stored, so nothing tells which instances another kind has.
            _ if values.is_empty() && resource.address.mode != Mode::Managed => return Ok(Value::unknown(Type::Any)),
            Some(RepetitionKind::Count) => {
                let length = values.keys().filter_map(index_of).max().map_or(0, |last| last + 1);
                let keys = (0..length).map(InstanceKey::Index);
                keys.map(|key| (key.clone(), values.remove(&key).unwrap_or_else(unknown))).collect()
            }
            Some(RepetitionKind::ForEach) => values.into_iter().collect(),
            _ => return Ok(values.remove(&InstanceKey::None).unwrap_or_else(unknown)),
        };
        Ok(repeat::gathered(evaluation, instance, id, values, &resource.shape.ty))
    }
}

/// `value`, with each unknown part as it was `before`, or else null. An instance that is not made yet leaves such parts, and
/// so does a data source that is not read.
pub(super) fn filled_in(value: &Value, before: &Value) -> Value {
    let part = |part: &Value, earlier: Option<&Value>| {
        filled_in(part, &earlier.map_or(Value::null(Type::Any), |it| it.clone().marked(before.marks())))
    };
    let filled = match value.ty() {
        _ if value.is_wholly_known() => return value.clone(),
        _ if !value.is_known() => before.clone(),
        Type::Object(_) | Type::Map(_) => {
            Value::object(value.entries().iter().map(|(key, it)| (key, part(it, before.get(key)))))
        }
        Type::Set(_) => Value::tuple(value.items().iter().map(|it| part(it, None))),
        _ => Value::tuple(value.items().iter().enumerate().map(|(at, it)| part(it, before.items().get(at)))),
    };
    filled.convert(value.ty()).unwrap_or(filled).marked(value.marks())
}

fn index_of(key: &InstanceKey) -> Option<usize> {
    if let InstanceKey::Index(index) = key { Some(*index) } else { None }
}
