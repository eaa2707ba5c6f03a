//! What a search for a cut-off create has found.

use stepwright_model::{Path, Urn, Value};

/// What [`Stack::find_cut_off`](crate::Stack::find_cut_off) has found for one create.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// The resource.
    pub urn: Urn,
    /// What there is of its object.
    pub result: SearchResult,
}

/// What there is of the object of a cut-off create. Only a match is taken into the state.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum SearchResult {
    /// An object that agrees with the create in all that it has.
    #[non_exhaustive]
    Match {
        /// Its id.
        id: Value,
        /// What the create was to set and the object does not show, since the create did not get that far or its
        /// provider cannot read it. The next `up` sets these.
        lacks: Vec<Path>,
    },
    /// An object with other values, which may be someone else's.
    #[non_exhaustive]
    Differs {
        /// Its id.
        id: Value,
        /// Where it differs, as far as its provider tells.
        at: Vec<Path>,
    },
    /// An object that is, or may be, that of another resource.
    #[non_exhaustive]
    Owned {
        /// Its id.
        id: Value,
        /// That resource, which may be in another stack of the project.
        owner: Urn,
    },
    /// There is none, by its provider's word.
    Absent,
    /// There is none under the ids that were guessed from its inputs. It may exist under another.
    #[non_exhaustive]
    NotFound {
        /// Those that were tried.
        ids: Vec<Value>,
    },
    /// It could not be looked for.
    #[non_exhaustive]
    Unknown {
        /// Why not.
        reason: String,
    },
}
