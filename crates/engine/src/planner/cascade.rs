//! The order of each replacement, and the cascade of each that deletes first: everything that must go
//! before its object can.
//!
//! A *root* is an object whose own replacement deletes first. The *members* of its cascade are the root and all that
//! is deleted ahead of it. A *user* of a member is an entry with an edge to it. A member *takes* a user that cannot
//! outlive it, which then is a member too.
//!
//! This is decided once, from a preview of the whole program, and so are the refusals. The run only
//! finds the moment for each delete, in [`early`](super::early).

mod search;

use std::collections::{BTreeMap, HashMap, HashSet, hash_map};
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Urn};

use self::search::{CascadeSearch, Cascades};
use super::Heirs;
use super::eager::Waves;
use super::edges::reach;
use super::forecast::{Replaced, Wish};
use super::lookups::Lookups;
use super::outlasting::Outlasting;
use super::{Deletion, Departures, Forecast, NameIndex, Registrations, WalkEnd, departures};
use crate::{Code, Diagnostic};

/// What may be deleted before the program has ended, and what goes with it.
#[derive(Default)]
pub(crate) struct DeletePlan {
    /// For each object that is replaced.
    pub(super) orders: HashMap<Key, Order>,
    /// Each pair of a member of a cascade, and a user that is deleted before it.
    pub(super) takes: HashSet<(Key, Key)>,
    /// Users whose own steps wait for no delete-first replacement, so they can move off a member before it is deleted.
    pub(super) movers: HashSet<Key>,
    /// Users of members that the preview could not plan, and that do not hold the cascade up.
    pub(super) unplanned: HashSet<Key>,
    /// What the final deletes would take.
    pub(super) leaving: HashSet<Key>,
    /// Those of `leaving` that have left only if the program ends without declaring them.
    pub(super) undeclared: HashSet<Key>,
    /// Those of `leaving` whose resources are still declared, and get successors.
    pub(super) with_successor: HashSet<Key>,
    /// Those of `leaving` that must wait for the end, though another resource takes their names.
    pub(super) not_before_the_end: HashSet<Key>,
    /// Objects that are forgotten, and not destroyed.
    pub(super) retained: HashSet<Key>,
    /// Those of `leaving` that [have a twin](Deletion::has_a_twin).
    with_twins: HashSet<Key>,
    /// Why an object cannot be deleted first.
    pub(super) refusals: HashMap<Key, Diagnostic>,
    pub names: NameIndex,
    /// These three are empty unless the program deletes eagerly.
    pub(super) outlasting: Outlasting,
    pub waves: Waves,
    pub heirs: Heirs,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Order {
    pub delete_first: bool,
    /// The replacement does not rest on a value that is not known yet.
    pub is_certain: bool,
    /// The provider's settings were not known, so it may still ask to delete first.
    pub is_unchecked: bool,
}

/// What the user must hear of a [`DeletePlan`].
#[derive(Default)]
pub(crate) struct DeleteDiagnostics {
    /// The cascades that cannot happen, each with whether its replacement is certain.
    pub refusals: Vec<(Diagnostic, bool)>,
    pub warnings: Vec<Diagnostic>,
    /// The final deletes, after those that come first.
    pub departures: Departures,
}

impl DeletePlan {
    pub(crate) fn order_of(&self, key: Key) -> Option<Order> {
        self.orders.get(&key).copied()
    }

    pub(crate) fn is_deleted_first(&self, key: Key) -> bool {
        self.order_of(key).is_some_and(|order| order.delete_first)
    }

