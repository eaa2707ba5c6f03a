//! The final deletes: what has left the program, and what has been replaced.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Snapshot, Status, Urn};

use super::deletion::Spared;
use super::edges::{reach, targets_of};
use super::lookups::Lookups;
use super::owners::{Identity, Owners, identity};
use super::promises::beyond_plan;
use super::provider_change::may_name_another_server;
use super::twins::is_still_itself;
use super::{Deletion, Promises, Registrations, Role};
use crate::wording::listed;
use crate::{Code, Diagnostic, Remedy};

/// The facts at the end of a walk.
#[derive(Clone, Copy)]
pub(crate) struct WalkEnd<'a> {
    /// The state now; in a preview, as it is imagined.
    pub snapshot: &'a Snapshot,
    pub registrations: &'a Registrations,
    pub owners: &'a Owners,
    /// The plan that the run is held to.
    pub held_to: Option<&'a Promises>,
    /// Whether this is an `up`, which drops the providers that it does not use whatever its targets are.
    pub is_up: bool,
    /// The program looked at a value that is not known yet, so an entry that it left out may not have left.
    pub may_declare_more: bool,
    /// In a preview: entries that are still in `snapshot`, though the run will have deleted them by now.
    pub gone: &'a HashSet<Key>,
    /// The entries whose deletes this run has tried in vain.
    pub tried: &'a HashSet<Key>,
}

#[derive(Default)]
pub(crate) struct Departures {
    pub deletions: Vec<Deletion>,
    /// If there are any, nothing may be deleted.
    pub refusals: Vec<Diagnostic>,
    /// The entries whose deletes are refused for their protection.
    pub protected: Vec<Deletion>,
    /// A warning for each object that must stay for now.
    pub kept: Vec<Diagnostic>,
}

pub(crate) fn departures(end: WalkEnd<'_>) -> Departures {
    let registrations = end.registrations;
    let unsound = unsound_replacements(registrations);
    let lookups = Lookups::at(end);
    let departed = end.entries().filter(|entry| end.has_departed(entry, &unsound) && !lookups.must_keep(entry));
    let (protected, wanted): (Vec<_>, Vec<_>) =
        departed.partition(|it| registrations.is_protected(it) && it.status == Status::Live);
    let mut departures = Departures::default();
    for entry in protected.into_iter().filter(|entry| registrations.may_change(entry)) {
        if end.may_declare_more {
            let why =
                "the preview did not see the program declare it; it is protected, so the run is refused if it has left";
            departures.kept.push(Diagnostic::warning(Code::Protected, why).about(&entry.urn));
            continue;
        }
        departures.refusals.push(refuse_for_protection(entry, registrations));
        departures.protected.push(Deletion::of(entry));
    }
    if wanted.is_empty() {
        return departures;
    }

    // A run that does less than its preview may free what the preview had to keep. That stays kept.
    let previewed: HashSet<Key> =
        end.held_to.iter().flat_map(|it| it.resources.values()).filter_map(|it| it.old).collect();
    let was_kept =
        |it: &&Arc<Entry>| end.is_unforeseen(it) && !(it.status == Status::Live && previewed.contains(&it.key));
    let (kept, wanted): (Vec<_>, Vec<_>) = wanted.into_iter().partition(was_kept);
    let keys: HashSet<Key> = wanted.iter().map(|entry| entry.key).collect();
    departures.refusals.extend(end.refuse_for_untargeted_users(&wanted, &keys));

    let mut needed = needed_by_all_but(&keys, end.snapshot, end.gone);
    let selection = &registrations.scope.selection;
    if selection.selected.is_some() && !selection.targets.is_empty() {
        departures.kept.extend(end.overrule_unselected_users(&wanted, &keys, &mut needed));
    }
    let formerly_used = formerly_used_by_failed(registrations);
    let is_held = |it: &&&Arc<Entry>| {
        it.kind == Kind::Managed && formerly_used.contains(&it.key) && !registrations.may_go_in_use(it)
    };
    let held = Vec::from_iter(wanted.iter().filter(is_held).map(|entry| entry.key));
    reach(held.iter().copied(), |key| targets_of(end.snapshot, key), &mut needed);
    needed.extend(held);
    let (spared, leaving): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|entry| needed.contains(&entry.key));
    let spared = spared.into_iter().chain(kept.into_iter().filter(|entry| needed.contains(&entry.key)));
    let mut users = Users::new(end, |user| needed.contains(&user.key) || !keys.contains(&user.key));
    for entry in spared.filter(|entry| entry.kind == Kind::Managed) {
        // With no user left, it is kept for the sake of a failure, which has its own error.
        let Some(users) = Some(users.of(entry.key)).filter(|names| !names.is_empty()) else { continue };
        let why = format!("an object of it is kept for a later run, since {} may still use it", listed(users));
        departures.kept.push(Diagnostic::warning(Code::Kept, why).about(&entry.urn));
    }
    for entry in leaving.iter().filter(|entry| end.is_unforeseen(entry)) {
        departures.refusals.push(beyond_plan("the preview did not show that it would be deleted").about(&entry.urn));
    }
    departures.deletions = end.deletions(&leaving, &lookups);
    let destroyed = departures.deletions.iter().filter(|deletion| deletion.destroys());
    let moved = end.moved_objects();
    departures.refusals.extend(destroyed.filter_map(|Deletion { entry, .. }| {
        lookups.refuse_to_destroy(entry).or_else(|| end.refuse_for_a_moved_twin(entry, &moved))
    }));
    departures
}

