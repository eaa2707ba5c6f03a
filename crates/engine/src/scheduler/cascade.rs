//! Delete-first replacement: finding everything that must go before an object can.
//!
//! The search follows the stored edges to the object, user by user. It pauses for a user that is
//! running or can move away first, and for probes. Nothing is claimed until one whole pass has run
//! without a pause, so what it claims is true of a single moment.

mod probes;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Op, Status};

pub(super) use self::probes::Probes;

use super::Scheduler;
use super::graph::{Id, Need};
use crate::plan::Expected;
use crate::program::{Output, Registered, Role};
use crate::worker::{Cause, Deletion, Stage, is_tied};
use crate::{Diagnostic, ErrorKind, Plan, StepStatus};

#[derive(Default)]
pub(super) struct Cascade {
    node: Id,
    root: Key,
    members: BTreeMap<Key, Fate>,
    /// The users still to be judged, each with the member that it uses.
    open: Vec<(Key, Key)>,
    has_paused: bool,
    yielded_to: HashSet<Id>,
    downstream: Option<HashSet<Id>>,
    /// What probes said of each user and member, and which users they found replaced.
    probed: HashMap<(Key, Key), Id>,
    caught: HashSet<Key>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    /// It is made again afterwards.
    Replaced,
    /// It has left the program, or has a successor already.
    Removed,
}

enum Verdict {
    Stays,
    Joins(Fate),
    After(Id, Need),
    /// The object is still needed, so the replacement cannot happen in this run.
    Forbids(String),
}

impl Scheduler {
    pub(super) fn begin_cascade(&mut self, node: Id, planned: Registered, cause: Arc<Cause>) {
        let root = planned.keys[0];
        self.probes.planned.insert(root, planned);
        self.graph[node].restage(|it| it.stage = Stage::Cleared(cause));
        let mut cascade = Box::new(Cascade { node, root, ..Cascade::default() });
        self.join(&mut cascade, root, Fate::Replaced);
        self.advance(node, cascade);
    }

    fn join(&self, cascade: &mut Cascade, key: Key, fate: Fate) {
        cascade.members.insert(key, fate);
        cascade.open.extend(self.session.base().users(key).map(|user| (user, key)));
    }

    pub(super) fn advance(&mut self, node: Id, mut cascade: Box<Cascade>) {
        loop {
            let (mut waits, mut later) = (Vec::new(), Vec::new());
            while let Some((user, member)) = cascade.open.pop() {
                match self.judge(&mut cascade, user, member) {
                    Verdict::Stays => {}
                    Verdict::Joins(fate) => self.join(&mut cascade, user, fate),
                    Verdict::After(other, need) => {
                        waits.push((other, need));
                        later.push((user, member));
                    }
                    Verdict::Forbids(why) => return self.forbid(node, &why),
                }
            }
            if !waits.is_empty() {
                (cascade.open, cascade.has_paused) = (later, true);
                self.graph[node].cascade = Some(cascade);
                return self.graph.resume_after(node, false, waits);
            }
            if !std::mem::take(&mut cascade.has_paused) {
                return self.claim(*cascade);
            }
            cascade.members.clear();
            let root = cascade.root;
            self.join(&mut cascade, root, Fate::Replaced);
        }
    }

    fn forbid(&mut self, node: Id, why: &str) {
        self.session.block(&self.graph[node].urn, format_args!("it is not deleted for its replacement, because {why}"));
        self.skip(node);
    }

    fn judge(&mut self, cascade: &mut Cascade, user: Key, member: Key) -> Verdict {
        let is_taken = cascade.members.contains_key(&user) || self.deleting.contains_key(&user);
        let uses = |entry: &Arc<Entry>| {
            !is_taken && entry.status != Status::Hollow && entry.edges.targets().any(|key| key == member)
        };
        let Some(entry) = self.session.ledger.get(user).filter(uses) else { return Verdict::Stays };
        let (name, claim) = (entry.urn.name(), self.declared.claims.get(&user).copied());
        if let Some(node) = claim {
            match self.graph.succeeded(node) {
                Some(false) => return Verdict::Forbids(format!("{name}, which uses it, did not succeed")),
                None if self.graph[node].has_started || !self.graph.is_waiting(node) => {
                    return Verdict::After(node, Need::Order);
                }
                None if self.can_move_first(cascade, node, member) => return Verdict::After(node, Need::Preference),
                _ => {}
            }
        }
        let goes_with_it = entry.edges.deleted_with == Some(member);
        match entry.kind {
            _ if entry.pending.is_some() => Verdict::Forbids(format!("{name}, which may use it, has a change pending")),
            Kind::External | Kind::Component => Verdict::Stays,
            _ if self.is_known_to_leave(&entry, claim) => Verdict::Joins(Fate::Removed),
            _ if entry.status == Status::Live
                && self.may_change(&entry)
                && claim.is_none_or(|node| self.graph.succeeded(node).is_none()) =>
            {
                self.judge_survivor(cascade, &entry, member)
            }
            Kind::Managed if goes_with_it => {
                Verdict::Forbids(format!("that would also delete {name}, which this run may not change"))
            }
            Kind::Managed
                if entry.status == Status::Doomed && self.may_change(&entry) && is_tied(&entry, None, member) =>
            {
                Verdict::Forbids(format!("an old object of {name} uses it, and must be kept for now"))
            }
            _ => Verdict::Stays,
        }
    }

    /// Whether a user that has not started is free to finish before the replacement.
    fn can_move_first(&self, cascade: &mut Cascade, node: Id, member: Key) -> bool {
        let members_node =
            self.declared.claims.get(&member).filter(|_| cascade.members.get(&member) == Some(&Fate::Replaced));
        let mut needs = self.graph[node].registration().into_iter().flat_map(|it| it.declaration.needs());
        // The usual case, which needs no search.
        let still_needs_it = needs.any(|need| Some(&self.declared.nodes[need.serial()]) == members_node);
        !still_needs_it && !self.waits_for_root(cascade, node) && cascade.yielded_to.insert(node)
    }

