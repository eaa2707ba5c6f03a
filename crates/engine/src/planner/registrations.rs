//! What the program has declared so far, each with the stored entry that it names.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::OnceLock;

use stepwright_model::{Entry, Key, Kind, Options, Snapshot, Status, Urn};

use super::targets::{CycleGuard, Standing, standing};
use super::{Refusal, Role, Scope};
use crate::selection::{Patterns, Selection};
use crate::state::{DisplayNames, cut_off_create, left_pending};
use crate::{Code, Diagnostic};

/// A declaration's place in the order of declaration. What it needs always comes before it.
pub(crate) type Serial = usize;

/// As much of a declaration as can be known before its dependencies are met.
pub(crate) struct Declared<'a> {
    pub urn: &'a Urn,
    pub aliases: &'a [Urn],
    pub role: Role,
    /// Sorted.
    pub needs: &'a [Serial],
    /// Those of `needs` whose replacement replaces it too.
    pub replaced_with: &'a [Serial],
    pub parent: Option<Serial>,
    pub options: &'a Arc<Options>,
    pub is_read_without_target: bool,
}

pub(crate) struct Registration {
    pub urn: Urn,
    pub role: Role,
    pub needs: Box<[Serial]>,
    pub options: Arc<Options>,
    /// The entry that it names, in the state before the run.
    pub old: Option<Key>,
    pub standing: Standing,
    /// A dependent must be replaced create-first, so this must be too unless it says otherwise.
    pub create_first: bool,
    pub status: RegistrationStatus,
    extras: Option<Box<Extras>>,
}

/// What few registrations have, kept apart so that the others take less memory.
struct Extras {
    aliases: Box<[Urn]>,
    replaced_with: Box<[Serial]>,
}

#[derive(Clone)]
pub(crate) enum RegistrationStatus {
    Open,
    Succeeded,
    /// It failed or was skipped. In a preview, with why it failed.
    Failed(Option<Box<Refusal>>),
}

impl Registration {
    pub(crate) fn aliases(&self) -> &[Urn] {
        self.extras.as_ref().map_or(&[], |extras| &extras.aliases)
    }

    /// Those of its needs whose replacement replaces it too.
    pub(crate) fn replaced_with(&self) -> &[Serial] {
        self.extras.as_ref().map_or(&[], |extras| &extras.replaced_with)
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        matches!(self.status, RegistrationStatus::Succeeded)
    }

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.status, RegistrationStatus::Failed(_))
    }
}

pub(crate) enum Admission {
    Admitted,
    Refused(Diagnostic),
    /// It must wait for a person, because of what is pending on it.
    HeldBack(Diagnostic),
}

pub(crate) struct Registrations {
    /// The state that the program is compared with: after reading and recovery, before any step.
    base: Snapshot,
    pub scope: Scope,
    list: Vec<Registration>,
    /// The registration that each stored entry belongs to.
    claims: HashMap<Key, Serial>,
    /// Each stored URN's current entry, and its pending create.
    current: HashMap<Urn, Key>,
    creating: HashMap<Urn, Key>,
    cycles: CycleGuard,
    names: OnceLock<DisplayNames>,
    /// What the program wants forgotten, and not deleted, if it has left.
    pub forgets: Patterns<()>,
    /// Whether each of these is protected, where the program overrules the state.
    pub protections: HashMap<Urn, bool>,
    /// The program has ended, and left nothing out for want of an answer.
    pub is_whole: bool,
    /// The program has [asked for this](crate::Context::delete_eagerly).
    pub deletes_eagerly: bool,
    pub(super) lost_instances: Vec<LostInstances>,
}

/// Entries that have left the program, and must [outlast](crate::Context::outlast) the changes to `dependents`.
pub(super) struct LostInstances {
    pub keys: Vec<Key>,
    pub dependents: Vec<Serial>,
}

impl Registrations {
    pub(crate) fn new(base: Snapshot, selection: &Selection) -> Registrations {
        let (mut current, mut creating) = (HashMap::with_capacity(base.entries().len()), HashMap::new());
        for entry in base.entries().filter(|entry| entry.status != Status::Doomed) {
            let index = if entry.is_current() { &mut current } else { &mut creating };
            index.insert(entry.urn.clone(), entry.key);
        }
        Registrations {
            scope: Scope::new(selection, &base),
            base,
            list: Vec::new(),
            claims: HashMap::new(),
            current,
            creating,
            cycles: CycleGuard::default(),
            names: OnceLock::new(),
            forgets: Patterns::default(),
            protections: HashMap::new(),
            is_whole: false,
            deletes_eagerly: false,
            lost_instances: Vec::new(),
        }
    }

    pub(crate) fn base(&self) -> &Snapshot {
        &self.base
    }

