//! `install` fetches plugins, here from a server on loopback.

use std::fs;
use std::process::Command;

use serde_json::{Value as Json, json};

use crate::server::Server;
use crate::site::Site;

const PLATFORM: &str = if cfg!(target_arch = "aarch64") { "linux-arm64" } else { "linux-amd64" };
const INSTALLED: &str = "resource-demo-v1.2.3";

/// Serves at `path` an archive with one file, and gives its SHA-256.
fn serve_archive(server: &Server, path: &str, file: &str) -> String {
    let source = Site::empty();
    source.write(file, "#!/bin/sh\n");
    let run =
        |line: &[&str]| Command::new(line[0]).args(&line[1..]).current_dir(&source.folder).output().unwrap().stdout;
    run(&["chmod", "+x", file]);
    run(&["tar", "czf", "archive", file]);
    server.serve(path, fs::read(source.path("archive")).unwrap());
    String::from_utf8_lossy(&run(&["sha256sum", "archive"])[..64]).into()
}

fn path_of_archive() -> String {
    format!("/pulumi-resource-demo-v1.2.3-{PLATFORM}.tar.gz")
}

/// A project whose state alone needs the plugin, with this as what Pulumi noted of it.
fn needed_by_state(internal: Json) -> Site {
    needed_by_provider(json!({"version": "1.2.3", "__internal": internal}))
}

fn needed_by_provider(inputs: Json) -> Site {
    let mut site = Site::empty();
    site.yaml("");
    let provider = json!({
        "urn": "urn:pulumi:dev::site::pulumi:providers:demo::default", "type": "pulumi:providers:demo", "custom": true,
        "id": "1", "inputs": inputs,
    });
    let thing = json!({
        "urn": "urn:pulumi:dev::site::demo:index:Thing::a", "type": "demo:index:Thing", "custom": true, "id": "a",
        "provider": "urn:pulumi:dev::site::pulumi:providers:demo::default::1",
    });
    site.write("stack.json", &json!({"version": 3, "deployment": {"resources": [provider, thing]}}).to_string());
    site.run("state import stack.json", 0);
    site
}

#[test]
fn a_plugin_of_the_state_is_installed_once_and_only_if_its_checksum_matches() {
    let server = Server::start();
    let sha256 = serve_archive(&server, &path_of_archive(), "pulumi-resource-demo");
    let noted = |platform: &str, sha256: &str| json!({"pluginDownloadURL": format!("http://{}", server.host), "pluginChecksums": {platform: sha256}});
    for (internal, message) in [(noted(PLATFORM, &"0".repeat(64)), &*sha256), (noted("plan9-arm", &sha256), "none for")]
    {
        let mut site = needed_by_state(internal);
        site.fails("install", message);
        assert_eq!(site.listed("plugins"), [""; 0]);
    }
    let mut site = needed_by_state(noted(PLATFORM, &sha256));
    site.write("plugins/resource-demo-v1.9.0/pulumi-resource-demo", "");
    site.says("install", 0, "as its checksum says");
    assert_eq!(site.listed("plugins"), [INSTALLED, "resource-demo-v1.9.0"]);
    assert!(
        Command::new(site.path("plugins").join(INSTALLED).join("pulumi-resource-demo")).status().unwrap().success()
    );
    server.take_requests();
    site.says("install", 0, "already installed");
    assert_eq!(server.take_requests(), [""; 0]);
}

#[test]
fn an_older_checkpoint_names_the_server_beside_the_settings() {
    let server = Server::start();
    serve_archive(&server, &path_of_archive(), "pulumi-resource-demo");
    let mut site =
        needed_by_provider(json!({"version": "1.2.3", "pluginDownloadURL": format!("http://{}", server.host)}));
    site.run("install", 0);
    assert_eq!(site.listed("plugins"), [INSTALLED]);
}

#[test]
fn a_folder_that_has_the_plugins_name_and_no_plugin_is_not_taken_for_it() {
    let server = Server::start();
    serve_archive(&server, &path_of_archive(), "pulumi-resource-demo");
    let mut site = needed_by_state(json!({"pluginDownloadURL": format!("http://{}", server.host)}));
    site.write(&format!("plugins/{INSTALLED}/README"), "");
    site.fails("install", "is in the way");
}

