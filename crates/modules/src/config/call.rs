//! A `module` block.

use stepwright_hcl::{Attribute, Block, Errors, Expression, Place, Reference};

use super::meta::{depends_on, optional_attributes, required};
use super::{Layers, ProviderRef, Repetition};

pub(crate) struct Call {
    pub place: Place,
    pub source: Expression,
    pub version: Option<Expression>,
    pub repetition: Option<Repetition>,
    pub depends_on: Vec<Reference>,
    /// Each provider of the called module, with the caller's that stands for it.
    pub providers: Vec<(ProviderRef, ProviderRef)>,
    /// The values of the called module's variables.
    pub arguments: Vec<Attribute>,
}

impl Call {
    pub(super) fn of(blocks: &[Block]) -> Result<Call, Errors> {
        let layers = Layers::of(blocks);
        let schema = optional_attributes(&["count", "depends_on", "for_each", "providers", "source", "version"]);
        let (content, rest) = layers.split(schema.blocks("lifecycle", 0))?;
        let lifecycle = layers.lifecycle(&content).content(&optional_attributes(&["enabled"]))?;
        Ok(Call {
            source: required(&content, "source", &layers.place)?.clone(),
            version: content.get("version").cloned(),
            repetition: Repetition::of(&content, &lifecycle)?,
            depends_on: depends_on(&content)?,
            providers: content.get("providers").map_or(Ok(Vec::new()), passed_providers)?,
            arguments: rest.attributes()?,
            place: layers.place,
        })
    }
}

fn passed_providers(map: &Expression) -> Result<Vec<(ProviderRef, ProviderRef)>, Errors> {
    let entries =
        map.as_entries().ok_or_else(|| map.place().error("this must be a map such as `{ aws = aws.west }`"))?;
    let mut passed: Vec<(ProviderRef, ProviderRef)> = Vec::new();
    for (inner, outer) in &entries {
        let inner = ProviderRef::of(inner)?;
        if inner.key.is_some() || passed.iter().any(|(earlier, _)| earlier.name == inner.name) {
            return Err(inner.place.error(format!("{} may be given once, and with no key", inner.name)).into());
        }
        passed.push((inner, ProviderRef::of(outer)?));
    }
    Ok(passed)
}
