//! Calls such as `provider::aws::arn_parse(arn)`.
//!
//! Evaluating cannot await, so providers are called on a thread of their own while the evaluating one waits.

mod builtin;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, OnceLock, mpsc};

use stepwright::provider::Package;
use stepwright::{Map, Path};
use stepwright_hcl::{ProviderFunctions, Value};
use stepwright_terraform::Terraform;
use stepwright_terraform::for_modules::{BUILTIN_SOURCE, Parameter};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::boundary::{self, Reader};
use crate::config::Module;
use crate::graph::Plugins;

/// The thread that calls functions. It starts with the first call, and it and its providers end when this is dropped.
pub(crate) struct Caller {
    terraform: Terraform,
    requests: OnceLock<UnboundedSender<Request>>,
}

/// A value with the types of its dynamic parts.
type Typed = (stepwright::Value, Map);

struct Request {
    package: Package,
    function: String,
    arguments: Vec<Typed>,
    reply: mpsc::Sender<Result<Typed, String>>,
}

impl Caller {
    pub(crate) fn new(terraform: &Terraform) -> Caller {
        Caller { terraform: terraform.clone(), requests: OnceLock::new() }
    }

    fn call(&self, package: &Package, function: &str, arguments: Vec<Typed>) -> Result<Typed, String> {
        let requests = self.requests.get_or_init(|| {
            let ((requests, inbox), terraform) = (unbounded_channel(), self.terraform.clone());
            let work = move || {
                tokio::runtime::Builder::new_current_thread()
                    .enable_all()
                    .build()
                    .map(|it| it.block_on(serve(terraform, inbox)))
            };
            // If it does not start, the inbox is dropped and each call fails.
            _ = std::thread::Builder::new().name("provider-functions".into()).spawn(work);
            requests
        });
        let (reply, answer) = mpsc::channel();
        _ = requests.send(Request { package: package.clone(), function: function.into(), arguments, reply });
        answer.recv().unwrap_or_else(|_| Err("the thread that calls providers' functions has stopped".into()))
    }
}

async fn serve(terraform: Terraform, mut inbox: UnboundedReceiver<Request>) {
    let mut providers = HashMap::new();
    while let Some(Request { package, function, arguments, reply }) = inbox.recv().await {
        let provider = match providers.entry(package) {
            Entry::Occupied(started) => started.into_mut(),
            Entry::Vacant(place) => {
                let started = terraform.unconfigured(place.key()).await;
                place.insert(started)
            }
        };
        _ = reply.send(match provider {
            Ok(Some(provider)) => provider.call(&function, &arguments).await.map_err(|error| error.to_string()),
            Ok(None) => Err("its provider is not installed".into()),
            Err(error) => Err(error.to_string()),
        });
    }
}

/// The functions that one module can call.
pub(crate) struct ModuleFunctions {
    pub config: Arc<Module>,
    pub plugins: Arc<Plugins>,
    pub caller: Arc<Caller>,
}

impl ProviderFunctions for ModuleFunctions {
    fn call(&self, name: &str, arguments: &[Value]) -> Result<Value, String> {
        let (["provider", local_name, function] | ["provider", local_name, _, function]) =
            name.split("::").collect::<Vec<_>>()[..]
        else {
            return Err("the name must be provider::PROVIDER::FUNCTION".into());
        };
        let source = self.config.settings.source_of(local_name);
        if source == BUILTIN_SOURCE {
            return builtin::call(function, arguments);
        }
        if !self.config.settings.requirements.contains_key(local_name) {
            return Err(format!("the module must have {local_name} among its `required_providers`"));
        }
        let plugin = self.plugins.get(&source)?;
        let signature = plugin.schema.function(function).map_err(|error| error.to_string())?;
        if arguments.len() < signature.required.len()
            || signature.parameters().nth(arguments.len().saturating_sub(1)).is_none() && !arguments.is_empty()
        {
            let at_least = if signature.variadic.is_some() { "at least " } else { "" };
            return Err(format!(
                "it takes {at_least}{} arguments, and is given {}",
                signature.required.len(),
                arguments.len()
            ));
        }
        let typed = signature
            .parameters()
            .zip(arguments)
            .map(|(parameter, it)| typed(parameter, it))
            .collect::<Result<Vec<_>, _>>()?;
        if !arguments.iter().all(Value::is_wholly_known) {
            return Ok(Value::unknown(boundary::language_type(&signature.returns)));
        }
        let (result, types) = self.caller.call(&plugin.package, function, typed)?;
        Ok(Reader { types: &[&types] }.value(&result, &signature.returns, &Path::default()))
    }
}

fn typed(Parameter { name, value_type, allows_null }: &Parameter, argument: &Value) -> Result<Typed, String> {
    if argument.is_null() && !allows_null {
        return Err(format!("its argument {name} cannot be null"));
    }
    let value = argument
        .convert(&boundary::written_type(value_type))
        .map_err(|problem| format!("its argument {name} does not fit: {problem}"))?;
    let mut types = Vec::new();
    boundary::collect_dynamic_types(&value, value_type, &Path::default(), &mut types);
    Ok((boundary::to_engine(&value), types.into_iter().collect()))
}
