//! Plays a scenario: a cloud and a store that last, and processes that do not.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use stepwright::model::Status;
use stepwright::store::Memory;
use stepwright::{
    Code, Engine, Error, ErrorKind, Map, Operation, Outcome, Plan, ProviderSettings, Report, Stack, Urn, Value,
};
use stepwright_testkit::cloud::{Cloud, Method, Thing};
use stepwright_tests::Watched;
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};
use tokio::time::{sleep, timeout};

use crate::blueprint::{Blueprint, PROJECT, STACK, label_of};
use crate::disk::Disk;
use crate::judge::{Books, Judge, RunBooks, id_of};
use crate::orders::kept_its_orders;
use crate::reasons::{Run, errors};
use crate::scenario::{Label, Round, Scenario, Trait, Way};
use crate::verdict::{self, Verdict, ensure};
use crate::waiting::Waiting;

const MS: Duration = Duration::from_millis(1);

/// Plays a scenario, then a clean `up`. Gives the first fault, and the story if asked for.
pub(crate) fn play(scenario: &Scenario, tells_story: bool) -> (Verdict, String) {
    let mut world = World::new(scenario, tells_story);
    let played = scenario.rounds.iter().try_for_each(|round| world.play(round).map(drop));
    let played = played.and_then(|()| world.apply_waiting_plans());
    let verdict = played.and_then(|()| scenario.rounds.last().map_or(Ok(()), |last| world.converge(last)));
    (verdict, world.judge.books().story.take().unwrap_or_default())
}

struct World<'a> {
    scenario: &'a Scenario,
    cloud: Cloud,
    judge: Arc<Judge>,
    disk: Arc<Disk>,
    store: Arc<Watched<Memory>>,
    /// Only where the store is to fail, so that other scenarios touch no file.
    recovery_folder: Option<TempDir>,
    process: Option<(Runtime, Stack)>,
    urns: Vec<Urn>,
    made_by_hand: BTreeMap<Label, String>,
    /// Someone has changed an object by hand since the last whole refresh.
    has_drifted: bool,
    /// Objects that a recovery file must account for.
    rescued: Vec<Value>,
    waiting: Vec<Waiting>,
}

/// How a run ended; `None` if its process died.
type Ending<T> = Option<Result<T, Error>>;

