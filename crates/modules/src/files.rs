//! Which files of a folder count, and in what order.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use stepwright_hcl::{Body, Errors, Source};

/// The files of one folder, by their names.
pub(crate) struct Folder {
    path: PathBuf,
    names: BTreeSet<String>,
}

impl Folder {
    pub(crate) fn list(path: &Path) -> Result<Folder, Errors> {
        let entries = fs::read_dir(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let files = entries.map_err(|cause| unreadable(path, &cause))?.into_iter().filter(|it| !it.path().is_dir());
        let names = files.map(|file| file.file_name().to_string_lossy().into_owned()).collect();
        Ok(Folder { path: path.to_owned(), names })
    }

    /// Whether it has any file of a configuration.
    pub(crate) fn has_configuration(&self) -> bool {
        self.configuration().next().is_some()
    }

    /// The files of the configuration that are no overrides.
    pub(crate) fn primary_files(&self) -> impl Iterator<Item = PathBuf> {
        self.configuration().filter(|(_, stem)| !is_override(stem)).map(|(name, _)| self.path_of(name))
    }

    /// The files that change what the others declare.
    pub(crate) fn override_files(&self) -> impl Iterator<Item = PathBuf> {
        self.configuration().filter(|(_, stem)| is_override(stem)).map(|(name, _)| self.path_of(name))
    }

    /// The files of values that are read without being named. A later one wins.
    pub(crate) fn value_files(&self) -> impl Iterator<Item = PathBuf> {
        let standard = ["terraform.tfvars", "terraform.tfvars.json"].into_iter().filter_map(|it| self.names.get(it));
        let automatic = self.names.iter().filter(|name| without_json(name).ends_with(".auto.tfvars"));
        standard.chain(automatic).map(|name| self.path_of(name))
    }

    /// Each file's name, and that without its endings. `x.tofu` takes the place of `x.tf`.
    fn configuration(&self) -> impl Iterator<Item = (&str, &str)> {
        self.names.iter().filter(|name| !name.starts_with('.')).filter_map(|name| {
            let bare = without_json(name);
            let has_no_tofu_file = |stem: &&str| !self.names.contains(&format!("{stem}.tofu{}", &name[bare.len()..]));
            let stem = bare.strip_suffix(".tofu").or_else(|| bare.strip_suffix(".tf").filter(has_no_tofu_file))?;
            Some((name.as_str(), stem))
        })
    }

    /// With no `./`, which keeps the places in messages short.
    fn path_of(&self, name: &str) -> PathBuf {
        self.path.strip_prefix(".").unwrap_or(&self.path).join(name)
    }
}

fn without_json(name: &str) -> &str {
    name.strip_suffix(".json").unwrap_or(name)
}

fn is_override(stem: &str) -> bool {
    stem == "override" || stem.ends_with("_override")
}

pub(crate) fn read(path: &Path) -> Result<Source, Errors> {
    Source::read(&path.to_string_lossy(), fs::File::open(path).map_err(|cause| unreadable(path, &cause))?)
}

/// Parses a file in the syntax that its name says.
pub(crate) fn parse(source: &Source) -> Result<Body, Errors> {
    if source.name().ends_with(".json") { Body::parse_json(source) } else { Body::parse(source) }
}

pub(crate) fn unreadable(path: &Path, cause: &std::io::Error) -> Errors {
    let start = Source::new(&path.to_string_lossy(), "").start();
    start.error(format!("this cannot be read: {cause}")).without_excerpt().into()
}
