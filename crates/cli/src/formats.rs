//! The formats in which state comes in and goes out.

use std::io;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use stepwright::model::Status;
use stepwright::model::foreign::ErrorKind;
use stepwright::store::Store;
use stepwright::{EngineBuilder, Operation, Report, Severity, Snapshot, Stack};
use stepwright_modules::RootFolder;
use stepwright_pulumi::checkpoint::{self, Secrets};
use stepwright_store::Sqlite;
use stepwright_terraform::state as terraform;

use crate::args::{StateFormat, Variables};
use crate::failure::{Context, Failure, Result};
use crate::project::pulumi_passphrase;
use crate::render::note::Note;
use crate::render::remedy::command;
use crate::session::{Session, read_json};
use crate::{module, storage, terminal};

pub(crate) async fn export(
    session: &Session,
    stack: &Stack,
    format: StateFormat,
    show_secrets: bool,
) -> Result<String> {
    match format {
        StateFormat::Stepwright if show_secrets => Ok(stack.export_with_secrets_shown().await?),
        StateFormat::Stepwright => Ok(stack.export().await?),
        StateFormat::Terraform => {
            let mut snapshot = stack.snapshot().await?;
            if !show_secrets && has_secret(&snapshot) {
                let refusal = Failure::new("the stack has secrets, and a Terraform state holds them in plain text");
                return Err(refusal.advise("pass `--show-secrets` to export it all the same"));
            }
            if session.is_hcl() {
                finish_moves(session, &mut snapshot);
            }
            let exported = terraform::export(&snapshot).context("cannot export the state").map_err(|failure| {
                if !snapshot.entries().any(|entry| entry.status == Status::Creating) {
                    return failure;
                }
                failure.advise(format_args!("{} resolves a create", command(stack.name(), "state resolve")))
            })?;
            announce(&exported.notices);
            Ok(exported.text)
        }
        StateFormat::Pulumi => {
            let passphrase = pulumi_passphrase()?;
            let secrets = match passphrase.as_deref() {
                passphrase if !show_secrets => Secrets::Encrypted(passphrase),
                passphrase => passphrase.map_or(Secrets::Shown, Secrets::ShownFor),
            };
            let exported = checkpoint::export(&stack.snapshot().await?, stack.name(), stack.project(), secrets);
            let exported = exported.map_err(|error| {
                let failure = Failure::new(format_args!("cannot export the state: {error}"));
                match error.kind() {
                    ErrorKind::Secrets => failure.advise("pass `--show-secrets` to write them in plain text"),
                    _ => failure,
                }
            })?;
            announce(&exported.notices);
            Ok(exported.text)
        }
    }
}

/// Files that do not load must not keep a team from taking its state away.
fn finish_moves(session: &Session, snapshot: &mut Snapshot) {
    match module::inputs(session, &Variables::default()).and_then(|inputs| module::load(session, &inputs)) {
        Ok(module) => announce(&module.finish_moves(snapshot)),
        Err(_) => {
            let why = "the Terraform files do not load, so a move that a run left unfinished is exported unfinished; \
                       read OpenTofu's plan before you apply it. A variable in a module's source is read from TF_VAR_NAME";
            Note::new(Severity::Warning, why).tell();
        }
    }
}

