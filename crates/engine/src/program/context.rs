//! A program's way to talk to the engine.

use std::collections::HashSet;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use futures::FutureExt;
use parking_lot::Mutex;
use stepwright_model::{Map, Snapshot, Urn, Value};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::amend;
use super::builder::Draft;
use super::registry::{Defaults, Registry, Undeclared};
use super::removed::Removal;
use super::{Answer, Destination, InvokeBuilder, Message, Output, Program, RemovedBuilder, Resource, ResourceBuilder};
use crate::connections::Connections;
use crate::planner::Role;
use crate::policy::Policies;
use crate::provider::{self, Environment, Messenger, ProviderError};
use crate::reporter::Reporter;
use crate::selection::{Pattern, Selection};
use crate::wording::panic_message;
use crate::{Code, Diagnostic, Error, Import, Plan, Severity, Stack};

/// What a [`Program`] declares resources with. Cheap to clone, and usable from any task until the
/// program returns: it must wait for its tasks, since what it has not declared by then has left it.
#[derive(Clone)]
pub struct Context(Arc<Shared>);

/// What a program is told of the run that it is for.
pub(crate) struct Briefing {
    pub stored: Snapshot,
    pub stored_before_reads: Snapshot,
    pub selection: Selection,
    /// The plan that the run is held to.
    pub plan: Option<Plan>,
    pub is_preview: bool,
    /// It is the preview that a run with no plan makes of its own rest.
    pub is_look_ahead: bool,
    /// Weak, since a program may keep its context.
    pub connections: Weak<Connections>,
    pub environment: Environment,
    pub policies: Policies,
}

struct Shared {
    stack: Stack,
    briefing: Briefing,
    reporter: Arc<Reporter>,
    registry: Mutex<Registry>,
    protected_by_policy: OnceLock<HashSet<Urn>>,
    met_unknown: AtomicBool,
    met_failure: AtomicBool,
    was_refused: AtomicBool,
}

impl Context {
    pub(crate) fn open(
        stack: Stack,
        briefing: Briefing,
        reporter: Arc<Reporter>,
    ) -> (Context, UnboundedReceiver<Message>) {
        let (outbox, inbox) = unbounded_channel();
        let registry = Registry::new(stack.name(), stack.project(), briefing.policies.clone(), outbox);
        let registry = Mutex::new(registry.expecting(&briefing.stored));
        let (protected_by_policy, met_unknown, met_failure, was_refused) = Default::default();
        let shared =
            Shared { stack, briefing, reporter, registry, protected_by_policy, met_unknown, met_failure, was_refused };
        (Context(Arc::new(shared)), inbox)
    }

