//! The key that protects a local store's secrets when there is no passphrase.

use std::fs;
use std::path::Path;

use stepwright::async_trait;
use stepwright::keys::{KeyContext, KeyError, KeyService, RawKey};
use stepwright::store::Result;
use zeroize::Zeroizing;

use super::folder::{Folder, if_present, io_fault};
use crate::{blocking, fault, format};

/// The file is one line: this word, the format version, and 32 bytes in hex.
const LABEL: &str = "stepwright-key";

pub(super) struct KeyFile(pub(super) Folder);

#[async_trait]
impl KeyService for KeyFile {
    fn scheme(&self) -> &str {
        "key file"
    }

    async fn wrap_key(&self, key: &[u8], context: &KeyContext) -> std::result::Result<Vec<u8>, KeyError> {
        let folder = self.0.clone();
        let read_or_create = move || {
            if !folder.key_file().exists() {
                create(&folder)?;
            }
            read(&folder.key_file())
        };
        blocking(read_or_create).await.map_err(KeyError::new)?.wrap_key(key, context).await
    }

    async fn unwrap_key(&self, wrapped: &[u8], context: &KeyContext) -> std::result::Result<Vec<u8>, KeyError> {
        let path = self.0.key_file();
        let key = blocking(move || read(&path)).await.map_err(KeyError::new)?;
        let name_the_file = |error| KeyError::new(format_args!("{}: {error}", self.0.key_file().display()));
        key.unwrap_key(wrapped, context).await.map_err(name_the_file)
    }
}

fn create(folder: &Folder) -> Result<()> {
    let mut key = Zeroizing::new([0; 32]);
    getrandom::fill(&mut *key).map_err(fault::failed)?;
    let digits = Zeroizing::new(hex::encode(key.as_slice()));
    let line = Zeroizing::new(format!("{LABEL} {} {}\n", format::VERSION, *digits));
    folder.create()?;
    folder.publish(folder.draft(line.as_bytes())?, &folder.key_file())
}

fn read(path: &Path) -> Result<RawKey> {
    let place = path.display();
    let Some(bytes) = if_present(fs::read(path)).map_err(io_fault(path))?.map(Zeroizing::new) else {
        return Err(fault::failed(format_args!(
            "the key file {place} is missing, and the stack's secrets cannot be read without it: \
             copy it from where the state was made, or from a backup"
        )));
    };
    let damaged = || fault::corrupt(&place, "it is not a key file");
    let text = str::from_utf8(&bytes).map_err(|_| damaged())?;
    let mut words = text.trim_start_matches('\u{feff}').strip_prefix(LABEL).ok_or_else(damaged)?.split_whitespace();
    format::check_version(&place, words.next().and_then(|word| word.parse().ok()).ok_or_else(damaged)?)?;
    let mut key = Zeroizing::new([0; 32]);
    hex::decode_to_slice(words.next().unwrap_or_default(), &mut *key).map_err(|_| damaged())?;
    Ok(RawKey::new(&key))
}
