//! Finding the providers' current settings, for a run that calls providers before or without
//! walking the program. The program is run, and its resources are answered from the state.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Difference, Entry, Key, Kind, Snapshot, Status, Urn, Value, diff};

use super::{Command, Session};
use crate::journal::Journal;
use crate::program::{Answer, Declaration, Message, Registered, Role};
use crate::scheduler::Running;
use crate::wording::listed;
use crate::worker::{Goal, call_function};
use crate::{Error, ProviderSettings};

/// Gives each stored provider the settings that it should be called with.
pub(super) async fn choose_settings(session: &Session, snapshot: &Snapshot) -> Result<(), Error> {
    let request = &session.request;
    let has_providers = snapshot.entries().any(|entry| entry.kind == Kind::Provider);
    let Some(program) = request
        .program
        .as_ref()
        .filter(|_| has_providers && request.provider_settings != Some(ProviderSettings::Stored))
    else {
        return Ok(());
    };
    // What the program says now, it will say again if it is walked.
    let journal = Arc::new(Journal::new(None, false));
    let mut running = Running::start(program.clone(), &request.stack, true, journal.clone(), None);
    let stored =
        snapshot.entries().filter(|entry| entry.status == Status::Live).map(|entry| (&entry.urn, entry)).collect();
    let mut survey = Survey {
        session,
        stored,
        current: Vec::new(),
        declared: HashMap::new(),
        serving: HashMap::new(),
        protected: HashSet::new(),
    };
    while running.outcome().is_none() {
        let Some(messages) = session.signals.cancel.run_until_cancelled(running.next_batch()).await else {
            return Ok(());
        };
        survey.answer(messages, running.outcome().is_some()).await;
    }
    session.memory.lock().protected = (running.outcome() == Some(true)).then(|| std::mem::take(&mut survey.protected));
    let is_walked = matches!(request.command, Command::Up | Command::Import(_));
    if let Some(failure) = journal.failure().filter(|_| !is_walked) {
        session.journal.take_program_error_of(&journal);
        let advice = "mend it, or pass --provider-settings stored";
        return Err(Error::invalid(format_args!(
            "the program must run to give the providers' current settings, and it failed: {failure}; {advice}"
        )));
    }
    for unrecorded in snapshot.entries().filter(|entry| is_unrecorded(entry)) {
        if let Some(heir) = survey.heir_of(unrecorded)? {
            let mut entry = heir.clone();
            entry.key = unrecorded.key;
            session.stand_in(entry);
        }
    }
    for (stored, mut current) in survey.current.into_iter().filter(|(stored, _)| !is_unrecorded(stored)) {
        let is_secret =
            |it: &Difference| it.before.iter().chain(&it.after).all(|value| value.is_secret() || value.is_null());
        let plain = diff(&stored.inputs, &current.inputs, &[]).into_iter().filter(|it| !is_secret(it));
        let changed: Vec<String> = plain.map(|it| it.path.to_string()).collect();
        if changed.is_empty() || request.provider_settings == Some(ProviderSettings::Current) {
            session.stand_in(current);
        } else if is_walked {
            // The objects were made under the stored settings, so those find them.
            current.inputs = stored.inputs.clone();
            session.stand_in(current);
        } else {
            return Err(Error::invalid(format_args!(
                "the provider {} has settings that differ from the stored ones ({}), and may name another server; pass --provider-settings current or --provider-settings stored",
                stored.urn.name(),
                listed(&changed)
            )));
        }
    }
    Ok(())
}

/// Whether a provider came from state that keeps no settings, as Terraform's does. Calling it with
/// none could reach another server, where its objects would seem to be gone.
pub(super) fn is_unrecorded(entry: &Entry) -> bool {
    entry.kind == Kind::Provider && entry.object.id.is_null()
}

struct Survey<'a> {
    session: &'a Session,
    stored: HashMap<&'a Urn, &'a Arc<Entry>>,
    /// Each stored provider, and the same as the program has it now.
    current: Vec<(Arc<Entry>, Entry)>,
    /// Each of the program's providers, and what it is set to if that can be worked out.
    declared: HashMap<Urn, Option<Entry>>,
    /// For each stored provider, those that the program gives to its resources.
    serving: HashMap<Key, BTreeSet<Urn>>,
    protected: HashSet<Key>,
}

