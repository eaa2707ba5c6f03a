//! Tokens, mirrors and folders as a company has them, and servers that stumble.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use serde_json::json;
use sha2::{Digest, Sha256};
use stepwright_terraform::CliConfig;
use stepwright_terraform::install::{InstallErrorKind, Installer, Trust};

use crate::server::{BINARY, OTHER_PLATFORM, new_key, sha256, sign, zip};
use crate::{World, archive};

fn configured(world: &World, text: &str) -> Installer {
    world.installer().cli_config(CliConfig::parse(text, "rc").unwrap())
}

fn platform() -> String {
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    format!("{}_{arch}", if cfg!(target_os = "macos") { "darwin" } else { "linux" })
}

fn put(path: &Path, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, bytes)).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// A folder that has 1.1.0 unpacked, and 1.2.0 in its zip.
fn folder(world: &World, source: &str) -> PathBuf {
    let base = world.folder.path().join("local");
    put(&base.join(source).join("1.1.0").join(platform()).join(BINARY), b"unpacked");
    put(&base.join(source).join(format!("terraform-provider-demo_1.2.0_{}.zip", platform())), &archive("zipped"));
    base
}

#[tokio::test]
async fn a_registry_and_a_mirror_are_shown_the_token_of_their_host() {
    for by_mirror in [false, true] {
        let world = World::new().await;
        world.server.mirror(&world.source(), &archive("1.0.0"), &[]);
        *world.server.token.lock() = Some("s3cret");
        let mirror =
            format!(r#"provider_installation {{ network_mirror {{ url = "http://{}/mirror/" }} }}"#, world.server.host);
        let with = |host: &str| {
            configured(
                &world,
                &format!(r#"credentials "{host}" {{ token = "s3cret" }} {}"#, if by_mirror { &mirror } else { "" }),
            )
        };
        let error = world.install_by(with("other.example"), "").await.unwrap_err();
        assert!(error.to_string().contains("401 Unauthorized; if it needs a token"), "{error}");
        world.install_by(with(&world.server.host), "").await.unwrap();
        assert_eq!(world.server.requests("/mirror") > 0, by_mirror);
    }
}

#[tokio::test]
async fn a_provider_comes_only_by_the_methods_that_include_it() {
    let world = World::new().await;
    let (local, host) = (folder(&world, &world.source()), &world.server.host);
    let with = |direct: &str, mirror: &str| {
        configured(
            &world,
            &format!(
                "provider_installation {{ filesystem_mirror {{ path = {local:?} {mirror} }} direct {{ {direct} }} }}"
            ),
        )
        .upgrade(true)
    };
    let excluded = format!(r#"exclude = ["{host}/acme/*"]"#);
    for (constraint, content) in [("", "zipped"), ("< 1.2", "unpacked")] {
        let installed = world.install_by(with(&excluded, ""), constraint).await.unwrap();
        assert!(installed.folder.starts_with(world.cache()) && installed.trust == Trust::Local);
        assert_eq!(fs::read_to_string(installed.folder.join(BINARY)).unwrap(), content);
    }
    let error = world.install_by(with(&excluded, &excluded), "").await.unwrap_err();
    assert!(error.to_string().contains("nothing under `provider_installation`"), "{error}");
    assert_eq!(world.server.requests("/"), 0);
    assert_eq!(world.install_by(with("", ""), "< 1.1").await.unwrap().version, "1.0.0");
}

#[tokio::test]
async fn a_machine_that_is_set_up_for_terraform_uses_its_mirror() {
    let world = World::new().await;
    world.server.mirror("registry.terraform.io/acme/demo", &archive("1.0.0"), &[]);
    let text = format!(
        r#"provider_installation {{ network_mirror {{ url = "http://{}/mirror/" include = ["registry.terraform.io/*/*"] }} }}"#,
        world.server.host
    );
    let installer = Installer::new(world.cache()).cli_config(CliConfig::parse(&text, "rc").unwrap());
    assert_eq!(world.install_by(installer, "").await.unwrap().source, "registry.terraform.io/acme/demo");
}

#[tokio::test]
async fn a_host_block_says_where_a_registry_is_and_an_override_needs_no_installing() {
    let world = World::new().await;
    let host = format!(
        r#"host "registry.invalid" {{ services = {{ "providers.v1" = "http://{}/v1/" }} }}"#,
        world.server.host
    );
    world.install_by(configured(&world, &host).registry("registry.invalid"), "").await.unwrap();
    let overridden = format!(r#"provider_installation {{ dev_overrides {{ "{}" = "/dev/demo" }} }}"#, world.source());
    fs::remove_file(world.lock_path()).unwrap();
    assert_eq!(configured(&world, &overridden).install(&[world.package("")]).await.unwrap(), []);
}

#[tokio::test]
async fn what_a_plugin_folder_has_is_not_downloaded() {
    for (constraint, is_in_place) in [("1.1.0", true), ("1.2.0", false)] {
        let world = World::new().await;
        let local = folder(&world, &world.source());
        let installed = world.install_by(world.installer().plugin_dir(&local), constraint).await.unwrap();
        assert_eq!((installed.folder.starts_with(&local), world.server.requests("/")), (is_in_place, 0));
        assert!(world.lock().contains(constraint) && world.lock().contains("h1:"));
    }
    let world = World::new().await;
    let of_another_registry = world.installer().plugin_dir(folder(&world, "other.example/acme/demo"));
    assert_eq!(world.install_by(of_another_registry, "").await.unwrap().trust, Trust::Local);
    assert!(!world.lock_path().exists());
}

#[tokio::test]
async fn a_request_is_tried_again_only_after_a_fault_that_may_pass() {
    let world = World::new().await;
    for (failures, left) in [(vec![502, 403], 1), (vec![502; 5], 1)] {
        *world.server.failures.lock() = failures;
        assert_eq!(world.install("").await.unwrap_err().kind(), InstallErrorKind::Network);
        assert_eq!(world.server.failures.lock().len(), left);
    }
    *world.server.failures.lock() = vec![429, 502];
    world.install("").await.unwrap();
}

#[tokio::test]
async fn a_download_that_is_cut_short_starts_again() {
    let world = World::new().await;
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    world.server.amend("1.0.0", "download_url", format!("http://{}/zip", listener.local_addr().unwrap()).into());
    let whole = archive("1.0.0");
    std::thread::spawn(move || {
        for sent in [whole.len() / 2, whole.len()] {
            let (mut client, _) = listener.accept().unwrap();
            assert!(client.read(&mut [0; 4096]).unwrap() > 0);
            write!(client, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", whole.len()).unwrap();
            client.write_all(&whole[..sent]).unwrap();
        }
    });
    assert!(world.install("").await.unwrap().downloaded);
}

#[tokio::test]
async fn a_mirrors_hash_may_count_a_zips_folders() {
    let world = World::new().await;
    let files = [("docs/", ""), ("docs/a", "1"), (BINARY, "b")];
    let listing: String =
        files.iter().map(|(name, content)| format!("{}  {name}\n", sha256(content.as_bytes()))).collect();
    world.server.mirror(&world.source(), &zip(&files), &[&format!("h1:{}", STANDARD.encode(Sha256::digest(listing)))]);
    world.install_by(world.by_mirror(), "").await.unwrap();
}

#[tokio::test]
async fn a_registrys_warnings_are_passed_on_and_its_hashes_for_other_platforms_locked() {
    let world = World::new().await;
    let listing = json!({"versions": [{"version": "1.0.0"}, {"version": "2.0.0"}], "warnings": ["use acme/better"]});
    world.server.put("/v1/acme/demo/versions", listing.to_string());
    let [listed, unlisted] = [1, 2].map(|byte| format!("h1:{}", STANDARD.encode([byte; 32])));
    let packages =
        json!({"plan9_arm": {"hashes": [format!("zh:{OTHER_PLATFORM}"), listed]}, "plan9_386": {"hashes": [unlisted]}});
    world.server.amend("1.0.0", "packages", packages);

    let error = world.install("").await.unwrap_err();
    assert!(error.to_string().contains(&format!("no package of 2.0.0 for {}", platform())), "{error}");
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let heard = warnings.clone();
    world.install_by(world.installer().on_warning(move |it| heard.lock().push(it.to_owned())), "1.0.0").await.unwrap();
    assert_eq!(*warnings.lock(), [format!("{}: its registry says: use acme/better", world.source())]);
    assert!(world.lock().contains(&listed) && !world.lock().contains(&unlisted));
}

#[tokio::test]
async fn any_of_several_signatures_will_do_and_a_key_that_cannot_be_read_is_called_so() {
    let world = World::new().await;
    let (server, sums) = (&world.server, world.server.get("/sums/1.0.0"));
    server
        .put("/signature/1.0.0", [sign(&new_key().primary_key, &sums), sign(&server.key.primary_key, &sums)].concat());
    assert!(matches!(world.install("").await.unwrap().trust, Trust::Signed(_)));
    fs::remove_file(world.lock_path()).unwrap();
    server.amend("1.0.0", "signing_keys", json!({"gpg_public_keys": [{"ascii_armor": "not a key"}]}));
    let error = world.install("").await.unwrap_err();
    assert!(error.to_string().contains("no key that can be read"), "{error}");
}
