//! Without a preview: asking whether a dependent would be replaced along with what it needs.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use stepwright_model::{Entry, Kind, Map, Op, Value};

use super::caller::Caller;
use super::decide::{Decision, decide, foresee, goes_first};
use super::{Fault, Outcome, Worker};
use crate::program::{Actual, Declaration, Output, Registered, Resource, Role, View};
use crate::provider::Planned;

pub(crate) struct Probe {
    pub entry: Arc<Entry>,
    /// Its inputs that are made from something that is about to be deleted.
    pub affected: Vec<Arc<str>>,
    /// How the program has it now, if it has said.
    pub declaration: Option<Arc<Declaration>>,
    /// What its unanswered dependencies are expected to answer, by their order of declaration.
    pub expected: HashMap<usize, Registered>,
    /// A dependent of its own must be replaced create-first.
    pub create_first: bool,
}

impl View for Probe {
    const FINAL: bool = false;

    fn look<'a>(&'a self, resource: &'a Resource) -> Cow<'a, Registered> {
        let known = resource.registered().or_else(|| self.expected.get(&resource.serial()));
        known.map_or_else(|| Cow::Owned(Registered::unknown()), Cow::Borrowed)
    }
}

impl Probe {
    /// `inputs`, with the affected ones as they will be: known where that can be told.
    fn with_affected(&self, inputs: Map) -> Map {
        self.affected.iter().fold(inputs, |inputs, name| {
            let Some(declaration) = &self.declaration else { return inputs.with(name.clone(), Value::Unknown) };
            match declaration.inputs.iter().rfind(|(declared, _)| declared == name) {
                Some((_, input)) => inputs.with(name.clone(), input.evaluate(self).unwrap_or(Value::Unknown)),
                None => inputs.without(name),
            }
        })
    }

    /// Its inputs as the program has them, where that is certain already, and otherwise its old ones.
    /// `None` if one is new and not known yet.
    fn own_inputs(&self) -> Option<Map> {
        let declaration = self.declaration.as_ref().filter(|it| matches!(it.role, Role::Managed))?;
        let certain = |(name, input): &(Arc<str>, Output)| {
            let is_answered = input.sources().iter().all(|source| source.registered().is_some());
            let value = is_answered.then(|| input.evaluate(&Actual).ok()).flatten();
            Some((name.clone(), value.or_else(|| self.entry.inputs.get(name).cloned())?))
        };
        declaration.inputs.iter().map(certain).collect()
    }
}

impl Worker<'_> {
    pub(super) async fn probe(&mut self, probe: &Probe) -> Result<Outcome, Fault> {
        let (entry, inputs) = (&probe.entry, probe.with_affected(probe.entry.inputs.clone()));
        let options = probe.declaration.as_ref().map_or(&entry.options, |declaration| &declaration.options);
        if entry.kind == Kind::Provider {
            let (checked, _) = self.session.check_settings(self.urn, options, &inputs, Some(&entry.inputs)).await?;
            return Ok(if checked.replaces { Outcome::WouldBeReplaced(Registered::unknown()) } else { Outcome::Done });
        }
        let is_forced = entry.object.tainted || self.is_replacement_asked_for(entry);
        let own = probe.own_inputs().filter(|own| is_forced || !own.equivalent(&entry.inputs));
        if probe.affected.is_empty() && own.is_none() {
            return Ok(Outcome::Done);
        }
        let caller = Caller::new(self.session, self.urn, entry.edges.provider).await?.for_probing();
        let prior = caller.upgrade(entry).await?;
        let plan = async |inputs: &Map| caller.plan(&caller.request(inputs, options, Some(&prior))).await;
        let replaces = |planned: &Planned| matches!(decide(&prior, options, planned), Decision::Replace(_));
        let is_caught = !probe.affected.is_empty() && (entry.object.tainted || replaces(&plan(&inputs).await?));
        let is_replaced_first = |planned: Planned| {
            goes_first(entry, options, &planned, probe.create_first) && (is_forced || replaces(&planned))
        };
        let inputs = match own {
            _ if is_caught => inputs,
            // A mix of old and new inputs may be refused though the real ones are right, so an error means no.
            Some(own) if plan(&own).await.is_ok_and(is_replaced_first) => probe.with_affected(own),
            _ => return Ok(Outcome::Done),
        };
        let fresh = caller.plan(&caller.request(&inputs, options, None)).await?;
        Ok(Outcome::WouldBeReplaced(foresee(Op::Replace, entry.key, None, &fresh)))
    }
}
