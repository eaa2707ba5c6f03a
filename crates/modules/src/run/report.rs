//! Handing an evaluation's values and errors to the engine.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use stepwright::{BoxError, Output, Resource};
use stepwright_hcl::Error;

use crate::eval::{Evaluation, Outcome, Stop};

/// A run's evaluation, with the errors of it that have been told.
pub(super) struct Reporter {
    pub evaluation: Arc<Evaluation>,
    /// By node: whether this run replaces it create-first.
    pub creates_first: Vec<bool>,
    told: Mutex<HashSet<String>>,
}

/// An error over its line of the file, less the word that a diagnostic has already.
pub(crate) fn rendered(error: &Error) -> String {
    let text = error.render(false);
    text.strip_prefix("error: ").unwrap_or(&text).into()
}

impl Reporter {
    pub(super) fn new(evaluation: Arc<Evaluation>, creates_first: Vec<bool>) -> Reporter {
        Reporter { evaluation, creates_first, told: Mutex::default() }
    }

    /// Those of `errors` that have not been told yet, and now count as told.
    pub(super) fn untold(&self, errors: &[Error]) -> Vec<String> {
        let mut told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
        errors.iter().map(rendered).filter(|text| told.insert(text.clone())).collect()
    }

    /// The error of one local may stop a thousand resources, and is told in full only once.
    pub(super) fn message(&self, stop: &Stop) -> String {
        let Stop::Failed(errors) = stop else { return "it depends on a resource that has no value in this run".into() };
        let untold = self.untold(errors);
        if untold.is_empty() { format!("it depends on the error at {}", errors[0].place()) } else { untold.join("\n") }
    }

    /// A value that the engine works out once `sources` are answered.
    pub(super) fn later(
        self: &Arc<Self>,
        sources: &[Resource],
        work: impl Fn(&Evaluation) -> Outcome<stepwright::Value> + Send + Sync + 'static,
    ) -> Output {
        self.later_from(vec![after(sources)], move |evaluation, _| work(evaluation))
    }

    /// As [`later`](Self::later), with the values of `inputs`.
    pub(super) fn later_from(
        self: &Arc<Self>,
        inputs: Vec<Output>,
        work: impl Fn(&Evaluation, &[stepwright::Value]) -> Outcome<stepwright::Value> + Send + Sync + 'static,
    ) -> Output {
        let reporter = self.clone();
        Output::derive(inputs, move |values| {
            work(&reporter.evaluation, &values).map_err(|stop| BoxError::from(reporter.message(&stop)))
        })
    }
}

/// A value that says nothing, and has an edge to each of `sources`.
pub(super) fn after(sources: &[Resource]) -> Output {
    if sources.is_empty() {
        stepwright::Value::Null.into()
    } else {
        Output::resolved(stepwright::Value::Null, sources.to_vec())
    }
}