/// The resources whose old objects must stay: those that did not succeed, and those that a failed or skipped one depends
/// on. That one may be what copies the data to the new object, and no stored edge leads from it to the old.
fn unsound_replacements(registrations: &Registrations) -> HashSet<&Urn> {
    let (mut has_a_failed_user, mut unsound) = (vec![false; registrations.len()], HashSet::new());
    for (serial, registration) in registrations.iter().enumerate().rev() {
        if registration.has_failed() || has_a_failed_user[serial] {
            registration.needs.iter().for_each(|need| has_a_failed_user[*need] = true);
        }
        if !registration.has_succeeded() || (has_a_failed_user[serial] && registration.role == Role::Managed) {
            // An old object keeps the name that its resource had when it was replaced.
            unsound.extend(registration.aliases().iter().chain([&registration.urn]));
        }
    }
    unsound
}

/// The entries that a failed or skipped resource used before the run. It may have lost those edges by now, and still have
/// to move data out of them.
fn formerly_used_by_failed(registrations: &Registrations) -> HashSet<Key> {
    let (base, mut used) = (registrations.base(), HashSet::new());
    let failed = registrations.iter().filter(|it| it.has_failed()).filter_map(|it| it.old);
    reach(failed, |key| targets_of(base, key), &mut used);
    for lost in &registrations.lost_instances {
        if lost.dependents.iter().any(|dependent| registrations.get(*dependent).has_failed()) {
            used.extend(&lost.keys);
        }
    }
    used
}

fn refuse_for_protection(entry: &Entry, registrations: &Registrations) -> Diagnostic {
    let refusal = |why| Diagnostic::error(Code::Protected, why).about(&entry.urn);
    if registrations.protections.contains_key(&entry.urn) {
        return refusal("the program protects it, so it cannot be deleted");
    }
    refusal("it is protected, so it cannot be deleted; set `protect: false` on it and apply that, or unprotect it")
        .with(Remedy::Unprotect { name: registrations.display_name(entry) })
}

/// Those of `providers` that nothing else in the snapshot needs. An entry whose delete failed still does.
pub(crate) fn unused_providers(
    snapshot: &Snapshot,
    gone: &HashSet<Key>,
    mut providers: Vec<Arc<Entry>>,
) -> Vec<Arc<Entry>> {
    let needed = needed_by_all_but(&providers.iter().map(|entry| entry.key).collect(), snapshot, gone);
    providers.retain(|entry| !needed.contains(&entry.key));
    providers
}

