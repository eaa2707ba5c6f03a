//! A block's body, with those of the override files on top of it.

use std::collections::HashSet;
use std::sync::Arc;

use stepwright_hcl::{Attribute, Block, Body, Content, Errors, Place, Schema};

/// A later body's attribute takes the place of an earlier one's, and so do its blocks of a kind, all together.
#[derive(Clone)]
pub(crate) struct Layers {
    /// Of the first block.
    pub place: Place,
    bodies: Vec<Body>,
}

impl Layers {
    /// `blocks` are not empty.
    pub(crate) fn of(blocks: &[Block]) -> Layers {
        Layers { place: blocks[0].place.clone(), bodies: blocks.iter().map(|block| block.body.clone()).collect() }
    }

    pub(crate) fn empty(place: Place) -> Layers {
        Layers { place, bodies: Vec::new() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.content(&Schema::new()).is_ok()
    }

    pub(crate) fn has_block(&self, kind: &str) -> bool {
        self.bodies.iter().any(|body| body.has_block(kind))
    }

    /// `schema` may require nothing, since no one body need have it.
    pub(crate) fn content(&self, schema: &Schema) -> Result<Content, Errors> {
        self.bodies.iter().try_fold(Content::default(), |below, body| Ok(merged(below, body.content(schema)?)))
    }

    pub(crate) fn attributes(&self) -> Result<Vec<Attribute>, Errors> {
        let mut all = Content::default();
        for body in &self.bodies {
            let mut above = Content::default();
            above.attributes = body.attributes()?;
            all = merged(all, above);
        }
        Ok(all.attributes)
    }

    /// Reads the language's own arguments, and gives the rest. What is in a `_` block belongs to the rest, whatever its name.
    pub(super) fn split(&self, schema: Schema) -> Result<(Content, Layers), Errors> {
        let (schema, mut own, mut rest) = (schema.blocks("_", 0), Content::default(), Vec::new());
        for body in &self.bodies {
            let (mut content, others) = body.partial_content(&schema)?;
            rest.push(others);
            rest.extend(content.blocks.extract_if(.., |block| &*block.kind == "_").map(|block| block.body));
            require_one_lifecycle(&content)?;
            own = merged(own, content);
        }
        Ok((own, Layers { place: self.place.clone(), bodies: rest }))
    }

    /// The `lifecycle` blocks in `content`, which override one another setting by setting.
    pub(super) fn lifecycle(&self, content: &Content) -> Layers {
        let blocks = content.blocks.iter().filter(|block| &*block.kind == "lifecycle");
        Layers { place: self.place.clone(), bodies: blocks.map(|block| block.body.clone()).collect() }
    }
}

fn merged(mut below: Content, above: Content) -> Content {
    if below.attributes.is_empty() && below.blocks.is_empty() {
        return above;
    }
    let made_kind = |block: &Block| if &*block.kind == "dynamic" { &block.labels[0] } else { &block.kind }.clone();
    let kinds: HashSet<Arc<str>> = above.blocks.iter().map(made_kind).filter(|kind| &**kind != "lifecycle").collect();
    let names: HashSet<&str> = above.attributes.iter().map(|attribute| &*attribute.name).collect();
    below.blocks.retain(|block| !kinds.contains(&made_kind(block)));
    below.attributes.retain(|attribute| !names.contains(&*attribute.name));
    below.blocks.extend(above.blocks);
    below.attributes.extend(above.attributes);
    below
}

pub(super) fn require_one_lifecycle(content: &Content) -> Result<(), Errors> {
    let second = content.blocks.iter().filter(|block| &*block.kind == "lifecycle").nth(1);
    Errors::check((), second.map(|block| block.place.error("there may be only one `lifecycle` block")))
}
