//! A resource's options, as stored.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stepwright_model::{Options, Value};

use super::value::Reader;
use super::{Codec, Raw, Rest, is_default, millis, parse_all, texts};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct OptionsRow {
    #[serde(skip_serializing_if = "is_default")]
    protect: bool,
    #[serde(skip_serializing_if = "is_default")]
    retain_on_delete: bool,
    #[serde(skip_serializing_if = "is_default")]
    delete_before_replace: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    ignore_changes: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    replace_on_changes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replacement_trigger: Raw,
    #[serde(skip_serializing_if = "is_default")]
    hide_diffs: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    additional_secret_outputs: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    exact_secrets: bool,
    #[serde(skip_serializing_if = "is_default")]
    create_timeout_ms: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    update_timeout_ms: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    delete_timeout_ms: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    read_timeout_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    import_id: Raw,
    #[serde(skip_serializing_if = "is_default")]
    version: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    notes: Raw,
    #[serde(flatten)]
    pub rest: Rest,
}

impl OptionsRow {
    pub(super) fn encode(options: &Options, rest: Rest, codec: &Codec) -> OptionsRow {
        let timeouts = options.timeouts;
        let optional = |value: &Value| (*value != Value::Null).then(|| codec.encode(value));
        OptionsRow {
            protect: options.protect,
            retain_on_delete: options.retain_on_delete,
            delete_before_replace: options.delete_before_replace,
            ignore_changes: texts(&options.ignore_changes),
            replace_on_changes: texts(&options.replace_on_changes),
            replacement_trigger: optional(&options.replacement_trigger),
            hide_diffs: texts(&options.hide_diffs),
            additional_secret_outputs: options.additional_secret_outputs.clone(),
            exact_secrets: options.exact_secrets,
            create_timeout_ms: timeouts.create.map(millis),
            update_timeout_ms: timeouts.update.map(millis),
            delete_timeout_ms: timeouts.delete.map(millis),
            read_timeout_ms: timeouts.read.map(millis),
            import_id: optional(&options.import_id),
            version: options.version.clone(),
            source: options.source.clone(),
            notes: codec.encode_map(&options.notes),
            rest,
        }
    }

    pub(super) fn decode(&self, reader: &mut Reader) -> Result<Arc<Options>, String> {
        let mut options = Options::default();
        options.protect = self.protect;
        options.retain_on_delete = self.retain_on_delete;
        options.delete_before_replace = self.delete_before_replace;
        options.ignore_changes = parse_all(&self.ignore_changes)?;
        options.replace_on_changes = parse_all(&self.replace_on_changes)?;
        options.replacement_trigger = reader.optional(&self.replacement_trigger)?;
        options.hide_diffs = parse_all(&self.hide_diffs)?;
        options.additional_secret_outputs.clone_from(&self.additional_secret_outputs);
        options.exact_secrets = self.exact_secrets;
        options.timeouts.create = self.create_timeout_ms.map(Duration::from_millis);
        options.timeouts.update = self.update_timeout_ms.map(Duration::from_millis);
        options.timeouts.delete = self.delete_timeout_ms.map(Duration::from_millis);
        options.timeouts.read = self.read_timeout_ms.map(Duration::from_millis);
        options.import_id = reader.optional(&self.import_id)?;
        options.version.clone_from(&self.version);
        options.source.clone_from(&self.source);
        options.notes = reader.map(&self.notes)?;
        Ok(if is_default(&options) { reader.no_options.clone() } else { Arc::new(options) })
    }
}
