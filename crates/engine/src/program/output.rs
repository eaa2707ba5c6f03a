//! Values that come from other resources.

use std::borrow::Cow;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;
use stepwright_model::{Map, Path, Value};

use super::{BoxError, Registered, Resource};
use crate::wording::{listed, panic_message, suggestion};

/// A value that may be made from other resources' outputs. It carries their edges, their secrecy
/// and, in a preview, their being unknown. Anything that converts to a [`Value`] converts to one.
///
/// ```
/// # use stepwright::{Output, Resource};
/// fn address(database: &Resource) -> Output {
///     let parts = Output::list([database.output("host"), database.output("port")]);
///     parts.map(|(host, port): (String, u16)| format!("{host}:{port}"))
/// }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Output(Form);

#[derive(Clone)]
enum Form {
    Constant(Value),
    Id(Resource),
    Lazy(Arc<Lazy>),
}

enum Lazy {
    Part(Resource, Path),
    /// Worked out elsewhere from these resources, by steps that we cannot repeat.
    Resolved(Value, Vec<Resource>),
    /// Unknown while one of its sources has a change pending.
    Settled(Output),
    /// Boxed, since a large program has millions of the others.
    Derived(Box<Derived>),
}

struct Derived {
    inputs: Vec<Output>,
    sources: Vec<Resource>,
    compute: Box<Compute>,
    memo: OnceLock<Result<Value, String>>,
}

type Compute = dyn Fn(Vec<Value>) -> Result<Value, BoxError> + Send + Sync;

/// What resources are taken to have answered.
pub(crate) trait View {
    /// The answers are the real ones, so results may be remembered.
    const FINAL: bool;

    fn look<'a>(&'a self, resource: &'a Resource) -> Cow<'a, Registered>;
}

/// What resources did answer.
pub(crate) struct Actual;

impl View for Actual {
    const FINAL: bool = true;

    fn look<'a>(&'a self, resource: &'a Resource) -> Cow<'a, Registered> {
        resource.registered().map_or_else(|| Cow::Owned(Registered::unknown()), Cow::Borrowed)
    }
}

impl Output {
    pub(super) fn of(resource: Resource, path: Path) -> Output {
        Lazy::Part(resource, path).into_output()
    }

    pub(super) fn id_of(resource: Resource) -> Output {
        Output(Form::Id(resource))
    }

    /// A value that was already worked out from the outputs of `sources`.
    pub fn resolved(value: impl Into<Value>, sources: impl IntoIterator<Item = Resource>) -> Output {
        Lazy::Resolved(value.into(), sources.into_iter().collect()).into_output()
    }

    /// The result of `compute` on the values of `inputs`. It is given them as they are, so it must
    /// pass secret marks and unknowns on itself; [`map`](Self::map) does that for you.
    pub fn derive<F>(inputs: impl IntoIterator<Item = Output>, compute: F) -> Output
    where
        F: Fn(Vec<Value>) -> Result<Value, BoxError> + Send + Sync + 'static,
    {
        let inputs: Vec<Output> = inputs.into_iter().collect();
        let mut sources: Vec<Resource> = inputs.iter().flat_map(Output::sources).cloned().collect();
        sources.sort_unstable_by_key(Resource::serial);
        sources.dedup_by(|a, b| a.is(b));
        Lazy::Derived(Box::new(Derived { inputs, sources, compute: Box::new(compute), memo: OnceLock::new() }))
            .into_output()
    }

    /// A list of these. With [`map`](Self::map) on a tuple, it combines several outputs.
    pub fn list<T: Into<Output>>(items: impl IntoIterator<Item = T>) -> Output {
        Output::derive(items.into_iter().map(Into::into), |items| Ok(Value::list(items)))
    }

    /// A map of these.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), stepwright::Error> {
    /// # use stepwright::{Engine, Output, program, store::Memory};
    /// # let stack = Engine::builder().store(Memory::new()).build()?.stack("shop", "prod")?;
    /// let program = program(|cx| async move {
    ///     let password = Output::from("hunter2").secret();
    ///     Ok(cx.export("login", Output::from_entries([("user", "admin".into()), ("password", password)])))
    /// });
    /// let login = &stack.up(&program).await?.outputs["login"];
    /// assert_eq!(login.to_string(), r#"{"password":"[secret]","user":"admin"}"#);
    /// # Ok(()) }
    /// ```
    pub fn from_entries<K: Into<Arc<str>>, T: Into<Output>>(entries: impl IntoIterator<Item = (K, T)>) -> Output {
        let (keys, values): (Vec<Arc<str>>, Vec<Output>) =
            entries.into_iter().map(|(k, v)| (k.into(), v.into())).unzip();
        Output::derive(values, move |values| Ok(keys.iter().cloned().zip(values).collect::<Map>().into()))
    }

    /// The result of `change` on this value, read as a `T`. If any part of the value is unknown, so
    /// is the result, and `change` is not called; if any part is secret, so is the result.
    pub fn map<T: DeserializeOwned, U: Serialize>(&self, change: impl Fn(T) -> U + Send + Sync + 'static) -> Output {
        self.try_map(move |value| Ok(change(value)))
    }

