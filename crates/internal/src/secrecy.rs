//! How secrecy spreads from inputs to whatever repeats them.

mod fingerprint;
mod index;
mod matcher;
mod spelling;

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use stepwright_model::{Map, Value};

pub use self::matcher::SecretMatcher;

/// The secrets of one resource or one call, for finding them in other values and in messages.
///
/// It is a [`SecretMatcher`] that can be searched through a shared reference.
#[derive(Debug, Default)]
pub struct SecretTexts(Mutex<SecretMatcher>);

impl SecretTexts {
    /// The secrets in a map.
    pub fn of(map: &Map) -> SecretTexts {
        let mut texts = SecretTexts::default();
        map.values().for_each(|value| texts.add(value));
        texts
    }

    /// Adds the secrets in a value.
    pub fn add(&mut self, value: &Value) {
        self.0.get_mut().add(value);
    }

    /// `value`, with each part that contains one of the secrets, in any spelling, marked secret.
    pub fn mark(&self, value: &Value) -> Value {
        self.0.lock().mark(value)
    }

    /// `message`, with `[secret]` in place of each secret. See [`SecretMatcher::redact`].
    pub fn redact(&self, message: &str) -> String {
        self.0.lock().redact(message)
    }
}

impl Clone for SecretTexts {
    fn clone(&self) -> SecretTexts {
        SecretTexts(Mutex::new(self.0.lock().clone()))
    }
}

/// Each field of every secret in `value` that is a JSON document, as a secret of its own. For configuration, and for
/// what a data source reads: a program may use, or a provider give back, one field alone.
pub fn secret_fields(value: &Value) -> Value {
    fn with_each_field_secret(value: &Value) -> Value {
        if value.children().next().is_some() {
            value.map_children(with_each_field_secret)
        } else {
            Value::secret(value)
        }
    }
    if !value.is_secret() {
        return Value::list(value.children().filter(|it| it.has_secret()).map(secret_fields));
    }
    match value.as_str().map(Value::from_json) {
        Some(Ok(document @ (Value::Map(_) | Value::List(_)))) => with_each_field_secret(&document),
        _ => Value::list(value.plain().children().map(|child| secret_fields(&Value::secret(child)))),
    }
}

/// `outputs`, with a secret mark on each that is `listed`, that sits where a secret input does, or
/// that contains the text of one. One that is its input, marks and all, stays as the program gave it.
pub fn inherit_secrecy(outputs: &Map, inputs: &Map, listed: &[String]) -> Map {
    if listed.is_empty() && !inputs.has_secret() {
        return outputs.clone();
    }
    let (texts, mut maps) = (SecretTexts::of(inputs), Vec::new());
    inputs.values().for_each(|input| collect_secret_maps(input, &mut maps));
    outputs.map_values(|name, value| {
        let marked = match mirror_secrecy(value, &inputs[name]) {
            as_given if as_given == inputs[name] => as_given,
            other => texts.mark(&mark_copies(&other, &maps)),
        };
        marked.secret_if(listed.iter().any(|listed| listed == name))
    })
}

/// The secret texts of `inputs` that also stand in a plain one, as a parameter's value `prod` does in its name
/// `/prod/region`. They are shown and stored as part of that input, so to look for them elsewhere hides only what is harmless.
pub fn exposed_secrets(inputs: &Map) -> HashSet<Arc<str>> {
    if !inputs.has_secret() {
        return HashSet::new();
    }
    let (mut matcher, mut found) = (SecretMatcher::default(), HashSet::new());
    inputs.values().for_each(|input| matcher.add(input));
    inputs.values().for_each(|input| matcher.find_in_plain(input, &mut found));
    found
}

/// `outputs`, with a secret mark wherever the input of the same name has one.
pub fn mirror_secrecy_by_name(outputs: &Map, inputs: &Map) -> Map {
    if inputs.has_secret() { outputs.map_values(|name, it| mirror_secrecy(it, &inputs[name])) } else { outputs.clone() }
}

/// The `maps` of one resource, with only the secrets that are worth looking for elsewhere. A secret map or list may
/// hold much that is no secret, and a text that [also stands in plain](exposed_secrets) in any of the maps is a name.
pub fn with_only_exact_secrets(maps: &[&Map]) -> Vec<Map> {
    fn without(value: &Value, is_dropped: &impl Fn(&Value) -> bool) -> Value {
        match value {
            _ if value.is_secret() && is_dropped(value.plain()) => Value::Null,
            _ if value.has_secret() && !value.is_secret() => value.map_children(|it| without(it, is_dropped)),
            _ => value.clone(),
        }
    }
    if !maps.iter().any(|map| map.has_secret()) {
        return maps.iter().copied().cloned().collect();
    }
    let all = without(&Value::list(maps.iter().copied().cloned()), &|it| it.children().next().is_some());
    let exposed = exposed_secrets(&Map::from([("", &all)]));
    let all = without(&all, &|it| it.as_str().is_some_and(|text| exposed.contains(text)));
    all.children().filter_map(Value::as_map).cloned().collect()
}

/// The keys of a secret map are secret too, and no search for its texts finds those.
fn collect_secret_maps(value: &Value, found: &mut Vec<Value>) {
    fn has_keys(value: &Value) -> bool {
        value.as_map().is_some_and(|map| !map.is_empty()) || value.plain().children().any(has_keys)
    }
    match value.is_secret() {
        true => found.extend(has_keys(value).then(|| value.revealed())),
        false => value.children().filter(|it| it.has_secret()).for_each(|child| collect_secret_maps(child, found)),
    }
}

fn mark_copies(value: &Value, secrets: &[Value]) -> Value {
    match value {
        _ if secrets.is_empty() || value.is_secret() || value.children().next().is_none() => value.clone(),
        _ if secrets.contains(&value.revealed()) => Value::secret(value),
        _ => value.map_children(|child| mark_copies(child, secrets)),
    }
}

/// `output`, with a secret mark wherever `input` has one; as a whole, if their shapes differ.
pub fn mirror_secrecy(output: &Value, input: &Value) -> Value {
    match (output, input) {
        _ if output.is_null() || !input.has_secret() => output.clone(),
        (Value::Map(outputs), Value::Map(inputs))
            if inputs.iter().all(|(key, it)| outputs.contains(key) || !it.has_secret()) =>
        {
            Value::Map(outputs.map_values(|key, value| mirror_secrecy(value, &inputs[key])))
        }
        (Value::List(outputs), Value::List(inputs)) if outputs.len() == inputs.len() => {
            Value::list(outputs.iter().zip(inputs.iter()).map(|(output, input)| mirror_secrecy(output, input)))
        }
        // A block that is given once may be written as a map and come back as a list of one, or the reverse.
        (Value::List(outputs), Value::Map(_)) if outputs.len() == 1 => {
            Value::list([mirror_secrecy(&outputs[0], input)])
        }
        (Value::Map(_), Value::List(inputs)) if matches!(**inputs, [Value::Map(_)]) => {
            mirror_secrecy(output, &inputs[0])
        }
        _ => Value::secret(output),
    }
}
