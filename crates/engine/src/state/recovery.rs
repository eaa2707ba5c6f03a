//! Results that the store would not take, kept in a file for the next run.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, iter};

use stepwright_model::{Key, Urn};

use super::{Change, State};
use crate::cipher::Cipher;
use crate::format::{damaged, recovery};
use crate::reporter::Reporter;
use crate::state::StoredStack;
use crate::{Code, Diagnostic, Error};

/// The result of one attempt at a change.
#[derive(Clone)]
pub(crate) struct Unsaved {
    pub urn: Urn,
    pub key: Key,
    pub attempt: u64,
    pub changes: Vec<Change>,
}

/// Where one stack's recovery files go.
#[derive(Clone)]
pub(crate) struct Recovery {
    /// The second is for when the disk that filled up holds the first.
    folders: [PathBuf; 2],
}

impl Recovery {
    pub(crate) fn of(own: PathBuf, state: &State) -> Recovery {
        // A lineage can come from an imported file, so it is not trusted as a path.
        let lineage: String = state.meta.lineage.chars().filter(char::is_ascii_alphanumeric).collect();
        Recovery {
            folders: [own, std::env::temp_dir()].map(|base| base.join(format!("stepwright-recovery-{lineage}"))),
        }
    }

    /// Writes all of a run's unsaved results, in place of any that it wrote before.
    pub(crate) async fn save(&self, run: u32, results: &[Unsaved], cipher: &Cipher) -> io::Result<PathBuf> {
        let bytes = recovery::encode(results, cipher);
        let [own, spare] = self.folders.clone();
        let save = move || write_durably(&own, run, &bytes).or_else(|_| write_durably(&spare, run, &bytes));
        tokio::task::spawn_blocking(save).await?
    }

    /// Applies each saved result whose own intent is still pending, and reports the others. Returns
    /// the files, to [discard](Self::discard) once the state is written.
    pub(crate) async fn take_up(
        &self,
        stack: &StoredStack,
        state: &mut State,
        reporter: &Reporter,
    ) -> Result<Vec<PathBuf>, Error> {
        let mut taken = Vec::new();
        for (path, bytes) in read_all(&self.folders) {
            let (what, cipher) = (format!("the recovery file {}", path.display()), state.cipher(stack).await?);
            match bytes.map_err(|cause| damaged(&what, cause)).and_then(|it| recovery::decode(&what, &it, &cipher)) {
                Ok(results) => {
                    results.into_iter().for_each(|result| take_up(result, state, reporter));
                    taken.push(path);
                }
                // Its changes are still pending, so nothing is lost by going on without it.
                Err(error) => {
                    reporter.say(Diagnostic::warning(Code::Recovery, format_args!("{error}; it is left where it is")))
                }
            }
        }
        Ok(taken)
    }

    pub(crate) fn discard(files: &[PathBuf]) {
        for file in files {
            fs::remove_file(file).ok();
            file.parent().map(fs::remove_dir);
        }
    }
}

fn take_up(result: Unsaved, state: &mut State, reporter: &Reporter) {
    let entry = state.snapshot.get(result.key);
    if entry.and_then(|entry| entry.pending).is_some_and(|pending| pending.attempt == result.attempt) {
        state.apply(&result.changes);
        let message = "took up a result that an earlier run could not store";
        return reporter.say(Diagnostic::info(Code::Recovery, message).about(&result.urn));
    }
    let put = |change: &Change| match change {
        Change::Put(put) if put.key == result.key && put.exists() => Some(put.object.id.clone()),
        _ => None,
    };
    // Nothing is amiss if the store took the result after all, or if the attempt left no object.
    if let Some(id) = result.changes.iter().find_map(put).filter(|id| entry.is_none_or(|entry| entry.object.id != *id))
    {
        let message = format!(
            "an earlier run could not store the object with the id {id}, and the state has moved on since; if that object still exists, import or delete it"
        );
        reporter.say(Diagnostic::warning(Code::Recovery, message).about(&result.urn));
    }
}

/// The recovery files in some folders, oldest first, each with its bytes.
fn read_all(folders: &[PathBuf]) -> Vec<(PathBuf, io::Result<Vec<u8>>)> {
    let listed = folders.iter().flat_map(fs::read_dir).flatten().flatten().map(|item| item.path());
    let files: BTreeSet<PathBuf> = listed.filter(|path| path.extension().is_some_and(|it| it == "json")).collect();
    files.into_iter().map(|path| (path.clone(), fs::read(path))).collect()
}

fn write_durably(folder: &Path, run: u32, bytes: &[u8]) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let path = folder.join(format!("{run:08x}.json"));
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    iter::once(folder).chain(folder.parent()).try_for_each(|folder| fs::File::open(folder)?.sync_all())?;
    Ok(path)
}
