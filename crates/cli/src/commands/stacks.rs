//! `stacks`: those of every project in the store.

use serde_json::json;

use crate::failure::Result;
use crate::render::table;
use crate::session::Session;
use crate::terminal::{self, Paint};

pub(super) async fn run(session: &Session, json: bool) -> Result {
    let stacks = session.engine(|usual| usual).await?.stacks().await?;
    if json {
        let listed = stacks.iter().map(|stack| json!({"project": stack.project(), "name": stack.name()}));
        return crate::json::print(&listed.collect::<Vec<_>>());
    }
    let rows = stacks.iter().map(|stack| [stack.project().into(), stack.name().into()]);
    terminal::print(&table(Paint::stdout(), ["PROJECT", "STACK"], rows))
}
