//! Hashes, identifiers and decryption.

use base64::Engine;
use md5::Md5;
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::DecodePrivateKey;
use rsa::traits::{PrivateKeyParts, PublicKeyParts};
use rsa::{BigUint, Pkcs1v15Encrypt, RsaPrivateKey};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use uuid::Uuid;

use super::encoding::{BASE64, from_base64};
use super::{Call, Function, files, number, string, text_from_bytes};
use crate::problem::{Outcome, Problem};
use crate::types::Type;
use crate::value::Value;

pub(super) fn functions() -> Vec<Function> {
    let of_text = |name, body| Function::new(name, [string("text")], Type::String, body);
    let of_file = |name, body| Function::new(name, [string("path")], Type::String, body);
    vec![
        of_text("md5", |call| Ok(hex::encode(Md5::digest(call.text(0))).into())),
        of_text("sha1", |call| Ok(hex::encode(Sha1::digest(call.text(0))).into())),
        of_text("sha256", |call| Ok(hex::encode(Sha256::digest(call.text(0))).into())),
        of_text("sha512", |call| Ok(hex::encode(Sha512::digest(call.text(0))).into())),
        of_text("base64sha256", |call| Ok(BASE64.encode(Sha256::digest(call.text(0))).into())),
        of_text("base64sha512", |call| Ok(BASE64.encode(Sha512::digest(call.text(0))).into())),
        of_file("filemd5", |call| Ok(hex::encode(file_digest::<Md5>(call)?).into())),
        of_file("filesha1", |call| Ok(hex::encode(file_digest::<Sha1>(call)?).into())),
        of_file("filesha256", |call| Ok(hex::encode(file_digest::<Sha256>(call)?).into())),
        of_file("filesha512", |call| Ok(hex::encode(file_digest::<Sha512>(call)?).into())),
        of_file("filebase64sha256", |call| Ok(BASE64.encode(file_digest::<Sha256>(call)?).into())),
        of_file("filebase64sha512", |call| Ok(BASE64.encode(file_digest::<Sha512>(call)?).into())),
        of_text("bcrypt", bcrypt).and_any_number_of(number("cost")),
        Function::new("uuid", [], Type::String, |call| {
            Ok(if call.outside.context.is_applying { Uuid::new_v4().to_string().into() } else { call.unknown() })
        }),
        Function::new("uuidv5", [string("namespace"), string("name")], Type::String, uuid_of_name),
        Function::new("rsadecrypt", [string("ciphertext"), string("key")], Type::String, rsa_decrypt),
    ]
}

fn file_digest<D: Digest>(call: &Call) -> Outcome<Vec<u8>> {
    let mut digest = D::new();
    files::stream(call, |chunk| {
        digest.update(chunk);
        Ok(())
    })?;
    Ok(digest.finalize().to_vec())
}

fn bcrypt(call: &Call) -> Outcome<Value> {
    const USUAL_COST: i64 = 10;
    if !call.outside.context.is_applying {
        return Ok(call.unknown());
    }
    let cost = match call.len() {
        1 => USUAL_COST,
        2 => Some(call.whole_number(1)?).filter(|cost| *cost >= 4).unwrap_or(USUAL_COST),
        _ => return Err("it takes a text and at most one cost".into()),
    };
    if cost > 31 || call.text(0).len() > 72 {
        return Err("the cost can be at most 31, and the text at most 72 bytes".into());
    }
    call.outside.budget.spend(1000 << cost)?;
    let hash =
        bcrypt::hash_with_result(call.text(0), cost as u32).map_err(|error| call.failure("hashing failed", error))?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA).into())
}

fn uuid_of_name(call: &Call) -> Outcome<Value> {
    let namespace = match call.text(0) {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => other.parse().map_err(|_| Problem::from("it must be dns, url, oid, x500 or a UUID").in_argument(0))?,
    };
    let digest = Sha1::new().chain_update(namespace).chain_update(call.text(1)).finalize();
    Ok(uuid::Builder::from_sha1_bytes(std::array::from_fn(|at| digest[at])).into_uuid().to_string().into())
}

fn rsa_decrypt(call: &Call) -> Outcome<Value> {
    let ciphertext = from_base64(call.text(0))?;
    let unreadable = || Problem::from("an RSA private key is required, in PEM and not encrypted").in_argument(1);
    call.outside.budget.spend(100_000)?;
    let plain = rsa_key(call.text(1))
        .and_then(with_larger_prime_first)
        .ok_or_else(unreadable)?
        .decrypt(Pkcs1v15Encrypt, &ciphertext);
    text_from_bytes(plain.map_err(|_| "the key does not decrypt it")?)
}

/// The library's decryption takes as many steps as its first prime goes into its second.
fn with_larger_prime_first(key: RsaPrivateKey) -> Option<RsaPrivateKey> {
    let mut primes = key.primes().to_vec();
    primes.sort_by(|a, b| b.cmp(a));
    RsaPrivateKey::from_components(key.n().clone(), key.e().clone(), key.d().clone(), primes).ok()
}

fn rsa_key(text: &str) -> Option<RsaPrivateKey> {
    let block = pem::parse(text).ok()?;
    match block.tag() {
        "RSA PRIVATE KEY" => RsaPrivateKey::from_pkcs1_der(block.contents()).ok(),
        "PRIVATE KEY" => RsaPrivateKey::from_pkcs8_der(block.contents()).ok(),
        "OPENSSH PRIVATE KEY" => {
            let key = ssh_key::PrivateKey::from_bytes(block.contents()).ok()?;
            let (public, private) = key.key_data().rsa().map(|pair| (pair.public(), pair.private()))?;
            let [n, e, d, p, q] = [public.n(), public.e(), private.d(), private.p(), private.q()];
            let [n, e, d, p, q] = [n, e, d, p, q].map(|it| BigUint::from_bytes_be(it.as_bytes()));
            RsaPrivateKey::from_components(n, e, d, vec![p, q]).ok()
        }
        _ => None,
    }
}
