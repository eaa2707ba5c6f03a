//! A provider that the embedder made. It is one object for all settings, and finds those in each call.

use std::sync::Arc;

use async_trait::async_trait;
use stepwright_model::{Map, Object};

use crate::provider::{
    Call, CreateRequest, DeleteRequest, Factory, Found, ImportRequest, InvokeRequest, PlanRequest, Planned, Provider,
    ReadRequest, Result, SearchRequest, SettingsRequest, UpdateRequest,
};

pub(super) struct Given(pub Arc<dyn Provider>);

#[async_trait]
impl Factory for Given {
    async fn configure(&self, _: SettingsRequest, _: &Call) -> Result<Arc<dyn Provider>> {
        Ok(self.0.clone())
    }
}

/// The pool stops and closes the provider itself, so this passes on only a run's own calls.
pub(super) struct WithSettings {
    pub provider: Arc<dyn Provider>,
    pub settings: Map,
}

impl WithSettings {
    fn told<'a>(&self, call: &'a Call) -> &'a Call {
        call.settings.get_or_init(|| self.settings.clone());
        call
    }
}

#[async_trait]
impl Provider for WithSettings {
    async fn plan(&self, request: PlanRequest, call: &Call) -> Result<Planned> {
        self.provider.plan(request, self.told(call)).await
    }

    async fn create(&self, request: CreateRequest, call: &Call) -> Result<Object> {
        self.provider.create(request, self.told(call)).await
    }

    async fn update(&self, request: UpdateRequest, call: &Call) -> Result<Object> {
        self.provider.update(request, self.told(call)).await
    }

    async fn plan_delete(&self, request: DeleteRequest, call: &Call) -> Result<()> {
        self.provider.plan_delete(request, self.told(call)).await
    }

    async fn delete(&self, request: DeleteRequest, call: &Call) -> Result<()> {
        self.provider.delete(request, self.told(call)).await
    }

    async fn read(&self, request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        self.provider.read(request, self.told(call)).await
    }

    async fn import(&self, request: ImportRequest, call: &Call) -> Result<Option<Found>> {
        self.provider.import(request, self.told(call)).await
    }

    async fn search(&self, request: SearchRequest, call: &Call) -> Result<Option<Found>> {
        self.provider.search(request, self.told(call)).await
    }

    async fn upgrade(&self, request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        self.provider.upgrade(request, self.told(call)).await
    }

    async fn invoke(&self, request: InvokeRequest, call: &Call) -> Result<Map> {
        self.provider.invoke(request, self.told(call)).await
    }

    async fn plan_invoke(&self, request: InvokeRequest, call: &Call) -> Result<Map> {
        self.provider.plan_invoke(request, self.told(call)).await
    }

    async fn relay(&self, method: &str, message: Vec<u8>, call: &Call) -> Result<Vec<u8>> {
        self.provider.relay(method, message, self.told(call)).await
    }

    fn repeats_creates_safely(&self, type_name: &str) -> bool {
        self.provider.repeats_creates_safely(type_name)
    }

    fn marks_secret_settings(&self, type_name: &str) -> bool {
        self.provider.marks_secret_settings(type_name)
    }
}
