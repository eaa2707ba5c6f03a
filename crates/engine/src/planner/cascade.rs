//! The order of each replacement, and the cascade of each that deletes first: everything that must go
//! before its object can.
//!
//! This is decided once, from a preview of the whole program, and so are the refusals. The run only
//! finds the moment for each delete, in [`early`](super::early).

use std::collections::{BTreeMap, HashMap, HashSet, hash_map};
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Status, Urn};

use super::Heirs;
use super::eager::Waves;
use super::edges::{inputs_from, is_tied, reach};
use super::forecast::{Replaced, Wish};
use super::lookups::Lookups;
use super::registrations::{Registration, RegistrationStatus};
use super::{Deletion, Departures, Forecast, NameIndex, Registrations, WalkEnd, departures};
use crate::{Code, Diagnostic};

/// What may be deleted before the program has ended, and what goes with it.
#[derive(Default)]
pub(crate) struct DeletePlan {
    /// For each object that is replaced.
    pub(super) orders: HashMap<Key, Order>,
    /// Each pair of a member of a cascade, and a user that is deleted before it.
    pub(super) takes: HashSet<(Key, Key)>,
    /// Users of members whose own steps need no delete-first replacement, so that those can come first.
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
    /// These two are empty unless the program deletes eagerly.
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
pub(crate) struct Findings {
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

pub(crate) fn plan_deletes(forecast: &Forecast<'_>) -> (DeletePlan, Findings) {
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
    let mut findings = Findings { warnings: found.warnings, ..Findings::default() };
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
        plan.waves = Waves::of(&plan, forecast);
        let departing = plan.leaving.iter().chain(plan.orders.keys()).copied().collect();
        plan.heirs = Heirs::among(forecast.base(), &departing, &HashSet::new());
    }
    (plan.takes, plan.movers, plan.unplanned) = (found.takes, found.movers, found.unplanned);
    findings.departures = departures;
    findings.departures.refusals.extend(refuse_for_lookups(&plan, forecast, &lookups));
    (plan, findings)
}

/// The final deletes have been asked about already; this asks about those that come first in their place.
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
fn pass_on_create_first(replaced: &mut BTreeMap<Key, Replaced<'_>>, found: &Found) -> bool {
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
fn spread_refusals(found: &Found) -> HashMap<Key, Diagnostic> {
    let (mut refusals, mut open) = (HashMap::new(), found.refusals.clone());
    while let Some((key, refusal)) = open.pop() {
        if let hash_map::Entry::Vacant(place) = refusals.entry(key) {
            open.extend(found.takers_of(key).into_iter().map(|taker| (taker, refusal.clone())));
            place.insert(refusal);
        }
    }
    refusals
}

/// What following the stored edges from every root has found.
#[derive(Default)]
struct Found {
    deleted_first: HashSet<Key>,
    /// Members that the preview did not see declared, and that asked to be created first when they last were.
    undeclared_create_first: HashSet<Key>,
    takes: HashSet<(Key, Key)>,
    /// `takes`, by the user.
    takers: HashMap<Key, Vec<Key>>,
    movers: HashSet<Key>,
    unplanned: HashSet<Key>,
    /// Each with the member that it stops.
    refusals: Vec<(Key, Diagnostic)>,
    warnings: Vec<Diagnostic>,
}

impl Found {
    fn takers_of(&self, key: Key) -> Vec<Key> {
        self.takers.get(&key).cloned().unwrap_or_default()
    }
}

/// What a cascade does with one user of one of its members.
enum UserFate {
    /// It keeps its object.
    Stays,
    /// It keeps its object, which may stop working or stop the delete. Says why it cannot move off first.
    IsStranded(&'static str),
    /// It is deleted first, and made again afterwards.
    IsReplaced,
    /// It is deleted for good: it has left the program, or has a successor already.
    IsRemoved,
    Forbids(Diagnostic),
}

struct CascadeSearch<'a> {
    forecast: &'a Forecast<'a>,
    replaced: &'a BTreeMap<Key, Replaced<'a>>,
    deleted_first: &'a HashSet<Key>,
    leaving: HashSet<Key>,
    /// By serial number: whether a registration cannot start until a delete-first replacement is done.
    held_up: Vec<bool>,
    /// Some resource has failed or is held back, and so keeps what it used.
    has_unplanned: bool,
    first_failure: Option<&'a Diagnostic>,
    /// Those of `leaving` that are only forgotten.
    retained: HashSet<Key>,
    lookups: &'a Lookups<'a>,
}

impl<'a> CascadeSearch<'a> {
    fn new(
        forecast: &'a Forecast<'a>,
        replaced: &'a BTreeMap<Key, Replaced<'a>>,
        deleted_first: &'a HashSet<Key>,
        departures: &Departures,
        lookups: &'a Lookups<'a>,
    ) -> CascadeSearch<'a> {
        let (registrations, mut held_up) = (forecast.registrations(), Vec::<bool>::new());
        for registration in registrations.iter().filter(|_| !deleted_first.is_empty()) {
            let waits = |need: &usize| {
                held_up[*need] || registrations.get(*need).old.is_some_and(|it| deleted_first.contains(&it))
            };
            // A program that awaits may not declare a resource until any earlier one is answered.
            let is_held_up = !forecast.declared_at_once || registration.needs.iter().any(waits);
            held_up.push(is_held_up);
        }
        let leaving = departures.deletions.iter().map(|deletion| deletion.entry.key).collect();
        let first_failure = registrations.iter().find_map(|registration| match &registration.status {
            RegistrationStatus::Failed(Some(refusal)) => Some(&refusal.diagnostic),
            _ => None,
        });
        let retained = departures.deletions.iter().filter(|it| it.retain).map(|it| it.entry.key).collect();
        let has_unplanned = registrations.iter().any(Registration::has_failed);
        CascadeSearch {
            forecast,
            replaced,
            deleted_first,
            leaving,
            held_up,
            has_unplanned,
            first_failure,
            retained,
            lookups,
        }
    }

    fn run(&self) -> Found {
        let base = self.forecast.base();
        let mut found = Found { deleted_first: self.deleted_first.clone(), ..Found::default() };
        let mut open: Vec<Key> = self.replaced.keys().copied().filter(|key| self.deleted_first.contains(key)).collect();
        let mut members = self.deleted_first.clone();
        while let Some(member) = open.pop() {
            let destroyed = base.get(member).filter(|entry| self.destroys(entry));
            let refusal = destroyed.and_then(|entry| self.lookups.refuse_to_destroy_early(entry));
            found.refusals.extend(refusal.map(|refusal| (member, refusal)));
            for user in base.users(member).filter_map(|key| base.get(key)).filter(|it| it.status != Status::Hollow) {
                found.movers.extend(self.can_move_first(user).then_some(user.key));
                let has_failed = self.forecast.registrations().of(user.key).is_some_and(|it| it.has_failed());
                found.unplanned.extend(has_failed.then_some(user.key));
                match self.fate(user, member) {
                    UserFate::Stays => {}
                    UserFate::IsStranded(why) => found.warnings.extend(self.stranded(user, member, why)),
                    UserFate::Forbids(refusal) => found.refusals.push((member, refusal)),
                    goes @ (UserFate::IsReplaced | UserFate::IsRemoved) => {
                        if matches!(goes, UserFate::IsReplaced) {
                            self.note_deleted_first(user, &mut found);
                        }
                        found.takes.insert((member, user.key));
                        found.takers.entry(user.key).or_default().push(member);
                        open.extend(members.insert(user.key).then_some(user.key));
                    }
                }
            }
        }
        found
    }

    fn destroys(&self, member: &Entry) -> bool {
        let is_retained = member.options.retain_on_delete
            || self.retained.contains(&member.key)
            || self.forecast.registrations().of(member.key).is_some_and(|it| it.options.retain_on_delete);
        member.kind == Kind::Managed && !is_retained
    }

    fn note_deleted_first(&self, user: &Entry, found: &mut Found) {
        if self.replaced.contains_key(&user.key) {
            found.deleted_first.insert(user.key);
        } else if user.options.delete_before_replace == Some(false) && found.undeclared_create_first.insert(user.key) {
            found.warnings.push(create_first_not_kept(&user.urn));
        }
    }

    fn can_move_first(&self, user: &Entry) -> bool {
        let registrations = self.forecast.registrations();
        registrations
            .serial_of(user.key)
            .is_some_and(|serial| !self.held_up[serial] && registrations.get(serial).has_succeeded())
    }

    fn fate(&self, user: &Entry, member: Key) -> UserFate {
        let name = user.urn.name();
        match user.kind {
            // It has no object, so it only leads on to its own users.
            Kind::Group => return UserFate::IsRemoved,
            _ if user.pending.is_some() => return held_back(format!("{name}, which may use it, has a change pending")),
            Kind::Managed | Kind::Provider => {}
            _ => return UserFate::Stays,
        }
        if let Some(replaced) = self.replaced.get(&user.key) {
            return self.of_replaced(user, replaced, member);
        }
        match self.forecast.registrations().of(user.key).map(|it| (&it.status, it.standing.selected)) {
            Some((RegistrationStatus::Failed(why), true)) if is_tied(user, None, member) => match why {
                Some(refusal) => UserFate::Forbids(refusal.diagnostic.clone()),
                None => self.unplanned(format!("{name}, which uses it, could not be planned")),
            },
            Some((RegistrationStatus::Succeeded, true)) if self.can_move_first(user) => UserFate::Stays,
            Some((_, true)) => {
                self.of_survivor(user, member, "this cannot change until a delete-first replacement is done")
            }
            Some((_, false)) => self.of_survivor(user, member, NOT_TARGETED),
            None => self.of_unclaimed(user, member),
        }
    }

    fn of_replaced(&self, user: &Entry, replaced: &Replaced<'_>, member: Key) -> UserFate {
        let must_go = self.must_go_before(user, replaced.forcing, member) || self.is_replaced_with(user, member);
        if self.can_move_first(user) && self.leaving.contains(&user.key) && !self.deleted_first.contains(&user.key) {
            // Its successor is made in time, which leaves an old object to get out of the way.
            return if must_go { UserFate::IsRemoved } else { UserFate::Stays };
        }
        // If it goes first in any case, it may as well go before what it uses.
        let goes_anyway = replaced.wish.is_delete_first() && replaced.is_certain;
        if must_go || goes_anyway { UserFate::IsReplaced } else { UserFate::Stays }
    }

    fn is_replaced_with(&self, user: &Entry, member: Key) -> bool {
        let registrations = self.forecast.registrations();
        let mut followed = registrations.of(user.key).into_iter().flat_map(|it| &it.replaced_with);
        followed.any(|serial| registrations.get(*serial).old == Some(member))
    }

    /// A user that no declaration names: an old object, or one that has left the program or may have.
    fn of_unclaimed(&self, user: &Entry, member: Key) -> UserFate {
        let (forecast, name) = (self.forecast, user.urn.name());
        let (is_leaving, may_change) = (self.leaving.contains(&user.key), forecast.registrations().may_change(user));
        if is_leaving && !forecast.is_undeclared(user) {
            return UserFate::IsRemoved;
        }
        if !may_change {
            let is_kept = forecast.registrations().scope.kept.contains(&user.urn);
            return self.of_survivor(user, member, if is_kept { LEFT_OUT } else { NOT_TARGETED });
        }
        if !self.must_go_before(user, None, member) {
            return UserFate::Stays;
        }
        let is_protected = forecast.registrations().is_protected(user) && forecast.is_undeclared(user);
        let goes_too = || match is_protected {
            true => UserFate::Forbids(cannot_delete_first(
                Code::Protected,
                &format!("{name} would go too, and is protected"),
            )),
            false => UserFate::IsReplaced,
        };
        match forecast.forcing_inputs.get(&user.key) {
            // It is kept for the sake of a resource that could not be planned.
            _ if !is_leaving && !is_protected && self.has_unplanned => {
                self.unplanned(format!("{name}, which uses it, must be kept for now"))
            }
            _ if user.status == Status::Doomed && user.kind == Kind::Managed => {
                refused(format!("an old object of {name} uses it, and must be kept for now"))
            }
            _ if forecast.is_undeclared(user) && !forecast.registrations().is_whole => {
                self.unplanned(format!("the program did not get as far as {name}, which uses it"))
            }
            _ if !is_leaving && !is_protected => self.of_survivor(user, member, "it must be kept for now"),
            // With no input forcing, only its provider or `deletedWith` can tie it.
            _ if user.object.tainted || self.must_go_before(user, Some(&[]), member) => goes_too(),
            Some(forcing) if self.must_go_before(user, Some(forcing), member) => goes_too(),
            Some(_) => UserFate::Stays,
            None => refused(format!("the provider of {name}, which uses it, did not say whether that must go too")),
        }
    }

    /// A run that is held back never reaches the failure that kept a user from being planned, so that
    /// failure is what it must report.
    fn unplanned(&self, why: String) -> UserFate {
        self.first_failure.cloned().map_or_else(|| held_back(why), UserFate::Forbids)
    }

    fn of_survivor(&self, user: &Entry, member: Key, why_it_stays: &'static str) -> UserFate {
        match user.kind {
            Kind::Managed if user.edges.deleted_with == Some(member) => {
                refused(format!("that would also delete {}, which this run keeps", user.urn.name()))
            }
            // No later run would know that it is owed a replacement.
            Kind::Managed if why_it_stays == NOT_TARGETED && self.is_replaced_with(user, member) => {
                refused(format!("{} is to be replaced with it, and is not targeted", user.urn.name()))
            }
            Kind::Managed => UserFate::IsStranded(why_it_stays),
            _ => UserFate::Stays,
        }
    }

    /// A provider that only leaves stays until the end, so its resources need not hurry.
    fn must_go_before(&self, user: &Entry, forcing: Option<&[stepwright_model::Path]>, member: Key) -> bool {
        let is_leaving_provider = user.edges.provider == Some(member) && !self.replaced.contains_key(&member);
        !is_leaving_provider && is_tied(user, forcing, member)
    }

    /// A user that is updated to refer to the successor is the usual case, and needs no warning.
    fn stranded(&self, user: &Entry, member: Key, why: &str) -> Option<Diagnostic> {
        let used = self.forecast.base().get(member).filter(|entry| entry.kind == Kind::Managed)?;
        let is_left_behind = [NOT_TARGETED, LEFT_OUT].contains(&why) && inputs_from(user, member).next().is_some();
        let urn = self.forecast.registrations().of(user.key).map_or(&user.urn, |registration| &registration.urn);
        (is_left_behind || !self.deleted_first.contains(&member)).then(|| {
            let message =
                format!("the old object of {} is deleted while this still uses it, because {why}", used.urn.name());
            Diagnostic::warning(Code::DeletedWhileUsed, message).about(urn)
        })
    }
}

const NOT_TARGETED: &str = "this is not targeted";
const LEFT_OUT: &str = "this run leaves it out";

fn create_first_not_kept(urn: &Urn) -> Diagnostic {
    let why = "it asks to be created first, but cannot outlive an object that must be deleted first, so it is too";
    Diagnostic::warning(Code::CreateFirstNotKept, why).about(urn)
}

fn refused(why: String) -> UserFate {
    UserFate::Forbids(cannot_delete_first(Code::CannotDeleteFirst, &why))
}

fn held_back(why: String) -> UserFate {
    UserFate::Forbids(cannot_delete_first(Code::HeldBack, &why))
}

pub(super) fn cannot_delete_first(code: Code, why: &str) -> Diagnostic {
    Diagnostic::error(code, format_args!("it cannot be deleted for its replacement, because {why}"))
}
