//! The `http` backend.

use std::time::Duration;

use reqwest::{Certificate, Client, Identity, StatusCode};
use stepwright::BoxError;

use super::Settings;

/// How long the server may stay silent.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) async fn read(settings: &Settings<'_>) -> Result<Option<String>, BoxError> {
    let text = |name: &str| settings.text_or(name, &format!("TF_HTTP_{}", name.to_ascii_uppercase()));
    let address = text("address").ok_or("the backend's `address` is not set")?;
    let mut client = Client::builder().connect_timeout(PATIENCE).read_timeout(PATIENCE);
    client = client.tls_danger_accept_invalid_certs(settings.is_on("skip_cert_verification"));
    if let Some(authorities) = text("client_ca_certificate_pem") {
        client = client.tls_certs_only(Certificate::from_pem_bundle(authorities.as_bytes())?);
    }
    if let Some((certificate, key)) = text("client_certificate_pem").zip(text("client_private_key_pem")) {
        client = client.identity(Identity::from_pem(format!("{certificate}\n{key}").as_bytes())?);
    }
    // Building the client reads the system's certificates from disk, which blocks.
    let mut request = tokio::task::spawn_blocking(|| client.build()).await??.get(address);
    if let Some(user) = text("username") {
        request = request.basic_auth(user, text("password"));
    }
    for (name, value) in settings.value("headers").as_map().iter().flat_map(|headers| headers.iter()) {
        request = request.header(&**name, value.as_str().unwrap_or_default());
    }
    // The address may hold a token.
    let hidden = |cause: reqwest::Error| {
        let cause = cause.without_url();
        let causes = std::iter::successors(Some::<&dyn std::error::Error>(&cause), |it| (*it).source());
        causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
    };
    let response = request.send().await.map_err(hidden)?;
    match response.status() {
        StatusCode::OK => {
            Ok(Some(String::from_utf8(response.bytes().await.map_err(hidden)?.into())?).filter(|it| !it.is_empty()))
        }
        StatusCode::NO_CONTENT | StatusCode::NOT_FOUND => Ok(None),
        status => Err(format!("the server answered {status}").into()),
    }
}
