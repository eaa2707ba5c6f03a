//! A stack's outputs: working them out, and storing them.

use stepwright_internal::first_departure;
use stepwright_model::{Map, Path, Value};

use super::declarations::Declarations;
use super::runner::{Runner, Stopped};
use crate::format::is_too_deep;
use crate::program::{Output, Resource};
use crate::state::Change;
use crate::writer::Commit;
use crate::{Code, Diagnostic};

/// What the program exports. An output that cannot be worked out keeps its old value.
pub(super) fn evaluate(runner: &Runner, declarations: &mut Declarations) -> Map {
    let (exports, registrations) = (std::mem::take(&mut declarations.exports), &declarations.registrations);
    let has_outputs =
        |source: &Resource| source.registered().is_some() && registrations.get(source.serial()).standing.is_present();
    let mut outputs = Vec::new();
    for (name, output) in exports {
        let value = if output.sources().iter().all(has_outputs) { value_of(runner, &output) } else { Ok(None) };
        let value = value.unwrap_or_else(|refusal| {
            runner.refuse(refusal.at(Path::key(&*name)));
            None
        });
        outputs.extend(value.or_else(|| registrations.base().outputs.get(&name).cloned()).map(|value| (name, value)));
    }
    let outputs: Map = outputs.into_iter().collect();
    // The rehearsal of a saved plan finds a program that has changed. After that, an output is what the objects say.
    let is_checked = runner.is_preview() && !runner.reporter().has_errors();
    let saved = runner.tools.held_to.as_ref().filter(|it| is_checked && it.is_saved() && !it.incomplete);
    if let Some(path) = saved.and_then(|promises| first_departure(&promises.outputs, &outputs)) {
        let why = format!("the output {path} is not what the preview showed; preview again");
        runner.refuse(Diagnostic::error(Code::StalePlan, why));
    }
    outputs
}

fn value_of(runner: &Runner, output: &Output) -> Result<Option<Value>, Diagnostic> {
    if output.is_transient() {
        return Err(Diagnostic::error(Code::TransientValue, "it is transient, and an output of the stack is stored"));
    }
    match output.evaluate(&runner.reporter().secrets) {
        Ok(value) if value.has_unknown() && !runner.is_preview() => Ok(None),
        Ok(value) if is_too_deep(&value) => Err(Diagnostic::error(Code::InvalidValue, "it is nested too deeply")),
        Ok(value) => Ok(Some(value)),
        Err(why) => Err(Diagnostic::error(Code::InvalidValue, why)),
    }
}

pub(super) async fn store(runner: &Runner, before: &Map, outputs: Map) -> Result<(), Stopped> {
    if outputs == *before {
        return Ok(());
    }
    Ok(runner.tools.writer.commit(Commit { changes: vec![Change::Outputs(outputs)], ..Commit::default() }).await?)
}
