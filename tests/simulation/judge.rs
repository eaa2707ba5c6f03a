//! What must hold after every commit and of every call, judged by the store's rows and the cloud's log.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use stepwright::model::{Entry, Intent, Key, Kind, Status};
use stepwright::{Answer, Context, Resource, Snapshot, Urn, Value};
use stepwright_testkit::cloud::{Cloud, Method, Record, Thing};
use stepwright_tests::Committed;

use crate::blueprint::{Blueprint, label_of};
use crate::scenario::{Node, Trait};

pub(crate) struct Judge(Mutex<Books>);

pub(crate) struct Books {
    pub cloud: Cloud,
    /// What the store holds.
    pub entries: BTreeMap<Key, Arc<Entry>>,
    /// The tick at which each pending intent became durable.
    intents: BTreeMap<Key, u64>,
    /// Objects that the stack never owned, or gave up on purpose.
    pub unowned: BTreeSet<String>,
    /// Objects that were deleted by hand, or destroyed for having another's name.
    pub vanished: BTreeSet<String>,
    /// Those of them that a create overwrote.
    pub overwritten: BTreeSet<String>,
    pub run: RunBooks,
    /// The first thing that was wrong.
    pub fault: Option<String>,
    /// All that happened, if it is being told.
    pub story: Option<String>,
}

#[derive(Default)]
pub(crate) struct RunBooks {
    pub blueprint: Arc<Blueprint>,
    /// What the store held when it began.
    pub before: Snapshot,
    pub calls: Vec<Record>,
    pub commits: u32,
    pub unanswered: usize,
}

impl Judge {
    pub(crate) fn new(cloud: Cloud, tells_story: bool) -> Judge {
        let (entries, intents, unowned, vanished, overwritten, run) = Default::default();
        let story = tells_story.then(String::new);
        Judge(Mutex::new(Books { cloud, entries, intents, unowned, vanished, overwritten, run, fault: None, story }))
    }

    pub(crate) fn books(&self) -> MutexGuard<'_, Books> {
        self.0.lock()
    }

    /// Waits aside for a resource's answer, and checks that the store already has what it says.
    pub(crate) fn listen(self: &Arc<Judge>, cx: &Context, resource: &Resource) {
        let (judge, cx, resource) = (self.clone(), cx.clone(), resource.clone());
        judge.books().run.unanswered += 1;
        tokio::spawn(async move {
            let answer = cx.answer(&resource).await;
            let mut books = judge.books();
            books.run.unanswered -= 1;
            if let Answer::Done(answer) = answer
                && answer.id.as_str().is_some()
                && !books.entries.values().any(|it| it.object.id == answer.id && it.object.outputs == answer.outputs)
            {
                books.fail(format!("{} was answered before its commit", resource.urn().name()));
            }
        });
    }
}

pub(crate) fn id_of(entry: &Entry) -> Option<&str> {
    entry.object.id.as_str().filter(|_| entry.kind == Kind::Managed && entry.exists())
}

fn intent_of(entry: &Entry) -> Option<Intent> {
    entry.pending.map(|pending| pending.intent)
}

impl Books {
    pub(crate) fn fail(&mut self, message: String) {
        self.tell(|| format!("  !! {message}"));
        self.fault.get_or_insert(message);
    }

    pub(crate) fn tell(&mut self, line: impl FnOnce() -> String) {
        if let Some(story) = &mut self.story {
            story.extend([&line(), "\n"]);
        }
    }

    pub(crate) fn commit(&mut self, committed: Committed) {
        self.read_log();
        self.run.commits += 1;
        let now = self.cloud.tick();
        let begun = self.creating();
        for entry in committed.put {
            let old = self.entries.insert(entry.key, entry.clone());
            self.tell(|| {
                let Entry { key, urn, kind, status, object, edges, .. } = &*entry;
                let edges: BTreeSet<_> = edges.targets().map(|key| format!("{:x}", key.0)).collect();
                let (name, intent, id) = (urn.name(), intent_of(&entry), object.id.as_str().filter(|_| kind.is_real()));
                format!(
                    "  {now} put {:x} {name} {kind:?} {status:?} {intent:?} {} needs {edges:?}",
                    key.0,
                    id.unwrap_or("-")
                )
            });
            if old.as_deref().and_then(intent_of) != intent_of(&entry) {
                self.intents.insert(entry.key, now);
            }
            id_of(&entry).map(|id| self.unowned.remove(id));
            old.inspect(|old| self.note_change(old, Some(&entry), &begun));
        }
        for key in committed.removed {
            self.tell(|| format!("  {now} remove {:x}", key.0));
            self.entries.remove(&key).inspect(|old| self.note_change(old, None, &begun));
        }
        for urn in self.creating().difference(&begun) {
            if self
                .entries
                .values()
                .any(|it| it.urn == *urn && it.status == Status::Live && id_of(it).is_some() && self.is_protected(it))
            {
                self.fail(format!("{} is protected, and its replacement has begun", urn.name()));
            }
        }
        if let Err(error) = self.entries.values().cloned().collect::<Snapshot>().check() {
            self.fail(format!("the snapshot is not whole: {error}"));
        }
        self.account();
    }

    /// The resources whose creates are pending.
    pub(crate) fn creating(&self) -> BTreeSet<Urn> {
        self.entries.values().filter(|entry| entry.status == Status::Creating).map(|entry| entry.urn.clone()).collect()
    }

