//! What every registration goes through, whatever it declares: evaluate, decide, and keep to the plan.

use std::sync::Arc;
use std::time::SystemTime;

use stepwright_internal::sharing;
use stepwright_model::{Entry, Key, Op, Path, Status, Value};

use super::evaluate::{accuracy, follows_a_change, goal_of, links_of, unevaluated};
use super::{Fault, Outcome, Promise, Worker, function, managed, unmanaged};
use crate::planner::{
    self, Action, Circumstances, Decision, Expected, Goal, MayWait, Outlook, Prerequisite, Promises, Role, Subject,
};
use crate::program::Declaration;
use crate::registered::Accuracy;
use crate::wording::listed;
use crate::{Code, Diagnostic};

pub(crate) struct Register {
    pub declaration: Arc<Declaration>,
    /// The entry that it names.
    pub old: Option<Key>,
    /// The run may change it.
    pub selected: bool,
    /// If the run may not: it may still give the entry its new name.
    pub may_rename: bool,
    pub circumstances: Circumstances,
    pub stage: Stage,
    pub outlook: Outlook,
    /// Set if the run is the `import` operation.
    pub adoption: Option<Arc<Adoption>>,
}

/// What has been done for a registration since an earlier worker ended.
#[derive(Clone, Default)]
pub(crate) struct Stage {
    /// The object to import, and the entry that has it already and is to be taken over.
    pub looked_up: Option<(Box<Entry>, Option<Key>)>,
    pub has_looked_ahead: bool,
    pub names: NameWait,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum NameWait {
    #[default]
    NotYet,
    Freed,
    /// Something that may hold one of its names could not be deleted first.
    Contested,
}

/// What the `import` operation takes in.
pub(crate) struct Adoption {
    pub urn: stepwright_model::Urn,
    pub id: Value,
    pub parent: Option<Key>,
    /// Only these of the inputs that are read are kept.
    pub properties: Option<Vec<String>>,
}

impl Register {
    /// Set if this is the resource that the `import` operation names.
    pub(super) fn own_adoption(&self) -> Option<&Adoption> {
        self.adoption.as_deref().filter(|adoption| adoption.urn == *self.declaration.urn())
    }
}

pub(super) async fn register(worker: &mut Worker<'_>, task: &Register) -> Result<Outcome, Fault> {
    let (declaration, old) = (&*task.declaration, worker.entry(task.old));
    let role = declaration.role;
    let mut goal =
        if task.selected { goal_of(declaration, &worker.reporter().secrets)? } else { unevaluated(declaration) };
    if let Some(adoption) = task.own_adoption() {
        goal.edges.parent = goal.edges.parent.or(adoption.parent);
    }
    if let Some(old) = old.as_ref().filter(|_| task.selected && role.is_resource()) {
        keep_outdated_inputs(worker, declaration, old, &mut goal);
        goal.inputs = sharing(std::mem::take(&mut goal.inputs), &old.inputs);
    }
    if !worker.is_preview() && (goal.inputs.has_unknown() || goal.has_unknown_trigger()) && role.is_resource() {
        let why = "an input is still unknown, which only a preview allows";
        return Err(Diagnostic::error(Code::InvalidValue, why).about(worker.urn).into());
    }
    if matches!(role, Role::External | Role::Component | Role::Outputs) {
        goal.refuse_stored_transients(&[])?;
    }
    let subject = Subject {
        goal: &goal,
        old: old.as_ref(),
        circumstances: &task.circumstances,
        fresh_key: worker.tools.ids.fresh_key(),
        now: SystemTime::now(),
    };
    let outcome = match role {
        _ if !task.selected => Box::pin(unmanaged::leave(worker, task, &subject)).await,
        Role::Managed => managed::register(worker, task, &subject).await,
        Role::External => Box::pin(unmanaged::external(worker, task, &subject)).await,
        Role::Component => Box::pin(unmanaged::component(worker, task, &subject)).await,
        Role::Provider => Box::pin(unmanaged::provider(worker, task, &subject)).await,
        Role::Group => Box::pin(unmanaged::group(worker, task, &subject)).await,
        Role::Outputs => Box::pin(unmanaged::component_outputs(worker, task, &goal)).await,
        Role::Function => Box::pin(function::register(worker, task, &goal)).await,
    };
    if let (Ok(Outcome::Registered(registered)), false) = (&outcome, worker.is_preview()) {
        for step in worker.steps.iter_mut().filter(|step| step.fate().is_none()) {
            (step.id, step.outputs) = (registered.id.clone(), registered.outputs.clone());
        }
    }
    worker.reporter().secrets.note_options(&goal.options);
    let mut outcome = outcome?;
    if let Outcome::Registered(registered) = &mut outcome {
        registered.follows_a_change = follows_a_change(declaration);
        if role != Role::Managed {
            registered.accuracy = declaration.dependencies().map(accuracy).max().unwrap_or_default();
        }
    }
    Ok(outcome)
}

/// Some providers plan an output as unchanged and then change it, as AWS does a user's ARN when the user is renamed. An
/// input that is made from that output was previewed as unchanged. It stays so, and the rest of the plan can go on.
fn keep_outdated_inputs(worker: &Worker<'_>, declaration: &Declaration, old: &Entry, goal: &mut Goal) {
    let Some(promises) = worker.tools.held_to.as_deref().filter(|_| !worker.is_preview()) else { return };
    for (name, input) in &declaration.inputs {
        let misplanned =
            || input.sources().iter().filter(|it| accuracy(it) != Accuracy::AsPlanned).map(|it| it.urn().name());
        let Some(previewed) = misplanned().next().and_then(|_| promises.outdated_input(goal, old, name)) else {
            continue;
        };
        goal.inputs = goal.inputs.with(name.clone(), previewed);
        let why = format!(
            "this input has changed with {}, which the preview did not show; it is left for the next run",
            listed(misplanned())
        );
        worker.say(Diagnostic::warning(Code::HeldBack, why).at(Path::key(name.clone())));
    }
}

/// `actual`, with what the preview showed in place of each input that is made from an estimate and has turned out
/// otherwise. The plan is then held only to the rest.
fn excusing_estimates(
    worker: &Worker<'_>,
    declaration: &Declaration,
    promises: &Promises,
    mut actual: Expected,
) -> Expected {
    for (name, input) in &declaration.inputs {
        let estimated =
            || input.sources().iter().filter(|it| accuracy(it) == Accuracy::Estimated).map(|it| it.urn().name());
        if let Some(previewed) = estimated().next().and_then(|_| promises.other_input(worker.urn, &actual, name)) {
            actual.inputs = actual.inputs.with(name.clone(), previewed);
            let why = format!(
                "this input is not what the preview showed, which had only an estimate of {}",
                listed(estimated())
            );
            worker.say(Diagnostic::warning(Code::Message, why).at(Path::key(name.clone())));
        }
    }
    actual
}

/// Takes on a decision's steps, and fails if the planner or the plan refuses it.
pub(super) fn check_or_promise(
    worker: &mut Worker<'_>,
    task: &Register,
    subject: &Subject<'_>,
    decision: &mut Decision,
) -> Result<(), Fault> {
    worker.steps = std::mem::take(&mut decision.steps);
    match &decision.action {
        Action::Refuse(refusal) => return Err(Fault::Refused(refusal.clone())),
        Action::HoldBack(diagnostic) => return Err(Fault::HeldBack(diagnostic.clone())),
        _ => {}
    }
    let (promises, is_preview) = (worker.tools.held_to.as_deref(), worker.is_preview());
    let Some(expected) = decision.expected.as_mut().filter(|_| is_preview || promises.is_some()) else { return Ok(()) };
    expected.links = links_of(&task.declaration);
    if let Some(promises) = promises.filter(|_| task.selected) {
        if promises.skipped.contains(worker.urn) {
            let why = "the preview had to skip it, so it is left for a later run";
            return Err(Fault::HeldBack(Diagnostic::warning(Code::HeldBack, why).about(worker.urn)));
        }
        // What is already deleted only needs making, which an incomplete preview admits unforeseen.
        let is_hollow = subject.old.is_some_and(|old| old.status == Status::Hollow);
        if is_hollow && expected.op == Op::Replace && !promises.resources.contains_key(worker.urn) {
            promises.admit(worker.urn, &Expected { op: Op::Create, ..expected.clone() })?;
        } else if promises.admit(worker.urn, expected).is_err() {
            promises.admit(worker.urn, &excusing_estimates(worker, &task.declaration, promises, expected.clone()))?;
        }
    }
    if is_preview && !task.declaration.extras().is_provisional {
        worker.promise =
            Some(Box::new(Promise::Resource { expected: expected.clone(), version: None, is_blind: false }));
    }
    Ok(())
}

/// What an accepted decision must wait for. A preview deletes nothing, and so waits for nothing.
pub(super) fn prerequisite(
    worker: &Worker<'_>,
    task: &Register,
    subject: &Subject<'_>,
    decision: &Decision,
) -> Result<Option<Prerequisite>, Fault> {
    let is_change = decision.expected.as_ref().is_some_and(|expected| expected.op != Op::Same);
    if worker.is_preview() || !is_change {
        return Ok(None);
    }
    let may_wait = MayWait {
        for_a_look_ahead: worker.tools.held_to.is_none() && !task.stage.has_looked_ahead,
        for_names: task.stage.names == NameWait::NotYet,
    };
    Ok(planner::prerequisite(subject, decision, &task.outlook, may_wait)?)
}

/// Accepts and carries out a decision that changes only the state.
pub(super) async fn record(
    worker: &mut Worker<'_>,
    task: &Register,
    subject: &Subject<'_>,
    mut decision: Decision,
) -> Result<Outcome, Fault> {
    check_or_promise(worker, task, subject, &mut decision)?;
    if let Some(prerequisite) = prerequisite(worker, task, subject, &decision)? {
        return Ok(Outcome::Waits(prerequisite, None));
    }
    let Action::Record { changes, registered } = decision.action else {
        unreachable!("only a resource that the stack owns is created or updated")
    };
    worker.store(changes).await?;
    Ok(Outcome::Registered(registered))
}
