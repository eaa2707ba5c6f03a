//! Settling a create that was cut off.

use std::sync::Arc;
use std::time::SystemTime;

use stepwright_model::{Entry, Object, Op, Status, Value};
use tokio::time::Instant;

use super::apply::{Attempt, doom};
use super::caller::Caller;
use super::decide::{foresee, sides};
use super::owners::Ownership;
use super::secrecy::concealed;
use super::{Fault, Outcome, Worker};
use crate::Step;
use crate::provider::{CreateRequest, ProviderErrorKind};
use crate::state::Change;
use crate::step::Detail;

impl Worker<'_> {
    /// Repeats the create with its recorded inputs and idempotency key, where that is safe.
    pub(super) async fn resume(
        &mut self,
        intent: &Arc<Entry>,
        predecessor: Option<&Arc<Entry>>,
    ) -> Result<Outcome, Fault> {
        let session = self.session;
        let caller = Caller::new(session, self.urn, intent.edges.provider).await?;
        if !caller.provider()?.repeats_creates_safely(self.urn.type_name()) {
            return Ok(Outcome::Done);
        }
        let planned = caller.plan(&caller.request(&intent.inputs, &intent.options, None)).await?;
        let op = if predecessor.is_some() { Op::CreateReplacement } else { Op::Create };
        let detail =
            Detail { reason: Some("its create was cut off, and is safe to repeat".into()), ..Detail::default() };
        self.steps.extend(predecessor.map(|_| Step::new(op, self.urn)));
        let step = Step::new(if predecessor.is_some() { Op::Replace } else { op }, self.urn);
        self.steps.push(step.showing(sides(predecessor.map(|old| &**old), &planned)).detailed(detail));

        let entry = confirmed(intent);
        if session.is_preview() {
            let retired = predecessor.map(|old| doom(old, &entry));
            self.imagine(entry, foresee(Op::Create, intent.key, None, &planned), retired).await?;
            session.promises.lock().resumes.insert(intent.key);
        } else {
            session.journal.started(op, self.urn);
            // Nothing to undo: that this attempt failed says nothing about the first.
            let attempt = Attempt { intent: intent.clone(), undo: Vec::new(), began: Instant::now() };
            let request = CreateRequest {
                repeated: true,
                ..CreateRequest::new(self.urn.clone(), intent.inputs.clone(), planned)
            };
            self.finish_create(&caller, attempt, entry, request, predecessor).await?;
        }
        session.memory.lock().resumed.insert(intent.key);
        Ok(Outcome::Done)
    }

    pub(super) async fn resolve(
        &mut self,
        intent: &Arc<Entry>,
        predecessor: Option<&Arc<Entry>>,
        id: Option<&Value>,
    ) -> Result<Outcome, Fault> {
        let session = self.session;
        let Some(id) = id else {
            let hollow = Change::edit(&confirmed(intent), |entry| entry.status = Status::Hollow);
            let holds_edges = session.base().users(intent.key).next().is_some();
            self.store(vec![if holds_edges { hollow } else { Change::Remove(intent.key) }]).await?;
            return Ok(Outcome::Done);
        };
        if id.as_str().is_none_or(str::is_empty) {
            return Err(Fault::invalid("the id must be a string that is not empty"));
        }
        let caller = Caller::new(session, self.urn, intent.edges.provider).await?;
        let mut entry = confirmed(intent);
        let object = match caller.import(id, &intent.inputs).await {
            Ok(seen) => {
                seen.ok_or_else(|| Fault::invalid(format!("there is no {} with the id {id}", self.urn.type_name())))?
                    .found
                    .object
            }
            Err(error) if error.kind() == ProviderErrorKind::Unsupported => {
                session.journal.warn(
                    Some(self.urn),
                    "its provider cannot look it up, so it is recorded as tainted: the next `up` deletes it and makes it again",
                );
                let mut object = Object::new(id, intent.object.outputs.clone());
                (object.tainted, entry.in_doubt) = (true, true);
                object
            }
            Err(error) => return Err(error.into()),
        };
        entry.object = concealed(object, &[&entry.inputs], &entry.options);
        if let Ownership::Of(owner) = self.ownership(&entry, id)
            && let Some(owner) = session.ledger.get(owner)
        {
            return Err(Fault::invalid(format!("the object with the id {id} already belongs to {}", owner.urn)));
        }
        entry.created = Some(SystemTime::now());
        entry.modified = entry.created;
        self.steps.push(Step::new(Op::Import, self.urn));
        let retired = predecessor.map(|old| doom(old, &entry));
        self.store([Change::Put(Arc::new(entry))].into_iter().chain(retired).collect()).await?;
        Ok(Outcome::Done)
    }
}

fn confirmed(intent: &Entry) -> Entry {
    let mut entry = intent.clone();
    (entry.status, entry.pending) = (Status::Live, None);
    entry
}
