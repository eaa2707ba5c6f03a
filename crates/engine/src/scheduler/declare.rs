//! Turning declarations into nodes, each with the stored entry that it names.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use stepwright_model::{Entry, Key, Op, Status, Urn};

use super::graph::{Id, Need};
use super::priority::Weights;
use super::targets::{Standing, dependents_of_targets};
use super::{Running, Scheduler};
use crate::plan::Expected;
use crate::program::{Completion, Declaration, Message, Output};
use crate::state::pending_advice;
use crate::worker::{Registration, Stage, Task};
use crate::{Diagnostic, ErrorKind, StepStatus};

/// What the program has declared so far.
#[derive(Default)]
pub(super) struct Declared {
    /// In order of declaration, as are `standings`.
    pub nodes: Vec<Id>,
    pub standings: Vec<Standing>,
    /// The registration that each stored entry belongs to.
    pub claims: HashMap<Key, Id>,
    pub exports: Vec<(String, Output)>,
    /// The program has ended, and left nothing out for want of an answer.
    pub is_whole: bool,
    /// The types of which the program imports something, and so may claim any entry yet.
    pub imported_types: HashSet<String>,
    /// What the `import` operation names, and its parent.
    pub adoption: Option<(Urn, Option<Key>)>,
    pub old_dependents: HashSet<Key>,
    /// What the old edges of untargeted resources lead to.
    pub behind_untargeted: HashSet<Key>,
    pub weights: Weights,
    /// Each stored URN's current entry, and its pending create.
    current: HashMap<Urn, Key>,
    creating: HashMap<Urn, Key>,
    stored_ranks: Option<HashMap<Key, u64>>,
    /// The URN that the preview gave each entry.
    previewed: OnceLock<HashMap<Key, Urn>>,
}

impl Scheduler {
    pub(super) fn index_base(&mut self) {
        let (base, declared) = (self.session.base(), &mut self.declared);
        declared.current.reserve(base.entries().len());
        for entry in base.entries().filter(|entry| entry.status != Status::Doomed) {
            let index = if entry.is_current() { &mut declared.current } else { &mut declared.creating };
            index.insert(entry.urn.clone(), entry.key);
        }
        declared.weights = Weights::of(base);
        declared.old_dependents = dependents_of_targets(&self.session.request.selection, base);
    }

    pub(super) fn is_stored(&self, urn: &Urn) -> bool {
        self.stored_under(urn, &[]) != (None, None)
    }

    pub(super) fn registrations(&self) -> impl DoubleEndedIterator<Item = (Id, &Registration)> {
        self.declared.nodes.iter().filter_map(|id| Some((*id, self.graph[*id].registration()?)))
    }

    /// The registration that a stored entry belongs to.
    pub(super) fn registration_of(&self, key: Key) -> Option<&Registration> {
        self.graph[*self.declared.claims.get(&key)?].registration()
    }

    /// What the preview showed for the registration that names this entry.
    pub(super) fn previewed(&self, key: Key) -> Option<&Expected> {
        let resources = &self.session.plan()?.promises().resources;
        let index = || {
            let named = resources.iter().flat_map(|(urn, expected)| {
                // After an import, the promise is about the imported entry and not the one that it displaces.
                let displaced = expected.import.and_then(|_| self.stored_under(urn, &expected.links.aliases).0);
                expected.old.into_iter().chain(displaced).map(|key| (key, urn.clone()))
            });
            named.collect()
        };
        resources.get(self.declared.previewed.get_or_init(index).get(&key)?)
    }

    /// Takes in all that the program has said, before any of it starts.
    pub(super) fn admit(&mut self, batch: Vec<Message>, program: &Running) {
        let first = self.declared.nodes.len();
        self.reserve(batch.len());
        for message in batch {
            match message {
                Message::Declare(declaration, completion) => self.declare(declaration, completion),
                Message::Export(name, output) => self.declared.exports.push((name, output)),
            }
        }
        let session = self.session.clone();
        let mut new = self.declared.nodes[first..].to_vec();
        let has_logged_an_error = session.journal.has_failed() && !session.request.continue_on_error;
        if program.outcome() == Some(false) || program.cx.was_refused() || has_logged_an_error {
            session.halt();
        }
        if program.outcome() == Some(true) {
            self.declared.is_whole = !program.cx.met_failure() && !self.is_misled_by_excludes(program);
            self.check_patterns();
            new.extend(self.delete_twins_early(first));
        }
        // Until the whole graph is known, the preview's or the last run's says what lies ahead.
        let guesses = program.outcome().is_none();
        if guesses && session.plan().is_none() && self.declared.stored_ranks.is_none() {
            self.declared.stored_ranks = Some(self.declared.weights.ranks(session.base()));
        }
        let stored_ranks = &self.declared.stored_ranks;
        self.graph.release_ranked(&new, |job| {
            let previewed = || Some(session.plan()?.promises().resources.get(&job.urn)?.rank);
            let stored = || stored_ranks.as_ref()?.get(&job.registration()?.old?).copied();
            guesses.then(|| previewed().or_else(stored)).flatten().unwrap_or(0)
        });
    }

