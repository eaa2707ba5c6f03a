//! The conformance suite for providers.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use stepwright::model::{Entry, package_of};
use stepwright::provider::{self, Call, Factory, Provider, ProviderErrorKind, ReadRequest, SettingsRequest};
use stepwright::store::Memory;
use stepwright::{Answer, Engine, Error, Map, Program, Registered, Report, Stack, Value, async_trait, program};
use stepwright_internal::first_departure;

const NAME: &str = "checked";

/// Checks that `provider` keeps the promises of [`Provider`] for one type, by driving the real engine.
///
/// It creates a resource from the first set of `inputs`, updates or replaces it with each later
/// one, and destroys it. Relative paths start at `folder`. The objects are real; if a check fails,
/// it still tries to destroy them. To look at the provider afterwards, give an [`Arc`] of it.
///
/// | Promise | How it is checked |
/// |---|---|
/// | A preview changes nothing | The object reads the same afterwards, and the plan can still be applied |
/// | A plan can do without a value | The preview is made again with each input unknown in turn, as a reference leaves it |
/// | A plan comes true | The id and every output that it showed as known are what applying it gives |
/// | A change converges | Reading finds no drift, and the same inputs then plan no change |
/// | What is deleted is gone | It reads as `None`, where the provider can read |
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// # use stepwright::Map;
/// # use stepwright_builtin::Builtin;
/// let folder = tempfile::tempdir().unwrap();
/// let note = |content| Map::from([("path", "note.txt"), ("content", content)]);
/// stepwright_testkit::check_provider(Builtin, &folder, "builtin:File", [note("a"), note("b")]).await;
/// # }
/// ```
///
/// # Panics
///
/// If there are no inputs, and at the first promise that the provider breaks, naming it.
pub async fn check_provider(
    provider: impl Provider,
    folder: impl AsRef<Path>,
    type_name: &str,
    inputs: impl IntoIterator<Item = Map>,
) {
    let inputs: Vec<Map> = inputs.into_iter().collect();
    assert!(!inputs.is_empty(), "checking a provider takes at least one set of inputs");
    let provider: Arc<dyn Provider> = Arc::new(provider);
    let engine = Engine::builder().store(Memory::new()).factory(package_of(type_name), Lent(provider.clone()));
    let stack = engine.build().and_then(|engine| engine.stack("check", "check")).expect("the engine has a store");
    let checker = Checker { provider, stack: stack.in_folder(folder), type_name };
    let verdict = checker.life(&inputs).await;
    let cleared = checker.stack.destroy().await;
    checker.stack.engine().shutdown().await;
    if let Err(broken) = verdict {
        let left = cleared.err().map(|error| format!("; an object may be left, since destroying failed: {error}"));
        panic!("{type_name}: {broken}{}", left.unwrap_or_default());
    }
}

/// A promise that was broken, in words.
type Verdict<T = ()> = Result<T, String>;

struct Checker<'a> {
    provider: Arc<dyn Provider>,
    stack: Stack,
    type_name: &'a str,
}

