//! Programs in each language, from start to end.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value as Json, json};

use crate::server::Server;
use crate::site::{PASSWORD, Site, go_source, listing, peers};

/// The files that the dynamic provider has made, with their text.
fn pages(site: &Site) -> BTreeMap<PathBuf, String> {
    let pages = listing(site.folder.path()).into_iter().filter(|file| file.extension() == Some(OsStr::new("page")));
    pages.map(|file| (file.clone(), fs::read_to_string(file).unwrap())).collect()
}

fn only_page(site: &Site) -> (PathBuf, String) {
    let [page] = Vec::from_iter(pages(site)).try_into().unwrap();
    page
}

fn lives_a_whole_life(language: &str) {
    let mut site = Site::of(language);
    let created = ["create page", "create pet", "create site", "create token"];
    assert_eq!(site.changes("preview"), created);
    assert!(pages(&site).is_empty());
    assert_eq!(site.changes("up --yes --skip-preview"), created);
    let (path, text) = only_page(&site);
    let token = text.strip_prefix(&format!("hello {PASSWORD} ")).unwrap();
    assert_eq!(site.changes("up --yes --skip-preview"), [""; 0]);

    assert_eq!(site.changes("up --yes --config greeting=bye"), ["update page"]);
    assert_eq!(only_page(&site), (path.clone(), text.replace("hello", "bye")));

    let replaced =
        ["create-replacement", "delete-replaced", "replace"].map(|op| [format!("{op} page"), format!("{op} pet")]);
    assert_eq!(site.changes("up --yes --config words=2"), replaced.concat());
    assert_ne!(only_page(&site).0, path);
    assert!(site.run("output --json", 0).contains("[secret]"));
    site.assert_hidden(PASSWORD);
    site.assert_hidden(token);

    assert_eq!(site.changes("destroy --yes --config words=2"), created.map(|step| step.replace("create", "delete")));
    assert!(pages(&site).is_empty());
    site.assert_hidden(PASSWORD);
}

