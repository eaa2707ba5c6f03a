//! Showing a worker's steps to the run's policies.

use std::sync::atomic::Ordering;

use stepwright_model::Op;

use super::{Fault, Outcome, Worker};
use crate::provider::ProviderError;
use crate::{Code, Diagnostic, Step, StepStatus};

fn changes_something(step: &&Step) -> bool {
    step.op != Op::Refresh && step.is_change()
}

/// Asks whether the steps that the worker has decided on may start, unless it has asked already.
pub(super) async fn before_steps(worker: &Worker<'_>) -> Result<(), Fault> {
    if worker.tools.policies.is_empty() || worker.steps.is_empty() || worker.is_allowed.load(Ordering::Relaxed) {
        return Ok(());
    }
    Box::pin(ask(worker)).await?;
    worker.is_allowed.store(true, Ordering::Relaxed);
    Ok(())
}

/// Fails if a policy refuses one of the steps that the worker has decided on.
pub(super) async fn ask(worker: &Worker<'_>) -> Result<(), Fault> {
    let calls = &worker.tools.calls;
    for step in worker.steps.iter().filter(changes_something) {
        for policy in worker.tools.policies.all() {
            let verdict = async { policy.before_step(step).await.map_err(ProviderError::failed) };
            if let Err(why) = calls.watch(&step.urn, "before_step", &calls.looking(), verdict).await {
                let why = format!("a policy refuses its `{}`: {why}", step.op);
                return Err(Diagnostic::error(Code::PolicyRefused, why).about(&step.urn).into());
            }
        }
    }
    Ok(())
}

/// Says how the steps that were allowed have ended.
pub(super) async fn after_steps(worker: &Worker<'_>, result: &Result<Outcome, Fault>) {
    let status = match result {
        Ok(Outcome::Waits(..)) | Err(Fault::HeldBack(_) | Fault::Halted) => StepStatus::Skipped,
        Ok(_) => StepStatus::Ok,
        Err(_) => StepStatus::Failed,
    };
    let calls = &worker.tools.calls;
    for step in worker.steps.iter().filter(changes_something) {
        let step = step.clone().ended(status);
        for policy in worker.tools.policies.all() {
            let seen = async {
                policy.after_step(&step).await;
                Ok(())
            };
            if let Err(why) = calls.watch(&step.urn, "after_step", &calls.looking(), seen).await {
                worker.say(Diagnostic::warning(Code::Message, format_args!("a policy has not seen its end: {why}")));
            }
        }
    }
}
