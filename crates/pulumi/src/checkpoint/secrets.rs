//! The secrets in a checkpoint. The key is derived only when one is met.

use std::cell::OnceCell;

use stepwright::{Map, Value};

use super::Secrets;
use crate::error::{Error, Result};
use crate::marks;
use crate::passphrase::Cipher;

const PROVIDER: &str = "secrets_providers";
const PASSPHRASE: &str = "passphrase";

fn salt_of(provider: &Value) -> Option<&str> {
    let provider = provider.as_map().filter(|provider| provider["type"].as_str() == Some(PASSPHRASE))?;
    provider["state"].as_map()?["salt"].as_str()
}

/// The values that a deployment spells, with its secrets decrypted.
pub(super) fn decoded(deployment: &Map, passphrase: Option<&str>) -> Result<Map> {
    let cipher = OnceCell::new();
    let derive = || match salt_of(&deployment[PROVIDER]) {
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
        marks::decode(&parsed(&json)?, &open_inner)
    };
    deployment.iter().map(|(name, data)| Ok((name.clone(), marks::decode(data, &open)?))).collect()
}

/// A secret inside another is not encrypted again, though Pulumi still calls its text `ciphertext`.
fn open_inner(secret: &Map) -> Result<Value> {
    parsed(secret["plaintext"].as_str().or(secret["ciphertext"].as_str()).unwrap_or_default())
}

fn parsed(json: &str) -> Result<Value> {
    Value::from_json(json).map_err(|_| Error::invalid("a secret does not hold JSON"))
}

/// A deployment as plain data, with its secrets written as asked.
pub(super) fn encoded(deployment: Map, secrets: Secrets<'_>) -> Result<Value> {
    let shown =
        |deployment: Map| marks::encode(&deployment.into(), &|data| Ok(Map::from([("plaintext", data.to_string())])));
    match secrets {
        Secrets::Encrypted(passphrase) if deployment.has_secret() => {
            // With the salt that it came with, the stack's configuration file still fits.
            let known = salt_of(&deployment[PROVIDER]).and_then(|salt| Cipher::open(passphrase, salt).ok());
            let cipher = known.map_or_else(|| Cipher::generate(passphrase), Ok)?;
            let close = |data: Value| Ok(Map::from([("ciphertext", cipher.encrypt(&data.to_string())?)]));
            marks::encode(&with_provider(&deployment, &cipher).into(), &close)
        }
        Secrets::ShownFor(passphrase) if lacks_a_provider(&deployment) => {
            shown(with_provider(&deployment, &Cipher::generate(Some(passphrase))?))
        }
        _ => shown(deployment),
    }
}

/// Whether it has secrets, and does not say what is to encrypt them. Pulumi's import crashes on that.
pub(super) fn lacks_a_provider(deployment: &Map) -> bool {
    deployment[PROVIDER].is_null() && deployment.has_secret()
}

fn with_provider(deployment: &Map, cipher: &Cipher) -> Map {
    let state = Map::from([("salt", &cipher.salt)]);
    deployment.with(PROVIDER, Map::from([("type", Value::from(PASSPHRASE)), ("state", state.into())]))
}

#[test]
fn a_secret_inside_an_encrypted_one_is_read_as_it_stands() {
    let secret = |text: &str| marks::encode(&Value::secret(0), &|_| Ok(Map::from([("ciphertext", text)]))).unwrap();
    let cipher = Cipher::generate(Some("p")).unwrap();
    let values = Value::from(Map::from([("password", secret("\"hunter2\""))]));
    let deployment = Map::from([("values", secret(&cipher.encrypt(&values.to_string()).unwrap()))]);
    let read = decoded(&with_provider(&deployment, &cipher), Some("p")).unwrap();
    assert_eq!(read["values"], Value::secret(Map::from([("password", "hunter2")])));
}
