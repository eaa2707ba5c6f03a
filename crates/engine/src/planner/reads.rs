//! Which stored objects a run reads: before it decides anything, and after its deletes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Snapshot, Status, Urn, package_of};

use super::Scope;
use super::names::{Name, names_of, objects, texts_of};
use super::overriding::overridden;
use super::owners::{Identity, identity};

/// Why an object is read.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Refresh,
    /// To learn what came of an update or a delete that was left pending.
    Pending {
        has_users: bool,
    },
    /// To learn what a change that partly failed has left: a provider may report what it only tried.
    Unfinished,
    /// To learn whether an earlier run's delete took an object whose name was contested.
    Contested,
    /// To learn whether one of this run's deletes took another object of its type.
    Verify {
        shares_an_id: bool,
        /// No object of its type is left to delete, so its name is contested no longer.
        is_last_check: bool,
    },
}

/// What a run is asked to do, as far as that decides what it reads first.
#[derive(Clone, Copy)]
pub(crate) struct RunKind {
    pub refreshes: bool,
    pub is_up: bool,
    pub is_destroy: bool,
}

/// The objects whose entries cannot be relied on until they are read, and those that a refresh asks for.
pub(crate) fn before_deciding(stored: &Snapshot, scope: &Scope, run_kind: RunKind) -> Vec<(Arc<Entry>, Purpose)> {
    let purpose = |entry: &Entry| {
        let is_in_service = entry.kind == Kind::Managed && entry.status == Status::Live && !entry.object.tainted;
        match entry.pending {
            _ if !entry.kind.is_real() || !entry.exists() => None,
            Some(_) => Some(Purpose::Pending { has_users: stored.users(entry.key).next().is_some() }),
            None if !scope.includes(entry) => None,
            None if run_kind.refreshes => Some(Purpose::Refresh),
            None if !is_in_service => None,
            // A delete too would go to the name that was only tried, which may be another object's.
            None if (run_kind.is_up || run_kind.is_destroy) && is_unfinished(entry) => Some(Purpose::Unfinished),
            None if run_kind.is_up && entry.name_contested => Some(Purpose::Contested),
            None => None,
        }
    };
    stored.entries().filter_map(|entry| purpose(entry).map(|purpose| (entry.clone(), purpose))).collect()
}

/// Not to find such an object proves nothing: its entry may have a name that a failed update only tried.
pub(crate) fn is_unfinished(entry: &Entry) -> bool {
    !entry.init_errors.is_empty() && !entry.object.tainted
}

/// An unfinished entry still has its old inputs, while its outputs may have the new ones. Gives it with the old texts
/// back in its outputs, if that changes any.
pub(crate) fn without_what_was_tried(entry: &Entry) -> Option<Entry> {
    let outputs = &entry.object.outputs;
    let old_texts = entry
        .inputs
        .filtered(|name, old| old.as_str().zip(outputs[name].as_str()).is_some_and(|(old, tried)| old != tried));
    let mut untried = entry.clone();
    untried.object.outputs = overridden(outputs, &old_texts);
    // A provider that names an object by an input may have changed the id too.
    if let Some((_, old_id)) = old_texts.iter().find(|(name, _)| outputs[*name].equivalent(&entry.object.id)) {
        untried.object.id = old_id.clone();
        untried.object.outputs =
            untried.object.outputs.map_values(|name, it| if name == "id" { old_id } else { it }.clone());
    }
    (!old_texts.is_empty()).then_some(untried)
}

/// What a run has done to objects.
#[derive(Default)]
pub(crate) struct Effects {
    /// Made or imported.
    pub made: HashSet<Key>,
    pub updated: HashSet<Key>,
    /// Deleted during the walk.
    pub early: Vec<Arc<Entry>>,
    /// Deleted at the end.
    pub last: Vec<Arc<Entry>>,
    /// It has left no resource for a later run to replace or remove.
    pub is_complete: bool,
}

/// The objects of `snapshot` that a delete may have taken, because the two had one name.
pub(crate) fn after_deleting(snapshot: &Snapshot, effects: &Effects) -> Vec<(Arc<Entry>, Purpose)> {
    let survivors =
        || objects(snapshot).filter(|it| it.status == Status::Live && it.pending.is_none() && !is_unfinished(it));
    if effects.early.is_empty() && effects.last.is_empty() && !survivors().any(|it| it.name_contested) {
        return Vec::new();
    }
    let deleted = Deleted::new(snapshot, effects);
    let namesakes = namesakes_of_other_types(survivors(), effects);
    let still_departing: HashSet<&str> =
        objects(snapshot).filter(|it| it.status != Status::Live).map(|it| it.urn.type_name()).collect();
    let read = |entry: &Arc<Entry>| {
        let shares_an_id = deleted.had_the_id_of(entry);
        let is_last_check =
            entry.name_contested && effects.is_complete && !still_departing.contains(entry.urn.type_name());
        let is_suspect =
            shares_an_id || is_last_check || namesakes.contains(&entry.key) || deleted.may_have_had_a_name_of(entry);
        is_suspect.then(|| (entry.clone(), Purpose::Verify { shares_an_id, is_last_check }))
    };
    survivors().filter_map(read).collect()
}

