//! `install`, on a registry, archives and a git repository that the tests make.

use std::fs;

use crate::folder::{Ended, Folder};
use crate::server::Server;

/// A git repository with the tags `v1` and `v2`. Its top module calls `modules/inner`, which says the version.
pub(crate) fn repository() -> Folder {
    let top =
        "module \"inner\" { source = \"./modules/inner\" }\noutput \"says\" { value = \"top ${module.inner.says}\" }\n";
    let repository = Folder::new(&[("main.tf", top)]);
    git(&repository, "init --quiet");
    for version in ["v1", "v2"] {
        repository.write("modules/inner/main.tf", &format!("output \"says\" {{ value = \"{version}\" }}\n"));
        git(&repository, "add .");
        git(&repository, "-c user.name=test -c user.email=test@example.com commit --quiet -m change");
        git(&repository, &format!("tag {version}"));
    }
    repository
}

fn git(folder: &Folder, arguments: &str) -> String {
    Ended::of(folder.command("git", arguments)).ok()
}

fn archive(repository: &Folder, arguments: &str) -> Vec<u8> {
    git(repository, &format!("archive --output=../archive {arguments}"));
    fs::read(repository.path("../archive")).unwrap()
}

fn call(source: &str, more: &str) -> String {
    format!("module \"m\" {{\n  source = \"{source}\"\n  {more}\n}}\noutput \"says\" {{ value = module.m.says }}\n")
}

fn says(folder: &Folder) -> String {
    folder.ours("preview --json").json()["outputs"]["says"].as_str().unwrap().into()
}

fn installed(source: &str) -> String {
    let folder = Folder::new(&[("main.tf", &call(source, ""))]);
    folder.ours("preview").fails_with("`stepwright install`");
    folder.ours("install").ok();
    says(&folder)
}

fn registry(repository: &Folder) -> Server {
    let server = Server::start();
    server.serve("/.well-known/terraform.json", r#"{"modules.v1": "/m/"}"#);
    server.serve(
        "/m/acme/box/any/versions",
        r#"{"modules": [{"versions": [{"version": "1.0.0"}, {"version": "2.0.0"}, {"version": "3.0.0-rc1"}]}]}"#,
    );
    server.serve("/m/acme/box/any/1.0.0/download", "source: /files/1//*?archive=tar.gz");
    server.serve("/files/1", archive(repository, "--format=tar.gz --prefix=box-1/ v1"));
    server.serve(
        "/m/acme/box/any/2.0.0/download",
        format!(r#"{{"location": "git::file://{}?ref=v2"}}"#, repository.path("").display()),
    );
    server
}

#[test]
fn git_sources_take_a_ref_a_depth_and_a_subfolder() {
    let repository = repository();
    let url = format!("git::file://{}", repository.path("").components().as_path().display());
    let commit = git(&repository, "rev-parse v1");
    assert_eq!(installed(&url), "top v2");
    assert_eq!(installed(&format!("{url}?ref={}", commit.trim())), "top v1");
    assert_eq!(installed(&format!("{url}//modules/inner?ref=v1&depth=1")), "v1");
    for (rest, words) in [
        ("?ref=v9", "git checkout failed"),
        ("?ref=--help", "`ref`"),
        ("?rfe=v1", "`rfe`"),
        ("//nowhere", "no folder nowhere"),
    ] {
        Folder::new(&[("main.tf", &call(&format!("{url}{rest}"), ""))]).ours("install").fails_with(words);
    }
}

#[test]
fn archives_come_over_http() {
    let (repository, server) = (repository(), Server::start());
    server.serve("/a.zip", archive(&repository, "--format=zip v1"));
    server.serve("/b", archive(&repository, "--format=tar.gz v2"));
    server.serve("/page", r#"<html><meta name="terraform-get" content="./a.zip//modules/inner" /></html>"#);
    let url = format!("http://{}", server.host);
    assert_eq!(installed(&format!("{url}/a.zip")), "top v1");
    assert_eq!(installed(&format!("{url}/b//modules/inner?archive=tgz&key=a%2Fb")), "v2");
    assert_eq!(installed(&format!("{url}/page")), "v1");
    assert_eq!(server.take_requests(), ["GET /a.zip", "GET /b?key=a%2Fb", "GET /page?terraform-get=1", "GET /a.zip"]);
    let checked = call(&format!("{url}/a.zip?checksum=sha256:{}", "0".repeat(64)), "");
    Folder::new(&[("main.tf", &checked)]).ours("install").fails_with("fails its `checksum`");
}

#[test]
fn a_registry_gives_the_newest_version_that_will_do_and_it_stays_until_an_upgrade() {
    let repository = repository();
    let server = registry(&repository);
    let source = format!("{}/acme/box/any", server.host);
    let mut folder = Folder::new(&[("main.tf", &call(&source, "version = \"~> 1.0\""))]);
    folder.environment.push(("TF_TOKEN_127_0_0_1".into(), "t0ken".into()));
    assert_eq!((folder.ours("install").ok(), says(&folder)), ("module m: installed 1.0.0\n".into(), "top v1".into()));
    assert!(server.take_requests().contains(&"GET /m/acme/box/any/versions Bearer t0ken".into()));

    folder.write("main.tf", &call(&source, ""));
    assert_eq!(
        (folder.ours("install").ok(), says(&folder), server.take_requests()),
        (String::new(), "top v1".into(), vec![])
    );
    folder.ours("install --upgrade").ok();
    assert_eq!(says(&folder), "top v2");
    folder.write("main.tf", &call(&source, "version = \">= 4\""));
    folder.ours("preview").fails_with("`stepwright install`");
    folder.ours("install").fails_with("has no version");
    folder.write("main.tf", &call(&source, ""));
    assert_eq!(says(&folder), "top v2");
}

#[test]
fn a_path_that_leads_out_of_its_package_is_refused() {
    let (repository, server) = (repository(), Server::start());
    server.serve("/up.tar", archive(&repository, "--format=tar --prefix=../ v1"));
    server.serve("/up.zip", archive(&repository, "--format=zip --prefix=../ v1"));
    std::os::unix::fs::symlink("..", repository.path("link")).unwrap();
    repository.write("escapes/main.tf", "module \"m\" { source = \"../../../..\" }");
    git(&repository, "add .");
    git(&repository, "-c user.name=test -c user.email=test@example.com commit --quiet -m change");
    server.serve("/link.tar", archive(&repository, "--format=tar HEAD"));
    let (url, git) = (
        format!("http://{}", server.host),
        format!("git::file://{}", repository.path("").components().as_path().display()),
    );
    for (source, words) in [
        (format!("{url}/up.tar"), "inside its folder"),
        (format!("{url}/up.zip"), "inside its folder"),
        (format!("{url}/link.tar"), "symbolic link"),
        (format!("{git}//../x"), "leads out"),
        (format!("{git}//link"), "leads out"),
        (format!("{git}//escapes"), "leads out"),
    ] {
        let folder = Folder::new(&[("main.tf", &call(&source, ""))]);
        folder.ours("install").fails_with(words);
        assert!(!folder.path(".terraform/modules/main.tf").exists());
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn each_tool_uses_what_the_other_has_installed() {
    let repository = repository();
    let text = call(&format!("git::file://{}?ref=v1", repository.path("").components().as_path().display()), "");
    let [ours, theirs] = [(); 2].map(|()| Folder::new(&[("main.tf", &text)]).with_providers());
    ours.ours("install").ok();
    assert!(ours.tofu("plan").ok().contains("top v1"));
    theirs.tofu("init").ok();
    assert_eq!(says(&theirs), "top v1");
}
