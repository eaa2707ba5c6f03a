use std::fs;

use stepwright::Map;
use stepwright::provider::Action;

use crate::{Resource, assert_fails};

fn at(path: &str) -> Map {
    Map::new().with("path", path)
}

#[tokio::test]
async fn a_directory_is_made_respelled_made_again_and_deleted() {
    let mut directory = Resource::new("builtin:Directory");
    assert_eq!(directory.up(&at("a/b")).await.unwrap(), Action::Create);
    assert_eq!(directory.up(&at("a/b")).await.unwrap(), Action::Same);
    assert_eq!(directory.up(&at("./a/b/")).await.unwrap(), Action::Update);
    fs::remove_dir(directory.at("a/b")).unwrap();
    directory.refresh().await.unwrap();
    assert_eq!(directory.up(&at("a/b")).await.unwrap(), Action::Create);
    directory.destroy().await.unwrap();
    assert!(!directory.at("a/b").exists());
}

#[tokio::test]
async fn a_directory_that_moves_leaves_the_files_in_it_alone() {
    let mut directory = Resource::new("builtin:Directory");
    directory.up(&at("old")).await.unwrap();
    fs::write(directory.at("old/a"), "kept").unwrap();
    assert_eq!(directory.up(&at("new")).await.unwrap(), Action::Replace);
    assert!(directory.warned("is not empty") && directory.at("new").is_dir());
    assert_eq!(directory.text("old/a"), "kept");
}

#[tokio::test]
async fn a_directory_that_was_there_is_deleted_only_once_imported() {
    let mut directory = Resource::new("builtin:Directory");
    fs::create_dir(directory.at("a")).unwrap();
    directory.up(&at("a")).await.unwrap();
    assert!(directory.warned("never be deleted"));
    directory.destroy().await.unwrap();
    assert!(directory.import("a").await.unwrap());
    assert_eq!(directory.up(&at("a")).await.unwrap(), Action::Same);
    directory.destroy().await.unwrap();
    assert!(directory.listing().is_empty());
}

#[tokio::test]
async fn a_file_in_the_way_is_refused() {
    let mut directory = Resource::new("builtin:Directory");
    fs::write(directory.at("a"), "").unwrap();
    assert_fails(directory.up(&at("a")).await, "not a directory");
    assert_fails(directory.import("a").await, "not a directory");
}
