//! Without a preview: asking whether a dependent would be replaced along with what it is made from.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use stepwright_model::{Entry, Kind, Map, Op, Value};

use super::caller::Caller;
use super::decide::{Decision, decide, foresee};
use super::{Fault, Outcome, Worker};
use crate::program::{Declaration, Registered, Resource, View};

pub(crate) struct Probe {
    pub entry: Arc<Entry>,
    /// Its inputs that are made from something that is about to be deleted.
    pub affected: Vec<Arc<str>>,
    /// How the program has it now, if it has said.
    pub declaration: Option<Arc<Declaration>>,
    /// What its unanswered dependencies are expected to answer, by their order of declaration.
    pub expected: HashMap<usize, Registered>,
}

impl View for Probe {
    const FINAL: bool = false;

    fn look<'a>(&'a self, resource: &'a Resource) -> Cow<'a, Registered> {
        let known = resource.registered().or_else(|| self.expected.get(&resource.serial()));
        known.map_or_else(|| Cow::Owned(Registered::unknown()), Cow::Borrowed)
    }
}

impl Probe {
    /// Its old inputs, with the affected ones as they will be: known where that can be told.
    fn inputs(&self) -> Map {
        self.affected.iter().fold(self.entry.inputs.clone(), |inputs, name| {
            let Some(declaration) = &self.declaration else { return inputs.with(name.clone(), Value::Unknown) };
            match declaration.inputs.iter().rfind(|(declared, _)| declared == name) {
                Some((_, input)) => inputs.with(name.clone(), input.evaluate(self).unwrap_or(Value::Unknown)),
                None => inputs.without(name),
            }
        })
    }
}

impl Worker<'_> {
    pub(super) async fn probe(&mut self, probe: &Probe) -> Result<Outcome, Fault> {
        let (entry, inputs) = (&probe.entry, probe.inputs());
        let options = probe.declaration.as_ref().map_or(&entry.options, |declaration| &declaration.options);
        if entry.kind == Kind::Provider {
            let (checked, _) = self.session.check_settings(self.urn, options, &inputs, Some(&entry.inputs)).await?;
            return Ok(if checked.replaces { Outcome::WouldBeReplaced(Registered::unknown()) } else { Outcome::Done });
        }
        let caller = Caller::new(self.session, self.urn, entry.edges.provider).await?.for_probing();
        let prior = caller.upgrade(entry).await?;
        let planned = caller.plan(&caller.request(&inputs, options, Some(&prior))).await?;
        if !entry.object.tainted && !matches!(decide(&prior, options, &planned), Decision::Replace(_)) {
            return Ok(Outcome::Done);
        }
        let fresh = caller.plan(&caller.request(&inputs, options, None)).await?;
        Ok(Outcome::WouldBeReplaced(foresee(Op::Replace, entry.key, None, &fresh)))
    }
}
