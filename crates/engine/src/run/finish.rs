//! The last phase of a run: the final deletes, a check on what they may have taken, and the outputs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Map, Op, Urn};

use super::deletes::{DeleteAids, delete_departed};
use super::foresight::foresee;
use super::outputs::{self, Exports};
use super::recover::Recovered;
use super::runner::{Runner, Stopped};
use super::walk::Walked;
use super::{Command, Request};
use crate::plan::Foresight;
use crate::planner::reads::{self, Effects};
use crate::planner::{
    DeclaredOrder, DeletePlan, Deletion, Departures, Heirs, Owners, Promises, Registrations, Role, WalkEnd, Weights,
    departures, note_ranks_and_estimate, possible_renames,
};
use crate::registered::Alteration;
use crate::state::Change;
use crate::worker::Task;
use crate::writer::Commit;
use crate::{Code, Diagnostic, Registered, Step};

#[derive(Default)]
pub(super) struct Concluded {
    /// Of a preview.
    pub promised: Promises,
    pub foresight: Option<Foresight>,
}

pub(super) async fn finish(request: &Request, runner: &mut Runner, mut walked: Walked) -> Result<Concluded, Stopped> {
    if matches!(request.command, Command::Import(_)) {
        return Ok(Concluded { promised: walked.promised, foresight: None });
    }
    let registrations = &walked.declarations.registrations;
    if runner.tools.held_to.is_none() {
        rename_drift(runner, registrations);
    }
    if let Some(promises) = runner.tools.held_to.as_ref().filter(|_| registrations.is_whole && !runner.is_halted()) {
        promises.require_all_steps(registrations, runner.reporter().has_errors()).map_err(|it| runner.refuse(it)).ok();
    }
    let Exports { outputs, sources, state_notes, plan_notes } = outputs::evaluate(runner, &mut walked.declarations);
    (walked.promised.notes, walked.promised.output_sources) = (plan_notes, sources);
    let foresight = if runner.is_preview() {
        Some(imagine_deletes(request, runner, &mut walked).await?)
    } else {
        apply_deletes(runner, &walked).await?;
        rename_kept(runner, &walked).await?;
        None
    };
    // What a run that failed did not get to export stays as it was.
    let (registrations, base) = (&walked.declarations.registrations, walked.declarations.registrations.base());
    let is_sound = !runner.reporter().has_errors() && !runner.is_halted() && registrations.is_whole;
    outputs::store(runner, base, if is_sound { outputs } else { base.outputs.merged(&outputs) }, &state_notes).await?;
    Ok(Concluded { promised: walked.promised, foresight })
}

async fn apply_deletes(runner: &mut Runner, walked: &Walked) -> Result<(), Stopped> {
    if !walked.has_program_succeeded || runner.is_halted() {
        return Ok(());
    }
    let (declarations, snapshot, none) = (&walked.declarations, runner.tools.writer.snapshot().await?, HashSet::new());
    let mut departures = departures(WalkEnd {
        snapshot: &snapshot,
        registrations: &declarations.registrations,
        owners: &walked.owners,
        held_to: runner.tools.held_to.as_deref(),
        is_up: true,
        may_declare_more: false,
        gone: &none,
        tried: &walked.early_deletes.tried_in_vain(runner),
    });
    if declarations.registrations.deletes_eagerly && !departures.deletions.is_empty() {
        let departing = departures.deletions.iter().flat_map(Deletion::all).map(|it| it.entry.key).collect();
        let heirs = Heirs::among(&snapshot, &departing, &made(walked).map(|(key, _)| key).collect());
        departures.deletions.iter_mut().for_each(|deletion| heirs.spare(deletion));
    }
    let has_kept_something = !departures.kept.is_empty();
    let aids = DeleteAids { weights: &declarations.weights, hooks: &[&declarations.hooks] };
    let last = delete_departed(runner, departures, snapshot, &none, aids).await?;

    let registrations = &declarations.registrations;
    let is_complete = registrations.is_whole
        && registrations.scope.kept.is_empty()
        && registrations.scope.is_everything()
        && !has_kept_something
        && !runner.reporter().has_errors();
    let early = walked.early_deletes.destroyed(runner);
    let mut effects = Effects { early, last, is_complete, ..Effects::default() };
    if !effects.early.is_empty() || !effects.last.is_empty() {
        effects.made = made(walked).map(|(key, _)| key).chain(walked.imported.iter().copied()).collect();
        let updates = managed(walked).filter(|(_, registered)| registered.alteration == Alteration::Updated);
        effects.updated = updates.filter_map(|(_, registered)| registered.keys.first().copied()).collect();
    }
    verify_survivors(runner, &effects).await
}

