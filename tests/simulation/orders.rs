//! Whether a run did its changes in the order that it promises, judged by the cloud's log.
//!
//! Each rule has cases in which it cannot be kept. Those are worked out here from the program and the
//! stored edges, and never from what the engine says of itself.

use std::collections::BTreeSet;

use stepwright::model::{Entry, Kind, Status};
use stepwright::{Code, Report};
use stepwright_testkit::cloud::{Method, Record};

use crate::blueprint::{Blueprint, Part, Sort, label_of};
use crate::judge::id_of;
use crate::reasons::{Run, all_users, errors};
use crate::scenario::{Label, Trait};
use crate::verdict::{Verdict, ensure};

/// A run in trouble, or one that found something pending, may not have seen the whole program.
pub(crate) fn kept_its_orders(run: &Run<'_>, report: &Report) -> Verdict {
    if run.met_trouble() || run.found_something_pending() {
        return Ok(());
    }
    refused_before_deleting(run, report)?;
    // So may one that awaits an answer which then fails.
    if run.round.awaits() && errors(report).any(|error| error.code != Code::Vanished) {
        return Ok(());
    }
    created_first_where_asked(run)?;
    freed_names_before_taking_them(run)
}

fn deletes<'a>(run: &Run<'a>) -> impl Iterator<Item = &'a Record> {
    run.books.run.calls.iter().filter(|call| call.method == Method::Delete)
}

fn entry_with<'a>(run: &'a Run<'_>, id: Option<&str>) -> Option<&'a Entry> {
    run.before().entries().find(|entry| id.is_some() && id_of(entry) == id).map(|entry| &**entry)
}

fn refused_before_deleting(run: &Run<'_>, report: &Report) -> Verdict {
    let has_left = |entry: &Entry| run.books.run.blueprint.part_of(entry).is_none();
    let mut protected = errors(report).filter(|error| error.code == Code::Protected);
    let refusal =
        protected.find(|error| run.before().entries().any(|it| Some(&it.urn) == error.urn.as_ref() && has_left(it)));
    match refusal.zip(deletes(run).next()) {
        Some((refusal, delete)) => {
            Err(format!("{} was deleted by a run that was refused: {refusal}", delete.urn.name()))
        }
        None => Ok(()),
    }
}

/// The labels that ask to be created first, and what they need that has no setting of its own.
fn create_first(blueprint: &Blueprint) -> BTreeSet<Label> {
    let (mut insisting, mut needed) = (BTreeSet::new(), BTreeSet::new());
    for part in blueprint.parts.iter().rev() {
        if part.order().map_or(needed.contains(&part.node.label), |delete_first| !delete_first) {
            insisting.insert(part.node.label);
            needed.extend(part.needs());
        }
    }
    insisting
}

fn created_first_where_asked(run: &Run<'_>) -> Verdict {
    let blueprint = &run.books.run.blueprint;
    let insisting = create_first(blueprint);
    for delete in deletes(run) {
        let Some(old) = entry_with(run, delete.id.as_str()).filter(|old| old.status == Status::Live) else { continue };
        let Some(part) = blueprint.part_of(old).filter(|part| insisting.contains(&part.node.label)) else { continue };
        // Of several entries that its aliases name, a resource takes one, and the others have left.
        let is_rival = |it: &Entry| it.key != old.key && it.is_current() && label_of(&it.urn) == part.node.label;
        if old.urn != part.urn && run.before().entries().any(|it| is_rival(it)) {
            continue;
        }
        let makes_successor = |call: &&Record| call.method == Method::Create && call.urn == part.urn;
        let is_first =
            run.books.run.calls.iter().find(makes_successor).is_some_and(|create| create.ended > delete.began);
        let must_go_first =
            |used: &Entry| blueprint.part_of(used).is_some_and(|it| it.order() == Some(true)) || used.in_doubt;
        let is_user =
            |used: &Entry| used.key == old.key || all_users(run.before(), used.key).iter().any(|it| it.key == old.key);
        let is_forced = run.before().entries().any(|used| must_go_first(used) && is_user(used));
        ensure(!is_first || is_forced, || {
            format!("{} was deleted first, and had to be created first", part.urn.name())
        })?;
    }
    Ok(())
}

fn freed_names_before_taking_them(run: &Run<'_>) -> Verdict {
    for create in run.books.run.calls.iter().filter(|call| call.method == Method::Create) {
        let Some(holder) = entry_with(run, create.also_destroyed.as_deref()) else { continue };
        ensure(!could_have_gone_first(run, holder, label_of(&create.urn)), || {
            format!("{} took the name of {} before that was freed", create.urn.name(), holder.urn.name())
        })?;
    }
    Ok(())
}

/// Whether it is certain that nothing kept the object of `holder` from being deleted before `taker` was made.
fn could_have_gone_first(run: &Run<'_>, holder: &Entry, taker: Label) -> bool {
    let blueprint = &run.books.run.blueprint;
    let is_retained =
        holder.options.retain_on_delete || blueprint.part_of(holder).is_some_and(|it| it.node.has(Trait::Retain));
    // It was renamed with an ancestor, so it has not left the program.
    let is_renamed = deletes(run).any(|call| call.id == holder.object.id && call.urn != holder.urn);
    if run.round.is_partial()
        || (is_renamed && blueprint.part_of(holder).is_none())
        || is_retained
        || holder.options.protect
        || holder.status != Status::Live
    {
        return false;
    }
    let has_left = |entry: &Entry| {
        entry.kind != Kind::Provider && entry.edges.deleted_with.is_none() && blueprint.part_of(entry).is_none()
    };
    let users = all_users(run.before(), holder.key);
    // A read or an import may turn out to name an object that seems to have left.
    let may_take_over = blueprint.parts.iter().any(|part| matches!(part.sort, Sort::Read(_)) || part.import.is_some());
    let can_go =
        |user: &Entry| has_left(user) && user.status == Status::Live && !user.options.protect && !may_take_over;
    if !users.iter().all(|user| can_go(user)) {
        return false;
    }
    let Some(part) = blueprint.part_of(holder) else { return can_go(holder) };
    let is_delete_first = part.order().unwrap_or_else(|| {
        part.node.has(Trait::PrefersDeleteFirst) && blueprint.parts.iter().all(|other| other.order() != Some(false))
    });
    let keeps_its_name = part.name().is_some_and(|name| holder.inputs["uniqueName"] == i64::from(name).into());
    let is_missing_need = |it: &Part| blueprint.comes_after(part, it.node.label) && run.has_nothing_to_read(Some(it));
    match () {
        () if part.sort != Sort::Owned || part.import.is_some() || part.node.has(Trait::Protect) => false,
        // Until what it needs is done, nobody can know that it will give its name up.
        () if part.needs().next().is_some() && keeps_its_name => false,
        // Nor can anybody know that it is replaced, if what it needs cannot be found.
        () if blueprint.parts.iter().any(is_missing_need) => false,
        () if is_delete_first => part.needs().all(|need| blueprint.find(need).is_some_and(|it| it.sort == Sort::Owned)),
        () => part.node.label != taker && !may_take_over && !run.round.awaits() && waits_for_nothing(run, part),
    }
}

/// Whether a resource can be made at once: it needs no other, and takes no value that an object gives up.
fn waits_for_nothing(run: &Run<'_>, part: &Part) -> bool {
    let is_held =
        |input: &str| run.before().entries().any(|entry| entry.inputs.contains(input) && entry.urn != part.urn);
    part.needs().next().is_none() && part.inputs().iter().all(|(input, _)| !is_held(input))
}
