//! A provider in a scratch folder, driven as the engine drives it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use stepwright::provider::{
    Action, Call, CreateRequest, DeleteRequest, Found, Package, PlanRequest, Planned, Plugins, Provider, ReadRequest,
    Result, SettingsRequest,
};
use stepwright::{Map, Object, Urn, Value};
use stepwright_terraform::Terraform;
use tempfile::TempDir;

pub(crate) fn plugin_dir() -> PathBuf {
    std::env::var_os("STEPWRIGHT_PLUGIN_DIR").expect("STEPWRIGHT_PLUGIN_DIR is not set: run scripts/test-peers").into()
}

pub(crate) fn map(json: &str) -> Map {
    Value::from_json(json).unwrap().as_map().unwrap().clone()
}

pub(crate) fn urn(type_name: &str) -> Urn {
    Urn::new("dev", "demo", None, type_name, "it").unwrap()
}

pub(crate) struct Bench {
    pub(crate) provider: Arc<dyn Provider>,
    pub(crate) call: Call,
    folder: TempDir,
}

impl Bench {
    pub(crate) async fn new(package: &str) -> Bench {
        Bench::with(&Terraform::from_dir(plugin_dir()), package, Map::new()).await
    }

    pub(crate) async fn with(plugins: &Terraform, package: &str, settings: Map) -> Bench {
        let folder = tempfile::tempdir().unwrap();
        let call = Call::new(&folder, "");
        let factory = plugins.find(&Package::new(package, &folder)).await.unwrap().expect("the provider is installed");
        let checked = factory.check(SettingsRequest::new(settings), &call).await.unwrap();
        let provider = factory.configure(SettingsRequest::new(checked.settings), &call).await.unwrap();
        Bench { provider, call, folder }
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) async fn plan(&self, type_name: &str, inputs: &Map, prior: Option<&Object>) -> Result<Planned> {
        let mut request = PlanRequest::new(urn(type_name), inputs.clone());
        request.prior = prior.cloned();
        self.provider.plan(request, &self.call).await
    }

    pub(crate) async fn create(&self, type_name: &str, inputs: &Map) -> Result<Object> {
        let planned = self.plan(type_name, inputs, None).await?;
        assert_eq!(planned.action, Action::Create);
        self.provider.create(CreateRequest::new(urn(type_name), inputs.clone(), planned), &self.call).await
    }

    pub(crate) async fn read(&self, type_name: &str, object: &Object) -> Option<Object> {
        let request = ReadRequest::new(urn(type_name), object.clone(), Map::new());
        self.provider.read(request, &self.call).await.unwrap().map(|found| found.object)
    }

    pub(crate) async fn upgrade(&self, type_name: &str, object: &Object) -> Result<Option<Found>> {
        self.provider.upgrade(ReadRequest::new(urn(type_name), object.clone(), Map::new()), &self.call).await
    }

    pub(crate) async fn delete(&self, type_name: &str, object: &Object) -> Result<()> {
        self.provider.delete(DeleteRequest::new(urn(type_name), object.clone(), Map::new()), &self.call).await
    }
}

/// The binary of an installed provider.
pub(crate) fn binary_of(name: &str) -> PathBuf {
    let mut path = plugin_dir().join("registry.terraform.io/hashicorp").join(name);
    while path.is_dir() {
        path = fs::read_dir(path).unwrap().next().unwrap().unwrap().path();
    }
    path
}

/// Puts a shell script where a provider's binary belongs, below `HOST/NAMESPACE/NAME/VERSION`.
pub(crate) fn install_script(version_folder: &Path, script: &str) {
    let os = std::env::consts::OS.replace("macos", "darwin");
    let arch = std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64");
    let name = version_folder.parent().unwrap().file_name().unwrap().to_str().unwrap();
    let binary = version_folder.join(format!("{os}_{arch}/terraform-provider-{name}_v1"));
    fs::create_dir_all(binary.parent().unwrap()).unwrap();
    // Written by another process: a file that this one has open for writing cannot be run.
    let write = r#"printf '#!/bin/sh\n%s\n' "$0" > "$1" && chmod +x "$1""#;
    assert!(Command::new("sh").args(["-c", write, script]).arg(binary).status().unwrap().success());
}

/// Waits, for far longer than it can take, until something holds.
pub(crate) async fn eventually(holds: impl Fn() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(180), waiting).await.expect("it never came true");
}
