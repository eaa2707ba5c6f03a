//! What a configuration notes in a plan: for the run that applies it, and for showing it in Terraform's format.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use stepwright::{Map, Plan, Snapshot, Value};
use stepwright_internal::address::Mode;
use stepwright_terraform::for_modules::OUTPUT_TYPES;

use crate::boundary;
use crate::config::Given;
use crate::eval::Evaluation;
use crate::tree::ROOT;

/// The note's name in the plan.
pub(crate) const NAME: &str = "terraform";

pub(super) fn for_plan(evaluation: &Evaluation, stored: &Snapshot, moved: &Map) -> Map {
    let declared = &evaluation.graph.config(ROOT).variables;
    let variables =
        evaluation.outside.variables.iter().filter(|(name, _)| !declared[*name].is_ephemeral).map(|(name, value)| {
            (
                name.clone(),
                Map::from([("type", boundary::notation(value.ty()).into()), ("value", boundary::to_engine(value))]),
            )
        });
    let as_stored =
        |name: &str, value: &Value| Map::from([("sensitive", value.is_secret())]).merged(&stored_output(stored, name));
    let seconds = evaluation.outside.planned_at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    let outputs_left = evaluation.graph.root_outputs().filter(|(_, id)| evaluation.leaves_output(*id));
    Map::from([
        ("files", evaluation.graph.tree.digest().into()),
        ("leftOut", outputs_left.map(|(name, _)| (name, true)).collect::<Map>().into()),
        ("moved", moved.clone().into()),
        ("outputs", outputs(evaluation, stored).into()),
        ("reads", reads(evaluation).into()),
        ("time", Value::from(seconds)),
        ("variables", variables.collect::<Map>().into()),
        ("storedOutputs", stored.outputs.map_values(|name, value| as_stored(name, value).into()).into()),
    ])
}

/// The type of each output, and whether it is sensitive. That of one which this run cannot work out is as it was stored.
pub(super) fn outputs(evaluation: &Evaluation, stored: &Snapshot) -> Map {
    let described = evaluation.graph.root_outputs().map(|(name, id)| {
        let Ok(value) = evaluation.root_output(name, id) else {
            return (name, stored_output(stored, name));
        };
        let is_sensitive = evaluation.graph.config(ROOT).outputs[name].is_sensitive;
        // The names of a secret object's attributes are secret too.
        let notation = Value::from(boundary::notation(value.ty())).secret_if(!value.all_marks().is_empty());
        (name, Map::from([("sensitive", is_sensitive.into()), ("type", notation)]))
    });
    described.collect()
}

fn stored_output(stored: &Snapshot, name: &str) -> Map {
    stored.origin[OUTPUT_TYPES].as_map().and_then(|all| all[name].as_map()).cloned().unwrap_or_default()
}

/// Each data source and ephemeral resource by its address: its provider, what is known of it, and whether the run that applies the plan reads it.
fn reads(evaluation: &Evaluation) -> Map {
    let (graph, mut reads) = (&evaluation.graph, Vec::new());
    for instance in evaluation.root.with_descendants(graph) {
        for &id in graph.modules[instance.module]
            .all
            .iter()
            .filter(|id| graph.resource(**id).is_some_and(|it| it.address.mode != Mode::Managed))
        {
            let is_in_check = graph.resource(id).is_some_and(|it| it.is_in_check);
            for (block, registered) in instance.blocks(graph, id).iter().filter_map(|it| Some((it, it.registered()?))) {
                let provider = block.provider.as_ref().and_then(|it| Some(it.handle()?.urn().as_str()));
                let fields = [
                    ("isLater", (!registered.complete || is_in_check).into()),
                    (
                        "outputs",
                        if graph.is_resource(id, Mode::Data) { registered.outputs.clone().into() } else { Value::Null },
                    ),
                    ("provider", Value::from(provider)),
                ];
                reads.push((block.address(graph).to_string(), Map::from(fields)));
            }
        }
    }
    reads.into_iter().collect()
}

/// What the run that applies a plan takes from it.
#[derive(Default)]
pub(crate) struct Recalled {
    /// The digest of the modules that it was made from.
    pub files: Option<String>,
    pub time: Option<SystemTime>,
    pub variables: HashMap<Arc<str>, Given>,
}

impl Recalled {
    pub(crate) fn of(plan: Option<&Plan>) -> Recalled {
        let Some(note) = plan.and_then(|plan| plan.notes()[NAME].as_map()) else { return Recalled::default() };
        let variables = note["variables"].as_map().into_iter().flat_map(Map::iter).filter_map(|(name, noted)| {
            let noted = noted.as_map()?;
            Some((name.clone(), Given::Value(boundary::to_language_as(&noted["value"], &noted["type"]))))
        });
        let seconds = note["time"].as_i64().and_then(|it| u64::try_from(it).ok());
        Recalled {
            files: note["files"].as_str().map(Into::into),
            time: seconds.map(|it| SystemTime::UNIX_EPOCH + Duration::from_secs(it)),
            variables: variables.collect(),
        }
    }
}