    pub(crate) fn iter(&self) -> std::slice::Iter<'_, Registration> {
        self.list.iter()
    }

    pub(crate) fn len(&self) -> usize {
        self.list.len()
    }

    pub(crate) fn reserve(&mut self, count: usize) {
        self.list.reserve(count);
        self.claims.reserve(count.min(self.current.len()));
    }

    pub(crate) fn get(&self, serial: Serial) -> &Registration {
        &self.list[serial]
    }

    /// The registration that a stored entry belongs to.
    pub(crate) fn serial_of(&self, key: Key) -> Option<Serial> {
        self.claims.get(&key).copied()
    }

    pub(crate) fn of(&self, key: Key) -> Option<&Registration> {
        Some(&self.list[self.serial_of(key)?])
    }

    /// What a person types to name a stored entry.
    pub(crate) fn display_name(&self, entry: &Entry) -> String {
        self.names.get_or_init(|| DisplayNames::of(&self.base)).get(entry)
    }

    pub(crate) fn may_change(&self, entry: &Entry) -> bool {
        self.of(entry.key).map_or_else(|| self.scope.includes(entry), |it| it.standing.selected)
    }

    /// Whether a departing object may be deleted for its name's sake while something still uses it.
    pub(super) fn may_go_in_use(&self, entry: &Entry) -> bool {
        let options = self.of(entry.key).map_or(&entry.options, |it| &it.options);
        let may_go_first = options.delete_before_replace != Some(false) && !options.protect;
        self.deletes_eagerly && may_go_first && entry.kind == Kind::Managed && entry.status == Status::Live
    }

    /// Whether the program wants the entry's object left in place, should it not declare it.
    pub(super) fn is_forgotten(&self, entry: &Entry) -> bool {
        // An old object is forgotten only along with its resource.
        let has_left = || self.current_key(&entry.urn).is_none_or(|current| self.of(current).is_none());
        entry.exists() && self.of(entry.key).is_none() && self.forgets.find(&entry.urn).is_some() && has_left()
    }

    pub(super) fn is_protected(&self, entry: &Entry) -> bool {
        self.protections.get(&entry.urn).copied().unwrap_or(entry.options.protect)
    }

    pub(crate) fn is_stored(&self, urn: &Urn) -> bool {
        self.current.contains_key(urn) || self.creating.contains_key(urn)
    }

    /// The entry that had this URN before the run, unless it only awaited deletion.
    pub(super) fn current_key(&self, urn: &Urn) -> Option<Key> {
        self.current.get(urn).copied()
    }

    pub(crate) fn add_lost_instances(&mut self, stored: &[Urn], dependents: Vec<Serial>) {
        let keys = stored.iter().filter_map(|urn| self.current_key(urn)).collect();
        self.lost_instances.push(LostInstances { keys, dependents });
    }

    /// A pending create finds its predecessor by name, so neither name may move.
    pub(crate) fn may_rename(&self, from: &Urn, to: &Urn) -> bool {
        !self.creating.contains_key(from) && !self.creating.contains_key(to)
    }

    /// Adds the next declaration, whether or not it is admitted.
    pub(crate) fn add(&mut self, declared: &Declared<'_>) -> Admission {
        let (old, creating) = self.stored_under(declared);
        let standing = self.standing(declared, old.as_deref());
        if let Some(old) = &old {
            self.claims.entry(old.key).or_insert(self.list.len());
        }
        if declared.options.delete_before_replace == Some(false) {
            self.pass_on_create_first(declared.needs.to_vec());
        }
        self.list.push(Registration {
            urn: declared.urn.clone(),
            role: declared.role,
            needs: declared.needs.into(),
            options: declared.options.clone(),
            old: old.as_ref().map(|old| old.key),
            standing: standing.clone().unwrap_or_default(),
            create_first: false,
            status: RegistrationStatus::Open,
            extras: (!declared.aliases.is_empty() || !declared.replaced_with.is_empty()).then(|| {
                Box::new(Extras { aliases: declared.aliases.into(), replaced_with: declared.replaced_with.into() })
            }),
        });
        match (standing, creating, old) {
            (Err(refusal), ..) => Admission::Refused(refusal),
            (Ok(standing), ..) if !standing.selected => Admission::Admitted,
            (_, Some(creating), _) => {
                let names = self.names.get_or_init(|| DisplayNames::of(&self.base));
                Admission::HeldBack(cut_off_create(names, &creating).about(declared.urn))
            }
            (_, _, Some(old)) if old.pending.is_some() => Admission::HeldBack(left_pending(declared.urn)),
            _ => Admission::Admitted,
        }
    }

    /// The current entry and the pending create under its own URN, or else under its first alias that has one.
    fn stored_under(&self, declared: &Declared<'_>) -> (Option<Arc<Entry>>, Option<Arc<Entry>>) {
        let urn = declared.urn;
        let is_alike =
            |alias: &&Urn| !(alias.is_provider() || urn.is_provider()) || alias.type_name() == urn.type_name();
        let mut urns = [urn].into_iter().chain(declared.aliases.iter().filter(is_alike));
        let Some(urn) = urns.find(|urn| declared.role.kind().is_some() && self.is_stored(urn)) else {
            return (None, None);
        };
        let entry = |index: &HashMap<Urn, Key>| self.base.get(*index.get(urn)?).cloned();
        (entry(&self.current), entry(&self.creating))
    }

    fn standing(&mut self, declared: &Declared<'_>, old: Option<&Entry>) -> Result<Standing, Diagnostic> {
        if let Some((old, rival)) = old.and_then(|old| Some((old, self.of(old.key)?))) {
            let why = format!("it and {} both claim to be {}; remove an alias", rival.urn.name(), old.urn);
            return Err(Diagnostic::error(Code::InvalidDeclaration, why).about(declared.urn));
        }
        let standing = standing(&self.scope, &self.list, declared, old)?;
        match old.filter(|old| old.kind != Kind::Group) {
            Some(old) if standing.selected => self.refuse_cycle(declared.urn, declared.needs, old.key)?,
            Some(old) => self.cycles.note_untargeted(&self.base, old.key),
            None => {}
        }
        Ok(standing)
    }

    fn refuse_cycle(&self, urn: &Urn, needs: &[Serial], key: Key) -> Result<(), Diagnostic> {
        let Some(other) = self.cycles.find(key, needs, &self.base, &self.list, &self.claims) else { return Ok(()) };
        let why = format!(
            "it would depend on {}, which is not targeted and still depends on it; target that too",
            other.name()
        );
        Err(Diagnostic::error(Code::NotTargeted, why).about(urn))
    }

    fn pass_on_create_first(&mut self, mut open: Vec<Serial>) {
        while let Some(serial) = open.pop() {
            let registration = &mut self.list[serial];
            if !registration.create_first && registration.options.delete_before_replace.is_none() {
                registration.create_first = true;
                open.extend(&registration.needs);
            }
        }
    }

    /// An import has read the object of the entry `key`. If no one else has that entry, it becomes the
    /// importer's, and so is not deleted from under it. `is_free` is false if the run has other plans for either.
    pub(crate) fn take_over(&mut self, importer: Serial, key: Key, is_free: bool) -> Result<(), Diagnostic> {
        let (registration, entry) = (&self.list[importer], self.base.get(key));
        let is_unclaimed =
            |entry: &&Arc<Entry>| self.of(key).is_none() && entry.pending.is_none() && self.may_change(entry);
        if entry.filter(is_unclaimed).is_none() || !is_free {
            let owner = entry.map_or("another resource of this run", |entry| entry.urn.name());
            let why = format!("the object to import already belongs to {owner}");
            return Err(Diagnostic::error(Code::AlreadyOwned, why).about(&registration.urn));
        }
        self.refuse_cycle(&registration.urn, &registration.needs, key)?;
        self.claims.insert(key, importer);
        Ok(())
    }

    pub(crate) fn finish(&mut self, serial: Serial, status: RegistrationStatus) {
        self.list[serial].status = status;
    }

    /// Once the program has ended: refuses names in the selection that match nothing.
    pub(crate) fn refuse_unmatched(&self) -> Result<(), Diagnostic> {
        if self.scope.selection == Selection::default() {
            return Ok(());
        }
        let with_stored = |is_wanted: fn(&Registration) -> bool| -> Vec<&Urn> {
            let declared = self.iter().filter(|it| is_wanted(it)).map(|it| &it.urn);
            declared.chain(self.base.entries().map(|entry| &entry.urn)).collect()
        };
        let (known, stored) = (with_stored(|it| it.role.is_resource()), with_stored(|it| it.old.is_some()));
        self.scope.refuse_unmatched(&known, &stored, "neither the program nor the state has a")
    }

    /// Whether the run excludes a resource that does not exist yet. Its outputs stay unknown even in a real run, so the
    /// program may fail to declare resources that it still wants, and those must not be deleted. With targets there is
    /// no such risk, since only targets are deleted.
    pub(crate) fn excludes_something_new(&self) -> bool {
        let selection = &self.scope.selection;
        // A rebased plan also leaves resources out, but it lists its deletes, so nothing is deleted by mistake.
        let is_only_left_alone = selection.excludes.is_empty() && !selection.left_alone.is_empty();
        let has_only_excludes = selection.targets.is_empty() && self.scope.import.is_none() && !is_only_left_alone;
        has_only_excludes && !self.iter().all(|it| it.standing.is_present())
    }

    /// For each alias that no declared resource has as its own URN, the URN that it has become.
    pub(crate) fn renames(&self) -> HashMap<&Urn, &Urn> {
        let resources = || self.iter().filter(|it| it.role.is_resource());
        let kept: HashSet<&Urn> = resources().map(|it| &it.urn).collect();
        let aliases = resources().flat_map(|it| it.aliases().iter().map(|alias| (alias, &it.urn)));
        aliases.filter(|(alias, _)| !kept.contains(alias)).collect()
    }
}
