//! Cases as data, and the one function that checks them.
//!
//! A case is a series of operations on one stack. Whatever follows an operation belongs to it: its
//! options, its faults and what it must do. It must succeed unless the case says that it fails.
//! In a list of steps or calls, `,` joins those that may come in any order, and `>` means "then".
//!
//! Each case runs twice: once previewing each operation and applying that plan, and once without.
//! A preview must change nothing and show the steps that follow. In both, the state must be whole
//! after every commit, and an intent must be stored before every change.

use std::sync::Arc;

use stepwright::{Error, ErrorKind, Operation, Report, Stack, Value};
use tokio::time::{sleep, timeout};

use super::seen::edges_of;
use super::{Fault, Rig, Seen, World, said, script, seconds, state_of, steps_of};

/// Makes a test of each `name: case;`.
macro_rules! cases {
    ($($name:ident: $case:expr;)+) => {$(
        #[tokio::test(start_paused = true)]
        async fn $name() {
            $crate::support::check($case).await;
        }
    )+};
}

type Text = &'static str;

#[derive(Default)]
pub(crate) struct Case {
    stages: Vec<Stage>,
    /// What happens outside the engine before the next operation.
    meddling: Vec<Meddling>,
    parallel: Option<usize>,
}

type Action = Box<dyn Fn(&Stack) -> Operation<Report>>;
type Meddling = Box<dyn Fn(&World)>;
type Expectation = Box<dyn Fn(&Seen, &World)>;

struct Stage {
    meddling: Vec<Meddling>,
    operation: Action,
    options: Vec<fn(Operation<Report>) -> Operation<Report>>,
    faults: Vec<(Text, usize, Fault)>,
    /// Whether it is previewed in the run with plans, and whether it is in the other.
    previewed: [bool; 2],
    interrupt: Option<(u64, bool)>,
    failure: Option<(ErrorKind, Text)>,
    refused_in_preview: bool,
    preview_steps: Option<Text>,
    preview_says: Option<Text>,
    expectations: Vec<Expectation>,
}

/// A case that starts with no state.
pub(crate) fn start() -> Case {
    Case::default()
}

/// A case that starts with this program deployed.
pub(crate) fn given(program: Text) -> Case {
    start().up(program)
}

/// Operations, and what happens between them.
impl Case {
    /// Every operation of the case has only this many slots.
    pub(crate) fn parallel(self, slots: usize) -> Case {
        Case { parallel: Some(slots), ..self }
    }

    pub(crate) fn run(mut self, operation: impl Fn(&Stack) -> Operation<Report> + 'static) -> Case {
        self.stages.push(Stage {
            meddling: std::mem::take(&mut self.meddling),
            operation: Box::new(operation),
            options: Vec::new(),
            faults: Vec::new(),
            previewed: [true, false],
            interrupt: None,
            failure: None,
            refused_in_preview: false,
            preview_steps: None,
            preview_says: None,
            expectations: Vec::new(),
        });
        self
    }

    pub(crate) fn up(self, program: Text) -> Case {
        self.run(move |stack| stack.up(&script(program)))
    }

    pub(crate) fn refresh(self) -> Case {
        self.run(Stack::refresh)
    }

    pub(crate) fn destroy(self) -> Case {
        self.run(Stack::destroy)
    }

    pub(crate) fn edit(self, edit: fn(&Stack) -> Operation<Report>) -> Case {
        self.run(edit).unplanned()
    }

    /// Someone else makes or changes an object, giving it the properties of this JSON.
    pub(crate) fn outside(mut self, id: Text, json: Text) -> Case {
        let properties = Value::from_json(json).unwrap().as_map().cloned().unwrap();
        self.meddling.push(Box::new(move |world| {
            let mut facts = world.facts();
            let object = facts.objects.entry(id.into()).or_default();
            *object = object.merged(&properties);
        }));
        self
    }

    /// Providers with this `token` stop working.
    pub(crate) fn revoke(mut self, token: Text) -> Case {
        self.meddling.push(Box::new(move |world| world.facts().revoked.push(token.into())));
        self
    }

    /// Someone else deletes an object.
    pub(crate) fn vanish(mut self, id: Text) -> Case {
        self.meddling.push(Box::new(move |world| drop(world.facts().objects.remove(id).unwrap())));
        self
    }
}

/// How the last operation is run.
impl Case {
    fn last(mut self, change: impl FnOnce(&mut Stage)) -> Case {
        change(self.stages.last_mut().unwrap());
        self
    }

    pub(crate) fn with(self, option: fn(Operation<Report>) -> Operation<Report>) -> Case {
        self.last(|stage| stage.options.push(option))
    }

    pub(crate) fn fault(self, call: Text, fault: Fault) -> Case {
        self.fault_times(call, usize::MAX, fault)
    }

    pub(crate) fn fault_times(self, call: Text, times: usize, fault: Fault) -> Case {
        self.last(|stage| stage.faults.push((call, times, fault)))
    }

