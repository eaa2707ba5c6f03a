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
use super::{Expected, Forecast, Registrations, renames};

/// A digest of a type, a place in its inputs and a value there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Name(u64);

impl Name {
    /// Stands for all the names of a resource that changes its type, whose inputs cannot be matched by place.
    fn of_resource(urn: &Urn) -> Name {
        let mut hasher = DefaultHasher::new();
        urn.name().hash(&mut hasher);
        Name(hasher.finish())
    }

    /// Stands for the old name of an object that an update may [rename](super::renames). Its holders are the departing
    /// dependents that know the object by it, and the update takes it from them.
    fn of_renamed(key: Key) -> Name {
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        Name(hasher.finish())
    }
}

/// Which stored objects hold which names.
#[derive(Default)]
pub(crate) struct NameIndex(Vec<(Name, Key)>);

impl NameIndex {
    fn new(mut pairs: Vec<(Name, Key)>) -> NameIndex {
        pairs.sort_unstable();
        pairs.dedup();
        pairs.shrink_to_fit();
        NameIndex(pairs)
    }

    /// Of every stored object, for a run that does not know yet which of them depart.
    pub(crate) fn of_all(snapshot: &Snapshot) -> NameIndex {
        let mut pairs = Vec::new();
        for entry in objects(snapshot) {
            pairs.push((Name::of_resource(&entry.urn), entry.key));
            names_of(entry, |_| true, |name| pairs.push((name, entry.key)));
        }
        NameIndex::new(pairs)
    }

