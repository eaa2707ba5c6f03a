//! Which stored objects the program's lookups, its `get`s and imports, mean or may mean. Every delete asks here, so
//! that none takes an object from under a lookup.
//!
//! | The lookup | A final delete | An early delete |
//! |---|---|---|
//! | A `get` that has read the object | Only forgets it | Likewise, or is refused if a successor needs its place |
//! | A `get` that the preview leaves to `up` | Comes after the read | Is refused |
//! | It has failed | Is left to a later run | Is held back |
//! | It is excluded | Is left to a later run | Is refused |
//! | It is not among the targets | Is refused | Is refused |
//! | An import that [may have read the object](super::owners) | Is refused | Is refused |

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Status, Urn, Value};

use super::cascade::cannot_delete_first;
use super::edges::{reach, targets_of};
use super::names::ID_SEPARATORS;
use super::owners::{Identity, by_other_names, identity};
use super::registrations::Registration;
use super::{Registrations, Role, Serial, WalkEnd};
use crate::{Code, Diagnostic};

pub(super) struct Lookups<'a> {
    end: WalkEnd<'a>,
    readers: Readers<'a>,
    /// The registration of each `get`.
    gets: HashMap<&'a Urn, Serial>,
    unread: Unread<'a>,
    /// Those that the run leaves out, so that it never learns which objects they mean.
    left_out: NewLookups<'a>,
    failed: NewLookups<'a>,
    unanswered: Unanswered<'a>,
}

impl<'a> Lookups<'a> {
    pub(super) fn at(end: WalkEnd<'a>) -> Lookups<'a> {
        let registrations = end.registrations;
        let gets = registrations.iter().zip(0..).filter(|(it, _)| it.role == Role::External);
        let gets: HashMap<&Urn, Serial> = gets.map(|(it, serial)| (&it.urn, serial)).collect();
        let (mut readers, mut unread) = (Readers::default(), Unread::default());
        for entry in end.entries().filter(|it| it.kind == Kind::External && it.status == Status::Live) {
            // A preview that leaves a `get` to `up` has an id for it at most.
            let deferred = gets.get(&entry.urn).filter(|_| entry.object.outputs.is_empty());
            let last_read = deferred.and_then(|get| stored(registrations.get(*get), registrations));
            match (deferred, last_read.filter(|old| old.kind == Kind::External)) {
                (_, Some(old)) if old.object.id.equivalent(&entry.object.id) => readers.add(old),
                (Some(get), last_read) => {
                    readers.add(entry);
                    unread.add(*get, entry, last_read);
                }
                (None, _) => readers.add(entry),
            }
        }
        let left_out = NewLookups::among(registrations, |it| !it.standing.selected);
        let failed = NewLookups::among(registrations, Registration::has_failed);
        Lookups { end, readers, gets, unread, left_out, failed, unanswered: Unanswered::of(registrations) }
    }

    /// The entries of the `get`s that read the object of `entry`.
    pub(super) fn readers_of(&self, entry: &Entry) -> Vec<&'a Arc<Entry>> {
        self.readers.of(entry)
    }

    /// Whether the final delete of `entry` must be left to a later run, which has the answers that this one lacks.
    pub(super) fn must_keep(&self, entry: &Entry) -> bool {
        self.unanswered.may_mean(entry)
    }

    /// Why the object of `entry` may not be destroyed at any time in this run. Such a refusal stops every delete.
    pub(super) fn refuse_to_destroy(&self, entry: &Entry) -> Option<Diagnostic> {
        let refuse_for = |lookup: &Registration| {
            let name = lookup.urn.name();
            let why =
                format!("it cannot be deleted while {name} may be taking its object over; include that in the run");
            Diagnostic::error(Code::NotTargeted, why).about(&entry.urn)
        };
        let for_an_import = || self.end.owners.refuse_to_destroy(entry, self.end.registrations);
        self.left_out.meaning(entry).map(refuse_for).or_else(for_an_import)
    }

