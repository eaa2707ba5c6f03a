//! One package, two kinds of type: each call goes where the shape of its type says.

use std::sync::Arc;

use stepwright::provider::{
    Call, CheckedSettings, CreateRequest, DeleteRequest, Factory, Found, ImportRequest, InvokeRequest, PlanRequest,
    Planned, Provider, ReadRequest, Result, SettingsRequest, UpdateRequest,
};
use stepwright::{Map, Object, async_trait};
use tokio::sync::OnceCell;

use crate::direct::{Direct, Translator};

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
    Direct(Arc<dyn Factory>, Translator),
}

#[async_trait]
impl Factory for Routes {
    async fn check(&self, request: SettingsRequest, call: &Call) -> Result<CheckedSettings> {
        match (&self.tokens, &self.terraform) {
            (Tokens::Direct(factory, translator), _) => factory.check(translator.settings(request).await?, call).await,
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

    async fn configure(&self, request: SettingsRequest, call: &Call) -> Result<Arc<dyn Provider>> {
        Ok(Arc::new(match &self.tokens {
            Tokens::Plugin(plugin) => {
                let later = |factory| Route::Later { factory, request: request.clone(), provider: OnceCell::new() };
                Router { terraform: later(self.terraform.clone()), tokens: later(Ok(plugin.clone())), shared: None }
            }
            Tokens::Direct(factory, translator) => {
                let provider = factory.configure(translator.settings(request).await?, call).await?;
                let direct = Arc::new(Direct::new(provider.clone(), translator.clone()));
                let terraform = Route::Ready(self.terraform.clone().map(|_| provider.clone()));
                Router { terraform, tokens: Route::Ready(Ok(direct)), shared: Some(provider) }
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
            (Tokens::Plugin(factory) | Tokens::Direct(factory, _), _) => factory.version(),
        }
    }
}

struct Router {
    terraform: Route,
    tokens: Route,
    /// The provider behind both routes, where they have the same.
    shared: Option<Arc<dyn Provider>>,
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
        match self.route(type_name) {
            Route::Ready(provider) => provider.as_ref().map_err(Clone::clone),
            Route::Later { factory, request, provider } => {
                provider.get_or_try_init(|| async { factory.clone()?.configure(request.clone(), call).await }).await
            }
        }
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

    async fn upgrade(&self, request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        self.of(request.urn.type_name(), call).await?.upgrade(request, call).await
    }

    async fn invoke(&self, request: InvokeRequest, call: &Call) -> Result<Map> {
        self.of(&request.function, call).await?.invoke(request, call).await
    }

    async fn plan_invoke(&self, request: InvokeRequest, call: &Call) -> Result<Map> {
        self.of(&request.function, call).await?.plan_invoke(request, call).await
    }

    fn repeats_creates_safely(&self, type_name: &str) -> bool {
        self.route(type_name).started().is_some_and(|provider| provider.repeats_creates_safely(type_name))
    }

    async fn cancel(&self) {
        for provider in self.running().collect::<Vec<_>>() {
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
