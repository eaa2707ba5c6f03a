//! `install` on a machine that is set up for OpenTofu or Terraform.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use stepwright_testkit::servers::ran_without_network;

use crate::place::{Place, Printed, exits};

const PROGRAM: &str = "name: demo\nresources: {a: {type: null_resource}}";

fn peers() -> PathBuf {
    std::env::var_os("STEPWRIGHT_PLUGIN_DIR").expect("the peers").into()
}

fn put(place: &Place, name: &str, text: &str) {
    fs::create_dir_all(place.path(name).parent().unwrap()).unwrap();
    place.write(name, text);
    fs::set_permissions(place.path(name), fs::Permissions::from_mode(0o755)).unwrap();
}

#[track_caller]
fn at_home(place: &Place, status: i32, arguments: &str) -> Printed {
    exits(status, place.command(arguments).env("HOME", place.path("home")))
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_provider_that_only_the_state_needs_is_installed_by_the_machines_mirror() {
    if ran_without_network() {
        return;
    }
    let place = Place::new(PROGRAM);
    put(
        &place,
        "home/.terraformrc",
        &format!("provider_installation {{\r\n filesystem_mirror {{ path = {:?} }}\r\n}}", peers()),
    );
    assert!(at_home(&place, 0, "install").out.contains("hashicorp/null 3.3.0: installed, from a folder"));
    at_home(&place, 0, "up --yes");
    place.program("name: demo");
    fs::remove_dir_all(place.path("cache")).unwrap();
    at_home(&place, 0, "install");
    assert!(at_home(&place, 0, "up --yes").out.contains("1 deleted"));
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_provider_under_development_is_run_with_a_warning_and_not_installed() {
    if ran_without_network() {
        return;
    }
    let place = Place::new(PROGRAM);
    symlink(peers().join("registry.terraform.io/hashicorp/null/3.3.0/linux_amd64"), place.path("build")).unwrap();
    put(&place, "home/.terraformrc", "this file is passed over, since there is one for OpenTofu: {");
    put(
        &place,
        "home/.tofurc",
        &format!(
            "provider_installation {{ dev_overrides {{ \"hashicorp/null\" = {:?} }} direct {{}} }}",
            place.path("build")
        ),
    );
    at_home(&place, 0, "install");
    at_home(&place, 0, "up --yes").says("`dev_overrides` in the CLI configuration runs hashicorp/null");
    assert!(!place.path(".terraform.lock.hcl").exists());
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_token_comes_from_a_variable_or_else_a_file_or_else_a_helper() {
    if ran_without_network() {
        return;
    }
    let (place, registry) = (Place::new(PROGRAM), TcpListener::bind("127.0.0.1:0").unwrap());
    let install = format!("install --registry localhost:{}", registry.local_addr().unwrap().port());
    let shown = |variable: &str| {
        let mut command = place.command(&install);
        let child = command
            .env("HOME", place.path("home"))
            .env("TF_TOKEN_localhost", variable)
            .stderr(std::process::Stdio::null())
            .spawn();
        let (mut client, _) = registry.accept().unwrap();
        let headers: Vec<String> =
            BufReader::new(&client).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
        client.write_all(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n").unwrap();
        assert_eq!(child.unwrap().wait().unwrap().code(), Some(1));
        headers.iter().find_map(|it| it.strip_prefix("authorization: Bearer ")).map(String::from)
    };
    assert_eq!(shown(""), None);
    put(&place, "home/.terraformrc", r#"credentials_helper "vault" { args = ["of"] }"#);
    put(
        &place,
        "home/.terraform.d/plugins/terraform-credentials-vault",
        "#!/bin/sh\necho \"{\\\"token\\\": \\\"$1-$2\\\"}\"",
    );
    assert_eq!(shown("").as_deref(), Some("of-get"));
    put(&place, "home/.terraform.d/credentials.tfrc.json", r#"{"credentials": {"localhost": {"token": "of-file"}}}"#);
    assert_eq!(shown("").as_deref(), Some("of-file"));
    assert_eq!(shown("of-variable").as_deref(), Some("of-variable"));
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn hashicorps_registry_is_warned_of_and_a_socks_proxy_is_used() {
    if ran_without_network() {
        return;
    }
    let (place, proxy) = (Place::new(PROGRAM), TcpListener::bind("127.0.0.1:0").unwrap());
    place.write(".terraform.lock.hcl", r#"provider "registry.terraform.io/hashicorp/null" { version = "3.3.0" }"#);
    let address = format!("socks5h://{}", proxy.local_addr().unwrap());
    let asked = std::thread::spawn(move || {
        let (mut client, mut request) = (proxy.accept().unwrap().0, [0; 256]);
        assert!(client.read(&mut request).unwrap() > 0 && request[0] == 5);
        client.write_all(&[5, 0]).unwrap();
        assert!(client.read(&mut request).unwrap() > 0);
        String::from_utf8_lossy(&request).into_owned()
    });
    exits(1, place.command("install").env("HOME", place.path("home")).env("HTTPS_PROXY", address))
        .says("whose terms cover use with Terraform only; to take it from OpenTofu's, remove its entry");
    assert!(asked.is_finished() && asked.join().unwrap().contains("registry.terraform.io"));
}
