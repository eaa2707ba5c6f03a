//! Every resource type of the largest provider. It is never configured here.

use bytes::Bytes;
use stepwright::Map;
use stepwright::provider::Package;

use super::generate_object;
use crate::discover::discover;
use crate::rpc::{self, Client, Launcher, proto};
use crate::{Terraform, wire};

/// Whether the provider says that it could not decode this configuration, in either SDK's words.
async fn is_undecodable(client: &Client, type_name: &str, config: Vec<u8>) -> bool {
    let config = Some(Bytes::from(config).into());
    let request = proto::Validate { type_name: type_name.into(), config, capabilities: proto::CAPABILITIES };
    let said = client.call(rpc::VALIDATE, &request).await.unwrap().diagnostics;
    let signs = ["attributes is required", "unsupported attribute", " is required (", "Unable to Convert"];
    let is_type_error = |text: &str| {
        ["object", "array", "map", "tuple", "string", "number", "bool"]
            .iter()
            .any(|kind| text.ends_with(&format!("{kind} is required")))
    };
    said.iter().any(|it| signs.iter().any(|sign| it.summary.contains(sign)) || is_type_error(&it.summary))
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn every_type_round_trips_and_its_empty_configuration_is_understood() {
    if stepwright_testkit::servers::ran_without_network() {
        return;
    }
    let plugins = std::env::var_os("STEPWRIGHT_PLUGIN_DIR").expect("STEPWRIGHT_PLUGIN_DIR is not set");
    let package = Package::new("aws", ".");
    let schema = Terraform::from_dir(&plugins).schema(&package).await.unwrap().unwrap();
    let binary = discover(&[plugins.into()], &package).unwrap().unwrap().binary;
    let client = Launcher { name: "aws".into(), binary, environment: Vec::new() }
        .start(&stepwright::provider::Call::new(&package.folder, ""))
        .await
        .unwrap();

    assert!(schema.resource_types().count() > 1500);
    let mut random = fastrand::Rng::with_seed(3);
    for name in schema.resource_types() {
        let block = schema.resource(name).unwrap();
        for _ in 0..3 {
            let object = generate_object(block, &mut random, &mut 200);
            let bytes = wire::encode(block, &object, &Map::new()).unwrap();
            assert_eq!(wire::decode(block, &bytes).unwrap().unwrap().values, object, "{name}");
        }
        assert!(!is_undecodable(&client, name, wire::encode(block, &Map::new(), &Map::new()).unwrap()).await, "{name}");
        assert!(is_undecodable(&client, name, b"\x81\xa1?\xc0".into()).await, "{name} took a foreign object");
    }
    for name in schema.data_sources() {
        schema.data_source(name).unwrap();
    }
}
