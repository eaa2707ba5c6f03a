//! An S3 client, from the URL and the environment.

use std::sync::Arc;
use std::time::Duration;

use object_store::RetryConfig;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, S3ConditionalPut};
use object_store::path::Path;
use stepwright::store::Result;

use super::S3;
use super::bucket::Bucket;
use crate::remote::Url;
use crate::{Options, fault};

pub(super) fn configure(url: &str, options: &Options) -> Result<S3> {
    let url = Url::parse(url, &["s3"], &["lease", "region"])?;
    let name = url.authority;
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
        return Err(fault::failed(
            "the store's URL must be s3://BUCKET/PREFIX: credentials and the endpoint go in the AWS_* variables",
        ));
    }
    let root = Path::parse(&url.path)
        .map_err(|_| fault::failed("the prefix in the store's URL has an empty part, a . or a .."))?;
    let lease = options.lease_given(url.parameters.get("lease").map(String::as_str))?;

    let variables = options.variables();
    let mut builder = AmazonS3Builder::new();
    for (name, value) in variables.iter().filter(|(name, _)| name.starts_with("AWS_")) {
        if let Ok(key) = name.to_ascii_lowercase().parse() {
            builder = builder.with_config(key, value);
        }
    }
    if let Some(region) = url.parameters.get("region") {
        builder = builder.with_region(region);
    }
    if let Some(endpoint) = builder.get_config_value(&Key::S3Endpoint).or(builder.get_config_value(&Key::Endpoint)) {
        // The client quotes the endpoint in its errors, and panics on one that is not a URL.
        let is_plain = |uri: &http::Uri| uri.authority().is_some_and(|authority| !authority.as_str().contains('@'));
        match endpoint.parse().ok().filter(is_plain).as_ref().and_then(http::Uri::scheme_str) {
            Some("http") => builder = builder.with_allow_http(true),
            Some("https") => {}
            _ => {
                return Err(fault::failed(
                    "AWS_ENDPOINT_URL must be an http:// or https:// URL with no user or password",
                ));
            }
        }
    }
    if !has_credentials(&builder) {
        let advice =
            "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, as `aws configure export-credentials --format env` does";
        if variables.get("AWS_EC2_METADATA_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            return Err(fault::failed(format_args!(
                "there are no credentials for s3://{name}, and AWS_EC2_METADATA_DISABLED rules out the machine's role: {advice}"
            )));
        }
        // Going on would use the machine's role, which is not who the user asked to be.
        if variables.contains_key("AWS_PROFILE") {
            return Err(fault::failed(format_args!("the S3 store does not read AWS_PROFILE: {advice}")));
        }
    }

    // Longer faults are the engine's to wait out.
    let retry = RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(10), ..RetryConfig::default() };
    let builder = builder.with_bucket_name(name).with_retry(retry).with_conditional_put(S3ConditionalPut::ETagMatch);
    let client = builder.build().map_err(|error| fault::failed(format_args!("cannot open s3://{name}: {error}")))?;
    Ok(S3 { bucket: Bucket { client: Arc::new(client), name: name.into(), root }, lease })
}

/// Whether the client has anything to sign with, short of asking the machine's metadata service.
fn has_credentials(builder: &AmazonS3Builder) -> bool {
    let sources: [&[Key]; 5] = [
        &[Key::AccessKeyId],
        &[Key::SecretAccessKey],
        &[Key::WebIdentityTokenFile, Key::RoleArn],
        &[Key::ContainerCredentialsRelativeUri],
        &[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile],
    ];
    sources.iter().any(|keys| keys.iter().all(|key| builder.get_config_value(key).is_some()))
}
