//! Which deletes come before related changes, for a program that [deletes eagerly](crate::Context::delete_eagerly).
//!
//! Many objects are only a part of another, as a grant is of a database and a rule of a firewall. If the same part is now made by a
//! resource of another type, or by the whole, a delete that came afterwards would take it away again. Terraform deletes first.
//! Nothing says which objects are related in this way, so any two of one package that have their type or a text in common may be.

use std::collections::{BTreeSet, HashSet};

use stepwright_model::{Entry, Key, Kind, Map, Op, Status, Value, package_of};

use super::edges::reach;
use super::names::{Taker, inputs_or_outputs};
use super::{DeletePlan, Forecast, Name};

/// What it takes to find the names by which a change knows the departing objects that are related to it.
#[derive(Default)]
pub(super) struct Relations {
    has_any: bool,
    replaced_types: BTreeSet<String>,
}

impl Relations {
    /// Also gives each such name with an entry that holds it.
    pub(super) fn of(plan: &DeletePlan, forecast: &Forecast<'_>) -> (Relations, Vec<(Name, Key)>) {
        let (mut replaced_types, mut held) = (BTreeSet::new(), Vec::new());
        for entry in going_first(plan, forecast) {
            let type_name = entry.urn.type_name();
            let replaced_type = plan.is_deleted_first(entry.key).then_some(type_name);
            replaced_types.extend(replaced_type.map(str::to_owned));
            let texts = type_and_texts(type_name, [inputs_or_outputs(entry)]).into_iter();
            held.extend(texts.map(|text| (Name::of((package_of(type_name), replaced_type, text)), entry.key)));
        }
        (Relations { has_any: !held.is_empty(), replaced_types }, held)
    }

    /// A create does not wait for the replacements of its own type, or all the instances of one block would be gone at once.
    pub(super) fn names_for(&self, taker: &Taker<'_>) -> Vec<Name> {
        if !self.has_any {
            return Vec::new();
        }
        let (type_name, package) = (taker.urn.type_name(), package_of(taker.urn.type_name()));
        let texts = type_and_texts(type_name, [taker.inputs, taker.state]);
        let is_awaited = |it: &&str| package_of(it) == package && (taker.updated.is_some() || *it != type_name);
        let replaced_types = self.replaced_types.iter().map(String::as_str).filter(is_awaited).map(Some);
        let names = |replaced_type| texts.iter().map(move |text| Name::of((package, replaced_type, *text)));
        replaced_types.chain([None]).flat_map(names).collect()
    }
}

/// The objects that have left the program or are replaced delete-first, less those that an entry needs until the end.
fn going_first<'a>(plan: &DeletePlan, forecast: &Forecast<'a>) -> Vec<&'a Entry> {
    let (base, registrations) = (forecast.base(), forecast.registrations());
    let may_go = |entry: &Entry| {
        let has_left = !plan.with_successor.contains(&entry.key) && !plan.undeclared.contains(&entry.key);
        plan.may_free(entry.key) && (has_left || plan.is_deleted_first(entry.key)) && registrations.may_go_in_use(entry)
    };
    let only_passes_on = |entry: &Entry| entry.kind == Kind::Group || may_go(entry);
    let is_in_place = |entry: &Entry| {
        entry.kind == Kind::Managed
            && forecast.expected_of(entry.key).is_some_and(|it| matches!(it.op, Op::Same | Op::Update))
    };
    let lasting = base.entries().filter(|it| it.status != Status::Hollow && !only_passes_on(it) && !is_in_place(it));
    let mut needed: HashSet<Key> = lasting.flat_map(|entry| entry.edges.targets()).collect();
    let used_by = |key| base.get(key).filter(|it| only_passes_on(it)).map(|it| it.edges.targets().collect());
    reach(needed.clone(), |key| used_by(key).unwrap_or_default(), &mut needed);
    let is_free = |entry: &&Entry| !needed.contains(&entry.key) && !plan.retained.contains(&entry.key);
    base.entries().map(|it| &**it).filter(|it| may_go(it)).filter(is_free).collect()
}

/// The type's name, and the texts at any depth.
fn type_and_texts<'a, const N: usize>(type_name: &'a str, maps: [&'a Map; N]) -> BTreeSet<&'a str> {
    let (mut texts, mut open) =
        (BTreeSet::from([type_name]), Vec::<&Value>::from_iter(maps.into_iter().flat_map(Map::values)));
    while let Some(value) = open.pop() {
        match value.as_str() {
            Some(text) => texts.extend(Some(text).filter(|it| !it.is_empty())),
            None => open.extend(value.children()),
        }
    }
    texts
}
