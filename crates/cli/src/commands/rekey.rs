//! `state rekey`.
//!
//! The state and the stack's file both hold sealed secrets, and cannot be written as one. The file is written last,
//! and names the new keys only then. Until that, either keys open anything, so running the command again finishes a
//! rekey that was cut off.

use std::sync::Arc;

use stepwright::keys::{KeyService, Passphrase};
use stepwright::{Severity, Value};
use stepwright_yaml::Keys;

use crate::args::Rekey;
use crate::config::ConfigFile;
use crate::failure::{Failure, Result};
use crate::follow::Follower;
use crate::render::note::Note;
use crate::session::{Session, variable};
use crate::storage;

pub(super) async fn run(session: &Session, arguments: Rekey) -> Result {
    let declared = session.declared()?.keys().cloned();
    let (keys, service) = new_keys(session, arguments, declared.as_ref()).await?;
    let stack_with = async |engine| session.stack_in(&engine, &session.project()?);
    let with_new = stack_with(session.engine(|usual| usual.keys(service.clone())).await?).await?;
    let with_either = stack_with(session.engine(|usual| usual.also_open_with(service.clone())).await?).await?;
    session.check_state_is_not_left_behind(&with_either).await?;
    // Someone may be allowed to encrypt with a key and not to decrypt, and would lock themselves out.
    with_new.unseal(&with_new.seal(&Value::Null).await?).await?;

    // In memory first, so that a secret which no keys open leaves everything as it was.
    let mut config = ConfigFile::read(&with_either)?;
    let sealed = config.without_secrets().filtered(|_, value| value.is_secret());
    for key in sealed.keys() {
        config.set(&with_new, key, config.open(&with_either, key).await?).await?;
    }
    let names_keys = *declared.as_ref().unwrap_or(&Keys::Passphrase) != keys;
    if names_keys {
        config.set_keys(&keys)?;
    }
    if with_either.exists().await? {
        Follower::new(session).run(with_either.rekey(service)).await?;
    }
    if names_keys || !sealed.is_empty() {
        let advice = "the state has the new keys, and that file still the old; \
            once the file can be written, run this command again just as before";
        config.save().map_err(|failure| failure.advise(advice))?;
        Note::new(Severity::Info, format_args!("{} has changed, so commit it", config.path.display())).tell();
    }
    if keys == Keys::Passphrase {
        Note::new(Severity::Info, "from now on, set STEPWRIGHT_PASSPHRASE to the new passphrase").tell();
    }
    Ok(())
}

async fn new_keys(session: &Session, arguments: Rekey, declared: Option<&Keys>) -> Result<(Keys, Arc<dyn KeyService>)> {
    let Rekey { kms, wrap, unwrap, key_file } = arguments;
    let commands = wrap.zip(unwrap).map(|(wrap, unwrap)| Keys::commands(wrap, unwrap));
    let flagged = kms.map(Keys::kms).or(commands).or(key_file.then_some(Keys::KeyFile));
    let keys = match (flagged, variable("STEPWRIGHT_NEW_PASSPHRASE")?) {
        (Some(_), Some(_)) => return Err(Failure::usage("a flag names the new keys, so unset STEPWRIGHT_NEW_PASSPHRASE")),
        (None, Some(passphrase)) => return Ok((Keys::Passphrase, Arc::new(Passphrase::new(passphrase)))),
        (flagged, None) => flagged.or(declared.cloned()).ok_or_else(|| {
            Failure::usage("set STEPWRIGHT_NEW_PASSPHRASE to the new passphrase, or pass `--kms KEY`, or `--wrap COMMAND --unwrap COMMAND`")
        })?,
    };
    let service = storage::key_service(&keys, &session.folder, &*session.store().await?)?;
    Ok((keys, service))
}
