//! `state`, and those of its commands that change something.

use stepwright::Severity;

use super::{history, inspect, rekey, resolve};
use crate::args::State;
use crate::failure::{Failure, Result};
use crate::follow::Follower;
use crate::render::note::Note;
use crate::render::preview;
use crate::session::{Session, describe_if_missing};
use crate::terminal::{self, Paint};
use crate::{formats, module};

pub(super) async fn run(session: &Session, command: State, message: Option<String>) -> Result {
    if let Some(message) = message {
        if matches!(
            command,
            State::List { .. }
                | State::Show { .. }
                | State::Check
                | State::History { .. }
                | State::Prune { .. }
                | State::Export { .. }
        ) {
            return Err(Failure::usage("this command adds nothing to the history, so it takes no `--message`"));
        }
        session.message.get_or_init(|| message);
    }
    let stack = match command {
        State::Import { .. } | State::Rekey(_) => session.stack_even_if_new().await?,
        _ => session.stack().await?,
    };
    // A stack that was never deployed may still take in a state, and have secrets in its configuration.
    if !matches!(command, State::Import { .. } | State::Rekey(_))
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
        State::Rekey(arguments) => return rekey::run(session, arguments).await,
        State::Export { format, show_secrets } => {
            return terminal::print(&format!(
                "{}\n",
                formats::export(session, &stack, format, show_secrets).await?.trim_end()
            ));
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
        State::Remove { name, yes } => {
            let forget = || if is_hcl { stack.forget_despite_dependents(&name) } else { stack.forget(&name) };
            if yes || !terminal::can_ask() {
                forget()
            } else {
                let plan =
                    Follower::new(session).preview(forget().preview()).await.map_err(|it| Failure::of_run(&it))?;
                terminal::confirm(&format!("Forget {name} in {stack}, and leave its object with no owner?")).await?;
                forget().plan(plan)
            }
        }
        State::Rename { old, new } if is_hcl => module::check_rename(&old, &new).map(|()| stack.rename(&old, &new))?,
        State::Rename { old, new } => stack.rename(&old, &new),
        State::Unprotect { name } => stack.unprotect(&name),
        State::Repair => stack.repair(),
        State::Resolve(arguments) => return resolve::run(session, &stack, arguments).await,
    };
    Follower::new(session).run(edit).await.map(drop)
}