    /// This call fails outright, and so does the operation.
    pub(crate) fn failing(self, call: Text) -> Case {
        self.fault(call, Fault::Fail).fails("the cloud said no")
    }

    /// This call is done but never confirmed, so its change stays pending.
    pub(crate) fn losing(self, call: Text) -> Case {
        self.fault(call, Fault::Unconfirmed).fails("the connection was lost")
    }

    pub(crate) fn planned(self) -> Case {
        self.last(|stage| stage.previewed = [true; 2])
    }

    pub(crate) fn unplanned(self) -> Case {
        self.last(|stage| stage.previewed = [false; 2])
    }

    pub(crate) fn cancelled_after(self, seconds: u64) -> Case {
        self.last(|stage| stage.interrupt = Some((seconds, false))).fails_as(ErrorKind::Cancelled, "")
    }

    pub(crate) fn abandoned_after(self, seconds: u64) -> Case {
        self.last(|stage| stage.interrupt = Some((seconds, true))).fails_as(ErrorKind::Cancelled, "")
    }
}

/// What the last operation must do.
impl Case {
    /// It fails, and its diagnostics hold each part of `words`, where `…` divides parts.
    pub(crate) fn fails_as(self, kind: ErrorKind, words: Text) -> Case {
        self.last(|stage| stage.failure = Some((kind, words)))
    }

    pub(crate) fn fails(self, words: Text) -> Case {
        self.fails_as(ErrorKind::Failed, words)
    }

    /// It fails as invalid, and so does its preview.
    pub(crate) fn refused(self, words: Text) -> Case {
        self.fails_as(ErrorKind::Invalid, words).last(|stage| stage.refused_in_preview = true)
    }

    pub(crate) fn says(self, words: Text) -> Case {
        self.then(move |seen| assert_says(&seen.report, words))
    }

    pub(crate) fn never_says(self, words: Text) -> Case {
        self.then(move |seen| assert!(!said(&seen.report).contains(words), "it said {words:?}"))
    }

    /// Nothing that it showed or stored has this text in the open.
    pub(crate) fn hides(self, text: Text) -> Case {
        self.then(move |seen| {
            let open = format!("{:?} {:?} {}", seen.report, seen.after, seen.written);
            let leak = open.find(text).map(|at| open.get(at.saturating_sub(120)..at + text.len()));
            assert_eq!(leak, None);
        })
    }

    /// It deletes no object, whatever else it does.
    pub(crate) fn deletes_nothing(self) -> Case {
        self.then(|seen| assert_eq!(seen.count("delete "), 0, "something was deleted"))
    }

    /// The first call has ended before the second begins.
    pub(crate) fn orders(self, first: Text, second: Text) -> Case {
        self.then(move |seen| {
            let ended = seen.call(first).ended;
            assert!(ended.is_some_and(|it| it <= seen.call(second).began), "{second} did not wait for {first}");
        })
    }

    pub(crate) fn preview_says(self, words: Text) -> Case {
        self.last(|stage| stage.preview_says = Some(words))
    }

    /// Its preview shows these steps, which may be more than follow.
    pub(crate) fn previews(self, steps: Text) -> Case {
        self.last(|stage| stage.preview_steps = Some(steps))
    }

    pub(crate) fn steps(self, expected: Text) -> Case {
        self.then(move |seen| assert_in_order(&steps_of(&seen.report), expected))
    }

    /// It makes these changes and no others. One that comes "then" starts after the last has ended.
    pub(crate) fn calls(self, expected: Text) -> Case {
        self.then(move |seen| {
            let changes: Vec<_> = seen.calls.iter().filter(|call| call.is_change()).collect();
            assert_in_order(&changes.iter().map(|call| call.text.clone()).collect::<Vec<_>>(), expected);
            let mut ended = 0;
            for group in groups(expected) {
                let overlaps = |next: usize| changes[..ended].iter().any(|it| it.ended > Some(changes[next].began));
                assert!(!(ended..ended + group.len()).any(overlaps), "{group:?} began too early");
                ended += group.len();
            }
        })
    }

    pub(crate) fn state(self, expected: Text) -> Case {
        self.then(move |seen| assert_in_order(&state_of(&seen.after), expected))
    }

    pub(crate) fn edges(self, expected: Text) -> Case {
        self.then(move |seen| assert_in_order(&edges_of(&seen.after), expected))
    }

    /// It leaves the real objects and the state exactly as they were.
    pub(crate) fn changes_nothing(self) -> Case {
        self.calls("").then(|seen| assert_eq!(seen.after, seen.before))
    }

    pub(crate) fn objects(self, expected: Text) -> Case {
        self.last(|stage| stage.expectations.push(Box::new(move |_, world| assert_in_order(&world.ids(), expected))))
    }

