//! Which entry owns which object, so that neither an import nor a change of provider makes two own one.

use std::collections::HashMap;
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Snapshot, Status, Urn, Value, drift};

use super::names::{ID_SEPARATORS, is_last_part, texts_of};
use super::twins::moves_onto;
use super::unmanaged::has_no_recorded_settings;
use super::{Registrations, Serial};
use crate::{Code, Diagnostic, Remedy};

/// An object's type and id.
pub(super) type Identity = (String, Value);

pub(super) fn identity(entry: &Entry) -> Identity {
    (entry.urn.type_name().to_owned(), entry.object.id.revealed())
}

/// An object may be looked up by another name than its id, such as its ARN, and then has that name as its id and both
/// among its outputs. Finds such other views of the object of `entry`, given the entries `with_id` of each name.
pub(super) fn by_other_names<'a, I: Iterator<Item = &'a Arc<Entry>>>(
    entry: &Entry,
    with_id: impl Fn(&Value) -> I,
) -> Vec<&'a Arc<Entry>> {
    let (id, outputs) = (&entry.object.id, &entry.object.outputs);
    let is_the_same = |other: &&Arc<Entry>| {
        let is_a_name = |value: &Value| value.equivalent(id) || value.equivalent(&other.object.id);
        // Two objects that only refer to each other do so in different outputs, or with different values.
        let mut shared = outputs.iter().filter(|(name, value)| other.object.outputs[*name].equivalent(value));
        other.object.outputs.values().any(|it| it.equivalent(id)) && shared.any(|(_, value)| is_a_name(value))
    };
    outputs
        .values()
        .filter(|it| it.as_str().is_some() && !it.equivalent(id))
        .flat_map(with_id)
        .filter(is_the_same)
        .collect()
}

pub(crate) enum Ownership {
    Of(Key),
    /// No entry has it for sure, but these may. An id need not tell objects apart: some types have
    /// none or always the same, and providers with other settings may or may not reach one server.
    Perhaps(Vec<Key>),
}

/// An import that has looked up its object, and would now store it.
pub(crate) struct Claim<'a> {
    pub importer: Serial,
    pub entry: &'a Entry,
    /// The id that it was found by.
    pub id: &'a Value,
    /// Gives an entry as it is now.
    pub current: &'a dyn Fn(Key) -> Option<Arc<Entry>>,
    pub is_being_deleted: &'a dyn Fn(Key) -> bool,
    /// This is a direct run that has not previewed the rest of its program yet.
    pub may_look_ahead: bool,
}

pub(crate) enum Ruling {
    /// The import may store the object, in place of this entry if one has it already.
    Granted(Option<Key>),
    /// Another entry may have it, and only the rest of the program can say whether that one stays.
    LookAheadFirst,
    Refused(Diagnostic),
}

#[derive(Clone, Default)]
pub(crate) struct Owners {
    /// Made when it is first needed, since few runs import.
    index: Option<Index>,
    /// The entries whose objects this run has created, and that are not in the index yet.
    created: Vec<Key>,
    /// The entries whose objects an import may have read, each with that import.
    maybe_imported: HashMap<Key, Urn>,
    /// For each entry whose resource has another provider now, or other settings: that provider's entry.
    destinations: HashMap<Key, Arc<Entry>>,
}

#[derive(Clone, Default)]
struct Index {
    by_id: HashMap<Value, Vec<Arc<Entry>>>,
    by_resource_name: HashMap<String, Vec<Arc<Entry>>>,
}

impl Index {
    fn add(&mut self, owner: Arc<Entry>) {
        self.by_resource_name.entry(owner.urn.name().into()).or_default().push(owner.clone());
        // Two objects that a preview only imagines made do not have one id because both ids are unknown.
        if !owner.object.id.has_unknown() {
            self.by_id.entry(owner.object.id.revealed()).or_default().push(owner);
        }
    }

    fn with_id(&self, id: &Value) -> impl Iterator<Item = &Arc<Entry>> + Clone + use<'_> {
        self.by_id.get(&id.revealed()).into_iter().flatten()
    }
}

impl Owners {
    pub(crate) fn note_created(&mut self, key: Key) {
        self.created.push(key);
    }

