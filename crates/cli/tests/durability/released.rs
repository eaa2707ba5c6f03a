//! Stores and saved plans that each release wrote open whole, and can be carried on from.
//!
//! The README in each folder of `tests/fixtures` describes its cases.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::backend::{Backend, copy_files, files_under};
use crate::site::Site;

/// What the plans of the case `finished` change.
const PLANNED: [&str; 14] = [
    "create sitemap",
    "create-replacement database",
    "create-replacement schema",
    "create-replacement server",
    "delete banner",
    "delete-replaced database",
    "delete-replaced schema",
    "delete-replaced server",
    "replace database",
    "replace schema",
    "replace server",
    "update address",
    "update login",
    "update page1",
];

/// A project and its store, as the release left them.
struct Released {
    site: Site,
    /// The folder of this case's fixtures for this store.
    fixture: PathBuf,
}

impl Released {
    fn load(case: &str, backend: &Backend) -> Released {
        let case = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(case);
        let fixture = case.join(backend.name());
        let mut site = Site { stack: "dev".into(), ..Site::new(backend, "") };
        copy_files(&case.join("project"), &site.folder());
        // The plans and the stack's configuration are sealed for one store, so they are kept beside it.
        for file in files_under(&fixture).iter().filter(|file| file.parent() == Some(&fixture)) {
            fs::copy(file, site.folder().join(file.file_name().unwrap())).unwrap();
        }
        backend.load(&fixture, &site.folder());
        if fixture.join("store/secrets.key").exists() {
            site.variables.remove("STEPWRIGHT_PASSPHRASE");
        }
        Released { site, fixture }
    }

    fn json(&self, line: &str) -> Value {
        self.site.run(line).succeeds().stdout.parse().unwrap()
    }

    fn export(&self) -> Value {
        self.json("state export --show-secrets")
    }

    fn printed_by_the_release(&self, file: &str) -> Value {
        fs::read_to_string(self.fixture.join(file)).unwrap().parse().unwrap()
    }

    fn assert_opens_whole(&self) {
        let exported_then = self.printed_by_the_release("export.json");
        assert_eq!(without_format(self.export()), without_format(exported_then));
        assert_eq!(self.json("state history --json"), self.printed_by_the_release("history.json"));
        self.site.run("state check").succeeds();
    }

    /// Later runs, which may have rewritten the rows in a newer format, lost nothing of the past or of
    /// the resources that they left alone.
    fn assert_kept(&self, unchanged: &[&str]) {
        let (then, now) = (self.printed_by_the_release("export.json"), self.export());
        assert_eq!(now["stack"]["lineage"], then["stack"]["lineage"]);
        for (row, content) in then["history"].as_object().unwrap() {
            assert_eq!(now["history"][row], *content, "{row}");
        }
        for name in unchanged {
            // Not `dependencies`: a format may store the same order with fewer edges.
            for field in ["key", "kind", "status", "id", "inputs", "outputs", "options", "parent", "created"] {
                assert_eq!(entry(&now, name)[field], entry(&then, name)[field], "{field} of {name}");
            }
        }
    }

    fn assert_nothing_is_left_to_do(&self) {
        self.site.run("preview --detailed-exitcode").succeeds();
        self.site.run("state check").succeeds();
    }

    #[track_caller]
    fn assert_files(&self, wanted: &[(&str, &str)]) {
        let found: BTreeMap<_, _> = wanted.iter().map(|(file, _)| (*file, self.site.read(file))).collect();
        assert_eq!(found, wanted.iter().map(|(file, content)| (*file, content.to_string())).collect());
    }

