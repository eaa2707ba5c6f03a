//! Planning the deletes from a preview of the whole program: the user's own preview, or one that a direct
//! run makes for itself before it first deletes anything early.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Key, Snapshot};

use super::runner::{Runner, Stopped};
use super::walk::{Start, Walked, walk};
use super::{Command, Request};
use crate::plan::Foresight;
use crate::planner::{DeleteDiagnostics, Forecast, RegistrationStatus, WalkEnd, plan_deletes};
use crate::state::State;
use crate::worker::{Outcome, Task, Tools};
use crate::writer::Writer;
use crate::{Code, Diagnostic, Severity};

/// `imagined` is the state at the end of a preview's walk. `known_delete_first` has the entries that the
/// run itself has found to be replaced delete-first.
pub(super) async fn foresee(
    request: &Request,
    runner: &mut Runner,
    walked: &Walked,
    imagined: &Snapshot,
    known_delete_first: &[Key],
) -> (Foresight, DeleteDiagnostics) {
    let (held_to, none) = (runner.tools.held_to.clone(), HashSet::new());
    let mut forecast = Forecast {
        end: WalkEnd {
            snapshot: imagined,
            registrations: &walked.declarations.registrations,
            owners: &walked.owners,
            held_to: held_to.as_deref(),
            is_up: matches!(request.command, Command::Up),
            may_declare_more: walked.met_unknown,
            gone: &none,
            tried: &none,
        },
        expected: &walked.promised.resources,
        declared_at_once: walked.declared_at_once,
        known_delete_first,
        forcing_inputs: HashMap::new(),
    };
    let probes: Vec<Task> = forecast.questions().into_iter().map(|question| Task::Probe(Box::new(question))).collect();
    for (key, outcome) in runner.run_all(probes).await {
        if let Outcome::Forcing(paths) = outcome {
            forecast.forcing_inputs.insert(key, paths);
        }
    }
    let (deletes, findings) = plan_deletes(&forecast);
    (Foresight { deletes: Arc::new(deletes), hooks: Arc::new(walked.declarations.hooks.clone()) }, findings)
}

/// Previews what is left of a direct run, which is paused. Whatever that preview is sure to refuse, the
/// run is refused for now, before it has deleted anything. Its other errors the run will meet by itself.
pub(super) async fn look_ahead(
    request: &Request,
    run: &Runner,
    start: Start,
    known_delete_first: &[Key],
) -> Result<Foresight, Stopped> {
    let mut preview = Runner::new(request, tools_for_preview(request, &run.tools, &start.base));
    let walked = walk(request, &mut preview, start).await?;
    let imagined = preview.tools.writer.snapshot().await?;
    let (foresight, findings) = foresee(request, &mut preview, &walked, &imagined, known_delete_first).await;
    if run.is_halted() {
        return Ok(foresight);
    }

    let of_the_walk = certain_refusals(&walked, preview.reporter().take_report().diagnostics);
    of_the_walk.chain(findings.departures.refusals).for_each(|refusal| _ = run.refuse(refusal));
    let is_refused = run.is_halted();
    for (refusal, _) in findings.refusals.into_iter().filter(|(_, is_certain)| *is_certain) {
        match refusal.code {
            Code::HeldBack if is_refused => {}
            Code::HeldBack => run.hold_back(refusal),
            code if code.forbids_deletes() => _ = run.refuse(refusal),
            _ => run.fail(refusal),
        }
    }
    findings.warnings.into_iter().for_each(|warning| run.reporter().say(warning));
    Ok(foresight)
}

/// The refusals of a preview's walk that no later value can lift, and that must come before any delete.
fn certain_refusals(walked: &Walked, said: Vec<Diagnostic>) -> impl Iterator<Item = Diagnostic> {
    let of_workers = walked.declarations.registrations.iter().filter_map(|it| match &it.status {
        RegistrationStatus::Failed(Some(refusal)) if !refusal.rests_on_unknown => Some(&refusal.diagnostic),
        _ => None,
    });
    // A target that needs something untargeted is refused as it is declared, before any worker sees it.
    let of_targets = said.into_iter().filter(|it| it.code == Code::NotTargeted && it.severity == Severity::Error);
    of_workers.filter(|it| it.code.forbids_deletes()).cloned().chain(of_targets)
}

/// Tools that share the run's providers, and have a state and a reporter of their own.
fn tools_for_preview(request: &Request, run: &Tools, snapshot: &Snapshot) -> Tools {
    let calls = run.calls.for_a_quiet_preview();
    let (state, halt) = (State::in_memory(snapshot.clone()), calls.signals.halt.clone());
    let writer = Writer::start(state, None, calls.reporter.clone(), halt, &request.services.tasks);
    let connections = Arc::new(run.connections.fork(calls.clone(), writer.published.clone()));
    let (ids, policies) = (run.ids.clone(), Default::default());
    Tools { calls, connections, writer, ids, held_to: None, policies, reuses_provider_plans: false }
}
