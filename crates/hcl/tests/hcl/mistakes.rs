//! An error has its place and its cause, and gives no secret away.

use stepwright_hcl::{Body, Context, Marks, Source, Type, Value};

use crate::generate;
use crate::support::{World, evaluate, parse};

fn errors_in(text: &str) -> Vec<String> {
    Body::parse(&Source::new("a.tf", text)).err().unwrap().iter().map(ToString::to_string).collect()
}

#[test]
fn a_mistake_in_a_file_is_named_at_its_place() {
    for (text, expected) in [
        ("a = 'b'", "a.tf:1:5: expected an expression, and found `'`; strings are written in double quotes"),
        ("größe = “b”", "a.tf:1:9: expected an expression, and found a curly quote"),
        ("a = 1\rb = 2", "a.tf:1:6: expected a new line, and found a carriage return"),
        (
            "# c\rb = 2\r",
            "a.tf:1:4: expected the name of an attribute or a block, without quotes, and found a carriage",
        ),
        ("a = 1\u{a0}", "a.tf:1:6: expected a new line, and found the character U+00A0"),
        ("a {\n  b = 1\n", "a.tf:1:3: this `{` is never closed"),
        ("a = 1 /* b", "a.tf:1:7: this comment is never closed"),
        ("a = 1\r\na = 2", "a.tf:2:1: the attribute \"a\" is already set"),
    ] {
        let errors = errors_in(text);
        assert!(errors.len() == 1 && errors[0].starts_with(expected), "{text}: {errors:?}");
    }
}

#[test]
fn one_file_gives_all_its_errors() {
    let text = "a {\n  b = 1 +\n  c = 2\n  d = [1 2]\n}\ne = \"\\q\"\nf = 3\ng h = 4\n";
    let errors = Body::parse(&Source::new("a.tf", text)).err().unwrap();
    assert_eq!(Vec::from_iter(errors.iter().map(|it| it.place().line())), [2, 4, 6, 8], "{errors}");
}

#[test]
fn another_encoding_is_named() {
    for bytes in [&b"\xff\xfea\0"[..], b"a = 1\nb = \"caf\xe9\""] {
        assert!(Source::read("a.tf", bytes).err().unwrap().to_string().contains("not UTF-8"));
    }
}

#[test]
fn only_a_text_that_ends_too_soon_is_unfinished() {
    for (text, is_unfinished) in [("[1,", true), ("f(1", true), ("{a = 1\n", true), ("1 +", true), ("[1 2", false)] {
        assert_eq!(parse(text).err().unwrap()[0].is_unfinished(), is_unfinished, "{text}");
    }
}

#[test]
fn an_error_cannot_steer_a_terminal() {
    let errors = evaluate("{}[\"\u{1b}[2J\u{202e}\"]", &Context::new()).unwrap_err();
    assert!(!(errors[0].render(false) + &errors.to_string()).contains(['\u{1b}', '\u{202e}']));
}

#[test]
fn no_error_quotes_an_element_of_a_secret() {
    for expression in [
        r#"[for x in sensitive(["hunter2"]) : {a = 1}[x]]"#,
        r#"{for k, v in sensitive({hunter2 = 1}) : k => [for y in [k] : lookup({}, y)]}"#,
        r#""%{for x in split(",", sensitive("hunter2"))}${cidrhost(x, 1)}%{endfor}""#,
    ] {
        assert!(evaluate(expression, &Context::new()).unwrap_err()[0].message().contains("hidden"), "{expression}");
    }
    let after = evaluate(r#"[[for x in sensitive([1]) : x], {}["plain"]]"#, &Context::new());
    assert!(after.unwrap_err()[0].message().contains("plain"));
}

#[test]
fn no_error_quotes_a_secret() {
    const SECRET: &str = "hunter2";
    let world = World::new();
    let map = Value::object([(SECRET, SECRET.into())]).convert(&Type::map(Type::String)).unwrap();
    let secrets = [Value::from(SECRET), map, Value::tuple([SECRET.into()])];
    let context = world.context().variable("secrets", Value::tuple(secrets.map(|it| it.marked(Marks::SENSITIVE))));
    let mut checked = 0;
    for seed in 0..20_000 {
        // Each plain word in quotes becomes a secret.
        let expression = generate::expression(seed);
        let is_word = |piece: &str| !piece.is_empty() && piece.chars().all(char::is_alphanumeric);
        let words: Vec<&str> = expression.split('"').filter(|piece| is_word(piece)).collect();
        let Some(word) = words.get(seed as usize % words.len().max(1)) else { continue };
        let expression =
            expression.replace(&format!("\"{word}\""), &format!("secrets[{}]", (seed % 5).saturating_sub(2)));
        if let (Err(errors), false) = (evaluate(&expression, &context), expression.contains("nonsensitive")) {
            assert!(!errors.to_string().to_lowercase().contains(SECRET), "{expression}: {errors}");
            checked += 1;
        }
    }
    assert!(checked > 2000, "{checked}");
}

#[test]
fn a_mistake_in_sensitive_yaml_quotes_none_of_it() {
    let errors = evaluate(r#"yamldecode(sensitive("@secret"))"#, &Context::new()).unwrap_err();
    assert!(!errors[0].message().contains('@'), "{errors}");
}

#[test]
fn a_file_whose_name_is_not_utf_8_is_never_left_out_in_silence() {
    use std::os::unix::ffi::OsStrExt;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(std::ffi::OsStr::from_bytes(b"caf\xe9.txt")), "").unwrap();
    let context = Context::new().files(std::sync::Arc::new(stepwright_hcl::Disk::new(folder.path()).unwrap()));
    let errors = evaluate(r#"try(fileset(".", "*.txt"), [])"#, &context).unwrap_err();
    assert!(errors[0].message().contains("not UTF-8"), "{errors}");
}
