//! Data keys that AWS KMS wraps.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use aws_config::timeout::TimeoutConfig;
use aws_config::{Region, SdkConfig};
use aws_sdk_kms::Client;
use aws_sdk_kms::error::{ProvideErrorMetadata, SdkError};
use serde::{Deserialize, Serialize};
use stepwright::async_trait;
use stepwright::keys::{KeyContext, KeyError, KeyService};
use stepwright::store::{StoreError, StoreErrorKind};
use tokio::sync::OnceCell;

use crate::Options;
use crate::aws::{self, Renewing};

const CALL_LIMIT: Duration = Duration::from_secs(30);

/// Wraps data keys with a symmetric key in AWS KMS. Credentials are found as for [the S3 store](crate::S3), once they
/// are first needed.
///
/// ```
/// let engine = stepwright::Engine::builder().keys(stepwright_store::Kms::new("alias/stepwright"));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Kms {
    key: Option<String>,
    options: Options,
    account: Arc<OnceCell<(SdkConfig, Renewing)>>,
}

/// What is stored. It names its key and its context, so it still opens once an alias has moved to another key, or the
/// state to another stack.
#[derive(Serialize, Deserialize)]
struct Wrapped {
    key: String,
    context: HashMap<String, String>,
    /// In hex.
    ciphertext: String,
}

impl Kms {
    /// For the key with this id, alias or ARN. An ARN also gives the region.
    pub fn new(key: impl Into<String>) -> Kms {
        Kms { key: Some(key.into()), ..Kms::for_opening() }
    }

    /// Unwraps what any key has wrapped, and wraps nothing. It is for
    /// [`also_open_with`](stepwright::EngineBuilder::also_open_with).
    pub fn for_opening() -> Kms {
        Kms { key: None, options: Options::new(), account: Arc::default() }
    }

    /// Uses the environment of these options.
    pub fn options(self, options: Options) -> Kms {
        Kms { options, account: Arc::default(), ..self }
    }

    async fn client_for(&self, key: &str) -> Result<Client, StoreError> {
        let load = async || aws::load(&self.options.variables()).await.map(|it| (it.clone(), Renewing::of(&it)));
        let (account, credentials) = self.account.get_or_try_init(load).await?;
        let of_arn = key.strip_prefix("arn:").and_then(|rest| rest.split(':').nth(2));
        let config = aws_sdk_kms::config::Builder::from(account)
            .credentials_provider(credentials.get().await?)
            .region(of_arn.map(|region| Region::new(region.to_owned())).or(account.region().cloned()))
            .timeout_config(TimeoutConfig::builder().operation_timeout(CALL_LIMIT).build());
        Ok(Client::from_conf(config.build()))
    }
}

#[async_trait]
impl KeyService for Kms {
    fn scheme(&self) -> &str {
        "KMS key"
    }

    async fn wrap_key(&self, data_key: &[u8], context: &KeyContext) -> Result<Vec<u8>, KeyError> {
        let key = self.key.as_deref().ok_or_else(|| KeyError::new("no KMS key is named to seal secrets with"))?;
        let context = [("stepwright:project", &context.project), ("stepwright:stack", &context.stack)];
        let context = HashMap::from(context.map(|(name, value)| (name.to_owned(), value.clone())));
        let request = self.client_for(key).await.map_err(no_client)?.encrypt().key_id(key);
        let request = request.plaintext(data_key.into()).set_encryption_context(Some(context.clone()));
        let answer = request.send().await.map_err(|error| refusal("encrypt", key, &error))?;
        let (key, ciphertext) = answer.key_id.zip(answer.ciphertext_blob).ok_or_else(empty_answer)?;
        serde_json::to_vec(&Wrapped { key, context, ciphertext: hex::encode(ciphertext) }).map_err(KeyError::new)
    }

    async fn unwrap_key(&self, wrapped: &[u8], _: &KeyContext) -> Result<Vec<u8>, KeyError> {
        let damaged = || KeyError::new("the stored key is damaged, or was made by a newer Stepwright");
        let Wrapped { key, context, ciphertext } = serde_json::from_slice(wrapped).map_err(|_| damaged())?;
        let ciphertext = hex::decode(ciphertext).map_err(|_| damaged())?;
        let request = self.client_for(&key).await.map_err(no_client)?.decrypt().key_id(&key);
        let request = request.ciphertext_blob(ciphertext.into()).set_encryption_context(Some(context));
        let answer = request.send().await.map_err(|error| refusal("decrypt", &key, &error))?;
        Ok(answer.plaintext.ok_or_else(empty_answer)?.into_inner())
    }
}

fn empty_answer() -> KeyError {
    KeyError::new("KMS gave an empty answer")
}

fn no_client(error: StoreError) -> KeyError {
    let message = format!("cannot use KMS: {error}");
    if error.kind() == StoreErrorKind::Unavailable { KeyError::unavailable(message) } else { KeyError::new(message) }
}

fn refusal<E: ProvideErrorMetadata + std::error::Error + 'static>(
    verb: &str,
    key: &str,
    error: &SdkError<E>,
) -> KeyError {
    let why = match (error.code(), error.message()) {
        (Some(code), Some(message)) if !message.is_empty() => format!("{code}: {message}"),
        (Some(code), _) => code.into(),
        (None, _) => aws::with_causes(error),
    };
    let is_passing = error.raw_response().is_none_or(|answer| answer.status().is_server_error())
        || error.code() == Some("ThrottlingException");
    let message = format!("cannot {verb} with the KMS key {key}: {why}");
    if is_passing { KeyError::unavailable(message) } else { KeyError::new(message) }
}

impl fmt::Debug for Kms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kms").field(&self.key).finish()
    }
}
