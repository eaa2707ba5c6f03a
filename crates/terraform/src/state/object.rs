//! One instance's record in a state file, and the object that it describes.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use stepwright::model::Entry;
use stepwright::{Map, Object, Value};
use stepwright_internal::SecretTexts;

use super::Error;
use super::file::Record;
use crate::address::Address;
use crate::marks;
use crate::saved::{Saved, Source};

/// The fields of a record that [`read`] takes over, and [`write`] gives back.
const FIELDS: [&str; 7] =
    ["attributes", "attributes_flat", "identity", "identity_schema_version", "private", "schema_version", "status"];

/// The object, with every attribute secret. `marks_all` says that the file lists the attributes that
/// a schema calls sensitive, and not only those that a configuration does.
pub(super) fn read(record: &Record, type_name: &str, provider: &Address, marks_all: bool) -> Result<Object, Error> {
    let (source, attributes) = match (record.map("attributes")?, record.map("attributes_flat")?) {
        (Some(attributes), _) => (Source::StateFile, attributes.clone()),
        (None, Some(flat)) if flat.values().all(|it| it.as_str().is_some()) => (Source::FlatStateFile, grouped(flat)),
        (None, Some(_)) => return Err(record.fault("attributes_flat", "holds more than strings")),
        (None, None) => return Err(record.fault("attributes", "is missing")),
    };
    let sensitive = record.items("sensitive_attributes")?;
    if sensitive.iter().any(|path| path.as_items().is_none()) {
        return Err(record.fault("sensitive_attributes", "is not a list of paths"));
    }
    let identity_version = record.count("identity_schema_version")?;
    let saved = Saved {
        type_name: Some(type_name.into()),
        provider: provider.to_string().into(),
        source,
        schema_version: record.count("schema_version")?,
        data: record.optional("private", "base64", |it| STANDARD.decode(it.as_str()?).ok())?.unwrap_or_default().into(),
        identity: record.map("identity")?.map(|identity| (identity_version, identity.clone())),
        types: Map::new(),
        sensitive: sensitive.to_vec(),
        meta: None,
    };
    let mut object = saved.into_object(attributes.map_values(|_, it| it.clone().secret_if(!it.is_null())));
    if id_is_safe(&marks::at_sensitive_paths(&attributes, sensitive), marks_all) {
        object.id = object.id.revealed();
    }
    object.tainted = match record.optional_text("status")? {
        None => false,
        Some("tainted") => true,
        Some(_) => return Err(record.fault("status", "is not \"tainted\"")),
    };
    Ok(object)
}

/// The attributes, secret where the file says that they are sensitive.
pub(super) fn marked_attributes(record: &Record) -> Result<Map, Error> {
    let (attributes, sensitive) = (record.map("attributes")?, record.items("sensitive_attributes")?);
    Ok(attributes.map(|attributes| marks::at_sensitive_paths(attributes, sensitive)).unwrap_or_default())
}

/// What [`read`] leaves of a record.
pub(super) fn rest(record: &Record) -> Map {
    let rest = record.fields.filtered(|field, _| !FIELDS.contains(&field));
    // Only its presence is kept here: the paths are the object's, and change with it.
    if rest.contains("sensitive_attributes") {
        rest.with("sensitive_attributes", Value::list::<Value>([]))
    } else {
        rest
    }
}

/// Whether the id can be shown: it repeats no attribute that is, or might be, sensitive.
fn id_is_safe(marked: &Map, marks_all: bool) -> bool {
    let id = SecretTexts::of(marked).mark(&marked["id"]);
    !id.is_secret() && (marks_all || !marked.iter().any(|(name, value)| &**name != "id" && *value == id))
}

/// Flat attributes, with all those of one collection under its name, since a key may be secret too.
fn grouped(flat: &Map) -> Map {
    let mut collections: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for (key, value) in flat.iter().filter(|(key, _)| key.contains('.')) {
        let name = key.split_inclusive('.').next().unwrap_or(key);
        // A collection and a string under one name must not collide.
        let name = Some(name.trim_end_matches('.')).filter(|bare| !flat.contains(bare)).unwrap_or(name);
        collections.entry(name).or_default().push((key.clone(), value));
    }
    let collections = collections.into_iter().map(|(name, entries)| (name, Map::from_iter(entries)));
    flat.filtered(|key, _| !key.contains('.')).merged(&collections.collect())
}

/// The fields of the object's record, secrets revealed.
pub(super) fn write(Entry { object, options, .. }: &Entry, saved: &Saved) -> Map {
    // The option may have come since the provider last had the object.
    let listed = options.additional_secret_outputs.iter().filter(|name| object.outputs[name].is_secret());
    let listed = listed.map(|name| marks::attribute_path(name)).filter(|path| !saved.sensitive.contains(path));
    let sensitive: Vec<Value> = saved.sensitive.iter().cloned().chain(listed).collect();
    let form = if saved.source == Source::FlatStateFile { "attributes_flat" } else { "attributes" };
    let (identity_version, identity) = saved.identity.clone().unzip();
    let fields: [(&str, Value); 7] = [
        (form, saved.attributes(&object.outputs).into()),
        ("identity", identity.into()),
        ("identity_schema_version", identity_version.into()),
        ("private", saved.data_value()),
        ("schema_version", saved.schema_version.into()),
        ("sensitive_attributes", (!sensitive.is_empty()).then(|| Value::list(sensitive)).into()),
        ("status", object.tainted.then_some("tainted").into()),
    ];
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}
