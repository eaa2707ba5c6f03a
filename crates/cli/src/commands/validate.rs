//! `validate`, which needs no state and no credentials.

use serde::Serialize;
use stepwright::Severity;

use crate::args::Variables;
use crate::failure::{Result, Status};
use crate::json::{self, NoteJson};
use crate::module;
use crate::render::note::Note;
use crate::session::Session;
use crate::terminal;

#[derive(Serialize)]
struct Document<'a> {
    valid: bool,
    diagnostics: Vec<NoteJson<'a>>,
}

pub(super) async fn run(session: &Session, variables: &Variables, json: bool) -> Result<Status> {
    let (valid, notes) = match check(session, variables).await {
        Ok(warnings) => (true, warnings),
        Err(failure) if json => (false, failure.notes),
        Err(failure) => return Err(failure),
    };
    if json {
        let diagnostics = notes.iter().map(|note| NoteJson::of(note, &session.stack_name)).collect();
        json::print(&Document { valid, diagnostics })?;
    } else {
        notes.iter().for_each(Note::tell);
        terminal::print("The program is valid.\n")?;
    }
    Ok(if valid { Status::Success } else { Status::Failure })
}

/// Gives the warnings.
async fn check(session: &Session, variables: &Variables) -> Result<Vec<Note>> {
    let project = session.project()?;
    if project.is_hcl() {
        let module = module::load(session, &module::inputs(session, variables)?)?;
        let warnings = module.validate(&session.terraform).await?;
        return Ok(warnings.iter().map(|warning| Note::of_hcl(Severity::Warning, warning)).collect());
    }
    variables.refuse()?;
    if project.sdk()?.is_some() {
        let limit = "only the project's file is checked, since a program on an SDK has to run; `preview` runs it";
        return Ok(vec![Note::new(Severity::Warning, limit)]);
    }
    project.file().map(|_| Vec::new())
}
