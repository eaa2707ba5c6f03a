//! Reading attributes and blocks by a schema, in both syntaxes.

use std::sync::Arc;

use stepwright_hcl::{Body, Context, Marks, ProviderFunctions, Schema, Source, Value};

use crate::support::{evaluate, parse};

fn native(text: &str) -> Body {
    Body::parse(&Source::new("a.tf", text)).unwrap()
}

fn json(text: &str) -> Body {
    Body::parse_json(&Source::new("a.tf.json", text)).unwrap()
}

fn schema() -> Schema {
    Schema::new().required("name").optional("size").blocks("rule", 2)
}

/// The values of its attributes, and the labels and the `port` of its blocks.
fn outline(body: &Body) -> Vec<String> {
    let (content, context) = (body.content(&schema()).unwrap(), Context::new().variable("n", 2.into()));
    let attributes = content.attributes.iter().map(|it| it.expression.evaluate(&context).unwrap().to_string());
    let blocks = content.blocks.iter().map(|block| {
        let port = block.body.attributes().unwrap()[0].expression.evaluate(&context).unwrap();
        format!("{} {port}", block.labels.join("/"))
    });
    attributes.chain(blocks).collect()
}

#[test]
fn both_syntaxes_give_the_same_content() {
    let expected = ["\"web-2\"", "9007199254740993", "in/a 2", "in/a 3", "out/b 4"];
    let text = "name = \"web-${n}\"\nsize = 9007199254740993\nrule in a { port = n }\n\
                rule \"in\" \"a\" { port = 3 }\nrule out b {\n port = 4\n}";
    assert_eq!(outline(&native(text)), expected);
    let text = r#"{"//": "a comment", "name": "web-${n}", "size": 9007199254740993,
                   "rule": {"in": {"a": [{"port": "${n}"}, {"port": 3}]}, "out": [{"b": {"port": 4}}]}}"#;
    assert_eq!(outline(&json(text)), expected);
    assert_eq!(outline(&json(&format!("\u{feff}{}", text.replace('\n', "\r\n")))), expected);
}

#[test]
fn everything_that_a_schema_does_not_allow_is_reported() {
    let errors = native("sise = 1\nrule a {}\nrule = 1\nsize {}\n").content(&schema()).err().unwrap();
    let expected = [
        (1, "did you mean"),
        (2, "takes 2 labels, and this has 1"),
        (3, "is a block"),
        (4, "is an attribute"),
        (1, "\"name\" is required"),
    ];
    assert_eq!(errors.len(), expected.len(), "{errors}");
    for (error, (line, words)) in errors.iter().zip(expected) {
        assert!(error.place().line() == line && error.message().contains(words), "{error}");
    }
}

#[test]
fn what_one_schema_leaves_is_there_for_the_next() {
    for body in [native("name = 1\nother = 2"), json(r#"{"name": 1, "other": 2}"#)] {
        let (content, rest) = body.partial_content(&schema()).unwrap();
        assert!(content.get("name").is_some() && content.get("other").is_none());
        assert_eq!(Vec::from_iter(rest.attributes().unwrap().iter().map(|it| it.name.to_string())), ["other"]);
    }
}

#[test]
fn a_string_in_json_is_a_template_only_where_it_is_evaluated() {
    let attributes = json(r#"{"a": "${", "b": "aws_vpc.main[0]"}"#).attributes().unwrap();
    assert_eq!(attributes[0].expression.constant().unwrap(), "${".into());
    assert!(attributes[0].expression.evaluate(&Context::new()).is_err());
    assert_eq!(attributes[1].expression.as_reference().unwrap().steps, ["main".into(), 0.into()]);
}

#[test]
fn references_come_from_the_text() {
    let expression = parse(r#"[for x in var.a : true ? x.id : "${local.b[0].c[d].e}%{for y in f.*.g}${y}%{endfor}"]"#);
    let written = |it: &stepwright_hcl::Reference| it.place.source().text()[it.place.bytes()].to_owned();
    assert_eq!(
        Vec::from_iter(expression.unwrap().references().iter().map(written)),
        ["var.a", "local.b[0].c", "d", "f"]
    );
}

#[test]
fn a_providers_function_gets_bare_arguments_and_its_result_gets_their_marks() {
    struct Echo;
    impl ProviderFunctions for Echo {
        fn call(&self, name: &str, arguments: &[Value]) -> Result<Value, String> {
            arguments.first().map(|first| format!("{name} {first}").into()).ok_or("nothing to echo".into())
        }
    }
    let context = Context::new().provider_functions(Arc::new(Echo));
    let echoed = evaluate("provider::a::echo(sensitive(1))", &context).unwrap();
    assert_eq!(echoed, Value::from("provider::a::echo 1").marked(Marks::SENSITIVE));
    assert!(evaluate("provider::a::echo()", &context).unwrap_err().to_string().contains("nothing to echo"));
}

#[test]
fn a_new_context_reaches_neither_files_nor_the_clock() {
    assert!(evaluate("file(\"Cargo.toml\")", &Context::new()).is_err());
    for call in ["timestamp()", "uuid()", "bcrypt(\"a\")"] {
        assert!(!evaluate(call, &Context::new()).unwrap().is_known(), "{call}");
    }
    let planned = Context::new().planned_at(std::time::UNIX_EPOCH);
    assert_eq!(evaluate("plantimestamp()", &planned).unwrap(), "1970-01-01T00:00:00Z".into());
}
