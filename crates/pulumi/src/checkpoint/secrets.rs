//! The secrets in a checkpoint. The key is derived only when one is met.

use std::cell::OnceCell;

use stepwright::{Map, Value};

use super::Secrets;
use crate::error::{Error, Result};
use crate::marks;
use crate::passphrase::Cipher;

const PASSPHRASE: &str = "passphrase";

fn salt_of(provider: &Value) -> Option<&str> {
    let provider = provider.as_map().filter(|provider| provider["type"].as_str() == Some(PASSPHRASE))?;
    provider["state"].as_map()?["salt"].as_str()
}

/// The values that a deployment spells, with its secrets decrypted.
pub(super) fn decoded(deployment: &Map, passphrase: Option<&str>) -> Result<Map> {
    let cipher = OnceCell::new();
    let derive = || match salt_of(&deployment["secrets_providers"]) {
        Some(salt) => Cipher::open(passphrase, salt),
        None => Err(Error::secrets(
            "its secrets are not encrypted with a passphrase; make it with `pulumi stack export --show-secrets`",
        )),
    };
    let open = |secret: &Map| {
        let json = match (secret["plaintext"].as_str(), secret["ciphertext"].as_str()) {
            (Some(json), _) => json.to_owned(),
            (_, Some(sealed)) => cipher.get_or_init(derive).as_ref().map_err(Error::clone)?.decrypt(sealed)?,
            _ => return Err(Error::invalid("a secret has neither `plaintext` nor `ciphertext`")),
        };
        Value::from_json(&json).map_err(|_| Error::invalid("a secret does not hold JSON"))
    };
    deployment.iter().map(|(name, data)| Ok((name.clone(), marks::decode(data, &open)?))).collect()
}

/// A deployment as plain data, with its secrets written as asked.
pub(super) fn encoded(deployment: Map, secrets: Secrets<'_>) -> Result<Value> {
    let Secrets::Encrypted(passphrase) = secrets else {
        return marks::encode(&deployment.into(), &|data| Ok(Map::from([("plaintext", data.to_string())])));
    };
    if !deployment.has_secret() {
        return encoded(deployment, Secrets::Shown);
    }
    // With the salt that it came with, the stack's configuration file still fits.
    let known = salt_of(&deployment["secrets_providers"]).and_then(|salt| Cipher::open(passphrase, salt).ok());
    let cipher = known.map_or_else(|| Cipher::generate(passphrase), Ok)?;
    let provider =
        Map::from([("type", Value::from(PASSPHRASE)), ("state", Map::from([("salt", &cipher.salt)]).into())]);
    let close = |data: Value| Ok(Map::from([("ciphertext", cipher.encrypt(&data.to_string())?)]));
    marks::encode(&deployment.with("secrets_providers", provider).into(), &close)
}
