//! `terraform_remote_state`: the outputs of another state.

use std::collections::BTreeMap;

use serde_json::json;
use stepwright::provider::{Call, ProviderError, Result};
use stepwright::{Map, Path, Value};

use super::{Builtin, Usage};
use crate::backend::Location;
use crate::schema::Type;
use crate::state;
use crate::wire::Typed;
use crate::wire::dynamic::type_of;

pub(super) const TYPE: &str = "terraform_remote_state";

pub(super) const ATTRIBUTES: [(&str, Type, Usage); 5] = [
    ("backend", Type::String, Usage::Required),
    ("config", Type::Dynamic, Usage::Optional),
    ("defaults", Type::Dynamic, Usage::Optional),
    ("outputs", Type::Dynamic, Usage::Computed),
    ("workspace", Type::String, Usage::Optional),
];

/// The settings that tell which state is meant, and hold no credentials.
const NAMING_SETTINGS: [&str; 6] = ["bucket", "key", "path", "project", "schema_name", "stack"];

/// An output that the other state calls sensitive is secret.
pub(crate) async fn read(builtin: &Builtin, config: &Map, call: &Call) -> Result<Typed> {
    let map = |name: &str| match &config[name] {
        value if value.is_null() => Ok(Map::new()),
        value => (value.as_map().map(|map| map.map_values(|_, part| part.clone().secret_if(value.is_secret()))))
            .ok_or_else(|| ProviderError::invalid(Path::key(name), "this must be an object")),
    };
    let (kind, workspace) =
        (config["backend"].as_str().unwrap_or_default(), config["workspace"].as_str().unwrap_or("default"));
    let location = Location::new(kind, map("config")?, workspace, call.folder());
    let cannot_read =
        |cause: &dyn std::fmt::Display| ProviderError::failed(format_args!("cannot read the other state: {cause}"));
    let text = tokio::select! {
        text = builtin.backends.read(&location) => text.map_err(|cause| cannot_read(&cause))?,
        () = call.cancelled() => return Err(cannot_read(&"cancelled")),
    };
    let place = location.settings.filtered(|name, _| NAMING_SETTINGS.contains(&name));
    let place: String = place.iter().map(|(name, value)| format!(", with {name} {value}")).collect();
    let text =
        text.ok_or_else(|| cannot_read(&format_args!("the backend has none for the workspace {workspace:?}{place}")))?;
    let Typed { values, types } = state::typed_outputs(&text).map_err(|cause| cannot_read(&cause))?;

    let outputs = map("defaults")?.merged(&values);
    let type_of_output = |name: &str, value| {
        let stated = types[name].as_str().and_then(|notation| Type::parse(notation.as_bytes()));
        stated.unwrap_or_else(|| type_of(value, &Type::Dynamic)).to_json()
    };
    let members: BTreeMap<&str, _> =
        outputs.iter().map(|(name, value)| (&**name, type_of_output(name, value))).collect();
    let types = Map::from([("outputs", json!(["object", members]).to_string())]);
    Ok(Typed { values: config.with("outputs", Value::from(outputs.clone())), types })
}
