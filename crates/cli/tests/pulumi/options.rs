//! Transforms, hooks and the other options of Pulumi's SDKs.

use serde_json::json;

use crate::site::{Site, replacement};

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn transforms_apply_from_the_resource_outwards_and_reach_into_a_packaged_component() {
    let mut site = Site::python(
        "def adding(word):
    def transform(it):
        if it.custom:
            label = pulumi.Output.from_input(it.props['label']).apply(lambda label: label + word)
            return pulumi.ResourceTransformResult({**it.props, 'label': label}, it.opts)
    return transform
pulumi.runtime.register_resource_transform(adding(' stack'))
parent = pulumi.ComponentResource('a:b:C', 'parent', {}, Options(transforms=[adding(' parent')]))
crate('a', Options(parent=parent, transforms=[adding(' own')]), label='a')
shelf('s', Options(transforms=[adding(' shelf')]), labels=['s'])",
    );
    site.run("up --yes", 0);
    assert_eq!(site.read("crates/a"), r#"{"label":"a own parent stack"}"#);
    assert_eq!(site.read("crates/s-0"), r#"{"label":"s shelf stack"}"#);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_transform_gets_secrets_and_dependencies_as_outputs() {
    let mut site = Site::python(
        "def moved(it):
    assert all(isinstance(it.props[name], pulumi.Output) for name in ['hidden', 'from']), it.props
    return pulumi.ResourceTransformResult({'label': it.props['hidden'], 'to': it.props['from']}, it.opts)
crate('b', Options(transforms=[moved]), hidden=pulumi.Output.secret('hush'), **{'from': crate('a').id})",
    );
    site.run("up --yes", 0);
    let stored = &site.checkpoint()["deployment"]["resources"][3];
    assert_eq!((&stored["inputs"]["label"]["plaintext"], &stored["inputs"]["to"]), (&json!("\"hush\""), &json!("a")));
    assert_eq!(stored["dependencies"], json!(["urn:pulumi:dev::site::depot:index/crate:Crate::a"]));
}

const HOOKS: &str = r#"
import os
config = pulumi.Config()
def hook(moment):
    def note(it):
        if config.get("fail") == moment:
            raise Exception("not now")
        with open("log", "a") as log:
            print(moment, os.path.exists("crates/a"), (it.new_inputs or it.old_inputs)["label"], file=log)
    return [pulumi.ResourceHook(moment, note)]
moments = [f"{when}_{op}" for when in ["before", "after"] for op in ["create", "update", "delete"]]
hooks = pulumi.ResourceHookBinding(**{moment: hook(moment) for moment in moments})
if config.get("label"):
    crate("a", Options(hooks=hooks), label=config.get("label"))
"#;

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn hooks_run_around_each_change_and_can_hold_back_a_delete() {
    let mut site = Site::python(HOOKS);
    site.fails("up --yes --config label=one --config fail=before_create", "not now");
    assert_eq!(site.listed("crates"), [""; 0]);
    site.run("up --yes --config label=one", 0);
    site.run("up --yes --config label=two", 0);
    let checkpoint = site.checkpoint();
    assert_eq!((&checkpoint["version"], &checkpoint["features"]), (&json!(4), &json!(["hooks"])));
    site.leave_and_come_back();

    site.fails("up --yes --config fail=before_delete", "not now");
    site.fails("destroy --yes --config label=two --config fail=before_delete", "not now");
    site.fails(
        "destroy --yes --provider-settings stored --config label=two --config fail=before_delete",
        "before_delete",
    );
    site.program("");
    site.fails("up --yes", "before_delete, which the program has not registered");
    site.program(HOOKS);
    site.run("up --yes", 0);
    let log = "before_create False one\nafter_create True one\nbefore_update True two\nafter_update True two\n\
               before_delete True two\nafter_delete False two\n";
    assert_eq!(site.read("log"), log);
}

const ERROR_HOOK: &str = r#"import os
config = pulumi.Config()
def mend(args):
    with open("log", "a") as log:
        print(args.failed_operation, args.name, args.errors, file=log)
    if config.get("answer") == "raise":
        raise Exception("no idea")
    if config.get("answer") == "no":
        return False
    os.remove("unready") if len(args.errors) > 1 else open("unready", "w").write("still jammed")
    return True
hooks = pulumi.ResourceHookBinding(on_error=[pulumi.ErrorHook("mend", mend)])
if config.get("label"):
    crate("a", Options(hooks=hooks), label=config.get("label"))
"#;

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_error_hook_has_a_create_an_update_and_a_delete_tried_again() {
    let mut site = Site::python(ERROR_HOOK);
    for (operation, flags, crates) in
        [("create", " --config label=one", &["a"][..]), ("update", " --config label=two", &["a"]), ("delete", "", &[])]
    {
        site.write("unready", "jammed");
        site.write("log", "");
        site.says(
            &format!("up --yes{flags}"),
            0,
            &format!("retrying {operation} due to on-error hook request (2/100)"),
        );
        assert_eq!(site.read("log"), format!("{operation} a ['jammed']\n{operation} a ['still jammed', 'jammed']\n"));
        assert_eq!(site.listed("crates"), crates);
        site.leave_and_come_back();
        assert_eq!(site.changes(&format!("preview{flags}")), [""; 0]);
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_error_hook_that_declines_or_fails_leaves_the_error_and_the_object() {
    let mut site = Site::python(ERROR_HOOK);
    site.write("unready", "jammed");
    site.fails("up --yes --config label=one --config answer=raise", "the OnError hook mend failed: no idea");
    assert!(site.printed.contains("jammed"), "{}", site.printed);
    site.fails("up --yes --config label=one --config answer=no", "jammed");
    assert_eq!(site.read("log"), "create a ['jammed']\nupdate a ['jammed']\n");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_change_that_the_plugin_expects_to_fail_fails_the_preview_unless_it_has_an_error_hook() {
    let mut site = Site::python("crate('a', isFull=True)");
    site.fails("preview", "there is no room");
    site.program(
        "always = pulumi.ErrorHook('always', lambda _: True)
crate('a', Options(hooks=pulumi.ResourceHookBinding(on_error=[always])), isFull=True)",
    );
    site.says("preview", 0, "unless an error hook mends that: there is no room");
    site.fails("up --yes", "the create is given up after 100 tries");

    site.program("crate('a', place='here')");
    site.run("up --yes", 0);
    site.program(
        "hooks = pulumi.ResourceHookBinding(on_error=[pulumi.ErrorHook('always', lambda _: True)])
crate('a', Options(hooks=hooks, delete_before_replace=True), place='there', isFull=True)",
    );
    site.fails("up --yes", "there is no room");
    assert_eq!(site.listed("crates"), ["ahere"]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_trigger_or_another_replacement_replaces_a_resource() {
    let mut site = Site::python(
        "config = pulumi.Config()
first = machine('first', Options(replacement_trigger=config.get('trigger')))
machine('second', Options(replace_with=[first]))",
    );
    site.run("up --yes --config trigger=1", 0);
    site.leave_and_come_back();
    assert_eq!(site.changes("preview --config trigger=1"), [""; 0]);
    let mut both = [replacement("first"), replacement("second")].concat();
    both.sort();
    assert_eq!(site.changes("up --yes --config trigger=2"), both);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_hidden_diff_is_applied_and_not_shown() {
    let mut site = Site::python("crate('a', Options(hide_diffs=['label']), label=pulumi.Config().get('label'))");
    site.run("up --yes --config label=short", 0);
    site.says("up --yes --config label=lengthy", 0, "1 to update");
    assert!(site.read("crates/a").contains("lengthy") && !site.printed.contains("lengthy"), "{}", site.printed);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn what_is_not_supported_is_refused_by_name_and_deletes_nothing() {
    let mut site = Site::python("crate('kept')");
    site.run("up --yes", 0);
    let hook = "pulumi.ResourceHookBinding(after_create=[pulumi.ResourceHook('h', print)])";
    let cases = [
        (format!("pulumi.ComponentResource('a:b:C', 'c', {{}}, Options(hooks={hook}))"), "hooks on a component"),
        ("pulumi.require_pulumi_version('>=4.0.0')".into(), ">=4.0.0"),
    ];
    for (program, message) in cases {
        site.program(&program);
        site.fails("up --yes --skip-preview", message);
        assert_eq!(site.listed("crates"), ["kept"], "{program}");
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_delete_hook_that_asks_to_run_in_a_preview_can_fail_it() {
    let mut site = Site::python(&HOOKS.replace("note)]", "note, pulumi.ResourceHookOptions(on_dry_run=True))]"));
    site.run("up --yes --skip-preview --config label=one", 0);
    site.fails("preview --config fail=before_delete", "not now");
}
