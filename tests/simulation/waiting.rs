//! What must hold of a plan that is applied after other runs, judged by the store's rows then and now.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use stepwright::model::{Entry, Key, Kind};
use stepwright::{Op, Plan, Snapshot, StepStatus, Urn};
use stepwright_testkit::cloud::Thing;

use crate::blueprint::{Blueprint, Part, Sort, label_of};
use crate::judge::Books;
use crate::reasons::all_users;
use crate::scenario::{Label, Round, Way};
use crate::verdict::{Verdict, ensure};

/// How many plans were applied to a state that had changed, and how many were refused as stale.
pub(crate) static ACCEPTED: AtomicU64 = AtomicU64::new(0);
pub(crate) static REFUSED: AtomicU64 = AtomicU64::new(0);

pub(crate) struct Waiting {
    pub round: Round,
    pub blueprint: Arc<Blueprint>,
    pub plan: Plan,
    /// What the store held when the plan was made.
    pub seen: BTreeMap<Key, Arc<Entry>>,
    /// The objects that the preview read, as they were then.
    pub read: Vec<Thing>,
    /// Each import or `get` that found its object, and that object's id.
    pub looked_up: Vec<(Label, String)>,
}

/// All that an entry says, but for when it last changed.
fn substance(entry: &Entry) -> impl PartialEq + '_ {
    let Entry { urn, kind, status, pending, inputs, object, edges, options, init_errors, created, .. } = entry;
    (urn, kind, status, pending, inputs, object, edges, options, init_errors, created)
}

impl Waiting {
    /// The entries that other runs have added, changed or removed, each as it is now or else as it was.
    fn changed<'a>(&'a self, now: &'a Snapshot) -> Vec<&'a Entry> {
        // To put right the drift that the plan found changes only the object, and the entry's time. A plan does not
        // report the drift of what it only reads.
        let has_drifted = |entry: &Entry| {
            self.plan.report().drift.iter().any(|drift| drift.urn == entry.urn)
                || (entry.kind == Kind::External && self.reading_of(entry).is_some())
        };
        let is_as_seen = |entry: &Entry| {
            let seen = self.seen.get(&entry.key).filter(|seen| substance(seen) == substance(entry));
            seen.is_some_and(|seen| seen.modified == entry.modified || !has_drifted(entry))
        };
        let removed = self.seen.values().filter(|entry| now.get(entry.key).is_none());
        now.entries().filter(|entry| !is_as_seen(entry)).chain(removed).map(|entry| &**entry).collect()
    }

    /// The resources that other runs have changed. One may have imported an object that the plan looked up and deleted
    /// it, which leaves the state as it was. `things` is the cloud from before the plan was applied.
    pub(crate) fn overtaken(&self, now: &Snapshot, things: &[Thing]) -> BTreeSet<Label> {
        let gone = self.looked_up.iter().filter(|(_, id)| things.iter().all(|thing| thing.id() != *id));
        self.changed(now).into_iter().map(|entry| label_of(&entry.urn)).chain(gone.map(|(label, _)| *label)).collect()
    }

    fn reading_of(&self, entry: &Entry) -> Option<&Thing> {
        self.read.iter().find(|thing| entry.object.id.as_str() == Some(&thing.id()))
    }

    /// Whether the program has a resource come after one that is stored as its user by way of a `changed` entry.
    fn would_close_a_cycle(&self, now: &Snapshot, changed: &[&Entry]) -> bool {
        now.entries().filter_map(|entry| Some((entry.key, self.blueprint.part_of(entry)?))).any(|(key, part)| {
            let mut links = all_users(now, key).into_iter().filter(|user| changed.iter().any(|it| it.key == user.key));
            links.any(|link| {
                let mut users = all_users(now, link.key).into_iter().chain([link]);
                users.any(|user| self.blueprint.comes_after(part, label_of(&user.urn)))
            })
        })
    }

    fn shown(&self, counts: impl Fn(Op) -> bool) -> BTreeSet<Label> {
        let steps = self.plan.report().steps.iter().filter(|step| step.status() == StepStatus::Ok && counts(step.op()));
        let changes = steps.filter(|it| it.effect() != Op::Same || it.previous_urn().is_some() || it.sets_guard());
        changes.map(|step| label_of(step.urn())).collect()
    }

