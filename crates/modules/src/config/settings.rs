//! The `terraform` blocks of a module.

use std::collections::BTreeMap;
use std::slice;
use std::sync::Arc;

use stepwright_hcl::{Attribute, Block, Body, Errors, Expression, Place};
use stepwright_terraform::for_modules::{BUILTIN_SOURCE, allows, check_constraint, parse_source};

use super::meta::{items_of, optional_attributes, text_of};
use super::{Layers, ProviderRef};

/// The version of OpenTofu whose language this is, for `required_version`.
const LANGUAGE_VERSION: &str = "1.11.5";

#[derive(Default)]
pub(crate) struct Settings {
    /// By the name that the module has for each provider.
    pub requirements: BTreeMap<Arc<str>, Requirement>,
    pub backend: Option<Backend>,
    /// By the name that the module has for each provider.
    pub provider_meta: BTreeMap<Arc<str>, Layers>,
    required_versions: Vec<(String, Place)>,
}

/// An entry of `required_providers`.
pub(crate) struct Requirement {
    pub place: Place,
    pub source: String,
    pub version: Option<String>,
    /// The configurations that a caller must pass.
    pub aliases: Vec<Arc<str>>,
}

/// A `backend` block, or a `cloud` block, whose kind is `cloud`.
pub(crate) struct Backend {
    pub kind: Arc<str>,
    pub place: Place,
    pub body: Body,
}

impl Settings {
    pub(super) fn add(&mut self, block: &Block, overrides: bool) -> Result<(), Errors> {
        let schema = optional_attributes(&["experiments", "language", "required_version"]);
        let schema = schema.blocks("backend", 1).blocks("cloud", 0).blocks("encryption", 0);
        let content = block.body.content(&schema.blocks("provider_meta", 1).blocks("required_providers", 0))?;
        if let Some(experiment) = items_of(&content, "experiments")?.first() {
            return Err(experiment.place().error("experiments are not supported").into());
        }
        if let Some(edition) = content.get("language").filter(|it| it.as_keyword().as_deref() != Some("TF2021")) {
            return Err(edition.place().error("the only edition of the language is TF2021").into());
        }
        if let Some(required) = content.get("required_version") {
            self.required_versions.retain(|_| !overrides);
            self.required_versions.push((constraint_of(required)?, required.place()));
        }
        content.blocks.iter().try_for_each(|inner| self.add_inner(inner, overrides))
    }

    fn add_inner(&mut self, block: &Block, overrides: bool) -> Result<(), Errors> {
        let refuse_second = |first: Option<Place>, place: &Place| match first.filter(|_| !overrides) {
            Some(first) => Err(Errors::from(place.error(format!("the module has this already, at {first}")))),
            None => Ok(()),
        };
        match &*block.kind {
            "encryption" => {
                Err(block.place.error("state encryption is not supported; a stack's secrets are always sealed").into())
            }
            "provider_meta" => {
                let first = self.provider_meta.insert(block.labels[0].clone(), Layers::of(slice::from_ref(block)));
                refuse_second(first.map(|it| it.place), &block.place)
            }
            "required_providers" => block.body.attributes()?.iter().try_for_each(|entry| {
                let first = self.requirements.insert(entry.name.clone(), Requirement::of(entry)?);
                refuse_second(first.map(|it| it.place), &entry.place)
            }),
            _ => {
                let kind = block.labels.first().unwrap_or(&block.kind).clone();
                let first =
                    self.backend.replace(Backend { kind, place: block.place.clone(), body: block.body.clone() });
                refuse_second(first.map(|it| it.place), &block.place)
            }
        }
    }

    /// Where the provider that the module calls `local_name` comes from.
    pub(crate) fn source_of(&self, local_name: &str) -> String {
        self.requirements.get(local_name).map_or_else(|| implied_source(local_name), |it| it.source.clone())
    }

    pub(crate) fn check_required_version(&self) -> Result<(), Errors> {
        let unmet = self.required_versions.iter().filter(|(constraint, _)| !allows(constraint, LANGUAGE_VERSION));
        let why = format!("this does not allow OpenTofu {LANGUAGE_VERSION}, whose language Stepwright has");
        Errors::check((), unmet.map(|(_, place)| place.error(&why)))
    }
}

fn implied_source(local_name: &str) -> String {
    if local_name == "terraform" {
        BUILTIN_SOURCE.into()
    } else {
        format!("hashicorp/{}", local_name.to_ascii_lowercase())
    }
}

impl Requirement {
    fn of(Attribute { name, place, expression, .. }: &Attribute) -> Result<Requirement, Errors> {
        let mut requirement =
            Requirement { place: place.clone(), source: implied_source(name), version: None, aliases: Vec::new() };
        let Some(entries) = expression.as_entries() else {
            return Ok(Requirement { version: Some(constraint_of(expression)?), ..requirement });
        };
        for (key, value) in entries {
            match &*text_of(&key)? {
                "source" => {
                    requirement.source = parse_source(&text_of(&value)?).map_err(|why| value.place().error(why))?.0
                }
                "version" => requirement.version = Some(constraint_of(&value)?),
                "configuration_aliases" => {
                    let items = value
                        .as_items()
                        .ok_or_else(|| value.place().error("this must be a list in square brackets"))?;
                    for item in items {
                        let named = ProviderRef::of(&item)?.name;
                        if named.local_name != *name {
                            return Err(item.place().error(format!("this must begin with `{name}.`")).into());
                        }
                        requirement.aliases.extend(named.alias);
                    }
                }
                _ => {
                    return Err(key
                        .place()
                        .error("only `source`, `version` and `configuration_aliases` are expected here")
                        .into());
                }
            }
        }
        Ok(requirement)
    }
}

pub(super) fn constraint_of(expression: &Expression) -> Result<String, Errors> {
    let text = text_of(expression)?;
    check_constraint(&text).map(|()| text).map_err(|why| expression.place().error(why).into())
}
