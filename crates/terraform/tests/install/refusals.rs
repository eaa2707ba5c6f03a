//! What is refused, leaving the cache and the lock file as they were.

use std::fs;

use serde_json::json;
use stepwright_terraform::install::InstallErrorKind::{self, Invalid, Network, NotFound, Refused};
use stepwright_terraform::install::Installer;

use crate::server::{BINARY, new_key, sha256, sign, zip};
use crate::{World, archive};

async fn assert_fails(world: &World, installer: Installer, kind: InstallErrorKind, words: &str) {
    let lock = fs::read(world.lock_path()).ok();
    let error = world.install_by(installer, "").await.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    assert_eq!(fs::read(world.lock_path()).ok(), lock);
    assert!(!world.cache().join(&world.server.host).exists());
    for work_dir in fs::read_dir(world.cache().join(".install")).into_iter().flatten() {
        let left: Vec<_> = fs::read_dir(work_dir.unwrap().path()).unwrap().map(|it| it.unwrap().file_name()).collect();
        assert_eq!(left, ["lock"]);
    }
}

async fn assert_refused(world: &World, words: &str) {
    assert_fails(world, world.installer(), Refused, words).await;
}

#[tokio::test]
async fn a_tampered_archive_is_refused_even_if_the_registry_agrees_with_it() {
    let (world, tampered) = (World::new().await, archive("tampered"));
    world.server.put("/zip/1.0.0", &*tampered);
    assert_refused(&world, "published checksum").await;
    world.server.amend("1.0.0", "shasum", json!(sha256(&tampered)));
    assert_refused(&world, "not the one that its publisher listed").await;
    world.server.put("/sums/1.0.0", format!("{}  demo.zip\n", sha256(&tampered)));
    assert_refused(&world, "not signed by a key").await;
}

#[tokio::test]
async fn a_bad_signature_a_wrong_key_and_no_key_are_refused() {
    let world = World::new().await;
    let good = world.server.get("/signature/1.0.0");
    for bad in [&b""[..], b"garbage", &good[..good.len() / 2]] {
        world.server.put("/signature/1.0.0", bad);
        assert_refused(&world, "cannot be read").await;
    }
    world.server.put("/signature/1.0.0", sign(&new_key().primary_key, &world.server.get("/sums/1.0.0")));
    assert_refused(&world, "not signed by a key").await;
    world.server.put("/signature/1.0.0", good);
    world.server.amend("1.0.0", "signing_keys", json!({"gpg_public_keys": null}));
    assert_refused(&world, "not signed by a key").await;
}

#[tokio::test]
async fn a_signed_archive_may_not_escape_its_folder_or_hold_a_link() {
    let world = World::new().await;
    let outside = world.folder.path().join("outside");
    for (path, content, words) in [
        ("../../../../../outside", "x", "not a plain one"),
        ("a/../../outside", "x", "not a plain one"),
        (outside.to_str().unwrap(), "x", "not a plain one"),
        ("..\\outside", "x", "not a plain one"),
        ("link", "-> ..", "symbolic link"),
        (&format!("./{BINARY}"), "x", "repeated entry"),
    ] {
        world.server.publish("1.0.0", &zip(&[(BINARY, ""), (path, content)]));
        assert_refused(&world, words).await;
        assert!(!outside.exists());
    }
}

#[tokio::test]
async fn an_archive_must_be_a_zip_with_the_providers_binary() {
    let world = World::new().await;
    world.server.publish("1.0.0", b"<html>");
    assert_refused(&world, "cannot be read").await;
    world.server.publish("1.0.0", &zip(&[("README", "")]));
    assert_refused(&world, "no file named terraform-provider-demo").await;
}

#[tokio::test]
async fn a_package_past_the_limit_is_refused_packed_or_unpacked() {
    let world = World::new().await;
    world.server.publish("1.0.0", &archive(&"0".repeat(100_000)));
    assert_fails(&world, world.installer().max_bytes(100), Refused, "is past the limit").await;
    assert_fails(&world, world.installer().max_bytes(50_000), Refused, "unpacks past the limit").await;
}

#[tokio::test]
async fn a_version_published_again_with_other_content_fails_the_lock_even_on_upgrade() {
    let world = World::new().await;
    world.install("").await.unwrap();
    fs::remove_dir_all(world.cache()).unwrap();
    world.server.publish("1.0.0", &archive("other"));
    assert_refused(&world, "matches no hash in .terraform.lock.hcl").await;
    assert_fails(&world, world.installer().upgrade(true), Refused, "matches no hash").await;
}

#[tokio::test]
async fn a_mirrors_package_must_match_its_hashes() {
    let world = World::new().await;
    for (hash, words) in
        [("h1:AAAA", "published checksum"), ("zh:00", "published checksum"), ("h9:0", "cannot be checked")]
    {
        world.server.mirror(&world.source(), &archive("1.0.0"), &[hash]);
        assert_fails(&world, world.by_mirror(), Refused, words).await;
    }
}

#[tokio::test]
async fn every_provider_that_is_not_offered_is_named() {
    let world = World::new().await;
    let mut absent = world.package("");
    absent.source = Some("acme/absent".into());
    let error = world.installer().install(&[world.package("> 1"), absent]).await.unwrap_err();
    assert_eq!(error.kind(), NotFound);
    assert!(error.to_string().contains("the newest version is 1.0.0\n") && error.to_string().contains("acme/absent"));
}

#[tokio::test]
async fn nonsense_from_the_server_or_in_the_lock_file_is_reported_with_its_place() {
    let world = World::new().await;
    world.server.put("/v1/acme/demo/versions", "<html>");
    assert_fails(&world, world.installer(), Network, "/v1/acme/demo/versions is not").await;
    fs::write(world.lock_path(), "\n<<<<<<< HEAD\n").unwrap();
    assert_fails(&world, world.installer(), Invalid, ".terraform.lock.hcl:2").await;
}
