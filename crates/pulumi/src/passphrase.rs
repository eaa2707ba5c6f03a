//! Pulumi's passphrase secrets: AES-256-GCM, under a key from PBKDF2.

use aes_gcm::Aes256Gcm;
use aes_gcm::aead::{Aead, Generate, KeyInit, Nonce};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use sha2::Sha256;
use zeroize::Zeroizing;

use crate::error::{Error, Result};

const ROUNDS: u32 = 1_000_000;
/// Encrypted beside the salt, to tell a wrong passphrase from a damaged secret.
const CHECK_TEXT: &str = "pulumi";

pub(crate) struct Cipher {
    key: Aes256Gcm,
    /// `v1:SALT:` and the encrypted witness.
    pub(crate) salt: String,
}

impl Cipher {
    /// The cipher that `salt` was made for. This is slow on purpose.
    pub(crate) fn open(passphrase: Option<&str>, salt: &str) -> Result<Cipher> {
        let passphrase = required(passphrase)?;
        let (bytes, witness) = split(salt).ok_or_else(|| Error::invalid("the salt of the secrets is damaged"))?;
        let cipher = Cipher { key: derive(passphrase, &bytes), salt: salt.into() };
        match cipher.decrypt(witness) {
            Ok(word) if word == CHECK_TEXT => Ok(cipher),
            _ => {
                Err(Error::secrets("the passphrase is wrong; set PULUMI_CONFIG_PASSPHRASE to the one that Pulumi used"))
            }
        }
    }

    /// A cipher with a fresh salt.
    pub(crate) fn generate(passphrase: Option<&str>) -> Result<Cipher> {
        let bytes = <[u8; 8]>::generate();
        let mut cipher = Cipher { key: derive(required(passphrase)?, &bytes), salt: String::new() };
        cipher.salt = format!("v1:{}:{}", STANDARD.encode(bytes), cipher.encrypt(CHECK_TEXT)?);
        Ok(cipher)
    }

    pub(crate) fn encrypt(&self, text: &str) -> Result<String> {
        let nonce = Nonce::<Aes256Gcm>::generate();
        let data =
            self.key.encrypt(&nonce, text.as_bytes()).map_err(|_| Error::invalid("a secret is too long to encrypt"))?;
        Ok(format!("v1:{}:{}", STANDARD.encode(nonce), STANDARD.encode(data)))
    }

    pub(crate) fn decrypt(&self, ciphertext: &str) -> Result<String> {
        let decrypt = || {
            let (nonce, data) = split(ciphertext)?;
            let text = self.key.decrypt(nonce[..].try_into().ok()?, &STANDARD.decode(data).ok()?[..]).ok()?;
            String::from_utf8(text).ok()
        };
        decrypt().ok_or_else(|| Error::invalid("a secret is damaged, or was encrypted for another stack"))
    }
}

fn required(passphrase: Option<&str>) -> Result<&str> {
    passphrase.ok_or_else(|| Error::secrets("its secrets need a passphrase; set PULUMI_CONFIG_PASSPHRASE"))
}

fn derive(passphrase: &str, salt: &[u8]) -> Aes256Gcm {
    let key = Zeroizing::new(pbkdf2::pbkdf2_hmac_array::<Sha256, 32>(passphrase.as_bytes(), salt, ROUNDS));
    Aes256Gcm::new((&*key).into())
}

/// The parts of `v1:BASE64:REST`.
fn split(text: &str) -> Option<(Vec<u8>, &str)> {
    let (first, rest) = text.strip_prefix("v1:")?.split_once(':')?;
    Some((STANDARD.decode(first).ok()?, rest))
}
