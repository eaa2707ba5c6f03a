//! What the engine asks of whatever makes real resources.
//!
//! A [`Provider`] first plans a change, then applies that plan. The defaults plan by comparing
//! inputs, so a simple provider needs only [`create`](Provider::create),
//! [`update`](Provider::update) and [`delete`](Provider::delete). One that takes settings is made
//! by a [`Factory`], and a [`Plugins`] finds factories by package name.

mod call;
mod environment;
mod error;
mod factory;
mod messenger;
mod plan_request;
mod planned;
mod request;

use std::sync::Arc;

use async_trait::async_trait;
use stepwright_model::{Map, Object};

pub(crate) use call::CallingRun;
pub use call::{Call, Note};
pub use environment::Environment;
pub use error::{ProviderError, ProviderErrorKind};
pub use factory::{CheckedSettings, Factory, Package, Plugins, SettingsRequest};
pub use messenger::Messenger;
pub use plan_request::PlanRequest;
pub use planned::{Action, Planned};
pub use request::{
    CreateRequest, DeleteRequest, Found, ImportRequest, InvokeRequest, ReadRequest, SearchRequest, UpdateRequest,
};

/// What a provider's method returns.
pub type Result<T, E = ProviderError> = std::result::Result<T, E>;

/// Makes, changes, reads and deletes the resources of one package.
///
/// Calls for different resources run at once; calls for one resource never overlap. Only `create`,
/// `update` and `delete` may change anything real, and a preview never calls them.
///
/// ```
/// use stepwright::provider::{Call, CreateRequest, DeleteRequest, Provider, Result, UpdateRequest};
/// use stepwright::{Object, async_trait};
///
/// struct Greetings;
///
/// #[async_trait]
/// impl Provider for Greetings {
///     async fn create(&self, request: CreateRequest, _: &Call) -> Result<Object> {
///         let name: String = request.inputs["name"].to_serde()?;
///         Ok(request.object(&name).with("text", format!("Hello, {name}")))
///     }
///
///     async fn update(&self, request: UpdateRequest, _: &Call) -> Result<Object> {
///         let name: String = request.inputs["name"].to_serde()?;
///         Ok(request.object().with("text", format!("Hello, {name}")))
///     }
///
///     async fn delete(&self, _: DeleteRequest, _: &Call) -> Result<()> {
///         Ok(())
///     }
/// }
/// ```
#[async_trait]
pub trait Provider: Send + Sync + 'static {
    /// Checks the inputs, and says what applying them would do. In a preview they may hold
    /// unknowns. The default is [`PlanRequest::by_inputs`].
    async fn plan(&self, request: PlanRequest, _call: &Call) -> Result<Planned> {
        Ok(request.by_inputs())
    }

    /// Makes the object that was planned.
    async fn create(&self, request: CreateRequest, call: &Call) -> Result<Object>;

    /// Changes an object as was planned.
    async fn update(&self, request: UpdateRequest, call: &Call) -> Result<Object>;

    /// Lets a preview refuse a delete, or warn of it, before what depends on the object is gone. Called only if the
    /// provider's factory [says so](Factory::plans_deletes), and not for a delete ahead of a replacement.
    async fn plan_delete(&self, _request: DeleteRequest, _call: &Call) -> Result<()> {
        Ok(())
    }

    /// Deletes an object.
    async fn delete(&self, request: DeleteRequest, call: &Call) -> Result<()>;

    /// Looks at a known object as it is now; `None` if it is gone. Without this, a refresh notices
    /// nothing, and a change that a crash cut off is made again.
    async fn read(&self, _request: ReadRequest, _call: &Call) -> Result<Option<Found>> {
        Err(ProviderError::unsupported("reading a resource"))
    }

    /// Looks up an object by id alone, for `import`, `get` and [`resolve`](crate::Stack::resolve); `None` if there is none.
    async fn import(&self, _request: ImportRequest, _call: &Call) -> Result<Option<Found>> {
        Err(ProviderError::unsupported("looking a resource up by its id"))
    }

    /// Looks for the object of a create that was cut off; `None` if there surely is none. Without this, or if it is
    /// [unsupported](ProviderError::unsupported) for a type, the engine tries to import the names among the inputs.
    async fn search(&self, _request: SearchRequest, _call: &Call) -> Result<Option<Found>> {
        Err(ProviderError::unsupported("searching for an object"))
    }

    /// Brings a stored object up to this version of the provider; `None` if it is already. Called
    /// before a stored object is planned, read or deleted.
    async fn upgrade(&self, _request: ReadRequest, _call: &Call) -> Result<Option<Found>> {
        Ok(None)
    }

    /// Calls a function or reads a data source. The arguments are wholly known.
    async fn invoke(&self, _request: InvokeRequest, _call: &Call) -> Result<Map> {
        Err(ProviderError::unsupported("calling a function"))
    }

    /// What is certain of a function's result when a preview has to leave the call for later. The
    /// arguments may hold unknowns. Whatever is left out is unknown, and by default all is.
    async fn plan_invoke(&self, _request: InvokeRequest, _call: &Call) -> Result<Map> {
        Ok(Map::new())
    }

    /// Answers a message that a program [relays](crate::Context::relay) to it, in a notation that the two share. It
    /// may call back into the program, and so have resources declared.
    async fn relay(&self, method: &str, _message: Vec<u8>, _call: &Call) -> Result<Vec<u8>> {
        Err(ProviderError::unsupported(method))
    }

    /// Whether a create of this type may be repeated with the same
    /// [idempotency key](Call::idempotency_key) and never make a second object. If so, the engine
    /// finishes a create that a crash cut off; if not, a person must resolve it.
    fn repeats_creates_safely(&self, _type_name: &str) -> bool {
        false
    }

    /// Whether it knows which of its settings are secret, and itself marks whatever an object of this type repeats of
    /// them. If not, the engine marks each output that has the text of one.
    fn marks_secret_settings(&self, _type_name: &str) -> bool {
        false
    }

    /// Asks the calls under way to return early. Called once every run that uses this provider is
    /// cancelled; each call also learns of its own run's cancellation through [`Call`].
    async fn cancel(&self) {}

    /// False once the provider can serve no more calls, so that the engine makes another.
    fn is_alive(&self) -> bool {
        true
    }

    /// Lets go of what the provider holds. Called when no run uses it any more, and only on a
    /// provider that a [`Factory`] made.
    async fn close(&self) {}
}

