//! Which owned objects a `get` or an import means, so that no delete takes one from under it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Status, Urn, Value};

use super::cascade::cannot_delete_first;
use super::owners::{Identity, identity};
use super::{Registrations, Role};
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

    /// Refuses to delete `old` ahead of its successor while it is read. A reader that comes after the replacement reads
    /// the successor. The object cannot just be kept, since the successor may need its name.
    pub(super) fn refuse_to_delete_first(&self, old: &Entry, registrations: &Registrations) -> Option<Diagnostic> {
        let readers = Some(self.of(old)).filter(|readers| !readers.is_empty())?;
        let first = registrations.serial_of(old.key)?;
        let mut after = HashSet::from([first]);
        for (serial, registration) in registrations.iter().enumerate().skip(first + 1) {
            if registration.needs.iter().any(|need| after.contains(need)) {
                after.insert(serial);
            }
        }
        let is_reader = |urn: &Urn| readers.iter().any(|reader| reader.urn == *urn);
        let mut others = registrations.iter().enumerate().filter(|(serial, _)| !after.contains(serial));
        let name = others.find(|(_, it)| it.role == Role::External && is_reader(&it.urn))?.1.urn.name();
        let why = format!(
            "{name} reads its object. To keep that, give this `retainOnDelete`; to read the successor, have {name} \
             depend on this"
        );
        Some(cannot_delete_first(Code::CannotDeleteFirst, &why).about(&registrations.get(first).urn))
    }
}

/// Refuses to destroy each of `entries` that a new `get` or import may be taking over, in a run that does not target it.
pub(super) fn refuse_for_untargeted_lookups<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    registrations: &Registrations,
) -> Vec<Diagnostic> {
    if registrations.scope.selection.targets.is_empty() {
        return Vec::new();
    }
    let stored = |key: Option<Key>| registrations.base().get(key?);
    // By their type, and for an import its id. That of an untargeted `get` is not worked out.
    let mut lookups = HashMap::new();
    for it in registrations.iter().filter(|it| !it.standing.selected) {
        let import_id = &it.options.import_id;
        if it.role == Role::External && stored(it.old).is_none_or(|old| old.kind != Kind::External) {
            lookups.insert((it.urn.type_name(), None), it.urn.name());
        } else if !import_id.is_null() && stored(it.old).is_none_or(|old| !old.options.import_id.equivalent(import_id))
        {
            lookups.insert((it.urn.type_name(), import_id.as_str()), it.urn.name());
        }
    }
    let refusal = |entry: &'a Entry| {
        let ids = [&entry.object.id].into_iter().chain(entry.object.outputs.values()).map(Value::as_str);
        let name = ids.chain([None]).find_map(|id| lookups.get(&(entry.urn.type_name(), id)).copied())?;
        let why = format!("it cannot be deleted while {name} may be taking its object over; target that too");
        Some(Diagnostic::error(Code::NotTargeted, why).about(&entry.urn))
    };
    entries.filter_map(refusal).collect()
}