    /// What the plan changes, what uses something that it deletes or updates, and what those or any provider need.
    fn touched(&self, now: &Snapshot) -> BTreeSet<Label> {
        let changes = self.shown(|op| op != Op::Refresh);
        let stored = || self.seen.values().filter(|entry| changes.contains(&label_of(&entry.urn)));
        let planned = self.plan.resources().filter(|it| changes.contains(&label_of(it.urn)));
        let providers = stored().filter_map(|entry| Some(&self.seen.get(&entry.edges.provider?)?.urn));
        let is_dropped_get = |urn: &Urn| {
            self.seen.values().any(|it| it.urn == *urn && it.kind == Kind::External && now.get(it.key).is_none())
        };
        let read_again = self.plan.resources().filter(|it| is_dropped_get(it.urn));
        let providers = providers.chain(planned.chain(read_again).filter_map(|it| it.provider)).map(label_of);
        let deleted = self.shown(|op| {
            matches!(
                op,
                Op::Update
                    | Op::Delete
                    | Op::DeleteReplaced
                    | Op::Discard
                    | Op::DiscardReplaced
                    | Op::RemovePendingReplace
            )
        });
        let mut open: Vec<Key> =
            now.entries().filter(|it| deleted.contains(&label_of(&it.urn))).map(|it| it.key).collect();
        let mut users = BTreeSet::new();
        while let Some(key) = open.pop() {
            for user in now.users(key).filter_map(|user| now.get(user)) {
                if user.kind == Kind::Group { open.push(user.key) } else { _ = users.insert(label_of(&user.urn)) }
            }
        }
        // What the preview had to skip may be free to go ahead now, which it did not show.
        let skipped = self.plan.report().steps.iter().filter(|step| step.status() == StepStatus::Skipped);
        let skipped = BTreeSet::from_iter(skipped.map(|step| label_of(step.urn())));
        let parts = changes.iter().chain(&users).chain(&skipped).filter_map(|label| self.blueprint.find(*label));
        let parts = parts.chain(self.blueprint.parts.iter().filter(|part| part.sort == Sort::Provider));
        let needs = BTreeSet::from_iter(parts.flat_map(|part| part.needs()));
        let is_needed_component = |it: &Part| it.sort == Sort::Component && needs.contains(&it.node.label);
        let children =
            self.blueprint.parts.iter().filter(|part| self.blueprint.ancestors(part).any(is_needed_component));
        let children = children.map(|part| part.node.label);
        changes.iter().chain(&users).chain(&needs).copied().chain(children).chain(providers).collect()
    }

    /// It was refused as stale: before anything changed, and for a reason.
    pub(crate) fn review_refusal(&self, books: &Books) -> Verdict {
        REFUSED.fetch_add(1, Ordering::Relaxed);
        let is_idle = books.run.commits == 0 && !books.run.calls.iter().any(|call| call.method.is_change());
        ensure(is_idle, || "a stale plan changed something".into())?;
        let (changed, touched) = (self.changed(&books.run.before), self.touched(&books.run.before));
        let destroys_all =
            self.round.has(Way::Destroy) && !self.round.has(Way::OnlyRefresh) && !self.round.is_partial();
        let is_read_again = |thing: &&Thing| books.run.calls.iter().any(|call| call.id.as_str() == Some(&thing.id()));
        let has_drifted =
            |then: &Thing| !books.cloud.things().iter().any(|it| it.id() == then.id() && it.outputs == then.outputs);
        let has_reason = changed.iter().any(|entry| destroys_all || touched.contains(&label_of(&entry.urn)))
            || self.would_close_a_cycle(&books.run.before, &changed)
            || self.read.iter().filter(is_read_again).any(has_drifted);
        ensure(has_reason, || "a plan is refused, though nothing that it touches has changed".into())
    }

    /// It was accepted: it undid nothing that other runs had done to a real object.
    pub(crate) fn review_acceptance(&self, books: &Books) -> Verdict {
        let (before, shown) = (&books.run.before, self.shown(|op| op != Op::Refresh));
        let changed = self.changed(before);
        ACCEPTED.fetch_add(u64::from(!changed.is_empty() && !shown.is_empty()), Ordering::Relaxed);
        for entry in changed.into_iter().filter(|entry| entry.kind == Kind::Managed) {
            let name = entry.urn.name();
            let (was, is) = (before.get(entry.key), books.entries.get(&entry.key));
            let facts = |it: &Arc<Entry>| {
                (it.urn.clone(), it.inputs.clone(), it.object.clone(), it.options.clone(), it.edges.provider)
            };
            let has_vanished = entry.object.id.as_str().is_some_and(|id| books.vanished.contains(id));
            // The preview has read it, and another run may only have stored the same.
            let was_read = self.plan.report().drift.iter().any(|drift| drift.urn == entry.urn)
                || self.seen.get(&entry.key).is_some_and(|seen| seen.pending.is_some() && seen.inputs == entry.inputs)
                || (self.reading_of(entry).is_some_and(|thing| thing.outputs.equivalent(&entry.object.outputs))
                    && self
                        .seen
                        .get(&entry.key)
                        .is_some_and(|seen| (&seen.urn, &seen.options) == (&entry.urn, &entry.options)));
            ensure(has_vanished || was_read || was.map(facts) == is.map(facts), || {
                format!("a plan changed {name}, which another run had changed")
            })?;
        }
        Ok(())
    }
}
