//! What the global flags and the environment stand for: a folder, a store, an engine and a stack.

use std::cell::{OnceCell, RefCell};
use std::env::VarError;
use std::path::{Path, PathBuf, absolute};
use std::sync::Arc;
use std::time::Duration;

use stepwright::keys::KeyService;
use stepwright::store::Store;
use stepwright::{Engine, EngineBuilder, Severity, Stack};
use stepwright_internal::wording::{shell_word, suggestion};
use stepwright_terraform::{CliConfig, CliConfigError, Terraform};

use crate::args::Globals;
use crate::failure::{Context, Failure, Result};
use crate::interrupts::Interrupts;
use crate::module;
use crate::project::{self, Project};
use crate::render::note::Note;
use crate::render::remedy::{self, command};
use crate::storage::{self, Declared, Location, OWN_STORE};

/// Long enough for a person to read a preview, so that providers start once.
const KEEP_PROVIDERS: Duration = Duration::from_secs(24 * 3600);

pub(crate) struct Session {
    pub globals: Globals,
    /// The program's folder, absolute.
    pub folder: PathBuf,
    /// `None` if the folder has none, or it cannot be read. Some commands need none.
    project: Option<Project>,
    pub stack_name: String,
    /// The engine and a Terraform configuration share it, so that each schema is read once.
    pub terraform: Terraform,
    /// From the flags and the variable, absolute.
    pub plugin_dirs: Vec<PathBuf>,
    cli_config: std::result::Result<CliConfig, CliConfigError>,
    pub interrupts: Interrupts,
    /// `--message`, which goes into the history with any run.
    pub message: OnceCell<String>,
    location: OnceCell<Option<Location>>,
    engines: RefCell<Vec<Engine>>,
}

impl Session {
    pub(crate) fn new(mut globals: Globals, interrupts: Interrupts) -> Result<Session> {
        let anchored = |path: &Path| absolute(path).context(format_args!("cannot find {}", path.display()));
        let listed = std::env::var_os("STEPWRIGHT_PLUGIN_DIR").unwrap_or_default();
        let listed = std::env::split_paths(&listed).filter(|folder| !folder.as_os_str().is_empty());
        let plugin_dirs = globals.plugin_dirs.iter().cloned().chain(listed).map(|folder| anchored(&folder));
        let (mut plugin_dirs, folder) = (plugin_dirs.collect::<Result<Vec<_>>>()?, anchored(&globals.directory)?);
        for missing in globals.plugin_dirs.iter().filter(|folder| !folder.is_dir()) {
            Note::new(Severity::Warning, format_args!("`--plugin-dir`: there is no folder {}", missing.display()))
                .tell();
        }
        if let Some(name) = variable("STEPWRIGHT_STACK")? {
            if name.is_empty() && globals.stack.is_none() {
                return Err(Failure::usage("STEPWRIGHT_STACK is empty; name a stack, or unset it"));
            }
            globals.stack.get_or_insert_with(|| name.clone());
            remedy::set_usual_stack(name);
        }
        // As the user wrote it, which keeps the places in messages short.
        let project = Project::find(&globals.directory).ok();
        if project.as_ref().is_some_and(Project::is_hcl) {
            remedy::set_usual_stack(module::selected_workspace(&folder)?);
            plugin_dirs.extend(module::chosen_data_folder().map(|data| folder.join(data).join("providers")));
        }
        let stack_name = globals.stack.clone().unwrap_or_else(|| remedy::usual_stack().into());
        // A command that needs these files says what is wrong with them.
        let keys = Declared::read(&globals.directory, &stack_name).ok().and_then(|it| it.keys().cloned());
        let terraform = project::terraform(&plugin_dirs, keys, &folder)?;
        let cli_config = CliConfig::load();
        let terraform = cli_config.iter().fold(terraform, Terraform::cli_config);
        let (message, location, engines) = Default::default();
        Ok(Session {
            globals,
            folder,
            project,
            stack_name,
            terraform,
            plugin_dirs,
            cli_config,
            interrupts,
            message,
            location,
            engines,
        })
    }

    pub(crate) fn project(&self) -> Result<Project> {
        // Looking again gives the error.
        self.project.clone().map_or_else(|| Project::find(&self.globals.directory), Ok)
    }

