//! The `s3` backend.

use std::collections::BTreeMap;

use aws_config::SdkConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_credential_types::provider::SharedCredentialsProvider;
use object_store::ObjectStoreExt;
use object_store::path::Path;
use stepwright::BoxError;

use super::Settings;
use crate::aws;
use crate::s3::open_bucket;

pub(super) async fn read(settings: &Settings<'_>, workspace: Option<&str>) -> Result<Option<String>, BoxError> {
    settings.refuse(&["assume_role_with_web_identity", "sse_customer_key", "custom_ca_bundle", "insecure"])?;
    let (bucket, key) = (settings.required("bucket")?, settings.required("key")?);
    let prefix = settings.value("workspace_key_prefix");
    let key = workspace.map_or(key.clone(), |name| format!("{}/{name}/{key}", prefix.as_str().unwrap_or("env:")));

    let variables = environment(settings);
    let account = with_role(aws::load(&variables).await?, settings).await;
    let bucket = open_bucket(&bucket, Path::default(), &variables, &account).await?;
    match async { bucket.client.get(&Path::parse(key)?).await?.bytes().await }.await {
        Ok(bytes) => Ok(Some(String::from_utf8(bytes.into())?).filter(|it| !it.is_empty())),
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        Err(error) => Err(bucket.classify(&error).into()),
    }
}

/// The environment, with the backend's settings in it.
fn environment(settings: &Settings<'_>) -> BTreeMap<String, String> {
    let mut variables = settings.options.variables();
    if let Some(profile) = settings.text("profile") {
        aws::choose_profile(&mut variables, &profile);
    }
    if let Some((id, secret)) = settings.text("access_key").zip(settings.text("secret_key")) {
        variables.retain(|name, _| !aws::KEYS.contains(&&**name));
        variables.extend(
            aws::KEYS.map(String::from).into_iter().zip([id, secret].into_iter().chain(settings.text("token"))),
        );
    }
    let first_of = |list: &str| Some(settings.value(list).children().next()?.as_str()?.to_owned());
    let with_scheme = |it: String| if it.contains("://") { it } else { format!("https://{it}") };
    let named = [
        ("AWS_REGION", settings.text("region")),
        (
            "AWS_SHARED_CREDENTIALS_FILE",
            first_of("shared_credentials_files").or(settings.text("shared_credentials_file")),
        ),
        ("AWS_CONFIG_FILE", first_of("shared_config_files")),
        ("AWS_ENDPOINT_URL_STS", settings.text("endpoints.sts").or(settings.text("sts_endpoint")).map(with_scheme)),
        (
            "AWS_ENDPOINT_URL_S3",
            settings.text("endpoints.s3").or(settings.text_or("endpoint", "AWS_S3_ENDPOINT")).map(with_scheme),
        ),
    ];
    variables.extend(named.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
    variables
}

async fn with_role(account: SdkConfig, settings: &Settings<'_>) -> SdkConfig {
    let of_role = |name: &str| settings.text(&format!("assume_role.{name}")).or(settings.text(name));
    let Some(arn) = of_role("role_arn") else { return account };
    let role =
        AssumeRoleProvider::builder(arn).session_name(of_role("session_name").unwrap_or_else(|| "stepwright".into()));
    let role = of_role("external_id").into_iter().fold(role, |role, id| role.external_id(id));
    let role = role.configure(&account).build().await;
    account.into_builder().credentials_provider(SharedCredentialsProvider::new(role)).build()
}
