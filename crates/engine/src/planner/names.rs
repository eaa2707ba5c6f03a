//! Finding where one object may take the name of another that is on its way out.
//!
//! Many objects are known by a name that the program gives: a create overwrites whatever has that name,
//! and a delete takes whatever has it. Providers do not say which inputs are names. So any value that a
//! departing object gives up may be one, and an object of the same type that takes that value, at the same
//! place, waits for the delete. A wrong guess brings that delete forward, ahead of a create that may then
//! fail, so the guess is narrowed wherever something tells which input is the name.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Map, Op, Path, Snapshot, Status, Urn, Value};

use super::forecast::{Replaced, shape};
use super::imports::identity;
use super::{Expected, Forecast};
use crate::provider::Planned;

/// A digest of a type, a place in its inputs and a value there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Name(u64);

/// Which stored objects hold which names.
#[derive(Default)]
pub(crate) struct NameIndex(Vec<(Name, Key)>);

impl NameIndex {
    fn new(mut pairs: Vec<(Name, Key)>) -> NameIndex {
        pairs.sort_unstable();
        pairs.dedup();
        NameIndex(pairs)
    }

    /// Of every stored object, for a run that does not know yet which of them depart.
    pub(crate) fn of_all(snapshot: &Snapshot) -> NameIndex {
        let mut pairs = Vec::new();
        for entry in objects(snapshot) {
            names_of(entry, |_| true, |name| pairs.push((name, entry.key)));
        }
        NameIndex::new(pairs)
    }

    /// Of the objects that this run deletes, and of those that a later run may.
    pub(super) fn of_departing(
        forecast: &Forecast<'_>,
        replaced: &BTreeMap<Key, Replaced<'_>>,
        retained: &HashSet<Key>,
    ) -> NameIndex {
        let (base, changing) = (forecast.base(), forecast.changing_types());
        let forcing_by_shape: HashMap<_, &[Path]> =
            forecast.answers.iter().filter_map(|(key, forcing)| Some((shape(base.get(*key)?), &**forcing))).collect();
        let mut pairs = Vec::new();
        for entry in objects(base).filter(|entry| !entry.options.retain_on_delete && !retained.contains(&entry.key)) {
            let registration = forecast.registrations().of(entry.key);
            let stays = registration.is_some_and(|it| it.standing.selected && it.has_succeeded());
            let replacement = replaced.get(&entry.key);
            let deletes_first =
                changing.get(entry.urn.type_name()).copied().or(forecast.end.may_declare_more.then_some(true));
            let Some(deletes_first) = deletes_first.filter(|_| replacement.is_some() || !stays) else { continue };

            // Where old and new objects can stand side by side, an early delete is a cost, so only the
            // inputs that force a replacement count.
            let forcing = match replacement {
                _ if deletes_first => None,
                Some(replacement) => replacement.forcing.filter(|paths| !paths.is_empty()),
                None if forcing_by_shape.is_empty() => None,
                None => forcing_by_shape.get(&shape(entry)).copied(),
            };
            let forces =
                |input: &str| forcing.is_none_or(|it| it.iter().any(|it| it.property().is_none_or(|it| it == input)));
            // An input that the provider has made the id, or its last part, is the name, and the others are not.
            let id = entry.object.id.as_str().filter(|_| replacement.is_none());
            let is_id = |input: &Value| id.zip(input.as_str()).is_some_and(|(id, text)| is_last_part(text, id));
            let is_named_by_id = entry.inputs.values().any(is_id);
            let counts = |input: &str| if is_named_by_id { is_id(&entry.inputs[input]) } else { forces(input) };
            let mut kept = HashSet::new();
            if let Some(successor) = forecast.expected_of(entry.key).filter(|it| it.op == Op::Replace) {
                names_in(
                    entry.urn.type_name(),
                    &successor.inputs,
                    &successor.state,
                    |_| true,
                    |name| _ = kept.insert(name),
                );
            }
            names_of(entry, counts, |name| pairs.extend((!kept.contains(&name)).then_some((name, entry.key))));
        }
        NameIndex::new(pairs)
    }

