//! What a run is asked to do, and whether the parts of that fit together.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use stepwright_model::{Snapshot, Value};

use crate::format::Incoming;
use crate::keys::KeyService;
use crate::policy::Policies;
use crate::program::{Briefing, Launcher};
use crate::selection::Selection;
use crate::services::{Services, Settings};
use crate::state::{Edit, StoredStack};
use crate::worker::{Tools, Verdict};
use crate::{Error, Import, Plan, SelectRequest};

/// Which settings a provider gets for reading and deleting, where the program's differ from the
/// stored ones in more than secrets, and so may name another server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProviderSettings {
    /// The program's.
    Current,
    /// Those in the state. The program is then not run for a refresh or a destroy, so its transient
    /// settings, its hooks and what it forgets do not apply.
    Stored,
}

#[derive(Clone)]
pub(crate) enum Command {
    Up,
    Refresh,
    Destroy,
    Import(Import),
    /// With no name, every create that was cut off.
    Resolve {
        name: Option<String>,
        verdict: Verdict,
    },
    Search,
    Edit(Edit),
    Rekey(Arc<dyn KeyService>),
    Restore(Arc<Incoming>),
}

impl Command {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Command::Up => "up",
            Command::Refresh => "refresh",
            Command::Destroy => "destroy",
            Command::Import(_) => "import",
            Command::Resolve { .. } | Command::Search => "state resolve",
            Command::Edit(edit) => edit.name(),
            Command::Rekey(_) => "state rekey",
            Command::Restore(_) => "state import",
        }
    }

    /// What a plan is bound to beside the name; `None` where that cannot be put into words.
    pub(super) fn arguments(&self) -> Option<Vec<String>> {
        let id = |id: &Value| id.as_str().map(str::to_owned);
        Some(match self {
            Command::Up | Command::Refresh | Command::Destroy | Command::Edit(Edit::Repair) => Vec::new(),
            Command::Import(Import { type_name, name, id: given, parent, properties }) => {
                let named = [type_name.clone(), name.clone(), id(given).unwrap_or_default()];
                let parent = parent.clone().unwrap_or_default();
                named.into_iter().chain([parent]).chain(properties.iter().flatten().cloned()).collect()
            }
            Command::Resolve { name: Some(name), verdict: Verdict::Absent } => vec![name.clone()],
            Command::Resolve { name: Some(name), verdict: Verdict::Made(given) } => {
                [name.clone()].into_iter().chain(id(given)).collect()
            }
            // No name is empty, so these are told from those above.
            Command::Resolve { name: Some(name), .. } => vec![String::new(), "finished".into(), name.clone()],
            Command::Resolve { name: None, .. } => vec![String::new(), "absent".into()],
            Command::Search => vec![String::new(), "find".into()],
            Command::Edit(Edit::Forget { name, .. } | Edit::Unprotect(name)) => vec![name.clone()],
            Command::Edit(Edit::Rename(name, new_name)) => vec![name.clone(), new_name.clone()],
            Command::Restore(incoming) => match &**incoming {
                Incoming::Export(text) => vec![hex::encode(Sha256::digest(text))],
                Incoming::Snapshot(_) => return None,
            },
            Command::Rekey(_) => return None,
        })
    }
}

#[derive(Clone)]
pub(crate) struct Request {
    pub services: Arc<Services>,
    /// The engine's, with what the operation has changed.
    pub settings: Settings,
    pub stack: StoredStack,
    pub folder: Arc<Path>,
    pub command: Command,
    pub launcher: Launcher,
    pub plan: Option<Plan>,
    /// Any change since the plan was made voids it.
    pub needs_unchanged_state: bool,
    pub reuses_provider_plans: bool,
    pub preview: bool,
    pub refresh: bool,
    pub overwrite: bool,
    pub selection: Selection,
    pub continue_on_error: bool,
    pub provider_settings: Option<ProviderSettings>,
    /// The limit on work at once that the operation set.
    pub chosen_parallel: Option<usize>,
    /// The one that is stored with the stack. `None` until that is loaded.
    pub stored_parallel: Option<NonZeroUsize>,
    /// The state as the run found it. Empty until that is loaded.
    pub loaded: Snapshot,
}