    /// Why the object of `entry` may not be destroyed before the end of the run, when every `get` has its answer.
    pub(super) fn refuse_to_destroy_early(&self, entry: &Entry) -> Option<Diagnostic> {
        let registrations = self.end.registrations;
        let replacement = registrations.serial_of(entry.key);
        // A `get` that comes after the replacement reads the successor.
        let sees_old = |get: &Serial| replacement.is_none_or(|it| !comes_after(*get, it, registrations));
        let mut readers = self.readers_of(entry).into_iter().filter_map(|it| self.gets.get(&it.urn).copied());
        let suspect = (readers.find(sees_old).map(|get| (get, "reads an object with its id"))).or_else(|| {
            Some((self.unread.suspects(entry, replacement).find(sees_old)?, "may turn out to read its object"))
        });
        let suspect = suspect.map(|(get, reads)| (registrations.get(get).urn.name(), reads)).or_else(|| {
            Some((self.undeclared_reader_of(entry)?.urn.name(), "stays in the state and reads an object with its id"))
        });
        let Some((get, reads)) = suspect else {
            let why = format!("{}, which may mean its object, did not succeed", self.failed.meaning(entry)?.urn.name());
            return Some(cannot_delete_first(Code::HeldBack, &why));
        };
        let name = entry.urn.name();
        Some(match replacement {
            Some(replacement) => {
                let why = format!(
                    "{get} {reads}. To keep that, give this `retainOnDelete`; if not, have {get} depend on this"
                );
                cannot_delete_first(Code::CannotDeleteFirst, &why).about(&registrations.get(replacement).urn)
            }
            None => {
                let user = match entry.status {
                    Status::Doomed => format!("an old object of {name}, which uses it,"),
                    _ => format!("{name}, which uses it and has left the program,"),
                };
                let why = format!(
                    "{user} may be what {get} reads, which is not known before `up`. Let {get} wait for nothing that \
                     changes, or delete that object in a run of its own"
                );
                cannot_delete_first(Code::CannotDeleteFirst, &why)
            }
        })
    }

    /// A stored `get` of the object of `entry` that the run has not seen declared, and that stays all the same. One that
    /// comes after `entry` does not count, since it will read the successor. Nor does one that is missing only because the
    /// program waits for an unknown value, which may well be the successor's.
    fn undeclared_reader_of(&self, entry: &Entry) -> Option<&'a Arc<Entry>> {
        let (registrations, readers) = (self.end.registrations, self.readers_of(entry));
        let stays = |reader: &Entry| !registrations.is_whole || !registrations.may_change(reader);
        let comes_after_it = |reader: &Entry| {
            let mut earlier = HashSet::new();
            reach([reader.key], |key| targets_of(registrations.base(), key), &mut earlier);
            earlier.contains(&entry.key)
        };
        readers.into_iter().find(|it| !self.gets.contains_key(&it.urn) && stays(it) && !comes_after_it(it))
    }
}

/// Entries of `get`s, by the type and id that they have read.
#[derive(Default)]
struct Readers<'a>(HashMap<Identity, Vec<&'a Arc<Entry>>>);

impl<'a> Readers<'a> {
    fn add(&mut self, reader: &'a Arc<Entry>) {
        if reader.object.id.as_str().is_some() {
            self.0.entry(identity(reader)).or_default().push(reader);
        }
    }

    /// Those that read the object of `entry`, through whichever provider: two with other settings may reach one server.
    fn of(&self, entry: &Entry) -> Vec<&'a Arc<Entry>> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let by = |id: &Value| self.0.get(&(entry.urn.type_name().to_owned(), id.revealed())).into_iter().flatten();
        let mut readers: Vec<_> = by(&entry.object.id).copied().collect();
        readers.extend(by_other_names(entry, |name| by(name).copied()));
        readers
    }
}

/// The `get`s that are left to `up`, with an id that is unknown or is not that of what they last read. Even a known one
/// may be any object's: only the provider can tell which object an id names.
#[derive(Default)]
struct Unread<'a> {
    by_type: HashMap<&'a str, Vec<Serial>>,
    /// Those that have read nothing before.
    new_by_type: HashMap<&'a str, Vec<Serial>>,
    last_reads: Readers<'a>,
    by_last_read: HashMap<Key, Serial>,
}

impl<'a> Unread<'a> {
    fn add(&mut self, get: Serial, entry: &'a Entry, last_read: Option<&'a Arc<Entry>>) {
        self.by_type.entry(entry.urn.type_name()).or_default().push(get);
        match last_read {
            Some(old) => {
                self.last_reads.add(old);
                self.by_last_read.insert(old.key, get);
            }
            None => self.new_by_type.entry(entry.urn.type_name()).or_default().push(get),
        }
    }

