//! A folder of Terraform files, with what the command line, the environment and the stack give it.

use std::path::{Path, PathBuf};
use std::{env, fs};

use stepwright::{Map, Stack};
use stepwright_hcl::Errors;
use stepwright_internal::address::{Address, Mode};
use stepwright_modules::{Inputs, RootFolder, RootModule};

use crate::args::{Variable, Variables};
use crate::config::ConfigFile;
use crate::failure::{Context, Failure, Result};
use crate::render::remedy::command;
use crate::session::{Session, describe_if_missing, variable};

/// The flags of OpenTofu that change a plan, as they begin.
const PLANNING_FLAGS: [&str; 6] = ["destroy", "exclude", "replace", "state", "target", "var"];

/// Where `tofu init` is told to leave what it has set up, from the program's folder.
pub(crate) fn chosen_data_folder() -> Option<PathBuf> {
    env::var_os("TF_DATA_DIR").filter(|it| !it.is_empty()).map(PathBuf::from)
}

fn data_folder() -> PathBuf {
    chosen_data_folder().unwrap_or_else(|| ".terraform".into())
}

/// A pipeline may give OpenTofu its variables or targets this way. Without them the plan would be another.
pub(crate) fn refuse_flags_in_environment() -> Result {
    for name in ["TF_CLI_ARGS", "TF_CLI_ARGS_apply", "TF_CLI_ARGS_destroy", "TF_CLI_ARGS_plan"] {
        let text = variable(name)?.unwrap_or_default();
        let mut flags =
            text.split_whitespace().filter_map(|word| word.trim_start_matches(['"', '\'']).strip_prefix('-'));
        if flags.any(|flag| PLANNING_FLAGS.iter().any(|start| flag.trim_start_matches('-').starts_with(start))) {
            return Err(Failure::usage(format_args!(
                "{name} has a flag that changes OpenTofu's plan, and is not read"
            ))
            .advise("give the flag on the command line, and unset the variable"));
        }
    }
    Ok(())
}

/// The workspace that is selected for OpenTofu.
pub(crate) fn selected_workspace(folder: &Path) -> Result<String> {
    let recorded =
        fs::read_to_string(folder.join(data_folder()).join("environment")).ok().map(|it| it.trim().to_owned());
    let chosen = [variable("TF_WORKSPACE")?, recorded].into_iter().flatten().find(|name| !name.is_empty());
    Ok(chosen.unwrap_or_else(|| "default".into()))
}

/// The values of the environment and the command line.
pub(crate) fn inputs(session: &Session, variables: &Variables) -> Result<Inputs> {
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(|it| it.starts_with("TF_VAR_"));
    let environment = names.map(|name| variable(&name).map(|text| (name, text.unwrap_or_default())));
    let workspace = session.globals.stack.clone().map_or_else(|| selected_workspace(&session.folder), Ok)?;
    let inputs = Inputs::new()
        .workspace(workspace)
        .data_folder(data_folder())
        .vars_from_environment(environment.collect::<Result<Vec<_>>>()?);
    let started_in = env::current_dir().context("cannot find this folder")?;
    let is_ambiguous =
        |path: &Path| session.folder.join(path).canonicalize().is_ok_and(|it| path.canonicalize().ok() != Some(it));
    variables.0.iter().try_fold(inputs.started_in(started_in), |inputs, given| match given {
        Variable::File(path) if is_ambiguous(path) => Err(Failure::usage(format_args!(
            "{} is in the folder of `-C`, where OpenTofu would look, but this path starts where you are; give the whole path",
            path.display()
        ))),
        Variable::File(path) => Ok(inputs.var_file(path)),
        Variable::Assignment(text) => {
            let (name, value) = text.split_once('=').ok_or_else(|| Failure::usage("`--var` takes NAME=VALUE"))?;
            Ok(inputs.var(name, value))
        }
    })
}

/// Like [`inputs`], over the stack's configuration.
pub(crate) async fn inputs_of_stack(session: &Session, stack: &Stack, variables: &Variables) -> Result<Inputs> {
    let config: Map = ConfigFile::read(stack)?.open_all(stack).await?;
    Ok(inputs(session, variables)?.config(config))
}

/// Refuses a new name under which the next run would delete the object.
pub(crate) fn check_rename(old: &str, new: &str) -> Result {
    let type_of =
        |name: &str| Some(name.parse::<Address>().ok()?.resource.filter(|it| it.mode == Mode::Managed)?.type_name);
    let is_fit = type_of(new).is_some_and(|new| type_of(old).map_or(!old.starts_with("module."), |old| old == new));
    match is_fit {
        true => Ok(()),
        false => Err(Failure::new("both names must be addresses of single instances of one type")
            .advise("a `moved` block also moves whole blocks and modules, and shows in a preview first")),
    }
}

pub(crate) fn load(session: &Session, inputs: &Inputs) -> Result<RootModule> {
    // As the user wrote it, which keeps the places in messages short.
    let folder = &session.globals.directory;
    RootModule::load_with(folder, inputs).map_err(|errors| advise_install(errors, folder, inputs))
}

fn advise_install(errors: Errors, folder: &Path, inputs: &Inputs) -> Failure {
    match RootFolder::read(folder).is_ok_and(|it| it.lacks_modules(inputs)) {
        true => Failure::from(errors).advise("`stepwright install` gets the modules, as `tofu init` does"),
        false => errors.into(),
    }
}

/// Refuses to take what OpenTofu has deployed for a stack with nothing in it.
pub(crate) async fn require_no_other_state(session: &Session, stack: &Stack) -> Result {
    // The folder is checked first, because that is cheap and usually spares a request to the store.
    let errors = match RootFolder::read(&session.globals.directory) {
        Ok(folder) => folder.require_no_other_state(stack.name()).err(),
        Err(errors) => return if stack.exists().await? { Ok(()) } else { Err(errors.into()) },
    };
    let Some(errors) = errors else { return Ok(()) };
    let Some(absence) = describe_if_missing(stack).await? else { return Ok(()) };
    let store = if session.shared_store()?.is_some() { "the store that was named" } else { "the folder's own store" };
    let (import, up) = (command(stack.name(), "state import"), command(stack.name(), "up --start-empty"));
    Err(Failure::from(errors)
        .advise(format_args!("in {store}, {absence}"))
        .advise(
            "if it has been imported already, reach that stack with `--stack`, and `--state`, STEPWRIGHT_STATE or `backend`",
        )
        .advise(format_args!("if not, {import} copies that state into the stack, and leaves it as it is"))
        .advise(format_args!("if this stack is to have resources of its own, run {up}")))
}
