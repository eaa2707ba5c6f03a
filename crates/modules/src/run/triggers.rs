//! Carrying `replace_triggered_by` over to a further round, in which what set it off is no longer changing.

use stepwright::{Map, Registered, Snapshot, Value};

use crate::eval::{Absence, Answerer, Evaluation};

/// The note's name in the state. For each deferred block, it has each trigger that has changed since the block was last
/// in a run, with the attributes that the trigger had then; those are null if it is new.
pub(super) const NOTE: &str = "terraformTriggers";

/// What earlier rounds have noted for the block at this address.
pub(crate) fn owed_to(stored: &Snapshot, block: &str) -> Map {
    stored.origin[NOTE].as_map().and_then(|all| all[block].as_map()).cloned().unwrap_or_default()
}

/// The note for the next run.
pub(super) fn still_owed(evaluation: &Evaluation, stored: &Snapshot) -> Map {
    let (graph, mut owed) = (&evaluation.graph, Vec::new());
    for instance in evaluation.root.with_descendants(graph) {
        for &id in &graph.modules[instance.module].all {
            let Some((resource, absence)) = graph.resource(id).zip(instance.cell(graph, id).absence.get()) else {
                continue;
            };
            let triggers = resource.triggers.iter().filter(|_| *absence == Absence::Deferred);
            let blocks = triggers.flat_map(|trigger| instance.blocks(graph, trigger.resource));
            let changed = blocks.filter(|block| block.registered().is_some_and(Registered::is_altered)).map(|block| {
                let before = match block.answerer.get() {
                    Some(Answerer::Engine(_, Some(entry))) => entry.object.outputs.clone().into(),
                    _ => Value::Null,
                };
                (block.address(graph).to_string(), before)
            });
            let name = instance.name_of(&graph.nodes[id].name);
            let all = changed.collect::<Map>().merged(&owed_to(stored, &name));
            owed.extend((!all.is_empty()).then_some((name, all)));
        }
    }
    owed.into_iter().collect()
}
