//! The key services of one engine.

use std::sync::Arc;

use zeroize::Zeroizing;

use crate::cipher::{Cipher, random_bytes};
use crate::format::{Base64, Rest, WrappedKey};
use crate::keys::{KeyContext, KeyService};
use crate::state::StoredStack;
use crate::{Code, Error};

pub(crate) struct Keyring {
    /// The embedder's key service, or else the store's own.
    sealing: Option<Arc<dyn KeyService>>,
    /// Both of those, and any that only open.
    opening: Vec<Arc<dyn KeyService>>,
}

const ADVICE: &str = "give a passphrase, or a key service";

impl Keyring {
    pub(crate) fn new(
        given: Option<Arc<dyn KeyService>>,
        only_opening: Vec<Arc<dyn KeyService>>,
        fallback: Option<Arc<dyn KeyService>>,
    ) -> Keyring {
        let sealing = given.clone().or(fallback.clone());
        Keyring { sealing, opening: given.into_iter().chain(only_opening).chain(fallback).collect() }
    }

    /// The scheme that new keys are wrapped by.
    pub(crate) fn scheme(&self) -> Option<&str> {
        self.sealing.as_ref().map(|service| service.scheme())
    }

    /// A new data key.
    pub(crate) async fn generate(&self, stack: &StoredStack) -> Result<(WrappedKey, Cipher), Error> {
        let missing =
            || Error::new(Code::Secrets, format_args!("this store needs a passphrase to seal secrets with; {ADVICE}"));
        let service = self.sealing.as_ref().ok_or_else(missing)?;
        let key = Zeroizing::new(random_bytes());
        let wrapped = Base64(service.wrap_key(&*key, &context(stack)).await?);
        Ok((WrappedKey { scheme: service.scheme().into(), wrapped, rest: Rest::new() }, Cipher::new(&key)))
    }

    /// Tries each service of the key's scheme. If none opens it, the first one's error is given.
    pub(crate) async fn open(&self, key: &WrappedKey, stack: &StoredStack) -> Result<Cipher, Error> {
        let mut refusal = None;
        for service in self.opening.iter().filter(|service| service.scheme() == key.scheme) {
            match unwrap(&**service, key, stack).await {
                Ok(cipher) => return Ok(cipher),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        Err(refusal.unwrap_or_else(|| {
            let advice = match &*key.scheme {
                "passphrase" => ADVICE,
                "key file" => "export it where it was made, with a passphrase set",
                _ => "give that key service",
            };
            let message = format!("the secrets are sealed with a {}, and there is none here; {advice}", key.scheme);
            Error::new(Code::Secrets, message)
        }))
    }
}

async fn unwrap(service: &dyn KeyService, key: &WrappedKey, stack: &StoredStack) -> Result<Cipher, Error> {
    let bytes = Zeroizing::new(service.unwrap_key(&key.wrapped.0, &context(stack)).await?);
    let wrong_length = |_| Error::new(Code::Secrets, "the key service gave back a key of the wrong length");
    Ok(Cipher::new(bytes.as_slice().try_into().map_err(wrong_length)?))
}

fn context(stack: &StoredStack) -> KeyContext {
    KeyContext::new(&*stack.project, &*stack.name)
}
