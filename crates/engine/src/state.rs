//! A stack's state in memory, and the rows that it is read from and written to.

mod edit;
mod keyring;
mod lookup;
mod outputs;
mod recovery;
mod restore;
mod stack;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use stepwright_model::{Entry, Key, Map, Snapshot};

pub(crate) use edit::Edit;
pub(crate) use keyring::Keyring;
pub(crate) use lookup::{DisplayNames, cut_off_create, find, left_pending, users_through_groups};
pub(crate) use outputs::{Neighbours, StoredOutputs};
pub(crate) use recovery::{Recovery, Unsaved};
pub(crate) use stack::StoredStack;

use crate::cipher::{Cipher, random_bytes};
use crate::format::{self, Codec, EntryRow, Format, Kept, Meta, OutputsRow, WrappedKey, damaged};
use crate::store::{Batch, Contents, Row, Store};
use crate::{Code, Error, Remedy};

const PREFIX: &str = "s/";
const META: &str = "s/meta";
const OUTPUTS: &str = "s/outputs";
const ENTRIES: &str = "s/e/";

fn row_name(key: Key) -> String {
    [ENTRIES, &hex::encode(key.0.to_be_bytes())].concat()
}

/// What describes a stack, without reading its entries; `None` if it was never written.
pub(crate) async fn meta(stack: &StoredStack) -> Result<Option<Meta>, Error> {
    meta_in(&stack.store.load(&stack.to_string(), META).await?, &format!("the state of {stack}"))
}

fn meta_in(contents: &Contents, what: &str) -> Result<Option<Meta>, Error> {
    match contents.rows.iter().find(|row| row.name == META) {
        Some(row) => Format::State.read(what, &row.bytes).map(Some),
        None if contents.sequence == 0 => Ok(None),
        None => Err(damaged(what, "the row that describes it is missing")),
    }
}

pub(crate) struct State {
    pub meta: Meta,
    pub snapshot: Snapshot,
    pub kept: Kept,
    sequence: u64,
    cipher: Option<Cipher>,
    unwritten: Unwritten,
}

/// What differs from the store.
#[derive(Default)]
struct Unwritten {
    /// Each with its row, if that has been [encoded ahead](State::encode_ahead).
    entries: BTreeMap<Key, Option<Vec<u8>>>,
    outputs: bool,
    meta: bool,
    puts: Vec<Row>,
    deletes: BTreeSet<String>,
}

impl Unwritten {
    fn add(&mut self, keys: impl IntoIterator<Item = Key>) {
        self.entries.extend(keys.into_iter().map(|key| (key, None)));
    }
}

/// Entries as a commit leaves them, with `None` for each that it removes.
pub(crate) type ChangedEntries = Vec<(Key, Option<Arc<Entry>>)>;

/// A change to a snapshot. It records the resulting state, and not the step that led there.
#[derive(Clone)]
pub(crate) enum Change {
    Put(Arc<Entry>),
    Remove(Key),
    Outputs(Map),
    Origin(Map),
}

impl Change {
    pub(crate) fn edit(entry: &Entry, edit: impl FnOnce(&mut Entry)) -> Change {
        let mut entry = entry.clone();
        edit(&mut entry);
        Change::Put(Arc::new(entry))
    }
}

/// Names one version of one stack's state.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Basis {
    pub lineage: String,
    pub sequence: u64,
    /// The sequence starts again in another store; this does not.
    pub runs: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SecretAccess {
    /// Open them, fetching the key only if there are any.
    Open,
    Withheld,
}

impl State {
    /// State that belongs to no store, for a preview to change.
    pub(crate) fn in_memory(snapshot: Snapshot) -> State {
        let (meta, kept, unwritten) = Default::default();
        State { meta, snapshot, kept, sequence: 0, cipher: None, unwritten }
    }