async fn rename_kept(runner: &Runner, walked: &Walked) -> Result<(), Stopped> {
    let names = &walked.declarations.renames;
    if names.is_empty() || runner.is_halted() {
        return Ok(());
    }
    let snapshot = runner.tools.writer.snapshot().await?;
    // Each URN that is in use, with the one that its entries had.
    let mut holders: HashMap<Urn, &Urn> = snapshot.entries().map(|entry| (entry.urn.clone(), &entry.urn)).collect();
    let mut changes = Vec::new();
    for entry in snapshot.entries() {
        let Some(urn) = names.get(&entry.urn).and_then(|name| entry.urn.renamed(name).ok()) else { continue };
        if **holders.entry(urn.clone()).or_insert(&entry.urn) == entry.urn {
            changes.push(Change::edit(entry, |entry| entry.urn = urn));
        }
    }
    Ok(runner.tools.writer.commit(Commit { changes, ..Commit::default() }).await?)
}

/// Reads the objects that a delete may have taken with it.
async fn verify_survivors(runner: &mut Runner, effects: &Effects) -> Result<(), Stopped> {
    let suspects = reads::after_deleting(&runner.tools.writer.snapshot().await?, effects);
    runner.run_all(suspects.into_iter().map(|(entry, purpose)| Task::Read(entry, purpose))).await;
    Ok(())
}

/// The answer to each resource that the stack owns, with whether it had no entry before.
fn managed(walked: &Walked) -> impl Iterator<Item = (bool, &Registered)> {
    let declarations = &walked.declarations;
    let managed = declarations.registrations.iter().enumerate().filter(|(_, it)| it.role == Role::Managed);
    managed.filter_map(|(serial, it)| Some((it.old.is_none(), declarations.resource(serial).registered()?)))
}

/// The entries of the objects that the walk made, each with whether it is its resource's first.
fn made(walked: &Walked) -> impl Iterator<Item = (Key, bool)> {
    managed(walked)
        .filter(|(is_first, registered)| *is_first || registered.alteration == Alteration::Replaced)
        .filter_map(|(is_first, registered)| Some((*registered.keys.first()?, is_first)))
}

/// In a preview: decides the order of each replacement, and shows every delete.
async fn imagine_deletes(request: &Request, runner: &mut Runner, walked: &mut Walked) -> Result<Foresight, Stopped> {
    let imagined = runner.tools.writer.snapshot().await?;
    let (foresight, findings) = foresee(request, runner, walked, &imagined, &[]).await;
    let had_errors = runner.reporter().has_errors();
    // If a user could not be planned, the error that it met says all.
    let refusals =
        findings.refusals.into_iter().map(|(it, _)| it).filter(|it| !(had_errors && it.code == Code::HeldBack));
    // A walk that was cut short has not seen all that decides an order.
    let held_to = runner.tools.held_to.iter().filter(|_| !had_errors && !runner.is_halted());
    let reversals = held_to.flat_map(|promises| promises.admit_orders(&foresight.deletes));
    refusals.chain(reversals).chain(findings.warnings).for_each(|diagnostic| runner.reporter().say(diagnostic));

    let gone = show_deletes_ahead(runner, walked, &foresight.deletes);
    if walked.has_program_succeeded && !runner.is_halted() {
        promise_deletes(&mut walked.promised, &findings.departures);
        let (declarations, registrations) = (&walked.declarations, &walked.declarations.registrations);
        let aids = DeleteAids { weights: &declarations.weights, hooks: &[&declarations.hooks] };
        let may_be_renames =
            made(walked).filter(|(_, is_first)| *is_first && !findings.departures.deletions.is_empty());
        let created: Vec<Arc<Entry>> = may_be_renames.filter_map(|(key, _)| imagined.get(key).cloned()).collect();
        let deleted = delete_departed(runner, findings.departures, imagined, &gone, aids).await?;
        explain_early_deletes(
            runner,
            &foresight.deletes.names.reasons(&walked.promised.resources, registrations),
            &foresight.deletes,
            &deleted,
        );
        possible_renames(created.iter(), &deleted).into_iter().for_each(|it| runner.reporter().say(it));
        note_ranks_and_estimate(
            &mut walked.promised,
            &declarations.registrations,
            &declarations.weights,
            request.parallel(),
        );
    }
    Ok(foresight)
}

/// A preview's walk shows every replacement as create-first. This puts right, in the plan and in the
/// report, those that delete first. Returns their old entries.
fn show_deletes_ahead(runner: &Runner, walked: &mut Walked, deletes: &DeletePlan) -> HashSet<Key> {
    let (registrations, promises) = (&walked.declarations.registrations, &mut walked.promised);
    let (mut gone, mut deletes_by_urn) = (HashSet::new(), HashMap::<&Urn, Vec<Step>>::new());
    for registration in registrations.iter().filter(|it| it.role.is_resource()) {
        let Some(old) = registration.old.and_then(|key| registrations.base().get(key)) else { continue };
        let Some(order) = deletes.order_of(old.key) else { continue };
        promises.resources.entry(registration.urn.clone()).and_modify(|it| it.delete_first = order.delete_first);
        if order.delete_first && old.kind == Kind::Managed {
            gone.insert(old.key);
            let deletion = deletes.deletion_ahead(old, registrations);
            deletion.warning().into_iter().for_each(|warning| runner.reporter().say(warning));
            let steps = deletion.steps();
            steps.iter().for_each(|step| runner.reporter().announce(step));
            deletes_by_urn.insert(&registration.urn, steps);
        }
    }
    promises.deletes.extend(&gone);
    if !gone.is_empty() {
        runner
            .reporter()
            .edit(|report| report.steps = with_deletes_ahead(std::mem::take(&mut report.steps), deletes_by_urn));
    }
    gone
}

