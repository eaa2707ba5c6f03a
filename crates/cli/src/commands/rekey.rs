//! `state rekey`.
//!
//! The state and the configuration file both hold sealed secrets, and cannot be written as one. A
//! rekey that is cut off between them leaves each under a different passphrase. So each is opened
//! with the old passphrase or else with the new one, and running the command again finishes the job.

use stepwright::keys::Passphrase;
use stepwright::{ErrorKind, Severity, Stack};

use crate::config::ConfigFile;
use crate::failure::{Failure, Result};
use crate::follow::Follower;
use crate::render::note::Note;
use crate::session::{Session, variable};

pub(super) async fn run(session: &Session, with_old: &Stack) -> Result {
    let passphrase = variable("STEPWRIGHT_NEW_PASSPHRASE")?.map(Passphrase::new);
    let passphrase = passphrase.ok_or_else(|| Failure::usage("set STEPWRIGHT_NEW_PASSPHRASE to the new passphrase"))?;
    let engine = session.engine(|usual| usual.keys(passphrase.clone())).await?;
    let with_new = session.stack_in(&engine, &session.project()?)?;

    // In memory first, so that a secret which neither passphrase opens leaves everything as it was.
    let mut config = ConfigFile::read(with_old)?;
    let sealed = config.without_secrets().filtered(|_, value| value.is_secret());
    for key in sealed.keys() {
        let secret = match config.open(with_old, key).await {
            Ok(secret) => secret,
            Err(failure) => config.open(&with_new, key).await.map_err(|_| failure)?,
        };
        config.set(&with_new, key, secret).await?;
    }
    rekey_state(session, [with_old, &with_new], &passphrase).await?;
    if !sealed.is_empty() {
        let advice = "the state has the new passphrase, and that file still the old; \
            once the file can be written, run this command again with the same two passphrases";
        config.save().map_err(|failure| failure.advise(advice))?;
    }
    Note::new(Severity::Info, "from now on, set STEPWRIGHT_PASSPHRASE to the new passphrase").tell();
    Ok(())
}

/// Rekeys the state through the first of `stacks` that can open it. If neither can, the first one's
/// error is reported.
async fn rekey_state(session: &Session, stacks: [&Stack; 2], passphrase: &Passphrase) -> Result {
    let mut refusal = None;
    for stack in stacks {
        let mut follower = Follower::new(session);
        follower.hold_early_errors();
        match follower.apply(stack.rekey(passphrase.clone()), None).await {
            Err(error) if error.kind() == ErrorKind::Secrets => refusal = refusal.or(Some(error)),
            outcome => {
                follower.finish()?;
                return outcome.map(drop).map_err(|error| Failure::of_run(&error));
            }
        }
    }
    refusal.map_or(Ok(()), |error| Err(error.into()))
}
