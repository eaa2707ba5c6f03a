use std::time::Duration;

use stepwright::{Map, Value};

use crate::{file, json, stack, up};

#[tokio::test]
async fn references_functions_and_numerals() {
    let body = r#"
variables:
  rate: 1.10
  all: {"odd.key": ["${pet}", "${rate}"]}
  found: {fn::invoke: {function: echo_data, arguments: {of: "${pet.id}"}, return: of}}
resources:
  odd name.é: {type: echo_thing, properties: {version: "${rate}", mode: 0644, bits: 0o644, day: 2020-01-02, 80: no}}
  pet: {type: echo_thing}
outputs:
  text: $${x} $$ ${pet.id} ${pulumi.project}/${pulumi.stack} ${rate}
  through: ${all["odd.key"][0].id}
  found: ${found}
  scalars: ['${["odd name.é"].version}', '${["odd name.é"].mode}', '${["odd name.é"].bits}', '${["odd name.é"].day}', '${["odd name.é"].80}']
  json: {fn::toJSON: {z: "${rate}", a: [1e3, 1234567890.123456789013, "<${pet.id}>", "1.10", 0644]}}
  second: {fn::select: [1, {fn::split: [",", {fn::join: [",", [a, "${pet.id}", 3]]}]}]}
  back: {fn::fromBase64: {fn::toBase64: é}}
"#;
    let expected = r#"{"text": "${x} $$ pet-1 demo/dev 1.10", "through": "pet-1", "found": "pet-1",
        "scalars": ["1.10", "0644", 420, "2020-01-02", "no"], "second": "pet-1", "back": "é",
        "json": "{\"a\":[1000,1234567890.123456789013,\"\\u003cpet-1\\u003e\",\"1.10\",\"0644\"],\"z\":1.1}"}"#;
    assert_eq!(up(&stack(), body, Map::new()).await.outputs, json(expected));
}

#[tokio::test]
async fn secrets_and_unknowns_reach_only_what_is_made_from_them() {
    let body = r#"
variables:
  mixed: [plain, {fn::secret: hunter2}, "${pet.id}"]
resources: {pet: {type: echo_thing}}
outputs:
  list: ${mixed}
  first: {fn::select: [0, "${mixed}"]}
  line: x${mixed[1]}
  joined: {fn::join: ["", "${mixed}"]}
"#;
    let plan = stack().preview(&file(body).program(&Map::new()).unwrap()).await.unwrap();
    let list = Value::list(["plain".into(), Value::secret("hunter2"), Value::Unknown]);
    let expected = Map::new().with("list", list).with("first", "plain").with("line", Value::secret("xhunter2"));
    assert_eq!(plan.report().outputs, expected.with("joined", Value::secret(Value::Unknown)));
}

