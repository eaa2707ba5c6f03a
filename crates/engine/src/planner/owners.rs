//! Which entry owns which object, so that an import never makes two of them own one.

use std::collections::HashMap;
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Snapshot, Status, Urn, Value, drift};

use super::names::{is_last_part, texts_of};
use super::{Registrations, Serial};
use crate::{Code, Diagnostic, Remedy};

/// An object's type and id.
pub(super) type Identity = (String, Value);

pub(super) fn identity(entry: &Entry) -> Identity {
    (entry.urn.type_name().to_owned(), entry.object.id.revealed())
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
    /// The entries whose objects an import may have read, each with that import.
    maybe_imported: HashMap<Key, Urn>,
}

#[derive(Clone, Default)]
struct Index {
    by_identity: HashMap<Identity, Vec<Arc<Entry>>>,
    by_resource_name: HashMap<String, Vec<Arc<Entry>>>,
}

impl Owners {
    /// Decides whether an import may have its object. If it may, the object is the import's from now on.
    pub(crate) fn rule_on(&mut self, claim: &Claim<'_>, registrations: &mut Registrations) -> Ruling {
        let importer = registrations.get(claim.importer);
        let (urn, old) = (importer.urn.clone(), importer.old);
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
        if let Some(old) = old.filter(|old| doubtful.contains(old)).and_then(|old| registrations.base().get(old)) {
            let why = "the object to import may be the one that it has now, which would then be deleted; \
                       remove the `import` option, or forget the present object";
            let forget = Remedy::Forget { name: registrations.display_name(old) };
            return Ruling::Refused(Diagnostic::error(Code::AlreadyOwned, why).about(&urn).with(forget));
        }
        doubtful.extend(self.owners_under_another_type(claim, registrations.base()));
        self.maybe_imported.extend(doubtful.iter().map(|key| (*key, urn.clone())));

        // Were only the delete refused, the next run would find the import done, and make that delete.
        let mut owners = doubtful.iter().filter_map(|key| registrations.base().get(*key));
        if let Some(owner) = owners.find(|owner| is_sure_to_be_deleted(owner, registrations)) {
            return Ruling::Refused(may_be_imported(owner, &urn, registrations));
        }
        if claim.may_look_ahead && !doubtful.is_empty() && !registrations.is_whole {
            return Ruling::LookAheadFirst;
        }
        let by_identity = &mut self.index(registrations.base()).by_identity;
        by_identity.entry(identity(claim.entry)).or_default().push(Arc::new(claim.entry.clone()));
        Ruling::Granted(None)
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
        let owners = self.index(base).by_identity.get(&identity(entry)).map_or(&[][..], Vec::as_slice);
        // An entry of this run may not be committed yet; an older one may have been deleted.
        let still_owns = |owner: &&Arc<Entry>| {
            let is_of_this_run = base.get(owner.key).is_none_or(|stored| !Arc::ptr_eq(stored, owner));
            is_of_this_run || current(owner.key).is_some_and(|it| it.exists() && identity(&it) == identity(entry))
        };
        let settings = |it: &Entry| current(it.edges.provider?).map(|provider| provider.inputs.revealed());
        let is_sure = |owner: &&Arc<Entry>| {
            let is_same_server = owner.edges.provider == entry.edges.provider || settings(owner) == settings(entry);
            let is_named = [&owner.object.id, &owner.options.import_id].iter().any(|name| name.equivalent(id));
            is_same_server && (is_named || drift(&owner.object.outputs, &entry.object.outputs, &[]).is_empty())
        };
        match owners.iter().filter(still_owns).find(is_sure) {
            Some(owner) => Ownership::Of(owner.key),
            None => Ownership::Perhaps(owners.iter().filter(still_owns).map(|owner| owner.key).collect()),
        }
    }

    /// A resource whose type is changed seems to leave the program, and another of its name to arrive. The
    /// two may well be one object if the old one has the new one's id, as its own or as an input.
    fn owners_under_another_type(&mut self, claim: &Claim<'_>, base: &Snapshot) -> Vec<Key> {
        let (urn, ids) = (&claim.entry.urn, [claim.id, &claim.entry.object.id]);
        let is_in_an_id = |text: &str| ids.iter().filter_map(|id| id.as_str()).any(|id| is_last_part(text, id));
        let may_own = |old: &&Arc<Entry>| {
            old.urn.type_name() != urn.type_name() && texts_of(old).chain(old.object.id.as_str()).any(is_in_an_id)
        };
        let namesakes = self.index(base).by_resource_name.get(urn.name());
        namesakes.into_iter().flatten().filter(may_own).map(|old| old.key).collect()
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
                index.by_identity.entry(identity(owner)).or_default().push(owner.clone());
                index.by_resource_name.entry(owner.urn.name().into()).or_default().push(owner.clone());
            }
            index
        })
    }
}

fn is_sure_to_be_deleted(entry: &Entry, registrations: &Registrations) -> bool {
    let has_left = registrations.is_whole && entry.status == Status::Live && registrations.of(entry.key).is_none();
    let is_kept = entry.options.retain_on_delete || registrations.forgets.find(&entry.urn).is_some();
    has_left && !is_kept && registrations.may_change(entry)
}

fn may_be_imported(entry: &Entry, import: &Urn, registrations: &Registrations) -> Diagnostic {
    let why = format!(
        "it is not deleted, because it may be the object that {} imports. If it is, give that an alias or \
         forget this; if not, delete it in a run of its own",
        import.name()
    );
    let forget = Remedy::Forget { name: registrations.display_name(entry) };
    Diagnostic::error(Code::AlreadyOwned, why).about(&entry.urn).with(forget)
}
