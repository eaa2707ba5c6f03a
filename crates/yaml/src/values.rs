//! Plain values as YAML, read and written.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use stepwright::{Map, Value};
use stepwright_internal::wording::is_control;

use crate::scalar::{self, Literal};
use crate::source::Source;
use crate::{LoadError, template, tree};

/// YAML allows no longer key without a `?` before it.
const MAX_BARE_KEY: usize = 1000;

/// Reads a YAML map by the rules of program files, except that nothing is a reference or a function.
///
/// ```
/// let values = stepwright_yaml::parse_values("mode: 0644\nsize: 3", "dev.yaml").unwrap();
/// assert_eq!(values, stepwright::Map::new().with("mode", "0644").with("size", 3));
/// ```
pub fn parse_values(text: &str, file_name: &str) -> Result<Map, LoadError> {
    let mut source = Source::new(text, file_name)?;
    let (root, mut faults) = tree::parse(&mut source)?;
    let values = root.map(&mut faults).iter().map(|entry| (entry.key.clone(), entry.value.literal().written)).collect();
    faults.finish(&source).map(|()| values)
}

/// The text that [`parse_values`] reads back as this map. A secret is written `"[secret]"`, so seal it first.
pub(crate) fn values_text(values: &Map) -> String {
    let mut writer = Writer { text: String::new(), secrets: None };
    writer.entries(values, 0, "");
    writer.text
}

/// Program text for a resource with these inputs. Each secret among them is left out, for a
/// reference to a config entry that the text declares.
///
/// ```
/// let text = stepwright_yaml::resource_text("site", "builtin:Directory", &[("path", "out")].into());
/// assert_eq!(text, "resources:\n  site:\n    type: builtin:Directory\n    properties:\n      path: out\n");
/// ```
pub fn resource_text(name: &str, type_name: &str, inputs: &Map) -> String {
    let mut writer = Writer { text: "resources:\n".into(), secrets: Some(BTreeMap::new()) };
    writer.key(name, 1);
    writer.text += &format!("\n    type: {}\n", string(type_name));
    if !inputs.is_empty() {
        writer.text += "    properties:\n";
        writer.entries(inputs, 3, name);
    }
    let declare = |(key, kind): (String, &str)| {
        format!(
            "  {}: {{type: {kind}, secret: true}}  # a secret, not shown: give its value in the configuration\n",
            string(&key)
        )
    };
    let config: String = writer.secrets.into_iter().flatten().map(declare).collect();
    if config.is_empty() { writer.text } else { format!("config:\n{config}{}", writer.text) }
}

struct Writer {
    text: String,
    /// In a program: the config entries that stand for secrets, with their types.
    secrets: Option<BTreeMap<String, &'static str>>,
}

impl Writer {
    /// `key_prefix` names the map, for secrets inside it.
    fn entries(&mut self, map: &Map, depth: usize, key_prefix: &str) {
        for (key, value) in map.iter() {
            self.key(&self.escaped(key), depth);
            self.value(value, depth + 1, &format!("{key_prefix}_{key}"));
        }
    }

    fn key(&mut self, key: &str, depth: usize) {
        let indent = "  ".repeat(depth);
        let tag = if self.secrets.is_some() && key.starts_with("fn::") { "!!str " } else { "" };
        self.text += &match format!("{tag}{}", string(key)) {
            long if long.len() > MAX_BARE_KEY => format!("{indent}? {long}\n{indent}:"),
            key => format!("{indent}{key}:"),
        };
    }

    /// Writes what follows a `:` or a `-`, to the end of its last line.
    fn value(&mut self, value: &Value, depth: usize, key_prefix: &str) {
        let word = match value {
            Value::Tagged(tagged) => return self.value(&tagged.fields.clone().into(), depth, key_prefix),
            Value::Map(map) if !map.is_empty() => {
                let (start, is_item) = (self.text.len(), self.text.ends_with('-'));
                self.text.push('\n');
                self.entries(map, depth, key_prefix);
                if is_item {
                    self.text.replace_range(start..=start + 2 * depth, " ");
                }
                return;
            }
            Value::List(_) | Value::Set(_) if value.children().next().is_some() => {
                self.text.push('\n');
                for (index, item) in value.children().enumerate() {
                    self.text += &format!("{}-", "  ".repeat(depth));
                    self.value(item, depth + 1, &format!("{key_prefix}_{index}"));
                }
                return;
            }
            Value::String(text) => string(&self.escaped(text)),
            Value::Secret(_) if value.is_null() => "null".into(),
            Value::Secret(secret) => self.config_reference_for(secret, key_prefix).unwrap_or_else(|| value.to_string()),
            Value::Bytes(bytes) if self.secrets.is_some() => {
                format!("{{fn::fromBase64: \"{}\"}}", STANDARD.encode(bytes))
            }
            _ => value.to_string(),
        };
        self.text += &format!(" {word}\n");
    }

    fn escaped(&self, text: &str) -> String {
        if self.secrets.is_some() { template::escape(text) } else { text.into() }
    }

    fn config_reference_for(&mut self, secret: &Value, key_prefix: &str) -> Option<String> {
        let secrets = self.secrets.as_mut()?;
        let kind = match secret {
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::List(_) | Value::Set(_) => "array",
            Value::Map(_) => "object",
            _ => "string",
        };
        let mut key = key_prefix.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        while secrets.contains_key(&key) {
            key.push('_');
        }
        let reference = format!("${{{key}}}");
        secrets.insert(key, kind);
        Some(reference)
    }
}

/// A string, in quotes unless every YAML reader takes it for one without.
fn string(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_alphabetic() || "_/".contains(c))
        && text.chars().all(|c| c.is_alphanumeric() || "_-./:@".contains(c))
        && !text.ends_with(':');
    let value = Value::from(text);
    if is_word && Literal::plain(&text.into()).written == value && scalar::flag(&value).is_err() {
        return text.into();
    }
    let is_unprintable = |c| is_control(c) || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let escape = |c: char| if is_unprintable(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    value.to_string().chars().map(escape).collect()
}
