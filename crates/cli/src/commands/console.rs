//! `console`: reads Terraform expressions, and prints their values.

use std::io::{self, IsTerminal};

use stepwright_hcl::{Error, Errors};
use stepwright_modules::Console;

use crate::args::Variables;
use crate::failure::{Failure, Result, Status};
use crate::module;
use crate::session::Session;
use crate::terminal::{self, Paint, harmless_lines};

const HELP: &str = "Type an expression, such as var.region or max(1, 2), to see its value, or type(…) to see its type.
Leave with `exit` or Ctrl-D.";

/// An expression is parsed again with each line, so its cost grows with the square of their number.
const MOST_LINES: usize = 1000;

pub(super) async fn run(session: &Session, variables: &Variables) -> Result<Status> {
    let console = open(session, variables).await?;
    tell_each(console.warnings(), Error::render_as_warning);

    let is_interactive = terminal::can_ask();
    while let Some(answer) = next_answer(&console, is_interactive).await? {
        match answer {
            Ok(text) if io::stdout().is_terminal() => terminal::print(&(harmless_lines(&text, "") + "\n"))?,
            Ok(text) => terminal::print(&(text + "\n"))?,
            Err(errors) if is_interactive => tell_each(&errors, Error::render),
            Err(errors) => return Err(errors.into()),
        }
    }
    Ok(Status::Success)
}

/// With the stack's resources, if the folder has a stack.
async fn open(session: &Session, variables: &Variables) -> Result<Console> {
    if !session.is_hcl() || session.needs_a_name()? {
        return Ok(Console::open(&session.globals.directory, &module::inputs(session, variables)?)?);
    }
    let stack = session.stack().await?;
    let (inputs, stored) = (module::inputs_of_stack(session, &stack, variables).await?, stack.snapshot().await?);
    if stored.is_empty() {
        return Ok(Console::open(&session.globals.directory, &inputs)?);
    }
    Ok(Console::open_with_state(&module::load(session, &inputs)?, &session.terraform, &inputs, &stored).await?)
}

/// Reads lines until they make a whole expression. Nothing means that the input has ended.
async fn next_answer(console: &Console, is_interactive: bool) -> Result<Option<std::result::Result<String, Errors>>> {
    let (mut text, mut unfinished) = (String::new(), None);
    for _ in 0..MOST_LINES {
        if is_interactive {
            terminal::tell(if text.is_empty() { "> " } else { ". " });
        }
        let line = terminal::read_input(read_line).await?;
        if line.is_empty() {
            return Ok(unfinished.map(Err));
        }
        text += &line;
        match text.trim_start_matches('\u{feff}').trim() {
            "" => return Ok(Some(Ok(String::new()))),
            "exit" => return Ok(None),
            "help" => return Ok(Some(Ok(HELP.to_owned()))),
            expression => match console.answer(expression) {
                Err(errors) if errors[0].is_unfinished() => unfinished = Some(errors),
                answer => return Ok(Some(answer)),
            },
        }
    }
    Err(Failure::new(format_args!("an expression may have at most {MOST_LINES} lines; make it a local")))
}

/// With its line ending, so that only the end of the input is empty.
fn read_line() -> io::Result<String> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    Ok(line)
}

fn tell_each(errors: &[Error], render: fn(&Error, bool) -> String) {
    errors.iter().for_each(|error| terminal::tell(&(render(error, Paint::stderr().is_on()) + "\n")));
}
