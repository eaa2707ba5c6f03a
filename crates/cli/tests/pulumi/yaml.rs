//! Programs in Pulumi's YAML, as Pulumi runs them.

use serde_json::json;

use crate::site::Site;

#[test]
fn the_stack_file_gives_the_configuration_however_it_is_saved() {
    for (start, end) in [("", "\n"), ("\u{feff}# for développeurs\r\n", "\r\n")] {
        let mut site = Site::empty();
        site.yaml("config: {account: {type: string, default: sandbox}}\noutputs: {account: '${account}'}");
        site.write("Pulumi.dev.yaml", &format!("{start}config:{end}  site:account: \"012345678901\"{end}"));
        assert_eq!(site.json("preview")["outputs"], json!({"account": "012345678901"}));
        assert_eq!(site.json("preview --config account=given")["outputs"], json!({"account": "given"}));
        assert_eq!(site.json("preview --stack other")["outputs"], json!({"account": "sandbox"}));
    }
}

#[test]
fn a_function_in_other_capitals_is_never_data_in_silence() {
    let mut site = Site::empty();
    site.write("note.txt", "hello");
    let outputs = "outputs: {note: {Fn::ReadFile: note.txt}}";
    site.yaml(outputs);
    assert_eq!(site.json("preview")["outputs"], json!({"note": "hello"}));

    site.write("own/Stepwright.yaml", &format!("name: own\n{outputs}\n"));
    site.says("-C own preview", 0, "fn::readFile");
}

#[test]
fn an_edited_file_changes_its_asset_and_a_missing_one_is_named() {
    let mut site = Site::empty();
    site.yaml("resources: {a: {type: 'pulumi:index:Stash', properties: {input: {fn::fileAsset: page.txt}}}}");
    site.fails("preview", "cannot read page.txt");
    site.write("page.txt", "one");
    site.run("up --yes", 0);
    assert_eq!(site.changes("preview"), [""; 0]);
    site.write("page.txt", "two");
    assert_eq!(site.changes("preview"), ["update a"]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_alias_finds_its_object_however_the_type_was_spelt() {
    let mut site = Site::with_plugins();
    let declare = |site: &Site, name: &str, type_name: &str, alias: &str| {
        site.yaml(&format!("resources: {{{name}: {{type: '{type_name}', options: {{aliases: ['{alias}']}}}}}}"));
    };
    declare(&site, "a", "depot:Crate", "unused");
    site.run("up --yes", 0);
    declare(&site, "b", "depot:Crate", "urn:pulumi:dev::site::depot:index/crate:Crate::a");
    assert_eq!(site.changes("up --yes"), [""; 0]);
    site.leave_and_come_back();
    declare(&site, "c", "depot:index:Crate", "b");
    assert_eq!(site.changes("up --yes"), [""; 0]);
    assert_eq!(site.listed("crates"), ["a"]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_resource_that_comes_from_pulumi_keeps_the_long_spelling_of_its_type() {
    let mut site = Site::with_plugins();
    site.yaml("resources: {a: {type: 'depot:Crate'}, b: {type: 'depot:Crate', options: {parent: '${a}'}}}");
    site.run("up --yes", 0);
    site.leave_and_come_back();
    for _ in ["as imported", "after a run"] {
        site.run("preview --detailed-exitcode", 0);
        site.run("up --yes", 0);
    }
    site.says("state list --json", 0, "depot:index/crate:Crate$depot:index/crate:Crate::b");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_alias_finds_a_child_whose_type_is_shorter_than_its_parents() {
    let mut site = Site::with_plugins();
    site.yaml("resources: {a: {type: 'depot:Crate'}}");
    site.run("up --yes", 0);
    site.leave_and_come_back();
    site.yaml("resources: {a: {type: 'depot:Crate'}, b: {type: 'depot:Crate', options: {parent: '${a}'}}}");
    site.run("up --yes", 0);
    let alias = "urn:pulumi:dev::site::depot:index/crate:Crate$depot:index/crate:Crate::b";
    site.yaml(&format!(
        "resources: {{a: {{type: 'depot:Crate'}}, c: {{type: 'depot:Crate', options: {{aliases: ['{alias}']}}}}}}"
    ));
    assert_eq!(site.changes("up --yes"), [""; 0]);
    assert_eq!(site.listed("crates"), ["a", "b"]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_alias_may_say_only_what_was_different() {
    let mut site = Site::with_plugins();
    for (name, options) in [
        ("b", ""),
        ("c", "parent: '${a}', aliases: [{name: b, noParent: true}]"),
        ("c", "aliases: [{parent: '${a}', noParent: false}]"),
        ("d", "parent: '${a}', aliases: [{urn: 'urn:pulumi:dev::site::depot:index:Crate::c'}]"),
        ("e", "aliases: [{name: d, type: 'depot:index:Crate', parent: '${a.urn}', stack: dev, project: site}]"),
    ] {
        site.yaml(&format!(
            "resources: {{a: {{type: 'depot:Crate'}}, {name}: {{type: 'depot:Crate', options: {{{options}}}}}}}"
        ));
        site.run("up --yes", 0);
        assert_eq!(site.listed("crates"), ["a", "b"], "{options}");
    }
    for (alias, fault) in [
        ("nmae: d", "did you mean `name`?"),
        ("parent: a", "aliases: "),
        ("parent: '${a}', noParent: true", "cannot both hold"),
        ("urn: '${a}', name: d", "takes no other key"),
    ] {
        site.yaml(&format!(
            "resources: {{a: {{type: 'depot:Crate'}}, f: {{type: 'depot:Crate', options: {{aliases: [{{{alias}}}]}}}}}}"
        ));
        site.says("preview", 1, fault);
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn options_replace_a_resource_with_another_or_by_a_value_and_hide_a_diff() {
    let mut site = Site::with_plugins();
    let declare = |site: &Site, place: &str, label: &str| {
        site.yaml(&format!(
            "resources:
  a: {{type: 'depot:Crate', properties: {{place: {place}, label: {label}}}, options: {{hideDiffs: [label]}}}}
  b: {{type: 'depot:Crate', options: {{replaceWith: ['${{a}}'], deleteBeforeReplace: true}}}}
  c: {{type: 'depot:Crate', options: {{replacementTrigger: '${{a.label}}', deleteBeforeReplace: true}}}}"
        ));
    };
    let replaced =
        |changes: Vec<String>| changes.into_iter().filter(|it| it.starts_with("replace ")).collect::<Vec<_>>();
    declare(&site, "x", "apples");
    site.run("up --yes", 0);
    declare(&site, "y", "apples");
    assert_eq!(replaced(site.changes("up --yes")), ["replace a", "replace b"]);
    declare(&site, "y", "pears");
    assert!(!site.run("preview --target a", 0).contains("label: \"apples\""));
    assert_eq!(replaced(site.changes("up --yes")), ["replace c"]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_stack_from_pulumi_goes_on_reading_numbers_as_pulumi_does() {
    let mut site = Site::with_plugins();
    let declare = |site: &Site, values: &str| {
        site.yaml(&format!(
            "config: {{rev: {{type: string, default: '2'}}}}\nresources: {{a: {{type: 'depot:Crate', properties: {{sizes: [{values}]}}}}}}"
        ));
    };
    declare(&site, "1.1, 256, 2, v1.1");
    site.run("up --yes", 0);
    declare(&site, "1.10, 0400, '${rev}', {fn::join: ['', [v, 1.10]]}");
    assert_eq!(site.changes("preview"), ["update a"]);
    site.leave_and_come_back();
    assert_eq!(site.changes("preview"), [""; 0]);
}
