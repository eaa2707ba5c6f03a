//! What protects a stack's secrets.
//!
//! Secrets are sealed with a random data key. The data key is stored beside them, wrapped by a
//! [`KeyService`]: a [`Passphrase`], `Kms` or `KeyCommands` of `stepwright-store`, or the embedder's own.

use std::fmt;
use std::sync::Arc;

use argon2::{Algorithm, Argon2, Params, Version};
use async_trait::async_trait;
use zeroize::Zeroizing;

use crate::Code;
use crate::cipher::{Cipher, random_bytes};

/// Wraps and unwraps data keys, as a cloud's key management service does.
///
/// ```
/// use std::collections::HashMap;
/// use stepwright::keys::{KeyContext, KeyError, KeyService, RawKey};
///
/// /// Each project has a key of its own.
/// struct PerProject(HashMap<String, RawKey>);
///
/// impl PerProject {
///     fn key(&self, context: &KeyContext) -> Result<&RawKey, KeyError> {
///         self.0.get(&context.project).ok_or_else(|| KeyError::new("this project has no key"))
///     }
/// }
///
/// #[stepwright::async_trait]
/// impl KeyService for PerProject {
///     fn scheme(&self) -> &str {
///         "project key"
///     }
///
///     async fn wrap_key(&self, key: &[u8], context: &KeyContext) -> Result<Vec<u8>, KeyError> {
///         self.key(context)?.wrap_key(key, context).await
///     }
///
///     async fn unwrap_key(&self, wrapped: &[u8], context: &KeyContext) -> Result<Vec<u8>, KeyError> {
///         self.key(context)?.unwrap_key(wrapped, context).await
///     }
/// }
/// ```
#[async_trait]
pub trait KeyService: Send + Sync + 'static {
    /// A short, lasting name for this way of wrapping. It is stored with the wrapped key.
    fn scheme(&self) -> &str;

    /// Encrypts a data key.
    async fn wrap_key(&self, key: &[u8], context: &KeyContext) -> Result<Vec<u8>, KeyError>;

    /// Decrypts what [`wrap_key`](Self::wrap_key) gave.
    async fn unwrap_key(&self, wrapped: &[u8], context: &KeyContext) -> Result<Vec<u8>, KeyError>;
}

#[async_trait]
impl<K: KeyService + ?Sized> KeyService for Arc<K> {
    fn scheme(&self) -> &str {
        K::scheme(self)
    }

    async fn wrap_key(&self, key: &[u8], context: &KeyContext) -> Result<Vec<u8>, KeyError> {
        K::wrap_key(self, key, context).await
    }

    async fn unwrap_key(&self, wrapped: &[u8], context: &KeyContext) -> Result<Vec<u8>, KeyError> {
        K::unwrap_key(self, wrapped, context).await
    }
}

/// Whom a data key is wrapped or unwrapped for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyContext {
    /// The stack's project.
    pub project: String,
    /// The stack's own name.
    pub stack: String,
}

impl KeyContext {
    /// The context of this stack.
    pub fn new(project: impl Into<String>, stack: impl Into<String>) -> KeyContext {
        KeyContext { project: project.into(), stack: stack.into() }
    }
}

/// A data key could not be wrapped or unwrapped.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct KeyError {
    pub(crate) code: Code,
    message: String,
}

impl KeyError {
    /// The key is wrong, missing or forbidden.
    pub fn new(message: impl fmt::Display) -> KeyError {
        KeyError { code: Code::Secrets, message: message.to_string() }
    }

    /// The service cannot be reached for now.
    pub fn unavailable(message: impl fmt::Display) -> KeyError {
        KeyError { code: Code::Unavailable, message: message.to_string() }
    }
}

/// Wraps data keys with a key that Argon2id derives from a passphrase.
#[derive(Clone)]
pub struct Passphrase(Zeroizing<String>);

const SALT_BYTES: usize = 16;
/// The first byte of a wrapped key, which stands for the costs of deriving.
const COSTS: u8 = 1;

impl Passphrase {
    /// A key service for this passphrase.
    pub fn new(passphrase: impl Into<String>) -> Passphrase {
        Passphrase(Zeroizing::new(passphrase.into()))
    }

    async fn derive(&self, salt: [u8; SALT_BYTES]) -> Result<Cipher, KeyError> {
        let passphrase = self.0.clone();
        let derive = move || {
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

    async fn wrap_key(&self, key: &[u8], _: &KeyContext) -> Result<Vec<u8>, KeyError> {
        if self.0.is_empty() {
            return Err(KeyError::new("the passphrase is empty"));
        }
        let salt = random_bytes();
        Ok([&[COSTS], &salt[..], &self.derive(salt).await?.seal(key)].concat())
    }

    async fn unwrap_key(&self, wrapped: &[u8], _: &KeyContext) -> Result<Vec<u8>, KeyError> {
        if self.0.is_empty() {
            return Err(KeyError::new("the passphrase is empty"));
        }
        let newer = || KeyError::new("the stored key is damaged, or was made by a newer Stepwright");
        let wrapped = wrapped.strip_prefix(&[COSTS]).ok_or_else(newer)?;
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
#[derive(Clone)]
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

    async fn wrap_key(&self, key: &[u8], _: &KeyContext) -> Result<Vec<u8>, KeyError> {
        Ok(self.0.seal(key))
    }

    async fn unwrap_key(&self, wrapped: &[u8], _: &KeyContext) -> Result<Vec<u8>, KeyError> {
        self.0.open(wrapped).ok_or_else(|| KeyError::new("this is not the key that the secrets were sealed with"))
    }
}

impl fmt::Debug for RawKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RawKey([secret])")
    }
}
