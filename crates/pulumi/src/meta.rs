//! Objects that pass between Pulumi's bridge and a bare Terraform provider. The bridge keeps the
//! version of the schema in an output, `__meta`; the Terraform host keeps it in private data.

use stepwright::{Map, Object};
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

/// The version that the bridge has written into some outputs.
#[cfg(any(test, feature = "terraform-names"))]
pub(crate) fn schema_version(outputs: &Map) -> Option<i64> {
    let meta = stepwright::Value::from_json(outputs[META].as_str()?).ok()?;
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