#[test]
fn an_archive_that_is_missing_damaged_or_without_the_plugin_installs_nothing() {
    let server = Server::start();
    let mut site = needed_by_state(json!({"pluginDownloadURL": format!("http://{}", server.host)}));
    site.fails("install", "pulumi-resource-demo: ");
    server.serve(&path_of_archive(), "<html>");
    site.fails("install", "pulumi-resource-demo: ");
    serve_archive(&server, &path_of_archive(), "README");
    site.fails("install", "its archive has neither");
    assert_eq!(site.listed("plugins"), [""; 0]);
}

#[test]
fn the_latest_release_on_github_is_found_and_the_token_goes_with_each_request() {
    let (mut site, server) = (Site::empty(), Server::start());
    site.yaml("resources: {a: {type: 'demo:index:Thing'}}");
    let (releases, host) = ("/repos/acme/pulumi-demo/releases", &server.host);
    let asset = json!({"name": path_of_archive()[1..], "url": format!("http://{host}/asset")});
    server.serve(&format!("{releases}/latest"), json!({"tag_name": "v1.2.3"}).to_string());
    server.serve(&format!("{releases}/tags/v1.2.3"), json!({"assets": [asset]}).to_string());
    serve_archive(&server, "/asset", "pulumi-resource-demo");
    site.set("PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES", &format!(".*=github://{host}/acme")).set("GITHUB_TOKEN", "t0ken");
    site.says("install", 0, "only its server vouches for");
    assert_eq!(site.listed("plugins"), [INSTALLED]);
    let requests = server.take_requests();
    assert!(requests.len() == 3 && requests.iter().all(|it| it.ends_with("Bearer t0ken")), "{requests:?}");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn the_packages_of_a_program_say_which_plugins_it_needs() {
    let server = Server::start();
    serve_archive(&server, &path_of_archive(), "pulumi-resource-demo");
    let plugin =
        json!({"resource": true, "name": "demo", "version": "1.2.3", "server": format!("http://{}", server.host)});
    let mut site = Site::empty();
    site.write("Pulumi.yaml", "name: site\nruntime: nodejs\n");
    site.write("package.json", r#"{"dependencies": {"kit": "1"}}"#);
    site.write("node_modules/kit/package.json", r#"{"dependencies": {"@acme/demo": "1"}}"#);
    site.write("node_modules/@acme/demo/package.json", &json!({"pulumi": plugin}).to_string());
    site.run("install", 0);
    assert_eq!(site.listed("plugins"), [INSTALLED]);

    let mut site = Site::empty();
    site.write("Pulumi.yaml", "name: site\nruntime: {name: python, options: {virtualenv: venv}}\n");
    let made = Command::new("python3").args(["-m", "venv", "--without-pip", "venv"]).current_dir(&site.folder).status();
    assert!(made.unwrap().success());
    let packages = format!("venv/lib/{}/site-packages", site.listed("venv/lib")[0]);
    site.write(&format!("{packages}/pulumi_demo/pulumi-plugin.json"), &plugin.to_string());
    site.write(&format!("{packages}/pulumi_demo-1.2.3.dist-info/METADATA"), "Name: pulumi_demo\nVersion: 1.2.3\n");
    site.write(&format!("{packages}/pulumi_demo-1.2.3.dist-info/RECORD"), "pulumi_demo/pulumi-plugin.json,,\n");
    site.run("install", 0);
    assert_eq!(site.listed("plugins"), [INSTALLED]);

    let mut site = Site::empty();
    site.write("Pulumi.yaml", "name: site\nruntime: go\n");
    site.write("go.mod", "module site\ngo 1.21\nrequire acme/demo v1.2.3\nreplace acme/demo => ./sdk\n");
    site.write("main.go", "package main\nimport _ \"acme/demo/go/demo\"\nfunc main() {}\n");
    site.write("sdk/go.mod", "module acme/demo\n");
    site.write("sdk/go/demo/demo.go", "package demo\n");
    site.write("sdk/go/demo/pulumi-plugin.json", &plugin.to_string());
    site.run("install", 0);
    assert_eq!(site.listed("plugins"), [INSTALLED]);
}
