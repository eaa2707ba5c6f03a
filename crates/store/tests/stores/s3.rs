//! What is particular to the S3 store.

use std::collections::BTreeMap;
use std::fs;

use futures::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{ObjectStore, ObjectStoreExt};
use stepwright::store::{Store, StoreErrorKind};
use stepwright_store::{Options, S3};
use stepwright_testkit::servers::{MotoServer, ran_without_network};

use crate::relay::Relay;
use crate::world::{GOLDEN, LONG, check_golden, fixture, kind, put};

type Objects = BTreeMap<String, Vec<u8>>;

async fn open(server: &MotoServer, url: &str, port: u16) -> S3 {
    let endpoint = ("AWS_ENDPOINT_URL_S3", format!("http://127.0.0.1:{port}"));
    let options = Options::new().environment(server.environment().into_iter().chain([endpoint])).lease(LONG);
    S3::open_with(url, &options).await.unwrap()
}

fn client(server: &MotoServer) -> AmazonS3 {
    let settings =
        server.environment().into_iter().filter_map(|(name, value)| Some((name.to_lowercase().parse().ok()?, value)));
    let builder = settings.fold(AmazonS3Builder::new(), |builder, (key, value)| builder.with_config(key, value));
    builder.with_url(server.url()).with_allow_http(true).build().unwrap()
}

async fn objects(client: &AmazonS3) -> Objects {
    let mut objects = Objects::new();
    for object in client.list(None).try_collect::<Vec<_>>().await.unwrap() {
        let bytes = client.get(&object.location).await.unwrap().bytes().await.unwrap();
        objects.insert(object.location.into(), bytes.into());
    }
    objects
}

async fn replace_objects(client: &AmazonS3, wanted: &Objects) {
    for name in objects(client).await.into_keys() {
        client.delete(&name.into()).await.unwrap();
    }
    for (name, bytes) in wanted {
        client.put(&name.as_str().into(), bytes.clone().into()).await.unwrap();
    }
}

/// The head, and then the segments. A file's name is its object's, with `+` for `/`.
fn golden() -> Objects {
    let files = fs::read_dir(fixture("s3")).unwrap().map(Result::unwrap);
    files.map(|file| (file.file_name().to_str().unwrap().replace('+', "/"), fs::read(file.path()).unwrap())).collect()
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn version_1_opens_and_damage_or_a_newer_version_is_reported() {
    if ran_without_network() {
        return;
    }
    use StoreErrorKind::{Corrupt, TooNew};
    let server = MotoServer::start();
    let (client, store) = (client(&server), open(&server, &server.url(), server.port()).await);
    replace_objects(&client, &golden()).await;
    check_golden(&store).await;

    type Harm = fn(&mut Objects);
    let cases: [(&str, Harm, StoreErrorKind); 7] = [
        ("no head", |objects| drop(objects.pop_first()), Corrupt),
        ("an empty head", |objects| objects.values_mut().next().unwrap().clear(), Corrupt),
        ("a changed head", |objects| objects.values_mut().next().unwrap()[40] ^= 1, Corrupt),
        ("version 3", |objects| objects.values_mut().next().unwrap()[17] = b'3', TooNew),
        ("a missing segment", |objects| drop(objects.pop_last()), Corrupt),
        ("a cut segment", |objects| objects.values_mut().last().unwrap().truncate(10), Corrupt),
        ("a changed segment", |objects| objects.values_mut().last().unwrap()[5] ^= 1, Corrupt),
    ];
    for (case, harm, expected) in cases {
        let mut harmed = golden();
        harm(&mut harmed);
        replace_objects(&client, &harmed).await;
        assert_eq!(kind(store.load(GOLDEN, "").await), Some(expected), "{case}");
        match store.lock(GOLDEN, "test").await {
            Err(error) => assert_eq!((error.kind(), objects(&client).await), (expected, harmed), "{case}"),
            Ok(mut lease) => {
                // This is large enough to call for a checkpoint, which must not paper over the damage.
                assert_eq!(kind(lease.commit(put(2, "large", vec![0; 100_000])).await), Some(expected), "{case}");
                lease.release().await.unwrap();
                assert!(objects(&client).await.iter().skip(1).eq(harmed.iter().skip(1)), "{case}");
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn reading_stores_nothing_and_a_missing_bucket_is_not_an_empty_state() {
    if ran_without_network() {
        return;
    }
    let server = MotoServer::start();
    let store = open(&server, &server.url(), server.port()).await;
    store.load("a", "").await.unwrap();
    store.stacks().await.unwrap();
    assert_eq!(objects(&client(&server)).await, Objects::new());

    let error = open(&server, "s3://absent", server.port()).await.load("a", "").await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Failed);
    assert!(error.to_string().contains("s3://absent/: 404 Not Found (NoSuchBucket)"), "{error}");
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_server_that_is_gone_is_unavailable() {
    if ran_without_network() {
        return;
    }
    let server = MotoServer::start();
    let mut lease = open(&server, &server.url(), server.port()).await.lock("a", "test").await.unwrap();
    drop(server);
    assert_eq!(kind(lease.commit(put(0, "a", "")).await), Some(StoreErrorKind::Unavailable));
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_commit_whose_reply_was_lost_counts_once() {
    if ran_without_network() {
        return;
    }
    let server = MotoServer::start();
    let relay = Relay::to(server.port()).await;
    let store = open(&server, &server.url(), relay.port).await;
    relay.check_lost_replies(&store, &["/head HTTP", "in the tail", "\"sequence\":3"]).await;
    // Only a stack's first commit is sure to make a segment.
    let store = open(&server, &format!("{}/other", server.url()), relay.port).await;
    relay.check_lost_replies(&store, &["in the segment"]).await;
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_bucket_that_retains_every_object_takes_commits() {
    if ran_without_network() {
        return;
    }
    let server = MotoServer::start();
    let make = "import boto3
s3 = boto3.client('s3')
s3.create_bucket(Bucket='locked', ObjectLockEnabledForBucket=True)
rule = {'DefaultRetention': {'Mode': 'GOVERNANCE', 'Days': 1}}
s3.put_object_lock_configuration(Bucket='locked', ObjectLockConfiguration={'ObjectLockEnabled': 'Enabled', 'Rule': rule})";
    let mut python = std::process::Command::new("python3");
    python
        .args(["-c", make])
        .envs(server.environment())
        .env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", server.port()));
    assert!(python.status().unwrap().success());
    let store = open(&server, "s3://locked", server.port()).await;
    store.lock("a", "test").await.unwrap().commit(put(0, "a", "")).await.unwrap();
    assert_eq!(store.load("a", "").await.unwrap().rows.len(), 1);
}
