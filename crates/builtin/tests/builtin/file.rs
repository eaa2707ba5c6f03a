use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use sha2::{Digest, Sha256};
use stepwright::provider::Action;
use stepwright::{Map, Path, Value};

use crate::{Resource, assert_fails};

fn file() -> Resource {
    Resource::new("builtin:File")
}

fn inputs(path: &str, content: impl Into<Value>) -> Map {
    Map::new().with("path", path).with("content", content)
}

fn mode(file: &Resource, path: &str) -> u32 {
    fs::metadata(file.at(path)).unwrap().permissions().mode() & 0o7777
}

fn chmod(file: &Resource, path: &str, mode: u32) {
    fs::set_permissions(file.at(path), Permissions::from_mode(mode)).unwrap();
}

#[tokio::test]
async fn a_file_is_made_changed_moved_and_deleted() {
    let mut file = file();
    assert_eq!(file.up(&inputs("a/b/c", "abc")).await.unwrap(), Action::Create);
    assert_eq!(file.outputs()["sha256"], "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad".into());
    assert_eq!(file.up(&inputs("a/b/c", "abc")).await.unwrap(), Action::Same);
    assert_eq!(file.up(&inputs("a/b/c", 12)).await.unwrap(), Action::Update);
    assert_eq!((file.text("a/b/c"), mode(&file, "a/b/c")), ("12".into(), 0o644));
    assert_eq!(file.up(&inputs("d", true)).await.unwrap(), Action::Replace);
    assert!(!file.at("a/b/c").exists() && file.text("d") == "true");
    file.destroy().await.unwrap();
    assert_eq!(file.listing(), ["a"]);
}

#[tokio::test]
async fn unknown_inputs_give_an_upper_bound() {
    let mut file = file();
    assert!(file.plan(&inputs("a", "x")).await.unwrap().delete_first);
    file.up(&inputs("a", "x")).await.unwrap();
    let planned = file.plan(&inputs("a", Value::Unknown)).await.unwrap();
    assert!(planned.action == Action::Update && planned.state["sha256"].is_unknown());
    let planned = file.plan(&inputs("a", "x").with("path", Value::Unknown)).await.unwrap();
    assert_eq!((planned.action, planned.forcing), (Action::Replace, vec![Path::key("path")]));
}

#[tokio::test]
async fn secret_content_is_private_on_disk_and_stays_secret_when_it_drifts() {
    let mut file = file();
    file.up(&inputs("a", Value::secret("hunter2"))).await.unwrap();
    assert!(mode(&file, "a") == 0o600 && file.outputs()["sha256"].is_secret());
    fs::write(file.at("a"), "hunter3").unwrap();
    file.refresh().await.unwrap();
    assert_eq!(file.outputs()["content"], Value::secret("hunter3"));
    assert!(file.outputs()["sha256"].is_secret());
}

#[tokio::test]
async fn a_secret_path_shows_in_no_id_or_error() {
    let mut file = file();
    let inputs = inputs("", "x").with("path", Value::secret("hunter2"));
    file.up(&inputs).await.unwrap();
    assert!(file.object.as_ref().unwrap().id.is_secret());
    assert!(!file.create(&inputs, false).await.unwrap_err().to_string().contains("hunter2"));
}

#[tokio::test]
async fn another_spelling_of_the_path_replaces_nothing_and_cannot_be_shared() {
    let mut file = file();
    file.up(&inputs("d/a", "x")).await.unwrap();
    symlink("d", file.at("link")).unwrap();
    let twin = Resource::within(file.folder.clone(), "builtin:File", "twin");
    for path in ["./d/a", "d//a", "absent/../d/a", "link/a", file.at("d/a").to_str().unwrap()] {
        assert_eq!(file.up(&inputs(path, "x")).await.unwrap(), Action::Update, "{path}");
        assert_fails(twin.create(&inputs(path, "x"), false).await, "did not make it");
    }
    assert_eq!(file.listing(), ["d", "link"]);
}

#[tokio::test]
async fn drift_of_each_kind_is_noticed_and_put_right() {
    let (mut file, wanted) = (file(), inputs("a", "x"));
    file.up(&wanted).await.unwrap();
    let drifts: [(fn(&Resource), _); 5] = [
        (|file| fs::write(file.at("a"), "y").unwrap(), Action::Update),
        (|file| fs::write(file.at("a"), b"\xff\xfe").unwrap(), Action::Update),
        (|file| fs::File::create(file.at("a")).unwrap().set_len(1 << 30).unwrap(), Action::Update),
        (|file| chmod(file, "a", 0), Action::Update),
        (|file| fs::remove_file(file.at("a")).unwrap(), Action::Create),
    ];
    for (drift, action) in drifts {
        drift(&file);
        file.refresh().await.unwrap();
        assert_eq!(file.up(&wanted).await.unwrap(), action);
        assert_eq!((file.text("a"), mode(&file, "a")), ("x".into(), 0o644));
    }
}

