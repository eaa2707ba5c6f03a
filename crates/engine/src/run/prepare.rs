//! Loading the state for a run, and the edits that need no more than that.

use std::path::PathBuf;

use super::{Command, Request};
use crate::Error;
use crate::journal::Journal;
use crate::stack::Edit;
use crate::state::{Basis, Keyring, Recovery, Secrets, State};
use crate::wording::command;

pub(super) struct Prepared {
    pub state: State,
    pub basis: Basis,
    pub recovered: Vec<PathBuf>,
    /// What an edit did.
    pub note: Option<String>,
}

/// Everything that can refuse a run before it writes.
pub(super) async fn prepare(request: &mut Request, journal: &Journal) -> Result<Prepared, Error> {
    let stack = request.stack.clone();
    let mut state = State::load(&stack, Secrets::Open).await?;
    let basis = state.basis();
    request.adopt_plan(&basis)?;
    if !request.preview {
        state.cipher(&stack).await?;
        warn_of_another_scheme(request, &state, journal);
    }
    let recovered = Recovery::of(&stack, &state).take_up(&stack, &mut state, journal).await?;
    if !matches!(request.command, Command::Edit(Edit::Repair) | Command::Restore(_)) {
        state = state.checked(&stack)?;
    }
    let note = match &request.command {
        Command::Edit(edit) => {
            let (changes, note) = edit.changes(&stack, &state.snapshot)?;
            state.apply(&changes);
            state = state.checked(&stack)?;
            Some(note)
        }
        Command::Rekey(keys) => {
            let (key, cipher) = Keyring::new(Some(keys.clone()), None).generate(&stack).await?;
            state.rekey(key, cipher);
            Some(format!("sealed every secret afresh, with the new {}", keys.scheme()))
        }
        Command::Restore(incoming) => {
            state.restore(&stack, incoming, request.overwrite, journal).await?;
            Some(format!("resources imported: {}", state.snapshot.entries().filter(|it| !it.urn.is_provider()).count()))
        }
        Command::Resolve { name, id: None } => Some(format!("told that the create of {name} made nothing")),
        _ => None,
    };
    if !request.preview {
        state.begin_run();
    }
    Ok(Prepared { state, basis, recovered, note })
}

fn warn_of_another_scheme(request: &Request, state: &State, journal: &Journal) {
    let stored = state.meta.key.as_ref().map(|key| key.scheme.as_str());
    if let (Some(stored), Some(given)) = (stored, request.stack.keyring().scheme())
        && stored != given
        && !matches!(request.command, Command::Rekey(_))
    {
        let rekey = command(&request.stack, "state rekey");
        journal
            .warn(None, format_args!("the secrets are sealed with a {stored}, not the {given}; {rekey} changes that"));
    }
}
