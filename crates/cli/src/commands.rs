//! The commands, a module each.

mod deploy;
mod inspect;
mod output;
mod program;
mod state;

use crate::args::Command;
use crate::failure::{Result, Status};
use crate::session::Session;

pub(crate) async fn run(session: &Session, command: Command) -> Result<Status> {
    match command {
        Command::Preview(arguments) => return deploy::preview(session, &arguments).await,
        Command::Up(arguments) => deploy::up(session, &arguments).await?,
        Command::Refresh(arguments) => deploy::sweep(session, deploy::Goal::Refresh, &arguments).await?,
        Command::Destroy(arguments) => deploy::sweep(session, deploy::Goal::Destroy, &arguments).await?,
        Command::Output { name, showing } => output::run(session, name.as_deref(), showing).await?,
        Command::State(command) => state::run(session, command).await?,
        //MORE
    }
    Ok(Status::Success)
}
