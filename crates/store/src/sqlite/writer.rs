//! A lease on a local stack: a thread that owns the lock and the database.

use std::sync::{Arc, mpsc};
use std::thread;

use stepwright::async_trait;
use stepwright::store::{Batch, Lease, Result, StoreError, StoreErrorKind};
use tokio::sync::oneshot;

use super::database::Database;
use super::folder::Folder;
use super::lock_file::LockFile;
use crate::fault;

type Reply = oneshot::Sender<Result<()>>;

enum Request {
    Commit(Arc<Batch>),
    Remove(u64),
    Release,
}

pub(super) struct Writer(mpsc::Sender<(Request, Reply)>);

impl Writer {
    pub(super) async fn start(folder: Folder, stack: String, holder: String) -> Result<Writer> {
        let (requests, inbox) = mpsc::channel();
        let (started, start) = oneshot::channel();
        let run = move || match Held::take(&folder, stack, &holder) {
            Ok(held) => {
                let _ = started.send(Ok(()));
                held.serve(&inbox);
            }
            Err(error) => drop(started.send(Err(error))),
        };
        thread::Builder::new().name("sqlite-writer".into()).spawn(run).map_err(fault::failed)?;
        start.await.map_err(stopped)??;
        Ok(Writer(requests))
    }

    async fn ask(&self, request: Request) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        self.0.send((request, reply)).map_err(stopped)?;
        answer.await.map_err(stopped)?
    }
}

fn stopped<E>(_: E) -> StoreError {
    fault::failed("the thread that writes the state has stopped")
}

#[async_trait]
impl Lease for Writer {
    async fn commit(&mut self, batch: Arc<Batch>) -> Result<()> {
        self.ask(Request::Commit(batch)).await
    }

    async fn remove(&mut self, expected: u64) -> Result<()> {
        self.ask(Request::Remove(expected)).await
    }

    async fn release(self: Box<Self>) -> Result<()> {
        self.ask(Request::Release).await
    }
}

struct Held {
    stack: String,
    // Declared before the lock, so that it is closed first.
    database: Database,
    lock: LockFile,
    /// The batch whose last attempt failed in a way that may still have stored it.
    in_doubt: Option<Arc<Batch>>,
    is_erased: bool,
}

impl Held {
    fn take(folder: &Folder, stack: String, holder: &str) -> Result<Held> {
        folder.create()?;
        let lock = LockFile::take(folder.lock_file(&stack), &stack, holder)?;
        Ok(Held { database: Database::open_or_create(folder, &stack)?, stack, lock, in_doubt: None, is_erased: false })
    }

    fn serve(mut self, inbox: &mpsc::Receiver<(Request, Reply)>) {
        let released = loop {
            match inbox.recv() {
                Ok((Request::Commit(batch), reply)) => drop(reply.send(self.commit(batch))),
                Ok((Request::Remove(expected), reply)) => drop(reply.send(self.remove(expected))),
                Ok((Request::Release, reply)) => break Some(reply),
                Err(mpsc::RecvError) => break None,
            }
        };
        if self.is_erased {
            self.database.remove_file();
        }
        self.database.empty_log();
        drop(self);
        if let Some(reply) = released {
            let _ = reply.send(Ok(()));
        }
    }

    fn require_lock(&self) -> Result<()> {
        if self.lock.is_held()? { Ok(()) } else { Err(fault::lock_lost(&self.stack)) }
    }

    fn remove(&mut self, expected: u64) -> Result<()> {
        self.require_lock()?;
        self.database.erase(expected).inspect(|()| self.is_erased = true)
    }

    fn commit(&mut self, batch: Arc<Batch>) -> Result<()> {
        self.require_lock()?;
        let repeated = self.in_doubt.take().is_some_and(|earlier| earlier == batch);
        let outcome = self.database.commit(&batch, repeated);
        if outcome.as_ref().is_err_and(|error| error.kind() == StoreErrorKind::Unavailable) {
            self.in_doubt = Some(batch);
        }
        outcome
    }
}
