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
    let is_of_a_document =
        |it: &DetachedSignature| matches!(it.signature.typ(), Some(SignatureType::Binary | SignatureType::Text));
    let signatures =
        DetachedSignature::from_reader_many(signature).into_iter().flat_map(|(all, _)| all.map_while(|it| it.ok()));
    let signatures: Vec<_> = signatures.filter(is_of_a_document).collect();
    if signatures.is_empty() {
        return Err(refuse("the signature on its checksums cannot be read"));
    }
    let ring_of = |armor: &&str| {
        Vec::from_iter(
            SignedPublicKey::from_string_many(armor).into_iter().flat_map(|(ring, _)| ring.map_while(|key| key.ok())),
        )
    };
    let rings: Vec<_> = keys.iter().map(ring_of).collect();
    let has_signed = |key: &&SignedPublicKey| {
        signatures.iter().any(|signature| {
            signature.verify(*key, document).is_ok()
                || key.public_subkeys.iter().any(|subkey| signature.verify(subkey, document).is_ok())
        })
    };
    let signer = rings.iter().flatten().find(has_signed).ok_or_else(|| match rings.iter().filter(|it| it.is_empty()).count() {
        0 => refuse("its checksums were not signed by a key that the registry lists"),
        all if all == rings.len() => refuse("the registry lists no key that can be read, so its signature cannot be checked"),
        some => refuse(&format!("its checksums were not signed by a key that the registry lists, unless by one of the {some} that cannot be read")),
    })?;
    Ok(hex::encode_upper(signer.fingerprint().as_bytes()))
}
