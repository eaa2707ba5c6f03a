//! Reading the state that OpenTofu and Terraform keep in their own backends. Nothing here writes.

mod http;
mod s3;

use std::fmt;
use std::sync::Arc;

use stepwright::keys::KeyService;
use stepwright::{BoxError, Engine, EngineBuilder, Map, Snapshot, Value, async_trait};
use stepwright_terraform::Terraform;
use stepwright_terraform::backend::{Backend, Location};

use crate::{Kms, Options};

/// The backends `s3`, `pg` and `http`, for importing a state and for `terraform_remote_state`, which can also read the
/// outputs of a Stepwright stack as the backend `stepwright`.
///
/// ```
/// let providers = stepwright_store::Backends::new().add_to(stepwright_terraform::Terraform::from_dir("plugins"));
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Backends {
    options: Options,
    keys: Vec<Arc<dyn KeyService>>,
}

impl Backends {
    /// Takes what a backend's settings leave out from the process's environment.
    pub fn new() -> Backends {
        Backends::default()
    }

    /// Uses the environment of these options.
    pub fn options(self, options: Options) -> Backends {
        Backends { options, ..self }
    }

    /// Opens the secrets of Stepwright stacks with these too. Those under a KMS key need none.
    pub fn also_open_with(mut self, keys: impl KeyService) -> Backends {
        self.keys.push(Arc::new(keys));
        self
    }

    /// Lets `terraform` read each of these backends.
    pub fn add_to(self, terraform: Terraform) -> Terraform {
        ["s3", "pg", "http", "stepwright"].into_iter().fold(terraform, |it, kind| it.backend(kind, self.clone()))
    }

    async fn read_postgres(&self, settings: &Settings<'_>, workspace: &str) -> Result<Option<String>, BoxError> {
        let url = settings.text_or("conn_str", "PG_CONN_STR").unwrap_or_else(|| "postgres://".into());
        let quoted = |setting, variable, default: &str| {
            format!("\"{}\"", settings.text_or(setting, variable).as_deref().unwrap_or(default).replace('"', "\"\""))
        };
        let (schema, table) = (
            quoted("schema_name", "PG_SCHEMA_NAME", "terraform_remote_state"),
            quoted("table_name", "PG_TABLE_NAME", "states"),
        );
        let query = format!("SELECT data FROM {schema}.{table} WHERE name = $1");
        Ok(crate::postgres::query_text(&url, &self.options, &query, workspace).await?)
    }

    /// A state file with the stack's outputs alone.
    async fn read_stack(&self, settings: &Settings<'_>, location: &Location) -> Result<Option<String>, BoxError> {
        if let Some(other) = location.settings.keys().find(|key| !["state", "project", "stack"].contains(&&***key)) {
            return Err(format!("this backend takes `state`, `project` and `stack`, and not `{other}`").into());
        }
        let store = crate::open_with(&settings.required("state")?, &location.folder, &self.options).await?;
        let engine = Engine::builder().store(store).also_open_with(Kms::for_opening().options(self.options.clone()));
        let engine = self.keys.iter().cloned().fold(engine, EngineBuilder::also_open_with).build()?;
        let project = settings.text("project").unwrap_or_else(|| "main".into());
        let name = settings.text("stack").or(location.workspace.clone()).unwrap_or_else(|| "default".into());
        let stacks = engine.stacks().await?;
        let Some(stack) = stacks.iter().find(|it| it.project() == project && it.name() == name) else {
            return Err(format!("the store has no stack {project}/{name}").into());
        };
        let (whole, mut outputs) = (stack.snapshot().await?, Snapshot::default());
        (outputs.outputs, outputs.origin) = (whole.outputs, whole.origin);
        Ok(Some(stepwright_terraform::state::export(&outputs)?.text))
    }
}

impl fmt::Debug for Backends {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backends").field("options", &self.options).finish_non_exhaustive()
    }
}

#[async_trait]
impl Backend for Backends {
    async fn read(&self, location: &Location) -> Result<Option<String>, BoxError> {
        let settings = Settings { values: &location.settings, options: &self.options };
        match (&*location.kind, &location.workspace) {
            ("s3", _) => s3::read(&settings, location.workspace.as_deref()).await,
            ("pg", workspace) => self.read_postgres(&settings, workspace.as_deref().unwrap_or("default")).await,
            ("http", None) => http::read(&settings).await,
            ("http", Some(name)) => {
                Err(format!("the http backend has only the default workspace, and not {name}").into())
            }
            _ => self.read_stack(&settings, location).await,
        }
    }
}

/// A backend's settings, and the environment behind them.
struct Settings<'a> {
    values: &'a Map,
    options: &'a Options,
}

impl Settings<'_> {
    /// `name` may lead into a nested setting, as `endpoints.s3` does.
    fn value(&self, name: &str) -> Value {
        let whole = Value::from(self.values.clone()).revealed();
        name.split('.').fold(whole, |value, key| value.as_map().map_or(Value::Null, |map| map[key].clone()))
    }

    fn text(&self, name: &str) -> Option<String> {
        match self.value(name) {
            Value::Null => None,
            Value::String(text) => Some(text.to_string()).filter(|it| !it.is_empty()),
            other => Some(other.to_string()),
        }
    }

    fn is_on(&self, name: &str) -> bool {
        self.text(name).as_deref() == Some("true")
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.options.variables().remove(name)
    }

    fn text_or(&self, name: &str, variable: &str) -> Option<String> {
        self.text(name).or_else(|| self.variable(variable))
    }

    fn required(&self, name: &str) -> Result<String, BoxError> {
        self.text(name).ok_or_else(|| format!("the backend's `{name}` is not set").into())
    }

    /// Fails on a setting that would change what is read, or as whom, and is not followed.
    fn refuse(&self, names: &[&str]) -> Result<(), BoxError> {
        let given = names.iter().find(|name| self.text(name).is_some_and(|it| it != "false"));
        given.map_or(Ok(()), |name| Err(format!("the backend's `{name}` is not supported").into()))
    }
}
