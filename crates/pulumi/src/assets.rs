//! Hashing assets and archives, without which an edited file would show no change.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use sha2::{Digest, Sha256};
use stepwright::model::Tag;
use stepwright::{Map, Value};

use crate::error::{Error, Result, blocking};
use crate::marks::{try_map_children, try_map_values};

/// `inputs`, with a `hash` on each asset and archive that can be read here. Paths start at `folder`.
pub(crate) async fn hashed(inputs: Map, folder: &Path) -> Result<Map> {
    if !inputs.values().any(has_files) {
        return Ok(inputs);
    }
    let folder = folder.to_owned();
    blocking(move || try_map_values(&inputs, |value| with_hashes(value, &folder))).await
}

fn has_files(value: &Value) -> bool {
    matches!(value, Value::Tagged(tagged) if tagged.tag != Tag::Resource) || value.children().any(has_files)
}

fn with_hashes(value: &Value, folder: &Path) -> Result<Value> {
    let value = try_map_children(value, |child| with_hashes(child, folder))?;
    let Value::Tagged(tagged) = &value else { return Ok(value) };
    let fields = &tagged.fields;
    let path = fields["path"].as_str().or_else(|| fields["uri"].as_str()?.strip_prefix("file://"));
    let hash = match (path, fields["text"].as_str(), fields["assets"].as_map()) {
        _ if value.has_unknown() => return Ok(value),
        (Some(path), ..) => hash_path(&folder.join(path)).map_err(|cause| {
            let path = if fields.has_secret() { "a secret path" } else { path };
            Error::invalid(format_args!("cannot read {path}: {cause}"))
        })?,
        (_, Some(text), _) => hash_text(text),
        (.., Some(members)) => hash_text(&members.revealed().to_string()),
        _ => return Ok(value),
    };
    Ok(Value::tagged(tagged.tag, fields.with("hash", Value::from(hash).secret_if(fields.has_secret()))))
}

pub(crate) fn hash_text(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

fn hash_path(path: &Path) -> io::Result<String> {
    if path.is_dir() {
        let mut members = Vec::new();
        for entry in fs::read_dir(path)? {
            let name = entry?.file_name();
            if !is_state(&name.to_string_lossy()) {
                members.push((name.to_string_lossy().into_owned(), hash_path(&path.join(name))?));
            }
        }
        return Ok(hash_text(&Map::from_iter(members).to_string()));
    }
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it holds something that is neither a file nor a folder"));
    }
    let (mut file, mut hasher) = (BufReader::new(File::open(path)?), Sha256::new());
    while let chunk @ [_, ..] = file.fill_buf()? {
        hasher.update(chunk);
        let read = chunk.len();
        file.consume(read);
    }
    Ok(hex::encode(hasher.finalize()))
}

/// A local store's files are no part of a program's. They must not even be opened: closing a file
/// drops all of this process's locks on it, SQLite's among them.
fn is_state(name: &str) -> bool {
    name == ".stepwright" || [".stack.db", ".stack.db-wal", ".stack.db-shm"].iter().any(|end| name.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_hashed_without_opening_the_state_in_it() {
        let folder = tempfile::tempdir().unwrap();
        let unopenable = |name: &str| std::os::unix::fs::symlink("nowhere", folder.path().join(name)).unwrap();
        let before = hash_path(folder.path()).unwrap();
        [".stepwright", "dev.stack.db", "dev.stack.db-shm"].into_iter().for_each(unopenable);
        assert_eq!(hash_path(folder.path()).unwrap(), before);
        unopenable("page.txt");
        assert!(hash_path(folder.path()).is_err());
    }
}
