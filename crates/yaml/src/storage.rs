//! Where a stack's state is kept, and what protects its secrets: `backend` and `keys`.

use std::path::Path;

use stepwright::{Map, Value};

use crate::problem::Faults;
use crate::project::sections_of;
use crate::source::Source;
use crate::tree::{self, Node, Shape};
use crate::{LoadError, words};

pub(crate) const SECTIONS: [&str; 2] = ["backend", "keys"];

/// What a program file or a stack's file says about the state. It is for whoever sets up the engine to follow.
///
/// ```yaml
/// backend: {url: s3://acme-state/shop}
/// keys: {kms: alias/stepwright}
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Storage {
    /// The `url` of the `backend`.
    pub backend: Option<String>,
    /// What new secrets are sealed with.
    pub keys: Option<Keys>,
}

/// What protects a stack's secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keys {
    /// `passphrase`.
    Passphrase,
    /// `key-file`: that of a local store.
    KeyFile,
    /// `{kms: KEY}`: a key in AWS KMS.
    #[non_exhaustive]
    Kms {
        /// Its id, alias or ARN.
        key: String,
    },
    /// `{wrap: COMMAND, unwrap: COMMAND}`: two shell commands.
    #[non_exhaustive]
    Commands {
        /// The command that wraps a key.
        wrap: String,
        /// The command that unwraps one.
        unwrap: String,
    },
}

impl Keys {
    /// [`Keys::Kms`].
    pub fn kms(key: impl Into<String>) -> Keys {
        Keys::Kms { key: key.into() }
    }

    /// [`Keys::Commands`].
    pub fn commands(wrap: impl Into<String>, unwrap: impl Into<String>) -> Keys {
        Keys::Commands { wrap: wrap.into(), unwrap: unwrap.into() }
    }
}

impl Storage {
    /// Reads a file's `backend` and `keys`, whatever is wrong with the rest of it.
    pub fn load(path: impl AsRef<Path>) -> Result<Storage, LoadError> {
        let (bytes, name) = Source::read(path.as_ref())?;
        Source::decode(&bytes, &name).and_then(Storage::parse).or_else(|error| {
            let text = String::from_utf8_lossy(&bytes);
            let alone = Source::new(&sections_of(&text, &SECTIONS), &name).and_then(Storage::parse).ok();
            // To miss a backend would be to take the stack for a new one.
            let may_have_missed = |it: &Storage| it.backend.is_none() && text.replace('\0', "").contains("backend");
            alone.filter(|it| !may_have_missed(it)).ok_or(error)
        })
    }

    fn parse(mut source: Source) -> Result<Storage, LoadError> {
        let (root, _elsewhere) = tree::parse(&mut source)?;
        let mut faults = Faults::default();
        let storage = Storage::read(&root, &mut faults);
        faults.finish(&source).map(|()| storage)
    }

    pub(crate) fn read(root: &Node, faults: &mut Faults) -> Storage {
        for name in SECTIONS {
            for again in root.entries().iter().filter(|entry| &*entry.key == name).skip(1) {
                faults.add(again.span, format!("`{name}` is given twice"));
            }
        }
        // One that is empty is a mistake, such as a line that is not indented, and must not mean the default.
        let given = |name| root.entries().iter().find(|entry| &*entry.key == name).map(|entry| &entry.value);
        let backend = given("backend").and_then(|backend| url_of(backend, faults));
        Storage { backend, keys: given("keys").and_then(|keys| Keys::read(keys, faults)) }
    }
}

fn url_of(backend: &Node, faults: &mut Faults) -> Option<String> {
    if backend.get("url").is_none() {
        faults.add(backend.span, "expected a `url`, as in `backend: {url: s3://BUCKET/PREFIX}`");
        return None;
    }
    backend.check_keys("key", words::BACKEND, faults);
    backend.word("url", faults).map(|url| url.to_string())
}

impl Keys {
    fn read(node: &Node, faults: &mut Faults) -> Option<Keys> {
        match &node.shape {
            Shape::Scalar(word, _) if &**word == "passphrase" => return Some(Keys::Passphrase),
            Shape::Scalar(word, _) if &**word == "key-file" => return Some(Keys::KeyFile),
            Shape::Map(_) => {
                node.check_keys("key", words::KEYS, faults);
                // In a command, `${NAME}` is the shell's.
                let command = |key| match &node.get(key)?.shape {
                    Shape::Scalar(text, _) => Some(text.to_string()),
                    _ => None,
                };
                match [node.word("kms", faults).map(|it| it.to_string()), command("wrap"), command("unwrap")] {
                    [Some(key), None, None] => return Some(Keys::Kms { key }),
                    [None, Some(wrap), Some(unwrap)] => return Some(Keys::Commands { wrap, unwrap }),
                    _ => {}
                }
            }
            _ => {}
        }
        faults.add(node.span, "expected `passphrase`, `key-file`, `{kms: KEY}` or `{wrap: COMMAND, unwrap: COMMAND}`");
        None
    }

    pub(crate) fn to_value(&self) -> Value {
        match self {
            Keys::Passphrase => "passphrase".into(),
            Keys::KeyFile => "key-file".into(),
            Keys::Kms { key } => Map::from([("kms", key)]).into(),
            Keys::Commands { wrap, unwrap } => Map::from([("wrap", wrap), ("unwrap", unwrap)]).into(),
        }
    }
}
