//! A `provider` block.

use stepwright_hcl::{Block, Content, Errors, Schema, is_identifier};

use super::meta::{optional_attributes, text_of};
use super::settings::constraint_of;
use super::{Layers, ProviderName, Repetition};

pub(crate) struct Provider {
    pub name: ProviderName,
    /// Only `for_each`.
    pub repetition: Option<Repetition>,
    /// The old place for what `required_providers` says now.
    pub version: Option<String>,
    pub settings: Layers,
}

impl Provider {
    pub(super) fn name_of(block: &Block) -> Result<ProviderName, Errors> {
        let (content, _) = block.body.partial_content(&Schema::new().optional("alias"))?;
        let alias = content.get("alias").map(|alias| match text_of(alias)? {
            text if is_identifier(&text) => Ok(text.into()),
            _ => Err(Errors::from(alias.place().error("an alias has only letters, digits, `_` and `-`"))),
        });
        Ok(ProviderName { local_name: block.labels[0].clone(), alias: alias.transpose()? })
    }

    pub(super) fn of(blocks: &[Block]) -> Result<Provider, Errors> {
        let (content, settings) = Layers::of(blocks).split(optional_attributes(&["alias", "for_each", "version"]))?;
        let (name, repetition) = (Provider::name_of(&blocks[0])?, Repetition::of(&content, &Content::default())?);
        if let Some(repetition) = repetition.as_ref().filter(|_| name.alias.is_none()) {
            return Err(repetition.expression.place().error("a provider with `for_each` needs an `alias`").into());
        }
        Ok(Provider { name, repetition, version: content.get("version").map(constraint_of).transpose()?, settings })
    }
}