    /// The update that was cut off may have changed the id, so only a person can say that the object is gone.
    pub(crate) fn is_missing_after_update(&self, entry: &Entry) -> bool {
        intent_of(entry) == Some(Intent::Update) && id_of(entry).is_some_and(|id| self.vanished.contains(id))
    }

    /// A replacement that is among those `begun` was judged for protection when it began.
    fn note_change(&mut self, old: &Entry, new: Option<&Entry>, begun: &BTreeSet<Urn>) {
        let Some(id) = id_of(old) else { return };
        let is_condemned = |entry: &Entry| entry.status == Status::Doomed || intent_of(entry) == Some(Intent::Delete);
        let is_succeeded = begun.contains(&old.urn) && new.is_some_and(|new| new.status == Status::Doomed);
        if !is_condemned(old) && new.is_some_and(is_condemned) && !is_succeeded && self.is_protected(old) {
            self.fail(format!("{} is protected, and is on its way to deletion", old.urn.name()));
        }
        let is_read =
            self.entries.values().any(|entry| entry.kind == Kind::External && entry.object.id == old.object.id);
        if (is_read || self.is_retained(old)) && !self.entries.values().any(|entry| id_of(entry) == Some(id)) {
            // Whoever takes an object over also frees what it used.
            ["uses", "fixedUses", "within"].iter().for_each(|input| _ = self.cloud.drift(id, input, Value::Null));
            self.unowned.insert(id.into());
        }
    }

    /// How the program now has the resource of an entry.
    fn node_of(&self, entry: &Entry) -> Option<&Node> {
        let part = self.run.blueprint.find(label_of(&entry.urn))?;
        (part.urn.name() == entry.urn.name() || part.node.has(Trait::Aliased)).then_some(&part.node)
    }

    fn is_protected(&self, entry: &Entry) -> bool {
        entry.options.protect && self.node_of(entry).is_none_or(|node| node.has(Trait::Protect))
    }

    fn is_retained(&self, entry: &Entry) -> bool {
        entry.options.retain_on_delete || self.node_of(entry).is_some_and(|node| node.has(Trait::Retain))
    }

    /// Each object is in the state once, or may be a pending create's, or is not the stack's.
    fn account(&mut self) {
        let mut owned = BTreeSet::new();
        if let Some(id) = self.entries.values().filter_map(|entry| id_of(entry)).find(|id| !owned.insert(*id)) {
            return self.fail(format!("two entries own {id}"));
        }
        let creating = self.entries.values().filter(|entry| entry.status == Status::Creating);
        let mut creating: Vec<_> = creating.map(|entry| label_of(&entry.urn)).collect();
        for stray in self.strays() {
            match creating.iter().position(|label| *label == label_of(&stray.urn)) {
                Some(place) => _ = creating.swap_remove(place),
                None => self.fail(format!(
                    "{} of {} is lost: not in the state, and not pending",
                    stray.id(),
                    stray.urn.name()
                )),
            }
        }
    }

    /// The stack's objects whose ids are not in its state.
    pub(crate) fn strays(&self) -> Vec<Thing> {
        let is_known = |id: &str| self.unowned.contains(id) || self.entries.values().any(|it| id_of(it) == Some(id));
        self.cloud.things().into_iter().filter(|thing| !is_known(&thing.id())).collect()
    }

    /// Judges the calls that have ended since the last commit, by the state as it still is.
    pub(crate) fn read_log(&mut self) {
        for call in self.cloud.take_log() {
            let Record { method, urn, id, began, ended, took_effect, fault, refusal, also_destroyed, .. } = &call;
            self.tell(|| {
                format!(
                    "  {began}..{ended} {method:?} {} {id} {took_effect} {fault:?} {refusal:?} {also_destroyed:?}",
                    urn.name()
                )
            });
            if let Some(fault) = self.fault_of(&call) {
                self.fail(format!("{method:?} of {} ({id}): {fault}", urn.name()));
            }
            let lost = also_destroyed.as_deref().map(|id| self.with_contents(id)).unwrap_or_default();
            self.vanished.extend(lost.clone());
            self.overwritten.extend(lost.into_iter().filter(|_| *method == Method::Create));
            self.run.calls.push(call);
        }
    }

    /// The object, and those that are within it and so go when it does.
    fn with_contents(&self, id: &str) -> Vec<String> {
        let is_within = |entry: &&Arc<Entry>| entry.inputs["within"].children().any(|it| it.as_str() == Some(id));
        let contents = self.entries.values().filter(is_within).filter_map(|entry| id_of(entry));
        contents.flat_map(|it| self.with_contents(it)).chain([id.into()]).collect()
    }

    fn fault_of(&self, call: &Record) -> Option<String> {
        let intent = match call.method {
            Method::Create => Intent::Create,
            Method::Update => Intent::Update,
            Method::Delete => Intent::Delete,
            _ => return None,
        };
        let entry = self.entries.values().find(|entry| {
            let is_subject = if intent == Intent::Create { entry.urn == call.urn } else { entry.object.id == call.id };
            is_subject && intent_of(entry) == Some(intent) && self.intents[&entry.key] < call.began
        });
        match entry {
            None => Some("its intent was not durable".into()),
            Some(entry) if intent == Intent::Delete && entry.options.retain_on_delete => {
                Some("it was to be retained".into())
            }
            Some(_) => None,
        }
    }
}
