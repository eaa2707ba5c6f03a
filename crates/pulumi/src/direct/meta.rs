//! Objects that pass between Pulumi's bridge and a bare Terraform provider. The bridge keeps the
//! version of the schema in an output, `__meta`; the Terraform host keeps it in private data.

use stepwright::provider::{Call, Found, Provider, ReadRequest, Result};
use stepwright::{Map, Object, Value};
use stepwright_internal::inherit_secrecy;
use stepwright_terraform::state;

const META: &str = "__meta";
const VERSION: &str = "schema_version";

/// An object's outputs as a Pulumi plugin expects them.
pub(crate) fn with_meta(object: &Object) -> Map {
    match state::schema_version(object).filter(|version| *version != 0) {
        Some(version) => object.outputs.with(META, Map::from([(VERSION, version.to_string())]).to_string()),
        None => object.outputs.clone(),
    }
}

/// Upgrades an object that the bridge made. `request` has Terraform's names; `stored` has Pulumi's.
pub(super) async fn upgrade_bridged(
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
        state::set_schema_version(&mut request.object, request.urn.type_name(), version);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_terraform_schema_version_becomes_meta() {
        let mut object = Object::new("id", Map::new());
        object.private = Map::from([("schema", 7)]);
        assert_eq!(with_meta(&object), Map::new());
        state::set_schema_version(&mut object, "random_password", 3);
        assert_eq!(schema_version(&with_meta(&object)), Some(3));
    }
}
