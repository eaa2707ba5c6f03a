//! Finding the providers' current settings, and a few [other facts](ProgramFacts), for a run that calls providers before
//! or without walking the program. The program is run as in a preview, and its resources are answered from the state.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Map, Snapshot, Status, Urn, Value};

use super::doubts::entries_to_ask_about;
use super::{Command, ProviderSettings, Request};
use crate::hook::DeleteHooks;
use crate::planner::provider_change::settings_before_the_walk;
use crate::planner::unmanaged::has_no_recorded_settings;
use crate::planner::{DeclaredNeeds, Role};
use crate::program::{Answer, Briefing, Declaration, Message};
use crate::selection::{Pattern, Patterns};
use crate::worker::{Tools, call_function, check_provider, goal_of, wanted_values};
use crate::{Code, Diagnostic, Error, Registered, Remedy};

/// What else the program has said, that a run needs before it walks the program or if it never does.
#[derive(Default)]
pub(super) struct ProgramFacts {
    /// The entries that it protects, if it ran to its end.
    pub protected: Option<HashSet<Key>>,
    pub hooks: DeleteHooks,
    pub forgets: Patterns<()>,
    pub protections: HashMap<Urn, bool>,
    /// The values that it wants for each of the [`entries_to_ask_about`].
    pub wanted: BTreeMap<Key, Map>,
    /// Whether it asks for [Terraform's way](crate::Context::delete_eagerly) with deletes.
    pub deletes_eagerly: bool,
    /// For a destroy of such a program: all that it declares.
    pub declared: Vec<DeclaredNeeds>,
}

/// Gives each stored provider the settings that it should be called with.
pub(super) async fn ask_program(request: &Request, tools: &Tools, snapshot: &Snapshot) -> Result<ProgramFacts, Error> {
    let facts = listen(request, tools, snapshot).await?;
    if matches!(request.command, Command::Destroy) && request.selection.is_everything() {
        require_settings_to_destroy(tools, snapshot, &facts)?;
    }
    Ok(facts)
}

/// A destroy that lacks one provider's settings is refused before it deletes the objects of another.
fn require_settings_to_destroy(tools: &Tools, snapshot: &Snapshot, facts: &ProgramFacts) -> Result<(), Error> {
    let is_destroyed = |entry: &Arc<Entry>| {
        let is_kept = entry.options.retain_on_delete || facts.forgets.find(&entry.urn).is_some();
        entry.kind == Kind::Managed && entry.exists() && !is_kept
    };
    for provider in snapshot.entries().filter(|it| it.status == Status::Live && !it.transient_settings().is_empty()) {
        if snapshot.users(provider.key).filter_map(|key| snapshot.get(key)).any(is_destroyed) {
            tools.connections.require_settings(provider.key).map_err(|refusal| Error::of(&refusal))?;
        }
    }
    Ok(())
}

async fn listen(request: &Request, tools: &Tools, snapshot: &Snapshot) -> Result<ProgramFacts, Error> {
    let has_providers = snapshot.entries().any(|entry| entry.kind == Kind::Provider);
    let uses_stored = request.provider_settings == Some(ProviderSettings::Stored);
    // Whichever settings it uses, a destroy needs the program's hooks and what it wants forgotten.
    let is_needed = !uses_stored || matches!(request.command, Command::Destroy);
    if !has_providers || !is_needed {
        return Ok(ProgramFacts::default());
    } else if request.launcher.program.is_none() {
        let listener = Listener::new(tools, snapshot);
        return if uses_stored { Ok(()) } else { listener.supply_unrecorded_settings(snapshot) }
            .map(|()| listener.facts);
    }
    // What the program says now, it will say again if it is walked.
    let quiet = tools.calls.reporter.quiet();
    let mut program =
        request.launcher.start(Briefing { is_preview: true, ..request.briefing(tools, snapshot) }, quiet.clone());
    let mut listener = Listener {
        to_ask_about: entries_to_ask_about(request, snapshot),
        is_for_a_destroy: matches!(request.command, Command::Destroy),
        ..Listener::new(tools, snapshot)
    };
    // Running on would read data sources for nothing.
    let needs_only_settings = matches!(request.command, Command::Up)
        && listener.to_ask_about.is_empty()
        && snapshot.entries().all(|entry| entry.pending.is_none() && !has_no_recorded_settings(entry));
    let mut has_heard_enough = false;
    while !has_heard_enough {
        let Some(messages) = tools.calls.signals.cancel.run_until_cancelled(program.next_batch()).await else {
            return Ok(ProgramFacts::default());
        };
        has_heard_enough =
            program.outcome().is_some() || (needs_only_settings && listener.has_all_providers_with(&messages));
        listener.answer(messages, has_heard_enough).await;
    }
    listener.spare_declared();
    if uses_stored {
        if let Some(failure) = quiet.error() {
            let why = format!("the program failed, so its hooks and what it forgets may be left out: {failure}");
            tools.calls.reporter.say(Diagnostic::warning(Code::ProgramFailed, why));
        }
        return Ok(listener.facts);
    }
    let is_walked = matches!(request.command, Command::Up | Command::Import(_));
    let supplied = listener.supply_unrecorded_settings(snapshot);
    if let Some(failure) = quiet.error().filter(|_| !is_walked || supplied.is_err()) {
        tools.calls.reporter.take_program_error_of(&quiet);
        let message = format!("the program must run to give the providers' current settings, and it failed: {failure}");
        return Err(Error::new(Code::ProgramFailed, message).with(Remedy::UseStoredSettings));
    }
    supplied?;
    for (stored, current) in listener.current.iter().filter(|(stored, _)| !has_no_recorded_settings(stored)) {
        if request.provider_settings == Some(ProviderSettings::Current) {
            use_current_settings(tools, snapshot, stored.key, current);
        } else {
            tools.connections.override_with(settings_before_the_walk(stored, current, is_walked)?);
        }
    }
    let protected = (program.outcome() == Some(true)).then_some(listener.protected);
    Ok(ProgramFacts { protected, ..listener.facts })
}

