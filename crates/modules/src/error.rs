//! The error with which a configuration's program fails.

use std::collections::HashSet;
use std::fmt;

use stepwright_hcl::{Error, Errors};

use crate::run::rendered;

/// What is wrong with a configuration or its variables. It prints each error over its line of the file.
///
/// A run that fails before it evaluates any resource has this as its [`program_error`](stepwright::Error::program_error).
#[derive(Clone, Debug)]
pub struct ConfigurationError(Errors);

impl ConfigurationError {
    /// Each error, with its place.
    pub fn errors(&self) -> &[Error] {
        &self.0
    }
}

impl From<Errors> for ConfigurationError {
    fn from(errors: Errors) -> ConfigurationError {
        ConfigurationError(errors)
    }
}

impl fmt::Display for ConfigurationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Each instance of a module may have the same mistake.
        let mut seen = HashSet::new();
        let distinct = self.0.iter().filter(|error| seen.insert(error.to_string()));
        f.write_str(&distinct.map(rendered).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for ConfigurationError {}