impl Checker<'_> {
    async fn life(&self, inputs: &[Map]) -> Verdict {
        for inputs in inputs {
            self.change_to(inputs).await.map_err(|broken| format!("with the inputs {inputs}, {broken}"))?;
        }
        let last = self.stored().await?;
        self.stack.destroy().await.map_err(failed("destroying"))?;
        self.is_gone(last).await
    }

    async fn change_to(&self, inputs: &Map) -> Verdict {
        let (program, answer) = self.program_of(inputs);
        let old = self.stored().await?;
        let plan = self.stack.preview(&program).await.map_err(failed("previewing"))?;
        let promised = answer.lock().take();
        self.has_no_drift("a preview changed the object").await?;
        self.plans_on_unknowns(inputs).await?;
        self.stack.up(&program).plan(plan).await.map_err(failed("applying the plan"))?;
        let made = answer.lock().take();
        promised.zip(made).map_or(Ok(()), |(promised, made)| came_true(&promised, &made))?;

        self.has_no_drift("the object does not read as it was applied").await?;
        for refreshed in [false, true] {
            if refreshed {
                self.stack.refresh().await.map_err(failed("refreshing"))?;
            }
            let again = self.stack.preview(&program).await.map_err(failed("previewing again"))?;
            is_unchanged(again.report())?;
        }
        // An object that was replaced by a namesake reads as its successor.
        let new = self.stored().await?;
        let is_another = |old: &Arc<Entry>| {
            new.as_ref().is_some_and(|new| new.created != old.created && !new.object.id.equivalent(&old.object.id))
        };
        self.is_gone(old.filter(is_another)).await
    }

    async fn plans_on_unknowns(&self, inputs: &Map) -> Verdict {
        for name in inputs.keys() {
            let (program, _) = self.program_of(&inputs.with(name.clone(), Value::Unknown));
            self.stack.preview(&program).await.map_err(|error| {
                format!(
                    "previewing failed while `{name}` is unknown, as it is when it refers to a resource that is yet \
                     to be made: {error}; in `plan`, use `PlanRequest::check::<T>()` in place of `to_serde`"
                )
            })?;
        }
        Ok(())
    }

    /// A program of the one resource, and where it leaves the answer that it gets.
    fn program_of(&self, inputs: &Map) -> (Program, Arc<Mutex<Option<Registered>>>) {
        let answer = Arc::<Mutex<_>>::default();
        let parts = (self.type_name.to_owned(), inputs.clone(), answer.clone());
        let program = program(move |cx| {
            let (type_name, inputs, answer) = parts.clone();
            async move {
                let resource = cx.resource(&type_name, NAME).set_all(inputs).declare()?;
                if let Answer::Done(registered) = cx.answer(&resource).await {
                    *answer.lock() = Some(registered);
                }
                Ok(())
            }
        });
        (program, answer)
    }

    async fn stored(&self) -> Verdict<Option<Arc<Entry>>> {
        let snapshot = self.stack.snapshot().await.map_err(failed("loading the state"))?;
        Ok(snapshot.named(NAME).next().cloned())
    }

    async fn has_no_drift(&self, otherwise: &str) -> Verdict {
        let plan = self.stack.refresh().preview().await.map_err(failed("reading"))?;
        plan.report().drift.first().map_or(Ok(()), |drift| match drift.diff().first() {
            Some(difference) => {
                let [stored, read] = [&difference.before, &difference.after].map(|it| it.clone().unwrap_or_default());
                Err(format!("{otherwise}: {} was {stored}, and reads as {read}", difference.path))
            }
            None => Err(format!("{otherwise}: it is gone")),
        })
    }

    async fn is_gone(&self, deleted: Option<Arc<Entry>>) -> Verdict {
        let Some(entry) = deleted else { return Ok(()) };
        let request = ReadRequest::new(entry.urn.clone(), entry.object.clone(), entry.inputs.clone());
        match self.provider.read(request, &Call::new(self.stack.folder(), "")).await {
            Ok(Some(found)) if found.object.id.as_str() != Some("") => {
                Err(format!("the deleted object {} can still be read", entry.object.id))
            }
            Err(error) if error.kind() != ProviderErrorKind::Unsupported => {
                Err(format!("reading a deleted object must give `None`, and it failed: {error}"))
            }
            _ => Ok(()),
        }
    }
}

fn failed(doing: &str) -> impl Fn(Error) -> String {
    move |error| format!("{doing} failed: {error}")
}

fn came_true(promised: &Registered, made: &Registered) -> Verdict {
    let shown = made.outputs.filtered(|name, _| promised.complete || promised.outputs.contains(name));
    let with_id = |outputs: &Map, of: &Registered| Map::from([("id", &of.id)]).merged(outputs);
    let sides = [with_id(&promised.outputs, promised), with_id(&shown, made)];
    let Some(path) = first_departure(&sides[0], &sides[1]) else { return Ok(()) };
    let [planned, actual] = sides.map(|side| Value::from(side).at(&path).unwrap_or_default());
    Err(format!("the plan did not come true: {path} was planned as {planned}, and is {actual}"))
}

fn is_unchanged(report: &Report) -> Verdict {
    let steps = report.steps.iter().filter(|step| step.urn().name() == NAME);
    let steps: Vec<&str> = steps.map(|step| step.op().name()).collect();
    match report.has_changes() {
        true => Err(format!("the change does not converge: the same inputs then plan {}", steps.join(", "))),
        false => Ok(()),
    }
}

/// Gives the engine a provider that the checker uses too.
struct Lent(Arc<dyn Provider>);

#[async_trait]
impl Factory for Lent {
    async fn configure(&self, _: SettingsRequest, _: &Call) -> provider::Result<Arc<dyn Provider>> {
        Ok(self.0.clone())
    }
}
