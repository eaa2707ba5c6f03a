//! Which owned objects a `get` or an import means, so that no delete takes one from under it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Entry, Kind, Status, Urn, Value};

use super::cascade::cannot_delete_first;
use super::owners::{Identity, identity};
use super::registrations::Registration;
use super::{Forecast, Registrations, Role, Serial};
use crate::{Code, Diagnostic};

/// The entries that are read with `get`, by their type and id.
pub(super) struct Readers<'a>(HashMap<Identity, Vec<&'a Entry>>);

impl<'a> Readers<'a> {
    pub(super) fn among(entries: impl Iterator<Item = &'a Arc<Entry>>) -> Readers<'a> {
        let mut readers = HashMap::<_, Vec<_>>::new();
        for entry in entries.filter(|it| it.kind == Kind::External && it.status == Status::Live) {
            if entry.object.id.as_str().is_some() {
                readers.entry(identity(entry)).or_default().push(&**entry);
            }
        }
        Readers(readers)
    }

    /// Those that read the object of `entry`, through whichever provider: two with other settings may reach one server.
    pub(super) fn of(&self, entry: &Entry) -> Vec<&'a Entry> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let by = |id: &Value| self.0.get(&(entry.urn.type_name().to_owned(), id.revealed())).into_iter().flatten();
        let mut readers: Vec<&Entry> = self.0.get(&identity(entry)).cloned().unwrap_or_default();
        // An object may be read by another name than its id, such as its ARN. What is read then has both names.
        let has_its_id = |reader: &Entry| reader.object.outputs.values().any(|it| it.equivalent(&entry.object.id));
        for (name, value) in entry.object.outputs.iter().filter(|(_, value)| value.as_str().is_some()) {
            readers.extend(by(value).filter(|it| it.object.outputs[name].equivalent(value) && has_its_id(it)));
        }
        readers
    }
}

/// The new `get`s and imports that a run leaves out, so that it never learns which objects they mean.
pub(super) struct LeftOut<'a> {
    /// The name of one, by its type and, for an import, its id. That of a `get` is not worked out.
    lookups: HashMap<(&'a str, Option<&'a str>), &'a str>,
}

impl<'a> LeftOut<'a> {
    pub(super) fn of(registrations: &'a Registrations) -> LeftOut<'a> {
        let mut lookups = HashMap::new();
        for it in registrations.iter().filter(|it| !it.standing.selected) {
            let (old, import_id) = (it.old.and_then(|key| registrations.base().get(key)), &it.options.import_id);
            if is_new_read(it, registrations) {
                lookups.insert((it.urn.type_name(), None), it.urn.name());
            } else if !import_id.is_null() && old.is_none_or(|old| !old.options.import_id.equivalent(import_id)) {
                lookups.insert((it.urn.type_name(), import_id.as_str()), it.urn.name());
            }
        }
        LeftOut { lookups }
    }

    pub(super) fn refuse_to_destroy(&self, entry: &Entry) -> Option<Diagnostic> {
        if self.lookups.is_empty() {
            return None;
        }
        let ids = [&entry.object.id].into_iter().chain(entry.object.outputs.values()).map(Value::as_str);
        let name = ids.chain([None]).find_map(|id| self.lookups.get(&(entry.urn.type_name(), id)).copied())?;
        let why = format!("it cannot be deleted while {name} may be taking its object over; include that in the run");
        Some(Diagnostic::error(Code::NotTargeted, why).about(&entry.urn))
    }
}

fn is_new_read(registration: &Registration, registrations: &Registrations) -> bool {
    let old = registration.old.and_then(|key| registrations.base().get(key));
    registration.role == Role::External && old.is_none_or(|old| old.kind != Kind::External)
}

/// Refuses to delete each of `olds` ahead of its successor, if a `get` or an import means its object or may. That
/// object cannot just be kept, as at the end of a run, since the successor may need its name.
pub(super) fn refuse_to_delete_first(olds: &[&Entry], forecast: &Forecast<'_>) -> Vec<Diagnostic> {
    let (registrations, imagined) = (forecast.registrations(), forecast.end.snapshot);
    let (readers, left_out) = (Readers::among(imagined.entries()), LeftOut::of(registrations));
    let unknown: HashSet<&Urn> = forecast.reads_by_unknown_ids().collect();
    let reads: Vec<_> = registrations.iter().enumerate().filter(|(_, it)| it.role == Role::External).collect();

    let refuse_for_a_read = |old: &Entry| {
        let known: Vec<&Urn> = readers.of(old).into_iter().map(|reader| &reader.urn).collect();
        let has_read_it = |it: &Registration| {
            it.old.and_then(|key| registrations.base().get(key)).is_some_and(|it| identity(it) == identity(old))
        };
        let may_turn_out_to = |it: &Registration| {
            let is_of_its_type = unknown.contains(&it.urn) && it.urn.type_name() == old.urn.type_name();
            is_of_its_type && (is_new_read(it, registrations) || has_read_it(it))
        };
        let replacement = registrations.serial_of(old.key)?;
        let mut suspects = reads.iter().filter(|(_, it)| known.contains(&&it.urn) || may_turn_out_to(it));
        // One that comes after the replacement reads the successor.
        let (_, read) = suspects.find(|(serial, _)| !comes_after(*serial, replacement, registrations))?;
        let (name, does) = (read.urn.name(), if known.contains(&&read.urn) { "reads" } else { "may turn out to read" });
        let why = format!(
            "{name} {does} its object. To keep that, give this `retainOnDelete`; if not, have {name} depend on this"
        );
        Some(cannot_delete_first(Code::CannotDeleteFirst, &why).about(&registrations.get(replacement).urn))
    };
    olds.iter().filter_map(|old| left_out.refuse_to_destroy(old).or_else(|| refuse_for_a_read(old))).collect()
}

fn comes_after(later: Serial, earlier: Serial, registrations: &Registrations) -> bool {
    let (mut open, mut seen) = (vec![later], HashSet::new());
    while let Some(serial) = open.pop() {
        open.extend(registrations.get(serial).needs.iter().filter(|need| **need >= earlier && seen.insert(**need)));
    }
    seen.contains(&earlier)
}
