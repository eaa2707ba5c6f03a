//! Letting a program read the targets of a run in a notation of its own.

use std::collections::HashSet;

use async_trait::async_trait;
use stepwright_model::{Snapshot, Urn};

use crate::{BoxError, Stack};

/// Reads targets, excludes and replacements for a [program](crate::Program::with_selector) that has a notation and
/// rules of its own for them, as Terraform has its addresses.
///
/// It chooses among the stored resources. The program then declares only what the run may change, which it can tell from
/// [`Context::targets`](crate::Context::targets) and [`Context::excludes`](crate::Context::excludes). In a run with targets, a chosen
/// object that departs is deleted even if one that is not chosen still uses it, with a warning.
#[async_trait]
pub trait Selector: Send + Sync + 'static {
    /// Called before anything is read or changed, and only for a run that names some resource. An error refuses the run.
    async fn select(&self, request: &SelectRequest) -> Result<Selected, BoxError>;
}

/// What a run was told to act on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SelectRequest {
    /// The stack.
    pub stack: Stack,
    /// Its state.
    pub stored: Snapshot,
    /// Each [target](crate::Operation::target).
    pub targets: Vec<String>,
    /// Each [exclude](crate::Operation::exclude).
    pub excludes: Vec<String>,
    /// Each [replacement](crate::Operation::replace).
    pub replaces: Vec<String>,
    /// Whether the targets' [dependents](crate::Operation::target_dependents) were asked for.
    pub target_dependents: bool,
    /// Whether the run is a destroy.
    pub is_destroy: bool,
}

/// A [`Selector`]'s choice among the stored resources.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Selected {
    /// Those that the run may read, change or delete. With no targets and no excludes, it may all.
    pub included: HashSet<Urn>,
    /// Those of them that are included only because a target needs them. If one is replaced create-first, its old object
    /// is kept for as long as a resource that is left out uses it.
    pub needed_by_targets: HashSet<Urn>,
    /// Those to replace, even if nothing has changed.
    pub replaced: HashSet<Urn>,
}
