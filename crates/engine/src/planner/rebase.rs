//! Carrying a plan over to a state that other runs have changed since its preview.
//!
//! | What has changed since | The plan |
//! |---|---|
//! | A resource or an output that it changes | Is stale |
//! | What such a resource takes from a dependency, or its provider's plain settings | Is stale |
//! | What an output that it changes is made from | Is stale |
//! | A user of something that it deletes, replaces or updates | Is stale |
//! | What a provider's settings are made from, unless the other run has stored the new settings too | Is stale |
//! | A provider, a component or a `get` that it would make or read in the same way | Holds |
//! | Any other resource | Holds, and leaves that as it is, with whatever takes values from it |

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Map, Op, Snapshot, Urn};

use super::edges::uses;
use super::secrecy::without_secret_values;
use super::{Expected, Promises, Source};
use crate::format::{Digest, Digests};
use crate::selection::LeftAlone;
use crate::state::Change;
use crate::{Report, StepStatus};

/// A plan, and the two states.
pub(crate) struct Rebase<'a> {
    pub promises: &'a Promises,
    pub report: &'a Report,
    pub seen: &'a Digests,
    pub now: &'a Snapshot,
    /// It is about the stack as a whole, as a destroy or an edit of the state is, so every change concerns it.
    pub covers_all: bool,
}

/// The plan, as it holds on the present state.
pub(crate) struct Rebased {
    pub promises: Promises,
    pub report: Report,
    pub left_alone: LeftAlone,
    /// Those of `left_alone` that have changed themselves, in order.
    pub changed: Vec<Urn>,
}

/// Why a plan is stale.
pub(crate) enum Conflict {
    Changed(Urn),
    Dependency { changed: Urn, user: Urn },
    User { changed: Urn, used: Urn, verb: &'static str },
    Output(Arc<str>),
    OutputSource { changed: Urn, output: Arc<str> },
}

/// How the entries of one URN differ from those that the plan saw.
#[derive(Default)]
struct Changed<'a> {
    /// One of them is or was a real object that the stack owns.
    is_owned: bool,
    /// Other resources may now get something else from it.
    gives_other_values: bool,
    /// Those of them that are still there.
    entries: Vec<&'a Entry>,
}

type Changes<'a> = BTreeMap<Urn, Changed<'a>>;

pub(crate) fn rebase(plan: &Rebase<'_>) -> Result<Rebased, Conflict> {
    let (mut changes, outdated) = plan.changes();
    let (touched, mut promises) = (plan.touched(), plan.promises.clone());
    changes.retain(|urn, changed| !plan.agrees_with(urn, changed));
    for provider in plan.lost_providers(&changes, &touched) {
        changes.remove(provider);
        promises.resources.entry(provider.clone()).and_modify(|expected| expected.op = Op::Create);
    }
    let users_of_deleted = plan.users_of_what_is_deleted();
    plan.require_no_conflict(&changes, &touched, &users_of_deleted)?;

    let is_resource = |urn: &&Urn| urn.type_name() != Entry::GROUP_TYPE;
    let changed: Vec<Urn> = changes.keys().filter(is_resource).cloned().collect();
    let may_be_left = |it: &&Entry| {
        it.kind != Kind::Provider && !touched.contains_key(&it.urn) && !users_of_deleted.contains_key(&it.key)
    };
    let users = plan.users_of(&changes).into_iter().filter(may_be_left).map(|entry| &entry.urn).filter(is_resource);
    let urns = changed.iter().chain(users).chain(plan.gets_that_cannot_be_read_again(&changes)).cloned().collect();
    let left_alone = LeftAlone { urns, changed_by_plan: touched.into_keys().cloned().collect() };

    promises.readings.retain(|reading| key_of(reading).is_none_or(|key| !outdated.contains(&key)));
    promises.readings.iter_mut().for_each(|reading| drop_inherited_dependencies(reading, plan.now));
    promises.changed_outputs = plan.changed_outputs()?;
    promises.source = Source::Rebased;
    promises.outputs = promises.outputs_to_store(plan.report.outputs.clone(), &plan.now.outputs);
    promises.component_outputs.clear();
    // A policy judges the stack as it will be.
    for urn in &changed {
        match changes[urn].entries.iter().find(|entry| entry.is_current()) {
            Some(entry) => {
                let provider = entry.edges.provider.and_then(|key| Some(plan.now.get(key)?.urn.clone()));
                promises.resources.insert(urn.clone(), Box::new(Expected::as_stored(entry, provider)))
            }
            None => promises.resources.remove(urn),
        };
    }
    let mut report = plan.report.clone();
    report.steps.retain(|step| step.op != Op::Refresh || !changes.contains_key(&step.urn));
    report.drift.retain(|drift| !changes.contains_key(&drift.urn));
    Ok(Rebased { promises, report, left_alone, changed })
}

