//! What a Terraform configuration tells a provider's host beside a resource's inputs, and what it gets back.

use stepwright::{Map, Value};

use crate::saved::{Saved, Source};
use crate::schema::Block;
use crate::wire::{self, Typed};

/// The one key of the engine's hints, and of a function's result, that this host uses.
const KEY: &str = "__terraform";

/// What the language knows of a resource, and the engine's values cannot hold.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// The type of each dynamic value, as JSON, by its path.
    pub types: Map,
    /// The places that the language calls sensitive, as a state file lists them. The engine marks more than that.
    pub sensitive: Vec<Value>,
    /// The `provider_meta` block of the resource's module.
    pub meta: Option<Map>,
    /// What to import by, in place of the id.
    pub identity: Option<Map>,
    /// The function that is called is an ephemeral resource to open, and not a data source.
    pub is_ephemeral: bool,
}

impl Hints {
    /// As the engine carries them.
    pub fn pack(self) -> Value {
        let fields = Map::from([
            ("ephemeral", self.is_ephemeral.into()),
            ("identity", self.identity.into()),
            ("meta", self.meta.into()),
            ("sensitive", Value::list(self.sensitive)),
            ("types", self.types.into()),
        ]);
        Map::from([(KEY, fields)]).into()
    }

    /// `None` for a program of another kind.
    pub(crate) fn unpack(hints: &Map) -> Option<Hints> {
        let fields = hints[KEY].as_map()?;
        Some(Hints {
            types: fields["types"].as_map().cloned().unwrap_or_default(),
            sensitive: fields["sensitive"].as_items().unwrap_or_default().to_vec(),
            meta: fields["meta"].as_map().cloned(),
            identity: fields["identity"].as_map().cloned(),
            is_ephemeral: fields["ephemeral"].as_bool() == Some(true),
        })
    }
}

/// A data source's result, with the types of its dynamic values for whoever gave hints.
pub(crate) fn with_types(result: Map, types: Map, hints: Option<&Hints>) -> Map {
    if hints.is_some() && !types.is_empty() { result.with(KEY, types) } else { result }
}

/// A resource's or a data source's outputs, parted from the types of their dynamic values. `private` is what is kept
/// with a resource's object.
pub fn typed_outputs(block: &Block, outputs: &Map, private: &Map) -> (Map, Map) {
    if let Some(types) = outputs[KEY].as_map() {
        return (outputs.without(KEY), types.clone());
    }
    if !block.has_dynamic() {
        return (outputs.clone(), Map::new());
    }
    let saved = Saved::of_private(private).unwrap_or_default();
    // No provider has seen the object yet, so each dynamic value is still paired with its type, and all is secret.
    let from_file = || wire::from_json(block, outputs.revealed().to_string().as_bytes()).ok().flatten();
    match (saved.source == Source::StateFile).then(from_file).flatten() {
        Some(Typed { values, types }) => {
            (values.map_values(|_, value| value.clone().secret_if(!value.is_null())), types)
        }
        None => (outputs.clone(), saved.types),
    }
}
