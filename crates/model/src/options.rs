//! The options that are stored with a resource.

use std::time::Duration;

use crate::{Map, Path, Value};

/// How a resource is to be treated, after inheriting from its parent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Refuse to delete or replace it.
    pub protect: bool,
    /// Forget it instead of deleting it.
    pub retain_on_delete: bool,
    /// The order of a replacement, where the program and not the provider decides.
    pub delete_before_replace: Option<bool>,
    /// Inputs whose changes are not applied.
    pub ignore_changes: Vec<Path>,
    /// Inputs whose changes force a replacement.
    pub replace_on_changes: Vec<Path>,
    /// A value whose change forces a replacement, or null.
    pub replacement_trigger: Value,
    /// Properties whose changes are applied, and left out of diffs.
    pub hide_diffs: Vec<Path>,
    /// Outputs to treat as secret.
    pub additional_secret_outputs: Vec<String>,
    /// An output becomes secret only by repeating a text that is a secret by itself: not one that is inside a secret
    /// map or list, or in one of the listed outputs, or also in a plain input.
    pub exact_secrets: bool,
    /// How long each kind of change may take.
    pub timeouts: Timeouts,
    /// The id that it was imported by, or null.
    pub import_id: Value,
    /// For a provider: the version, or range of versions, of its plugin.
    pub version: Option<String>,
    /// For a provider: where its plugin comes from, such as `hashicorp/aws`.
    pub source: Option<String>,
    /// What the program keeps here for its later runs, or for an export to another tool. The engine does not read it.
    pub notes: Map,
}

/// How long each kind of change may take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timeouts {
    /// For a create.
    pub create: Option<Duration>,
    /// For an update.
    pub update: Option<Duration>,
    /// For a delete.
    pub delete: Option<Duration>,
    /// For a read or an import.
    pub read: Option<Duration>,
}

impl Timeouts {
    /// These timeouts with one for a create.
    #[must_use]
    pub fn create(self, limit: Duration) -> Timeouts {
        Timeouts { create: Some(limit), ..self }
    }

    /// These timeouts with one for an update.
    #[must_use]
    pub fn update(self, limit: Duration) -> Timeouts {
        Timeouts { update: Some(limit), ..self }
    }

    /// These timeouts with one for a delete.
    #[must_use]
    pub fn delete(self, limit: Duration) -> Timeouts {
        Timeouts { delete: Some(limit), ..self }
    }

    /// These timeouts with one for a read or an import.
    #[must_use]
    pub fn read(self, limit: Duration) -> Timeouts {
        Timeouts { read: Some(limit), ..self }
    }
}
