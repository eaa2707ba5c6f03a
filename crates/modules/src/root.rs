//! A folder of Terraform files, loaded and ready to run.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use stepwright::provider::Package;
use stepwright::{Code, Diagnostic, Program, Remedy, Snapshot};
use stepwright_hcl::{Context, Disk, Error, Errors, Files, Value};
use stepwright_internal::address::Address;
use stepwright_terraform::Terraform;
use stepwright_terraform::for_modules::TERRAFORMS_PARALLELISM;

use crate::config::Module;
use crate::eval::{Evaluation, Outside};
use crate::files::{Folder, unreadable};
use crate::functions::{Caller, ModuleFunctions};
use crate::graph::{Graph, Plugins};
use crate::manifest::Manifest;
use crate::moves::Moves;
use crate::run::{self, Shared};
use crate::tree::{ROOT, Tree};
use crate::{Inputs, offline};

/// A folder of Terraform files, with all the modules that it calls. It is parsed once, and can then serve any number of
/// stacks, each with its own variables. Cheap to clone.
#[derive(Clone)]
pub struct RootModule(Arc<Loaded>);

struct Loaded {
    /// Absolute.
    folder: PathBuf,
    tree: Arc<Tree>,
    /// The latest graph, with the plugins that it was built for.
    graph: Mutex<Option<(Arc<Graph>, Arc<Plugins>)>>,
}

/// The providers that a configuration runs on.
#[derive(Clone)]
pub(crate) struct Host {
    pub terraform: Terraform,
    caller: Arc<Caller>,
}

/// Where and when a configuration is evaluated.
pub(crate) struct EvaluationSettings<'a> {
    /// Relative paths start here.
    pub folder: &'a Path,
    pub inputs: &'a Inputs,
    /// The workspace, unless `inputs` names another.
    pub stack: &'a str,
    pub planned_at: SystemTime,
    pub run: Option<&'a stepwright::Context>,
}

impl Host {
    pub(crate) fn new(terraform: &Terraform) -> Host {
        Host { terraform: terraform.clone(), caller: Arc::new(Caller::new(terraform)) }
    }

    /// The providers' functions that a module can call.
    pub(crate) fn functions(&self, config: &Arc<Module>, plugins: &Arc<Plugins>) -> Arc<ModuleFunctions> {
        Arc::new(ModuleFunctions { config: config.clone(), plugins: plugins.clone(), caller: self.caller.clone() })
    }
}

impl RootModule {
    /// Whether a folder has any `.tf` or `.tofu` file, in either syntax.
    pub fn is_in(folder: impl AsRef<Path>) -> bool {
        Folder::list(folder.as_ref()).is_ok_and(|folder| folder.has_configuration())
    }

    /// Reads the folder and its modules. Those that are not local must have been installed, by `tofu init` or by us.
    pub fn load(folder: impl AsRef<Path>) -> Result<RootModule, Errors> {
        RootModule::load_with(folder, &Inputs::new())
    }

    /// Like [`load`](Self::load), for a folder in which the `source` or the `version` of a module depends on variables,
    /// or that has another [data folder](Inputs::data_folder).
    pub fn load_with(folder: impl AsRef<Path>, inputs: &Inputs) -> Result<RootModule, Errors> {
        let folder = folder.as_ref();
        let (tree, wanted) = Tree::load(folder, inputs, &Manifest::read(folder, inputs)?)?;
        Errors::check(
            (),
            wanted
                .iter()
                .map(|it| it.place.error("this module is not installed, or another source or version of it is")),
        )?;
        Moves::check(&tree)?;
        let folder = folder.canonicalize().map_err(|cause| unreadable(folder, &cause))?;
        Ok(RootModule(Arc::new(Loaded { folder, tree: Arc::new(tree), graph: Mutex::default() })))
    }

    /// Its folder, as an absolute path.
    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    /// The configuration as a program for [`Stack::up`](stepwright::Stack::up) and the other operations. Give the engine the
    /// same `providers`. Files of values are read now.
    ///
    /// Targets are addresses, and bring what they depend on. Relative paths start in the stack's
    /// [folder](stepwright::Stack::in_folder), which is also where the lock file and `.terraform/providers` are looked for.
    ///
    /// Terraform reads every object before it plans, for a destroy too. Call [`refresh`](stepwright::Operation::refresh) on
    /// the operation to do the same.
    ///
    /// A run works on 10 resources at once, as Terraform does, unless its [operation](stepwright::Operation::parallel) says
    /// otherwise. Under more load a create may time out and still take effect, and nothing then tracks its object.
    pub fn program(&self, providers: &Terraform, inputs: &Inputs) -> Result<Program, Errors> {
        let given = Arc::new(inputs.gather(&self.0.tree.folder, self.config())?);
        let shared =
            Shared { module: self.clone(), host: Host::new(providers), inputs: Arc::new(inputs.clone()), given };
        let selector = shared.clone();
        let program = stepwright::program(move |cx| run::run(shared.clone(), cx));
        Ok(program.with_selector(selector).with_default_parallel(TERRAFORMS_PARALLELISM))
    }

    /// Checks all that can be checked with no variables, no state and no credentials. Gives the warnings.
    pub async fn validate(&self, providers: &Terraform) -> Result<Vec<Error>, Errors> {
        offline::validate(self, &Host::new(providers)).await
    }