fn deletes_nothing_when_it_goes_wrong(language: &str) {
    let mut site = Site::of(language);
    site.run("up --yes --skip-preview", 0);
    let before = (only_page(&site), site.run("state list --json", 0));
    for (fault, message) in [("throw", "thrown on purpose"), ("kill", "SIGKILL"), ("fail", "no/such/folder")] {
        let report = site.run(&format!("up --yes --skip-preview --json --config fault={fault}"), 1);
        assert!(report.contains(message), "{report}");
        assert_eq!((only_page(&site), site.run("state list --json", 0)), before, "{fault}");
    }
    site.assert_hidden(PASSWORD);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn python_lives_a_whole_life() {
    lives_a_whole_life("python");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn typescript_lives_a_whole_life() {
    lives_a_whole_life("typescript");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn python_deletes_nothing_when_it_goes_wrong() {
    deletes_nothing_when_it_goes_wrong("python");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_crash_that_quotes_an_error_of_another_run_deletes_nothing() {
    let mut site = Site::of("python");
    site.run("up --yes --skip-preview", 0);
    let program = "import pulumi\nraise Exception('x did not succeed (reported by Stepwright)')\n";
    fs::write(site.folder.path().join("__main__.py"), program).unwrap();
    site.run("up --yes", 1);
    assert!(site.printed.contains("x did not succeed"), "{}", site.printed);
    assert_eq!(pages(&site).len(), 1);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn typescript_deletes_nothing_when_it_goes_wrong() {
    deletes_nothing_when_it_goes_wrong("typescript");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_stack_leaves_as_a_checkpoint_and_comes_back() {
    let mut site = Site::of("python");
    site.run("up --yes --skip-preview", 0);
    site.run("state export --format pulumi", 1);
    let checkpoint = site.run("state export --format pulumi --show-secrets", 0);
    fs::remove_dir_all(site.folder.path().join(".stepwright")).unwrap();

    fs::write(site.folder.path().join("stack.json"), &checkpoint[..checkpoint.len() / 2]).unwrap();
    site.run("state import stack.json", 1);
    assert!(site.printed.contains("cut short"), "{}", site.printed);
    fs::write(site.folder.path().join("stack.json"), &checkpoint).unwrap();
    site.run("state import stack.json", 0);
    site.run("state check", 0);
    assert_eq!(site.changes("preview"), [""; 0]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn create_first_holds_though_the_sdk_declares_it_late() {
    // The SDK declares a resource only once those that it is made from have been answered.
    let program = |source: &str| {
        format!(
            "import pulumi
base = pulumi.CustomResource('random_pet', 'base', {{'prefix': pulumi.Config().require('word')}})
middle = pulumi.CustomResource('random_pet', 'middle', {{'prefix': base.id}})
first = pulumi.ResourceOptions(delete_before_replace=False)
pulumi.CustomResource('random_pet', 'front', {{'prefix': {source}.id}}, first)
"
        )
    };
    for (source, way) in [("base", ""), ("middle", ""), ("base", " --skip-preview"), ("middle", " --skip-preview")] {
        let mut site = Site::of("python");
        fs::write(site.folder.path().join("__main__.py"), program(source)).unwrap();
        site.run("up --yes --config word=old", 0);
        let report: Json = site.run(&format!("up --yes --json --config word=new{way}"), 0).parse().unwrap();
        let steps = report["steps"].as_array().unwrap().iter().filter(|step| step["name"] == "front");
        let halves: Vec<_> = steps.map(|step| step["op"].as_str().unwrap()).filter(|op| *op != "replace").collect();
        assert_eq!(halves, ["create-replacement", "delete-replaced"], "{source}{way}");
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn go_is_built_and_lives_a_whole_life() {
    let mut site = Site::with_plugins();
    site.write("Pulumi.yaml", "name: site\nruntime: go\n");
    for (from, to) in [("go.mod", "go.mod"), ("go.sum", "go.sum"), ("program/main.go", "main.go")] {
        fs::copy(go_source().join(from), site.path(to)).unwrap();
    }
    // With the flags that the plugins were built with, the SDK is in Go's cache.
    site.set("GOFLAGS", fs::read_to_string(peers().join("pulumi/goflags")).unwrap().trim());
    // The program is not given the notes while one of them is unknown.
    assert_eq!(site.json("preview --config label=a")["outputs"]["notes"], "[unknown]");
    let created = ["create first", "create rest", "create rest-0", "create second"];
    assert_eq!(site.changes("up --yes --config label=a"), created);
    assert_eq!(site.outputs(), json!({"addresses": ["/rest-0"], "notes": 2, "stack": "site/dev"}));
    assert_eq!(site.changes("preview --config label=b"), ["update first"]);

    site.fails("up --yes", "there is no label");
    site.write("main.go", "package main\nfunc main() { misspelt() }\n");
    site.fails("up --yes --skip-preview", "undefined: misspelt");
    assert_eq!(site.listed("crates"), ["first", "rest-0", "second"]);
    site.run("destroy --yes --provider-settings stored", 0);
    assert_eq!(site.listed("crates"), [""; 0]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn typescript_runs_as_an_es_module() {
    let mut site = Site::with_plugins();
    site.write("Pulumi.yaml", "name: site\nruntime: nodejs\n");
    site.write("package.json", r#"{"name": "site", "type": "module", "main": "index.ts"}"#);
    site.write("tsconfig.json", r#"{"compilerOptions": {"module": "nodenext", "target": "es2022"}}"#);
    site.write("label.ts", "export const label: string = await Promise.resolve('awaited');");
    let code = "import * as pulumi from '@pulumi/pulumi';
import { label } from './label.js';
class Crate extends pulumi.CustomResource {}
export const id = new Crate('depot:index/crate:Crate', label, {}).id;";
    site.write("index.ts", code);
    site.set("PULUMI_NODEJS_TRANSPILE_ONLY", "true").set("TS_NODE_TRANSPILE_ONLY", "true");
    site.run("up --yes --skip-preview", 0);
    assert_eq!(site.outputs(), json!({"id": "awaited"}));
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn inputs_that_vary_from_run_to_run_are_told_a_flag_that_works() {
    let mut site = Site::python("import time\ncrate('build', label=str(time.time_ns()))");
    site.fails("up --yes", "--skip-preview");
    assert_eq!(site.changes("up --yes --skip-preview"), ["create build"]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_proxy_carries_no_call_between_a_program_and_the_engine() {
    let (mut site, proxy) = (Site::python("shelf('s', labels=['a'])"), Server::start());
    for name in ["http_proxy", "https_proxy", "HTTPS_PROXY", "grpc_proxy"] {
        site.set(name, &format!("http://{}", proxy.host));
    }
    site.set("no_proxy", "").set("NO_PROXY", "");
    assert_eq!(site.changes("up --yes --skip-preview"), ["create s", "create s-0"]);
    assert_eq!(proxy.take_requests(), [""; 0]);
}

const DYNAMIC: &str = r#"
import os
from pulumi import dynamic
class Files(dynamic.ResourceProvider):
    def create(self, inputs):
        open("object", "w").close()
        return dynamic.CreateResult("object", {})
    def diff(self, *_):
        return dynamic.DiffResult(changes=False)
    def delete(self, *_):
        os.remove("misspelt")
class File(dynamic.Resource): ...
File(Files(), "file", {"ratio": 1.0})
"#;

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_dynamic_provider_runs_its_latest_code_though_nothing_else_changed() {
    let mut site = Site::python(DYNAMIC);
    site.run("up --yes --skip-preview", 0);
    site.program(&DYNAMIC.replace("misspelt", "object"));
    assert_eq!(site.changes("up --yes --skip-preview"), [""; 0]);
    site.run("destroy --yes", 0);
    assert!(!site.path("object").exists());
}

/// Its provider keeps only a digest, and dies in the middle of an update to `lost`.
const DIGESTED: &str = r#"import os
from pulumi.dynamic import *
class Files(ResourceProvider):
    def create(self, news):
        open("object", "w").write(news["text"])
        return CreateResult("1", {"length": len(news["text"])})
    def diff(self, id, olds, news):
        return DiffResult(changes=olds["length"] != len(news["text"]))
    def update(self, id, olds, news):
        outputs = self.create(news).outs
        if news["text"] == "lost":
            os._exit(1)
        return UpdateResult(outputs)
class File(Resource): ...
File(Files(), "file", {"text": "first"})"#;

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_dynamic_resource_whose_update_was_cut_off_is_updated_though_the_program_goes_back() {
    let mut site = Site::python(DIGESTED);
    site.run("up --yes", 0);
    site.program(&DIGESTED.replace("first", "lost"));
    site.fails("up --yes", "stays pending");
    assert_eq!(site.read("object"), "lost");

    site.program(DIGESTED);
    for _ in 0..2 {
        site.run("refresh --yes", 0);
    }
    assert_eq!(site.changes("up --yes"), ["update file"]);
    assert_eq!(site.read("object"), "first");
    site.run("preview --detailed-exitcode", 0);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_number_that_is_not_finite_is_refused_by_name() {
    for number in ["nan", "-inf"] {
        let mut site = Site::python(&DYNAMIC.replace("1.0", &format!("float('{number}')")));
        site.fails("up --yes --skip-preview", "file: ratio: ");
        assert!(!site.path("object").exists());
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_printed_secret_is_hidden_however_it_is_quoted() {
    let mut site = Site::python(
        r#"import json
word = pulumi.Config().require("word")
print("json", json.dumps({"word": word}), json.dumps(word, ensure_ascii=False))
print("repr", repr(word), ascii(word))"#,
    );
    site.write("Pulumi.yaml", "name: site\nruntime: python\nconfig: {word: {type: string, secret: true}}\n");
    site.write("Pulumi.dev.yaml", r#"config: {"site:word": "first\"\\é\n'second"}"#);
    site.run("preview", 0);
    assert!(site.printed.contains("json {") && site.printed.contains("repr "), "{}", site.printed);
    assert!(!site.printed.contains("first") && !site.printed.contains("second"), "{}", site.printed);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_output_keeps_its_value_when_what_it_is_made_from_fails() {
    let mut site = Site::with_plugins();
    site.write("Pulumi.yaml", "name: site\nruntime: {name: nodejs, options: {typescript: false}}\n");
    let code = "const pulumi = require('@pulumi/pulumi');
const inputs = {label: new pulumi.Config().require('label'), address: undefined};
exports.addresses = [new pulumi.CustomResource('depot:index:Crate', 'a', inputs).address];";
    site.write("index.js", code);
    site.run("up --yes --skip-preview --config label=one", 0);
    site.write("unready", "not ready");
    site.fails("up --yes --skip-preview --config label=two", "not ready");
    assert_eq!(site.outputs(), json!({"addresses": ["/a"]}));
    assert!(!site.printed.contains("failed to register"), "{}", site.printed);
}