    /// Describes a resource. A type `pulumi:providers:NAME` describes a provider.
    pub fn resource(&self, type_name: &str, name: &str) -> ResourceBuilder<'_> {
        let is_provider = type_name.starts_with("pulumi:providers:");
        self.describe(type_name, name, if is_provider { Role::Provider } else { Role::Managed })
    }

    /// Describes a provider of a package; its inputs are its settings.
    pub fn provider(&self, package: &str, name: &str) -> ResourceBuilder<'_> {
        self.resource(&format!("pulumi:providers:{package}"), name)
    }

    /// Describes a component: a parent for other resources, with no object of its own.
    pub fn component(&self, type_name: &str, name: &str) -> ResourceBuilder<'_> {
        let mut builder = self.describe(type_name, name, Role::Component);
        if type_name.starts_with("pulumi:providers:") {
            builder.draft.fault = Some("a provider cannot be a component".into());
        }
        builder
    }

    /// Makes a group of resources, such as all the instances of one that is counted. To depend on the group
    /// is to depend on each member, and costs one edge. A group has no outputs and no steps.
    ///
    /// ```
    /// let program = stepwright::program(|cx| async move {
    ///     let subnets = (0..100).map(|place| cx.resource("aws_subnet", &format!("subnet-{place}")).declare());
    ///     let subnets = cx.group(subnets.collect::<Result<Vec<_>, _>>()?)?;
    ///     cx.resource("aws_instance", "web").depends_on(&subnets).declare()?;
    ///     Ok(())
    /// });
    /// ```
    pub fn group(&self, members: impl IntoIterator<Item = Resource>) -> Result<Resource, Error> {
        // Collected first, since the iterator may itself declare.
        let members = members.into_iter().collect();
        let group = self.0.registry.lock().group(members);
        group.map_err(|fault| self.refuse(format!("cannot make a group: {fault}")))
    }

    /// Describes what becomes of the stored resources of this name or URN, if the program does not
    /// declare them. The pattern is that of [`Operation::target`](crate::Operation::target).
    pub fn removed(&self, pattern: impl Into<String>) -> RemovedBuilder<'_> {
        self.describe_removal(Pattern::Glob(pattern.into()))
    }

    /// Like [`removed`](Self::removed), for exactly this URN, even if it has a `*`.
    pub fn removed_urn(&self, urn: &Urn) -> RemovedBuilder<'_> {
        self.describe_removal(Pattern::Exact(urn.clone()))
    }

    fn describe_removal(&self, pattern: Pattern) -> RemovedBuilder<'_> {
        RemovedBuilder { cx: self, removal: Removal { pattern, forget: false, hooks: Default::default() } }
    }

    /// Protects a stored resource from deletion in this run, or with `false` lifts its protection, whatever the state
    /// says. It holds in a destroy too. It does not lift a protection that a
    /// [policy](crate::DeclaredResource::protect) gives.
    pub fn protect_stored(&self, urn: &Urn, protect: bool) {
        self.send(Message::Protect(urn.clone(), protect || self.is_protected_by_policy(urn)));
    }

    fn is_protected_by_policy(&self, urn: &Urn) -> bool {
        let Briefing { stored, policies, .. } = &self.0.briefing;
        let protected = || stored.entries().filter(|entry| entry.options.protect && amend::protects(policies, entry));
        !policies.is_empty()
            && self.0.protected_by_policy.get_or_init(|| protected().map(|it| it.urn.clone()).collect()).contains(urn)
    }

    /// Leaves a stored resource as it is, though the program does not declare it in this run. A destroy still deletes it.
    pub fn keep_stored(&self, urn: &Urn) {
        self.send(Message::Keep(urn.clone(), None));
    }

    /// [Keeps](Self::keep_stored) a stored resource, and gives it this name at the end of the run, unless that is taken. It has no step.
    pub fn keep_stored_as(&self, urn: &Urn, name: impl Into<String>) {
        let name = name.into();
        match urn.renamed(&name) {
            Ok(_) => self.send(Message::Keep(urn.clone(), Some(name))),
            Err(fault) => drop(self.refuse(format!("cannot rename {}: {fault}", urn.name()))),
        }
    }

    /// Orders deletes as Terraform's users expect. Call this before declaring anything.
    ///
    /// - What has left the program is deleted before anything is created or updated, even from under users that stay. Then so is
    ///   what is replaced delete-first, even if that rests on a value which is not known.
    /// - The run [goes on after a failure](crate::Operation::continue_on_error), so that what was deleted is made again. A failed
    ///   delete holds up the changes to what its object depended on.
    /// - An object that asked to be created first still outlasts the changes to its users. It is only forgotten if a new object
    ///   is the same in every way.
    /// - A destroy that is [given the program](crate::Operation::program) goes on after a failure too, and also follows the
    ///   dependencies that no run has stored yet.
    pub fn delete_eagerly(&self) {
        self.send(Message::DeleteEagerly);
    }

    /// Deletes the create-first objects of these `stored` resources, which have left the program, only once the changes to
    /// `dependents` have succeeded. Terraform does so for an instance that its block has lost, though nothing refers to it.
    #[doc(hidden)]
    pub fn outlast<'r>(&self, stored: Vec<Urn>, dependents: impl IntoIterator<Item = &'r Resource>) {
        self.send(Message::Outlast(stored, dependents.into_iter().map(Resource::serial).collect()));
    }

    /// Leaves a part of the program for a later run, since it rests on what a preview cannot know. `name` is listed in
    /// the [report](crate::Report::deferred). The `stored` resources belong to that part, and stay as they are.
    /// Of one that the program has declared, only the old object of a create-first replacement stays.
    ///
    /// Unlike [`mark_incomplete`](Self::mark_incomplete), this lets no run do more than its preview showed. So the run
    /// that applies the plan must defer the same parts: see [`plan`](Self::plan).
    pub fn defer(&self, name: impl Into<String>, stored: impl IntoIterator<Item = Urn>) {
        // This preview is made by a run with no plan, which will learn the values and then declare that part.
        if self.0.briefing.is_look_ahead {
            return self.mark_incomplete();
        }
        self.send(Message::Defer(name.into()));
        stored.into_iter().for_each(|urn| self.keep_stored(&urn));
    }

    /// Describes a call of a function or a read of a data source. `label` names it in diagnostics.
    pub fn invoke(&self, function: &str, label: &str) -> InvokeBuilder<'_> {
        InvokeBuilder(self.describe(function, label, Role::Function))
    }

    /// Gives a component its outputs, in place of all that it had. Once for each component.
    pub fn register_outputs<K, V>(
        &self,
        component: &Resource,
        outputs: impl IntoIterator<Item = (K, V)>,
    ) -> Result<(), Error>
    where
        K: Into<Arc<str>>,
        V: Into<Output>,
    {
        let builder = self.describe(component.urn().type_name(), component.urn().name(), Role::Outputs);
        builder.parent(component).set_all(outputs).declare().map(drop)
    }

    /// Makes a value an output of the stack.
    pub fn export(&self, name: impl Into<String>, value: impl Into<Output>) {
        self.send(Message::Export(Destination::Output(name.into()), value.into()));
    }

    /// Says that, if `is_unavailable` is true, the value exported under this name only takes the place of one that this run
    /// cannot work out. A saved plan that could work it out is then stale.
    #[doc(hidden)]
    pub fn mark_unavailable(&self, name: impl Into<String>, is_unavailable: Output) {
        self.send(Message::Export(Destination::IsUnavailable(name.into()), is_unavailable));
    }

    /// Keeps a value in the [plan](Plan::notes) that a preview gives, for whoever reads or applies that.
    pub fn note_in_plan(&self, name: impl Into<String>, value: impl Into<Output>) {
        self.send(Message::Export(Destination::PlanNote(name.into()), value.into()));
    }

    /// Keeps a value in the state's [`origin`](Snapshot::origin), for an export to another tool. It is stored with the outputs.
    #[doc(hidden)]
    pub fn note_in_state(&self, name: impl Into<String>, value: impl Into<Output>) {
        self.send(Message::Export(Destination::StateNote(name.into()), value.into()));
    }

    /// Evaluates `value` once every declaration is answered. If that gives an error, the run fails before its final
    /// deletes. The value itself is not looked at, so `false` fails nothing: return an error from [`Output::try_map`].
    pub fn check(&self, value: Output) {
        self.send(Message::Export(Destination::Nowhere, value));
    }

    pub(super) fn send(&self, message: Message) {
        self.0.registry.lock().outbox.send(message).ok();
    }

    /// Says where the providers of a package come from, such as `hashicorp/aws`. Like the next two, it
    /// fails the run if it changes anything once the package's default provider is in use.
    pub fn require_source(&self, package: &str, source: &str) {
        self.set_default(package, |defaults| defaults.source = Some(source.into()));
    }

    /// Says which versions of a package's providers will do, such as `~> 6.0`.
    pub fn require_version(&self, package: &str, version: &str) {
        self.set_default(package, |defaults| defaults.version = Some(version.into()));
    }

    /// Gives the settings of a package's default provider.
    pub fn default_settings(&self, package: &str, settings: Map) {
        self.set_default(package, |defaults| defaults.settings = Some(settings));
    }

    fn set_default(&self, package: &str, change: impl FnOnce(&mut Defaults)) {
        let set = self.0.registry.lock().set_default(package, change);
        set.unwrap_or_else(|fault| drop(self.refuse(fault)));
    }

    /// Waits until a resource's step is durable. A program that is told of a failure may leave
    /// resources out because of it, so the run then deletes nothing.
    pub async fn answer(&self, resource: &Resource) -> Answer {
        let answer = resource.answered().await.clone();
        if !matches!(answer, Answer::Done(_)) {
            self.0.met_failure.store(true, Ordering::Relaxed);
        }
        answer
    }

    /// Waits for a value, so as to decide what else to declare. `None` if it is not known yet, which
    /// marks the preview [incomplete](Self::mark_incomplete).
    pub async fn known(&self, output: &Output) -> Result<Option<Value>, Error> {
        for source in output.sources() {
            if !matches!(self.answer(source).await, Answer::Done(_)) {
                return Err(Error::new(Code::ProviderFailed, format!("{} did not succeed", source.urn().name())));
            }
        }
        let value = output.evaluate(&self.0.reporter.secrets).map_err(|fault| Error::new(Code::InvalidValue, fault))?;
        if value.has_unknown() {
            self.mark_incomplete();
        }
        Ok(Some(value).filter(|value| !value.has_unknown()))
    }

    /// Sends a message to a provider's [`relay`](provider::Provider::relay), once that is declared and configured, and
    /// waits for the answer. This takes no slot, so the provider may have resources declared meanwhile. No plan keeps
    /// the answer, and an error does not fail the run by itself.
    ///
    /// `None` while the provider's settings are not known, which marks the preview [incomplete](Self::mark_incomplete).
    pub async fn relay(
        &self,
        provider: &Resource,
        method: &str,
        message: Vec<u8>,
    ) -> provider::Result<Option<Vec<u8>>> {
        let name = provider.urn().name();
        if !provider.urn().is_provider() || !self.0.registry.lock().owns(provider) {
            return Err(ProviderError::failed(format_args!("{name} is not a provider that this run has declared")));
        } else if !matches!(self.answer(provider).await, Answer::Done(_)) {
            return Err(ProviderError::failed(format_args!("the provider {name} did not succeed")));
        }
        let answer = match provider.key().zip(self.0.briefing.connections.upgrade()) {
            Some((key, connections)) => connections.relay(provider.urn(), key, method, message).await?,
            None => None,
        };
        if answer.is_none() {
            self.mark_incomplete();
        }
        Ok(answer)
    }

    /// As [`Call::when_run_ends`](provider::Call::when_run_ends): for what must outlast the program, such as a process
    /// that serves its hooks.
    pub fn when_run_ends(&self, cleanup: impl Future<Output = provider::Result<()>> + Send + 'static) {
        if let Some(connections) = self.0.briefing.connections.upgrade() {
            connections.cleanups().add(Box::pin(cleanup));
        }
    }

    /// `output`, but unknown in a preview while a resource that it is made from has a change pending.
    /// For a value that is used to look at the world, such as the path of a file to read.
    pub fn once_settled(&self, output: &Output) -> Output {
        if self.is_preview() && !output.sources().is_empty() { output.unless_changing() } else { output.clone() }
    }

    /// Says that the program may declare more once it knows what it does not know now. The `up`
    /// that follows such a preview admits creates and updates that the preview did not show. A run that
    /// excludes a new resource then takes nothing to have left the program.
    pub fn mark_incomplete(&self) {
        self.0.met_unknown.store(true, Ordering::Relaxed);
    }

    /// Keeps the secrets in a value out of this run's diagnostics, wherever their text turns up.
    pub fn conceal(&self, value: &Value) {
        self.0.reporter.secrets.add(value);
    }

    /// Adds a diagnostic to the run. An error fails it.
    pub fn log(&self, severity: Severity, urn: Option<&Urn>, message: &str) {
        self.messenger().log(severity, urn, message);
    }

    /// For saying how far a resource has got, and for logging from code that should not hold the context.
    pub fn messenger(&self) -> Messenger {
        Messenger::to(&self.0.reporter)
    }

    /// Whether nothing real will change in this run of the program.
    pub fn is_preview(&self) -> bool {
        self.0.briefing.is_preview
    }

    /// The state that the program is compared with.
    pub fn stored(&self) -> &Snapshot {
        &self.0.briefing.stored
    }

    /// The state as the run found it. Unlike [`stored`](Self::stored), it has the objects that a refresh has since found gone.
    pub fn stored_before_reads(&self) -> &Snapshot {
        &self.0.briefing.stored_before_reads
    }

    /// The plan that this run is held to.
    pub fn plan(&self) -> Option<&Plan> {
        self.0.briefing.plan.as_ref()
    }

    /// The targets of an `up` or its preview, as they were written, for a program that has a [`Selector`](crate::Selector).
    pub fn targets(&self) -> &[String] {
        &self.0.briefing.selection.targets
    }

    /// Whether the run also targets whatever depends on its [targets](Self::targets).
    pub fn target_dependents(&self) -> bool {
        self.0.briefing.selection.dependents
    }

    /// As [`targets`](Self::targets), for what is excluded.
    pub fn excludes(&self) -> &[String] {
        &self.0.briefing.selection.excludes
    }

    /// The stack that the program is run for.
    pub fn stack(&self) -> &Stack {
        &self.0.stack
    }

    /// The stack's folder, where relative paths start.
    pub fn folder(&self) -> &Path {
        self.0.stack.folder()
    }

    /// The variables for any process that the program starts.
    pub fn environment(&self) -> &Environment {
        &self.0.briefing.environment
    }

    fn describe(&self, type_name: &str, name: &str, role: Role) -> ResourceBuilder<'_> {
        ResourceBuilder { cx: self, draft: Draft::new(type_name, name, role) }
    }

    pub(super) fn declare(&self, draft: Draft) -> Result<Resource, Error> {
        self.declare_under(draft, None)
    }

    fn declare_under(&self, draft: Draft, parent: Option<&Urn>) -> Result<Resource, Error> {
        let name = draft.name.clone();
        let declared = self.0.registry.lock().declare(draft, parent);
        declared.map_err(|Undeclared { code, why }| self.refuse_as(code, format!("cannot declare {name}: {why}")))
    }

    fn refuse(&self, message: String) -> Error {
        self.refuse_as(Code::InvalidDeclaration, message)
    }

    fn refuse_as(&self, code: Code, message: String) -> Error {
        let message = self.0.reporter.secrets.redact(&message);
        self.0.met_failure.store(true, Ordering::Relaxed);
        self.0.was_refused.store(true, Ordering::Relaxed);
        self.0.reporter.say(Diagnostic::error(code, &message));
        Error::new(code, message)
    }

    /// Declares what the `import` operation names, unless the program has.
    pub(crate) fn declare_import(&self, import: &Import, urn: &Urn, parent: Option<&Urn>) {
        let role = if import.id.is_null() { Role::Component } else { Role::Managed };
        if !self.0.registry.lock().has(urn) {
            self.declare_under(Draft::new(urn.type_name(), urn.name(), role), parent).ok();
        }
    }

    /// Runs a program to its end, and says whether it succeeded.
    pub(crate) async fn execute(self, program: Program) -> bool {
        let (code, message) = match AssertUnwindSafe(program.run(self.clone())).catch_unwind().await {
            Ok(Ok(())) => return !self.was_refused(),
            // The engine's own errors were reported where they arose.
            Ok(Err(error)) if error.is::<Error>() && self.met_failure() => return !self.was_refused(),
            Ok(Err(error)) => {
                let code = if Error::may_pass(&*error) { Code::Unavailable } else { Code::ProgramFailed };
                let message = error.to_string();
                self.0.reporter.keep_program_error(error);
                (code, message)
            }
            Err(panic) => (Code::ProgramFailed, format!("the program panicked: {}", panic_message(&*panic))),
        };
        self.0.reporter.say(Diagnostic::error(code, self.0.reporter.secrets.redact(&message)));
        false
    }

    /// Once the program has ended, or the run has. It may hold closures that hold this context.
    pub(crate) fn close(&self) {
        self.0.registry.lock().close();
    }

    /// Whether a declaration was invalid.
    pub(crate) fn was_refused(&self) -> bool {
        self.0.was_refused.load(Ordering::Relaxed)
    }

    pub(crate) fn met_unknown(&self) -> bool {
        self.0.met_unknown.load(Ordering::Relaxed)
    }

    pub(crate) fn met_failure(&self) -> bool {
        self.0.met_failure.load(Ordering::Relaxed)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("stack", self.stack())
            .field("preview", &self.is_preview())
            .finish_non_exhaustive()
    }
}
