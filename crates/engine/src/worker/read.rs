//! Looking at a stored object again.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use stepwright_model::{Entry, Intent, Kind, Map, Op, Status, drift};

use super::caller::Caller;
use super::secrecy::with_found;
use super::{Fault, Outcome, Worker};
use crate::provider::ProviderErrorKind;
use crate::state::Change;
use crate::step::Detail;
use crate::{Diagnostic, Drift, ErrorKind, Step};

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Refresh,
    /// To learn what came of an update or a delete that was left pending.
    Settle {
        has_users: bool,
    },
    /// To learn what a change that partly failed has left: a provider may report what it only tried.
    Recheck,
    /// To learn whether a delete took a new object of the same type with it.
    Verify {
        shares_an_id: bool,
    },
}

/// A new object may take a moment to show. Taking it for gone would orphan it.
const PAUSES_BEFORE_GONE: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];

impl Worker<'_> {
    pub(super) async fn read(&mut self, stored: &Arc<Entry>, purpose: Purpose) -> Result<Outcome, Fault> {
        let caller = Caller::new(self.session, self.urn, stored.edges.provider).await?;
        if let Purpose::Refresh = purpose {
            self.session.journal.started(Op::Refresh, self.urn);
        }
        let prior = caller.upgrade(stored).await?;
        let mut answer = caller.read(&prior).await;
        for pause in PAUSES_BEFORE_GONE {
            if let (Purpose::Verify { .. }, Ok(None)) = (purpose, &answer) {
                self.session
                    .signals
                    .cancel
                    .run_until_cancelled(tokio::time::sleep(pause))
                    .await
                    .ok_or(Fault::Halted)?;
                answer = caller.read(&prior).await;
            }
        }
        let found = match answer {
            Ok(None) => None,
            Ok(Some(seen)) => {
                let mut entry = with_found(&prior, seen.found);
                seen.init_errors.iter().for_each(|problem| self.session.journal.warn(Some(self.urn), problem));
                if !matches!(purpose, Purpose::Recheck) {
                    entry.init_errors = seen.init_errors;
                }
                Some(entry)
            }
            Err(error) if error.kind() == ProviderErrorKind::Unsupported => {
                if let Purpose::Verify { shares_an_id: true } = purpose {
                    let why = "an object with its id was deleted after it was made, and its provider cannot read it";
                    self.session.journal.warn(Some(self.urn), format_args!("{why}; see that it is still there"));
                }
                Some(unread(&prior))
            }
            Err(_) if matches!(purpose, Purpose::Recheck) => return Ok(Outcome::Done),
            Err(error) => return Err(error.into()),
        };
        let change = match (found, purpose) {
            (Some(_), Purpose::Verify { .. }) => None,
            (Some(entry), _) => self.found(stored, &prior, entry, purpose),
            (None, _) => self.gone(&prior, purpose),
        };
        if let Some(change) = change {
            self.store(vec![change]).await?;
        }
        Ok(Outcome::Done)
    }

    fn found(&mut self, stored: &Entry, prior: &Entry, mut entry: Entry, purpose: Purpose) -> Option<Change> {
        let (before, after) = (&prior.object.outputs, &entry.object.outputs);
        if let Purpose::Refresh = purpose {
            let ignored = prior.options.ignore_changes.clone();
            let step = match drift(before, after, &ignored).is_empty() {
                true => Step { effect: Op::Same, ..Step::new(Op::Refresh, self.urn) },
                false => Step { effect: Op::Update, ..Step::new(Op::Refresh, self.urn) }
                    .showing((before.clone(), after.clone()))
                    .detailed(Detail { ignored, ..Detail::default() }),
            };
            self.steps.push(step);
            if !drift(before, after, &[]).is_empty() {
                self.note_drift(Op::Update, prior, after.clone());
            }
        }
        if !before.equivalent(after) || !prior.inputs.equivalent(&entry.inputs) {
            entry.modified = Some(SystemTime::now());
        }
        (entry.pending, entry.pending_secrets) = (None, Map::new());
        (entry != *stored).then(|| Change::Put(Arc::new(entry)))
    }

    fn gone(&mut self, prior: &Entry, purpose: Purpose) -> Option<Change> {
        let hollow = || {
            Change::edit(prior, |entry| {
                (entry.status, entry.pending, entry.pending_secrets) = (Status::Hollow, None, Map::new())
            })
        };
        Some(match purpose {
            // Its very id may be one that was only tried.
            Purpose::Recheck => return None,
            Purpose::Refresh => {
                self.steps.push(Step { effect: Op::Delete, ..Step::new(Op::Refresh, self.urn) });
                self.note_drift(Op::Delete, prior, Map::new());
                Change::Remove(prior.key)
            }
            Purpose::Settle { has_users: true } if prior.status == Status::Live && prior.kind == Kind::Managed => {
                hollow()
            }
            Purpose::Settle { .. } => Change::Remove(prior.key),
            Purpose::Verify { .. } => {
                let id = &prior.object.id;
                let why = "vanished when another resource of its type was deleted, so both named one real object; \
                           run `up` again to make it. To avoid this, give a renamed resource `aliases`, and let one \
                           that keeps its real name be deleted before it is replaced";
                self.session.journal.fail(
                    ErrorKind::Failed,
                    Diagnostic::error(Some(self.urn), format_args!("its new object {id} {why}")),
                );
                hollow()
            }
        })
    }

    fn note_drift(&self, op: Op, prior: &Entry, after: Map) {
        if prior.kind == Kind::Managed && prior.status == Status::Live {
            let drift =
                Drift { op, urn: self.urn.clone(), previous_urn: None, before: prior.object.outputs.clone(), after };
            self.session.journal.edit(|report| report.drift.push(drift));
        }
    }
}

/// What must be assumed of an object that cannot be read: that a change which was cut off is half done.
fn unread(prior: &Entry) -> Entry {
    let mut entry = prior.clone();
    match prior.pending.map(|pending| pending.intent) {
        Some(Intent::Delete) => (entry.object.tainted, entry.in_doubt) = (true, true),
        Some(_) => entry.init_errors = vec!["an update was cut off".into()],
        None => {}
    }
    entry
}
