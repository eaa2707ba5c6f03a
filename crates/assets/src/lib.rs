//! Hashing Pulumi's assets and archives, without which an edited file would show no change.
//!
//! **Do not depend on this crate.** It carries no promise of compatibility: any release may change
//! or remove anything in it. The other crates depend on its exact version.
//!
//! - Each hash is the one that Pulumi gives, so a stack that moves between the two shows no change.
//! - A local store is no part of any archive, and no file of one is opened.

mod archive;
mod folder;
mod location;
mod tar_hash;

use std::io;
use std::path::Path;

use stepwright_model::{Map, Tag, Value};

use location::Location;

const HASH: &str = "hash";

/// Whether there is an asset or an archive in `value`.
pub fn has_any(value: &Value) -> bool {
    matches!(value, Value::Tagged(tagged) if tagged.tag != Tag::Resource) || value.children().any(has_any)
}

/// `value`, with a `hash` on each asset and archive that is known and has none. Paths start at `folder`. This blocks.
pub fn hashed(value: &Value, folder: &Path) -> Result<Value, String> {
    let value = match value {
        Value::Tagged(tagged) if tagged.fields.contains(HASH) => return Ok(value.clone()),
        _ => value.try_map_children(|child| hashed(child, folder))?,
    };
    match &value {
        Value::Tagged(tagged) if tagged.tag != Tag::Resource && !value.has_unknown() => {
            with_hash(tagged.tag, &tagged.fields, folder).map_err(|cause| {
                let place = Location::of(&tagged.fields, folder).filter(|_| !value.has_secret());
                format!("cannot read {}: {cause}", place.map_or("an asset or an archive".into(), |it| it.to_string()))
            })
        }
        _ => Ok(value),
    }
}

/// For the fields of an archive that is a folder with a store in it, at any depth: an archive that lists the other
/// members, and has the same hash. This blocks.
pub fn without_stores(archive: &Map, folder: &Path) -> Option<Value> {
    let Some(Location::Local { written, .. }) = Location::of(archive, folder) else { return None };
    let members = Value::from(folder::members_if_it_holds_a_store(written, folder)?);
    Some(Value::tagged(Tag::Archive, archive.filtered(|name, _| name == HASH).with("assets", members)))
}

fn with_hash(tag: Tag, fields: &Map, folder: &Path) -> io::Result<Value> {
    let hash = match tag {
        Tag::Archive => archive::hash(fields, folder)?,
        _ => tar_hash::of_content(&mut archive::asset_content(fields, folder)?.1)?,
    };
    Ok(Value::tagged(tag, fields.with(HASH, Value::from(hash).secret_if(fields.has_secret()))))
}
