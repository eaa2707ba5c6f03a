//! Taking an existing object into the stack.

use std::sync::Arc;
use std::time::SystemTime;

use stepwright_internal::{SecretTexts, inherit_secrecy};
use stepwright_model::{Entry, Kind, Map, Op, Status, Value};

use super::apply::doom;
use super::caller::Caller;
use super::decide::{Decision, decide};
use super::managed::refuse_if_protected;
use super::owners::Ownership;
use super::secrecy::concealed;
use super::{Fault, Goal, Outcome, Registration, Stage, Worker};
use crate::program::Registered;
use crate::run::Command;
use crate::state::Change;
use crate::wording::{command, listed, shell_word};
use crate::{Import, Step};

impl<'a> Worker<'a> {
    fn adoption(&self, task: &Registration) -> Option<&'a Import> {
        match (&self.session.request.command, &task.stage) {
            (Command::Import(import), Stage::Adopting(_)) => Some(import),
            _ => None,
        }
    }

    /// The id to import by, unless `old` is that object already.
    pub(super) fn import_id(&self, task: &Registration, old: Option<&Entry>) -> Option<Value> {
        let id = self.adoption(task).map_or(&task.declaration.options.import_id, |import| &import.id);
        let has_it = |old: &Entry| {
            // What was retained for a replacement that then failed can be taken back.
            let holds_it = old.exists() && old.object.id.equivalent(id);
            old.kind == Kind::Managed && (old.options.import_id.equivalent(id) || holds_it)
        };
        (!id.is_null() && !old.is_some_and(has_it) && !matches!(task.stage, Stage::Imported(_))).then(|| id.clone())
    }

    pub(super) async fn import(
        &mut self,
        task: &Registration,
        goal: &Goal,
        caller: &Caller<'_>,
        old: Option<Arc<Entry>>,
        id: Value,
    ) -> Result<Outcome, Fault> {
        let session = self.session;
        session.journal.started(if old.is_some() { Op::ImportReplacement } else { Op::Import }, self.urn);
        let mut entry = self.look_up(task, goal, caller, old.as_ref(), &id).await?;
        let taken_over = match (self.ownership(&entry, &id), &task.stage) {
            (Ownership::Of(owner), _) if Some(owner) == task.old => Some(owner),
            (Ownership::Of(owner), Stage::TakingOver(granted)) if owner == *granted => Some(owner),
            (Ownership::Of(owner), _) => return Ok(Outcome::FoundOwned(owner)),
            (Ownership::Perhaps(owners), _) if owners.iter().any(|owner| Some(*owner) == task.old) => {
                return Err(Fault::invalid(format!(
                    "the object to import may be the one that it has now, which would then be deleted; remove the \
                     `import` option, or forget the present object with {}",
                    command(&session.request.stack, format_args!("state remove {}", shell_word(self.urn.name())))
                )));
            }
            (Ownership::Perhaps(owners), _) => {
                session.memory.lock().maybe_imported.extend(owners.into_iter().map(|key| (key, self.urn.clone())));
                None
            }
        };
        entry.key = taken_over.unwrap_or(entry.key);
        let displaced = old.as_ref().filter(|old| Some(old.key) != taken_over);
        let op = if displaced.is_some() { Op::ImportReplacement } else { Op::Import };
        self.steps.push(Step::new(op, self.urn).showing((Map::new(), entry.inputs.clone())));
        self.steps.extend(displaced.map(|old| {
            Step::new(Op::Replace, self.urn).showing((old.object.outputs.clone(), entry.object.outputs.clone()))
        }));
        if displaced.is_some_and(|old| old.kind == Kind::Managed && old.exists()) {
            refuse_if_protected(task)?;
        }
        let adoption = self.adoption(task);
        let promises = session.plan().filter(|_| adoption.is_none()).map(|plan| plan.promises());
        if promises
            .is_some_and(|it| it.resources.get(self.urn).map_or(!it.incomplete, |expected| expected.import != Some(op)))
        {
            return Err(Fault::beyond_plan(format_args!("the preview did not show `{op}`")));
        }

        let retired = displaced.filter(|old| old.key != entry.key).map(|old| doom(old, &entry));
        let (key, registered) = (entry.key, Registered::stored(&entry));
        self.store([Change::Put(Arc::new(entry))].into_iter().chain(retired).collect()).await?;
        Ok(if adoption.is_some() { Outcome::Registered(registered) } else { Outcome::Imported(key, op) })
    }

    /// The entry of the object with this id, if the program can keep it without replacing it.
    async fn look_up(
        &self,
        task: &Registration,
        goal: &Goal,
        caller: &Caller<'_>,
        old: Option<&Arc<Entry>>,
        id: &Value,
    ) -> Result<Entry, Fault> {
        let (declaration, adoption) = (&*task.declaration, self.adoption(task));
        let missing = || Fault::invalid(format!("there is no {} with the id {id} to import", self.urn.type_name()));
        // A provider may echo its hints, which would pass the program's values off as the object's.
        let hints = goal.inputs.filtered(|name, input| name.starts_with("__") && !input.has_unknown());
        let seen = caller.import(id, &hints).await?.ok_or_else(missing)?;
        // A read that partly failed gives no inputs; the update that follows applies the program's.
        let mut inputs = (seen.found.inputs.or_else(|| (!seen.init_errors.is_empty()).then(|| goal.inputs.clone())))
            .ok_or_else(|| Fault::invalid("it cannot be imported, because its provider reads no inputs for it"))?;
        if let Some(chosen) = adoption.and_then(|import| import.properties.as_ref()) {
            inputs = inputs.filtered(|name, _| chosen.iter().any(|it| it == name));
        }
        let hollow = old.filter(|old| old.status == Status::Hollow).map(|old| old.key);
        let mut entry = goal.entry(hollow.unwrap_or_else(|| self.session.fresh_key()), Kind::Managed, declaration, old);
        entry.inputs = inherit_secrecy(&inputs, &goal.inputs, &[]);
        entry.object = concealed(seen.found.object, &[&entry.inputs], &entry.options);
        (entry.init_errors, entry.created) = (seen.init_errors, Some(SystemTime::now()));
        entry.modified = entry.created;
        // A password is imported by its own text.
        Arc::make_mut(&mut entry.options).import_id = SecretTexts::of(&entry.object.outputs).mark(id);
        entry.init_errors.iter().for_each(|problem| self.session.journal.warn(Some(self.urn), problem));

        if let Stage::Adopting(parent) = task.stage {
            entry.edges.parent = entry.edges.parent.or(parent);
            if let Err(error) = caller.plan(&caller.request(&entry.inputs, &entry.options, Some(&entry))).await {
                self.session
                    .journal
                    .warn(Some(self.urn), format_args!("the inputs that were read will need mending: {error}"));
            }
            return Ok(entry);
        }
        let planned = caller.plan(&caller.request(&goal.inputs, &declaration.options, Some(&entry))).await?;
        let Decision::Replace(forcing) = decide(&entry, &declaration.options, &planned) else { return Ok(entry) };
        let forcing = if forcing.is_empty() { "what its provider cannot change".into() } else { listed(forcing) };
        Err(Fault::invalid(format!(
            "the object to import differs from the program in {forcing}, and would be replaced; make the program match it"
        )))
    }
}
