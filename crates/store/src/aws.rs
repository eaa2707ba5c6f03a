//! As whom and where AWS is called, by the rules of its own SDK.

mod credentials;

use std::collections::{BTreeMap, HashMap};

use aws_config::identity::IdentityCache;
use aws_config::profile::ProfileSet;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_types::os_shim_internal::{Env, Fs};
use stepwright::store::Result;

pub(crate) use self::credentials::Renewing;
use crate::fault;

pub(crate) const KEYS: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

/// The SDK's settings for these variables. It calls nothing: credentials are fetched when they are first needed.
pub(crate) async fn load(variables: &BTreeMap<String, String>) -> Result<SdkConfig> {
    let env = Env::from(HashMap::from_iter(variables.clone()));
    let profiles = aws_config::profile::load(&Fs::real(), &env, &Default::default(), None).await;
    let has_keys = variables.contains_key(KEYS[0]);
    let profiles = match profiles {
        Ok(profiles) => Some(profiles),
        Err(_) if has_keys => None,
        Err(error) => return Err(fault::failed(format_args!("cannot read AWS's files: {}", with_causes(&error)))),
    };
    // The SDK would go on to the machine's role, which is not who the user asked to be.
    if let Some(name) = variables.get("AWS_PROFILE").filter(|_| !has_keys)
        && profiles.as_ref().and_then(|all| all.get_profile(name)).is_none()
    {
        return Err(fault::failed(format_args!(
            "AWS's config and credentials files have no profile {name}, which AWS_PROFILE or `profile` names"
        )));
    }
    let loader = aws_config::defaults(BehaviorVersion::latest()).env(env).region(region(variables, profiles.as_ref()));
    // The SDK's own cache gives up on a helper after five seconds, which is too soon for a person to type a code.
    Ok(loader.identity_cache(IdentityCache::no_cache()).load().await)
}

/// Makes a profile count in place of any keys in the variables, as `aws --profile` does.
pub(crate) fn choose_profile(variables: &mut BTreeMap<String, String>, profile: &str) {
    variables.retain(|name, _| !KEYS.contains(&&**name));
    variables.insert("AWS_PROFILE".into(), profile.into());
}

/// Unlike the SDK, this never asks the machine's metadata service, which takes seconds where there is none.
fn region(variables: &BTreeMap<String, String>, profiles: Option<&ProfileSet>) -> Region {
    let given = variables.get("AWS_REGION").or(variables.get("AWS_DEFAULT_REGION")).map(String::as_str);
    Region::new(given.or_else(|| profiles?.get("region")).unwrap_or("us-east-1").to_owned())
}

/// An error and the errors behind it.
pub(crate) fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source())
}

/// The SDK's errors say what went wrong only in their causes.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    causes(error).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