    /// The providers that it and its modules need, for installing.
    pub fn packages(&self) -> Vec<Package> {
        let is_builtin = |it: &Package| it.source.as_deref() == Some(stepwright_terraform::for_modules::BUILTIN_SOURCE);
        Plugins::packages(&self.0.tree, self.folder()).into_iter().filter(|package| !is_builtin(package)).collect()
    }

    /// Readies a `snapshot` for an [export](stepwright_terraform::state::export). If a run has made only part of a move,
    /// as of a module, OpenTofu would destroy the rest. This then makes all the moves that the files ask for, and gives
    /// a notice for each. The stack itself is not changed.
    pub fn finish_moves(&self, snapshot: &mut Snapshot) -> Vec<String> {
        crate::unfinished_moves::finish(self.tree(), snapshot)
    }

    /// A diagnostic at the place where the files have its resource or property. `None` also if it shows a place already.
    pub fn locate(&self, diagnostic: &Diagnostic) -> Option<Error> {
        if diagnostic.message.contains(" --> ") {
            return None;
        }
        let address: Address = diagnostic.urn.as_ref()?.name().parse().ok()?;
        let (graph, _) = self.0.graph.lock().unwrap_or_else(PoisonError::into_inner).clone()?;
        let id = graph.find_resource(&address)?;
        let property = diagnostic.property.as_ref().and_then(|path| path.property());
        let part = graph.resource(id)?.body.parts.iter().find(|part| Some(&*part.name) == property);
        let message = diagnostic.to_string().split_once(": ")?.1.to_owned();
        let place = part.map_or(&graph.nodes[id].place, |part| &part.place);
        // An error's heading is one line, and what a command or a provider has said may be many.
        let mut lines = message.lines().filter(|line| !line.trim().is_empty());
        let heading = place.error(lines.next()?);
        let located = lines.fold(heading, |error, line| error.with_note(line));
        Some(match &diagnostic.remedies[..] {
            [Remedy::Alias { previous, .. }] => place.error(format!(
                "{address}: it is created with the same type and known inputs as {0}, which is deleted; if this is a rename, \
                 a `moved` block from {0} keeps the object",
                previous.name()
            )),
            _ if matches!(diagnostic.code, Code::PossibleRename | Code::Vanished) => {
                located.with_note("in Terraform files, a `moved` block does what an alias does")
            }
            _ if diagnostic.code == Code::Protected => located.with_note("in Terraform files, that is `prevent_destroy`"),
            _ => located,
        })
    }

    pub(crate) fn tree(&self) -> &Tree {
        &self.0.tree
    }

    pub(crate) fn config(&self) -> &Module {
        &self.0.tree.modules[ROOT].config
    }

    /// The graph for the providers that a stack in this folder finds.
    pub(crate) async fn graph(&self, host: &Host, folder: &Path) -> Result<(Arc<Graph>, Arc<Plugins>), Errors> {
        let plugins = Arc::new(Plugins::find(&self.0.tree, &host.terraform, folder).await);
        let loaded = self.0.clone();
        let build = move || {
            let mut latest = loaded.graph.lock().unwrap_or_else(PoisonError::into_inner);
            let graph = match latest.as_ref().filter(|(_, built_for)| plugins.has_the_schemas_of(built_for)) {
                Some((graph, _)) => graph.clone(),
                None => Arc::new(Graph::build(&loaded.tree, &plugins)?),
            };
            Ok(latest.insert((graph, plugins)).clone())
        };
        tokio::task::spawn_blocking(build).await.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
    }

    pub(crate) async fn evaluation(
        &self,
        host: &Host,
        variables: HashMap<Arc<str>, Value>,
        circumstances: EvaluationSettings<'_>,
    ) -> Result<Evaluation, Errors> {
        let EvaluationSettings { folder, inputs, stack, planned_at, run } = circumstances;
        let (graph, plugins) = self.graph(host, folder).await?;
        let disk = Disk::new(folder).map_err(|cause| unreadable(folder, &cause))?;
        let (working_folder, is_applying) = (disk.folder().to_owned(), run.is_some_and(|cx| !cx.is_preview()));
        let context = Context::new().files(Arc::new(disk)).planned_at(planned_at);
        let context = if is_applying { context.applying() } else { context };
        let context = match run.cloned() {
            Some(run) => context.on_sensitive(move |value| run.conceal(&crate::boundary::to_engine(value))),
            None => context,
        };
        let contexts = graph
            .tree
            .modules
            .iter()
            .map(|called| context.clone().provider_functions(host.functions(&called.config, &plugins)));
        let outside = Outside {
            variables,
            contexts: contexts.collect(),
            workspace: inputs.workspace_or(stack).into(),
            root_folder: if working_folder == self.folder() { PathBuf::new() } else { self.folder().into() },
            started_in: inputs.started_in_or(&working_folder).into(),
            planned_at,
            is_applying,
            run: run.cloned(),
        };
        Ok(Evaluation::new(graph, outside))
    }
}

impl fmt::Debug for RootModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RootModule").field("folder", &self.folder()).finish_non_exhaustive()
    }
}