fn needed_by_all_but(keys: &HashSet<Key>, snapshot: &Snapshot, gone: &HashSet<Key>) -> HashSet<Key> {
    let staying = snapshot.entries().map(|entry| entry.key).filter(|key| !keys.contains(key));
    let mut needed = HashSet::new();
    reach(staying, |key| if gone.contains(&key) { Vec::new() } else { targets_of(snapshot, key) }, &mut needed);
    needed
}

type Moved<'a> = HashMap<Identity, Vec<(&'a Arc<Entry>, &'a Arc<Entry>)>>;

impl<'a> WalkEnd<'a> {
    pub(super) fn entries(&self) -> impl Iterator<Item = &'a Arc<Entry>> {
        self.snapshot.entries().filter(|entry| !self.gone.contains(&entry.key))
    }

    fn has_departed(&self, entry: &Entry, unsound: &HashSet<&Urn>) -> bool {
        let registrations = self.registrations;
        if entry.kind == Kind::Group {
            // It goes whenever nothing needs it, unless it would only be made again by the next run.
            let is_declared = registrations.of(entry.key).is_some() || registrations.base().get(entry.key).is_none();
            return entry.status == Status::Doomed || !is_declared || !registrations.scope.is_everything();
        }
        let is_unclaimed = || registrations.of(entry.key).is_none() && registrations.base().get(entry.key).is_some();
        let is_kept =
            || registrations.base().get(entry.key).is_some_and(|it| registrations.scope.kept.contains(&it.urn));
        let has_departed = match entry.status {
            // The predecessor of a replacement that went wrong may be the only one that works.
            Status::Doomed => !unsound.contains(&entry.urn) && !is_kept(),
            Status::Live | Status::Hollow => registrations.is_whole && is_unclaimed(),
            _ => false,
        };
        let is_unused_provider =
            || entry.kind == Kind::Provider && self.is_up && !registrations.scope.selection.excludes(&entry.urn);
        // Terraform deletes nothing under a provider whose settings rest on a step that has failed.
        let provider =
            entry.edges.provider.filter(|_| registrations.deletes_eagerly).and_then(|key| registrations.of(key));
        has_departed
            && !provider.is_some_and(|it| it.has_failed())
            && entry.pending.is_none()
            && !self.tried.contains(&entry.key)
            && (registrations.may_change(entry) || is_unused_provider())
    }

    fn is_unforeseen(&self, entry: &Entry) -> bool {
        let is_object = entry.kind == Kind::Managed && entry.exists();
        is_object && self.held_to.is_some_and(|promises| !promises.deletes.contains(&entry.key))
    }

    /// Refuses to delete a target that something untargeted needs.
    fn refuse_for_untargeted_users(&self, wanted: &[&Arc<Entry>], keys: &HashSet<Key>) -> Vec<Diagnostic> {
        let (registrations, selection) = (self.registrations, &self.registrations.scope.selection);
        if selection.targets.is_empty() || selection.selected.is_some() {
            return Vec::new();
        }
        let is_untargeted = |user: &Entry| {
            !keys.contains(&user.key) && !registrations.may_change(user) && !selection.excludes(&user.urn)
        };
        let mut users = Users::new(*self, is_untargeted);
        let targets = wanted
            .iter()
            .filter(|it| it.status == Status::Live && it.kind != Kind::Group && registrations.may_change(it));
        let refusal = |entry: &&Arc<Entry>| {
            let users = Some(users.of(entry.key)).filter(|users| !users.is_empty())?;
            let why = format!("it cannot be deleted while it is needed by {}; target those too", listed(users));
            Some(Diagnostic::error(Code::NotTargeted, why).about(&entry.urn).with(Remedy::TargetDependents))
        };
        targets.filter_map(refusal).collect()
    }

    /// Takes out of `needed` each of the `wanted` objects that only unselected resources use, and warns of it.
    /// The old object of a resource that the targets only need stays in `needed`.
    fn overrule_unselected_users(
        &self,
        wanted: &[&Arc<Entry>],
        keys: &HashSet<Key>,
        needed: &mut HashSet<Key>,
    ) -> Vec<Diagnostic> {
        let registrations = self.registrations;
        let is_unselected = |entry: &Entry| {
            let is_at_rest = registrations.base().get(entry.key).is_some() && entry.pending.is_none();
            let is_named = registrations.of(entry.key).is_some() || registrations.scope.selection.names(&entry.urn);
            is_at_rest && !is_named && !keys.contains(&entry.key)
        };
        // Nobody asked for this old object to go, and its replacement does not need it gone.
        let can_wait = |entry: &Entry| {
            let stored = registrations.base().get(entry.key);
            entry.status == Status::Doomed
                && needed.contains(&entry.key)
                && stored.is_some_and(|it| registrations.scope.selection.is_needed_by_targets(&it.urn))
        };
        let wanted = Vec::from_iter(wanted.iter().copied().filter(|it| !can_wait(it)));
        let without_a_say = self.entries().filter(|it| is_unselected(it)).chain(wanted.iter().copied());
        let still_needed = needed_by_all_but(&without_a_say.map(|it| it.key).collect(), self.snapshot, self.gone);
        let mut users = Users::new(*self, is_unselected);
        let freed = wanted.iter().filter(|it| it.kind == Kind::Managed && !still_needed.contains(&it.key));
        let warning = |entry: &&Arc<Entry>| {
            let users = Some(users.of(entry.key)).filter(|users| !users.is_empty())?;
            let why =
                format!("an object of it is deleted, though {}, which this run leaves out, may use it", listed(users));
            Some(Diagnostic::warning(Code::DeletedWhileUsed, why).about(&entry.urn))
        };
        freed.filter(|entry| needed.remove(&entry.key)).filter_map(warning).collect()
    }

    /// The objects that this run has found under other settings than they had, each as it is and as it was.
    fn moved_objects(&self) -> Moved<'a> {
        let (base, mut moved) = (self.registrations.base(), Moved::new());
        let has_an_id = |it: &Entry| it.kind == Kind::Managed && !it.object.id.is_unknown();
        for now in self.entries().filter(|it| it.status == Status::Live && has_an_id(it)) {
            let Some(before) = base.get(now.key).filter(|it| it.exists() && it.edges.provider != now.edges.provider)
            else {
                continue;
            };
            let providers = before
                .edges
                .provider
                .and_then(|key| base.get(key))
                .zip(now.edges.provider.and_then(|key| self.snapshot.get(key)));
            if providers.is_some_and(|(from, to)| may_name_another_server(from, &to.inputs)) {
                moved.entry(identity(now)).or_default().push((now, before));
            }
        }
        moved
    }

    /// The new settings of a twin may be another way to write the address of this entry's server.
    fn refuse_for_a_moved_twin(&self, entry: &Entry, moved: &Moved<'_>) -> Option<Diagnostic> {
        let twins = moved.get(&identity(entry)).filter(|_| !entry.object.id.is_null())?;
        let stored = self.registrations.base().get(entry.key)?;
        let may_have_it = |(now, before): &&(&Arc<Entry>, &Arc<Entry>)| {
            before.edges.provider != stored.edges.provider && !is_still_itself(now, before, entry)
        };
        let why = format!(
            "it is not deleted, because {} has the same id, and may have its object now that its provider's settings \
             have changed. If it does, forget this; if not, delete it in a run of its own",
            twins.iter().find(may_have_it)?.0.urn.name()
        );
        let forget = Remedy::Forget { name: self.registrations.display_name(entry) };
        Some(Diagnostic::error(Code::AlreadyOwned, why).about(&entry.urn).with(forget))
    }

    /// An object that the stack goes on reading, or that the program wants forgotten, is not destroyed.
    fn deletions(&self, leaving: &[&Arc<Entry>], lookups: &Lookups<'_>) -> Vec<Deletion> {
        let discarded: HashSet<Key> = leaving.iter().filter(|it| it.kind == Kind::External).map(|it| it.key).collect();
        let with_twins = self.with_twins(leaving);
        let deletion = |entry: &&Arc<Entry>| {
            let mut deletion = Deletion { has_a_twin: with_twins.contains(&entry.key), ..Deletion::of(entry) };
            let reader = lookups.readers_of(entry).into_iter().find(|reader| !discarded.contains(&reader.key));
            deletion.spared_for = reader.map(|reader| Spared::Reader(reader.urn.clone()));
            deletion.retain |= deletion.spared_for.is_some();
            deletion.retain |= self.registrations.is_forgotten(entry);
            deletion.retain |= self.held_to.is_some_and(|promises| promises.forgets.contains(&entry.key));
            deletion
        };
        leaving.iter().map(deletion).collect()
    }

    /// Those of `leaving` whose providers have other settings now, and whose type and id another entry has too.
    fn with_twins(&self, leaving: &[&Arc<Entry>]) -> HashSet<Key> {
        let provider = |entry: &Entry| self.snapshot.get(entry.edges.provider?);
        let has_old_settings = |entry: &&&Arc<Entry>| provider(entry).is_some_and(|it| it.status == Status::Doomed);
        let left_behind: Vec<_> = leaving.iter().filter(has_old_settings).collect();
        let mut providers_by_identity = HashMap::<_, HashSet<_>>::new();
        for entry in self.entries().filter(|it| !left_behind.is_empty() && it.kind.is_real() && it.exists()) {
            providers_by_identity.entry(identity(entry)).or_default().insert(entry.edges.provider);
        }
        let has_a_twin = |entry: &Entry| providers_by_identity.get(&identity(entry)).is_some_and(|it| it.len() > 1);
        left_behind.into_iter().filter(|entry| has_a_twin(entry)).map(|entry| entry.key).collect()
    }
}

