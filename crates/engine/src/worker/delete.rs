//! Taking an entry out of the stack.

use std::sync::Arc;

use stepwright_model::{Entry, Intent, Kind, Map, Op, Status};

use super::caller::{Caller, nonsense};
use super::secrecy::{secrets_of, with_found};
use super::{Fault, Outcome, Worker};
use crate::Step;
use crate::provider::DeleteRequest;
use crate::state::Change;
use crate::step::Detail;

#[derive(Clone)]
pub(crate) struct Deletion {
    pub entry: Arc<Entry>,
    /// The entry stays, hollow, for the successor of a delete-first replacement.
    pub hollow: bool,
    /// It is part of a delete-first replacement, its own or another's.
    pub ahead: bool,
    pub retain: bool,
    /// Those whose objects go with this one. They leave the state in the same commit, and so are
    /// not lost if this delete fails.
    pub riders: Vec<Deletion>,
}

impl Deletion {
    pub(crate) fn of(entry: &Arc<Entry>) -> Deletion {
        Deletion {
            entry: entry.clone(),
            hollow: false,
            ahead: false,
            retain: entry.options.retain_on_delete,
            riders: Vec::new(),
        }
    }

    /// Whether a real object is to go.
    pub(crate) fn destroys(&self) -> bool {
        self.entry.kind == Kind::Managed && self.entry.exists() && !self.retain
    }

    fn op(&self) -> Op {
        match (self.entry.status, self.entry.kind) {
            (Status::Hollow, _) => Op::RemovePendingReplace,
            (Status::Doomed, Kind::External) => Op::DiscardReplaced,
            (_, Kind::External) => Op::Discard,
            (Status::Doomed, _) => Op::DeleteReplaced,
            _ if self.hollow => Op::DeleteReplaced,
            _ => Op::Delete,
        }
    }

    pub(crate) fn steps(&self) -> Vec<Step> {
        let retained =
            (self.retain && self.entry.kind == Kind::Managed).then(|| "it is retained, so the object stays".into());
        let riders =
            self.riders.iter().map(|rider| rider.step(Some(format!("it is deleted with {}", self.entry.urn.name()))));
        riders.chain([self.step(retained)]).collect()
    }

    fn step(&self, reason: Option<String>) -> Step {
        let before = if self.op().is_logical() { self.entry.object.outputs.clone() } else { Map::new() };
        let step = Step::new(self.op(), &self.entry.urn).showing((before, Map::new()));
        Step { duration: self.entry.took, ..step }.detailed(Detail { reason, ..Detail::default() })
    }

    fn result(&self) -> Change {
        if self.hollow {
            Change::edit(&self.entry, |entry| entry.status = Status::Hollow)
        } else {
            Change::Remove(self.entry.key)
        }
    }
}

impl Worker<'_> {
    pub(super) async fn delete(&mut self, deletion: &Deletion) -> Result<Outcome, Fault> {
        let (session, entry) = (self.session, &deletion.entry);
        self.steps = deletion.steps();
        let all = || deletion.riders.iter().chain([deletion]);
        let results = all().map(Deletion::result).collect();
        if let Some(provider) = entry.edges.provider.filter(|_| session.is_preview() && deletion.destroys()) {
            session.require_plugin(provider).await?;
        }
        if session.is_preview() || !deletion.destroys() {
            return self.store(results).await.map(|()| Outcome::Done);
        }
        let caller = Caller::new(session, self.urn, entry.edges.provider).await?;
        let current = caller.upgrade(entry).await?;
        let pending = Some(session.fresh_attempt(Intent::Delete));
        let mut intent = Entry::clone(entry);
        intent.pending = pending;
        let riding =
            deletion.riders.iter().map(|rider| Change::edit(&rider.entry, |entry| entry.pending = pending)).collect();
        let undo = all().map(|it| Change::Put(it.entry.clone())).collect();
        let mut attempt = self.begin(deletion.op(), intent, riding, undo).await?;

        let (call, seen) = (
            session.call(pending, entry.options.timeouts.delete),
            secrets_of(&[&current.inputs], Some(&current.object)),
        );
        let mut request = DeleteRequest::new(self.urn.clone(), current.object.clone(), current.inputs.clone());
        request.ahead_of_replacement = deletion.ahead;
        match session.watch((self.urn, "delete"), &call, &seen, caller.provider()?.delete(request, &call)).await {
            Ok(()) => self.settle(attempt, results).await.map(|()| Outcome::Done),
            Err(error) => {
                let left = error.object().filter(|object| nonsense(object).is_none() && !object.outputs.has_unknown());
                attempt
                    .undo
                    .extend(left.map(|object| Change::Put(Arc::new(with_found(&current, object.clone().into())))));
                Err(self.give_up(attempt, error).await)
            }
        }
    }
}
