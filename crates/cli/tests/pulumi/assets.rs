//! Assets and archives have the hashes that Pulumi's own SDK gives them.

use std::os::unix::fs::symlink;
use std::process::Command;

use crate::server::Server;
use crate::site::Site;

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn every_kind_has_the_hash_that_pulumi_gives_it() {
    let (mut site, server) = (Site::with_plugins(), Server::start());
    let (long, very_long) = (format!("{}/{}", "d".repeat(90), "f".repeat(90)), "n".repeat(200));
    for name in ["a.txt", "a/b.txt", "é ü.txt", &long, &very_long] {
        site.write(&format!("tree/{name}"), name);
    }
    site.write("tree/empty", "");
    for (archive, packer) in [("t.tar", "tarfile"), ("t.tar.gz", "tarfile"), ("t.zip", "zipfile")] {
        let packed =
            Command::new("python3").args(["-m", packer, "-c", archive, "tree"]).current_dir(&site.folder).status();
        assert!(packed.unwrap().success());
        server.serve(&format!("/{archive}"), std::fs::read(site.path(archive)).unwrap());
    }
    symlink("a.txt", site.path("tree/link")).unwrap();
    let url = format!("http://{}", server.host);
    let kinds = [
        "{fn::stringAsset: hello}".to_owned(),
        "{fn::fileAsset: tree/a.txt}".into(),
        format!("{{fn::remoteAsset: '{url}/t.zip'}}"),
        "{fn::fileArchive: tree}".into(),
        "{fn::fileArchive: t.tar}".into(),
        "{fn::fileArchive: t.tar.gz}".into(),
        "{fn::fileArchive: t.zip}".into(),
        format!("{{fn::remoteArchive: '{url}/t.tar.gz'}}"),
        "{fn::assetArchive: {z: {fn::stringAsset: last}, sub: {fn::fileArchive: tree}, '.': {fn::fileArchive: t.zip}}}"
            .into(),
    ];
    let output =
        |(place, of)| format!("  k{place}: {{fn::invoke: {{function: 'depot:hash', arguments: {{of: {of}}}}}}}\n");
    site.yaml(&format!("outputs:\n{}", kinds.iter().enumerate().map(output).collect::<String>()));
    let outputs = &site.json("preview")["outputs"];
    for (place, kind) in kinds.iter().enumerate() {
        let hashes = &outputs[format!("k{place}")];
        assert!(hashes["own"].is_string() && hashes["given"] == hashes["own"], "{kind}: {hashes}");
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_archive_of_the_project_leaves_out_the_state() {
    // With a preview first, the plugin has started before the store is made.
    for first_run in ["up --yes", "up --yes --skip-preview"] {
        let mut site =
            Site::python("crate('a', code=pulumi.FileArchive('.'), label=pulumi.Output.secret('needs a key'))");
        for linked in ["node_modules", "plugins/resource-bridged-v1.0.0"] {
            std::fs::remove_file(site.path(linked)).unwrap();
        }
        site.run(first_run, 0);
        let given = site.read("crates/a");
        assert!(
            given.contains("__main__.py") && !given.contains(".stepwright") && !given.contains(r#""path":".""#),
            "{given}"
        );
    }
}
