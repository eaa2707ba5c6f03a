//! Walking a program, and what follows once it has ended.

use std::collections::{HashMap, HashSet};

use stepwright_internal::first_departure;
use stepwright_model::{Key, Map, Op, Path, Status, Urn, Value};

use super::{Running, Scheduler};
use crate::program::Actual;
use crate::run::Command;
use crate::state::{Change, find};
use crate::wording::listed;
use crate::writer::{Commit, NotStored};
use crate::{Diagnostic, Error, ErrorKind, Import};

impl Scheduler {
    /// Registers everything that the program declares, then deletes the rest.
    pub(crate) async fn walk(&mut self) -> Result<(), NotStored> {
        let session = self.session.clone();
        self.index_base();
        let Ok(mut program) = self.start_program().inspect_err(|error| session.journal.fail_with(error)) else {
            return Ok(());
        };
        self.drive(Some(&mut program)).await;
        self.declared.is_whole &= !program.cx.met_failure();
        session.promises.lock().incomplete |= program.cx.met_unknown();
        let has_ended_well = program.outcome() == Some(true);
        drop(program);
        if self.declared.adoption.is_some() {
            return Ok(());
        }

        self.rename_drift();
        self.check_promises_kept();
        let outputs = self.outputs();
        if has_ended_well && !session.is_halted() {
            let deleted = self.delete_departed().await?;
            if session.is_preview() {
                self.warn_of_renames(&deleted);
                self.warn_of_stranded_users();
                self.promise_ranks();
            } else {
                self.verify_new_objects(&deleted).await;
            }
        }
        // What a run that failed did not get to export stays as it was.
        let is_sound = session.journal.failure().is_none() && !session.is_halted() && self.declared.is_whole;
        self.set_outputs(if is_sound { outputs } else { session.base().outputs.merged(&outputs) }).await
    }

    pub(crate) async fn destroy(&mut self) -> Result<(), NotStored> {
        let session = self.session.clone();
        self.index_base();
        self.declared.is_whole = true;
        self.delete_departed().await?;
        for entry in session.base().entries().filter(|entry| entry.pending.is_some() && self.may_change(entry)) {
            session.block(
                &entry.urn,
                "it is not destroyed, nor is what it may use, until what is pending on it is settled",
            );
        }
        if session.is_preview() {
            self.promise_ranks();
        }
        let is_sound =
            session.journal.failure().is_none() && !session.is_halted() && session.request.selection.is_everything();
        if is_sound { self.set_outputs(Map::new()).await } else { Ok(()) }
    }

    fn start_program(&mut self) -> Result<Running, Error> {
        let session = self.session.clone();
        let request = &session.request;
        let program = request.program.clone().unwrap_or_else(|| crate::program(|_| async { Ok(()) }));
        let Command::Import(import) = &request.command else {
            return Ok(Running::start(program, &request.stack, request.preview, session.journal.clone(), None));
        };
        let (urn, parent) = self.place_import(import)?;
        self.declared.adoption = Some((urn.clone(), parent.as_ref().map(|(key, _)| *key)));
        let import = import.clone();
        let declare = move |cx: &crate::Context| cx.declare_import(&import, &urn, parent.as_ref().map(|(_, urn)| urn));
        // Its other resources are not acted on, so for the program this is a preview.
        Ok(Running::start(program, &request.stack, true, session.journal.clone(), Some(Box::new(declare))))
    }

    fn place_import(&self, import: &Import) -> Result<(Urn, Option<(Key, Urn)>), Error> {
        let (base, stack) = (self.session.base(), &self.session.request.stack);
        let live = |name: &String| {
            let entry = find(base, name)?
                .into_iter()
                .find(|entry| entry.status == Status::Live)
                .map(|entry| (entry.key, entry.urn.clone()));
            entry.ok_or_else(|| Error::invalid(format_args!("the parent {name} does not exist now")))
        };
        let parent = import.parent.as_ref().map(live).transpose()?;
        let urn = Urn::new(
            stack.name(),
            stack.project(),
            parent.as_ref().map(|(_, urn)| urn),
            &import.type_name,
            &import.name,
        )
        .map_err(Error::invalid)?;
        if self.is_stored(&urn) {
            return Err(Error::invalid(format_args!("cannot import {}: the state already has {urn}", import.name)));
        }
        if urn.is_provider() || import.id.as_str() == Some("") {
            return Err(Error::invalid("an import needs a resource's type, and an id that is not empty"));
        }
        Ok((urn, parent))
    }

