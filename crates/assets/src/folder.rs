//! The files of a folder that is an archive.

use std::path::{Path, PathBuf};
use std::{fs, io};

use stepwright_model::{Map, Tag, Value};

/// Pulumi leaves its own folder out.
const PULUMIS_OWN: &str = ".pulumi";

enum Member {
    File,
    Folder,
    /// A local store's files are no part of a program's. They must not even be opened: closing a file drops all of this
    /// process's locks on it, SQLite's among them.
    OfAStore,
}

/// What a folder holds, by name. As under Pulumi, a link to a folder is not followed.
fn members(folder: &Path) -> io::Result<Vec<(String, Member)>> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    let names: Vec<String> = entries.iter().map(|it| it.file_name().to_string_lossy().into_owned()).collect();
    let is_a_store = names.iter().any(|name| name.ends_with(".stack.db"));
    let is_a_stacks_lock =
        |name: &str| name.strip_suffix(".lock").is_some_and(|stack| folder.join(format!("{stack}.stack.db")).exists());
    let mut members = Vec::new();
    for (entry, name) in entries.iter().zip(names) {
        let is_stored = name == "secrets.key" || is_a_stacks_lock(&name) || name.contains(".stack.db");
        let member = match entry.file_type()? {
            _ if name == ".stepwright" || (is_a_store && is_stored) => Member::OfAStore,
            kind if name == PULUMIS_OWN || (kind.is_symlink() && entry.path().is_dir()) => continue,
            kind if kind.is_dir() => Member::Folder,
            _ => Member::File,
        };
        members.push((name, member));
    }
    Ok(members)
}

/// Each file below `folder`, with its name in the archive, in Pulumi's order.
pub(crate) fn files(folder: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let mut found = Vec::new();
    for (name, member) in members(folder)? {
        let path = folder.join(&name);
        match member {
            Member::File => found.push((name, path)),
            Member::Folder => found.extend(files(&path)?.into_iter().map(|(it, path)| (format!("{name}/{it}"), path))),
            Member::OfAStore => {}
        }
    }
    Ok(found)
}

/// Where the folder at `path` holds a store, at any depth: the rest, as the members of an archive.
pub(crate) fn members_if_it_holds_a_store(path: &str, base: &Path) -> Option<Map> {
    let (mut kept, mut holds_a_store) = (Vec::new(), false);
    // What cannot be listed cannot be packed either.
    for (name, member) in members(&base.join(path)).ok()? {
        let path = format!("{}/{name}", path.trim_end_matches('/'));
        let by_path = |tag| Value::tagged(tag, Map::from([("path", &path)]));
        match member {
            Member::OfAStore => holds_a_store = true,
            Member::File => kept.push((name, by_path(Tag::Asset))),
            Member::Folder => {
                let inner = members_if_it_holds_a_store(&path, base);
                holds_a_store |= inner.is_some();
                let listed = inner.map(|members| Value::tagged(Tag::Archive, Map::from([("assets", members)])));
                kept.push((name, listed.unwrap_or_else(|| by_path(Tag::Archive))));
            }
        }
    }
    holds_a_store.then(|| kept.into_iter().collect())
}

#[test]
fn a_store_among_a_programs_files_is_left_out_and_their_own_lock_files_are_not() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["dev.stack.db", "dev.stack.db-wal", "dev.lock", "secrets.key", "yarn.lock"] {
        fs::write(folder.path().join(name), "").unwrap();
    }
    assert_eq!(files(folder.path()).unwrap(), [("yarn.lock".into(), folder.path().join("yarn.lock"))]);
}
