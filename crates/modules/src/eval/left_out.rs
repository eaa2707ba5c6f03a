//! What outputs see of the instances that a run's targets or excludes leave out.
//!
//! A target on `web[0]` leaves `web[1]` out, and so `web` has no value for other resources to depend on. An output such as
//! `web[0].ip` must still follow the change, so it sees the instances that are left out as they are stored.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use stepwright::model::Entry;
use stepwright_hcl::{Type, Value};
use stepwright_internal::address::{Address, InstanceKey, Mode};

use super::{BlockInstance, Evaluation, Instance, Outcome, Stop, View, repeat};
use crate::config::RepetitionKind;
use crate::graph::{Graph, NodeId, ResourceNode};
use crate::stored::{Stored, StoredResources};
use crate::targets::Targets;
use crate::tree::ROOT;

pub(crate) struct LeftOut {
    /// By the address of their block in its instance of the module.
    objects: HashMap<Address, Vec<(InstanceKey, Arc<Entry>)>>,
    /// By node: whether it depends on a block that is wholly left out.
    out_of_reach: Vec<bool>,
    /// The nodes that were given an unknown for something that exists, such as a data source that is not read.
    gaps: Mutex<HashSet<NodeId>>,
}

impl LeftOut {
    pub(crate) fn new(graph: &Graph, targets: &Targets, in_state: &StoredResources) -> LeftOut {
        let mut objects = HashMap::<_, Vec<_>>::new();
        for Stored { entry, address, .. } in &in_state.objects {
            if entry.is_current() && entry.exists() && !targets.includes(graph.find_resource(address), address) {
                let block = address.clone().with_key(InstanceKey::None);
                objects.entry(block).or_default().push((address.key().clone(), entry.clone()));
            }
        }
        LeftOut { objects, out_of_reach: targets.out_of_reach(graph), gaps: Mutex::default() }
    }

    /// Whether the run takes in some of each block that the node `id` depends on.
    pub(super) fn reaches(&self, id: NodeId) -> bool {
        !self.out_of_reach[id]
    }

    /// The value of the root output `id`. It is unavailable where it could not be told truly.
    pub(super) fn output(&self, evaluation: &Evaluation, id: NodeId, name: &str) -> Outcome {
        let value = evaluation.value(&evaluation.root, id, View::WithLeftOut)?;
        // The state says that a value is secret, and not whether the configuration calls it sensitive.
        if !value.all_marks().is_empty() && !evaluation.graph.config(ROOT).outputs[name].is_sensitive {
            return Err(Stop::Unavailable);
        }
        if value.is_wholly_known() {
            return Ok(value);
        }
        let may_stay = !value.is_known() || self.has_gap(&evaluation.graph, id);
        match (may_stay, evaluation.outside.is_applying) {
            (true, false) => Ok(Value::unknown(value.ty().clone()).marked(value.all_marks())),
            (true, true) => Err(Stop::Unavailable),
            (false, false) => Ok(value),
            (false, true) => Ok(with_nulls_for_unknowns(&value)),
        }
    }

    /// The output `id` of an instance of a module. One that the run does not touch must not fail the others.
    pub(super) fn module_output(&self, evaluation: &Evaluation, called: &Arc<Instance>, id: NodeId) -> Outcome {
        let value = evaluation.value(called, id, View::WithLeftOut);
        if value.is_ok() || !is_untouched(&evaluation.graph, called) {
            return value;
        }
        self.gaps().insert(id);
        Ok(Value::unknown(Type::Any))
    }

    fn gaps(&self) -> MutexGuard<'_, HashSet<NodeId>> {
        self.gaps.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the value of a node, once it is worked out, is made from a gap. A resource's attributes never are.
    fn has_gap(&self, graph: &Graph, id: NodeId) -> bool {
        let (mut due, mut seen) = (vec![id], HashSet::from([id]));
        while let Some(id) = due.pop() {
            due.extend(graph.nodes[id].needs().filter(|need| graph.resource(id).is_none() && seen.insert(*need)));
        }
        !self.gaps().is_disjoint(&seen)
    }

    /// The value of the block `id`, of the instances that the run takes in and those that are stored.
    pub(super) fn block(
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
        let unknown = || Value::unknown(resource.shape.ty.clone());
        let is_stored = resource.address.mode == Mode::Managed;
        self.gaps().extend((!is_stored).then_some(id));
        let mut values: BTreeMap<InstanceKey, Value> = stored.map(read).collect();
        for block in instance.blocks(&evaluation.graph, id) {
            match block.handle() {
                Some(_) => _ = values.insert(block.key.clone(), block.value(evaluation, View::Real)?),
                None => values.extend((!is_stored).then(|| (block.key.clone(), unknown()))),
            }
        }
        let values = match evaluation.graph.repetition(id).map(|(_, kind, _)| kind) {
            _ if values.is_empty() && !is_stored => return Ok(Value::unknown(Type::Any)),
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

/// Whether the run takes in no resource of this instance of a module, nor of any within it.
fn is_untouched(graph: &Graph, called: &Arc<Instance>) -> bool {
    called.with_descendants(graph).iter().all(|instance| {
        let resources = graph.modules[instance.module].all.iter().filter(|id| graph.resource(**id).is_some());
        resources.flat_map(|id| instance.blocks(graph, *id)).all(|block| block.handle().is_none())
    })
}

/// What is still unknown after a run belongs to an instance that is not made yet.
fn with_nulls_for_unknowns(value: &Value) -> Value {
    let known = match value.ty() {
        _ if value.is_wholly_known() => return value.clone(),
        _ if !value.is_known() => Value::null(value.ty().clone()),
        Type::Object(_) | Type::Map(_) => {
            Value::object(value.entries().iter().map(|(key, it)| (key, with_nulls_for_unknowns(it))))
        }
        _ => Value::tuple(value.items().iter().map(with_nulls_for_unknowns)),
    };
    known.convert(value.ty()).unwrap_or(known).marked(value.marks())
}

fn index_of(key: &InstanceKey) -> Option<usize> {
    if let InstanceKey::Index(index) = key { Some(*index) } else { None }
}
