//! Checking the OpenPGP signature on a list of checksums.

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey};
use pgp::packet::SignatureType;
use pgp::types::KeyDetails;

use super::InstallErrorKind::Refused;
use super::Result;

/// The fingerprint of the one of `keys` that signed `document`, itself or by a subkey.
///
/// The registry's listing a key is what makes it trusted, so its expiry is not looked at: a release
/// outlives the key that signed it.
pub(super) fn signer(document: &[u8], signature: &[u8], keys: &[&str]) -> Result<String> {
    let refuse = |problem: &str| Refused.because(format_args!("{problem}; tell the provider's publisher"));
    let (signature, _) = DetachedSignature::from_reader_single(signature)
        .ok()
        .filter(|(it, _)| matches!(it.signature.typ(), Some(SignatureType::Binary | SignatureType::Text)))
        .ok_or_else(|| refuse("the signature on its checksums cannot be read"))?;
    let rings = keys.iter().filter_map(|armor| SignedPublicKey::from_string_many(armor).ok());
    let mut keys = rings.flat_map(|(ring, _)| ring.map_while(|key| key.ok()));
    let signer = keys.find(|key| {
        signature.verify(key, document).is_ok()
            || key.public_subkeys.iter().any(|subkey| signature.verify(subkey, document).is_ok())
    });
    let signer = signer.ok_or_else(|| refuse("its checksums were not signed by a key that the registry lists"))?;
    Ok(hex::encode_upper(signer.fingerprint().as_bytes()))
}