    /// A provider under development may do what no release would, so it is never run in silence.
    pub(crate) fn warn_of_overrides(&self) {
        let warn = |message: String| Note::new(Severity::Warning, message).tell();
        match &self.cli_config {
            Ok(config) => config.dev_overrides().for_each(|(source, folder)| {
                warn(format!("`dev_overrides` in the CLI configuration runs {source} from {}", folder.display()));
            }),
            Err(error) => warn(format!("the CLI configuration is not followed: {error}")),
        }
    }

    /// Whether the program is a Terraform configuration.
    pub(crate) fn is_hcl(&self) -> bool {
        self.project.as_ref().is_some_and(Project::is_hcl)
    }

    /// Two folders with no name would take each other's resources in a shared store for their own.
    pub(crate) fn needs_a_name(&self) -> Result<bool> {
        Ok(self.project.as_ref().is_some_and(|it| !it.is_named()) && self.shared_store()?.is_some())
    }

    /// Where the state is, unless it is in the folder's own store.
    pub(crate) fn shared_store(&self) -> Result<Option<&Location>> {
        if self.location.get().is_none() {
            let location = match self.globals.state.clone().or(variable("STEPWRIGHT_STATE")?) {
                Some(text) => Some(Location::given(text)?),
                None => self.declared()?.backend(&self.folder)?,
            };
            self.location.get_or_init(|| location);
        }
        Ok(self.location.get().and_then(Option::as_ref))
    }

    pub(crate) fn declared(&self) -> Result<Declared> {
        Declared::read(&self.globals.directory, &self.stack_name)
    }

    pub(crate) async fn store(&self) -> Result<Arc<dyn Store>> {
        match self.shared_store()? {
            Some(location) => location.open().await,
            None => self.own_store().await,
        }
    }

    async fn own_store(&self) -> Result<Arc<dyn Store>> {
        stepwright_store::open(OWN_STORE, &self.folder).await.context("cannot open the state")
    }

    /// The folder's own store, if there is one and a file's `backend` names another.
    async fn former_store(&self) -> Result<Option<Arc<dyn Store>>> {
        let has_moved =
            self.shared_store()?.is_some_and(|it| it.file.is_some()) && self.folder.join(OWN_STORE).is_dir();
        if has_moved { self.own_store().await.map(Some) } else { Ok(None) }
    }

    /// An engine with the usual settings, and then those of `adjust`.
    pub(crate) async fn engine(&self, adjust: impl FnOnce(EngineBuilder) -> EngineBuilder) -> Result<Engine> {
        let store = self.store().await?;
        let keys = match self.declared()?.keys() {
            Some(keys) => Some(storage::key_service(keys, &self.folder, &*store)?),
            None => storage::passphrase()?.map(|it| Arc::new(it) as _),
        };
        let builder = Engine::builder().store(store).keep_providers(KEEP_PROVIDERS);
        // An interrupt waits for the calls under way until the user interrupts again.
        let builder = variable("STEPWRIGHT_ACTOR")?.into_iter().fold(builder.cancel_grace(None), EngineBuilder::actor);
        let builder = project::with_providers(builder.lock_timeout(self.globals.lock_timeout), self);
        let builder = keys.iter().cloned().fold(builder, EngineBuilder::keys);
        let is_another = |other: &Arc<dyn KeyService>| keys.as_ref().is_none_or(|own| own.scheme() != other.scheme());
        let others = storage::other_key_services()?.into_iter().filter(is_another);
        let builder = others.fold(builder, EngineBuilder::also_open_with);
        // The stack's file may have secrets from before the state moved out of this folder.
        let former = self.former_store().await?.and_then(|store| store.fallback_keys());
        let builder = former.into_iter().fold(builder, EngineBuilder::also_open_with);
        let builder = self.globals.store_patience.into_iter().fold(builder, EngineBuilder::store_patience);
        let engine = adjust(builder).build()?;
        self.engines.borrow_mut().push(engine.clone());
        Ok(engine)
    }

