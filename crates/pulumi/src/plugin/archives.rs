//! Keeping a local store, and its key, out of the archives that a plugin packs.

use std::collections::HashMap;
use std::path::PathBuf;

use parking_lot::Mutex;
use stepwright::model::Tag;
use stepwright::{Map, Value};

/// A plugin that is given a folder's path packs all that is in it. So it is given a folder that holds a store as a list
/// of the other members, and what it answers has the path again.
pub(super) struct Archives {
    /// Where paths start.
    folder: PathBuf,
    /// Each that went as a list, as the program gave it, by hash.
    listed: Mutex<HashMap<Value, Value>>,
}

impl Archives {
    pub(super) fn new(folder: PathBuf) -> Archives {
        Archives { folder, listed: Mutex::default() }
    }

    pub(super) fn for_plugin(&self, values: &Map) -> Map {
        change_archives(values, &|archive, fields| {
            // Looked at for each call: a stack's first run makes its store only after the preview.
            let listed = stepwright_assets::without_stores(fields, &self.folder)?;
            self.listed.lock().insert(fields["hash"].revealed(), archive.clone());
            Some(listed)
        })
    }

    pub(super) fn as_given(&self, values: &Map) -> Map {
        change_archives(values, &|_, fields| self.listed.lock().get(&fields["hash"].revealed()).cloned())
    }
}

/// `values`, with what `change` gives in place of each archive for which it gives something.
fn change_archives(values: &Map, change: &dyn Fn(&Value, &Map) -> Option<Value>) -> Map {
    fn within(value: &Value, change: &dyn Fn(&Value, &Map) -> Option<Value>) -> Value {
        match value {
            _ if !stepwright_assets::has_any(value) => value.clone(),
            Value::Tagged(it)
                if it.tag == Tag::Archive
                    && let Some(changed) = change(value, &it.fields) =>
            {
                changed
            }
            _ => value.map_children(|child| within(child, change)),
        }
    }
    values.map_values(|_, value| within(value, change))
}

#[test]
fn a_store_that_is_made_after_the_preview_is_left_out_too() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("app.py"), "").unwrap();
    let archives = Archives::new(folder.path().into());
    let given = Map::from([("code", Value::tagged(Tag::Archive, Map::from([("path", "."), ("hash", "1")])))]);
    assert_eq!(archives.for_plugin(&given), given);

    std::fs::create_dir(folder.path().join(".stepwright")).unwrap();
    let file = Value::tagged(Tag::Asset, Map::from([("path", "./app.py")]));
    let listed = Map::from([("hash", Value::from("1")), ("assets", Map::from([("app.py", file)]).into())]);
    assert_eq!(archives.for_plugin(&given), Map::from([("code", Value::tagged(Tag::Archive, listed))]));
}
