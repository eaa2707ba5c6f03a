use stepwright::{Map, Value};
use stepwright_yaml::StackFile;

fn edited(text: &str, key: &str, value: Option<Value>) -> String {
    let mut file = StackFile::parse(text, "dev.yaml").unwrap();
    match value {
        Some(value) => file.set(key, value).unwrap(),
        None => file.remove(key).unwrap(),
    }
    file.text()
}

const BY_HAND: &str = r#"# Top.
---
config:   # Section.
    # About zone.
    zone: 'north # not a comment'   # Beside zone.

    script: |  # Beside script.
        # Part of the script.
        echo
    ports:
    - 80  # Plain.
    # Between.
    - 443
    version: 1.10
    # Last.
...
"#;

#[test]
fn an_edit_changes_only_the_lines_of_its_key() {
    let script = "script: |  # Beside script.\n        # Part of the script.\n        echo\n";
    let ports = "ports:\n    - 80  # Plain.\n    # Between.\n    - 443\n";
    let sealed = Value::from(Map::from([("sealed", "x")]));
    let cases = [
        ("zone", Some("south".into()), "'north # not a comment'", "south"),
        ("zone", None, "zone: 'north # not a comment'   # Beside", "# Beside"),
        ("script", Some(sealed), script, "script:  # Beside script.\n      sealed: x\n"),
        ("ports", Some(8.into()), ports, "# Plain.\n    # Between.\n    ports: 8\n"),
        ("version", None, "    version: 1.10\n", ""),
        ("added", Some("no".into()), "1.10\n", "1.10\n    added: \"no\"\n"),
        ("version", Some("1.10".into()), "", ""),
        ("absent", None, "", ""),
    ];
    for (key, value, old, new) in cases {
        let expected = BY_HAND.replacen(old, new, 1);
        assert_eq!(edited(BY_HAND, key, value.clone()), expected, "{key}");
        let from_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(edited(&from_windows(BY_HAND), key, value), from_windows(&expected), "{key}");
    }
}

#[test]
fn a_file_of_any_shape_takes_a_key_and_keeps_its_comments() {
    let cases = [
        ("", "config:\n  b: 2\n"),
        ("# Only this.", "# Only this.\nconfig:\n  b: 2\n"),
        ("config: # None yet.\n  # c: 3\n", "config: # None yet.\n  b: 2\n  # c: 3\n"),
        ("config:\n  a: 1", "config:\n  a: 1\n  b: 2\n"),
        ("config:\n  a: |\n    x\n    # y", "config:\n  a: |\n    x\n    # y\n  b: 2\n"),
        ("config: {a: x#y}  # Beside.\n", "config:  # Beside.\n  a: \"x#y\"\n  b: 2\n"),
        ("{\n  \"config\": {\n    \"a\": 1  # One.\n  }\n}\n", "# One.\nconfig:\n  a: 1\n  b: 2\n"),
        ("config:\n  a: &one 1\n  c: *one\n", "config:\n  a: &one 1\n  c: *one\n  b: 2\n"),
    ];
    for (before, after) in cases {
        assert_eq!(edited(before, "b", Some(2.into())), after);
    }
}

#[test]
fn an_edit_that_would_change_more_is_refused() {
    let text = "config:\n  a: &one 1\n  c: *one\n";
    let mut file = StackFile::parse(text, "dev.yaml").unwrap();
    assert!(file.set("a", 2).unwrap_err().to_string().starts_with("dev.yaml:2:3: `a` cannot be written"));
    assert!(file.remove("a").is_err() && file.set("b", Value::secret("hunter2")).is_err());
    assert_eq!(file.text(), text);
    let stray = StackFile::parse("config:\nsize: 3\n", "dev.yaml").unwrap_err().to_string();
    assert!(stray.starts_with("dev.yaml:2:1: expected only `config:`"), "{stray}");
}