impl Survey<'_> {
    /// The program's provider that stands for an unrecorded one; `None` if it has none of that package.
    fn heir_of(&self, unrecorded: &Entry) -> Result<Option<&Entry>, Error> {
        let of_package = || self.declared.keys().filter(|urn| urn.type_name() == unrecorded.urn.type_name()).collect();
        let heirs: Vec<&Urn> = match self.serving.get(&unrecorded.key) {
            Some(serving) => serving.iter().collect(),
            None if self.declared.contains_key(&unrecorded.urn) => vec![&unrecorded.urn],
            None => of_package(),
        };
        let heirs: Vec<Option<&Entry>> = heirs.into_iter().map(|urn| self.declared.get(urn)?.as_ref()).collect();
        match heirs.first() {
            None => Ok(None),
            Some(Some(first)) if heirs.iter().all(|heir| heir.is_some_and(|it| it.inputs == first.inputs)) => {
                Ok(Some(first))
            }
            _ => Err(Error::invalid(format_args!(
                "the imported state has no settings for the provider {}, and the program does not give just one set of \
                 them; give all its resources one provider, or pass --provider-settings stored to use none",
                unrecorded.urn
            ))),
        }
    }

    async fn answer(&mut self, messages: Vec<Message>, is_last: bool) {
        let declared = |message| match message {
            Message::Declare(declaration, completion) => Some((declaration, completion)),
            Message::Export(..) => None,
        };
        let declared: Vec<_> = messages.into_iter().filter_map(declared).collect();
        let mut feeds_a_provider = HashSet::new();
        for (declaration, _) in declared.iter().rev() {
            if matches!(declaration.role, Role::Provider { .. })
                || feeds_a_provider.contains(&declaration.resource.serial())
            {
                feeds_a_provider.extend(declaration.dependencies().map(|resource| resource.serial()));
            }
        }
        for (declaration, completion) in declared {
            let stored = [declaration.urn()]
                .into_iter()
                .chain(&declaration.aliases)
                .find_map(|urn| self.stored.get(urn))
                .copied();
            if declaration.options.protect && declaration.role.kind().is_some() {
                self.protected.extend(stored.map(|entry| entry.key));
            }
            let stored_provider = stored.and_then(|entry| entry.edges.provider);
            if let (Some(old), Some(new)) = (stored_provider, &declaration.provider) {
                self.serving.entry(old).or_default().insert(new.urn().clone());
            }
            let registered = match &declaration.role {
                Role::Provider { .. } => self.provider(&declaration, stored).await,
                Role::Function if !is_last || feeds_a_provider.contains(&declaration.resource.serial()) => {
                    self.function(&declaration).await
                }
                _ => None,
            };
            let stored = || stored.filter(|_| declaration.role.kind().is_some()).map(|entry| Registered::stored(entry));
            completion.complete(Answer::Done(registered.or_else(stored).unwrap_or_else(Registered::unknown)));
        }
    }

    /// `None` where the settings cannot be worked out, so that the stored ones must do.
    async fn provider(&mut self, declaration: &Declaration, stored: Option<&Arc<Entry>>) -> Option<Registered> {
        self.declared.insert(declaration.urn().clone(), None);
        let settings = Goal::of(declaration).ok()?.inputs;
        let (checked, _) =
            self.session.check_settings(declaration.urn(), &declaration.options, &settings, None).await.ok()?;
        // Under a key of its own for now, since only functions may use it before it is chosen.
        let mut entry = Entry::new(self.session.fresh_key(), declaration.urn().clone(), Kind::Provider);
        (entry.inputs, entry.options) =
            (Some(checked.settings).filter(|it| !it.has_unknown())?, declaration.options.clone());
        (entry.object.id, entry.object.outputs) =
            (stored.map_or(Value::Unknown, |it| it.object.id.clone()), entry.inputs.clone());
        let registered = Registered::stored(&entry);
        self.session.stand_in(entry.clone());
        self.declared.insert(entry.urn.clone(), Some(entry.clone()));
        if let Some(stored) = stored {
            entry.key = stored.key;
            self.current.push((stored.clone(), entry));
        }
        Some(registered)
    }

    async fn function(&self, declaration: &Declaration) -> Option<Registered> {
        let goal = Goal::of(declaration).ok().filter(|goal| !goal.inputs.has_unknown())?;
        let outputs = call_function(self.session, declaration.urn(), &goal).await.ok()??;
        Some(Registered { outputs, complete: true, id: Value::Null, ..Registered::unknown() })
    }
}
