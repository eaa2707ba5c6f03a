//! `builtin:Command`.

mod shell;

use stepwright::provider::{
    Action, Call, CreateRequest, DeleteRequest, PlanRequest, Planned, Provider, ProviderError, Result, UpdateRequest,
};
use stepwright::{Map, Object, Path, Value, async_trait};
use tokio::process::Command;

use self::shell::MAX_STDOUT_BYTES;
use crate::check::{self, check};
use crate::property::{Converted, Property};

pub(crate) const PROPERTIES: &[Property] = &[
    Property::required("create", "string", script).about("The script that runs when the resource is made."),
    Property::optional("update", "string", script)
        .about("The script that runs when `create` or `environment` changes."),
    Property::optional("delete", "string", script).about("The script that runs when the resource is deleted."),
    Property::optional("environment", "map(string)", environment).about("Variables for every script."),
    Property::optional("triggers", "any", |value| Ok(unless_empty(value.clone())))
        .about("A change to it replaces the resource."),
    Property::output("stdout", "string").about("What `create` or `update` last printed, less one final newline."),
];

/// Tells `update` and `delete` what the last command printed.
const STDOUT_VARIABLE: &str = "STEPWRIGHT_STDOUT";
/// Half of what Linux allows one variable.
const MAX_VARIABLE_BYTES: usize = 64 << 10;

pub(crate) struct Commands;

#[async_trait]
impl Provider for Commands {
    async fn plan(&self, request: PlanRequest, _: &Call) -> Result<Planned> {
        let inputs = check(&request.inputs, PROPERTIES)?;
        let (action, stdout) = match &request.prior {
            None => (Action::Create, &Value::Unknown),
            Some(Object { outputs: old, .. }) => {
                let changed = |name: &str| !inputs[name].equivalent(&old[name]);
                if changed("triggers") {
                    (Action::Replace, &Value::Unknown)
                } else if changed("create") || changed("environment") || request.unfinished {
                    (Action::Update, &Value::Unknown)
                } else if changed("update") || changed("delete") {
                    (Action::Update, &old["stdout"])
                } else {
                    (Action::Same, &old["stdout"])
                }
            }
        };
        let state = inputs.with("stdout", stdout.clone().secret_if(inputs.has_secret()));
        let mut planned = Planned::new(action, inputs, state);
        planned.complete = true;
        planned.forcing.extend((action == Action::Replace).then(|| Path::key("triggers")));
        // Run second, the old `delete` would most likely undo what the new `create` had just done.
        planned.delete_first = planned.inputs.contains("delete") || request.prior_inputs.contains("delete");
        Ok(planned)
    }

    async fn create(&self, request: CreateRequest, call: &Call) -> Result<Object> {
        let stdout = run("create", &request.planned.inputs, &Value::Null, call).await?;
        Ok(request.object(call.idempotency_key()).with("stdout", stdout))
    }

    async fn update(&self, UpdateRequest { prior, planned, .. }: UpdateRequest, call: &Call) -> Result<Object> {
        let mut stdout = planned.state["stdout"].clone();
        if stdout.is_unknown() {
            let which = if planned.inputs.contains("update") { "update" } else { "create" };
            // Left pending, a stopped update is made again even if the program goes back to the old inputs.
            let doubted = |error| if call.is_cancelled() { ProviderError::unknown_outcome(error) } else { error };
            stdout = run(which, &planned.inputs, &prior.outputs["stdout"], call).await.map_err(doubted)?;
        }
        Ok(Object::new(prior.id, planned.state.with("stdout", stdout)))
    }

    async fn delete(&self, DeleteRequest { object, .. }: DeleteRequest, call: &Call) -> Result<()> {
        if object.outputs.contains("delete") {
            run("delete", &object.outputs, &object.outputs["stdout"], call).await?;
        }
        Ok(())
    }
}

/// Runs the script of the property `which`, and gives its `stdout`.
async fn run(which: &str, properties: &Map, last_stdout: &Value, call: &Call) -> Result<Value> {
    let secret = properties.has_secret() || last_stdout.is_secret();
    let script = properties[which].as_str().filter(|_| !properties.has_unknown());
    let script = script.ok_or_else(|| ProviderError::failed("the command's inputs are not known yet"))?;
    let mut command = shell::command(script);
    command.current_dir(call.folder());
    set_environment(&mut command, &properties["environment"], last_stdout);
    call.environment().apply_to(command.as_std_mut());

    let ran = shell::run(command, call.cancelled(), shell::GRACE).await;
    let ran = ran.map_err(|cause| ProviderError::failed(format_args!("cannot run the {which} command: {cause}")))?;
    if ran.stopped || !ran.status.success() {
        let ending = if ran.stopped { "was stopped" } else { "failed" };
        let output = match ran.last_output() {
            _ if secret => "; its output is withheld because an input is secret".into(),
            output if output.is_empty() => " with no output".into(),
            output => format!("; its last output was:\n{output}"),
        };
        let message = format!("the {which} command {ending} ({}){output}", ran.status);
        // A stopped script that reports success may have finished its work, or only have tidied up.
        let may_have_finished = ran.status.success();
        return Err(if may_have_finished {
            ProviderError::unknown_outcome(message)
        } else {
            ProviderError::failed(message)
        });
    }
    let stdout = ran.stdout();
    if stdout.is_none() && which != "delete" {
        let limit = MAX_STDOUT_BYTES >> 20;
        call.warn(format!(
            "the {which} command printed more than {limit} MiB, so `stdout` is null; redirect it to a file"
        ));
    }
    Ok(Value::from(stdout).secret_if(secret))
}

fn set_environment(command: &mut Command, environment: &Value, last_stdout: &Value) {
    command.env_remove("STEPWRIGHT_PASSPHRASE").env_remove(STDOUT_VARIABLE);
    let fitting = last_stdout.as_str().filter(|text| text.len() <= MAX_VARIABLE_BYTES && !text.contains('\0'));
    command.envs(fitting.map(|text| (STDOUT_VARIABLE, text)));
    let variables = environment.as_map().into_iter().flat_map(Map::iter);
    command.envs(variables.filter_map(|(name, value)| Some((&**name, value.as_str()?))));
}

/// The shell would take the carriage return of a script saved on Windows for part of a word.
fn script(value: &Value) -> Converted {
    Ok(check::system_text(value)?.as_str().map(|text| text.replace("\r\n", "\n")).into())
}

fn environment(value: &Value) -> Converted {
    let given = value.as_map().ok_or_else(|| format!("expected a map of variables, found {}", value.describe()))?;
    let mut problems = Vec::new();
    let variables = given.map_values(|name, value| {
        let converted = match name.is_empty() || name.contains(['=', '\0']) {
            true => Err("a variable's name may not be empty or contain `=`".into()),
            false => check::convert_keeping_secrecy(value, check::system_text),
        };
        converted.map_err(|problem| problems.push(format!("{name:?}: {problem}"))).unwrap_or_default()
    });
    match problems.is_empty() {
        true => Ok(unless_empty(variables.filtered(|_, value| !value.is_null()).into())),
        false => Err(problems.join("; ")),
    }
}

/// Null in place of `[]` or `{}`, so that writing one out changes nothing.
fn unless_empty(value: Value) -> Value {
    let empty = value.as_map().is_some_and(Map::is_empty) || value.as_items().is_some_and(<[Value]>::is_empty);
    if empty { Value::Null } else { value }
}