    /// Like [`map`](Self::map), but an error fails whatever uses the result.
    pub fn try_map<T, U, F>(&self, change: F) -> Output
    where
        T: DeserializeOwned,
        U: Serialize,
        F: Fn(T) -> Result<U, BoxError> + Send + Sync + 'static,
    {
        self.then(move |value| {
            let result =
                if value.has_unknown() { Value::Unknown } else { Value::from_serde(&change(value.to_serde()?)?)? };
            Ok(result.secret_if(value.has_secret()))
        })
    }

    /// The part at `path`. It is an error if there is none.
    pub fn at(&self, path: Path) -> Output {
        if let Form::Lazy(lazy) = &self.0
            && let Lazy::Part(resource, so_far) = &**lazy
        {
            let path = so_far.segments().iter().chain(path.segments()).cloned().collect();
            return Output::of(resource.clone(), path);
        }
        self.then(move |value| {
            Ok(value.at(&path).ok_or_else(|| format!("{} has nothing at {path}", value.describe()))?)
        })
    }

    /// This value, marked secret.
    pub fn secret(&self) -> Output {
        self.then(|value| Ok(Value::secret(value)))
    }

    /// The value, if it was made straight from one.
    pub fn as_constant(&self) -> Option<&Value> {
        match &self.0 {
            Form::Constant(value) => Some(value),
            Form::Id(_) | Form::Lazy(_) => None,
        }
    }

    pub(super) fn unless_changing(&self) -> Output {
        Lazy::Settled(self.clone()).into_output()
    }

    fn then(&self, compute: impl Fn(&Value) -> Result<Value, BoxError> + Send + Sync + 'static) -> Output {
        Output::derive([self.clone()], move |values| compute(&values[0]))
    }

    pub(crate) fn sources(&self) -> &[Resource] {
        let lazy = match &self.0 {
            Form::Constant(_) => return &[],
            Form::Id(resource) => return std::slice::from_ref(resource),
            Form::Lazy(lazy) => lazy,
        };
        match &**lazy {
            Lazy::Part(resource, _) => std::slice::from_ref(resource),
            Lazy::Settled(output) => output.sources(),
            Lazy::Resolved(_, sources) => sources,
            Lazy::Derived(derived) => &derived.sources,
        }
    }

    pub(crate) fn evaluate<V: View>(&self, view: &V) -> Result<Value, String> {
        let lazy = match &self.0 {
            Form::Constant(value) => return Ok(value.clone()),
            Form::Id(resource) => return Ok(view.look(resource).output("id").cloned().unwrap_or_default()),
            Form::Lazy(lazy) => &**lazy,
        };
        match lazy {
            Lazy::Part(resource, path) => part(resource, &view.look(resource), path),
            Lazy::Resolved(value, sources) if V::FINAL || sources.is_empty() => Ok(value.clone()),
            Lazy::Resolved(..) => Ok(Value::Unknown),
            Lazy::Settled(output) if output.sources().iter().any(|it| view.look(it).changing) => Ok(Value::Unknown),
            Lazy::Settled(output) => output.evaluate(view),
            Lazy::Derived(derived) => {
                let Derived { inputs, compute, memo, .. } = &**derived;
                let work = || {
                    let values: Vec<Value> =
                        inputs.iter().map(|input| input.evaluate(view)).collect::<Result<_, _>>()?;
                    let secrets: Vec<Value> = values.iter().filter(|value| value.has_secret()).cloned().collect();
                    let computed = catch_unwind(AssertUnwindSafe(|| compute(values))).unwrap_or_else(|panic| {
                        Err(format!("working it out panicked: {}", panic_message(&*panic)).into())
                    });
                    computed.map_err(|error| crate::journal::redact(&error.to_string(), &secrets))
                };
                if V::FINAL { memo.get_or_init(work).clone() } else { work() }
            }
        }
    }
}

fn part(resource: &Resource, registered: &Registered, path: &Path) -> Result<Value, String> {
    let Some((_, rest)) = path.segments().split_first() else {
        return Ok(if registered.complete { registered.outputs.clone().into() } else { Value::Unknown });
    };
    let name = || resource.urn().name();
    let Some(output) = path.property().and_then(|property| registered.output(property)) else {
        let names = registered.outputs.keys();
        let has = if registered.outputs.is_empty() { "none".into() } else { listed(names.clone()) };
        let hint = suggestion(path.property().unwrap_or_default(), names);
        return Err(format!("{} has no output {path}; it has {has}{hint}", name()));
    };
    output.at(&rest.iter().cloned().collect()).ok_or_else(|| format!("{} has nothing at {path}", name()))
}

impl Lazy {
    fn into_output(self) -> Output {
        Output(Form::Lazy(Arc::new(self)))
    }
}

impl<T: Into<Value>> From<T> for Output {
    fn from(value: T) -> Output {
        Output(Form::Constant(value.into()))
    }
}

impl From<&Output> for Output {
    fn from(output: &Output) -> Output {
        output.clone()
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_constant() {
            Some(value) => f.debug_tuple("Output").field(value).finish(),
            None => f.debug_struct("Output").field("from", &self.sources()).finish(),
        }
    }
}