impl Request {
    pub(crate) fn new(
        services: Arc<Services>,
        stack: StoredStack,
        folder: Arc<Path>,
        launcher: Launcher,
        command: Command,
    ) -> Request {
        Request {
            settings: services.settings.clone(),
            services,
            stack,
            folder,
            command,
            launcher,
            plan: None,
            needs_unchanged_state: false,
            reuses_provider_plans: false,
            preview: false,
            refresh: false,
            overwrite: false,
            selection: Selection::default(),
            continue_on_error: false,
            provider_settings: None,
            chosen_parallel: None,
            stored_parallel: None,
            loaded: Snapshot::default(),
        }
    }

    /// The limit on work at once that the program asks for.
    pub(super) fn programs_parallel(&self) -> Option<NonZeroUsize> {
        self.launcher.program.as_ref()?.default_parallel
    }

    /// How many resources the run works on at once, at most.
    pub(crate) fn parallel(&self) -> usize {
        let (engines, default) = (self.settings.parallel, self.programs_parallel().or(self.stored_parallel));
        self.chosen_parallel.or(default.map(NonZeroUsize::get)).map_or(engines, |limit| limit.min(engines))
    }

    /// Refuses an option that the command would ignore, since it was meant to change what happens.
    pub(super) fn check_options(&self) -> Result<(), Error> {
        if self.chosen_parallel == Some(0) {
            return Err(Error::invalid("the parallel limit must be at least 1"));
        }
        let command = &self.command;
        let is_selective = matches!(command, Command::Up | Command::Refresh | Command::Destroy);
        let misplaced = [
            ("targets", self.selection.is_given() && !is_selective),
            ("refresh", self.refresh && !is_selective && !matches!(command, Command::Import(_))),
            ("overwrite", self.overwrite && !matches!(command, Command::Restore(_))),
            ("plan", self.plan.is_some() && command.arguments().is_none()),
        ];
        match misplaced.into_iter().find(|(_, is_misplaced)| *is_misplaced) {
            Some((option, _)) => Err(Error::invalid(format_args!("`{}` takes no {option}", command.name()))),
            None => Ok(()),
        }
    }

    /// The policies that judge its plan. An edit of the state changes no object, and has none.
    pub(super) fn judges(&self) -> Option<&Policies> {
        let deploys = matches!(self.command, Command::Up | Command::Refresh | Command::Destroy | Command::Import(_));
        Some(&self.settings.policies).filter(|policies| deploys && !policies.is_empty())
    }

    /// Has a program that reads targets by itself choose among the stored resources.
    pub(super) async fn ask_selector(&mut self, stored: &Snapshot) -> Result<(), Error> {
        let selector = self.launcher.program.as_ref().and_then(|program| program.selector.clone());
        let Some(selector) = selector.filter(|_| self.selection.is_given()) else { return Ok(()) };
        let Selection { targets, excludes, replaces, dependents, .. } = self.selection.clone();
        let request = SelectRequest {
            stack: self.launcher.stack.clone(),
            stored: stored.clone(),
            targets,
            excludes,
            replaces,
            target_dependents: dependents,
            is_destroy: matches!(self.command, Command::Destroy),
        };
        self.selection.selected = Some(Arc::new(selector.select(&request).await.map_err(Error::invalid)?));
        Ok(())
    }

    /// What the program is told of this run, which starts from the `stored` state.
    pub(super) fn briefing(&self, tools: &Tools, stored: &Snapshot) -> Briefing {
        let is_up = matches!(self.command, Command::Up);
        Briefing {
            stored: stored.clone(),
            stored_before_reads: self.loaded.clone(),
            selection: if is_up { self.selection.clone() } else { Selection::default() },
            plan: self.plan.clone(),
            is_preview: self.preview,
            is_look_ahead: false,
            connections: Arc::downgrade(&tools.connections),
            environment: self.settings.environment.clone(),
            policies: self.settings.policies.clone(),
        }
    }
}