fn gives_other_values(changes: &Changes<'_>, urn: &Urn) -> bool {
    urn.type_name() != Entry::GROUP_TYPE && changes.get(urn).is_some_and(|it| it.gives_other_values)
}

/// What an entry inherited from an object that was gone could now close a cycle. The run works that out afresh.
fn drop_inherited_dependencies(reading: &mut Change, now: &Snapshot) {
    if let Change::Put(read) = reading
        && let Some(stored) = now.get(read.key)
    {
        Arc::make_mut(read).edges.dependencies.retain(|key| uses(stored, *key));
    }
}

fn key_of(reading: &Change) -> Option<Key> {
    match reading {
        Change::Put(entry) => Some(entry.key),
        Change::Remove(key) => Some(*key),
        Change::Outputs(_) | Change::Origin(_) => None,
    }
}

/// Whether the two have the same inputs. The values of secrets are not compared, since they may be rotated.
fn has_inputs_of(entry: &Entry, expected: &Expected) -> bool {
    without_secret_values(&entry.inputs) == without_secret_values(&expected.inputs)
}

impl<'a> Rebase<'a> {
    /// What has changed, and the keys of all entries that are not as they were. One that is now as the preview's own
    /// refresh found it is only among the latter.
    fn changes(&self) -> (Changes<'a>, HashSet<Key>) {
        let as_read = |reading: &Change| if let Change::Put(entry) = reading { Some(Digest::of(entry)) } else { None };
        let readings = self.promises.readings.iter();
        let readings: HashMap<Key, &Change> = readings.filter_map(|it| Some((key_of(it)?, it))).collect();
        let (mut changes, mut outdated) = (Changes::new(), HashSet::new());
        let added = self.now.entries().map(|entry| entry.key).filter(|key| !self.seen.contains_key(key));
        for key in self.seen.keys().copied().chain(added) {
            let (seen, entry) = (self.seen.get(&key), self.now.get(key).map(|it| &**it));
            let now = entry.map(Digest::of);
            let read = readings.get(&key).map(|reading| as_read(reading));
            let is_as_read = read.as_ref().is_some_and(|read| Digest::are_alike(read.as_ref(), now.as_ref()));
            // A run that puts drift right leaves the entry as it was, and the object other than the preview found it.
            let is_repaired =
                read.is_some() && !is_as_read && seen.map(|it| it.modified) != now.as_ref().map(|it| it.modified);
            let is_as_seen = Digest::are_alike(seen, now.as_ref()) && !is_repaired;
            outdated.extend((!is_as_seen).then_some(key));
            if is_as_seen || is_as_read {
                continue;
            }
            let built_on = read.as_ref().map_or(seen, Option::as_ref);
            let gives_other_values = built_on.map(|it| it.given) != now.as_ref().map(|it| it.given);
            for digest in seen.into_iter().chain(&now) {
                let changed = changes.entry(digest.urn.clone()).or_default();
                changed.is_owned |= digest.is_owned;
                changed.gives_other_values |= gives_other_values;
            }
            entry.inspect(|entry| changes.entry(entry.urn.clone()).or_default().entries.push(entry));
        }
        (changes, outdated)
    }