    fn declare(&mut self, declaration: Arc<Declaration>, completion: Completion) {
        let session = self.session.clone();
        let (base, urn) = (session.base(), declaration.urn());
        let (old, creating) =
            declaration.role.kind().map(|_| self.stored_under(urn, &declaration.aliases)).unwrap_or_default();
        let (old, creating) =
            (old.and_then(|key| base.get(key)).map(|old| &**old), creating.and_then(|key| base.get(key)));
        let standing = self.rival(old).map_or(Ok(()), Err).and_then(|()| self.standing(&declaration, old));
        let selected = standing.as_ref().is_ok_and(|standing| standing.selected);
        let adoption =
            self.declared.adoption.as_ref().filter(|(adopted, _)| adopted == urn && declaration.role.kind().is_some());
        let stage = adoption.map_or(Stage::Fresh, |(_, parent)| Stage::Adopting(*parent));

        let is_same =
            session.plan().and_then(|plan| plan.promises().resources.get(urn)).is_some_and(|it| it.op == Op::Same);
        let weight = if is_same || session.is_preview() { 1 } else { self.declared.weights.get(urn, old) };
        let registration = Registration {
            declaration: declaration.clone(),
            old: old.map(|old| old.key),
            selected,
            create_first: false,
            stage,
        };
        let id = self.add(Task::Register(registration), weight);
        self.graph[id].completion = Some(completion);
        let mut needs: Vec<Id> = declaration.needs().map(|need| self.declared.nodes[need.serial()]).collect();
        needs.sort_unstable();
        needs.dedup();
        needs.iter().for_each(|need| self.graph.wait_for(id, *need, Need::Success));
        if declaration.options.delete_before_replace == Some(false) {
            self.pass_on_create_first(needs);
        }
        if !declaration.options.import_id.is_null() {
            self.declared.imported_types.insert(urn.type_name().into());
        }
        if let Some(old) = old {
            self.declared.claims.entry(old.key).or_insert(id);
        }
        self.declared.nodes.push(id);

        if let Err(fault) = &standing {
            session.refuse(ErrorKind::Invalid, Diagnostic::error(Some(urn), fault));
            self.graph.spoil(id);
        } else if let Some(entry) =
            creating.map(|it| &**it).or(old.filter(|old| old.pending.is_some())).filter(|_| selected)
        {
            session.memory.lock().advised.insert(entry.key);
            let advice = creating.map(|_| pending_advice(&session.request.stack, session.handles(), entry));
            session.block(
                urn,
                advice.unwrap_or_else(|| "it is left as it is until what is pending on it can be read".into()),
            );
            self.graph.spoil(id);
        }
        self.declared.standings.push(standing.unwrap_or_default());
    }

    /// The current entry and the pending create under its own URN, or else under its first alias that has one.
    pub(super) fn stored_under(&self, urn: &Urn, aliases: &[Urn]) -> (Option<Key>, Option<Key>) {
        let is_alike =
            |alias: &&Urn| !(alias.is_provider() || urn.is_provider()) || alias.type_name() == urn.type_name();
        let urns = [urn].into_iter().chain(aliases.iter().filter(is_alike));
        let mut found =
            urns.map(|urn| (self.declared.current.get(urn).copied(), self.declared.creating.get(urn).copied()));
        found.find(|keys| *keys != (None, None)).unwrap_or_default()
    }

    fn rival(&self, old: Option<&Entry>) -> Option<String> {
        let other = &self.graph[*self.declared.claims.get(&old?.key)?];
        Some(format!("it and {} both claim to be {}; remove an alias", other.urn.name(), old?.urn))
    }

    fn pass_on_create_first(&mut self, mut open: Vec<Id>) {
        while let Some(id) = open.pop() {
            let nodes = &self.declared.nodes;
            self.graph[id].restage(|it| {
                if !it.create_first && it.declaration.options.delete_before_replace.is_none() {
                    it.create_first = true;
                    open.extend(it.declaration.needs().map(|need| nodes[need.serial()]));
                }
            });
        }
    }

    /// An import has read the object of another entry. If no one else has that entry, it is this
    /// resource's, and so is not deleted from under it.
    pub(super) fn take_over(&mut self, id: Id, key: Key) {
        let entry = self.session.base().get(key);
        let is_free = |entry: &&Arc<Entry>| {
            let has_hollow = self.graph[id]
                .registration()
                .and_then(|it| self.session.ledger.get(it.old?))
                .is_some_and(|old| !old.exists());
            let is_claimed = self.declared.claims.contains_key(&key) || self.deleting.contains_key(&key);
            !is_claimed && !has_hollow && entry.pending.is_none() && self.may_change(entry)
        };
        let refusal = match entry.filter(is_free).and(self.graph[id].registration()) {
            Some(registration) => self.check_for_cycle(&registration.declaration, key).err(),
            None => {
                let owner = entry.map_or("another import", |entry| entry.urn.name());
                Some(format!("the object to import already belongs to {owner}"))
            }
        };
        if let Some(message) = refusal {
            self.session.fail(ErrorKind::Invalid, Diagnostic::error(Some(&self.graph[id].urn), message));
            return self.give_up(id, StepStatus::Failed);
        }
        self.declared.claims.insert(key, id);
        self.graph[id].restage(|it| it.stage = Stage::TakingOver(key));
        self.graph.resume_after(id, true, []);
    }
}
