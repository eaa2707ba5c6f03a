//! `state`, and those of its commands that change something.

use stepwright::Severity;

use super::{history, inspect, program, rekey};
use crate::args::State;
use crate::failure::{Failure, Result};
use crate::follow::Follower;
use crate::render::note::Note;
use crate::render::preview;
use crate::session::{Session, describe_if_missing};
use crate::terminal::{self, Paint};
use crate::{formats, module};

pub(super) async fn run(session: &Session, command: State) -> Result {
    let stack = match command {
        State::Import { .. } | State::Rekey => session.stack_even_if_new().await?,
        _ => session.stack().await?,
    };
    // A stack that was never deployed may still take in a state, and have secrets in its configuration.
    if !matches!(command, State::Import { .. } | State::Rekey)
        && let Some(absence) = describe_if_missing(&stack).await?
    {
        match command {
            State::List { .. } | State::Check | State::History { .. } | State::Export { .. } => {
                Note::new(Severity::Warning, absence).tell();
            }
            _ => return Err(Failure::new(absence)),
        }
    }
    let is_hcl = session.is_hcl();
    let edit = match command {
        State::List { json } => return inspect::list(&stack, json).await,
        State::Show { name, showing } => return inspect::show(&stack, &name, showing).await,
        State::Check => return inspect::check(&stack).await,
        State::History { json } => return history::run(&stack, json).await,
        State::Prune { keep } => return history::prune(&stack, keep).await,
        State::Rekey => return rekey::run(session, &stack).await,
        State::Export { format, show_secrets } => {
            return terminal::print(&format!("{}\n", formats::export(&stack, format, show_secrets).await?.trim_end()));
        }
        State::Import { file, force, preview_only, variables } => {
            let import = formats::import(session, &stack, file.as_deref(), &variables).await?;
            let import = if force { import.overwrite() } else { import };
            if !preview_only {
                return Follower::new(session).run(import).await.map(drop);
            }
            let plan = Follower::new(session).preview(import.preview()).await.map_err(|it| Failure::of_run(&it))?;
            return terminal::print(&preview::render(Paint::stdout(), &stack, plan.report(), &[]));
        }
        State::Remove { name } if is_hcl => stack.forget_despite_users(&name),
        State::Remove { name } => stack.forget(&name),
        State::Rename { old, new } if is_hcl => module::check_rename(&old, &new).map(|()| stack.rename(&old, &new))?,
        State::Rename { old, new } => stack.rename(&old, &new),
        State::Unprotect { name } => stack.unprotect(&name),
        State::Repair => stack.repair(),
        State::Resolve { name, id: None, .. } => stack.resolve_absent(&name),
        State::Resolve { name, id: Some(id), settings, .. } => {
            let loaded = program::load_for_settings(session, &session.project()?, &stack, &settings).await?;
            program::attach(stack.resolve(&name, id), loaded.as_ref(), &settings)
        }
    };
    Follower::new(session).run(edit).await.map(drop)
}