    /// Those that may turn out to read the object of `entry`. A program that asks to replace an object is not handing
    /// it to a `get` that read another until now.
    fn suspects(&self, entry: &Entry, replacement: Option<Serial>) -> impl Iterator<Item = Serial> {
        let of_its_type = if replacement.is_some() { &self.new_by_type } else { &self.by_type };
        let have_read_it = self.last_reads.of(entry).into_iter().map(|old| self.by_last_read[&old.key]);
        have_read_it.chain(of_its_type.get(entry.urn.type_name()).into_iter().flatten().copied())
    }
}

/// Some `get`s that have read nothing before, and imports that are yet to be made, by type and id. The id of such a
/// `get` has not been evaluated, so it is `None` and matches every object of the type. One lookup is kept for each key.
struct NewLookups<'a>(HashMap<(&'a str, Option<&'a str>), &'a Registration>);

impl<'a> NewLookups<'a> {
    fn among(registrations: &'a Registrations, counts: impl Fn(&Registration) -> bool) -> NewLookups<'a> {
        let lookups = registrations.iter().filter(|it| counts(it) && is_new(it, registrations));
        let by_each_id = lookups.flat_map(|it| {
            // An import may name an object by a path or an ARN that ends with its id.
            let id = it.options.import_id.as_str();
            [id, id.and_then(|id| id.rsplit(ID_SEPARATORS).next())].map(|id| ((it.urn.type_name(), id), it))
        });
        NewLookups(by_each_id.collect())
    }

    fn meaning(&self, entry: &Entry) -> Option<&'a Registration> {
        if self.0.is_empty() {
            return None;
        }
        let ids = [&entry.object.id].into_iter().chain(entry.object.outputs.values()).map(Value::as_str);
        ids.chain([None]).find_map(|id| self.0.get(&(entry.urn.type_name(), id)).copied())
    }
}

/// The lookups that failed or are excluded. To keep an object for now costs little, so this guesses widely.
#[derive(Default)]
struct Unanswered<'a> {
    types: HashSet<&'a str>,
    names: HashSet<&'a str>,
    ids: HashSet<&'a str>,
}

impl<'a> Unanswered<'a> {
    fn of(registrations: &'a Registrations) -> Unanswered<'a> {
        let lookups = registrations.iter().filter(|it| it.role == Role::External || !it.options.import_id.is_null());
        let has_no_targets = registrations.scope.selection.targets.is_empty();
        let is_excluded = |it: &Registration| !it.standing.selected && has_no_targets;
        let mut unanswered = Unanswered::default();
        for lookup in lookups.filter(|it| !it.has_succeeded() || (is_excluded(it) && is_new(it, registrations))) {
            unanswered.types.insert(lookup.urn.type_name());
            unanswered.names.insert(lookup.urn.name());
            unanswered.ids.extend(lookup.options.import_id.as_str());
        }
        unanswered
    }

    /// An object of a lookup's own type or, should the type have changed, one with its name or its id.
    fn may_mean(&self, entry: &Entry) -> bool {
        self.types.contains(entry.urn.type_name())
            || self.names.contains(entry.urn.name())
            || entry.object.id.as_str().is_some_and(|id| self.ids.contains(id))
    }
}

/// Whether it is a `get` that has read nothing before, or an import that is yet to be made.
fn is_new(lookup: &Registration, registrations: &Registrations) -> bool {
    // A plan knew which object this means. That another run has since removed it raises no doubt about the others.
    if registrations.scope.selection.left_alone.contains(&lookup.urn) {
        return false;
    }
    let (old, import_id) = (stored(lookup, registrations), &lookup.options.import_id);
    match lookup.role {
        Role::External => old.is_none_or(|old| old.kind != Kind::External),
        _ => !import_id.is_null() && old.is_none_or(|old| !old.options.import_id.equivalent(import_id)),
    }
}

fn stored<'a>(registration: &Registration, registrations: &'a Registrations) -> Option<&'a Arc<Entry>> {
    registrations.base().get(registration.old?)
}

fn comes_after(later: Serial, earlier: Serial, registrations: &Registrations) -> bool {
    let (mut open, mut seen) = (vec![later], HashSet::new());
    while let Some(serial) = open.pop().filter(|_| !seen.contains(&earlier)) {
        open.extend(registrations.get(serial).needs.iter().filter(|need| **need >= earlier && seen.insert(**need)));
    }
    seen.contains(&earlier)
}