/// Gives the `current` settings to a provider, and to the entries that hold its earlier ones.
fn use_current_settings(tools: &Tools, snapshot: &Snapshot, provider: Key, current: &Entry) {
    let earlier = snapshot.entries().filter(|it| it.status == Status::Doomed && it.kind == Kind::Provider);
    let earlier = earlier.map(|it| it.key).filter(|key| tools.connections.successor_of(*key) == Some(provider));
    earlier.chain([provider]).for_each(|key| tools.connections.override_with(under_key(current, key)));
}

fn under_key(entry: &Entry, key: Key) -> Entry {
    let mut entry = entry.clone();
    entry.key = key;
    entry
}

/// Answers the program, and notes what it says.
struct Listener<'a> {
    tools: &'a Tools,
    stored: HashMap<&'a Urn, &'a Arc<Entry>>,
    stored_providers: Vec<&'a Arc<Entry>>,
    /// Each stored provider, and the same as the program has it now.
    current: Vec<(Arc<Entry>, Entry)>,
    /// Each of the program's providers, and what it is set to if that can be worked out.
    declared: HashMap<Urn, Option<Entry>>,
    /// Those of them that the program has only because a resource names none.
    implied: HashSet<Urn>,
    /// For each stored provider, those that the program gives to its resources.
    serving: HashMap<Key, BTreeSet<Urn>>,
    protected: HashSet<Key>,
    /// The stored entries that the program declares.
    claimed: HashSet<Key>,
    /// The entries whose wanted values it is to note.
    to_ask_about: HashSet<Key>,
    is_for_a_destroy: bool,
    facts: ProgramFacts,
}

