//! `state`, and those of its commands that change something.

use stepwright::keys::Passphrase;
use stepwright::{Severity, Stack};

use super::{history, inspect, program};
use crate::args::State;
use crate::config::ConfigFile;
use crate::failure::{Failure, Result};
use crate::follow::Follower;
use crate::render::note::Note;
use crate::session::{Session, absence, variable};
use crate::{formats, terminal};

pub(super) async fn run(session: &Session, command: State) -> Result {
    let stack = session.stack().await?;
    // A stack that was never deployed may still take in a state, and have secrets in its configuration.
    if !matches!(command, State::Import { .. } | State::Rekey)
        && let Some(absence) = absence(&stack).await?
    {
        match command {
            State::List { .. } | State::Check | State::History { .. } | State::Export { .. } => {
                Note::new(Severity::Warning, absence).tell();
            }
            _ => return Err(Failure::new(absence)),
        }
    }
    let edit = match command {
        State::List { json } => return inspect::list(&stack, json).await,
        State::Show { name, showing } => return inspect::show(&stack, &name, showing).await,
        State::Check => return inspect::check(&stack).await,
        State::History { json } => return history::run(&stack, json).await,
        State::Rekey => return rekey(session, &stack).await,
        State::Export { format, show_secrets } => {
            return terminal::print(&format!("{}\n", formats::export(&stack, format, show_secrets).await?.trim_end()));
        }
        State::Import { file, force } => formats::import(&stack, &file, force)?,
        State::Remove { name } => stack.forget(&name),
        State::Rename { old, new } => stack.rename(&old, &new),
        State::Unprotect { name } => stack.unprotect(&name),
        State::Repair => stack.repair(),
        State::Resolve { name, id: None, .. } => stack.resolve_absent(&name),
        State::Resolve { name, id: Some(id), settings, .. } => {
            let loaded = program::load_for_settings(&session.project()?, &stack, &settings).await?;
            program::attach(stack.resolve(&name, id), loaded.as_ref(), &settings)
        }
    };
    Follower::new(&session.interrupts).run(edit).await.map(drop)
}

/// The configuration's secrets are sealed afresh too, or the new passphrase would not open them.
async fn rekey(session: &Session, stack: &Stack) -> Result {
    let passphrase = variable("STEPWRIGHT_NEW_PASSPHRASE")?.map(Passphrase::new);
    let passphrase = passphrase.ok_or_else(|| Failure::usage("set STEPWRIGHT_NEW_PASSPHRASE to the new passphrase"))?;
    let engine = session.engine(|usual| usual.keys(passphrase.clone())).await?;
    let rekeyed = session.stack_in(&engine, &session.project()?)?;
    let mut config = ConfigFile::read(stack)?;
    let secrets = config.open_all(stack).await?.filtered(|_, value| value.is_secret());
    for (key, value) in secrets.iter() {
        config.set(&rekeyed, key, value.clone()).await?;
    }
    Follower::new(&session.interrupts).run(stack.rekey(passphrase)).await?;
    if !secrets.is_empty() {
        let advice = "the state has the new passphrase, and that file still the old; set its secrets again";
        config.save().map_err(|failure| failure.advise(advice))?;
    }
    Note::new(Severity::Info, "from now on, set STEPWRIGHT_PASSPHRASE to the new passphrase").tell();
    Ok(())
}
