//! Which deletes come before the other changes, for a program that [deletes eagerly](crate::Context::delete_eagerly).
//!
//! Many objects are only a part of another, as a grant is of a database and a rule of a firewall. If the same part is now made by
//! another resource, or by the whole, a delete that came afterwards would take it away again. Nothing tells which objects overlap in
//! this way, so Terraform starts with its deletes, and configurations rely on that.

use std::collections::HashSet;

use stepwright_model::{Entry, Key, Kind, Op, Status};

use super::edges::{reach, targets_of};
use super::{DeletePlan, Forecast};

/// Deletes that changes wait for together. One wave starts when the one before it has ended, so that a slow delete of
/// what has left does not keep a replaced object away for longer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Wave {
    /// What has left the program. Every change comes after these, even if one fails: a change may be what it lacks.
    Left,
    /// What has left or is replaced, and depended on a resource that changes. Those resources need all of them to succeed.
    Dependents,
}

#[derive(Default)]
pub(crate) struct Waves {
    left: HashSet<Key>,
    dependents: HashSet<Key>,
    /// The changing resources that `dependents` depended on.
    depended_on: HashSet<Key>,
    unchanged: HashSet<Key>,
}

impl Waves {
    pub(super) fn of(plan: &DeletePlan, forecast: &Forecast<'_>) -> Waves {
        let (base, going) = (forecast.base(), able_to_go_first(plan, forecast));
        if going.is_empty() {
            return Waves::default();
        }
        let op_of = |key: &Key| {
            base.get(*key).filter(|it| it.kind == Kind::Managed).and(forecast.expected_of(*key)).map(|it| it.op)
        };
        // One that is replaced delete-first has a cascade to order its dependents.
        let changes = |key: &Key| op_of(key).is_some_and(|op| op != Op::Same) && !plan.is_deleted_first(*key);
        let (mut depended_on, mut dependents) = (HashSet::new(), HashSet::new());
        reach(going.iter().copied(), |key| targets_of(base, key), &mut depended_on);
        depended_on.retain(changes);
        reach(depended_on.iter().copied(), |key| base.users(key).collect(), &mut dependents);
        Waves {
            left: going.iter().copied().filter(|key| !plan.is_deleted_first(*key)).collect(),
            dependents: &dependents & &going,
            depended_on,
            unchanged: base.entries().map(|it| it.key).filter(|key| op_of(key) == Some(Op::Same)).collect(),
        }
    }

    /// The waves that a resource which the stack owns comes after, given its `old` entry.
    pub(crate) fn ahead_of(&self, old: Option<Key>) -> impl Iterator<Item = Wave> + use<> {
        let is_in = |keys: &HashSet<Key>| old.is_some_and(|key| keys.contains(&key));
        let left = (!self.left.is_empty() && !is_in(&self.unchanged)).then_some(Wave::Left);
        left.into_iter().chain(is_in(&self.depended_on).then_some(Wave::Dependents))
    }

    /// In the order of their keys.
    pub(crate) fn members(&self, wave: Wave) -> Vec<Key> {
        let mut keys = Vec::from_iter(if wave == Wave::Left { &self.left } else { &self.dependents }.iter().copied());
        keys.sort_unstable();
        keys
    }

    pub(crate) fn has_left(&self, key: Key) -> bool {
        self.left.contains(&key)
    }
}

/// The objects that have left the program or are replaced delete-first, less those that must wait for something.
fn able_to_go_first(plan: &DeletePlan, forecast: &Forecast<'_>) -> HashSet<Key> {
    let base = forecast.base();
    let departs = |entry: &Entry| {
        let has_left = !plan.with_successor.contains(&entry.key) && !plan.undeclared.contains(&entry.key);
        let is_object = entry.kind == Kind::Managed && entry.status == Status::Live;
        is_object && plan.may_free(entry.key) && (has_left || plan.is_deleted_first(entry.key))
    };
    let only_passes_on = |entry: &Entry| entry.kind == Kind::Group || departs(entry);
    let op_of = |entry: &Entry| forecast.expected_of(entry.key).filter(|_| entry.kind == Kind::Managed).map(|it| it.op);
    let used_by = |is_user: &dyn Fn(Option<Op>) -> bool| {
        let users =
            base.entries().filter(|it| it.status != Status::Hollow && !only_passes_on(it) && is_user(op_of(it)));
        let mut used: HashSet<Key> = users.flat_map(|user| user.edges.targets()).collect();
        let next =
            |key| if base.get(key).is_some_and(|it| only_passes_on(it)) { targets_of(base, key) } else { Vec::new() };
        reach(used.clone(), next, &mut used);
        used
    };
    // By the old object of one that is created first, by a provider, or by what the run leaves out.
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
