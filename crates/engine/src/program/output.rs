//! Values that come from other resources.

mod evaluate;
pub(super) mod typed;

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;
use stepwright_model::{Map, Path, Value};

use super::{BoxError, Resource};
use crate::reporter::Secrets;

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
    Part(Arc<Part>),
    Resolved(Arc<Resolved>),
    Derived(Arc<Derived>),
}

/// What a resource's outputs have at a path.
struct Part {
    resource: Resource,
    path: Path,
}

/// A value that was worked out elsewhere, by steps that we cannot repeat.
struct Resolved {
    value: Value,
    sources: Box<[Resource]>,
}

struct Derived {
    inputs: Box<[Output]>,
    sources: Box<[Resource]>,
    rule: Rule,
    value: Memo,
    /// Only if it is transient: its value with each transient part unknown.
    storable_value: Option<Box<Memo>>,
}

type Memo = OnceLock<Result<Value, Box<str>>>;
type Compute = dyn Fn(Vec<Value>) -> Result<Value, BoxError> + Send + Sync;

/// How a value is made from its inputs.
enum Rule {
    Compute(Box<Compute>),
    /// It is its one input, but unknown while a source of that has a change pending.
    UnlessChanging,
    /// It is its one input, which may not be stored.
    Transient,
}

impl Drop for Derived {
    // Dropping a long chain in the usual way would take a stack frame for each link.
    fn drop(&mut self) {
        let mut open = std::mem::take(&mut self.inputs).into_vec();
        while let Some(Output(form)) = open.pop() {
            if let Form::Derived(derived) = form
                && let Some(mut derived) = Arc::into_inner(derived)
            {
                open.extend(std::mem::take(&mut derived.inputs));
            }
        }
    }
}

impl Output {
    pub(super) fn of(resource: Resource, path: Path) -> Output {
        Output(Form::Part(Arc::new(Part { resource, path })))
    }

    pub(super) fn id_of(resource: Resource) -> Output {
        Output(Form::Id(resource))
    }

    /// A value that was already worked out from the outputs of `sources`.
    pub fn resolved(value: impl Into<Value>, sources: impl IntoIterator<Item = Resource>) -> Output {
        Output(Form::Resolved(Arc::new(Resolved { value: value.into(), sources: sources.into_iter().collect() })))
    }

    /// The result of `compute` on the values of `inputs`. It is given them as they are, so it must
    /// pass secret marks and unknowns on itself; [`map`](Self::map) does that for you.
    pub fn derive<F>(inputs: impl IntoIterator<Item = Output>, compute: F) -> Output
    where
        F: Fn(Vec<Value>) -> Result<Value, BoxError> + Send + Sync + 'static,
    {
        Output::by_rule(inputs.into_iter().collect(), Rule::Compute(Box::new(compute)))
    }

    fn by_rule(inputs: Box<[Output]>, rule: Rule) -> Output {
        let mut sources: Vec<Resource> = inputs.iter().flat_map(Output::sources).cloned().collect();
        sources.sort_unstable_by_key(Resource::serial);
        sources.dedup_by(|a, b| a.is(b));
        let is_transient = matches!(rule, Rule::Transient) || inputs.iter().any(Output::is_transient);
        let (value, storable_value) = (Memo::new(), is_transient.then(Box::default));
        Output(Form::Derived(Arc::new(Derived { inputs, sources: sources[..].into(), rule, value, storable_value })))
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
        if let Form::Part(part) = &self.0 {
            let path = part.path.segments().iter().chain(path.segments()).cloned().collect();
            return Output::of(part.resource.clone(), path);
        }
        self.then(move |value| {
            Ok(value.at(&path).ok_or_else(|| format!("{} has nothing at {path}", value.describe()))?)
        })
    }

    /// This value, marked secret.
    pub fn secret(&self) -> Output {
        self.then(|value| Ok(Value::secret(value)))
    }

    /// This value, as one that is stored neither in the state nor in a plan: a short-lived token, say. It is secret,
    /// and whatever is made from it is transient too.
    ///
    /// It may be a provider's setting, a function's argument, or an input that the provider calls
    /// [write-only](crate::provider::Planned::write_only). Anywhere else it is refused. A run that needs such
    /// a provider, a refresh or a destroy too, must be given the program.
    pub fn transient(&self) -> Output {
        Output::by_rule([self.clone()].into(), Rule::Transient)
    }

    /// The value, if it was made straight from one.
    pub fn as_constant(&self) -> Option<&Value> {
        match &self.0 {
            Form::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub(super) fn unless_changing(&self) -> Output {
        Output::by_rule([self.clone()].into(), Rule::UnlessChanging)
    }

    fn then(&self, compute: impl Fn(&Value) -> Result<Value, BoxError> + Send + Sync + 'static) -> Output {
        Output::derive([self.clone()], move |values| compute(&values[0]))
    }

    pub(crate) fn sources(&self) -> &[Resource] {
        match &self.0 {
            Form::Constant(_) => &[],
            Form::Id(resource) => std::slice::from_ref(resource),
            Form::Part(part) => std::slice::from_ref(&part.resource),
            Form::Resolved(resolved) => &resolved.sources,
            Form::Derived(derived) => &derived.sources,
        }
    }

    pub(crate) fn is_transient(&self) -> bool {
        match self.derived() {
            Some(derived) => derived.storable_value.is_some(),
            None => self.sources().iter().any(Resource::is_transient),
        }
    }

    fn derived(&self) -> Option<&Derived> {
        match &self.0 {
            Form::Derived(derived) => Some(derived),
            _ => None,
        }
    }

    /// The value, once its sources are answered. `secrets` learns of every secret on the way to it.
    pub(crate) fn evaluate(&self, secrets: &Secrets) -> Result<Value, String> {
        evaluate::value_of(self, evaluate::View::Whole, secrets)
    }

    /// The value, with each transient part unknown.
    pub(crate) fn evaluate_storable(&self, secrets: &Secrets) -> Result<Value, String> {
        evaluate::value_of(self, evaluate::View::Storable, secrets)
    }

    /// Once it is evaluated: the secret texts and numbers that it was worked out from.
    pub(crate) fn secret_operands(&self) -> Vec<Value> {
        evaluate::secret_operands(self)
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