    /// What either plan of the case `finished` must leave.
    fn assert_the_plan_was_applied(&self) {
        let delete_first = "create database 1\ncreate schema in database 1\n\
                            delete schema in database 1\ndelete database 1\n\
                            create database 2\ncreate schema in database 2\n";
        self.assert_files(&[
            ("delete-first", delete_first),
            ("create-first", "create server 1\ncreate server 2\ndelete server 1\n"),
            ("out/address", "server 2"),
            ("out/login", "admin:hunter2-hunter2"),
            ("out/orders", "orders of Shop"),
            ("out/pages/4", "page 4"),
            // It is a copy of the first page, so it was made after the component's update.
            ("out/sitemap", "page 1 revised"),
        ]);
        assert!(!self.site.has("out/banner"));
        assert_eq!(self.json("output --json")["token"], "[secret]");
        assert_eq!(self.json("output --json --show-secrets")["token"], "token-of-hunter2-hunter2");
        self.assert_kept(&["archive", "disk", "feed", "index", "orders", "out", "page12", "search", "token"]);
        self.assert_nothing_is_left_to_do();
    }
}

fn without_format(mut export: Value) -> Value {
    export["format"].take();
    export["stack"]["format"].take();
    export
}

fn entry<'a>(export: &'a Value, name: &str) -> &'a Value {
    let mut entries = export["entries"].as_array().unwrap().iter();
    entries.find(|entry| entry["urn"].as_str().unwrap().ends_with(&format!("::{name}"))).expect(name)
}

/// `OP NAME` for each step of a run's JSON that changed something, sorted.
fn changes(report: &Value) -> Vec<String> {
    let steps = report["steps"].as_array().unwrap().iter();
    let is_change = |step: &Value| ["same", "read", "refresh"].iter().all(|op| step["op"] != *op);
    let changed = steps.filter(|step| step["status"] == "ok" && is_change(step));
    let mut changes: Vec<String> =
        changed.map(|step| format!("{} {}", step["op"].as_str().unwrap(), step["name"].as_str().unwrap())).collect();
    changes.sort();
    changes
}

on_every_store!(a_finished_stack_opens_whole_and_its_plan_applies);
fn a_finished_stack_opens_whole_and_its_plan_applies(backend: &Backend) {
    let released = Released::load("v1/finished", backend);
    released.assert_opens_whole();
    assert_eq!(released.json("config list --json --show-secrets")["password"], "hunter2-hunter2");
    assert_eq!(changes(&released.json("preview --json")), PLANNED);

    assert_eq!(changes(&released.json("up --plan up.plan --yes --json")), PLANNED);
    released.assert_the_plan_was_applied();
}

on_every_store!(a_plan_that_found_drift_applies);
fn a_plan_that_found_drift_applies(backend: &Backend) {
    let released = Released::load("v1/finished", backend);
    released.site.write("out/pages/4", "scribbled on");
    let applied = released.json("up --plan refresh.plan --yes --json");
    assert_eq!(changes(&applied), [&PLANNED[..], &["update page4"]].concat());
    released.assert_the_plan_was_applied();
}

on_every_store!(stored_options_and_edges_still_govern_a_destroy);
fn stored_options_and_edges_still_govern_a_destroy(backend: &Backend) {
    let released = Released::load("v1/finished", backend);
    let site = &released.site;
    site.run("destroy --yes").fails("protect");
    site.run("state unprotect orders").succeeds();
    site.run("up --plan up.plan --yes").fails("stale");

    site.run("destroy --yes").succeeds();
    assert_eq!(site.stored(), [""; 0]);
    assert_eq!(files_under(&site.folder().join("out")), [] as [PathBuf; 0]);
    released.assert_files(&[
        // Each of the three that depend on the component counted its pages while being deleted.
        ("seen-at-delete", "12\n12\n12\n"),
        ("archive", "kept for good"),
        ("licence", "free to read"),
    ]);
    released.assert_kept(&[]);
}

