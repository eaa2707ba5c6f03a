//! Installing from a registry and a mirror that each test starts on loopback.

mod origins;
mod refusals;
mod server;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use futures::future::join_all;
use parking_lot::Mutex;
use stepwright::provider::Package;
use stepwright_terraform::install::{InstallError, InstallErrorKind, Installed, Installer, Stage, Trust};
use tempfile::TempDir;

use crate::server::{BINARY, OTHER_PLATFORM, Server, sha256, sign, zip};

/// A server, a stack's folder and a cache.
struct World {
    server: Server,
    folder: TempDir,
}

impl World {
    /// The registry has version 1.0.0.
    async fn new() -> World {
        let world = World { server: Server::start().await, folder: tempfile::tempdir().unwrap() };
        world.server.publish("1.0.0", &archive("1.0.0"));
        world
    }

    fn cache(&self) -> PathBuf {
        self.folder.path().join("the cache")
    }

    fn lock_path(&self) -> PathBuf {
        self.folder.path().join(".terraform.lock.hcl")
    }

    fn lock(&self) -> String {
        fs::read_to_string(self.lock_path()).unwrap()
    }

    fn installer(&self) -> Installer {
        Installer::new(self.cache()).registry(&self.server.host)
    }

    fn by_mirror(&self) -> Installer {
        self.installer().mirror(format!("http://{}/mirror", self.server.host))
    }

    fn source(&self) -> String {
        format!("{}/acme/demo", self.server.host)
    }

    fn package(&self, constraint: &str) -> Package {
        let mut package = Package::new("demo", &self.folder);
        (package.source, package.version) = (Some("acme/demo".into()), Some(constraint.into()));
        package
    }

    async fn install_by(&self, installer: Installer, constraint: &str) -> Result<Installed, InstallError> {
        Ok(installer.install(&[self.package(constraint)]).await?.remove(0))
    }

    async fn install(&self, constraint: &str) -> Result<Installed, InstallError> {
        self.install_by(self.installer(), constraint).await
    }
}

/// Its paths sort differently as text and as components.
fn archive(binary: &str) -> Vec<u8> {
    zip(&[(BINARY, binary), ("docs/é b", "1"), ("docs.txt", "2"), ("LICENSE", "")])
}

#[tokio::test]
async fn the_newest_allowed_version_is_verified_unpacked_and_locked() {
    let world = World::new().await;
    for version in ["1.10.0", "1.9.0", "1.11.0-rc1", "2.0.0"] {
        world.server.publish(version, &archive(version));
    }
    world.server.list("1.12.0", "7.0");
    let stages = Arc::new(Mutex::new(Vec::new()));
    let heard = stages.clone();
    let installer = world.installer().on_progress(move |progress| heard.lock().push(progress.stage));
    let installed = world.install_by(installer, "~> 1").await.unwrap();

    assert!(installed.downloaded && matches!(installed.trust, Trust::Signed(_)));
    assert_eq!(installed.folder.parent().unwrap(), world.cache().join(world.source()).join("1.10.0"));
    assert_eq!(fs::read_to_string(installed.folder.join(BINARY)).unwrap(), "1.10.0");
    assert_ne!(fs::metadata(installed.folder.join(BINARY)).unwrap().permissions().mode() & 0o100, 0);
    for part in ["= \"1.10.0\"", "= \"~> 1.0\"", "\"h1:", OTHER_PLATFORM, &sha256(&archive("1.10.0"))] {
        assert!(world.lock().contains(part), "{part}");
    }
    let size = archive("1.10.0").len() as u64;
    let stages = stages.lock();
    let [Stage::Resolving, .., Stage::Downloading { received, total, .. }, Stage::Unpacking, Stage::Done] = stages[..]
    else {
        panic!("{stages:?}");
    };
    assert_eq!((received, total), (size, Some(size)));
}

#[tokio::test]
async fn a_locked_and_cached_provider_costs_no_request_and_no_write() {
    let world = World::new().await;
    world.install("").await.unwrap();
    let saved = format!("\u{feff}{}# mine\n", world.lock()).replace('\n', "\r\n");
    fs::write(world.lock_path(), &saved).unwrap();
    let before = world.server.requests("/");
    assert_eq!(world.install("").await.unwrap().trust, Trust::Locked);
    assert_eq!((world.server.requests("/"), world.lock()), (before, saved));
}