    /// Of the objects that this run deletes, and of those that a later run may.
    pub(super) fn of_departing(
        forecast: &Forecast<'_>,
        replaced: &BTreeMap<Key, Replaced<'_>>,
        retained: &HashSet<Key>,
        may_go_early: &HashSet<Key>,
    ) -> NameIndex {
        let (base, changing) = (forecast.base(), forecast.changing_types());
        let forcing_by_shape: HashMap<_, &[Path]> = forecast
            .forcing_inputs
            .iter()
            .filter_map(|(key, forcing)| Some((shape(base.get(*key)?), &**forcing)))
            .collect();
        let is_destroyed = |entry: &Entry| !entry.options.retain_on_delete && !retained.contains(&entry.key);
        let retyped = retyped(forecast).into_iter().filter(|entry| is_destroyed(entry));
        let mut pairs: Vec<_> = retyped.map(|entry| (Name::of_resource(&entry.urn), entry.key)).collect();
        let destroyed = may_go_early.iter().copied().filter(|key| base.get(*key).is_some_and(|it| is_destroyed(it)));
        let left_behind = renames::left_behind(forecast, &destroyed.collect());
        pairs.extend(left_behind.into_iter().map(|(renamed, dependent)| (Name::of_renamed(renamed), dependent)));
        for entry in objects(base).filter(|entry| is_destroyed(entry)) {
            let registration = forecast.registrations().of(entry.key);
            let stays = registration.is_some_and(|it| it.standing.selected && it.has_succeeded());
            let replacement = replaced.get(&entry.key);
            let type_deletes_first = changing.get(entry.urn.type_name()).copied();
            let may_have_a_taker = type_deletes_first.is_some() || forecast.end.may_declare_more;
            if !may_have_a_taker || (stays && replacement.is_none()) {
                continue;
            }

            // Where old and new objects can stand side by side, an early delete is a cost, so only the
            // inputs that force a replacement count.
            let all_inputs_count = type_deletes_first.unwrap_or(true);
            let forcing = match replacement {
                _ if all_inputs_count => None,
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

    /// For each holder, why it goes early: which resource is `expected` to take one of its names.
    pub(crate) fn reasons(
        &self,
        expected: &HashMap<Urn, Box<Expected>>,
        registrations: &Registrations,
    ) -> HashMap<Key, String> {
        let base = registrations.base();
        let mut by_name = HashMap::<Name, &Urn>::new();
        for (urn, it) in expected.iter().filter(|(_, it)| it.op != Op::Same) {
            let updated = it.old.filter(|_| it.op == Op::Update).and_then(|key| base.get(key)).map(|old| &**old);
            for name in self.taken_by(&Taker { urn, inputs: &it.inputs, state: &it.state, own: it.old, updated }) {
                by_name.entry(name).and_modify(|first| *first = urn.min(first)).or_insert(urn);
            }
        }
        let reason = |name: &Name, holder: &Key| {
            let taker = *by_name.get(name)?;
            let is_renamed = expected[taker].old.is_some_and(|key| Name::of_renamed(key) == *name);
            let does = if is_renamed { "changes a value that this refers to" } else { "takes what may be its name" };
            let unless = if base.get(*holder).is_some_and(|it| registrations.may_go_in_use(it)) {
                ""
            } else {
                " if nothing still uses it"
            };
            Some(format!("{} {does}, so it goes first{unless}", taker.name()))
        };
        self.0.iter().filter_map(|(name, holder)| Some((*holder, reason(name, holder)?))).collect()
    }

    /// The names that a planned object takes from others.
    pub(super) fn taken_by(&self, taker: &Taker<'_>) -> Vec<Name> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let mut taken = Vec::from_iter(taker.own.is_none().then(|| Name::of_resource(taker.urn)));
        taken.extend(taker.updated.map(|updated| Name::of_renamed(updated.key)));
        names_in(taker.urn.type_name(), taker.inputs, taker.state, |it| !taker.keeps(it), |name| taken.push(name));
        taken.retain(|name| self.holders(*name).any(|holder| Some(holder) != taker.own));
        if let Some(updated) = taker.updated.filter(|_| !taken.is_empty()) {
            let mut had = HashSet::new();
            names_of(updated, |_| true, |name| _ = had.insert(name));
            taken.retain(|name| !had.contains(name));
        }
        taken.sort_unstable();
        taken.dedup();
        taken
    }
}

/// A resource whose object is to be made or updated.
pub(super) struct Taker<'a> {
    pub urn: &'a Urn,
    pub inputs: &'a Map,
    /// As its provider plans it.
    pub state: &'a Map,
    /// The resource's old entry.
    pub own: Option<Key>,
    /// The object before an update, which takes no name that it has already.
    pub updated: Option<&'a Entry>,
}

impl Taker<'_> {
    /// Whether an update leaves this input as it is, so that it holds no new name. The URNs are compared since a
    /// name includes the resource's type, which an alias can change.
    fn keeps(&self, input: &str) -> bool {
        self.updated.is_some_and(|old| {
            old.urn == *self.urn
                && old.inputs[input] == self.inputs[input]
                && old.object.outputs[input] == self.state[input]
        })
    }
}

/// The entries that have left the program, where a new resource of another type has the same name and one of
/// the same texts. That is what a change of type looks like, and the two may then be one object.
fn retyped<'a>(forecast: &Forecast<'a>) -> Vec<&'a Entry> {
    let mut left_by_name = HashMap::<&str, Vec<&Entry>>::new();
    for entry in objects(forecast.base()).filter(|entry| forecast.registrations().of(entry.key).is_none()) {
        left_by_name.entry(entry.urn.name()).or_default().push(entry);
    }
    let mut retyped = Vec::new();
    for (urn, new) in forecast.expected.iter().filter(|(_, it)| it.op == Op::Create) {
        let is_a_new_input = |text: &str| new.inputs.values().any(|input| input.as_str() == Some(text));
        let is_retyped = |old: &&Entry| old.urn.type_name() != urn.type_name() && texts_of(old).any(is_a_new_input);
        retyped.extend(left_by_name.get(urn.name()).into_iter().flatten().copied().filter(is_retyped));
    }
    retyped
}

/// The objects that exist, or that a create which was cut off may have made.
pub(super) fn objects(snapshot: &Snapshot) -> impl Iterator<Item = &Arc<Entry>> {
    snapshot.entries().filter(|entry| entry.kind == Kind::Managed && entry.status != Status::Hollow)
}

/// What providers put between the parts of an id.
pub(super) const ID_SEPARATORS: [char; 4] = ['/', ':', ',', '|'];

/// As `key` is of the id `bucket/key`. The parts before it name containers, which many objects share.
pub(super) fn is_last_part(text: &str, id: &str) -> bool {
    !text.is_empty() && id.strip_suffix(text).is_some_and(|rest| rest.is_empty() || rest.ends_with(ID_SEPARATORS))
}

/// Those of its inputs that are text.
pub(super) fn texts_of(entry: &Entry) -> impl Iterator<Item = &str> {
    entry.inputs.values().filter_map(Value::as_str).filter(|text| !text.is_empty())
}

pub(super) fn names_of(entry: &Entry, counts: impl Fn(&str) -> bool, found: impl FnMut(Name)) {
    names_in(entry.urn.type_name(), inputs_or_outputs(entry), &entry.object.outputs, counts, found);
}

/// Another tool's state may have no inputs at all, and then the outputs stand in for them.
pub(super) fn inputs_or_outputs(entry: &Entry) -> &Map {
    if entry.inputs.is_empty() { &entry.object.outputs } else { &entry.inputs }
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
