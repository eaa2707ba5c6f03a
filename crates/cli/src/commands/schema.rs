//! `schema`: what a type's properties are.

use stepwright::model::package_of;
use stepwright::provider::{Package, Plugins};
use stepwright_builtin::Builtin;
use stepwright_terraform::schema::{Block, Form, Property, Type};

use crate::args::{Schema, Variables};
use crate::failure::{Context, Failure, Result};
use crate::module;
use crate::render::diff::{ASIDE, KEPT, Page};
use crate::render::remedy::INSTALL;
use crate::session::Session;
use crate::terminal::{self, BOLD, Paint, harmless};

const PROVIDERS: &str = "pulumi:providers:";

pub(super) async fn run(session: &Session, arguments: &Schema) -> Result {
    let Some(name) = &arguments.type_name else { return terminal::print(stepwright_yaml::JSON_SCHEMA) };
    let mut page = Page::new(Paint::stdout());
    page.push(page.paint.with(BOLD, harmless(name)));
    if package_of(name) == Builtin::PACKAGE {
        builtin(&mut page, name)?;
    } else if name.contains(':') && !name.starts_with(PROVIDERS) {
        return Err(Failure::new(format_args!(
            "{name} is a Pulumi type; only Terraform and built-in types are described"
        )));
    } else {
        terraform(&mut page, session, name, arguments.data).await?;
    }
    terminal::print(&page.text)
}

fn builtin(page: &mut Page, name: &str) -> Result {
    if name == Builtin::PACKAGE {
        Builtin::types().for_each(|name| page.line(0, KEPT, name));
        return Ok(());
    }
    let known = || Vec::from_iter(Builtin::types()).join(", ");
    let unknown = || Failure::new(format_args!("there is no type {name}; there are {}", known()));
    for property in Builtin::properties(name).ok_or_else(unknown)? {
        let role = match property.is_required() {
            true => "required",
            false if property.is_output() => "output",
            false => "optional",
        };
        entry(page, 0, property.name(), &format!("{}, {role}", property.type_name()), property.description());
    }
    Ok(())
}

async fn terraform(page: &mut Page, session: &Session, name: &str, is_data: bool) -> Result {
    // People look a type up while their program is still wrong, or before they have one.
    let packages = session.project().and_then(|project| match project.is_hcl() {
        true => Ok(module::load(session, &module::inputs(session, &Variables::default())?)?.packages()),
        false => Ok(project.file()?.map(|file| file.packages(&session.folder)).unwrap_or_default()),
    });
    let listed = packages.into_iter().flatten().find(|it| it.name == package_of(name));
    let package = listed.unwrap_or_else(|| Package::new(package_of(name), &session.folder));
    let (plugins, cannot) = (&session.terraform, format!("cannot describe {name}"));
    let Some(schema) = plugins.schema(&package).await.context(&cannot)? else {
        let failure = Failure::new(format_args!("{cannot}: the provider {} is not installed", package.name));
        return Err(plugins.advice(&package).into_iter().fold(failure, Failure::advise).advise(INSTALL));
    };
    if name == package.name && !is_data {
        schema.resource_types().for_each(|name| page.line(0, KEPT, name));
        schema.data_sources().for_each(|name| page.line(0, KEPT, &format!("{name} (data source)")));
        return Ok(());
    }
    let block = match name.starts_with(PROVIDERS) {
        true => Ok(schema.settings()),
        false if is_data => schema.data_source(name),
        false => schema.resource(name).or_else(|error| schema.data_source(name).map_err(|_| error)),
    };
    let block = block.context(&cannot)?;
    block.description().lines().for_each(|line| page.line(0, ASIDE, line));
    properties(page, 0, block, true);
    Ok(())
}

fn properties(page: &mut Page, depth: usize, block: &Block, has_flags: bool) {
    for property in block.properties() {
        let flags = flags(property).filter(|_| has_flags).map(|flag| format!(", {flag}"));
        let facts = property.value_type.to_string() + &flags.collect::<String>();
        entry(page, depth, &property.name, &facts, &property.description);
        if let Some(inner) = members(&property.value_type) {
            properties(page, depth + 2, inner, has_flags && property.form != Form::Attribute);
        }
    }
}

fn flags(property: &Property) -> impl Iterator<Item = &'static str> {
    let is_required = property.required || property.min_items > 0;
    let flags = [
        (is_required, "required"),
        (property.optional && !is_required, "optional"),
        (property.computed, if property.optional { "computed" } else { "output" }),
        (property.is_single_block(), "at most one"),
        (property.sensitive, "secret"),
        (property.write_only, "write-only"),
        (property.deprecated, "deprecated"),
    ];
    flags.into_iter().filter_map(|(holds, word)| holds.then_some(word))
}

fn members(value_type: &Type) -> Option<&Block> {
    match value_type {
        Type::Object(block) => Some(block),
        Type::List(item) | Type::Set(item) | Type::Map(item) => members(item),
        _ => None,
    }
}

fn entry(page: &mut Page, depth: usize, name: &str, facts: &str, description: &str) {
    page.line(depth, KEPT, &format!("{name}: {facts}"));
    description.lines().filter(|line| !line.trim().is_empty()).for_each(|line| page.line(depth + 1, ASIDE, line));
}