on_every_store!(an_interrupted_stack_opens_whole_and_is_finished);
fn an_interrupted_stack_opens_whole_and_is_finished(backend: &Backend) {
    let released = Released::load("v1/interrupted", backend);
    let site = &released.site;
    released.assert_opens_whole();
    assert_eq!(site.stored(), ["creating?", "doomed", "doomed", "hollow", "repeatable?", "updating?"]);

    // The killed run's lock may have to lapse first.
    site.run("up --plan up.plan --yes --lock-timeout 600").fails("state resolve creating");
    assert_eq!(site.stored(), ["creating?", "doomed", "hollow", "repeatable", "updating"]);
    released.assert_files(&[
        ("creating.log", ""),
        ("doomed.log", "create 1\ncreate 2\ndelete 1\n"),
        ("hollow.log", "create 1\ndelete 1\ncreate 2\n"),
        ("repeatable", "made once"),
        ("updating.log", "create\nupdate with secret-key-2\n"),
    ]);

    site.run("state resolve creating --absent").succeeds();
    assert_eq!(changes(&released.json("up --yes --json")), ["create creating"]);
    released.assert_files(&[("creating.log", "create\n")]);
    released.assert_kept(&[]);
    released.assert_nothing_is_left_to_do();
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_stack_of_terraform_types_opens_whole_and_its_plan_applies() {
    let released = Released::load("v1/terraform", &Backend::Sqlite);
    released.assert_opens_whole();

    let applied = released.json("up --plan up.plan --yes --json");
    let replaced: Vec<_> = changes(&applied).into_iter().filter(|change| change.starts_with("replace ")).collect();
    assert_eq!(replaced, ["replace note", "replace pet"]);
    let pet = applied["outputs"]["pet"].as_str().unwrap();
    assert!(pet.starts_with("pet2-"), "{pet}");
    released.assert_files(&[("note", &format!("Hello, {pet}"))]);
    released.assert_kept(&["dice", "password"]);
    released.assert_nothing_is_left_to_do();
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_stack_of_terraform_files_opens_whole_and_its_plan_applies() {
    let mut released = Released::load("v2/module", &Backend::Sqlite);
    released.site.stack = "default".into();
    released.site.variables.remove("STEPWRIGHT_PASSPHRASE");
    released.assert_opens_whole();
    let shown = released.json("show up.plan --format terraform");
    assert_eq!(shown["variables"]["edition"]["value"], 2);

    // The plan has the variable's value, and the data source's result.
    released.site.write("motto", "Changed since");
    released.site.run("up --plan up.plan --yes").succeeds();
    released.assert_files(&[("note", "Hello, edition 2 of page 0")]);
    assert_eq!(released.json("output --json --show-secrets")["login"], "admin:hunter2-hunter2");
    let (then, now) = (released.printed_by_the_release("export.json"), released.export());
    assert_eq!(entry(&now, "random_pet.pet")["id"], entry(&then, "random_pet.old_name")["id"]);
    assert!(!released.site.stored().contains(&"random_integer.dice".into()));
    released.assert_kept(&["terraform_data.login", "module.pages.terraform_data.page[9]"]);
    released.site.write("motto", "Hello");
    released.site.run("preview --detailed-exitcode --var edition=2").succeeds();
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_cut_off_update_in_the_tail_of_an_s3_head_is_finished() {
    if stepwright_testkit::servers::ran_without_network() {
        return;
    }
    let backend = Backend::s3();
    let released = Released::load("v2/interrupted", &backend);
    released.assert_opens_whole();
    assert_eq!(released.site.stored(), ["kept", "updating?"]);

    released.site.run("up --plan up.plan --yes --lock-timeout 600").succeeds();
    released.assert_files(&[("updating.log", "create\nupdate to 2 with secret-key-2\n")]);
    released.assert_kept(&["kept"]);
    released.assert_nothing_is_left_to_do();
}

#[test]
fn a_result_in_a_recovery_file_is_taken_up_and_not_made_again() {
    let released = Released::load("v2/outage", &Backend::Sqlite);
    released.assert_opens_whole();
    assert_eq!(released.site.stored(), ["made?"]);

    released.site.run("up --yes").succeeds().says("took up a result");
    released.assert_files(&[("made.log", "create\n")]);
    assert_eq!(released.json("output --json --show-secrets")["said"].as_str().unwrap().trim(), "secret-key-1");
    released.assert_nothing_is_left_to_do();
}