    pub(crate) fn then(self, expectation: impl Fn(&Seen) + 'static) -> Case {
        self.last(|stage| stage.expectations.push(Box::new(move |seen, _| expectation(seen))))
    }
}

pub(crate) async fn check(case: Case) {
    for way in 0..2 {
        let rig = Rig::with(|engine| match case.parallel {
            Some(slots) => engine.parallel(slots),
            None => engine,
        });
        for (place, stage) in case.stages.iter().enumerate() {
            println!("operation {}, {} a plan", place + 1, if stage.previewed[way] { "with" } else { "without" });
            timeout(seconds(86_400), stage.check(&rig, stage.previewed[way])).await.expect("the run hangs");
        }
    }
}

impl Stage {
    async fn check(&self, rig: &Rig, previewed: bool) {
        self.meddling.iter().for_each(|meddle| meddle(&rig.world));
        rig.world.facts().faults = self.faults.iter().map(|(call, n, it)| (call.to_string(), *n, it.clone())).collect();
        let before = rig.stack.snapshot().await.unwrap();
        let (mut operation, mut shown) = (self.operation(&rig.stack), None);
        if previewed && let Some(plan) = self.preview(rig).await {
            shown = plan.is_complete().then(|| steps_of(plan.report()));
            operation = operation.plan(plan);
        }
        rig.store.take_batches();
        rig.world.facts().calls.clear();
        let result = self.finish(operation).await;
        let report = result.as_ref().unwrap_or_else(|error| error.report().unwrap()).clone();
        println!("  {:?}\n{}", steps_of(&report), said(&report));
        self.check_result(result.err());
        if let (Some(shown), None, None) = (shown, self.failure, self.preview_steps) {
            assert_in_order(&shown, &steps_of(&report).join(","));
        }
        let batches = rig.store.take_batches();
        let names = batches.iter().flat_map(|batch| batch.puts.iter().map(|row| &row.name).chain(&batch.deletes));
        let entries_written = names.filter(|name| name.starts_with("s/e/")).count();
        let rows = batches.iter().flat_map(|batch| &batch.puts);
        let written = rows.map(|row| String::from_utf8_lossy(&row.bytes)).collect();
        let after = rig.stack.snapshot().await.unwrap();
        let seen = Seen { report, before, after, calls: rig.world.calls(""), entries_written, written };
        self.expectations.iter().for_each(|expectation| expectation(&seen, &rig.world));
    }

    fn operation(&self, stack: &Stack) -> Operation<Report> {
        self.options.iter().fold((self.operation)(stack), |operation, option| option(operation))
    }

    async fn preview(&self, rig: &Rig) -> Option<stepwright::Plan> {
        rig.store.take_batches();
        rig.world.facts().calls.clear();
        let result = self.operation(&rig.stack).preview().await;
        assert_eq!(rig.store.take_batches(), Vec::<Arc<_>>::new(), "a preview wrote");
        assert!(!rig.world.calls("").iter().any(|call| call.is_change()), "a preview changed something");
        let report = result.as_ref().map_or_else(|error| error.report().unwrap(), |plan| plan.report());
        println!("  preview: {:?}\n{}", steps_of(report), said(report));
        self.preview_says.inspect(|words| assert_says(report, words));
        self.preview_steps.inspect(|steps| assert_in_order(&steps_of(report), steps));
        assert!(result.is_err() || !self.refused_in_preview, "the preview was not refused");
        result.map_err(|error| self.check_result(Some(error))).ok()
    }

    async fn finish(&self, operation: Operation<Report>) -> Result<Report, Error> {
        let run = operation.start();
        if let Some((after, abandon)) = self.interrupt {
            // Between the whole seconds at which calls begin and end.
            sleep(seconds(after) + seconds(1) / 2).await;
            if abandon { run.cancel_handle().abandon() } else { run.cancel() }
        }
        run.await
    }

    fn check_result(&self, error: Option<Error>) {
        assert_eq!(error.as_ref().map(Error::kind), self.failure.map(|(kind, _)| kind), "{error:?}");
        if let Some((error, (_, words))) = error.zip(self.failure) {
            assert_says(error.report().unwrap(), words);
        }
    }
}

fn assert_says(report: &Report, words: &str) {
    let said = said(report);
    assert!(words.split('…').all(|part| said.contains(part.trim())), "expected {words:?} in {said:?}");
}

fn groups(text: &str) -> Vec<Vec<&str>> {
    text.split(" > ").map(|group| group.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()).collect()
}

fn assert_in_order(actual: &[String], expected: &str) {
    let mut rest = actual.iter().map(String::as_str);
    let fits = groups(expected).into_iter().all(|mut group| {
        let mut taken: Vec<&str> = rest.by_ref().take(group.len()).collect();
        taken.sort_unstable();
        group.sort_unstable();
        taken == group
    });
    assert!(fits && rest.next().is_none(), "expected {expected:?}, found {actual:?}");
}