    pub(crate) fn stack_in(&self, engine: &Engine, project: &Project) -> Result<Stack> {
        if self.needs_a_name()? {
            return Err(Failure::new("a project in a shared store needs a name of its own")
                .advise("write a Stepwright.yaml with two lines, `name: NAME` and `runtime: hcl`"));
        }
        Ok(engine.stack(&project.name, &self.stack_name)?.in_folder(&self.folder))
    }

    /// The stack, unless it is new and another tool has the folder's state.
    pub(crate) async fn stack(&self) -> Result<Stack> {
        let stack = self.stack_even_if_new().await?;
        self.check_state_is_not_left_behind(&stack).await?;
        if self.is_hcl() {
            module::require_no_other_state(self, &stack).await?;
        }
        Ok(stack)
    }

    pub(crate) async fn stack_even_if_new(&self) -> Result<Stack> {
        let project = self.project()?;
        self.stack_in(&self.engine(|usual| usual).await?, &project)
    }

    /// Refuses a stack that a file's `backend` does not have, while this folder's own store has resources in it.
    pub(crate) async fn check_state_is_not_left_behind(&self, stack: &Stack) -> Result {
        let file = self.shared_store()?.and_then(|location| location.file.as_ref());
        let Some((file, former)) = file.zip(self.former_store().await?) else { return Ok(()) };
        let left = storage::stacks_with_resources(&Engine::builder().store(former).build()?, stack.name()).await?;
        if left.is_empty() || stack.exists().await? {
            return Ok(());
        }
        let own_store = shell_word(&self.globals.directory.join(OWN_STORE).to_string_lossy()).to_string();
        let import = command(stack.name(), format_args!("state import {own_store}"));
        Err(Failure::new(format_args!(
            "the `backend` in {} does not have {stack}, whose resources are in this folder's own store",
            file.display()
        ))
        .advise(format_args!("to move them there, run {import} and then {}", command(stack.name(), "state rekey"))))
    }

    /// Refuses a stack that was never written, where this folder's own state has resources in a stack
    /// of that name under another project: the program's `name` has changed, and they would be orphaned.
    pub(crate) async fn check_project_is_not_renamed(&self, stack: &Stack) -> Result {
        if self.shared_store()?.is_some() || stack.exists().await? {
            return Ok(());
        }
        let Some(other) = storage::stacks_with_resources(stack.engine(), stack.name()).await?.pop() else {
            return Ok(());
        };
        let (old, new) = (other.project(), stack.project());
        Err(Failure::new(format_args!(
            "this folder's state has resources under the project {old}, and the program is now named {new}; \
             name it {old} again, or move them with `state export` under the old name and `state import` under the new"
        )))
    }

    /// Waits until every result is stored and every provider has stopped.
    pub(crate) async fn close(&self) {
        for engine in self.engines.take() {
            engine.shutdown().await;
        }
    }
}

/// Where nothing was ever stored for a stack, as when its name is mistyped: that, and which stacks there are.
pub(crate) async fn describe_if_missing(stack: &Stack) -> Result<Option<String>> {
    const MOST_LISTED: usize = 20;
    if stack.exists().await? {
        return Ok(None);
    }
    let stacks = stack.engine().stacks().await?;
    let names: Vec<&str> = stacks.iter().filter(|it| it.project() == stack.project()).map(Stack::name).collect();
    let others = match names.len() {
        0 => "no stacks yet".into(),
        1..=MOST_LISTED => names.join(", "),
        count => format!("{count} stacks, which `stepwright stacks` lists"),
    };
    Ok(Some(format!("there is no stack {stack}: the project has {others}{}", suggestion(stack.name(), names))))
}

pub(crate) fn variable(name: &str) -> Result<Option<String>> {
    match std::env::var(name) {
        Err(VarError::NotUnicode(_)) => Err(Failure::new(format_args!("{name} is not UTF-8 text"))),
        value => Ok(value.ok()),
    }
}

pub(crate) fn read_file(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).context(format_args!("cannot read {}", path.display()))
}

/// JSON has no byte order mark, and some editors add one.
pub(crate) fn read_json(path: &Path) -> Result<String> {
    let text = read_file(path)?;
    Ok(text.strip_prefix('\u{feff}').map(Into::into).unwrap_or(text))
}

pub(crate) fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
