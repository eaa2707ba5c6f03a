//! Bytes sealed under a data key of their own, as one line of JSON.

use serde::{Deserialize, Serialize};

use super::{Base64, Format, WrappedKey, damaged};
use crate::Error;
use crate::state::StoredStack;

#[derive(Serialize, Deserialize)]
struct Envelope {
    stepwright: String,
    format: u32,
    key: WrappedKey,
    sealed: Base64,
}

pub(crate) async fn seal(stack: &StoredStack, format: Format, bytes: &[u8]) -> Result<String, Error> {
    let (key, cipher) = stack.keyring.generate(stack).await?;
    let sealed = Base64(cipher.seal(bytes));
    let envelope = Envelope { stepwright: format.label().into(), format: format.version(), key, sealed };
    Ok(serde_json::to_string(&envelope).expect("stored types always serialize"))
}

pub(crate) async fn open(stack: &StoredStack, format: Format, text: &str) -> Result<Vec<u8>, Error> {
    let what = format!("the {}", format.label());
    let envelope: Envelope = format.read(&what, text.as_bytes())?;
    let cipher = stack.keyring.open(&envelope.key, stack).await?;
    cipher.open(&envelope.sealed.0).ok_or_else(|| damaged(what, "it does not open with its own key"))
}
