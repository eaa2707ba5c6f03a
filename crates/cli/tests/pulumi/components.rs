//! Packaged components and methods, from a binary and from source.

use serde_json::json;

use crate::site::{PASSWORD, Site};

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_component_of_a_binary_takes_options_secrets_and_unknowns() {
    let program = format!(
        "east = pulumi.ProviderResource('depot', 'east', {{'site': 'east'}})
labels = [pulumi.Output.secret('{PASSWORD}'), crate('first').id]
made = shelf('s', Options(providers=[east], protect=pulumi.Config().get_bool('protect')), labels=labels)
pulumi.export('addresses', made.addresses)"
    );
    let mut site = Site::python(&program);
    let created = ["create first", "create s", "create s-0", "create s-1"];
    assert_eq!(site.changes("preview"), created);
    assert_eq!(site.changes("up --yes --config protect=true"), created);
    assert_eq!(site.outputs(), json!({"addresses": ["east/s-0", "east/s-1"]}));
    assert_eq!(site.read("crates/s-1"), r#"{"label":"first"}"#);
    site.fails("destroy --yes", "protected");
    site.assert_hidden(PASSWORD);

    site.program(&program.replace("labels=labels", "labels=[]"));
    site.fails("up --yes --skip-preview", "a shelf needs labels");
    assert_eq!(site.listed("crates"), ["first", "s-0", "s-1"]);
    site.program(&program.replace("labels=labels", "labels=labels[:1]"));
    site.fails("up --yes", "protected");
    site.program(&program);
    site.run("up --yes", 0);
    site.program(&program.replace("labels=labels", "labels=labels[:1]"));
    assert_eq!(site.changes("up --yes"), ["delete s-1"]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_method_goes_to_the_provider_of_its_resource() {
    let mut site = Site::python(
        "east = pulumi.ProviderResource('depot', 'east', {'site': 'east'})
def greet(resource):
    arguments = {'__self__': resource, 'word': pulumi.Config().get('word') or ''}
    return pulumi.runtime.call('depot:index:Shelf/greet', arguments, resource)['greeting']
pulumi.export('greetings', [greet(east), greet(crate('a', Options(provider=east))), greet(shelf('s', labels=['x']))])",
    );
    site.run("up --yes --config word=hi --config depot:site=west", 0);
    assert_eq!(site.outputs(), json!({"greetings": ["hi from east", "hi from east", "hi from west"]}));
    site.fails("preview --config depot:site=west", "word: it is empty");
}

const IN_PYTHON: &str = r#"
from typing import TypedDict
import pulumi
from pulumi.provider.experimental import component_provider_host

class PairArgs(TypedDict):
    label: pulumi.Input[str]

class Pair(pulumi.ComponentResource):
    address: pulumi.Output[str]
    def __init__(self, name: str, args: PairArgs, opts=None):
        super().__init__("kit:index:Pair", name, {}, opts)
        inputs = {"label": args["label"], "address": None}
        self.address = pulumi.CustomResource("depot:index:Crate", "inner", inputs, pulumi.ResourceOptions(parent=self)).address

component_provider_host([Pair], "kit")
"#;

const IN_JAVASCRIPT: &str = r#"
const pulumi = require("@pulumi/pulumi");
pulumi.provider.main({
    version: "1.0.0",
    async construct(name, type, inputs, options) {
        const pair = new pulumi.ComponentResource(type, name, {}, options);
        const inner = new pulumi.CustomResource("depot:index:Crate", "inner", {...inputs, address: undefined}, {parent: pair});
        return {urn: pair.urn, state: {address: inner.address}};
    },
}, process.argv.slice(2));
"#;

/// Gives a Python project the plugin `kit`, as source.
fn add_kit(site: &Site, runtime: &str, file: &str, code: &str) {
    site.write("Pulumi.yaml", "name: site\nruntime: python\npackages: {kit: ./kit}\n");
    site.write("kit/PulumiPlugin.yaml", &format!("runtime: {runtime}\n"));
    site.write(&format!("kit/{file}"), code);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_component_comes_from_source_in_python_or_node() {
    for (runtime, file, code) in [("python", "__main__.py", IN_PYTHON), ("nodejs", "index.js", IN_JAVASCRIPT)] {
        let mut site = Site::python(
            "pair = pulumi.ComponentResource('kit:index:Pair', 'p', {'label': 'x', 'address': None}, remote=True)
pulumi.export('address', pair.address)",
        );
        add_kit(&site, runtime, file, code);
        assert_eq!(site.changes("up --yes"), ["create inner", "create p"], "{runtime}");
        assert_eq!(site.outputs(), json!({"address": "/inner"}));
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_component_inherits_retention_through_its_plugin() {
    let mut site = Site::python(
        "parent = pulumi.ComponentResource('a:b:C', 'parent', {}, Options(retain_on_delete=True))
pulumi.ComponentResource('kit:index:Pair', 'p', {'label': 'x'}, Options(parent=parent), remote=True)",
    );
    add_kit(&site, "python", "__main__.py", IN_PYTHON);
    site.run("up --yes --skip-preview", 0);
    site.run("destroy --yes", 0);
    assert_eq!(site.listed("crates"), ["inner"]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_component_whose_provider_is_not_known_yet_is_made_by_up_and_never_shown_emptied() {
    let mut site = Site::python(
        "name = pulumi.Config().get('provider')
provider = pulumi.ProviderResource('depot', name, {'site': crate('base-' + name).id})
shelf('s', Options(providers=[provider], ignore_changes=['other']), labels=['x'])",
    );
    site.says("up --yes --config provider=one", 0, "what it holds is not previewed");
    assert_eq!(site.listed("crates"), ["base-one", "s-0"]);
    let previewed = site.changes("preview --config provider=two");
    assert!(previewed.iter().all(|step| !step.ends_with("s-0")), "{previewed:?}");
    site.run("up --yes --config provider=two", 0);
    assert_eq!(site.changes("up --yes --config provider=two"), ["delete base-one"]);
    assert_eq!(site.listed("crates"), ["base-two", "s-0"]);
}