    pub(crate) async fn load(stack: &StoredStack, secrets: SecretAccess) -> Result<State, Error> {
        let contents = stack.store.load(&stack.to_string(), PREFIX).await?;
        let what = format!("the state of {stack}");
        let meta = meta_in(&contents, &what)?.unwrap_or_default();
        let mut state = State { meta, sequence: contents.sequence, ..State::in_memory(Snapshot::default()) };
        let codec = match secrets == SecretAccess::Open && contents.rows.iter().any(|row| Codec::needs_key(&row.bytes))
        {
            true => Codec::Sealed(state.cipher(stack).await?),
            false => Codec::Withheld,
        };
        let (mut reader, mut entries, mut outputs) = (codec.reader(), Vec::new(), Default::default());
        for row in contents.rows {
            let broken = |cause: String| damaged(&what, format_args!("in the row {}: {cause}", row.name));
            let malformed = |cause: serde_json::Error| broken(cause.to_string());
            if row.name.starts_with(ENTRIES) {
                let stored: EntryRow = serde_json::from_slice(&row.bytes).map_err(malformed)?;
                let (entry, rest) = stored.decode(&mut reader).map_err(broken)?;
                if row.name != row_name(entry.key) {
                    return Err(broken(format!("it holds the entry with the key {}", entry.key.0)));
                }
                state.kept.entries.extend((!rest.is_empty()).then_some((entry.key, rest)));
                entries.push(Arc::new(entry));
            } else if row.name == OUTPUTS {
                let stored: OutputsRow = serde_json::from_slice(&row.bytes).map_err(malformed)?;
                outputs = stored.decode(&mut reader).map_err(broken)?;
            }
            tokio::task::coop::consume_budget().await;
        }
        state.snapshot = entries.into_iter().collect();
        (state.snapshot.outputs, state.snapshot.origin, state.kept.outputs) = outputs;
        Ok(state)
    }

    pub(crate) fn checked(self) -> Result<State, Error> {
        self.snapshot.check().map_err(|fault| {
            let advice = "a repair drops edges that lead nowhere; for other damage, mend an export and restore it";
            Error::new(Code::Corrupt, format_args!("the state is not whole: {fault}; {advice}")).with(Remedy::Repair)
        })?;
        Ok(self)
    }

    pub(crate) fn basis(&self) -> Basis {
        Basis { lineage: self.meta.lineage.clone(), sequence: self.sequence, runs: self.meta.runs }
    }

    /// The stack's data key, made now if it has none.
    pub(crate) async fn cipher(&mut self, stack: &StoredStack) -> Result<Cipher, Error> {
        let cipher = match (&self.cipher, &self.meta.key) {
            (Some(cipher), _) => cipher.clone(),
            (None, Some(key)) => stack.keyring.open(key, stack).await?,
            (None, None) => {
                let (key, cipher) = stack.keyring.generate(stack).await?;
                self.meta.key = Some(key);
                cipher
            }
        };
        Ok(self.cipher.insert(cipher).clone())
    }

    /// The data key, if it has been opened or made.
    pub(crate) fn opened_cipher(&self) -> Option<Cipher> {
        self.cipher.clone()
    }

    /// Counts a new run that writes. Its first commit records that.
    pub(crate) fn begin_run(&mut self) {
        if self.meta.lineage.is_empty() {
            self.meta.lineage = hex::encode(random_bytes::<16>());
        }
        (self.meta.format, self.meta.runs, self.unwritten.meta) = (Format::State.version(), self.next_run(), true);
    }

    /// The number of the run after the last. A run's keys start with its number, so none is reused.
    pub(crate) fn next_run(&self) -> u32 {
        let newest = self.snapshot.entries().next_back().map_or(0, |entry| (entry.key.0 >> 32) as u32);
        self.meta.runs.max(newest).saturating_add(1)
    }

    /// Has everything sealed afresh under another key.
    pub(crate) fn rekey(&mut self, key: WrappedKey, cipher: Cipher) {
        (self.meta.key, self.cipher) = (Some(key), Some(cipher));
        self.touch_all();
    }

    fn touch_all(&mut self) {
        self.unwritten.add(self.snapshot.entries().map(|entry| entry.key));
        self.unwritten.outputs = true;
    }