    /// The resources that the plan shows a change to, each with what it expects if the program declares it.
    fn touched(&self) -> BTreeMap<&'a Urn, Option<&'a Expected>> {
        let is_shown = |step: &&crate::Step| match step.op {
            Op::Refresh => false,
            Op::Update if step.urn.is_provider() => step.is_change(),
            _ => step.effect != Op::Same || step.previous_urn().is_some() || step.sets_guard(),
        };
        let steps = self.report.steps.iter().filter(|step| step.status == StepStatus::Ok).filter(is_shown);
        let shown = steps.flat_map(|step| step.previous_urn().into_iter().chain([&step.urn]));
        let resumed = self.promises.resumes.iter().filter_map(|key| Some(&self.seen.get(key)?.urn));
        let expected = |urn| self.promises.resources.get(urn).map(|it| &**it);
        // An import may take over another resource's entry, and what is stored under an alias is taken for the resource.
        let other_names = |it: &'a Expected| {
            it.links.aliases.iter().chain(it.old.and_then(|key| self.seen.get(&key)).map(|old| &old.urn))
        };
        let with_other_names = |urn| expected(urn).into_iter().flat_map(other_names).chain([urn]);
        shown.chain(resumed).flat_map(with_other_names).map(|urn| (urn, expected(urn))).collect()
    }

    /// Whether another run has only done what the plan would do to something that is no object of the stack's own. Two
    /// plans often bring the same provider or component.
    fn agrees_with(&self, urn: &Urn, changed: &Changed<'_>) -> bool {
        let Some(expected) = self.promises.resources.get(urn) else {
            return !changed.is_owned && changed.entries.is_empty();
        };
        let [entry] = changed.entries[..] else {
            // To leave a `get` unread would keep every object that it may mean.
            return !changed.is_owned && changed.entries.is_empty() && expected.op == Op::Read;
        };
        !changed.is_owned
            && matches!(expected.op, Op::Create | Op::Read)
            && entry.options == expected.options
            && (has_inputs_of(entry, expected) || entry.kind == Kind::Component)
            && (expected.op == Op::Create || expected.old.is_none() || !changed.gives_other_values)
    }

    /// The providers that the plan needs, and that have gone with their last users. One may have come back as it was.
    fn lost_providers(
        &self,
        changes: &Changes<'_>,
        touched: &BTreeMap<&Urn, Option<&'a Expected>>,
    ) -> HashSet<&'a Urn> {
        let of_resources = touched.values().flatten().flat_map(|expected| expected.links.all());
        let of_calls_and_outputs =
            self.promises.call_sources.values().chain(self.promises.output_sources.values()).flatten();
        let needs = of_resources.chain(of_calls_and_outputs).chain(self.providers_of_dropped_gets().into_values());
        let needed = self.with_sources(needs).into_iter().filter(|urn| urn.is_provider());
        let is_back = |entry: &&Entry| {
            !self.seen.contains_key(&entry.key)
                && self
                    .promises
                    .resources
                    .get(&entry.urn)
                    .is_some_and(|it| has_inputs_of(entry, it) && entry.options == it.options)
        };
        needed.filter(|urn| changes.get(urn).is_some_and(|changed| changed.entries.iter().all(is_back))).collect()
    }

    /// The stored entries that the plan deletes. It may also delete one that it has made itself, and another run may
    /// have given that one's key to something else.
    fn deleted(&self) -> impl Iterator<Item = &'a Arc<Entry>> {
        self.promises.deletes.iter().filter(|key| self.seen.contains_key(key)).filter_map(|key| self.now.get(*key))
    }

    /// Each entry that uses a resource which the plan deletes or replaces, with that resource.
    fn users_of_what_is_deleted(&self) -> HashMap<Key, &'a Urn> {
        let deleted = self.deleted().filter(|it| !matches!(it.kind, Kind::Provider | Kind::Group));
        let users = self.direct_users(deleted.map(|it| it.key));
        users.into_iter().filter_map(|(user, used)| Some((user, &self.now.get(used)?.urn))).collect()
    }

    /// The entries that take values from one that now gives others: by their stored edges, or by the plan's.
    fn users_of(&self, changes: &Changes<'a>) -> Vec<&'a Entry> {
        let concerns_users =
            |it: &Changed<'_>| it.gives_other_values || it.entries.iter().any(|it| it.kind == Kind::Group);
        let givers = changes.values().filter(|it| concerns_users(it)).flat_map(|it| &it.entries).map(|it| it.key);
        let mut users: Vec<Key> = self.direct_users(givers).into_keys().collect();
        let takes_from_one = |it: &&Expected| it.links.all().any(|need| changes.get(need).is_some_and(concerns_users));
        users.extend(self.promises.resources.values().map(|it| &**it).filter(takes_from_one).filter_map(|it| it.old));
        users.into_iter().filter_map(|key| self.now.get(key).map(|it| &**it)).collect()
    }

    /// Each entry that has an edge to one of the `used`, or to a group with one in it, and that one.
    fn direct_users(&self, used: impl Iterator<Item = Key>) -> HashMap<Key, Key> {
        let (mut users, mut groups) = (HashMap::new(), HashSet::new());
        for used in used {
            let mut open = vec![used];
            while let Some(key) = open.pop() {
                for user in self.now.users(key) {
                    match self.is_group(user) {
                        true => open.extend(groups.insert(user).then_some(user)),
                        false => _ = users.entry(user).or_insert(used),
                    }
                }
            }
        }
        users
    }

    /// The `needs`, and their [sources](Self::sources_of), however indirect.
    fn with_sources(&self, needs: impl Iterator<Item = &'a Urn>) -> BTreeSet<&'a Urn> {
        let (mut found, mut open) = (BTreeSet::new(), Vec::from_iter(needs));
        while let Some(urn) = open.pop() {
            if found.insert(urn) {
                open.extend(self.sources_of(urn));
            }
        }
        found
    }

    /// What the arguments of a function are made from. A `get` that another run has dropped is read again, so what it
    /// needs counts too.
    fn sources_of(&self, urn: &Urn) -> impl Iterator<Item = &'a Urn> + use<'a> {
        let dropped_get = self.promises.resources.get(urn).filter(|it| self.is_dropped_get(it));
        let of_function = self.promises.call_sources.get(urn).into_iter().flatten();
        of_function.chain(dropped_get.into_iter().flat_map(|it| it.links.all()))
    }

    fn is_dropped_get(&self, expected: &Expected) -> bool {
        expected.op == Op::Read && expected.old.is_some_and(|old| self.now.get(old).is_none())
    }

    /// Each `get` that is read again because another run has dropped it, with its provider, in order.
    fn providers_of_dropped_gets(&self) -> BTreeMap<&'a Urn, &'a Urn> {
        let dropped = self.promises.resources.iter().filter(|(_, it)| self.is_dropped_get(it));
        dropped.filter_map(|(get, it)| Some((get, it.links.provider.as_ref()?))).collect()
    }

    /// The `get`s that another run has dropped, where it has also changed something that they need.
    fn gets_that_cannot_be_read_again(&self, changes: &Changes<'_>) -> Vec<&'a Urn> {
        let gets = self.providers_of_dropped_gets();
        let (reached, mut users) = (self.with_sources(gets.keys().copied()), HashMap::<&Urn, Vec<&Urn>>::new());
        for user in &reached {
            self.sources_of(user).for_each(|source| users.entry(source).or_default().push(user));
        }
        let mut open: Vec<&Urn> = reached.into_iter().filter(|urn| gives_other_values(changes, urn)).collect();
        let mut affected = HashSet::new();
        while let Some(urn) = open.pop() {
            affected.insert(urn);
            open.extend(users.remove(urn).unwrap_or_default());
        }
        gets.into_keys().filter(|get| affected.contains(get)).collect()
    }

    /// Each function that the preview has left to the run, with its provider.
    fn providers_of_calls_to_come(&self) -> impl Iterator<Item = (&'a Urn, &'a Urn)> {
        let answers = self.promises.calls.iter();
        let answered: HashSet<(&str, &str)> =
            answers.flat_map(|((_, function, _), results)| results.keys().map(|name| (&**function, &**name))).collect();
        let to_come = self
            .promises
            .call_sources
            .iter()
            .filter(move |(call, _)| !answered.contains(&(call.type_name(), call.name())));
        to_come.flat_map(|(call, sources)| {
            sources.iter().filter(|it| it.is_provider()).map(move |provider| (call, provider))
        })
    }

    fn is_group(&self, key: Key) -> bool {
        self.now.get(key).is_some_and(|entry| entry.kind == Kind::Group)
    }

    fn require_no_conflict(
        &self,
        changes: &Changes<'_>,
        touched: &BTreeMap<&Urn, Option<&'a Expected>>,
        users_of_deleted: &HashMap<Key, &Urn>,
    ) -> Result<(), Conflict> {
        let updated = touched.values().flatten().filter(|it| it.op == Op::Update).filter_map(|it| it.old);
        let users_of_updated =
            self.direct_users(updated.filter(|key| self.seen.get(key).is_some_and(|it| it.is_owned)));
        // Real objects first, since they are what a person has changed.
        let (owned, others): (Vec<_>, Vec<_>) = changes.iter().partition(|(_, changed)| changed.is_owned);
        for (urn, changed) in owned.into_iter().chain(others).filter(|(urn, _)| urn.type_name() != Entry::GROUP_TYPE) {
            // A provider that was only to be dropped can as well stay.
            let is_at_stake = |expected: &Option<&Expected>| !urn.is_provider() || expected.is_some();
            if self.covers_all || touched.get(urn).is_some_and(is_at_stake) {
                return Err(Conflict::Changed(urn.clone()));
            }
            if let Some(used) = changed.entries.iter().find_map(|entry| users_of_deleted.get(&entry.key)) {
                return Err(Conflict::User { changed: urn.clone(), used: Urn::clone(used), verb: "delete" });
            }
            // An update may change what the user has taken, as a rename does.
            let takers =
                changed.entries.iter().filter(|entry| entry.kind.is_real() && !entry.edges.input_sources.is_empty());
            if let Some(used) = takers.filter_map(|entry| self.now.get(*users_of_updated.get(&entry.key)?)).next() {
                return Err(Conflict::User { changed: urn.clone(), used: used.urn.clone(), verb: "update" });
            }
        }
        let declared = touched.iter().filter_map(|(user, expected)| Some((*user, &expected.as_ref()?.links)));
        // A user of what is deleted is not left alone, since it must get its new edges.
        let rewired = self.now.entries().filter(|entry| users_of_deleted.contains_key(&entry.key));
        let rewired = rewired.filter_map(|entry| Some((&entry.urn, &self.promises.resources.get(&entry.urn)?.links)));
        let needs = declared
            .chain(rewired)
            .flat_map(|(user, links)| self.with_sources(links.all()).into_iter().map(move |need| (user, need)));
        let providers = self.deleted().filter_map(|it| Some((&it.urn, &self.now.get(it.edges.provider?)?.urn)));
        let providers = providers.chain(self.providers_of_calls_to_come()).chain(self.providers_of_dropped_gets());
        let gives_other_values = |urn: &Urn| gives_other_values(changes, urn);
        for (output, sources) in &self.promises.output_sources {
            if let Some(changed) = self.with_sources(sources.iter()).into_iter().find(|it| gives_other_values(it)) {
                return Err(Conflict::OutputSource { changed: changed.clone(), output: output.clone() });
            }
        }
        match needs.chain(providers).find(|(_, need)| gives_other_values(need)) {
            Some((user, need)) => Err(Conflict::Dependency { changed: need.clone(), user: user.clone() }),
            None => Ok(()),
        }
    }

    /// The names of the stack's outputs that the plan adds, changes or drops.
    fn changed_outputs(&self) -> Result<HashSet<Arc<str>>, Conflict> {
        let (before, planned, now) = (&self.report.previous_outputs, &self.report.outputs, &self.now.outputs);
        let differ =
            |a: &Map, b: &Map, name: &str| a.contains(name) != b.contains(name) || !a[name].equivalent(&b[name]);
        let changed = before.keys().chain(planned.keys()).filter(|name| differ(before, planned, name));
        let changed: Vec<&Arc<str>> = changed.collect();
        let at_stake = if self.covers_all { before.keys().chain(now.keys()).collect() } else { changed.clone() };
        match at_stake.iter().find(|name| differ(before, now, name) && differ(planned, now, name)) {
            Some(name) => Err(Conflict::Output(Arc::clone(name))),
            None => Ok(changed.into_iter().cloned().collect()),
        }
    }
}