/// Two types of one package may know one object, as two kinds of file do a path. Nothing marks such a pair when it
/// forms, so this looks among all `survivors` for a text that a deleted object had too.
fn namesakes_of_other_types<'a>(survivors: impl Iterator<Item = &'a Arc<Entry>>, effects: &Effects) -> HashSet<Key> {
    /// A text that more objects have, such as a region, is not the name of one.
    const MOST_NAMESAKES: usize = 10;
    let mut deleted_types = HashMap::<_, HashSet<&str>>::new();
    for entry in effects.early.iter().chain(&effects.last) {
        // Digits alone, such as a file's permissions, are a setting.
        for text in texts_of(entry).filter(|text| !text.bytes().all(|it| it.is_ascii_digit())) {
            deleted_types.entry((package_of(entry.urn.type_name()), text)).or_default().insert(entry.urn.type_name());
        }
    }
    let mut namesakes = HashMap::<_, HashSet<Key>>::new();
    for entry in survivors {
        for place in texts_of(entry).map(|text| (package_of(entry.urn.type_name()), text)) {
            if deleted_types.get(&place).is_some_and(|types| types.iter().any(|it| *it != entry.urn.type_name())) {
                namesakes.entry(place).or_default().insert(entry.key);
            }
        }
    }
    namesakes.into_values().filter(|keys| keys.len() <= MOST_NAMESAKES).flatten().collect()
}

/// The objects that a run has deleted, by all that they may have shared with another.
struct Deleted<'a> {
    effects: &'a Effects,
    types: HashSet<&'a str>,
    ids: HashSet<Identity>,
    /// The resources whose replaced objects were deleted.
    replaced: HashSet<&'a Urn>,
    /// The names of those that may have shared one with an object of an earlier run.
    contested_names: HashSet<Name>,
    /// These three are of the final deletes alone, which came after every create and update.
    final_types: HashSet<&'a str>,
    final_names: HashSet<Name>,
    final_texts: HashSet<&'a str>,
}

impl<'a> Deleted<'a> {
    fn new(snapshot: &Snapshot, effects: &'a Effects) -> Deleted<'a> {
        let all = || effects.early.iter().chain(&effects.last);
        let replaced: HashSet<&Urn> = all().filter(|it| it.status == Status::Doomed).map(|it| &it.urn).collect();
        // A successor that has been renamed since cannot be found by the URN of the object that it replaced.
        let mut without_successor = replaced.clone();
        for survivor in objects(snapshot).filter(|it| it.status == Status::Live) {
            without_successor.remove(&survivor.urn);
        }
        Deleted {
            effects,
            types: all().map(|it| it.urn.type_name()).collect(),
            ids: all().filter(|it| !it.object.id.is_null()).map(|it| identity(it)).collect(),
            replaced,
            contested_names: all_names(all().filter(|it| it.name_contested || without_successor.contains(&it.urn))),
            final_types: effects.last.iter().map(|it| it.urn.type_name()).collect(),
            final_names: all_names(effects.last.iter().filter(|_| !effects.updated.is_empty())),
            final_texts: effects.last.iter().filter(|_| !effects.made.is_empty()).flat_map(|it| texts_of(it)).collect(),
        }
    }

    fn had_the_id_of(&self, entry: &Entry) -> bool {
        let was_imported = !entry.options.import_id.is_null();
        (self.effects.made.contains(&entry.key) || entry.name_contested || was_imported)
            && self.ids.contains(&identity(entry))
    }

    fn may_have_had_a_name_of(&self, entry: &Entry) -> bool {
        let type_name = entry.urn.type_name();
        let was_made_before_a_like_delete = self.effects.made.contains(&entry.key)
            && (self.final_types.contains(type_name) || texts_of(entry).any(|text| self.final_texts.contains(text)));
        let was_updated_to_a_deleted_name =
            self.effects.updated.contains(&entry.key) && has_any(entry, &self.final_names);
        // The two may have come to share a name in an earlier run.
        let had_a_namesake = self.types.contains(type_name)
            && (entry.name_contested || self.replaced.contains(&entry.urn) || has_any(entry, &self.contested_names));
        was_made_before_a_like_delete || was_updated_to_a_deleted_name || had_a_namesake
    }
}

fn all_names<'a>(entries: impl Iterator<Item = &'a Arc<Entry>>) -> HashSet<Name> {
    let mut names = HashSet::new();
    entries.for_each(|entry| names_of(entry, |_| true, |name| _ = names.insert(name)));
    names
}

fn has_any(entry: &Entry, names: &HashSet<Name>) -> bool {
    let mut has_one = false;
    names_of(entry, |_| !names.is_empty(), |name| has_one |= names.contains(&name));
    has_one
}
