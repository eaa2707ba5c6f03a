//! What a configuration is given from outside, and which source wins.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use stepwright_hcl::{Error, Errors, Source};
use stepwright_internal::wording::suggestion;

use crate::files::{self, Folder};
use crate::module::Module;
use crate::variable::Given;

const MOST_SUGGESTIONS: usize = 20;

/// The values of a configuration's variables, and the name of its workspace.
///
/// From the weakest to the strongest, a variable takes its value from: its default; the
/// [environment](Inputs::environment); `terraform.tfvars`; `terraform.tfvars.json`; the `*.auto.tfvars` and
/// `*.auto.tfvars.json` files, by name; and [`var`](Inputs::var) and [`var_file`](Inputs::var_file), in their order.
#[derive(Clone, Default)]
pub struct Inputs {
    environment: Vec<(String, String)>,
    explicit: Vec<Explicit>,
    workspace: Option<String>,
}

#[derive(Clone)]
enum Explicit {
    Value { name: String, text: String },
    File(PathBuf),
}

impl Inputs {
    /// Nothing beside the folder's own files.
    pub fn new() -> Inputs {
        Inputs::default()
    }

    /// Gives a variable a value. It is plain text if the variable's type is `string`, `number` or `bool`, or is not
    /// given, and otherwise an expression such as `["a", "b"]`.
    pub fn var(mut self, name: impl Into<String>, text: impl Into<String>) -> Inputs {
        self.explicit.push(Explicit::Value { name: name.into(), text: text.into() });
        self
    }

    /// Reads a file of values, as JSON if its name ends in `.json`.
    pub fn var_file(mut self, path: impl Into<PathBuf>) -> Inputs {
        self.explicit.push(Explicit::File(path.into()));
        self
    }

    /// Takes those of these environment variables that are named `TF_VAR_` and then a variable's name.
    pub fn environment(mut self, variables: impl IntoIterator<Item = (String, String)>) -> Inputs {
        let own = |(name, text): (String, String)| Some((name.strip_prefix("TF_VAR_")?.to_owned(), text));
        self.environment.extend(variables.into_iter().filter_map(own));
        self
    }

    /// Sets `terraform.workspace`, which is otherwise `default`.
    pub fn workspace(self, name: impl Into<String>) -> Inputs {
        Inputs { workspace: Some(name.into()), ..self }
    }

    pub(crate) fn workspace_name(&self) -> &str {
        self.workspace.as_deref().unwrap_or("default")
    }

    /// What each variable is given last. A value in a file that no variable takes gets a warning.
    pub(crate) fn gather(
        &self,
        folder: &Folder,
        module: &Module,
        warnings: &mut Vec<Error>,
    ) -> Result<HashMap<Arc<str>, Given>, Errors> {
        let mut given = HashMap::new();
        for (name, text) in &self.environment {
            given.insert(name.as_str().into(), Given::Text(Source::new(&format!("TF_VAR_{name}"), text)));
        }
        // Each suggestion looks at every variable, and a file that several modules share may have many values to spare.
        let mut suggestions_left = 0..MOST_SUGGESTIONS;
        let mut undeclared = |name: &str| {
            let declared = module.variables.keys().map(|it| &**it);
            (!module.variables.contains_key(name)).then(|| {
                let hint = suggestions_left.next().map(|_| suggestion(name, declared)).unwrap_or_default();
                format!("no variable named {name} is declared{hint}")
            })
        };
        for explicit in folder.value_files().map(Explicit::File).chain(self.explicit.iter().cloned()) {
            match explicit {
                Explicit::Value { name, text } => {
                    let source = Source::new(&format!("the value of {name}"), text);
                    if let Some(message) = undeclared(&name) {
                        return Err(source.start().error(message).without_excerpt().into());
                    }
                    given.insert(name.into(), Given::Text(source));
                }
                Explicit::File(path) => {
                    // Until it has been read, any line may be a secret's.
                    let values =
                        files::parse(&path).and_then(|it| it.attributes()).map_err(Errors::without_excerpts)?;
                    for value in values {
                        warnings.extend(undeclared(&value.name).map(|it| value.place.error(it).without_excerpt()));
                        given.insert(value.name, Given::Expression(value.expression));
                    }
                }
            }
        }
        Ok(given)
    }
}

/// It shows no value, since any may be secret.
impl fmt::Debug for Inputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inputs").field("workspace", &self.workspace).finish_non_exhaustive()
    }
}
