//! `console`: reads Terraform expressions, and prints their values.

use std::io::{self, IsTerminal};
use std::{env, fs};

use stepwright_hcl::{Error, Errors};
use stepwright_modules::{Console, Inputs};

use crate::args::{Variable, Variables};
use crate::failure::{Failure, Result, Status};
use crate::session::{Session, variable};
use crate::terminal::{self, Paint, harmless_lines};

const HELP: &str = "Type an expression, such as var.region or max(1, 2), to see its value, or type(…) to see its type.
Leave with `exit` or Ctrl-D.";

/// An expression is parsed again with each line, so its cost grows with the square of their number.
const MOST_LINES: usize = 1000;

pub(super) async fn run(session: &Session, variables: Variables) -> Result<Status> {
    let console = match Console::open(&session.globals.directory, &inputs(session, variables)?) {
        Ok(console) => console,
        Err(errors) => return Ok(report(&errors)),
    };
    tell_each(console.warnings(), Error::render_as_warning);

    let is_interactive = terminal::can_ask();
    while let Some(answer) = next_answer(&console, is_interactive).await? {
        match answer {
            Ok(text) if io::stdout().is_terminal() => terminal::print(&(harmless_lines(&text, "") + "\n"))?,
            Ok(text) => terminal::print(&(text + "\n"))?,
            Err(errors) if is_interactive => tell_each(&errors, Error::render),
            Err(errors) => return Ok(report(&errors)),
        }
    }
    Ok(Status::Success)
}

fn inputs(session: &Session, variables: Variables) -> Result<Inputs> {
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(|it| it.starts_with("TF_VAR_"));
    let environment = names.map(|name| variable(&name).map(|text| (name, text.unwrap_or_default())));
    let mut inputs = Inputs::new().environment(environment.collect::<Result<Vec<_>>>()?);
    for given in variables.0 {
        inputs = match given {
            Variable::File(path) => inputs.var_file(path),
            Variable::Assignment(text) => {
                let (name, value) = text.split_once('=').ok_or_else(|| Failure::usage("`--var` takes NAME=VALUE"))?;
                inputs.var(name, value)
            }
        };
    }
    Ok(workspace(session)?.into_iter().fold(inputs, Inputs::workspace))
}

/// The stack, or else the workspace that is selected for OpenTofu.
fn workspace(session: &Session) -> Result<Option<String>> {
    let stack = session.globals.names_stack.then(|| session.globals.stack.clone());
    let selected =
        fs::read_to_string(session.folder.join(".terraform/environment")).ok().map(|it| it.trim().to_owned());
    Ok([stack, variable("TF_WORKSPACE")?, selected].into_iter().flatten().find(|name| !name.is_empty()))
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

fn report(errors: &Errors) -> Status {
    tell_each(errors, Error::render);
    Status::Failure
}

fn tell_each(errors: &[Error], render: fn(&Error, bool) -> String) {
    errors.iter().for_each(|error| terminal::tell(&(render(error, Paint::stderr().is_on()) + "\n")));
}
