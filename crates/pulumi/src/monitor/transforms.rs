//! Transforms: a program's functions that rewrite a registration, or a call, before the engine hears of it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use stepwright::Value;

use super::callbacks::Callbacks;
use crate::error::Result;
use crate::proto::callback::{
    Callback, TransformInvokeRequest, TransformInvokeResponse, TransformRequest, TransformResponse,
};
use crate::proto::monitor::Dependencies;
use crate::{marks, wire};

pub(super) struct Transforms {
    callbacks: Arc<Callbacks>,
    for_resources: Mutex<Vec<Callback>>,
    for_functions: Mutex<Vec<Callback>>,
    /// Those of each packaged component, by parent, type and name, until its plugin registers it in turn.
    of_packaged: Mutex<HashMap<[String; 3], Vec<Callback>>>,
}

impl Transforms {
    pub(super) fn new(callbacks: Arc<Callbacks>) -> Transforms {
        let (for_resources, for_functions, of_packaged) = Default::default();
        Transforms { callbacks, for_resources, for_functions, of_packaged }
    }

    pub(super) fn add_for_resources(&self, transform: Callback) {
        self.for_resources.lock().push(transform);
    }

    pub(super) fn add_for_functions(&self, transform: Callback) {
        self.for_functions.lock().push(transform);
    }

    /// A registration's own transforms: those that it `names`, or those that the program gave the packaged component
    /// which it is.
    pub(super) fn own(&self, request: &TransformRequest, names: Vec<Callback>, is_packaged: bool) -> Vec<Callback> {
        let key = [&request.parent, &request.r#type, &request.name].map(String::clone);
        let mut of_packaged = self.of_packaged.lock();
        of_packaged.remove(&key).unwrap_or_else(|| {
            of_packaged.extend((is_packaged && !names.is_empty()).then(|| (key, names.clone())));
            names
        })
    }

    /// Applies the `nearer` transforms, and then the stack's. The properties go with their `dependencies`, so that a value
    /// which a transform moves keeps them.
    pub(super) async fn of_resource(
        &self,
        mut request: TransformRequest,
        nearer: Vec<Callback>,
        dependencies: &Dependencies,
    ) -> Result<TransformRequest> {
        let all = [nearer, self.for_resources.lock().clone()].concat();
        if !all.is_empty() {
            // An SDK hands a transform any other spelling of a secret as a raw map, and drops what it adds to that.
            let as_output =
                |name: &str, data: &Value| marks::as_outputs(data, dependencies.get(name).map_or(&[], |it| &it.urns));
            request.properties = Some(wire::struct_of(&wire::data(request.properties.take())?.map_values(as_output)));
        }
        for transform in &all {
            let answer = self.callbacks.call(transform, request.clone()).await;
            let TransformResponse { properties, options } = answer.map_err(|error| error.at("a transform failed"))?;
            (request.properties, request.options) = (properties.or(request.properties), options.or(request.options));
        }
        Ok(request)
    }

    pub(super) async fn of_function(&self, mut request: TransformInvokeRequest) -> Result<TransformInvokeRequest> {
        let all = self.for_functions.lock().clone();
        for transform in &all {
            let answer = self.callbacks.call(transform, request.clone()).await;
            let TransformInvokeResponse { args, options } = answer.map_err(|error| error.at("a transform failed"))?;
            (request.args, request.options) = (args.or(request.args), options.or(request.options));
        }
        Ok(request)
    }
}
