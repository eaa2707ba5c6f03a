//! `import`.

use stepwright::{Op, Severity};
use stepwright_internal::address::quoted;
use stepwright_yaml::resource_text;

use super::program;
use crate::args::Import;
use crate::failure::{Failure, Result};
use crate::follow::Follower;
use crate::render::note::Note;
use crate::session::Session;
use crate::terminal::{self, harmless_lines};

pub(super) async fn run(session: &Session, Import { type_name, name, id, settings }: &Import) -> Result {
    let project = session.project()?;
    if project.is_hcl() {
        let address = if name.contains('.') { name.clone() } else { format!("{type_name}.{name}") };
        let advice = "add this block, and the next `up` imports the object; `preview` shows how it differs";
        Note::new(Severity::Info, advice).tell();
        terminal::print(&harmless_lines(&format!("import {{\n  to = {address}\n  id = {}\n}}\n", quoted(id)), ""))?;
        return Err(Failure::new("nothing is imported yet, since Terraform files import with a block"));
    }
    let stack = session.stack().await?;
    let loaded = program::load_for_settings(session, &project, &stack, settings).await?;
    let import = stack.import(stepwright::Import::new(type_name, name, id));
    let report = Follower::new(session).run(program::attach(import, loaded.as_ref(), settings)).await?;
    let Some(step) = report.steps.iter().find(|step| step.op() == Op::Import) else { return Ok(()) };
    Note::new(Severity::Info, "add this to the program before the next `up`, which would otherwise delete it").tell();
    terminal::print(&resource_text(name, type_name, step.after()))
}
