//! An `output` block.

use stepwright_hcl::{Block, Errors, Expression, Reference};

use super::meta::{depends_on, deprecation, flag, optional_attributes, required, text_of};
use super::{Condition, Layers};

pub(crate) struct Output {
    pub value: Expression,
    pub is_sensitive: bool,
    pub is_ephemeral: bool,
    /// What to use instead.
    pub deprecation: Option<String>,
    pub depends_on: Vec<Reference>,
    pub preconditions: Vec<Condition>,
}

impl Output {
    pub(super) fn of(blocks: &[Block]) -> Result<Output, Errors> {
        let schema =
            optional_attributes(&["depends_on", "deprecated", "description", "ephemeral", "sensitive", "value"]);
        let content = Layers::of(blocks).content(&schema.blocks("precondition", 0))?;
        content.get("description").map(text_of).transpose()?;
        Ok(Output {
            value: required(&content, "value", &blocks[0].place)?.clone(),
            is_sensitive: flag(&content, "sensitive")?,
            is_ephemeral: flag(&content, "ephemeral")?,
            deprecation: deprecation(&content)?,
            depends_on: depends_on(&content)?,
            preconditions: Condition::all(&content, "precondition")?,
        })
    }
}
