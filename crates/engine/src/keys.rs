//! What protects a stack's secrets.
//!
//! Secrets are sealed with a random data key. The data key is stored beside them, wrapped by a
//! [`KeyService`]: a [`Passphrase`], or the embedder's own.

use std::fmt;

use argon2::{Algorithm, Argon2, Params, Version};
use async_trait::async_trait;
use zeroize::Zeroizing;

use crate::cipher::{Cipher, random_bytes};

/// Wraps and unwraps data keys, as a cloud's key management service does.
#[async_trait]
pub trait KeyService: Send + Sync + 'static {
    /// A short, lasting name for this way of wrapping. It is stored with the wrapped key.
    fn scheme(&self) -> &str;

    /// Encrypts a data key.
    async fn wrap(&self, key: &[u8]) -> Result<Vec<u8>, KeyError>;

    /// Decrypts what [`wrap`](Self::wrap) gave.
    async fn unwrap(&self, wrapped: &[u8]) -> Result<Vec<u8>, KeyError>;
}

/// A data key could not be wrapped or unwrapped.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct KeyError(String);

impl KeyError {
    /// An error whose message says why.
    pub fn new(message: impl fmt::Display) -> KeyError {
        KeyError(message.to_string())
    }
}

/// Wraps data keys with a key that Argon2id derives from a passphrase.
#[derive(Clone)]
pub struct Passphrase(Zeroizing<String>);

const SALT_BYTES: usize = 16;

impl Passphrase {
    /// A key service for this passphrase.
    pub fn new(passphrase: impl Into<String>) -> Passphrase {
        Passphrase(Zeroizing::new(passphrase.into()))
    }

    async fn derive(&self, salt: [u8; SALT_BYTES]) -> Result<Cipher, KeyError> {
        let passphrase = self.0.clone();
        let derive = move || {
            // Part of the stored format: other costs need another scheme name.
            let costs = Params::new(19 * 1024, 2, 1, None).map_err(KeyError::new)?;
            let mut key = Zeroizing::new([0; 32]);
            Argon2::new(Algorithm::Argon2id, Version::V0x13, costs)
                .hash_password_into(passphrase.as_bytes(), &salt, &mut *key)
                .map_err(KeyError::new)?;
            Ok(Cipher::new(&key))
        };
        tokio::task::spawn_blocking(derive).await.map_err(KeyError::new)?
    }
}

#[async_trait]
impl KeyService for Passphrase {
    fn scheme(&self) -> &str {
        "passphrase"
    }

    async fn wrap(&self, key: &[u8]) -> Result<Vec<u8>, KeyError> {
        if self.0.is_empty() {
            return Err(KeyError::new("the passphrase is empty"));
        }
        let salt = random_bytes();
        Ok([&salt[..], &self.derive(salt).await?.seal(key)].concat())
    }

    async fn unwrap(&self, wrapped: &[u8]) -> Result<Vec<u8>, KeyError> {
        let (salt, sealed) = wrapped.split_first_chunk().ok_or_else(|| KeyError::new("the stored key is cut short"))?;
        self.derive(*salt).await?.open(sealed).ok_or_else(|| KeyError::new("the passphrase is wrong"))
    }
}

impl fmt::Debug for Passphrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Passphrase([secret])")
    }
}

/// Wraps data keys with 32 random bytes that the embedder keeps.
pub struct RawKey(Cipher);

impl RawKey {
    /// A key service for this key.
    pub fn new(key: &[u8; 32]) -> RawKey {
        RawKey(Cipher::new(key))
    }

    pub(crate) fn random() -> RawKey {
        RawKey::new(&random_bytes())
    }
}

#[async_trait]
impl KeyService for RawKey {
    fn scheme(&self) -> &str {
        "raw key"
    }

    async fn wrap(&self, key: &[u8]) -> Result<Vec<u8>, KeyError> {
        Ok(self.0.seal(key))
    }

    async fn unwrap(&self, wrapped: &[u8]) -> Result<Vec<u8>, KeyError> {
        self.0.open(wrapped).ok_or_else(|| KeyError::new("this is not the key that the secrets were sealed with"))
    }
}

impl fmt::Debug for RawKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RawKey([secret])")
    }
}
