//! What a configuration is given from outside, and which source wins.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stepwright::{Map, Value};
use stepwright_hcl::{Error, Errors, Source};
use stepwright_internal::wording::suggestion;

use crate::boundary;
use crate::config::{Given, Module};
use crate::files::{self, Folder};

const MOST_SUGGESTIONS: usize = 20;

/// The values of a configuration's variables, and the name of its workspace.
///
/// From the weakest to the strongest, a variable takes its value from: its default; [`config`](Inputs::config); the
/// [environment](Inputs::vars_from_environment); `terraform.tfvars`; `terraform.tfvars.json`; the `*.auto.tfvars` and
/// `*.auto.tfvars.json` files, by name; and [`var`](Inputs::var), [`value`](Inputs::value) and
/// [`var_file`](Inputs::var_file), in their order.
#[derive(Clone, Default)]
pub struct Inputs {
    config: Map,
    environment: Vec<(String, String)>,
    explicit: Vec<Explicit>,
    workspace: Option<String>,
    started_in: Option<PathBuf>,
    data_folder: Option<PathBuf>,
    starts_empty: bool,
}

#[derive(Clone)]
enum Explicit {
    Text { name: String, text: String },
    Value { name: String, value: Value },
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
        self.explicit.push(Explicit::Text { name: name.into(), text: text.into() });
        self
    }

    /// Gives a variable a value that need not be text, such as a list. A secret stays hidden, with all that is made from it.
    pub fn value(mut self, name: impl Into<String>, value: impl Into<Value>) -> Inputs {
        self.explicit.push(Explicit::Value { name: name.into(), value: value.into() });
        self
    }

    /// Gives the values of a stack's configuration, which every other source overrules.
    pub fn config(self, config: Map) -> Inputs {
        Inputs { config: self.config.merged(&config), ..self }
    }

    /// Reads a file of values, as JSON if its name ends in `.json`.
    pub fn var_file(mut self, path: impl Into<PathBuf>) -> Inputs {
        self.explicit.push(Explicit::File(path.into()));
        self
    }

    /// Takes those of these environment variables that are named `TF_VAR_` and then a variable's name.
    pub fn vars_from_environment(mut self, variables: impl IntoIterator<Item = (String, String)>) -> Inputs {
        let own = |(name, text): (String, String)| Some((name.strip_prefix("TF_VAR_")?.to_owned(), text));
        self.environment.extend(variables.into_iter().filter_map(own));
        self
    }

    /// Sets `terraform.workspace`, which is otherwise the stack's name, or `default` where there is no stack.
    pub fn workspace(self, name: impl Into<String>) -> Inputs {
        Inputs { workspace: Some(name.into()), ..self }
    }

    /// Sets `path.cwd`, which is otherwise the stack's folder.
    pub fn started_in(self, folder: impl Into<PathBuf>) -> Inputs {
        Inputs { started_in: Some(folder.into()), ..self }
    }

    /// Says where `tofu init` keeps the modules and the backend's settings, as `TF_DATA_DIR` does. That is otherwise
    /// `.terraform`. A relative path starts in the root module's folder.
    pub fn data_folder(self, folder: impl Into<PathBuf>) -> Inputs {
        Inputs { data_folder: Some(folder.into()), ..self }
    }

    /// Lets a new stack run though [another tool may have state](crate::RootFolder::require_no_other_state) for the folder.
    pub fn start_empty(self) -> Inputs {
        Inputs { starts_empty: true, ..self }
    }

    pub(crate) fn workspace_or<'a>(&'a self, usual: &'a str) -> &'a str {
        self.workspace.as_deref().unwrap_or(usual)
    }

    pub(crate) fn started_in_or<'a>(&'a self, usual: &'a Path) -> &'a Path {
        self.started_in.as_deref().unwrap_or(usual)
    }

    pub(crate) fn in_data_folder(&self, name: &str) -> PathBuf {
        self.data_folder.as_deref().unwrap_or(".terraform".as_ref()).join(name)
    }

    pub(crate) fn starts_empty(&self) -> bool {
        self.starts_empty
    }

    /// Reads every source. A value in a file that no variable takes gets a warning.
    pub(crate) fn gather(&self, folder: &Folder, module: &Module) -> Result<Gathered, Errors> {
        let mut gatherer = Gatherer { module, warnings: Vec::new(), suggestions_left: 0..MOST_SUGGESTIONS };
        let (mut automatic, mut explicit) = (HashMap::new(), HashMap::new());
        for (name, value) in self.config.iter() {
            let warning = gatherer.undeclared(name).map(|message| without_place("the stack's configuration", message));
            gatherer.warnings.extend(warning);
            automatic.insert(name.clone(), Given::Value(boundary::to_language_by_looks(value)));
        }
        for (name, text) in &self.environment {
            automatic.insert(name.as_str().into(), Given::Text(Source::new(&format!("TF_VAR_{name}"), text)));
        }
        folder.value_files().try_for_each(|path| gatherer.take(&Explicit::File(path), &mut automatic))?;
        self.explicit.iter().try_for_each(|source| gatherer.take(source, &mut explicit))?;
        Ok(Gathered { automatic, explicit, warnings: gatherer.warnings })
    }
}

/// What each variable is given last, in two ranks. The values that a plan was made with rank between them.
pub(crate) struct Gathered {
    pub automatic: HashMap<Arc<str>, Given>,
    pub explicit: HashMap<Arc<str>, Given>,
    pub warnings: Vec<Error>,
}

struct Gatherer<'a> {
    module: &'a Module,
    warnings: Vec<Error>,
    /// Each suggestion looks at every variable, and a file that several modules share may have many values to spare.
    suggestions_left: Range<usize>,
}

impl Gatherer<'_> {
    fn take(&mut self, source: &Explicit, given: &mut HashMap<Arc<str>, Given>) -> Result<(), Errors> {
        let (name, value) = match source {
            Explicit::Text { name, text } => (name, Given::Text(Source::new(&format!("the value of {name}"), text))),
            Explicit::Value { name, value } => (name, Given::Value(boundary::to_language_by_looks(value))),
            Explicit::File(path) => {
                // Until it has been read, any line may be a secret's.
                let values = files::read(path).and_then(|source| files::parse(&source)?.attributes());
                for value in values.map_err(Errors::without_excerpts)? {
                    let warning = self.undeclared(&value.name).map(|it| value.place.error(it).without_excerpt());
                    self.warnings.extend(warning);
                    given.insert(value.name, Given::Expression(value.expression));
                }
                return Ok(());
            }
        };
        given.insert(name.as_str().into(), value);
        self.undeclared(name)
            .map_or(Ok(()), |message| Err(without_place(&format!("the value of {name}"), message).into()))
    }

    fn undeclared(&mut self, name: &str) -> Option<String> {
        let declared = &self.module.variables;
        (!declared.contains_key(name)).then(|| {
            let hint = self.suggestions_left.next().map(|_| suggestion(name, declared.keys())).unwrap_or_default();
            format!("no variable named {name} is declared{hint}")
        })
    }
}

fn without_place(origin: &str, message: String) -> Error {
    Source::new(origin, "").start().error(message).without_excerpt()
}

/// It shows no value, since any may be secret.
impl fmt::Debug for Inputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inputs").field("workspace", &self.workspace).finish_non_exhaustive()
    }
}
