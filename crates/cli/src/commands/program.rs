//! The program that a command runs, with its configuration.

use stepwright::{Map, Operation, ProviderSettings, Report, Severity, Stack};
use stepwright_internal::wording::shell_word;

use crate::args::Settings;
use crate::config::ConfigFile;
use crate::failure::{Failure, Result};
use crate::module;
use crate::project::{ConfigMismatch, Loaded, ProgramText, Project};
use crate::render::note::Note;
use crate::render::remedy::command;
use crate::session::{Session, describe_if_missing};

pub(super) async fn load(session: &Session, project: &Project, stack: &Stack, settings: &Settings) -> Result<Loaded> {
    // The argument may be a secret, so the error does not quote it.
    let pairs = settings.config.iter().map(|pair| pair.split_once('=').filter(|(key, _)| !key.is_empty()));
    let given: Map = pairs.collect::<Option<_>>().ok_or_else(|| Failure::usage("`--config` takes KEY=VALUE"))?;
    if project.is_hcl() {
        return load_module(session, stack, settings, given).await;
    }
    settings.variables.refuse()?;
    // `PROJECT:key` and `key` are one key.
    let prefix = format!("{}:", project.name);
    let is_given = |key: &str| given.contains(key.strip_prefix(&prefix).unwrap_or(&format!("{prefix}{key}")));
    let stored = ConfigFile::read(stack)?;
    let kept = stored.open_all(stack).await?.filtered(|key, _| !is_given(key));
    match project.load(stack.name(), &kept.merged(&given))? {
        Ok(loaded) => Ok(loaded),
        Err(mismatch) => Err(explain(&mismatch, stack, &stored, &given).await),
    }
}

async fn load_module(session: &Session, stack: &Stack, settings: &Settings, given: Map) -> Result<Loaded> {
    module::refuse_flags_in_environment()?;
    let inputs = module::inputs_of_stack(session, stack, &settings.variables).await?.config(given);
    let inputs = if settings.start_empty { inputs.start_empty() } else { inputs };
    let module = module::load(session, &inputs)?;
    Ok(Loaded { program: module.program(&session.terraform, &inputs)?, text: Some(ProgramText::Hcl(module)) })
}

/// Puts each problem where its value comes from, and says how to give those that are missing.
async fn explain(
    ConfigMismatch { error, file }: &ConfigMismatch,
    stack: &Stack,
    stored: &ConfigFile,
    given: &Map,
) -> Failure {
    let (mut notes, mut lacks_some) = (Vec::new(), false);
    for problem in error.problems() {
        let (place, advice) = match (problem.config_key(), stored.locate(problem)) {
            (None, _) => (problem.clone(), None),
            (Some(key), _) if given.contains(key) => (problem.clone(), Some(format!("`{key}` comes from `--config`"))),
            (_, Some(in_stack_file)) => (in_stack_file, None),
            (Some(key), None) => {
                lacks_some = true;
                let set = |value| command(stack.name(), format_args!("config set {} {value}", shell_word(key)));
                let advice = match file.config_is_secret(key) {
                    true => format!("set it with {}, which seals it", set("< FILE")),
                    false => format!("set it with {}, or for one run with `--config`", set("VALUE")),
                };
                (problem.clone(), Some(advice))
            }
        };
        notes.push(Note::of_problem(&place));
        notes.extend(advice.map(|advice| Note::new(Severity::Info, advice)));
    }
    if lacks_some && let Ok(Some(absence)) = describe_if_missing(stack).await {
        notes.push(Note::new(Severity::Info, format_args!("this would be a new stack, since {absence}")));
    }
    notes.into_iter().collect()
}

/// For a command that needs only the providers' settings of a program, and can do without.
pub(super) async fn load_for_settings(
    session: &Session,
    project: &Project,
    stack: &Stack,
    settings: &Settings,
) -> Result<Option<Loaded>> {
    if settings.choice() == Some(ProviderSettings::Stored) {
        return Ok(None);
    }
    let advice = "the program is needed for its providers' settings: \
        mend it, or pass `--provider-settings stored` to use those in the state";
    load(session, project, stack, settings).await.map(Some).map_err(|failure| failure.advise(advice))
}

/// A destroy also follows what the program says to forget, and its hooks. With the stored settings it is the
/// way out for a program that is missing or broken, so then that is only worth a warning.
pub(super) async fn load_for_destroy(
    session: &Session,
    project: &Project,
    stack: &Stack,
    settings: &Settings,
    warning: &mut Option<Note>,
) -> Result<Option<Loaded>> {
    if settings.choice() != Some(ProviderSettings::Stored) {
        return load_for_settings(session, project, stack, settings).await;
    }
    let loaded = load(session, project, stack, settings).await.ok();
    if loaded.is_none() {
        let why = "the program cannot be loaded, so only the state is followed, also on what is protected; `preview` shows what is wrong with it";
        warning.insert(Note::new(Severity::Warning, why)).tell();
    }
    Ok(loaded)
}

pub(super) fn attach(operation: Operation<Report>, loaded: Option<&Loaded>, settings: &Settings) -> Operation<Report> {
    let operation = loaded.into_iter().fold(operation, |operation, it| operation.program(&it.program));
    settings.choice().into_iter().fold(operation, Operation::provider_settings)
}