#[tokio::test]
async fn every_secret_that_went_into_an_input_is_kept_out_of_errors() {
    let body = r#"
config: {login: {type: string, secret: true}}
variables:
  password: {fn::select: [1, {fn::split: [":", "${login}"]}]}
  encoded: {fn::toBase64: "${password}"}
resources:
  pet:
    type: echo_thing
    properties:
      header: Basic ${encoded}
      body: {fn::toJSON: {pin: {fn::secret: "47&11"}}}
      complaint: 'login ann:hunter2, password hunter2, encoded aHVudGVyMg==, pin 47\u002611'
"#;
    let program = file(body).program(&json(r#"{"login": "ann:hunter2"}"#)).unwrap();
    let error = stack().preview(&program).await.unwrap_err().to_string();
    assert!(error.contains("login [secret], password [secret], encoded [secret], pin [secret]"), "{error}");
}

#[tokio::test]
async fn configuration_converts_by_its_type_and_never_shows_a_secret() {
    let body = r#"config:
  count: {type: integer}
  pin: {type: integer, secret: true, default: 1}
  zones: {type: array, items: {type: string}, default: []}
  version: 1.9
outputs: {all: ["${count}", "${pin}", "${zones}", "${version}"]}"#;
    let config = json(r#"{"demo:count": "3", "pin": "42", "zones": "[a, 1.10]", "version": "1.10"}"#);
    let expected = Value::list([3.into(), Value::secret(42), Value::list(["a", "1.10"]), "1.10".into()]);
    assert_eq!(up(&stack(), body, config).await.outputs["all"], expected);
    assert!(file(body).config_is_secret("demo:pin") && !file(body).config_is_secret("count"));
    insta::assert_snapshot!(file(body).program(&json(r#"{"pin": "hunter2", "cuont": "3"}"#)).unwrap_err(), @r"
    demo.yaml:2:1: unknown config key `cuont`; did you mean `count`?
    demo.yaml:3:3: `count` has no default, and is given no value
    demo.yaml:4:3: the value given for `pin`: expected an integer, found a string that is not one
    ");
}

#[tokio::test]
async fn options_components_and_default_providers_reach_the_state() {
    let body = r#"
plugins: {echo: {source: acme/echo, version: 1.10}}
config: {"echo:region": north}
resources:
  after:
    type: echo_thing
    properties: {of: "${group.address}"}
    options: {dependsOn: ["${group}"], protect: yes, ignoreChanges: ['tags["a"]'], customTimeouts: {create: 1h30m}}
  group: {type: "demo:Group", component: true, outputs: {address: "${inner.id}"}}
  inner: {type: echo_thing, options: {parent: "${group}"}}
  other: {type: echo_thing, options: {parent: "${group}"}}
  main: {type: "pulumi:providers:echo", defaultProvider: true, properties: {token: "${seed.id}"}}
  seed: {type: echo_thing}
outputs: {group: "${group}", main: "${main}"}
"#;
    let stack = stack();
    let report = up(&stack, body, Map::new()).await;
    assert_eq!(report.outputs["group"].describe(), "a resource");
    let snapshot = stack.snapshot().await.unwrap();
    let entry = |name: &str| snapshot.entries().find(|entry| entry.urn.name() == name).unwrap();
    let after = entry("after");
    assert!(after.options.protect && after.edges.dependencies.contains(&entry("other").key));
    assert_eq!(after.options.timeouts.create, Some(Duration::from_secs(5400)));
    assert_eq!(after.options.ignore_changes[0].to_string(), "tags.a");
    assert_eq!(after.edges.provider, Some(entry("main").key));
    assert_eq!(entry("seed").edges.provider, Some(entry("default").key));
    assert_eq!(entry("main").inputs, json(r#"{"region": "north", "token": "seed-1"}"#));
    assert_eq!(entry("default").inputs, json(r#"{"region": "north"}"#));
    assert_eq!(entry("group").object.outputs, json(r#"{"address": "inner-1"}"#));

    let packages = file(body).packages(".".as_ref());
    let packages: Vec<_> = packages.iter().map(|it| (&*it.name, it.source.as_deref(), it.version.as_deref())).collect();
    assert_eq!(packages, [("echo", Some("acme/echo"), Some("1.10"))]);
}

#[tokio::test]
async fn a_missing_file_changes_nothing_unless_its_path_comes_from_a_resource() {
    let folder = tempfile::tempdir().unwrap();
    let stack = stack().in_folder(folder.path());
    let program = |path: &str| {
        let body = format!(
            "resources: {{pet: {{type: echo_thing, properties: {{path: a.txt}}}}}}\noutputs: {{text: {{fn::readFile: '{path}'}}}}"
        );
        file(&body).program(&Map::new()).unwrap()
    };
    let error = stack.up(&program("a.txt")).await.unwrap_err().to_string();
    assert!(error.contains("demo.yaml:3:18: fn::readFile: cannot read \"a.txt\""), "{error}");
    assert_eq!(stack.snapshot().await.unwrap().entries().count(), 0);

    std::fs::write(folder.path().join("a.txt"), "about to change").unwrap();
    let plan = stack.preview(&program("${pet.path}")).await.unwrap();
    assert!(plan.report().outputs["text"].is_unknown());
    std::fs::write(folder.path().join("a.txt"), "made").unwrap();
    assert_eq!(stack.up(&program("${pet.path}")).plan(plan).await.unwrap().outputs["text"], "made".into());
    assert_eq!(stack.preview(&program("${pet.path}")).await.unwrap().report().outputs["text"], "made".into());
}

#[tokio::test]
async fn the_engines_diagnostics_are_located() {
    let cases = [
        ("resources:\n  a:\n    type: echo_thing\n    properties:\n      wrong: {size: big}", (6, 15)),
        ("resources: {a: {type: echo_thing}}\noutputs:\n  out: ${a.absent}", (4, 3)),
        ("variables:\n  v:\n    fn::invoke: {function: absent_data}", (4, 28)),
        ("resources:\n  a:\n    type: pulumi:providers:absent", (4, 11)),
    ];
    for (body, place) in cases {
        let file = file(body);
        let error = stack().up(&file.program(&Map::new()).unwrap()).await.unwrap_err();
        let diagnostics = &error.report().unwrap().diagnostics;
        let found = diagnostics.iter().find_map(|diagnostic| file.locate(diagnostic));
        assert_eq!(found.map(|problem| (problem.line(), problem.column())), Some(place), "{diagnostics:?}");
    }
}

#[tokio::test]
async fn a_located_diagnostic_shows_no_input_since_any_may_be_sensitive() {
    let cases = [
        ("resources:\n  a:\n    type: echo_thing\n    properties:\n      wrong:\n        size: canary", "size: …"),
        ("resources:\n  a: {type: echo_thing, properties: {key: canary, wrong: {size: canary}}}", "size: …"),
        ("resources:\n  a:\n    type: absent_thing # canary", "type: absent_thing"),
    ];
    for (body, shown) in cases {
        let file = file(body);
        let error = stack().up(&file.program(&Map::new()).unwrap()).await.unwrap_err();
        let text = file.locate(&error.report().unwrap().diagnostics[0]).unwrap().render(false);
        assert!(text.contains(shown) && !text.contains("canary"), "{text}");
    }
}

#[tokio::test]
async fn another_spelling_of_a_pulumi_type_is_the_same_resource() {
    let stack = stack();
    let body = |type_name: &str| format!("resources: {{pet: {{type: '{type_name}'}}}}");
    up(&stack, &body("echo:index/bigPet:BigPet"), Map::new()).await;
    for spelling in ["echo:BigPet", "echo:index:BigPet", "echo:index/bigPet:BigPet"] {
        let summary = up(&stack, &body(spelling), Map::new()).await.summary();
        assert_eq!(summary, [(stepwright::Op::Same, 1)].into(), "{spelling}");
    }
}

#[tokio::test]
async fn a_resource_as_a_value_has_an_id_only_if_its_type_does() {
    let body = r#"
resources:
  none: {type: echo_nameless}
  attribute: {type: echo_thing, properties: {id: given}}
  own: {type: "echo:Thing"}
  bare: {type: "echo:Nameless"}
outputs: {bare: "${bare}", none: "${none}", attribute: "${attribute}", own: "${own}"}"#;
    let outputs = up(&stack(), body, Map::new()).await.outputs;
    for (name, id) in [("none", None), ("bare", None), ("attribute", Some("given")), ("own", Some("own-1"))] {
        let Value::Tagged(reference) = &outputs[name] else { panic!("{outputs}") };
        assert!(reference.fields["urn"].as_str().unwrap().ends_with(name));
        assert_eq!(reference.fields["id"].as_str(), id);
    }
}