/// Puts each delete before the last replacement of its resource, and the create after it.
fn with_deletes_ahead(mut steps: Vec<Step>, mut deletes: HashMap<&Urn, Vec<Step>>) -> Vec<Step> {
    let mut backwards = Vec::with_capacity(steps.len() + deletes.len());
    while let Some(step) = steps.pop() {
        let delete = if step.op == Op::Replace { deletes.remove(&step.urn) } else { None };
        // A replacement is reported just after the step that makes, reads or imports its successor.
        match delete.as_ref().and_then(|_| steps.pop()) {
            Some(create) if create.op == Op::CreateReplacement => backwards.extend([create, step]),
            successor => backwards.extend([step].into_iter().chain(successor)),
        }
        backwards.extend(delete.into_iter().flatten());
    }
    backwards.reverse();
    backwards
}

/// Says of each resource that has left the program, and may be deleted early for its name, who waits for that.
fn explain_early_deletes(
    runner: &Runner,
    reasons: &HashMap<Key, String>,
    deletes: &DeletePlan,
    deleted: &[Arc<Entry>],
) {
    let early = deleted.iter().filter(|entry| deletes.may_free(entry.key));
    let reasons: HashMap<&Urn, &String> =
        early.filter_map(|entry| Some((&entry.urn, reasons.get(&entry.key)?))).collect();
    runner.reporter().edit(|report| {
        for step in report.steps.iter_mut().filter(|step| step.op == Op::Delete && step.reason().is_none()) {
            if let Some(why) = reasons.get(&step.urn) {
                step.detail.get_or_insert_default().reason = Some(why.to_string());
            }
        }
    });
}

fn promise_deletes(promises: &mut Promises, departures: &Departures) {
    promises.deletes.extend(departures.deletions.iter().map(|deletion| deletion.entry.key));
    let is_forgotten = |it: &&Deletion| it.retain && !it.entry.options.retain_on_delete;
    promises.forgets.extend(departures.deletions.iter().filter(is_forgotten).map(|deletion| deletion.entry.key));
}

/// Gives drift the names that the program has now.
fn rename_drift(runner: &Runner, registrations: &Registrations) {
    runner.reporter().edit(|report| {
        let renames = if report.drift.is_empty() { HashMap::new() } else { registrations.renames() };
        for drift in &mut report.drift {
            if let Some(urn) = renames.get(&drift.urn) {
                drift.previous_urn = Some(std::mem::replace(&mut drift.urn, Urn::clone(urn)));
            }
        }
    });
}

/// A destroy is the end of a run whose program declares nothing.
pub(super) async fn destroy(
    request: &Request,
    runner: &mut Runner,
    recovered: Recovered,
) -> Result<Concluded, Stopped> {
    let Recovered { base, mut promised, program } = recovered;
    let (weights, none) = (Weights::of(&base), HashSet::new());
    let mut registrations = Registrations::new(base.clone(), &request.selection);
    registrations.is_whole = true;
    (registrations.forgets, registrations.protections) = (program.forgets, program.protections);
    let mut departures = departures(WalkEnd {
        snapshot: &base,
        registrations: &registrations,
        owners: &Owners::default(),
        held_to: runner.tools.held_to.as_deref(),
        is_up: false,
        may_declare_more: false,
        gone: &none,
        tried: &none,
    });
    if runner.is_preview() {
        promise_deletes(&mut promised, &departures);
        note_ranks_and_estimate(&mut promised, &registrations, &weights, request.parallel());
    }
    let aids = DeleteAids { weights: &weights, hooks: &[&program.hooks] };
    let DeclaredOrder { snapshot, stand_ins } = DeclaredOrder::of(&base, &program.declared);
    departures.deletions.extend(stand_ins);
    runner.continues_on_error |= program.deletes_eagerly;
    let last = delete_departed(runner, departures, snapshot, &none, aids).await?;
    if !runner.is_preview() && !request.selection.is_everything() {
        verify_survivors(runner, &Effects { last, ..Effects::default() }).await?;
    }
    let base = registrations.base();
    for entry in base.entries().filter(|entry| entry.pending.is_some() && registrations.may_change(entry)) {
        let why = "it is not destroyed, nor is what it may use, until what is pending on it is dealt with";
        runner.hold_back(Diagnostic::warning(Code::HeldBack, why).about(&entry.urn));
    }
    if !runner.reporter().has_errors() && !runner.is_halted() && request.selection.is_everything() {
        outputs::store(runner, base, Map::new(), &Map::new()).await?;
    }
    Ok(Concluded { promised, foresight: None })
}
