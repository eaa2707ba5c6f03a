//! `show`: a saved plan.

use std::path::Path;

use stepwright::{Plan, Stack};
use stepwright_modules::JsonPlan;

use crate::args::{PlanFormat, Show};
use crate::failure::{Failure, Result};
use crate::json::{self, Document};
use crate::render::note::Note;
use crate::render::preview;
use crate::session::{Session, read_json};
use crate::terminal::{self, Paint};

pub(super) async fn run(session: &Session, Show { plan, json, format, show_secrets }: Show) -> Result {
    let stack = session.stack_even_if_new().await?;
    let plan = read_plan(&stack, &plan).await?;
    let report = plan.report();
    match format {
        Some(PlanFormat::Terraform) => {
            let text = JsonPlan::new(&plan).show_secrets(show_secrets).write(&session.terraform, stack.folder()).await;
            terminal::print(&(text + "\n"))
        }
        None if json => {
            let notes: Vec<Note> = report.diagnostics.iter().map(|it| Note::located(it.clone(), None)).collect();
            json::print(
                &Document::new(report, notes.iter(), stack.name()).with_outputs_of(&plan).show_secrets(show_secrets),
            )
        }
        None => terminal::print(&preview::render_showing(Paint::stdout(), &stack, report, &[], show_secrets)),
    }
}

pub(super) async fn read_plan(stack: &Stack, path: &Path) -> Result<Plan> {
    let text = read_json(path)?;
    stack.load_plan(&text).await.map_err(|error| match text.contains("\"stepwright\"") {
        true => Failure::from(error).advise(format_args!("the file is {}", path.display())),
        false => Failure::new(format_args!("{} is not a saved plan", path.display()))
            .advise("`preview --save-plan FILE` writes one"),
    })
}