    /// The delete of an object ahead of its successor.
    pub(crate) fn deletion_ahead(&self, entry: &Arc<Entry>, registrations: &Registrations) -> Deletion {
        // The program may have said more by now than the preview heard.
        let is_forgotten = registrations.is_forgotten(entry) && !self.orders.contains_key(&entry.key);
        let retain = entry.options.retain_on_delete || self.retained.contains(&entry.key) || is_forgotten;
        let has_a_twin = self.with_twins.contains(&entry.key);
        Deletion { hollow: true, ahead: true, retain, has_a_twin, ..Deletion::of(entry) }
    }
}

pub(crate) fn plan_deletes(forecast: &Forecast<'_>) -> (DeletePlan, DeleteDiagnostics) {
    let (mut replaced, lookups) = (forecast.replacements(), Lookups::at(forecast.end));
    // It starts as the roots, and gains each replaced user that they take.
    let mut deleted_first = roots(&replaced);
    // What is deleted first changes what the final deletes can take, and which users can move away in
    // time. Those in turn can add to it, so this repeats until nothing changes.
    let (departures, found) = loop {
        let is_object = |key: &Key| forecast.base().get(*key).is_some_and(|entry| entry.kind == Kind::Managed);
        let gone = deleted_first.iter().copied().filter(is_object).collect();
        let departures = departures(WalkEnd { gone: &gone, ..forecast.end });
        let found = CascadeSearch::new(forecast, &replaced, &deleted_first, &departures, &lookups).run();
        if pass_on_create_first(&mut replaced, &found) {
            deleted_first = roots(&replaced);
        } else if found.deleted_first.is_subset(&deleted_first) {
            break (departures, found);
        } else {
            deleted_first.extend(found.deleted_first);
        }
    };

    let mut plan = DeletePlan { refusals: spread_refusals(&found), ..DeletePlan::default() };
    let mut findings = DeleteDiagnostics { warnings: found.warnings, ..DeleteDiagnostics::default() };
    for (&key, it) in &replaced {
        let delete_first = deleted_first.contains(&key);
        plan.orders.insert(key, Order { delete_first, is_certain: it.is_certain, is_unchecked: it.is_unchecked });
        let Some(registration) = forecast.registrations().of(key) else { continue };
        plan.retained.extend(registration.options.retain_on_delete.then_some(key));
        if let Some(refusal) = plan.refusals.get(&key).filter(|_| it.wish.is_delete_first()) {
            let urn = refusal.urn.clone().unwrap_or_else(|| registration.urn.clone());
            findings.refusals.push((refusal.clone().about(&urn), it.is_certain));
        }
        if delete_first && registration.options.delete_before_replace == Some(false) && !it.wish.is_delete_first() {
            findings.warnings.push(create_first_not_kept(&registration.urn));
        }
    }
    note_departures(&mut plan, forecast, &departures, &lookups);
    let is_surely_deleted_first = |key: &Key| plan.order_of(*key).is_some_and(|it| it.delete_first && it.is_certain);
    let may_go_early = plan.leaving.difference(&plan.with_successor).copied();
    let may_go_early = may_go_early.chain(deleted_first.into_iter().filter(is_surely_deleted_first)).collect();
    plan.names = NameIndex::of_departing(forecast, &replaced, &plan.retained, &may_go_early);
    if forecast.registrations().deletes_eagerly {
        plan.outlasting = Outlasting::of(&plan.leaving, forecast);
        plan.waves = Waves::of(&plan, forecast);
        let departing = plan.leaving.iter().chain(plan.orders.keys()).copied().collect();
        plan.heirs = Heirs::among(forecast.base(), &departing, &HashSet::new());
    }
    (plan.takes, plan.movers, plan.unplanned) = (found.takes, found.movers, found.unplanned);
    findings.departures = departures;
    findings.departures.refusals.extend(refuse_for_lookups(&plan, forecast, &lookups));
    (plan, findings)
}

/// Refuses each delete-first replacement whose old object a `get` or an import may mean. [`departures()`] has done the
/// same for the final deletes.
fn refuse_for_lookups(plan: &DeletePlan, forecast: &Forecast<'_>, lookups: &Lookups<'_>) -> Vec<Diagnostic> {
    let registrations = forecast.registrations();
    let olds = registrations.iter().filter_map(|registration| forecast.base().get(registration.old?));
    let olds = olds.filter(|old| plan.is_deleted_first(old.key) && plan.deletion_ahead(old, registrations).destroys());
    olds.filter_map(|old| lookups.refuse_to_destroy(old)).collect()
}

fn roots(replaced: &BTreeMap<Key, Replaced<'_>>) -> HashSet<Key> {
    replaced.iter().filter(|(_, it)| it.wish.is_delete_first()).map(|(key, _)| *key).collect()
}

fn note_departures(plan: &mut DeletePlan, forecast: &Forecast<'_>, departures: &Departures, lookups: &Lookups<'_>) {
    plan.leaving = departures.deletions.iter().map(|deletion| deletion.entry.key).collect();
    let read_types = forecast.types_that_are_read();
    for Deletion { entry, retain, has_a_twin, .. } in &departures.deletions {
        plan.with_twins.extend(has_a_twin.then_some(entry.key));
        plan.retained.extend(retain.then_some(entry.key));
        plan.with_successor.extend(forecast.registrations().of(entry.key).map(|_| entry.key));
        plan.undeclared.extend(forecast.is_undeclared(entry).then_some(entry.key));
        let goes_with_container = entry.edges.deleted_with.is_some_and(|container| plan.leaving.contains(&container));
        let may_be_read = read_types.contains(entry.urn.type_name()) && !plan.orders.contains_key(&entry.key);
        let may_be_wanted = || may_be_read || (!retain && lookups.refuse_to_destroy_early(entry).is_some());
        if goes_with_container || (entry.kind == Kind::Managed && may_be_wanted()) {
            plan.not_before_the_end.insert(entry.key);
        }
    }
}

/// A user that insists on being created first, and would be taken by a cascade, makes what it uses
/// create-first too, where that has no setting of its own. Says whether any root has changed.
fn pass_on_create_first(replaced: &mut BTreeMap<Key, Replaced<'_>>, found: &Cascades) -> bool {
    let wish = |key: &Key| replaced.get(key).map(|it| it.wish);
    let insisting = found.deleted_first.iter().filter(|key| wish(key) == Some(Wish::InsistsOnCreateFirst));
    let takers = |key| if wish(&key) == Some(Wish::MustDeleteFirst) { Vec::new() } else { found.takers_of(key) };
    let mut reached = HashSet::new();
    reach(insisting.chain(&found.undeclared_create_first).copied(), takers, &mut reached);
    let mut has_changed = false;
    for key in reached {
        if let Some(root) = replaced.get_mut(&key).filter(|it| it.wish == Wish::PrefersDeleteFirst) {
            root.wish = Wish::InsistsOnCreateFirst;
            has_changed = true;
        }
    }
    has_changed
}

/// What cannot be deleted also stops every member that would take it.
fn spread_refusals(found: &Cascades) -> HashMap<Key, Diagnostic> {
    let (mut refusals, mut open) = (HashMap::new(), found.refusals.clone());
    while let Some((key, refusal)) = open.pop() {
        if let hash_map::Entry::Vacant(place) = refusals.entry(key) {
            open.extend(found.takers_of(key).into_iter().map(|taker| (taker, refusal.clone())));
            place.insert(refusal);
        }
    }
    refusals
}

fn create_first_not_kept(urn: &Urn) -> Diagnostic {
    let why = "it asks to be created first, but cannot outlive an object that must be deleted first, so it is too";
    Diagnostic::warning(Code::CreateFirstNotKept, why).about(urn)
}

pub(super) fn cannot_delete_first(code: Code, why: &str) -> Diagnostic {
    Diagnostic::error(code, format_args!("it cannot be deleted for its replacement, because {why}"))
}
