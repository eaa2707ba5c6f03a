//! The program that a command runs, with its configuration.

use stepwright::{Map, Operation, ProviderSettings, Report, Stack};

use crate::args::Settings;
use crate::config::ConfigFile;
use crate::failure::{Failure, Result};
use crate::project::{Loaded, Project};

pub(super) async fn load(project: &Project, stack: &Stack, settings: &Settings) -> Result<Loaded> {
    // The argument may be a secret, so the error does not quote it.
    let pairs = settings.config.iter().map(|pair| pair.split_once('=').filter(|(key, _)| !key.is_empty()));
    let given: Map = pairs.collect::<Option<_>>().ok_or_else(|| Failure::usage("`--config` takes KEY=VALUE"))?;
    // `PROJECT:key` and `key` are one key.
    let prefix = format!("{}:", project.name);
    let is_given = |key: &str| given.contains(key.strip_prefix(&prefix).unwrap_or(&format!("{prefix}{key}")));
    let kept = ConfigFile::read(stack)?.open_all(stack).await?.filtered(|key, _| !is_given(key));
    project.load(&kept.merged(&given))
}

/// For a command that needs only the providers' settings of a program, and can do without.
pub(super) async fn load_for_settings(project: &Project, stack: &Stack, settings: &Settings) -> Result<Option<Loaded>> {
    if settings.choice() == Some(ProviderSettings::Stored) {
        return Ok(None);
    }
    let advice = "the program is needed only for its providers' settings: \
        mend it, or pass `--provider-settings stored` to use those in the state";
    load(project, stack, settings).await.map(Some).map_err(|failure| failure.advise(advice))
}

pub(super) fn attach(operation: Operation<Report>, loaded: Option<&Loaded>, settings: &Settings) -> Operation<Report> {
    let operation = loaded.into_iter().fold(operation, |operation, it| operation.program(&it.program));
    settings.choice().into_iter().fold(operation, Operation::provider_settings)
}
