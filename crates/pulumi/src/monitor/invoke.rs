//! Calling functions.

use stepwright::model::package_of;
use stepwright::{InvokeBuilder, Map, Output, Value};
use tonic::Status;

use super::providers::{self, NamedPlugin};
use super::registrations::Change;
use super::verdict::shortened;
use super::{Answered, Monitor};
use crate::error::{Error, Result};
use crate::proto::callback::{TransformInvokeOptions, TransformInvokeRequest};
use crate::proto::monitor as proto;
use crate::router::FAILURE;
use crate::wire;

/// What an SDK calls to turn a reference back into a resource.
const GET_RESOURCE: &str = "pulumi:pulumi:getResource";

pub(super) async fn invoke(
    monitor: &Monitor,
    request: proto::ResourceInvokeRequest,
) -> Answered<proto::ResourceInvokeResponse> {
    let token = request.tok.clone();
    let refuse = |error: Error| monitor.verdict.refuse(error.at(&token));
    let change = request.depends_on.iter().map(|urn| monitor.registrations.change_of(urn)).max().unwrap_or_default();
    let result = if token == GET_RESOURCE {
        let arguments = monitor.values.decode(request.args).await.map_err(refuse)?;
        Some(get_resource(monitor, &arguments["urn"]).map_err(refuse)?)
    } else if change == Change::NotMadeYet {
        monitor.cx.mark_incomplete();
        None
    } else {
        let described = describe(monitor, request).await.map_err(refuse)?;
        // What a preview found before that change may not hold after it, so the run does not take it from the plan.
        let described = if change == Change::Altered { described.advisory() } else { described };
        result_of(monitor, &described.declare().map_err(|error| monitor.verdict.already_reported(error))?).await?
    };
    let unknown = result.is_none();
    let result = result.unwrap_or_default();
    if let Some(failure) = result[FAILURE].as_str() {
        return Err(Status::unknown(format!("invocation of {token} returned an error: {}", shortened(failure))));
    }
    monitor.values.note_held(&result);
    Ok(proto::ResourceInvokeResponse { r#return: wire::encode(&result), unknown })
}

async fn describe(monitor: &Monitor, request: proto::ResourceInvokeRequest) -> Result<InvokeBuilder<'_>> {
    let proto::ResourceInvokeRequest { tok, args, provider, version, plugin_download_url, plugin_checksums, .. } =
        request;
    let provider = match provider.is_empty() {
        true => providers::inherited(&request.parent, package_of(&tok), &monitor.registrations),
        false => provider,
    };
    let options = Some(TransformInvokeOptions { provider, plugin_download_url, version, plugin_checksums });
    let TransformInvokeRequest { token, args, options } =
        monitor.transforms.of_function(TransformInvokeRequest { token: tok, args, options }).await?;
    let options = options.unwrap_or_default();
    let named = NamedPlugin::of(&token, &options.version, &options.plugin_download_url, &options.plugin_checksums);
    let plugin = monitor.providers.plugin(&request.package_ref, named)?;
    let provider = monitor.providers.resolve(&options.provider, &plugin, &monitor.registrations)?;
    let arguments = monitor.values.decode(args).await?;
    let builder = monitor.cx.invoke(&token, token.rsplit(':').next().unwrap_or(&token));
    // A program may catch the failure, as when it looks for something that need not exist.
    Ok(builder.provider(&provider).set_all(&arguments).hints(Map::from([(FAILURE, true)])))
}

/// `None` if it is not known yet.
async fn result_of(monitor: &Monitor, call: &Output) -> Answered<Option<Map>> {
    let result = monitor.cx.known(call).await.map_err(|error| monitor.verdict.already_reported(error))?;
    Ok(result.and_then(|all| Some(all.as_map()?.map_values(|_, it| it.clone().secret_if(all.is_secret())))))
}

fn get_resource(monitor: &Monitor, urn: &Value) -> Result<Map> {
    // Pulumi stores the provider of this function. Without it, a stack that moves would be previewed with one more entry.
    monitor.providers.resolve(
        "",
        &NamedPlugin::of(GET_RESOURCE, "", "", &Default::default()),
        &monitor.registrations,
    )?;
    let fields = monitor.registrations.read(urn.as_str().unwrap_or_default(), |it| {
        Map::from([
            ("id", Value::from(&it.id)),
            ("provider", (&it.provider).into()),
            ("state", it.outputs.clone().into()),
        ])
    });
    Ok(fields.ok_or_else(|| Error::invalid(format_args!("the program has not registered {urn}")))?.with("urn", urn))
}
