//! Deciding: pure functions from a prior entry, a goal and a provider's plan to what must happen.

use stepwright_model::{Difference, Entry, Key, Map, Op, Options, Path, Urn, Value, diff};

use crate::program::{Declaration, Registered};
use crate::provider::{Action, Planned};

/// Why a resource is replaced.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cause {
    /// The changes that force it; `None` where the provider was not asked.
    pub forcing: Option<Vec<Path>>,
    /// What the diff does not show.
    pub reason: Option<&'static str>,
}

pub(super) enum Decision {
    Same,
    Update,
    Replace(Vec<Path>),
}

pub(super) fn decide(prior: &Entry, options: &Options, planned: &Planned) -> Decision {
    let is_damaged = !prior.init_errors.is_empty();
    let covers_damage = |path: &Path| matches!(path.to_string().as_str(), "*" | r##"["#initerror"]"##);
    let mut forcing = if planned.action == Action::Replace { planned.forcing.clone() } else { Vec::new() };
    if planned.action != Action::Same && !options.replace_on_changes.is_empty() {
        let (before, after) = sides(Some(prior), planned);
        let differences = diff(&before, &after, &options.ignore_changes).into_iter();
        forcing.extend(
            differences
                .filter(|it| options.replace_on_changes.iter().any(|path| changes_at(it, path)))
                .map(|it| it.path),
        );
    }
    match planned.action {
        Action::Replace => Decision::Replace(forcing),
        _ if !forcing.is_empty() || (is_damaged && options.replace_on_changes.iter().any(covers_damage)) => {
            Decision::Replace(forcing)
        }
        Action::Same if !is_damaged => Decision::Same,
        _ => Decision::Update,
    }
}

/// Whether the object of `old` is deleted before its successor is made, other resources aside.
pub(super) fn goes_first(old: &Entry, options: &Options, planned: &Planned, create_first: bool) -> bool {
    old.in_doubt || options.delete_before_replace.unwrap_or(planned.delete_first && !create_first)
}

/// Whether a difference changes anything at or below `path`.
fn changes_at(difference: &Difference, path: &Path) -> bool {
    if path.covers(&difference.path) || !difference.path.covers(path) {
        return path.covers(&difference.path);
    }
    // The difference holds the path within it, as when a whole map is added.
    let below: Path = path.segments()[difference.path.segments().len()..].iter().cloned().collect();
    let part = |side: &Option<Value>| side.as_ref().and_then(|value| value.at(&below)).unwrap_or_default();
    below.segments().contains(&stepwright_model::Segment::Any)
        || !part(&difference.before).equivalent(&part(&difference.after))
}

/// The two states that a step's diff is between.
pub(super) fn sides(prior: Option<&Entry>, planned: &Planned) -> (Map, Map) {
    let after = if planned.diff_inputs { &planned.inputs } else { &planned.state };
    match prior {
        None => (Map::new(), after.clone()),
        Some(prior) if planned.diff_inputs => (prior.inputs.clone(), after.clone()),
        Some(prior) if planned.complete => (prior.object.outputs.clone(), after.clone()),
        Some(prior) => {
            let computed = prior.object.outputs.filtered(|name, _| !prior.inputs.contains(name));
            (prior.inputs.merged(&prior.object.outputs), computed.map_values(|_, _| Value::Unknown).merged(after))
        }
    }
}

/// What dependents see of a planned change.
pub(super) fn foresee(op: Op, key: Key, prior: Option<&Entry>, planned: &Planned) -> Registered {
    let kept = prior.filter(|_| op == Op::Update).map(|prior| &prior.object.id);
    Registered {
        id: planned.state.get("id").or(kept).cloned().unwrap_or(Value::Unknown),
        outputs: planned.state.clone(),
        complete: planned.complete,
        keys: [key].into(),
        changing: true,
        replaced: op == Op::Replace,
    }
}

/// Whether `entry`, replaced for the `forcing` changes, cannot outlive the object of `other`.
pub(crate) fn is_tied(entry: &Entry, forcing: Option<&[Path]>, other: Key) -> bool {
    let forces =
        |name: &str| forcing.is_none_or(|paths| paths.iter().any(|path| path.property().is_none_or(|it| it == name)));
    [entry.edges.provider, entry.edges.deleted_with].contains(&Some(other))
        || entry.edges.inputs_from(other).any(|name| forces(name))
}

/// The changing resources that the forcing inputs are made from.
pub(super) fn upstream(declaration: &Declaration, forcing: &[Path]) -> Vec<Urn> {
    let inputs = declaration.inputs.iter().filter(|(name, _)| forcing.iter().any(|path| path.property() == Some(name)));
    let sources =
        inputs.flat_map(|(_, input)| input.sources()).filter(|it| it.registered().is_some_and(|it| it.changing));
    let mut urns: Vec<Urn> = sources.map(|source| source.urn().clone()).collect();
    urns.sort();
    urns.dedup();
    urns
}

/// `inputs`, with the values that must never be stored left unknown.
pub(super) fn without_write_only(inputs: &Map, write_only: &[Path]) -> Map {
    if write_only.is_empty() {
        return inputs.clone();
    }
    inputs.map_values(|name, value| {
        if write_only.iter().any(|path| path.property() == Some(name)) { Value::Unknown } else { value.clone() }
    })
}

/// The option that kept the object from being deleted, and no longer does.
pub(super) fn lifted_guard(old: &Options, new: &Options) -> Option<&'static str> {
    let unprotected = (old.protect && !new.protect).then_some("protect");
    unprotected.or((old.retain_on_delete && !new.retain_on_delete).then_some("retainOnDelete"))
}
