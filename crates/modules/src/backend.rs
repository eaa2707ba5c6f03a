//! Where OpenTofu or Terraform keeps a folder's state.

use std::io::ErrorKind;
use std::path::Path;

use stepwright::{Map, Value};
use stepwright_hcl::{Body, Errors, Schema, Source};
use stepwright_terraform::backend::Location;

use crate::config::{Backend, Module};
use crate::files::Folder;
use crate::scope::Scope;
use crate::{Inputs, boundary};

/// Where in the data folder `tofu init` records the backend's settings, with those that `-backend-config` gave it.
const INITIALISED: &str = "terraform.tfstate";
/// The settings of the `s3` backend that may be written as blocks.
const NESTED: [&str; 3] = ["assume_role", "assume_role_with_web_identity", "endpoints"];

pub(crate) fn location(
    folder: &Path,
    files: &Folder,
    config: &Module,
    inputs: &Inputs,
    workspace: &str,
) -> Result<Location, Errors> {
    let Some(Backend { kind, body, .. }) = &config.settings.backend else {
        return Ok(Location::new("local", Map::new(), workspace, folder));
    };
    if &**kind == "cloud" || &**kind == "remote" {
        return Ok(Location::new(kind, Map::new(), workspace, folder));
    }
    let mut scope = Scope::of_root(folder, files, config, inputs, &mut Vec::new())?;
    scope.define_locals(config, &mut Vec::new())?;
    let recorded = initialised(&folder.join(inputs.in_data_folder(INITIALISED)), kind);
    Ok(Location::new(kind, settings(body, &scope)?.merged(&recorded), workspace, folder))
}

fn settings(body: &Body, scope: &Scope) -> Result<Map, Errors> {
    let as_blocks = NESTED.into_iter().filter(|kind| body.has_block(kind));
    let (nested, rest) = body.partial_content(&as_blocks.fold(Schema::new(), |schema, kind| schema.blocks(kind, 0)))?;
    let mut found = Vec::new();
    for attribute in rest.attributes()? {
        let value = scope.evaluate(&attribute.expression)?;
        if !value.is_wholly_known() {
            return Err(attribute
                .expression
                .place()
                .error("this must depend only on locals, and on variables that have values")
                .into());
        }
        found.push((attribute.name, boundary::to_engine(&value)));
    }
    for block in nested.blocks {
        found.push((block.kind, settings(&block.body, scope)?.into()));
    }
    Ok(found.into_iter().collect())
}

/// The settings that `tofu init` recorded for this kind of backend. They overrule the block's, as `-backend-config` does.
fn initialised(path: &Path, kind: &str) -> Map {
    let file = std::fs::read_to_string(path).ok().and_then(|text| Value::from_json(&text).ok());
    let backend = file
        .as_ref()
        .and_then(|file| file.as_map()?["backend"].as_map())
        .filter(|it| it["type"].as_str() == Some(kind));
    backend.and_then(|it| it["config"].as_map()).map(|it| it.filtered(|_, value| !value.is_null())).unwrap_or_default()
}

pub(crate) fn require_none(folder: &Path, config: &Module, workspace: &str) -> Result<(), Errors> {
    const RISK: &str =
        "This stack is new, so it would create everything again. Import that state, or start empty on purpose";
    if let Some(backend) = &config.settings.backend {
        return Err(backend.place.error(format!("the folder's state is kept in this backend. {RISK}")).into());
    }
    // The default workspace counts too, unless this one exists: the stack may only have been given another name.
    let mut workspaces = vec![workspace.to_owned(), "default".to_owned()];
    let has_own = folder.join("terraform.tfstate.d").join(workspace).is_dir();
    workspaces.truncate(if has_own { 1 } else { 2 });
    for file in workspaces.iter().map(|it| Location::new("local", Map::new(), it, folder).local_file()) {
        let text = match std::fs::read(&file) {
            Ok(text) if text.is_empty() => continue,
            Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
            read => read.unwrap_or_default(),
        };
        // What cannot be read, as when it is encrypted, may have any.
        let state = serde_json::from_slice::<serde_json::Value>(&text).unwrap_or_default();
        if !state["resources"].as_array().is_some_and(Vec::is_empty) {
            let start = Source::new(&file.to_string_lossy(), "").start();
            return Err(start.error(format!("this state file has resources. {RISK}")).without_excerpt().into());
        }
    }
    Ok(())
}
