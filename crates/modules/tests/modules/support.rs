//! A folder to try things in.

use std::fs;

use stepwright_hcl::Errors;
use stepwright_modules::{Console, Inputs};
use tempfile::TempDir;

/// Each file's name and text.
pub(crate) type Files<'a> = &'a [(&'a str, &'a str)];

pub(crate) fn folder_of(files: Files) -> TempDir {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

pub(crate) fn open(files: Files) -> Result<Console, Errors> {
    Console::open(folder_of(files).path(), &Inputs::new())
}

/// On one line, with single spaces.
pub(crate) fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
