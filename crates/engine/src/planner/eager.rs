//! Which deletes come before the other changes, for a program that [deletes eagerly](crate::Context::delete_eagerly).
//!
//! Many objects are only a part of another, as a grant is of a database and a rule of a firewall. If the same part is now made by
//! another resource, or by the whole, a delete that came afterwards would take it away again. Nothing tells which objects overlap in
//! this way, so Terraform starts with its deletes, and configurations rely on that.

use std::collections::HashSet;

use stepwright_model::{Entry, Key, Kind, Op, Status, Urn};

use super::edges::{reach, targets_of};
use super::registrations::Registration;
use super::{DeletePlan, Forecast, Role};

/// Deletes that changes wait for together. One wave starts when the one before it has ended, so that a slow delete of
/// what has left does not keep a replaced object away for longer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Wave {
    /// What has left the program.
    Removed,
    /// What is replaced delete-first.
    Replaced,
    /// Those of both that depended on a resource which changes.
    Dependents,
}

/// What a change asks of a wave.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Until {
    /// A successor does not wait for the deletes of other replaced objects, which would keep it away for as long as the slowest.
    Started,
    /// The change goes ahead even if a delete fails, since that delete may need this very change to succeed.
    Ended,
    Succeeded,
}

/// One wait of a change.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct WaveWait {
    wave: Wave,
    pub until: Until,
    /// The change may give a provider what it needs for its deletes, and so comes before those.
    feeds_a_provider: bool,
}

#[derive(Default)]
pub(crate) struct Waves {
    removed: HashSet<Key>,
    replaced: HashSet<Key>,
    dependents: HashSet<Key>,
    /// The changing resources that `dependents` depended on.
    depended_on: HashSet<Key>,
    unchanged: HashSet<Key>,
    /// The objects whose providers' settings rest on a change.
    awaiting_providers: HashSet<Key>,
    /// All that those providers need.
    feeding_providers: HashSet<Urn>,
}

impl Waves {
    pub(super) fn of(plan: &DeletePlan, forecast: &Forecast<'_>) -> Waves {
        let (base, going) = (forecast.base(), able_to_go_first(plan, forecast));
        if going.is_empty() {
            return Waves::default();
        }
        let op_of = |key: &Key| base.get(*key).and_then(|entry| op_of(entry, forecast));
        // One that is replaced delete-first has a cascade to order its dependents.
        let changes = |key: &Key| op_of(key).is_some_and(|op| op != Op::Same) && !plan.is_deleted_first(*key);
        let (mut depended_on, mut dependents) = (HashSet::new(), HashSet::new());
        reach(going.iter().copied(), |key| targets_of(base, key), &mut depended_on);
        depended_on.retain(changes);
        reach(depended_on.iter().copied(), |key| base.users(key).collect(), &mut dependents);
        let (replaced, removed) = going.iter().partition(|key| plan.is_deleted_first(**key));
        let unchanged = base.entries().map(|it| it.key).filter(|key| op_of(key) == Some(Op::Same)).collect();
        let (awaiting_providers, feeding_providers) = held_up_by_providers(&going, forecast);
        Waves {
            removed,
            replaced,
            dependents: &dependents & &going,
            depended_on,
            unchanged,
            awaiting_providers,
            feeding_providers,
        }
    }

    /// What a resource which the stack owns waits for, in order.
    pub(crate) fn ahead_of(&self, registration: &Registration, needs_deletes: bool) -> impl Iterator<Item = WaveWait> {
        let is_in = |keys: &HashSet<Key>| registration.old.is_some_and(|key| keys.contains(&key));
        let waves = [
            Some((Wave::Removed, if needs_deletes { Until::Succeeded } else { Until::Ended })),
            Some((Wave::Replaced, if is_in(&self.replaced) { Until::Started } else { Until::Ended })),
            is_in(&self.depended_on).then_some((Wave::Dependents, Until::Succeeded)),
        ];
        let (changes, feeds_a_provider) = (!is_in(&self.unchanged), self.feeding_providers.contains(&registration.urn));
        let waves = waves.into_iter().flatten().filter(move |(wave, _)| changes && !self.keys(*wave).is_empty());
        waves.map(move |(wave, until)| WaveWait { wave, until, feeds_a_provider })
    }