    /// The stack's outputs, as far as they can be worked out.
    fn outputs(&mut self) -> Map {
        let session = self.session.clone();
        let mut outputs = Vec::new();
        for (name, output) in std::mem::take(&mut self.declared.exports) {
            let old = session.base().outputs.get(&name).cloned();
            let is_settled = |source: &crate::Resource| {
                source.registered().is_some() && self.declared.standings[source.serial()].is_present()
            };
            let value = match output.evaluate(&Actual) {
                _ if !output.sources().iter().all(is_settled) => old,
                Ok(value) if value.has_unknown() && !session.is_preview() => old,
                Ok(value) if !crate::worker::is_too_deep(&value) => Some(value),
                fault => {
                    let message = fault.err().unwrap_or_else(|| "it is nested too deeply".into());
                    session.refuse(
                        ErrorKind::Invalid,
                        Diagnostic { property: Some(Path::key(&*name)), ..Diagnostic::error(None, message) },
                    );
                    old
                }
            };
            outputs.extend(value.map(|value: Value| (name, value)));
        }
        let outputs: Map = outputs.into_iter().collect();
        let saved =
            session.plan().filter(|plan| plan.0.saved && plan.is_complete() && session.journal.failure().is_none());
        if let Some(path) = saved.and_then(|plan| first_departure(&plan.report().outputs, &outputs)) {
            session.refuse(
                ErrorKind::StalePlan,
                Diagnostic::error(
                    None,
                    format_args!("the output {path} is not what the preview showed; preview again"),
                ),
            );
        }
        outputs
    }

    async fn set_outputs(&self, outputs: Map) -> Result<(), NotStored> {
        if outputs == self.session.base().outputs {
            return Ok(());
        }
        self.session.ledger.commit(Commit { changes: vec![Change::Outputs(outputs)], ..Commit::default() }).await
    }

    /// Fails a run in which steps that the plan has never came.
    fn check_promises_kept(&self) {
        let Some(plan) = self.session.plan().filter(|_| self.declared.is_whole && !self.session.is_halted()) else {
            return;
        };
        let declared: HashSet<&Urn> = self.registrations().map(|(_, it)| it.declaration.urn()).collect();
        let planned = plan.promises().resources.iter().filter(|(urn, it)| it.op != Op::Same && !declared.contains(urn));
        let kept =
            plan.promises().deletes.iter().filter(|key| self.declared.claims.contains_key(key) && plan.is_complete());
        let is_replaced = |key: Key| {
            self.registration_of(key).is_some_and(|it| plan.promises().resources.contains_key(it.declaration.urn()))
        };
        let kept = kept
            .filter(|key| !is_replaced(**key) && self.session.journal.failure().is_none())
            .filter_map(|key| self.session.base().get(*key));
        let mut names: Vec<&str> =
            planned.map(|(urn, _)| urn.name()).chain(kept.map(|entry| entry.urn.name())).collect();
        if !names.is_empty() {
            names.sort_unstable();
            let message = format!(
                "the plan has steps for {}, which the program no longer asks for; preview again",
                listed(&names)
            );
            self.session.refuse(ErrorKind::StalePlan, Diagnostic::error(None, message));
        }
    }

    /// Gives drift the names that the program has now.
    fn rename_drift(&self) {
        self.session.journal.edit(|report| {
            if report.drift.is_empty() || self.session.plan().is_some() {
                return;
            }
            let declarations =
                || self.registrations().map(|(_, it)| &*it.declaration).filter(|it| it.role.kind().is_some());
            let kept: HashSet<&Urn> = declarations().map(|it| it.urn()).collect();
            let renamed: HashMap<&Urn, &Urn> =
                declarations().flat_map(|it| it.aliases.iter().map(|alias| (alias, it.urn()))).collect();
            for drift in report.drift.iter_mut().filter(|drift| !kept.contains(&drift.urn)) {
                if let Some(urn) = renamed.get(&drift.urn) {
                    drift.previous_urn = Some(std::mem::replace(&mut drift.urn, Urn::clone(urn)));
                }
            }
        });
    }
}
