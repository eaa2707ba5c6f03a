//! The local store: a folder with one SQLite database and one lock file for each stack.
//!
//! Stacks share no file, so a busy or stalled writer of one never delays another.

mod database;
mod folder;
mod key_file;
mod lock_file;
mod writer;

use std::path::Path;
use std::sync::Arc;

use stepwright::async_trait;
use stepwright::keys::KeyService;
use stepwright::store::{Contents, Lease, Result, Store};

use crate::blocking;
use database::Database;
use folder::Folder;
use key_file::KeyFile;
use writer::Writer;

/// Keeps state in a folder on this machine, for any number of stacks and processes.
#[derive(Clone, Debug)]
pub struct Sqlite {
    folder: Folder,
}

impl Sqlite {
    /// The store in `folder`. A folder that does not exist is made when a stack is first locked.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), stepwright::BoxError> {
    /// let store = stepwright_store::Sqlite::open(".stepwright").await?;
    /// let engine = stepwright::Engine::builder().store(store).build()?;
    /// assert!(engine.stacks().await?.is_empty());
    /// # Ok(())
    /// # }
    /// ```
    pub async fn open(folder: impl AsRef<Path>) -> Result<Sqlite> {
        let path = folder.as_ref().to_owned();
        Ok(Sqlite { folder: blocking(move || Folder::at(&path)).await? })
    }
}

#[async_trait]
impl Store for Sqlite {
    async fn load(&self, stack: &str, prefix: &str) -> Result<Contents> {
        let (path, stack, prefix) = (self.folder.database(stack), stack.to_owned(), prefix.to_owned());
        blocking(move || match Database::open(&path)? {
            Some(database) => database.load(&stack, &prefix),
            None => Ok(Contents::default()),
        })
        .await
    }

    async fn lock(&self, stack: &str, holder: &str) -> Result<Box<dyn Lease>> {
        Ok(Box::new(Writer::start(self.folder.clone(), stack.into(), holder.into()).await?))
    }

    async fn stacks(&self) -> Result<Vec<String>> {
        let folder = self.folder.clone();
        blocking(move || {
            let mut names = Vec::new();
            for path in folder.databases()? {
                let head = Database::open(&path)?.map(|database| database.head()).transpose()?;
                names.extend(head.filter(|head| head.sequence > 0).map(|head| head.stack));
            }
            names.sort();
            Ok(names)
        })
        .await
    }

    fn fallback_keys(&self) -> Option<Arc<dyn KeyService>> {
        Some(Arc::new(KeyFile(self.folder.clone())))
    }
}
