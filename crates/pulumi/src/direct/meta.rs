//! Objects that pass between Pulumi's bridge and a bare Terraform provider. The bridge keeps the
//! version of the schema in an output, `__meta`; the Terraform host keeps it in private data.

use stepwright::model::inherit_secrecy;
use stepwright::provider::{Call, Found, Provider, ProviderError, ReadRequest, Result};
use stepwright::{Map, Object, Value};
use stepwright_terraform::state;

const META: &str = "__meta";
const VERSION: &str = "schema_version";

/// An object's outputs as a Pulumi plugin expects them.
pub(crate) fn with_meta(object: &Object) -> Map {
    match object.private["schema"].as_number().filter(|version| version.as_i64() != Some(0)) {
        Some(version) => object.outputs.with(META, Map::from([(VERSION, version.to_string())]).to_string()),
        None => object.outputs.clone(),
    }
}

/// Upgrades an object that the bridge made. `request` has Terraform's names; `stored` has Pulumi's.
pub(super) async fn take_up(
    provider: &dyn Provider,
    mut request: ReadRequest,
    stored: &Map,
    call: &Call,
) -> Result<Option<Found>> {
    let marked = request.object.outputs.clone();
    if marked["id"].is_null() {
        request.object.outputs = marked.with("id", &request.object.id);
    }
    if let Some(version) = schema_version(stored) {
        request.object.private = private_at(request.urn.type_name(), version)?;
    }
    let mut found = provider.upgrade(request, call).await?;
    if let Some(found) = &mut found {
        found.object.outputs = inherit_secrecy(&found.object.outputs, &marked, &[]);
    }
    Ok(found)
}

fn schema_version(outputs: &Map) -> Option<i64> {
    let meta = Value::from_json(outputs[META].as_str()?).ok()?;
    meta.as_map()?[VERSION].as_str()?.parse().ok()
}

/// The private data of an object at this version of its schema, as a state file would give it.
fn private_at(type_name: &str, version: i64) -> Result<Map> {
    let file = serde_json::json!({"version": 4, "resources": [{
        "mode": "managed", "type": type_name, "name": "object", "provider": "provider[\"pulumi/pulumi/bridge\"]",
        "instances": [{VERSION: version, "attributes": {}}],
    }]});
    let snapshot = state::import(&file.to_string(), "stack", "project").map_err(ProviderError::failed)?.snapshot;
    Ok(snapshot
        .entries()
        .find(|entry| entry.kind.is_real())
        .map(|entry| entry.object.private.clone())
        .unwrap_or_default())
}
