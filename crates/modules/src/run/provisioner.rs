//! `local-exec`.

use std::collections::VecDeque;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use stepwright::provider::Call;
use stepwright_hcl::{Marks, Type, Value};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

use crate::eval::{Frame, Outcome};
use crate::graph::BoundProvisioner;

/// How much of the end of a command's output is shown.
const KEPT_BYTES: usize = 8 << 10;
/// A command may leave a process in the background, which holds its output open for ever.
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Command {
    text: String,
    interpreter: Vec<String>,
    working_dir: String,
    environment: Vec<(String, String)>,
    is_quiet: bool,
    /// Something that it is given is secret, so nothing that it prints is shown.
    is_secret: bool,
}

impl Command {
    pub(crate) fn of(frame: &Frame<'_>, provisioner: &BoundProvisioner) -> Outcome<Command> {
        let (mut command, text) = (Command::default(), |value: &Value| value.as_str().map(str::to_owned));
        for (name, bound) in &provisioner.attributes {
            let ty = match &**name {
                "environment" => Type::map(Type::String),
                "interpreter" => Type::list(Type::String),
                "quiet" => Type::Bool,
                _ => Type::String,
            };
            let unfit = |problem| frame.error(bound, format!("this does not fit the attribute {name:?}: {problem}"));
            let value = frame.evaluate_applying(bound)?.convert(&ty).map_err(unfit)?;
            command.is_secret |= value.all_marks() != Marks::NONE;
            match &**name {
                _ if !value.is_wholly_known() && frame.own.is_some() => {
                    return Err(frame.error(bound, "this has no value for this instance"));
                }
                "command" if value.is_null() || value.as_str() == Some("") => {
                    return Err(frame.error(bound, "the command cannot be empty"));
                }
                "command" => command.text = text(&value).unwrap_or_default(),
                "environment" => {
                    command.environment =
                        value.entries().iter().filter_map(|(name, it)| Some((name.to_string(), text(it)?))).collect()
                }
                "interpreter" => command.interpreter = value.items().iter().filter_map(text).collect(),
                "quiet" => command.is_quiet = value.as_bool() == Some(true),
                _ => command.working_dir = text(&value).unwrap_or_default(),
            }
        }
        Ok(command)
    }

    /// The error says how it failed, with the end of what it printed.
    pub(super) async fn run(self, call: &Call) -> Result<(), String> {
        let mut printed = VecDeque::new();
        let ended = self.execute(call, &mut printed).await;
        let printed = String::from_utf8_lossy(printed.make_contiguous());
        let shown = match (self.is_secret, self.is_quiet) {
            (true, _) => "what it ran and printed is hidden, since it was given a secret".into(),
            (_, true) => printed.trim_end().to_owned(),
            _ => format!("$ {}\n{printed}", self.text.trim()).trim_end().to_owned(),
        };
        match ended {
            Ok(status) if status.success() => {
                (!shown.is_empty()).then(|| call.inform(format!("local-exec: {shown}")));
                Ok(())
            }
            Ok(status) => Err(format!("failed ({status}): {shown}")),
            Err(cause) => Err(format!("could not be run: {cause}")),
        }
    }

    async fn execute(&self, call: &Call, printed: &mut VecDeque<u8>) -> io::Result<std::process::ExitStatus> {
        let shell = ["/bin/sh".to_owned(), "-c".to_owned()];
        let (program, arguments) = self.interpreter.split_first().unwrap_or((&shell[0], &shell[1..]));
        let (reader, writer) = io::pipe()?;
        let mut command = std::process::Command::new(program);
        call.environment().apply_to(&mut command);
        let mut child = tokio::process::Command::from(command)
            .args(arguments)
            .arg(&self.text)
            .current_dir(call.folder().join(&self.working_dir))
            .env_remove("STEPWRIGHT_PASSPHRASE")
            .envs(self.environment.iter().cloned())
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .kill_on_drop(true)
            .spawn()?;
        let mut drained = std::pin::pin!(drain(Receiver::from_owned_fd(reader.into())?, printed));
        let mut is_drained = false;
        let status = loop {
            tokio::select! {
                status = child.wait() => break status?,
                () = &mut drained, if !is_drained => is_drained = true,
                () = call.cancelled() => return Err(io::Error::other("the run was cancelled, and the command with it")),
            }
        };
        if !is_drained {
            _ = tokio::time::timeout(LAST_OUTPUT_WAIT, drained).await;
        }
        Ok(status)
    }
}

async fn drain(mut output: Receiver, kept: &mut VecDeque<u8>) {
    let mut piece = [0; 4096];
    while let Ok(length @ 1..) = output.read(&mut piece).await {
        kept.extend(&piece[..length]);
        kept.drain(..kept.len().saturating_sub(KEPT_BYTES));
    }
}
