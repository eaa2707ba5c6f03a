//! The key services of one engine.

use std::sync::Arc;

use zeroize::Zeroizing;

use crate::cipher::{Cipher, random_bytes};
use crate::format::{Base64, Rest, WrappedKey};
use crate::keys::{KeyContext, KeyService};
use crate::state::StoredStack;
use crate::{Code, Error};

/// The embedder's key service, then the store's own.
pub(crate) struct Keyring(Vec<Arc<dyn KeyService>>);

const ADVICE: &str = "give a passphrase, or a key service";

impl Keyring {
    pub(crate) fn new(given: Option<Arc<dyn KeyService>>, fallback: Option<Arc<dyn KeyService>>) -> Keyring {
        Keyring(given.into_iter().chain(fallback).collect())
    }

    /// The scheme that new keys are wrapped by.
    pub(crate) fn scheme(&self) -> Option<&str> {
        self.0.first().map(|service| service.scheme())
    }

    /// A new data key.
    pub(crate) async fn generate(&self, stack: &StoredStack) -> Result<(WrappedKey, Cipher), Error> {
        let missing =
            || Error::new(Code::Secrets, format_args!("this store needs a passphrase to seal secrets with; {ADVICE}"));
        let service = self.0.first().ok_or_else(missing)?;
        let key = Zeroizing::new(random_bytes());
        let wrapped = Base64(service.wrap_key(&*key, &context(stack)).await?);
        Ok((WrappedKey { scheme: service.scheme().into(), wrapped, rest: Rest::new() }, Cipher::new(&key)))
    }

    pub(crate) async fn open(&self, key: &WrappedKey, stack: &StoredStack) -> Result<Cipher, Error> {
        let Some(service) = self.0.iter().find(|service| service.scheme() == key.scheme) else {
            let advice =
                if key.scheme == "passphrase" { ADVICE } else { "export it where it was made, with a passphrase set" };
            let message = format!("the secrets are sealed with a {}, and there is none here; {advice}", key.scheme);
            return Err(Error::new(Code::Secrets, message));
        };
        let bytes = Zeroizing::new(service.unwrap_key(&key.wrapped.0, &context(stack)).await?);
        let key = bytes
            .as_slice()
            .try_into()
            .map_err(|_| Error::new(Code::Secrets, "the key service gave back a key of the wrong length"))?;
        Ok(Cipher::new(key))
    }
}

fn context(stack: &StoredStack) -> KeyContext {
    KeyContext::new(&*stack.project, &*stack.name)
}