#[tokio::test]
async fn the_lock_holds_the_version_until_an_upgrade_and_keeps_other_entries() {
    let world = World::new().await;
    let other = "provider \"z.example/a/b\" {\n  version = \"1.0.0\"\n}\n";
    fs::write(world.lock_path(), other).unwrap();
    world.install("").await.unwrap();
    world.server.publish("2.0.0", &archive("2.0.0"));
    assert_eq!(world.install("").await.unwrap().version, "1.0.0");
    assert_eq!(world.install(">= 2").await.unwrap_err().kind(), InstallErrorKind::Pinned);
    assert_eq!(world.install_by(world.installer().upgrade(true), "").await.unwrap().version, "2.0.0");
    assert!(world.lock().ends_with(other) && !world.lock().contains(&sha256(&archive("1.0.0"))));
}

#[tokio::test]
async fn a_lock_from_another_platform_gains_this_ones_hash() {
    let world = World::new().await;
    world.install("").await.unwrap();
    let whole = world.lock();
    fs::write(world.lock_path(), whole.split_inclusive('\n').filter(|line| !line.contains("h1:")).collect::<String>())
        .unwrap();
    assert!(!world.install("").await.unwrap().downloaded);
    assert_eq!(world.lock(), whole);
}

#[tokio::test]
async fn packages_of_one_source_get_one_version_that_suits_them_all() {
    let world = World::new().await;
    world.server.publish("2.0.0", &archive("2.0.0"));
    let mut in_full = world.package("< 2");
    in_full.source = Some(world.source());
    let installed = world.installer().install(&[world.package(">= 1"), in_full]).await.unwrap();
    assert_eq!(installed.iter().map(|it| &it.version).collect::<Vec<_>>(), ["1.0.0"]);
}

#[tokio::test]
async fn a_damaged_cache_is_mended() {
    let world = World::new().await;
    let folder = world.install("").await.unwrap().folder;
    fs::write(folder.join(BINARY), "damaged").unwrap();
    fs::write(folder.join("extra"), "").unwrap();
    assert!(world.install("").await.unwrap().downloaded && !folder.join("extra").exists());
    assert_eq!(fs::read_to_string(folder.join(BINARY)).unwrap(), "1.0.0");
}

#[tokio::test]
async fn installations_at_once_share_one_download() {
    let world = World::new().await;
    let stacks = [(); 4].map(|()| tempfile::tempdir().unwrap());
    let installations = stacks.iter().map(|stack| {
        let (installer, mut package) = (world.installer(), world.package(""));
        package.folder = stack.path().into();
        tokio::spawn(async move { installer.install(&[package]).await.unwrap()[0].downloaded })
    });
    let downloads = join_all(installations).await.into_iter().filter(|it| *it.as_ref().unwrap()).count();
    assert_eq!((downloads, world.server.requests("/zip")), (1, 1));
    assert!(stacks.iter().all(|stack| stack.path().join(".terraform.lock.hcl").exists()));
}

#[tokio::test]
async fn a_subkey_may_sign() {
    let world = World::new().await;
    let server = &world.server;
    server.put("/signature/1.0.0", sign(&server.key.secret_subkeys[0].key, &server.get("/sums/1.0.0")));
    assert!(matches!(world.install("").await.unwrap().trust, Trust::Signed(_)));
}

#[tokio::test]
async fn a_mirror_stands_in_for_the_registry() {
    let world = World::new().await;
    let archive = archive("mirrored");
    world.server.mirror(&world.source(), &archive, &[&format!("zh:{}", sha256(&archive))]);
    let installed = world.install_by(world.by_mirror(), "").await.unwrap();
    assert_eq!(fs::read_to_string(installed.folder.join(BINARY)).unwrap(), "mirrored");
    assert_eq!((installed.trust, world.server.requests("/")), (Trust::Unsigned, world.server.requests("/mirror")));
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn opentofu_takes_the_cache_and_writes_the_same_lock_file() {
    let world = World::new().await;
    let (source, constraint) = ("registry.example/acme/demo", "< 2, ~> 1, != 1.5, >= 0.9");
    world.server.mirror(source, &archive("1.0.0"), &[]);
    world.install_by(world.by_mirror().registry("registry.example"), constraint).await.unwrap();
    let ours = world.lock();

    let required = format!("demo = {{ source = {source:?}, version = {constraint:?} }}");
    fs::write(
        world.folder.path().join("main.tf"),
        format!("terraform {{\nrequired_providers {{\n{required}\n}}\n}}\n"),
    )
    .unwrap();
    let init = || {
        let mut tofu = Command::new("tofu");
        let output = tofu.args(["init", "-plugin-dir"]).arg(world.cache()).current_dir(&world.folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        world.lock()
    };
    assert_eq!(init(), ours);
    fs::remove_file(world.lock_path()).unwrap();
    let entry = |lock: &str| lock.lines().skip(2).filter(|line| !line.contains("zh:")).collect::<Vec<_>>().join("\n");
    assert_eq!(entry(&init()), entry(&ours));
}
