//! `output`, and printing named values for it and for `config`.

use std::io::IsTerminal;

use stepwright::{Map, Severity, Snapshot, Stack, Value};

use crate::args::Showing;
use crate::failure::{Failure, Result};
use crate::json;
use crate::render::diff::inline;
use crate::render::note::Note;
use crate::render::remedy::command;
use crate::session::{Session, describe_if_missing};
use crate::terminal::{self, harmless, harmless_lines};

pub(super) async fn run(session: &Session, name: Option<&str>, showing: Showing) -> Result {
    let stack = session.stack().await?;
    // To Terraform, an output that is null does not exist.
    let is_hcl = session.is_hcl();
    let mut outputs = stack.outputs_without_secrets().await?;
    if showing.show_secrets && name.is_none_or(|name| outputs[name].has_secret()) {
        outputs = stack.outputs().await?;
    }
    let outputs = outputs.filtered(|_, value| !(is_hcl && value.is_null()));
    if outputs.is_empty()
        && let Some(absence) = describe_if_missing(&stack).await?
    {
        if name.is_some() {
            return Err(Failure::new(absence));
        }
        Note::new(Severity::Warning, absence).tell();
    }
    let Some(name) = name else { return print_all(&outputs, showing) };
    let missing = || {
        Failure::new(format_args!("{stack} has no output named {name}")).advise(match outputs.len() {
            0 => format!("it has none at all; {} stores those of the program", command(stack.name(), "up")),
            _ => format!("it has {}", outputs.keys().cloned().collect::<Vec<_>>().join(", ")),
        })
    };
    print_one(outputs.get(name).ok_or_else(missing)?, showing)
}

/// The state, which needs the key only if secrets are to be shown.
pub(super) async fn snapshot(stack: &Stack, showing: Showing) -> Result<Snapshot> {
    Ok(if showing.show_secrets { stack.snapshot().await? } else { stack.snapshot_without_secrets().await? })
}

pub(super) fn shown(value: impl Into<Value>, showing: Showing) -> Value {
    let value = value.into();
    if showing.show_secrets { value.revealed() } else { value }
}

pub(super) fn print_all(values: &Map, showing: Showing) -> Result {
    if showing.json {
        return json::print(&shown(values.clone(), showing));
    }
    let line = |(name, value)| format!("{}\n", harmless(&format!("{name}: {}", inline(&shown(value, showing)))));
    terminal::print(&values.iter().map(line).collect::<String>())
}

/// A script gets a string byte for byte, and any other value as JSON.
pub(super) fn print_one(value: &Value, showing: Showing) -> Result {
    let value = shown(value, showing);
    if value.has_secret() {
        Note::new(Severity::Info, "a secret is hidden; `--show-secrets` prints it").tell();
    }
    let text = match &value {
        Value::String(text) if !showing.json => text.to_string(),
        Value::Secret(_) if !showing.json => inline(&value),
        _ => return json::print(&value),
    };
    terminal::print(&(if std::io::stdout().is_terminal() { harmless_lines(&text, "") } else { text } + "\n"))
}
