//! What the cloud saw.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use stepwright::{Urn, Value};

use super::{Fault, Refusal};

/// The provider's method of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each is the method of that name")]
#[non_exhaustive]
pub enum Method {
    Plan,
    Create,
    Update,
    Delete,
    Read,
    Import,
}

impl Method {
    /// Whether it may change an object.
    pub fn is_change(self) -> bool {
        matches!(self, Method::Create | Method::Update | Method::Delete)
    }
}

/// One call that has ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Record {
    /// What was asked for.
    pub method: Method,
    /// For which resource.
    pub urn: Urn,
    /// The id of the object that it named or made, or null.
    pub id: Value,
    /// The [tick](super::Cloud::tick) at which it began.
    pub began: u64,
    /// The tick at which it returned or was dropped.
    pub ended: u64,
    /// It did what was asked, whatever it answered.
    pub took_effect: bool,
    /// It was a delete ahead of a replacement.
    pub ahead_of_replacement: bool,
    /// The id of another object that it overwrote or deleted, because that had the same `uniqueName`.
    pub also_destroyed: Option<String>,
    /// How it was spoilt.
    pub fault: Option<Fault>,
    /// Why the cloud would not do it.
    pub refusal: Option<Refusal>,
}

#[derive(Debug)]
pub(super) struct Log {
    records: Option<Mutex<Vec<Record>>>,
    ticks: AtomicU64,
}

/// A call under way. Dropping it records the call, so one that panics or is abandoned is seen too.
pub(super) struct OpenRecord<'a> {
    log: &'a Log,
    pub record: Record,
}

impl Log {
    pub(super) fn new(is_kept: bool) -> Log {
        Log { records: is_kept.then(Mutex::default), ticks: AtomicU64::new(1) }
    }

    pub(super) fn tick(&self) -> u64 {
        self.ticks.fetch_add(1, Ordering::SeqCst)
    }

    pub(super) fn take(&self) -> Vec<Record> {
        self.records.as_ref().map(|records| std::mem::take(&mut *records.lock())).unwrap_or_default()
    }

    pub(super) fn open(&self, method: Method, urn: &Urn, id: &Value) -> OpenRecord<'_> {
        let record = Record {
            method,
            urn: urn.clone(),
            id: id.clone(),
            began: self.tick(),
            ended: 0,
            took_effect: false,
            ahead_of_replacement: false,
            also_destroyed: None,
            fault: None,
            refusal: None,
        };
        OpenRecord { log: self, record }
    }
}

impl Drop for OpenRecord<'_> {
    fn drop(&mut self) {
        if let Some(records) = &self.log.records {
            let mut records = records.lock();
            records.push(Record { ended: self.log.tick(), ..self.record.clone() });
        }
    }
}
