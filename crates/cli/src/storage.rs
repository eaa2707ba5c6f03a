//! Where the state is, and which keys protect it: by the flags, the environment, the stack's file and the program file.

use std::collections::HashMap;
use std::path::{Path, PathBuf, absolute};
use std::sync::{Arc, Mutex};

use stepwright::keys::{KeyContext, KeyError, KeyService, Passphrase};
use stepwright::store::Store;
use stepwright::{Engine, Severity, Stack, async_trait};
use stepwright_store::{KeyCommands, Kms};
use stepwright_yaml::{Keys, ProgramFile, Storage};

use crate::config;
use crate::failure::{Context, Failure, Result};
use crate::render::note::Note;
use crate::session::variable;
use crate::terminal::leave_to_helper;

/// The folder's own store.
pub(crate) const OWN_STORE: &str = ".stepwright";

/// What the files in a program's folder say, with the stack's own before the program's.
pub(crate) struct Declared(Vec<(PathBuf, Storage)>);

/// A store other than the folder's own.
#[derive(Clone)]
pub(crate) struct Location {
    text: String,
    /// Where a relative path starts.
    base: PathBuf,
    /// The file that names it, unless a flag or a variable does.
    pub file: Option<PathBuf>,
}

impl Declared {
    pub(crate) fn read(folder: &Path, stack: &str) -> Result<Declared> {
        let files = [Some(folder.join(config::file_name(folder, stack))), ProgramFile::find(folder)];
        let files = files.into_iter().flatten().filter(|path| path.exists());
        let short = |path: PathBuf| path.strip_prefix(".").map(PathBuf::from).unwrap_or(path);
        files.map(short).map(|path| Ok((path.clone(), Storage::load(path)?))).collect::<Result<_>>().map(Declared)
    }

    pub(crate) fn keys(&self) -> Option<&Keys> {
        self.0.iter().find_map(|(_, storage)| storage.keys.as_ref())
    }

    pub(crate) fn backend(&self, folder: &Path) -> Result<Option<Location>> {
        let named = self.0.iter().find_map(|(file, storage)| Some((file, storage.backend.as_ref()?)));
        let Some((file, url)) = named else { return Ok(None) };
        let is_ours = ["s3://", "postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme));
        if !is_ours && file.file_stem().is_some_and(|stem| stem == "Pulumi") {
            let why = "it is neither on S3 nor in PostgreSQL, so the state is not kept there";
            Note::new(Severity::Warning, format_args!("`backend` in {} has no effect: {why}", file.display())).tell();
            return Ok(None);
        }
        // A bucket's name without its `s3://` would quietly become a folder with an empty state.
        if !url.contains("://") && !url.starts_with(['.', '/']) {
            return Err(Failure::new(format_args!("the `url` of the `backend` in {} names no store", file.display()))
                .advise("write s3://BUCKET/PREFIX, postgres://HOST/DATABASE, or ./FOLDER"));
        }
        let text = url.strip_prefix("file://").unwrap_or(url).to_owned();
        Ok(Some(Location { text, base: folder.into(), file: Some(file.clone()) }))
    }
}

impl Location {
    /// From a flag or a variable.
    pub(crate) fn given(text: String) -> Result<Location> {
        Ok(Location { text, base: absolute(".").context("cannot find this folder")?, file: None })
    }

    pub(crate) async fn open(&self) -> Result<Arc<dyn Store>> {
        let named = self.file.iter().map(|file| format!(" that {} names", file.display())).collect::<String>();
        stepwright_store::open(&self.text, &self.base).await.context(format_args!("cannot open the state{named}"))
    }
}

pub(crate) fn passphrase() -> Result<Option<Passphrase>> {
    Ok(variable("STEPWRIGHT_PASSPHRASE")?.map(Passphrase::new))
}

/// The service that a file names. A passphrase that is not set is missed only once a secret needs it.
pub(crate) fn key_service(keys: &Keys, folder: &Path, store: &dyn Store) -> Result<Arc<dyn KeyService>> {
    Ok(match keys {
        Keys::Kms { key, .. } => Remembering::over(Kms::new(key)),
        Keys::Commands { wrap, unwrap, .. } => Remembering::over(KeyCommands::new(wrap, unwrap).in_folder(folder)),
        Keys::KeyFile => {
            store.fallback_keys().ok_or_else(|| Failure::new("only a store in a folder has a key file"))?
        }
        _ => Arc::new(passphrase()?.unwrap_or_else(|| Passphrase::new(""))),
    })
}

/// What opens secrets beside the stack's own keys: those of another stack, or from before a rekey.
pub(crate) fn other_key_services() -> Result<Vec<Arc<dyn KeyService>>> {
    let passphrase = passphrase()?.map(|it| Arc::new(it) as Arc<dyn KeyService>);
    Ok(passphrase.into_iter().chain([Remembering::over(Kms::for_opening())]).collect())
}

/// The stacks of this name that have resources in an engine's store, whatever their project.
pub(crate) async fn stacks_with_resources(engine: &Engine, name: &str) -> Result<Vec<Stack>> {
    let mut found = Vec::new();
    for stack in engine.stacks().await?.into_iter().filter(|it| it.name() == name) {
        if !stack.snapshot_without_secrets().await?.is_empty() {
            found.push(stack);
        }
    }
    Ok(found)
}

/// Asks a service once for each key, however many runs a command makes, since each question may prompt a person.
struct Remembering<K> {
    service: K,
    unwrapped: Mutex<HashMap<Vec<u8>, Vec<u8>>>,
}

impl<K: KeyService> Remembering<K> {
    fn over(service: K) -> Arc<dyn KeyService> {
        Arc::new(Remembering { service, unwrapped: Mutex::default() })
    }
}

#[async_trait]
impl<K: KeyService> KeyService for Remembering<K> {
    fn scheme(&self) -> &str {
        self.service.scheme()
    }

    async fn wrap_key(&self, key: &[u8], context: &KeyContext) -> std::result::Result<Vec<u8>, KeyError> {
        leave_to_helper(self.service.wrap_key(key, context)).await
    }

    async fn unwrap_key(&self, wrapped: &[u8], context: &KeyContext) -> std::result::Result<Vec<u8>, KeyError> {
        let unwrapped = || self.unwrapped.lock().expect("nothing panics while it holds this");
        if let Some(key) = unwrapped().get(wrapped) {
            return Ok(key.clone());
        }
        let key = leave_to_helper(self.service.unwrap_key(wrapped, context)).await?;
        unwrapped().insert(wrapped.into(), key.clone());
        Ok(key)
    }
}