impl<'a> World<'a> {
    fn new(scenario: &'a Scenario, tells_story: bool) -> World<'a> {
        let mut random = fastrand::Rng::with_seed(scenario.seed);
        // Real time is dear, and real threads need no long pauses to be interleaved.
        let mut most =
            |choices: [u32; 3]| MS * choices[random.usize(..3)].div_ceil(if scenario.is_threaded { 10 } else { 1 });
        let cloud = Cloud::builder()
            .seed(scenario.seed)
            .latency(Duration::ZERO..=most([0, 10, 40]))
            .look_latency(Duration::ZERO..=most([0, 0, 20]))
            .honours_keys(scenario.honours_keys)
            .build();
        let judge = Arc::new(Judge::new(cloud.clone(), tells_story));
        let disk = Arc::new(Disk::new(judge.clone(), most([0, 1, 3])));
        World {
            store: Arc::new(Watched::new(Memory::new(), disk.clone())),
            recovery_folder: scenario.rounds.iter().any(Round::breaks_store).then(|| tempfile::tempdir().unwrap()),
            scenario,
            cloud,
            judge,
            disk,
            process: None,
            urns: Vec::new(),
            made_by_hand: BTreeMap::new(),
            has_drifted: false,
            rescued: Vec::new(),
            waiting: Vec::new(),
        }
    }

    fn process(&mut self) -> &(Runtime, Stack) {
        self.process.get_or_insert_with(|| {
            let engine = Engine::builder().factory("fake", self.cloud.clone()).store(self.store.clone());
            let engine = engine.parallel(self.scenario.parallel).grace(MS * 100);
            // On a busy machine, a call that is not meant to hang may take a real second.
            let engine = engine.call_timeout(if self.scenario.is_threaded { MS * 5_000 } else { MS * 500 });
            let engine = self.recovery_folder.iter().fold(engine, |engine, it| engine.recovery_folder(it.path()));
            let runtime = match self.scenario.is_threaded {
                true => Builder::new_multi_thread().worker_threads(3).enable_time().build(),
                false => Builder::new_current_thread().enable_time().start_paused(true).build(),
            };
            (runtime.unwrap(), engine.build().unwrap().stack(PROJECT, STACK).unwrap())
        })
    }

    /// Runs one operation to its end or its process's, with these things befalling it.
    fn run<T: Outcome>(&mut self, operation: Operation<T>, ways: &[Way]) -> Result<Ending<T>, String> {
        let disk = self.disk.clone();
        *disk.ways.lock() = ways.to_vec();
        let mut books = self.judge.books();
        let before = books.entries.values().cloned().collect();
        books.run = RunBooks { blueprint: books.run.blueprint.clone(), before, ..RunBooks::default() };
        books.tell(|| format!(" {operation:?} for a {}", std::any::type_name::<T>()));
        drop(books);
        let (judge, forever) =
            (self.judge.clone(), if self.scenario.is_threaded { MS * 600_000 } else { MS * 86_400_000 });
        let ending = self.process().0.block_on(async {
            let run = operation.start();
            for &way in ways {
                let (Way::CancelAt(moment) | Way::AbandonAt(moment)) = way else { continue };
                let handle = run.cancel_handle();
                tokio::spawn(async move {
                    sleep(Duration::from_millis(moment)).await;
                    if way == Way::AbandonAt(moment) { handle.abandon() } else { handle.cancel() }
                });
            }
            let ending = tokio::select! {
                biased;
                () = disk.crashed.notified() => return Ok(None),
                ending = timeout(forever, run) => ending.map_err(|_| "the run hangs"),
            };
            // Lets listeners hear their answers.
            for _ in (0..10_000).take_while(|_| judge.books().run.unanswered > 0) {
                sleep(MS).await;
            }
            ending.map(Some)
        });
        if !matches!(ending, Ok(Some(_))) {
            self.process = None;
        }
        self.cloud.calm();
        let mut books = self.judge.books();
        books.read_log();
        books.tell(|| format!("  ended: {:?}", ending.as_ref().map(|it| it.as_ref().map(|it| it.as_ref().map(drop)))));
        books.fault.clone().map_or(Ok(()), Err)?;
        verdict::calls_kept_apart(&books, self.scenario.parallel)?;
        if books.run.commits > 0 {
            let strays = books.strays();
            let lost = self.rescued.drain(..).find(|id| strays.iter().any(|it| id.as_str() == Some(&it.id())));
            ensure(lost.is_none(), || format!("no recovery file had {lost:?}"))?;
        }
        Ok(ending?)
    }

    fn play(&mut self, round: &Round) -> Result<Ending<Report>, String> {
        self.judge.books().tell(|| format!("{round:?}"));
        self.meddle(round)?;
        let blueprint = Arc::new(self.blueprint(round));
        self.judge.books().run = RunBooks { blueprint, ..RunBooks::default() };
        let plan = match round.has(Way::Planned).then(|| self.preview(round)).transpose()?.transpose() {
            Ok(plan) => plan,
            Err(error) => return Ok(Some(Err(error))),
        };
        if let Some(plan) = plan.clone().filter(|_| round.has(Way::Waits)) {
            let books = self.judge.books();
            let (blueprint, seen) = (books.run.blueprint.clone(), books.entries.clone());
            let reads = || books.run.calls.iter().filter(|call| call.method == Method::Read);
            let mut read = self.cloud.things();
            read.retain(|thing| reads().any(|call| call.id.as_str() == Some(&thing.id())));
            let imports = books.run.calls.iter().filter(|call| call.method == Method::Import);
            let mut looked_up =
                Vec::from_iter(imports.filter_map(|it| Some((label_of(&it.urn), it.id.as_str()?.into()))));
            looked_up.retain(|(_, id)| self.cloud.things().iter().any(|thing| thing.id() == *id));
            self.waiting.push(Waiting { round: round.clone(), blueprint, plan, seen, read, looked_up });
            return Ok(None);
        }
        let ending = self.apply(round, plan.as_ref())?;
        self.review(round, &ending, plan.as_ref()).map(|()| ending)
    }

    fn apply_waiting_plans(&mut self) -> Verdict {
        let mut plans = std::mem::take(&mut self.waiting);
        fastrand::Rng::with_seed(self.scenario.seed).shuffle(&mut plans);
        for waiting in plans {
            let Waiting { round, blueprint, plan, .. } = &waiting;
            self.judge.books().tell(|| format!("the plan of {round:?}"));
            self.judge.books().run = RunBooks { blueprint: blueprint.clone(), ..RunBooks::default() };
            let things = self.cloud.things();
            let ending = self.apply(round, Some(plan))?;
            ending.iter().for_each(|ending| self.tell(ending.as_ref()));
            self.excuse_unchecked_deletes(round, &ending);
            self.has_drifted |= round.has(Way::Refresh) || round.has(Way::OnlyRefresh);
            let books = self.judge.books();
            let overtaken = waiting.overtaken(&books.run.before, &things);
            let run = Run { books: &books, round, plan: Some(plan), is_preview: false, overtaken };
            match &ending {
                Some(Err(error)) if is_refused_as_stale(report_of(error)?) => {
                    waiting.review_refusal(&books)?;
                    run.explain_errors_but(Some(Code::StalePlan), report_of(error)?)?;
                    continue;
                }
                Some(Err(error)) => run.explain_errors(report_of(error)?)?,
                Some(Ok(report)) => verdict::held_nothing_back(&books, plan, report, round.has(Way::Listening))?,
                None => {}
            }
            verdict::kept_to(&books, plan)?;
            run.explain_refusals()?;
            waiting.review_acceptance(&books)?;
        }
        Ok(())
    }

    fn apply(&mut self, round: &Round, plan: Option<&Plan>) -> Result<Ending<Report>, String> {
        let operation = plan.cloned().into_iter().fold(self.operation(round), Operation::plan);
        for way in &round.ways {
            match *way {
                Way::Spoil(label, method, fault) => {
                    let urn = self.urns.iter().rfind(|urn| label_of(urn) == label);
                    urn.inspect(|urn| self.cloud.inject(urn.name(), method, fault));
                }
                Way::FaultPercent(percent) => self.cloud.set_fault_rate(f64::from(percent) / 100.0),
                _ => {}
            }
        }
        self.run(operation, &round.ways)
    }

    fn preview(&mut self, round: &Round) -> Result<Result<Plan, Error>, String> {
        let operation = self.operation(round).preview();
        let plan = self.run(operation, &[])?.expect("nothing befalls a preview");
        self.tell(plan.as_ref().map(Plan::report));
        verdict::changed_nothing(&self.judge.books())?;
        match plan {
            Ok(plan) if round.has(Way::Saved) => {
                let (runtime, stack) = self.process();
                let loaded = runtime.block_on(async { stack.load_plan(&stack.save_plan(&plan).await?).await });
                loaded.map(Ok).map_err(|error| format!("a plan cannot be saved and loaded: {error}"))
            }
            Ok(plan) => Ok(Ok(plan)),
            Err(error) => {
                let preview =
                    Run { books: &self.judge.books(), round, plan: None, is_preview: true, overtaken: BTreeSet::new() };
                preview.explain_errors(report_of(&error)?).map(|()| Err(error))
            }
        }
    }

    fn review(&mut self, round: &Round, ending: &Ending<Report>, plan: Option<&Plan>) -> Verdict {
        ending.iter().for_each(|ending| self.tell(ending.as_ref()));
        self.excuse_unchecked_deletes(round, ending);
        let books = self.judge.books();
        plan.map_or(Ok(()), |plan| verdict::kept_to(&books, plan))?;
        let run = Run { books: &books, round, plan, is_preview: false, overtaken: BTreeSet::new() };
        run.explain_refusals()?;
        let Some(ending) = ending else { return Ok(()) };
        let report = ending.as_ref().map_or_else(report_of, Ok)?;
        verdict::answered_once(&books, report)?;
        run.explain_errors(report)?;
        kept_its_orders(&run, report)?;
        let only_holds_back = errors(report).all(|it| matches!(it.code, Code::CreateCutOff | Code::HeldBack));
        if let Some(plan) = plan.filter(|_| only_holds_back && !run.met_trouble()) {
            verdict::held_nothing_back(&books, plan, report, round.has(Way::Listening))?;
        }
        if ending.is_err() {
            if round.breaks_store() && !round.ways.iter().any(|way| matches!(way, Way::AbandonAt(_))) {
                let made = verdict::cleanly_created(&books).into_iter();
                self.rescued.extend(made.filter(|id| id.as_str().is_some_and(|id| !books.vanished.contains(id))));
            }
            return Ok(());
        }
        self.has_drifted &= round.is_partial() || !round.has(Way::Refresh);
        let may_differ = self.has_drifted || has_overwritten_entry(&books) || !books.creating().is_empty();
        if round.is_partial() || round.has(Way::OnlyRefresh) || may_differ {
            Ok(())
        } else if round.has(Way::Destroy) {
            ensure(books.entries.is_empty(), || "destroy left entries".into())
        } else {
            verdict::converged(&books, &self.cloud.things())
        }
    }

    /// A delete may take a namesake with another id. A run that stops before it has read that cannot know.
    fn excuse_unchecked_deletes(&self, round: &Round, ending: &Ending<Report>) {
        let mut books = self.judge.books();
        let met_trouble =
            Run { books: &books, round, plan: None, is_preview: false, overtaken: BTreeSet::new() }.met_trouble();
        if ending.is_none() || (met_trouble && matches!(ending, Some(Err(_)))) {
            let taken: Vec<String> = books.run.calls.iter().filter_map(|call| call.also_destroyed.clone()).collect();
            books.overwritten.extend(taken);
        }
    }

    fn tell(&self, ending: Result<&Report, &Error>) {
        self.judge.books().tell(|| {
            let report = ending.map_or_else(Error::report, Some).cloned().unwrap_or_default();
            let steps: Vec<_> = report
                .steps
                .iter()
                .map(|it| format!("{} {} {}", it.op(), it.urn().name(), it.status().name()))
                .collect();
            // That warning has the time of day in it, which no replay repeats.
            let said = report.diagnostics.iter().filter(|it| !it.message.contains("has not ended"));
            said.fold(format!("  {}", steps.join(", ")), |all, said| format!("{all}\n  {said}"))
        });
    }

    fn operation(&mut self, round: &Round) -> Operation<Report> {
        let program = self.judge.books().run.blueprint.program(round, &self.judge);
        let stack = &self.process().1;
        let operation = match () {
            () if round.has(Way::OnlyRefresh) => {
                stack.refresh().program(&program).provider_settings(ProviderSettings::Stored)
            }
            () if round.has(Way::Destroy) => {
                stack.destroy().program(&program).provider_settings(ProviderSettings::Stored)
            }
            () => stack.up(&program),
        };
        round.ways.iter().fold(operation, |operation, way| match way {
            Way::Refresh => operation.refresh(),
            Way::Target(label) => operation.target(format!("{label}-*")),
            Way::TargetDependents => operation.target_dependents(),
            Way::Exclude(label) => operation.exclude(format!("{label}-*")),
            Way::Replace(label) => operation.replace(format!("{label}-*")),
            Way::ContinueOnError => operation.continue_on_error(),
            _ => operation,
        })
    }

    fn blueprint(&mut self, round: &Round) -> Blueprint {
        let mut books = self.judge.books();
        Blueprint::new(&round.nodes, &mut self.urns, |node, urn, wanted| {
            let stored = books.entries.values().find(|entry| entry.urn == *urn && entry.status == Status::Live);
            if let Some(id) = stored.filter(|_| wanted == Trait::GetsOwn).and_then(|entry| entry.object.id.as_str()) {
                return id.into();
            }
            let owner = if wanted == Trait::Imports { node.label } else { '*' };
            let made = self.made_by_hand.entry(owner).or_insert_with(|| {
                let fixed =
                    node.traits.iter().filter_map(|it| if let Trait::Fixed(it) = *it { Some(it) } else { None });
                let inputs: Map = fixed.map(|fixed| ("fixed", i64::from(fixed))).collect();
                let id = self.cloud.add(urn, &inputs).expect("it refers to nothing");
                books.unowned.insert(id.clone());
                id
            });
            made.clone()
        })
    }

    /// What people do by hand before a round.
    fn meddle(&mut self, round: &Round) -> Verdict {
        for way in &round.ways {
            let (Way::Drift(label) | Way::Vanish(label)) = *way else { continue };
            let mut books = self.judge.books();
            let owned = books.entries.values().filter(|entry| label_of(&entry.urn) == label);
            let Some(id) = owned.filter_map(|entry| id_of(entry)).next_back().map(str::to_owned) else { continue };
            if *way == Way::Drift(label) {
                self.has_drifted |= self.cloud.drift(&id, "value", "drifted");
                continue;
            }
            books.vanished.extend(self.cloud.things().iter().map(Thing::id));
            self.has_drifted |= self.cloud.vanish(&id);
            self.cloud.things().iter().for_each(|thing| _ = books.vanished.remove(&thing.id()));
        }
        if round.has(Way::Resolve) && self.recovery_folder.is_none() { self.resolve() } else { Ok(()) }
    }

    /// Looks in the cloud for each create or update that was cut off, and tells the engine what is there.
    fn resolve(&mut self) -> Verdict {
        let entries = self.judge.books().entries.clone();
        for entry in entries.values().filter(|entry| entry.status == Status::Creating) {
            let id = self.judge.books().strays().iter().find(|thing| thing.urn == entry.urn).map(Thing::id);
            let urn = entry.urn.as_str();
            self.edit(|stack| id.as_ref().map_or_else(|| stack.resolve_absent(urn), |id| stack.resolve(urn, id)))?;
        }
        for entry in entries.values() {
            if self.judge.books().is_missing_after_update(entry) {
                self.edit(|stack| stack.resolve_absent(entry.urn.as_str()))?;
            }
        }
        Ok(())
    }

    fn edit(&mut self, edit: impl FnOnce(&Stack) -> Operation<Report>) -> Verdict {
        let operation = edit(&self.process().1);
        let ending = self.run(operation, &[])?.expect("nothing befalls an edit");
        ending.map(drop).map_err(|error| format!("an edit of the state failed: {error}"))
    }

    /// Takes out of the last program what may be refused for good, and runs it with nothing going wrong.
    fn converge(&mut self, last: &Round) -> Verdict {
        let mut round = Round { nodes: last.nodes.clone(), ways: Vec::new() };
        let blueprint = self.blueprint(&round);
        for (node, part) in round.nodes.iter_mut().zip(&blueprint.parts) {
            node.traits.retain(|given| match given {
                Trait::Protect | Trait::Imports | Trait::GetsOwn => false,
                Trait::GetsForeign => part.region.is_null(),
                _ => true,
            });
        }

        // A further try follows a person's act, or a failure that `play` has found a reason for.
        for tries in 0..8 {
            round.ways.clear();
            round.ways.extend((self.has_drifted || has_overwritten_entry(&self.judge.books())).then_some(Way::Refresh));
            round.ways.extend((tries == 0 && self.scenario.seed.is_multiple_of(2)).then_some(Way::Planned));
            let protected = self
                .judge
                .books()
                .entries
                .values()
                .filter(|it| it.options.protect && it.status != Status::Creating)
                .map(|it| it.urn.clone())
                .collect::<Vec<_>>();
            protected.iter().try_for_each(|urn| self.edit(|stack| stack.unprotect(urn.as_str())))?;
            match self.play(&round)?.expect("nothing befalls the last run") {
                Ok(_) if !self.judge.books().creating().is_empty() => self.resolve()?,
                Ok(_) if has_overwritten_entry(&self.judge.books()) => {}
                Ok(_) => {
                    let plan = self.preview(&Round { ways: Vec::new(), ..round })?;
                    return ensure(plan.is_ok_and(|plan| !plan.report().has_changes()), || {
                        "there is more to do".into()
                    });
                }
                Err(error) if error.kind() == ErrorKind::Unresolved => self.resolve()?,
                Err(error) if error.code() == Code::CannotDeleteFirst => let_gets_wait_for_nothing(&mut round),
                Err(_) => {}
            }
        }
        Err("the last run never succeeds".into())
    }
}

/// What the refusal for a waiting `get` asks of a person.
fn let_gets_wait_for_nothing(round: &mut Round) {
    for get in round.nodes.iter_mut().filter(|node| node.has(Trait::GetsForeign)) {
        get.traits.retain(|given| !matches!(given, Trait::DependsOn(_) | Trait::Parent(_) | Trait::ProvidedBy(_)));
    }
}

/// A provider's fault may be reported ahead of the refusal.
fn is_refused_as_stale(report: &Report) -> bool {
    report.steps.is_empty() && errors(report).any(|error| error.code == Code::StalePlan)
}

fn report_of(error: &Error) -> Result<&Report, String> {
    let report = error.report().filter(|report| errors(report).next().is_some());
    report.ok_or_else(|| format!("an error is in no report: {error}"))
}

/// Whether a resource that is still in use has had its object overwritten, which only reading it can show.
fn has_overwritten_entry(books: &Books) -> bool {
    let live = books.entries.values().filter(|entry| entry.status == Status::Live);
    live.filter_map(|entry| entry.object.id.as_str()).any(|id| books.overwritten.contains(id))
}
