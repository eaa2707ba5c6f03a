//! `stacks`: those of every project in the store.

use serde_json::json;
use stepwright::Severity;

use crate::failure::{Failure, Result};
use crate::render::note::Note;
use crate::render::table;
use crate::session::{Session, describe_if_missing};
use crate::terminal::{self, Paint};

pub(super) async fn list(session: &Session, json: bool) -> Result {
    let stacks = session.engine(|usual| usual).await?.stacks().await?;
    if json {
        let listed = stacks.iter().map(|stack| json!({"project": stack.project(), "name": stack.name()}));
        return crate::json::print(&listed.collect::<Vec<_>>());
    }
    let rows = stacks.iter().map(|stack| [stack.project().into(), stack.name().into()]);
    terminal::print(&table(Paint::stdout(), ["PROJECT", "STACK"], None, rows))
}

pub(super) async fn remove(session: &Session, name: &str, yes: bool) -> Result {
    let engine = session.engine(|usual| usual).await?;
    let stack = match name.rsplit_once('/') {
        Some((project, name)) => engine.stack(project, name)?,
        None => engine.stack(session.stack_in(&engine, &session.project()?)?.project(), name)?,
    };
    if !yes && terminal::can_ask() && stack.exists().await? {
        terminal::confirm(&format!("Erase {stack} for good, with its history?")).await?;
    }
    if !stack.remove().await? {
        return Err(Failure::new(
            describe_if_missing(&stack).await?.unwrap_or_else(|| format!("there is no stack {stack}")),
        ));
    }
    Note::new(Severity::Info, format_args!("removed the stack {stack}")).tell();
    Ok(())
}
