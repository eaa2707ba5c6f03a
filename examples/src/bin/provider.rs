//! A provider of one's own, with typed inputs and outputs: DNS records in a table.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use stepwright::provider::{Call, CreateRequest, DeleteRequest, PlanRequest, Planned, Provider, Result, UpdateRequest};
use stepwright::{BoxError, Engine, Map, Object, async_trait, program, store::Memory};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    name: String,
    address: String,
}

#[derive(Serialize)]
struct Published {
    fqdn: String,
}

#[derive(Clone, Default)]
struct Dns(Arc<Mutex<BTreeMap<String, String>>>);

impl Dns {
    fn publish(&self, inputs: &Map) -> Result<Object> {
        let Record { name, address } = inputs.to_serde()?;
        let published = Map::from_serde(&Published { fqdn: format!("{name}.example.com") })?;
        self.0.lock().unwrap().insert(name.clone(), address);
        Ok(Object::new(name, inputs.merged(&published)))
    }
}

#[async_trait]
impl Provider for Dns {
    async fn plan(&self, request: PlanRequest, _: &Call) -> Result<Planned> {
        request.check::<Record>()?;
        Ok(request.by_inputs_replacing(&["name"]).deleting_first())
    }

    async fn create(&self, request: CreateRequest, _: &Call) -> Result<Object> {
        self.publish(&request.inputs)
    }

    async fn update(&self, request: UpdateRequest, _: &Call) -> Result<Object> {
        self.publish(&request.inputs)
    }

    async fn delete(&self, request: DeleteRequest, _: &Call) -> Result<()> {
        self.0.lock().unwrap().remove(&request.object.id.to_serde::<String>()?);
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let dns = Dns::default();
    let stack = Engine::builder().store(Memory::new()).provider("dns", dns.clone()).build()?.stack("shop", "prod")?;

    for name in ["www", "shop"] {
        let program = program(move |cx| async move {
            let site = cx.resource("dns:Record", "site").set("name", name).set("address", "192.0.2.1").declare()?;
            cx.resource("dns:Record", "alias").set("name", "store").set("address", site.output("fqdn")).declare()?;
            Ok(())
        });
        let plan = stack.preview(&program).await?;
        let report = stack.up(&program).plan(plan).await?;
        println!("{:?}: {:?}", report.summary(), dns.0.lock().unwrap());
    }
    stack.destroy().await?;
    println!("destroyed: {:?}", dns.0.lock().unwrap());
    Ok(())
}
