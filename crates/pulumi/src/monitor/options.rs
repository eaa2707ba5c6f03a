//! A registration's options, from the protocol's form to the engine's.

use std::time::Duration;

use jiff::SignedDuration;
use stepwright::{Alias, ResourceBuilder, Timeouts, Urn, Value};

use super::registrations::{Inherited, Registrations};
use crate::error::{Error, Result};
use crate::proto::callback::TransformResourceOptions;
use crate::proto::{given, monitor as proto};
use crate::token::has_exact_secrets;

/// The note that has the URNs of the `replaceWith` option, for an export.
pub(crate) const REPLACE_WITH_NOTE: &str = "replaceWith";

/// All the options of a registration, in the form that a transform sees.
pub(super) type Options = TransformResourceOptions;

pub(super) fn of(request: &proto::RegisterResourceRequest, of_parent: Inherited) -> Options {
    let request = request.clone();
    let is_ordered = request.delete_before_replace || request.delete_before_replace_defined;
    let by_urn = request.alias_urns.into_iter().map(|urn| proto::Alias { urn, spec: None });
    Options {
        depends_on: request.dependencies,
        protect: request.protect.or(of_parent.protect),
        ignore_changes: request.ignore_changes,
        replace_on_changes: request.replace_on_changes,
        version: request.version,
        aliases: by_urn.chain(request.aliases).collect(),
        provider: request.provider,
        custom_timeouts: request.custom_timeouts,
        plugin_download_url: request.plugin_download_url,
        retain_on_delete: request.retain_on_delete.or(of_parent.retain_on_delete),
        deleted_with: given(&request.deleted_with).map_or(of_parent.deleted_with, String::from),
        delete_before_replace: is_ordered.then_some(request.delete_before_replace),
        additional_secret_outputs: request.additional_secret_outputs,
        providers: request.providers,
        plugin_checksums: request.plugin_checksums,
        hooks: request.hooks,
        import: request.import_id,
        hide_diff: request.hide_diffs,
        replace_with: request.replace_with,
        replacement_trigger: request.replacement_trigger,
    }
}

/// What a resource with these options passes down.
pub(super) fn passed_down(options: &Options) -> Inherited {
    let (protect, retain_on_delete) = (options.protect, options.retain_on_delete);
    Inherited { protect, retain_on_delete, deleted_with: options.deleted_with.clone() }
}

/// Gives `builder` the options that mean the same for every kind of resource.
pub(super) fn apply<'a>(
    mut builder: ResourceBuilder<'a>,
    options: &Options,
    registrations: &Registrations,
) -> Result<ResourceBuilder<'a>> {
    builder = registrations.resources(&options.depends_on)?.iter().fold(builder, ResourceBuilder::depends_on);
    builder = registrations.resource(&options.deleted_with)?.iter().fold(builder, ResourceBuilder::deleted_with);
    builder = options.delete_before_replace.into_iter().fold(builder, ResourceBuilder::delete_before_replace);
    builder = options.protect.into_iter().fold(builder, ResourceBuilder::protected);
    builder = options.retain_on_delete.into_iter().fold(builder, ResourceBuilder::retain_on_delete);
    builder = options.ignore_changes.iter().fold(builder, |builder, path| builder.ignore_changes(path));
    builder = options.replace_on_changes.iter().fold(builder, |builder, path| builder.replace_on_changes(path));
    builder = options.hide_diff.iter().fold(builder, |builder, path| builder.hide_diffs(path));
    builder = options.additional_secret_outputs.iter().fold(builder, ResourceBuilder::secret_output);
    builder = given(&options.import).into_iter().fold(builder, ResourceBuilder::import);
    if !options.replace_with.is_empty() {
        builder = builder.note(REPLACE_WITH_NOTE, Value::list(&options.replace_with));
    }
    for old in &options.aliases {
        builder = builder.alias(alias(old)?);
    }
    let mut timeouts = Timeouts::default();
    if let Some(proto::CustomTimeouts { create, update, delete, read }) = &options.custom_timeouts {
        (timeouts.create, timeouts.update) = (duration(create)?, duration(update)?);
        (timeouts.delete, timeouts.read) = (duration(delete)?, duration(read)?);
    }
    Ok(builder.timeouts(timeouts))
}

/// For a real object of this type.
pub(super) fn with_secrecy_of<'a>(builder: ResourceBuilder<'a>, type_name: &str) -> ResourceBuilder<'a> {
    if has_exact_secrets(type_name) { builder.exact_secrets() } else { builder }
}

fn urn(text: &str) -> Result<Urn> {
    text.parse().map_err(|error| Error::invalid(error).at("an alias is wrong"))
}

fn alias(old: &proto::Alias) -> Result<Alias> {
    let Some(spec) = &old.spec else { return Ok(urn(&old.urn)?.into()) };
    let mut alias = Alias::default();
    alias = given(&spec.name).into_iter().fold(alias, Alias::name);
    alias = given(&spec.r#type).into_iter().fold(alias, Alias::type_name);
    alias = given(&spec.stack).into_iter().fold(alias, Alias::stack);
    alias = given(&spec.project).into_iter().fold(alias, Alias::project);
    Ok(match given(&spec.parent_urn) {
        Some(parent) => alias.parent(Some(urn(parent)?)),
        None if spec.no_parent => alias.parent(None),
        None => alias,
    })
}

/// Reads a duration as Go writes it, where `.5m` is `0.5m`. Zero means no limit.
fn duration(text: &str) -> Result<Option<Duration>> {
    if matches!(text, "" | "0") {
        return Ok(None);
    }
    let zero = if text.starts_with('.') { "0" } else { "" };
    let limit = format!("{zero}{text}").parse::<SignedDuration>().ok().and_then(|limit| Duration::try_from(limit).ok());
    let limit =
        limit.ok_or_else(|| Error::invalid(format_args!("the timeout {text:?} is not a duration such as 1h30m")))?;
    Ok((!limit.is_zero()).then_some(limit))
}
