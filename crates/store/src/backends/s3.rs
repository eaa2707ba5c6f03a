//! The `s3` backend.

use object_store::ObjectStoreExt;
use object_store::path::Path;
use stepwright::BoxError;

use super::{Settings, aws};
use crate::Options;

pub(super) async fn read(settings: &Settings<'_>, workspace: Option<&str>) -> Result<Option<String>, BoxError> {
    settings.refuse(&["assume_role_with_web_identity", "sse_customer_key", "custom_ca_bundle", "insecure"])?;
    let (bucket, key) = (settings.required("bucket")?, settings.required("key")?);
    let prefix = settings.value("workspace_key_prefix");
    let key = workspace.map_or(key.clone(), |name| format!("{}/{name}/{key}", prefix.as_str().unwrap_or("env:")));

    let mut variables = aws::environment(settings).await?;
    let endpoint = settings.text("endpoints.s3").or(settings.text_or("endpoint", "AWS_S3_ENDPOINT"));
    let with_scheme = |it: String| if it.contains("://") { it } else { format!("https://{it}") };
    variables.extend(endpoint.map(|it| ("AWS_ENDPOINT_URL_S3".into(), with_scheme(it))));
    let url = format!("s3://{bucket}");
    let store = crate::S3::open_with(&url, &Options::new().environment(variables)).await?;
    match store.client().get(&Path::parse(key)?).await {
        // A missing bucket is more likely a wrong setting than an empty estate.
        Err(cause @ object_store::Error::NotFound { .. }) if !cause.to_string().contains("NoSuchBucket") => Ok(None),
        found => Ok(Some(String::from_utf8(found?.bytes().await?.into())?).filter(|it| !it.is_empty())),
    }
}
