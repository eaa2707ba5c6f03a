//! The properties of a type, for checking inputs and for describing them to people.

use stepwright::Value;

/// A value in its stored form, or what is wrong with it. The message never shows the value.
pub(crate) type Converted = Result<Value, String>;

/// Given a value that is neither null, unknown nor marked secret as a whole.
pub(crate) type Convert = fn(&Value) -> Converted;

/// One input or output of a built-in type.
#[derive(Clone, Copy, Debug)]
pub struct Property {
    name: &'static str,
    type_name: &'static str,
    description: &'static str,
    required: bool,
    /// `None` for an output.
    pub(crate) convert: Option<Convert>,
}

impl Property {
    pub(crate) const fn output(name: &'static str, type_name: &'static str) -> Property {
        Property { name, type_name, description: "", required: false, convert: None }
    }

    pub(crate) const fn optional(name: &'static str, type_name: &'static str, convert: Convert) -> Property {
        Property { convert: Some(convert), ..Property::output(name, type_name) }
    }

    pub(crate) const fn required(name: &'static str, type_name: &'static str, convert: Convert) -> Property {
        Property { required: true, ..Property::optional(name, type_name, convert) }
    }

    pub(crate) const fn about(self, description: &'static str) -> Property {
        Property { description, ..self }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.name
    }

    /// The type of its value, as Terraform writes one: `string`, `bool`, `map(string)` or `any`.
    pub fn type_name(&self) -> &str {
        self.type_name
    }

    /// What it is for, in a sentence.
    pub fn description(&self) -> &str {
        self.description
    }

    /// Whether a program must set it.
    pub fn is_required(&self) -> bool {
        self.required
    }

    /// Whether only the provider sets it.
    pub fn is_output(&self) -> bool {
        self.convert.is_none()
    }
}