    /// The entries whose deletes `wait` waits for, in the order of their keys.
    pub(crate) fn awaited_in(&self, wait: WaveWait) -> Vec<Key> {
        let is_awaited = |key: &Key| !(wait.feeds_a_provider && self.awaiting_providers.contains(key));
        let mut keys = Vec::from_iter(self.keys(wait.wave).iter().copied().filter(is_awaited));
        keys.sort_unstable();
        keys
    }

    pub(super) fn has(&self, key: Key) -> bool {
        self.removed.contains(&key) || self.replaced.contains(&key)
    }

    fn keys(&self, wave: Wave) -> &HashSet<Key> {
        match wave {
            Wave::Removed => &self.removed,
            Wave::Replaced => &self.replaced,
            Wave::Dependents => &self.dependents,
        }
    }
}

/// Those of the `going` objects whose providers need a resource that changes, and all that those providers need.
fn held_up_by_providers(going: &HashSet<Key>, forecast: &Forecast<'_>) -> (HashSet<Key>, HashSet<Urn>) {
    let (registrations, mut rests_on_a_change) = (forecast.registrations(), Vec::<bool>::new());
    for Registration { urn, role, needs, .. } in registrations.iter() {
        let changes = *role == Role::Managed && forecast.expected.get(urn).is_some_and(|it| it.op != Op::Same);
        rests_on_a_change.push(changes || needs.iter().any(|need| rests_on_a_change[*need]));
    }
    let provider_of = |key: &Key| registrations.serial_of(forecast.base().get(*key)?.edges.provider?);
    let held = going.iter().filter_map(|key| Some((*key, provider_of(key).filter(|it| rests_on_a_change[*it])?)));
    let (held, mut open): (HashSet<Key>, Vec<_>) = held.unzip();
    let mut needed = HashSet::new();
    while let Some(registration) = open.pop().map(|serial| registrations.get(serial)) {
        if needed.insert(registration.urn.clone()) {
            open.extend(&registration.needs);
        }
    }
    (held, needed)
}

/// What becomes of a stored object that is still declared.
fn op_of(entry: &Entry, forecast: &Forecast<'_>) -> Option<Op> {
    forecast.expected_of(entry.key).filter(|_| entry.kind == Kind::Managed).map(|it| it.op)
}

/// The objects that have left the program or are replaced delete-first, less those that must wait for something.
fn able_to_go_first(plan: &DeletePlan, forecast: &Forecast<'_>) -> HashSet<Key> {
    let base = forecast.base();
    let departs = |entry: &Entry| {
        let has_left = !plan.with_successor.contains(&entry.key) && !plan.undeclared.contains(&entry.key);
        let is_object = entry.kind == Kind::Managed && entry.status == Status::Live;
        let may_go = plan.may_free(entry.key) && !plan.outlasting.has_any(entry.key);
        is_object && may_go && (has_left || plan.is_deleted_first(entry.key))
    };
    let only_passes_on = |entry: &Entry| matches!(entry.kind, Kind::Group | Kind::Provider) || departs(entry);
    let used_by = |is_user: &dyn Fn(Option<Op>) -> bool| {
        let users = base
            .entries()
            .filter(|it| it.status != Status::Hollow && !only_passes_on(it) && is_user(op_of(it, forecast)));
        let mut used: HashSet<Key> = users.flat_map(|user| user.edges.targets()).collect();
        let next =
            |key| if base.get(key).is_some_and(|it| only_passes_on(it)) { targets_of(base, key) } else { Vec::new() };
        reach(used.clone(), next, &mut used);
        used
    };
    // Used by the old object of a create-first replacement, or by a resource that the run leaves out.
    let needed_to_the_end = used_by(&|op| !matches!(op, Some(Op::Same | Op::Update)));
    let needed_until_an_update = used_by(&|op| op == Some(Op::Update));
    let must_wait = |entry: &Entry| {
        let outlasts_its_users = !forecast.registrations().may_go_in_use(entry);
        needed_to_the_end.contains(&entry.key)
            || (outlasts_its_users && (needed_until_an_update.contains(&entry.key) || plan.is_deleted_first(entry.key)))
    };
    base.entries()
        .filter(|it| departs(it) && !must_wait(it) && !plan.retained.contains(&it.key))
        .map(|it| it.key)
        .collect()
}
