//! A registry and a mirror on loopback, which serve whatever a test publishes.

use std::collections::HashMap;
use std::io::{Cursor, Write};
use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect};
use parking_lot::Mutex;
use pgp::composed::{DetachedSignature, KeyType, SecretKeyParamsBuilder, SignedSecretKey, SubkeyParamsBuilder};
use pgp::crypto::hash::HashAlgorithm;
use pgp::ser::Serialize;
use pgp::types::{Password, SigningKey};
use rand::thread_rng;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

pub(crate) const BINARY: &str = "terraform-provider-demo_v1";
pub(crate) const OTHER_PLATFORM: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

pub(crate) struct Server {
    pub(crate) host: String,
    pub(crate) key: SignedSecretKey,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    requests: Arc<Mutex<Vec<String>>>,
    versions: Mutex<Vec<Value>>,
    /// What the next requests get, the last first.
    pub(crate) failures: Arc<Mutex<Vec<u16>>>,
    /// If there is one, no request is served without it.
    pub(crate) token: Arc<Mutex<Option<&'static str>>>,
}

impl Server {
    pub(crate) async fn start() -> Server {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let server = Server {
            host,
            key: new_key(),
            files: Arc::default(),
            requests: Arc::default(),
            versions: Mutex::default(),
            failures: Arc::default(),
            token: Arc::default(),
        };
        let (files, requests) = (server.files.clone(), server.requests.clone());
        let (failures, token) = (server.failures.clone(), server.token.clone());
        let answer = move |uri: Uri, headers: HeaderMap| async move {
            let path = uri.path();
            requests.lock().push(path.to_owned());
            let shown = headers.get("authorization").and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
            let refusal = token.lock().is_some_and(|token| shown != Some(token)).then_some(401);
            if let Some(status) = refusal.or_else(|| failures.lock().pop()) {
                return StatusCode::from_u16(status).unwrap().into_response();
            }
            match (path.strip_prefix("/moved"), path.split_once("/download/")) {
                (Some(path), _) => Redirect::temporary(path).into_response(),
                // One answer serves whichever platform the test runs on.
                (_, split) => {
                    let file = files.lock().get(split.map_or(path, |(version, _)| version)).cloned();
                    file.ok_or(StatusCode::NOT_FOUND).into_response()
                }
            }
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        server.put("/.well-known/terraform.json", r#"{"providers.v1": "/v1/", "login.v1": {}}"#);
        server
    }

    pub(crate) fn put(&self, path: &str, body: impl Into<Vec<u8>>) {
        self.files.lock().insert(path.into(), body.into());
    }

    pub(crate) fn get(&self, path: &str) -> Vec<u8> {
        self.files.lock()[path].clone()
    }

    /// How many requests there have been for paths that start so.
    pub(crate) fn requests(&self, prefix: &str) -> usize {
        self.requests.lock().iter().filter(|path| path.starts_with(prefix)).count()
    }

    pub(crate) fn list(&self, version: &str, protocol: &str) {
        self.versions.lock().push(json!({"version": version, "protocols": [protocol]}));
        self.put("/v1/acme/demo/versions", json!({"versions": *self.versions.lock()}).to_string());
    }

    /// Publishes `acme/demo` in the registry, signed.
    pub(crate) fn publish(&self, version: &str, archive: &[u8]) {
        let sums = format!("{OTHER_PLATFORM}  other.zip\n{}  demo.zip\n", sha256(archive));
        let key = self.key.to_public_key().to_armored_string(Default::default()).unwrap();
        let download = json!({
            "filename": "demo.zip",
            "download_url": format!("http://{}/moved/zip/{version}", self.host),
            "shasum": sha256(archive),
            "shasums_url": format!("/sums/{version}"),
            "shasums_signature_url": format!("../../../../../../signature/{version}"),
            "signing_keys": {"gpg_public_keys": [{"ascii_armor": "not a key"}, {"ascii_armor": key}]},
        });
        self.list(version, "5.0");
        self.put(&format!("/v1/acme/demo/{version}"), download.to_string());
        self.put(&format!("/zip/{version}"), archive);
        self.put(&format!("/signature/{version}"), sign(&self.key.primary_key, sums.as_bytes()));
        self.put(&format!("/sums/{version}"), sums);
    }

    /// Changes one field of what the registry says of a version's package.
    pub(crate) fn amend(&self, version: &str, field: &str, value: Value) {
        let path = format!("/v1/acme/demo/{version}");
        let mut download: Value = serde_json::from_slice(&self.get(&path)).unwrap();
        download[field] = value;
        self.put(&path, download.to_string());
    }

    /// Publishes version 1.0.0 of `source` in the mirror at `/mirror`.
    pub(crate) fn mirror(&self, source: &str, archive: &[u8], hashes: &[&str]) {
        let archive_entry = json!({"url": "demo.zip", "hashes": hashes});
        let platforms = ["linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"];
        let archives: HashMap<_, _> = platforms.into_iter().map(|platform| (platform, &archive_entry)).collect();
        self.put(&format!("/mirror/{source}/index.json"), r#"{"versions": {"1.0.0": {}}}"#);
        self.put(&format!("/mirror/{source}/1.0.0.json"), json!({"archives": archives}).to_string());
        self.put(&format!("/mirror/{source}/demo.zip"), archive);
    }
}

pub(crate) fn new_key() -> SignedSecretKey {
    let subkey = SubkeyParamsBuilder::default().key_type(KeyType::Ed25519).can_sign(true).build().unwrap();
    let mut params = SecretKeyParamsBuilder::default();
    params.key_type(KeyType::Ed25519).can_sign(true).can_certify(true).primary_user_id("test".into()).subkey(subkey);
    params.build().unwrap().generate(thread_rng()).unwrap()
}

pub(crate) fn sign(key: &impl SigningKey, document: &[u8]) -> Vec<u8> {
    let signature =
        DetachedSignature::sign_binary_data(thread_rng(), key, &Password::empty(), HashAlgorithm::Sha256, document);
    signature.unwrap().to_bytes().unwrap()
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A zip of these files. Content that starts with `-> ` makes a symbolic link, and a path that ends in `/` a folder.
pub(crate) fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (path, content) in files {
        if let Some(target) = content.strip_prefix("-> ") {
            zip.add_symlink(path, target, SimpleFileOptions::default()).unwrap();
        } else if path.ends_with('/') {
            zip.add_directory(*path, SimpleFileOptions::default()).unwrap();
        } else {
            zip.start_file(path, SimpleFileOptions::default()).unwrap();
            zip.write_all(content.as_bytes()).unwrap();
        }
    }
    zip.finish().unwrap().into_inner()
}
