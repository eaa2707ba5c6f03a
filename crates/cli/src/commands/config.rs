//! `config`.

use std::io;

use stepwright::{Map, Value};
use stepwright_internal::wording::shell_word;
use stepwright_modules::RootFolder;
use stepwright_yaml::ProgramFile;

use super::output::{print_all, print_one};
use crate::args::Config;
use crate::config::ConfigFile;
use crate::failure::{Failure, Result};
use crate::render::remedy::command;
use crate::session::Session;
use crate::terminal;

pub(super) async fn run(session: &Session, action: Config) -> Result {
    let stack = session.stack_even_if_new().await?;
    let mut file = ConfigFile::read(&stack)?;
    if let Config::Get { key, .. } | Config::Remove { key } = &action
        && !file.has(key)
    {
        let failure = Failure::new(format_args!("{} has no key {key}", file.path.display()));
        return Err(failure.advise(format_args!("{} shows what it has", command(stack.name(), "config list"))));
    }
    match action {
        Config::List(showing) if showing.show_secrets => print_all(&file.open_all(&stack).await?, showing),
        Config::List(showing) => print_all(&file.without_secrets(), showing),
        Config::Get { key, showing } if showing.show_secrets => print_one(&file.open(&stack, &key).await?, showing),
        Config::Get { key, showing } => print_one(&file.without_secrets()[&key], showing),
        Config::Remove { key } => {
            file.remove(&key)?;
            file.save()
        }
        Config::Set { key, value, secret } => {
            // What follows the `=` may be a secret, so it is not repeated. If nothing does, the whole
            // argument may be one, in base64, whose key was forgotten.
            if let Some((key, rest)) = key.split_once('=') {
                let key = if ["", "="].contains(&rest) { "KEY" } else { key };
                let apart = command(stack.name(), format_args!("config set {} VALUE", shell_word(key)));
                return Err(Failure::usage(format_args!("a key may not hold `=`; write the value apart: {apart}")));
            }
            // A program that does not load might mark the key secret, so its error stands.
            let project = session.project()?;
            let program = project.file()?;
            let is_secret = secret
                || project.is_hcl() && is_secret_variable(session, &key)?
                || file.without_secrets()[&key].is_secret()
                || program.as_ref().is_some_and(|program| program.config_is_secret(&key));
            let value = match value {
                Some(value) => value,
                None => from_input().await?,
            };
            let value = Value::from(value).secret_if(is_secret);
            program.map_or(Ok(()), |program| check(&program, &key, &value))?;
            file.set(&stack, &key, value).await?;
            file.save()
        }
    }
}

fn is_secret_variable(session: &Session, name: &str) -> Result<bool> {
    let is_secret = RootFolder::read(&session.globals.directory)?.is_secret(name);
    is_secret.ok_or_else(|| Failure::new(format_args!("no variable named {name} is declared, so nothing was set")))
}

/// Refuses what every run would refuse. The other keys may be missing or wrong for now.
fn check(program: &ProgramFile, key: &str, value: &Value) -> Result {
    let Err(error) = program.program(&Map::from([(key, value)])) else { return Ok(()) };
    let own = error.problems().iter().find(|problem| problem.config_key() == Some(key));
    own.map_or(Ok(()), |problem| {
        let advice = format!("nothing was set; keys and their types are declared under `config` in {}", problem.file());
        Err(Failure::new(problem.message()).advise(advice))
    })
}

async fn from_input() -> Result<String> {
    if terminal::can_ask() {
        // What is typed would be echoed.
        return Err(Failure::usage("give the value as an argument, or on standard input from a pipe or a file"));
    }
    let text = terminal::read_input(|| io::read_to_string(io::stdin())).await?;
    Ok(text.strip_suffix("\r\n").or_else(|| text.strip_suffix('\n')).unwrap_or(&text).into())
}
