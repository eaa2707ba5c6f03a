//! One package, two kinds of type: each call goes where the shape of its type says.

use std::sync::Arc;

use stepwright::provider::{
    Call, CheckedSettings, CreateRequest, DeleteRequest, Factory, Found, ImportRequest, InvokeRequest, PlanRequest,
    Planned, Provider, ProviderError, ReadRequest, Result, SearchRequest, SettingsRequest, UpdateRequest,
};
use stepwright::{Map, Object, async_trait};
use tokio::sync::OnceCell;

#[cfg(feature = "terraform-names")]
use crate::direct::{Direct, Translator};
use crate::relay::Relays;

/// The hint that has a function's failure given as its result, with the message under this same name.
pub(crate) const FAILURE: &str = "__failure";

/// The factories of one package.
pub(crate) struct Routes {
    /// For Terraform's types; or why there is none.
    pub(crate) terraform: Result<Arc<dyn Factory>>,
    pub(crate) tokens: Tokens,
    /// The settings are spelt as Pulumi spells them.
    pub(crate) from_sdk: bool,
}

/// What serves Pulumi's types.
pub(crate) enum Tokens {
    Plugin(Arc<dyn Factory>),
    /// A Terraform provider, under Pulumi's names.
    #[cfg(feature = "terraform-names")]
    Direct(Arc<dyn Factory>, Box<Translator>),
    /// Nothing, for this reason.
    #[cfg(not(feature = "terraform-names"))]
    Missing(String),
}

#[async_trait]
impl Factory for Routes {
    async fn check(&self, request: SettingsRequest, call: &Call) -> Result<CheckedSettings> {
        match (&self.tokens, &self.terraform) {
            #[cfg(feature = "terraform-names")]
            (Tokens::Direct(factory, translator), _) => {
                factory.check(translator.settings(request).await?, call).await.map_err(|it| translator.with_advice(it))
            }
            #[cfg(not(feature = "terraform-names"))]
            (Tokens::Missing(_), terraform) => terraform.clone()?.check(request, call).await,
            // Both a Terraform provider and a Pulumi plugin serve this package, and the settings could be meant for
            // either. Terraform's is tried first.
            (Tokens::Plugin(plugin), Ok(terraform)) if !self.from_sdk => {
                match terraform.check(request.clone(), call).await {
                    Ok(checked) => Ok(checked),
                    Err(error) => plugin.check(request, call).await.map_err(|other| error.and(other)),
                }
            }
            (Tokens::Plugin(plugin), _) => plugin.check(request, call).await,
        }
    }

    #[cfg_attr(not(feature = "terraform-names"), expect(unused_variables, reason = "the other routes start later"))]
    async fn configure(&self, request: SettingsRequest, call: &Call) -> Result<Arc<dyn Provider>> {
        let later = |factory| Route::Later { factory, request: request.clone(), provider: OnceCell::new() };
        Ok(Arc::new(match &self.tokens {
            Tokens::Plugin(plugin) => {
                let (tokens, relays) = (later(Ok(plugin.clone())), Some(Relays::new(plugin.clone(), request.clone())));
                Router { terraform: later(self.terraform.clone()), tokens, shared: None, relays }
            }
            #[cfg(not(feature = "terraform-names"))]
            Tokens::Missing(why) => {
                let tokens = Route::Ready(Err(ProviderError::failed(why)));
                Router { terraform: later(self.terraform.clone()), tokens, shared: None, relays: None }
            }
            #[cfg(feature = "terraform-names")]
            Tokens::Direct(factory, translator) => {
                let provider = factory.configure(translator.settings(request.clone()).await?, call).await?;
                let direct = Arc::new(Direct::new(provider.clone(), Translator::clone(translator)));
                let terraform = Route::Ready(self.terraform.clone().map(|_| provider.clone()));
                Router { terraform, tokens: Route::Ready(Ok(direct)), shared: Some(provider), relays: None }
            }
        }))
    }

    fn plans_deletes(&self) -> bool {
        self.terraform.as_ref().is_ok_and(|terraform| terraform.plans_deletes())
    }

    fn version(&self) -> Option<String> {
        match (&self.tokens, &self.terraform) {
            (Tokens::Plugin(plugin), Ok(terraform)) => {
                Some(format!("{} and {}", terraform.version()?, plugin.version()?))
            }
            (Tokens::Plugin(plugin), Err(_)) => plugin.version(),
            #[cfg(feature = "terraform-names")]
            (Tokens::Direct(factory, _), _) => factory.version(),
            #[cfg(not(feature = "terraform-names"))]
            (Tokens::Missing(_), terraform) => terraform.as_ref().ok()?.version(),
        }
    }
}

struct Router {
    terraform: Route,
    tokens: Route,
    /// The provider behind both routes, where they have the same.
    shared: Option<Arc<dyn Provider>>,
    /// `None` without a Pulumi plugin.
    relays: Option<Relays>,
}

