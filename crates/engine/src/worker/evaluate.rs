//! Working out what a declaration asks for, once its dependencies are answered.

use std::collections::BTreeSet;
use std::sync::Arc;

use stepwright_internal::{exposed_secrets, is_too_deep};
use stepwright_model::{Edges, Entry, MAX_DEPTH, Map, Options, Path, Urn, Value};

use crate::planner::secrecy::collect_secret_texts;
use crate::planner::{Goal, Links};
use crate::program::{Declaration, Output, Resource};
use crate::registered::Accuracy;
use crate::reporter::Secrets;
use crate::{Code, Diagnostic};

/// A part with fewer characters turns up in other values by chance.
const SHORTEST_SECRET_PART: usize = 4;

pub(crate) fn goal_of(declaration: &Declaration, secrets: &Secrets) -> Result<Goal, Diagnostic> {
    let value_of = |output: &Option<Output>| {
        let value = output.as_ref().map_or(Ok(Value::Null), |output| output.evaluate(secrets));
        value.map_err(|why| Diagnostic::error(Code::InvalidValue, why).about(declaration.urn()))
    };
    // First, so that an error which all inputs share is not blamed on one of them.
    let hints = value_of(&declaration.extras().hints)?;
    if hints.as_map().is_none() && !hints.is_null() && !hints.is_unknown() {
        let why = format!("its hints must be a map, and are {}", hints.describe());
        return Err(Diagnostic::error(Code::InvalidValue, why).about(declaration.urn()));
    }
    let hints = hints.as_map().cloned().unwrap_or_default();
    let mut edges = Edges::default();
    let mut inputs = Vec::with_capacity(declaration.inputs.len());
    let (mut secret_parts, mut transient) = (Vec::new(), Vec::new());
    for (name, input) in &declaration.inputs {
        let refuse =
            |why| Diagnostic::error(Code::InvalidValue, why).about(declaration.urn()).at(Path::key(name.clone()));
        let value = input.evaluate(secrets).map_err(refuse)?;
        if is_too_deep(&value) {
            return Err(refuse(format!("it is nested more than {MAX_DEPTH} levels deep")));
        }
        if input.is_transient() {
            transient.push((name.clone(), input.evaluate_storable(secrets).unwrap_or(Value::Unknown)));
        } else if value.has_secret() {
            secret_parts.extend(
                parts_of(input, &value, secrets, &declaration.options).into_iter().map(|part| (name.clone(), part)),
            );
        }
        inputs.push((name.clone(), value));
        edges.input_sources.extend(input.sources().iter().flat_map(Resource::keys).map(|key| (name.clone(), key)));
    }
    if let Some(id) = declaration.extras().read_id.as_ref().filter(|id| !id.is_transient())
        && let Some(value) = id.evaluate(secrets).ok().filter(Value::has_secret)
    {
        secret_parts
            .extend(parts_of(id, &value, secrets, &declaration.options).into_iter().map(|part| ("id".into(), part)));
    }
    let inputs: Map = inputs.into_iter().collect();
    drop_exposed_parts(&mut secret_parts, &inputs);
    edges.dependencies = declaration.dependencies().flat_map(Resource::keys).collect();
    [edges.parent, edges.provider, edges.deleted_with] =
        [&declaration.parent, &declaration.provider, &declaration.extras().deleted_with]
            .map(|it| it.as_ref().and_then(Resource::key));
    secrets.add(&declaration.options.import_id);
    let condition = value_of(&declaration.extras().replace_condition)?;
    if condition.as_bool().is_none() && !condition.is_null() && !condition.is_unknown() {
        let why = format!("the condition for replacing it must be a boolean, and is {}", condition.describe());
        return Err(Diagnostic::error(Code::InvalidValue, why).about(declaration.urn()));
    }
    let (mut options, trigger) = (declaration.options.clone(), &declaration.extras().replacement_trigger);
    if trigger.as_ref().is_some_and(Output::is_transient) {
        let why = "its replacement trigger is transient, and would be stored";
        return Err(Diagnostic::error(Code::TransientValue, why).about(declaration.urn()));
    } else if trigger.is_some() {
        let trigger = value_of(trigger)?;
        if is_too_deep(&trigger) {
            let why = format!("its replacement trigger is nested more than {MAX_DEPTH} levels deep");
            return Err(Diagnostic::error(Code::InvalidValue, why).about(declaration.urn()));
        }
        Arc::make_mut(&mut options).replacement_trigger = trigger;
    }
    Ok(Goal {
        options,
        inputs,
        edges: edges.sorted(),
        secret_parts,
        transient: transient.into_iter().collect(),
        hints,
        wants_replacing: condition.is_unknown() || condition.as_bool() == Some(true),
        ..unevaluated(declaration)
    })
}

