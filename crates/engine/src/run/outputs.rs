//! A stack's outputs: working them out, and storing them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use stepwright_internal::{first_departure, is_too_deep};
use stepwright_model::{Map, Path, Snapshot, Urn, Value};

use super::declarations::Declarations;
use super::runner::{Runner, Stopped};
use crate::program::{Destination, Output, Resource};
use crate::registered::Accuracy;
use crate::state::Change;
use crate::writer::Commit;
use crate::{Code, Diagnostic};

/// What a program hands over at its end.
pub(super) struct Exports {
    pub outputs: Map,
    /// For each output that the run changes: the resources that it is made from.
    pub sources: BTreeMap<Arc<str>, Box<[Urn]>>,
    pub state_notes: Map,
    pub plan_notes: Map,
}

/// An output that cannot be worked out keeps its old value.
pub(super) fn evaluate(runner: &Runner, declarations: &mut Declarations) -> Exports {
    let (exports, registrations) = (std::mem::take(&mut declarations.exports), &declarations.registrations);
    let has_outputs =
        |source: &Resource| source.registered().is_some() && registrations.get(source.serial()).standing.is_present();
    let (mut outputs, mut state_notes, mut plan_notes) = (Vec::new(), Vec::new(), Vec::new());
    let (mut estimated, mut unavailable, mut sources) = (HashSet::new(), HashSet::new(), BTreeMap::new());
    for (destination, output) in exports {
        if matches!(destination, Destination::PlanNote(_) | Destination::IsUnavailable(_)) && !runner.is_preview() {
            continue;
        }
        let value = if output.sources().iter().all(has_outputs) { value_of(runner, &output) } else { Ok(None) };
        let value = value.unwrap_or_else(|refusal| {
            runner.refuse(if let Destination::Output(name) = &destination {
                refusal.at(Path::key(&**name))
            } else {
                refusal
            });
            None
        });
        match destination {
            Destination::Output(name) => {
                let is_estimated = |it: &Resource| it.registered().is_some_and(|it| it.accuracy == Accuracy::Estimated);
                estimated.extend(output.sources().iter().any(is_estimated).then(|| name.clone()));
                unavailable.extend(value.is_none().then(|| name.clone()));
                let stored = registrations.base().outputs.get(&name);
                if value.as_ref().is_some_and(|it| it.has_unknown() || stored.is_none_or(|old| !old.equivalent(it))) {
                    sources.insert(name.as_str().into(), output.sources().iter().map(|it| it.urn().clone()).collect());
                }
                outputs.extend(value.or_else(|| stored.cloned()).map(|it| (name, it)));
            }
            Destination::IsUnavailable(name) => unavailable.extend((value == Some(true.into())).then_some(name)),
            Destination::StateNote(name) => state_notes.extend(value.map(|value| (name, value))),
            Destination::PlanNote(name) => plan_notes.extend(value.map(|value| (name, value))),
            Destination::Nowhere => {}
        }
    }
    sources.retain(|name: &Arc<str>, _| !unavailable.contains(&**name));
    let mut outputs: Map = outputs.into_iter().collect();
    if let Some(promises) = &runner.tools.held_to {
        outputs = promises.outputs_to_store(outputs, &registrations.base().outputs);
    }
    refuse_if_stale(runner, &outputs, &estimated, &unavailable);
    Exports {
        outputs,
        sources,
        state_notes: state_notes.into_iter().collect(),
        plan_notes: plan_notes.into_iter().collect(),
    }
}

fn refuse_if_stale(runner: &Runner, outputs: &Map, estimated: &HashSet<String>, unavailable: &HashSet<String>) {
    // Only the rehearsal before a run is held to the outputs of its plan. In the run, they are what the objects say.
    let is_checked = runner.is_preview() && !runner.reporter().has_errors();
    // Any value fits one that was shown as unknown, but the run must still be able to give one.
    let rebased = runner.tools.held_to.iter().filter(|it| is_checked && it.is_rebased());
    for name in rebased.flat_map(|it| it.output_sources.keys()).filter(|name| unavailable.contains(&***name)) {
        let why = format!("the output {name} is made from something that another run has changed; preview again");
        runner.refuse(Diagnostic::error(Code::StalePlan, why));
    }
    // The program may have changed since the plan was made.
    let saved = runner.tools.held_to.as_ref().filter(|it| is_checked && it.needs_rehearsal() && !it.incomplete);
    let promised = |outputs: &Map| outputs.filtered(|name, _| !estimated.contains(name));
    if let Some(path) = saved.and_then(|it| first_departure(&promised(&it.outputs), &promised(outputs))) {
        let why = format!("the output {path} is not what the preview showed; preview again");
        runner.refuse(Diagnostic::error(Code::StalePlan, why));
    }
}

fn value_of(runner: &Runner, output: &Output) -> Result<Option<Value>, Diagnostic> {
    if output.is_transient() {
        return Err(Diagnostic::error(Code::TransientValue, "it is transient, and an output of the stack is stored"));
    }
    match output.evaluate(&runner.reporter().secrets) {
        Ok(value) if value.has_unknown() && !runner.is_preview() => Ok(None),
        Ok(value) if is_too_deep(&value) => Err(Diagnostic::error(Code::InvalidValue, "it is nested too deeply")),
        Ok(value) => Ok(Some(value)),
        Err(why) => Err(Diagnostic::error(Code::InvalidValue, why)),
    }
}

pub(super) async fn store(runner: &Runner, before: &Snapshot, outputs: Map, notes: &Map) -> Result<(), Stopped> {
    let origin = Some(before.origin.merged(notes)).filter(|origin| *origin != before.origin);
    let outputs = Some(outputs).filter(|outputs| *outputs != before.outputs);
    let changes: Vec<Change> = outputs.map(Change::Outputs).into_iter().chain(origin.map(Change::Origin)).collect();
    if changes.is_empty() {
        return Ok(());
    }
    Ok(runner.tools.writer.commit(Commit { changes, ..Commit::default() }).await?)
}
