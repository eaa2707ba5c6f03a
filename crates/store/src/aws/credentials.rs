//! Keeping credentials fresh for as long as a run lasts.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use parking_lot::Mutex;
use stepwright::store::Result;

use super::with_causes;
use crate::fault;

/// Credentials are renewed this long before they expire, or halfway there if they last less than twice as long.
const MARGIN: Duration = Duration::from_secs(300);

/// Credentials that are renewed in the background before they expire, so that a slow helper holds up no lease.
#[derive(Clone)]
pub(crate) struct Renewing(Arc<Shared>);

struct Shared {
    source: SharedCredentialsProvider,
    /// The credentials, and when to renew them.
    kept: Mutex<Option<(Credentials, Option<SystemTime>)>>,
    /// Held while the source is asked, so that a person is prompted once.
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl Renewing {
    pub(crate) fn of(config: &SdkConfig) -> Renewing {
        let source = config.credentials_provider().expect("the SDK's defaults have a chain of credentials");
        Renewing(Arc::new(Shared { source, kept: Mutex::default(), turn: Arc::default() }))
    }

    pub(crate) async fn get(&self) -> Result<Credentials> {
        let Some((credentials, renew_at)) = self.unexpired() else {
            let _turn = self.0.turn.lock().await;
            return match self.unexpired() {
                Some((credentials, _)) => Ok(credentials),
                None => self.fetch().await,
            };
        };
        if renew_at.is_some_and(|time| time <= SystemTime::now())
            && let Ok(turn) = self.0.turn.clone().try_lock_owned()
        {
            // If the renewal fails, these stay in use, and it is tried again halfway to their expiry.
            self.keep(credentials.clone());
            let this = self.clone();
            tokio::spawn(async move { drop((this.fetch().await, turn)) });
        }
        Ok(credentials)
    }

    fn unexpired(&self) -> Option<(Credentials, Option<SystemTime>)> {
        self.0.kept.lock().clone().filter(|(it, _)| it.expiry().is_none_or(|expiry| expiry > SystemTime::now()))
    }

    fn keep(&self, credentials: Credentials) {
        let early =
            |expiry: SystemTime| expiry - MARGIN.min(expiry.duration_since(SystemTime::now()).unwrap_or_default() / 2);
        let renew_at = credentials.expiry().map(early);
        *self.0.kept.lock() = Some((credentials, renew_at));
    }

    async fn fetch(&self) -> Result<Credentials> {
        let has_had_some = self.0.kept.lock().is_some();
        match self.0.source.provide_credentials().await {
            Ok(credentials) => {
                self.keep(credentials.clone());
                Ok(credentials)
            }
            // In the middle of a run, the engine waits for a source that has worked before.
            Err(error) if has_had_some => {
                Err(fault::unavailable(format_args!("cannot renew the AWS credentials: {}", with_causes(&error))))
            }
            Err(CredentialsError::CredentialsNotLoaded(_)) => Err(fault::failed(
                "there are no AWS credentials in the AWS_* variables or a profile, and no role of a container or, unless \
                 AWS_EC2_METADATA_DISABLED rules that out, of this machine; \
                 set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            )),
            Err(error) => Err(fault::failed(format_args!(
                "cannot get AWS credentials: {}; if the profile uses SSO, run `aws sso login`",
                with_causes(&error)
            ))),
        }
    }
}

#[cfg(feature = "s3")]
#[stepwright::async_trait]
impl object_store::CredentialProvider for Renewing {
    type Credential = object_store::aws::AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<Self::Credential>> {
        let found =
            self.get().await.map_err(|error| object_store::Error::Generic { store: "S3", source: error.into() })?;
        Ok(Arc::new(object_store::aws::AwsCredential {
            key_id: found.access_key_id().into(),
            secret_key: found.secret_access_key().into(),
            token: found.session_token().map(Into::into),
        }))
    }
}

impl fmt::Debug for Renewing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Renewing([secret])")
    }
}
