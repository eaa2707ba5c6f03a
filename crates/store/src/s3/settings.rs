//! An S3 client, from the URL and the environment.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_types::sdk_config::RequestChecksumCalculation;
use aws_types::service_config::ServiceConfigKey;
use http::HeaderName;
use object_store::ClientOptions;
use object_store::RetryConfig;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, Checksum, S3ConditionalPut};
use object_store::path::Path;
use stepwright::store::Result;

use super::S3;
use super::bucket::Bucket;
use super::refusal::Connector;
use crate::aws::{self, Renewing};
use crate::remote::Url;
use crate::{Options, blocking, fault};

type Variables = BTreeMap<String, String>;

pub(super) async fn configure(url: &str, options: &Options) -> Result<S3> {
    let url = Url::parse(url, &["s3"], &["lease", "profile", "region"])?;
    let name = url.authority;
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
        return Err(fault::failed(
            "the store's URL must be s3://BUCKET/PREFIX: credentials and the endpoint go in the AWS_* variables",
        ));
    }
    let root = Path::parse(&url.path)
        .map_err(|_| fault::failed("the prefix in the store's URL has an empty part, a . or a .."))?;
    let lease = options.lease_given(url.parameters.get("lease").map(String::as_str))?;

    let mut variables = options.variables();
    variables.extend(url.parameters.get("region").map(|region| ("AWS_REGION".into(), region.clone())));
    if let Some(profile) = url.parameters.get("profile") {
        aws::choose_profile(&mut variables, profile);
    }
    Ok(S3 {
        bucket: open_bucket(name, root, &variables, &aws::load(&variables).await?).await?,
        lease,
        longest_tail: super::head::LONGEST_TAIL,
    })
}

/// Some servers see a put's checksum only if a header names its kind. That must be signed, so the client must add it.
fn naming_its_checksum(builder: AmazonS3Builder) -> AmazonS3Builder {
    let kind = builder.get_config_value(&Key::Checksum).and_then(|kind| kind.to_ascii_uppercase().parse().ok());
    let headers = kind.map(|kind| (HeaderName::from_static("x-amz-sdk-checksum-algorithm"), kind));
    builder.with_client_options(ClientOptions::new().with_default_headers(headers.into_iter().collect()))
}

pub(crate) async fn open_bucket(name: &str, root: Path, variables: &Variables, account: &SdkConfig) -> Result<Bucket> {
    let of_client = |(name, value): (&String, &String)| {
        Some((name.starts_with("AWS_").then(|| name.to_ascii_lowercase())?.parse().ok()?, value.clone()))
    };
    let settings = variables.iter().filter_map(of_client);
    let mut builder = settings.fold(AmazonS3Builder::new(), |builder, (key, value)| builder.with_config(key, value));
    builder = account.region().into_iter().fold(builder, |builder, region| builder.with_region(region.as_ref()));
    let given = builder.get_config_value(&Key::S3Endpoint).or(builder.get_config_value(&Key::Endpoint));
    if let Some(endpoint) = given.or_else(|| endpoint_of_profile(account)) {
        builder =
            if is_plain_http(&endpoint)? { builder.with_allow_http(true) } else { builder }.with_endpoint(endpoint);
    }
    // A bucket with Object Lock takes no object without a checksum.
    if account.request_checksum_calculation() != Some(RequestChecksumCalculation::WhenRequired)
        && builder.get_config_value(&Key::Checksum).is_none()
    {
        builder = builder.with_checksum_algorithm(Checksum::SHA256);
    }
    // Longer faults are the engine's to wait out.
    let retry = RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(10), ..RetryConfig::default() };
    let builder = builder.with_bucket_name(name).with_retry(retry).with_conditional_put(S3ConditionalPut::ETagMatch);
    let credentials = Renewing::of(account);
    if builder.get_config_value(&Key::SkipSignature).is_none_or(|skip| skip == "false") {
        credentials.get().await?;
    }
    let builder = builder.with_credentials(Arc::new(credentials)).with_http_connector(Connector::default());
    let writing = naming_its_checksum(builder.clone());
    let name = name.to_owned();
    blocking(move || match builder.build().and_then(|client| Ok((client, writing.build()?))) {
        Ok((client, writer)) => Ok(Bucket { client: Arc::new(client), writer: Arc::new(writer), name, root }),
        Err(error) => Err(fault::failed(format_args!("cannot open s3://{name}: {error}"))),
    })
    .await
}

fn endpoint_of_profile(account: &SdkConfig) -> Option<String> {
    let key =
        ServiceConfigKey::builder().service_id("S3").env("AWS_ENDPOINT_URL").profile("endpoint_url").build().ok()?;
    account.service_config()?.load_config(key).or(account.endpoint_url().map(Into::into))
}

/// It fails on what the client would panic on, or would quote a password from.
fn is_plain_http(endpoint: &str) -> Result<bool> {
    let has_no_user = |uri: &http::Uri| uri.authority().is_some_and(|authority| !authority.as_str().contains('@'));
    match endpoint.parse().ok().filter(has_no_user).as_ref().and_then(http::Uri::scheme_str) {
        Some(scheme @ ("http" | "https")) => Ok(scheme == "http"),
        _ => Err(fault::failed(
            "AWS_ENDPOINT_URL, or a profile's `endpoint_url`, must be an http:// or https:// URL with no user or password",
        )),
    }
}
