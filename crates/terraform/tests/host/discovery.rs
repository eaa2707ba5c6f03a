//! Which binary serves a package. These need no real provider.

use std::fs;
use std::os::unix::fs::symlink;

use stepwright::provider::{Package, Plugins};
use stepwright_terraform::Terraform;

use crate::support::install_script;

#[tokio::test]
async fn the_highest_allowed_version_wins_unless_the_lock_file_pins_one() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    for folder in ["a/one/hashicorp/x/1.9.0", "a/two/hashicorp/x/1.10.0", "a/one/acme/x/7.0.0", "cache/x/2.0.0"] {
        install_script(&root.join(folder), "exit 1");
    }
    fs::create_dir_all(root.join("a/one/hashicorp/x/9.0.0/plan9_mips")).unwrap();
    fs::create_dir_all(root.join("b/one/hashicorp")).unwrap();
    symlink(root.join("cache/x"), root.join("b/one/hashicorp/x")).unwrap();
    let plugins = Terraform::from_dir(root.join("a")).dir(root.join("absent")).dir(root.join("b"));
    let find = async |source: Option<&str>, version: &str| {
        let mut package = Package::new("x", root);
        (package.source, package.version) = (source.map(Into::into), Some(version.into()));
        plugins.find(&package).await.map(|found| found.and_then(|it| it.version())).map_err(|it| it.to_string())
    };
    for (source, version, expected) in [
        (None, "", Some("2.0.0")),
        (None, "~> 1.0", Some("1.10.0")),
        (Some("one/hashicorp/x"), ">= 1, < 2", Some("1.9.0")),
        (Some("Acme/x"), "", Some("7.0.0")),
        (None, "3.0", None),
    ] {
        assert_eq!(find(source, version).await.unwrap().as_deref(), expected, "{source:?} {version}");
    }
    fs::write(root.join(".terraform.lock.hcl"), "provider \"one/hashicorp/x\" {\n version = \"1.9.0\"\n}\n").unwrap();
    assert_eq!(find(None, "").await.unwrap().as_deref(), Some("1.9.0"));
    assert!(find(None, "~> 2.0").await.unwrap_err().contains("pins hashicorp/x to 1.9.0"));
    assert!(plugins.advice(&Package::new("y", root)).unwrap().contains("install the Terraform provider"));
    let advice = |name| plugins.advice(&Package::new(name, root)).unwrap();
    assert!(advice("xx").starts_with("did you mean `x`? If not, install"), "{}", advice("xx"));
    assert!(advice("x").starts_with("install") && advice("other").starts_with("install"));
}

#[tokio::test]
async fn a_binary_that_does_not_start_shows_what_it_said() {
    let root = tempfile::tempdir().unwrap();
    install_script(&root.path().join("h/hashicorp/x/1.0.0"), "echo wrong libc >&2; exit 3");
    let error = Terraform::from_dir(root.path()).schema(&Package::new("x", &root)).await.unwrap_err().to_string();
    assert!(error.starts_with("cannot start the provider x") && error.ends_with("\nwrong libc"), "{error}");
}
