//! Bytes sealed under a data key of their own, as one line of JSON.

use serde::{Deserialize, Serialize};

use super::{Base64, VERSION, WrappedKey, damaged, from_versioned};
use crate::Error;
use crate::state::Keyring;

#[derive(Serialize, Deserialize)]
struct Envelope {
    /// What is inside: `plan` or `secret`.
    stepwright: String,
    format: u32,
    key: WrappedKey,
    sealed: Base64,
}

pub(crate) async fn seal(keyring: &Keyring, kind: &str, bytes: &[u8]) -> Result<String, Error> {
    let (key, cipher) = keyring.generate().await?;
    let envelope = Envelope { stepwright: kind.into(), format: VERSION, key, sealed: Base64(cipher.seal(bytes)) };
    Ok(serde_json::to_string(&envelope).expect("stored types always serialize"))
}

pub(crate) async fn open(keyring: &Keyring, kind: &str, text: &str) -> Result<Vec<u8>, Error> {
    let what = format!("the {kind}");
    let envelope: Envelope = from_versioned(&what, text.as_bytes())?;
    if envelope.stepwright != kind {
        return Err(Error::invalid(format_args!("this is a sealed {}, not a {kind}", envelope.stepwright)));
    }
    keyring
        .open(&envelope.key)
        .await?
        .open(&envelope.sealed.0)
        .ok_or_else(|| damaged(what, "it does not open with its own key"))
}
