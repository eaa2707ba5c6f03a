//! What the `import` operation is asked to take in.

use stepwright_model::Value;

/// An existing object to take into a stack, with [`Stack::import`](crate::Stack::import).
#[derive(Clone, Debug)]
#[must_use]
pub struct Import {
    pub(crate) type_name: String,
    pub(crate) name: String,
    pub(crate) id: Value,
    pub(crate) parent: Option<String>,
    pub(crate) properties: Option<Vec<String>>,
}

impl Import {
    /// The object with this id, as a resource of this type and name.
    pub fn new(type_name: impl Into<String>, name: impl Into<String>, id: impl Into<Value>) -> Import {
        Import { type_name: type_name.into(), name: name.into(), id: id.into(), parent: None, properties: None }
    }

    /// An empty component, for other imports to belong to.
    pub fn component(type_name: impl Into<String>, name: impl Into<String>) -> Import {
        Import::new(type_name, name, Value::Null)
    }

    /// Puts it under the stored resource with this name or URN.
    pub fn parent(self, parent: impl Into<String>) -> Import {
        Import { parent: Some(parent.into()), ..self }
    }

    /// Keeps only these of the inputs that are read.
    pub fn properties<T: Into<String>>(self, names: impl IntoIterator<Item = T>) -> Import {
        Import { properties: Some(names.into_iter().map(Into::into).collect()), ..self }
    }
}
