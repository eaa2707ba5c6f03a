//! A provider of protocol 6 whose answers a test chooses, for what no sound provider does on demand.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;
use stepwright::Map;
use stepwright::provider::{Call, Package, Plugins, Provider, SettingsRequest};
use tempfile::TempDir;
use tokio::net::TcpListener;

use crate::Terraform;
use crate::rpc::proto::{self, schema};

type Messages = Arc<Mutex<HashMap<String, Bytes>>>;

pub(super) struct Fake {
    pub(super) provider: Arc<dyn Provider>,
    pub(super) call: Call,
    answers: Messages,
    requests: Messages,
    _folder: TempDir,
}

/// `fake_thing` at version 2: `id`, `size`, a sensitive `token`, and an identity at version 1.
fn schema_answers() -> HashMap<String, Bytes> {
    let value_type = Bytes::from_static(br#""string""#);
    let attribute = |name: &str, optional, sensitive| {
        let base = schema::Attribute { name: name.into(), value_type: value_type.clone(), ..Default::default() };
        schema::Attribute { optional, computed: !optional, sensitive, ..base }.encode_to_vec().into()
    };
    let attributes =
        vec![attribute("id", false, false), attribute("size", true, false), attribute("token", false, true)];
    let thing = schema::Schema { version: 2, block: Some(schema::Block { attributes, ..Default::default() }) };
    let identity = schema::Identity {
        version: 1,
        attributes: vec![schema::IdentityAttribute { name: "id".into(), value_type, required_for_import: true }],
    };
    let named = |value: Vec<u8>| vec![proto::Named { name: "fake_thing".into(), value: value.into() }];
    let capabilities = Some(proto::ServerCapabilities { move_state: true, ..Default::default() });
    let schemas = proto::SchemaAnswer { resources: named(thing.encode_to_vec()), capabilities, ..Default::default() };
    let identities = proto::IdentitiesAnswer { identities: named(identity.encode_to_vec()), diagnostics: Vec::new() };
    HashMap::from([
        ("GetProviderSchema".into(), schemas.encode_to_vec().into()),
        ("GetResourceIdentitySchemas".into(), identities.encode_to_vec().into()),
    ])
}

impl Fake {
    pub(super) async fn start() -> Fake {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let home = folder.path().join("h/hashicorp/fake/1.0.0");
        // The packaged providers all use a Unix socket, so this one covers TCP.
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let binary = home.join(crate::address::platform()).join("terraform-provider-fake");
        fs::create_dir_all(binary.parent().unwrap()).unwrap();
        // Written by another process: a file that this one has open for writing cannot be run.
        let script = format!("#!/bin/sh\necho '1|6|tcp|{}|grpc|'\nexec sleep 600\n", listener.local_addr().unwrap());
        let write =
            std::process::Command::new("sh").args(["-c", r#"printf %s "$0" > "$1""#, &script]).arg(&binary).status();
        assert!(write.unwrap().success());
        fs::set_permissions(&binary, Permissions::from_mode(0o755)).unwrap();

        let (answers, requests) = (Arc::new(Mutex::new(schema_answers())), Messages::default());
        tokio::spawn(serve(listener, answers.clone(), requests.clone()));
        let call = Call::new(&folder, "");
        let factory = Terraform::from_dir(folder.path()).find(&Package::new("fake", &folder)).await.unwrap().unwrap();
        let provider = factory.configure(SettingsRequest::new(Map::new()), &call).await.unwrap();
        Fake { provider, call, answers, requests, _folder: folder }
    }

    /// Sets the answer to a method, which is otherwise an empty message.
    pub(super) fn answer(&self, method: &str, answer: impl Message) {
        self.answers.lock().insert(method.into(), answer.encode_to_vec().into());
    }

    /// Takes the last request to a method.
    pub(super) fn asked<M: Message + Default>(&self, method: &str) -> Option<M> {
        self.requests.lock().remove(method).map(|bytes| M::decode(bytes).unwrap())
    }
}

async fn serve(listener: TcpListener, answers: Messages, requests: Messages) {
    let (stream, _) = listener.accept().await.unwrap();
    stream.set_nodelay(true).unwrap();
    let mut connection = h2::server::handshake(stream).await.unwrap();
    while let Some(Ok((request, mut respond))) = connection.accept().await {
        let (answers, requests) = (answers.clone(), requests.clone());
        tokio::spawn(async move {
            let method = request.uri().path().rsplit('/').next().unwrap().to_owned();
            let answer = answers.lock().get(&method).cloned().unwrap_or_default();
            let asked = request.into_body().data().await.unwrap().unwrap();
            requests.lock().insert(method, asked.slice(5..));
            let mut stream = respond.send_response(http::Response::new(()), false)?;
            stream.send_data(Bytes::from([&[0], &(answer.len() as u32).to_be_bytes()[..], &answer].concat()), false)?;
            stream.send_trailers([("grpc-status".parse().unwrap(), 0.into())].into_iter().collect())
        });
    }
}
