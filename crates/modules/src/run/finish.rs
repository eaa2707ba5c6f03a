//! What a run works out once every resource is answered: the outputs, and all that nothing has asked for yet.

use std::sync::{Arc, OnceLock};

use stepwright::{Context, Map, Output, Severity, Value};
use stepwright_hcl::Error;
use stepwright_internal::address::Mode;
use stepwright_terraform::for_modules::OUTPUT_TYPES;

use super::report::{Reporter, rendered};
use super::{notes, triggers};
use crate::boundary;
use crate::eval::{Evaluation, Instance, Outcome, Stop, View};
use crate::graph::{Kind, NodeId};

/// `moved` has the address that each resource which has left would have been moved to.
pub(super) fn hand_over(cx: &Context, reporter: &Arc<Reporter>, moved: Map) {
    let (evaluation, needs_unmade) = (&reporter.evaluation, Arc::new(OnceLock::new()));
    for (name, id) in evaluation.graph.root_outputs() {
        // An output that this run cannot work out stays as it is, unless a further round will give it.
        let stored = cx.stored().outputs.get(name).cloned();
        if stored.is_none() && evaluation.leaves_output(id) {
            continue;
        }
        let fallback = stored.clone().unwrap_or(if evaluation.is_skipped(id) { Value::Null } else { Value::Unknown });
        let (run, own_name) = (cx.clone(), name.to_owned());
        let output = reporter.later(&[], move |evaluation| match evaluation.root_output(&own_name, id) {
            Err(Stop::Unavailable) => {
                if evaluation.is_skipped(id) && !evaluation.leaves_output(id) {
                    let why = "it also depends on what this run leaves out, so only a run of everything can tell it";
                    run.log(Severity::Warning, None, &format!("the output {own_name} may be out of date: {why}"));
                }
                Ok(fallback.clone())
            }
            value => Ok(as_stored_if_same(&value?, stored.as_ref())),
        });
        cx.export(name, output);
        let (own_name, needs_unmade) = (name.to_owned(), needs_unmade.clone());
        let is_unavailable = move |it: &Evaluation| match it.root_output(&own_name, id) {
            Ok(value) => !value.is_wholly_known() && needs_unmade.get_or_init(|| nodes_that_need_unmade(it))[id],
            Err(stop) => matches!(stop, Stop::Unavailable),
        };
        cx.mark_unavailable(name, reporter.later(&[], move |evaluation| Ok(is_unavailable(evaluation).into())));
    }
    let (run, checker) = (cx.clone(), reporter.clone());
    cx.check(Output::derive([], move |_| {
        let (errors, warnings) = check_all(&checker.evaluation);
        warnings.iter().for_each(|warning| run.log(Severity::Warning, None, &rendered(warning)));
        let untold = checker.untold(&errors);
        if untold.is_empty() { Ok(Value::Null) } else { Err(untold.join("\n").into()) }
    }));
    let stored = cx.stored().clone();
    cx.note_in_state(
        OUTPUT_TYPES,
        reporter.later(&[], move |evaluation| Ok(notes::outputs(evaluation, &stored).into())),
    );
    let stored = cx.stored().clone();
    cx.note_in_state(
        triggers::NOTE,
        reporter.later(&[], move |evaluation| Ok(triggers::still_owed(evaluation, &stored).into())),
    );
    let stored = cx.stored().clone();
    cx.note_in_plan(
        notes::NAME,
        reporter.later(&[], move |evaluation| Ok(notes::for_plan(evaluation, &stored, &moved).into())),
    );
}

/// By node: whether its value comes from a resource that is declared, has no object, and that the run may not make.
/// The engine answers for such a one with no outputs, which look like those that are only not known yet.
fn nodes_that_need_unmade(evaluation: &Evaluation) -> Vec<bool> {
    let graph = &evaluation.graph;
    let mut needs_unmade = vec![false; graph.nodes.len()];
    for instance in evaluation.root.with_descendants(graph) {
        for &id in graph.modules[instance.module].all.iter().filter(|id| graph.is_resource(**id, Mode::Managed)) {
            let mut answers = instance.blocks(graph, id).iter().filter_map(|block| block.registered());
            needs_unmade[id] |= answers.any(|it| !it.complete && it.outputs.is_empty());
        }
    }
    for &id in graph.order.iter().filter(|id| !graph.is_resource(**id, Mode::Managed)) {
        needs_unmade[id] = graph.nodes[id].needs().any(|need| needs_unmade[need]);
    }
    needs_unmade
}

/// A state file has a list for each set, which is no change.
fn as_stored_if_same(value: &stepwright_hcl::Value, stored: Option<&Value>) -> Value {
    let new = boundary::to_engine(value);
    let is_same = |stored: &&Value| {
        let typed = boundary::to_language_as(stored, &boundary::notation(value.ty()).into());
        boundary::to_engine(&typed) == new
    };
    stored.filter(|stored| **stored != new).filter(is_same).cloned().unwrap_or(new)
}

/// Evaluates every node in every instance. Gives the errors, and a warning for each assertion of a `check` that fails.
pub(crate) fn check_all(evaluation: &Evaluation) -> (Vec<Error>, Vec<Error>) {
    let (graph, mut errors, mut warnings) = (&evaluation.graph, Vec::new(), Vec::new());
    for instance in evaluation.root.with_descendants(graph) {
        for &id in
            graph.modules[instance.module].all.iter().filter(|id| instance.cell(graph, **id).absence.get().is_none())
        {
            if let Err(Stop::Failed(failed)) = check(evaluation, &instance, id, &mut warnings) {
                errors.extend(failed);
            }
        }
    }
    (errors, warnings)
}

fn check(evaluation: &Evaluation, instance: &Arc<Instance>, id: NodeId, warnings: &mut Vec<Error>) -> Outcome<()> {
    let node = &evaluation.graph.nodes[id];
    match &node.kind {
        Kind::Check(assertions) => {
            warnings.extend(evaluation.frame(instance, View::Real).unmet(assertions, &format!("{} fails", node.name))?);
            Ok(())
        }
        Kind::Resource(resource) if resource.address.mode != Mode::Managed && !resource.postconditions.is_empty() => {
            evaluation.value(instance, id, View::Real).map(drop)
        }
        Kind::Call { .. } | Kind::Resource(_) => evaluation.confirm_instances(instance, id),
        Kind::Provider(_) | Kind::Outputs { .. } | Kind::Import(_) => Ok(()),
        _ => evaluation.value(instance, id, View::Real).map(drop),
    }
}
