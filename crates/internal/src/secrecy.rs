//! How secrecy spreads from inputs to whatever repeats them.

use std::collections::BTreeSet;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use stepwright_model::{Map, Value};

/// A text with fewer characters turns up inside other words by chance.
const DISTINCTIVE_LENGTH: usize = 4;

/// The texts of some secrets, for finding them in other values and in messages.
#[derive(Clone, Default)]
pub struct SecretTexts(BTreeSet<String>);

impl SecretTexts {
    /// The secrets in a map.
    pub fn of(map: &Map) -> SecretTexts {
        let mut texts = SecretTexts::default();
        map.values().for_each(|value| texts.add(value));
        texts
    }

    /// Adds the secrets in a value.
    pub fn add(&mut self, value: &Value) {
        self.collect(value, false);
    }

    fn collect(&mut self, value: &Value, secret: bool) {
        match value {
            Value::String(text) if secret && !text.trim().is_empty() => drop(self.0.insert(text.trim().into())),
            Value::Bytes(bytes) if secret => {
                self.collect(&STANDARD.encode(bytes).into(), true);
                self.collect(&str::from_utf8(bytes).ok().into(), true);
            }
            Value::Number(number) if secret => drop(self.0.insert(number.to_string())),
            _ => value.children().for_each(|child| self.collect(child, secret || value.is_secret())),
        }
    }

    /// `value`, with each part that contains one of the texts marked secret.
    pub fn mark(&self, value: &Value) -> Value {
        let tells = |text: &str| self.0.iter().any(|secret| text.contains(secret));
        match value {
            _ if self.0.is_empty() || value.is_secret() => value.clone(),
            Value::String(text) => value.clone().secret_if(tells(text)),
            Value::Number(number) => value.clone().secret_if(self.0.contains(&number.to_string())),
            Value::Bytes(bytes) => value.clone().secret_if(tells(&String::from_utf8_lossy(bytes))),
            Value::Map(map) if map.keys().any(|key| tells(key)) => Value::secret(value),
            _ => value.map_children(|child| self.mark(child)),
        }
    }

    /// `message`, with `[secret]` in place of each text, as written or as a program would quote it.
    ///
    /// A text of up to three characters is hidden only as a whole word: the rest of a word that it
    /// happens to be in would give it away.
    pub fn redact(&self, message: &str) -> String {
        let unquoted = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
        let spellings = self.0.iter().flat_map(|text| {
            // A message may show only some lines of a key or a script.
            let lines = text.lines().map(str::trim).filter(|line| line.len() >= 8).map(str::to_owned);
            [text.clone(), unquoted(format!("{text:?}")), unquoted(Value::from(text).to_string())]
                .into_iter()
                .chain(lines)
        });
        let mut hidden = vec![false; message.len()];
        for spelling in spellings {
            let is_short = spelling.chars().count() < DISTINCTIVE_LENGTH;
            // Unlike `match_indices`, this finds a text that overlaps itself.
            let mut from = 0;
            while let Some(start) = message[from..].find(&spelling).map(|offset| from + offset) {
                let end = start + spelling.len();
                if !(is_short && (splits_word(message, start) || splits_word(message, end))) {
                    hidden[start..end].fill(true);
                }
                from = message.ceil_char_boundary(start + 1);
            }
        }
        let mut redacted = String::with_capacity(message.len());
        for (place, character) in message.char_indices() {
            if !hidden[place] {
                redacted.push(character);
            } else if place == 0 || !hidden[place - 1] {
                redacted.push_str("[secret]");
            }
        }
        redacted
    }
}

/// Only ASCII counts, since other scripts may have no spaces between their words.
fn splits_word(text: &str, at: usize) -> bool {
    let in_word = |character: char| character.is_ascii_alphanumeric();
    text[..at].ends_with(in_word) && text[at..].starts_with(in_word)
}

impl std::fmt::Debug for SecretTexts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SecretTexts").finish_non_exhaustive()
    }
}

/// `outputs`, with a secret mark on each that is `listed`, that sits where a secret input does, or
/// that contains the text of one.
pub fn inherit_secrecy(outputs: &Map, inputs: &Map, listed: &[String]) -> Map {
    if listed.is_empty() && !inputs.has_secret() {
        return outputs.clone();
    }
    let texts = SecretTexts::of(inputs);
    outputs.map_values(|name, value| {
        texts.mark(&mirror_secrecy(value, &inputs[name])).secret_if(listed.iter().any(|listed| listed == name))
    })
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
        _ => Value::secret(output),
    }
}
