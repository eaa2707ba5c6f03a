//! The commands, a module each.

mod config;
mod console;
mod deploy;
mod graph;
mod history;
mod import;
mod inspect;
mod install;
mod output;
mod program;
mod rekey;
mod resolve;
mod schema;
mod show;
mod stacks;
mod state;
mod stress;
mod validate;

use crate::args::{Arguments, Command, Stacks};
use crate::failure::{Failure, Result, Status};
use crate::session::Session;
use crate::terminal;

pub(crate) async fn run(session: &Session, command: Command) -> Result<Status> {
    match command {
        Command::Preview(arguments) => return deploy::preview(session, &arguments).await,
        Command::Up(arguments) => return deploy::up(session, &arguments).await,
        Command::Refresh(arguments) => {
            return deploy::refresh_or_destroy(session, deploy::Goal::Refresh, &arguments).await;
        }
        Command::Destroy(arguments) => {
            let goal = deploy::Goal::Destroy { refresh: arguments.refresh.choice() };
            return deploy::refresh_or_destroy(session, goal, &arguments.rest).await;
        }
        Command::Validate { json, variables } => return validate::run(session, &variables, json).await,
        Command::Show(arguments) => show::run(session, arguments).await?,
        Command::Output { name, showing } => output::run(session, name.as_deref(), showing).await?,
        Command::State { command, message } => state::run(session, command, message).await?,
        Command::Import(arguments) => import::run(session, &arguments).await?,
        Command::Graph { format, program } => graph::run(session, format, program).await?,
        Command::Config(command) => config::run(session, command).await?,
        Command::Stacks { json, command: None } => stacks::list(session, json).await?,
        Command::Stacks { json: true, command: Some(_) } => {
            return Err(Failure::usage("`stacks remove` prints no JSON"));
        }
        Command::Stacks { command: Some(Stacks::Remove { name, yes }), .. } => {
            stacks::remove(session, &name, yes).await?
        }
        Command::Install(arguments) => install::run(session, arguments).await?,
        Command::Schema(arguments) => schema::run(session, &arguments).await?,
        Command::Console(variables) => return console::run(session, &variables).await,
        Command::Stress(arguments) => stress::run(session, arguments).await?,
        Command::Completions { shell } => {
            // The generator panics if it cannot write, as to a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::grammar(), "stepwright", &mut script);
            terminal::print_with(|out| out.write_all(&script))?;
        }
    }
    Ok(Status::Success)
}
