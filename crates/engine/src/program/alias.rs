//! The earlier names of a resource.

use stepwright_model::Urn;

/// What a resource was called before. Whatever is left out is as it is now.
///
/// Text converts to one: a whole URN if it is one, and otherwise a name. A URN holds in every stack,
/// whichever stack and project it names.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Alias {
    urn: Option<Urn>,
    name: Option<String>,
    type_name: Option<String>,
    parent: Option<Option<Urn>>,
}

impl Alias {
    /// It had this name.
    pub fn name(self, name: impl Into<String>) -> Alias {
        Alias { name: Some(name.into()), ..self }
    }

    /// It had this type.
    pub fn type_name(self, type_name: impl Into<String>) -> Alias {
        Alias { type_name: Some(type_name.into()), ..self }
    }

    /// It had this parent, or none.
    pub fn parent(self, parent: Option<Urn>) -> Alias {
        Alias { parent: Some(parent), ..self }
    }

    /// It was in this stack. The alias matches with or without this, since importing state moves its URNs into the
    /// stack that imports it.
    pub fn stack(self, _stack: impl Into<String>) -> Alias {
        self
    }

    /// It was in this project. As with [`stack`](Self::stack), the alias matches with or without this.
    pub fn project(self, _project: impl Into<String>) -> Alias {
        self
    }

    pub(super) fn resolve(&self, now: &Urn, parent: Option<&Urn>) -> Result<Urn, String> {
        // A stack holds no URN of another stack, and one program serves them all.
        if let Some(urn) = &self.urn {
            return urn.moved(now.stack(), now.project()).map_err(|error| format!("an alias is wrong: {error}"));
        }
        let urn = Urn::new(
            now.stack(),
            now.project(),
            self.parent.as_ref().map_or(parent, Option::as_ref),
            self.type_name.as_deref().unwrap_or(now.type_name()),
            self.name.as_deref().unwrap_or(now.name()),
        );
        urn.map_err(|error| format!("an alias is wrong: {error}"))
    }
}

impl From<Urn> for Alias {
    fn from(urn: Urn) -> Alias {
        Alias { urn: Some(urn), ..Alias::default() }
    }
}

impl From<&str> for Alias {
    fn from(text: &str) -> Alias {
        text.parse::<Urn>().map_or_else(|_| Alias::default().name(text), Alias::from)
    }
}

impl From<String> for Alias {
    fn from(text: String) -> Alias {
        text.as_str().into()
    }
}