    /// Decides whether an import may have its object. If it may, the object is the import's from now on.
    pub(crate) fn rule_on(&mut self, claim: &Claim<'_>, registrations: &mut Registrations) -> Ruling {
        let importer = registrations.get(claim.importer);
        let (urn, old) = (importer.urn.clone(), importer.old);
        for created in std::mem::take(&mut self.created).into_iter().filter_map(claim.current) {
            self.index(registrations.base()).add(created);
        }
        let mut doubtful = match self.owner_of(claim.entry, claim.id, registrations.base(), claim.current) {
            Ownership::Of(owner) if Some(owner) == old => return Ruling::Granted(old),
            Ownership::Of(owner) => {
                let is_hollow = old.and_then(claim.current).is_some_and(|old| !old.exists());
                let is_free = !is_hollow && !(claim.is_being_deleted)(owner);
                let taken_over = registrations.take_over(claim.importer, owner, is_free);
                return taken_over.map_or_else(Ruling::Refused, |()| Ruling::Granted(Some(owner)));
            }
            Ownership::Perhaps(owners) => owners,
        };
        let old = old.and_then(|old| registrations.base().get(old));
        doubtful.extend(self.owners_under_another_type(claim.entry, claim.id, old, registrations.base()));
        if let Some(old) = old.filter(|old| doubtful.contains(&old.key)) {
            let why = "the object to import may be the one that it has now, which would then be deleted; \
                       remove the `import` option, or forget the present object";
            let forget = Remedy::Forget { name: registrations.display_name(old) };
            return Ruling::Refused(Diagnostic::error(Code::AlreadyOwned, why).about(&urn).with(forget));
        }
        self.maybe_imported.extend(doubtful.iter().map(|key| (*key, urn.clone())));

        // The import is refused, and not only the delete. Otherwise the next run would find the import done, have no
        // reason for doubt, and delete what may be the imported object.
        let mut owners = doubtful.iter().filter_map(|key| registrations.base().get(*key));
        if let Some(owner) = owners.find(|owner| is_sure_to_be_deleted(owner, registrations)) {
            return Ruling::Refused(may_be_imported(owner, &urn, registrations));
        }
        if claim.may_look_ahead && !doubtful.is_empty() {
            return Ruling::LookAheadFirst;
        }
        self.index(registrations.base()).add(Arc::new(claim.entry.clone()));
        Ruling::Granted(None)
    }

    /// The `import` operation may have stored an object that another entry has too. That does no harm until the other
    /// entry is deleted, so the first run that declares the imported resource notes each such entry, as it would for an
    /// import of its own. Says whether there are any for the registration `serial`.
    pub(crate) fn doubt_earlier_import(&mut self, serial: Serial, registrations: &Registrations) -> bool {
        let (registration, base) = (registrations.get(serial), registrations.base());
        let is_first = |it: &&Arc<Entry>| !it.options.import_id.is_null() && registration.options.import_id.is_null();
        let entry = registration.old.filter(|_| registration.standing.selected).and_then(|key| base.get(key));
        let Some(entry) = entry.filter(is_first) else { return false };
        let mut doubtful = self.owners_under_another_type(entry, &entry.options.import_id, None, base);
        let with_its_id = self.index(base).with_id(&entry.object.id);
        doubtful.extend(with_its_id.filter(|it| is_of_one_type(it, entry) && it.key != entry.key).map(|it| it.key));
        self.maybe_imported.extend(doubtful.iter().map(|key| (*key, registration.urn.clone())));
        !doubtful.is_empty()
    }

    /// The other entries with the type and the id of `old`, under other providers.
    pub(crate) fn twins_of(&mut self, old: &Entry, base: &Snapshot) -> Vec<Arc<Entry>> {
        let is_twin = |it: &&Arc<Entry>| it.edges.provider != old.edges.provider && is_of_one_type(it, old);
        self.index(base).with_id(&old.object.id).filter(|it| !it.object.id.is_null()).filter(is_twin).cloned().collect()
    }

    /// The resource of `old` now has the provider `destination`. Gives the twins whose server that seems to reach.
    pub(crate) fn twins_reached_by(
        &mut self,
        old: &Entry,
        destination: Arc<Entry>,
        base: &Snapshot,
    ) -> Vec<Arc<Entry>> {
        let provider_of = |entry: &Entry| base.get(entry.edges.provider?);
        let recorded = |provider: &&Arc<Entry>| !has_no_recorded_settings(provider);
        let origin = provider_of(old).filter(recorded);
        let is_reached = |theirs: &Arc<Entry>| match origin.filter(|_| recorded(&theirs)) {
            Some(origin) => moves_onto(&origin.inputs, &destination.inputs, &theirs.inputs),
            None => theirs.key == destination.key,
        };
        let mut twins = self.twins_of(old, base);
        twins.retain(|twin| provider_of(twin).into_iter().chain(self.destinations.get(&twin.key)).any(is_reached));
        self.destinations.insert(old.key, destination);
        twins
    }