    pub(crate) fn holders(&self, name: Name) -> impl Iterator<Item = Key> {
        let from = self.0.partition_point(|(held, _)| *held < name);
        self.0[from..].iter().take_while(move |(held, _)| *held == name).map(|(_, key)| *key)
    }

    /// For each holder, the first resource that is `expected` to take one of its names.
    pub(crate) fn takers<'a>(&self, expected: &'a HashMap<Urn, Expected>, base: &Snapshot) -> HashMap<Key, &'a Urn> {
        let mut by_name = HashMap::<Name, &Urn>::new();
        for (urn, expected) in expected.iter().filter(|(_, it)| !self.0.is_empty() && it.op != Op::Same) {
            let mut had = HashSet::new();
            let prior = expected.old.and_then(|key| base.get(key)).filter(|_| expected.op == Op::Update);
            prior.inspect(|prior| names_of(prior, |_| true, |name| _ = had.insert(name)));
            let take = |name| {
                if !had.contains(&name) && self.holders(name).next().is_some() {
                    by_name.entry(name).and_modify(|first| *first = urn.min(first)).or_insert(urn);
                }
            };
            names_in(urn.type_name(), &expected.inputs, &expected.state, |_| true, take);
        }
        self.0.iter().filter_map(|(name, holder)| Some((*holder, *by_name.get(name)?))).collect()
    }

    /// The names that a planned object takes from others. `own` is the resource's old entry, and an update
    /// takes nothing that its `prior` object has already.
    pub(super) fn taken_by(
        &self,
        type_name: &str,
        planned: &Planned,
        own: Option<Key>,
        prior: Option<&Entry>,
    ) -> Vec<Name> {
        let mut taken = Vec::new();
        if !self.0.is_empty() {
            let is_held = |name| self.holders(name).any(|holder| Some(holder) != own);
            names_in(
                type_name,
                &planned.inputs,
                &planned.state,
                |_| true,
                |name| taken.extend(is_held(name).then_some(name)),
            );
        }
        if let Some(prior) = prior.filter(|_| !taken.is_empty()) {
            let mut had = HashSet::new();
            names_of(prior, |_| true, |name| _ = had.insert(name));
            taken.retain(|name| !had.contains(name));
        }
        taken.sort_unstable();
        taken.dedup();
        taken
    }
}

/// The objects that exist, or that a create which was cut off may have made.
fn objects(snapshot: &Snapshot) -> impl Iterator<Item = &Arc<Entry>> {
    snapshot.entries().filter(|entry| entry.kind == Kind::Managed && entry.status != Status::Hollow)
}

/// As `key` is of the id `bucket/key`. The parts before it name containers, which many objects share.
fn is_last_part(text: &str, id: &str) -> bool {
    !text.is_empty()
        && id.strip_suffix(text).is_some_and(|rest| rest.is_empty() || rest.ends_with(['/', ':', ',', '|']))
}

fn texts_of(entry: &Entry) -> impl Iterator<Item = &str> {
    entry.inputs.values().filter_map(Value::as_str).filter(|text| !text.is_empty())
}

fn names_of(entry: &Entry, counts: impl Fn(&str) -> bool, found: impl FnMut(Name)) {
    // Another tool's state may have no inputs at all.
    let inputs = if entry.inputs.is_empty() { &entry.object.outputs } else { &entry.inputs };
    names_in(entry.urn.type_name(), inputs, &entry.object.outputs, counts, found);
}

/// The values of the inputs that count, both as they were given and as the provider spells them in `outputs`.
fn names_in(type_name: &str, inputs: &Map, outputs: &Map, counts: impl Fn(&str) -> bool, mut found: impl FnMut(Name)) {
    for (name, input) in inputs.iter().filter(|(name, input)| counts(name) && !input.is_null()) {
        let mut place = DefaultHasher::new();
        (type_name, name).hash(&mut place);
        collect_names(input, &place, &mut found);
        if outputs[name] != *input {
            collect_names(&outputs[name], &place, &mut found);
        }
    }
}