/// The goal of a declaration that the run does not act on.
pub(super) fn unevaluated(declaration: &Declaration) -> Goal {
    Goal {
        urn: declaration.urn().clone(),
        inputs: Map::new(),
        edges: Edges::default(),
        options: declaration.options.clone(),
        secret_parts: Vec::new(),
        transient: Map::new(),
        hints: Map::new(),
        wants_replacing: false,
    }
}

/// The secrets that a secret `value` was made from: those that it was worked out from here, and, for a
/// program that works values out by itself, the known ones whose text it contains.
fn parts_of(input: &Output, value: &Value, secrets: &Secrets, options: &Options) -> BTreeSet<Value> {
    // What the stored input will show to be secret in any case. A provider that marks a whole list for one secret in it
    // leaves no sign of which that was.
    let mut whole = Vec::new();
    let found = if options.exact_secrets {
        whole.push(value.clone());
        secrets.exact_parts_of(value)
    } else {
        collect_secret_texts(value, false, &mut whole);
        secrets.parts_of(value)
    };
    let whole = BTreeSet::from_iter(whole);
    let is_distinctive =
        |part: &Value| part.revealed().to_string().trim_matches('"').chars().count() >= SHORTEST_SECRET_PART;
    let parts = input.secret_operands().into_iter().chain(found);
    parts.filter(|part| is_distinctive(part) && !whole.contains(part)).collect()
}

/// A part that one of the `inputs` shows in plain, as a parameter's name may show a database's, is no secret here. To look
/// for it would hide the resource's id.
fn drop_exposed_parts(parts: &mut Vec<(Arc<str>, Value)>, inputs: &Map) {
    if !parts.is_empty() {
        let exposed =
            exposed_secrets(&inputs.clone().with("", Value::list(parts.iter().map(|(_, part)| part.clone()))));
        parts.retain(|(_, part)| !part.as_str().is_some_and(|text| exposed.contains(text)));
    }
}

pub(super) fn links_of(declaration: &Declaration) -> Links {
    let urn = |resource: &Option<Resource>| resource.as_ref().map(|resource| resource.urn().clone());
    let dependencies: BTreeSet<&Urn> = declaration.dependencies().map(Resource::urn).collect();
    Links {
        parent: urn(&declaration.parent),
        provider: urn(&declaration.provider),
        deleted_with: urn(&declaration.extras().deleted_with),
        dependencies: dependencies.into_iter().cloned().collect(),
        aliases: declaration.extras().aliases.clone(),
    }
}

pub(super) fn is_changing(resource: &Resource) -> bool {
    resource.registered().is_some_and(|it| it.changing)
}

/// Whether the run changes something that this needs, however indirectly. To set a provider up changes nothing real.
pub(super) fn follows_a_change(declaration: &Declaration) -> bool {
    declaration.needs().any(|need| {
        need.registered().is_some_and(|it| it.follows_a_change || (it.changing && !need.urn().is_provider()))
    })
}

pub(super) fn accuracy(resource: &Resource) -> Accuracy {
    resource.registered().map(|it| it.accuracy).unwrap_or_default()
}

pub(super) fn is_group(resource: &Resource) -> bool {
    resource.urn().type_name() == Entry::GROUP_TYPE
}

/// The changing resources that the `forcing` inputs are made from.
pub(super) fn causes(declaration: &Declaration, forcing: &[Path]) -> Vec<Urn> {
    let is_forcing = |name: &Arc<str>| forcing.iter().any(|path| path.property() == Some(name));
    let sources = declaration.inputs.iter().filter(|(name, _)| is_forcing(name)).flat_map(|(_, input)| input.sources());
    let urns: BTreeSet<&Urn> = sources.filter(|it| is_changing(it) && !is_group(it)).map(Resource::urn).collect();
    urns.into_iter().cloned().collect()
}