enum Route {
    Ready(Result<Arc<dyn Provider>>),
    /// Not started until a type needs it.
    Later {
        factory: Result<Arc<dyn Factory>>,
        request: SettingsRequest,
        provider: OnceCell<Arc<dyn Provider>>,
    },
}

impl Route {
    async fn provider(&self, call: &Call) -> Result<&Arc<dyn Provider>> {
        match self {
            Route::Ready(provider) => provider.as_ref().map_err(Clone::clone),
            Route::Later { factory, request, provider } => {
                provider.get_or_try_init(|| async { factory.clone()?.configure(request.clone(), call).await }).await
            }
        }
    }

    fn started(&self) -> Option<&Arc<dyn Provider>> {
        match self {
            Route::Ready(provider) => provider.as_ref().ok(),
            Route::Later { provider, .. } => provider.get(),
        }
    }
}

impl Router {
    fn route(&self, type_name: &str) -> &Route {
        if type_name.contains(':') { &self.tokens } else { &self.terraform }
    }

    async fn of(&self, type_name: &str, call: &Call) -> Result<&Arc<dyn Provider>> {
        self.route(type_name).provider(call).await
    }

    fn running(&self) -> impl Iterator<Item = &Arc<dyn Provider>> {
        let apart = [&self.terraform, &self.tokens].into_iter().filter(|_| self.shared.is_none());
        self.shared.iter().chain(apart.filter_map(Route::started))
    }
}

#[async_trait]
impl Provider for Router {
    async fn plan(&self, request: PlanRequest, call: &Call) -> Result<Planned> {
        self.of(request.urn.type_name(), call).await?.plan(request, call).await
    }

    async fn create(&self, request: CreateRequest, call: &Call) -> Result<Object> {
        self.of(request.urn.type_name(), call).await?.create(request, call).await
    }

    async fn update(&self, request: UpdateRequest, call: &Call) -> Result<Object> {
        self.of(request.urn.type_name(), call).await?.update(request, call).await
    }

    async fn plan_delete(&self, request: DeleteRequest, call: &Call) -> Result<()> {
        match self.route(request.urn.type_name()) {
            // A Pulumi plugin has nothing to say, so it is not started.
            Route::Later { .. } if request.urn.type_name().contains(':') => Ok(()),
            _ => self.of(request.urn.type_name(), call).await?.plan_delete(request, call).await,
        }
    }

    async fn delete(&self, request: DeleteRequest, call: &Call) -> Result<()> {
        self.of(request.urn.type_name(), call).await?.delete(request, call).await
    }

    async fn read(&self, request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        self.of(request.urn.type_name(), call).await?.read(request, call).await
    }

    async fn import(&self, request: ImportRequest, call: &Call) -> Result<Option<Found>> {
        self.of(request.urn.type_name(), call).await?.import(request, call).await
    }

    async fn search(&self, request: SearchRequest, call: &Call) -> Result<Option<Found>> {
        self.of(request.urn.type_name(), call).await?.search(request, call).await
    }

    async fn upgrade(&self, request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        self.of(request.urn.type_name(), call).await?.upgrade(request, call).await
    }

    async fn invoke(&self, mut request: InvokeRequest, call: &Call) -> Result<Map> {
        let gives_failure = request.hints.contains(FAILURE);
        request.hints = request.hints.without(FAILURE);
        let provider = self.of(&request.function, call).await?;
        match provider.invoke(request, call).await {
            // A provider that has died, or was cancelled, has said nothing about what the function looks for.
            Err(error) if gives_failure && provider.is_alive() && !call.is_cancelled() => {
                Ok(Map::from([(FAILURE, error.to_string())]))
            }
            result => result,
        }
    }

    async fn relay(&self, method: &str, message: Vec<u8>, call: &Call) -> Result<Vec<u8>> {
        let missing = || ProviderError::failed("components and methods need Pulumi's plugin, which is not installed");
        self.relays.as_ref().ok_or_else(missing)?.deliver(method, &message, call).await
    }

    async fn plan_invoke(&self, request: InvokeRequest, call: &Call) -> Result<Map> {
        self.of(&request.function, call).await?.plan_invoke(request, call).await
    }

    fn repeats_creates_safely(&self, type_name: &str) -> bool {
        self.route(type_name).started().is_some_and(|provider| provider.repeats_creates_safely(type_name))
    }

    fn marks_secret_settings(&self, type_name: &str) -> bool {
        self.route(type_name).started().is_some_and(|provider| provider.marks_secret_settings(type_name))
    }

    async fn cancel(&self) {
        let relaying = self.relays.iter().flat_map(Relays::started);
        for provider in self.running().cloned().chain(relaying).collect::<Vec<_>>() {
            provider.cancel().await;
        }
    }

    fn is_alive(&self) -> bool {
        self.running().all(|provider| provider.is_alive())
    }

    async fn close(&self) {
        for provider in self.running().collect::<Vec<_>>() {
            provider.close().await;
        }
    }
}
