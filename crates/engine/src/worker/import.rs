//! Taking an existing object into the stack: looking it up and, once the run has found that no other
//! resource has it, storing it.

use std::sync::Arc;

use stepwright_internal::SecretTexts;
use stepwright_model::{Entry, Op, Value};

use super::caller::{Caller, SETTINGS_UNKNOWN};
use super::register::check_or_promise;
use super::{Fault, Outcome, Register, Worker};
use crate::planner::secrecy::{Concealer, inherited, searchable, unnamed};
use crate::planner::{Action, Subject, imports, managed};
use crate::wording::listed;
use crate::{Code, Diagnostic, Severity};

pub(super) fn id_to_import<'a>(task: &'a Register, subject: &Subject<'a>) -> Option<&'a Value> {
    let id = task.own_adoption().map_or(&subject.goal.options.import_id, |adoption| &adoption.id);
    imports::id_to_import(id, subject)
}

pub(super) async fn import(
    worker: &mut Worker<'_>,
    task: &Register,
    subject: &Subject<'_>,
    caller: &Caller<'_>,
    id: &Value,
) -> Result<Outcome, Fault> {
    let Some((entry, owner)) = &task.stage.looked_up else {
        worker.reporter().started(if subject.old.is_some() { Op::ImportReplacement } else { Op::Import }, worker.urn);
        return Ok(Outcome::LookedUp(Box::new(look_up(worker, task, subject, caller, id).await?), id.clone()));
    };
    let mut decision = imports::import(subject, Entry::clone(entry), worker.entry(*owner).as_deref());
    check_or_promise(worker, task, subject, &mut decision)?;
    let (op, is_adopted) = (worker.steps[0].op, task.own_adoption().is_some());
    if let Some(promises) = worker.tools.held_to.as_ref().filter(|_| !is_adopted) {
        promises.admit_import(worker.urn, op)?;
    }
    let Action::Record { changes, registered } = decision.action else { unreachable!("an import only records") };
    worker.store(changes).await?;
    Ok(if is_adopted { Outcome::Registered(registered) } else { Outcome::Imported(registered.keys[0], op) })
}

/// The entry of the object with this id, if the program can keep it without replacing it.
async fn look_up(
    worker: &Worker<'_>,
    task: &Register,
    subject: &Subject<'_>,
    caller: &Caller<'_>,
    id: &Value,
) -> Result<Entry, Fault> {
    let (goal, adoption) = (subject.goal, task.own_adoption());
    let refuse = |code, why: &str| Fault::from(Diagnostic::error(code, why).about(worker.urn));
    if !caller.is_configured() {
        return Err(refuse(Code::SettingsUnknown, SETTINGS_UNKNOWN));
    }
    // A provider may echo its hints, which would pass the program's values off as the object's.
    let hints = goal.inputs.filtered(|name, input| name.starts_with("__") && !input.has_unknown());
    let missing =
        || refuse(Code::NoSuchObject, &format!("there is no {} with the id {id} to import", worker.urn.type_name()));
    let mut seen = caller.import(id, &hints).await?.ok_or_else(missing)?;
    if let Some(promises) = &worker.tools.held_to {
        seen.found.object.outputs = promises.as_previewed(worker.urn, seen.found.object.outputs);
    }
    // A read that partly failed gives no inputs; the update that follows applies the program's.
    let programs =
        || (!seen.init_errors.is_empty()).then(|| goal.inputs.filtered(|name, _| !goal.transient.contains(name)));
    let mut inputs = (seen.found.inputs.or_else(programs)).ok_or_else(|| {
        refuse(Code::CannotImport, "it cannot be imported, because its provider reads no inputs for it")
    })?;
    if let Some(chosen) = adoption.and_then(|adoption| adoption.properties.as_ref()) {
        inputs = inputs.filtered(|name, _| chosen.iter().any(|it| it == name));
    }
    let mut entry = imports::new_entry(subject);
    entry.inputs = inherited(&inputs, &goal.inputs, &goal.options);
    entry.object =
        Concealer::of(&entry).conceal(seen.found.object, &[&entry.inputs, &unnamed(&goal.all_secret_parts())]);
    entry.init_errors = seen.init_errors;
    // A password is imported by its own text.
    Arc::make_mut(&mut entry.options).import_id =
        SecretTexts::of(&searchable(&entry.object.outputs, &goal.options)).mark(id);
    entry.init_errors.iter().for_each(|problem| worker.say(Diagnostic::new(Severity::Warning, None, problem)));

    if adoption.is_some() {
        if let Err(error) = caller.plan(&caller.request(&entry.inputs, &entry.options, Some(&entry))).await {
            worker.say(Diagnostic::warning(
                Code::InvalidValue,
                format_args!("the inputs that were read will need mending: {error}"),
            ));
        }
        return Ok(entry);
    }
    let planned = caller.plan_goal(goal, &caller.request(&goal.inputs, &goal.options, Some(&entry))).await?;
    let Some(forcing) = managed::forcing_changes(&entry, &goal.options, &planned) else { return Ok(entry) };
    let forcing = if forcing.is_empty() { "what its provider cannot change".into() } else { listed(forcing) };
    let why = format!(
        "the object to import differs from the program in {forcing}, and would be replaced; make the program match it"
    );
    Err(refuse(Code::CannotImport, &why))
}
