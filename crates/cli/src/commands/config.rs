//! `config`.

use std::io;

use stepwright::Value;

use super::output::{print_all, print_one};
use crate::args::Config;
use crate::config::ConfigFile;
use crate::failure::{Failure, Result};
use crate::session::Session;
use crate::terminal;

pub(super) async fn run(session: &Session, command: Config) -> Result {
    let stack = session.stack().await?;
    let mut file = ConfigFile::read(&stack)?;
    if let Config::Get { key, .. } | Config::Remove { key } = &command
        && !file.has(key)
    {
        let failure = Failure::new(format_args!("{} has no key {key}", file.path.display()));
        return Err(failure.advise("`stepwright config list` shows what it has"));
    }
    match command {
        Config::List(showing) if showing.show_secrets => print_all(&file.open_all(&stack).await?, showing),
        Config::List(showing) => print_all(&file.without_secrets(), showing),
        Config::Get { key, showing } if showing.show_secrets => print_one(&file.open(&stack, &key).await?, showing),
        Config::Get { key, showing } => print_one(&file.without_secrets()[&key], showing),
        Config::Remove { key } => {
            file.remove(&key)?;
            file.save()
        }
        Config::Set { key, value, secret } => {
            // A program that does not load might mark the key secret, so its error stands.
            let is_secret = secret
                || file.without_secrets()[&key].is_secret()
                || session.project()?.file()?.is_some_and(|program| program.config_is_secret(&key));
            let value = match value {
                Some(value) => value,
                None => from_input().await?,
            };
            file.set(&stack, &key, Value::from(value).secret_if(is_secret)).await?;
            file.save()
        }
    }
}

async fn from_input() -> Result<String> {
    if terminal::can_ask() {
        // What is typed would be echoed.
        return Err(Failure::usage("give the value as an argument, or on standard input from a pipe or a file"));
    }
    let text = terminal::read_input(|| io::read_to_string(io::stdin())).await?;
    Ok(text.strip_suffix("\r\n").or_else(|| text.strip_suffix('\n')).unwrap_or(&text).into())
}