/// The operation that takes a state in: from a file, from standard input, from a store in a folder, or else from the folder's backend.
pub(crate) async fn import(
    session: &Session,
    stack: &Stack,
    file: Option<&Path>,
    variables: &Variables,
) -> Result<Operation<Report>> {
    let is_hcl = session.is_hcl();
    let (text, origin) = match file {
        Some(path) if path == "-" => {
            (terminal::read_input(|| io::read_to_string(io::stdin())).await?, "standard input".into())
        }
        Some(path) if path.is_dir() => return Ok(stack.restore(from_store(session, stack, path).await?)),
        Some(path) => (read_json(path)?, path.display().to_string()),
        None if is_hcl => (from_backend(session, stack, variables).await?, "the backend's state".into()),
        None => return Err(Failure::usage("name the file to import; only Terraform files have a backend")),
    };
    let (text, cannot) = (text.trim_start_matches('\u{feff}'), format!("cannot import {origin}"));
    Ok(match format_of(text).context(&cannot)? {
        StateFormat::Stepwright => stack.restore(text),
        StateFormat::Terraform => {
            let import = if is_hcl { terraform::import_by_address } else { terraform::import };
            let imported = import(text, stack.name(), stack.project()).context(&cannot)?;
            announce(&imported.notices);
            stack.restore_snapshot(imported.snapshot)
        }
        StateFormat::Pulumi => {
            let is_yaml = session.project().is_ok_and(|project| project.is_yaml());
            let import = if is_yaml { checkpoint::import_for_yaml } else { checkpoint::import };
            let imported = import(text, pulumi_passphrase()?.as_deref()).context(&cannot)?;
            announce(&imported.notices);
            stack.restore_snapshot(imported.snapshot)
        }
    })
}

/// An export of the stack's namesake. Its project may differ, since a folder of Terraform files is named when it is shared.
async fn from_store(session: &Session, stack: &Stack, folder: &Path) -> Result<String> {
    let store = Sqlite::open(folder).await.context(format_args!("cannot open the state in {}", folder.display()))?;
    let key_file = store.fallback_keys();
    let engine =
        session.engine(|usual| key_file.into_iter().fold(usual.store(store), EngineBuilder::also_open_with)).await?;
    let mut found = storage::stacks_with_resources(&engine, stack.name()).await?;
    if found.len() > 1 {
        found.retain(|it| it.project() == stack.project());
    }
    let missing = || Failure::new(format_args!("the state in {} has no resources of {stack}", folder.display()));
    Ok(found.first().ok_or_else(missing)?.export_with_secrets_shown().await?)
}

async fn from_backend(session: &Session, stack: &Stack, variables: &Variables) -> Result<String> {
    let inputs = module::inputs_of_stack(session, stack, variables).await?;
    let location = RootFolder::read(&session.globals.directory)?.state_location(&inputs, stack.name())?;
    let pull = format!("`tofu state pull | {}", &command(stack.name(), "state import -")[1..]);
    let read = session.terraform.read_state(&location).await.context("cannot read the backend's state");
    let text = read.map_err(|failure| failure.advise(format_args!("{pull} lets OpenTofu read it")))?;
    text.ok_or_else(|| {
        Failure::new(format_args!("the {} backend has no state for the workspace {}", location.kind, stack.name()))
            .advise("`--stack` names the workspace")
    })
}

fn format_of(text: &str) -> std::result::Result<StateFormat, String> {
    #[derive(Deserialize)]
    struct Marks {
        stepwright: Option<IgnoredAny>,
        #[serde(alias = "checkpoint")]
        deployment: Option<IgnoredAny>,
        version: Option<IgnoredAny>,
    }
    const UNKNOWN: &str = "it is not a Stepwright export, a Terraform state or a Pulumi checkpoint";
    match serde_json::from_str(text) {
        Ok(Marks { stepwright: Some(_), .. }) => Ok(StateFormat::Stepwright),
        Ok(Marks { deployment: Some(_), .. }) => Ok(StateFormat::Pulumi),
        Ok(Marks { version: Some(_), .. }) => Ok(StateFormat::Terraform),
        Err(error) if error.is_eof() => Err(format!("it is cut short: {error}")),
        Err(error) if error.is_syntax() => Err(format!("it is not JSON: {error}")),
        _ => Err(UNKNOWN.into()),
    }
}

/// Providers' settings do not count, since a Terraform state has none.
fn has_secret(snapshot: &Snapshot) -> bool {
    let mut objects = snapshot.entries().filter(|entry| !entry.urn.is_provider());
    [&snapshot.outputs, &snapshot.origin].iter().any(|map| map.has_secret())
        || objects.any(|it| it.object.id.has_secret() || it.object.outputs.has_secret() || it.origin.has_secret())
}

fn announce(notices: &[String]) {
    notices.iter().for_each(|notice| Note::new(Severity::Info, notice).tell());
}
