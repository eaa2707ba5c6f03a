//! What an expression can see.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use crate::files::Files;
use crate::text::{self, Text};
use crate::value::Value;

/// The variables of an evaluation, and all of the world outside it that functions may reach.
///
/// A new context reaches nothing: file functions fail, and those that depend on the time or on chance are unknown.
#[derive(Clone, Default)]
pub struct Context {
    pub(crate) variables: HashMap<Text, Value>,
    pub(crate) files: Option<Arc<dyn Files>>,
    pub(crate) provider_functions: Option<Arc<dyn ProviderFunctions>>,
    pub(crate) on_sensitive: Option<Listener>,
    pub(crate) planned_at: Option<SystemTime>,
    pub(crate) is_applying: bool,
    pub(crate) is_cautious: bool,
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").finish_non_exhaustive()
    }
}

type Listener = Arc<dyn Fn(&Value) + Send + Sync>;

/// Answers calls such as `provider::aws::arn_parse(arn)`.
pub trait ProviderFunctions: Send + Sync {
    /// Calls the function, whose name is given whole. The arguments are not yet converted and may be unknown. Their
    /// marks are taken off, and put on the result.
    fn call(&self, name: &str, arguments: &[Value]) -> Result<Value, String>;
}

impl Context {
    /// A context with no variables.
    pub fn new() -> Context {
        Context::default()
    }

    /// Defines a variable. For `var.region`, define `var` as an object.
    pub fn variable(mut self, name: &str, value: Value) -> Context {
        self.variables.insert(text::normalised(name), value);
        self
    }

    /// Gives file functions their files.
    pub fn files(self, files: Arc<dyn Files>) -> Context {
        Context { files: Some(files), ..self }
    }

    /// Answers the calls whose name begins with `provider::`.
    pub fn provider_functions(self, functions: Arc<dyn ProviderFunctions>) -> Context {
        Context { provider_functions: Some(functions), ..self }
    }

    /// Tells `listener` of each marked value that goes into a text. That text has the mark as a whole, and no longer
    /// shows which part of it is the secret.
    #[doc(hidden)]
    pub fn on_sensitive(self, listener: impl Fn(&Value) + Send + Sync + 'static) -> Context {
        Context { on_sensitive: Some(Arc::new(listener)), ..self }
    }

    pub(crate) fn note_part_of_text(&self, part: &Value) {
        if let Some(listener) = self.on_sensitive.as_ref().filter(|_| !part.all_marks().is_empty()) {
            listener(part);
        }
    }

    /// Sets the result of `plantimestamp`.
    pub fn planned_at(self, time: SystemTime) -> Context {
        Context { planned_at: Some(time), ..self }
    }

    /// Makes a `for` over a set with an unknown in it unknown. OpenTofu counts that element, though it may turn out to
    /// equal another.
    #[doc(hidden)]
    pub fn cautious(self) -> Context {
        Context { is_cautious: true, ..self }
    }

    /// Lets `timestamp`, `uuid` and `bcrypt` give results. They differ with each call, so a plan cannot know them.
    pub fn applying(self) -> Context {
        Context { is_applying: true, ..self }
    }
}