/// Names the users of entries that meet a condition, looking through groups.
struct Users<'a, F> {
    end: WalkEnd<'a>,
    counts: F,
    /// A few users of each group. All of them, for each member, would be members times users.
    of_groups: Option<HashMap<Key, Vec<&'a str>>>,
}

impl<'a, F: Fn(&Entry) -> bool> Users<'a, F> {
    const NAMED_FOR_A_GROUP: usize = 5;

    fn new(end: WalkEnd<'a>, counts: F) -> Self {
        Users { end, counts, of_groups: None }
    }

    fn of(&mut self, key: Key) -> Vec<&'a str> {
        let snapshot = self.end.snapshot;
        let is_group = |key| snapshot.get(key).is_some_and(|entry| entry.kind == Kind::Group);
        if self.of_groups.is_none() && snapshot.users(key).any(is_group) {
            self.of_groups = Some(HashMap::new());
            for group in snapshot.sorted().into_iter().rev().filter(|entry| entry.kind == Kind::Group) {
                let mut names = self.collect(group.key);
                names.truncate(Self::NAMED_FOR_A_GROUP);
                self.of_groups.get_or_insert_default().insert(group.key, names);
            }
        }
        self.collect(key)
    }

    fn collect(&self, key: Key) -> Vec<&'a str> {
        let (snapshot, mut names) = (self.end.snapshot, Vec::new());
        for user in snapshot.users(key).filter(|user| !self.end.gone.contains(user)).filter_map(|it| snapshot.get(it)) {
            match self.of_groups.as_ref().and_then(|groups| groups.get(&user.key)) {
                Some(through_group) => names.extend(through_group),
                None if (self.counts)(user) => names.push(user.urn.name()),
                None => {}
            }
        }
        names
    }
}
