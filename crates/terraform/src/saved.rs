//! What is kept of an object beside its properties, in [`Object::private`].

use std::sync::Arc;

use bytes::Bytes;
use stepwright::provider::{ProviderError, Result};
use stepwright::{Map, Object, Value};

use crate::wire;

/// The key that holds this record's version, and tells it from other providers' private data.
const FORMAT_KEY: &str = "terraform";
const FORMAT: i64 = 1;

/// What a provider needs back with an object, and what exporting it needs without the provider.
#[derive(Clone, Default)]
pub(crate) struct Saved {
    /// The resource type; `None` for an object that did not come from a Terraform provider.
    pub(crate) type_name: Option<Arc<str>>,
    /// The address of the provider that it came from.
    pub(crate) provider: Arc<str>,
    pub(crate) source: Source,
    pub(crate) schema_version: i64,
    /// The provider's own opaque data.
    pub(crate) data: Bytes,
    /// The version of its identity, and the identity.
    pub(crate) identity: Option<(i64, Map)>,
    /// The types of its dynamic values, by path.
    pub(crate) types: Map,
    /// Its sensitive paths, as a state file lists them.
    pub(crate) sensitive: Vec<Value>,
    /// The `provider_meta` block of the module that last changed it.
    pub(crate) meta: Option<Map>,
}

/// Who wrote an object's properties, and so what form they have.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) enum Source {
    /// This version of the provider.
    Provider(Arc<str>),
    /// A state file. No schema has been seen, so every property is marked secret.
    #[default]
    StateFile,
    /// The same, in the flat form of Terraform 0.11.
    FlatStateFile,
}

/// The version of the Terraform schema that an object's properties follow; `None` if the object came
/// neither from a Terraform provider nor from a state file.
pub fn schema_version(object: &Object) -> Option<i64> {
    let saved = Saved::of(object).ok()?;
    saved.type_name.map(|_| saved.schema_version)
}

/// Says which type and schema version an object from another tool follows, so that its provider
/// upgrades it from there. This takes the place of the object's private data.
pub fn set_schema_version(object: &mut Object, type_name: &str, version: i64) {
    let saved = Saved { type_name: Some(type_name.into()), schema_version: version, ..Saved::foreign() };
    object.private = saved.into_object(Map::new()).private;
}

impl Saved {
    /// The record of an object that no Terraform provider wrote, and whose secrets are marked.
    fn foreign() -> Saved {
        Saved { source: Source::Provider(Arc::default()), ..Saved::default() }
    }

    pub(crate) fn of(object: &Object) -> Result<Saved> {
        Saved::of_private(&object.private)
    }

    pub(crate) fn of_private(private: &Map) -> Result<Saved> {
        let text = |key| match private[key].plain() {
            Value::String(text) => Some(text.clone()),
            _ => None,
        };
        let integer = |key| private[key].as_i64().unwrap_or_default();
        if integer(FORMAT_KEY) > FORMAT {
            return Err(ProviderError::failed("a newer Stepwright stored this object; upgrade to work with it"));
        }
        if !private.contains(FORMAT_KEY) {
            return Ok(Saved::foreign());
        }
        let sensitive = text("sensitive").and_then(|paths| Value::from_json(&paths).ok()).unwrap_or_default();
        Ok(Saved {
            type_name: text("type"),
            provider: text("provider").unwrap_or_default(),
            source: match text("version") {
                Some(version) => Source::Provider(version),
                None if private.contains("flat") => Source::FlatStateFile,
                None => Source::StateFile,
            },
            schema_version: integer("schema"),
            data: Bytes::copy_from_slice(private["data"].as_bytes().unwrap_or_default()),
            identity: private["identity"].as_map().map(|identity| (integer("identitySchema"), identity.clone())),
            types: private["types"].as_map().cloned().unwrap_or_default(),
            sensitive: sensitive.as_items().unwrap_or_default().to_vec(),
            meta: private["meta"].as_map().cloned(),
        })
    }

    /// The object with these properties, and this record.
    pub(crate) fn into_object(self, outputs: Map) -> Object {
        let id = match outputs["id"].plain() {
            Value::String(id) if !id.is_empty() => outputs["id"].clone(),
            Value::Number(id) => Value::from(id.to_string()).secret_if(outputs["id"].is_secret()),
            _ => Value::Null,
        };
        let data = self.data_value();
        let (identity_version, identity) = self.identity.unzip();
        let fields: [(&str, Value); 12] = [
            ("data", data),
            ("flat", (self.source == Source::FlatStateFile).then_some(true).into()),
            ("identity", identity.into()),
            ("identitySchema", identity_version.into()),
            ("meta", self.meta.into()),
            ("provider", self.provider.into()),
            ("schema", self.schema_version.into()),
            ("sensitive", (!self.sensitive.is_empty()).then(|| Value::list(self.sensitive).to_string()).into()),
            (FORMAT_KEY, FORMAT.into()),
            ("type", self.type_name.into()),
            ("types", (!self.types.is_empty()).then_some(self.types).into()),
            ("version", if let Source::Provider(version) = self.source { version.into() } else { Value::Null }),
        ];
        let mut object = Object::new(id, outputs);
        object.private = fields.into_iter().filter(|(_, value)| !value.is_null()).collect();
        object
    }

    /// The provider's data; null if there is none.
    pub(crate) fn data_value(&self) -> Value {
        (!self.data.is_empty()).then(|| Value::Bytes(self.data[..].into())).into()
    }

    /// The object's properties as a state file holds them, secrets revealed.
    pub(crate) fn attributes(&self, outputs: &Map) -> Map {
        let attributes = wire::with_types(outputs, &self.types);
        if self.source != Source::FlatStateFile {
            return attributes;
        }
        // The flat keys of each collection are kept together, inside one secret.
        let entries =
            attributes.iter().flat_map(|entry| entry.1.as_map().map_or(vec![entry], |it| it.iter().collect()));
        entries.map(|(key, value)| (key.clone(), value)).collect()
    }
}