impl<'a> Listener<'a> {
    fn new(tools: &'a Tools, snapshot: &'a Snapshot) -> Listener<'a> {
        let live = || snapshot.entries().filter(|it| it.status == Status::Live);
        let stored = live().map(|entry| (&entry.urn, entry)).collect();
        let stored_providers = live().filter(|entry| entry.kind == Kind::Provider).collect();
        let (current, declared, implied, serving, protected, claimed, to_ask_about, facts) = Default::default();
        Listener {
            tools,
            stored,
            stored_providers,
            current,
            declared,
            implied,
            serving,
            protected,
            claimed,
            to_ask_about,
            is_for_a_destroy: false,
            facts,
        }
    }

    /// Narrows what is forgotten to what has left the program. To a destroy, everything seems to have.
    fn spare_declared(&mut self) {
        let wanted = std::mem::take(&mut self.facts.forgets);
        for (urn, entry) in &self.stored {
            if wanted.find(urn).is_some() && !self.claimed.contains(&entry.key) {
                self.facts.forgets.add(&Pattern::Exact(Urn::clone(urn)), ());
            }
        }
    }

    /// Gives each provider of imported state, which records no settings, those of the program's that stands for it.
    fn supply_unrecorded_settings(&self, snapshot: &Snapshot) -> Result<(), Error> {
        let is_called_for = |user: &Arc<Entry>| user.kind.is_real() && self.facts.forgets.find(&user.urn).is_none();
        for unrecorded in snapshot.entries().filter(|entry| has_no_recorded_settings(entry)) {
            match self.provider_in_place_of(unrecorded, snapshot) {
                Ok(Some(current)) => self.tools.connections.override_with(under_key(current, unrecorded.key)),
                Err(refusal)
                    if snapshot.users(unrecorded.key).filter_map(|key| snapshot.get(key)).any(is_called_for) =>
                {
                    return Err(refusal);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The program's provider that stands for an unrecorded one; `None` if it is to have no settings.
    fn provider_in_place_of(&self, unrecorded: &Entry, snapshot: &Snapshot) -> Result<Option<&Entry>, Error> {
        let name = unrecorded.urn.name();
        let unclear = |what_is_missing: &str| {
            let message = format!(
                "the imported state has no settings for the provider {}, and the program does not {what_is_missing}; \
                 declare a provider named {name}, with the settings that reach its objects",
                unrecorded.urn
            );
            Error::new(Code::SettingsUnclear, message)
        };
        let is_sibling = |it: &&Arc<Entry>| {
            it.key != unrecorded.key && it.urn.type_name() == unrecorded.urn.type_name() && has_no_recorded_settings(it)
        };
        let siblings: Vec<&Arc<Entry>> = snapshot.entries().filter(is_sibling).collect();
        let candidates = self.candidates_for(unrecorded, &siblings, snapshot);
        let candidates: Vec<Option<&Entry>> =
            candidates.into_iter().map(|urn| self.declared.get(urn)?.as_ref()).collect();
        match candidates.first() {
            None if name == "default" && siblings.is_empty() => Ok(None),
            None => Err(unclear("say which of its own stands for it")),
            Some(Some(first)) if candidates.iter().all(|it| it.is_some_and(|it| it.inputs == first.inputs)) => {
                Ok(Some(first))
            }
            Some(None) if candidates.len() == 1 => Err(Error::new(
                Code::SettingsUnclear,
                format!(
                    "the imported state has no settings for the provider {name}, and the program's cannot be worked out, as when \
                     they rest on a resource that is not made yet; first run the program as it was when that state was written"
                ),
            )),
            Some(_) => Err(unclear("give just one set of them")),
        }
    }

    /// The program's providers that may stand for `unrecorded`. Its `siblings` are its package's other unrecorded ones.
    fn candidates_for<'e>(
        &'e self,
        unrecorded: &'e Entry,
        siblings: &[&Arc<Entry>],
        snapshot: &Snapshot,
    ) -> Vec<&'e Urn> {
        // Two providers in a state are there to reach two servers. An object that the program no longer declares
        // must not be deleted on the other one.
        let has_departing_users = snapshot.users(unrecorded.key).any(|user| !self.claimed.contains(&user));
        let stands_for = |urn: &Urn, sibling: &Entry| {
            sibling.urn == *urn || self.serving.get(&sibling.key).is_some_and(|it| it.contains(urn))
        };
        let is_free = |urn: &&Urn| !has_departing_users || !siblings.iter().any(|sibling| stands_for(urn, sibling));
        let serving: Vec<&Urn> = self.serving.get(&unrecorded.key).into_iter().flatten().filter(is_free).collect();

        // A default provider that is only implied does not count against those that its resources are given.
        let namesake = &unrecorded.urn;
        let is_passed_over = self.implied.contains(namesake) && !serving.is_empty() && !serving.contains(&namesake);
        if self.declared.contains_key(namesake) && !is_passed_over {
            vec![namesake]
        } else if has_departing_users && (namesake.name() == "default" || !serving.is_empty()) {
            // The provider of the resources that stay does not tell where those that leave are.
            self.declared.keys().filter(|urn| urn.type_name() == namesake.type_name()).filter(is_free).collect()
        } else {
            serving
        }
    }

    /// Whether the program has declared every stored provider, once these `messages` count too.
    fn has_all_providers_with(&self, messages: &[Message]) -> bool {
        let declarations =
            messages.iter().filter_map(|it| if let Message::Declare(it, _) = it { Some(it) } else { None });
        let heard: HashSet<&Urn> =
            declarations.filter(|it| it.role == Role::Provider).flat_map(|it| it.urns()).collect();
        self.stored_providers.iter().all(|it| self.claimed.contains(&it.key) || heard.contains(&it.urn))
    }

    async fn answer(&mut self, messages: Vec<Message>, is_last: bool) {
        let mut declared = Vec::new();
        for message in messages {
            match message {
                Message::Declare(declaration, completion) => declared.push((declaration, completion)),
                Message::Removed(removal) => removal.add_to(&mut self.facts.hooks, &mut self.facts.forgets),
                Message::Protect(urn, protect) => _ = self.facts.protections.insert(urn, protect),
                Message::DeleteEagerly => self.facts.deletes_eagerly = true,
                Message::Export(..) | Message::Keep(..) | Message::Defer(_) | Message::Outlast(..) => {}
            }
        }
        // Once the program has ended, no function need be called but for the sake of a provider or a value in doubt.
        let mut needed = HashSet::new();
        for (declaration, _) in declared.iter().rev() {
            let is_asked_about = self.entry_of(declaration).is_some_and(|entry| self.to_ask_about.contains(&entry.key));
            if declaration.role == Role::Provider || is_asked_about || needed.contains(&declaration.resource.serial()) {
                needed.extend(declaration.dependencies().map(|resource| resource.serial()));
            }
        }
        for (declaration, completion) in declared {
            let stored = self.entry_of(&declaration);
            self.note(&declaration, stored);
            if let Some(entry) = stored.filter(|entry| self.to_ask_about.contains(&entry.key)) {
                self.note_wanted(&declaration, entry).await;
            }
            let registered = match declaration.role {
                Role::Provider => self.provider(&declaration, stored).await,
                Role::Function if !is_last || needed.contains(&declaration.resource.serial()) => {
                    self.function(&declaration).await
                }
                _ => None,
            };
            let registered = registered.or_else(|| stored.map(|entry| Registered::stored(entry)));
            completion.complete(Answer::Done(registered.unwrap_or_else(Registered::unknown)));
        }
    }

    fn entry_of(&self, declaration: &Declaration) -> Option<&'a Arc<Entry>> {
        let stored = declaration.urns().find_map(|urn| self.stored.get(urn)).copied();
        stored.filter(|_| declaration.role.kind().is_some())
    }

    fn note(&mut self, declaration: &Declaration, stored: Option<&Arc<Entry>>) {
        self.facts.hooks.add_declared(declaration.urns(), &declaration.extras().hooks);
        if self.is_for_a_destroy && self.facts.deletes_eagerly {
            self.facts.declared.push(DeclaredNeeds {
                serial: declaration.resource.serial(),
                urn: declaration.urn().clone(),
                stored: stored.map(|entry| entry.key),
                needs: declaration.needs().map(|need| need.serial()).collect(),
            });
        }
        let Some(stored) = stored else { return };
        self.claimed.insert(stored.key);
        self.protected.extend(declaration.options.protect.then_some(stored.key));
        if let (Some(old), Some(new)) = (stored.edges.provider, &declaration.provider) {
            self.serving.entry(old).or_default().insert(new.urn().clone());
        }
    }

    async fn note_wanted(&mut self, declaration: &Declaration, entry: &Entry) {
        if declaration.role.kind() == Some(Kind::Managed)
            && let Ok(goal) = goal_of(declaration, &self.tools.calls.reporter.secrets)
        {
            self.facts.wanted.insert(entry.key, Box::pin(wanted_values(self.tools, &goal, entry)).await);
        }
    }

    /// `None` where the settings cannot be worked out, so that the stored ones must do.
    async fn provider(&mut self, declaration: &Declaration, stored: Option<&Arc<Entry>>) -> Option<Registered> {
        let (tools, urn) = (self.tools, declaration.urn());
        self.declared.insert(urn.clone(), None);
        self.implied.extend(declaration.extras().implied_by.is_some().then(|| urn.clone()));
        let goal = goal_of(declaration, &tools.calls.reporter.secrets).ok()?;
        let checked = check_provider(tools, &goal, None).await.ok()?;
        if checked.settings.has_unknown() || checked.transient.has_unknown() {
            return None;
        }
        // Under a key of its own for now, since only functions may use it before it is chosen.
        let mut entry = Entry::new(tools.ids.fresh_key(), urn.clone(), Kind::Provider);
        entry.options = declaration.options.clone();
        entry.set_secret_parts(goal.storable_secret_parts(&[], &Arc::default()));
        entry.set_transient_settings(checked.transient.keys().cloned().collect());
        entry.object.id = stored.map_or(Value::Unknown, |it| it.object.id.clone());
        entry.object.outputs = checked.settings.clone();
        entry.inputs = checked.settings;
        for urn in [urn].into_iter().chain(stored.map(|stored| &stored.urn)) {
            tools.connections.set_transient(urn, checked.transient.clone());
        }
        tools.connections.override_with(entry.clone());
        self.declared.insert(urn.clone(), Some(entry.clone()));
        self.current.extend(stored.map(|stored| (stored.clone(), entry.clone())));
        Some(Registered::stored(&entry))
    }

    async fn function(&self, declaration: &Declaration) -> Option<Registered> {
        let goal =
            goal_of(declaration, &self.tools.calls.reporter.secrets).ok().filter(|it| !it.inputs.has_unknown())?;
        let outputs = call_function(self.tools, &goal, declaration.resource.is_transient()).await.ok()??;
        Some(Registered::known(Value::Null, outputs))
    }
}