    /// Who has the object of `entry`, which was found by `id`. `base` is the state before the run, and
    /// `current` gives an entry as it is now.
    pub(crate) fn owner_of(
        &mut self,
        entry: &Entry,
        id: &Value,
        base: &Snapshot,
        current: impl Fn(Key) -> Option<Arc<Entry>>,
    ) -> Ownership {
        // An entry of this run may not be committed yet; an older one may have been deleted.
        let still_owns = |owner: &&Arc<Entry>| {
            let is_of_this_run = base.get(owner.key).is_none_or(|stored| !Arc::ptr_eq(stored, owner));
            is_of_this_run || current(owner.key).is_some_and(|it| it.exists() && identity(&it) == identity(owner))
        };
        let settings = |it: &Entry| current(it.edges.provider?).map(|provider| provider.inputs.revealed());
        let index = &*self.index(base);
        let under_other_names = by_other_names(entry, |name| index.with_id(name));
        let has_another_id = |owner: &Entry| !owner.object.id.equivalent(&entry.object.id);
        let is_sure = |owner: &&Arc<Entry>| {
            let is_same_server = owner.edges.provider == entry.edges.provider || settings(owner) == settings(entry);
            let is_named = [&owner.object.id, &owner.options.import_id].iter().any(|name| name.equivalent(id));
            let is_named = is_named || is_path_to(owner, id);
            let is_alike = || drift(&owner.object.outputs, &entry.object.outputs, &[]).is_empty();
            is_same_server && (is_named || has_another_id(owner) || is_alike())
        };
        let candidates = index.with_id(&entry.object.id).chain(under_other_names);
        let owners = candidates.filter(|owner| is_of_one_type(owner, entry)).filter(still_owns);
        match owners.clone().find(is_sure) {
            Some(owner) => Ownership::Of(owner.key),
            None => Ownership::Perhaps(owners.map(|owner| owner.key).collect()),
        }
    }

    /// Two types may know one object. An entry of another type may have that of `imported`, which was found by
    /// `id`, if it has the same id. So may the importer's `old` entry, or one with the importer's name, which is
    /// what a change of type looks like, if it has that id as an input.
    fn owners_under_another_type(
        &mut self,
        imported: &Entry,
        id: &Value,
        old: Option<&Arc<Entry>>,
        base: &Snapshot,
    ) -> Vec<Key> {
        let index = &*self.index(base);
        let ids = || [id, &imported.object.id].into_iter().filter(|id| !id.is_null());
        let is_in_an_id = |text: &str| ids().filter_map(Value::as_str).any(|id| is_last_part(text, id));
        let has_an_id = |it: &&Arc<Entry>| texts_of(it).chain(it.object.id.as_str()).any(is_in_an_id);
        let namesakes = index.by_resource_name.get(imported.urn.name()).into_iter().flatten();
        let earlier_selves = namesakes.chain(old.filter(|old| old.kind == Kind::Managed && old.exists()));
        let owners = ids().flat_map(|id| index.with_id(id)).chain(earlier_selves.filter(has_an_id));
        owners.filter(|owner| !is_of_one_type(owner, imported)).map(|owner| owner.key).collect()
    }

    /// Refuses to destroy an object that an import of this run may have taken.
    pub(super) fn refuse_to_destroy(&self, entry: &Entry, registrations: &Registrations) -> Option<Diagnostic> {
        let import = self.maybe_imported.get(&entry.key)?;
        // If the program has both, neither is the other with its type changed.
        let is_apart = import.type_name() != entry.urn.type_name() && registrations.of(entry.key).is_some();
        (!is_apart).then(|| may_be_imported(entry, import, registrations))
    }

    fn index(&mut self, base: &Snapshot) -> &mut Index {
        self.index.get_or_insert_with(|| {
            let mut index = Index::default();
            for owner in base.entries().filter(|it| it.kind == Kind::Managed && it.exists()) {
                index.add(owner.clone());
            }
            index
        })
    }
}

/// Whether `id` is an input of `entry` and then its id, as `/users/7` is of the object `7` under the path `/users`.
fn is_path_to(entry: &Entry, id: &Value) -> bool {
    let container = id.as_str().zip(entry.object.id.as_str()).and_then(|(id, own)| id.strip_suffix(own));
    let container = container.and_then(|it| it.strip_suffix(ID_SEPARATORS));
    container.is_some_and(|container| texts_of(entry).any(|text| text.trim_matches('/') == container.trim_matches('/')))
}

fn is_of_one_type(a: &Entry, b: &Entry) -> bool {
    a.urn.type_name() == b.urn.type_name()
}

fn is_sure_to_be_deleted(entry: &Entry, registrations: &Registrations) -> bool {
    let has_left = registrations.is_whole && entry.status == Status::Live && registrations.of(entry.key).is_none();
    let is_kept = entry.options.retain_on_delete || registrations.is_forgotten(entry);
    has_left && !is_kept && registrations.may_change(entry)
}

fn may_be_imported(entry: &Entry, import: &Urn, registrations: &Registrations) -> Diagnostic {
    // An alias would have the new type's provider take the old type's state for its own.
    let is_of_one_type = import.type_name() == entry.urn.type_name();
    let way_out = if is_of_one_type { "give that an alias or forget this" } else { "forget this" };
    let why = format!(
        "it is not deleted, because it may be the object that {} imports. If it is, {way_out}; \
         if not, delete it in a run of its own",
        import.name()
    );
    let forget = Remedy::Forget { name: registrations.display_name(entry) };
    Diagnostic::error(Code::AlreadyOwned, why).about(&entry.urn).with(forget)
}
