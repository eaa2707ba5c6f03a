use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stepwright::{Map, Value};
use stepwright_yaml::{ProgramFile, Project, StackFile, parse_values, resource_text};

use crate::{json, stack, up};

#[test]
fn files_are_read_as_people_save_them() {
    let text = "\u{feff}---\r\nbase: &base {a: 1, b: 2}\r\nmore:\r\n  b: 3\r\n  <<: *base\r\ntext: |\r\n  x\r\n  y\r\nempty:\r\nn: !!float 1.10\r\n---\r\n";
    let expected = r#"{"base": {"a": 1, "b": 2}, "more": {"a": 1, "b": 3}, "text": "x\ny\n", "empty": null, "n": 1.1}"#;
    assert_eq!(parse_values(text, "a.yaml").unwrap(), json(expected));
    crate::file("config:\nvariables:\nresources:\noutputs:");
}

#[test]
fn a_provider_may_name_its_own_source_and_serve_another_package() {
    let file = crate::file(
        "resources:
  beta: {type: 'pulumi:providers:sky-beta'}
  fork: {type: 'pulumi:providers:mine', options: {source: acme/sky}}
  a: {type: sky_cloud, options: {provider: '${beta}'}}
  b: {type: sky_cloud, options: {provider: '${fork}'}}",
    );
    let packages = file.packages(".".as_ref());
    let packages: Vec<_> = packages.iter().map(|it| (&*it.name, it.source.as_deref())).collect();
    assert_eq!(packages, [("mine", Some("acme/sky")), ("sky-beta", None)]);
    let refusal = crate::refusal("resources: {a: {type: sky_cloud, options: {source: acme/sky}}}");
    assert!(refusal.contains("only a provider has a `source`"), "{refusal}");
}

#[test]
fn the_project_is_read_from_a_file_that_is_wrong() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Pulumi.yml");
    let cases: [(&[u8], _, _); 3] = [
        (b"outputs: [}\nname: demo\n", None, "not valid YAML"),
        (b"name: demo\n# caf\xe9\nruntime: yaml", None, ":2:6: this is not UTF-8"),
        (b"name: demo\nruntime:\n  name: python\nmain: x", Some("python"), "a `python` program"),
    ];
    for (bytes, runtime, refusal) in cases {
        std::fs::write(&path, bytes).unwrap();
        let project = Project::load(ProgramFile::find(folder.path()).unwrap()).unwrap();
        assert_eq!((&*project.name, project.runtime.as_deref()), ("demo", runtime));
        assert!(ProgramFile::load(&path).unwrap_err().to_string().contains(refusal));
    }
    for utf16 in [&b"\xff\xfen\0a\0"[..], b"n\0a\0"] {
        std::fs::write(&path, utf16).unwrap();
        assert!(Project::load(&path).unwrap_err().to_string().contains("UTF-16"));
    }
}

#[tokio::test]
async fn imported_text_loads_back_to_its_inputs() {
    let inputs = json(r#"{"a": "${x} $${y}", "${k}": [[{"fn::join": 1.5, "<<": "1.10"}], {}, []], "no": "no"}"#);
    let inputs = inputs.with("password", Value::secret("hunter2")).with("raw", Value::Bytes([0xff].into()));
    let text = resource_text("my db", "echo_thing", &inputs);
    assert!(!text.contains("hunter2"), "{text}");
    let report = up(&stack(), &text, Map::new().with("my_db_password", "hunter2")).await;
    assert_eq!(report.steps.iter().find(|step| step.urn().name() == "my db").unwrap().after(), &inputs);
}

const AWKWARD: &str = r#"(?s)[-a-z0-9:.#$ {}\[\]"'\\\n]{0,6}|.{0,4}|null|true|0o7|1e3|<<|k{1100}"#;

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        AWKWARD.prop_map(Value::from),
        any::<f64>().prop_filter("finite", |n| n.is_finite()).prop_map(Value::from),
        any::<Option<bool>>().prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 20, 3, |inner| {
        let map = prop::collection::vec((AWKWARD, inner.clone()), 0..3).prop_map(|it| Map::from_iter(it).into());
        prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Value::from), map]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn values_read_back(key in AWKWARD, value in values()) {
        let mut file = StackFile::parse("config:\n  first: 1\n  last: 2\n", "a.yaml").unwrap();
        let expected = file.values().with(&*key, &value).with("first", &value);
        file.set(&key, &value).and_then(|()| file.set("first", &value)).unwrap();
        prop_assert_eq!(&parse_values(&file.text(), "a.yaml").unwrap()["config"], &expected.into());
    }

    #[test]
    fn any_text_loads_or_is_refused_with_a_place(text in r#"(\$\{|fn::join: |: |- |&a |\*a|\n  |[ab.é“”\u{a0}：`{}\[\]"'|,\t\n]){0,14}"#) {
        let outcome = ProgramFile::parse(&format!("name: a\nvariables:\n  a: {text}"), "a.yaml");
        for problem in outcome.as_ref().err().iter().flat_map(|error| error.problems()) {
            let place = format!("a.yaml:{}:", problem.line());
            prop_assert!(problem.render(false).contains(&place));
        }
    }
}

#[test]
fn the_graph_goes_through_variables_functions_and_components() {
    let body = r#"
variables:
  found: {fn::invoke: {function: echo_data, arguments: {of: "${a.id}"}}}
resources:
  a: {type: echo_thing}
  own: {type: "pulumi:providers:echo"}
  group: {type: "demo:Group", component: true, outputs: {address: "${b.id}"}}
  b: {type: echo_thing, name: bee, properties: {of: "${found.of}"}, options: {parent: "${group}", provider: "${own}"}}
  c: {type: echo_thing, properties: {of: "${group.address}"}, options: {dependsOn: ["${a}"]}}
"#;
    let graph = crate::file(body).graph();
    let found: Vec<_> = graph.iter().map(|it| (&*it.name, it.parent, &it.dependencies[..])).collect();
    assert_eq!(found, [("a", None, &[][..]), ("group", None, &[]), ("bee", Some(1), &[0]), ("c", None, &[0, 2])]);
}
