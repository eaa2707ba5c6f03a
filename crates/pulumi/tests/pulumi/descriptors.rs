//! The messages in `src/proto` are numbered by hand, so each field is held to the descriptors in Pulumi's SDK.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::process::Command;

/// The SDK spells some names `camelCase`, and others `snake_case`.
fn plain(text: &str) -> String {
    text.replace("r#", "").replace('_', "").to_lowercase()
}

/// Each field in some source code, as `descriptors.py` prints one.
fn fields_in(source: &str) -> Vec<String> {
    let (mut fields, mut message, mut lines) = (Vec::new(), "", source.lines().map(str::trim));
    while let Some(line) = lines.next() {
        let Some(attribute) = line.strip_prefix("#[prost(").filter(|it| !it.starts_with("oneof")) else {
            let declared = ["pub(crate) struct ", "pub(crate) enum "].iter().find_map(|it| line.strip_prefix(it));
            message = declared.map_or(message, |rest| rest.trim_end_matches(" {"));
            continue;
        };
        let quoted: Vec<&str> = attribute.split('"').skip(1).step_by(2).collect();
        let kind = match attribute.split([',', ' ']).next().unwrap() {
            "btree_map" => format!("map:{}", quoted[0].replace(", ", ":")),
            kind if attribute.contains("repeated") => format!("repeated:{kind}"),
            kind => kind.into(),
        };
        let name = lines.next().unwrap().trim_start_matches("pub(crate) ").split([':', '(']).next().unwrap();
        let number = quoted.last().unwrap();
        fields.push(match message {
            "Kind" => format!("Value {name}_value {number} {kind}"),
            _ => format!("{message} {name} {number} {kind}"),
        });
    }
    fields
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn each_field_has_the_name_number_and_kind_that_the_sdk_gives_it() {
    let printed = Command::new("python3").args(["-c", include_str!("descriptors.py")]).output().unwrap();
    assert!(printed.status.success(), "{}", String::from_utf8_lossy(&printed.stderr));
    let theirs: HashSet<String> = String::from_utf8(printed.stdout).unwrap().lines().map(plain).collect();

    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = fs::read_dir(source.join("proto")).unwrap().map(|entry| entry.unwrap().path());
    let texts: Vec<_> = files.chain([source.join("proto.rs")]).map(|file| fs::read_to_string(file).unwrap()).collect();
    let ours: Vec<_> = texts.iter().flat_map(|text| fields_in(text)).collect();
    assert_eq!(ours.len(), texts.concat().matches(" tag = ").count());
    // A message may be kept as its bytes, which are the same on the wire.
    let is_theirs =
        |field: &String| [field, &field.replace("bytes", "message")].iter().any(|it| theirs.contains(&plain(it)));
    assert_eq!(ours.iter().filter(|field| !is_theirs(field)).collect::<Vec<_>>(), [""; 0]);
}
