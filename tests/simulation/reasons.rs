//! Whether each thing that went wrong in a run has a reason in the scenario.
//!
//! Every error must have a code that the scenario can explain, and each explanation checks its own
//! precondition against the cloud and the store. No error excuses another.

use std::collections::BTreeSet;
use std::sync::Arc;

use stepwright::model::{Entry, Key, Kind, Status};
use stepwright::{Code, Diagnostic, Op, Plan, Report, Severity, Snapshot, Step, StepStatus};
use stepwright_testkit::cloud::{Method, Record, Refusal};

use crate::blueprint::{Part, Sort, label_of};
use crate::judge::{Books, id_of};
use crate::scenario::{Label, Round, Trait, Way};
use crate::verdict::{Verdict, ensure};

/// One run that has ended, or one preview.
pub(crate) struct Run<'a> {
    pub books: &'a Books,
    pub round: &'a Round,
    /// The preview that it was held to.
    pub plan: Option<&'a Plan>,
    /// Nothing befalls a preview.
    pub is_preview: bool,
    /// The resources that other runs have changed while its plan waited.
    pub overtaken: BTreeSet<Label>,
}

pub(crate) fn errors(report: &Report) -> impl Iterator<Item = &Diagnostic> {
    report.diagnostics.iter().filter(|it| it.severity == Severity::Error)
}

/// The entries that use the entry `key`, however indirectly.
pub(crate) fn all_users(snapshot: &Snapshot, key: Key) -> Vec<&Arc<Entry>> {
    let (mut found, mut open) = (BTreeSet::new(), vec![key]);
    while let Some(key) = open.pop() {
        open.extend(snapshot.users(key).filter(|user| found.insert(*user)));
    }
    found.into_iter().filter_map(|key| snapshot.get(key)).collect()
}