#[tokio::test]
async fn ignored_content_is_left_alone_seen_or_not() {
    let mut file = file();
    file.options.ignore_changes = vec![Path::key("content")];
    file.up(&inputs("a", "first")).await.unwrap();
    fs::write(file.at("a"), "theirs").unwrap();
    assert_eq!(file.up(&inputs("a", "second").with("mode", "0600")).await.unwrap(), Action::Update);
    assert_eq!((file.text("a"), mode(&file, "a")), ("theirs".into(), 0o600));
    file.refresh().await.unwrap();
    assert_eq!(file.up(&inputs("a", "third").with("mode", "0600")).await.unwrap(), Action::Same);
}

#[tokio::test]
async fn an_ignored_mode_survives_new_content() {
    let mut file = file();
    file.options.ignore_changes = vec![Path::key("mode")];
    file.up(&inputs("a", "first")).await.unwrap();
    chmod(&file, "a", 0o750);
    file.up(&inputs("a", "second")).await.unwrap();
    assert_eq!((file.text("a"), mode(&file, "a")), ("second".into(), 0o750));
}

#[tokio::test]
async fn a_strangers_file_is_refused_until_it_is_imported() {
    let mut file = file();
    assert!(!file.import("a").await.unwrap());
    fs::write(file.at("a"), "theirs").unwrap();
    chmod(&file, "a", 0o644);
    assert_fails(file.up(&inputs("a", "ours")).await, "`import: \"a\"`");
    assert_eq!((file.text("a"), file.listing()), ("theirs".into(), vec!["a".into()]));
    assert!(file.import("a").await.unwrap());
    assert_eq!(file.up(&inputs("a", "theirs")).await.unwrap(), Action::Same);
}

#[tokio::test]
async fn a_link_in_the_files_place_is_never_followed() {
    let mut file = file();
    file.up(&inputs("a", "ours")).await.unwrap();
    fs::write(file.at("theirs"), "theirs").unwrap();
    fs::remove_file(file.at("a")).unwrap();
    symlink("theirs", file.at("a")).unwrap();
    assert_fails(file.up(&inputs("a", "new")).await, "symbolic link");
    assert_fails(file.create(&inputs("a", "new"), true).await, "symbolic link");
    assert_fails(file.import("a").await, "symbolic link");
    file.destroy().await.unwrap();
    assert!(file.warned("left in place") && file.text("a") == "theirs");
}

#[tokio::test]
async fn a_folder_that_became_a_link_leads_to_nobody_elses_file() {
    let mut file = file();
    file.up(&inputs("d/a", "ours")).await.unwrap();
    fs::rename(file.at("d"), file.at("theirs")).unwrap();
    fs::write(file.at("theirs/a"), "theirs").unwrap();
    symlink("theirs", file.at("d")).unwrap();
    assert_fails(file.up(&inputs("d/a", "new")).await, "no longer leads");
    file.destroy().await.unwrap();
    assert_eq!(file.text("theirs/a"), "theirs");
}

#[tokio::test]
async fn a_repeated_create_finishes_wherever_the_first_was_cut_off() {
    let file = file();
    let draft = format!(".stepwright-{}.tmp", hex::encode(&Sha256::digest(file.urn.as_str())[..8]));
    fs::write(file.at(&draft), "ha").unwrap();
    for content in ["half", "half", "edited since"] {
        file.create(&inputs("a", content), true).await.unwrap();
        assert_eq!((file.text("a"), file.listing()), (content.into(), vec!["a".into()]));
    }
}

#[tokio::test]
async fn a_repeated_create_still_refuses_a_strangers_file() {
    let file = file();
    let twin = Resource::within(file.folder.clone(), "builtin:File", "twin");
    twin.create(&inputs("a", "theirs"), false).await.unwrap();
    assert_fails(file.create(&inputs("a", "ours"), true).await, "did not make it");
    assert_eq!((file.text("a"), file.listing()), ("theirs".into(), vec!["a".into()]));
}

#[tokio::test]
async fn a_mode_is_what_was_meant_or_an_error() {
    let file = file();
    let plan =
        async |mode: Value| file.plan(&inputs("a", "").with("mode", mode)).await.map(|it| it.state["mode"].clone());
    for bits in [0o400, 0o440, 0o444, 0o600, 0o640, 0o644, 0o660, 0o664, 0o666, 0o700, 0o750, 0o755, 0o775, 0o2755] {
        let (digits, meant) = (format!("{bits:o}"), Value::from(format!("{bits:04o}")));
        let typed: i32 = digits.parse().unwrap();
        for written in [bits.into(), typed.into(), format!("0o{digits}").into(), digits.into(), meant.clone()] {
            assert_eq!(plan(written).await.unwrap(), meant);
        }
    }
    for wrong in [Value::from(500), 511.into(), 999.into(), (-1).into(), 6.5.into(), "0888".into(), "u+x".into()] {
        assert_fails(plan(wrong).await, "such as \"0644\"");
    }
}

#[tokio::test]
async fn a_path_that_cannot_name_a_file_is_refused() {
    for path in ["", "a/", "..", "a/.", "a\0", "~/a"] {
        assert_fails(file().plan(&inputs(path, "")).await, "path: ");
    }
}