/// An item's place in a list is left out, since a provider may hold a lone block as a list of one.
fn collect_names(value: &Value, place: &DefaultHasher, found: &mut impl FnMut(Name)) {
    let then = |text: &str| {
        let mut hasher = place.clone();
        text.hash(&mut hasher);
        hasher
    };
    match value.plain() {
        Value::String(text) if !text.is_empty() => found(Name(then(text).finish())),
        Value::Number(number) => found(Name(then(&number.to_string()).finish())),
        Value::Map(map) => map.iter().for_each(|(key, value)| collect_names(value, &then(key), found)),
        other => other.children().for_each(|child| collect_names(child, place, found)),
    }
}

/// An object to read after the deletes, in case one of them took it too.
pub(crate) struct Suspect {
    pub entry: Arc<Entry>,
    pub shares_an_id: bool,
    /// No object of its type is left to delete, so its name is contested no longer.
    pub is_last_check: bool,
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
pub(crate) fn to_verify(snapshot: &Snapshot, effects: &Effects) -> Vec<Suspect> {
    let Effects { made, updated, early, last, is_complete } = effects;
    if early.is_empty() && last.is_empty() && !snapshot.entries().any(|entry| entry.name_contested) {
        return Vec::new();
    }
    let types =
        |entries: &'_ [Arc<Entry>]| -> HashSet<String> { entries.iter().map(|it| it.urn.type_name().into()).collect() };
    let (early_types, last_types) = (types(early), types(last));
    let ids: HashSet<_> =
        early.iter().chain(last).filter(|it| !it.object.id.is_null()).map(|it| identity(it)).collect();
    let still_departing: HashSet<&str> =
        objects(snapshot).filter(|entry| entry.status != Status::Live).map(|entry| entry.urn.type_name()).collect();
    // Deleting a replaced object may take its successor, which an earlier run may have made.
    let is_replaced = |entry: &&Arc<Entry>| entry.status == Status::Doomed;
    let succeeded: HashSet<_> = early.iter().chain(last).filter(is_replaced).map(|entry| &entry.urn).collect();
    let mut renamed_since = succeeded.clone();
    objects(snapshot)
        .filter(|entry| entry.status == Status::Live)
        .for_each(|entry| _ = renamed_since.remove(&entry.urn));
    // Deleting an object that took a contested name may take the one that it took the name from.
    let mut contested = HashSet::new();
    for deleted in early.iter().chain(last).filter(|entry| entry.name_contested || renamed_since.contains(&entry.urn)) {
        names_of(deleted, |_| true, |name| _ = contested.insert(name));
    }
    let mut given_up = HashSet::new();
    for deleted in last.iter().filter(|_| !updated.is_empty()) {
        names_of(deleted, |_| true, |name| _ = given_up.insert(name));
    }
    // Two types may know one object, as two kinds of file do a path.
    let texts_given_up: HashSet<&str> = last.iter().filter(|_| !made.is_empty()).flat_map(|it| texts_of(it)).collect();
    let has_any = |entry: &Entry, names: &HashSet<Name>| {
        let mut has_one = false;
        names_of(entry, |_| !names.is_empty(), |name| has_one |= names.contains(&name));
        has_one
    };
    let suspect = |entry: &Arc<Entry>| {
        let (type_name, is_new) = (entry.urn.type_name(), made.contains(&entry.key));
        let lost_one = early_types.contains(type_name) || last_types.contains(type_name);
        let shares_an_id = lost_one && (is_new || entry.name_contested) && ids.contains(&identity(entry));
        let is_last_check = entry.name_contested && *is_complete && !still_departing.contains(type_name);
        let is_suspect = is_last_check
            || shares_an_id
            || (is_new && (last_types.contains(type_name) || texts_of(entry).any(|it| texts_given_up.contains(it))))
            || (lost_one && (entry.name_contested || succeeded.contains(&entry.urn) || has_any(entry, &contested)))
            || (updated.contains(&entry.key) && has_any(entry, &given_up));
        is_suspect.then(|| Suspect { entry: entry.clone(), shares_an_id, is_last_check })
    };
    objects(snapshot)
        .filter(|entry| entry.status == Status::Live && entry.pending.is_none())
        .filter_map(suspect)
        .collect()
}
