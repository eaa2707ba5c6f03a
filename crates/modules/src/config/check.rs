//! A `check` block.

use std::slice;
use std::sync::Arc;

use stepwright_hcl::{Block, Error, Errors, Place, Schema};
use stepwright_internal::address::Mode;

use super::meta::blocks_of;
use super::{Condition, Resource};

pub(crate) struct Check {
    pub name: Arc<str>,
    pub place: Place,
    pub assertions: Vec<Condition>,
}

impl Check {
    /// With the data source that only it may use, if it has one.
    pub(super) fn of(block: &Block, warnings: &mut Vec<Error>) -> Result<(Check, Option<Resource>), Errors> {
        let content = block.body.content(&Schema::new().blocks("assert", 0).blocks("data", 2))?;
        let (name, assertions) = (block.labels[0].clone(), Condition::all(&content, "assert")?);
        if assertions.is_empty() {
            return Err(block.place.error("a check needs at least one `assert` block").into());
        }
        if let Some(second) = blocks_of(&content, "data").nth(1) {
            return Err(second.place.error("a check may have only one data source").into());
        }
        let data = blocks_of(&content, "data").next().map(|it| Resource::of(slice::from_ref(it), Mode::Data, warnings));
        let data = data.transpose()?.map(|data| Resource { check: Some(name.clone()), ..data });
        if let Some(repetition) = data.as_ref().and_then(|data| data.repetition.as_ref()) {
            return Err(repetition.expression.place().error("the data source of a check cannot be repeated").into());
        }
        Ok((Check { name, place: block.place.clone(), assertions }, data))
    }
}