    /// The one way in which a snapshot changes, whether in a run, a preview or a recovery. Gives whether it did.
    pub(crate) fn apply(&mut self, changes: &[Change]) -> bool {
        let mut has_changed = false;
        for change in changes {
            match change {
                Change::Put(entry) => {
                    let entry = self.without_lost_edges(entry);
                    if self.snapshot.get(entry.key) == Some(&entry) {
                        continue;
                    }
                    self.unwritten.add([entry.key]);
                    self.snapshot.put(entry);
                }
                Change::Remove(key) => {
                    self.unwritten.add([*key]);
                    self.unwritten.add(self.snapshot.remove(*key));
                }
                Change::Outputs(outputs) if *outputs == self.snapshot.outputs => continue,
                Change::Outputs(outputs) => (self.snapshot.outputs, self.unwritten.outputs) = (outputs.clone(), true),
                Change::Origin(origin) => (self.snapshot.origin, self.unwritten.outputs) = (origin.clone(), true),
            }
            has_changed = true;
        }
        has_changed
    }

    /// A worker's copy of an entry may still have edges to ones that have been removed since.
    fn without_lost_edges(&self, entry: &Arc<Entry>) -> Arc<Entry> {
        let exists = |key| self.snapshot.get(key).is_some();
        if entry.edges.targets().all(exists) {
            return entry.clone();
        }
        let mut entry = Entry::clone(entry);
        if entry.edges.parent.is_some_and(|parent| !exists(parent)) {
            entry.edges.parent = self.snapshot.get(entry.key).and_then(|stored| stored.edges.parent);
        }
        entry.edges.retain(exists);
        Arc::new(entry)
    }

    /// Adds a row of history to the next batch.
    pub(crate) fn record(&mut self, row: Row) {
        self.unwritten.deletes.remove(&row.name);
        self.unwritten.puts.retain(|queued| queued.name != row.name);
        self.unwritten.puts.push(row);
    }

    /// Whether an entry or the outputs differ from the store's.
    pub(crate) fn has_changes(&self) -> bool {
        !self.unwritten.entries.is_empty() || self.unwritten.outputs
    }

    /// A copy for a preview to change.
    pub(crate) fn copy_in_memory(&self) -> State {
        let meta = Meta { lineage: self.meta.lineage.clone(), runs: self.meta.runs, ..Meta::default() };
        State { meta, ..State::in_memory(self.snapshot.clone()) }
    }

    pub(crate) fn sequence(&self) -> u64 {
        self.sequence
    }

    /// Encodes the rows of the entries that have changed, so that the next batch is ready sooner.
    pub(crate) fn encode_ahead(&mut self) {
        let Some(codec) = self.cipher.clone().map(Codec::Sealed) else { return };
        for (key, row) in self.unwritten.entries.iter_mut().filter(|(_, row)| row.is_none()) {
            *row = self.snapshot.get(*key).map(|entry| EntryRow::bytes(entry, self.kept.entries.get(key), &codec));
        }
    }

    /// The entries that have changed since the last call, and the batch that stores every change. There is no batch
    /// unless the state `has_a_store` and its data key has been opened.
    pub(crate) fn take_changes(&mut self, has_a_store: bool) -> (ChangedEntries, Option<Batch>) {
        if has_a_store {
            self.encode_ahead();
        }
        let Unwritten { entries, outputs, meta, mut puts, deletes } = std::mem::take(&mut self.unwritten);
        let changed = entries.keys().map(|key| (*key, self.snapshot.get(*key).cloned())).collect();
        let Some(codec) = self.cipher.clone().filter(|_| has_a_store).map(Codec::Sealed) else {
            return (changed, None);
        };
        let mut deletes = Vec::from_iter(deletes);
        for (key, row) in entries {
            match row {
                Some(bytes) => puts.push(Row { name: row_name(key), bytes }),
                None => deletes.push(row_name(key)),
            }
        }
        if outputs {
            let row = OutputsRow::encode(&self.snapshot.outputs, &self.snapshot.origin, &self.kept.outputs, &codec);
            puts.push(Row { name: OUTPUTS.into(), bytes: format::to_bytes(&row) });
        }
        if meta {
            puts.push(Row { name: META.into(), bytes: format::to_bytes(&self.meta) });
        }
        self.sequence += 1;
        (changed, Some(Batch::new(self.sequence - 1, puts, deletes)))
    }
}