#[async_trait]
impl<P: Provider + ?Sized> Provider for Arc<P> {
    async fn plan(&self, request: PlanRequest, call: &Call) -> Result<Planned> {
        (**self).plan(request, call).await
    }

    async fn create(&self, request: CreateRequest, call: &Call) -> Result<Object> {
        (**self).create(request, call).await
    }

    async fn update(&self, request: UpdateRequest, call: &Call) -> Result<Object> {
        (**self).update(request, call).await
    }

    async fn plan_delete(&self, request: DeleteRequest, call: &Call) -> Result<()> {
        (**self).plan_delete(request, call).await
    }

    async fn delete(&self, request: DeleteRequest, call: &Call) -> Result<()> {
        (**self).delete(request, call).await
    }

    async fn read(&self, request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        (**self).read(request, call).await
    }

    async fn import(&self, request: ImportRequest, call: &Call) -> Result<Option<Found>> {
        (**self).import(request, call).await
    }

    async fn search(&self, request: SearchRequest, call: &Call) -> Result<Option<Found>> {
        (**self).search(request, call).await
    }

    async fn upgrade(&self, request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        (**self).upgrade(request, call).await
    }

    async fn invoke(&self, request: InvokeRequest, call: &Call) -> Result<Map> {
        (**self).invoke(request, call).await
    }

    async fn plan_invoke(&self, request: InvokeRequest, call: &Call) -> Result<Map> {
        (**self).plan_invoke(request, call).await
    }

    async fn relay(&self, method: &str, message: Vec<u8>, call: &Call) -> Result<Vec<u8>> {
        (**self).relay(method, message, call).await
    }

    fn repeats_creates_safely(&self, type_name: &str) -> bool {
        (**self).repeats_creates_safely(type_name)
    }

    fn marks_secret_settings(&self, type_name: &str) -> bool {
        (**self).marks_secret_settings(type_name)
    }

    async fn cancel(&self) {
        (**self).cancel().await;
    }

    fn is_alive(&self) -> bool {
        (**self).is_alive()
    }

    async fn close(&self) {
        (**self).close().await;
    }
}