    fn waits_for_root(&self, cascade: &mut Cascade, node: Id) -> bool {
        cascade.downstream.get_or_insert_with(|| self.graph.downstream(cascade.node)).contains(&node)
    }

    /// Judges a user that stays in the program, and has yet to be registered.
    fn judge_survivor(&mut self, cascade: &mut Cascade, entry: &Arc<Entry>, member: Key) -> Verdict {
        let (session, name) = (self.session.clone(), entry.urn.name());
        let is_property = entry.edges.inputs_from(member).next().is_some();
        let is_bound = is_tied(entry, Some(&[]), member)
            && !(entry.edges.provider == Some(member) && cascade.members[&member] == Fate::Removed);
        let registration = self.registration_of(entry.key);
        // Whatever ties it, its own change may be a delete-first replacement too.
        let may_go_first = session.plan().is_none() && entry.kind == Kind::Managed && registration.is_some();
        let reads_it = |id: &Output| id.as_constant().is_none_or(|id| id.equivalent(&entry.object.id));
        let is_read = registration.is_some_and(|it| matches!(&it.declaration.role, Role::External(id) if reads_it(id)));
        match (session.plan(), self.previewed(entry.key).cloned()) {
            (Some(plan), Some(expected)) => self.judge_as_previewed(cascade, entry, member, plan, &expected),
            (Some(plan), None) if !plan.promises().deletes.contains(&entry.key) && (is_property || is_bound) => {
                Verdict::Forbids(format!("{name}, which uses it, could not be previewed"))
            }
            // The program may be giving up this very object, to read it from now on.
            _ if is_read && entry.edges.deleted_with == Some(member) => {
                Verdict::Forbids(format!("that would also delete {name}, which is to be read"))
            }
            _ if is_read => Verdict::Stays,
            _ if is_bound => Verdict::Joins(Fate::Replaced),
            _ if is_property || may_go_first => self.probe(cascade, entry, member),
            _ => Verdict::Stays,
        }
    }

    /// A user goes only if the preview showed that it would.
    fn judge_as_previewed(
        &mut self,
        cascade: &mut Cascade,
        entry: &Arc<Entry>,
        member: Key,
        plan: &Plan,
        expected: &Expected,
    ) -> Verdict {
        let (promises, name) = (plan.promises(), entry.urn.name());
        // A read or an import may take its place too, and then the plan deletes it.
        let goes = expected.op == Op::Replace || promises.deletes.contains(&entry.key);
        if goes && (expected.delete_first || is_tied(entry, expected.forcing.as_deref(), member)) {
            return Verdict::Joins(Fate::Replaced);
        }
        if entry.edges.deleted_with == Some(member) {
            return Verdict::Forbids(format!("that would also delete {name}, which the preview keeps"));
        }
        if !plan.was_unchecked(expected) || entry.edges.inputs_from(member).next().is_none() {
            return Verdict::Stays;
        }
        match self.probe(cascade, entry, member) {
            Verdict::Joins(_) if !goes => Verdict::Forbids(format!(
                "{name} would have to be replaced too, which the preview could not show; name it with --replace"
            )),
            verdict => verdict,
        }
    }

    /// Checks the whole cascade, and only then gives each member its delete.
    fn claim(&mut self, mut cascade: Cascade) {
        let (session, node) = (self.session.clone(), cascade.node);
        let mut deletions = Vec::with_capacity(cascade.members.len());
        for (entry, fate) in cascade.members.iter().filter_map(|(key, fate)| Some((session.ledger.get(*key)?, *fate))) {
            let declared = self.registration_of(entry.key).map(|it| it.declaration.options.clone());
            let options = declared
                .or_else(|| self.previewed(entry.key).map(|it| it.options.clone()))
                .unwrap_or_else(|| entry.options.clone());
            if options.protect && entry.status == Status::Live {
                let why = format!(
                    "replacing it would first delete {}, which is protected; remove `protect` from that to allow it",
                    entry.urn.name()
                );
                session.fail(ErrorKind::Invalid, Diagnostic::error(Some(&self.graph[node].urn), why));
                return self.give_up(node, StepStatus::Failed);
            }
            let retain = entry.options.retain_on_delete || options.retain_on_delete;
            deletions.push(Deletion { hollow: fate == Fate::Replaced, ahead: true, retain, ..Deletion::of(&entry) });
        }
        let nodes = self.add_deletes(deletions, session.base());
        let mut providers = nodes
            .iter()
            .filter_map(|(key, _)| self.declared.claims.get(&session.base().get(*key)?.edges.provider?).copied());
        if let Some(unfinished) = providers.find(|provider| self.graph.succeeded(*provider).is_none()) {
            self.waits_for_root(&mut cascade, unfinished);
            let downstream = cascade.downstream.take().unwrap_or_default();
            nodes
                .iter()
                .for_each(|delete| self.prefer_current_provider(*delete, |provider| downstream.contains(&provider)));
        }
        // A provider has no object of its own to go, only a node that comes after its users'.
        let own = nodes.iter().find(|(key, _)| *key == cascade.root).map(|(_, id)| *id);
        let gone = self.deleting.get(&cascade.root).map(|claim| claim.gone).or(own);
        self.graph.resume_after(node, true, gone.map(|gone| (gone, Need::Success)));
        self.graph.release_ranked(&nodes.iter().map(|(_, id)| *id).collect::<Vec<_>>(), |_| 0);
    }
}
