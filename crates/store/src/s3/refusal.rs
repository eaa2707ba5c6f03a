//! What an S3 server's refusals mean.
//!
//! The client's own errors give a status only inside their text, beside a body that may quote a session token. So
//! answers are looked at here, before the client sees them.

use std::fmt;
use std::sync::{Arc, OnceLock};

use http::StatusCode;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use object_store::{ClientOptions, Error};
use stepwright::async_trait;
use stepwright::store::{StoreError, StoreErrorKind};

use crate::aws::causes;

/// Its clones share their connections, which have the options of the first to connect.
#[derive(Clone, Debug, Default)]
pub(super) struct Connector(Arc<OnceLock<HttpClient>>);

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        if let Some(shared) = self.0.get() {
            return Ok(shared.clone());
        }
        let client = HttpClient::new(Screening(ReqwestConnector::default().connect(options)?));
        Ok(self.0.get_or_init(|| client).clone())
    }
}

#[derive(Debug)]
struct Screening(HttpClient);

#[async_trait]
impl HttpService for Screening {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let answer = self.0.execute(request).await?;
        if answer.status().is_success() {
            return Ok(answer);
        }
        let (head, body) = answer.into_parts();
        let body = body.bytes().await?;
        let body = String::from_utf8_lossy(&body);
        let code = body.split_once("<Code>").and_then(|(_, rest)| Some(rest.split_once("</Code>")?.0.to_owned()));
        let region = head.headers.get("x-amz-bucket-region").and_then(|it| Some(it.to_str().ok()?.to_owned()));
        match (head.status.as_u16(), code.as_deref()) {
            // These answer a question: whether an object is there, or is still the one that was seen.
            (404 | 409 | 412, code) if code != Some("NoSuchBucket") => {
                Ok(HttpResponse::from_parts(head, String::new().into()))
            }
            _ => {
                let refusal = Refusal { status: head.status, code, region };
                // The client tries again after an error of the first kind.
                Err(HttpError::new(
                    if refusal.is_passing() { HttpErrorKind::Request } else { HttpErrorKind::Unknown },
                    refusal,
                ))
            }
        }
    }
}

#[derive(Debug)]
struct Refusal {
    status: StatusCode,
    code: Option<String>,
    /// The bucket's.
    region: Option<String>,
}

impl Refusal {
    fn is_passing(&self) -> bool {
        matches!(self.status.as_u16(), 408 | 429 | 500..) || self.code.as_deref() == Some("RequestTimeout")
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.status)?;
        self.code.iter().try_for_each(|code| write!(f, " ({code})"))?;
        let is_elsewhere = self.status.is_redirection() || self.code.as_deref() == Some("AuthorizationHeaderMalformed");
        let mut region = self.region.iter().filter(|_| is_elsewhere);
        region.try_for_each(|region| write!(f, "; the bucket is in {region}, so add ?region={region} to the URL"))
    }
}

impl std::error::Error for Refusal {}

/// Whether trying again may help, and why the request failed.
pub(super) fn explain(error: &Error) -> (StoreErrorKind, String) {
    let kind = |is_passing| if is_passing { StoreErrorKind::Unavailable } else { StoreErrorKind::Failed };
    if let Some(refusal) = causes(error).find_map(|cause| cause.downcast_ref::<Refusal>()) {
        (kind(refusal.is_passing()), refusal.to_string())
    } else if let Some(of_credentials) = causes(error).find_map(|cause| cause.downcast_ref::<StoreError>()) {
        (of_credentials.kind(), of_credentials.to_string())
    } else {
        // The network, or a conflict with a write that was under way.
        (kind(matches!(error, Error::Generic { .. } | Error::AlreadyExists { .. })), error.to_string())
    }
}