impl Run<'_> {
    pub(crate) fn before(&self) -> &Snapshot {
        &self.books.run.before
    }

    /// Whether any call was spoilt or refused, the run was interrupted, or its store or program failed.
    pub(crate) fn met_trouble(&self) -> bool {
        let befell = !self.is_preview && (self.round.is_interrupted() || self.round.breaks_store());
        befell || self.round.has_failing_program() || self.books.run.calls.iter().any(went_wrong)
    }

    pub(crate) fn found_something_pending(&self) -> bool {
        self.before().entries().any(|entry| entry.pending.is_some())
    }

    /// The cloud refuses nothing that a correct engine asks for, unless the world is not as the state says.
    pub(crate) fn explain_refusals(&self) -> Verdict {
        for call in &self.books.run.calls {
            let Some(refusal) = &call.refusal else { continue };
            let is_explained = match refusal {
                Refusal::NoSuchObject(id) | Refusal::MissingDependency(id) => self.books.vanished.contains(id),
                Refusal::InUse(user) => {
                    (call.ahead_of_replacement && self.must_leave_alone(user)) || self.may_be_stranded(user)
                }
                _ => false,
            };
            ensure(is_explained, || {
                format!("{:?} of {} ({}): the cloud refused: {refusal}", call.method, call.urn.name(), call.id)
            })?;
        }
        Ok(())
    }

    /// An eager program has what departs deleted even from under a user that it still declares.
    fn may_be_stranded(&self, id: &str) -> bool {
        let is_resumed = |entry: &Entry| {
            let mut creates = self.calls_for(Some(label_of(&entry.urn))).filter(|call| call.method == Method::Create);
            entry.status == Status::Creating && creates.any(|call| call.id.as_str() == Some(id))
        };
        let mut users = self.before().entries().filter(|entry| id_of(entry) == Some(id) || is_resumed(entry));
        self.round.has(Way::Eager) && users.any(|user| self.books.run.blueprint.find(label_of(&user.urn)).is_some())
    }

    /// A delete-first replacement leaves alone a user that is being given up, is not targeted, or is kept
    /// for one that is not.
    fn must_leave_alone(&self, id: &str) -> bool {
        let blueprint = &self.books.run.blueprint;
        let is_given_up = blueprint.parts.iter().any(|part| matches!(&part.sort, Sort::Read(read) if read == id));
        let Some(user) = self.before().entries().find(|entry| id_of(entry) == Some(id)) else { return is_given_up };
        let is_left_out =
            |entry: &Arc<Entry>| label_of(&entry.urn).is_alphabetic() && self.round.leaves_out(label_of(&entry.urn));
        let has_left = user.status == Status::Doomed || blueprint.part_of(user).is_none();
        let is_target = |it: &&Arc<Entry>| it.kind != Kind::Group && self.round.has(Way::Target(label_of(&it.urn)));
        let targets = self.before().entries().filter(is_target);
        let reached = Vec::from_iter(targets.flat_map(|it| all_users(self.before(), it.key).into_iter().chain([it])));
        let named =
            self.round.ways.iter().filter_map(|it| if let Way::Target(label) = it { Some(*label) } else { None });
        let named = Vec::from_iter(named);
        // One that is still declared may also depend on a target by what it needs now.
        let follows_one = blueprint.part_of(user).filter(|_| !has_left).is_some_and(|part| {
            let mut labels = reached.iter().map(|it| label_of(&it.urn)).chain(named.iter().copied());
            labels.any(|label| blueprint.comes_after(part, label))
        });
        let is_beyond_targets = !named.is_empty() && !reached.contains(&user) && !follows_one;
        is_given_up
            || is_beyond_targets
            || is_left_out(user)
            || (has_left && all_users(self.before(), user.key).into_iter().any(is_left_out))
    }

    pub(crate) fn explain_errors(&self, report: &Report) -> Verdict {
        self.explain_errors_but(None, report)
    }

    /// Leaves out the errors with the code `judged`, for which the caller has a check of its own.
    pub(crate) fn explain_errors_but(&self, judged: Option<Code>, report: &Report) -> Verdict {
        // A saved plan that fails its rehearsal says so, after the errors that say why.
        let is_summary = |it: &Diagnostic| {
            it.urn.is_none()
                && (self.round.has(Way::Saved) || self.round.has(Way::Waits))
                && errors(report).any(|why| why != it && why.code == it.code)
        };
        for error in errors(report).filter(|error| !is_summary(error) && Some(error.code) != judged) {
            let is_explained = self.trouble_explains(error, report)
                || self.failed_lookup_explains(error, report)
                || self.missing_child_explains(error, report)
                || match self.plan {
                    Some(plan) => self.preview_warned_of(error, plan) || self.waiting_explains(error),
                    None => self.request_explains(error),
                };
            let after = if self.plan.is_some() { " after its preview passed" } else { "" };
            ensure(is_explained, || format!("nothing explains `{}`{after}: {error}", error.code.name()))?;
        }
        Ok(())
    }

    /// What befell the run, or the world before it.
    fn trouble_explains(&self, error: &Diagnostic, report: &Report) -> bool {
        let (round, label) = (self.round, error.urn.as_ref().map(label_of));
        let is_interrupted = round.is_interrupted() && !self.is_preview;
        let own_call_failed = self.calls_for(label).any(went_wrong);
        match error.code {
            Code::Cancelled => is_interrupted,
            Code::Store => round.breaks_store() && !self.is_preview,
            Code::ProgramFailed => round.has_failing_program(),
            Code::ProviderFailed => own_call_failed || is_interrupted,
            Code::ChangePending => {
                self.entries_for(label).any(|it| it.pending.is_some()) && (own_call_failed || is_interrupted)
            }
            // The look under the old settings failed, so the engine cannot tell that the object is gone.
            Code::NotFoundUnderNewSettings => (own_call_failed || is_interrupted) && self.has_lost_an_object(label),
            Code::Vanished => self.has_lost_an_object(label),
            // Something that uses it has failed, or its provider would not say whether that must go too.
            Code::HeldBack | Code::CannotDeleteFirst => {
                let is_of_user = |label: Label| self.users_of(error).any(|user| label_of(&user.urn) == label);
                let has_failed = errors(report).any(|other| other.code.name() != error.code.name());
                let has_stuck_user =
                    report.steps.iter().any(|it| it.status() != StepStatus::Ok && is_of_user(label_of(it.urn())));
                let is_still_pending =
                    self.entries_for(label).any(|it| it.pending.is_some()) && (own_call_failed || is_interrupted);
                // A program that awaits each answer may stop at one that fails.
                let has_unseen_user = round.awaits() && self.users_of(error).next().is_some();
                is_still_pending
                    || (has_failed && (has_stuck_user || has_unseen_user))
                    || (self.met_trouble() && self.users_of(error).next().is_some())
            }
            // A create that the preview took for finished, and that then went wrong.
            Code::CreateCutOff | Code::StalePlan => {
                (own_call_failed || (round.breaks_store() && !self.is_preview)) && self.is_cut_off(label)
            }
            _ => false,
        }
    }

    /// An object is not deleted first while a `get`, or an import of its id, has no answer.
    fn failed_lookup_explains(&self, error: &Diagnostic, report: &Report) -> bool {
        let own = || self.entries_for(error.urn.as_ref().map(label_of));
        let may_mean_it = |part: &Part| {
            let imports_it = |id: &String| own().chain(self.users_of(error)).any(|it| id_of(it) == Some(id));
            matches!(part.sort, Sort::Read(_)) || part.import.as_ref().is_some_and(imports_it)
        };
        // A lookup may fail in the preview that a direct run makes for itself, and then succeed in the run.
        let spoilt = self.books.run.calls.iter().filter(|call| call.method == Method::Import && went_wrong(call));
        let failed = report.steps.iter().filter(|it| it.status() != StepStatus::Ok).map(Step::urn);
        let failed = failed.chain(spoilt.map(|call| &call.urn)).filter(|urn| Some(*urn) != error.urn.as_ref());
        let mut failed = failed.filter_map(|urn| self.part(Some(label_of(urn))));
        error.code == Code::HeldBack && own().next().is_some() && failed.any(may_mean_it)
    }

    /// To depend on a component is to depend on its children. A program that awaits answers leaves out a child whose
    /// dependency has failed, so the dependencies are not those of the preview.
    fn missing_child_explains(&self, error: &Diagnostic, report: &Report) -> bool {
        let (blueprint, part) = (&self.books.run.blueprint, self.part(error.urn.as_ref().map(label_of)));
        let is_missing = |child: &&Part| report.steps.iter().all(|step| *step.urn() != child.urn);
        let is_awaited = |child: &Part| {
            let mut components = blueprint.ancestors(child).filter(|it| it.sort == Sort::Component);
            components.any(|it| part.is_some_and(|part| part.node.has(Trait::DependsOn(it.node.label))))
        };
        let has_failed_need = |child: &&Part| {
            let failed = errors(report).filter(|other| other.code != Code::StalePlan).filter_map(|it| it.urn.as_ref());
            failed.map(label_of).any(|label| blueprint.comes_after(child, label))
        };
        error.code == Code::StalePlan
            && self.round.has(Way::Awaiting)
            && blueprint.parts.iter().filter(is_missing).filter(has_failed_need).any(is_awaited)
    }

    /// What the user asked for cannot be done. A preview finds all of these.
    fn request_explains(&self, error: &Diagnostic) -> bool {
        let label = error.urn.as_ref().map(label_of);
        let (blueprint, part) = (&self.books.run.blueprint, self.part(label));
        let imports = part.is_some_and(|part| part.import.is_some());
        match error.code {
            Code::Protected => {
                part.is_some_and(|part| part.node.has(Trait::Protect))
                    || self.entries_for(label).any(|it| it.options.protect)
            }
            Code::NotTargeted => self.round.is_partial(),
            Code::NoSuchObject => self.has_nothing_to_read(part),
            Code::CannotImport => imports,
            Code::AlreadyOwned => {
                label.and_then(|it| blueprint.find(it)).is_some_and(|part| part.node.has(Trait::Imports))
            }
            Code::SettingsUnknown => imports && self.is_preview,
            Code::CreateCutOff => self.is_cut_off(label),
            Code::ChangePending => self.is_missing_after_update(label),
            Code::HeldBack => {
                let is_stuck = |it: &Arc<Entry>| it.pending.is_some();
                self.entries_for(label).any(is_stuck)
                    || (self.found_something_pending() && self.users_of(error).next().is_some())
            }
            Code::CannotDeleteFirst => {
                self.users_of(error).any(|it| it.edges.deleted_with.is_some() || it.status == Status::Doomed)
                    || self.waiting_get_explains(error)
            }
            _ => false,
        }
    }

    /// A `get` that waits for another resource, and has not read its id before, may turn out to read any object. So an
    /// object is not deleted first unless the `get` comes after its successor, and nor is the object of a
    /// user that has left the program or no longer uses it.
    fn waiting_get_explains(&self, error: &Diagnostic) -> bool {
        let (blueprint, replaced) = (&self.books.run.blueprint, error.urn.as_ref().map(label_of));
        let has_read = |part: &Part, id: &str| {
            self.entries_for(Some(part.node.label)).any(|it| it.kind == Kind::External && id_of(it) == Some(id))
        };
        let is_unread = |part: &&Part| matches!(&part.sort, Sort::Read(id) if !has_read(part, id));
        let mut waiting = blueprint.parts.iter().filter(is_unread).filter(|get| get.needs().next().is_some());
        let is_independent = |part: &Part| replaced.is_some_and(|it| !blueprint.comes_after(part, it));
        let has_departed =
            |user: &Arc<Entry>| user.kind == Kind::Managed && blueprint.part_of(user).is_none_or(is_independent);
        let has_departed_user = self.users_of(error).any(has_departed);
        waiting.any(|get| has_departed_user || is_independent(get))
    }

    /// What other runs did while the plan waited may have made its request one that cannot be done.
    fn waiting_explains(&self, error: &Diagnostic) -> bool {
        let Some(label) = error.urn.as_ref().map(label_of) else { return false };
        let uses = |user: Label, used: Label| {
            let mut stored_users = self.entries_for(Some(used)).flat_map(|entry| all_users(self.before(), entry.key));
            stored_users.any(|it| label_of(&it.urn) == user)
                || self.part(Some(user)).is_some_and(|part| self.books.run.blueprint.comes_after(part, used))
        };
        let concerns_it = |changed: &Label| *changed == label || uses(*changed, label) || uses(label, *changed);
        self.overtaken.iter().any(concerns_it) && self.request_explains(error)
    }

    /// With a plan, an error of the user's must be one that the preview announced.
    fn preview_warned_of(&self, error: &Diagnostic, plan: &Plan) -> bool {
        let shown = plan.report();
        let has_warned = |code| shown.diagnostics.iter().any(|it| it.code == code && it.urn == error.urn);
        let steps = || shown.steps.iter().filter(|step| Some(step.urn()) == error.urn.as_ref());
        let label = error.urn.as_ref().map(label_of);
        match error.code {
            Code::CreateCutOff => has_warned(Code::CreateCutOff),
            Code::ChangePending => has_warned(Code::ChangePending) && self.is_missing_after_update(label),
            Code::HeldBack => has_warned(Code::HeldBack) || steps().any(|step| step.status() == StepStatus::Skipped),
            // A read that was left to the run may then find nothing.
            Code::NoSuchObject => {
                let was_deferred =
                    steps().any(|it| matches!(it.op(), Op::Read | Op::ReadReplacement) && it.reason().is_some());
                let part = self.part(label);
                let is_destroyed = |it: &Record| {
                    part.is_some_and(|part| it.also_destroyed.clone().map(Sort::Read).as_ref() == Some(&part.sort))
                };
                (was_deferred || self.books.run.calls.iter().any(is_destroyed)) && self.has_nothing_to_read(part)
            }
            // It was planned without its provider's real settings, and is then held to that.
            Code::StalePlan => has_warned(Code::SettingsUnknown),
            _ => false,
        }
    }

    fn part(&self, label: Option<Label>) -> Option<&Part> {
        self.books.run.blueprint.find(label?)
    }

    fn calls_for(&self, label: Option<Label>) -> impl Iterator<Item = &Record> {
        self.books.run.calls.iter().filter(move |call| Some(label_of(&call.urn)) == label)
    }

    fn entries_for(&self, label: Option<Label>) -> impl Iterator<Item = &Arc<Entry>> {
        self.before().entries().filter(move |entry| Some(label_of(&entry.urn)) == label)
    }

    fn users_of(&self, error: &Diagnostic) -> impl Iterator<Item = &Arc<Entry>> {
        self.entries_for(error.urn.as_ref().map(label_of)).flat_map(|entry| all_users(self.before(), entry.key))
    }

    fn is_cut_off(&self, label: Option<Label>) -> bool {
        self.entries_for(label).any(|entry| entry.status == Status::Creating)
    }

    fn is_missing_after_update(&self, label: Option<Label>) -> bool {
        self.entries_for(label).any(|entry| self.books.is_missing_after_update(entry))
    }

    fn has_lost_an_object(&self, label: Option<Label>) -> bool {
        let found_gone =
            self.calls_for(label).filter(|call| call.method == Method::Read).filter_map(|call| call.id.as_str());
        found_gone.into_iter().any(|id| self.books.vanished.contains(id))
    }

    pub(crate) fn has_nothing_to_read(&self, part: Option<&Part>) -> bool {
        let Some(part) = part else { return false };
        let id = if let Sort::Read(id) = &part.sort { Some(id) } else { part.import.as_ref() };
        id.is_some_and(|id| !self.books.cloud.things().iter().any(|it| it.id() == *id && it.region == part.region))
    }
}

fn went_wrong(call: &Record) -> bool {
    call.fault.is_some() || call.refusal.is_some()
}
