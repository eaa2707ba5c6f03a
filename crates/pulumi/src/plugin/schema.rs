//! What a plugin's SDK would know of its types, for a program that has no SDK, such as one in YAML.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stepwright::provider::{Call, ProviderError, Result};
use stepwright::{Map, Value};
use tokio::sync::OnceCell;

use super::client::Client;
use crate::error::{self, Error, blocking};
use crate::proto::provider::GetSchemaResponse;
use crate::token::Token;

/// Fetched when it is first needed. A whole schema may be 50 MB, so what is used of it is kept on disk.
pub(super) struct Schema {
    cached_at: Option<PathBuf>,
    types: OnceCell<Types>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Types {
    resources: HashMap<String, Resource>,
    functions: HashMap<String, Function>,
}

#[derive(Serialize, Deserialize)]
struct Function {}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Resource {
    pub(super) is_component: bool,
    input_properties: BTreeMap<String, Property>,
    properties: BTreeMap<String, Property>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Property {
    r#const: Option<serde_json::Value>,
    secret: bool,
    replace_on_changes: bool,
}

impl Schema {
    /// For a program whose SDK has applied it already.
    pub(super) fn not_needed() -> Schema {
        Schema { cached_at: None, types: Types::default().into() }
    }

    pub(super) fn uncached() -> Schema {
        Schema { cached_at: None, types: OnceCell::new() }
    }

    pub(super) fn of_binary(file: &Path, cache: Option<PathBuf>) -> Schema {
        let cached_at = cache.and_then(|cache| {
            let found = file.metadata().ok()?;
            let identity = format!("{} {} {:?}", file.display(), found.len(), found.modified().ok()?);
            Some(cache.join(format!("pulumi-{}.json", hex::encode(Sha256::digest(identity)))))
        });
        Schema { cached_at, ..Schema::uncached() }
    }

    /// The plugin's own spelling of a resource's type, which a program may shorten, and what else is known of it.
    pub(super) async fn resource(
        &self,
        written: &str,
        client: &Client,
        call: &Call,
    ) -> Result<Option<(&String, &Resource)>> {
        Ok(look_up(&self.types(client, call).await?.resources, written))
    }

    pub(super) async fn function(&self, written: &str, client: &Client, call: &Call) -> Result<Option<&String>> {
        Ok(look_up(&self.types(client, call).await?.functions, written).map(|(token, _)| token))
    }

    async fn types(&self, client: &Client, call: &Call) -> Result<&Types> {
        let fetch = || async {
            let file = self.cached_at.clone();
            let read = move || Ok(file.and_then(|file| serde_json::from_slice(&fs::read(file).ok()?).ok()));
            if let Ok(Some(cached)) = blocking(read).await {
                return Ok(cached);
            }
            // A plugin need not have a schema. Without one, tokens go as they are written.
            let answer: Option<GetSchemaResponse> = client.ask("GetSchema", (), None, call).await?;
            let Some(GetSchemaResponse { schema }) = answer.filter(|it| !it.schema.is_empty()) else {
                return Ok(Types::default());
            };
            let file = self.cached_at.clone();
            blocking(move || Types::parse_and_keep(&schema, file.as_deref())).await.map_err(ProviderError::failed)
        };
        self.types.get_or_try_init(fetch).await
    }
}

fn look_up<'a, T>(known: &'a HashMap<String, T>, written: &str) -> Option<(&'a String, &'a T)> {
    let spelt_out = || Token::parse(written)?.spellings().iter().find_map(|token| known.get_key_value(token));
    known.get_key_value(written).or_else(spelt_out)
}

impl Types {
    fn parse_and_keep(schema: &str, file: Option<&Path>) -> error::Result<Types> {
        let mut types: Types =
            serde_json::from_str(schema).map_err(|it| Error::invalid(it).at("the plugin's schema"))?;
        for properties in types.resources.values_mut().flat_map(|it| [&mut it.input_properties, &mut it.properties]) {
            properties.retain(|_, property| *property != Property::default());
        }
        // The cache only saves time, so a failure to write it is no fault.
        _ = file.map(|file| types.write(file));
        Ok(types)
    }

    fn write(&self, file: &Path) -> std::io::Result<()> {
        let folder = file.with_file_name("");
        fs::create_dir_all(&folder)?;
        let mut whole = tempfile::NamedTempFile::new_in(folder)?;
        whole.write_all(&serde_json::to_vec(self)?)?;
        Ok(whole.persist(file).map(drop)?)
    }
}

impl Resource {
    /// `inputs`, with those that have only one value, such as a Kubernetes object's `kind`, and with secrets marked.
    pub(super) fn complete(&self, inputs: &Map) -> Map {
        let constant = |(name, property): (&String, &Property)| {
            Some((name.clone(), Value::from_json(&property.r#const.as_ref()?.to_string()).ok()?))
        };
        marked(&inputs.merged(&self.input_properties.iter().filter_map(constant).collect()), &self.input_properties)
    }

    pub(super) fn mark_outputs(&self, outputs: &Map) -> Map {
        marked(outputs, &self.properties)
    }

    /// The inputs whose change forces a replacement, though the plugin may not say so.
    pub(super) fn forcing(&self) -> impl Iterator<Item = &String> {
        self.properties.iter().filter(|(_, property)| property.replace_on_changes).map(|(name, _)| name)
    }
}

fn marked(values: &Map, properties: &BTreeMap<String, Property>) -> Map {
    values.map_values(|name, value| {
        value.clone().secret_if(!value.is_null() && properties.get(name).is_some_and(|it| it.secret))
    })
}
